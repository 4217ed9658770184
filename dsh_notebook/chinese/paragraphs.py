"""Splitting a stream into paragraphs, at places that depend on the text and never on how it arrived."""

import re
from typing import NamedTuple

from ..text.spans import (
    FENCE_OPENER,
    MATHS_OPENER,
    blank,
    fence_closer,
    maths_end,
    protected_spans,
    quotations,
)

# A long paragraph is cut inside the first of these windows that offers a sentence end. Looking only at
# whole windows is what makes a cut independent of the deltas.
_WINDOWS = (720, 2_000, 8_000)
# The very first piece is short, so that its translation is on the screen early.
_FIRST_WINDOWS = (240, *_WINDOWS)
# What follows a cut must be long enough to show its language.
_SHORTEST_REST = 60

_BLANK_LINES = re.compile(r"(?:[ \t\r]*+\n)+")
# Every branch starts with a literal, which lets the search skip ordinary text several times faster.
_LANDMARK = re.compile(r"\n[ \t\r]*+\n|```|~~~|\$\$|\\[\[b]")
_FENCE = re.compile(rf"{FENCE_OPENER}(?=\n)", re.MULTILINE)
_FORMULA = re.compile(MATHS_OPENER)
_UP_TO_SENTENCE_END = re.compile(r".*(?:[.?!] (?=[^a-z])|[。！？]|\S\r?\n)", re.DOTALL)
_UP_TO_PAUSE = re.compile(r".*[\s，、；]", re.DOTALL)


class Piece(NamedTuple):
    """A paragraph and its blank line, or a part `cut` from a long one. Fenced code is not `prose`."""

    text: str
    prose: bool
    cut: bool = False


class Paragraphs:
    """Feed it deltas and it returns finished pieces; joined and followed by `tail`, they are the input."""

    def __init__(self) -> None:
        self.tail = ""
        self._windows: tuple[int, ...] = _FIRST_WINDOWS
        self._awaited = 0
        self._closer: re.Pattern[str] | None = None

    @property
    def in_fence(self) -> bool:
        return self._closer is not None

    def feed(self, delta: str) -> list[Piece]:
        self.tail += delta
        if "\n" not in delta and len(self.tail) < self._awaited:
            return []
        return self._finished_pieces()

    def flush(self) -> list[Piece]:
        """The text has ended, so the open paragraph is finished too."""
        pieces = self._finished_pieces()
        tail, self.tail, self._awaited = self.tail, "", 0
        if tail:
            pieces.append(Piece(tail, prose=not self._closer))
        if self._closer and self._closer.match(tail):
            self._closer = None
        return pieces

    def _finished_pieces(self) -> list[Piece]:
        text, position, pieces = self.tail, 0, []
        while piece := self._code(text, position) if self._closer else self._prose(text, position):
            pieces.append(piece)
            position += len(piece.text)
        self.tail = text[position:]
        return pieces

    def _code(self, text: str, start: int) -> Piece | None:
        assert self._closer
        self._awaited = _WINDOWS[0]
        closer = self._closer.search(text, start)
        if closer and closer.end() < len(text):
            self._closer = None
            return Piece(text[start : closer.end()], prose=False)
        # Only the last line can still become the closer, and only while it holds nothing else.
        end = text.rfind("\n", start)
        if end < 0 or len(text) - end > 2 * _WINDOWS[-1] or text[end:].strip(" \t\r\n>`~"):
            end = len(text)
        return Piece(text[start:end], prose=False) if end > start else None

    def _prose(self, text: str, start: int) -> Piece | None:
        for size in self._windows:
            window = text[start : start + size]
            if gap := _BLANK_LINES.match(window):
                return Piece(gap[0], prose=False)
            end, fence = _paragraph_end(window)
            if fence and not end:
                self._closer = fence_closer(fence)
                return Piece(fence[0], prose=False)
            if not end and len(window) < size:
                self._awaited = size
                return None
            if length := end or _cut(window, last_chance=size == _WINDOWS[-1]):
                self._windows = _WINDOWS
                return Piece(window[:length], prose=True, cut=not end)
        raise AssertionError("the last window is always cut")


def split(text: str) -> list[Piece]:
    """The pieces of a whole text."""
    paragraphs = Paragraphs()
    return paragraphs.feed(text) + paragraphs.flush()


def _paragraph_end(window: str) -> tuple[int, re.Match[str] | None]:
    """The end of the first blank line outside a formula, or the start of a fence, and that fence. Else 0."""
    position = searched = 0
    while found := _LANDMARK.search(window, position):
        start, position = found.span()
        if window[start] == "\n":
            return position, None
        if formula := _FORMULA.match(window, start):
            position = maths_end(formula, partial=True) or position
        elif window[start] in "`~" and start >= searched:
            line, searched = window.rfind("\n", 0, start) + 1, window.find("\n", start) + 1
            if not searched:
                break
            if fence := _FENCE.search(window, line, searched):
                return fence.start(), fence
    return 0, None


def _cut(window: str, *, last_chance: bool) -> int:
    """Where to end a piece of a paragraph that outruns `window`; 0 to try a larger one."""
    prose = blank(window, protected_spans(window, partial=True), "\0")
    limit = len(window) - _SHORTEST_REST
    if sentences := _UP_TO_SENTENCE_END.match(blank(prose, quotations(prose), "\0"), 0, limit):
        end = sentences.end()
    elif not last_chance:
        return 0
    else:
        words = _UP_TO_PAUSE.match(prose, 0, limit)
        end = words.end() if words else 0
    # A piece that is a sliver of its window would have the rest scanned over and over.
    if end > len(window) // 8:
        return end
    return limit if last_chance else 0
