"""Which run of which cell a call belongs to.

This lives beside the pipeline because `dsh.ask` needs it in a kernel that never loads the extension.
"""

import itertools
import sys
import threading
from collections import Counter
from typing import Any
from weakref import WeakKeyDictionary


class Execution:
    """One run of a cell. It numbers the run's turns, and its repeats of the same request."""

    def __init__(self, cell_id: str | None = None) -> None:
        self.cell_id = cell_id
        self.turn_numbers = itertools.count()
        self._repeats: Counter[str] = Counter()
        self._lock = threading.Lock()

    def take_number(self, request_key: str) -> int:
        with self._lock:
            self._repeats[request_key] += 1
            return self._repeats[request_key] - 1

    def give_back(self, request_key: str, number: int) -> None:
        """After a failure, so that trying again is the same sample and not the next."""
        with self._lock:
            if self._repeats[request_key] == number + 1:
                self._repeats[request_key] = number


class Cells:
    """The newest run of each cell of one shell."""

    def __init__(self) -> None:
        self.current = Execution()
        self._newest: dict[str, Execution] = {}
        self._header: Any = None

    def start(self, info: Any = None) -> None:
        request = getattr(running_shell(), "parent_header", None) or {}
        if request and request.get("header") == self._header:
            return  # %%capture and the like run a cell within the cell, under the same request.
        self._header = request.get("header")
        metadata = request.get("metadata") or {}
        for deleted in metadata.get("deletedCells") or ():
            self._newest.pop(deleted, None)
        self.current = Execution(metadata.get("cellId") or (metadata.get("colab") or {}).get("cell_id"))
        if self.current.cell_id:
            self._newest[self.current.cell_id] = self.current

    def stands(self, execution: Execution) -> bool:
        """False once the run's cell has run again or been deleted."""
        return execution.cell_id is None or self._newest.get(execution.cell_id) is execution


_WATCHED: WeakKeyDictionary[Any, Cells] = WeakKeyDictionary()


_script = Execution()


def start_script() -> None:
    global _script
    _script = Execution()


def current_execution() -> Execution:
    """The running cell. Outside IPython, the whole process counts as one."""
    cells = running_cells()
    return cells.current if cells else _script


def running_shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def running_cells() -> Cells | None:
    """The cells of the running IPython shell, watched from the first time this is called."""
    shell = running_shell()
    if shell is None:
        return None
    if shell not in _WATCHED:
        cells = _WATCHED[shell] = Cells()
        shell.events.register("pre_run_cell", cells.start)
        cells.start()
    return _WATCHED[shell]


def stop_watching(shell: Any) -> None:
    if cells := _WATCHED.pop(shell, None):
        shell.events.unregister("pre_run_cell", cells.start)
