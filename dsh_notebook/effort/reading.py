"""A prompt as the learned model sees it: sentences, each with its keywords and grams."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import pairwise
from math import log2
from typing import NamedTuple

from ..text.spans import joined
from .keywords import GROUP_WEIGHTS, Hit, Matcher
from .prose import clip, fold, parts_of, request_in, tokenize

_FIRST_PARTS, _LAST_PARTS = 10, 4
_START, _END, _ETC = "⟨", "⟩", "…"
_STEM_LETTERS = 5
_NUMBER = re.compile(r"[0-9]+")
_CLAUSE = re.compile(r",|;|，|；|、|并|且|再|然后|如果| (?:and|then|if|but|when) ")
_WORD = re.compile(r"(?<![\w\\.])[^\W\d_]{2,}(?![\w(])")
_CHINESE = re.compile("[\u4e00-\u9fff]")
_HIRAGANA = re.compile("[\u3041-\u3096]")
_LANGUAGE_SHOWS_WITHIN = 120


_HAS = {group: (f"has:{group}", f"has:{weight}") for group, weight in GROUP_WEIGHTS.items()}
_OPENS_WITH = {group: (f"first:{group}", f"first:{weight}") for group, weight in GROUP_WEIGHTS.items()}


class Part(NamedTuple):
    """A sentence. Its `grams` are its words, stems, neighbouring pairs and keyword groups."""

    text: str
    hits: list[Hit]
    grams: set[str]


class Reading(NamedTuple):
    """The two ends of a prompt, as typed and folded, and the request in them, whole and in parts."""

    typed: str
    folded: str
    request: str
    parts: list[Part]

    def as_typed(self, form: str) -> str:
        """Folded text in the user's own case and script, or "" if the user spaced it differently."""
        at = self.folded.find(form)
        return self.typed[at : at + len(form)] if at >= 0 else ""

    def words_of(self, grams: Iterable[str]) -> list[str]:
        """The text that grams came from. Pairs of Chinese characters read as words only once joined."""
        return [self.typed[start:end] for start, end in joined(map(self._span_of, grams))]

    def _span_of(self, gram: str) -> tuple[int, int]:
        tokens = map(re.escape, gram.strip(_START + _END + _ETC).split())
        before = "(?<![a-z_])" if gram.lstrip(_START + " ")[:1].isascii() else ""
        after = "[a-z0-9_]*" if gram.endswith(_ETC) else "(?!(?<=[a-z])[a-z_])"
        found = re.search(before + " *".join(tokens) + after, self.folded)
        return found.span() if found else (0, 0)


def read(text: str, matcher: Matcher) -> Reading:
    typed = clip(text)
    folded = fold(typed)
    request = request_in(folded)
    sentences = list(dict.fromkeys(parts_of(request)))
    if not matcher.has_own_words:  # which count wherever they stand
        del sentences[_FIRST_PARTS:-_LAST_PARTS]
    return Reading(typed, folded, request, [read_part(sentence, matcher) for sentence in sentences])


def read_part(text: str, matcher: Matcher) -> Part:
    tokens = tokenize(text)
    pairs = list(map(" ".join, pairwise([*tokens, _END])))
    hits = matcher.find(tokens, pairs)
    grams = {*tokens, *pairs, *[word[:_STEM_LETTERS] + _ETC for word in tokens if len(word) >= _STEM_LETTERS]}
    if tokens:
        grams.update((f"{_START} {tokens[0]}", f"{_START} {pairs[0]}", f"size:{len(tokens).bit_length()}"))
    if hits:
        grams.update(_OPENS_WITH[hits[0].group], *[_HAS[hit.group] for hit in hits])
    if numbers := _NUMBER.findall(text):
        grams.add(f"numbers:{min(len(numbers), 4)}")
    return Part(text, hits, grams)


def all_grams(parts: Sequence[Part]) -> set[str]:
    return parts[0].grams.union(*[part.grams for part in parts[1:]])


def places_of(parts: Sequence[Part]) -> Iterator[str]:
    """Where each sentence stands: how early, whether it opens a line, and whether a colon came before it."""
    opens_line, introduced = True, False
    for at, part in enumerate(parts):
        order = "last" if at == len(parts) - 1 else min(at, 2)
        yield f"{order}{' line' * opens_line}{' introduced' * introduced}"
        opens_line = "\n" in part.text
        introduced = introduced or part.text.rstrip().endswith((":", "："))


def length_and_structure(request: str) -> tuple[float, float]:
    """On logarithmic scales: 0 for a word and 1 for 4 KB, and 0 for one clause and 1 for 32."""
    # Bytes, not characters: a Chinese character says about as much as three letters.
    size = log2(1 + len(request.encode("utf-8", "replace")))
    return max(0.0, size - 3) / 9, log2(1 + len(_CLAUSE.findall(request))) / 5


def sizes_of(parts: Sequence[Part]) -> list[float]:
    """A problem's length and structure, and how many sentences, numbers and operators it has."""
    request = text_of(parts)
    counts = len(parts), len(_NUMBER.findall(request)), sum(map(request.count, "\\^=<>+*"))
    return [*length_and_structure(request), *[log2(1 + count) / 5 for count in counts]]


def text_of(parts: Sequence[Part]) -> str:
    return "".join([part.text for part in parts])


def is_readable(parts: Sequence[Part], known: Container[str]) -> bool:
    """Whether a text is Chinese, or most of its words are `known`. A keyword breaks a tie."""
    opening = text_of(parts)[:_LANGUAGE_SHOWS_WITHIN]
    if _CHINESE.search(opening):
        return not _HIRAGANA.search(opening)
    words = _WORD.findall(opening)
    return not words or 2 * sum(map(known.__contains__, words)) + bool(parts[0].hits) > len(words)
