"""What the router decides, and why."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["off", "low", "high", "max"]
LEVELS: tuple[Level, ...] = ("off", "low", "high", "max")


@dataclass(frozen=True, slots=True)
class Reason:
    """One named contribution to a score, with the words of the request behind it."""

    name: str
    value: float
    words: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Decision:
    """A level, and the score and reasons behind it. The reasons' values add up to the score.

    `note` says why the level is not the one the score alone gives, such as a fixed effort.
    """

    level: Level
    score: float
    reasons: tuple[Reason, ...] = ()
    note: str = ""
