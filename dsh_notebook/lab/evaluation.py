"""`evaluate`: a router on some tasks, with the tasks worth a look and the charts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ..display.report import Report, Reported
from ..effort import formula
from ..effort.router import Router
from ..errors import InputError
from ..text.language import tr
from .loading import LoadOptions, TaskSource, load_tasks
from .metrics import Scored, percent, show_shares
from .sweeps import Sweep
from .tasks.dataset import UNLABELLED, Floats, Integers

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Evaluation(Scored, Reported):
    """The methods that draw import the charts, so that the figures alone never load matplotlib."""

    def misroutes(self, limit: int | None = None) -> list[int]:
        """The positions of the misrouted tasks, furthest from their label's band first."""
        labels = self.tasks.ranks
        wrong = np.flatnonzero((labels != self.routed) & (labels != UNLABELLED))
        labels, scores, edges = labels[wrong], self.scores[wrong], self.edges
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

    def plot(
        self, ax: "Axes | None" = None, *, title: str | None = None, language: str | None = None
    ) -> "Axes":
        """The scores by label, with the three bands and their shares. `language` is "en" or "zh"."""
        from .charts import ScoreChart

        return ScoreChart.plot(self, ax, title, language)

    def plot_confusion(
        self, ax: "Axes | None" = None, *, title: str | None = None, language: str | None = None
    ) -> "Axes":
        if not self.labelled:
            cause = tr("A confusion matrix needs labels.")
            raise InputError("no-labels", cause, tr("Add a label column, or use plot()."))
        from .charts import ConfusionChart

        return ConfusionChart.plot(self, ax, title, language)

    def plot_tradeoff(
        self, ax: "Axes | None" = None, *, title: str | None = None, language: str | None = None
    ) -> "Axes":
        from .charts import TradeoffChart

        return TradeoffChart.plot(self, ax, title, language)

    def report(self) -> Report:
        tradeoff = self.tradeoff
        shares: Mapping[Any, float] = tradeoff.shares if tradeoff else self.shares
        rows = [["", tr("this router")], [tr("sent to"), show_shares(shares)]]
        if self.labelled:
            rows.append([tr("balanced accuracy"), percent(self.balanced_accuracy)])
            rows.append([tr("max sent to low"), percent(self.max_to_low)])
        if tradeoff:
            rows.append([tradeoff.measured.quality, percent(self.measured_accuracy)])
            rows.append([tr("cost"), tradeoff.measured.show_cost(tradeoff.router.cost)])
        seen = tr("The router was fitted on {n:,} of these tasks, so the figures flatter it.", n=self.seen)
        remarks = tradeoff.bargain if tradeoff else "", seen if self.seen else ""
        return Report(self.tasks.summary(), self.tasks.reading, rows, *remarks)


def _largest(positions: Integers, keys: Floats, limit: int | None) -> list[int]:
    """The first of a stable sort, without sorting the rest."""
    if limit is not None and 0 < limit < len(keys):
        cut = np.partition(keys, -limit)[-limit]
        kept = np.concatenate([np.flatnonzero(keys > cut), np.flatnonzero(keys == cut)[:limit]])
        positions, keys = positions[kept], keys[kept]
    return [int(position) for position in positions[np.argsort(-keys, kind="stable")[:limit]]]


def evaluate(router: Router, tasks: TaskSource = None, **options: Unpack[LoadOptions]) -> Evaluation:
    """Score `tasks`, which is anything that `load_tasks` reads with `options`. Nothing is sent.

    >>> dsh.evaluate(dsh.Router(), [("Debug the deadlock", "max")]).balanced_accuracy
    1.0
    """
    if not isinstance(router, Router):
        cause = tr("evaluate got a {type} as its router.", type=type(router).__name__)
        raise InputError("bad-type", cause, tr("Call evaluate(router, tasks)."))
    tasks = load_tasks(tasks, **options)
    measured = tasks.measured if isinstance(tasks, Sweep) else None
    return Evaluation(router, tasks, formula.score(router.weights, tasks.features(router)), measured)
