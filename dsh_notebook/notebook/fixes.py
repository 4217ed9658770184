"""Keeping the answer of a `--fix` cell, whose question is gone once the error is mended.

The turn is stored under the cell's id. It can then be shown again, and the cells that follow it send the
same history as before, so they replay too.
"""

from contextlib import suppress
from dataclasses import astuple, replace

from ..chat.executions import current_execution
from ..chat.reply import Reply
from ..chat.request import Question, content_key
from ..chat.session import Session
from ..chat.store import StoreError
from ..effort.decision import Decision, Reason
from ..errors import NO_NOTE, Note
from ..text.language import tr


def keep_fix(session: Session, prompt: str, reply: Reply) -> None:
    turns = session.conversations.latest()
    if not (session.store and current_execution().cell_id and turns and turns[-1].reply is reply):
        return
    record = {  # None of our own words are kept, since they may be read in another language.
        "messages": turns[-1].messages,
        "reply": reply.as_stored(),
        "decision": astuple(replace(reply.decision, note=NO_NOTE)),
        "shown": {"reasoning_zh": reply.reasoning_zh, "prompt": reply.prompt, "model": reply.model},
        "ending": [reply.status, reply.error.kind],
    }
    with suppress(StoreError):  # The status line has reported any trouble with the store.
        session.store.put(_key(session, prompt), record)


def recall_fix(session: Session, prompt: str, question: Question) -> Reply | None:
    """The running cell's last answer, put back in its conversation. Nothing is sent."""
    record = None
    if session.store and current_execution().cell_id:
        with suppress(StoreError):
            record = session.store.find(_key(session, prompt))
    if not record:
        return None
    level, score, reasons, _ = record["decision"]
    reasons = tuple(Reason(name, value, tuple(words)) for name, value, words in reasons)
    reply = Reply(Decision(level, score, reasons), format=question.format, **record["shown"])
    reply.restore(record["reply"])
    reply.status, kind = record["ending"]
    if kind:
        reply.error = Note(kind, tr("That answer was not finished."))
    reply.notes.append(Note("mended", tr("nothing to fix now, so this is the cell's earlier answer")))
    turn, _ = session.conversations.join(question, session.settings)
    session.conversations.finish(turn, record["messages"], reply)
    return reply


def _key(session: Session, prompt: str) -> str:
    """`prompt` is as typed, since that of a bare --fix changes with the language."""
    return content_key("fix", session.endpoint.identity, current_execution().cell_id, prompt)
