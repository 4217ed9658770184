"""Hints for the status line, when a prompt seems to count on something that was not sent.

They change nothing in the request. Without them the model guesses, and its answer reads like any other.
"""

import re
from collections.abc import Mapping
from typing import Any

from ..attach.scrubbing import is_frame
from ..errors import Note
from ..text.language import listed, tr
from .flags import BY_NAME, FLAG, Line, parse_line, spelled

_LONGEST_PROMPT = 1000  # A longer one is likely to hold what it speaks of.
_CONTEXT_FLAGS = ("--var", "--file", "--cells", "--outputs", "--fix", "--continue", "--after", "--agent")
_SHOWN = r"(?:result|output|table|plot|figure|chart|code|cell|error)s?"
_ABOVE = re.compile(rf"上面[的这那]|上述|上[图表]中|\b{_SHOWN} above\b|\babove {_SHOWN}\b", re.IGNORECASE)
_CODE = re.compile(r"```(?s:.*?)(?:```|\Z)|^[ \t]*\S+ = .*", re.MULTILINE)  # A fence, or an assignment.


def hints(
    flags: Line, prompt: str, namespace: Mapping[str, Any], in_chat: bool, new_error: bool = False
) -> list[Note]:
    """`new_error` says whether a cell has failed since the last answer."""
    follows = in_chat or flags.get("--continue")
    if follows and new_error and not any(map(flags.all, ("--fix", "--outputs"))):
        return [Note("not-attached", tr("the model has not seen the new traceback:"), tr("add --fix"))]
    if len(prompt) > _LONGEST_PROMPT:
        return []
    if flag := _stray_flag(prompt):
        cause = tr("{flag} was sent as text:", flag=flag)
        return [Note("stray-flag", cause, tr("put flags straight after the magic's name"))]
    if in_chat or any(map(flags.all, _CONTEXT_FLAGS)):
        return []
    if names := _frames_named(_CODE.sub("", prompt), namespace):
        cause = tr("the model has not seen {names}:", names=listed(names))
        return [Note("not-attached", cause, tr("add -v {names}", names=", ".join(names)))]
    if _ABOVE.search(prompt) and "\n" not in prompt.strip():  # Or it may be above in the prompt itself.
        cause = tr("the model has not seen the cells above:")
        return [Note("not-attached", cause, tr("add --outputs 1"))]
    return []


def _stray_flag(prompt: str) -> str:
    """A flag that opens the prompt, as on a cell's second line, or that is followed only by other flags."""
    prompt = prompt.strip()
    for found in FLAG.finditer(prompt):
        name, start = spelled(found[1]), found.start(1)
        if name in BY_NAME and not re.match("[!-~]", prompt[start - 1 : start]):  # As in x-t.
            rest = parse_line(prompt[start:])
            if not rest.problem and (start == 0 or not rest.prompt):
                return name
    return ""


def _frames_named(prompt: str, namespace: Mapping[str, Any]) -> list[str]:
    """Chinese has no spaces, so only a Latin letter, a digit or an underscore carries a name on."""
    return [
        name
        for name, value in list(namespace.items())
        if name in prompt
        and not name.startswith("_")
        and is_frame(value)
        and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", prompt, re.ASCII)
    ]
