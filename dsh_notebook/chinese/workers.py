"""Running translation requests a few at a time, within a budget, until they fail too often."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ..errors import AccountError, DeepSeekError
from ..text.plain import estimate_tokens
from .batch import INSTRUCTION, Batch, reply_limit

Translator = Callable[[str, str, Callable[[str], bool], threading.Event], str]
"""`translator(system, text, accept, cancelled)` makes one blocking call, or raises `DeepSeekError`."""

PARALLEL_CALLS = 4
FAILURES_IN_A_ROW = 3
# For one piece of reasoning. Each request is charged its input and its whole `reply_limit` in advance.
TOKEN_BUDGET = 300_000


@dataclass
class Job:
    """`text` is the original until the job is `done`, and stays so if the translation fails."""

    original: str
    text: str
    done: bool = False


class Workers:
    """Each request has a daemon thread of its own, so none idles and none holds up the interpreter's exit."""

    def __init__(self, translator: Translator) -> None:
        self.translated = self.kept = 0
        self.stopped = ""
        self._translator = translator
        self._lock = threading.Lock()
        self._news = threading.Event()
        self._cancelled = threading.Event()
        self._waiting: deque[tuple[Batch, Job]] = deque()
        self._running: dict[threading.Thread, Job] = {}
        self._finished: list[threading.Thread] = []
        self._charged = self._failures = 0

    @property
    def busy(self) -> bool:
        with self._lock:
            finished, self._finished = self._finished, []
            busy = bool(self._running)
        # These are past their last statement; joining means that "not busy" leaves no thread behind.
        for thread in finished:
            thread.join()
        return busy

    def submit(self, batch: Batch) -> Job:
        job = Job(batch.original, batch.original)
        with self._lock:
            self._charged += estimate_tokens(INSTRUCTION + batch.text) + reply_limit(batch.text)
            if self._cancelled.is_set() or self.stopped:
                self._finish(job, None)
            elif self._charged > TOKEN_BUDGET:
                self.stopped = f"budget of {TOKEN_BUDGET:,} tokens reached"
                self._finish(job, None)
            else:
                self._waiting.append((batch, job))
                self._start_waiting()
        return job

    def wait(self, timeout: float | None) -> None:
        if self.busy:
            self._news.wait(timeout)
        self._news.clear()

    def cancel(self) -> None:
        self._cancelled.set()
        with self._lock:
            self._drop_waiting()
            while self._running:
                self._finish(self._running.popitem()[1], None)

    def _start_waiting(self) -> None:
        while self._waiting and len(self._running) < PARALLEL_CALLS and not self._cancelled.is_set():
            batch, job = self._waiting.popleft()
            thread = threading.Thread(
                target=self._translate, args=(batch,), name="dsh-translate", daemon=True
            )
            self._running[thread] = job
            thread.start()

    def _translate(self, batch: Batch) -> None:
        translation, problem, hopeless = None, "a reply was rejected", False
        try:
            if not self._cancelled.is_set():
                reply = self._translator(INSTRUCTION, batch.text, batch.accepts, self._cancelled)
                translation = batch.restore(reply) if batch.accepts(reply) else None
        except DeepSeekError as error:
            problem, hopeless = str(error), isinstance(error, AccountError)
        finally:
            self._record(translation, problem, hopeless)

    def _record(self, translation: str | None, problem: str, hopeless: bool) -> None:
        thread = threading.current_thread()
        with self._lock:
            if not (job := self._running.pop(thread, None)):
                return
            self._finished.append(thread)
            self._failures = 0 if translation else self._failures + 1
            if hopeless or self._failures >= FAILURES_IN_A_ROW:
                reason = problem if hopeless else f"{FAILURES_IN_A_ROW} failures in a row: {problem}"
                self.stopped = self.stopped or reason
                self._drop_waiting()
            self._finish(job, translation)
            self._start_waiting()

    def _drop_waiting(self) -> None:
        while self._waiting:
            self._finish(self._waiting.popleft()[1], None)

    def _finish(self, job: Job, translation: str | None) -> None:
        if translation:
            job.text = translation
            self.translated += 1
        else:
            self.kept += 1
        job.done = True
        self._news.set()
