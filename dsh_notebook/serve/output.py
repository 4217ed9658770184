"""Work that no request may wait for, such as printing to a pipe that nobody reads."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from queue import SimpleQueue

_MOST_WAITING = 1000


class Backlog:
    """Does jobs in order on a thread that, unlike an executor's, does not keep the process alive."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def add(self, job: Callable[[], object]) -> bool:
        """False if too many are waiting, and the job is dropped."""
        if has_room := self._jobs.qsize() < _MOST_WAITING:
            self._jobs.put(job)
        return has_room

    def finish(self, seconds: float | None = None) -> None:
        done = threading.Event()
        self._jobs.put(done.set)
        done.wait(seconds)

    def _work(self) -> None:
        while True:
            with suppress(Exception):  # One job's failure, as on a closed pipe, must not end the rest.
                self._jobs.get()()


printing = Backlog()


def say(line: str) -> None:
    printing.add(partial(write, f"{time.strftime('%H:%M:%S')} {line}"))


say_once = lru_cache(maxsize=100)(say)


def write(text: str) -> None:
    # Not through sys.stdout, since Python aborts at exit if a blocked thread holds its lock.
    with open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as raw:
        raw.write(f"{text}\n".encode(sys.stdout.encoding, "replace"))
