"""Sending a batch. One thread decides what is sent and saves the replies; workers each read one reply."""

import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any

from tqdm import tqdm

from ..api.transport import TICK_SECONDS, Download, Payload, retry_delay
from ..chat import pipeline
from ..chat.budget import Budget
from ..chat.reply import Reply
from ..chat.request import Request
from ..chat.runs import running_shell
from ..chat.session import Session
from ..chat.store import StoreError
from ..errors import NO_NOTE, AccountError, APIError, DeepSeekError, InputError, Interrupted, Note
from ..text.language import tr, tr_plural
from .results import Replies, Trial
from .throttle import Throttle


class ProgressBar(tqdm):  # type: ignore[type-arg]
    """A progress bar in plain text, which leaves no widget in a saved notebook."""

    monitor_interval = 0  # tqdm's monitor thread would outlive the bar.


@dataclass(slots=True)
class _Item:
    """One prompt on its way, through its retries and its rejected answers."""

    position: int
    request: Request
    retries: int = 0
    wait: float = 0.0
    reply: Reply | None = None
    failure: BaseException | None = None


class BatchRun:
    def __init__(
        self,
        session: Session,
        requests: list[Request],
        workers: int | None,
        budget: Budget,
        trial: Trial | None,
    ) -> None:
        self._session, self._requests, self._budget, self._trial = session, requests, budget, trial
        # What makes requests large is their attachments, which they all share.
        size = len(Payload.of(requests[0].body, session.endpoint).content) if requests else 1
        self._throttle = Throttle(workers, session.endpoint.provider.hosted, size)
        self._waiting = deque(_Item(position, request) for position, request in enumerate(requests))
        self._ended: SimpleQueue[_Item] = SimpleQueue()
        self._downloads: set[Download] = set()
        self._running = self._retries = self._answered = 0
        self._replies: dict[int, Reply] = {}
        self._spent_before = budget.spent
        self._stopped = NO_NOTE
        """Why nothing more is paid for."""
        self._stopping, self._done, self.cancelled = threading.Event(), threading.Event(), threading.Event()
        self._failure: BaseException | None = None
        self._store_trouble = NO_NOTE

    def run(self, index: Any, progress: bool, title: str) -> Replies:
        # In a notebook, stderr is drawn as a warning.
        file = sys.stdout if running_shell() else sys.stderr
        options: dict[str, Any] = {"unit": tr("reply"), "ncols": 100, "disable": not progress, "file": file}
        with ProgressBar(total=len(self._requests), desc=title, **options) as bar:
            self._wait(bar, file)
            self._show(bar)
        answers = map(self._reply_at, range(len(self._requests)))
        replies = Replies(answers, self._stopped, index, self._budget.spent - self._spent_before)
        if isinstance(self._failure, Interrupted):
            self._failure = Interrupted(Note("interrupted", self._kept(), self._how_to_go_on()))
        if isinstance(self._failure, DeepSeekError | Interrupted):
            self._failure.reply = replies
        if self._failure:
            raise self._failure from None
        trouble = [self._store_trouble] if self._stopped.kind != "store" else []
        for notice in filter(None, [*trouble, *replies.notices()]):
            print(notice, file=sys.stderr)
        return replies

    def read(self, download: Download) -> None:
        """Called by each worker. The dispatcher watches the download's deadlines."""
        self._downloads.add(download)
        try:
            download.read()
        finally:
            self._downloads.discard(download)
        if self.cancelled.is_set() and not download.completion.finish_reason:
            raise Interrupted

    def _wait(self, bar: Any, file: Any) -> None:
        """The caller's thread only draws, so that an interrupt cannot land in the middle of anything."""
        try:
            threading.Thread(target=self._dispatch, name="dsh-batch", daemon=True).start()
            self._show_until_done(bar)
        except KeyboardInterrupt:
            try:
                self._fail(Interrupted(), Note("interrupted", tr("Interrupted."), self._how_to_go_on()))
                if not self._done.wait(2 * TICK_SECONDS):
                    notice = tr("Stopping once the replies in flight are in. Stop again to cut them.")
                    print(f"\n{notice}", file=file, flush=True)
                self._show_until_done(bar)
            except KeyboardInterrupt:
                self.cancelled.set()
                self._done.wait(2)

    def _show_until_done(self, bar: Any) -> None:
        while not self._done.wait(2 * TICK_SECONDS):
            self._show(bar)

    def _dispatch(self) -> None:
        pool = ThreadPoolExecutor(self._throttle.most, "dsh-worker")
        try:
            if not all(request.stored for request in self._requests):
                self._check_store()
            next_tick = time.monotonic() + TICK_SECONDS
            while self._start_what_fits(pool):
                try:
                    self._finish(self._ended.get(timeout=TICK_SECONDS))
                except Empty:
                    next_tick = 0
                if time.monotonic() >= next_tick:
                    self._tick()
                    next_tick = time.monotonic() + TICK_SECONDS
        except BaseException as error:  # A fault of ours must reach the caller, not end a thread quietly.
            self._failure = error
        finally:
            self._save()
            pool.shutdown(wait=not self._running)
            self._done.set()

    def _start_what_fits(self, pool: ThreadPoolExecutor) -> bool:
        """Whether anything is still running."""
        while self._waiting and not self._failure and self._throttle.has_room(self._running):
            item = self._waiting[0]
            if self._trial and item.position >= self._trial.size:
                if self._running:
                    break
                self._stop(self._trial.judge([self._reply_at(each) for each in range(self._trial.size)]))
                self._trial = None
            if self._may_start(item.request):
                self._running += 1
                pool.submit(self._work, self._waiting.popleft())
            elif self._stopped:
                self._waiting.popleft()
            elif self._running:
                break
            else:
                self._stop_at_max_cost()
        return bool(self._running)

    def _may_start(self, request: Request) -> bool:
        if not self._stopped:
            return self._budget.reserve(request)
        request.allowance = 0  # After a stop the rest is still gone through, for the replays, which are free.
        return bool(request.stored)

    def _stop_at_max_cost(self) -> None:
        advice = Note("", tr("Raise it."), self._how_to_go_on())
        self._stop(Note("max-cost", self._budget.refusal(), advice))

    def _work(self, item: _Item) -> None:
        item.reply = item.failure = None
        try:
            if not (item.wait and self._stopping.wait(item.wait)):
                item.reply, item.failure = pipeline.attempt(
                    self._session, item.request, lambda event: None, self
                )
        except BaseException as error:
            item.failure = error
        self._ended.put(item)

    def _finish(self, item: _Item) -> None:
        self._running -= 1
        request, reply, failure = item.request, item.reply, item.failure
        self._budget.settle(request, reply or request.empty_reply())
        if not reply:
            if failure:
                self._fail(failure, NO_NOTE)
            return
        if reply.error.kind == "max-cost":  # It is tried again if a larger allowance can be had.
            reply.status = "interrupted"
        if reply.translation and reply.translation.stopped.kind == "max-cost":
            self._stop_at_max_cost()
        reply.retries, item.wait = item.retries, 0
        self._replies[item.position] = reply
        if self._goes_again(item, reply):
            self._waiting.appendleft(item)
            return
        pipeline.add_rejected(request, reply)
        if reply.status != "interrupted":
            self._answered += 1
        if isinstance(failure, AccountError | InputError):
            self._fail(failure, failure.note)
        elif reply.replayed:
            # A resumed batch first meets every row that the server refused before, one after another.
            self._throttle.has_worked = self._throttle.has_worked or not failure
        elif not isinstance(failure, Interrupted):
            self._throttle.ended(failure if isinstance(failure, DeepSeekError) else None)
            self._stop_if_hopeless(reply)

    def _goes_again(self, item: _Item, reply: Reply) -> bool:
        failure = item.failure
        if isinstance(failure, APIError):
            only_crowded = self._throttle.failed(failure, self._running, self._is_flowing())
            self._stop_if_hopeless(reply)
            wait = retry_delay(failure, 0 if only_crowded else item.retries, self._session.settings.retries)
            if wait is not None:
                self._retries += 1
                item.wait, item.retries = wait, item.retries if only_crowded else item.retries + 1
            return wait is not None
        if isinstance(failure, DeepSeekError) and (
            again := pipeline.next_attempt(self._session, item.request, reply, failure)
        ):
            item.request, item.retries = again, 0
            del self._replies[item.position]
            return True
        return reply.error.kind == "max-cost"

    def _is_flowing(self) -> bool:
        """Hard problems take minutes, so a reply that is arriving shows that the server is up."""
        return any(download.completion.tokens_seen for download in list(self._downloads))

    def _stop_if_hopeless(self, reply: Reply) -> None:
        if reply.error and not self._stopped and self._throttle.is_hopeless(self._is_flowing()):
            cause = Note("", tr("Stopped, because request after request fails."), reply.error)
            self._stop(Note("failing", cause, self._how_to_go_on()))

    def _tick(self) -> None:
        for download in list(self._downloads):
            waiting_in_vain = self._stopped.kind == "failing" and not download.completion.tokens_seen
            if self.cancelled.is_set() or waiting_in_vain:
                download.cut(APIError("not-answered", tr("The batch stopped before the server answered.")))
            else:
                download.check_deadlines()
        if not self._store_trouble:
            self._save()

    def _check_store(self) -> None:
        """Nothing is paid for that may be stored already, or that could not be kept."""
        if unread := next((note for note in self._requests[0].notes if note.kind == "store"), None):
            self._stop_for_store(unread)
        else:
            self._save(even_if_empty=True)

    def _save(self, even_if_empty: bool = False) -> None:
        try:
            if self._session.store:
                self._session.store.flush(even_if_empty)
        except StoreError as error:
            self._stop_for_store(error.note)

    def _stop_for_store(self, trouble: Note) -> None:
        self._store_trouble = trouble
        if not all(item.request.stored for item in self._waiting):
            cause = Note("", tr("Stopped, because replies could not be kept."), trouble.cause)
            self._stop(Note("store", cause, trouble.next_step))

    def _stop(self, why: Note | None) -> None:
        if why and not self._stopped:
            self._stopped = why
            self._stopping.set()

    def _fail(self, failure: BaseException, why: Note) -> None:
        self._failure = self._failure or failure
        self._stop(why)
        self._stopping.set()

    def _resumes(self) -> bool:
        fresh = any(request.question.fresh is True for request in self._requests[:1])
        return bool(self._session.store) and self._session.settings.replay and not fresh

    def _how_to_go_on(self) -> str:
        if self._resumes():
            return tr("Run the same call again to resume; what is kept is not paid for twice.")
        return tr("With no replay, the same call starts over.")

    def _kept(self) -> str:
        kept = sum(reply.status in ("complete", "truncated") for reply in list(self._replies.values()))
        total = len(self._requests)
        return tr_plural(
            "{n:,} reply of {total:,} is kept.", "{n:,} replies of {total:,} are kept.", kept, total=total
        )

    def _reply_at(self, position: int) -> Reply:
        reply = self._replies.get(position)
        if not reply:
            reply = self._requests[position].empty_reply()
            reply.status, reply.error = "interrupted", self._not_sent
        return reply

    @cached_property
    def _not_sent(self) -> Note:
        return Note("not-sent", tr("Not sent."), self._stopped)

    def _show(self, bar: Any) -> None:
        parts = [f"≈{self._budget.show(self._budget.spent)}"]
        if self._retries:
            numbers = {"retries": self._retries, "workers": self._throttle.allowed}
            parts.append(tr("{retries} retries, {workers} at once", **numbers))
        bar.set_postfix_str(", ".join(parts), refresh=False)
        bar.update(self._answered - bar.n)
