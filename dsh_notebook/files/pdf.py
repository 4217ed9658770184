"""A PDF's pages: their text as it is laid out, their tables, and their pictures."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

from ..text.language import tr_noop
from .content import LeftOut, Part, Rows
from .pdf_styles import Glyph, glyphs_of, with_styles

_LONGEST_SIDE = 1400  # pixels
_PASSWORD_FIELD = 1 << 13
_MATHS_FONT = re.compile("CMEX|CMMI|Math|MT.?Extra")
_SCRIPT_TAG = re.compile("</?su[pb]>")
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
                source = document[page.page_num - 1]
                text = source.get_textpage()
                glyphs, second = glyphs_of(source, text, page.vector_graphics.lines), text.get_text_bounded()
                for item in page.text_items:
                    item.text = with_styles(item.text, item, glyphs)
                parts = [*_parts(page, glyphs), *_comments(page)]
                parts += _dropped(parts, second)
                tables = [_rows(block, glyphs) for block in page.blocks if block.kind == "table"]
                yield Page(page.page_num, batch.total_pages, parts, tables, second, _not_text(page))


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


def _parts(page: Any, glyphs: list[Glyph]) -> Iterator[Part]:
    """liteparse's paragraphs and unruled tables join lines that belong apart, so we keep the lines."""
    from liteparse.types import TextItem

    layout = page.complexity.layout

    def is_ruled(block: Any) -> bool:
        return bool(block.kind == "table" and block.bbox and layout.ruled_table_count)

    # A field's value need not be drawn in the file, and a tick is no text.
    fields = [field for field in page.form_fields if field.rect and _filled_in(field)]
    taken = [block.bbox for block in filter(is_ruled, page.blocks)] + [field.rect for field in fields]
    waiting = {
        at: item for at, item in enumerate(page.text_items) if not any(_is_in(item, box) for box in taken)
    }
    groups: list[Any] = []
    for are_tables, blocks in groupby(page.blocks, is_ruled):
        if are_tables:
            groups += blocks
        else:
            owned = [[waiting.pop(at) for at in _places(each, waiting)] for each in blocks]
            groups += owned if layout.column_count > 1 else [[*chain(*owned)]]
    groups.append(list(waiting.values()))
    apart = []
    for field in fields:
        value = TextItem(_filled_in(field), **vars(field.rect))
        near = (
            each for each in groups if isinstance(each, list) and any(_beside(value, item) for item in each)
        )
        if group := next(near, None):
            group.append(value)
        else:
            apart.append(f"[The field {field.alternate_name or field.name}: {value.text}]")
    yield from (_laid_out(each) if isinstance(each, list) else _rows(each, glyphs) for each in groups if each)
    yield from apart


def _places(block: Any, items: dict[int, Any]) -> list[int]:
    if block.kind == "table" and block.bbox:  # It does not always list its items.
        return [at for at, item in items.items() if _is_in(item, block.bbox)]
    return [at for at in block.text_item_indices if at in items]


def _filled_in(field: Any) -> str:
    if field.type in ("checkbox", "radio") or field.checked is not None:
        return "☑" if field.checked else "☐"
    return (
        "" if field.field_flags & _PASSWORD_FIELD else ", ".join(field.selected_options) or field.value or ""
    )


def _is_in(item: Any, box: Any) -> bool:
    x, y = item.x + item.width / 2, item.y + item.height / 2
    return bool(box.x <= x <= box.x + box.width and box.y <= y <= box.y + box.height)


def _beside(one: Any, other: Any) -> bool:
    shared = min(one.y + one.height, other.y + other.height) - max(one.y, other.y)
    return bool(shared > 0.3 * min(one.height, other.height))


def _rows(table: Any, glyphs: list[Glyph]) -> Rows:
    def text(cell: Any) -> str:
        return with_styles(_SCRIPT_TAG.sub("", cell.text), cell.bbox, glyphs) if cell.bbox else str(cell.text)

    return [[*map(text, row)] for row in [table.header, *table.rows] if row]


def _laid_out(items: list[Any]) -> str:
    """Line by line. After a wide gap, text starts in the column where it stands on the page."""
    lines: list[list[Any]] = []
    tallest = None
    for item in sorted(items, key=lambda each: (bool(each.rotation), each.y + each.height / 2)):
        if tallest and not item.rotation and _beside(item, tallest):
            lines[-1].append(item)
            tallest = item if item.font_size and item.height > tallest.height else tallest
        else:
            lines.append([tallest := item])
    margin, texts = min(item.x for item in items), []
    column = sum(item.width for item in items) / max(1, sum(_width(item.text) for item in items)) or 1
    for line in lines:
        text, end = "", margin
        for item in sorted(line, key=lambda each: each.x):
            gap = (item.x - end) / (min(item.height, 12) or 1)
            if gap > 1:
                text += " " * max(2, min(200, round((item.x - margin) / column)) - _width(text))
            elif gap > 0.15 and text:
                text += " "
            text, end = text + item.text, item.x + item.width
        texts.append(text.rstrip())
    return "\n".join(texts)


def _width(text: str) -> int:
    return len(text.encode("gb18030", "replace"))  # Two for a Chinese character, as in a terminal.


def _comments(page: Any) -> Iterator[str]:
    for each in page.annotations:
        if each.contents and each.subtype.lower() not in ("link", "popup", "widget"):
            yield f"[A comment: {each.contents}]"


def _dropped(parts: list[Part], second_reading: str) -> list[Part]:
    """Where bold is made by overprinting, liteparse may take out a part of the line with the repeats."""

    def words(text: str) -> list[str]:
        return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text))

    cells = [cell for part in parts for row in ([[part]] if isinstance(part, str) else part) for cell in row]
    given = "".join(words("".join(cells)))
    lines: list[Part] = []
    for line in second_reading.splitlines():
        if {word in given for word in words(line)} == {True, False}:
            lines.append(f"[One line in full: {' '.join(dict.fromkeys(line.split()))}]")
    return lines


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
