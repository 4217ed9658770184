"""The results of a sweep: tasks labelled by what was measured, and their file."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...effort import formula
from ...effort.router import Router
from ...errors import InputError
from ...text.files import user_path
from ...text.plain import count, table
from ..metrics import Measurements, Routing
from ..tasks.dataset import LABELS, RANKS, Floats, Label, Task, Tasks
from ..tasks.disk import json_bytes, parse_json, read_text, write_bytes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

VERSION_KEY = "dsh_notebook_sweep"
_VERSION = 1


@dataclass(frozen=True, slots=True)
class Run:
    """One graded reply. `task` is the task's position, and `cost` is in the sweep's `unit`."""

    task: int
    level: Label
    correct: bool
    cost: float
    text: str


class Sweep(Tasks):
    """Tasks, each labelled with the lowest level that was right in most of its repeats.

    `accuracy` and `cost` have a row for each task and a column for each level, averaged over the repeats.
    A task with a run missing is not `finished`: it has no label, and stays out of the comparisons.
    """

    def __init__(
        self,
        tasks: Iterable[Task],
        runs: Iterable[Run],
        *,
        repeats: int,
        model: str,
        unit: str,
        scripted: bool,
        stopped: str = "",
    ) -> None:
        tasks = list(tasks)
        self.runs = tuple(runs)
        self.repeats, self.model, self.unit = repeats, model, unit
        self.scripted, self.stopped = scripted, stopped
        totals = np.zeros((len(tasks), len(LABELS), 3))
        for run in self.runs:
            totals[run.task, RANKS[run.level]] += (1, run.correct, run.cost)
        self.finished = done = (totals[..., 0] == repeats).all(axis=1)
        self.accuracy: Floats = totals[..., 1] / repeats
        self.cost: Floats = totals[..., 2] / repeats
        solved = (self.accuracy > 0.5) & self.finished[:, None]
        measured = Measurements(done, self.cost[done], self.accuracy[done], unit, scripted)
        self.measured = measured if done.any() else None
        self.unfinished = int((~self.finished).sum())
        self.unsolved = int((self.finished & ~solved.any(axis=1)).sum())
        labels = (LABELS[levels.argmax()] if levels.any() else None for levels in solved)
        super().__init__(
            (replace(task, label=label) for task, label in zip(tasks, labels, strict=True)),
            f"a scripted sweep of {model}" if scripted else f"a sweep of {model}",
        )

    def __repr__(self) -> str:
        lines = [
            self.summary(),
            f"{count(self.repeats, 'run')} at each level; "
            f"{self.unsolved:,} unsolved, {self.unfinished:,} unfinished. {self.stopped}".rstrip(),
        ]
        if data := self.measured:
            means = zip(LABELS, data.accuracy.mean(0), data.cost.mean(0), strict=True)
            rows = [[f"always {level}", f"{right:.0%}", data.show_cost(cost)] for level, right, cost in means]
            lines.append(table([["", "right", "cost"], *rows]))
        return "\n".join(lines)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        router: Router | None = None,
        title: str | None = None,
        language: str = "en",
    ) -> "Axes":
        """Cost against accuracy, with this router, or the default one, as a point."""
        from ..charts import TradeoffChart

        router = router or Router()
        scores = formula.score(router.weights, self.features(router))
        return TradeoffChart.plot(Routing(router, self, scores, self.measured), ax, title, language)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a .json file with every run. Another suffix gets the labelled tasks alone."""
        path = user_path(path)
        if path.suffix.lower() != ".json":
            super().save(path, overwrite=overwrite)
            return
        content = {
            VERSION_KEY: _VERSION,
            **{name: getattr(self, name) for name in ("repeats", "model", "unit", "scripted", "stopped")},
            "tasks": [asdict(task) for task in self],
            "runs": [asdict(run) for run in self.runs],
        }
        write_bytes(path, json_bytes(content), overwrite=overwrite)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        path = user_path(path)
        return cls.from_saved(parse_json(read_text(path, "utf-8"), path), path)

    @classmethod
    def from_saved(cls, content: Any, path: Path) -> Self:
        if not isinstance(content, Mapping) or VERSION_KEY not in content:
            raise InputError("bad-file", f"{path.name} is not a saved sweep.", "Write one with Sweep.save.")
        if (version := content[VERSION_KEY]) != _VERSION:
            raise InputError(
                "newer-version",
                f"{path.name} is a version {version!r} sweep, not {_VERSION}.",
                "Upgrade dsh-notebook.",
            )
        try:
            tasks = [Task(**task) for task in content["tasks"]]
            runs = [Run(**run) for run in content["runs"]]
            repeats, scripted = int(content["repeats"]), bool(content["scripted"])
            sound = (
                repeats > 0
                and all(isinstance(task.text, str) and task.label in RANKS for task in tasks)
                and all(run.task >= 0 and run.correct in (0, 1) and 0 <= run.cost < math.inf for run in runs)
            )
            if sound:
                words = {name: str(content[name]) for name in ("model", "unit", "stopped")}
                sweep = cls(tasks, runs, repeats=repeats, scripted=scripted, **words)
                Tasks.__init__(sweep, tasks, sweep.name)  # the saved labels may be a person's corrections
                return sweep
        except (LookupError, TypeError, ValueError, OverflowError):
            pass
        raise InputError(
            "bad-file", f"{path.name} is a damaged sweep.", "Run the sweep again; stored replies are free."
        )
