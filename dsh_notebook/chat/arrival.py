"""A reply as it arrives: raw pieces in, redacted and Chinese text out, as events."""

import time

from ..api.completion import Completion
from ..chinese.stream import ChineseReasoning
from ..text.redact import Redactor
from .events import Answering, Retracted, Thinking, Thought, Waiting, Watcher


class _Text:
    """Follows a list of pieces that another thread appends to."""

    def __init__(self, redact: Redactor) -> None:
        self._redact = redact
        self._held = ""
        self._parts: list[str] = []
        self.taken = 0

    def take(self, pieces: list[str], last: bool) -> str:
        new = pieces[self.taken :]
        text = self._held + "".join(new)
        ready, held = (self._redact(text), "") if last else self._redact.split(text)
        self._held, self.taken = held, self.taken + len(new)
        if ready:
            self._parts.append(ready)
        return ready

    def whole(self) -> str:
        return "".join(self._parts)


class Arrival:
    def __init__(self, chinese: ChineseReasoning, redact: Redactor, watch: Watcher) -> None:
        self.chinese = chinese
        self.reasoning, self.answer = _Text(redact), _Text(redact)
        self.started = time.monotonic()
        self.completion: Completion | None = None
        self._redact = redact
        self._watch = watch
        self._answer_pieces: list[str] = []
        self._thinking = False
        self._folded = True

    def on_tick(self, completion: Completion) -> None:
        self.completion = completion
        if completion.tokens_seen:
            self.take(completion.content.reasoning, completion.content.answer)
        else:
            self._watch(Waiting(time.monotonic() - self.started))

    def take(self, reasoning: list[str], answer: list[str], last: bool = False) -> None:
        if answer is not self._answer_pieces and self.answer.taken:
            self.answer = _Text(self._redact)
            self._watch(Retracted())
        self._answer_pieces = answer
        more = self.answer.take(answer, last)
        # The reasoning is read second, so that all that came before this answer is in it.
        over = last or bool(more)
        if thought := self.reasoning.take(reasoning, over):
            self.chinese.feed(thought)
            self._thinking, self._folded = True, False
        if over and self._thinking:
            self._thinking = False
            self.chinese.close()
        self.show_reasoning(thought)
        if self.answer.taken:
            self._watch(Answering(more, last))

    def end(self) -> None:
        """Take what is left, however the stream ended."""
        if self.completion:
            self.take(self.completion.content.reasoning, self.completion.content.answer, last=True)

    def show_reasoning(self, new: str = "") -> None:
        if self._folded:
            return
        # Asked before the text, or a translation landing in between would be left out.
        self._folded = not (self._thinking or self.chinese.busy)
        settled, pending = self.chinese.poll()
        self._watch(
            Thought(settled + pending, self.reasoning.whole())
            if self._folded
            else Thinking(settled, pending, new)
        )
