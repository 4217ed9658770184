"""The table under the charts, where tasks are found and relabelled."""

import unicodedata
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import ipywidgets as widgets
import numpy as np

from ...text.language import speaking, tr, tr_noop
from ..evaluation import Evaluation
from ..tasks.dataset import LABELS, UNLABELLED, Integers, Label
from .controls import box, button, set_visible
from .markup import block, inert, verdict

ROWS = 5
MISROUTES, CHANGES, BORDERLINE, NO_LABEL, EVERY = "misroutes", "changes", "borderline", "unlabelled", "all"
# Each view's name, and what it says when it is empty.
_VIEWS = {
    MISROUTES: (tr_noop("Worst misroutes"), tr_noop("No labelled task is misrouted.")),
    CHANGES: (tr_noop("Just changed"), tr_noop("Move a slider to see which tasks change level.")),
    BORDERLINE: (tr_noop("Near a threshold"), ""),
    NO_LABEL: (tr_noop("Unlabelled"), tr_noop("Every task has a label.")),
    EVERY: (tr_noop("All"), ""),
}


class Review:
    """One piece of HTML beside a column of menus, so that a frame costs few messages."""

    def __init__(
        self, evaluation: Evaluation, relabel: Callable[[int, Label | None], None], language: str
    ) -> None:
        self._now = self._earlier = evaluation
        self._relabel, self._language, self._showing, self._page = relabel, language, False, 0
        self._matches = np.ones(len(evaluation.tasks), dtype=bool)
        self.positions: list[int] = []
        self.view = widgets.ToggleButtons(
            options=[(tr(name), view) for view, (name, _) in _VIEWS.items()],
            value=MISROUTES if evaluation.labelled else BORDERLINE,
        )
        self.view.observe(lambda _: self._turn(-self._page), "value")
        self.search = widgets.Text(placeholder=tr("Search the tasks"))
        self.search.observe(self._searched, "value")
        self.back = button("‹", tr("Previous tasks"), partial(self._turn, -1))
        self.forward = button("›", tr("Next tasks"), partial(self._turn, 1))
        self.table = widgets.HTML()
        choices = [(tr("no label"), ""), *((label, label) for label in LABELS)]
        self.menus = [widgets.Dropdown(options=choices) for _ in range(ROWS)]
        for row, menu in enumerate(self.menus):
            menu.observe(partial(self._picked, row), "value")
        heading = widgets.HTML(block("heading", tr("Your label")))
        self.panel = box(
            "review",
            box("bar", self.view, box("finder", self.search, self.back, self.forward, heading)),
            box("table", self.table, box("menus", *self.menus)),
        )

    def show(self, now: Evaluation, earlier: Evaluation) -> None:
        if now.router is not self._now.router:
            self._page = 0
        self._now, self._earlier = now, earlier
        self._turn(0)

    @cached_property
    def _texts(self) -> list[str]:
        return [_folded(task.prompt) for task in self._now.tasks]

    def _searched(self, change: dict[str, Any]) -> None:
        self._matches[:] = True
        for word in _folded(change["new"]).split():
            self._matches &= [word in text for text in self._texts]
        if not change["old"]:  # A search starts among all the tasks, and a view can then narrow it.
            self.view.value = EVERY
        self._turn(-self._page)

    def _in_view(self) -> Integers:
        """The positions of the view's tasks, in the order that they are shown."""
        now, view = self._now, self.view.value
        if view == MISROUTES:
            return np.array(now.misroutes(), dtype=np.intp)
        if view == NO_LABEL:
            return np.flatnonzero(now.tasks.ranks == UNLABELLED)
        positions = np.arange(len(now.tasks))
        if view == EVERY:
            return positions
        if view == CHANGES:
            positions = np.flatnonzero(now.routed != self._earlier.routed)
        scores = now.scores[positions]
        margins = np.minimum(abs(scores - now.router.low_threshold), abs(scores - now.router.high_threshold))
        return positions[np.argsort(margins, kind="stable")]

    def _turn(self, pages: int) -> None:
        found = self._in_view()
        found = found[self._matches[found]]
        self._page = max(0, min(self._page + pages, (len(found) - 1) // ROWS))
        self.positions = found[self._page * ROWS :][:ROWS].tolist()
        self.back.disabled, self.forward.disabled = not self._page, len(found) <= (self._page + 1) * ROWS
        with speaking(self._language):
            self.table.value = "".join(map(self._row, self.positions)) or block("empty", self._why_empty())
        self._showing = True
        for row, menu in enumerate(self.menus):
            set_visible(menu, row < len(self.positions))
        for menu, position in zip(self.menus, self.positions, strict=False):
            menu.value = self._now.tasks[position].label or ""
        self._showing = False

    def _why_empty(self) -> str:
        if words := self.search.value.strip():
            return tr("No task in this view contains “{words}”.", words=inert(words, 80))
        return tr(_VIEWS[self.view.value][1])

    def _row(self, position: int) -> str:
        task = self._now.tasks[position]
        was = self._earlier.router.route(**task.signals).level if self.view.value == CHANGES else ""
        return verdict(self._now.router.explain(**task.signals), task, was)

    def _picked(self, row: int, change: dict[str, Any]) -> None:
        if not self._showing and row < len(self.positions):
            self._relabel(self.positions[row], change["new"] or None)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
