"""Sending a batch: bounded concurrency, slowing down on 429, and stopping with what there is."""

import sys
import threading
import time
from collections import deque
from typing import Any

from tqdm import tqdm

from ..api.transport import TICK_SECONDS
from ..chat.budget import Budget
from ..chat.events import Event, Retrying
from ..chat.executions import running_cells
from ..chat.pipeline import send
from ..chat.reply import Reply
from ..chat.request import Request
from ..chat.session import Session
from ..errors import AccountError, APIError, DeepSeekError, InputError, Interrupted, Note
from .results import Replies, Trial

_HOPELESS = 25


class BatchRun:
    def __init__(self, session: Session, requests: list[Request], workers: int) -> None:
        self._requests = requests
        self._workers = workers
        self._session = session
        self._queue = deque(enumerate(requests))
        self._replies: dict[int, Reply] = {}
        self._budget = Budget(session)
        self._turnstile = threading.Condition()
        self._allowed = float(workers)
        self._active = 0
        self._unsettled = 0
        self._retries = 0
        self._cancelled = threading.Event()
        self._stopped = ""
        resumes = (
            session.store
            and session.settings.replay
            and not any(request.question.fresh for request in requests)
        )
        self._how_to_go_on = (
            "The same call resumes." if resumes else "With no replay, the same call starts over."
        )
        self._last_error, self._in_a_row = "", 0
        self._any_complete = False
        self._failure: BaseException | None = None

    def run(self, index: Any, progress: bool, trial: Trial | None) -> Replies:
        threads: list[threading.Thread] = []
        # In a notebook, stderr is drawn as a warning.
        file = sys.stdout if running_cells() else sys.stderr
        with ProgressBar(
            total=len(self._requests), unit="reply", ncols=100, disable=not progress, file=file
        ) as bar:
            try:
                if trial:
                    self._send_up_to(trial.size, threads, bar)
                    tried = [self._reply_at(position) for position in range(trial.size)]
                    self._stopped = self._stopped or trial.judge(tried) or ""
                self._send_up_to(len(self._requests), threads, bar)
            except KeyboardInterrupt:
                self._abort(Interrupted(), f"Interrupted. {self._how_to_go_on}")
                until = time.monotonic() + 1
                for thread in filter(threading.Thread.is_alive, threads):
                    thread.join(max(0, until - time.monotonic()))
            self._show(bar)
        replies = Replies(map(self._reply_at, range(len(self._requests))), self._stopped, index)
        if isinstance(self._failure, DeepSeekError | Interrupted):
            self._failure.reply = replies
        if self._failure:
            raise self._failure from None
        for notice in replies.notices():
            print(notice, file=sys.stderr)
        return replies

    def _send_up_to(self, end: int, threads: list[threading.Thread], bar: Any) -> None:
        threads[:] = [
            threading.Thread(target=self._work, args=(end,), name="dsh-batch", daemon=True)
            for _ in range(min(self._workers, end))
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(2 * TICK_SECONDS)
                self._show(bar)

    def _work(self, end: int) -> None:
        try:
            while not self._cancelled.is_set():
                with self._turnstile:
                    if not self._queue or self._queue[0][0] >= end:
                        return
                    position, request = self._queue.popleft()
                # After max_cost the queue is still gone through, since replays are free.
                if self._enter(request, paid=not request.stored):
                    self._replies[position] = self._send(request)
        except BaseException as error:  # A fault of ours must reach the caller, not end one worker quietly.
            self._abort(error, "")

    def _enter(self, request: Request, paid: bool) -> bool:
        with self._turnstile:
            while not (self._cancelled.is_set() or (paid and self._stopped)):
                if self._active < int(self._allowed):
                    free = not paid and self._budget.spent <= self._budget.limit
                    if free or (paid and self._budget.reserve(request)):
                        self._active += 1
                        self._unsettled += 1
                        return True
                    if not self._unsettled:
                        self._stopped = f"{self._budget.refusal()} Raise it. {self._how_to_go_on}"
                        self._turnstile.notify_all()
                        break
                self._turnstile.wait()
        return False

    def _send(self, request: Request) -> Reply:
        try:
            reply = send(self._session, request, self._watch, self._cancelled)
            self._in_a_row, self._any_complete = 0, True
        except (DeepSeekError, Interrupted) as error:
            reply = error.reply or request.empty_reply()
            if isinstance(error, AccountError | InputError):
                self._abort(error, str(error))
            elif isinstance(error, APIError):
                self._stop_if_hopeless(error)
        with self._turnstile:
            self._budget.settle(request, reply)
            self._active -= 1
            self._unsettled -= 1
            if reply.status == "complete":  # One more worker for each full round of successes.
                self._allowed = min(self._workers, self._allowed + 1 / self._allowed)
            self._turnstile.notify_all()
        return reply

    def _stop_if_hopeless(self, error: APIError) -> None:
        """A server that is down, or a model that does not exist, would fail every prompt in turn."""
        if not (error.retry or (error.status and not self._any_complete)):
            return
        with self._turnstile:
            self._in_a_row = self._in_a_row + 1 if str(error) == self._last_error else 1
            self._last_error = str(error)
            if self._in_a_row >= _HOPELESS and not self._stopped:
                self._stopped = f"Stopped after {_HOPELESS} failures in a row: {error} {self._how_to_go_on}"

    def _watch(self, event: Event) -> None:
        """A refused request gives up its place, for good, and queues for another."""
        if not isinstance(event, Retrying):
            return
        with self._turnstile:
            self._retries += 1
            if event.notice.kind == "rate-limited":
                self._active -= 1
                self._allowed = max(1, min(self._allowed, self._active))
                self._turnstile.wait_for(
                    lambda: self._active < int(self._allowed) or self._cancelled.is_set()
                )
                self._active += 1

    def _abort(self, failure: BaseException, why: str) -> None:
        with self._turnstile:
            if not self._failure:
                self._failure, self._stopped = failure, why
            self._cancelled.set()
            self._turnstile.notify_all()

    def _reply_at(self, position: int) -> Reply:
        reply = self._replies.get(position)
        if not reply:
            reply = self._requests[position].empty_reply()
            reply.status, reply.error = "interrupted", Note("not-sent", "Not sent.", self._stopped)
        return reply

    def _show(self, bar: Any) -> None:
        parts = [f"≈{self._budget.show(self._budget.spent)}"]
        if self._retries:
            parts.append(f"{self._retries} retries, {int(self._allowed)} at once")
        bar.set_postfix_str(", ".join(parts), refresh=False)
        bar.update(len(self._replies) - bar.n)


class ProgressBar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # tqdm's monitor thread would outlive the bar.
