"""The sliders and the keyword editor, and the small builders over ipywidgets that all panels use."""

import re
from collections.abc import Callable
from math import ceil, floor, remainder
from typing import Any

import ipywidgets as widgets

from ...effort.decision import nearest_level
from ...effort.formula import WEIGHTS, Weight
from ...effort.keywords import GROUP_WEIGHTS
from ...effort.router import Router
from ...text.language import tr, tr_noop
from ..evaluation import Evaluation
from ..tasks.dataset import LABELS
from .markup import block

_THRESHOLDS = (
    Weight("off_threshold", tr_noop("off below"), tr_noop("Scores below this get no thinking"), 0, 1),
    Weight("low_threshold", tr_noop("low below"), tr_noop("Scores below this go to low"), 0, 1),
    Weight("high_threshold", tr_noop("max from"), tr_noop("Scores from this up go to max"), 0, 1),
)
_STEP = 0.01
_NOISE = 1e-9
_SEPARATORS = re.compile("[,，、;；\n]")


class Controls:
    """Calls `edited(control, changes)` when the user changes a parameter, but not when `show` does."""

    def __init__(self, router: Router, edited: Callable[[str, dict[str, Any]], None]) -> None:
        self._router, self._edited, self._showing = router, edited, False
        self._offers_off = False
        self.sliders = {each.name: self._slider(each) for each in (*_THRESHOLDS, *WEIGHTS)}
        self._sent: dict[str, set[float]] = {name: set() for name in self.sliders}
        self.panel = box(
            "sliders",
            widgets.HTML(block("heading", tr("Thresholds"))),
            *(self.sliders[each.name] for each in _THRESHOLDS),
            widgets.HTML(block("heading", tr("Weights"))),
            *(self.sliders[each.name] for each in WEIGHTS),
        )
        names = {weight.name: tr(weight.reason) for weight in WEIGHTS}
        groups = [
            (tr("{group} ({weight})", group=tr(group), weight=names[GROUP_WEIGHTS[group]]), group)
            for group in router.keywords
        ]
        self.group = widgets.Select(options=groups, rows=6)
        # Not on every key: new keywords mean reading every task again.
        self.words = widgets.Textarea(
            placeholder=tr("Words, separated by commas"), rows=5, continuous_update=False
        )
        hint = widgets.HTML(
            block("quiet", tr("Separate words with commas or semicolons. They count when you leave the box."))
        )
        self.keywords = box("keywords", self.group, box("column", self.words, hint))
        self.show(router)
        self.group.observe(lambda _: self.show(self._router), "value")
        self.words.observe(self._words_typed, "value")

    def _slider(self, parameter: Weight) -> Any:
        slider = widgets.FloatSlider(
            min=parameter.low,
            max=parameter.high,
            step=_STEP,
            description=tr(parameter.reason),
            **explained(f"{parameter.name}: {tr(parameter.help)}"),
        )
        slider.observe(lambda change: self._slid(parameter.name, change["new"]), "value")
        return slider.add_class(f"dsh-{parameter.name}")

    def _slid(self, name: str, value: float) -> None:
        if self._showing:
            return
        # A browser snaps each value that it is sent to a step, and sends it back, perhaps much later.
        echoed = {sent for sent in self._sent[name] if sent != value and _stands_for(value, sent)}
        self._sent[name] = self._sent[name] - echoed if echoed else set()
        if echoed or abs(value - _value(self._router, name)) < _NOISE:
            self.show(self._router)
            return
        value = round(value, 10)  # a browser's steps arrive as 0.35000000000000003
        changes: dict[str, Any] = {name: value}
        if name in (order := [each.name for each in _THRESHOLDS]):
            # One threshold pushes the others along, so they never cross.
            for other in order:
                limit = min if order.index(other) < order.index(name) else max
                changes.setdefault(other, limit(value, _value(self._router, other)))
            changes["off_threshold"] = changes["off_threshold"] or None
        self._edited(name, changes)

    def _words_typed(self, change: dict[str, Any]) -> None:
        if not self._showing:
            words = _split(change["new"])
            self._edited("keywords", {"keywords": {**self._router.keywords, self.group.value: words}})

    def fit_to(self, now: Evaluation) -> None:
        """Fade the sliders that would show nothing when moved, and offer off only where it is in play."""
        router = now.router
        for weight, values in zip(WEIGHTS, now.tasks.features(router), strict=True):
            set_faded(self.sliders[weight.name], not values.any())
        thinking = [level for level in router.levels if level != "off"] or ["low"]
        low, high, top = (nearest_level(level, thinking) for level in LABELS)
        set_faded(self.sliders["low_threshold"], low == high)
        set_faded(self.sliders["high_threshold"], high == top)
        off = self.sliders["off_threshold"]
        set_faded(off, "off" not in router.levels or len(router.levels) == 1)
        self._offers_off |= router.off_threshold is not None or bool(
            now.measured and "off" in now.measured.levels
        )
        set_visible(off, self._offers_off)

    def show(self, router: Router) -> None:
        self._router, self._showing = router, True
        try:
            for name, slider in self.sliders.items():
                # Sending a slider its own value back would tug at it during a drag.
                if not _stands_for(slider.value, value := _value(router, name)):
                    if not slider.min <= value <= slider.max:
                        slider.min, slider.max = min(slider.min, floor(value)), max(slider.max, ceil(value))
                    slider.value = value
                    self._sent[name].add(value)
            if _split(self.words.value) != (words := list(router.keywords[self.group.value])):
                self.words.value = ", ".join(words)
        finally:
            self._showing = False


def _value(router: Router, name: str) -> float:
    """Having no off threshold is having it at 0."""
    return getattr(router, name) or 0.0


def _stands_for(position: float, value: float) -> bool:
    """Whether a slider's position is this value, or the step nearest to it."""
    on_a_step = abs(remainder(position, _STEP)) < _NOISE
    return abs(position - value) < _NOISE + (_STEP / 2 if on_a_step else 0)


def _split(words: str) -> list[str]:
    return [word.strip() for word in _SEPARATORS.split(words) if word.strip()]


def box(kind: str, *children: Any) -> Any:
    return widgets.Box(children).add_class(f"dsh-{kind}")


def button(text: str, tooltip: str, action: Callable[[], object], style: str = "") -> Any:
    made = widgets.Button(description=text, tooltip=tooltip, button_style=style)
    made.on_click(lambda _: action())
    return made


def explained(text: str) -> dict[str, str]:
    """A control's tooltip, which ipywidgets 8 renamed."""
    return {"tooltip" if hasattr(widgets.DOMWidget, "tooltip") else "description_tooltip": text}


def set_visible(widget: Any, visible: bool) -> None:
    widget.layout.display = None if visible else "none"


def set_faded(widget: Any, faded: bool) -> None:
    if faded != ("dsh-idle" in widget._dom_classes):
        (widget.add_class if faded else widget.remove_class)("dsh-idle")


def close_inside(widget: Any) -> None:
    """`close` leaves a widget's children, layout and style open, and each holds a comm."""
    looks = [getattr(widget, name, None) for name in ("layout", "style")]
    for part in (*getattr(widget, "children", ()), *looks):
        if part is not None:
            close_inside(part)
            part.close()
