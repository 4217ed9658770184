"""Reading a response's usage as it passes, and writing the call log without making a request wait."""

import json
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from ..api.usage import Usage
from ..chat.store import Call, Store, StoreError
from ..text.language import tr
from ..text.redact import Redactor, Secret
from .output import Backlog, say_once
from .routing import Routed

_KEPT_BYTES = 4096
# A quotation mark inside a JSON string is escaped, so the model's own words are never taken for a field.
_USAGE = re.compile(r'"usage"\s*:\s*(?=\{)')
_LAST_EVENTS = (b"data: [DONE]\n\n", b'"message_stop"}\n\n')
_STATUSES = {
    **dict.fromkeys(("stop", "tool_calls", "end_turn", "tool_use", "stop_sequence"), "complete"),
    **dict.fromkeys(("length", "max_tokens"), "truncated"),
}


class Meter:
    """Keeps the two ends of a response, which hold its usage and its ending, streamed or not.

    No token is parsed, and a reply of any length takes the same memory.
    """

    def __init__(self, content_encoding: str = "") -> None:
        compressed = content_encoding.lower() in ("gzip", "deflate")
        self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if compressed else None
        self._head = self._tail = b""

    def add(self, piece: bytes) -> None:
        if self._inflater:
            try:
                piece = self._inflater.decompress(piece)
            except zlib.error:  # The client gets the bytes all the same, and can judge them itself.
                return
        self._head += piece[: _KEPT_BYTES - len(self._head)]
        self._tail = (self._tail + piece)[-_KEPT_BYTES:]

    @property
    def has_last_event(self) -> bool:
        return self._tail.endswith(_LAST_EVENTS)

    def reported(self, field: str) -> str:
        found = re.search(rf'"{field}"\s*:\s*"([^"\\\n]+)"', self._text())
        return found[1] if found else ""

    def status(self) -> str | None:
        """How the reply ended, as the call log words it. None if it did not."""
        ending = self.reported("(?:finish|stop)_reason")
        return _STATUSES.get(ending, "failed") if ending else None

    def usage(self) -> Usage | None:
        # Anthropic's format counts the prompt in the first event, and the reply in the last.
        text = self._text()
        fields: dict[str, Any] = {}
        for found in _USAGE.finditer(text):
            with suppress(ValueError):
                counts, _ = json.JSONDecoder().raw_decode(text, found.end())
                fields |= {name: value for name, value in counts.items() if value}
        try:
            return _usage_of(fields) if fields else None
        except (TypeError, ValueError, AttributeError, OverflowError):
            return None

    def _text(self) -> str:
        return (self._head + b"\n" + self._tail).decode(errors="replace")


def _usage_of(fields: dict[str, Any]) -> Usage:
    if "prompt_tokens" in fields:
        return Usage.from_wire(fields)
    # Anthropic's input_tokens leaves out what the cache held or took in.
    hits = int(fields.get("cache_read_input_tokens", 0))
    misses = int(fields.get("input_tokens", 0)) + int(fields.get("cache_creation_input_tokens", 0))
    return Usage(hits + misses, int(fields.get("output_tokens", 0)), cache_hit_tokens=hits)


class CallLog:
    """Writes to the store on a thread of its own. A store that fails is mentioned once, and tried again."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.backlog = Backlog()

    def add(self, routed: Routed, status: str, meter: Meter, keys: Iterable[Secret]) -> None:
        if not self.backlog.add(partial(self._write, routed, status, meter, keys)):
            _mention_failure(tr("The store is too slow."))

    def _write(self, routed: Routed, status: str, meter: Meter, keys: Iterable[Secret]) -> None:
        redactor, said, usage = Redactor(keys), routed.conversation, meter.usage()
        call = Call.of(
            routed.model,
            usage,
            routed.price.cost(usage) if routed.price and usage else None,
            prompt=redactor.scrub(said.instructions[-1] if said.instructions else "")[0],
            todo=said.todo and redactor.scrub(said.todo)[0],
            errors=said.errors,
            level=routed.observed or routed.decision.level,
            score=routed.score,
            status=status,
            estimated=bool(usage) and status in ("interrupted", "failed"),  # Only the prompt was counted.
            origin="proxy",
            system=redactor.scrub(said.system)[0],
            parent="?" if said.answered or len(said.instructions) > 1 else "",
            attachments=said.attached,
            tools=routed.has_tools,
            advised=routed.decision.level if routed.observed else "",
            served_model=redactor(meter.reported("model")),
            fingerprint=redactor(meter.reported("system_fingerprint")),
        )
        try:
            self._store.record(call, {})
        except StoreError as error:
            _mention_failure(error.cause)


def _mention_failure(cause: str) -> None:
    say_once(tr("Calls are not being logged. {cause} Name another file with --store.", cause=cause))
