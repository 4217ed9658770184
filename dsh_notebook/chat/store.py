"""The store: one SQLite file holding replies to replay, and the call log.

It uses a rollback journal, not WAL, so that the file alone is always whole: it can be copied while a
kernel runs, and it works on network home folders. No handle is kept open between uses.
"""

import atexit
import json
import os
import re
import sqlite3
import threading
import time
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from ..api.usage import Cost, Usage
from ..errors import InputError
from ..text.files import user_path
from ..text.language import tr
from ..text.plain import shorten
from .schema import APPLICATION_ID, MIGRATIONS, VERSION

LONGEST_LOGGED_PROMPT = 100_000
_MOST_UNSAVED_CALLS = 100_000
_BUSY_SECONDS, _STILL_BUSY_SECONDS = 10, 0.1
_INDEXED_AT_ONCE = 256  # calls; a search indexes the rest
_SPACELESS = re.compile("([\u3040-\u30ff\u3400-\u9fff])")
# Threads queue here rather than in SQLite's busy handler, which polls with ever longer sleeps.
_ONE_THREAD = threading.RLock()


Origin = Literal["cell", "batch", "label", "sweep", "agent", "proxy"]


class StoreError(InputError):
    """The store cannot be used. A request carries on without it, unless it is only busy."""

    is_busy = False


@dataclass(frozen=True)
class Call:
    """A line of the call log. `level` is "translation" for the auxiliary model's calls."""

    time: float
    model: str
    level: str
    score: float | None = None
    status: str = "complete"
    replayed: bool = False
    errors: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    cache_hit_tokens: int = 0
    amount: float | None = None
    currency: str | None = None
    todo: str | None = None
    prompt: str = ""
    estimated: bool = False
    """The server reported no usage, as for a stream that was cut, so the tokens and cost are our guess."""
    origin: Origin | Literal[""] = ""
    """Empty for a call of store version 1 or 2, of which none of what follows is known."""
    reply: str = ""
    """The reply's id."""
    parent: str = ""
    """The id of the reply that it follows, or "?" for a follow-up to one that is not ours."""
    chat: str = ""
    server: str = ""
    served_model: str = ""
    fingerprint: str = ""
    attachments: bool = False
    tools: bool = False
    advised: str = ""
    """The level that the proxy would have chosen, when it only observes."""
    system: str = ""
    """The user's own system prompt."""
    answer: str | None = None
    """For the history. Only a reply's first call keeps it."""

    @classmethod
    def of(cls, model: str, usage: Usage | None, cost: Cost | None, prompt: str = "", **rest: Any) -> Self:
        usage, prompt = usage or Usage(), shorten(prompt, LONGEST_LOGGED_PROMPT)
        spent = vars(usage) | (vars(cost) if cost else {})
        return cls(time.time(), model, prompt=prompt, **spent, **rest)


_COLUMNS = [column.name for column in fields(Call) if column.name not in ("system", "answer")]
_INSERT_CALL = f"""INSERT INTO calls ({", ".join(_COLUMNS)}, system, answer) VALUES (
    :{", :".join(_COLUMNS)}, (SELECT id FROM systems WHERE text = :system),
    (SELECT :answer WHERE NOT EXISTS (SELECT 1 FROM calls WHERE reply = :reply AND answer IS NOT NULL)))"""
_NOT_INDEXED = """FROM calls WHERE answer IS NOT NULL
    AND rowid > coalesce((SELECT max(id) FROM words_docsize), 0)"""


class Total(NamedTuple):
    """The calls of one day and level, either paid for or replayed."""

    day: str
    level: str
    replayed: bool
    currency: str | None
    calls: int
    tokens: int
    amount: float
    estimated: int
    """How many of the calls have estimated tokens and cost."""


@dataclass
class _Unsaved:
    """What waits to be written. It outlasts a failed write, so that a later one can save it."""

    calls: deque[Call] = field(default_factory=lambda: deque(maxlen=_MOST_UNSAVED_CALLS))
    replies: dict[str, str] = field(default_factory=dict)
    failing: bool = False


_UNSAVED: defaultdict[Path, _Unsaved] = defaultdict(_Unsaved)


def sqlite_lock() -> AbstractContextManager[Any]:
    """Whoever uses SQLite holds this, so that no fork comes in the middle of a transaction."""
    return _ONE_THREAD


class Store:
    def __init__(self, path: str | os.PathLike[str], private: bool = False) -> None:
        self.path = user_path(path).absolute()
        self._private = private

    def find(self, key: str) -> dict[str, Any] | None:
        return self.find_many([key]).get(key)

    def find_many(self, keys: Iterable[str]) -> dict[str, dict[str, Any] | None]:
        """What is stored under these keys. A damaged entry is None."""
        found, unsaved = {}, _UNSAVED[self.path].replies
        with self._reading() as database:
            query = "SELECT CAST(reply AS BLOB), checksum FROM replies WHERE key = ?"
            for key in keys:
                if text := unsaved.get(key):
                    found[key] = json.loads(text)
                elif database and (row := database.execute(query, (key,)).fetchone()):
                    found[key] = _intact(key, *row)
        return found

    def add(self, call: Call | None, replies: Mapping[str, Mapping[str, Any]]) -> None:
        """Log a call and keep its replies, at the next `flush`."""
        unsaved = _UNSAVED[self.path]
        unsaved.replies.update({key: json.dumps(reply, ensure_ascii=False) for key, reply in replies.items()})
        if call:
            unsaved.calls.append(call)

    def put(self, key: str, entry: Mapping[str, Any]) -> None:
        self.add(None, {key: entry})
        self.flush()

    def record(self, call: Call, replies: Mapping[str, Mapping[str, Any]]) -> None:
        """Log a call and keep its replies. They are on the disk when this returns."""
        self.add(call, replies)
        self.flush()

    def flush(self, even_if_empty: bool = False) -> None:
        """Write all that any thread has added, in one transaction."""
        with _ONE_THREAD:
            unsaved = _UNSAVED[self.path]
            calls, replies = list(unsaved.calls), unsaved.replies.copy()
            if calls or replies or even_if_empty:
                self._write(calls, replies)
                unsaved.failing = False
            for _ in calls:
                unsaved.calls.popleft()
            for key, text in replies.items():
                if unsaved.replies[key] is text:  # Or another thread has replaced it since.
                    del unsaved.replies[key]

    def calls(self) -> list[Call]:
        """The call log, oldest first, without the translator's calls or the answers."""
        systems = dict(self.select("SELECT id, text FROM systems"))
        query = f"SELECT {', '.join(_COLUMNS)}, system FROM calls WHERE level != 'translation' ORDER BY rowid"
        return [Call(*[*row, systems.get(system, "")]) for *row, system in self.select(query)]

    def totals(self) -> list[Total]:
        query = """SELECT date(time, 'unixepoch', 'localtime'), level, replayed, currency, count(*),
            sum(prompt_tokens + completion_tokens), total(amount), sum(estimated)
            FROM calls GROUP BY 1, 2, 3, 4"""
        return [Total(*row) for row in self.select(query)]

    def recent_outputs(self, model: str) -> list[tuple[str, int]]:
        """The level and the output tokens of the last replies that were paid for."""
        query = """SELECT level, completion_tokens FROM calls WHERE model = ? AND level != 'translation'
            AND NOT replayed AND NOT estimated AND completion_tokens ORDER BY rowid DESC LIMIT 100"""
        return self.select(query, model)

    def erase(self) -> None:
        """Delete the file, unless it is not a store."""
        self.select("SELECT 1")
        with self._explaining():
            self.path.unlink(missing_ok=True)
        del _UNSAVED[self.path]

    def select(self, query: str, *values: object) -> list[Any]:
        with self._reading() as database:
            return database.execute(query, values).fetchall() if database else []

    def update_index(self) -> None:
        if self.select(f"SELECT 1 {_NOT_INDEXED} LIMIT 1"):
            with self._writing() as database:
                _index(database)

    def _write(self, calls: list[Call], replies: dict[str, str]) -> None:
        with self._writing() as database:
            database.executemany(
                "INSERT OR REPLACE INTO replies VALUES (?, ?, ?)",
                [(key, text, _checksum(key, text.encode())) for key, text in replies.items()],
            )
            for system in {call.system for call in calls if call.system}:
                database.execute("INSERT OR IGNORE INTO systems (text) VALUES (?)", [system])
            database.executemany(_INSERT_CALL, map(vars, calls))
            if database.execute("SELECT last_insert_rowid()").fetchone()[0] % _INDEXED_AT_ONCE < len(calls):
                _index(database)
            if not (calls or replies):  # Only a write shows that the file can be written.
                database.execute(f"PRAGMA user_version = {VERSION}")

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._explaining():
            if not self.path.exists():
                self.path.parent.mkdir(mode=0o700 if self._private else 0o777, parents=True, exist_ok=True)
                self.path.touch(mode=0o600 if self._private else 0o666)
            with self._connect() as database:
                database.execute("BEGIN IMMEDIATE")
                _migrate(database, self._version(database))
                yield database
                database.execute("COMMIT")

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection | None]:
        """The database, if there is one yet. An older one is migrated first."""
        with self._explaining():
            if not self.path.exists():
                yield None
                return
            with self._connect() as database:
                database.execute("BEGIN")
                if (version := self._version(database)) in (0, VERSION):
                    yield database if version else None
                    return
            with suppress(StoreError), self._writing():
                pass
            with self._connect() as database, closing(sqlite3.connect(":memory:")) as copy:
                version = self._version(database)
                if version < VERSION:  # It is read-only, as a colleague's may be.
                    database.backup(copy)
                    _migrate(copy, version)
                yield database if version == VERSION else copy

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        patience = _STILL_BUSY_SECONDS if _UNSAVED[self.path].failing else _BUSY_SECONDS
        with _ONE_THREAD, closing(sqlite3.connect(self.path, patience, isolation_level=None)) as database:
            yield database

    def _version(self, database: sqlite3.Connection) -> int:
        """0 for an empty file. Raises for a file that must be left alone."""
        if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            # SQLite takes a file of one byte for an empty database.
            if database.execute("SELECT 1 FROM sqlite_master").fetchone() or self.path.stat().st_size == 1:
                raise unusable(self.path, tr("it is another program's file"))
            return 0
        version: int = database.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise unusable(self.path, tr("a newer dsh_notebook wrote it"))
        return version

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, OverflowError, UnicodeError) as error:
            _UNSAVED[self.path].failing = True
            failure = unusable(self.path, getattr(error, "strerror", None) or str(error))
            failure.is_busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            raise failure from None


def searchable(text: str) -> str:
    """Chinese has no spaces, so each character is indexed as a word, and a word is found as a phrase."""
    return text if text.isascii() else " ".join(_SPACELESS.split(text))


def _index(database: sqlite3.Connection) -> None:
    database.create_function("searchable", 1, searchable)
    text = "searchable(prompt || char(10) || answer)"
    database.execute(f"INSERT INTO words (rowid, text) SELECT rowid, {text} {_NOT_INDEXED}")


def _migrate(database: sqlite3.Connection, version: int) -> None:
    for number, statements in enumerate(MIGRATIONS[version:], version + 1):
        for statement in (*statements, f"PRAGMA user_version = {number}"):
            database.execute(statement)


def unusable(path: Path, detail: str) -> StoreError:
    cause = tr("The store {path} cannot be used ({detail}).", path=path, detail=detail)
    return StoreError("store", cause, tr("Fix or move it, close what holds it, or set `store`."))


def _checksum(key: str, content: bytes) -> int:
    return zlib.crc32(content, zlib.crc32(key.encode()))


def _intact(key: str, content: bytes, checksum: int | None) -> dict[str, Any] | None:
    with suppress(ValueError, TypeError):
        stored = dict(json.loads(content))
        if checksum in (None, _checksum(key, content)):
            return stored
    return None


@atexit.register
def _save_what_is_left() -> None:
    for path in list(_UNSAVED):
        with suppress(StoreError):
            Store(path, private=True).flush()


def _start_afresh() -> None:
    global _ONE_THREAD
    _ONE_THREAD = threading.RLock()
    _UNSAVED.clear()


if hasattr(os, "register_at_fork"):
    # A child forked in the middle of a transaction would find the file locked for ever.
    os.register_at_fork(
        before=lambda: _ONE_THREAD.acquire(),
        after_in_parent=lambda: _ONE_THREAD.release(),
        after_in_child=_start_afresh,
    )
