"""The words that a PDF's page draws. Only their places tell what is raised, struck out or printed twice."""

import ctypes
import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, product
from operator import attrgetter
from typing import Any
from unicodedata import bidirectional, category

from .content import SYMBOL_FONTS, Rows, styled

_AROUND = list(product((-1, 0, 1), repeat=2))
_BASELINE = attrgetter("baseline")


@dataclass(slots=True)
class Word:
    """In points from the top left of the page as it is shown, as liteparse's pieces of text are."""

    text: str
    x: float
    y: float
    width: float
    height: float
    rotation: int = 0
    """In degrees, to the nearest 15."""
    is_known: bool = True
    """Whether the file says which characters these are."""
    order: int = 0
    """Its place among the words as the file holds them."""
    rows: Rows | None = None
    """Of a table, which takes its place on the page as one piece."""


@dataclass(slots=True)
class _Glyph(Word):
    baseline: float = 0
    size: float = 1
    spaced: bool = False
    """Whether a space comes before it."""
    position: str | None = None
    struck: bool = False


def words_of(page: Any, text_page: Any, lines: list[Any]) -> list[Word]:
    runs: list[list[_Glyph]] = []
    base = None
    for glyph in _strike(list(_glyphs(page, text_page)), lines):
        last = runs[-1][-1] if runs else None
        if last and math.dist((glyph.x, glyph.y), (last.x, last.y)) > 1.6 * max(glyph.size, last.size):
            base = last = None
        if base and glyph.size < 0.9 * base.size and not glyph.rotation:
            rise = (base.baseline - glyph.baseline) / base.size
            if 0.15 < rise < 0.7 or -0.55 < rise < -0.05:
                glyph.position = "superscript" if rise > 0 else "subscript"
        base = base if glyph.position else glyph
        # Turned text, and a phrase of Arabic or Hebrew, is not laid out from the left, so it stays whole.
        sides = {bidirectional(each.text[-1]) for each in (last or glyph, glyph)}
        is_whole = glyph.rotation or sides <= {"R", "AL"}
        if not last or (glyph.spaced and not is_whole):
            runs.append([])
        elif glyph.spaced:
            glyph.text = f" {glyph.text}"
        runs[-1].append(glyph)
    return [_word(run, order) for order, run in enumerate(runs)]


def _word(run: list[_Glyph], order: int) -> Word:
    text = "".join(
        styled("".join(glyph.text for glyph in alike), position, struck=struck)
        for (position, struck), alike in groupby(run, attrgetter("position", "struck"))
    )
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    x, y = min(glyph.x for glyph in run), min(glyph.y for glyph in run)
    width = max(glyph.x + glyph.width for glyph in run) - x
    height = max(glyph.y + glyph.height for glyph in run) - y
    return Word(text, x, y, width, height, run[0].rotation, all(glyph.is_known for glyph in run), order)


def _strike(glyphs: list[_Glyph], lines: list[Any]) -> list[_Glyph]:
    downwards = sorted(glyphs, key=_BASELINE)
    for line in (line for line in lines if abs(line.y1 - line.y2) < 1):
        left, right = sorted((line.x1, line.x2))
        start, end = (bisect_left(downwards, line.y1 + depth, key=_BASELINE) for depth in (0, 12))
        level = [
            each
            for each in downwards[start:end]
            if 0.15 * each.size < each.baseline - line.y1 < 0.5 * each.size
        ]
        crossed = [each for each in level if left <= each.x + each.width / 2 <= right]
        # A chart's grid crosses text too, but does not begin and end with it.
        if crossed and right - left - abs(crossed[-1].x - crossed[0].x) < 2 * crossed[0].size:
            for glyph in crossed:
                glyph.struck = True
    return glyphs


def _glyphs(page: Any, text_page: Any) -> Iterator[_Glyph]:
    from pypdfium2 import raw

    (left, bottom, right, top), turns = page.get_bbox(), page.get_rotation() // 90

    def shown(x: float, y: float) -> tuple[float, float]:
        edges = (x - left, top - y, right - x, y - bottom)
        return edges[-turns], edges[1 - turns]

    x, y, matrix, box = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX(), raw.FS_RECTF()
    printed: dict[tuple[str, float, int, int], int] = {}
    handle, spaced = text_page.raw, False
    for at in range(text_page.count_chars()):
        text = chr(min(raw.FPDFText_GetUnicode(handle, at), 0x10FFFF))
        text = "-" if text == "\x02" else text  # pdfium's mark for a hyphen that ends a line.
        if "\uf020" <= text <= "\uf0ff":  # The codes of a font of symbols.
            raw.FPDFText_GetFontInfo(handle, at, font := ctypes.create_string_buffer(200), 200, None)
            if family := re.search("Symbol|Wingdings(?! ?[23])", font.value.decode("latin-1")):
                text = SYMBOL_FONTS[family[0]].get(ord(text) & 0xFF, text)
        raw.FPDFText_GetCharOrigin(handle, at, x, y)
        if text.isspace() or not (left <= x.value <= right and bottom <= y.value <= top):
            spaced = True
            continue
        raw.FPDFText_GetMatrix(handle, at, matrix)
        size = abs(raw.FPDFText_GetFontSize(handle, at)) * math.hypot(matrix.c, matrix.d) or 1
        # Bold may be made by printing text again, a little aside. A ligature's letters share a place too.
        across, up = round(14 * x.value / size), round(14 * y.value / size)
        if any(printed.get((text, size, across + i, up + j), at) < at - 1 for i, j in _AROUND):
            spaced = True
            continue
        printed[text, size, across, up] = at
        raw.FPDFText_GetLooseCharBox(handle, at, box)
        (x1, y1), (x2, y2) = shown(box.left, box.top), shown(box.right, box.bottom)
        place = min(x1, x2), min(y1, y2), abs(x2 - x1), abs(y2 - y1)
        rotation = (15 * round(math.degrees(math.atan2(matrix.b, matrix.a)) / 15) - 90 * turns) % 360
        is_unmapped = category(text) in ("Cc", "Co", "Cn") or raw.FPDFText_HasUnicodeMapError(handle, at)
        baseline = shown(x.value, y.value)[1]
        yield _Glyph(text, *place, rotation, not is_unmapped, baseline=baseline, size=size, spaced=spaced)
        spaced = False
