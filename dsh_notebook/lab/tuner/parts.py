"""Small builders over ipywidgets, and the closing of a whole tree of widgets."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets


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
    for part in (
        *getattr(widget, "children", ()),
        getattr(widget, "layout", None),
        getattr(widget, "style", None),
    ):
        if part is not None:
            close_inside(part)
            part.close()
