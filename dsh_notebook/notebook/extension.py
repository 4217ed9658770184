"""Hooking into a shell, with tab completion, and out of it again."""

import io
import sys
from contextlib import ExitStack
from typing import Any
from weakref import WeakKeyDictionary

from IPython.core.error import TryNext

from ..chat.executions import running_cells, stop_watching
from ..client import default_client
from .as_typed import LoadingCell, keep_as_typed
from .commands import COMMANDS, stop_demo
from .flags import BY_NAME, FLAGS
from .login import KeyEraser
from .magics import DeepSeekMagics

_hooks: WeakKeyDictionary[Any, ExitStack] = WeakKeyDictionary()


def load(shell: Any) -> None:
    """Each hook is followed by what undoes it."""
    client = default_client()
    client.apply_config(shell.config)
    undo = _hooks[shell] = ExitStack()
    # Or a reload would bring back values that have since changed. %config replaces the shell's object.
    undo.callback(lambda: shell.config.pop("DeepSeek", None))
    undo.callback(stop_demo, client)

    running_cells()
    undo.callback(stop_watching, shell)

    magics = DeepSeekMagics(shell, client)
    undo.callback(magics.history.close)

    shell.register_magics(magics)
    undo.callback(_unregister, shell, magics)

    shell.configurables.append(client)
    undo.callback(shell.configurables.remove, client)

    shell.input_transformers_cleanup.insert(0, keep_as_typed)
    undo.callback(shell.input_transformers_cleanup.remove, keep_as_typed)
    undo.callback(LoadingCell(shell).close)
    undo.callback(KeyEraser(shell).close)

    for name, completer in COMPLETERS.items():
        shell.set_hook("complete_command", completer, str_key=name)
        undo.callback(shell.strdispatchers["complete_command"].strs.pop, name, None)

    if isinstance(sys.stdout, io.TextIOWrapper):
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


_MODELS = ["deepseek-flash", "deepseek-v4-pro"]


def _previous_word(event: Any) -> str:
    words = event.text_until_cursor.split()
    return str(words[-1] if event.text_until_cursor[-1:].isspace() else words[-2] if len(words) > 1 else "")


def _complete_flags(shell: Any, event: Any) -> list[str]:
    flag = BY_NAME.get(_previous_word(event))
    if not flag or not flag.value:
        return [flag.long for flag in FLAGS]
    if flag.long == "--var":
        return [name for name in shell.user_ns if name not in shell.user_ns_hidden and name[0] != "_"]
    if flag.long == "--model":
        return _MODELS
    if flag.choices:
        return flag.choices
    raise TryNext


def _complete_commands(shell: Any, event: Any) -> list[str]:
    options = {"%dsh": list(COMMANDS), "demo": ["off", "auto"], "chat": ["--reset"]}.get(
        _previous_word(event)
    )
    if not options:
        raise TryNext
    return options


COMPLETERS = {"%%deepseek": _complete_flags, "%deepseek": _complete_flags, "%dsh": _complete_commands}
