"""What the router decides, and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..errors import NO_NOTE, InputError, Note
from ..text.language import tr

Level = Literal["off", "low", "high", "max"]
LEVELS: tuple[Level, ...] = ("off", "low", "high", "max")


def nearest_level(level: Level, among: Iterable[Level]) -> Level:
    """The closest of `among`. Of two that are as close, the higher is the safer."""
    place = LEVELS.index(level)
    return min(among, key=lambda other: (abs(LEVELS.index(other) - place), -LEVELS.index(other)))


def levels_in_order(levels: object) -> tuple[Level, ...]:
    """A user's choice of levels, checked, from the least effort to the most."""
    if (
        not isinstance(levels, list | tuple | set | frozenset)
        or not levels
        or any(x not in LEVELS for x in levels)
    ):
        raise InputError(
            "bad-value",
            tr("levels is {levels}.", levels=repr(levels)),
            tr('Give some of off, low, high and max, as in ("off", "high").'),
        )
    return tuple(level for level in LEVELS if level in levels)


@dataclass(frozen=True, slots=True)
class Reason:
    """One named contribution to a score, with the words of the request behind it."""

    name: str
    value: float
    words: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Decision:
    """A level, and the score and reasons behind it. The reasons' values add up to the score.

    `note` says why the level does not follow from the request's words, and is otherwise empty.
    """

    level: Level
    score: float
    reasons: tuple[Reason, ...] = ()
    note: Note = NO_NOTE
