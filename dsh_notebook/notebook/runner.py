"""Running the agent's code in the user's namespace, and collecting a bounded part of what it shows."""

import ast
import base64
import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from IPython.utils.capture import capture_output

from ..chat.agent_tools import LONGEST_OUTPUT, Outcome
from .history import traceback_text

_MOST_FIGURES = 8
# Each end is kept far longer than the model gets, so that no cut that it sees falls before keys are blanked.
_KEPT = 4 * LONGEST_OUTPUT


class _Ends(io.TextIOBase):
    """A stream that keeps only its beginning and its end."""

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


def run_code(shell: Any, code: str, outcome: Outcome) -> None:
    printed: Any = _Ends()
    with (
        capture_output(stdout=False, stderr=False) as shown,
        redirect_stdout(printed),
        redirect_stderr(printed),
    ):
        try:
            if (value := _execute(shell, code)) is not None:
                data, _ = shell.display_formatter.format(value, include=["text/plain"])
                printed.write(data.get("text/plain", ""))
        except (Exception, SystemExit) as error:
            text = traceback_text(error)
            outcome.traceback = text if text.startswith("Traceback") else f"Error:\n{text}"
        finally:
            if inline := sys.modules.get("matplotlib_inline.backend_inline"):
                inline.flush_figures()
            for output in shown.outputs:
                _collect(output.data, outcome, printed)
            outcome.output, outcome.left_out = printed.kept()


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


def _collect(data: dict[str, Any], outcome: Outcome, printed: Any) -> None:
    png = data.get("image/png")
    if not png:
        printed.write(f"\n{data.get('text/plain', '')}")
    elif len(outcome.figures) < _MOST_FIGURES:
        # Encoded afresh, because it goes into an attribute.
        outcome.figures.append(
            base64.b64encode(base64.b64decode(png) if isinstance(png, str) else png).decode()
        )
    else:
        printed.write("\n[a further figure is left out]")
