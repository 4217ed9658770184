"""Tab completion of flags, their values and `%dsh` commands."""

from typing import Any

from IPython.core.error import TryNext

from .commands import COMMANDS
from .flags import BY_NAME, FLAGS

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
