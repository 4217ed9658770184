"""The three charts. Each draws its frame once, and `show` moves only the artists listed in `moving`."""

import sys
from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ..display.palette import LEVEL_COLOURS
from ..errors import InputError
from ..text.language import current_language, speaking, tr
from ..text.plain import one_line
from .metrics import Confusion, Scored, cross_count
from .tasks.dataset import LABELS, UNLABELLED, Label
from .tradeoff import Measurements

# Mid-tones, which read on a light page and on a dark one: a kernel cannot know the theme.
INK = "#757d89"
WARNING = "#e5484d"
COLOURS: dict[Label | None, str] = {label: LEVEL_COLOURS[label or "off"] for label in (*LABELS, None)}
ROUTER_COLOURS = (WARNING, "#8e4ec6", "#8a6a3b", "#d6409f")

_SIZE, _BINS = 9, 50
# matplotlib 3.10 sees the Noto collection only under its Japanese name.
_CJK_FAMILIES = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC"),
    *("Hiragino Sans GB", "SimHei", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Noto Sans CJK JP"),
    "Arial Unicode MS",
)


@cache
def cjk_family() -> str | None:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return next((family for family in _CJK_FAMILIES if family in installed), None)


@cache
def _explain_missing_font() -> None:
    advice = tr(
        "No installed font draws this text, so the chart is in English. Install Noto Sans CJK "
        "(fonts-noto-cjk on Debian), delete matplotlib's font cache, and restart the kernel."
    )
    print(advice, file=sys.stderr)


def new_axes(size: tuple[float, float]) -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def cost_axes(ax: Axes, measured: Measurements, style: dict[str, Any]) -> None:
    """Cost across, and accuracy upwards."""
    ax.set_xlabel(tr("cost, {unit}", unit=measured.cost_scale[1]), **style)
    ax.set_ylabel(measured.quality, **style)
    ax.xaxis.set_major_locator(MaxNLocator(6))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:z.3g}%" if -1e-9 < share < 1.001 else "")


class Lettering:
    """The fonts for our own artists, and the `language` that they can draw. None asks for the interface's."""

    def __init__(self, language: str | None) -> None:
        if language not in ("en", "zh", None):
            raise InputError(
                "bad-value", tr("language is {value}.", value=repr(language)), tr("Use 'en' or 'zh'.")
            )
        self.families = list(filter(None, ["DejaVu Sans", cjk_family()]))
        self.style: dict[str, Any] = {"family": self.families, "parse_math": False, "usetex": False}
        wants_chinese = (language or current_language()) == "zh"
        self.language = "zh" if wants_chinese and self.drawable("中文") else "en"

    def drawable(self, text: str) -> str:
        """A user's text on one line, or "" if any of it would come out as a box."""
        fonts = [font_manager.get_font(font_manager.findfont(family)) for family in self.families]
        line = one_line(text, 80)
        if all(any(font.get_char_index(ord(char)) for font in fonts) for char in line):
            return line
        if not cjk_family():
            _explain_missing_font()
        return ""


class Chart(ABC):
    size = (7.0, 3.0)
    _notice_height = 1.05

    def __init__(self, ax: Axes, scored: Scored, language: str | None) -> None:
        self.ax = ax
        self.moving: list[Artist] = []
        self._lettering = lettering = Lettering(language)
        self._font: dict[str, Any] = {"family": lettering.families, "size": _SIZE}
        self._style: dict[str, Any] = lettering.style | {"size": _SIZE, "color": INK}
        ax.grid(False)
        ax.set_facecolor("none")
        ax.spines[:].set_visible(False)
        ax.tick_params(length=0, colors=INK, labelsize=_SIZE, labelfontfamily=lettering.families)
        with speaking(lettering.language):
            self._frame(scored)
        self.show(scored)

    @classmethod
    def plot(cls, scored: Scored, ax: Axes | None, title: str | None, language: str | None) -> Axes:
        chart = cls(ax or new_axes(cls.size), scored, language)
        chart.mark_if_scripted(scored)
        if title:
            style: dict[str, Any] = chart._style | {"size": _SIZE + 2}
            chart.ax.set_title(chart._lettering.drawable(title), pad=22, **style)
        return chart.ax

    def mark_if_scripted(self, scored: Scored) -> None:
        if scored.measured and scored.measured.scripted:
            with speaking(self._lettering.language):
                notice = tr("scripted replies, not a real model")
            self._text(
                0.01, self._notice_height, notice, transform=self.ax.transAxes, ha="left", color=WARNING
            )

    @abstractmethod
    def _frame(self, scored: Scored) -> None: ...

    @abstractmethod
    def show(self, scored: Scored) -> None: ...

    def _text(self, x: float, y: float, text: str = "", **style: Any) -> Text:
        style = {**self._style, "ha": "center", "va": "center", **style}
        return self.ax.text(x, y, text, **style)

    def _name_axes(self, x: str, y: str) -> None:
        self.ax.set_xlabel(x, **self._style)
        self.ax.set_ylabel(y, **self._style)

    def _rule(self) -> None:
        self.ax.grid(axis="y", color=INK, alpha=0.25, linewidth=0.5)
        self.ax.set_axisbelow(True)

    def _legend(self, handles: list[Any], **place: Any) -> None:
        self.ax.legend(handles=handles, prop=self._font, labelcolor=INK, frameon=False, borderpad=0, **place)


class ScoreChart(Chart):
    """A stacked histogram of scores by label, over the three bands."""

    _notice_height = 0.95  # the shares are above the axes

    def _frame(self, scored: Scored) -> None:
        ax, across = self.ax, self.ax.get_xaxis_transform()
        self._rule()
        ax.set(xlim=(0, 1), ylim=(0, 1), xticks=np.linspace(0, 1, 6))
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True, prune="lower"))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda n, _: f"{n / 1000:g}k" if n >= 1000 else f"{n:g}"))
        self._name_axes("", tr("tasks"))
        ax.set_xlabel(tr("score"), loc="left", **self._style)
        tints = [COLOURS[label] for label in LABELS]
        self._bands = [Rectangle((0, 0), 0, 1, transform=across, color=c, alpha=0.09, lw=0) for c in tints]
        self._bars = [PathPatch(Path([(0, 0)]), color=colour, lw=0) for colour in COLOURS.values()]
        self._lines = [
            Line2D([0, 0], [0, 1], transform=across, color=INK, lw=1.2, ls=(0, (3, 2))) for _ in range(2)
        ]
        self.moving += [ax.add_artist(artist) for artist in (*self._bands, *self._bars, *self._lines)]
        self._shares = [self._text(0, 1.06, transform=across, color=c, size=_SIZE + 1) for c in tints]
        self.moving += self._shares
        if scored.labelled:
            kinds = list(COLOURS) if scored.labelled < len(scored.tasks) else LABELS
            keys = [Patch(color=COLOURS[kind], label=kind or tr("unlabelled")) for kind in kinds]
            keys.insert(0, Patch(alpha=0, label=tr("labelled")))
            spacing = {"handlelength": 0.7, "handletextpad": 0.4, "columnspacing": 1, "borderaxespad": 0}
            self._legend(keys, ncols=len(keys), loc="upper right", bbox_to_anchor=(1, -0.1), **spacing)

    def show(self, scored: Scored) -> None:
        edges = scored.edges
        for band, left, right in zip(self._bands, edges, edges[1:], strict=False):
            band.set_bounds(left, 0, right - left, 1)
        for line, threshold in zip(self._lines, edges[1:3], strict=True):
            line.set_xdata([threshold, threshold])
        # Each name sits over its band, unless a narrow band would push it into its neighbour.
        low, high, top = (edges[:-1] + edges[1:]) / 2
        high = np.clip(high, 0.27, 0.73)
        places = np.clip(low, 0.08, high - 0.19), high, np.clip(top, high + 0.19, 0.92)
        bands = scored.router.bands
        levels = ("off" if "off" in bands and "low" not in bands else "low", "high", "max")
        for text, place, level, share in zip(
            self._shares, places, levels, scored.shares.values(), strict=True
        ):
            text.set(x=place, text=f"{level} {share:.0%}")
        self._stack(scored, edges)

    def _stack(self, scored: Scored, edges: Any) -> None:
        bins = np.minimum((scored.scores * _BINS).astype(np.intp), _BINS - 1)
        counts = cross_count(scored.tasks.ranks, bins, _BINS)
        middles = (np.arange(_BINS) + 0.5) / _BINS
        if not scored.labelled:  # then the bands lend their colours
            in_band = np.digitize(middles, edges[1:3]) == np.arange(len(counts))[:, None]
            counts = np.where(in_band, counts[UNLABELLED], 0)
        tops = counts.cumsum(axis=0)
        xs = middles[:, None] + np.array([-1, -1, 1, 1]) * 0.43 / _BINS
        for bars, top, bottom in zip(self._bars, tops, tops - counts, strict=True):
            ys = np.column_stack([bottom, top, top, bottom])
            bars.set_path(Path.make_compound_path_from_polys(np.dstack([xs, ys])))
        # The scale holds still through small changes, so that bars can be compared during a drag.
        if not 0.45 <= tops.max() / self.ax.get_ylim()[1] < 1:
            self.ax.set_ylim(0, tops.max() * 1.25)


class ConfusionChart(Chart):
    """Labels against levels. Too little thought is red, and too much is grey."""

    size = (3.2, 3.0)

    def _frame(self, scored: Scored) -> None:
        ax, names = self.ax, list(LABELS)
        ax.set(xlim=(-0.5, 2.5), ylim=(2.5, -0.5))
        ax.set_xticks(range(len(names)), names)
        ax.set_yticks(range(len(names)), names, rotation=90, va="center")
        self._name_axes(tr("sent to"), tr("labelled"))
        self._cells = {}
        for row, column in np.ndindex(scored.confusion.shape):
            colour = COLOURS[LABELS[row]] if row == column else WARNING if column < row else INK
            tile = FancyBboxPatch((column - 0.4, row - 0.4), 0.8, 0.8, "round,pad=0.07", color=colour, lw=0)
            number = self._text(column, row, size=_SIZE + 1)
            self._cells[row, column] = tile, number
            self.moving += [ax.add_artist(tile), number]

    def show(self, scored: Scored) -> None:
        rates = Confusion(scored.confusion).rates
        for cell, (tile, number) in self._cells.items():
            # White reads on a strong fill and grey on a faint one, in any theme. Nothing reads between.
            rate = float(rates[cell])
            strong = rate >= 0.4
            tile.set_alpha(0.7 + 0.3 * rate if strong else 0.06 + 0.6 * rate)
            number.set(text=str(scored.confusion[cell]), color="white" if strong else INK)


class TradeoffChart(Chart):
    """Measured cost against accuracy: the fixed levels, the frontier, and the router."""

    def _frame(self, scored: Scored) -> None:
        assert scored.tradeoff
        ax, measured = self.ax, scored.tradeoff.measured
        self._scale = measured.cost_scale[0]
        self._rule()
        cost_axes(ax, measured, self._style)
        always = {level: tr("always {level}", level=level) for level in measured.always}
        dot: dict[str, Any] = {"marker": "o", "ms": 8, "ls": ""}
        dots = [
            Line2D([cost * self._scale], [right], color=LEVEL_COLOURS[level], label=always[level], **dot)
            for level, (cost, right) in measured.always.items()
        ]
        self._frontier = Line2D([], [], color=INK, lw=1.3, marker=".", ms=4, label=tr("best thresholds"))
        self._frontier.set_drawstyle("steps-post")
        self._router = Line2D([], [], color=WARNING, marker="o", ms=13, mfc="none", mew=2.2, ls="")
        self._router.set_label(tr("this router"))
        self.moving += [ax.add_line(line) for line in (self._frontier, *dots, self._router)]
        keys = [*dots, self._frontier, self._router]
        self._legend(keys, loc="center left", bbox_to_anchor=(1.03, 0.5), labelspacing=1)
        # Wide enough for any router, so that the axes never move.
        for values, limit, least in (
            (measured.cost * self._scale, ax.set_xlim, 1e-6),
            (measured.accuracy, ax.set_ylim, 0.04),
        ):
            lowest, highest = values.min(axis=1).mean(), values.max(axis=1).mean()
            margin = max(0.08 * (highest - lowest), 0.01 * highest, least)
            limit(lowest - margin, highest + margin)

    def show(self, scored: Scored) -> None:
        assert scored.tradeoff
        frontier, point = scored.tradeoff.frontier, scored.tradeoff.router
        self._frontier.set_data(frontier[:, 0] * self._scale, frontier[:, 1])
        self._router.set_data([point.cost * self._scale], [point.accuracy])
