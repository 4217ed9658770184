"""The learned part of the router, which `python -m training.build` writes to `wording.json`.

Linear models read each sentence. One sets manners aside, such as thanks or a line on the answer's format.
One says how much each of the others counts, so that what is asked outweighs the material, and a hard demand
an easy one. From that mix come the kind of work, and the odds of each level for a request. A stated problem
is rated on all its sentences alike. Two more models say how a message bears on the answer before it, and
whether a system prompt makes it mere material.
"""

import json
import re
from base64 import b64decode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from heapq import nlargest
from itertools import filterfalse, repeat
from math import exp, tanh
from operator import add, mul, sub
from pathlib import Path
from struct import Struct, iter_unpack
from typing import Any, Literal, NamedTuple, Self

from .reading import Part, Reading, all_grams, is_readable, places_of, sizes_of

SHIPPED = Path(__file__).with_name("wording.json")
KINDS = ("language", "translation", "knowledge", "reasoning", "technical")
Turn = Literal["new", "same", "more", "wrong"]
"""A message starts afresh, asks about the previous answer, builds on it, or says that it failed."""
TURNS: tuple[Turn, ...] = ("new", "same", "more", "wrong")

EVEN_SHARE = 0.4
"""This much of the mix ignores attention, since a symptom or a puzzle is often spread over its sentences."""

# Thinking helped on the few translations that were measured, so they go low and never off.
_TRANSLATION_AS_LANGUAGE = 0.7
# Sending hard work to low is the costliest mistake, so the case for max also counts against low.
_CAUTION = 0.6
_NEGLIGIBLE = 0.03
_GRAMS_TRIED, _GRAMS_SHOWN = 40, 6
# Highlighting a comma, "the" or half of 这个 would explain nothing.
_PUNCTUATION = re.compile("[,.:;?!，。：；？！、]")
_SAYS_NOTHING = re.compile(r"[\W\d]*|.|[ -~]{2}|the|and|with|[的了么这那个把].|.[的了这那个]", re.IGNORECASE)


class WordWeights:
    """Linear models side by side, one in each column.

    A gram's weights are whole numbers of each column's unit, laid end to end in one large integer. One
    addition then serves all the columns, which is several times faster than adding lists.
    """

    def __init__(self, grams: str, rows: str, units: Sequence[float], biases: Sequence[float]) -> None:
        self._units, self.biases, self._columns = units, biases, Struct(f"<{len(units)}i")
        self._signs = int.from_bytes(b"\0\0\0\x80" * len(units), "little")
        narrow, size = b64decode(rows), self._columns.size
        wide = bytearray(4 * len(narrow))
        wide[::4] = narrow
        zero = self._signs >> 24  # A stored byte counts from 128.
        numbers = [int.from_bytes(row, "little") - zero for (row,) in iter_unpack(f"{size}s", wide)]
        self.grams = dict(zip(grams.split("\t"), numbers, strict=True))

    def sums(self, grams: Iterable[str]) -> list[float]:
        # Starting each column from its sign bit keeps a negative one from borrowing from its neighbour.
        total = sum(filter(None, map(self.grams.get, grams)), self._signs) ^ self._signs
        return list(map(mul, self._columns.unpack(total.to_bytes(self._columns.size, "little")), self._units))


class Verdict(NamedTuple):
    """What the model makes of a request, which is a prompt's `parts` without its manners.

    `language` is the chance that it is work on language. For other work, `wording` runs from -1 (low) to 1
    (max). `technical` and `reasoning` are the chances of those kinds. Only in the first do keywords name the
    work, and not just its subject. The defaults keep a text that cannot be read in the high band.
    """

    parts: Sequence[Part]
    language: float = 0.0
    wording: float = 0.0
    technical: float = 0.5
    reasoning: float = 0.5
    readable: bool = False


@dataclass(frozen=True, repr=False)
class Wording:
    """The columns of `levels` are manners, attention, `KINDS`, low, max, a rating and its slope with length.

    `places` adds to a sentence's attention, and `sizes` to the rating. `turns` has a column for each turn.
    """

    levels: WordWeights
    places: Mapping[str, float]
    sizes: Sequence[float]
    turns: WordWeights
    chores: WordWeights

    def judge(self, parts: Sequence[Part]) -> Verdict:
        if not parts:
            return Verdict(parts)
        parts, (*kinds, low, top) = self._mixed(parts)
        language, translation, knowledge, reasoning, technical = _chances(kinds)
        # Language work needs only its instruction to be readable, which stands first or last.
        ends = (parts[:1], parts[-1:]) if language + translation > 0.5 else ()
        if not any(map(is_readable, (parts, *ends), repeat(self.levels.grams))):
            return Verdict(parts)
        low, _, top = _chances([low - _CAUTION * max(top, 0.0), 0.0, top])
        wording = technical * (top - low) - knowledge * low
        if reasoning > _NEGLIGIBLE:
            wording += reasoning * self._rating(parts)
        language += _TRANSLATION_AS_LANGUAGE * translation
        return Verdict(parts, language, wording, technical, reasoning, True)

    def is_chore(self, parts: Sequence[Part]) -> bool:
        """Whether a system prompt sets language work on every message, as "Translate into French" does."""
        grams = all_grams(parts)
        return self.chores.sums(grams)[0] * gram_share(len(grams)) + self.chores.biases[0] > 0

    def turn_odds(self, part: Part) -> dict[Turn, float]:
        """Empty for a text that cannot be read."""
        if not (part.grams and is_readable([part], self.levels.grams)):
            return {}
        sums = [total * gram_share(len(part.grams)) for total in self.turns.sums(part.grams)]
        return dict(zip(TURNS, _chances(list(map(add, sums, self.turns.biases))), strict=True))

    def telling_words(self, reading: Reading, verdict: Verdict) -> tuple[str, ...]:
        """The words whose absence would most change the verdict, as typed."""
        lean = verdict.wording - verdict.language
        effects = []
        grams = sorted(filterfalse(_PUNCTUATION.search, all_grams(verdict.parts))) if verdict.readable else []
        for gram in nlargest(_GRAMS_TRIED, grams, key=lambda gram: sum(map(abs, self.levels.sums([gram])))):
            without = self.judge([part._replace(grams=part.grams - {gram}) for part in verdict.parts])
            effect = lean - (without.wording - without.language)
            # A middling verdict is held in place from both sides, so there any direction counts.
            if without.readable and (effect * lean > 0 or abs(lean) < 0.4):
                effects.append((-abs(effect), gram))
        words = reading.words_of(gram for _, gram in sorted(effects)[:_GRAMS_SHOWN])
        return tuple(word for word in words if not _SAYS_NOTHING.fullmatch(word))

    def _mixed(self, parts: Sequence[Part]) -> tuple[Sequence[Part], Iterable[float]]:
        """The parts that are not manners, and their mix in each column of the kinds and levels."""
        to_manners, _, *biases, _, _ = self.levels.biases
        rows = [(part, gram_share(len(part.grams)), self.levels.sums(part.grams)) for part in parts]
        rows = [row for row in rows if row[1] * row[2][0] + to_manners < 0] or rows
        parts, shares, sums = zip(*rows, strict=True)
        if len(parts) == 1:  # The usual case, in a third of the time.
            return parts, map(add, biases, map(mul, sums[0][2:], repeat(shares[0])))
        _, appeals, *columns, _, _ = zip(*sums, strict=True)
        by_place = map(self.places.get, places_of(parts), repeat(0.0))
        attention = _chances(list(map(add, map(mul, appeals, shares), by_place)))
        even = EVEN_SHARE * gram_share(sum([len(part.grams) for part in parts]))
        mix = [even + (1 - EVEN_SHARE) * share for share in map(mul, attention, shares)]
        return parts, map(add, biases, [sum(map(mul, mix, column)) for column in columns])

    def _rating(self, parts: Sequence[Part]) -> float:
        grams, sizes = all_grams(parts), sizes_of(parts)
        *_, rating, slope = self.levels.sums(grams)
        # A word means something else in a page than in a line.
        by_words = (rating + slope * (sizes[0] - 0.5)) * gram_share(len(grams))
        return tanh(by_words + sum(map(mul, self.sizes, sizes)) + self.levels.biases[-2])

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        return cls(
            WordWeights(**content["levels"]),
            content["places"],
            content["sizes"],
            WordWeights(**content["turns"]),
            WordWeights(**content["chores"]),
        )

    @staticmethod
    @cache
    def shipped() -> "Wording":
        return Wording.from_json(json.loads(SHIPPED.read_bytes()))


def gram_share(grams: int) -> float:
    """What each gram counts for, so that a long text does not win by its number of words."""
    return float((grams + 4) ** -0.5)


def _chances(logits: Sequence[float]) -> list[float]:
    odds = list(map(exp, map(sub, logits, repeat(max(logits)))))
    return list(map(mul, odds, repeat(1 / sum(odds))))
