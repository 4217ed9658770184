"""Which cell is running, and which cells have since been run again or deleted."""

import itertools
import multiprocessing
import os
import threading
from typing import Any

from ..chat import runs, samples

Execution = runs.Caller
"""One run of a cell. Its `place` is the cell's id, which not every front end sends."""


class Cells:
    def __init__(self) -> None:
        self._clock = itertools.count(1)
        self._newest: dict[str, Execution] = {}
        self._changed: dict[str | None, int] = {}
        self._shell: Any = None
        self._header: Any = None
        self.current = Execution()
        self.last_rerun = 0
        """When a cell was last run again, before the one that is running."""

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

    def changed_since(self, execution: Execution, time: int) -> bool:
        return self._changed.get(execution.place, 0) > time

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
        if self._changed.get(self.current.place):
            self.last_rerun = self.current.time
        for changed in filter(None, [*(metadata.get("deletedCells") or ()), cell]):
            if old := self._newest.pop(changed, None):
                old.outdated, self._changed[changed] = True, self.now()
        runs.current = self.current = Execution(cell, time=self.now())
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
