"""`compare`: routers beside the fixed levels and a random mix, with intervals."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, count, cycle, islice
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
from .tasks.dataset import Floats
from .tradeoff import ROUNDING, TIE, Measurements, Point, random_mix, saving

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_MIX = "random"
_SEEN = "†"
_MARKERS = "Ds^vPX*"
_OUR_NAMES = {
    "shipped": tr_noop("shipped router"),
    "current": tr_noop("current router"),
    "fitted": tr_noop("fitted router"),
}


@dataclass(frozen=True)
class Result:
    """How one fixed level or one router did. `cost` is the mean for a task, in the sweep's unit.

    `gain` is the accuracy over each fixed level, and over a "random" mix of them at the same cost.
    `saving` is the share of each fixed level's cost that is saved, and `waiting` that of its time, where
    that is known. `baseline` is the cheapest level that is as accurate, or high under a judge. `seen` counts
    the tasks that the router was fitted on.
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

    @property
    def saved(self) -> Estimate:
        return self.saving[self.baseline]

    @property
    def beats_mix(self) -> bool:
        return self.gain[_MIX].low > ROUNDING

    @property
    def label(self) -> str:
        name = tr(_OUR_NAMES[self.name]) if self.name in _OUR_NAMES else one_line(self.name, 40)
        name = name if self.is_router else tr("always {level}", level=self.name)
        return f"{name} {_SEEN}" if self.seen else name


@dataclass(frozen=True, repr=False)
class Comparison(Reported):
    """A `Result` for each of the fixed `levels` and each of the `routers`, by name."""

    levels: dict[Level, Result]
    routers: dict[str, Result]
    measured: Measurements
    _write_notes: Callable[[], Iterator[Note]]

    @property
    def notes(self) -> list[Note]:
        """What to bear in mind, in the language of the moment."""
        return list(self._write_notes())

    def report(self) -> Report:
        data = self.measured
        rows = [["", tr("{name}, %", name=data.quality), data.cost_scale[1], tr("sent to")]]
        for result in self.results:
            shares = show_shares(result.shares) if result.is_router else ""
            rows.append(
                [
                    result.label,
                    with_interval(result.accuracy, points),
                    with_interval(result.cost, data.amount),
                    shares,
                ]
            )
        heading = tr_plural(
            "{n:,} measured task, with 95% intervals.",
            "{n:,} measured tasks, with 95% intervals.",
            len(data.cost),
        )
        differences = (part for result in self.routers.values() for part in self._differences(result))
        return Report(heading, rows, *differences, *self.notes)

    @property
    def results(self) -> list[Result]:
        return [*self.levels.values(), *self.routers.values()]

    def _differences(self, result: Result) -> tuple[Rows, str]:
        rows = [[tr("{router} against", router=result.label), tr("points gained"), tr("cost saved, %")]]
        for level, fixed in self.levels.items():
            rows.append(
                [
                    fixed.label,
                    with_interval(result.gain[level], signed),
                    with_interval(result.saving[level], signed),
                ]
            )
        rows.append([tr("a random mix"), with_interval(result.gain[_MIX], signed), tr("the same cost")])
        point = Point(result.cost.value, result.accuracy.value)
        return rows, self.measured.bargain(point, result.beats_mix)

    def to_frame(self) -> "DataFrame":
        """A row for each fixed level and router. Each figure has its interval in `_ci_low` and `_ci_high`."""
        rows = []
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
            row |= {
                "saved_against": result.baseline,
                "tasks": len(self.measured.cost),
                "fitted_on": result.seen,
            }
            rows.append(row | {"unit": self.measured.unit, "scripted": self.measured.scripted})
        names = [*(f"always {level}" for level in self.levels), *self.routers]
        frame: DataFrame = import_package("pandas").DataFrame(rows, index=names)
        return frame

    def plot(
        self, ax: "Axes | None" = None, *, title: str | None = None, language: str | None = None
    ) -> "Axes":
        """Accuracy against cost, with intervals, in your own matplotlib style."""
        from .charts import Lettering, new_axes

        lettering = Lettering(language)
        with speaking(lettering.language):
            ax = ax or new_axes((6.4, 3.4))
            style: dict[str, Any] = {"family": lettering.families, "parse_math": False, "usetex": False}
            handles = self._draw(ax)
            ax.set_xlabel(tr("cost, {unit}", unit=self.measured.cost_scale[1]), **style)
            ax.set_ylabel(self.measured.quality, **style)
            if title:
                ax.set_title(lettering.drawable(title), **style)
            remarks = [tr("bars: 95% intervals, n = {n:,}", n=len(self.measured.cost))]
            if any(result.seen for result in self.routers.values()):
                remarks.append(tr("† on tasks that it was fitted to"))
            if self.measured.scripted:
                remarks.append(tr("scripted replies, not a real model"))
            # A name that no installed font can draw gives way to the router's number.
            names = [result.label for result in self.levels.values()]
            names += [
                lettering.drawable(each.label) or str(n) for n, each in enumerate(self.routers.values(), 1)
            ]
            looks: dict[str, Any] = {
                "frameon": False,
                "fontsize": "small",
                "title_fontsize": "x-small",
                "alignment": "left",
            }
            looks |= {"loc": "center left", "bbox_to_anchor": (1.02, 0.5)}
            legend = ax.legend(handles, [""] * len(handles), title="\n".join(remarks), **looks)
            # Named afterwards, since matplotlib would leave out a name that starts with "_".
            for text, name in zip(legend.get_texts(), [*names, tr("a random mix")], strict=True):
                text.set_text(name)
            for text in (*legend.get_texts(), legend.get_title()):
                text.set(**style)
        return ax

    def _draw(self, ax: "Axes") -> list[Any]:
        """Draw each result and then the random mix, and return their artists."""
        from matplotlib.ticker import MaxNLocator

        from .charts import INK, ROUTER_COLOURS

        scale = self.measured.cost_scale[0]
        looks = [(LEVEL_COLOURS[level], "o") for level in self.levels]
        looks += islice(zip(cycle(ROUTER_COLOURS), cycle(_MARKERS)), len(self.routers))
        handles: list[Any] = []
        for result, (colour, marker) in zip(self.results, looks, strict=True):
            cost, accuracy = np.array(result.cost) * scale, np.array(result.accuracy)
            bars = ax.errorbar(
                cost[0],
                accuracy[0],
                xerr=abs(cost[1:, None] - cost[0]),
                yerr=abs(accuracy[1:, None] - accuracy[0]),
                fmt=marker,
                color=colour,
                markerfacecolor="white" if result.seen else colour,
                elinewidth=0.8,
            )
            handles.append(bars)
        costs, accuracies = np.array(list(self.measured.always.values())).T
        budgets = np.sort(costs)
        mixed = random_mix(costs[:, None], accuracies[:, None], budgets)
        handles += ax.plot(budgets * scale, mixed, "--", color=INK, linewidth=1, zorder=1)
        ax.set_xlim(left=0)
        ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:z.3g}%" if -1e-9 < share < 1.001 else "")
        ax.spines[["top", "right"]].set_visible(False)
        return handles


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
    picked = {
        name: [[router.route(**task.signals).level for task in finished]] for name, router in named.items()
    }
    return compare_picks(
        tasks, picked, {name: count_seen(router, finished) for name, router in named.items()}
    )


def compare_picks(
    sweep: Sweep, picked: Mapping[str, list[list[Level]]], seen: Mapping[str, int]
) -> Comparison:
    """`picked` has each router's level for each finished task.

    Where it has several such lists, the first gives the figures, and the intervals hold those of them all.
    """
    data = sweep.measured
    assert data
    fixed, size = len(data.levels), len(data.cost)
    contenders = [*([[level] * size] for level in data.levels), *picked.values()]
    ranks = [[LEVELS.index(level) for level in picks] for picks in chain(*contenders)]
    columns = data.columns_of(np.array(ranks)).T
    # A task with a time missing adds nothing to any level's total.
    seconds = sweep.seconds[data.finished]
    seconds = np.where(np.isnan(seconds).any(axis=1, keepdims=True), 0, seconds)
    outcomes = [np.take_along_axis(each, columns, axis=1) for each in (data.cost, data.accuracy, seconds)]
    # means[0] has each column's cost, means[1] its accuracy and means[2] its time. Fixed levels are first.
    bootstrap = paired_bootstrap(np.stack(outcomes, axis=1))
    places = count()

    def result(name: str, lists: int, is_router: bool) -> Result:
        own = list(islice(places, lists))

        def estimate(statistic: Callable[[Floats, Floats], Floats]) -> Estimate:
            """`statistic` takes the means of this contender, and those of the fixed levels."""
            found = [bootstrap(lambda means, i=i: statistic(means[:, i], means[:, :fixed])) for i in own]  # type: ignore[misc]
            return Estimate(found[0].value, min(each.low for each in found), max(each.high for each in found))

        def against_each(row: int, change: Callable[[Floats, Floats], Floats]) -> dict[Any, Estimate]:
            return {
                level: estimate(lambda mine, levels, j=j: change(mine[row], levels[row, j]))  # type: ignore[misc]
                for j, level in enumerate(data.levels)
            }

        gain = against_each(1, np.subtract)
        gain[_MIX] = estimate(lambda mine, levels: mine[1] - random_mix(levels[0], levels[1], mine[0]))
        accuracy = proportion(float(outcomes[1][:, own[0]].sum()), size)
        if data.judged:
            # Where all are ties a bootstrap has no width, yet three in so many new tasks could still differ.
            value, low, high = gain["high"]
            least = 0 if name == "high" and not is_router else 3 * TIE / size
            gain["high"] = Estimate(
                value, max(min(low, value - least), -TIE), min(max(high, value + least), TIE)
            )
            accuracy = Estimate(*(TIE + each for each in gain["high"]))
        savings = against_each(0, saving), against_each(2, saving) if seconds.any() else {}
        figures = accuracy, estimate(lambda mine, _: mine[0]), gain, *savings
        shares = data.shares(columns[:, own[0]])
        return Result(name, is_router, *figures, data.baseline(accuracy.value), shares, seen.get(name, 0))

    levels = {level: result(level, 1, False) for level in data.levels}
    results = {name: result(name, len(lists), True) for name, lists in picked.items()}
    return Comparison(levels, results, data, partial(_notes, sweep, results, picked))


def _by_name(routers: Mapping[str, Router] | Router | None) -> dict[str, Router]:
    if routers is None:
        return {"shipped": Router()}
    if isinstance(routers, Router):
        return {routers.name or "router": routers}
    if not isinstance(routers, Mapping) or not all(isinstance(each, Router) for each in routers.values()):
        cause = tr("compare needs routers by name.")
        raise InputError("bad-type", cause, tr("Give a dict, as in {example}.", example='{"mine": router}'))
    return {str(name): router for name, router in routers.items()}


def _notes(
    sweep: Sweep, results: dict[str, Result], picked: Mapping[str, list[list[Level]]]
) -> Iterator[Note]:
    for name, result in results.items():
        if result.seen:
            cause = tr(
                "† {router} was fitted on {seen:,} of these tasks, so its figures flatter it.",
                router=one_line(name, 40),
                seen=result.seen,
            )
            yield Note("fitted-on", cause, tr("Fit on one part of sweep.split(), and compare on the other."))
        for level in LEVELS:
            if level in picked[name][0] and level not in sweep.levels:
                cause = tr(
                    "{router} picks {level}, which was not measured, so {nearest} stands in for it.",
                    router=one_line(name, 40),
                    level=level,
                    nearest=nearest_level(level, sweep.levels),
                )
                yield Note("not-measured", cause)
    if sweep.unfinished:
        cause = tr_plural(
            "{n:,} unfinished task is left out.", "{n:,} unfinished tasks are left out.", sweep.unfinished
        )
        yield Note("unfinished", cause, tr("Run the same sweep again to finish it."))
    yield from sweep.measured.notes if sweep.measured else ()


def with_interval(estimate: Estimate, number: Callable[[float], str]) -> str:
    if estimate.low == estimate.high:
        return number(estimate.value)
    return f"{number(estimate.value)} [{number(estimate.low)}, {number(estimate.high)}]"


def points(share: float) -> str:
    return f"{100 * share:.1f}"


def signed(share: float) -> str:
    return f"{100 * share:+z.1f}"
