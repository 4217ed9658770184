"""What the user has done to one source of tasks. It outlasts the tuners that show it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ...effort.router import Router
from ..tasks.dataset import Label, Tasks


class _Given(NamedTuple):
    now: Label | None
    saved: Label | None
    earlier: frozenset[Label | None]
    """The labels that it was loaded or saved with. If the source comes to have another, that one holds."""


@dataclass
class Work:
    labels: dict[tuple[str, int], _Given] = field(default_factory=dict)
    """By a task's words and how many copies came before it, since its file may gain rows."""
    opened_with: Router | None = None
    router: Router | None = None
    """Where it differs from the one that the tuner opened with."""


class Labelling:
    """Tasks as they were loaded, with the labels of `work` laid over them."""

    def __init__(self, loaded: Tasks, work: Work) -> None:
        self.work, self.loaded, self._tasks = work, loaded, loaded
        self._copies: defaultdict[str, list[int]] = defaultdict(list)
        for position, task in enumerate(loaded):
            self._copies[task.prompt].append(position)

    def _given(self) -> dict[int, _Given]:
        return {
            position: given
            for (prompt, copy), given in self.work.labels.items()
            for position in self._copies[prompt][copy : copy + 1]
            if self.loaded[position].label in given.earlier
        }

    def _give(self, position: int, given: _Given) -> None:
        prompt = self.loaded[position].prompt
        self.work.labels[prompt, self._copies[prompt].index(position)] = given

    @property
    def tasks(self) -> Tasks:
        for position, given in self._given().items():
            if self._tasks[position].label != given.now:
                self._tasks = self._tasks.relabel(position, given.now)
        return self._tasks

    @property
    def unsaved(self) -> int:
        return sum(given.now != given.saved for given in self._given().values())

    def relabel(self, position: int, label: Label | None) -> None:
        position, loaded = range(len(self.loaded))[position], self.loaded[position].label
        given = self._given().get(position, _Given(loaded, loaded, frozenset([loaded])))
        self._give(position, given._replace(now=label))

    def mark_saved(self) -> None:
        for position, (now, _, earlier) in self._given().items():
            self._give(position, _Given(now, now, earlier | {now}))

    def discard(self) -> None:
        for position, given in self._given().items():
            self._give(position, given._replace(now=given.saved))
