"""Collecting what the agent's code prints and displays, as it happens and within bounds."""

import base64
import codecs
import locale
import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import IO, Any

from ..agent.tools import LONGEST_OUTPUT
from ..chat.reply import Output

MOST_DISPLAYS = 8
# Far more than the model gets, so that secrets are redacted before any cut that it sees.
_KEPT = 2 * LONGEST_OUTPUT
_FLOOD_END, _LARGEST_FILE = 100_000, 200_000_000  # bytes
_OPEN_LINES = 20  # How far up a progress bar can go back.
_TICK_SECONDS = 0.2
_CONTROL = re.compile(r"([\r\b]|\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\))")
_UNFINISHED_CONTROL = re.compile(r"\x1b(?:\[[0-9;?]{0,40})?\Z")


@contextmanager
def replaced(owner: Any, name: str, other: Any) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, other)
    try:
        yield
    finally:
        setattr(owner, name, original)


class Printed:
    """Text as a terminal would leave it, without colours. Of a long text it keeps the two ends."""

    def __init__(self) -> None:
        self._head = self._tail = self._held = ""
        self.left_out = 0
        self._lines = [""]
        """The last lines, which may still be written over."""
        self._row = self._written = 0
        self._overwrite = False

    def write(self, text: str) -> None:
        text, self._held = self._held + text, ""
        if unfinished := _UNFINISHED_CONTROL.search(text):
            text, self._held = text[: unfinished.start()], unfinished[0]
        for position, piece in enumerate(_CONTROL.split(text)):
            if position % 2:
                self._obey(piece)
            else:
                self._type(piece)
        self._written += len(text)
        if self._written > _KEPT:
            self._close_lines()

    def _obey(self, control: str) -> None:
        if control == "\r" or control.endswith("G"):
            self._overwrite = True
        elif control == "\b":
            self._lines[self._row] = self._lines[self._row][:-1]
        elif control.endswith("A"):
            rows = control[2:-1]
            self._row = max(0, self._row - (int(rows[:4]) if rows.isdigit() else 1))
        elif control == "\x1b[2K":
            self._lines[self._row] = ""

    def _type(self, text: str) -> None:
        for position, line in enumerate(text.split("\n")):
            if position:
                self._row, self._overwrite = self._row + 1, True
                if self._row == len(self._lines):
                    self._lines.append("")
            if line:
                self._lines[self._row] = line if self._overwrite else self._lines[self._row] + line
                self._overwrite = False

    def _close_lines(self) -> None:
        closed, still_open = self._lines[:-_OPEN_LINES], self._lines[-_OPEN_LINES:]
        text = "".join(f"{line}\n" for line in closed)
        self._row = max(0, self._row - len(closed))
        if sum(map(len, still_open)) > _KEPT:
            text, still_open, self._row = text + "\n".join(still_open), [""], 0
        room = _KEPT - len(self._head)
        tail = self._tail + text[room:]
        self._head, self._tail = self._head + text[:room], tail[-_KEPT:]
        self.left_out += len(tail) - len(self._tail)
        self._lines, self._written = still_open, 0

    def as_output(self) -> Output:
        text = self._head + self._tail + "\n".join(line.rstrip(" ") for line in self._lines)
        return Output({"text/plain": text}, {}, self.left_out)


class Capture:
    """Takes the place of the screen. `changed` is called on a thread that still prints and displays there."""

    def __init__(self, shell: Any, changed: Callable[[], None]) -> None:
        self._shell, self._changed = shell, changed
        self._lock = threading.RLock()
        self._items: list[Printed | Output] = []
        self._positions: dict[str, int] = {}
        self._clear_next = self._is_new = False
        self._process = os.getpid()
        self._from_children: IO[bytes] | None = None
        self._decoder = codecs.getincrementaldecoder(locale.getpreferredencoding(False))("replace")
        self._ended = threading.Event()
        # The context tells the kernel which cell the thread's outputs belong to.
        self._ticker = threading.Thread(target=copy_context().run, args=[self._tick], daemon=True)

    def outputs(self) -> list[Output]:
        with self._lock:
            return [item.as_output() if isinstance(item, Printed) else item for item in self._items]

    @contextmanager
    def collecting(self) -> Iterator[None]:
        publisher = self._shell.display_pub
        with ExitStack() as stack:
            # A file, not a pipe: a child that outlives the step must be able to go on writing.
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            for_children = stack.enter_context(Path(folder, "output").open("ab"))
            self._from_children = stack.enter_context(Path(folder, "output").open("r+b", buffering=0))
            stack.callback(self._end)
            for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
                stream.flush()
                screen = os.fdopen(
                    os.dup(descriptor), "w", encoding=stream.encoding, errors="backslashreplace"
                )
                stack.enter_context(screen)
                stack.callback(os.dup2, screen.fileno(), descriptor)
                os.dup2(for_children.fileno(), descriptor)
                # The streams themselves stay, because a logging handler keeps the one it is given.
                stack.enter_context(replaced(stream, "write", partial(self._write, stream.write, screen)))
            stack.enter_context(replaced(publisher, "publish", partial(self._publish, publisher.publish)))
            stack.enter_context(replaced(publisher, "clear_output", self._clear_output))
            self._ticker.start()
            stack.callback(self._ticker.join)
            stack.callback(self._ended.set)
            yield

    def _end(self) -> None:
        self._ended.set()
        with self._lock:
            self._read_children()
            self._from_children = None

    def _tick(self) -> None:
        pause = _TICK_SECONDS
        while not self._ended.wait(pause):
            started = time.thread_time()
            with self._lock:
                self._read_children()
                is_new, self._is_new = self._is_new, False
            if is_new:
                self._changed()
            # The code that runs keeps nine tenths of the processor.
            pause = max(_TICK_SECONDS, 10 * (time.thread_time() - started))

    def _write(self, write: Callable[[str], int], screen: IO[str], text: str) -> int:
        if not isinstance(text, str):  # Libraries try bytes to learn what kind of stream this is.
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if not self._from_children:  # A progress bar may keep this function after the step.
            return write(text)
        if os.getpid() != self._process:  # A forked worker's memory is not ours.
            os.write(1, text.encode(locale.getpreferredencoding(False), "backslashreplace"))
        elif threading.current_thread() is self._ticker:
            screen.write(text)
            screen.flush()
        else:
            self.print(text)
        return len(text)

    def print(self, text: str) -> None:
        with self._lock:
            self._read_children()
            self._add_text(text)

    def _read_children(self) -> None:
        if not (file := self._from_children):
            return
        waiting = os.fstat(file.fileno()).st_size - file.tell()
        if waiting > 2 * _FLOOD_END:  # A child can write faster than this reads.
            self._add_text(self._decoder.decode(file.read(_FLOOD_END)))
            file.seek(waiting - 2 * _FLOOD_END, os.SEEK_CUR)
            self._add_text(self._decoder.decode(file.read(_FLOOD_END)), waiting - 2 * _FLOOD_END)
        elif waiting > 0:
            self._add_text(self._decoder.decode(file.read(waiting)))
        if file.tell() > _LARGEST_FILE:  # Or it would fill the disk.
            file.truncate(0)
            file.seek(0)

    def _add_text(self, text: str, left_out: int = 0) -> None:
        if not text:
            return
        self._before_adding()
        last = self._items[-1] if self._items else None
        if not isinstance(last, Printed):
            last = Printed()
            self._items.append(last)
        last.left_out += left_out
        last.write(text)

    def _before_adding(self) -> None:
        if self._clear_next:
            self._items, self._positions, self._clear_next = [], {}, False
        self._is_new = True

    def _clear_output(self, wait: bool = False) -> None:
        with self._lock:
            self._read_children()
            self._clear_next = True
            if not wait:
                self._before_adding()

    def _publish(
        self, publish: Callable[..., None], data: dict[str, Any], metadata: Any = None, **options: Any
    ) -> None:
        if threading.current_thread() is self._ticker:
            publish(data, metadata, **options)
            return
        data = {kind: _as_json(value) for kind, value in data.items()}
        display_id = (options.get("transient") or {}).get("display_id")
        with self._lock:
            self._read_children()
            if not options.get("update"):
                self._add_display(Output(data, metadata or {}), display_id)
            elif display_id in self._positions:
                self._items[self._positions[display_id]], self._is_new = Output(data, metadata or {}), True

    def _add_display(self, output: Output, display_id: str | None) -> None:
        self._before_adding()
        displays = [item for item in self._items if isinstance(item, Output)]
        is_figure = any(kind.startswith("image/") for kind in output.data)
        if displays and (png := output.data.get("image/png")) and png == displays[-1].data.get("image/png"):
            return  # A figure that is the last expression is also drawn when the code ends.
        if len(displays) < MOST_DISPLAYS and (display_id or not output.is_text):
            if display_id:
                self._positions[display_id] = len(self._items)
            self._items.append(output)
        elif is_figure:
            self._add_text("[a further figure is left out]\n")
        else:
            self._add_text(f"{output.data.get('text/plain', '')}\n")


def _as_json(value: Any) -> Any:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value
