"""Reasoning as it is shown: converted at once, and translated batch by batch while the stream goes on."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from ..errors import NO_NOTE, AccountError, DeepSeekError, Note
from ..text.language import tr
from ..text.plain import estimate_tokens
from .convert import simplify
from .detect import judge
from .paragraphs import Paragraphs, Piece
from .translation import INSTRUCTION, Batch, Passage, reply_limit

Translator = Callable[[str, str, threading.Event], str]
"""`translator(system, text, cancelled)` makes one blocking call, or raises `DeepSeekError`."""

PARALLEL_CALLS = 4
FAILURES_IN_A_ROW = 3
# For one piece of reasoning. Each request is charged its input and its whole `reply_limit` in advance.
TOKEN_BUDGET = 300_000
# A batch closes at a size that grows with the text before it. The first Chinese then shows early, the
# wait at the end is a small share of the whole, and a long trace still takes few requests.
_FIRST_BATCH, _LARGEST_BATCH, _GROWTH = 80, 1_600, 1 / 16


@dataclass
class TranslationCounts:
    """Paragraphs that needed translation, batches translated and kept, and why calls stopped, if they did."""

    paragraphs: int = 0
    translated: int = 0
    kept: int = 0
    stopped: Note = NO_NOTE


class ChineseReasoning:
    """One block of reasoning. Use it from one thread; only `wait` ever blocks."""

    def __init__(self, translator: Translator | None = None) -> None:
        self.report = TranslationCounts()
        self._translator, self._paragraphs = translator, Paragraphs()
        self._settled = ""
        self._queue: deque[str | Batch] = deque()
        """What follows the settled text, in order."""
        self._open_batch: list[Passage] = []
        self._unsent: deque[Batch] = deque()
        self._running: dict[Batch, threading.Thread] = {}
        self._replies: SimpleQueue[tuple[Batch, str | DeepSeekError]] = SimpleQueue()
        self._outcomes: dict[Batch, str] = {}
        self._cancelled = threading.Event()
        self._length = self._batch_end = self._charged = self._failures = 0
        self._counted = False

    def feed(self, delta: str) -> None:
        """Take the next stretch of the model's reasoning."""
        for piece in self._paragraphs.feed(delta):
            self._take(piece)

    def close(self) -> None:
        """The reasoning has ended: send what is left. A later `feed` carries on."""
        for piece in self._paragraphs.flush():
            self._take(piece)
        self._close_batch()

    def poll(self) -> tuple[str, str]:
        """The text that is final, which only ever grows, and the rest as it should be shown for now."""
        self.wait(0)
        ready = []
        # A translation that overtook an earlier one waits its turn.
        while self._queue and (isinstance(self._queue[0], str) or self._queue[0] in self._outcomes):
            first = self._queue.popleft()
            ready.append(first if isinstance(first, str) else self._outcomes.pop(first))
        self._settled += "".join(ready)
        pending = [each if isinstance(each, str) else each.original for each in self._queue]
        tail = self._paragraphs.tail
        pending += [part.text for part in self._open_batch]
        pending.append(tail if self._paragraphs.in_fence else simplify(tail, partial=True))
        return self._settled, "".join(pending)

    @property
    def busy(self) -> bool:
        """Whether translations are outstanding. Once this is false, `poll` once more for the last of them."""
        return bool(self._running)

    def wait(self, timeout: float | None = None) -> None:
        """Take in the translations that have come, waiting up to `timeout` for the first, and send more."""
        with suppress(Empty):
            while self._running:
                self._receive(*self._replies.get(timeout=timeout))
                self._send()
                timeout = 0

    def cancel(self) -> None:
        """Send nothing more, and settle everything that is not translated yet in its original."""
        self._cancelled.set()
        self._unsent += self._running
        self._running = {}
        self.close()
        self._send()

    def _take(self, piece: Piece) -> None:
        foreign, traditional = judge(piece.text) if piece.prose else (False, False)
        text = simplify(piece.text) if traditional else piece.text
        self.report.paragraphs += foreign and not self._counted  # The pieces of one paragraph count once.
        self._counted = piece.cut and (foreign or self._counted)
        if not self._open_batch:
            self._batch_end = self._length + min(_FIRST_BATCH + int(self._length * _GROWTH), _LARGEST_BATCH)
        self._length += len(text)
        if self._open_batch or (foreign and self._translator):
            self._open_batch.append(Passage(text, foreign))
            if self._length >= self._batch_end:
                self._close_batch()
        else:
            self._queue.append(text)

    def _close_batch(self) -> None:
        if self._open_batch:
            batch, self._open_batch = Batch(self._open_batch), []
            self._queue.append(batch)
            self._unsent.append(batch)
            self._send()

    def _send(self) -> None:
        while self._unsent and len(self._running) < PARALLEL_CALLS:
            batch = self._unsent.popleft()
            self._charged += estimate_tokens(INSTRUCTION + batch.text) + reply_limit(batch.text)
            if self._charged > TOKEN_BUDGET and not self._cancelled.is_set():
                cause = tr("The translation budget of {tokens:,} tokens is used up.", tokens=TOKEN_BUDGET)
                self.report.stopped = self.report.stopped or Note("over-budget", cause)
            if self.report.stopped or self._cancelled.is_set():
                self._keep(batch)
                continue
            # A daemon cannot hold up the interpreter's exit, and the context holds the call's language.
            run, arguments = copy_context().run, (self._translate, batch)
            self._running[batch] = threading.Thread(None, run, "dsh-translate", arguments, daemon=True)
            self._running[batch].start()

    def _translate(self, batch: Batch) -> None:
        assert self._translator
        reply: str | DeepSeekError = ""
        try:
            reply = self._translator(INSTRUCTION, batch.text, self._cancelled)
        except DeepSeekError as error:
            reply = error
        finally:
            self._replies.put((batch, reply))

    def _receive(self, batch: Batch, reply: str | DeepSeekError) -> None:
        self._running.pop(batch).join()
        if isinstance(reply, str) and batch.accepts(reply):
            self._outcomes[batch], self._failures = batch.restore(reply), 0
            self.report.translated += 1
            return
        self._keep(batch)
        self._failures += 1
        rejected = Note("rejected", tr("The translation was rejected."), tr("Try another translate_model."))
        problem = rejected if isinstance(reply, str) else reply.note
        if isinstance(reply, AccountError):
            self.report.stopped = self.report.stopped or problem
        elif self._failures >= FAILURES_IN_A_ROW:
            cause = tr("{n} translations failed in a row. {cause}", n=FAILURES_IN_A_ROW, cause=problem.cause)
            self.report.stopped = self.report.stopped or Note("failing", cause, problem.next_step)

    def _keep(self, batch: Batch) -> None:
        self._outcomes[batch] = batch.original
        self.report.kept += 1
