"""Running the agent's code in the user's namespace, and collecting a bounded part of what it shows."""

import ast
import base64
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from IPython.utils.capture import capture_output

from ..agent.tools import LONGEST_OUTPUT, Outcome
from .history import traceback_text

_MOST_FIGURES = 8


# Far more than the model gets, so that keys are redacted before any cut that it sees.
_KEPT = 4 * LONGEST_OUTPUT


class Printed:
    def __init__(self) -> None:
        self._head = self._tail = ""
        self._length = 0

    def write(self, text: str) -> int:
        room = _KEPT - len(self._head)
        self._head += text[:room]
        self._tail += text[room:][-_KEPT:]
        if len(self._tail) > 2 * _KEPT:
            self._tail = self._tail[-_KEPT:]
        self._length += len(text)
        return len(text)

    def kept(self) -> tuple[str, int]:
        """The two ends together, and how much lay between them."""
        return self._head + self._tail, self._length - len(self._head) - len(self._tail)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        with tempfile.TemporaryFile("w+", errors="replace") as from_children:
            try:
                with ExitStack() as redirections:
                    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
                        stream.flush()
                        # The streams themselves stay, because a logging handler keeps the one it is given.
                        redirections.enter_context(_replaced(stream, "write", self.write))
                        original = os.dup(descriptor)
                        redirections.callback(os.close, original)
                        redirections.callback(os.dup2, original, descriptor)
                        os.dup2(from_children.fileno(), descriptor)
                    yield
            finally:
                from_children.seek(0)
                while text := from_children.read(_KEPT):
                    self.write(text)


@contextmanager
def _replaced(owner: Any, method: str, other: Any) -> Iterator[None]:
    original = getattr(owner, method)
    setattr(owner, method, other)
    try:
        yield
    finally:
        setattr(owner, method, original)


def run_code(shell: Any, code: str, outcome: Outcome) -> None:
    def fail(*_: Any, **__: Any) -> None:
        if error := sys.exception():
            text = traceback_text(error)
            outcome.traceback = text if text.startswith("Traceback") else f"Error:\n{text}"

    printed = Printed()
    # IPython reports a figure that cannot be drawn through showtraceback, and raises nothing.
    with capture_output(stdout=False, stderr=False) as shown, _replaced(shell, "showtraceback", fail):
        try:
            with printed.collecting():
                if (value := _execute(shell, code)) is not None:
                    data, _ = shell.display_formatter.format(value, include=["text/markdown", "text/plain"])
                    printed.write(_text_of(data))
        except (Exception, SystemExit):
            fail()
        finally:
            if inline := sys.modules.get("matplotlib_inline.backend_inline"):
                inline.flush_figures()
            for output in shown.outputs:
                _collect(output.data, outcome, printed)
            outcome.output, outcome.left_out = printed.kept()


def _text_of(data: dict[str, Any]) -> str:
    return str(data.get("text/markdown") or data.get("text/plain", ""))


def _execute(shell: Any, code: str) -> Any:
    """Like a cell, but leaving the history, the counter and the cell's events alone."""
    source = shell.transform_cell(code)
    name = shell.compile.cache(source, raw_code=code)
    module = ast.parse(source, name)
    last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, name, "exec"), shell.user_global_ns, shell.user_ns)
    if not isinstance(last, ast.Expr):
        return None
    return eval(compile(ast.Expression(last.value), name, "eval"), shell.user_global_ns, shell.user_ns)


def _collect(data: dict[str, Any], outcome: Outcome, printed: Printed) -> None:
    png = data.get("image/png")
    if not png:
        printed.write(f"\n{_text_of(data)}")
    elif len(outcome.figures) < _MOST_FIGURES:
        # Encoded afresh, because it goes into an attribute.
        outcome.figures.append(
            base64.b64encode(base64.b64decode(png) if isinstance(png, str) else png).decode()
        )
    else:
        printed.write("\n[a further figure is left out]")
