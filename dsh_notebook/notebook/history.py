"""What the shell knows that a cell can attach: variables, earlier cells and the last failure."""

import re
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from IPython.core.error import UsageError

from ..chat.executions import running_cells
from ..errors import DeepSeekError, InputError
from ..text.plain import did_you_mean

_OURS = re.compile(r"^[ \t]*(?:\w+ *= *)?%(?:%?deepseek|dsh)\b", re.MULTILINE)
# Cell file names hold the kernel's process id or a counter, which would stop a request from replaying.
_CELL_FILE = re.compile(r'File "[^"\n]*(?:ipykernel_\d+|ipython-input-)[^"\n]*"')


def traceback_text(error: BaseException) -> str:
    """A plain traceback, from the first frame that is the user's, with no values of variables."""
    frames = error.__traceback__
    while frames and _is_machinery(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames)
    return _CELL_FILE.sub('File "<cell>"', "".join(lines)).rstrip()


def _is_machinery(file: str) -> bool:
    path = Path(file)
    return (
        path.parent == Path(__file__).parent
        or "IPython" in path.parts
        or path.name in ("ast.py", "codeop.py")
    )


class Failure(NamedTuple):
    cell_id: str | None
    source: str
    traceback: str

    def is_of(self, cell_id: str | None, source: str) -> bool:
        return source == self.source or bool(cell_id and cell_id == self.cell_id)


class History:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.failure: Failure | None = None
        if shell.last_execution_result:  # People load the extension because a cell has just failed.
            self._note(shell.last_execution_result, None)

    def after_cell(self, result: Any) -> None:
        cells = running_cells()
        if result and result.info:
            self._note(result, cells.current.cell_id if cells else None)

    def _note(self, result: Any, cell_id: str | None) -> None:
        source, error = result.info.raw_cell, result.error_before_exec or result.error_in_exec
        if isinstance(error, DeepSeekError) or (isinstance(error, UsageError) and _OURS.search(source)):
            return
        if isinstance(error, Exception):
            self.failure = Failure(cell_id, source, traceback_text(error))
        elif not error and self.failure and self.failure.is_of(cell_id, source):
            self.failure = None

    def last_cells(self, number: int) -> str:
        """The code of the last cells that ran, without our own."""
        sources = self._shell.history_manager.input_hist_raw
        code = [source for source in sources if source.strip() and not _OURS.search(source)]
        if not code:
            cause = "No cell has run yet, so --cells has nothing to attach."
            raise InputError("not-found", cause, "Run one first.")
        return "\n\n".join(f"# %%\n{source}" for source in code[-number:])

    def variable(self, name: str) -> Any:
        """A variable, or an attribute of one, but no other expression."""
        first, *attributes = name.split(".")
        if not all(part.isidentifier() for part in (first, *attributes)):
            cause = f"-v takes a name, and {name!r} is not one."
            raise InputError("bad-value", cause, "Assign it to a variable first.")
        if first not in self._shell.user_ns:
            raise _no_such(f"variable {first}", first, self._shell.user_ns)
        value = self._shell.user_ns[first]
        for attribute in attributes:
            try:
                value = getattr(value, attribute)
            except AttributeError:
                raise _no_such(f"attribute {attribute} in {name}", attribute, dir(value)) from None
            except Exception as error:
                cause = f"Reading {name} raised {type(error).__name__}."
                raise InputError("bad-value", cause, "Try it in a cell.") from None
        return value


def _no_such(what: str, name: str, known: Any) -> InputError:
    public = [each for each in map(str, known) if not each.startswith("_")]
    return InputError(
        "not-found", f"There is no {what}.", did_you_mean(name, public, "Run the cell that makes it.")
    )
