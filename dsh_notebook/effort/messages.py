"""Reading an OpenAI-style message list: the instruction, the in-progress todo and the tool errors."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..errors import InputError

Messages = Iterable[Any]
"""Dicts with a `role`, or the OpenAI SDK's message objects."""

TODO_STATUSES = ("pending", "in_progress", "completed")
_ERROR_OPENING = re.compile(r"\s*(?:Error|Traceback)")
_BAD_EXIT = re.compile(r"\[exit code: -?0*[1-9]\d*\]")


class Conversation(NamedTuple):
    instructions: list[str]
    todo: str | None
    errors: int
    answered: bool


def read_conversation(messages: Messages) -> Conversation:
    instructions, todo, errors, answered = [], None, 0, False
    todo_calls: list[object] = []
    for message in map(_as_mapping, messages):
        results = list(_tool_results(message))
        for result in results:
            if _failed(result):
                errors += 1
            elif _call_id(result) not in todo_calls:
                errors = 0
        if message["role"] == "user" and not results:
            instructions.append(_text_of(message))
            todo = None
        elif message["role"] == "assistant":
            answered, todo_calls = True, []
            for call in _mappings(message.get("tool_calls")):
                function = call.get("function")
                if isinstance(function, Mapping) and function.get("name") == "todo_write":
                    todo_calls.append(call.get("id"))
                    if (active := _in_progress(function.get("arguments"))) is not None:
                        todo = "\n".join(active) or None
    return Conversation(instructions, todo, errors, answered)


def _as_mapping(message: Any) -> Mapping[str, Any]:
    fields = message.model_dump() if hasattr(message, "model_dump") else message
    if not isinstance(fields, Mapping) or "role" not in fields:
        raise InputError(
            "bad-type",
            f"The message list holds a {type(message).__name__} with no role.",
            'Pass one string, or messages such as {"role": "user", "content": "..."}.',
        )
    return fields


def _mappings(value: object) -> list[Mapping[str, Any]]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list | tuple) else []


def _text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in _mappings(content) if isinstance(part.get("text"), str))


def _tool_results(message: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    if message["role"] == "tool":
        yield message
    elif message["role"] == "user":
        # Older DSH logs and Anthropic's format carry results as parts of a user message.
        parts = _mappings(message.get("content"))
        yield from (part for part in parts if part.get("type") in ("tool-result", "tool_result"))


def _call_id(result: Mapping[str, Any]) -> object:
    return result.get("tool_call_id") or result.get("toolCallId")


def _failed(result: Mapping[str, Any]) -> bool:
    text = _text_of(result)
    flagged = result.get("is_error") or result.get("isError")
    return bool(flagged or _ERROR_OPENING.match(text) or _BAD_EXIT.search(text))


def _in_progress(arguments: Any) -> list[str] | None:
    """The in-progress items of a `todo_write` call, or None if the call is not valid."""
    try:
        todos = (json.loads(arguments) if isinstance(arguments, str) else arguments)["todos"]
        items = [(item["content"].strip(), item["status"]) for item in todos]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    if not isinstance(todos, list) or not all(
        content and status in TODO_STATUSES for content, status in items
    ):
        return None
    return [content for content, status in items if status == "in_progress"]
