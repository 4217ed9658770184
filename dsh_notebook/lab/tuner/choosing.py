"""Setting the sliders for the user: Fit, a permitted loss, and a point on the best-thresholds line."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets

from ...effort.formula import WEIGHTS
from ...effort.router import Router
from ...effort.workload import Workload
from ...text.language import tr
from ..evaluation import Evaluation
from ..tradeoff import MAX_LOSS, ROUNDING, UNDER_COST, Measurements, Tradeoff, adjusted
from .controls import box, explained, set_faded
from .markup import block, inert

if TYPE_CHECKING:
    from ..fitting import Fit

_STOPS = 200


def under_cost_field() -> Any:
    help_text = tr("For Fit: the cost of one level too low, against 1 for one level too high")
    name = tr("under-thinking costs ×")
    return widgets.BoundedFloatText(
        UNDER_COST, min=0.1, max=20, step=0.1, description=name, **explained(help_text)
    )


def loss_field(measured: Measurements | None) -> Any:
    help_text = tr("The share of the best fixed level's right answers that the router may lose")
    name = tr("permitted loss, %")
    usual = 100 * (measured.usual_loss if measured else MAX_LOSS)
    return widgets.BoundedFloatText(usual, min=0, max=50, step=0.5, description=name, **explained(help_text))


def refit(now: Evaluation, **goal: Any) -> "Fit":
    """Fit what these tasks can tell, and leave every other slider where the user put it.

    What is fitted starts from the shipped router. An earlier fit has seen the tasks, and would flatter this.
    """
    from ..fitting import CostFit, fit_with_report  # It loads SciPy.

    features = zip(WEIGHTS, now.tasks.features(now.router), strict=True)
    fitted = {weight.name for weight, values in features if values.any()}
    shipped = Router()
    if now.tradeoff:
        fitted.discard("error_weight")  # a sweep sends no tool errors, so it measures nothing about them
    # A threshold is fitted only from labels beyond it. One that is kept limits the other.
    has_low, _, has_max = now.confusion.sum(axis=1) > 0
    low = shipped.low_threshold if has_low else now.router.low_threshold
    high = shipped.high_threshold if has_max else now.router.high_threshold
    start = adjusted(
        now.router,
        **{name: getattr(shipped, name) for name in fitted},
        low_threshold=min(low, high) if has_low else low,
        high_threshold=high if has_low else max(low, high),
        workload=Workload(),
    )
    result = fit_with_report(now.tasks, start=start, **goal)
    router = result.router
    if isinstance(result, CostFit) and result.fixed:
        router = adjusted(now.router, levels=router.levels, workload=router.workload)
    elif not router.workload.words:
        router = router.replace(workload_weight=now.router.workload_weight)
    return replace(result, router=router)


class Frontier:
    """A slider along the best-thresholds line. It calls `picked(row)`.

    Its range is fixed although the line's length varies: a new range makes a browser send a stale value.
    """

    def __init__(self, picked: Callable[[int], None]) -> None:
        self._picked, self._showing = picked, False
        self._last_row = 0
        self.slider = widgets.IntSlider(
            max=_STOPS,
            readout=False,
            description=tr("best thresholds"),
            **explained(tr("Moves the thresholds along the line, from the cheapest to the most accurate")),
        )
        self.slider.observe(self._slid, "value")
        self.caption = widgets.HTML()
        self.panel = box("frontier", self.slider, self.caption)

    def _slid(self, change: dict[str, Any]) -> None:
        if not self._showing:
            self._picked(self._row_at(change["new"]))

    def _row_at(self, stop: int) -> int:
        return round(stop / _STOPS * self._last_row)

    def show(self, tradeoff: Tradeoff) -> None:
        """The handle goes to the point nearest in cost, and fades if the router is not on the line."""
        distances = abs(tradeoff.frontier[:, :2] - tradeoff.router)
        row = int(distances[:, 0].argmin())
        self._last_row = len(distances) - 1
        if self._row_at(self.slider.value) != row:
            self._showing = True
            self.slider.value = round(row / self._last_row * _STOPS)
            self._showing = False
        set_faded(self.slider, bool(distances[row].max() > ROUNDING * max(1, tradeoff.router.cost)))
        data = tradeoff.measured
        self.caption.value = block(
            "quiet", inert(f"{data.amount(tradeoff.router.cost)} {data.cost_scale[1]}")
        )
