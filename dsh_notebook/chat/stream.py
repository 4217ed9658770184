"""A reply as it arrives: raw pieces in, redacted and Chinese text out, as events."""

import time

from ..api.completion import Completion
from ..chinese.stream import ChineseReasoning
from ..text.redact import Redactor
from .events import Answering, Retracted, Thinking, Thought, Waiting, Watcher
from .reply import Ending, Reply

_STALL_SECONDS = 1


class _Text:
    """Follows a list of pieces that another thread appends to, from the piece `start`."""

    def __init__(self, redact: Redactor, start: int = 0) -> None:
        self.start = self.end = start
        self._redact = redact
        self._held = ""
        self._parts: list[str] = []

    def take(self, pieces: list[str], last: bool) -> str:
        new = pieces[self.end :]
        text = self._held + "".join(new)
        ready, held = (self._redact(text), "") if last else self._redact.split(text)
        self._held, self.end = held, self.end + len(new)
        if ready:
            self._parts.append(ready)
        return ready

    def whole(self) -> str:
        return "".join(self._parts)


class StreamBuffer:
    def __init__(self, chinese: ChineseReasoning, redact: Redactor, watch: Watcher) -> None:
        self.chinese, self.watch = chinese, watch
        self.started = self._last_token = time.monotonic()
        self._tokens = 0
        self.completion: Completion | None = None
        self._redact = redact
        self._reasoning, self._answer = _Text(redact), _Text(redact)
        self._thinking = False
        self._folded = True

    def on_tick(self, completion: Completion) -> None:
        content, now = completion.content, time.monotonic()
        if completion.tokens_seen != self._tokens:
            self._tokens, self._last_token = completion.tokens_seen, now
        if self._tokens:
            self.take(content.reasoning, content.answer, content.answer_start)
        if not self._tokens or now - self._last_token > _STALL_SECONDS:
            self.watch(Waiting(now - self._last_token))

    def take(
        self, reasoning: list[str], answer: list[str], answer_start: int = 0, last: bool = False
    ) -> None:
        if answer_start != self._answer.start:
            if self._answer.end:
                self.watch(Retracted())
            self._answer = _Text(self._redact, answer_start)
        more = self._answer.take(answer, last)
        # The reasoning is read second, so that all that came before this answer is in it.
        over = last or bool(more)
        if thought := self._reasoning.take(reasoning, over):
            self.chinese.feed(thought)
            self._thinking, self._folded = True, False
        if over and self._thinking:
            self._thinking = False
            self.chinese.close()
        self.show_reasoning(thought)
        if self._answer.end > answer_start:
            self.watch(Answering(more, last))

    def fill(self, reply: Reply) -> None:
        """Put all that has arrived in `reply`, however the stream ended."""
        if not (completion := self.completion):
            return
        content = completion.content
        self.take(content.reasoning, content.answer, content.answer_start, last=True)
        reply.text, reply.reasoning = self._answer.whole(), self._reasoning.whole()
        reply.scripted = completion.fingerprint == "scripted"
        reply.tool_calls, reply.finish_reason = completion.tool_calls, completion.finish_reason or ""
        reply.served_model, reply.fingerprint = map(self._redact, (completion.model, completion.fingerprint))
        reply.ending = Ending.TRUNCATED if reply.finish_reason == "length" else Ending.COMPLETE
        for call in reply.tool_calls:
            call["function"]["arguments"] = self._redact(call["function"]["arguments"])

    def show_reasoning(self, new: str = "") -> None:
        if self._folded:
            return
        # Asked before the text, or a translation landing in between would be left out.
        self._folded = not (self._thinking or self.chinese.busy)
        settled, pending = self.chinese.poll()
        self.watch(
            Thought(settled + pending, self._reasoning.whole())
            if self._folded
            else Thinking(settled, pending, new)
        )
