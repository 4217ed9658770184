"""The agent's two tools: what the model is told of them, carrying out a call, and answering it."""

import base64
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from ..api.providers import Message
from ..attach.images import image_in
from ..attach.scrubbing import Scrubber
from ..attach.shown import as_on_screen, bundle_text
from ..chat.reply import Action, Output, Step
from ..effort.messages import TODO_STATUSES
from ..errors import InputError
from ..text.language import tr
from ..text.plain import one_line, shorten
from ..text.redact import Redactor

LONGEST_OUTPUT = 8000  # characters
MOST_FIGURES_SENT = 40  # Every request repeats them, and DeepSeek takes a body of at most 48 MiB.
LEAKED_CALL = "leaked_call"
"""The name under which a call that was written into the answer is answered."""
_STATUSES = list(TODO_STATUSES)
_NOT_RUN = "This was not run: the run stopped first."
_DECLINED = "The user chose not to run this code. Try another way, or explain.\n[status: declined]"
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")

INSTRUCTION = (
    "You work in the user's live Python kernel. Unless the task is trivial, first call todo_write with a "
    "short plan and mark its first item in_progress. Word each item so that it says what kind of work it is. "
    "Do the item that is in progress with run_python; once it has succeeded, call todo_write to complete it "
    "and start the next. The user sees your code and may decline it. Secrets in its output are replaced with "
    "[secret], so never write such text back to a file. When all is done, answer without calling a tool."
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
        "Run code as a cell of the user's IPython kernel: variables persist, and magics and top-level await "
        "work. Returns what it printed and displayed and the value of its last expression, or the traceback.",
        code={"type": "string"},
    ),
]


class Outcome(NamedTuple):
    """What running code has come to so far, with nothing redacted."""

    shown: Sequence[Output] = ()
    traceback: str = ""
    finished: str = ""
    """After Stop, the statements that had run to their end."""


@dataclass(frozen=True)
class Kernel:
    """What the agent is lent."""

    approve: Callable[[str], bool]
    run: Callable[[str, Callable[[Outcome], None]], None]
    """Runs code, and reports on it from time to time and at its end, however it ends."""
    description: str = ""
    """What the model should know about it."""


class Cut(NamedTuple):
    """Stop came during the call at `position`. `answers` are for that call and those after it."""

    position: int
    finished: str
    answers: list[Message]


def in_progress(todos: Iterable[dict[str, str]]) -> str:
    return "\n".join(todo["content"] for todo in todos if todo["status"] == "in_progress")


class _BadCall(Exception):
    pass


class Tools:
    """Carries out the calls of one run."""

    def __init__(self, kernel: Kernel, redact: Redactor, cuts: Mapping[str, Cut]) -> None:
        self._kernel, self._redact = kernel, redact
        self.cuts, self.has_redacted, self._finished = dict(cuts), False, ""
        self.figures_left = 0
        """How many more figures the model may be sent."""

    def carry_out(
        self, calls: Sequence[Message], step: Step, changed: Callable[[], None], answers: list[Message]
    ) -> None:
        """Record the calls on `step`, and add to `answers` one message for each, even after Stop."""
        first, cut, self._finished = len(answers), self.cuts.get(step.reply.id), ""
        try:
            for call in calls[: cut.position if cut else None]:
                step.actions.append(action := Action(call["function"]["name"], todo=in_progress(step.todos)))
                self._carry_out(call, action, step, changed)
                answers.append(_answer(call, self._report(action)))
                changed()
            if cut:  # What the user stopped is not started again, but later steps may need what came before.
                action = Action("run_python", code=cut.finished, todo=in_progress(step.todos))
                step.actions.append(action)
                if cut.finished:
                    self._offer(action, step, changed)
                action.state = "interrupted"
                answers += cut.answers
                changed()
        finally:
            position = len(answers) - first
            for call, action in list(zip_longest(calls, step.actions))[position:]:
                began = action and action.state != "waiting"
                if action and action.state in ("waiting", "running"):
                    action.state = "interrupted"
                answers.append(_answer(call, self._report(action) if began else _NOT_RUN))
            if position < len(calls):
                self.cuts[step.reply.id] = Cut(position, self._finished, answers[first + position :])

    def _carry_out(self, call: Message, action: Action, step: Step, changed: Callable[[], None]) -> None:
        try:
            if action.tool == "todo_write":
                step.todos = _todos(_argument(call, "todos"), self._redact)
                action.state, action.output = "done", "The todo list is updated."
            elif action.tool == "run_python":
                action.code = self._redact(_code(_argument(call, "code")))
                self._offer(action, step, changed)
            elif action.tool == LEAKED_CALL:
                raise _BadCall(
                    "your tool call arrived as markup inside the answer, so nothing ran. "
                    "Make it again as a real call of todo_write or run_python."
                )
            else:
                name = one_line(action.tool, 60)
                raise _BadCall(f"there is no tool called {name}. Use todo_write or run_python.")
        except _BadCall as problem:
            action.state, action.output = "failed", f"Error: {problem}"
            action.error = tr(
                "The model's tool call was malformed, so it did not run. The model is asked again."
            )

    def _offer(self, action: Action, step: Step, changed: Callable[[], None]) -> None:
        """An item whose code is declined counts as skipped, until a later step does it another way."""

        def record(outcome: Outcome) -> None:
            self._record(outcome, action)
            changed()

        items = frozenset(action.todo.splitlines())
        if step.code == action.code:  # The same reply may have moved on from the item that it was asked for.
            step.todo = action.todo
        changed()
        if not self._kernel.approve(action.code):
            action.state, action.output, step.skipped = "declined", _DECLINED, step.skipped | items
            return
        action.state = "running"
        changed()
        self._kernel.run(action.code, record)
        action.state = "failed" if action.error else "done"
        if all(each.state == "done" for each in step.actions if each.todo == action.todo):
            step.skipped -= items

    def _record(self, outcome: Outcome, action: Action) -> None:
        """Secrets go before any cut is made, since half of one would not be recognised."""
        scrub = Scrubber(self._redact)
        shown, texts = [], []
        for output in outcome.shown:
            text = bundle_text(output.data, scrub)
            if output.is_text:
                text = "\n".join(line.rstrip(" ") for line in text.split("\n")).strip("\n")
            plain = {"text/plain": shorten(text, LONGEST_OUTPUT, output.left_out)}
            if text or not output.is_text:
                shown.append(Output(_without_keys(output.data, self._redact) | plain, output.metadata))
                texts.append(text)
        left_out = sum(output.left_out for output in outcome.shown)
        printed = shorten("\n".join(texts), LONGEST_OUTPUT, left_out)
        error = shorten(as_on_screen(outcome.traceback, scrub), LONGEST_OUTPUT // 2)
        action.shown, action.error, self._finished = shown, error, outcome.finished
        if error and printed:
            action.output = f"{error}\nPrinted before the error:\n{printed}"
        else:
            action.output = error or printed
        self.has_redacted = self.has_redacted or scrub.count > 0

    def _report(self, action: Action) -> str | list[Message]:
        text = action.output
        if action.state == "interrupted":
            text = (
                "The user stopped this code while it ran. What it had done by then stays done, so check "
                f"before you repeat any of it. Output until then:\n{text or '(none)'}"
            )
        elif action.code and action.state == "done":
            # The heading keeps printed text that begins with "Error" from reading as a failure.
            text = f"Output:\n{text or '(none)'}"
        figures = [each for each in action.shown if any(kind.startswith("image/") for kind in each.data)]
        urls = list(filter(None, map(_image_url, figures[: self.figures_left])))
        self.figures_left -= len(urls)
        if figures:
            text += f"\n[Figures shown to the user: {len(figures)}. Attached for you to see: {len(urls)}.]"
        images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        return [*images, {"type": "text", "text": text}] if images else text


def _answer(call: Message, content: str | list[Message]) -> Message:
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


def _without_keys(data: Any, redact: Redactor) -> Any:
    """A display is for the user alone, but it is saved with the notebook."""
    if isinstance(data, dict):
        return {
            name: each if name in _PICTURES else _without_keys(each, redact) for name, each in data.items()
        }
    if isinstance(data, list):
        return [_without_keys(each, redact) for each in data]
    return redact(data) if isinstance(data, str) else data


def _image_url(figure: Output) -> str:
    """The figure at a size that the model takes, or "" if it is not a picture that can be read."""
    encoded = next((figure.data[kind] for kind in _PICTURES if kind in figure.data), "")
    try:
        return image_in(base64.b64decode(encoded), "figure").url if encoded else ""
    except (InputError, OSError, ValueError):
        return ""


def _argument(call: Message, name: str) -> Any:
    try:
        arguments = json.loads(call["function"]["arguments"])
        return arguments[name]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise _BadCall(f'the arguments must be a JSON object with the key "{name}". Call it again.') from None


def _code(code: Any) -> str:
    if not isinstance(code, str) or not code.strip():
        raise _BadCall("code must be a string of Python. Call it again.")
    return code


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
