"""From people's ways of rating a task to the levels low, high and max."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal

Label = Literal["low", "high", "max"]
LABELS: tuple[Label, ...] = ("low", "high", "max")

_WORDS = {
    "low": "low off easy simple trivial veryeasy 低 较低 易 较易 简单 簡單 容易",
    "middle": "medium mid middle moderate normal 中 中等 适中 適中 一般 普通",
    "high": "high 高 较高",
    "max": "max maximum hard difficult complex veryhard veryhigh "
    "最高 最大 极高 难 難 较难 困难 困難 复杂 複雜",
    "none": " - ? level? na n/a #n/a nan none null unlabelled unlabeled 无 無",  # The first is an empty cell.
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split(" ")}
_STEP = re.compile(r"(?:level|lv|l|难度|等级)?([0-5])[级級星]?")
_FIVE_STEPS: tuple[Label, ...] = ("low", "low", "high", "max", "max")


@lru_cache(maxsize=1024)
def _plain(word: str) -> str:
    """A label without its case, spacing, character width or bracketed note. A number keeps its sign."""
    word = re.sub(r"(?<=.)\(.*\)|[\s_*\u200b\ufeff]", "", unicodedata.normalize("NFKC", word))
    return re.sub(r"(?<=\d)\.0+$|[.。:]$", "", word).casefold()


def is_blank(word: str) -> bool:
    return _MEANINGS.get(_plain(word)) == "none"


def is_spelling(word: str) -> bool:
    return _MEANINGS.get(_plain(word), "none") != "none"


def is_step(word: str) -> bool:
    """Whether it could be a step of a numbered scale, as 3 and "Level 3" are."""
    return bool(_STEP.fullmatch(_plain(word)))


def scale_of(words: Iterable[str], own: Mapping[str, Label]) -> dict[str, Label | None]:
    """The level of each word that a column uses. Unknown words are left out.

    The column is read as a whole, unless the user gave their `own` spellings.
    """
    used = {word: _plain(word) for word in words}
    meanings = set(map(_MEANINGS.get, used.values()))
    levels: dict[str, Label | None] = {"low": "low", "middle": "high", "high": "high", "max": "max"}
    if "middle" in meanings and "max" not in meanings and not own:  # As in low, medium and high.
        levels["high"] = "max"
    known = {word: levels.get(meaning) for word, meaning in _MEANINGS.items()}
    known |= {_plain(word): label for word, label in own.items()} or _numbered_scale(set(used.values()))
    return {word: known[key] for word, key in used.items() if key in known}


def _numbered_scale(words: set[str]) -> dict[str, Label]:
    """Three steps or five, counted from 1 or from 0."""
    steps = {word: int(step[1]) for word in words if (step := _STEP.fullmatch(word))}
    numbers = set(steps.values())
    first = 0 if 0 in numbers else 1
    scale = _FIVE_STEPS if max(numbers, default=0) >= first + len(LABELS) else LABELS
    if max(numbers, default=0) >= first + len(scale):
        return {}
    return {word: scale[number - first] for word, number in steps.items()}
