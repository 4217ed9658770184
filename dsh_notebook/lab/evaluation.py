"""`evaluate`: a router on some tasks, against their labels and against what a sweep measured."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from ..display.report import Report, Reported, percent
from ..effort import formula
from ..effort.decision import nearest_level
from ..effort.router import Router
from ..errors import InputError
from ..text.language import tr
from .loading import LoadOptions, TaskSource, load_tasks
from .metrics import Scored, show_shares
from .sweeps import Sweep
from .tasks.dataset import UNLABELLED

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Headline(NamedTuple):
    """A share, and the direction in which it improves: 1, -1, or 0 for neither."""

    share: float | None
    better: int


class Evaluation(Scored, Reported):
    """What `evaluate` returns. Only drawing loads matplotlib."""

    def misroutes(self, limit: int | None = None) -> list[int]:
        """The positions of the misrouted tasks, furthest from their label's band first."""
        labels = self.tasks.ranks
        wrong = np.flatnonzero((labels != self.routed) & (labels != UNLABELLED))
        labels, scores, edges = labels[wrong], self.scores[wrong], self.edges
        distance = np.maximum(edges[labels] - scores, scores - edges[labels + 1])
        worst_first = np.argsort(-distance - abs(labels - self.routed[wrong]), kind="stable")
        positions: list[int] = wrong[worst_first[:limit]].tolist()
        return positions

    def headlines(self) -> dict[str, Headline]:
        """The figures that these tasks allow, by name."""
        figures = {}
        if tradeoff := self.tradeoff:
            figures[tradeoff.measured.quality] = Headline(tradeoff.router.accuracy, 1)
            figures[tr("saved vs always {level}", level=tradeoff.baseline)] = Headline(tradeoff.saving, 1)
        if self.labelled:
            figures[tr("balanced accuracy")] = Headline(self.balanced_accuracy, 1)
            figures[tr("max sent to low")] = Headline(self.max_to_low, -1)
        return figures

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

    def report(self) -> Report:
        tradeoff = self.tradeoff
        shares: Mapping[Any, float] = tradeoff.shares if tradeoff else self.shares
        rows = [["", tr("this router")], [tr("sent to"), show_shares(shares)]]
        rows += [[name, percent(each.share)] for name, each in self.headlines().items()]
        return Report(self.tasks.summary(), self.tasks.reading, rows, *self.remarks(self.seen))

    def remarks(self, seen: int) -> Iterator[str]:
        """What to know before believing the figures. A slider cannot wait for `seen` to be counted again."""
        if tradeoff := self.tradeoff:
            yield tradeoff.bargain
            yield from tradeoff.measured.notes
            for level in self.router.bands:
                if (other := nearest_level(level, tradeoff.measured.levels)) != level:
                    yield tr("{level} was not measured, so it counts as {other}.", level=level, other=other)
        if len(self.router.levels) == 1:
            yield tr(
                "This router always picks {level}, whatever its sliders say.", level=self.router.levels[0]
            )
        elif seen:
            yield tr("The router was fitted on {n:,} of these tasks, so the figures flatter it.", n=seen)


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
