"""The sliders and the keyword editor, and the small builders over ipywidgets that all panels use."""

import re
from collections.abc import Callable
from math import ceil, floor, remainder
from typing import Any

import ipywidgets as widgets

from ...effort.formula import WEIGHTS, Weight
from ...effort.keywords import GROUP_WEIGHTS
from ...effort.router import Router
from ..tasks.dataset import Floats
from .markup import block

_THRESHOLDS = (
    Weight("low_threshold", "low below", "Scores below this go to low", 0, 1),
    Weight("high_threshold", "max from", "Scores from this up go to max", 0, 1),
)
_STEP = 0.01
_NOISE = 1e-9
_SEPARATORS = re.compile("[,，、\n]")


class Controls:
    """Calls `edited(control, changes)` when the user changes a parameter, but not when `show` does."""

    def __init__(self, router: Router, edited: Callable[[str, dict[str, Any]], None]) -> None:
        self._router, self._edited, self._showing = router, edited, False
        self.sliders = {each.name: self._slider(each) for each in (*_THRESHOLDS, *WEIGHTS)}
        self._sent: dict[str, set[float]] = {name: set() for name in self.sliders}
        self.panel = box(
            "sliders",
            widgets.HTML(block("heading", "Thresholds")),
            *(self.sliders[each.name] for each in _THRESHOLDS),
            widgets.HTML(block("heading", "Weights")),
            *(self.sliders[each.name] for each in WEIGHTS),
        )
        groups = [(f"{group} ({GROUP_WEIGHTS[group]})", group) for group in router.keywords]
        self.group = widgets.Select(options=groups, rows=6)
        # Not on every key: new keywords mean reading every task again.
        self.words = widgets.Textarea(
            placeholder="Words, separated by commas", rows=5, continuous_update=False
        )
        hint = widgets.HTML(block("quiet", "Separate words with commas. They count when you leave the box."))
        self.keywords = box("keywords", self.group, box("column", self.words, hint))
        self.show(router)
        self.group.observe(lambda _: self.show(self._router), "value")
        self.words.observe(self._words_typed, "value")

    def _slider(self, parameter: Weight) -> Any:
        slider = widgets.FloatSlider(
            min=parameter.low,
            max=parameter.high,
            step=_STEP,
            description=parameter.reason,
            **explained(f"{parameter.name}: {parameter.help}"),
        )
        slider.observe(lambda change: self._slid(parameter.name, change["new"]), "value")
        return slider.add_class(f"dsh-{parameter.name}")

    def _slid(self, name: str, value: float) -> None:
        if self._showing:
            return
        # A browser snaps each value that it is sent to a step, and sends it back, perhaps much later.
        echoed = {sent for sent in self._sent[name] if sent != value and _stands_for(value, sent)}
        self._sent[name] = self._sent[name] - echoed if echoed else set()
        if echoed or abs(value - getattr(self._router, name)) < _NOISE:
            self.show(self._router)
            return
        changes = {name: round(value, 10)}  # a browser's steps arrive as 0.35000000000000003
        # One threshold pushes the other along, so they never cross.
        if name == "low_threshold":
            changes["high_threshold"] = max(changes[name], self._router.high_threshold)
        elif name == "high_threshold":
            changes["low_threshold"] = min(changes[name], self._router.low_threshold)
        self._edited(name, changes)

    def _words_typed(self, change: dict[str, Any]) -> None:
        if not self._showing:
            words = _split(change["new"])
            self._edited("keywords", {"keywords": {**self._router.keywords, self.group.value: words}})

    def dim_unused(self, features: Floats) -> None:
        """Fade the weights of signals that none of the tasks has, since moving them shows nothing."""
        for weight, values in zip(WEIGHTS, features, strict=True):
            slider = self.sliders[weight.name]
            mark = slider.remove_class if values.any() else slider.add_class
            mark("dsh-idle")

    def show(self, router: Router) -> None:
        self._router, self._showing = router, True
        try:
            for name, slider in self.sliders.items():
                # Sending a slider its own value back would tug at it during a drag.
                if not _stands_for(slider.value, value := getattr(router, name)):
                    if not slider.min <= value <= slider.max:
                        slider.min, slider.max = min(slider.min, floor(value)), max(slider.max, ceil(value))
                    slider.value = value
                    self._sent[name].add(value)
            if _split(self.words.value) != (words := list(router.keywords[self.group.value])):
                self.words.value = ", ".join(words)
        finally:
            self._showing = False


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


def close_inside(widget: Any) -> None:
    """`close` leaves a widget's children, layout and style open, and each holds a comm."""
    looks = [getattr(widget, name, None) for name in ("layout", "style")]
    for part in (*getattr(widget, "children", ()), *looks):
        if part is not None:
            close_inside(part)
            part.close()
