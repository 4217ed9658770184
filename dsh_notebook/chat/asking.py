"""One question, in its conversation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..api.providers import Message, assistant_message
from ..attach.attachments import Attachment
from ..effort.decision import Decision
from ..effort.signals import is_follow_up
from ..text.plain import count
from .conversations import within_budget
from .events import Watcher
from .executions import Execution, running_cells
from .pipeline import find_stored, send
from .reply import Reply
from .request import Request, build_request, check_prompt, decide, user_message
from .session import DeepSeekSession


class Question(NamedTuple):
    prompt: str
    attachments: Sequence[Attachment] = ()
    format: str = "markdown"
    follow: bool = False
    debugging: bool = False
    sample: int = 0
    fresh: bool = False


class Exchange:
    """A question that has taken its place in a conversation, and makes its requests from there."""

    def __init__(self, session: DeepSeekSession, question: Question, has_tools: bool = False) -> None:
        check_prompt(question.prompt, may_be_empty=bool(question.attachments))
        self.session, self.question = session, question
        self.redact = session.redactor()
        cells = running_cells()
        self._execution: Execution = cells.current if cells else session.script
        self._conversations = session.conversations()
        self._turn, earlier = self._conversations.begin(cells, session.chat, question.follow)
        sent = within_budget(earlier, session.chat_budget, has_tools)
        self._history = [message for turn in sent for message in turn.messages]
        self._previous = earlier[-1].reply.decision if earlier and earlier[-1].reply else None
        self.messages: list[Message] = [user_message(session, question.prompt, question.attachments)]
        """This turn's own messages."""
        self.notes = [f"{item.label}: {item.cut}" for item in question.attachments if item.cut]
        if earlier or session.chat:
            left_out = f", {len(earlier) - len(sent)} left out" if len(sent) < len(earlier) else ""
            name = f"chat {session.chat}: " if session.chat else ""
            self.notes.append(f"{name}{count(len(sent), 'earlier turn')} sent{left_out}")
        elif not question.attachments and is_follow_up(question.prompt):
            self.notes.append("cells are independent: add -c to follow on from the last reply")

    def decide(self, **signals: Any) -> Decision:
        question = self.question
        return decide(
            self.session, question.prompt, previous=self._previous, debugging=question.debugging, **signals
        )

    def request(self, decision: Decision, **details: Any) -> Request:
        question = self.question
        return build_request(
            self.session,
            [*self._history, *self.messages],
            decision,
            redact=self.redact,
            prompt=question.prompt,
            format=question.format,
            notes=self.notes,
            sample=question.sample,
            fresh=question.fresh,
            **details,
        )

    def look_up(self, request: Request) -> dict[str, Any] | None:
        """Number the request among this cell's repeats of it, and find its stored reply."""
        request.repeat = self._execution.take_number(request.digest)
        return find_stored(request)

    def send(self, request: Request, stored: dict[str, Any] | None, watch: Watcher) -> Reply:
        try:
            return send(request, stored, watch)
        except BaseException:
            self._execution.give_back(request.digest, request.repeat)
            raise

    def remember(self, reply: Reply) -> None:
        """Make this turn part of the conversation. Scripted turns never join a live one."""
        if self.session.demo or not reply.scripted:
            self._conversations.finish(self._turn, reply.prompt, self.messages, reply)


def ask(session: DeepSeekSession, question: Question, watch: Watcher) -> Reply:
    exchange = Exchange(session, question)
    request = exchange.request(exchange.decide())
    reply = exchange.send(request, exchange.look_up(request), watch)
    if reply.text.strip():
        exchange.messages.append(assistant_message(reply.text, reply.reasoning))
        exchange.remember(reply)
    return reply


def dry_run(session: DeepSeekSession, question: Question) -> Request:
    exchange = Exchange(session, question)
    return exchange.request(exchange.decide())
