"""The learned part of the score, which `python -m training.build` writes to `wording.json`.

Three linear models read the same grams and facts. One gives the odds of low, high and max for a request
("rename this", "it hangs"). One rates a stated problem (an exercise, a puzzle, a bug report). A gate says
which kind the text is, and so how the two are mixed.
"""

import json
import re
import struct
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from math import exp, log2, tanh
from pathlib import Path
from typing import NamedTuple, Self

from .keywords import GROUP_WEIGHTS, Hit, Matcher
from .prose import clip, fold, request_in, tokenize

SHIPPED = Path(__file__).with_name("wording.json")
BIAS = "bias"

Row = Sequence[float]
"""What a gram or a fact adds to: the gate, low against high, max against high, the rating, and its slope."""

_PACKED_ROW = struct.Struct("5b")
# A rating runs from 0 (low) to 2 (max). These place it in -1..1, leaning away from low.
_MIDDLE_RATING, _RATING_GAIN = 0.87, 2.0
_GRAMS_SHOWN = 6
# Highlighting a comma, "the" or half of 这个 would explain nothing.
_SAYS_NOTHING = re.compile(r"[\W\d]*|.|[ -~]{2}|the|and|with|[的了么这那个把].|.[的了这那个]", re.IGNORECASE)
_START, _END, _ETC = "⟨", "⟩", "…"
_STEM_LETTERS = 5
_CHINESE = re.compile("[\u4e00-\u9fff]")
_EXCEPTION = re.compile(r"error\b(?<=[a-z]error)|exception\b(?<=[a-z]exception)|traceback \(most")
_COUNTED = {
    "clauses": re.compile(r"[,;，；、并且再]|\b(?:and|then|if|but|when)\b|然后|如果"),
    "sentences": re.compile(r"[.?!]\s|[。？！\n]"),
    "maths": re.compile(r"[\\^=<>+*]"),
    "numbers": re.compile(r"[0-9]+"),
}


class Reading(NamedTuple):
    """`grams` are the request's words, stems and neighbouring pairs; `facts` are numbers about the whole."""

    typed: str
    folded: str
    hits: list[Hit]
    grams: set[str]
    facts: dict[str, float]

    @property
    def length(self) -> float:
        """0 for a word, and 1 for 4 KB of request, on a logarithmic scale."""
        return max(0.0, self.facts["size"] - 3) / 9

    @property
    def structure(self) -> float:
        """0 for one clause, and 1 for 32, on a logarithmic scale."""
        return self.facts["clauses"] / 5

    @property
    def gram_share(self) -> float:
        """What each gram counts for, so that a long text does not win by its number of words."""
        return float((len(self.grams) + 4) ** -0.5)

    @property
    def stretch(self) -> float:
        """What multiplies the rating's slope: a word means something else in a page than in a line."""
        return 3.6 * (self.length - 0.5)

    def as_typed(self, form: str) -> str:
        """Folded text in the user's own case and script, or "" if the user spaced it differently."""
        at = self.folded.find(form)
        return self.typed[at : at + len(form)] if at >= 0 else ""

    def span_of(self, gram: str) -> tuple[int, int]:
        """Where in `typed` a gram came from, or an empty span."""
        tokens = [
            re.escape(token) for token in gram.removesuffix(_ETC).split() if token not in (_START, _END)
        ]
        before = "(?<![a-z_])" if gram.lstrip(_START + " ")[:1].isascii() else ""
        after = "[a-z0-9_]*" if gram.endswith(_ETC) else "(?!(?<=[a-z])[a-z_])"
        found = re.search(before + " *".join(tokens) + after, self.folded)
        return found.span() if found else (0, 0)


def read(text: str, matcher: Matcher) -> Reading:
    typed = clip(text)
    folded = fold(typed)
    request = request_in(folded)
    tokens = tokenize(request)
    pairs = list(map(" ".join, pairwise([*tokens, _END])))
    hits = matcher.find(tokens, pairs)

    words = set(tokens)
    grams = words.union(pairs, [word[:_STEM_LETTERS] + _ETC for word in words if len(word) >= _STEM_LETTERS])
    grams.update([f"{_START} {opening}" for opening in tokens[:1] + pairs[:1]])

    # Bytes, not characters: a Chinese character says about as much as three letters.
    size = log2(1 + len(request.encode("utf-8", "replace")))
    facts = {name: log2(1 + len(pattern.findall(request))) for name, pattern in _COUNTED.items()}
    facts["size"] = size
    facts[f"size {int(size)}"] = 1.0
    facts["vocabulary"] = log2(1 + len(words))
    facts["pasted"] = log2((1 + len(folded)) / (1 + len(request)))
    facts["chinese"] = float(_CHINESE.search(request) is not None)
    facts["exception"] = float(_EXCEPTION.search(folded) is not None)
    facts[f"first {hits[0].group if hits else None}"] = 1.0
    for hit in hits:
        tier = GROUP_WEIGHTS[hit.group]
        facts[f"has {hit.group}"] = facts[f"has {tier}"] = 1.0
        facts[f"{GROUP_WEIGHTS[hits[0].group]} then {tier}"] = 1.0
    return Reading(typed, folded, hits, grams, facts)


class Verdict(NamedTuple):
    """`wording` runs from -1 (low) to 1 (max); `request` is 1 for a request and 0 for a stated problem."""

    wording: float
    request: float


@dataclass(frozen=True, repr=False)
class Wording:
    """Rows of small integers for grams, the value of one unit in each column, and rows for facts."""

    grams: dict[str, Row]
    units: Row
    facts: dict[str, Row]

    def judge(self, reading: Reading) -> Verdict:
        return _verdict(self._totals(reading), reading.stretch)

    def telling_words(self, reading: Reading) -> tuple[str, ...]:
        """The words whose absence would most change the verdict, as typed."""
        totals, slope, share = self._totals(reading), reading.stretch, reading.gram_share
        wording = _verdict(totals, slope).wording
        effects = []
        for gram in reading.grams & self.grams.keys():
            row = zip(totals, self.grams[gram], self.units, strict=True)
            effect = wording - _verdict([total - n * unit * share for total, n, unit in row], slope).wording
            # A middling verdict is held in place from both sides, so there any direction counts.
            if effect * wording > 0 or abs(wording) < 0.4:
                effects.append((-abs(effect), gram))
        # Chinese grams are overlapping pairs of characters, which read as words only once they are joined.
        joined: list[list[int]] = []
        for start, end in sorted(reading.span_of(gram) for _, gram in sorted(effects)[:_GRAMS_SHOWN]):
            if joined and start <= joined[-1][1]:
                joined[-1][1] = max(joined[-1][1], end)
            else:
                joined.append([start, end])
        words = (reading.typed[start:end] for start, end in joined)
        return tuple(word for word in words if not _SAYS_NOTHING.fullmatch(word))

    def _totals(self, reading: Reading) -> Row:
        known = filter(None, map(self.grams.get, reading.grams))
        sums = map(sum, zip((0, 0, 0, 0, 0), *known, strict=True))
        share = reading.gram_share
        gate, low, top, rating, slope = [
            bias + total * unit * share
            for bias, total, unit in zip(self.facts[BIAS], sums, self.units, strict=True)
        ]
        for name, value in reading.facts.items():
            if value and (row := self.facts.get(name)):
                gate += row[0] * value
                low += row[1] * value
                top += row[2] * value
                rating += row[3] * value
                slope += row[4] * value
        return gate, low, top, rating, slope

    def save(self, path: Path) -> None:
        # One string and one block of bytes load several times faster than a JSON entry for each gram.
        rows = b64encode(b"".join(_PACKED_ROW.pack(*row) for row in self.grams.values())).decode("ascii")
        content = {"units": self.units, "facts": self.facts, "grams": "\t".join(self.grams), "rows": rows}
        path.write_bytes(json.dumps(content, ensure_ascii=False).encode("utf-8") + b"\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        content = json.loads(path.read_bytes())
        rows = _PACKED_ROW.iter_unpack(b64decode(content["rows"]))
        grams: dict[str, Row] = dict(zip(content["grams"].split("\t"), rows, strict=True))
        return cls(grams, content["units"], content["facts"])

    @staticmethod
    @cache
    def shipped() -> "Wording":
        return Wording.load(SHIPPED)


def _verdict(totals: Row, stretch: float) -> Verdict:
    gate, low, top, rating, slope = totals
    request = round(0.5 + 0.5 * tanh(gate / 2), 2)
    peak = max(low, 0.0, top)
    low_odds, high_odds, max_odds = exp(low - peak), exp(-peak), exp(top - peak)
    as_request = (max_odds - low_odds) / (low_odds + high_odds + max_odds)
    as_problem = tanh(_RATING_GAIN * (rating + slope * stretch - _MIDDLE_RATING))
    return Verdict(request * as_request + (1 - request) * as_problem, request)
