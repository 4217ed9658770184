"""Which run of which cell a call belongs to.

This lives beside the pipeline because `dsh.ask` needs it in a kernel that never loads the extension.
"""

import atexit
import hashlib
import itertools
import multiprocessing
import os
import sqlite3
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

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


_script = Execution(name=os.getenv(_RUN_VARIABLE) or "script")


def current_execution() -> Execution:
    return _script


def start_execution() -> None:
    global _script
    _script = Execution()
    os.environ[_RUN_VARIABLE] = _script.name
