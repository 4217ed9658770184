"""A file as text for a model: without its secrets, within the limit, and with what is missing named."""

import io
import os
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files.content import Formatted, LeftOut, Part, Rows
from ..files.disk import read_parquet, reading
from ..files.pdf import SCANS, Page, draw_pages, read_pages
from ..files.word import read_word
from ..files.workbooks import WORKBOOK_ENDINGS, open_workbook
from ..text.files import decode
from ..text.language import listed, tr, tr_noop
from ..text.plain import shorten
from . import LONGEST_ATTACHMENT
from .scrubbing import Scrubber, as_csv, header_position
from .shown import as_on_screen, bundle_text, longest_output, without_embedded_files
from .values import describe

MOST_PAGE_PICTURES = 20
_MOST_SHEET_CELLS = 2_000_000
_LARGEST_TABLE = 800_000_000  # bytes
_FIRST_ROWS = 20
_MOST_ENTRIES = 500


@dataclass(frozen=True)
class Document:
    text: str
    """With its secrets already taken out."""
    partial: bool = False
    """Whether it was too long to send whole. The text says what was cut."""
    left_out: LeftOut = field(default_factory=LeftOut)
    for_model: "Callable[[bool], Document] | None" = None
    """Of a PDF: what to send, given whether the model sees pictures."""
    pictures: dict[int, bytes] = field(default_factory=dict)
    """Pages as JPEG, by their numbers."""
    pages: int = 0


def read_document(content: bytes, ending: str, name: str, scrub: Scrubber) -> Document:
    with reading(name):
        return READERS.get(ending, _text)(content, name, scrub)


def _text(content: bytes, name: str, scrub: Scrubber) -> Document:
    text = decode(content)
    if text is None or "\0" in text:
        raise InputError(
            "unreadable",
            tr("{name} is not text, an image, or one of {endings}.", name=name, endings=listed(READERS)),
            tr("Save it as one of those, or load it and attach the variable."),
        )
    if "<table" in text:  # This teaches `scrub` the secrets in a page's tables.
        bundle_text({"text/html": text}, scrub)
    return Document(scrub.printed(re.sub("\r\n?", "\n", text)))


def folder_listing(folder: Path, scrub: Scrubber) -> Document:
    """Names only, the nearest first. Sizes and dates would change each time the notebook is saved."""
    entries: list[str] = []
    waiting = deque([folder])
    while waiting and len(entries) <= _MOST_ENTRIES:
        current, paths = waiting.popleft(), []
        try:
            paths = sorted(current.iterdir())
        except OSError:
            if current == folder:
                raise
        for path in [each for each in paths if not each.name.startswith((".", "__pycache__"))][
            : _MOST_ENTRIES + 1
        ]:
            is_folder = os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises where it may not look)
            entries.append(path.relative_to(folder).as_posix() + ("/" if is_folder else ""))
            if is_folder and not path.is_symlink():
                waiting.append(path)
    lines = ["A folder, without its hidden files:", *(sorted(entries[:_MOST_ENTRIES]) or ["(empty)"])]
    if cut := len(entries) > _MOST_ENTRIES:
        lines.append(f"[... cut after {_MOST_ENTRIES} names ...]")
    return Document(scrub("\n".join(lines)), cut)


def _joined(parts: list[Part], scrub: Scrubber) -> str:
    return "\n\n".join(part if isinstance(part, str) else as_csv(scrub.table(part)) for part in parts)


def _word(content: bytes, name: str, scrub: Scrubber) -> Document:
    parts, left_out = read_word(content, name)
    return Document(scrub(_joined(parts, scrub)), left_out=left_out)


def _pdf(content: bytes, name: str, scrub: Scrubber) -> Document:
    pages: list[Page] = []
    room = LONGEST_ATTACHMENT - 100
    for page in read_pages(content):
        for table in page.tables:
            scrub.table(table)
        # This teaches `scrub` each secret before any page is written: one may be named pages after its use.
        room -= len(scrub(_joined(page.parts, scrub))) + 50
        if room < 0 and pages:
            break
        pages.append(page)
    texts, drawable, total = [], [], pages[0].total
    for page in pages:
        secrets, words = scrub.count, scrub(_joined(page.parts, scrub))
        for table in page.tables:
            scrub.table(table)
        scrub(page.second_reading)
        if scrub.count == secrets:  # A picture cannot be redacted.
            drawable.append(page)
        scan = "\n[A scan, or text that cannot be read]" if SCANS in page.left_out else ""
        texts.append(f"[Page {page.number} of {total}]{scan}\n{words or '[no text]'}")
    if cut := len(pages) < total:
        texts.append(f"[... pages {len(pages) + 1} to {total} cut ...]")
    text = Document("\n\n".join(texts), cut, sum((page.left_out for page in pages), LeftOut()), pages=total)

    def for_model(sees_pictures: bool) -> Document:
        # The pages that their text cannot stand for come first.
        needy = sorted(drawable, key=lambda page: (SCANS not in page.left_out, not page.left_out))
        drawn = sorted(needy[:MOST_PAGE_PICTURES] if sees_pictures else [], key=lambda page: page.number)
        if not drawn and not any(page.parts for page in pages):
            cause = tr("{name} holds no text, and this model is not known to see pictures.", name=name)
            raise InputError("unreadable", cause, tr("Use deepseek-flash, or attach its pages as images."))
        numbers = [page.number for page in drawn]
        with reading(name):
            pictures = dict(zip(numbers, draw_pages(content, numbers), strict=True))
        shown = sum((page.left_out for page in drawn), LeftOut())
        withheld = LeftOut({tr_noop("pictures of pages with secrets"): len(pages) - len(drawable)})
        left_out = text.left_out - shown + withheld if sees_pictures else text.left_out
        return replace(text, left_out=left_out, pictures=pictures)

    return replace(text, for_model=for_model)


def _workbook(content: bytes, name: str, scrub: Scrubber) -> Document:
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
            parts.append(
                f"{shorten(first, 10_000)}\nIts values, unformatted:\n{describe(_frame(rows), scrub)}"
            )
            partial = True
        room -= len(parts[-1])
    return Document("\n\n".join(parts), partial, left_out)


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


def _parquet(content: bytes, name: str, scrub: Scrubber) -> Document:
    table = read_parquet(content, name, _LARGEST_TABLE)
    return Document(describe(table.to_pandas(date_as_object=False), scrub))


def _stata(content: bytes, name: str, scrub: Scrubber) -> Document:
    import pandas as pd

    with pd.read_stata(io.BytesIO(content), iterator=True) as reader:
        labels = [f"{column!r} is {label!r}" for column, label in reader.variable_labels().items() if label]
    try:
        frame = pd.read_stata(io.BytesIO(content))
    except ValueError:  # Stata lets two codes share a label, and pandas does not.
        frame = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
    parts = [describe(frame, scrub), *(["Variable labels:", *map(scrub, labels)] if labels else [])]
    return Document("\n".join(parts))


def _notebook(content: bytes, name: str, scrub: Scrubber) -> Document:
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
    return Document("\n\n".join(parts), any(len(shown) > longest for _, shown in cells))


def _saved_output(output: Any, scrub: Scrubber) -> str:
    if output.output_type == "stream":
        return as_on_screen(output.text, scrub)
    if output.output_type == "error":  # Its traceback may show the values of variables.
        return as_on_screen(f"{output.ename}: {output.evalue}", scrub)
    if any(kind.startswith("image/") for kind in output.data):
        return "[a picture, left out]"
    return bundle_text(output.data, scrub)


READERS: dict[str, Callable[[bytes, str, Scrubber], Document]] = {
    ".pdf": _pdf,
    ".docx": _word,
    **dict.fromkeys(WORKBOOK_ENDINGS, _workbook),
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": _stata,
    ".ipynb": _notebook,
}
