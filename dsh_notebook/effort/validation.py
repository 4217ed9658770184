"""Checks on a router's parameters, whether typed or read from a file."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any

from ..errors import InputError
from .keywords import KEYWORDS

_LARGEST = 1000


def number(name: str, value: Any) -> float:
    numeric = isinstance(value, Real) and not isinstance(value, bool)
    if not (numeric and abs(value) < _LARGEST):
        raise InputError("bad-value", f"{name} is {value!r}.", "Give a number, usually between -1 and 1.")
    return float(value)


def check_thresholds(off: float | None, low: float, high: float) -> None:
    if not 0 <= low <= high <= 1:
        raise InputError(
            "bad-value",
            f"low_threshold is {low} and high_threshold is {high}.",
            "Keep 0 <= low_threshold <= high_threshold <= 1.",
        )
    if off is not None and not 0 <= off <= low:
        raise InputError(
            "bad-value", f"off_threshold is {off}.", f"Keep it between 0 and low_threshold ({low})."
        )


def check_names(names: Iterable[str], known: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(
                "not-found", f"There is no {kind} {name!r}.", f"Choose from: {', '.join(known)}."
            )


def keyword_groups(groups: object) -> dict[str, tuple[str, ...]]:
    """The groups with their words trimmed, and blank or repeated words dropped."""
    if not isinstance(groups, Mapping):
        raise InputError(
            "bad-value", f'keywords is a {type(groups).__name__}. Give groups, as in {{"hard": ["CUDA"]}}.'
        )
    check_names(groups, KEYWORDS, "keyword group")
    return {group: _words(group, words) for group, words in groups.items()}


def _words(group: str, words: object) -> tuple[str, ...]:
    if not isinstance(words, list | tuple | set | frozenset) or not all(isinstance(w, str) for w in words):
        raise InputError(
            "bad-value", f"The keyword group {group!r} is not a list of strings.", "Give one, as in ['CUDA']."
        )
    ordered = words if isinstance(words, list | tuple) else sorted(words)
    return tuple(dict.fromkeys(filter(None, map(str.strip, ordered))))
