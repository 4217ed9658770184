"""The drawer that saves, and what Save and Apply tell the user to paste."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path

import ipywidgets as widgets

from ...client import default_client
from ...effort.router import Router
from ...errors import InputError
from ...text.files import user_path
from ...text.language import listed, tr
from .controls import box, button, set_visible
from .labelling import Labelling
from .markup import block, code, inert

_IMPORT = "import dsh_notebook as dsh"


class Saving:
    """Calls `save(overwrite)` on a click. The button that overwrites appears only after a refusal."""

    def __init__(self, save: Callable[[bool], None]) -> None:
        self._written: dict[Path, object] = {}
        self.router_path = widgets.Text("router.json", description=tr("Router"))
        self.tasks_path = widgets.Text(
            "tasks-relabelled.csv", description=tr("Tasks"), placeholder=tr("Not saved")
        )
        self.save = button(tr("Save"), tr("Write both files"), lambda: save(False))
        self.overwrite = button(
            tr("Overwrite"), tr("Write to the existing files"), lambda: save(True), "danger"
        )
        self.panel = box("saving", self.router_path, self.tasks_path, self.save, self.overwrite)
        set_visible(self.overwrite, False)
        for field in (self.router_path, self.tasks_path):
            field.observe(lambda _: set_visible(self.overwrite, False), "value")

    def write(self, router: Router, labelling: Labelling, overwrite: bool) -> str:
        """Write the files, and return what to tell the user."""
        names = [field.value.strip() for field in (self.router_path, self.tasks_path)]
        paths = [user_path(name).resolve() for name in names if name]
        if not names[0] or paths[0] in (*paths[1:], labelling.tasks.path):
            cause = tr("The router needs a file name of its own.")
            raise InputError("bad-value", cause, tr("Type one, and save again."))
        # A file that is still as this tuner wrote it holds nothing of anyone else's.
        theirs = [path.name for path in paths if _stamp(path) not in (None, self._written.get(path))]
        set_visible(self.overwrite, bool(theirs) and not overwrite)
        if theirs and not overwrite:
            cause = tr("Nothing was saved, because it would change {files}.", files=listed(theirs))
            advice = tr("Type another name, or press Overwrite, which also replaces any labels saved there.")
            raise InputError("exists", cause, advice)
        for path in paths[1:]:
            labelling.tasks.save(path, overwrite=True)
            labelling.mark_saved()
            self._written[path] = _stamp(path)
        router.save(paths[0], overwrite=True)
        self._written[paths[0]] = _stamp(paths[0])
        return "".join(
            [
                block("line", tr("Saved {files}.", files=inert(listed(filter(None, names))))),
                block("line", tr("To use this router in a notebook, paste this into a cell:")),
                code(f"{_IMPORT}; dsh.configure(router={names[0]!r})"),
                _fixed_effort_warning(),
                block("line", tr("To use it from DSH or another client, start the proxy in a terminal:")),
                code(f"python -m dsh_notebook.serve --router {_for_shell(paths[0])}"),
            ]
        )


def applied_message(router: Router) -> str:
    state = _fixed_effort_warning() or block("line", tr("%%deepseek now uses this router."))
    if router.workload.words:
        return state + block(
            "line", tr("Its learned words do not fit in a cell. Save it to keep it after a restart.")
        )
    line = f"{_IMPORT}; dsh.configure(router=dsh.{router!r})"
    return state + block("line", tr("To keep it after a restart, paste this into a cell:")) + code(line)


def _fixed_effort_warning() -> str:
    if (effort := default_client().effort) == "auto":
        return ""
    warning = tr("The effort is fixed at {level}, so no router is used until you run this:", level=effort)
    return block("bad", warning) + code(f'{_IMPORT}; dsh.configure(effort="auto")')


def _stamp(path: Path) -> object:
    """Changes when the file does. None if there is no file."""
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None


def _for_shell(path: Path) -> str:
    return f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
