"""DeepSeek in a notebook cell, at the reasoning effort the task needs, with the reasoning in Chinese."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.usage import Cost, Usage
    from .batch.estimate import BatchPlan
    from .batch.results import Replies
    from .chat.reply import Reply, Step
    from .chat.request import Request
    from .chinese.convert import to_simplified
    from .chinese.detect import reasoning_action
    from .client import DeepSeek, ask, ask_many, configure, history, route
    from .effort.decision import Decision, Reason
    from .effort.router import Router
    from .errors import AccountError, APIError, DeepSeekError, InputError, Interrupted, Note
    from .lab.auditing import Audit, audit
    from .lab.comparison import Comparison, compare
    from .lab.evaluation import Evaluation, evaluate
    from .lab.fitting import fit
    from .lab.loading import load_tasks
    from .lab.measure.grading import grade
    from .lab.measure.running import sweep
    from .lab.sweeps import Sweep
    from .lab.tasks.dataset import Task, Tasks
    from .lab.tuner import tune
    from .label import label
    from .label.agreement import agreement
else:
    # Loaded on first use, so that asking a question never imports the lab's libraries.
    _NAMES = {
        "api.usage": ["Cost", "Usage"],
        "batch.estimate": ["BatchPlan"],
        "batch.results": ["Replies"],
        "chat.reply": ["Reply", "Step"],
        "chat.request": ["Request"],
        "chinese.convert": ["to_simplified"],
        "chinese.detect": ["reasoning_action"],
        "client": ["DeepSeek", "ask", "ask_many", "configure", "history", "route"],
        "effort.decision": ["Decision", "Reason"],
        "effort.router": ["Router"],
        "errors": ["AccountError", "APIError", "DeepSeekError", "InputError", "Interrupted", "Note"],
        "lab.auditing": ["Audit", "audit"],
        "lab.comparison": ["Comparison", "compare"],
        "lab.evaluation": ["Evaluation", "evaluate"],
        "lab.fitting": ["fit"],
        "lab.measure.grading": ["grade"],
        "lab.sweeps": ["Sweep"],
        "lab.measure.running": ["sweep"],
        "lab.tasks.dataset": ["Task", "Tasks"],
        "lab.loading": ["load_tasks"],
        "lab.tuner": ["tune"],
        "label": ["label"],
        "label.agreement": ["agreement"],
    }

    def _watch_cells() -> None:
        if shell := import_module(".chat.runs", __name__).running_shell():
            import_module(".notebook.following", __name__).watch_cells(shell)

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES.items():
            if name in names:
                _watch_cells()
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

    class _Package(ModuleType):
        def __setattr__(self, name: str, value: Any) -> None:
            # Importing the subpackage `label` would otherwise put it here, in the function's place.
            if not (name in __all__ and isinstance(value, ModuleType)):
                super().__setattr__(name, value)

        def __reduce__(self) -> Any:  # joblib sends only plain modules by name.
            return import_module, (__name__,)

    sys.modules[__name__].__class__ = _Package


__all__ = [
    "APIError", "AccountError", "Audit", "BatchPlan", "Comparison", "Cost", "Decision", "DeepSeek",
    "DeepSeekError", "Evaluation", "InputError", "Interrupted", "Note", "Reason", "Replies", "Reply",
    "Request", "Router", "Step", "Sweep", "Task", "Tasks", "Usage", "agreement", "ask", "ask_many", "audit",
    "compare", "configure", "evaluate", "fit", "grade", "history", "label", "load_tasks", "reasoning_action",
    "route", "sweep", "to_simplified", "tune",
]  # fmt: skip

if not TYPE_CHECKING:
    _watch_cells()  # Perhaps only a pool's workers will use a name.


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext dsh_notebook`."""
    from .notebook.extension import load

    load(shell)


def unload_ipython_extension(shell: Any) -> None:
    """Called by `%unload_ext` and `%reload_ext`."""
    from .notebook.extension import unload

    unload(shell)
