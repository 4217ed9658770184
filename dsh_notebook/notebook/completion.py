"""Tab on the line of one of our magics."""

import glob
import re
from collections.abc import Callable, Iterable
from typing import Any

from IPython.core.completer import Completion

from ..chat.reply import Reply
from .commands import COMMANDS
from .flags import BY_NAME, FLAGS

_OUR_LINE = re.compile(r"\s*(?:[^#=]+= *)?(%(?:%?deepseek|dsh)\s.*)")
_BEFORE_PYTHON = ("-v", "--var", "tune", "audit")


def complete(shell: Any, usual: Callable[[str, int], Iterable[Completion]], text: str, end: int) -> Any:
    """In place of the completer's own method: to a hook's words, IPython adds every name that it knows."""
    line = _OUR_LINE.fullmatch(text[:end].rpartition("\n")[2])
    if not line:
        return usual(text, end)
    *before, word = re.split(r"\s+", line[1])
    if before[-1] in _BEFORE_PYTHON:
        return [each for each in usual(word.rjust(end), end) if not each.text.startswith("%")]
    words = [each for each in _words(shell, before[0], before[-1], word) if each.startswith(word)]
    return [Completion(end - len(word), end, each) for each in words]


def _words(shell: Any, magic: str, previous: str, word: str) -> Iterable[str]:
    flag = BY_NAME.get(previous)
    match flag.long if flag else previous:
        case "--file" | "load":
            return sorted(glob.glob(glob.escape(word) + "*"))  # noqa: PTH207 (it keeps the path as typed)
        case "--after":
            return [name for name, value in shell.user_ns.items() if isinstance(value, Reply)]
        case "--model":
            return ["deepseek-flash", "deepseek-v4-pro"]
    if magic == "%dsh":
        return {"%dsh": list(COMMANDS), "demo": ["off", "auto"], "chat": ["--reset"]}.get(previous, [])
    return flag.choices if flag and flag.value else [each.long for each in FLAGS]
