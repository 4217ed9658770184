"""Hooking into a shell, and out of it again."""

import io
import sys
from typing import Any

from ..chat.default import default_client
from ..chat.executions import running_cells
from .as_typed import keep_as_typed
from .completion import COMPLETERS
from .magics import DeepSeekMagics


def load(shell: Any) -> None:
    client = default_client()
    client.apply_config(shell.config)
    running_cells()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A GBK terminal must not fail on a reply's emoji.
    magics = DeepSeekMagics(shell, client)
    shell.register_magics(magics)
    shell.configurables.append(client)
    shell.events.register("post_run_cell", magics.history.after_cell)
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
    shell.events.unregister("post_run_cell", magics.history.after_cell)
    shell.input_transformers_cleanup.remove(keep_as_typed)
    for name in COMPLETERS:
        shell.strdispatchers["complete_command"].strs.pop(name, None)
