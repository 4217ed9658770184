"""The store: one SQLite file holding replies to replay, and the call log.

It uses a rollback journal, not WAL, so that the file alone is always whole: it can be copied while a
kernel runs, and it works on network home folders. No handle is kept open between uses.
"""

import json
import os
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..api.usage import Cost, Usage
from ..errors import InputError
from ..text.files import user_path
from ..text.plain import shorten
from .reply import Reply

VERSION = 1
_APPLICATION_ID = 0x4453484E  # "DSHN"
_LONGEST_LOGGED_PROMPT = 100_000
_BUSY_SECONDS = 10
_SCHEMA = (
    "CREATE TABLE replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL)",
    """CREATE TABLE calls (
        time REAL NOT NULL, model TEXT NOT NULL, level TEXT NOT NULL, score REAL, status TEXT NOT NULL,
        replayed INTEGER NOT NULL, errors INTEGER NOT NULL, prompt_tokens INTEGER NOT NULL,
        completion_tokens INTEGER NOT NULL, reasoning_tokens INTEGER NOT NULL,
        cache_hit_tokens INTEGER NOT NULL, amount REAL, currency TEXT, todo TEXT, prompt TEXT NOT NULL)""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
# Threads queue here rather than in SQLite's busy handler, which polls with ever longer sleeps.
_ONE_THREAD = threading.RLock()


class StoreError(InputError):
    """The store cannot be used. A request carries on without it."""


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

    @classmethod
    def of(cls, model: str, usage: Usage | None, cost: Cost | None, prompt: str = "", **rest: Any) -> Self:
        spent = (asdict(usage) if usage else {}) | (asdict(cost) if cost else {})
        return cls(time.time(), model, prompt=shorten(prompt, _LONGEST_LOGGED_PROMPT), **spent, **rest)

    @classmethod
    def of_reply(cls, reply: Reply, todo: str | None, errors: int) -> Self:
        routed = {
            "level": reply.decision.level,
            "score": reply.decision.score,
            "todo": todo,
            "errors": errors,
        }
        ended = {"status": reply.status, "replayed": reply.replayed}
        return cls.of(reply.model, reply.usage, reply.cost, reply.prompt, **routed, **ended)


_COLUMNS = [column.name for column in fields(Call)]


@dataclass(eq=False)
class _Write:
    call: Call | None
    replies: list[tuple[str, str]]
    error: StoreError | None = None


_WAITING: defaultdict[Path, list[_Write]] = defaultdict(list)


class Total(NamedTuple):
    """The calls of one day and level, either paid for or replayed."""

    day: str
    level: str
    replayed: bool
    currency: str | None
    calls: int
    tokens: int
    amount: float


class Store:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = user_path(path).absolute()

    def find(self, key: str) -> dict[str, Any] | None:
        rows = self._select("SELECT reply FROM replies WHERE key = ?", key)
        try:
            return dict(json.loads(rows[0][0])) if rows else None
        except (ValueError, TypeError):
            raise self._unusable("a reply in it is damaged") from None

    def put(self, key: str, value: Mapping[str, Any]) -> None:
        """Keep something that is no call's reply."""
        self.record(None, {key: value})

    def record(self, call: Call | None, replies: Mapping[str, Mapping[str, Any]]) -> None:
        """Log a call and keep its replies. They are on the disk when this returns."""
        write = _Write(call, [(key, json.dumps(reply, ensure_ascii=False)) for key, reply in replies.items()])
        waiting = _WAITING[self.path]
        waiting.append(write)
        with _ONE_THREAD:
            if write in waiting:
                # Whoever has the turn commits for all who wait, so a batch shares its waits for the disk.
                group = list(waiting)
                try:
                    self._commit(group)
                except StoreError as error:
                    for each in group:
                        each.error = error
                del waiting[: len(group)]
        if write.error:
            raise write.error

    def _commit(self, group: list[_Write]) -> None:
        with self._open(create=True) as database:
            database.execute("BEGIN IMMEDIATE")
            if not self._has_tables(database):
                for statement in _SCHEMA:
                    database.execute(statement)
            database.executemany(
                "INSERT OR REPLACE INTO replies VALUES (?, ?)",
                [row for each in group for row in each.replies],
            )
            database.executemany(
                f"INSERT INTO calls ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})",
                [[getattr(each.call, column) for column in _COLUMNS] for each in group if each.call],
            )
            database.execute("COMMIT")

    def calls(self) -> list[Call]:
        """The call log, oldest first, without the translator's calls."""
        query = f"SELECT {', '.join(_COLUMNS)} FROM calls WHERE level != 'translation' ORDER BY rowid"
        return [Call(*row) for row in self._select(query)]

    def totals(self) -> list[Total]:
        query = """SELECT date(time, 'unixepoch', 'localtime'), level, replayed, currency, count(*),
            sum(prompt_tokens + completion_tokens), total(amount) FROM calls GROUP BY 1, 2, 3, 4"""
        return [Total(*row) for row in self._select(query)]

    def erase(self) -> None:
        """Delete the file, unless it is not a store."""
        self._select("SELECT 1")
        try:
            self.path.unlink(missing_ok=True)
        except OSError as error:
            raise self._unusable(error.strerror) from None

    def _select(self, query: str, *values: object) -> list[Any]:
        if not os.path.exists(self.path):  # noqa: PTH110 (Path.exists raises where a folder is unreadable)
            return []
        with self._open(create=False) as database:
            database.execute("BEGIN")
            return database.execute(query, values).fetchall() if self._has_tables(database) else []

    @contextmanager
    def _open(self, create: bool) -> Iterator[sqlite3.Connection]:
        try:
            with _ONE_THREAD:
                if create and not self.path.exists():
                    self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    self.path.touch(mode=0o600)
                with closing(sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None)) as database:
                    yield database
        except OSError as error:
            raise self._unusable(error.strerror) from None
        except (sqlite3.Error, OverflowError, UnicodeError) as error:
            raise self._unusable(str(error)) from None

    def _has_tables(self, database: sqlite3.Connection) -> bool:
        """False for an empty file. Raises for a file that must be left alone."""
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            # SQLite takes a file of one byte for an empty database.
            if database.execute("SELECT 1 FROM sqlite_master").fetchone() or self.path.stat().st_size == 1:
                raise self._unusable("it is another program's file")
            return False
        if database.execute("PRAGMA user_version").fetchone()[0] > VERSION:
            raise self._unusable("a newer dsh_notebook wrote it")
        return True

    def _unusable(self, cause: str | None) -> StoreError:
        cause = f"The store {self.path} cannot be used ({cause})."
        return StoreError("store", cause, "Fix or move it, or set `store`.")
