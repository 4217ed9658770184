"""Whether a reply gives the expected answer."""

import math
import re
import unicodedata
from collections.abc import Callable

Grader = Callable[[str, str], object]

ANSWER_FORMAT = 'End your reply with a line of the form "Answer: ...", holding the final answer alone.'

_LOOKED_AT = 2000  # the answer is at the end, however long the reply
_MARKER = re.compile(r"(?:answer|答案)[\s*]*(?:is\b|[是为為:])[\s*:]*", re.IGNORECASE)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
_DECIMAL = r"(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?"
_NUMBER = re.compile(rf"((?<![\da-z)])-)?[$¥€£]?({_DECIMAL})(?: ?/ ?({_DECIMAL}))?")


def final_answer(reply: str) -> tuple[str, bool]:
    """The last box, what follows the last "Answer:", or the last line; and whether it was marked."""
    text = unicodedata.normalize("NFKC", reply[-_LOOKED_AT:])
    *before, after = _MARKER.split(text)
    if boxes := _BOXED.findall(after):
        return boxes[-1], True
    lines = [line for line in after.splitlines() if _bare(line) and not line.startswith("```")] or [""]
    return (lines[0], True) if before else (lines[-1], False)


def _bare(answer: str) -> str:
    text = unicodedata.normalize("NFKC", answer).casefold().replace("−", "-").replace("{,}", ",")
    text = _FRACTION.sub(r"\1/\2", re.sub(r"\\text\{([^{}]*)\}|\\[()\[\]]", r"\1", text))
    wrapping = " *`$\"'“”‘’"
    return " ".join(text.split()).lstrip(wrapping).rstrip(wrapping + ".。")


def _value(number: re.Match[str]) -> float:
    top, bottom = (float(part.replace(",", "")) for part in (number[2], number[3] or "1"))
    return (-top if number[1] else top) / bottom if bottom else math.nan


def as_number(expected: str) -> float | None:
    number = _NUMBER.fullmatch(_bare(expected).removesuffix("%"))
    return _value(number) if number else None


def exact(reply: str, expected: str) -> bool:
    """The same text, apart from case, spacing, emphasis and a closing full stop."""
    return _bare(expected) in (_bare(final_answer(reply)[0]), _bare(reply))


def numeric(reply: str, expected: str) -> bool:
    """The same number, to one part in a million."""
    answer, marked = final_answer(reply)
    numbers = list(_NUMBER.finditer(_bare(answer).rpartition("=")[2]))
    wanted = as_number(expected)
    if not numbers or wanted is None:
        return False
    return math.isclose(_value(numbers[0 if marked else -1]), wanted, rel_tol=1e-6)


def auto(reply: str, expected: str) -> bool:
    return (exact if as_number(expected) is None else numeric)(reply, expected)


GRADERS: dict[str, Grader] = {"auto": auto, "exact": exact, "numeric": numeric}
