"""What code prints and displays, within bounds: copied from a cell, or taken from the agent's code."""

import codecs
import io
import locale
import os
import re
import sys
import tempfile
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import IO, Any

from ..attach.shown import TEXT_TYPES
from ..chat.reply import Output

LONGEST_OUTPUT = 20_000  # characters
# More than is sent, so that secrets are redacted before any cut that the model sees.
_KEPT_END = LONGEST_OUTPUT
_LONGEST_PAGE, _LARGEST_CELL = 200_000, 10_000_000  # characters
_MOST_OUTPUTS, _MOST_AGENT_DISPLAYS = 40, 8
_FLOOD_END, _LARGEST_FILE = 100_000, 200_000_000  # bytes
_LOOK_SECONDS = 0.0002  # Less than any child takes to start.
_TICK_SECONDS = 0.2
_WRITTEN_OVER = re.compile(r"(?m)^.*\r(?=[^\r\n])")


@contextmanager
def replaced(owner: Any, name: str, other: Any) -> Iterator[None]:
    original, was_own = getattr(owner, name), name in vars(owner)
    setattr(owner, name, other)
    ours = getattr(owner, name)
    try:
        yield
    finally:
        if getattr(owner, name) == ours:  # Or another extension has wrapped it since.
            setattr(owner, name, original)
            if not was_own and name in vars(owner):
                delattr(owner, name)


def picture(output: Output) -> str:
    """A PNG or JPEG in base64, or ""."""
    return str(output.data.get("image/png") or output.data.get("image/jpeg") or "")


class Printed:
    """Of a long text it keeps the two ends, and of a progress bar the last state."""

    def __init__(self, text: str = "") -> None:
        self._text, self._left_out = io.StringIO(), 0
        self.write(text)

    def write(self, text: str, left_out: int = 0) -> None:
        self._text.write(text)
        self._left_out += left_out
        if self._text.tell() > 4 * _KEPT_END:
            data, _, self._left_out = self.as_output()
            self._text = io.StringIO()
            self._text.write(data["text/plain"])

    def as_output(self) -> Output:
        text = _WRITTEN_OVER.sub("", self._text.getvalue())
        cut = max(0, len(text) - 2 * _KEPT_END)
        return Output({"text/plain": text[:_KEPT_END] + text[_KEPT_END + cut :]}, {}, self._left_out + cut)


class Outputs:
    """What one run of some code has on the screen."""

    def __init__(self) -> None:
        self.clear()

    @property
    def items(self) -> list[Output]:
        return [each.as_output() if isinstance(each, Printed) else each for _, each in self._items]

    @property
    def displays(self) -> list[Output]:
        return [each for _, each in self._items if isinstance(each, Output)]

    @property
    def size(self) -> int:
        return sum(len(value) for each in self.displays for value in each.data.values())

    def clear(self, wait: bool = False) -> None:
        self.clears_next = wait
        if not wait:
            self._items: list[tuple[str | None, Printed | Output]] = []
            # Apart, since where it falls among the rest depends on timing, which would stop a replay.
            self.warnings = Printed()
            self.dropped = 0

    def write(self, text: str, left_out: int = 0, is_warning: bool = False) -> None:
        if self.clears_next:
            self.clear()
        if is_warning:
            self.warnings.write(text)
        elif self._items and isinstance(last := self._items[-1][1], Printed):
            last.write(text, left_out)
        else:
            self._items.append((None, Printed(text)))

    def show(self, output: Output, display_id: str | None = None, update: bool = False) -> None:
        if update:
            self._items = [(name, output if name == display_id else each) for name, each in self._items]
            return
        if self.clears_next:
            self.clear()
        self._items.append((display_id, output))

    def receive(self, kind: str, content: dict[str, Any]) -> None:
        """Follow one of the kernel's messages, as a front end would, keeping what a model can read."""
        if kind == "stream":
            self.write(content["text"], is_warning=content["name"] == "stderr")
        elif kind == "clear_output":
            self.clear(content["wait"])
        elif kind in ("display_data", "execute_result", "update_display_data"):
            data, display_id = content["data"], (content.get("transient") or {}).get("display_id")
            plain = Printed(str(data.get("text/plain", ""))).as_output()
            kept = {each: str(data[each])[:_LONGEST_PAGE] for each in TEXT_TYPES if each in data} | plain.data
            for each in ("image/png", "image/jpeg"):
                if isinstance(data.get(each), str) and len(data[each]) < _LARGEST_CELL:
                    kept[each] = data[each]
            self.show(plain._replace(data=kept), display_id, kind == "update_display_data")
        while len(self._items) > _MOST_OUTPUTS or (len(self._items) > 1 and self.size > _LARGEST_CELL):
            del self._items[(len(self._items) - 1) // 2]
            self.dropped += 1


@contextmanager
def copying(shell: Any, outputs: Outputs) -> Iterator[None]:
    """Copy what the running cell shows.

    In a kernel it reads the messages on their way to the front end. Printed text is batched by then,
    so `print` costs nothing more. In a terminal everything is printed, so it copies the two streams.
    """

    def send(original: Callable[..., Any], *args: Any, **options: Any) -> Any:
        message = original(*args, **options)
        with suppress(Exception):  # An odd message must never break the user's cell.
            if message["parent_header"]["msg_id"] == request["header"]["msg_id"]:
                outputs.receive(message["header"]["msg_type"], message["content"])
        return message

    def write(original: Callable[[str], int], is_warning: bool, text: str) -> int:
        written = original(text)
        outputs.write(text, is_warning=is_warning)
        return written

    with ExitStack() as stack:
        if session := getattr(getattr(shell, "kernel", None), "session", None):
            request = shell.parent_header
            stack.enter_context(replaced(session, "send", partial(send, session.send)))
        else:
            for stream, is_warning in ((sys.stdout, False), (sys.stderr, True)):
                stack.enter_context(replaced(stream, "write", partial(write, stream.write, is_warning)))
        yield


class Capture:
    """Takes the place of the screen. `changed` is called on a thread that still prints and displays there."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self._outputs, self._changed, self._is_new = Outputs(), changed, False
        self._lock, self._ended, self._process = threading.RLock(), threading.Event(), os.getpid()
        self._next_look = 0.0
        self._decoder = codecs.getincrementaldecoder(locale.getpreferredencoding(False))("replace")
        # The context tells the kernel which cell the thread's outputs belong to.
        self._ticker = threading.Thread(target=copy_context().run, args=[self._tick], daemon=True)

    def outputs(self) -> list[Output]:
        with self._lock:
            return self._outputs.items

    @contextmanager
    def collecting(self, publisher: Any) -> Iterator[None]:
        with ExitStack() as stack:
            # A file, not a pipe: a child that outlives the step must be able to go on writing.
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            for_children = stack.enter_context(Path(folder, "output").open("ab"))
            self._from_children = stack.enter_context(Path(folder, "output").open("r+b", buffering=0))
            stack.callback(self._read_children)
            for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
                stream.flush()
                screen = os.fdopen(os.dup(descriptor), "w", -1, stream.encoding, "backslashreplace")
                stack.enter_context(screen)
                stack.callback(os.dup2, screen.fileno(), descriptor)
                os.dup2(for_children.fileno(), descriptor)
                # The streams themselves stay, because a logging handler keeps the one it is given.
                stack.enter_context(replaced(stream, "write", partial(self._write, stream.write, screen)))
            stack.enter_context(replaced(publisher, "publish", partial(self._publish, publisher.publish)))
            stack.enter_context(replaced(publisher, "clear_output", self._clear))
            self._ticker.start()
            stack.callback(self._ticker.join)
            stack.callback(self._ended.set)
            yield

    def _tick(self) -> None:
        pause = _TICK_SECONDS
        while not self._ended.wait(pause):
            started = time.thread_time()
            self._read_children()
            if self._is_new:
                self._is_new = False
                self._changed()
            # The code that runs keeps nine tenths of the processor.
            pause = max(_TICK_SECONDS, 10 * (time.thread_time() - started))

    def _read_children(self) -> None:
        with self._lock:
            file = self._from_children
            if (waiting := os.fstat(file.fileno()).st_size - file.tell()) > 0:
                self._outputs.write(self._decoder.decode(file.read(min(waiting, _FLOOD_END))))
                self._is_new = True
                if (rest := waiting - _FLOOD_END) > 0:  # A child can write faster than this reads.
                    file.seek(skipped := max(0, rest - _FLOOD_END), os.SEEK_CUR)
                    self._outputs.write(self._decoder.decode(file.read(rest - skipped)), skipped)
            if file.tell() > _LARGEST_FILE:  # Or it would fill the disk.
                file.truncate(file.seek(0))

    @contextmanager
    def _changing(self) -> Iterator[Outputs]:
        with self._lock:
            if time.perf_counter() > self._next_look:  # A look costs more than a print in a loop.
                self._read_children()
                self._next_look = time.perf_counter() + _LOOK_SECONDS
            yield self._outputs
            self._is_new = True

    def _write(self, write: Callable[[str], int], screen: IO[str], text: str) -> int:
        if not isinstance(text, str):  # Libraries try bytes to learn what kind of stream this is.
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if self._from_children.closed:  # A progress bar may keep this function after the step.
            return write(text)
        if os.getpid() != self._process:  # A forked worker's memory is not ours.
            os.write(1, text.encode(locale.getpreferredencoding(False), "backslashreplace"))
        elif threading.current_thread() is self._ticker:
            screen.write(text)
            screen.flush()
        elif text:
            with self._changing() as outputs:
                outputs.write(text)
        return len(text)

    def _clear(self, wait: bool = False) -> None:
        with self._changing() as outputs:
            outputs.clear(wait)

    def _publish(
        self, publish: Callable[..., None], data: dict[str, Any], metadata: Any = None, **options: Any
    ) -> None:
        if threading.current_thread() is self._ticker:
            publish(data, metadata, **options)
            return
        encoded = {kind: b64encode(each).decode() for kind, each in data.items() if isinstance(each, bytes)}
        output, update = Output(data | encoded, metadata or {}), options.get("update", False)
        display_id = (options.get("transient") or {}).get("display_id")
        with self._changing() as outputs:
            displays = [] if outputs.clears_next or update else outputs.displays
            if displays and picture(output) and picture(output) == picture(displays[-1]):
                return  # A figure that is the last expression is also drawn when the code ends.
            if len(displays) < _MOST_AGENT_DISPLAYS and (display_id or not output.is_text):
                outputs.show(output, display_id, update)
            elif any(kind.startswith("image/") for kind in data):
                outputs.write("[a further figure is left out]\n")
            else:
                outputs.write(f"{data.get('text/plain', '')}\n")
