"""Reading a message list: the user's instructions, the todo in progress and the tool errors.

The list may be in OpenAI's format, in Anthropic's, or made of LangChain's objects. DeepSeek Harness (DSH)
adds text of its own under the user's role, which is told apart by how it begins.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..errors import InputError
from ..text.language import tr

Messages = Iterable[Any]
"""Dicts with a `role`, or the message objects of the OpenAI SDK, the Anthropic SDK or LangChain."""

TODO_STATUSES = ("pending", "in_progress", "completed")

_SEQUENCES = (list, tuple)
_MAPPINGS = (dict, Mapping)  # A dict is recognised far sooner than a Mapping.
_ERROR_OPENING = re.compile(r"\s*(?:Error|Traceback)(?![A-Za-z])")
_FAILED_COMMAND = re.compile(
    r"\[(?:exit code: -?0*[1-9]\d*|timed out after [\d.]+ ?ms|killed by signal: \w+)\]"
)
_LANGCHAIN_ROLES = {
    "human": "user",
    "ai": "assistant",
    "tool": "tool",
    "function": "function",
    "system": "system",
}

_CHECKPOINT = "This is an automatically generated checkpoint"
# Passages that DSH opens and closes. One may run over several blocks of a message.
_INJECTED_PASSAGES = {
    "<system-reminder>": "</system-reminder>",
    "<skill_content ": "</skill_content>",
    _CHECKPOINT: "</compacted-summary>",
}
_INJECTED_BLOCK = re.compile(
    r"Current runtime context[.:]|You are repeating the exact same tool call|Repeated tool call detected:"
    r"|You are now acting as a compaction engine|Time sampled while preparing turn|\[model changed: "
    r"|The user switched this session |The approval policy changed from |<goal_(?:complete|blocked)>"
    r'|The working directory (?:changed from )?"|background job \S+ \('
    r"|## Referenced sessions|Reference attachments for the goal objective\."
)
# What follows such a heading, up to the end of the message, comes from a subagent or a tool.
_INJECTED_HEADING = re.compile(
    r"Background subagent \S+ |Agent \S+ sent a message: |Attached image\(s\) from tool result:"
)
# A goal's round and a reminder wrap the user's own task, as a JSON string.
_WRAPPERS = ("<goal_round>", "[SCHEDULE REMINDER")
_JSON_STRING = r'"(?:[^"\\\0-\x1f]|\\["\\bfnrt]|\\u00[01][0-9a-f])*"'
_WRAPPED_TASK = re.compile(rf'(?:Objective|reminder_prompt_json|"reminder_prompt"): ?({_JSON_STRING})')
# This follows a subagent's task, in the same block if the format has only one.
_PARENT = re.compile(r'Your parent agent id is "([^"]+)"\. Before you finish')


class Said(NamedTuple):
    instructions: tuple[str, ...] = ()
    todo: str | None = None
    errors: int = 0
    answered: bool = False
    system: str = ""
    attached: bool = False


class ToolErrors:
    """Counts the tool calls that have failed since one succeeded.

    A success does not excuse a failure in the same step, which the model has yet to see. Rewriting the
    todo list mends a bad todo list, but not work that failed.
    """

    def __init__(self) -> None:
        self._failures: list[tuple[object, bool]] = []

    @property
    def count(self) -> int:
        return len(self._failures)

    def add(self, *, failed: bool, todo_list: bool = False, step: object = None) -> None:
        """Count one result. Calls made together have an equal `step`; None stands for a call made alone."""
        if failed:
            self._failures.append((object() if step is None else step, todo_list))
        elif self._failures:
            self._failures = [
                (when, of_list)
                for when, of_list in self._failures
                if when == step or (todo_list and not of_list)
            ]


def has_failed(result: Mapping[str, Any]) -> bool:
    """Whether a tool's result is an error. DSH does not flag a failed command, but says so in the text."""
    if result.get("is_error") or result.get("isError") or result.get("status") == "error":
        return True
    content = result.get("content")
    text = content if isinstance(content, str) else "\n".join(text for _, text in _text_blocks(content))
    return bool(_ERROR_OPENING.match(text) or _FAILED_COMMAND.search(text))


def read_conversation(messages: Messages, remembered: Said | None = None) -> Said:
    """What a message list says about its next request.

    `remembered` is an earlier reading of the same session. It stands in for the messages that DSH has
    replaced with a summary.
    """
    instructions: list[str] = []
    summarised: tuple[str, ...] = ()
    todo = todo_before = None
    errors = ToolErrors()
    answered = turn_ended = False
    tools: dict[str, object] = {}  # The latest step's calls, by id.
    step, system, attached, from_parent = 0, [], False, ""
    for message in map(_as_message, messages):
        content = message.get("content")
        if message["role"] == "assistant":
            calls = list(_tool_calls(message))
            tools = {call_id: name for call_id, name, _ in calls}
            answered, turn_ended, todo_before = True, not calls, todo
            step += 1
            for _, name, arguments in calls:
                if name == "todo_write" and (active := _in_progress(arguments)) is not None:
                    todo = "\n".join(active) or None
            continue

        results = _tool_results(message)
        for result in results:
            call_id, failed = _call_id(result), has_failed(result)
            todo_list = tools.get(call_id) == "todo_write"
            errors.add(failed=failed, todo_list=todo_list, step=step if call_id in tools else None)
            if failed and todo_list:
                todo = todo_before
        if message["role"] in ("system", "developer"):
            system += [text for _, text in _text_blocks(content)]
        if message["role"] != "user":
            continue

        blocks = _text_blocks(content)
        attached |= isinstance(content, _SEQUENCES) and len(content) > len(blocks) + len(results)
        if parent := _PARENT.search("".join(text for _, text in blocks)):
            from_parent = f"Agent {parent[1]} sent a message: "
        if remembered and any(text.startswith(_CHECKPOINT) for _, text in blocks):
            summarised, todo, answered = remembered.instructions, remembered.todo, True
        said = users_own_text(content, from_parent)
        if said or not (blocks or results):  # An image alone is an instruction too.
            instructions.append("\n".join(said.values()))
            todo = None
            if turn_ended:
                errors = ToolErrors()
    earlier = [text for text in summarised if text not in instructions]
    return Said((*earlier, *instructions), todo, errors.count, answered, "\n".join(system), attached)


def users_own_text(content: object, from_parent: str = "") -> dict[int, str]:
    """The text of a user message without what DSH put there, by the position of its block.

    `from_parent` heads the messages that a subagent gets from its parent, which are its instructions.
    """
    own = {}
    closing = ""
    for position, block in _text_blocks(content):
        text = block.lstrip().removeprefix(from_parent)
        if not closing:
            if _INJECTED_HEADING.match(text):
                break
            if _INJECTED_BLOCK.match(text):
                continue
            closing = next((end for start, end in _INJECTED_PASSAGES.items() if text.startswith(start)), "")
        if closing:
            _, closed, text = text.rpartition(closing)
            if not closed:
                continue
            closing = ""
        if text.startswith(_WRAPPERS):
            text = "\n".join(map(json.loads, _WRAPPED_TASK.findall(text)))
        if text := _PARENT.split(text, 1)[0].strip():
            own[position] = block if text == block.strip() else text
    return own


def _fields(value: Any) -> Any:
    return value.model_dump() if hasattr(value, "model_dump") else value


def _as_message(message: Any) -> Mapping[str, Any]:
    if isinstance(message, dict) and "role" in message:  # The proxy reads thousands of these for each step.
        return message
    fields = _fields(message)
    if isinstance(fields, Mapping):
        if "role" in fields:
            return fields
        # LangChain has a `type` instead, such as "ai", or "AIMessageChunk" for a streamed message.
        kind = str(fields.get("type")).removesuffix("MessageChunk").lower()
        if kind in _LANGCHAIN_ROLES:
            return {**fields, "role": _LANGCHAIN_ROLES[kind]}
    raise InputError(
        "bad-value",
        tr("The message list holds a {kind} with no role.", kind=type(message).__name__),
        tr("Pass one string, or messages such as {example}.", example='{"role": "user", "content": "..."}'),
    )


def _mappings(value: object) -> list[Mapping[str, Any]]:
    if not isinstance(value, _SEQUENCES):
        return []
    return [item for item in map(_fields, value) if isinstance(item, _MAPPINGS)]


def _text_blocks(content: object) -> list[tuple[int, str]]:
    if isinstance(content, str):
        return [(0, content)]
    blocks = map(_fields, content) if isinstance(content, _SEQUENCES) else ()
    texts = (block.get("text") if isinstance(block, _MAPPINGS) else block for block in blocks)
    return [(position, text) for position, text in enumerate(texts) if isinstance(text, str)]


def _tool_calls(message: Mapping[str, Any]) -> Iterator[tuple[str, object, object]]:
    """Each call's id, tool and arguments."""
    uses = [block for block in _mappings(message.get("content")) if block.get("type") == "tool_use"]
    for call in _mappings(message.get("tool_calls")) + uses:
        tool = call["function"] if isinstance(call.get("function"), _MAPPINGS) else call
        yield (
            str(call.get("id")),
            tool.get("name"),
            tool.get("arguments") or tool.get("args") or tool.get("input"),
        )


def _tool_results(message: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    if message["role"] == "tool":
        return [message]
    # Anthropic's format and older DSH logs carry results as blocks of a user message.
    blocks = _mappings(message.get("content"))
    return [block for block in blocks if block.get("type") in ("tool_result", "tool-result")]


def _call_id(result: Mapping[str, Any]) -> str:
    return str(result.get("tool_call_id") or result.get("tool_use_id") or result.get("toolCallId"))


def _in_progress(arguments: Any) -> list[str] | None:
    """The in-progress items of a `todo_write` call, or None if the call is not valid."""
    try:
        todos = (json.loads(arguments) if isinstance(arguments, str) else arguments)["todos"]
        items = [(item["content"].strip(), item["status"]) for item in todos]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    is_valid = isinstance(todos, list) and all(text and status in TODO_STATUSES for text, status in items)
    return [text for text, status in items if status == "in_progress"] if is_valid else None
