"""Which run of which cell a call belongs to.

This lives beside the pipeline because `dsh.ask` needs it in a kernel that never loads the extension.
"""

import atexit
import hashlib
import itertools
import multiprocessing
import os
import sqlite3
import sys
import tempfile
import threading
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from .store import connect, unusable

# How a pool's workers that are started afresh, not forked, learn which cell they work for.
_RUN_VARIABLE = "DSH_NOTEBOOK_RUN"


class Execution:
    """One run of a cell or a script. It numbers the run's turns, and its repeats of the same request.

    The repeats are counted in a temporary file, so that the processes of a pool count together.
    """

    def __init__(self, cell_id: str | None = None, name: str = "") -> None:
        self.cell_id = cell_id
        self.name = name or uuid.uuid4().hex
        self.turn_numbers = itertools.count()

    def take_numbers(self, digests: list[str]) -> list[int]:
        with self._counts(digests) as counts:
            numbers = []
            for digest in digests:
                numbers.append(counts[digest])
                counts[digest] += 1
            return numbers

    def give_back(self, taken: list[tuple[str, int]]) -> None:
        """After a failure, so that trying again is the same sample and not the next."""
        with self._counts(digest for digest, _ in taken) as counts:
            for digest, number in reversed(taken):
                if counts[digest] == number + 1:
                    counts[digest] = number

    @contextmanager
    def _counts(self, digests: Iterable[str]) -> Iterator[Counter[str]]:
        try:
            with connect(_counts_file()) as database:
                database.executescript(_OPEN_COUNTS)
                counts, query = Counter[str](), "SELECT taken FROM counts WHERE run = ? AND digest = ?"
                for digest in set(digests):
                    if row := database.execute(query, (self.name, digest)).fetchone():
                        counts[digest] = row[0]
                yield counts
                rows = ((self.name, digest, taken) for digest, taken in counts.items())
                database.executemany("INSERT OR REPLACE INTO counts VALUES (?, ?, ?)", rows)
                database.execute("COMMIT")
        except (OSError, sqlite3.Error) as error:
            raise unusable(Path(tempfile.gettempdir()), str(error)) from None


_OPEN_COUNTS = """PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS counts (run, digest, taken, PRIMARY KEY (run, digest)) WITHOUT ROWID;"""


@cache
def _counts_file() -> Path:
    # A process hands its authentication key down to the workers that it starts, and to no one else.
    family = hashlib.sha256(multiprocessing.current_process().authkey).hexdigest()[:24]
    path = Path(tempfile.gettempdir()) / f"dsh-samples-{family}.sqlite"
    path.touch(mode=0o600)
    if not multiprocessing.parent_process():
        atexit.register(path.unlink, missing_ok=True)
    return path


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
        cell_id = metadata.get("cellId") or (metadata.get("colab") or {}).get("cell_id")
        # Watching can begin in several forked workers at once, which must arrive at the same name.
        name = "" if info else f"{(self._header or {}).get('msg_id')} {running_shell().execution_count}"
        self.current = Execution(cell_id, name)
        os.environ[_RUN_VARIABLE] = self.current.name
        if self.current.cell_id:
            self._newest[self.current.cell_id] = self.current

    def stands(self, execution: Execution) -> bool:
        """False once the run's cell has run again or been deleted."""
        return execution.cell_id is None or self._newest.get(execution.cell_id) is execution


_WATCHED: WeakKeyDictionary[Any, Cells] = WeakKeyDictionary()


_script = Execution(name=os.getenv(_RUN_VARIABLE) or "script")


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
        os.environ.pop(_RUN_VARIABLE, None)


def _settle_history() -> None:
    """Older IPythons save each cell from a thread. A child forked meanwhile finds SQLite locked for ever."""
    history = getattr(running_shell(), "history_manager", None)
    if (
        history
        and threading.current_thread() is threading.main_thread()
        and not multiprocessing.parent_process()
    ):
        history.writeout_cache()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_settle_history)
