"""What has happened in the shell: the cells that ran, what they showed, and the last failure."""

import ast
import inspect
import linecache
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from IPython.core.error import UsageError

from ..attach.shown import without_run_details
from ..attach.values import has_columns
from ..errors import DeepSeekError
from .cells import CELLS, Execution
from .outputs import is_rich
from .recording import Outputs, copying

_MOST_RECORDED_CELLS = 20
_MOST_RECORDED = 30_000_000  # characters, most of them in pictures
_MOST_FRAMES = 10
_MACHINERY = {"IPython", "spyder_kernels", "ast.py", "codeop.py"}
_OURS = re.compile(r"^[ \t]*(?:[^#=\n]+= *)?%(?:%?deepseek|dsh)\b", re.MULTILINE | re.ASCII)
_ONLY_LOADS_US = re.compile(r"\s*%(?:re)?load_ext dsh_notebook\s*")
# A name, and the attributes and string keys after it: `df`, `self.train`, `data["train"]`.
_PATH = re.compile(r"""(?<![\w.])([^\W\d]\w*)((?:\.\w+|\[["'][^"'\n]*["']\])*)""")
_STEP = re.compile(r"""\.(\w+)|\[["']([^"'\n]*)["']\]""")


def traceback_text(error: BaseException) -> str:
    """A plain traceback, from the first frame that is the user's, with no values of variables."""
    frames = error.__traceback__
    while frames and _is_machinery(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    return without_run_details("".join(traceback.format_exception(type(error), error, frames))).rstrip()


def _is_machinery(file: str) -> bool:
    path = Path(file)
    return path.parent == Path(__file__).parent or not _MACHINERY.isdisjoint(path.parts)


class Failure(NamedTuple):
    execution: Execution
    source: str
    traceback: str
    frames: dict[str, Any]
    """The data frames that the failed lines name, emptied of their rows."""

    def is_of(self, cell: str | None, source: str) -> bool:
        return source == self.source or (cell is not None and cell == self.execution.place)


@dataclass
class CellRun:
    number: int
    """As the notebook shows it beside the cell."""
    source: str
    execution: Execution
    outputs: Outputs | None = None
    whole: bool = True
    """False if it ran before the extension was loaded, or so long ago that its outputs are gone."""
    traceback: str = ""

    @property
    def key(self) -> str:
        """The cell's id, or else its code."""
        return self.execution.place or self.source


class CellLog:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._runs: dict[str, CellRun] = {}  # The oldest is first.
        self._copying = ExitStack()
        self._running: CellRun | None = None
        self.failure: Failure | None = None
        self._shown_error = _last_shown_error()
        self._fixing: dict[str | None, Failure | None] = {}
        self._attaching: dict[str | None, tuple[int, list[CellRun]]] = {}
        """What each cell's `--fix` took, and its `--cells` or `--outputs`, when it last ran."""
        self._recall()
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)

    def close(self) -> None:
        self._shell.events.unregister("pre_run_cell", self._before_cell)
        self._shell.events.unregister("post_run_cell", self._after_cell)
        self._copying.close()
        self._runs.clear()

    def cells(self) -> list[CellRun]:
        """The cells that have run, without our own. Each is there once, in its newest form."""
        return [run for run in self._runs.values() if not run.execution.outdated]

    # Like `-c`, a cell that is run again keeps what it took, until that is itself run again or deleted. In
    # choosing afresh it passes over what ran in between, which on Run All is further down the page.

    def cells_to_attach(self, number: int) -> list[CellRun]:
        cell, runs = CELLS.current.place, self.cells()
        asked_for, kept = self._attaching.get(cell, (0, []))
        if asked_for == number and {run.number for run in kept} <= {run.number for run in runs}:
            return kept
        if kept:
            keys, then = {name for run in kept for name in (run.key, run.source)}, kept[-1].number
            again = (run.number for run in runs if run.number > then and keys & {run.key, run.source})
            between = range(then + 1, min(again, default=0))
            runs = [run for run in runs if run.number not in between]
        chosen = [replace(run) for run in runs[-number:]]  # Copies, whose outputs are not forgotten.
        if cell:
            self._attaching[cell] = number, chosen
        return chosen

    def failure_to_fix(self) -> Failure | None:
        cell, failure = CELLS.current.place, self.failure
        kept = self._fixing.get(cell)
        if kept and kept.execution.place and not kept.execution.outdated:
            return kept
        is_own = kept and failure and failure.is_of(kept.execution.place, kept.source)
        if failure and not is_own and cell in self._fixing and failure.execution.time < CELLS.last_rerun:
            return None
        if cell:
            self._fixing[cell] = failure or kept
        return failure

    def _recall(self) -> None:
        """People load the extension because a cell has just failed, or has shown something puzzling."""
        past = self._shell.history_manager
        for number, source in enumerate(past.input_hist_raw):
            if run := self._add(number, source, Execution()):
                run.whole = False
                if text := past.output_hist_reprs.get(number):
                    run.outputs = Outputs()
                    run.outputs.receive("execute_result", {"data": {"text/plain": text}})
        if (result := self._shell.last_execution_result) and result.info:
            self._note_ending(result, self._runs.get(result.info.raw_cell.rstrip("\n")), Execution())
        if run:  # The rest of the cell that is loading us can still be recorded.
            self._runs.popitem()
            self._start(run.number, run.source)

    def _add(self, number: int, source: str, execution: Execution) -> CellRun | None:
        source = source.rstrip("\n")
        if not source.strip() or _OURS.search(source) or _ONLY_LOADS_US.fullmatch(source):
            return None
        run = CellRun(number, source, execution)
        self._runs.pop(source, None)
        self._runs.pop(run.key, None)
        self._runs[run.key] = run
        return run

    def _start(self, number: int, source: str) -> None:
        self._running = self._add(number, source, CELLS.current)
        self._copying.close()
        if self._running:
            self._running.outputs = Outputs()
            self._copying.enter_context(copying(self._shell, self._running.outputs))

    def _before_cell(self, info: Any) -> None:
        self._shown_error = _last_shown_error()
        if info.store_history:  # Not so for the cell that %%capture and the like run within a cell.
            self._start(len(self._shell.history_manager.input_hist_raw), info.raw_cell)
            self._forget_old_outputs()

    def _after_cell(self, result: Any) -> None:
        if not (result and result.info):
            return
        is_whole_cell = result.info.store_history
        # A kernel sends a cell's last text after it has ended.
        if is_whole_cell and not is_rich(self._shell):
            self._copying.close()
        self._note_ending(result, self._running if is_whole_cell else None, CELLS.current)

    def _forget_old_outputs(self) -> None:
        size = 0
        for age, run in enumerate(islice(reversed(self._runs.values()), _MOST_RECORDED_CELLS + 1)):
            size += run.outputs.size if run.outputs else 0
            if age == _MOST_RECORDED_CELLS or size > _MOST_RECORDED:
                run.outputs, run.whole = None, False

    def _note_ending(self, result: Any, run: CellRun | None, execution: Execution) -> None:
        source, error = result.info.raw_cell, result.error_before_exec or result.error_in_exec
        if _last_shown_error() is not self._shown_error:  # Spyder's Run shows an error, and raises nothing.
            self._shown_error = _last_shown_error()
            error = error or self._shown_error
        if isinstance(error, DeepSeekError) or (isinstance(error, UsageError) and _OURS.search(source)):
            return
        if isinstance(error, Exception):
            frames = _frames_named(error, source, self._shell.user_ns)
            self.failure = Failure(execution, source, traceback_text(error), frames)
            self._fixing.pop(execution.place, None)
            if run:
                run.traceback = self.failure.traceback
        elif not error and self.failure and self.failure.is_of(execution.place, source):
            # %%capture ends well, though the cell within it has just failed.
            self.failure = self.failure if self.failure.execution is execution else None


def _last_shown_error() -> BaseException | None:
    return getattr(sys, "last_value", None)


def _frames_named(error: Exception, cell: str, namespace: dict[str, Any]) -> dict[str, Any]:
    """They are taken now, since the variables of a function are gone by the time of --fix."""
    found: dict[str, Any] = {}
    with suppress(Exception):  # The user's own objects are asked here.
        for statement, variables in list(_failed_statements(error, namespace)) or [(cell, namespace)]:
            for path in _PATH.finditer(statement):
                name, frame = _frame_at(path, variables)
                if frame is not None and len(found) < _MOST_FRAMES:
                    found[name] = frame.iloc[:0].copy() if hasattr(frame, "iloc") else frame.clear()
    return found


def _failed_statements(
    error: Exception, namespace: dict[str, Any]
) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """The statement that each of the notebook's own frames had reached, and the variables that it saw."""
    for frame, line in list(traceback.walk_tb(error.__traceback__))[:50]:
        if frame.f_globals is not namespace:
            continue
        source = "".join(linecache.getlines(frame.f_code.co_filename))
        with suppress(SyntaxError):
            # A magic such as %%time runs code that has no source of its own.
            if statement := _statement_at(source, line).strip():
                yield statement, {**namespace, **frame.f_locals}


def _statement_at(source: str, line: int) -> str:
    """Of a block, only its opening lines."""
    lines = source.split("\n")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.stmt):
            last = node.body[0].lineno - 1 if hasattr(node, "body") else node.end_lineno
            if node.lineno <= line <= (last or 0):
                return "\n".join(lines[node.lineno - 1 : last])
    return "".join(lines[line - 1 : line])


def _frame_at(path: re.Match[str], variables: Mapping[str, Any]) -> tuple[str, Any]:
    """The first data frame along a path, found without running a property."""
    name, value = path[1], variables.get(path[1])
    for step in _STEP.finditer(path[2]):
        if has_columns(value):
            break
        name += step[0]
        if step[1]:
            value = inspect.getattr_static(value, step[1], None)
        else:
            value = dict.get(value, step[2]) if isinstance(value, dict) else None
    return name, value if has_columns(value) else None
