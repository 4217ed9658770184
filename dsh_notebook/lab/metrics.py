"""The figures of a router on some tasks: against their labels, and against what a sweep measured."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..effort.decision import Level
from ..effort.router import Router
from ..effort.workload import fingerprint
from ..text.language import clauses
from .tasks.dataset import LABELS, RANKS, UNLABELLED, Floats, Integers, Label, Task, Tasks
from .tradeoff import Measurements, Tradeoff, ranks_of


def route_scores(router: Router, scores: Floats) -> Integers:
    """The rank of each score's level. `off` counts as low."""
    return np.maximum(ranks_of(router, scores) - 1, 0)


@dataclass(frozen=True, eq=False)
class Confusion:
    """`counts[label, level]`, with both in the order low, high, max. A figure is None without its labels."""

    counts: Integers

    @classmethod
    def of(cls, labels: Integers, routed: Integers) -> "Confusion":
        return cls(cross_count(labels, routed, len(LABELS))[:UNLABELLED])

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


def cross_count(labels: Integers, columns: Integers, width: int) -> Integers:
    return np.bincount(labels * width + columns, minlength=len(RANKS) * width).reshape(-1, width)


def show_shares(shares: Mapping[Level, float]) -> str:
    return clauses(f"{level} {share:.0%}" for level, share in shares.items() if share)


def count_seen(router: Router, tasks: Iterable[Task]) -> int:
    """How many of these tasks the router was fitted on."""
    fitted_on = router.workload.fitted_on
    return sum(fingerprint(task.prompt) in fitted_on for task in tasks) if fitted_on else 0


@dataclass(frozen=True, eq=False, repr=False)
class Scored:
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
    def edges(self) -> Floats:
        """Where the bands of low, high and max start, and 1. A band that the router never picks is empty."""
        bands = self.router.bands
        top = bands.get("max", 1.0)
        return np.array([0, bands.get("high", top), top, 1])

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

    @cached_property
    def tradeoff(self) -> Tradeoff | None:
        """Measured cost against accuracy, where the tasks come from a sweep."""
        data = self.measured
        return Tradeoff(data, self.router, self.scores[data.finished]) if data else None

    @cached_property
    def seen(self) -> int:
        """How many of the tasks the router was fitted on. Figures from those flatter it."""
        return count_seen(self.router, self.tasks)
