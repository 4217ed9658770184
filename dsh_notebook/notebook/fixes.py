"""Keeping the answer of a `--fix` cell, whose question is gone once the error is mended.

The turn is stored under the cell's id. It can then be shown again, and the cells that follow it send the
same history as before, so they replay too.
"""

from contextlib import suppress
from dataclasses import astuple, replace

from ..chat import conversations
from ..chat.conversations import Follow
from ..chat.reply import Ending, Reply
from ..chat.request import Question, content_key
from ..chat.session import Session
from ..chat.store import StoreError
from ..effort.decision import Decision, Reason
from ..errors import NO_NOTE, Note
from ..text.language import tr
from .cells import CELLS


def fix_prompt() -> str:
    """What a bare --fix asks. A model answers in the language of the question, so this one is translated."""
    return tr("Find the cause of this error, and give the corrected cell.")


def other_error() -> Note:
    return Note(
        "not-attached", tr("this cell does not take the newest error:"), tr("use --fix in a new cell")
    )


def keep_fix(session: Session, prompt: str, reply: Reply) -> None:
    if not (session.store and CELLS.current.place and reply.conversation):
        return
    record = {  # None of our own words are kept, since they may be read in another language.
        "messages": reply.conversation.turns[-1].messages,
        "reply": reply.as_stored(),
        "decision": astuple(replace(reply.decision, note=NO_NOTE)),
        "shown": {name: getattr(reply, name) for name in ("reasoning_zh", "prompt", "model", "key")},
        "ending": [reply.status, reply.error.kind],
    }
    with suppress(StoreError):  # The status line has reported any trouble with the store.
        session.store.put(_key(session, prompt), record)


def recall_fix(session: Session, prompt: str, question: Question, follow: Follow) -> Reply | None:
    """The running cell's last answer, put back in its conversation. Nothing is sent."""
    record = None
    if session.store and CELLS.current.place:
        with suppress(StoreError):
            record = session.store.find(_key(session, prompt))
    if not record:
        return None
    level, score, reasons, _ = record["decision"]
    reasons = tuple(Reason(name, value, tuple(words)) for name, value, words in reasons)
    reply = Reply(Decision(level, score, reasons), format=question.format, **record["shown"])
    reply.restore(record["reply"])
    status, kind = record["ending"]
    reply.ending = Ending(status)
    if kind:
        reply.error = Note(kind, tr("That answer was not finished."))
    reply.notes.append(Note("mended", tr("nothing to fix now, so this is the cell's earlier answer")))
    before, _ = conversations.join(session, question, follow)
    conversations.finish(session, before, record["messages"], reply)
    return reply


def _key(session: Session, prompt: str) -> str:
    """`prompt` is as typed, since that of a bare --fix changes with the language."""
    return content_key("fix", session.endpoint.identity, CELLS.current.place, prompt)
