"""How a router does on a set of tasks."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..effort import formula
from ..effort.router import Router
from ..errors import InputError
from ..text.plain import table
from .measured import Sweep
from .task import LABELS, RANKS, UNLABELLED, Floats, Integers, Label, Tasks
from .tasks import load_tasks
from .tradeoff import Tradeoff, tradeoff_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BINS = 50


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


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A router's scores on some tasks, and what follows from them."""

    router: Router
    tasks: Tasks
    scores: Floats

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
    def _confusion(self) -> Confusion:
        return Confusion.of(self.tasks.ranks, self.routed)

    @property
    def confusion(self) -> Integers:
        """Counts of the labelled tasks: a row for each label and a column for each level."""
        return self._confusion.counts

    @property
    def labelled(self) -> int:
        return int(self.confusion.sum())

    @property
    def balanced_accuracy(self) -> float | None:
        """The share routed as labelled, averaged over the labels that occur."""
        return self._confusion.balanced_accuracy

    @property
    def max_to_low(self) -> float | None:
        """The share of the tasks labelled max that are sent to low."""
        return self._confusion.max_to_low

    @property
    def histogram(self) -> Integers:
        """Counts in `BINS` equal bins of score: a row each for low, high, max and unlabelled."""
        bins = np.minimum((self.scores * BINS).astype(np.intp), BINS - 1)
        return _cross_count(self.tasks.ranks, bins, BINS)

    @cached_property
    def tradeoff(self) -> Tradeoff | None:
        """Measured cost against accuracy, where the tasks come from a sweep."""
        if isinstance(self.tasks, Sweep) and self.tasks.finished.any():
            return tradeoff_of(self.tasks, self.scores, self.routed)
        return None

    @property
    def measured_accuracy(self) -> float | None:
        """In a sweep, the share of right answers at the levels that this router picks."""
        return self.tradeoff.router.accuracy if self.tradeoff else None

    @property
    def saving(self) -> float | None:
        """In a sweep, the share of the cost of always max that this router saves."""
        most = self.tradeoff.always["max"].cost if self.tradeoff else 0
        return 1 - self.tradeoff.router.cost / most if self.tradeoff and most else None

    def misroutes(self, limit: int | None = None) -> list[int]:
        """The positions of the misrouted tasks, furthest from their label's band first."""
        labels = self.tasks.ranks
        wrong = np.flatnonzero((labels != self.routed) & (labels != UNLABELLED))
        edges = np.array([0, self.router.low_threshold, self.router.high_threshold, 1])
        labels, scores = labels[wrong], self.scores[wrong]
        distance = np.maximum(edges[labels] - scores, scores - edges[labels + 1])
        return _largest(wrong, distance + abs(labels - self.routed[wrong]), limit)

    def changes(self, earlier: "Evaluation", limit: int | None = None) -> list[int]:
        """The positions of the tasks whose level differs from an earlier one, the latest to cross first."""
        moved = np.flatnonzero(self.routed != earlier.routed)
        return _largest(moved, -self._margins(self.scores[moved]), limit)

    def borderline(self, limit: int | None = None) -> list[int]:
        """The positions of the tasks, nearest to a threshold first."""
        return _largest(np.arange(len(self.tasks)), -self._margins(self.scores), limit)

    def _margins(self, scores: Floats) -> Floats:
        return np.minimum(abs(scores - self.router.low_threshold), abs(scores - self.router.high_threshold))

    def plot(self, ax: "Axes | None" = None, *, title: str | None = None, language: str = "en") -> "Axes":
        """The scores by label, with the three bands and their shares. `language` is "en" or "zh"."""
        from .charts import ScoreChart

        return ScoreChart.plot(self, ax, title, language)

    def plot_confusion(
        self, ax: "Axes | None" = None, *, title: str | None = None, language: str = "en"
    ) -> "Axes":
        from .charts import ConfusionChart

        if not self.labelled:
            raise InputError(
                "bad-value", "A confusion matrix needs labels.", "Add a label column, or use plot()."
            )
        return ConfusionChart.plot(self, ax, title, language)

    def plot_tradeoff(
        self, ax: "Axes | None" = None, *, title: str | None = None, language: str = "en"
    ) -> "Axes":
        from .charts import TradeoffChart

        if not self.tradeoff:
            raise InputError(
                "bad-value", "Cost against accuracy needs measured tasks.", "Evaluate a finished sweep."
            )
        return TradeoffChart.plot(self, ax, title, language)

    def __repr__(self) -> str:
        rows = [["sent to " + ", ".join(LABELS), ", ".join(f"{share:.0%}" for share in self.shares.values())]]
        if self.labelled:
            rows.append(["balanced accuracy", percent(self.balanced_accuracy)])
            rows.append(["max sent to low", percent(self.max_to_low)])
        if measured := self.tradeoff:
            rows.append(["right answers", percent(self.measured_accuracy)])
            rows.append(["cost", measured.sweep.show_cost(measured.router.cost)])
            rows.append(["saved against always max", percent(self.saving)])
        return f"{self.tasks.summary()}\n{table(rows)}"


def _largest(positions: Integers, keys: Floats, limit: int | None) -> list[int]:
    """The first of a stable sort, without sorting the rest."""
    if limit is not None and 0 < limit < len(keys):
        cut = np.partition(keys, -limit)[-limit]
        kept = np.concatenate([np.flatnonzero(keys > cut), np.flatnonzero(keys == cut)[:limit]])
        positions, keys = positions[kept], keys[kept]
    return [int(position) for position in positions[np.argsort(-keys, kind="stable")[:limit]]]


def evaluate(router: Router, tasks: Any = None) -> Evaluation:
    """Score `tasks`, which is anything that `load_tasks` reads. Loaded tasks keep their features."""
    if not isinstance(router, Router):
        raise InputError(
            "bad-value",
            f"evaluate got a {type(router).__name__} as its router.",
            "Call evaluate(router, tasks).",
        )
    tasks = load_tasks(tasks)
    return Evaluation(router, tasks, formula.score(router.weights, tasks.features(router)))
