"""Past questions with their answers, read from the call log."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..api.providers import assistant_message
from ..config.packages import import_package
from ..effort.decision import Decision, Level
from ..errors import InputError
from ..text.language import tr
from .schema import IN_BATCH
from .store import Store, StoreError, searchable
from .turns import Conversation, Turn

_GONE = "[What was attached to this message is no longer available.]\n\n"


class Entry(NamedTuple):
    """An answer, as it was first logged."""

    number: int
    time: float
    origin: str
    chat: str
    model: str
    level: Level
    prompt: str
    answer: str
    score: float | None
    reply: str
    parent: str
    server: str
    attachments: bool

    @property
    def when(self) -> datetime:
        return datetime.fromtimestamp(int(self.time), UTC).astimezone()


_COLUMNS = ", ".join(["calls.rowid", *Entry._fields[1:]])
_SELECT = f"SELECT {_COLUMNS} FROM calls WHERE answer IS NOT NULL"


def search_history(store: Store, words: str, most: int = -1, batches: bool | None = None) -> list[Entry]:
    """The entries that have every word in the question or the answer, newest first.

    `batches` takes only the rows of batches, or only the rest.
    """
    among = {None: "", True: f"AND {IN_BATCH}", False: f"AND NOT {IN_BATCH}"}[batches]
    if not words.split():
        order = "time" if batches is False else "rowid"  # Each has an index.
        rows = store.select(f"{_SELECT} {among} ORDER BY {order} DESC LIMIT ?", most)
    else:
        with suppress(StoreError):  # One that cannot be written is searched as far as it is indexed.
            store.update_index()
        phrases = " ".join('"{}"*'.format(searchable(word).replace('"', '""')) for word in words.split())
        query = f"""SELECT {_COLUMNS} FROM words CROSS JOIN calls ON calls.rowid = words.rowid
            WHERE words MATCH ? {among} ORDER BY words.rowid DESC LIMIT ?"""
        rows = store.select(query, phrases, most)
    return [Entry(*row) for row in rows]


def as_frame(entries: list[Entry]) -> Any:
    pandas = import_package("pandas")
    rows = [each._replace(time=each.when) for each in reversed(entries)]  # type: ignore[arg-type]
    return pandas.DataFrame(rows, columns=Entry._fields).set_index("number").loc[:, :"answer"]


def entry(store: Store, number: int) -> Entry:
    if rows := store.select(f"{_SELECT} AND rowid = ?", str(number)):
        return Entry(*rows[0])
    cause = tr("The history has no answer with the number {number}.", number=number)
    raise InputError("not-found", cause, tr("`%dsh history` lists them."))


def reasoning(store: Store, found: Entry) -> str:
    """It is gone if a fresh reply has since taken this one's place."""
    key, _, created = found.reply.partition("@")
    stored = store.find(key) or {}
    return str(stored.get("reasoning", "")) if stored.get("created") == created else ""


def conversation(store: Store, number: int) -> Conversation:
    """The conversation that ends with an entry."""
    entries = [entry(store, number)]
    earlier = f"{_SELECT} AND reply = ? AND rowid < ?"
    while entries[-1].parent and (rows := store.select(earlier, entries[-1].parent, entries[-1].number)):
        entries.append(Entry(*rows[0]))
    turns = tuple(_turn(each, reasoning(store, each)) for each in reversed(entries))
    return Conversation(entries[0].server, turns, forgotten=bool(entries[-1].parent))


def end_of_chat(store: Store, server: str, chat: str, unless_opened_by: str) -> int | None:
    """The number of a named conversation's last answer."""
    calls = "FROM calls WHERE chat != '' AND chat = ? AND server = ?"
    if store.select(f"SELECT 1 {calls} AND parent = '' AND prompt = ?", chat, server, unless_opened_by):
        return None
    number = "SELECT rowid FROM calls AS first WHERE first.reply = calls.reply AND answer IS NOT NULL"
    query = f"SELECT ({number}) AS number {calls} AND number ORDER BY rowid DESC LIMIT 1"
    return next((row[0] for row in store.select(query, chat, server)), None)


def _turn(found: Entry, reasoning: str) -> Turn:
    question = {"role": "user", "content": _GONE + found.prompt if found.attachments else found.prompt}
    messages = [question, assistant_message(found.answer, reasoning)]
    decision = Decision(found.level, found.score or 0)
    return Turn(
        found.reply,
        found.parent,
        found.prompt,
        found.answer,
        decision,
        messages,
        lost_attachments=found.attachments,
    )
