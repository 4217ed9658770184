"""Levels against labels, and how shares are written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ..effort.decision import Level
from ..effort.router import Router
from ..effort.workload import fingerprint
from ..text.language import clauses
from .tasks.dataset import LABELS, RANKS, UNLABELLED, Floats, Integers, Task
from .tradeoff import ranks_of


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
