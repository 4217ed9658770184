"""The results of a sweep: tasks labelled by what was measured, and their file."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress, count
from numbers import Real
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from ..config.packages import import_package
from ..display.report import Report, Reported
from ..effort import formula
from ..effort.decision import Level, levels_in_order
from ..effort.router import Router
from ..errors import InputError, Note
from ..files.disk import json_bytes, write_bytes
from ..stats import proportion
from ..text.files import user_path
from ..text.language import sentences, tr, tr_noop, tr_plural
from .metrics import Scored
from .tasks.dataset import LABELS, RANKS, Label, Task, Tasks
from .tradeoff import TIE, Measurements

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

VERSION_KEY = "dsh_notebook_sweep"
_VERSION = 3


@dataclass(frozen=True, slots=True)
class Run:
    """One graded reply. `task` is the task's position, and `cost` is in the sweep's `unit`.

    `correct` runs from 0 to 1. `tokens` counts what the model wrote, with its reasoning, where that is known.
    A judge gives two `verdicts`: with this answer before high's, and after it. `correct` is then their mean,
    or the user's own verdict if they have `voted`.
    """

    task: int
    level: Level
    correct: float
    cost: float
    text: str
    tokens: int | None = None
    truncated: bool = False
    seconds: float | None = None
    reasoning: str = ""
    verdicts: tuple[float, ...] = ()
    voted: bool = False


def _with_repeats(runs: Iterable[Run]) -> list[tuple[Run, int]]:
    counters: dict[tuple[int, Level], Iterator[int]] = defaultdict(count)
    return [(run, next(counters[run.task, run.level])) for run in runs]


def rivals(runs: Iterable[Run]) -> dict[int, tuple[Run, Run]]:
    """By its position, each run that is not at high, with the same repeat of its task at high."""
    numbered = _with_repeats(runs)
    high = {(run.task, repeat): run for run, repeat in numbered if run.level == "high"}
    return {
        i: (run, high[run.task, repeat]) for i, (run, repeat) in enumerate(numbered) if run.level != "high"
    }


class Sweep(Reported, Tasks):
    """Tasks, each labelled with the lowest level that was right in most of its repeats. Off counts as low.

    `accuracy` and `cost` have a row for each task and a column for each of `levels`, averaged over the
    repeats. A task with a run missing is not `finished`: it has no label, and stays out of the comparisons.
    `judge` names the model that compared each answer with high's, if one did. Then "right" is "no worse".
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
        judge: str = "",
        keep_labels: bool = False,
    ) -> None:
        tasks = list(tasks)
        self.runs, self.levels, self.judge = tuple(runs), levels_in_order(levels), judge
        self.repeats, self.model, self.unit, self.scripted = repeats, model, unit, scripted
        self.stopped = stopped if isinstance(stopped, Note) else Note("stopped" if stopped else "", stopped)
        labels = self._add_up(len(tasks))
        if not keep_labels:
            tasks = [replace(task, label=label) for task, label in zip(tasks, labels, strict=True)]
        name = tr_noop("a scripted sweep of {model}") if scripted else tr_noop("a sweep of {model}")
        super().__init__(tasks, partial(tr, name, model=model))

    def _add_up(self, tasks: int) -> list[Label | None]:
        """Work out the figures from the runs, and return the label that they give each task."""
        totals = np.zeros((tasks, len(self.levels), 4))
        for run in self.runs:
            seconds = math.nan if run.seconds is None else run.seconds
            totals[run.task, self.levels.index(run.level)] += (1, run.correct, run.cost, seconds)
        self.finished = done = (totals[..., 0] == self.repeats).all(axis=1)
        self.accuracy, self.cost, self.seconds = np.moveaxis(totals[..., 1:], -1, 0) / self.repeats
        figures = self.cost[done], self.accuracy[done], self.unit, self.scripted, bool(self.judge)
        self.measured = Measurements(self.levels, done, *figures) if done.any() else None
        solved = (self.accuracy >= TIE if self.judge else self.accuracy > 0.5) & done[:, None]
        self.unfinished = int((~done).sum())
        self.unsolved = int((done & ~solved.any(axis=1)).sum())
        lowest = (next(compress(self.levels, row), None) for row in solved)
        return ["low" if level == "off" else level for level in lowest]

    def pairs(self) -> dict[int, tuple[Run, Run]]:
        """The `rivals` that the judge saw."""
        return {i: pair for i, pair in rivals(self.runs).items() if pair[0].verdicts} if self.judge else {}

    def vote(self, position: int, verdict: float) -> None:
        """Replace the judge's verdict on a run: 1 if its answer beats high's, 0.5 for a tie, or 0."""
        run = replace(self.runs[position], correct=verdict, voted=True)
        self.runs = (*self.runs[:position], run, *self.runs[position + 1 :])
        relabelled = self.relabel(run.task, self._add_up(len(self))[run.task])
        self._tasks, self.ranks = relabelled._tasks, relabelled.ranks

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
        size = round(share * len(prompts)) if isinstance(share, Real) and 0 < share < 1 else 0
        if not 0 < size < len(prompts):
            cause = tr("A share of {share} would leave one part with no tasks.", share=repr(share))
            raise InputError("bad-value", cause, tr("Give a share between 0 and 1, or measure more tasks."))
        first = {prompts[i] for i in np.random.default_rng(seed).permutation(len(prompts))[:size]}
        in_first = np.array([task.prompt in first for task in self])
        return self.take(np.flatnonzero(in_first)), self.take(np.flatnonzero(~in_first))

    def report(self) -> Report:
        counts = tr_plural(
            "{n:,} run at each level; {unsolved:,} unsolved, {unfinished:,} unfinished.",
            "{n:,} runs at each level; {unsolved:,} unsolved, {unfinished:,} unfinished.",
            self.repeats,
            unsolved=self.unsolved,
            unfinished=self.unfinished,
        )
        cut = sum(run.truncated for run in self.runs)
        return Report(
            self.summary(),
            sentences([counts, self.stopped]).rstrip(),
            self.measured.rows() if self.measured else "",
            tr("Replies that ran out of tokens, and so count as wrong: {n:,}.", n=cut) if cut else "",
            self.judge_record(),
        )

    def judge_record(self) -> str:
        """How far the judge can be trusted: its leaning to order and length, and its agreement with you."""
        pairs = self.pairs().values()
        if not pairs:
            return ""
        flipped = fmean(len(set(run.verdicts)) > 1 for run, _ in pairs)
        longer_won = [
            (verdict > TIE) == (len(run.text) > len(high.text))
            for run, high in pairs
            for verdict in run.verdicts
            if verdict != TIE and len(run.text) != len(high.text)
        ]
        agreed = [np.sign(fmean(r.verdicts) - TIE) == np.sign(r.correct - TIE) for r, _ in pairs if r.voted]
        order = tr("The order of the two answers changed the verdict of {judge} in {share:.0%} of the pairs.")
        said = [order.format(judge=self.judge, share=flipped)]
        if longer_won:
            said.append(
                tr("Where it had a winner, the longer answer won {share:.0%}.", share=fmean(longer_won))
            )
        if agreed:
            votes = tr("It agreed with you on {agreed:,} of {n:,} ({value:.0%}, {low:.0%} to {high:.0%}).")
            share = proportion(sum(agreed), len(agreed))
            said.append(votes.format(agreed=sum(agreed), n=len(agreed), **share._asdict()))
        return sentences(said)

    def to_frame(self) -> "DataFrame":
        """A row for each run, with its task, its verdict, its cost and the reply."""
        rows = []
        for run, repeat in _with_repeats(self.runs):
            task = self[run.task]
            outcome = run.correct, run.cost, self.unit, run.tokens, run.truncated, self.scripted, run.text
            judged = (*(run.verdicts or (None, None)), run.voted) if self.judge else ()
            rows.append((run.task, task.text, task.answer, run.level, repeat, *outcome, run.seconds, *judged))
        names = "task text answer level repeat correct cost unit tokens truncated scripted reply seconds"
        names += " shown_first shown_second voted" if self.judge else ""
        frame: DataFrame = import_package("pandas").DataFrame(rows, columns=names.split())
        return frame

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

        if not self.measured:
            raise InputError(
                "not-measured", tr("This chart needs measured tasks."), tr("Use a finished sweep.")
            )
        router = router or Router()
        scores = formula.score(router.weights, self.features(router))
        return TradeoffChart.plot(Scored(router, self, scores, self.measured), ax, title, language)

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
            for name in ("levels", "repeats", "model", "unit", "scripted", "stopped", "judge")
        }

    @classmethod
    def from_saved(cls, content: Any, path: Path) -> Self:
        if not isinstance(content, Mapping) or VERSION_KEY not in content:
            cause = tr("{name} is not a saved sweep.", name=path.name)
            raise InputError("bad-file", cause, tr("Write one with Sweep.save."))
        if (version := content[VERSION_KEY]) not in (1, 2, _VERSION):
            cause = tr("{name} is a version {version} sweep.", name=path.name, version=repr(version))
            raise InputError("newer-version", cause, tr("Upgrade dsh-notebook."))
        with suppress(LookupError, TypeError, ValueError, OverflowError):
            tasks = [
                Task(**{**task, "earlier": tuple(map(tuple, task.get("earlier", ())))})
                for task in content["tasks"]
            ]
            runs = [Run(**{**run, "verdicts": tuple(run.get("verdicts", ()))}) for run in content["runs"]]
            settings: dict[str, Any] = {name: str(content[name]) for name in ("model", "unit", "stopped")}
            if version > 1 and (kind := settings["stopped"]):  # Version 1 holds a sentence.
                settings["stopped"] = Note(kind, tr("This sweep stopped early ({kind}).", kind=kind))
            settings |= {"repeats": int(content["repeats"]), "scripted": bool(content["scripted"])}
            settings["levels"] = LABELS if version == 1 else content["levels"]
            settings["judge"] = str(content["judge"]) if version > 2 else ""
            if (
                settings["repeats"] > 0
                and len(set(settings["levels"])) > 1
                and all(isinstance(task.text + task.system, str) and task.label in RANKS for task in tasks)
                and all(run.task >= 0 and 0 <= run.correct <= 1 and 0 <= run.cost < math.inf for run in runs)
            ):
                sweep = cls(tasks, runs, keep_labels=True, **settings)  # they may be a person's corrections
                sweep.judge_record()  # It reads every verdict, and the run that each was set against.
                return sweep
        cause = tr("{name} is a damaged sweep.", name=path.name)
        raise InputError("bad-file", cause, tr("Run the sweep again; stored replies are free."))
