"""One reply, put together from the chunks of a stream or from a whole JSON body."""

import json
from enum import Enum, auto
from typing import Any

from ..errors import APIError
from ..text.language import tr
from ..text.plain import one_line
from .failures import error_in_body
from .providers import Endpoint, Message
from .usage import Cost, Usage

_WHOLE = frozenset({"stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence"})
_decode = json.JSONDecoder().raw_decode


class Completion:
    """Filled by the reading thread, which only appends, so the caller can look at it meanwhile."""

    def __init__(self, endpoint: Endpoint, thinking: bool = True) -> None:
        hosted = endpoint.provider.hosted
        self.content = ThinkSplitter(hosted, verbatim=endpoint.at_home or (hosted and not thinking))
        self.cost: Cost | None = None
        self._endpoint = endpoint
        self.tokens_seen = 0
        self.finish_reason: str | None = None
        self.usage: Usage | None = None
        self.model = self.fingerprint = ""
        self._calls: list[tuple[str, str, list[str]]] = []
        self._open_calls: dict[int | None, tuple[str, str, list[str]]] = {}

    @property
    def tool_calls(self) -> list[Message]:
        return [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": "".join(pieces)}}
            for call_id, name, pieces in self._calls
        ]

    def add(self, data: str | bytes) -> None:
        try:
            self._add(_decode(data.lstrip())[0] if isinstance(data, str) else json.loads(data))
        except (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError):
            cause = tr("The server sent something that is not a chat reply.")
            raise APIError("not-a-reply", cause, tr("Check base_url, or run it again."), retry=True) from None

    def bad_ending(self) -> APIError | None:
        """None if the server said that the reply is whole, or that it met `max_tokens`."""
        reason = self.finish_reason
        if reason == "length" or (reason in _WHOLE and self.tokens_seen):
            return None
        if reason == "content_filter":
            cause = tr("The server's content filter stopped the reply.")
            return APIError("filtered", cause, tr("Reword the prompt."))
        if reason in _WHOLE:
            kind, cause = "empty-reply", tr("The server sent an empty reply.")
        elif reason == "insufficient_system_resource":
            kind, cause = "overloaded", tr("The server ran out of capacity.")
        elif reason is None:
            kind, cause = "broken-stream", tr("The stream ended with no finish reason, so it is incomplete.")
        else:
            kind, cause = "aborted", tr("The server stopped the reply ({reason}).", reason=f"{reason!r:.40}")
        return APIError(kind, cause, tr("Run it again."), retry=True)

    def close(self) -> None:
        self.content.close(whole=self.finish_reason in _WHOLE)

    def _add(self, chunk: dict[str, Any]) -> None:
        if chunk.get("error"):
            raise error_in_body(chunk, self._endpoint)
        if not self.tokens_seen:
            self.model = one_line(str(chunk.get("model") or self.model), 200)
            self.fingerprint = one_line(str(chunk.get("system_fingerprint") or self.fingerprint), 200)
        if choices := chunk.get("choices"):
            choice = choices[0]
            delta = choice.get("delta") or choice.get("message") or {}
            if reasoning := delta.get("reasoning") or delta.get("reasoning_content"):
                self.content.add_reasoning(_text(reasoning))
                self.tokens_seen += 1
            elif reasoning == "":
                self.content.expect_reasoning_apart()
            if content := delta.get("content"):
                self.content.add_content(_text(content))
                self.tokens_seen += 1
            if calls := delta.get("tool_calls"):
                self._add_calls(calls)
            if reason := choice.get("finish_reason"):
                self.finish_reason = _text(reason)
        if usage := chunk.get("usage"):
            self.usage = Usage.from_wire(usage)
            if self._endpoint.provider.reports_cost and usage.get("cost") is not None:
                self.cost = Cost(float(usage["cost"]), "USD")

    def _add_calls(self, calls: list[dict[str, Any]]) -> None:
        for call in calls:
            index, call_id, function = call.get("index"), call.get("id"), call.get("function") or {}
            current, name = self._open_calls.get(index), function.get("name")
            # Some servers send no index, or the same one for all. Then a new id, or a name, opens a call.
            if not current or (call_id != current[0] if call_id else name and index is None):
                current = (_text(call_id or f"call_{len(self._calls)}"), _text(name or "unnamed"), [])
                self._calls.append(current)
                self._open_calls[index] = current
            current[2].append(_text(function.get("arguments") or ""))
            self.tokens_seen += 1


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


_OPEN, _CLOSE = "<think>", "</think>"


class _Place(Enum):
    START = auto()
    INSIDE = auto()
    UNSURE = auto()  # No opening tag came, but it may have been part of the prompt.
    GAP = auto()
    ANSWER = auto()


class ThinkSplitter:
    """Sorts content into `reasoning` and `answer` pieces, the same wherever the stream was cut."""

    def __init__(self, hosted: bool, verbatim: bool = False) -> None:
        """A hosted server sends reasoning in one way only, and never drops the opening tag."""
        self.reasoning: list[str] = []
        self.answer: list[str] = []
        self.answer_start = 0
        """The pieces of `answer` before this one were reasoning, as a late closing tag showed."""
        self._hosted = hosted
        self._server_sorts = False
        self._place = _Place.ANSWER if verbatim else _Place.START
        self._held = ""
        self._opening: list[str] = []
        """The white space and the tag that came first, and all since, until it is known to be no answer."""

    @property
    def text(self) -> str:
        return "".join(self.answer[self.answer_start :])

    def add_reasoning(self, piece: str) -> None:
        """Reasoning from a field of its own. Any in the content is then a second copy."""
        self._server_sorts = True
        self.expect_reasoning_apart()
        self.reasoning.append(piece)

    def expect_reasoning_apart(self) -> None:
        if self._hosted and self._place is _Place.START and not (self._opening or self._held):
            self._place = _Place.ANSWER

    def add_content(self, piece: str) -> None:
        if self._place is _Place.ANSWER:
            self.answer.append(piece)
            return
        text, self._held = self._held + piece, ""
        while text:
            text = self._take(text)

    def close(self, whole: bool) -> None:
        held, self._held = self._held, ""
        if self._place is _Place.INSIDE and not whole:
            self.reasoning.append(held)
        elif self._place in (_Place.START, _Place.INSIDE):  # A tag that is never closed is only a word.
            self.answer += filter(None, [*self._opening, held])
        elif held:
            self.answer.append(held)

    def _take(self, text: str) -> str:
        """Sort what can be sorted in the current place, and return what belongs to the next."""
        match self._place:
            case _Place.START:
                return self._take_start(text)
            case _Place.INSIDE:
                inside, tag, rest = text.partition(_CLOSE)
                inside = inside if tag else self._hold_back(inside)
                self._opening.append(inside)
                if inside and not self._server_sorts:
                    self.reasoning.append(inside)
                if tag:
                    self._place = _Place.GAP
                return rest
            case _Place.UNSURE:
                return self._take_unsure(text)
            case _Place.GAP:
                if text := text.lstrip("\r\n"):
                    self._place = _Place.ANSWER
                return text
        self.answer.append(text)
        return ""

    def _take_start(self, text: str) -> str:
        bare = text.lstrip()
        self._opening.append(text.removesuffix(bare))
        if bare.startswith(_OPEN):
            self._opening.append(_OPEN)
            self._place = _Place.INSIDE
            return bare.removeprefix(_OPEN)
        if _OPEN.startswith(bare):
            self._held = bare
            return ""
        self._place = _Place.ANSWER if self._hosted or self._server_sorts else _Place.UNSURE
        return "".join(self._opening) + bare

    def _take_unsure(self, text: str) -> str:
        before, tag, rest = text.partition(_CLOSE)
        self.answer.append(before if tag else self._hold_back(before))
        if not tag:
            return ""
        so_far = "".join(self.answer)
        if _OPEN in so_far or so_far.endswith(("`", '"', "'")):  # The answer is about the tags.
            self._place = _Place.ANSWER
            return tag + rest
        self.reasoning.append(so_far)
        self.answer_start = len(self.answer)
        self._place = _Place.GAP
        return rest

    def _hold_back(self, text: str) -> str:
        start = text.rfind("<", -len(_CLOSE))
        if start >= 0 and _CLOSE.startswith(text[start:]):
            text, self._held = text[:start], text[start:]
        return text
