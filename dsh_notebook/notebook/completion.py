"""Tab on the line of one of our magics."""

import re
from contextlib import ExitStack
from typing import Any

from IPython.core.error import TryNext

from ..chat.reply import Reply
from .commands import COMMANDS
from .flags import BY_NAME, FLAGS

_OUR_LINE = re.compile(r"\s*(?:[^#=]+= *)?%(?:%?deepseek|dsh)\s")
_MODELS = ["deepseek-flash", "deepseek-v4-pro"]


def add_completers(shell: Any, undo: ExitStack) -> None:
    for name, complete in {"%%deepseek": _flags, "%deepseek": _flags, "%dsh": _commands}.items():
        shell.set_hook("complete_command", complete, str_key=name)
        undo.callback(shell.strdispatchers["complete_command"].strs.pop, name, None)

    # IPython adds every Python name that Jedi knows to a hook's words, and version 7 has no way to say no.
    jedi = shell.Completer._jedi_matches

    def unless_ours(cursor_column: int, cursor_line: int, text: str) -> Any:
        line = text.split("\n")[cursor_line][:cursor_column]
        is_python = not _OUR_LINE.match(line) or _previous_word(line) in ("-v", "--var", "tune", "audit")
        return jedi(cursor_column, cursor_line, text) if is_python else []

    shell.Completer._jedi_matches = unless_ours
    undo.callback(vars(shell.Completer).pop, "_jedi_matches", None)


def _previous_word(line: str) -> str:
    words = line.split()
    return words[-1] if line[-1:].isspace() else words[-2] if len(words) > 1 else ""


def _flags(shell: Any, event: Any) -> list[str]:
    flag = BY_NAME.get(_previous_word(event.text_until_cursor))
    names = [name for name in shell.user_ns if name not in shell.user_ns_hidden and name[0] != "_"]
    if not flag or not flag.value:
        return [flag.long for flag in FLAGS]
    replies = [name for name in names if isinstance(shell.user_ns[name], Reply)]
    return _or_files({"--var": names, "--after": replies, "--model": _MODELS}.get(flag.long, flag.choices))


def _commands(shell: Any, event: Any) -> list[str]:
    words = {"%dsh": list(COMMANDS), "demo": ["off", "auto"], "chat": ["--reset"]}
    return _or_files(words.get(_previous_word(event.text_until_cursor), []))


def _or_files(words: list[str]) -> list[str]:
    if not words:
        raise TryNext
    return words
