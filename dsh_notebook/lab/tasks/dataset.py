"""A set of tasks that remembers its features."""

import copy
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Self, overload

import numpy as np
from numpy.typing import NDArray

from ...batch.run import ProgressBar
from ...effort.formula import WEIGHTS
from ...effort.router import Router
from ...text.files import user_path
from ...text.language import tally, tr, tr_plural
from .labels import LABELS as LABELS
from .labels import Label as Label
from .rows import HowRead
from .saving import save_tasks
from .task import Task as Task

UNLABELLED = len(LABELS)
RANKS = {label: rank for rank, label in enumerate((*LABELS, None))}

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]


def _with_progress_bar(tasks: Sequence[Task]) -> Iterable[Task]:
    return ProgressBar(
        tasks, desc=tr("Reading tasks"), unit=tr(" tasks"), delay=1, leave=False, file=sys.stdout
    )


class Tasks(Sequence[Task]):
    """An immutable sequence of tasks. `ranks` holds each label's place in `LABELS`, or `UNLABELLED`.

    `path` is the file that they were read from, if there is one.
    """

    def __init__(
        self,
        tasks: Iterable[Task],
        name: str | Callable[[], str] = "",
        reading: HowRead | None = None,
        path: Path | None = None,
    ) -> None:
        self._tasks = tuple(tasks)
        self._name, self._reading, self.path = name, reading or HowRead(), path
        self.ranks: Integers = np.array([RANKS[task.label] for task in self._tasks], dtype=np.intp)
        self._features: dict[object, Floats] = {}

    @overload
    def __getitem__(self, index: int) -> Task: ...
    @overload
    def __getitem__(self, index: slice) -> "Tasks": ...
    def __getitem__(self, index: int | slice) -> "Task | Tasks":
        return Tasks(self._tasks[index], self._name) if isinstance(index, slice) else self._tasks[index]

    def __iter__(self) -> Iterator[Task]:
        return iter(self._tasks)

    def __len__(self) -> int:
        return len(self._tasks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._tasks == tuple(other)

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.reading}".strip()

    @property
    def name(self) -> str:
        """Where the tasks are from. A name in our own words is in the language of the moment."""
        return self._name() if callable(self._name) else self._name

    @property
    def reading(self) -> str:
        """Which sheets, columns and label scale were used."""
        return str(self._reading)

    def summary(self) -> str:
        found = np.bincount(self.ranks, minlength=len(RANKS))
        kinds = tally((label or tr("unlabelled"), found[at]) for label, at in RANKS.items() if found[at])
        if not self.name:
            return tr_plural("{n:,} task: {kinds}", "{n:,} tasks: {kinds}", len(self), kinds=kinds)
        return tr_plural(
            "{n:,} task from {name}: {kinds}",
            "{n:,} tasks from {name}: {kinds}",
            len(self),
            name=self.name,
            kinds=kinds,
        )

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
        """Write a .csv, .tsv, .xlsx, .json or .jsonl file that `load_tasks` reads back.

        It holds every column of the source, and the labels. `overwrite=True` replaces an existing file,
        but never a workbook of yours, nor the file of yours that these tasks came from.
        """
        target = user_path(path)
        # A slice or a sweep of tasks keeps only the name of their file.
        is_source = target.name == self.name or os.path.realpath(target) == str(self.path)
        save_tasks(self, target, is_source=is_source, overwrite=overwrite)


def _words_of(router: Router) -> object:
    return tuple(router.keywords.items()), router.workload
