"""A PDF's pages: their text as it is laid out, their tables, and their pictures."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ..text.language import tr_noop
from .content import LeftOut, Part, styled

_LONGEST_SIDE = 1400  # pixels
_CHARACTER_WIDTH = 6  # points, for placing columns
_SCRIPT = re.compile(r"<(sup|sub)>(.*?)</\1>")
SCANS = tr_noop("scanned or unreadable pages")


@dataclass(frozen=True)
class Page:
    number: int
    total: int
    parts: list[Part]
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
        include_complexity=True,
    )
    batches = parser.parse_batches(content, 10)
    with _opened(content) as document:
        for batch in batches:
            for page in batch.result.pages:
                parts = [*_parts(page), *_comments(page)]
                parts += _dropped(parts, document[page.page_num - 1].get_textpage().get_text_bounded())
                yield Page(page.page_num, batch.total_pages, parts, _not_text(page))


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


def _parts(page: Any) -> Iterator[Part]:
    """liteparse's own paragraphs join the lines of code and of unruled tables, so we keep the lines."""
    from liteparse.types import TextItem

    tables = [block for block in page.blocks if block.kind == "table" and block.bbox]
    waiting = {
        at: item for at, item in enumerate(page.text_items) if not any(_is_in(item, each) for each in tables)
    }
    boxes = [field for field in page.form_fields if field.checked is not None and field.rect]
    ticks = [TextItem("☑" if box.checked else "☐", **vars(box.rect)) for box in boxes]
    has_columns = page.complexity.layout and page.complexity.layout.column_count > 1
    groups: list[Any] = []
    for is_table, blocks in groupby(page.blocks, lambda block: block.kind == "table" and bool(block.bbox)):
        for block in blocks if is_table else ():
            groups.append(block)
        owned = [[waiting.pop(at) for at in each.text_item_indices if at in waiting] for each in blocks]
        groups += owned if has_columns else [[item for items in owned for item in items]]
    groups.append(list(waiting.values()))
    for tick in ticks:
        near = (
            each for each in groups if isinstance(each, list) and any(_beside(tick, item) for item in each)
        )
        next(near, groups[-1]).append(tick)
    for group in filter(None, groups):
        if isinstance(group, list):
            yield _laid_out(group)
        else:
            yield [[_cell(each.text) for each in row] for row in filter(None, [group.header, *group.rows])]


def _is_in(item: Any, block: Any) -> bool:
    box, x, y = block.bbox, item.x + item.width / 2, item.y + item.height / 2
    return bool(box.x <= x <= box.x + box.width and box.y <= y <= box.y + box.height)


def _beside(one: Any, other: Any) -> bool:
    shared = min(one.y + one.height, other.y + other.height) - max(one.y, other.y)
    return bool(shared > 0.3 * min(one.height, other.height))


def _cell(text: str) -> str:
    return _SCRIPT.sub(
        lambda found: styled(found[2], {"sup": "superscript"}.get(found[1], "subscript")), text
    )


def _laid_out(items: list[Any]) -> str:
    """Line by line. After a wide gap, text starts in the column where it stands on the page."""
    lines: list[list[Any]] = []
    for item in sorted(items, key=lambda each: (bool(each.rotation), each.y + each.height / 2)):
        if lines and not item.rotation and _beside(item, max(lines[-1], key=lambda each: each.height)):
            lines[-1].append(item)
        else:
            lines.append([item])
    margin, texts = min(item.x for item in items), []
    for line in lines:
        text, end, base = "", margin, None
        for item in sorted(line, key=lambda each: each.x):
            gap = (item.x - end) / (item.height or 1)
            position = _position(item, base) if base and gap < 0.5 else None
            if gap > 1:
                width = len(text) + sum(unicodedata.east_asian_width(each) == "W" for each in text)
                text += " " * max(2, min(200, round((item.x - margin) / _CHARACTER_WIDTH)) - width)
            elif gap > 0.15 and text and not position:
                text += " "
            text += styled(item.text, position)
            end, base = item.x + item.width, base if position else item
        texts.append(text.rstrip())
    return "\n".join(texts)


def _position(item: Any, base: Any) -> str | None:
    """Smaller type whose middle is clearly above or below that of the text before it."""
    rise = (base.y + base.height / 2 - item.y - item.height / 2) / (base.height or 1)
    if item.height > 0.9 * base.height or abs(rise) < 0.15:
        return None
    return "superscript" if rise > 0 else "subscript"


def _comments(page: Any) -> Iterator[str]:
    for each in page.annotations:
        if each.contents and each.subtype.lower() not in ("link", "popup", "widget"):
            yield f"[A comment: {each.contents}]"


def _dropped(parts: list[Part], second_reading: str) -> list[Part]:
    """Where bold is made by overprinting, liteparse may take out a part of the line with the repeats."""

    def words(text: str) -> list[str]:
        return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text))

    cells = [cell for part in parts for row in ([[part]] if isinstance(part, str) else part) for cell in row]
    given, lines = "".join(words("".join(cells))), []
    for line in second_reading.splitlines():
        if {word in given for word in words(line)} == {True, False}:
            lines.append(f"[One line in full: {' '.join(dict.fromkeys(line.split()))}]")
    return list(lines)


def _not_text(page: Any) -> LeftOut:
    signs = page.complexity
    is_scan = signs.full_page_image or signs.largest_image_coverage > 0.6 or "vector-text" in signs.reasons
    if signs.is_garbled or (is_scan and signs.text_length < 500):
        return LeftOut([SCANS])
    drawings = signs.layout.figure_count - signs.layout.ruled_table_count if signs.layout else 0
    return +LeftOut(
        {tr_noop("pictures"): signs.image_block_count + signs.full_page_image, tr_noop("charts"): drawings}
    )
