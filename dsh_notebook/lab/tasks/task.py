"""One task."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .labels import Label


@dataclass(frozen=True, slots=True)
class Task:
    """A request, with the level it deserves and its expected answer where those are known.

    A todo item has the instruction that it serves as `parent`. `errors` counts failed tool calls.
    `row` holds every column of the source, for a grader of your own. A sweep sends the `system` prompt
    and the `earlier` messages, each a role and its text, before the request.
    """

    text: str
    label: Label | None = None
    answer: str | None = None
    parent: str | None = None
    errors: int = 0
    row: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    system: str = ""
    earlier: tuple[tuple[str, str], ...] = ()

    @property
    def prompt(self) -> str:
        """What a sweep sends for this task."""
        return f"{self.parent}\n\n{self.text}" if self.parent else self.text

    @property
    def signals(self) -> dict[str, Any]:
        """The arguments with which a router would meet this task."""
        todo = self.text if self.parent else None
        text = self.cells["text"] if self.earlier else self.parent or self.text
        return {"text": text, "todo": todo, "errors": self.errors, "system": self.system}

    @property
    def cells(self) -> dict[str, Any]:
        """The task as a row of a table. Its text is a list of messages, where anything comes before it."""
        turns = [("system", self.system), *self.earlier, ("user", self.text)]
        messages = [{"role": role, "content": text} for role, text in turns if text]
        text = messages if self.system or self.earlier else self.text
        return {"text": text} | {
            name: getattr(self, name) for name in ("answer", "parent", "errors", "label")
        }
