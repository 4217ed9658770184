"""Finding keywords among a request's tokens, with dictionary look-ups in place of a scan per keyword."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from .tokens import fold, tokenize


class Hit(NamedTuple):
    """A keyword found in a request: its group, and its folded spelling there."""

    group: str
    form: str


class Matcher:
    """An index of keyword groups."""

    def __init__(self, groups: Iterable[tuple[str, Sequence[str]]]) -> None:
        self._by_opening: dict[str, list[tuple[list[str], str, str]]] = {}
        for group, words in groups:
            for word in map(fold, words):
                *lead, last = tokenize(word)
                for ending in _inflections(last):
                    tokens = [*lead, ending]
                    entry = (tokens, group, word.removesuffix(last) + ending)
                    self._by_opening.setdefault(" ".join(tokens[:2]), []).append(entry)

    def find(self, tokens: list[str], pairs: list[str]) -> list[Hit]:
        """The keywords in order of appearance. Where two overlap, the earlier and then the longer wins."""
        index = self._by_opening
        hits, end = [], 0
        for at in [at for at, token in enumerate(tokens) if token in index or pairs[at] in index]:
            if at < end:
                continue
            entries = index.get(pairs[at], []) + index.get(tokens[at], [])
            found = [entry for entry in entries if tokens[at : at + len(entry[0])] == entry[0]]
            if found:
                length = max(len(entry[0]) for entry in found)
                hits += [Hit(group, form) for phrase, group, form in found if len(phrase) == length]
                end = at + length
        return hits


matcher_for = lru_cache(maxsize=8)(Matcher)
"""Routers that differ only in their weights share one index."""


def _inflections(word: str) -> tuple[str, ...]:
    if len(word) < 3 or not word.isalpha():
        return (word,)
    if word.endswith("e"):
        return word, word + "s", word + "d", word[:-1] + "ing"
    if word.endswith("y"):
        return word, word + "s", word[:-1] + "ies", word[:-1] + "ied", word + "ing"
    plural = word + ("es" if word.endswith(("s", "x", "sh", "ch")) else "s")
    stem = word + word[-1] if word.endswith(("ug", "an", "mit")) else word
    return word, plural, stem + "ed", stem + "ing"
