"""One reply, put together from the chunks of a stream or from a whole JSON body."""

import json
from typing import Any

from ..errors import APIError
from .failures import error_in_body
from .providers import Message, Provider
from .think_tags import ThinkSplitter
from .usage import Usage

_WHOLE = frozenset({"stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence"})
_CUT_BY_SERVER = {
    "content_filter": "The server's content filter stopped the reply. Reword the prompt.",
    "insufficient_system_resource": "The server ran out of capacity mid-reply. Run it again shortly.",
    "aborted": "The server aborted the reply. Run it again.",
    None: "The stream ended with no finish reason, so the reply is incomplete. Run it again.",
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
                "bad-value",
                "The server sent something that is not a chat reply.",
                "Check base_url, or run it again.",
                retry=True,
            ) from None

    def check_ending(self) -> None:
        """Raise unless the server said that the reply is whole, or that it met `max_tokens`."""
        reason = self.finish_reason
        if reason in _WHOLE and not self.tokens_seen:
            raise APIError("bad-value", "The server sent an empty reply.", "Run it again.", retry=True)
        if reason not in _WHOLE and reason != "length":
            message = _CUT_BY_SERVER.get(
                reason, f"The server stopped the reply ({reason!r:.40}). Run it again."
            )
            raise APIError("bad-value", message, retry=reason != "content_filter")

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
