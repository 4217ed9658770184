"""One reply, put together from the chunks of a stream or from a whole JSON body."""

import json
from enum import Enum, auto
from typing import Any

from ..errors import APIError
from .failures import error_in_body
from .providers import Message, Provider
from .usage import Usage

_WHOLE = frozenset({"stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence"})
_BAD_ENDINGS = {
    "content_filter": ("filtered", "The server's content filter stopped the reply.", "Reword the prompt."),
    "insufficient_system_resource": (
        "overloaded",
        "The server ran out of capacity.",
        "Run it again shortly.",
    ),
    None: ("broken-stream", "The stream ended with no finish reason, so it is incomplete.", "Run it again."),
}
_decode = json.JSONDecoder().decode


class Completion:
    """Filled by the reading thread, which only appends, so the caller can look at it meanwhile."""

    def __init__(self, provider: Provider) -> None:
        self.content = ThinkSplitter(opening_may_be_missing=not provider.parses_reasoning)
        self.tokens_seen = 0
        self.finish_reason: str | None = None
        self.usage: Usage | None = None
        self.scripted = False
        self._calls: dict[int, tuple[str, str, list[str]]] = {}

    @property
    def tool_calls(self) -> list[Message]:
        return [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": "".join(pieces)}}
            for call_id, name, pieces in self._calls.values()
        ]

    def add(self, data: str | bytes) -> None:
        try:
            self._add(_decode(data) if isinstance(data, str) else json.loads(data))
        except (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError):
            raise APIError(
                "not-a-reply",
                "The server sent something that is not a chat reply.",
                "Check base_url, or run it again.",
                retry=True,
            ) from None

    def bad_ending(self) -> APIError | None:
        """None if the server said that the reply is whole, or that it met `max_tokens`."""
        reason = self.finish_reason
        if reason == "length" or (reason in _WHOLE and self.tokens_seen):
            return None
        if reason in _WHOLE:
            return APIError("empty-reply", "The server sent an empty reply.", "Run it again.", retry=True)
        other = ("aborted", f"The server stopped the reply ({reason!r:.40}).", "Run it again.")
        return APIError(*_BAD_ENDINGS.get(reason, other), retry=reason != "content_filter")

    def _add(self, chunk: dict[str, Any]) -> None:
        if chunk.get("error"):
            raise error_in_body(chunk)
        if not self.tokens_seen:
            self.scripted = chunk.get("system_fingerprint") == "scripted"
        if choices := chunk.get("choices"):
            choice = choices[0]
            delta = choice.get("delta") or choice.get("message") or {}
            if reasoning := delta.get("reasoning_content") or delta.get("reasoning"):
                self.content.add_reasoning(_text(reasoning))
                self.tokens_seen += 1
            if content := delta.get("content"):
                self.content.add_content(_text(content))
                self.tokens_seen += 1
            if calls := delta.get("tool_calls"):
                self._add_calls(calls)
            if reason := choice.get("finish_reason"):
                self.finish_reason = _text(reason)
        if usage := chunk.get("usage"):
            self.usage = Usage.from_wire(usage)

    def _add_calls(self, calls: list[dict[str, Any]]) -> None:
        for position, call in enumerate(calls):
            index, function = call.get("index", position), call.get("function") or {}
            if index not in self._calls:
                call_id = _text(call.get("id") or f"call_{index}")
                self._calls[index] = (call_id, _text(function.get("name") or "unnamed"), [])
            self._calls[index][2].append(_text(function.get("arguments") or ""))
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

    def __init__(self, opening_may_be_missing: bool) -> None:
        self.reasoning: list[str] = []
        self.answer: list[str] = []
        self.answer_start = 0
        """The pieces of `answer` before this one were reasoning, as a late closing tag showed."""
        self._opening_may_be_missing = opening_may_be_missing
        self._server_sorts = False
        self._place = _Place.START
        self._held = ""

    @property
    def text(self) -> str:
        return "".join(self.answer[self.answer_start :])

    def add_reasoning(self, piece: str) -> None:
        """Reasoning from a field of its own. Any in the content is then a second copy."""
        self._server_sorts = True
        self.reasoning.append(piece)

    def add_content(self, piece: str) -> None:
        if self._place is _Place.ANSWER:
            self.answer.append(piece)
            return
        text, self._held = self._held + piece, ""
        while text:
            text = self._take(text)

    def close(self) -> None:
        held, self._held = self._held, ""
        if held:
            (self.reasoning if self._place is _Place.INSIDE else self.answer).append(held)

    def _take(self, text: str) -> str:
        """Sort what can be sorted in the current place, and return what belongs to the next."""
        match self._place:
            case _Place.START:
                return self._take_start(text)
            case _Place.INSIDE:
                inside, tag, rest = text.partition(_CLOSE)
                inside = inside if tag else self._hold_back(inside)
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
        if bare.startswith(_OPEN):
            self._place = _Place.INSIDE
            return bare.removeprefix(_OPEN)
        if _OPEN.startswith(bare):
            self._held = text
            return ""
        unsure = self._opening_may_be_missing and not self._server_sorts
        self._place = _Place.UNSURE if unsure else _Place.ANSWER
        return text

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
