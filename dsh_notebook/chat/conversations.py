"""Asking within a conversation: the turns that go before a question, and the turn that it becomes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral

from ..api.providers import Message, assistant_message
from ..attach.attachments import attachment_notes
from ..effort.signals import is_follow_up
from ..errors import InputError, Interrupted, Note
from ..text.language import tr, tr_plural
from ..text.plain import one_line
from . import history, pipeline
from .events import Watcher
from .reply import Reply
from .request import Question, Request
from .session import Session
from .store import StoreError
from .turns import Conversation, Turn, without_figures

Follow = bool | int | Reply
"""True for the last question, or else a reply or its number in the history."""
NAME_LENGTH = 30


def ask(session: Session, question: Question, follow: Follow, watch: Watcher) -> Reply:
    before, question = join(session, question, follow)
    reply = None
    try:
        reply = pipeline.ask(session, question, watch)
        return reply
    except Interrupted as error:
        reply = error.reply  # It is complete if only a translation was outstanding.
        raise
    finally:
        if reply and _is_answer(reply):
            finish(session, before, _messages(question, reply), reply)


def dry_run(session: Session, question: Question, follow: Follow) -> Request:
    question = join(session, question, follow, dry_run=True)[1]
    return pipeline.build_request(session, question)


def join(
    session: Session, question: Question, follow: Follow, dry_run: bool = False
) -> tuple[Conversation, Question]:
    """The conversation that a question carries on, and the question with the turns that it sends."""
    settings, chat = session.settings, session.settings.chat
    named = _named(session, follow)
    chosen = not named and bool(follow or chat)
    before = (session.latest.to_follow(chat, question.prompt) if chosen else named) or Conversation(
        session.server
    )
    if follow and not before:
        cause = tr("There is no earlier reply from this server to follow. A restart forgets them.")
        advice = tr("Run the cell above again, which is free if it is unchanged, and then this one.")
        raise InputError("not-found", cause, how_to_resume(session, chat) or advice)
    sent = before.within(settings.chat_budget, with_reasoning=bool(question.tools))
    notes = [
        *attachment_notes(question.attachments),
        *_notes(session, question, before, sent),
        *question.notes,
    ]
    before = before.lightened(sent)
    if not dry_run:
        session.latest.asked(chat, session.redact(question.prompt), before, chosen)
    earlier = without_figures([message for turn in sent for message in turn.messages], settings.model)
    parent, previous = (sent[-1].id, sent[-1].decision) if sent else ("", None)
    return before, replace(question, earlier=earlier, parent=parent, previous=previous, notes=notes)


def finish(
    session: Session, before: Conversation, messages: Sequence[Message], reply: Reply, chat: str = ""
) -> None:
    """Make the reply a turn, which others can follow."""
    reply.conversation = _extended(before, messages, reply)
    session.latest.names.add(chat := chat or session.settings.chat)
    session.latest.answered(chat, reply.conversation)


def how_to_resume(session: Session, chat: str, prompt: str = "") -> str:
    """For a named conversation that only the store knows, unless `prompt` is how it began."""
    number = None
    if chat and chat not in session.latest.names and session.store:
        with suppress(StoreError):  # The request will report it.
            number = history.end_of_chat(session.store, session.server, chat, session.logged(prompt))
    if not number:
        return ""
    return tr(
        "To resume the stored one, add `--after {number}`, or `follow={number}` in Python.", number=number
    )


def _named(session: Session, follow: Follow) -> Conversation | None:
    if isinstance(follow, Reply):
        if not (follow.conversation or _is_answer(follow)):
            cause = tr(
                "This follows “{prompt}”, which gave no reply.", prompt=one_line(follow.prompt, NAME_LENGTH)
            )
            raise InputError("no-reply", cause, tr("Ask that again first."))
        named = follow.conversation or _extended(  # A row of a batch.
            Conversation(follow.server),
            _messages(Question(follow.prompt, follow.attachments), follow),
            follow,
        )
    elif type(follow).__name__ in ("bool", "bool_") or not follow:  # NumPy's too.
        return None
    elif isinstance(follow, Integral):
        named = history.conversation(session.required_store(), int(follow))
    else:
        cause = tr("follow is a {type}.", type=type(follow).__name__)
        raise InputError("bad-value", cause, tr("Give True, a Reply, or a number from `%dsh history`."))
    if named.server not in ("", session.server):  # An older store does not say.
        cause = tr("That reply came from another server, and a conversation stays with its server.")
        raise InputError("other-server", cause, tr("Switch back to that server, or attach the reply's text."))
    return replace(named, server=session.server)


def _is_answer(reply: Reply) -> bool:
    return reply.is_answered and bool(reply.text.strip())


def _messages(question: Question, reply: Reply) -> list[Message]:
    return [*question.messages, assistant_message(reply.text, reply.reasoning)]


def _extended(before: Conversation, messages: Sequence[Message], reply: Reply) -> Conversation:
    parent, answer = before.turns[-1].id if before.turns else "", reply.text or reply.error
    return before.then(Turn(reply.id, parent, reply.prompt, answer, reply.decision, messages, reply.format))


def _notes(session: Session, question: Question, before: Conversation, sent: Sequence[Turn]) -> list[Note]:
    chat = session.settings.chat
    notes = [Note("chat", tr("chat {name}", name=chat))] if chat else []
    if sent:
        notes.append(Note("follows", tr("follows “{prompt}”", prompt=one_line(sent[-1].prompt, NAME_LENGTH))))
        if left_out := len(before) - len(sent):
            turns = tr_plural(
                "{n:,} earlier turn sent, {left_out:,} left out",
                "{n:,} earlier turns sent, {left_out:,} left out",
                len(sent),
                left_out=left_out,
            )
        else:
            turns = tr_plural("{n:,} earlier turn sent", "{n:,} earlier turns sent", len(sent))
        notes.append(Note("history", turns))
        if any(turn.lost_attachments for turn in sent):
            cause = tr("the earlier attachments are gone, since the store keeps none:")
            notes.append(Note("not-attached", cause, tr("attach them again if they matter")))
    elif advice := how_to_resume(session, chat, question.prompt):
        notes.append(Note("resume", tr("This chat started empty."), advice))
    elif not (chat or question.attachments or question.notes) and is_follow_up(question.prompt):
        advice = tr("add -c to follow on from the last reply")
        notes.append(Note("independent", tr("cells are independent:"), advice))
    return notes
