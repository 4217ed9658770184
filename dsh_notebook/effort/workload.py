"""What `fit` learned about one workload: which of its words call for more effort, and which for less.

Router files keep these words, so how a text is cut into them must not change. That is why the shipped
wording, which is retrained freely, shares no code with this.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

from ..errors import InputError
from ..text.language import tr
from ..text.spans import joined
from .prose import fold

_HEAD_BYTES, _TAIL_BYTES = 1000, 600
# A word, a number, or any other single character. Chinese words are found as pairs of characters.
_TOKEN = re.compile(r"[^\W\d_\u2e80-\u9fff]+|\d+|\S")
_NUMBER = re.compile(r"\d+")
_MOST_DIGITS = 6
_LARGEST_VALUE = 1000
_WORDS_SHOWN = 6


@dataclass(frozen=True, repr=False)
class Workload:
    """`words` gives each word or pair a value. `fitted_on` has each fitted task's `fingerprint`.

    A text in which the share of known words is under `familiar` is not of this workload. Its few known
    words say nothing, so it gets `unfamiliar_value` instead.
    """

    words: Mapping[str, float] = field(default_factory=dict)
    fitted_on: frozenset[str] = field(default=frozenset(), compare=False)
    familiar: float = 0.0
    unfamiliar_value: float = 0.0

    def __hash__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"<Workload: {len(self.words):,} words from {len(self.fitted_on):,} tasks>"

    def value(self, text: str) -> float:
        """What this text's words add to its score, before `workload_weight`."""
        if not self.words:
            return 0.0
        found = words_in(text)
        if not self._knows(found):
            return self.unfamiliar_value
        return sum(self.words.get(word, 0.0) for word in found) * word_share(len(found))

    def _knows(self, found: list[str]) -> bool:
        return sum(word in self.words for word in found) >= self.familiar * len(found)

    def telling_words(self, text: str) -> tuple[str, ...]:
        """The words that push hardest in the direction of `value`, as typed, with neighbours joined."""
        if not self._knows(words_in(text)):
            return ()
        typed = _ends(text)
        tokens = list(_TOKEN.finditer(fold(typed)))
        spans = {_plain(token[0]): token.span() for token in tokens}
        spans |= {f"{_plain(a[0])} {_plain(b[0])}": (a.start(), b.end()) for a, b in pairwise(tokens)}
        direction = self.value(text)
        pushing = [word for word in spans if self.words.get(word, 0.0) * direction > 0]
        readable = [word for word in pushing if sum(map(str.isalpha, word)) > 1]
        strongest = sorted(readable, key=lambda word: -abs(self.words[word]))[:_WORDS_SHOWN]
        return tuple(typed[start:end] for start, end in joined(map(spans.__getitem__, strongest)))

    def to_json(self) -> dict[str, Any]:
        numbers = {"familiar": self.familiar, "unfamiliar_value": self.unfamiliar_value}
        return numbers | {"words": dict(self.words), "fitted_on": " ".join(sorted(self.fitted_on))}

    @classmethod
    def from_json(cls, content: object) -> Self:
        match content:
            case {"words": dict(words), "fitted_on": str(seen), "familiar": share, "unfamiliar_value": value}:
                if all(map(_is_value, (*words.values(), share, value))):
                    return cls(words, frozenset(seen.split()), share, value)
        raise InputError("bad-file", tr("The workload's words are damaged."), tr("Fit the router again."))


def words_in(text: str) -> list[str]:
    """The distinct words and neighbouring pairs at the two ends of a text."""
    tokens = _TOKEN.findall(_plain(fold(_ends(text))))
    return list(dict.fromkeys([*tokens, *map(" ".join, pairwise(tokens))]))


def word_share(words: int) -> float:
    """What each word counts for, so that a long text does not win by its number of words."""
    return float((words + 4) ** -0.5)


def fingerprint(text: str) -> str:
    """Enough to recognise a task again, without keeping its text."""
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:12]


def _ends(text: str) -> str:
    # Bytes, not characters: a Chinese character says about as much as three letters.
    limit = _HEAD_BYTES + _TAIL_BYTES
    if len(text) > limit:
        text = text[:_HEAD_BYTES] + text[-_TAIL_BYTES - 1 :]
    data = text.encode("utf-8", "replace")
    if len(data) > limit:
        data = data[:_HEAD_BYTES] + b"\n" + data[-_TAIL_BYTES:]
    return data.decode("utf-8", "ignore")


def _plain(text: str) -> str:
    """A number keeps only its length: 4817 and 2093 are as hard to multiply as each other."""
    return _NUMBER.sub(lambda number: "0" * min(len(number[0]), _MOST_DIGITS), text)


def _is_value(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < _LARGEST_VALUE
