"""What a router would have cost, and how often it would have been right, on a sweep's measurements."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .measured import Sweep
from .task import LABELS, Floats, Integers, Label

THRESHOLDS = np.arange(101) / 100
LOWS, HIGHS = np.triu_indices(len(THRESHOLDS))


class Point(NamedTuple):
    """The mean cost of a task, and the share of right answers."""

    cost: float
    accuracy: float


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """`frontier` has a row of cost, accuracy, low and high threshold for each pair that no other beats."""

    sweep: Sweep
    always: dict[Label, Point]
    router: Point
    frontier: Floats


def totals_over_thresholds(scores: Floats, values: Floats) -> Floats:
    """For each pair in `LOWS` and `HIGHS`, the sum over tasks of `values[task, level it is sent to]`."""
    bins = np.searchsorted(THRESHOLDS, scores, side="right")
    low, high, top = (np.bincount(bins, column, len(THRESHOLDS) + 1).cumsum() for column in values.T)
    totals: Floats = low[LOWS] + high[HIGHS] - high[LOWS] + top[-1] - top[HIGHS]
    return totals


def tradeoff_of(sweep: Sweep, scores: Floats, routed: Integers) -> Tradeoff:
    scores, routed = scores[sweep.finished], routed[sweep.finished]
    cost, right = sweep.cost[sweep.finished], sweep.accuracy[sweep.finished]
    tasks = np.arange(len(scores))

    def point(levels: Integers | int) -> Point:
        return Point(float(cost[tasks, levels].mean()), float(right[tasks, levels].mean()))

    # Rounded, or the noise of summing would tell equal outcomes apart.
    costs, rights = ((totals_over_thresholds(scores, v) / len(tasks)).round(12) for v in (cost, right))
    order = np.lexsort((-rights, costs))
    best = order[np.diff(np.maximum.accumulate(rights[order]), prepend=-1) > 0]
    frontier = np.column_stack([costs[best], rights[best], THRESHOLDS[LOWS[best]], THRESHOLDS[HIGHS[best]]])
    return Tradeoff(sweep, {level: point(rank) for rank, level in enumerate(LABELS)}, point(routed), frontier)
