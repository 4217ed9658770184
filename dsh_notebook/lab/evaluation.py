"""`evaluate`: a router on some tasks, with the tasks worth a look and the charts."""

from typing import TYPE_CHECKING

import numpy as np

from ..effort import formula
from ..effort.router import Router
from ..errors import InputError
from ..text.plain import table
from .measure.results import Sweep
from .metrics import Routing, percent
from .tasks.dataset import LABELS, UNLABELLED, Floats, Integers
from .tasks.loading import TaskSource, load_tasks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Evaluation(Routing):
    """The methods that draw import the charts, so that the figures alone never load matplotlib."""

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
        if not self.labelled:
            raise InputError(
                "no-labels", "A confusion matrix needs labels.", "Add a label column, or use plot()."
            )
        from .charts import ConfusionChart

        return ConfusionChart.plot(self, ax, title, language)

    def plot_tradeoff(
        self, ax: "Axes | None" = None, *, title: str | None = None, language: str = "en"
    ) -> "Axes":
        from .charts import TradeoffChart

        return TradeoffChart.plot(self, ax, title, language)

    def __repr__(self) -> str:
        rows = [["sent to " + ", ".join(LABELS), ", ".join(f"{share:.0%}" for share in self.shares.values())]]
        if self.labelled:
            rows.append(["balanced accuracy", percent(self.balanced_accuracy)])
            rows.append(["max sent to low", percent(self.max_to_low)])
        if tradeoff := self.tradeoff:
            rows.append(["right answers", percent(self.measured_accuracy)])
            rows.append(["cost", tradeoff.measured.show_cost(tradeoff.router.cost)])
            rows.append(["saved against always max", percent(self.saving)])
        return f"{self.tasks.summary()}\n{table(rows)}"


def _largest(positions: Integers, keys: Floats, limit: int | None) -> list[int]:
    """The first of a stable sort, without sorting the rest."""
    if limit is not None and 0 < limit < len(keys):
        cut = np.partition(keys, -limit)[-limit]
        kept = np.concatenate([np.flatnonzero(keys > cut), np.flatnonzero(keys == cut)[:limit]])
        positions, keys = positions[kept], keys[kept]
    return [int(position) for position in positions[np.argsort(-keys, kind="stable")[:limit]]]


def evaluate(router: Router, tasks: TaskSource = None) -> Evaluation:
    """Score `tasks`, which is anything that `load_tasks` reads. Loaded tasks keep their features."""
    if not isinstance(router, Router):
        raise InputError(
            "bad-value",
            f"evaluate got a {type(router).__name__} as its router.",
            "Call evaluate(router, tasks).",
        )
    tasks = load_tasks(tasks)
    measured = tasks.measured if isinstance(tasks, Sweep) else None
    return Evaluation(router, tasks, formula.score(router.weights, tasks.features(router)), measured)
