"""DeepSeek in a notebook cell, at the reasoning effort the task needs, with the reasoning in Chinese."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .chat.default import ask as ask
    from .chat.default import ask_many as ask_many
    from .chat.default import configure as configure
    from .chat.default import route as route
    from .chat.reply import Reply as Reply
    from .chinese.convert import to_simplified as to_simplified
    from .chinese.detect import reasoning_action as reasoning_action
    from .client import DeepSeek as DeepSeek
    from .effort.decision import Decision as Decision
    from .effort.router import Router as Router
    from .errors import DeepSeekError as DeepSeekError
    from .lab.evaluation import evaluate as evaluate
    from .lab.fitting import fit as fit
    from .lab.measure.running import sweep as sweep
    from .lab.tasks.loading import load_tasks as load_tasks
    from .lab.tuner import tune as tune

# Loaded on first use, so that asking a question never imports the tuner's libraries.
_HOMES = {
    "Decision": "effort.decision",
    "DeepSeek": "client",
    "DeepSeekError": "errors",
    "Reply": "chat.reply",
    "Router": "effort.router",
    "ask": "chat.default",
    "ask_many": "chat.default",
    "configure": "chat.default",
    "evaluate": "lab.evaluation",
    "fit": "lab.fitting",
    "load_tasks": "lab.tasks.loading",
    "reasoning_action": "chinese.detect",
    "route": "chat.default",
    "sweep": "lab.measure.running",
    "to_simplified": "chinese.convert",
    "tune": "lab.tuner",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext dsh_notebook`."""
    from .notebook.extension import load

    load(shell)


def unload_ipython_extension(shell: Any) -> None:
    """Called by `%unload_ext` and `%reload_ext`."""
    from .notebook.extension import unload

    unload(shell)
