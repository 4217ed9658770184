"""Excel workbooks: their cells as they are shown, a new workbook, and an old one with a few cells changed."""

import datetime
import io
import re
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.dom import minidom
from zipfile import BadZipFile, ZipFile

from ...errors import InputError
from ...text.language import tr
from ...text.plain import visible
from .disk import check_size, optional_module, read_bytes

_CELL_LIMIT = 32_767
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


@dataclass
class Sheet:
    """`part` is its file inside the workbook. `merged` holds the columns, from 0, that have merged cells."""

    rows: list[list[object]]
    part: str
    is_hidden: bool
    merged: set[int]


def read_sheets(path: Path) -> dict[str, Sheet]:
    excel = optional_module("openpyxl", path).reader.excel
    data = io.BytesIO(read_bytes(path))
    try:
        # openpyxl warns about styles and extensions, which we skip.
        with ZipFile(data) as archive, warnings.catch_warnings(action="ignore", category=UserWarning):
            check_size(sum(part.file_size for part in archive.infolist()), path)
            reader = excel.ExcelReader(data, read_only=True, data_only=True)
            reader.read()
            parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
            return {page.title: _sheet(page, parts[page.title], archive) for page in reader.wb.worksheets}
    except InputError:
        raise
    except (BadZipFile, LookupError, ValueError, SyntaxError, OSError, zlib.error):
        raise InputError(
            "bad-file",
            tr("{file} is not an Excel workbook.", file=path.name),
            tr("Save it again as .xlsx or .csv."),
        ) from None


def _sheet(page: Any, part: str, archive: ZipFile) -> Sheet:
    from openpyxl.utils import range_boundaries

    page.reset_dimensions()  # Some programs record a wrong size.
    rows = [[_as_shown(cell) for cell in row] for row in page.iter_rows()]
    sheet = Sheet(rows, part, page.sheet_state != "visible", set())
    # A value merged down a column belongs to each row. One merged across is a title, and stays single.
    for area in _MERGED.findall(archive.read(part)):
        column, top, _, bottom = range_boundaries(area.decode())
        if bottom > top and top <= len(rows) and column <= len(rows[top - 1]):
            sheet.merged.add(column - 1)
            for row in filter(None, rows[top:bottom]):
                row.extend([None] * (column - len(row)))
                row[column - 1] = rows[top - 1][column - 1]
    return sheet


def _as_shown(cell: Any) -> object:
    """Excel stores 25% as 0.25, a day as its midnight, and a 17th digit that it never shows."""
    value = cell.value
    if isinstance(value, datetime.datetime | datetime.time):
        return str(value).removesuffix(" 00:00:00").removesuffix(":00")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    layout = re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
    if "%" in layout:
        return f"{value * 100:.15g}%"
    return float(f"{value:.15g}") if isinstance(value, float) else value


def new_workbook(rows: Sequence[Sequence[object]], path: Path) -> bytes:
    book = optional_module("openpyxl", path).Workbook()
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            cell = book.active.cell(number, column)
            if not isinstance(value, str):
                cell.value = value
            elif len(text := visible(value)) <= _CELL_LIMIT:
                cell.value, cell.data_type = text, "s"  # Never a formula.
            else:
                raise InputError(
                    "too-large",
                    tr("Task {number} is too long for an Excel cell.", number=number - 1),
                    tr("Save as .jsonl."),
                )
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def has_formulas(path: Path, sheet: Sheet, column: int) -> bool:
    from openpyxl.utils import get_column_letter

    formula = rf'<(?:\w+:)?c [^>]*\br="{get_column_letter(column + 1)}\d+"[^>]*>\s*<(?:\w+:)?f\b'
    with ZipFile(io.BytesIO(read_bytes(path))) as archive:
        return bool(re.search(formula.encode(), archive.read(sheet.part)))


def with_cells(path: Path, changes: Mapping[str, tuple[int, Mapping[int, str]]]) -> bytes:
    """The workbook with new text in one column of some sheets: {part: (column, {row number: text})}.

    The XML is edited, because saving through openpyxl drops charts and the results of all formulas.
    """
    data = io.BytesIO()
    with ZipFile(io.BytesIO(read_bytes(path))) as old, ZipFile(data, "w") as new:
        for part in old.infolist():
            content = old.read(part)
            new.writestr(
                part, _edit(content, *changes[part.filename]) if part.filename in changes else content
            )
    return data.getvalue()


def _edit(content: bytes, column: int, texts: Mapping[int, str]) -> bytes:
    # Unlike ElementTree, minidom keeps the namespace prefixes that Excel needs.
    document: Any = minidom.parseString(content)
    for size in document.getElementsByTagNameNS("*", "dimension"):  # Optional, and no longer true.
        document.documentElement.removeChild(size)
    number = 0
    for row in document.getElementsByTagNameNS("*", "row"):
        number = int(row.getAttribute("r") or number + 1)
        if number in texts:
            _set_cell(document, row, number, column, texts[number])
    return bytes(document.toxml("utf-8", standalone=True))


def _set_cell(document: Any, row: Any, number: int, column: int, text: str) -> None:
    from openpyxl.utils import get_column_letter

    prefix = row.tagName.removesuffix("row")
    cell = document.createElement(f"{prefix}c")
    cell.setAttribute("r", f"{get_column_letter(column + 1)}{number}")
    if text:
        cell.setAttribute("t", "inlineStr")
        holder = cell.appendChild(document.createElement(f"{prefix}is"))
        holder.appendChild(document.createElement(f"{prefix}t")).appendChild(document.createTextNode(text))
    place, following = next(((place, old) for place, old in _cells(row) if place >= column), (None, None))
    row.insertBefore(cell, following)
    if following is not None and place == column:
        cell.setAttribute("s", following.getAttribute("s") or "0")
        row.removeChild(following)
    if row.hasAttribute("spans"):
        row.removeAttribute("spans")


def _cells(row: Any) -> Iterator[tuple[int, Any]]:
    from openpyxl.utils.cell import coordinate_to_tuple

    place = -1
    for cell in row.getElementsByTagNameNS("*", "c"):
        place = coordinate_to_tuple(cell.getAttribute("r"))[1] - 1 if cell.hasAttribute("r") else place + 1
        yield place, cell
