"""The nth identical request of a run is its nth sample.

A run is a script, or lasts from one `start_run` to the next. A thread, process or pool that is still at work
then stays in the run that it began in. The counts are in a temporary file, which a pool's processes share.
"""

import atexit
import hashlib
import multiprocessing
import os
import sqlite3
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue

from ..errors import InputError
from ..text.language import tr
from .store import sqlite_lock

# The current run is number 0. A request's highest free number stands for all those above it too.
_TABLES = """PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;
    CREATE TABLE IF NOT EXISTS free (run, digest, number, PRIMARY KEY (run, digest, number)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS outliving (process PRIMARY KEY, run);"""
_WAITING_FOR_A_TASK = {("concurrent.futures.thread", "_worker"), ("multiprocessing.pool", "worker")}

_ended = 0
_outliving: dict[object, int] = {}
"""The earlier run of each thread, pool of threads and process id that was at work when this one began."""


def start_run() -> None:
    global _ended, _outliving
    _ended += 1
    outliving = {each: _outliving.get(each, _ended) for each in (*_threads_at_work(), *_processes_at_work())}
    processes = [(each, run) for each, run in outliving.items() if isinstance(each, int)]
    try:
        if processes or _counts_file().exists():
            with _counts() as (database, _):
                kept = [*{*outliving.values()}, *([0] if _ended in outliving.values() else [])]
                database.execute(f"DELETE FROM free WHERE run NOT IN ({', '.join(map(str, kept))})")
                database.execute("UPDATE free SET run = ? WHERE run = 0", (_ended,))
                database.execute("DELETE FROM outliving")
                database.executemany("INSERT INTO outliving VALUES (?, ?)", processes)
                _outliving = outliving  # Before any other thread can count.
    except (OSError, InputError):
        _forget_counts()  # The last run's would have this one pay for new samples.
    _outliving = outliving


def take_samples(digests: Sequence[str], keep: bool = True) -> list[int]:
    """The lowest free number for each request in turn. Without `keep`, they stay free."""
    with _counts() as (database, run):
        query = "SELECT number FROM free WHERE run = ? AND digest = ? ORDER BY number"
        free = {each: [n for (n,) in database.execute(query, (run, each))] or [0] for each in set(digests)}
        taken = []
        for digest in digests:
            taken.append(free[digest].pop(0))
            free[digest] = free[digest] or [taken[-1] + 1]
        if keep:
            database.executemany("DELETE FROM free WHERE run = ? AND digest = ?", ((run, d) for d in free))
            rows = ((run, digest, number) for digest in free for number in free[digest])
            database.executemany("INSERT INTO free VALUES (?, ?, ?)", rows)
        return taken


def give_back(digest: str, number: int) -> None:
    """For a request that got no reply, so that trying again is the same sample."""
    with suppress(InputError), _counts() as (database, run):
        database.execute(
            "INSERT OR IGNORE INTO free SELECT run, digest, ?1 FROM free "
            "WHERE run = ?2 AND digest = ?3 AND number > ?1",
            (number, run, digest),
        )


@contextmanager
def _counts() -> Iterator[tuple[sqlite3.Connection, int]]:
    """A transaction, and the caller's run."""
    try:
        with sqlite_lock(), _database(_counts_file(), os.getpid()) as database:
            database.execute("BEGIN IMMEDIATE")
            row = database.execute("SELECT run FROM outliving WHERE process = ?", (os.getpid(),)).fetchone()
            yield database, row[0] if row else _outliving.get(_pool_of(threading.current_thread()), 0)
    except (OSError, sqlite3.Error):
        cause = tr("The temporary folder cannot be written, so stored replies cannot be told apart.")
        raise InputError("no-temp", cause, tr("Free some space there; nothing was sent.")) from None


@cache
def _database(path: Path, process: int) -> sqlite3.Connection:
    """It stays open, since opening it for each cell would add a tenth to a short reply's CPU."""
    path.touch(mode=0o600)
    database = sqlite3.connect(path, 60, isolation_level=None, check_same_thread=False)
    database.executescript(_TABLES)
    return database


@cache
def _counts_file() -> Path:
    # A process hands its authentication key down to the workers that it starts, and to no one else.
    family = hashlib.sha256(multiprocessing.current_process().authkey).hexdigest()[:24]
    return Path(tempfile.gettempdir()) / f"dsh-samples-{family}.sqlite"


@atexit.register
def _forget_counts() -> None:
    _database.cache_clear()  # Windows deletes no open file.
    if not multiprocessing.parent_process():
        with suppress(OSError):
            _counts_file().unlink()


# No pool has a public way to say that it is idle. One that is not known here counts as at work, and so its
# loops still never get a sample twice.


def _pool_of(thread: threading.Thread) -> object:
    """The threads of a pool share a queue of tasks. Any other thread stands alone."""
    return next((each for each in getattr(thread, "_args", ()) if isinstance(each, SimpleQueue)), thread)


def _threads_at_work() -> Iterator[object]:
    frames = sys._current_frames()
    for thread in threading.enumerate():
        frame = frames.get(thread.ident or 0)
        place = frame and (frame.f_globals.get("__name__"), frame.f_code.co_name)
        if thread is not threading.current_thread() and place not in _WAITING_FOR_A_TASK:
            yield _pool_of(thread)


def _processes_at_work() -> set[int | None]:
    processes = {each.pid for each in multiprocessing.active_children()}
    for thread in threading.enumerate():
        match vars(thread):
            case {"pending_work_items": tasks, "processes": workers} if not tasks:  # An executor, or joblib.
                processes -= set(workers)
            case {"_args": (dict(tasks), _, _, _, _, list(workers), *_)} if not tasks:  # A Pool.
                processes -= {getattr(each, "pid", None) for each in workers}
    return processes
