"""Everything that the router measures in one text, before any weight is applied."""

import re
from itertools import pairwise
from math import log2
from typing import NamedTuple

from .keywords import GROUP_WEIGHTS
from .matching import Hit, Matcher
from .prose import clip, request_in
from .tokens import fold, tokenize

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
