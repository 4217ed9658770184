"""Reasoning as it is shown: converted at once, and translated batch by batch while the stream goes on."""

from collections import deque
from dataclasses import dataclass

from ..errors import NO_NOTE, Note
from .convert import simplify
from .detect import judge
from .paragraphs import Paragraphs, Piece
from .translation import Batch, Job, Part, Workers
from .translation import Translator as Translator

# A batch closes at a size that grows with the text before it. The first Chinese then shows early, the
# wait at the end is a small share of the whole, and a long trace still takes few requests.
_FIRST_BATCH, _LARGEST_BATCH, _GROWTH = 80, 1_600, 1 / 16


@dataclass(frozen=True)
class Report:
    """Paragraphs that needed translation, batches translated and kept, and why calls stopped, if they did."""

    paragraphs: int = 0
    translated: int = 0
    kept: int = 0
    stopped: Note = NO_NOTE


class ChineseReasoning:
    """One block of reasoning. Use it from one thread; only `wait` ever blocks."""

    def __init__(self, translator: Translator | None = None) -> None:
        self._workers = Workers(translator) if translator else None
        self._paragraphs = Paragraphs()
        self._settled = ""
        self._ready: list[str] = []
        self._queue: deque[Job] = deque()
        self._batch: list[Part] = []
        self._length = self._batch_end = self._foreign_paragraphs = 0
        self._counted = False

    def feed(self, delta: str) -> None:
        """Take the next stretch of the model's reasoning."""
        for piece in self._paragraphs.feed(delta):
            self._take(piece)

    def close(self) -> None:
        """The reasoning has ended: send what is left. A later `feed` carries on."""
        for piece in self._paragraphs.flush():
            self._take(piece)
        self._send_batch()

    def poll(self) -> tuple[str, str]:
        """The text that is final, which only ever grows, and the rest as it should be shown for now."""
        while self._queue and self._queue[0].done:
            self._ready.append(self._queue.popleft().text)
        self._settled += "".join(self._ready)
        self._ready.clear()
        # A translation that overtook an earlier one waits its turn.
        pending = [job.original for job in self._queue] + [part.text for part in self._batch]
        tail = self._paragraphs.tail
        pending.append(tail if self._paragraphs.in_fence else simplify(tail, partial=True))
        return self._settled, "".join(pending)

    @property
    def busy(self) -> bool:
        """Whether translations are outstanding. Once this is false, `poll` once more for the last of them."""
        return self._workers is not None and self._workers.busy

    def wait(self, timeout: float | None = None) -> None:
        """Block until a batch has finished since the last wait, or none is outstanding, or `timeout`."""
        if self._workers:
            self._workers.wait(timeout)

    def cancel(self) -> None:
        """Send nothing more, and settle everything that is not translated yet in its original."""
        if self._workers:
            self._workers.cancel()
        self.close()

    @property
    def report(self) -> Report:
        if workers := self._workers:
            return Report(self._foreign_paragraphs, workers.translated, workers.kept, workers.stopped)
        return Report(self._foreign_paragraphs)

    def _take(self, piece: Piece) -> None:
        foreign, traditional = judge(piece.text) if piece.prose else (False, False)
        text = simplify(piece.text) if traditional else piece.text
        # The pieces of one long paragraph count once.
        if foreign and not self._counted:
            self._foreign_paragraphs += 1
        self._counted = piece.cut and (foreign or self._counted)
        if foreign and self._workers and not self._batch:
            self._batch_end = self._length + min(_FIRST_BATCH + int(self._length * _GROWTH), _LARGEST_BATCH)
        self._length += len(text)
        if self._batch or (foreign and self._workers):
            self._batch.append(Part(text, foreign))
            if self._length >= self._batch_end:
                self._send_batch()
        elif self._queue:
            self._queue.append(Job(text, text, done=True))
        else:
            self._ready.append(text)

    def _send_batch(self) -> None:
        if self._workers and self._batch:
            parts, self._batch = self._batch, []
            self._queue.append(self._workers.submit(Batch(parts)))
