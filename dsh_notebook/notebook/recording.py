"""Keeping a bounded copy of what cells print, return and draw, for `--outputs`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..attach.shown import TEXT_TYPES

LONGEST_OUTPUT = 20_000  # characters
# More than is sent, so that secrets are redacted before any cut that the model sees.
_KEPT_END = LONGEST_OUTPUT
_LONGEST_PAGE = 200_000
_MOST_OUTPUTS = 40
_LARGEST_CELL = 10_000_000  # characters, most of them in pictures


@dataclass
class Output:
    """One display, result or stretch of printed text."""

    bundle: dict[str, str] = field(default_factory=lambda: {"text/plain": ""})
    picture: str = ""
    """A PNG or JPEG, in base64."""
    display_id: str | None = None
    printed: bool = False
    left_out: int = 0
    """Characters dropped from the middle of the plain text."""
    size: int = 0

    def write(self, text: str) -> None:
        text = self.bundle["text/plain"] + text
        if len(text) > 3 * _KEPT_END:
            self.left_out += len(text) - 2 * _KEPT_END
            text = text[:_KEPT_END] + text[-_KEPT_END:]
        self.bundle["text/plain"] = text
        self.size = len(self.picture) + sum(map(len, self.bundle.values()))

    def show(self, data: dict[str, Any]) -> None:
        picture = data.get("image/png") or data.get("image/jpeg") or ""
        self.picture = picture if isinstance(picture, str) and len(picture) < _LARGEST_CELL else ""
        self.bundle = {kind: str(data[kind])[:_LONGEST_PAGE] for kind in TEXT_TYPES if kind in data}
        self.bundle["text/plain"], self.left_out = "", 0
        self.write(str(data.get("text/plain", "")))


class Outputs:
    """What one run of a cell has on the screen."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.items: list[Output] = []
        # Apart from the rest, since where it falls among them depends on timing, which would stop a replay.
        self.warnings = Output()
        self.dropped = 0
        self._clear_next = False

    @property
    def size(self) -> int:
        return sum(output.size for output in self.items)

    def write(self, stream: str, text: str) -> None:
        if self._clear_next:
            self._clear()
        if stream == "stderr":
            self.warnings.write(text)
            return
        if not (self.items and self.items[-1].printed):
            self._add(Output(printed=True))
        self.items[-1].write(text)

    def receive(self, kind: str, content: dict[str, Any]) -> None:
        """Follow one of the kernel's messages, as a front end would."""
        display_id = (content.get("transient") or {}).get("display_id")
        if kind == "stream":
            self.write(content["name"], content["text"])
        elif kind in ("display_data", "execute_result"):
            if self._clear_next:
                self._clear()
            output = Output(display_id=display_id)
            output.show(content["data"])
            self._add(output)
        elif kind == "update_display_data":
            for output in self.items:
                if output.display_id == display_id:
                    output.show(content["data"])
        elif kind == "clear_output" and content.get("wait"):
            self._clear_next = True
        elif kind == "clear_output":
            self._clear()

    def _add(self, output: Output) -> None:
        self.items.append(output)
        while len(self.items) > _MOST_OUTPUTS or (len(self.items) > 1 and self.size > _LARGEST_CELL):
            del self.items[(len(self.items) - 1) // 2]
            self.dropped += 1


class Recorder:
    """Copies what the running cell shows into an `Outputs`.

    In a kernel it reads the messages on their way to the front end. Printed text is batched by then,
    so `print` costs nothing more. In a terminal everything is printed, so it copies the two streams.
    """

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._outputs: Outputs | None = None
        self._request_id: str | None = None
        self._session = getattr(getattr(shell, "kernel", None), "session", None)
        if self._session:
            self._send, self._session.send = self._session.send, self._send_and_record

    def start(self, outputs: Outputs | None) -> None:
        """Record the cell that is about to run, or with None, do not."""
        self.finish()
        self._outputs = outputs
        if self._session:
            self._request_id = self._shell.parent_header.get("header", {}).get("msg_id")
        elif outputs:
            sys.stdout = _CopiedStream(sys.stdout, lambda text: outputs.write("stdout", text))
            sys.stderr = _CopiedStream(sys.stderr, lambda text: outputs.write("stderr", text))

    def finish(self) -> None:
        """Give a terminal its streams back. A kernel sends a cell's last text after the cell has ended."""
        for name in ("stdout", "stderr"):
            if isinstance(stream := getattr(sys, name), _CopiedStream):
                stream.copy = None  # A logging handler may keep it.
                setattr(sys, name, stream.original)

    def close(self) -> None:
        self.start(None)
        if self._session and self._session.send == self._send_and_record:
            del self._session.send
            if self._session.send != self._send:  # Another extension had wrapped it before us.
                self._session.send = self._send

    def _send_and_record(self, *args: Any, **kwargs: Any) -> Any:
        message = self._send(*args, **kwargs)
        if (outputs := self._outputs) and message:
            with suppress(Exception):  # An odd message must never break the user's cell.
                if message["parent_header"].get("msg_id") == self._request_id:
                    outputs.receive(message["header"]["msg_type"], message["content"])
        return message


class _CopiedStream:
    def __init__(self, original: Any, copy: Callable[[str], None]) -> None:
        self.original = original
        self.copy: Callable[[str], None] | None = copy

    def write(self, text: str) -> Any:
        written = self.original.write(text)
        if self.copy:
            self.copy(text)
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)
