"""The learned part of the router, which `python -m training.build` writes to `wording.json`.

Linear models read the same grams and facts of a text. One gives the odds of low, high and max for a request
("rename this", "it hangs"). One rates a stated problem (an exercise, a puzzle, a bug report). Two gates say
whether the text is a request, and whether it only asks for a label on some pasted words. The last says how a
message bears on the answer before it.
"""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse, pairwise, repeat
from math import exp, log2, tanh
from operator import mul
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from .keywords import GROUP_WEIGHTS, Hit, Matcher
from .prose import clip, fold, request_in, tokenize

SHIPPED = Path(__file__).with_name("wording.json")
BIAS = "bias"
ZERO = 128

Turn = Literal["new", "same", "more", "wrong"]
"""A message starts afresh, asks about the previous answer, builds on it, or says that it failed."""
TURNS: tuple[Turn, ...] = ("new", "same", "more", "wrong")

# A rating runs from 0 (low) to 2 (max). These place it in -1..1, leaning away from low.
_MIDDLE_RATING, _RATING_GAIN = 0.87, 2.0
# Sending hard work to low is the costliest mistake, so the case for max also counts against low.
_CAUTION = 0.3
_GRAMS_SHOWN = 6
# Highlighting a comma, "the" or half of 这个 would explain nothing.
_SAYS_NOTHING = re.compile(r"[\W\d]*|.|[ -~]{2}|the|and|with|[的了么这那个把].|.[的了这那个]", re.IGNORECASE)
_WORD = re.compile(r"(?<![\w\\.])[^\W\d_]{2,}(?![\w(])")
# Not Greek, whose letters are symbols in any language.
_FOREIGN_LETTER = re.compile(r"[^\W\d_a-z\u0370-\u03ff\u3400-\u9fff]")
_ENGLISH = frozenset(tokenize("the and this that with what how why when for from into not after add fix use"))
# Small words of other languages in Latin letters, which share their technical words with English.
_NOT_ENGLISH = frozenset(
    tokenize(
        "el la los las una un que por para como cual es esta este "  # Spanish
        "le les des du une dans avec pour sur ce cette mon je pas qui quel de "  # French
        "der das den dem ein eine einen ist und nicht ich wie zu auf mein meine "  # German
        "uma da meu minha qual il di che della sono questo "  # Portuguese, Italian
        "het een ik hoe wat niet voor och jag hur som ett og ikke jeg hvordan "  # Dutch, Nordic
        "jak nie czy dla pentru bir bu ile neden "  # Polish, Czech, Romanian, Turkish
        "yang dan ini itu untuk dengan saya dari cara tolong ang mga"  # Malay, Tagalog
    )
)
_HIRAGANA = re.compile("[\u3041-\u3096]")
_HAN_PER_FOREIGN_LETTER = 4
_START, _END, _ETC = "⟨", "⟩", "…"
_STEM_LETTERS = 5
_CHINESE = re.compile("[\u4e00-\u9fff]")
_EXCEPTION = re.compile(r"error\b(?<=[a-z]error)|exception\b(?<=[a-z]exception)|traceback \(most")
_COUNTED = {
    # Each choice begins with a character and not with \b, which lets `re` skip ahead.
    "clauses": re.compile(
        r",|;|，|；|、|并|且|再|然后|如果"
        r"|and\b(?<!\w...)|then\b(?<!\w....)|if\b(?<!\w..)|but\b(?<!\w...)|when\b(?<!\w....)"
    ),
    "sentences": re.compile(r"[.?!]\s|[。？！\n]"),
    "maths": re.compile(r"[\\^=<>+*]"),
    "numbers": re.compile(r"[0-9]+"),
}

# What a keyword of one group says, in a request whose first keyword is of another.
_KEYWORD_FACTS = {
    (first, group): dict.fromkeys([f"has {group}", f"has {tier}", f"{first_tier} then {tier}"], 1.0)
    for first, first_tier in GROUP_WEIGHTS.items()
    for group, tier in GROUP_WEIGHTS.items()
}


class Reading(NamedTuple):
    """`grams` are the request's words, stems and neighbouring pairs; `facts` are numbers about the whole.

    `length` is 0 for a word and 1 for 4 KB of request, and `structure` is 0 for one clause and 1 for 32, both
    on a logarithmic scale. Each gram counts for `gram_share`, so that a long text does not win by its number
    of words.
    """

    typed: str
    folded: str
    request: str
    hits: list[Hit]
    grams: set[str]
    facts: dict[str, float]
    length: float
    structure: float
    gram_share: float

    @property
    def stretch(self) -> float:
        """What multiplies the rating's slope: a word means something else in a page than in a line."""
        return 5 * (self.length - 0.5)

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

    grams = set(tokens)
    vocabulary = len(grams)
    grams.update(pairs, [word[:_STEM_LETTERS] + _ETC for word in tokens if len(word) >= _STEM_LETTERS])
    if tokens:
        grams.update((f"{_START} {tokens[0]}", f"{_START} {pairs[0]}"))

    # Bytes, not characters: a Chinese character says about as much as three letters.
    size = log2(1 + len(request.encode("utf-8", "replace")))
    facts = {BIAS: 1.0, "size": size, f"size {int(size)}": 1.0, "vocabulary": log2(1 + vocabulary)}
    # A fact that is zero is left out, which saves adding it up.
    for name, pattern in _COUNTED.items():
        if found := pattern.findall(request):
            facts[name] = log2(1 + len(found))
    if request is not folded:
        facts["pasted"] = log2((1 + len(folded)) / (1 + len(request)))
    if _CHINESE.search(request):
        facts["chinese"] = 1.0
    if _EXCEPTION.search(folded):
        facts["exception"] = 1.0
    facts[f"first {hits[0].group if hits else None}"] = 1.0
    for group, _ in hits:
        facts.update(_KEYWORD_FACTS[hits[0].group, group])
    length, structure = max(0.0, size - 3) / 9, facts.get("clauses", 0.0) / 5
    return Reading(typed, folded, request, hits, grams, facts, length, structure, (len(grams) + 4) ** -0.5)


@dataclass(frozen=True, repr=False)
class Table:
    """Linear models side by side, one in each column.

    A gram has a byte for each column, which counts that column's `units` from `ZERO`. Bytes load and add up
    several times faster than lists of numbers.
    """

    grams: dict[str, bytes]
    units: Sequence[float]
    facts: dict[str, Sequence[float]]

    def totals(self, reading: Reading) -> list[float]:
        width, share = len(self.units), reading.gram_share
        block = b"".join(filter(None, map(self.grams.get, reading.grams)))
        zero = ZERO * (len(block) // width)
        facts = zip(*map(self.facts.get, reading.facts, repeat([0.0] * width)), strict=True)
        values = reading.facts.values()
        return [
            (sum(block[column::width]) - zero) * self.units[column] * share + sum(map(mul, weights, values))
            for column, weights in enumerate(facts)
        ]

    def to_json(self) -> dict[str, Any]:
        rows = b64encode(b"".join(self.grams.values())).decode("ascii")
        return {"units": self.units, "facts": self.facts, "grams": "\t".join(self.grams), "rows": rows}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        block, width = b64decode(content["rows"]), len(content["units"])
        rows = [block[start : start + width] for start in range(0, len(block), width)]
        grams = dict(zip(content["grams"].split("\t"), rows, strict=True))
        return cls(grams, content["units"], content["facts"])


class Verdict(NamedTuple):
    """`wording` runs from -1 (low) to 1 (max). `request` is 1 where keywords name the work, and 0 where they
    name only its subject, as in a stated problem or a text to be labelled."""

    wording: float
    request: float


@dataclass(frozen=True, repr=False)
class Wording:
    """`levels` has the columns that `_verdict` unpacks, and `turns` one for each of `TURNS`."""

    levels: Table
    turns: Table

    def can_read(self, reading: Reading) -> bool:
        """Whether the request is in Chinese, or in English to judge by its letters and its known words."""
        request = reading.request
        if "chinese" in reading.facts:
            foreign = len(_FOREIGN_LETTER.findall(request))
            return not foreign or (
                len(_CHINESE.findall(request)) >= foreign * _HAN_PER_FOREIGN_LETTER
                and not _HIRAGANA.search(request)
            )
        english, other = len(_ENGLISH & reading.grams), len(_NOT_ENGLISH & reading.grams)
        if other > english:
            return False
        if english and request.isascii():
            return True
        words = set(_WORD.findall(request))
        if not words:
            return bool(request.strip())
        if 3 * len(list(filterfalse(str.isascii, words))) > len(words):
            return False
        # Jargon leaves few known words, so with a keyword among them fewer will do.
        needed = 1 / 3 if reading.hits else 1 / 2
        return english > 0 or len(self.levels.grams.keys() & words) >= needed * len(words)

    def judge(self, reading: Reading) -> Verdict:
        return _verdict(self.levels.totals(reading), reading.stretch)

    def turn_odds(self, reading: Reading) -> dict[Turn, float]:
        odds = list(map(exp, self.turns.totals(reading)))
        return {turn: each / sum(odds) for turn, each in zip(TURNS, odds, strict=True)}

    def telling_words(self, reading: Reading) -> tuple[str, ...]:
        """The words whose absence would most change the verdict, as typed."""
        totals, slope, share = self.levels.totals(reading), reading.stretch, reading.gram_share
        wording = _verdict(totals, slope).wording
        effects = []
        for gram in reading.grams & self.levels.grams.keys():
            row = zip(totals, self.levels.grams[gram], self.levels.units, strict=True)
            without = [total - (byte - ZERO) * unit * share for total, byte, unit in row]
            effect = wording - _verdict(without, slope).wording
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

    def save(self, path: Path) -> None:
        content = {"levels": self.levels.to_json(), "turns": self.turns.to_json()}
        path.write_bytes(json.dumps(content, ensure_ascii=False).encode("utf-8") + b"\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        content = json.loads(path.read_bytes())
        return cls(Table.from_json(content["levels"]), Table.from_json(content["turns"]))

    @staticmethod
    @cache
    def shipped() -> "Wording":
        return Wording.load(SHIPPED)


def _verdict(totals: Sequence[float], stretch: float) -> Verdict:
    request_gate, labelling_gate, low, top, rating, slope = totals
    request, labelling = _chance(request_gate), _chance(labelling_gate)
    low -= _CAUTION * max(top, 0.0)
    peak = max(low, 0.0, top)
    low_odds, high_odds, max_odds = exp(low - peak), exp(-peak), exp(top - peak)
    as_request = (max_odds - low_odds) / (low_odds + high_odds + max_odds)
    as_problem = tanh(_RATING_GAIN * (rating + slope * stretch - _MIDDLE_RATING))
    wording = request * as_request + (1 - request) * as_problem
    return Verdict((1 - labelling) * wording - labelling, (1 - labelling) * request)


def _chance(logit: float) -> float:
    """In whole hundredths, so that a gate can close entirely."""
    return round(50 + 50 * tanh(logit / 2)) / 100
