"""Sending a batch. One thread decides what is sent and saves the replies; workers each read one reply."""

import json
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any

from tqdm import tqdm

from ..api.transport import TICK_SECONDS, Download
from ..chat import pipeline
from ..chat.budget import Budget
from ..chat.fetch import Supervisor
from ..chat.reply import Ending, Reply
from ..chat.request import Request
from ..chat.runs import running_shell
from ..chat.session import Session
from ..chat.store import StoreError
from ..chat.stream import StreamBuffer
from ..errors import NO_NOTE, AccountError, APIError, DeepSeekError, InputError, Interrupted, Note
from ..text.language import tr, tr_plural
from .results import Replies
from .throttle import Throttle

_PROBES = 20
_BAR = "{l_bar}{bar:20}| {n_fmt}/{total_fmt} [{elapsed}<{remaining}{postfix}]"  # Fits a narrow window.
_Queue = deque[tuple[int, Request]]


class ProgressBar(tqdm):  # type: ignore[type-arg]
    """A progress bar in plain text, which leaves no widget in a saved notebook."""

    monitor_interval = 0  # tqdm's monitor thread would outlive the bar.


def progress_bar(enabled: bool = True) -> Any:
    """A bar for one batch or several."""
    file = sys.stdout if running_shell() else sys.stderr  # In a notebook, stderr is drawn as a warning.
    return ProgressBar(total=0, bar_format=_BAR, ncols=100, disable=not enabled, file=file, delay=1e-9)


class BatchRun(Supervisor):
    def __init__(
        self,
        session: Session,
        requests: list[Request],
        workers: int | None,
        budget: Budget,
        before: Sequence[Reply] = (),
    ) -> None:
        """`before` holds the replies of an earlier try, of which the good ones stand."""
        super().__init__()
        self._session, self._requests, self._budget = session, requests, budget
        self.replies = Replies()
        self._replies = {position: reply for position, reply in enumerate(before) if reply.is_answered}
        self._is_retry = bool(before)
        # What makes requests large is their attachments, which they all share.
        size = len(json.dumps(requests[0].body, ensure_ascii=False)) if requests else 1
        self._throttle = Throttle(workers, session.endpoint.provider.hosted, size)
        self._throttle.has_worked = bool(self._replies)
        self._resume = tr("To resume, run the cell or script again; what is kept is not paid for twice.")
        if requests and not session.replays(requests[0].question.fresh):
            self._resume = tr("With no replay, the same call starts over.")
        self._pool = ThreadPoolExecutor(self._throttle.most, "dsh-worker")
        self._ended: SimpleQueue[tuple[int, Request, Reply | None, BaseException | None]] = SimpleQueue()
        self._downloads: set[Download] = set()
        self._running, self._retries, self._answered = 0, 0, len(self._replies)
        self._store_trouble = self._stopped = NO_NOTE
        """Why nothing more is paid for."""
        self._stopping, self._done = threading.Event(), threading.Event()
        self._failure: BaseException | None = None

    def run(self, bar: Any, title: str = "") -> Replies:
        """The caller's thread only draws, so that an interrupt cannot land in the middle of anything."""
        spent_before, done_before = self._budget.spent, bar.n
        bar.total, bar.desc = max(bar.total, bar.n + len(self._requests)), title
        try:
            threading.Thread(target=copy_context().run, args=[self._dispatch], daemon=True).start()
            self._draw_until_done(bar, done_before)
        except KeyboardInterrupt:
            try:
                self._stop(Note("interrupted", tr("Interrupted."), self._resume), Interrupted())
                if not self._done.wait(2 * TICK_SECONDS):
                    notice = tr("Stopping once the replies in flight are in. Stop again to cut them.")
                    print(f"\n{notice}", file=sys.stdout if running_shell() else sys.stderr, flush=True)
                self._draw_until_done(bar, done_before)
            except KeyboardInterrupt:
                self.cancelled.set()
                self._done.wait(2)
        replies, unsent = self.replies, Note("not-sent", tr("Not sent."), self._stopped)
        replies += (
            self._replies.get(at) or each.empty_reply(unsent) for at, each in enumerate(self._requests)
        )
        replies.stopped, replies.spent = self._stopped, self._budget.spent - spent_before
        if self._store_trouble and replies and self._stopped.kind != "store":
            replies[0].notes.append(self._store_trouble)
        if isinstance(self._failure, Interrupted):
            kept, total = sum(reply.is_answered for reply in replies), len(replies)
            said = tr_plural(
                "{n:,} reply of {total:,} is kept.", "{n:,} replies of {total:,} are kept.", kept, total=total
            )
            self._failure = Interrupted(Note("interrupted", said, self._resume))
        if isinstance(self._failure, DeepSeekError | Interrupted):
            self._failure.reply = replies
        if self._failure:
            raise self._failure from None
        return replies

    def _draw_until_done(self, bar: Any, done_before: int) -> None:
        while True:
            done = self._done.wait(2 * TICK_SECONDS)
            parts = [f"≈{self._budget.show(self._budget.spent)}"]
            if self._budget.caveat:
                parts.append(tr("at DeepSeek's list price"))
            if self._retries:
                numbers = {"retries": self._retries, "workers": self._throttle.allowed}
                parts.append(tr("{retries} retries, {workers} at once", **numbers))
            bar.set_postfix_str(", ".join(parts), refresh=False)
            bar.update(done_before + self._answered - bar.n)
            if done:
                return

    # On the workers' threads.

    def _work(self, position: int, request: Request) -> None:
        try:
            self._ended.put(
                (position, request, *pipeline.attempt(self._session, request, lambda _: None, self))
            )
        except BaseException as error:  # A fault of ours must reach the caller, not end a thread quietly.
            self._ended.put((position, request, None, error))

    def read(self, download: Download, stream: StreamBuffer) -> None:
        self._downloads.add(download)  # The dispatcher watches its deadlines.
        try:
            download.read()
        finally:
            self._downloads.discard(download)
        if self.cancelled.is_set() and not download.completion.finish_reason:
            raise Interrupted

    def is_crowding(self, error: APIError) -> bool:
        crowding = self._throttle.try_failed(error, len(self._downloads), self._is_flowing())
        self._give_up_if_down()
        return crowding

    def wait(self, seconds: float) -> bool:
        self._retries += 1
        while not self._stopping.wait(seconds):
            if self._throttle.has_room(len(self._downloads)):
                return True
        return False

    # On the dispatcher's thread.

    def _dispatch(self) -> None:
        try:
            waiting = self._looked_up()
            self._save(even_if_empty=not all(request.stored for _, request in waiting))
            self._send(waiting, until=lambda: self._throttle.only_refused)
            if len(waiting) > _PROBES:
                # Neighbouring rows are often refused together. Rows from all over tell if every one would be.
                probes = {waiting[n * (len(waiting) - 1) // (_PROBES - 1)]: None for n in range(_PROBES)}
                waiting = deque(each for each in waiting if each not in probes)
                self._send(deque(probes))
                if self._throttle.only_refused:
                    self._give_up()
            self._send(waiting)
        except BaseException as error:
            self._failure = error
        finally:
            self._save()
            self._pool.shutdown(wait=not self._running)
            self._done.set()

    def _looked_up(self) -> _Queue:
        asked = {at: each for at, each in enumerate(self._requests) if at not in self._replies}
        requests = [each.afresh("failed") if self._is_retry else each for each in asked.values()]
        try:
            requests = pipeline.look_up(self._session, requests)
        except StoreError as error:
            self._store_trouble = error.note
        return deque(zip(asked, requests, strict=True))

    def _send(self, waiting: _Queue, until: Callable[[], bool] = lambda: False) -> None:
        """Returns when nothing is in flight, and nothing more may start."""
        next_tick = time.monotonic() + TICK_SECONDS
        while True:
            while waiting and not (self._failure or until()) and self._throttle.has_room(self._running):
                if request := self._admit(waiting[0][1]):
                    self._running += 1
                    self._pool.submit(copy_context().run, self._work, waiting.popleft()[0], request)
                elif self._stopped:  # The rest is still gone through, for the replays, which are free.
                    waiting.popleft()
                else:
                    break
            if not self._running:
                return
            try:
                position, request, reply, failure = self._ended.get(timeout=TICK_SECONDS)
                if again := self._finish(position, request, reply, failure):
                    waiting.appendleft((position, again))
            except Empty:
                next_tick = 0
            if time.monotonic() >= next_tick:
                self._tick()
                next_tick = time.monotonic() + TICK_SECONDS

    def _admit(self, request: Request) -> Request | None:
        if self._store_trouble and not request.stored:  # It may be stored already, or could not be kept.
            cause = Note("", tr("Stopped, because replies could not be kept."), self._store_trouble.cause)
            self._stop(Note("store", cause, self._store_trouble.next_step))
        if self._stopped:
            return replace(request, may_translate=False) if request.stored else None
        admitted = self._budget.reserve(request)
        if not (admitted or self._running):
            self._stop_at_max_cost()
        return admitted

    def _finish(
        self, position: int, request: Request, reply: Reply | None, failure: BaseException | None
    ) -> Request | None:
        """Gives what to send in its place, if anything."""
        self._running -= 1
        if not reply:
            self._stop(NO_NOTE, failure)
            return None
        self._budget.settle(request, reply)
        if reply.translation and reply.translation.stopped.kind == "max-cost":
            self._stop_at_max_cost()
        if again := pipeline.next_attempt(self._session, request, reply, failure):
            self._replies.pop(position, None)
            return again
        self._replies[position] = pipeline.add_rejected(request, reply)
        if reply.ending is Ending.OVER_BUDGET:  # It goes again if a larger allowance can be had.
            return replace(request, allowance=None)
        self._answered += reply.ending is not Ending.INTERRUPTED
        if isinstance(failure, AccountError | InputError):
            self._stop(failure.note, failure)
        elif reply.replayed:
            self._throttle.has_worked |= not failure
        elif not isinstance(failure, Interrupted):
            self._throttle.ended(failure.note if isinstance(failure, DeepSeekError) else NO_NOTE)
            if failure:
                self._give_up_if_down()
        return None

    def _is_flowing(self) -> bool:
        """Hard problems take minutes, so a reply that is arriving shows that the server is up."""
        return any(download.completion.tokens_seen for download in list(self._downloads))

    def _tick(self) -> None:
        for download in list(self._downloads):
            waiting_in_vain = self._stopped.kind == "failing" and not download.completion.tokens_seen
            if self.cancelled.is_set() or waiting_in_vain:
                download.cut(APIError("not-answered", tr("The batch stopped before the server answered.")))
            else:
                download.check_deadlines()
        if not self._store_trouble:
            self._save()

    def _save(self, even_if_empty: bool = False) -> None:
        try:
            if self._session.store:
                self._session.store.flush(even_if_empty)
        except StoreError as error:
            self._store_trouble = error.note

    def _give_up_if_down(self) -> None:
        if self._throttle.is_down(self._is_flowing()):
            self._give_up()

    def _give_up(self) -> None:
        trouble = self._session.redact(self._throttle.trouble)
        cause = Note("", tr("Stopped, because request after request fails."), trouble)
        self._stop(Note("failing", cause, self._resume))

    def _stop_at_max_cost(self) -> None:
        self._stop(Note("max-cost", self._budget.refusal(), Note("", tr("Raise it."), self._resume)))

    def _stop(self, why: Note, failure: BaseException | None = None) -> None:
        self._stopped, self._failure = self._stopped or why, self._failure or failure
        self._stopping.set()
