"""The drawer that saves the router and the relabelled tasks."""

from collections.abc import Callable

import ipywidgets as widgets

from ...effort.router import Router
from ...errors import InputError
from ...text.files import user_path
from ..task import Tasks
from .markup import code, inert
from .parts import box, button, set_visible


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
                "bad-value",
                f"Nothing was saved: {' and '.join(existing)} would be replaced.",
                "Rename, or overwrite.",
            )
        for path in paths[1:]:
            tasks.save(path, overwrite=overwrite)
        router.save(paths[0])
        source = f"router = dsh.Router.load({names[0]!r})\nrouter = {as_python(router)}"
        return (
            f"Saved {inert(' and '.join(filter(None, names)))}. Either line gives this router:{code(source)}"
        )
