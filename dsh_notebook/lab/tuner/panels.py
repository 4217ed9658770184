"""The panels under the charts: the table where tasks are relabelled, and the drawer that saves."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets

from ...effort.router import Router
from ...errors import InputError
from ...text.files import user_path
from ..evaluation import Evaluation
from ..tasks.dataset import LABELS, Label, Tasks
from .controls import box, button, set_visible
from .markup import block, code, inert, verdict

ROWS = 5
_VIEWS = {
    "Worst misroutes": "No labelled task is misrouted.",
    "Just changed": "Move a slider to see which tasks change level.",
    "Near a threshold": "",
}
MISROUTES, CHANGES, BORDERLINE = _VIEWS


class Review:
    """One piece of HTML beside a column of menus, so that a frame costs few messages."""

    def __init__(self, evaluation: Evaluation, relabel: Callable[[int, Label | None], None]) -> None:
        self._now = self._earlier = evaluation
        self._relabel, self._showing, self._page = relabel, False, 0
        self.positions: list[int] = []
        self.view = widgets.ToggleButtons(
            options=list(_VIEWS), value=MISROUTES if evaluation.labelled else BORDERLINE
        )
        self.view.observe(lambda _: self._turn(-self._page), "value")
        self.back = button("‹", "Previous tasks", partial(self._turn, -1))
        self.forward = button("›", "Next tasks", partial(self._turn, 1))
        self.table = widgets.HTML()
        self.menus = [widgets.Dropdown(options=["none", *LABELS]) for _ in range(ROWS)]
        for row, menu in enumerate(self.menus):
            menu.observe(partial(self._picked, row), "value")
        self.panel = box(
            "review",
            box("bar", self.view, self.back, self.forward, widgets.HTML(block("heading", "Your label"))),
            box("table", self.table, box("menus", *self.menus)),
        )

    def show(self, now: Evaluation, earlier: Evaluation) -> None:
        if now.router is not self._now.router:
            self._page = 0
        self._now, self._earlier = now, earlier
        self._turn(0)

    def _turn(self, pages: int) -> None:
        now, view = self._now, self.view.value
        find: dict[str, Callable[..., list[int]]] = {
            MISROUTES: now.misroutes,
            CHANGES: partial(now.changes, self._earlier),
            BORDERLINE: now.borderline,
        }
        found = find[view](limit=(self._page + pages + 1) * ROWS + 1)
        self._page = max(0, min(self._page + pages, (len(found) - 1) // ROWS))
        self.positions = found[self._page * ROWS :][:ROWS]
        self.back.disabled, self.forward.disabled = not self._page, len(found) <= (self._page + 1) * ROWS
        self.table.value = "".join(map(self._row, self.positions)) or block("empty", _VIEWS[view])
        self._showing = True
        for row, menu in enumerate(self.menus):
            set_visible(menu, row < len(self.positions))
        for menu, position in zip(self.menus, self.positions, strict=False):
            menu.value = now.tasks[position].label or "none"
        self._showing = False

    def _row(self, position: int) -> str:
        task = self._now.tasks[position]
        was = LABELS[self._earlier.routed[position]] if self.view.value == CHANGES else ""
        return verdict(self._now.router.explain(**task.signals), task, was)

    def _picked(self, row: int, change: dict[str, Any]) -> None:
        if not self._showing and row < len(self.positions):
            self._relabel(self.positions[row], None if change["new"] == "none" else change["new"])


def as_python(router: Router) -> str:
    return f"dsh.{router!r}"


class Saving:
    """Calls `save(overwrite)` on a click. The button that overwrites appears only after a refusal."""

    def __init__(self, save: Callable[[bool], None]) -> None:
        self.router_path = widgets.Text("router.json", description="Router")
        self.tasks_path = widgets.Text("tasks-relabelled.csv", description="Tasks", placeholder="Not saved")
        self.overwrite = button("Overwrite", "Replace the existing files", lambda: save(True), "danger")
        self.save = button("Save", "Write both files", lambda: save(False))
        self.panel = box("saving", self.router_path, self.tasks_path, self.save, self.overwrite)
        set_visible(self.overwrite, False)
        for field in (self.router_path, self.tasks_path):
            field.observe(lambda _: set_visible(self.overwrite, False), "value")

    def write(self, router: Router, tasks: Tasks, overwrite: bool) -> str:
        """Write the files, and return what to tell the user."""
        names = [field.value.strip() for field in (self.router_path, self.tasks_path)]
        paths = [user_path(name).resolve() for name in names if name]
        if not names[0] or len(set(paths)) < len(paths):
            raise InputError(
                "bad-value", "The router needs a file name of its own.", "Type one, and save again."
            )
        existing = [] if overwrite else [path.name for path in paths if path.exists()]
        set_visible(self.overwrite, bool(existing))
        if existing:
            raise InputError(
                "exists",
                f"Nothing was saved: {' and '.join(existing)} would be replaced.",
                "Rename, or overwrite.",
            )
        for path in paths[1:]:
            tasks.save(path, overwrite=overwrite)
        router.save(paths[0], overwrite=overwrite)
        source = f"router = dsh.Router.load({names[0]!r})"
        if not router.workload.words:
            source += f"\nrouter = {as_python(router)}"
        return (
            f"Saved {inert(' and '.join(filter(None, names)))}. Either line gives this router:{code(source)}"
        )
