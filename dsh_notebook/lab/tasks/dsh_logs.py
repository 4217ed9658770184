"""Prompts and todo items from DeepSeek Harness session logs, formats 0 to 4."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...effort.messages import ToolErrors, has_failed
from ...errors import InputError
from ...files.disk import check_size, parse_json, read_bytes, reading
from ...text.language import tr
from .task import Task

_LOG_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
_HEADER = re.compile(rb'\W*\{[^\n]*"type"\s*:\s*"session"')


def is_log(path: Path) -> bool:
    if path.suffix.lower() in (".zstd", ".zst"):
        return True
    return path.suffix.lower() == ".jsonl" and bool(_HEADER.match(read_bytes(path)[:4096]))


def read_logs(path: Path) -> list[Task]:
    """The distinct tasks of one log, or of every log under a folder.

    They have no labels: the effort in a log is a setting of the session, not a verdict on a task.
    """
    logs = _latest_logs(path) if path.is_dir() else [path]
    if not logs:
        cause = tr("There are no DSH session logs under {path}.", path=path)
        raise InputError("no-tasks", cause, tr("Name a task file, or ~/.dsh/sessions."))
    return list(dict.fromkeys(task for log in logs for task in _read_log(log)))


def _latest_logs(folder: Path) -> list[Path]:
    """Migration leaves a session's old file beside its new one."""
    latest: dict[Path, tuple[int, Path]] = {}
    for path in sorted(folder.rglob("*.jsonl*")):
        if path.is_file() and is_log(path):
            named = _LOG_NAME.fullmatch(path.name)
            session, version = (path.parent, int(named[1] or 0)) if named else (path, 0)
            latest[session] = max(latest.get(session, (version, path)), (version, path))
    return [path for _, path in latest.values()]


def _read_log(path: Path) -> list[Task]:
    events = list(_events(path))
    if not events:
        return []
    header, *events = events
    if _at(header, "type") != "session":
        cause = tr("{path} is not a DSH session log.", path=path)
        raise InputError("bad-file", cause, tr("Unpack it, and name the task file inside."))
    session = _Session(delegated=_at(header, "origin") == "subagent")
    for event in _own_events(header, events):
        session.read(event)
    return list(session.tasks.values())


def _events(path: Path) -> Iterator[Any]:
    data = read_bytes(path) if path.suffix.lower() == ".jsonl" else _decompress(path)
    lines = data.splitlines(keepends=True)
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield parse_json(line.rstrip(), path, number)
        except InputError as error:
            if line.endswith(b"\n"):  # a live or crashed session may end in half a line
                raise InputError("bad-file", f"{path.parent.name}/{error.cause}", error.next_step) from None


def _decompress(path: Path) -> bytes:
    data = bytearray()
    with reading(f"{path.parent.name}/{path.name}"):
        from zstandard import ZstdDecompressor

        # A log is many frames, and a one-shot `decompress` stops after the first.
        with ZstdDecompressor().stream_reader(read_bytes(path), read_across_frames=True) as reader:
            while piece := reader.read(1 << 20):
                data += piece
                check_size(len(data), path.name)
    return bytes(data)


def _own_events(header: Any, events: list[Any]) -> list[Any]:
    """Without the events that a fork copied from its parent, and those that rewrite history."""
    if isinstance(copied := _at(header, "seedLength"), int):
        places = (seq if isinstance(seq := _at(e, "seq"), int) else index for index, e in enumerate(events))
        events = [event for event, place in zip(events, places, strict=True) if place >= copied]
    ends = [
        index
        for index, event in enumerate(events)
        if _at(event, "type") == "session/end-seed" and _at(event, "data", "inherited")
    ]
    return [
        event for event in events[max(ends, default=0) :] if not isinstance(_at(event, "surfaceOp"), dict)
    ]


class _Session:
    """Gives each task the longest run of failed tool calls during the work on it."""

    def __init__(self, delegated: bool) -> None:
        self.tasks: dict[tuple[str, str | None], Task] = {}
        self._delegated = delegated
        self._prompt = ""
        self._active: list[str] = []
        self._todo_calls: list[object] = []
        self._errors = ToolErrors()

    def read(self, event: Any) -> None:
        data = _at(event, "data")
        match _at(event, "type"):
            case "turn/start":
                self._active, self._todo_calls, self._errors = [], [], ToolErrors()
            case "user/message" if _at(data, "source", "kind") == "user" and (text := _text(data)):
                self._prompt, self._errors = text, ToolErrors()
                self._note([])
            case "tool/call" if _at(data, "name") == "todo_write":
                self._todo_calls.append(_at(data, "callId"))
            case "todo/write":
                self._read_todos(_items(data, "todos"))
            case "tool/result":
                self._read_result(data)

    def _read_todos(self, todos: list[Any]) -> None:
        listed = {
            text.strip(): _at(todo, "status")
            for todo in todos
            if isinstance(text := _at(todo, "content"), str) and text.strip()
        }
        active = [text for text, status in listed.items() if status == "in_progress"]
        if active != self._active:
            self._active, self._errors = active, ToolErrors()
        self._note(listed, errors=0)

    def _read_result(self, data: Any) -> None:
        message = _at(data, "message")
        # Before format 4 the result is wrapped in a block of the message.
        parts = [message, *_items(message, "content")]
        failed = any(isinstance(part, dict) and has_failed(part) for part in parts)
        todo_list = _at(message, "source", "callId") in self._todo_calls
        self._errors.add(failed=failed, todo_list=todo_list, step=_at(data, "step"))
        if failed:
            self._note(self._active, errors=self._errors.count)

    def _note(self, todos: Iterable[str], errors: int = 0) -> None:
        # A subagent's prompt was written by its parent agent, not by the user.
        prompts = [(self._prompt, None)] if self._prompt and not self._delegated else []
        for key in [*prompts, *((todo, self._prompt or None) for todo in todos)]:
            task = self.tasks.get(key) or Task(key[0], parent=key[1])
            self.tasks[key] = replace(task, errors=max(task.errors, errors))


def _at(value: Any, *keys: str) -> Any:
    """A nested field, or None: the format changes often, and without a new version number."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _items(value: Any, key: str) -> list[Any]:
    return items if isinstance(items := _at(value, key), list) else []


def _text(message: Any) -> str:
    texts = (_at(block, "text") for block in _items(message, "content"))
    return "\n".join(text for text in texts if isinstance(text, str)).strip()
