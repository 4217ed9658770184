"""Charts as PNG bytes, quickly enough to follow a slider, and the still that a saved notebook keeps.

pyplot is not involved, so there is no figure to leak, and the user's backend is left alone.
"""

import asyncio
import base64
import io
import uuid
import zlib
from html import escape
from typing import Any

from IPython.display import display, update_display
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ..charts import Chart, ConfusionChart, ScoreChart, TradeoffChart
from ..evaluation import Evaluation

_WIDTH = 7.2  # inches
_ROW_HEIGHT = 2.75
_DPI = 180  # sharp on a high-density screen


def layout_of(evaluation: Evaluation) -> tuple[bool, bool]:
    """What decides which charts and legend entries there are."""
    return evaluation.labelled > 0, evaluation.labelled < len(evaluation.tasks)


class Picture:
    """Draws axes, ticks and legends once, and for each frame only the artists that move."""

    def __init__(self, evaluation: Evaluation, language: str) -> None:
        self.layout = layout_of(evaluation)
        height = _ROW_HEIGHT * (2 if evaluation.tradeoff else 1)
        bottom = height - _ROW_HEIGHT + 0.45
        # Left, bottom, width and height, in inches.
        places: dict[type[Chart], tuple[float, float, float, float]] = {
            ScoreChart: (0.55, bottom, 4.2 if evaluation.labelled else 6.5, 2.0)
        }
        if evaluation.labelled:
            places[ConfusionChart] = (5.3, bottom, 1.9, 2.0)
        if evaluation.tradeoff:
            places[TradeoffChart] = (0.62, 0.42, 4.75, 2.0)
        with style.context("default"):
            self._figure = Figure((_WIDTH, height), _DPI, facecolor="none")
            self._canvas: Any = FigureCanvasAgg(self._figure)
            self.charts = [
                kind(
                    self._figure.add_axes((x / _WIDTH, y / height, w / _WIDTH, h / height)),
                    evaluation,
                    language,
                )
                for kind, (x, y, w, h) in places.items()
            ]
            self.charts[-1].mark_if_scripted(evaluation)
        self._moving = [artist for chart in self.charts for artist in chart.moving]
        for artist in self._moving:
            artist.set_animated(True)
        self._limits: object = None

    def png(self, evaluation: Evaluation) -> bytes:
        for chart in self.charts:
            chart.show(evaluation)
        if (limits := [chart.ax.get_ylim() for chart in self.charts]) != self._limits:
            with style.context("default"):
                self._canvas.draw()
            self._limits, self._background = limits, self._canvas.copy_from_bbox(self._figure.bbox)
        self._canvas.restore_region(self._background)
        for artist in self._moving:
            self._figure.draw_artist(artist)
        pixels = Image.frombuffer("RGBA", self._canvas.get_width_height(), self._canvas.buffer_rgba())
        data = io.BytesIO()
        pixels.save(data, "png", compress_level=1, compress_type=zlib.Z_RLE)
        return data.getvalue()


_SETTLE_SECONDS = 0.5


class Still:
    """An ordinary output beside the widget. The live widget's stylesheet hides it, by its `token`."""

    def __init__(self) -> None:
        self.token = f"dsh-still-{uuid.uuid4().hex}"
        self._png, self._text = b"", ""
        self._displayed = False
        self._timer: asyncio.TimerHandle | None = None

    def display(self) -> None:
        display(self._bundle(), raw=True, display_id=self.token)
        self._displayed = True

    def update(self, png: bytes, text: str) -> None:
        """Sent once the sliders rest: each update rewrites the notebook document."""
        self._png, self._text = png, text
        if self._timer:
            self._timer.cancel()
        if self._displayed:
            try:
                self._timer = asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self._send)
            except RuntimeError:  # a terminal has no loop, and would print every update
                self._timer = None

    def _send(self) -> None:
        update_display(self._bundle(), raw=True, display_id=self.token)

    def _bundle(self) -> dict[str, str]:
        png = base64.b64encode(self._png).decode()
        picture = f'<img src="data:image/png;base64,{png}" width="720" alt="The tuner\'s charts">'
        html = f'<div class="{self.token}">{picture}<pre>{escape(self._text)}</pre></div>'
        return {"text/html": html, "image/png": png, "text/plain": self._text}
