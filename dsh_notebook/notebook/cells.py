"""Which cell is running, and which cells have since been run again or deleted."""

import itertools
import multiprocessing
import os
import threading
from dataclasses import dataclass
from typing import Any

from ..chat import runs, samples


@dataclass(frozen=True, eq=False)
class Execution:
    """One run of a cell. Not every front end says which cell that is."""

    cell: str | None
    time: int
    run: runs.Caller


class Cells:
    def __init__(self) -> None:
        self._clock = itertools.count()
        self._newest: dict[str, Execution] = {}
        self._changed: dict[str | None, int] = {}
        self._shell: Any = None
        self._header: Any = None
        self.current = self.previous = Execution(None, self.now(), runs.current)

    def watch(self, shell: Any) -> None:
        if shell is not self._shell:
            self._shell = shell
            shell.events.register("pre_run_cell", self._start)
            self._note_cell()

    def stop_watching(self) -> None:
        if self._shell:
            self._shell.events.unregister("pre_run_cell", self._start)
            self._shell = None

    def now(self) -> int:
        return next(self._clock)

    def stands(self, execution: Execution) -> bool:
        """False once its cell has been run again or deleted."""
        return not execution.run.outdated

    def newest(self, execution: Execution) -> Execution | None:
        """The last run of the same cell, unless that is deleted."""
        return self._newest.get(execution.cell or "")

    def changed_since(self, execution: Execution, time: int) -> bool:
        return self._changed.get(execution.cell, -1) > time

    def _start(self, info: Any) -> None:
        if self._note_cell():
            samples.start_run()

    def _note_cell(self) -> bool:
        """Says whether a new cell has begun."""
        request = getattr(self._shell, "parent_header", None) or {}
        if request and request.get("header") == self._header:
            return False  # %%capture and the like run a cell within the cell, under the same request.
        self._header = request.get("header")
        metadata = request.get("metadata") or {}
        cell = metadata.get("cellId") or (metadata.get("colab") or {}).get("cell_id")
        for changed in filter(None, [*(metadata.get("deletedCells") or ()), cell]):
            if old := self._newest.pop(changed, None):
                old.run.outdated, self._changed[changed] = True, self.now()
        runs.current = runs.Caller(cell)
        self.previous, self.current = self.current, Execution(cell, self.now(), runs.current)
        if cell:
            self._newest[cell] = self.current
        return True


CELLS = Cells()


def _settle_history() -> None:
    """Older IPythons save each cell from a thread. A child forked meanwhile finds SQLite locked for ever."""
    history = getattr(runs.running_shell(), "history_manager", None)
    in_main = threading.current_thread() is threading.main_thread() and not multiprocessing.parent_process()
    if history and in_main:
        history.writeout_cache()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_settle_history)
