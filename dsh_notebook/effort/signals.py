"""What a conversation says about its next request: instruction, todo, tool errors and follow-ups."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from dsh_notebook.errors import InputError

Messages = Iterable[Mapping[str, Any]]

_STATUSES = ("pending", "in_progress", "completed")
_FAILURE = r"\A\s*(?:Error|Traceback)|\[exit code: -?0*[1-9]\d*\]"


class Signals(NamedTuple):
    text: str
    todo: str | None
    errors: int


def read_messages(messages: Messages) -> Signals:
    """The latest user instruction, with its turn's in-progress todo and tool errors since the last success."""
    text, todo, errors = "", None, 0
    todo_calls: list[object] = []
    for message in messages:
        if not isinstance(message, Mapping):
            raise InputError(
                f"A message is a dict with a role and content, not {type(message).__name__}. "
                "Pass a string or an OpenAI-style message list."
            )
        role = message.get("role")
        if role == "user":
            text, todo, errors, todo_calls = _text_of(message), None, 0, []
        elif role == "assistant":
            for call in _dicts(message.get("tool_calls")):
                function = call.get("function")
                if isinstance(function, Mapping) and function.get("name") == "todo_write":
                    todo_calls.append(call.get("id"))
                    if (todos := _todos(function.get("arguments"))) is not None:
                        active = (
                            item["content"].strip() for item in todos if item["status"] == "in_progress"
                        )
                        todo = "\n".join(active) or None
        elif role == "tool":
            if message.get("is_error") or message.get("isError") or re.search(_FAILURE, _text_of(message)):
                errors += 1
            elif message.get("tool_call_id") not in todo_calls:
                errors = 0
    return Signals(text, todo, errors)


def _dicts(value: object) -> list[Mapping[str, Any]]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list | tuple) else []


def _text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in _dicts(content) if isinstance(part.get("text"), str))


def _todos(arguments: Any) -> list[dict[str, str]] | None:
    """The items of a `todo_write` call, or None if the call is not valid."""
    try:
        todos = (json.loads(arguments) if isinstance(arguments, str) else arguments)["todos"]
        valid = isinstance(todos, list) and all(
            item["content"].strip() and item["status"] in _STATUSES for item in todos
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return todos if valid else None


def is_follow_up(text: str) -> bool:
    """Whether `text` only says "continue" or "still wrong", and so means nothing without an earlier turn."""
    return text.strip(" \n.!。！").lower() in ("continue", "继续", "繼續") or is_complaint(text)


def is_complaint(text: str) -> bool:
    """Whether `text` says that the previous answer was wrong."""
    return text.strip(" \n.!。！").lower() in ("still wrong", "还是不对", "還是不對")
