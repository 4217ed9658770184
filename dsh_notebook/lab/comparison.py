"""`compare`: routers beside the fixed levels and a random mix, with intervals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from ..config.packages import import_package
from ..display.palette import LEVEL_COLOURS
from ..display.report import Report, Reported, Rows
from ..effort.decision import LEVELS, Level, nearest_level
from ..effort.router import Router
from ..errors import InputError, Note
from ..stats import Estimate, paired_bootstrap, proportion
from ..text.language import speaking, tr, tr_noop, tr_plural
from ..text.plain import one_line
from .loading import TaskSource, load_tasks
from .metrics import count_seen, show_shares
from .sweeps import Sweep
from .tasks.dataset import Floats, Task
from .tradeoff import ROUNDING, TIE, Measurements, Point, random_mix, saving

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

MIX = "random"
_SEEN = "†"
_MARKERS = "Ds^vPX*"
_OUR_NAMES = {
    "shipped": tr_noop("shipped router"),
    "current": tr_noop("current router"),
    "fitted": tr_noop("fitted router"),
}


@dataclass(frozen=True)
class Contender:
    """How one fixed level or one router did. `cost` is the mean for a task, in the sweep's unit.

    `gain` is the accuracy over each fixed level, and over a "random" mix of them at the same cost.
    `saving` is the share of each fixed level's cost that is saved, and `waiting` that of its time, where
    that is known. `baseline` is the cheapest level that is as accurate, or high under a judge. `seen` counts
    the tasks that the router was fitted on, and `unmeasured` has its levels that the sweep lacks.
    """

    name: str
    is_router: bool
    accuracy: Estimate
    cost: Estimate
    gain: dict[str, Estimate]
    saving: dict[Level, Estimate]
    waiting: dict[Level, Estimate]
    baseline: Level
    shares: dict[Level, float]
    seen: int
    unmeasured: list[Level]

    @property
    def saved(self) -> Estimate:
        return self.saving[self.baseline]

    @property
    def label(self) -> str:
        name = _shown_name(self.name) if self.is_router else tr("always {level}", level=self.name)
        return f"{name} {_SEEN}" if self.seen else name


@dataclass(frozen=True, repr=False)
class Comparison(Reported):
    """A `Contender` for each of the fixed `levels` and each of the `routers`, by name."""

    levels: dict[Level, Contender]
    routers: dict[str, Contender]
    measured: Measurements

    @property
    def notes(self) -> list[Note]:
        """What to bear in mind, in the language of the moment."""
        notes = []
        for result in self.routers.values():
            router = _shown_name(result.name)
            if result.seen:
                cause = tr("† {router} was fitted on {seen:,} of these tasks, so its figures flatter it.")
                advice = tr("Fit on one part of sweep.split(), and compare on the other.")
                notes.append(Note("fitted-on", cause.format(router=router, seen=result.seen), advice))
            for level in result.unmeasured:
                cause = tr("{router} picks {level}, which was not measured, so {nearest} stands in for it.")
                nearest = nearest_level(level, self.measured.levels)
                notes.append(Note("not-measured", cause.format(router=router, level=level, nearest=nearest)))
        return notes + self.measured.notes

    def report(self) -> Report:
        heading = tr_plural(
            "{n:,} measured task, with 95% intervals.",
            "{n:,} measured tasks, with 95% intervals.",
            len(self.measured.cost),
        )
        differences = (part for result in self.routers.values() for part in self._differences(result))
        return Report(heading, self.rows, *differences, *self.notes)

    @property
    def rows(self) -> Rows:
        data = self.measured
        rows = [["", tr("{name}, %", name=data.quality), data.cost_scale[1], tr("sent to")]]
        for each in self.results:
            figures = each.accuracy.show(lambda share: f"{100 * share:.1f}"), each.cost.show(data.amount)
            rows.append([each.label, *figures, show_shares(each.shares) if each.is_router else ""])
        return rows

    @property
    def results(self) -> list[Contender]:
        return [*self.levels.values(), *self.routers.values()]

    def _differences(self, result: Contender) -> tuple[Rows, str]:
        rows = [[tr("{router} against", router=result.label), tr("points gained"), tr("cost saved, %")]]
        for level, fixed in self.levels.items():
            rows.append([fixed.label, show_change(result.gain[level]), show_change(result.saving[level])])
        rows.append([tr("a random mix"), show_change(result.gain[MIX]), tr("the same cost")])
        point = Point(result.cost.value, result.accuracy.value)
        return rows, self.measured.bargain(point, result.gain[MIX].low > ROUNDING)

    def to_frame(self) -> "DataFrame":
        """A row for each fixed level and router. Each figure has its interval in `_ci_low` and `_ci_high`."""
        rows, data = [], self.measured
        of_sweep = {"tasks": len(data.cost), "unit": data.unit, "scripted": data.scripted}
        for result in self.results:
            figures = {"accuracy": result.accuracy, "cost": result.cost, "saved": result.saved}
            figures["gained"] = result.gain[result.baseline]
            figures |= {f"gain_vs_{name}": gain for name, gain in result.gain.items()}
            figures |= {f"saved_vs_{level}": each for level, each in result.saving.items()}
            figures |= {f"waiting_saved_vs_{level}": each for level, each in result.waiting.items()}
            row: dict[str, Any] = {"kind": "router" if result.is_router else "fixed"}
            for name, (value, low, high) in figures.items():
                row |= {name: value, f"{name}_ci_low": low, f"{name}_ci_high": high}
            row |= {f"share_{level}": share for level, share in result.shares.items()}
            rows.append(row | {"saved_against": result.baseline, "fitted_on": result.seen} | of_sweep)
        names = [*(f"always {level}" for level in self.levels), *self.routers]
        frame: DataFrame = import_package("pandas").DataFrame(rows, index=names)
        return frame

    def plot(
        self, ax: "Axes | None" = None, *, title: str | None = None, language: str | None = None
    ) -> "Axes":
        """Accuracy against cost, with intervals, in your own matplotlib style."""
        from .charts import INK, ROUTER_COLOURS, Lettering, cost_axes, new_axes

        ax, lettering, data = ax or new_axes((6.4, 3.4)), Lettering(language), self.measured
        looks = chain(
            ((LEVEL_COLOURS[level], "o") for level in self.levels),
            zip(cycle(ROUTER_COLOURS), cycle(_MARKERS)),
        )
        handles: list[Any] = []
        for result, (colour, marker) in zip(self.results, looks, strict=False):
            x, y = np.array(result.cost) * data.cost_scale[0], np.array(result.accuracy)
            bars = {"xerr": abs(x[1:, None] - x[0]), "yerr": abs(y[1:, None] - y[0]), "elinewidth": 0.8}
            fill = "white" if result.seen else colour
            handles.append(ax.errorbar(x[0], y[0], fmt=marker, color=colour, mfc=fill, **bars))
        costs, accuracies = np.array(sorted(data.always.values())).T
        mixed = random_mix(costs[:, None], accuracies[:, None], costs)
        handles += ax.plot(costs * data.cost_scale[0], mixed, "--", color=INK, linewidth=1, zorder=1)
        ax.set_xlim(left=0)
        ax.spines[["top", "right"]].set_visible(False)
        if title:
            ax.set_title(lettering.drawable(title), **lettering.style)
        with speaking(lettering.language):
            cost_axes(ax, data, lettering.style)
            remarks = [tr("bars: 95% intervals, n = {n:,}", n=len(data.cost))]
            if any(result.seen for result in self.results):
                remarks.append(tr("† on tasks that it was fitted to"))
            if data.scripted:
                remarks.append(tr("scripted replies, not a real model"))
            # A name that no installed font can draw gives way to the router's number.
            numbered = enumerate(self.results, 1 - len(self.levels))
            names = [*(lettering.drawable(each.label) or str(n) for n, each in numbered), tr("a random mix")]
        place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1.02, 0.5), "alignment": "left"}
        legend = ax.legend(handles, [""] * len(handles), frameon=False, fontsize="small", **place)
        legend.set_title("\n".join(remarks))
        legend.get_title().set(size="x-small", **lettering.style)
        # Named afterwards, since matplotlib would leave out a name that starts with "_".
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, **lettering.style)
        return ax


def compare(sweep: TaskSource, routers: Mapping[str, Router] | Router | None = None) -> Comparison:
    """Set routers beside each fixed level and a random mix of levels, on what a sweep measured.

    `sweep` is the result of `dsh.sweep`, or its file. `routers` gives each router a name, and is the shipped
    one by default. Nothing is sent: a router gets the runs that were measured at the levels it picks.

    >>> results = dsh.sweep([("What is 12 + 30?", None, 42)], progress=False, quiet=True)
    >>> dsh.compare(results, {"mine": dsh.Router()}).routers["mine"].accuracy.value
    1.0
    """
    named = _by_name(routers)
    tasks = load_tasks(sweep)
    if not isinstance(tasks, Sweep) or tasks.measured is None:
        cause = tr("compare needs tasks that were measured at every level.")
        raise InputError("not-measured", cause, tr("Pass the result of a finished dsh.sweep."))
    finished = list(compress(tasks, tasks.finished))
    picks = {name: Picks.of(router, finished) for name, router in named.items()}
    return compare_picks(tasks, tasks.measured, picks)


@dataclass(frozen=True)
class Picks:
    """A router's level for each finished task. Its intervals are stretched to hold those of `also`."""

    levels: list[Level]
    also: list[Level] | None = None
    seen: int = 0

    @classmethod
    def of(cls, router: Router, tasks: Sequence[Task]) -> "Picks":
        return cls([router.route(**task.signals).level for task in tasks], seen=count_seen(router, tasks))


def compare_picks(sweep: Sweep, data: Measurements, routers: Mapping[str, Picks]) -> Comparison:
    fixed, size = len(data.levels), len(data.cost)
    contenders = [*((level, Picks([level] * size)) for level in data.levels), *routers.items()]
    both = [(picks.levels, picks.also or picks.levels) for _, picks in contenders]
    columns = data.columns_of(np.vectorize(LEVELS.index)(both))
    # A task with a time missing adds nothing to any level's total.
    seconds = sweep.seconds[data.finished]
    seconds = np.where(np.isnan(seconds).any(axis=1, keepdims=True), 0, seconds)
    outcomes = np.stack([each[np.arange(size), columns] for each in (data.cost, data.accuracy, seconds)])
    # In the means, the first index is the cost, accuracy or time, and the second is the contender.
    bootstrap = paired_bootstrap(np.moveaxis(outcomes, -1, 0))

    def estimate(i: int, statistic: Callable[[Floats, Floats], Floats]) -> Estimate:
        """`statistic` takes the means of contender i, and those of the fixed levels."""
        own = bootstrap(lambda means: statistic(means[:, i, 0], means[:, :fixed, 0]))
        also = bootstrap(lambda means: statistic(means[:, i, 1], means[:, :fixed, 0]))
        return _stretched(own, also.low, also.high)

    def against_each(i: int, row: int, change: Callable[[Floats, Floats], Floats]) -> dict[Any, Estimate]:
        def against(j: int) -> Estimate:
            return estimate(i, lambda mine, levels: change(mine[row], levels[row, j]))

        return {level: against(j) for j, level in enumerate(data.levels)}

    def result(i: int, name: str, picks: Picks) -> Contender:
        gain = against_each(i, 1, np.subtract)
        gain[MIX] = bootstrap(
            lambda means: (
                means[1, i, 0] - random_mix(means[0, :fixed, 0], means[1, :fixed, 0], means[0, i, 0])
            )
        )
        accuracy = proportion(float(outcomes[1, i, 0].sum()), size)
        if data.judged:
            # Where all are ties a bootstrap has no width, yet three in so many new tasks could still differ.
            value, least = gain["high"].value, 3 * TIE / size * (set(picks.levels) != {"high"})
            gain["high"] = _stretched(gain["high"], max(value - least, -TIE), min(value + least, TIE))
            accuracy = Estimate(*(TIE + each for each in gain["high"]))
        savings = against_each(i, 0, saving), against_each(i, 2, saving) if seconds.any() else {}
        figures = accuracy, estimate(i, lambda mine, _: mine[0]), gain, *savings
        baseline, shares = data.baseline(accuracy.value), data.shares(columns[i, 0])
        unmeasured = [level for level in LEVELS if level in picks.levels and level not in data.levels]
        return Contender(name, i >= fixed, *figures, baseline, shares, picks.seen, unmeasured)

    results = [result(i, *contender) for i, contender in enumerate(contenders)]
    levels, named = zip(data.levels, results, strict=False), zip(routers, results[fixed:], strict=True)
    return Comparison(dict(levels), dict(named), data)


def _stretched(estimate: Estimate, low: float, high: float) -> Estimate:
    return Estimate(estimate.value, min(estimate.low, low), max(estimate.high, high))


def _by_name(routers: Mapping[str, Router] | Router | None) -> dict[str, Router]:
    if routers is None:
        return {"shipped": Router()}
    if isinstance(routers, Router):
        return {routers.name or "router": routers}
    if not isinstance(routers, Mapping) or not all(isinstance(each, Router) for each in routers.values()):
        cause = tr("compare needs routers by name.")
        raise InputError("bad-type", cause, tr("Give a dict, as in {example}.", example='{"mine": router}'))
    return {str(name): router for name, router in routers.items()}


def _shown_name(router: str) -> str:
    return tr(_OUR_NAMES[router]) if router in _OUR_NAMES else one_line(router, 40)


def show_change(estimate: Estimate) -> str:
    return estimate.show(lambda share: f"{100 * share:+z.1f}")
