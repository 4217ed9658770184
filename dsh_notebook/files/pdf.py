"""A PDF's pages: their text as it is laid out, their tables, and their pictures.

liteparse finds the tables, fields and figures. The characters are pdfium's wherever the file names them,
since liteparse drops some that overlap, and in a font that is not embedded reads 2024 as -0-4.
"""

import io
import re
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from statistics import mode
from typing import Any

from ..text.language import tr_noop
from .content import LeftOut, Part, Rows
from .pdf_words import Word, words_of

_LONGEST_SIDE = 1400  # pixels
_NEXT_COLUMN = 60  # points by which text goes back up the page
_PASSWORD_FIELD = 1 << 13
_MATHS_FONT = re.compile("CMEX|CMMI|Math|MT.?Extra")
SCANS = tr_noop("scanned or unreadable pages")


@dataclass(frozen=True, eq=False)
class Page:
    number: int
    total: int
    parts: list[Part]
    tables: list[Rows]
    """All that look like tables. Those without rules are in `parts` as lines of text."""
    second_reading: str
    """The text in the order in which the file holds it."""
    left_out: LeftOut
    """What only a picture of the page shows."""


def read_pages(content: bytes) -> Iterator[Page]:
    from liteparse import LiteParse

    if b"%PDF" not in content[:1024]:  # liteparse would have another program convert it.
        raise ValueError("Not a PDF.")
    parser = LiteParse(
        ocr_enabled=False,  # It would download its models.
        quiet=True,
        max_pages=1_000_000,
        output_format="markdown",
        keep_headers_footers=True,
        extract_links=False,
        extract_blocks=True,
        extract_form_fields=True,
        extract_annotations=True,
        extract_vector_graphics=True,
        include_complexity=True,
    )
    batches = parser.parse_batches(content, 10)
    with _opened(content) as document:
        for batch in batches:
            for page in batch.result.pages:
                yield _read_page(page, document[page.page_num - 1], batch.total_pages)


def _read_page(page: Any, source: Any, total: int) -> Page:
    text = source.get_textpage()
    words = sorted(words_of(source, text, page.vector_graphics.lines), key=_middle)
    tables = [_rows(block, words.copy()) for block in page.blocks if block.kind == "table"]
    rotation = mode([word.rotation for word in words for _ in word.text] or [0])
    if rotation in (90, 180, 270):  # Such as a wide table that is printed sideways.
        source.set_rotation((source.get_rotation() + rotation) % 360)
        parts: list[Part] = [_laid_out(words_of(source, text, []))]
    else:
        parts = [*_parts(page, words)]
    parts += _comments(page)
    return Page(page.page_num, total, parts, tables, text.get_text_bounded(), _not_text(page))


def draw_pages(content: bytes, numbers: Iterable[int]) -> Iterator[bytes]:
    """As JPEG, which is ten times as quick to make as PNG."""
    with _opened(content) as document:
        document.init_forms()
        for number in numbers:
            page, drawn = document[number - 1], io.BytesIO()
            page.render(_LONGEST_SIDE / max(page.get_size())).to_pil().save(drawn, "jpeg", quality=80)
            yield drawn.getvalue()


def _opened(content: bytes) -> Any:
    from pypdfium2 import PdfDocument

    return closing(PdfDocument(content))


def _parts(page: Any, words: list[Word]) -> Iterator[Part]:
    """The lines as they stand, since liteparse's paragraphs and unruled tables shift and scatter cells."""
    # A field's value need not be drawn in the file, and a tick is no text.
    for field in page.form_fields:
        if field.rect and (value := _filled_in(field)):
            _take(words, field.rect)
            is_labelled = any(_beside(field.rect, word) for word in words)
            text = value if is_labelled else f"[The field {field.alternate_name or field.name}: {value}]"
            insort(words, Word(text, **vars(field.rect)), key=_middle)
    pieces: list[Word] = []
    for block in page.blocks:
        if _is_grid(block, page.vector_graphics.lines):
            order = min((word.order for word in words if _is_in(word, block.bbox)), default=0)
            pieces.append(Word("", **vars(block.bbox), order=order, rows=_rows(block, words)))
    for item in page.text_items:
        pieces += _take(words, item, item.text)
    pieces += [word for word in words if word.is_known]
    has_columns = page.complexity.layout.column_count > 1 and not page.form_fields
    for column in _columns(pieces) if has_columns else [pieces]:
        # Each table is a group of its own, and the words between two tables are one.
        for _, group in groupby(sorted(column, key=_middle), lambda piece: id(piece.rows)):
            run = list(group)
            yield run[0].rows or _laid_out(run)


def _is_grid(block: Any, lines: list[Any]) -> bool:
    """Whether it is a table with a rule between each two columns."""
    if block.kind != "table" or not block.bbox or not block.rows:
        return False
    box = block.bbox
    upright = [line for line in lines if abs(line.x1 - line.x2) < 1 and 3 < line.x1 - box.x < box.width - 3]
    rules = {round(line.x1 / 4) for line in upright if 0 < (line.y1 + line.y2) / 2 - box.y < box.height}
    return len(rules) >= len(block.rows[0]) - 1 > 0


def _columns(words: list[Word]) -> list[list[Word]]:
    """A file holds its text in reading order, so a column ends where the text goes back up."""
    columns: list[list[Word]] = []
    for word in sorted(words, key=attrgetter("order")):
        if not columns or word.y < columns[-1][-1].y - _NEXT_COLUMN:
            columns.append([])
        columns[-1].append(word)
    return columns


def _middle(word: Word) -> float:
    return word.y + word.height / 2


def _is_in(word: Word, box: Any) -> bool:
    return bool(
        0 <= word.x + word.width / 2 - box.x <= box.width and 0 <= _middle(word) - box.y <= box.height
    )


def _take(words: list[Word], box: Any, guess: str = "") -> list[Word]:
    """Remove and return the words in a box. If the file does not name their characters, liteparse's guess."""
    start, end = (bisect_left(words, y, key=_middle) for y in (box.y, box.y + box.height))
    inside: list[Word] = []
    outside: list[Word] = []
    rotation = round(getattr(box, "rotation", 0))  # The box of a slanted watermark covers other text.
    for word in words[start:end]:
        (inside if _is_in(word, box) and (word.rotation or not rotation) else outside).append(word)
    words[start:end] = outside
    if all(word.is_known for word in inside):
        return inside
    return [Word(guess, box.x, box.y, box.width, box.height, rotation, order=inside[0].order)]


def _filled_in(field: Any) -> str:
    if field.type in ("checkbox", "radio") or field.checked is not None:
        return "☑" if field.checked else "☐"
    if field.field_flags & _PASSWORD_FIELD:
        return ""
    return ", ".join(field.selected_options) or field.value or ""


def _beside(one: Any, other: Any) -> bool:
    shared = min(one.y + one.height, other.y + other.height) - max(one.y, other.y)
    return bool(shared > 0.3 * min(one.height, other.height))


def _rows(table: Any, words: list[Word]) -> Rows:
    def text(cell: Any) -> str:
        if not cell.bbox:  # liteparse cut it out of a longer piece of text.
            return str(cell.text)
        inside = _take(words, cell.bbox, cell.text)
        return re.sub("(?m)^ +| (?= )", "", _laid_out(inside)) if inside else ""

    return [[*map(text, row)] for row in [table.header, *table.rows] if row]


def _laid_out(items: list[Word]) -> str:
    """Line by line. After a wide gap, text starts in the column where it stands on the page."""
    lines: list[list[Word]] = []
    for item in sorted(items, key=lambda each: (each.rotation, _middle(each))):
        if lines and not item.rotation and _beside(item, lines[-1][0]):
            lines[-1].append(item)
        else:
            lines.append([item])
    margin, texts = min(item.x for item in items), []
    column = sum(item.width for item in items) / max(1, sum(_width(item.text) for item in items)) or 1
    for line in lines:
        text, end = "", margin
        for item in sorted(line, key=lambda each: each.x):
            gap = (item.x - end) / (min(item.height, 12) or 1)
            if gap > 1:
                text += " " * max(2, min(200, round((item.x - margin) / column)) - _width(text))
            elif gap > 0.1 and text:
                text += " "
            text, end = text + item.text, item.x + item.width
        texts.append(text.rstrip())
    return "\n".join(texts).replace("~~ ~~", " ")


def _width(text: str) -> int:
    return len(text.encode("gb18030", "replace"))  # Two for a Chinese character, as in a terminal.


def _comments(page: Any) -> Iterator[str]:
    for each in page.annotations:
        if each.contents and each.subtype.lower() not in ("link", "popup", "widget"):
            yield f"[A comment: {each.contents}]"


def _not_text(page: Any) -> LeftOut:
    signs = page.complexity
    is_picture = signs.full_page_image or signs.largest_image_coverage > 0.6
    if signs.is_garbled or (is_picture and signs.text_length < 500):  # A stamp on a scan is text.
        return LeftOut([SCANS])
    left_out = LeftOut({tr_noop("pictures"): signs.image_block_count + signs.full_page_image})
    drawings = max(signs.layout.figure_count - signs.layout.ruled_table_count, "vector-text" in signs.reasons)
    left_out[tr_noop("drawings")] = drawings
    has_maths = any(_MATHS_FONT.search(item.font_name or "") for item in page.text_items)
    left_out[tr_noop("exact formulas of pages with maths")] = has_maths
    return +left_out
