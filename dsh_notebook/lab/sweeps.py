"""The results of a sweep: tasks labelled by what was measured, and their file."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from ..effort import formula
from ..effort.decision import Level, levels_in_order
from ..effort.router import Router
from ..errors import InputError, Note
from ..text.files import user_path
from ..text.language import sentences, tr, tr_noop, tr_plural
from ..text.plain import table
from .metrics import Routing
from .tasks.dataset import LABELS, RANKS, Floats, Label, Task, Tasks
from .tasks.disk import json_bytes, parse_json, read_text, write_bytes
from .tradeoff import Measurements

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

VERSION_KEY = "dsh_notebook_sweep"
_VERSION = 2


@dataclass(frozen=True, slots=True)
class Run:
    """One graded reply. `task` is the task's position, and `cost` is in the sweep's `unit`.

    `tokens` counts what the model wrote, with its reasoning, where that is known.
    """

    task: int
    level: Level
    correct: bool
    cost: float
    text: str
    tokens: int | None = None
    truncated: bool = False


class Sweep(Tasks):
    """Tasks, each labelled with the lowest level that was right in most of its repeats. Off counts as low.

    `accuracy` and `cost` have a row for each task and a column for each of `levels`, averaged over the
    repeats. A task with a run missing is not `finished`: it has no label, and stays out of the comparisons.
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
        levels: Sequence[Level] = LABELS,
        keep_labels: bool = False,
    ) -> None:
        tasks = list(tasks)
        self.runs, self.levels = tuple(runs), levels_in_order(levels)
        self.repeats, self.model, self.unit, self.scripted = repeats, model, unit, scripted
        self.stopped = stopped if isinstance(stopped, Note) else Note("stopped" if stopped else "", stopped)
        totals = np.zeros((len(tasks), len(self.levels), 3))
        for run in self.runs:
            totals[run.task, self.levels.index(run.level)] += (1, run.correct, run.cost)
        self.finished = done = (totals[..., 0] == repeats).all(axis=1)
        self.accuracy: Floats = totals[..., 1] / repeats
        self.cost: Floats = totals[..., 2] / repeats
        measured = Measurements(self.levels, done, self.cost[done], self.accuracy[done], unit, scripted)
        self.measured = measured if done.any() else None
        solved = (self.accuracy > 0.5) & done[:, None]
        self.unfinished = int((~done).sum())
        self.unsolved = int((done & ~solved.any(axis=1)).sum())
        if not keep_labels:
            tasks = [replace(task, label=self._label(row)) for task, row in zip(tasks, solved, strict=True)]
        name = tr_noop("a scripted sweep of {model}") if scripted else tr_noop("a sweep of {model}")
        super().__init__(tasks, partial(tr, name, model=model))

    def _label(self, solved: Iterable[bool]) -> Label | None:
        lowest = next(compress(self.levels, solved), None)
        return "low" if lowest == "off" else lowest

    @overload
    def __getitem__(self, index: int) -> Task: ...
    @overload
    def __getitem__(self, index: slice) -> "Sweep": ...
    def __getitem__(self, index: int | slice) -> "Task | Sweep":
        return self.take(range(len(self))[index]) if isinstance(index, slice) else super().__getitem__(index)

    def take(self, positions: Iterable[int]) -> "Sweep":
        """The tasks at these positions, with their measurements."""
        runs_of: list[list[Run]] = [[] for _ in self]
        for run in self.runs:
            runs_of[run.task].append(run)
        chosen = list(positions)
        runs = [replace(run, task=new) for new, old in enumerate(chosen) for run in runs_of[old]]
        return Sweep((self[old] for old in chosen), runs, keep_labels=True, **self._settings())

    def split(self, share: float = 0.5, *, seed: int = 0) -> "tuple[Sweep, Sweep]":
        """A random `share` of the tasks to fit on, and the rest. Copies of a task stay together."""
        prompts = list(dict.fromkeys(task.prompt for task in self))
        if not (
            isinstance(share, Real)
            and 0 < share < 1
            and 0 < (size := round(share * len(prompts))) < len(prompts)
        ):
            cause = tr("A share of {share} would leave one part with no tasks.", share=repr(share))
            raise InputError("bad-value", cause, tr("Give a share between 0 and 1, or measure more tasks."))
        first = {prompts[i] for i in np.random.default_rng(seed).permutation(len(prompts))[:size]}
        in_first = np.array([task.prompt in first for task in self])
        return self.take(np.flatnonzero(in_first)), self.take(np.flatnonzero(~in_first))

    def __repr__(self) -> str:
        counts = tr_plural(
            "{n:,} run at each level; {unsolved:,} unsolved, {unfinished:,} unfinished.",
            "{n:,} runs at each level; {unsolved:,} unsolved, {unfinished:,} unfinished.",
            self.repeats,
            unsolved=self.unsolved,
            unfinished=self.unfinished,
        )
        lines = [self.summary(), sentences([counts, self.stopped]).rstrip()]
        if data := self.measured:
            rows = [
                [tr("always {level}", level=level), f"{point.accuracy:.0%}", data.show_cost(point.cost)]
                for level, point in data.always.items()
            ]
            lines.append(table([["", tr("right"), tr("cost")], *rows]))
        if cut := sum(run.truncated for run in self.runs):
            lines.append(tr("Replies that ran out of tokens, and so count as wrong: {n:,}.", n=cut))
        return "\n".join(lines)

    def to_frame(self) -> "DataFrame":
        """A row for each run, with its task, its verdict, its cost and the reply."""
        seen: Counter[tuple[int, Level]] = Counter()
        rows = []
        for run in self.runs:
            task, repeat = self[run.task], seen[run.task, run.level]
            seen[run.task, run.level] += 1
            outcome = run.correct, run.cost, self.unit, run.tokens, run.truncated, self.scripted, run.text
            rows.append((run.task, task.text, task.answer, run.level, repeat, *outcome))
        names = "task text answer level repeat correct cost unit tokens truncated scripted reply"
        return data_frame(rows, columns=names.split())

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        router: Router | None = None,
        title: str | None = None,
        language: str | None = None,
    ) -> "Axes":
        """Cost against accuracy, with this router, or the default one, as a point."""
        from .charts import TradeoffChart

        router = router or Router()
        scores = formula.score(router.weights, self.features(router))
        return TradeoffChart.plot(Routing(router, self, scores, self.measured), ax, title, language)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a .json file with every run. Another suffix gets the labelled tasks alone."""
        path = user_path(path)
        if path.suffix.lower() != ".json":
            super().save(path, overwrite=overwrite)
            return
        lists = {"tasks": [asdict(task) for task in self], "runs": [asdict(run) for run in self.runs]}
        settings = self._settings() | {"stopped": self.stopped.kind}  # Its words follow the language.
        write_bytes(path, json_bytes({VERSION_KEY: _VERSION, **settings, **lists}), overwrite=overwrite)

    def _settings(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("levels", "repeats", "model", "unit", "scripted", "stopped")
        }

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        path = user_path(path)
        return cls.from_saved(parse_json(read_text(path, "utf-8"), path), path)

    @classmethod
    def from_saved(cls, content: Any, path: Path) -> Self:
        if not isinstance(content, Mapping) or VERSION_KEY not in content:
            cause = tr("{name} is not a saved sweep.", name=path.name)
            raise InputError("bad-file", cause, tr("Write one with Sweep.save."))
        if (version := content[VERSION_KEY]) not in (1, _VERSION):
            cause = tr("{name} is a version {version} sweep.", name=path.name, version=repr(version))
            raise InputError("newer-version", cause, tr("Upgrade dsh-notebook."))
        with suppress(LookupError, TypeError, ValueError, OverflowError):
            tasks = [Task(**task) for task in content["tasks"]]
            runs = [Run(**run) for run in content["runs"]]
            settings: dict[str, Any] = {name: str(content[name]) for name in ("model", "unit", "stopped")}
            if version > 1 and (kind := settings["stopped"]):  # Version 1 holds a sentence.
                settings["stopped"] = Note(kind, tr("This sweep stopped early ({kind}).", kind=kind))
            settings |= {"repeats": int(content["repeats"]), "scripted": bool(content["scripted"])}
            settings["levels"] = LABELS if version == 1 else content["levels"]
            if (
                settings["repeats"] > 0
                and len(set(settings["levels"])) > 1
                and all(isinstance(task.text, str) and task.label in RANKS for task in tasks)
                and all(run.task >= 0 and run.correct in (0, 1) and 0 <= run.cost < math.inf for run in runs)
            ):
                return cls(tasks, runs, keep_labels=True, **settings)  # they may be a person's corrections
        cause = tr("{name} is a damaged sweep.", name=path.name)
        raise InputError("bad-file", cause, tr("Run the sweep again; stored replies are free."))


def data_frame(rows: Sequence[Any], **options: Any) -> "DataFrame":
    try:
        import pandas
    except ImportError:
        raise InputError(
            "missing-package", tr("to_frame needs pandas."), tr("Run `pip install pandas`.")
        ) from None
    return pandas.DataFrame(rows, **options)
