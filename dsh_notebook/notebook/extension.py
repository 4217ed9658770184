"""Hooking into a shell, and out of it again."""

import sys
from contextlib import ExitStack
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from ..client import default_client
from .as_typed import LoadingCell, keep_as_typed
from .cells import CELLS
from .commands import stop_demo
from .completion import complete
from .following import watch_cells
from .login import KeyEraser
from .magics import DeepSeekMagics
from .recording import replaced

_hooks: WeakKeyDictionary[Any, ExitStack] = WeakKeyDictionary()


def load(shell: Any) -> None:
    """Each hook is followed by what undoes it."""
    client = default_client()
    client.apply_config(shell.config)
    undo = _hooks[shell] = ExitStack()
    # Or a reload would bring back values that have since changed. %config replaces the shell's object.
    undo.callback(lambda: shell.config.pop("DeepSeek", None))
    undo.callback(stop_demo, client)

    watch_cells(shell)
    undo.callback(CELLS.stop_watching)

    magics = DeepSeekMagics(shell, client)
    undo.callback(magics.log.close)

    shell.register_magics(magics)
    undo.callback(_unregister, shell, magics)

    shell.configurables.append(client)
    undo.callback(shell.configurables.remove, client)

    shell.input_transformers_cleanup.insert(0, keep_as_typed)
    undo.callback(shell.input_transformers_cleanup.remove, keep_as_typed)
    undo.callback(LoadingCell(shell).close)
    undo.callback(KeyEraser(shell).close)

    completions = partial(complete, shell, shell.Completer.completions)
    undo.enter_context(replaced(shell.Completer, "completions", completions))

    if hasattr(sys.stdout, "reconfigure"):  # On Windows, colorama has wrapped it.
        undo.callback(sys.stdout.reconfigure, errors=sys.stdout.errors)
        sys.stdout.reconfigure(errors="backslashreplace")  # A GBK terminal must not fail on a reply's emoji.


def unload(shell: Any) -> None:
    _hooks.pop(shell).close()


def _unregister(shell: Any, magics: DeepSeekMagics) -> None:
    del shell.magics_manager.registry[DeepSeekMagics.__name__]
    shell.configurables.remove(magics)
    for kind, names in magics.magics.items():
        for name in names:
            shell.magics_manager.magics[kind].pop(name, None)
