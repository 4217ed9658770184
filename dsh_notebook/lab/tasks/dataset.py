"""A task, and a set of tasks that remembers its features."""

import copy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from os import PathLike
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import NDArray

from ...batch.run import ProgressBar
from ...effort.formula import WEIGHTS
from ...effort.router import Router
from ...text.files import user_path
from ...text.plain import count
from .disk import write_table

Label = Literal["low", "high", "max"]
LABELS: tuple[Label, ...] = ("low", "high", "max")
UNLABELLED = len(LABELS)
RANKS = {label: rank for rank, label in enumerate((*LABELS, None))}

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Task:
    """A request, with the level it deserves and its expected answer where those are known.

    A todo item has the instruction that it serves as `parent`. `errors` counts failed tool calls.
    `row` holds every column of the source, for a grader of your own.
    """

    text: str
    label: Label | None = None
    answer: str | None = None
    parent: str | None = None
    errors: int = 0
    row: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def prompt(self) -> str:
        """What a sweep sends for this task."""
        return f"{self.parent}\n\n{self.text}" if self.parent else self.text

    @property
    def signals(self) -> dict[str, Any]:
        """The arguments with which a router would meet this task."""
        todo = self.text if self.parent else None
        return {"text": self.parent or self.text, "todo": todo, "errors": self.errors}


def _with_progress_bar(tasks: Sequence[Task]) -> Iterable[Task]:
    return ProgressBar(tasks, desc="Reading tasks", unit=" tasks", delay=1, leave=False, file=sys.stdout)


class Tasks(Sequence[Task]):
    """An immutable sequence of tasks. `ranks` holds each label's place in `LABELS`, or `UNLABELLED`."""

    def __init__(self, tasks: Iterable[Task], name: str = "") -> None:
        self._tasks = tuple(tasks)
        self.name = name
        self.reading = ""
        self.ranks: Integers = np.array([RANKS[task.label] for task in self._tasks], dtype=np.intp)
        self._features: dict[object, Floats] = {}

    @overload
    def __getitem__(self, index: int) -> Task: ...
    @overload
    def __getitem__(self, index: slice) -> "Tasks": ...
    def __getitem__(self, index: int | slice) -> "Task | Tasks":
        return Tasks(self._tasks[index], self.name) if isinstance(index, slice) else self._tasks[index]

    def __iter__(self) -> Iterator[Task]:
        return iter(self._tasks)

    def __len__(self) -> int:
        return len(self._tasks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._tasks == tuple(other)

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        found = np.bincount(self.ranks, minlength=len(RANKS))
        kinds = [f"{found[rank]:,} {label or 'unlabelled'}" for label, rank in RANKS.items() if found[rank]]
        return f"{count(len(self), 'task')}{self.name and f' from {self.name}'}: {', '.join(kinds)}"

    def relabel(self, index: int, label: Label | None) -> Self:
        """A copy with one label changed."""
        tasks = list(self._tasks)
        tasks[index] = replace(tasks[index], label=label)
        changed = copy.copy(self)  # labels do not enter the features, so the two share them
        changed._tasks, changed.ranks = tuple(tasks), self.ranks.copy()
        changed.ranks[index] = RANKS[label]
        return changed

    def features(
        self, router: Router, progress: Callable[[Sequence[Task]], Iterable[Task]] = _with_progress_bar
    ) -> Floats:
        """A row for each weight and a column for each task. Only new words make it read them again."""
        key = _words_of(router)
        if key not in self._features:
            values = chain.from_iterable(router.features(**task.signals) for task in progress(self))
            table = np.fromiter(values, dtype=np.float64).reshape(len(self), len(WEIGHTS))
            for stale in self._features.keys() - {_words_of(Router())}:
                del self._features[stale]
            self._features[key] = np.ascontiguousarray(table.T)
        return self._features[key]

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a .csv, .tsv, .xlsx, .json or .jsonl file that `load_tasks` reads back."""
        extras = [name for name in ("answer", "parent", "errors") if any(getattr(t, name) for t in self)]
        header = ["text", "label", *extras]
        rows = [[getattr(task, name) for name in header] for task in self]
        write_table(user_path(path), header, rows, overwrite=overwrite)


def _words_of(router: Router) -> object:
    return tuple(router.keywords.items()), router.workload
