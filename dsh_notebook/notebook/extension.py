"""Hooking into a shell, with tab completion, and out of it again."""

import io
import sys
from typing import Any

from IPython.core.error import TryNext

from ..chat.executions import running_cells, stop_watching
from ..client import default_client
from .as_typed import keep_as_typed
from .commands import COMMANDS, stop_demo
from .flags import BY_NAME, FLAGS
from .magics import DeepSeekMagics


def load(shell: Any) -> None:
    client = default_client()
    client.apply_config(shell.config)
    running_cells()
    magics = DeepSeekMagics(shell, client)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A GBK terminal must not fail on a reply's emoji.
    shell.register_magics(magics)
    shell.configurables.append(client)
    shell.input_transformers_cleanup.insert(0, keep_as_typed)
    for name, completer in COMPLETERS.items():
        shell.set_hook("complete_command", completer, str_key=name)


def unload(shell: Any) -> None:
    magics = shell.magics_manager.registry.pop(DeepSeekMagics.__name__)
    for kind, names in magics.magics.items():
        for name in names:
            shell.magics_manager.magics[kind].pop(name, None)
    shell.config.pop("DeepSeek", None)  # Or a reload would bring back values that have since changed.
    shell.configurables.remove(magics.client)
    magics.history.close()
    shell.input_transformers_cleanup.remove(keep_as_typed)
    stop_watching(shell)
    stop_demo(magics.client)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=magics.stdout_errors)
    for name in COMPLETERS:
        shell.strdispatchers["complete_command"].strs.pop(name, None)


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
