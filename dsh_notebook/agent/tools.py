"""The agent's two tools: what the model is told of them, and carrying out a call."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..api.providers import Message
from ..chat.reply import Action, Step
from ..effort.messages import TODO_STATUSES
from ..text.plain import count, one_line, shorten
from ..text.redact import Redactor

LONGEST_OUTPUT = 8000  # characters
_STATUSES = list(TODO_STATUSES)

INSTRUCTION = (
    "You work in the user's live Python kernel. Unless the task is trivial, first call todo_write with a "
    "short plan and mark its first item in_progress. Word each item so that it says what kind of work it is. "
    "Do the item that is in progress with run_python; once it has succeeded, call todo_write to complete it "
    "and start the next. The user sees your code and may decline it. When all is done, answer without "
    "calling a tool."
)


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def _tool(name: str, description: str, **parameters: Any) -> Message:
    function = {"name": name, "description": description, "parameters": _object(**parameters)}
    return {"type": "function", "function": function}


_TODO = _object(content={"type": "string"}, status={"type": "string", "enum": _STATUSES})
TOOLS = [
    _tool("todo_write", "Replace the whole todo list.", todos={"type": "array", "items": _TODO}),
    _tool(
        "run_python",
        "Run code in the user's kernel, where variables persist. Returns what it printed and the value of "
        "its last expression, or the traceback. Figures are shown to the user, not to you. "
        "There is no top-level await.",
        code={"type": "string"},
    ),
]


@dataclass
class Outcome:
    """Filled in while code runs, so that an interrupt keeps what it had printed."""

    output: str = ""
    left_out: int = 0
    traceback: str = ""
    figures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Kernel:
    """What the agent is lent: a way to ask the user, and a way to run code."""

    approve: Callable[[str], bool]
    run: Callable[[str, Outcome], None]


class _BadCall(Exception):
    pass


def carry_out(
    call: Message, step: Step, kernel: Kernel, redact: Redactor, changed: Callable[[], None]
) -> Message:
    """Do what one tool call asks, record it on `step`, and return the message that answers it."""
    action = Action(call["function"]["name"])
    step.actions.append(action)
    try:
        if action.tool == "todo_write":
            step.todos = _todos(_argument(call, "todos"), redact)
            action.state, action.output = "done", "The todo list is updated."
        elif action.tool == "run_python":
            _run(_argument(call, "code"), action, kernel, redact, changed)
        else:
            raise _BadCall(
                f"there is no tool called {one_line(action.tool, 60)}. Use todo_write or run_python."
            )
    except _BadCall as problem:
        action.state, action.output = "failed", f"Error: {problem}"
    finally:
        if action.state in ("waiting", "running"):
            action.state = "interrupted"
        changed()
    return {"role": "tool", "tool_call_id": call["id"], "content": _report(action)}


def _report(action: Action) -> str:
    if not action.code or action.state != "done":
        return action.output
    figures = f"\n[{count(len(action.figures), 'figure')} shown to the user]" if action.figures else ""
    # The heading keeps printed text that begins with "Error" from reading as a failure.
    return f"Output:\n{action.output or '(none)'}{figures}"


def _argument(call: Message, name: str) -> Any:
    try:
        arguments = json.loads(call["function"]["arguments"])
        return arguments[name]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise _BadCall(f'the arguments must be a JSON object with the key "{name}". Call it again.') from None


def _todos(items: Any, redact: Redactor) -> list[dict[str, str]]:
    def fits(item: Any) -> bool:
        shaped = isinstance(item, dict) and set(item) == {"content", "status"}
        return shaped and isinstance(item["content"], str) and item["status"] in _STATUSES

    if isinstance(items, list) and all(map(fits, items)):
        todos = [
            {"content": redact(" ".join(item["content"].split())), "status": item["status"]} for item in items
        ]
        contents = {todo["content"] for todo in todos}
        if len(contents) == len(todos) and "" not in contents:
            return todos
    raise _BadCall(f"each todo has exactly a unique, non-empty content and a status from {_STATUSES}.")


def _run(code: Any, action: Action, kernel: Kernel, redact: Redactor, changed: Callable[[], None]) -> None:
    if not isinstance(code, str) or not code.strip():
        raise _BadCall("code must be a string of Python. Call it again.")
    action.code = redact(code)
    changed()
    if not kernel.approve(action.code):
        action.state = "declined"
        action.output = (
            "The user chose not to run this code. Try another way, or explain.\n[status: declined]"
        )
        return
    action.state = "running"
    changed()
    outcome = Outcome()
    try:
        kernel.run(action.code, outcome)
    finally:
        printed = shorten(redact(outcome.output).strip("\n"), LONGEST_OUTPUT, outcome.left_out)
        action.output, action.figures = printed, outcome.figures
    if outcome.traceback:
        before = f"\nPrinted before the error:\n{printed}" if printed else ""
        action.state = "failed"
        action.output = shorten(redact(outcome.traceback), LONGEST_OUTPUT // 2) + before
    else:
        action.state, action.output = "done", printed
