"""Files that are not plain text, as text: PDF, Word, Excel, Parquet, Stata, notebooks and folders."""

import datetime
import io
import logging
import os
import re
import warnings
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from ..text.files import decode
from ..text.language import tr
from ..text.plain import shorten
from . import LONGEST_ATTACHMENT
from .scrubbing import Scrubber, as_csv, header_position
from .shown import as_on_screen, bundle_text, longest_output, without_embedded_files
from .values import describe

_LARGEST_UNPACKED = 500_000_000  # bytes
_MOST_SHEET_CELLS = 500_000
_MOST_PARQUET_CELLS = 100_000_000
_MOST_ENTRIES = 500

Rows = list[list[Any]]


class Document(NamedTuple):
    text: str
    """With its secrets already taken out."""
    partial: bool = False
    """Whether some of the file is left out. The text says what."""


class TooLargeError(Exception):
    """A file that is small on disk and too large once it is unpacked."""


def read_document(
    name: str, content: bytes, read: Callable[[bytes, Scrubber], Document], scrub: Scrubber
) -> Document:
    """Run one of `READERS`, and turn whatever its library raises into one line."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions that we do not read.
            return read(content, scrub)
    except ImportError as error:
        raise InputError(
            "missing-package",
            tr("Reading {name} needs the package {package}.", name=name, package=error.name or "pyarrow"),
            tr("Run {command}, and then this cell again.", command='%pip install "dsh-notebook[files]"'),
        ) from None
    except TooLargeError:
        raise InputError(
            "too-large",
            tr("{name} is too large once it is unpacked.", name=name),
            tr("Load it and attach the variable."),
        ) from None
    except InputError:
        raise
    except Exception as error:  # Each library has many errors of its own.
        raise InputError(
            "unreadable",
            tr(
                "{name} is damaged, has a password, or is not what its ending says ({error}).",
                name=name,
                error=type(error).__name__,
            ),
            tr("Open it, save a copy with no password, and attach that."),
        ) from None


def folder_listing(folder: Path) -> Document:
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
    return Document("\n".join(lines), cut)


def _pdf(content: bytes, scrub: Scrubber) -> Document:
    from pypdf import PdfReader

    # With no handler, each small flaw that pypdf mends would be printed in the cell.
    logger = logging.getLogger("pypdf")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())
    pages = PdfReader(io.BytesIO(content)).pages
    parts: list[str] = []
    room, blank = LONGEST_ATTACHMENT - 100, 0
    for number, page in enumerate(pages, 1):
        words = scrub(page.extract_text().strip())
        blank += not words
        part = f"[Page {number} of {len(pages)}]\n{words or '[no text; perhaps a scan]'}"
        room -= len(part) + 2
        if room < 0 and parts:
            return Document("\n\n".join([*parts, f"[... pages {number} to {len(pages)} cut ...]"]), True)
        parts.append(part)
    if blank == len(pages):
        raise InputError(
            "unreadable",
            tr("This PDF holds no text, so it is probably a scan."),
            tr("Attach its pages as images."),
        )
    return Document("\n\n".join(parts), blank > 0)


def _unpackable(content: bytes) -> io.BytesIO:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
            raise TooLargeError
    return io.BytesIO(content)


def _word(content: bytes, scrub: Scrubber) -> Document:
    import docx
    from docx.oxml.ns import qn

    marks = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:drawing"): "[picture]", qn("w:noBreakHyphen"): "-"}
    # Formatting, text that was moved away, and the second copy of a text box.
    unseen = ("}pPr", "}moveFrom", "}del", "}Fallback")

    def words(element: Any) -> str:
        # python-docx's own `text` leaves out tracked insertions, form fields, formulas and text boxes.
        if element.tag in (qn("w:t"), qn("m:t")):
            return str(element.text or "")
        inside = "".join(words(child) for child in element if not str(child.tag).endswith(unseen))
        return f"{inside}\n" if element.tag == qn("w:p") else inside or marks.get(element.tag, "")

    document = docx.Document(_unpackable(content))
    headings = {
        style.style_id: style.name[-1]
        for style in document.styles
        if re.fullmatch(r"Heading \d", style.name or "")
    }
    blocks = []
    for block in document.element.body:
        if block.tag == qn("w:tbl"):
            cells = [[words(cell).strip() for cell in row.tc_lst] for row in block.tr_lst]
            blocks.append(as_csv(scrub.table(cells)))
        elif text := words(block).strip():
            level = headings.get(getattr(block, "style", None))
            is_item = block.find(f"{qn('w:pPr')}/{qn('w:numPr')}") is not None
            blocks.append(f"{'#' * int(level)} {text}" if level else f"- {text}" if is_item else text)
    return Document(scrub("\n\n".join(blocks)))


def _excel(content: bytes, scrub: Scrubber) -> Document:
    from openpyxl import load_workbook

    def rows(sheet: Any) -> Iterator[Sequence[Any]]:
        sheet.reset_dimensions()  # Some programs record a wrong size.
        formulas[sheet.title].reset_dimensions()
        # A file that a program wrote holds its formulas, and none of their results.
        for values, sources in zip(sheet.values, formulas[sheet.title].values, strict=True):
            yield [
                source if value is None and isinstance(source, str) else value
                for value, source in zip_longest(values, sources)
            ]

    with (
        closing(load_workbook(_unpackable(content), read_only=True, data_only=True)) as book,
        closing(load_workbook(io.BytesIO(content), read_only=True)) as formulas,
    ):
        return _sheets(
            [(each.title, each.sheet_state == "visible", rows(each)) for each in book.worksheets], scrub
        )


def _old_excel(content: bytes, scrub: Scrubber) -> Document:
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO())
    return _sheets(
        [(each.name, not each.visibility, (map(value, row) for row in each.get_rows())) for each in book],
        scrub,
    )


def _sheets(sheets: list[tuple[str, bool, Iterable[Iterable[Any]]]], scrub: Scrubber) -> Document:
    """Each sheet whole if it fits, and otherwise described as a frame is."""
    parts, partial = [], False
    room, cells_left = LONGEST_ATTACHMENT * 9 // 10, _MOST_SHEET_CELLS
    for title, visible, source in sheets:
        heading = f"Sheet {scrub(title)!r}"
        if not visible:
            parts.append(f"{heading} is hidden, and left out.")
            continue
        rows, whole = _filled_rows(source, max(cells_left, _MOST_SHEET_CELLS // 50))
        cells_left -= sum(map(len, rows))
        if whole and len(as_csv(rows)) <= max(room, 2000):
            parts.append(f"{heading}, as CSV:\n{scrub(as_csv(scrub.table(rows))) or '(empty)'}")
        else:
            extent = "too long to send whole" if whole else f"cut after {len(rows):,} rows"
            parts.append(f"{heading}, {extent}:\n{_as_frame(rows, scrub)}")
            partial = True
        room -= len(parts[-1])
    return Document("\n\n".join(parts), partial)


def _filled_rows(source: Iterable[Iterable[Any]], most_cells: int) -> tuple[Rows, bool]:
    """The rows that hold something, and whether that is all of them."""
    rows: Rows = []
    for cells in source:
        if most_cells <= 0:
            return rows, False
        row = [_as_shown(cell) for cell in cells]
        most_cells -= len(row)
        while row and row[-1] is None:
            row.pop()
        if row:
            rows.append(row)
    return rows, True


def _as_shown(cell: Any) -> Any:
    """Excel keeps every number as a float, which it shows to 15 digits, and every date with a time."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1e15 else float(f"{cell:.15g}")
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date()
    return None if cell == "" else cell


def _as_frame(rows: Rows, scrub: Scrubber) -> str:
    import pandas as pd

    at = header_position(rows)
    frame = pd.DataFrame(rows[at + 1 :])
    frame.columns = [name for name, _ in zip_longest(rows[at], frame.columns)][: frame.shape[1]]
    return f"{scrub(as_csv(scrub.table(rows[:at])))}\n{describe(frame, scrub)}".lstrip()


def _parquet(content: bytes, scrub: Scrubber) -> Document:
    import pandas  # noqa: F401 (so that its absence is reported before the file is read)
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(io.BytesIO(content))
    if file.metadata.num_rows * file.metadata.num_columns > _MOST_PARQUET_CELLS:
        raise TooLargeError
    return Document(describe(file.read().to_pandas(date_as_object=False), scrub))


def _stata(content: bytes, scrub: Scrubber) -> Document:
    import pandas as pd

    with pd.read_stata(io.BytesIO(content), iterator=True) as reader:
        labels = [f"{name!r} is {label!r}" for name, label in reader.variable_labels().items() if label]
    try:
        frame = pd.read_stata(io.BytesIO(content))
    except ValueError:  # Stata lets two codes share a label, and pandas does not.
        frame = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
    parts = [describe(frame, scrub), *(["Variable labels:", *map(scrub, labels)] if labels else [])]
    return Document("\n".join(parts))


def _notebook(content: bytes, scrub: Scrubber) -> Document:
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


READERS = {
    ".pdf": _pdf,
    ".docx": _word,
    ".xlsx": _excel,
    ".xlsm": _excel,
    ".xls": _old_excel,
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": _stata,
    ".ipynb": _notebook,
}
