"""A file as text for a model: without its secrets, within the limit, and with what is missing named."""

import base64
import io
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError, Note
from ..files.content import Formatted, LeftOut, Part, Rows
from ..files.disk import read_parquet, reading
from ..files.pdf import SCANS, Page, draw_pages, read_pages
from ..files.word import read_word
from ..files.workbooks import WORKBOOK_ENDINGS, open_workbook
from ..text.files import decode
from ..text.language import listed, tr, tr_noop
from ..text.plain import one_line, shorten
from . import LONGEST_ATTACHMENT
from .attachments import Attachment, attach_scrubbed
from .scrubbing import Scrubber, as_csv, header_position
from .shown import as_on_screen, bundle_text, longest_output, plain_text, without_embedded_files
from .values import describe

MOST_PAGE_PICTURES = 20
_MOST_SHEET_CELLS = 2_000_000
_LARGEST_TABLE = 800_000_000  # bytes
_FIRST_ROWS = 20
_MOST_ENTRIES = 500


def text_file(content: bytes, name: str, scrub: Scrubber) -> Attachment:
    text = decode(content)
    if text is None:
        raise InputError(
            "unreadable",
            tr("{name} is not text, an image, or one of {endings}.", name=name, endings=listed(READERS)),
            tr("Save it as one of those, or load it and attach the variable."),
        )
    return attach_scrubbed(name, plain_text(re.sub("\r\n?", "\n", text), scrub), scrub)


def folder_listing(folder: Path, name: str, scrub: Scrubber) -> Attachment:
    """Names only, the nearest first. Sizes and dates would change each time the notebook is saved."""
    entries: list[str] = []
    waiting = deque(_shown_in(folder))
    while waiting and len(entries) < _MOST_ENTRIES:
        path = waiting.popleft()
        entries.append(path.relative_to(folder).as_posix())
        with suppress(OSError):  # We may not look inside.
            if path.is_dir():
                entries[-1] += "/"
                waiting += [] if path.is_symlink() else _shown_in(path)
    lines = ["A folder, without its hidden files:", *(sorted(entries) or ["(empty)"])]
    if waiting:
        lines.append(f"[... cut after {_MOST_ENTRIES} names ...]")
    return attach_scrubbed(name, scrub("\n".join(lines)), scrub, partial=bool(waiting))


def _shown_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__pycache__")))


def _joined(parts: list[Part], scrub: Scrubber) -> str:
    return "\n\n".join(part if isinstance(part, str) else as_csv(scrub.table(part)) for part in parts)


def _word(content: bytes, name: str, scrub: Scrubber) -> Attachment:
    parts, left_out = read_word(content, name)
    return attach_scrubbed(name, scrub(_joined(parts, scrub)), scrub).without(left_out)


def _page_text(page: Page, scrub: Scrubber) -> str:
    """Tables go mostly as lines, where their short secrets too must be found."""
    rows = (pair for table in page.tables for pair in zip(table, scrub.table(table), strict=True))
    secrets = [word for row, cleaned in rows for word in {*row} - {*cleaned} if len(word) > 2]
    scrub(page.second_reading)
    return scrub(_joined(page.parts, scrub), also=secrets)


def _pdf(content: bytes, name: str, scrub: Scrubber) -> Attachment:
    pages: list[Page] = []
    room = LONGEST_ATTACHMENT - 100
    # This teaches `scrub` each secret before any page is written: one may be named pages after its use.
    for page in read_pages(content):
        room -= len(_page_text(page, scrub)) + 50
        if room < 0 and pages:
            break
        pages.append(page)
    texts, drawable, total = [], [], pages[0].total
    for page in pages:
        secrets, words = scrub.count, _page_text(page, scrub)
        if scrub.count == secrets:  # A picture cannot be redacted.
            drawable.append(page)
        scan = "\n[A scan, or text that cannot be read]" if SCANS in page.left_out else ""
        texts.append(f"[Page {page.number} of {total}]{scan}\n{words or '[no text]'}")
    if len(pages) < total:
        texts.append(f"[... pages {len(pages) + 1} to {total} cut ...]")
    text = attach_scrubbed(name, "\n\n".join(texts), scrub, partial=len(pages) < total)

    def for_model(sees_pictures: bool) -> list[Attachment]:
        # The pages that their text cannot stand for come first.
        needy = sorted(drawable, key=lambda page: (SCANS not in page.left_out, not page.left_out))
        drawn = needy[:MOST_PAGE_PICTURES] if sees_pictures else []
        if not drawn and not any(page.parts for page in pages):
            cause = tr("{name} holds no text, and this model is not known to see pictures.", name=name)
            raise InputError("unreadable", cause, tr("Use deepseek-flash, or attach its pages as images."))
        left_out = sum((page.left_out for page in pages if page not in drawn), LeftOut())
        if sees_pictures:
            left_out[tr_noop("pictures of pages with secrets")] = len(pages) - len(drawable)
        return [text.without(left_out), *_pictures(content, name, drawn)]

    return text._replace(for_model=for_model)


def _pictures(content: bytes, name: str, pages: list[Page]) -> list[Attachment]:
    numbers, pictures = sorted(page.number for page in pages), []
    with reading(name):
        for number, jpeg in zip(numbers, draw_pages(content, numbers), strict=True):
            url = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
            pictures.append(Attachment(name, f"A picture of page {number}.", url))
    if pictures:
        counts = {"n": len(pages), "total": pages[0].total}
        told = tr("{name}: {n:,} of {total:,} pages as pictures", name=one_line(name, 60), **counts)
        pictures[0] = pictures[0]._replace(notes=(Note("pages", told),))
    return pictures


def _workbook(content: bytes, name: str, scrub: Scrubber) -> Attachment:
    """Each sheet whole if it fits, and otherwise its first rows and what its columns hold."""
    book = open_workbook(content, name)
    left_out, cells_left, sheets = book.left_out, _MOST_SHEET_CELLS, []
    left_out[tr_noop("hidden sheets")] = len(book.hidden)
    for title in [title for title in book.sheets if title not in book.hidden]:
        sheet = book.sheets[title](max(cells_left, _MOST_SHEET_CELLS // 200))
        cells_left -= sum(map(len, sheet.rows.values()))
        left_out += sheet.left_out
        sheets.append((title, scrub.table(list(sheet.rows.values())), sheet.is_whole))
    parts, partial, room = [], False, LONGEST_ATTACHMENT * 9 // 10
    for title, rows, is_whole in sheets:
        if is_whole and len(rows) < LONGEST_ATTACHMENT // 2 and len(text := as_csv(rows)) <= max(room, 2000):
            parts.append(scrub(f"Sheet {title!r}, as CSV:\n{text or '(empty)'}"))
        else:
            extent = "too long to send whole" if is_whole else f"cut after {len(rows):,} rows"
            first = scrub(f"Sheet {title!r}, {extent}. It begins, as CSV:\n{as_csv(rows[:_FIRST_ROWS])}")
            values = describe(_frame(rows), scrub)
            parts.append(f"{shorten(first, 10_000)}\nIts values, unformatted:\n{values}")
            partial = True
        room -= len(parts[-1])
    return attach_scrubbed(name, "\n\n".join(parts), scrub, partial=partial).without(left_out)


def _frame(rows: Rows) -> Any:
    """A row is the header only if it is all words, and stands above a number. Otherwise every row is data."""
    import pandas as pd

    def stored(cell: Any) -> Any:
        return cell.value if isinstance(cell, Formatted) and not cell.isdigit() else cell  # 000651 is a code.

    at = header_position(rows)
    names, below = rows[at], rows[at + 1 : at + 1 + _FIRST_ROWS]
    words = {place for place, name in enumerate(names) if name is not None}
    is_header = all(type(names[place]) is str for place in words) and any(
        place in words and cell is not None and type(cell) is not str
        for row in below
        for place, cell in enumerate(row)
    )
    frame = pd.DataFrame([[*map(stored, row)] for row in rows[at + is_header :]])
    given = dict(enumerate(names)) if is_header else {}
    frame.columns = [given.get(place) or f"column {place + 1}" for place in frame.columns]
    return frame


def _parquet(content: bytes, name: str, scrub: Scrubber) -> Attachment:
    table = read_parquet(content, name, _LARGEST_TABLE)
    return attach_scrubbed(name, describe(table.to_pandas(date_as_object=False), scrub), scrub)


def _stata(content: bytes, name: str, scrub: Scrubber) -> Attachment:
    import pandas as pd

    with pd.read_stata(io.BytesIO(content), iterator=True) as reader:
        labels = [f"{column!r} is {label!r}" for column, label in reader.variable_labels().items() if label]
    try:
        frame = pd.read_stata(io.BytesIO(content))
    except ValueError:  # Stata lets two codes share a label, and pandas does not.
        frame = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
    parts = [describe(frame, scrub), *(["Variable labels:", *map(scrub, labels)] if labels else [])]
    return attach_scrubbed(name, "\n".join(parts), scrub)


def _notebook(content: bytes, name: str, scrub: Scrubber) -> Attachment:
    """Every cell whole. The outputs share the room that is left, and only the longest are cut."""
    from nbformat import convert, reader

    cells = []
    for cell in convert(reader.reads(decode(content)), 4).cells:
        marker = "# %%" if cell.cell_type == "code" else f"# %% [{cell.cell_type}]"
        outputs = [_saved_output(output, scrub) for output in cell.get("outputs", ())]
        source = scrub(without_embedded_files(cell.source))
        cells.append((f"{marker}\n{source}", "\n".join(filter(None, outputs))))
    room = LONGEST_ATTACHMENT - sum(len(source) + 2 for source, _ in cells)
    longest = longest_output([shown for _, shown in cells if shown], room)
    parts = [
        f"{source}\n# Output:\n{shorten(shown, longest)}" if shown else source for source, shown in cells
    ]
    partial = any(len(shown) > longest for _, shown in cells)
    return attach_scrubbed(name, "\n\n".join(parts), scrub, partial=partial)


def _saved_output(output: Any, scrub: Scrubber) -> str:
    if output.output_type == "stream":
        return as_on_screen(output.text, scrub)
    if output.output_type == "error":  # Its traceback may show the values of variables.
        return as_on_screen(f"{output.ename}: {output.evalue}", scrub)
    if any(kind.startswith("image/") for kind in output.data):
        return "[a picture, left out]"
    return bundle_text(output.data, scrub)


READERS: dict[str, Callable[[bytes, str, Scrubber], Attachment]] = {
    ".pdf": _pdf,
    ".docx": _word,
    **dict.fromkeys(WORKBOOK_ENDINGS, _workbook),
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": _stata,
    ".ipynb": _notebook,
}
