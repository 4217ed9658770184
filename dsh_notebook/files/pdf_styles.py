"""Raised, lowered and struck-out characters. A PDF only draws them so, and its text does not tell."""

import ctypes
import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

from .content import styled

_Y = attrgetter("y")


@dataclass(slots=True)
class Glyph:
    """In points from the top left of the page as it is shown. `x` and `y` are its middle."""

    order: int
    x: float
    y: float
    baseline: float
    size: float
    position: str | None = None
    struck: bool = False


def glyphs_of(page: Any, text_page: Any, lines: list[Any]) -> list[Glyph]:
    """From the top down, or none at all where the page has no such styles."""
    glyphs = list(_glyphs(page, text_page))
    base, end = None, 0.0
    for glyph in glyphs:
        if base and glyph.size < 0.9 * base.size and -0.5 < (glyph.x - end) / base.size < 1.2:
            rise = (base.baseline - glyph.baseline) / base.size
            glyph.position = (
                "superscript" if 0.15 < rise < 0.7 else "subscript" if -0.5 < rise < -0.05 else None
            )
        base, end = base if glyph.position else glyph, glyph.x
    glyphs.sort(key=_Y)
    for line in lines:
        left, right = sorted((line.x1, line.x2))
        near = _within(glyphs, left, line.y1 - 6, right, line.y1 + 6) if abs(line.y1 - line.y2) < 1 else []
        crossed = [each for each in near if 0.15 < (each.baseline - line.y1) / each.size < 0.5]
        # A chart's grid crosses text too, but does not begin and end with it.
        if crossed and right - left - (crossed[-1].x - crossed[0].x) < 2 * crossed[0].size:
            for glyph in crossed:
                glyph.struck = True
    return glyphs if any(glyph.position or glyph.struck for glyph in glyphs) else []


def with_styles(text: str, box: Any, glyphs: list[Glyph]) -> str:
    """The text that stands in this box, styled if there is a glyph for each of its characters."""
    inside = _within(glyphs, box.x, box.y, box.x + box.width, box.y + box.height)
    if len(inside) != len("".join(text.split())):
        return text
    looks = ((glyph.position, glyph.struck) for glyph in inside)
    characters = [(each, (None, False) if each.isspace() else next(looks)) for each in text]
    return "".join(
        styled("".join(each for each, _ in run), position, struck=struck)
        for (position, struck), run in groupby(characters, lambda pair: pair[1])
    ).replace("~~ ~~", " ")


def _within(glyphs: list[Glyph], left: float, top: float, right: float, bottom: float) -> list[Glyph]:
    band = glyphs[bisect_left(glyphs, top, key=_Y) : bisect_left(glyphs, bottom, key=_Y)]
    return sorted((glyph for glyph in band if left <= glyph.x <= right), key=attrgetter("order"))


def _glyphs(page: Any, text_page: Any) -> Iterator[Glyph]:
    from pypdfium2 import raw

    (left, bottom, right, top), turns = page.get_bbox(), page.get_rotation() // 90

    def shown(x: float, y: float) -> tuple[float, float]:
        edges = (x - left, top - y, right - x, y - bottom)
        return edges[-turns], edges[1 - turns]

    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    for at in range(text_page.count_chars()):
        if chr(min(raw.FPDFText_GetUnicode(text_page, at), 0x10FFFF)).isspace():
            continue
        raw.FPDFText_GetCharOrigin(text_page, at, x, y)
        raw.FPDFText_GetMatrix(text_page, at, matrix)
        size = abs(raw.FPDFText_GetFontSize(text_page, at)) * math.hypot(matrix.c, matrix.d)
        x1, y1, x2, y2 = text_page.get_charbox(at)
        yield Glyph(at, *shown((x1 + x2) / 2, (y1 + y2) / 2), shown(x.value, y.value)[1], size or 1)
