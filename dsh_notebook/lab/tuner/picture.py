"""Charts as PNG bytes, quickly enough to follow a slider.

pyplot is not involved, so there is no figure to leak, and the user's backend is left alone.
"""

import io
import zlib
from typing import Any

from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ..charts import Chart, ConfusionChart, ScoreChart, TradeoffChart
from ..evaluation import Evaluation

# In inches. The figure is cut into a wide and a narrow column, so that a small page can stack them.
_WIDE, _NARROW, _ROW = 4.2, 2.4, 2.7
_DPI = 180  # sharp on a high-density screen
PANELS = {"scores": _WIDE, "confusion": _NARROW, "tradeoff": _WIDE, "legend": _NARROW}


def layout_of(evaluation: Evaluation) -> tuple[bool, bool]:
    """What decides which charts and legend entries there are."""
    return evaluation.labelled > 0, evaluation.labelled < len(evaluation.tasks)


class Picture:
    """Draws axes, ticks and legends once, and for each frame only the artists that move."""

    def __init__(self, evaluation: Evaluation, language: str) -> None:
        self.layout = layout_of(evaluation)
        width = _WIDE + _NARROW if evaluation.labelled or evaluation.tradeoff else _WIDE
        height = 2 * _ROW if evaluation.tradeoff else _ROW
        bottom = height - _ROW + 0.45
        # An axes has its left, bottom, width and height. A panel has its left, top, right and bottom.
        places: dict[type[Chart], tuple[float, float, float, float]] = {ScoreChart: (0.52, bottom, 3.55, 2)}
        self._panels: dict[str, tuple[float, ...]] = {"scores": (0, 0, _WIDE, _ROW)}
        if evaluation.labelled:
            places[ConfusionChart] = (_WIDE + 0.5, bottom, 1.9, 2)
            self._panels["confusion"] = (_WIDE, 0, width, _ROW)
        if evaluation.tradeoff:
            places[TradeoffChart] = (0.62, 0.45, 3.52, 2)
            self._panels["tradeoff"] = (0, _ROW, _WIDE, height)
            self._panels["legend"] = (_WIDE, _ROW + 0.3, width, height - 0.5)
        with style.context("default"):
            self._figure = Figure((width, height), _DPI, facecolor="none")
            self._canvas: Any = FigureCanvasAgg(self._figure)
            self.charts: list[Chart] = []
            for kind, (x, y, w, h) in places.items():
                ax = self._figure.add_axes((x / width, y / height, w / width, h / height))
                self.charts.append(kind(ax, evaluation, language))
            self.charts[-1].mark_if_scripted(evaluation)
        self._moving = [artist for chart in self.charts for artist in chart.moving]
        for artist in self._moving:
            artist.set_animated(True)
        self._limits: object = None

    def draw(self, evaluation: Evaluation) -> dict[str, bytes]:
        """A PNG for each of the `PANELS` that these tasks have."""
        for chart in self.charts:
            chart.show(evaluation)
        if (limits := [chart.ax.get_ylim() for chart in self.charts]) != self._limits:
            with style.context("default"):
                self._canvas.draw()
            self._limits, self._background = limits, self._canvas.copy_from_bbox(self._figure.bbox)
        self._canvas.restore_region(self._background)
        for artist in self._moving:
            self._figure.draw_artist(artist)
        return {name: self.png(edges) for name, edges in self._panels.items()}

    def png(self, edges: tuple[float, ...] = ()) -> bytes:
        """The last frame, or the part of it within these edges."""
        pixels = Image.frombuffer("RGBA", self._canvas.get_width_height(), self._canvas.buffer_rgba())
        if edges:
            left, top, right, bottom = (edge * _DPI for edge in edges)
            pixels = pixels.crop((left, top, right, bottom))
        data = io.BytesIO()
        pixels.save(data, "png", compress_level=1, compress_type=zlib.Z_RLE)
        return data.getvalue()
