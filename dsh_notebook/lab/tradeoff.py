"""What a router would have cost, and how often it would have been right, on a sweep's measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..display.report import Rows
from ..effort.decision import LEVELS, Level, nearest_level
from ..effort.router import Router
from ..errors import Note
from ..text.language import sentences, tr, tr_plural
from .tasks.dataset import Floats, Integers

# Sums in a different order differ in their last digits, which must not tell equal outcomes apart.
ROUNDING = 1e-9
# What a fit aims for by default: from a graded sweep, from a judged one, and from labels.
MAX_LOSS, JUDGED_LOSS, UNDER_COST = 0.01, 0.03, 1.5
# What a judge's verdict on an answer counts for, against high's answer.
LOSS, TIE, WIN = 0.0, 0.5, 1.0


class Point(NamedTuple):
    """The mean cost of a task, and the share of right answers."""

    cost: float
    accuracy: float


@dataclass(frozen=True, eq=False)
class Measurements:
    """`cost` and `accuracy` have a row for each `finished` task of a sweep, and a column for each level.

    Where the sweep was `judged`, accuracy is how often an answer was preferred to high's, with a tie as half.
    """

    levels: tuple[Level, ...]
    finished: NDArray[np.bool_]
    cost: Floats
    accuracy: Floats
    unit: str
    scripted: bool
    judged: bool = False

    @cached_property
    def always(self) -> dict[Level, Point]:
        """How each fixed level did."""
        return {level: self.point(column) for column, level in enumerate(self.levels)}

    def point(self, columns: Integers | int) -> Point:
        """The outcome of sending each task to the level in this column."""
        rows = np.arange(len(self.cost))
        return Point(float(self.cost[rows, columns].mean()), float(self.accuracy[rows, columns].mean()))

    def shares(self, columns: Integers) -> dict[Level, float]:
        return {level: float((columns == column).mean()) for column, level in enumerate(self.levels)}

    def columns_of(self, ranks: Integers) -> Integers:
        """The column for each place in `LEVELS`. The nearest measured level stands in for a missing one."""
        return np.array([self.levels.index(nearest_level(level, self.levels)) for level in LEVELS])[ranks]

    def baseline(self, accuracy: float) -> Level:
        """The cheapest fixed level that is this accurate, or else the most accurate. A judge's is high."""
        if self.judged:
            return "high"
        needed = min(accuracy, max(point.accuracy for point in self.always.values())) - ROUNDING
        enough = [level for level, point in self.always.items() if point.accuracy >= needed]
        return min(enough, key=lambda level: self.always[level].cost)

    def bargain(self, point: Point, beats_mix: bool) -> str:
        """What a router saves and what it loses for that, in one sentence, so that neither stands alone."""
        level = self.baseline(point.accuracy)
        usual = self.always[level]
        gain = 100 * (point.accuracy - usual.accuracy)
        outcome = tr("gains {n:.1f} points", n=gain) if gain > 0.05 else tr("loses {n:z.1f} points", n=-gain)
        cost = more_or_less(saving(point.cost, usual.cost))
        said = tr(
            "Against always {level}, it {outcome} and costs {cost}.", level=level, outcome=outcome, cost=cost
        )
        return said if beats_mix else sentences([said, tr("It is no better than a random mix of levels.")])

    @property
    def usual_loss(self) -> float:
        return JUDGED_LOSS if self.judged else MAX_LOSS

    @property
    def quality(self) -> str:
        """What `accuracy` is called."""
        return tr("preferred to high") if self.judged else tr("right answers")

    @property
    def notes(self) -> list[Note]:
        notes = []
        if n := int((~self.finished).sum()):
            cause = tr_plural("{n:,} unfinished task is left out.", "{n:,} unfinished tasks are left out.", n)
            notes.append(Note("unfinished", cause, tr("Run the same sweep again to finish it.")))
        if self.scripted:
            notes.append(Note("scripted", tr("These replies were scripted, and are not a real model's.")))
        return notes

    def rows(self, *others: tuple[str, Point]) -> Rows:
        """A table of the fixed levels, and then these."""
        points = [*((tr("always {level}", level=name), each) for name, each in self.always.items()), *others]
        rows = [[name, f"{point.accuracy:.1%}", self.amount(point.cost)] for name, point in points]
        return [["", self.quality, self.cost_scale[1]], *rows]

    @property
    def cost_scale(self) -> tuple[int, str]:
        """What turns a task's mean cost into a readable number, and that number's unit."""
        if self.unit == "tokens":
            return 1, tr("tokens / task")
        return 1000, tr("{currency} / 1,000 tasks", currency=self.unit)

    def amount(self, mean: float) -> str:
        scaled = mean * self.cost_scale[0]
        return f"{scaled:,.0f}" if abs(scaled) >= 100 else f"{scaled:.3g}"


def saving(cost: Any, usual: Any) -> Any:
    """The share of the `usual` cost that is saved, for numbers or arrays. Nothing is saved of nothing."""
    return (usual - cost) / np.where(usual > 0, usual, np.inf)


def more_or_less(saved: float) -> str:
    words = tr("{share:.0%} more") if saved < 0 else tr("{share:.0%} less")
    return words.format(share=abs(saved))


def ranks_of(router: Router, scores: Floats) -> Integers:
    """The place in `LEVELS` of the level that each score gets, as a first request."""
    ranks = np.array([LEVELS.index(level) for level in router.bands])
    return ranks[np.searchsorted(list(router.bands.values()), scores, side="right") - 1]


def adjusted(router: Router, **changes: object) -> Router:
    """A tuned copy: no longer named after its file, and with `off_threshold` kept under `low_threshold`."""
    low = changes.get("low_threshold", router.low_threshold)
    off = changes.get("off_threshold", router.off_threshold)
    if isinstance(off, float) and isinstance(low, int | float):
        changes["off_threshold"] = min(off, low)
    return router.replace(name="", **changes)


def with_cuts(router: Router, levels: Sequence[Level], cuts: Sequence[float]) -> Router:
    """A copy that picks only `levels`, and moves from each to the next at these scores."""
    starts = dict(zip(levels, (0.0, *map(float, cuts)), strict=True))
    high = starts.get("max", 1.0)
    low = starts.get("high", high)
    off = starts.get("low", low) if "off" in levels else None
    return adjusted(router, levels=levels, off_threshold=off, low_threshold=low, high_threshold=high)


class Cuts:
    """Every way to share the scale from 0 to 1 among some levels. `scores` has a row of cuts for each way."""

    def __init__(self, levels: int) -> None:
        steps = 100 if levels < len(LEVELS) else 50  # three cuts in hundredths would make a slider lag
        self.grid = np.arange(steps + 1) / steps
        self._places = np.array(list(combinations_with_replacement(range(steps + 1), levels - 1)), np.intp)
        self.scores = self.grid[self._places]

    def means(self, scores: Floats, values: Floats) -> Floats:
        """For each way, the mean over tasks of `values[task, the level that its score gets]`."""
        bins = np.searchsorted(self.grid, scores, side="right")
        below = np.array([np.bincount(bins, column, len(self.grid) + 1).cumsum() for column in values.T])
        # Start with every task at the top level. Each cut then moves the tasks below it one level down.
        moves = (step[places] for step, places in zip(-np.diff(below, axis=0), self._places.T, strict=True))
        means: Floats = sum(moves, np.full(len(self.scores), below[-1, -1])) / len(scores)
        return means.round(12)


cuts_among = cache(Cuts)


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """A router on a sweep. `scores` are those of the finished tasks."""

    measured: Measurements
    of: Router
    scores: Floats

    @cached_property
    def columns(self) -> Integers:
        return self.measured.columns_of(ranks_of(self.of, self.scores))

    @cached_property
    def router(self) -> Point:
        """Where the router stands."""
        return self.measured.point(self.columns)

    @property
    def shares(self) -> dict[Level, float]:
        """The share of the tasks that go to each measured level."""
        return self.measured.shares(self.columns)

    @property
    def baseline(self) -> Level:
        """The fixed level that `saving` is counted against."""
        return self.measured.baseline(self.router.accuracy)

    @property
    def saving(self) -> float:
        """The share of the baseline's cost that the router saves, which is negative if it costs more."""
        return float(saving(self.router.cost, self.measured.always[self.baseline].cost))

    @property
    def bargain(self) -> str:
        """A slider cannot wait for a bootstrap, so beating the mix here takes two standard errors."""
        data = self.measured
        mixed = random_mix(data.cost.mean(axis=0), data.accuracy.mean(axis=0), np.array(self.router.cost))
        gains = data.accuracy[np.arange(len(self.columns)), self.columns] - data.accuracy.mean(axis=1)
        noise = 2 * gains.std() / len(gains) ** 0.5 + ROUNDING
        return data.bargain(self.router, bool(self.router.accuracy - mixed > noise))

    @cached_property
    def frontier(self) -> Floats:
        """The thresholds that no others beat, cheapest first: rows of cost, accuracy, and then the cuts."""
        cuts = cuts_among(len(self.measured.levels))
        costs = cuts.means(self.scores, self.measured.cost)
        rights = cuts.means(self.scores, self.measured.accuracy)
        order = np.lexsort((-rights, costs))
        best = order[np.diff(np.maximum.accumulate(rights[order]), prepend=-1) > 0]
        return np.column_stack([costs[best], rights[best], cuts.scores[best]])

    def router_at(self, row: int) -> Router:
        """The router with the thresholds in this row of `frontier`."""
        return with_cuts(self.of, self.measured.levels, self.frontier[row, 2:].tolist())

    def cheapest_within(self, max_loss: float) -> int:
        """The first row of `frontier` that loses at most this share of the best level's right answers."""
        needed = (1 - max_loss) * self.measured.always[self.measured.baseline(1)].accuracy
        return min(int(np.searchsorted(self.frontier[:, 1], needed - ROUNDING)), len(self.frontier) - 1)


def random_mix(costs: Floats, accuracies: Floats, budget: Floats) -> Floats:
    """The best accuracy that `budget` buys when each task's level is drawn by lot.

    `costs` and `accuracies` have a row for each fixed level. A budget under the cheapest buys the cheapest.
    """
    budget = np.maximum(budget, costs.min(axis=0))
    best = np.zeros(np.shape(budget))
    for cheap, dear in np.ndindex(len(costs), len(costs)):
        gap = costs[dear] - costs[cheap]
        share = np.clip((budget - costs[cheap]) / np.where(gap > 0, gap, np.inf), 0, 1)
        mixed = accuracies[cheap] + share * (accuracies[dear] - accuracies[cheap])
        best = np.where(costs[cheap] <= budget * (1 + ROUNDING), np.maximum(best, mixed), best)
    return best
