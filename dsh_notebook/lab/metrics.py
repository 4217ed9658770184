"""The figures of a router on some tasks: against their labels, and against what a sweep measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..effort.router import Router
from .tasks.dataset import LABELS, RANKS, UNLABELLED, Floats, Integers, Label, Tasks

BINS = 50
THRESHOLDS = np.arange(101) / 100
LOWS, HIGHS = np.triu_indices(len(THRESHOLDS))


def route_scores(router: Router, scores: Floats) -> Integers:
    """The rank of each score's level. `off` counts as low."""
    routed: Integers = (scores >= router.low_threshold).astype(np.intp) + (scores >= router.high_threshold)
    return routed


@dataclass(frozen=True, eq=False)
class Confusion:
    """`counts[label, level]`, with both in the order low, high, max. A figure is None without its labels."""

    counts: Integers

    @classmethod
    def of(cls, labels: Integers, routed: Integers) -> "Confusion":
        return cls(_cross_count(labels, routed, len(LABELS))[:UNLABELLED])

    @property
    def rates(self) -> Floats:
        """For each label that occurs, the share of its tasks sent to each level; zeros for the others."""
        rates: Floats = self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        return rates

    @property
    def balanced_accuracy(self) -> float | None:
        return self.mean_of(np.eye(len(LABELS)))

    @property
    def max_to_low(self) -> float | None:
        return float(self.rates[RANKS["max"], RANKS["low"]]) if self.counts[RANKS["max"]].any() else None

    def mean_of(self, values: Floats) -> float | None:
        """The mean of `values[label, level]` over the tasks, with each label counting equally."""
        present = self.counts.any(axis=1).sum()
        return float((self.rates * values).sum() / present) if present else None


def _cross_count(labels: Integers, columns: Integers, width: int) -> Integers:
    return np.bincount(labels * width + columns, minlength=len(RANKS) * width).reshape(-1, width)


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


@dataclass(frozen=True, eq=False)
class Measurements:
    """A row for each of a sweep's `finished` tasks, and a column for each level."""

    finished: NDArray[np.bool_]
    cost: Floats
    accuracy: Floats
    unit: str
    scripted: bool

    def show_cost(self, mean: float) -> str:
        """A mean cost in the unit that the charts use."""
        scale, unit = self.cost_scale
        amount = mean * scale
        return f"{amount:,.0f} {unit}" if amount >= 100 else f"{amount:.3g} {unit}"

    @property
    def cost_scale(self) -> tuple[int, str]:
        return (1, "tokens / task") if self.unit == "tokens" else (1000, f"{self.unit} / 1,000 tasks")


class Point(NamedTuple):
    """The mean cost of a task, and the share of right answers."""

    cost: float
    accuracy: float


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """`frontier` has a row of cost, accuracy, low and high threshold for each pair that no other beats."""

    measured: Measurements
    always: dict[Label, Point]
    router: Point
    frontier: Floats


def totals_over_thresholds(scores: Floats, values: Floats) -> Floats:
    """For each pair in `LOWS` and `HIGHS`, the sum over tasks of `values[task, level it is sent to]`."""
    bins = np.searchsorted(THRESHOLDS, scores, side="right")
    low, high, top = (np.bincount(bins, column, len(THRESHOLDS) + 1).cumsum() for column in values.T)
    totals: Floats = low[LOWS] + high[HIGHS] - high[LOWS] + top[-1] - top[HIGHS]
    return totals


def tradeoff_of(measured: Measurements, scores: Floats, routed: Integers) -> Tradeoff:
    scores, routed = scores[measured.finished], routed[measured.finished]
    cost, right = measured.cost, measured.accuracy
    tasks = np.arange(len(scores))

    def point(levels: Integers | int) -> Point:
        return Point(float(cost[tasks, levels].mean()), float(right[tasks, levels].mean()))

    # Rounded, or the noise of summing would tell equal outcomes apart.
    costs, rights = ((totals_over_thresholds(scores, v) / len(tasks)).round(12) for v in (cost, right))
    order = np.lexsort((-rights, costs))
    best = order[np.diff(np.maximum.accumulate(rights[order]), prepend=-1) > 0]
    frontier = np.column_stack([costs[best], rights[best], THRESHOLDS[LOWS[best]], THRESHOLDS[HIGHS[best]]])
    return Tradeoff(
        measured, {level: point(rank) for rank, level in enumerate(LABELS)}, point(routed), frontier
    )


@dataclass(frozen=True, eq=False, repr=False)
class Routing:
    """A router's scores on some tasks, and what follows from them."""

    router: Router
    tasks: Tasks
    scores: Floats
    measured: Measurements | None = None

    @cached_property
    def routed(self) -> Integers:
        """Each task's level, as its place in low, high, max."""
        return route_scores(self.router, self.scores)

    @property
    def levels(self) -> list[Label]:
        return [LABELS[rank] for rank in self.routed]

    @cached_property
    def shares(self) -> dict[Label, float]:
        """The share of the tasks sent to each level."""
        counts = np.bincount(self.routed, minlength=len(LABELS))
        return dict(zip(LABELS, (counts / len(self.tasks)).tolist(), strict=True))

    @cached_property
    def confusion(self) -> Integers:
        """Counts of the labelled tasks: a row for each label and a column for each level."""
        return Confusion.of(self.tasks.ranks, self.routed).counts

    @property
    def labelled(self) -> int:
        return int(self.confusion.sum())

    @property
    def balanced_accuracy(self) -> float | None:
        """The share routed as labelled, averaged over the labels that occur."""
        return Confusion(self.confusion).balanced_accuracy

    @property
    def max_to_low(self) -> float | None:
        """The share of the tasks labelled max that are sent to low."""
        return Confusion(self.confusion).max_to_low

    @property
    def histogram(self) -> Integers:
        """Counts in `BINS` equal bins of score: a row each for low, high, max and unlabelled."""
        bins = np.minimum((self.scores * BINS).astype(np.intp), BINS - 1)
        return _cross_count(self.tasks.ranks, bins, BINS)

    @cached_property
    def tradeoff(self) -> Tradeoff | None:
        """Measured cost against accuracy, where the tasks come from a sweep."""
        return tradeoff_of(self.measured, self.scores, self.routed) if self.measured else None

    @property
    def measured_accuracy(self) -> float | None:
        """In a sweep, the share of right answers at the levels that this router picks."""
        return self.tradeoff.router.accuracy if self.tradeoff else None

    @property
    def saving(self) -> float | None:
        """In a sweep, the share of the cost of always max that this router saves."""
        most = self.tradeoff.always["max"].cost if self.tradeoff else 0
        return 1 - self.tradeoff.router.cost / most if self.tradeoff and most else None
