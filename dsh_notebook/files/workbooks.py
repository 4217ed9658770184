"""Excel workbooks: their cells as they are shown, and a new workbook."""

import datetime
import io
import re
import struct
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from ..errors import InputError, Note
from ..text.language import tr, tr_noop
from ..text.plain import visible
from .content import Formatted, LeftOut, Unclear, styled
from .disk import open_zip
from .number_formats import BUILT_IN, as_shown, text_as_shown

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls")
_LONGEST_CELL, _COLUMNS = 32_767, 16_384
_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_ROW, _COLUMN, _MERGED, _VALUE, _FORMULA = (_MAIN + tag for tag in ("row", "col", "mergeCell", "v", "f"))
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument)/")
_ESCAPE = re.compile(r"_x(00[0-9A-F]{2})_")
_DRAWN = re.compile(r"xl/(?:drawings/drawing|comments|cellimages)[\w/]*\.xml")
_ON = ("1", "true")
_HIDDEN_ROWS, _HIDDEN_COLUMNS = tr_noop("hidden rows"), tr_noop("hidden columns")
_UNCALCULATED = tr_noop("results of formulas that were never calculated")
_CHARTS, _PICTURES, _NOTES = tr_noop("charts"), tr_noop("pictures"), tr_noop("notes on cells")
_TEXT_BOXES = tr_noop("text boxes")
_XLSX_OBJECTS = {"chart": _CHARTS, "blip": _PICTURES, "comment": _NOTES, "txBody": _TEXT_BOXES}
_XLS_OBJECTS = {5: _CHARTS, 6: _TEXT_BOXES, 8: _PICTURES, 25: _NOTES}


@dataclass
class Sheet:
    """The rows that show something, by their numbers. Nothing hidden is in them."""

    rows: dict[int, list[Any]] = field(default_factory=dict)
    left_out: LeftOut = field(default_factory=LeftOut)
    is_whole: bool = True
    merged: list[tuple[int, range]] = field(default_factory=list)
    """For each merged cell, its place in a row, and the numbers of the rows that it covers."""


@dataclass(frozen=True)
class Workbook:
    sheets: dict[str, Callable[[int], Sheet]]
    """Each reads its sheet, up to about that many cells."""
    hidden: set[str]
    left_out: LeftOut


def open_workbook(content: bytes, name: str) -> Workbook:
    """By what it holds, since programs export either format under either ending."""
    return _open_xlsx(open_zip(content, name)) if content.startswith(b"PK") else _open_xls(content)


def _visible_part(
    rows: Iterable[tuple[int, bool, dict[int, Any]]],
    hidden_columns: set[int],
    merged: Iterable[tuple[int, range]],
    most_cells: int,
) -> Sheet:
    """Each row is its number, whether it is hidden, and its filled cells by their columns, from 0."""
    sheet, unseen = Sheet(), set()
    for number, is_hidden, cells in rows:
        if most_cells <= 0:
            sheet.is_whole = False
            break
        if is_hidden or not cells:
            sheet.left_out[_HIDDEN_ROWS] += bool(cells)
            continue
        unseen |= hidden_columns & cells.keys()
        row = [cells.get(column) for column in range(max(cells) + 1) if column not in hidden_columns]
        most_cells -= len(row)
        while row and row[-1] in (None, ""):
            row.pop()
        if row:
            sheet.rows[number] = row
            if Unclear in map(type, row):
                sheet.left_out[_UNCALCULATED] += sum(type(cell) is Unclear and cell[0] == "=" for cell in row)
    sheet.left_out[_HIDDEN_COLUMNS] = len(unseen)
    hidden = sorted(hidden_columns)
    sheet.merged = [(at - bisect(hidden, at), covered) for at, covered in merged if at not in hidden_columns]
    return sheet


def _open_xlsx(archive: ZipFile) -> Workbook:
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.styles.numbers import BUILTIN_FORMATS

    if "xl/workbook.xml" in archive.namelist() and _STRICT.search(archive.read("xl/workbook.xml")):
        archive = _transitional(archive)
    # Not load_workbook, whose streaming mode tells neither what is hidden nor how text is styled.
    package = ExcelReader(archive.fp, keep_links=False)
    package.read_manifest()
    package.read_workbook()
    parts = {link.Type.rpartition("/")[2]: link.target for link in package.parser.rels.values()}
    strings: list[str | Element] = []
    if "sharedStrings" in parts:
        for _, element in iterparse(archive.open(parts["sharedStrings"])):
            if element.tag == f"{_MAIN}si":
                # A string in several runs is kept, since its look depends on the font of its cell.
                strings.append(copy(element) if len(element) > 1 else _rich_text(element))
                element.clear()
    styles = fromstring(archive.read(parts["styles"]) if "styles" in parts else "<none/>")
    codes = BUILTIN_FORMATS | BUILT_IN
    codes |= {
        int(each.attrib["numFmtId"]): each.get("formatCode") for each in styles.iterfind("{*}numFmts/*")
    }
    struck = {str(at) for at, font in enumerate(styles.iterfind("{*}fonts/*")) if _is_struck(font)}
    looks = {
        str(at): (codes.get(int(each.get("numFmtId", 0))) or "General", each.get("fontId") in struck)
        for at, each in enumerate(styles.iterfind("{*}cellXfs/*"))
    }
    # A program that cannot calculate stores nothing or 0, and asks Excel to calculate on opening.
    asks = re.search(rb'fullCalcOnLoad="(?:1|true)"', archive.read(package.parser.workbook_part_name))
    read = partial(_xlsx_sheet, archive, strings, looks, package.wb.epoch, bool(asks))
    found = [(sheet, link) for sheet, link in package.parser.find_sheets() if link.Type.endswith("worksheet")]
    drawn = [name for name in archive.namelist() if _DRAWN.fullmatch(name)]
    elements = (each for name in drawn for each in fromstring(archive.read(name)).iter())
    return Workbook(
        {sheet.name: partial(read, link.target) for sheet, link in found},
        {sheet.name for sheet, _ in found if sheet.state != "visible"},
        LeftOut(filter(None, (_XLSX_OBJECTS.get(each.tag.rpartition("}")[2]) for each in elements))),
    )


def _transitional(strict: ZipFile) -> ZipFile:
    """For cells, the Strict format differs only in its namespaces."""
    usual = ZipFile(data := io.BytesIO(), "w")
    with usual:
        for name in strict.namelist():
            part = _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", strict.read(name))
            usual.writestr(name, part)
    return ZipFile(data)


def _error(text: str) -> Unclear:
    return Unclear.of(text, Note("bad-row", tr("its formula failed"), tr("Fill it in, or remove the row.")))


def _is_struck(font: Element) -> bool:
    return any(each.get("val", "1") in _ON for each in font.iter(f"{_MAIN}strike"))


def _rich_text(element: Element, struck: bool = False) -> str:
    text = styled(element.findtext(f"{_MAIN}t") or "", struck=struck)
    for run in element.findall(f"{_MAIN}r"):
        position = next((each.get("val") for each in run.iter(f"{_MAIN}vertAlign")), None)
        is_struck = struck if run.find(f"{_MAIN}rPr") is None else _is_struck(run)
        text += styled(run.findtext(f"{_MAIN}t") or "", position, struck=is_struck)
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def _xlsx_sheet(
    archive: ZipFile,
    strings: list[str | Element],
    looks: dict[str, tuple[str, bool]],
    epoch: datetime.datetime,
    asks_to_calculate: bool,
    part: str,
    most_cells: int,
) -> Sheet:
    from openpyxl.utils import column_index_from_string, range_boundaries
    from openpyxl.utils.datetime import from_ISO8601, to_excel
    from openpyxl.worksheet._reader import WorkSheetParser

    why = Note(
        "uncalculated", tr("the formula was never calculated"), tr("Open the file in Excel, and save it.")
    )
    formulas = WorkSheetParser(None, strings)

    def shown(cell: Element) -> Any:
        kind, stored = cell.get("t", "n"), cell.findtext(_VALUE)
        code, struck = looks.get(cell.get("s", "0"), ("General", False))
        if (asks_to_calculate or not stored) and cell.find(_FORMULA) is not None:
            formula = formulas.parse_formula(cell)  # Each is parsed, since later cells may share it.
            if stored == "0" or (not stored and (asks_to_calculate or kind != "str")):
                return Unclear.of(getattr(formula, "text", str(formula)), why)
        value: Any = stored or None
        if kind == "inlineStr":
            value = cell.find(f"{_MAIN}is")
        elif stored and kind == "n":
            value = as_shown(float(stored), code, epoch)
        elif stored and kind == "s":
            value = strings[int(stored)]
        elif stored and kind == "d":
            value = as_shown(float(to_excel(from_ISO8601(stored), epoch)), code, epoch)
        elif stored and kind != "str":
            value = stored in _ON if kind == "b" else _error(stored)
        if isinstance(value, Element):
            value, struck = _rich_text(value, struck), False
        if type(value) is str and code != "General":
            value = text_as_shown(value, code)
        return styled(str(value), struck=True) if struck and value is not None else value

    def rows() -> Iterator[tuple[int, bool, dict[int, Any]]]:
        number = 0
        for _, element in iterparse(archive.open(part)):
            if element.tag == _ROW:
                number, column, cells = int(float(element.get("r", number + 1))), 0, {}
                for cell in element:
                    letters = cell.get("r", "").rstrip("0123456789")
                    column = column_index_from_string(letters) if letters else column + 1
                    if (value := shown(cell)) is not None:
                        cells[column - 1] = value
                yield number, element.get("hidden") in _ON or element.get("ht") == "0", cells
                element.clear()
            elif element.tag == _COLUMN and (element.get("hidden") in _ON or element.get("width") == "0"):
                hidden.update(
                    range(int(element.attrib["min"]) - 1, min(int(element.attrib["max"]), _COLUMNS))
                )
            elif element.tag == _MERGED:
                left, top, _, bottom = range_boundaries(element.attrib["ref"])
                merged.append((left - 1, range(top, bottom + 1)))

    hidden: set[int] = set()
    merged: list[tuple[int, range]] = []
    return _visible_part(rows(), hidden, merged, most_cells)


def _open_xls(content: bytes) -> Workbook:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content, logfile=io.StringIO(), formatting_info=True, ragged_rows=True, on_demand=True
    )
    epoch = datetime.datetime(1904, 1, 1) if book.datemode else datetime.datetime(1899, 12, 30)

    def in_font(text: str, number: int) -> str:
        font = book.font_list[number]
        return styled(text, {1: "superscript", 2: "subscript"}.get(font.escapement), struck=font.struck_out)

    def shown(cell: Any, runs: list[tuple[int, int]]) -> Any:
        style = book.xf_list[cell.xf_index]
        code = book.format_map[style.format_key].format_str or BUILT_IN.get(style.format_key, "General")
        match cell.ctype:
            case xlrd.XL_CELL_TEXT:
                runs = [(0, style.font_index), *runs, (len(cell.value), 0)]
                texts = (in_font(cell.value[start:end], font) for (start, font), (end, _) in pairwise(runs))
                return text_as_shown("".join(texts), code)
            case xlrd.XL_CELL_ERROR:
                return _error(xlrd.error_text_from_code[cell.value])
            case xlrd.XL_CELL_BOOLEAN:
                return bool(cell.value)
        value = as_shown(cell.value, code, epoch)
        return styled(str(value), struck=True) if book.font_list[style.font_index].struck_out else value

    def read(sheet: Any, most_cells: int) -> Sheet:
        def filled(at: int) -> dict[int, Any]:
            runs, row = sheet.rich_text_runlist_map, enumerate(sheet.row(at))
            return {x: shown(cell, runs.get((at, x), [])) for x, cell in row if cell.value != ""}

        hidden_rows = {at for at, row in sheet.rowinfo_map.items() if row.hidden}
        hidden_columns = {at for at, column in sheet.colinfo_map.items() if column.hidden}
        rows = ((at + 1, at in hidden_rows, filled(at)) for at in range(sheet.nrows))
        merged = ((column, range(top + 1, bottom + 1)) for top, bottom, column, _ in sheet.merged_cells)
        return _visible_part(rows, hidden_columns, merged, most_cells)

    objects = LeftOut(_xls_objects(book.mem[book.base : book.base + book.stream_len]))
    hidden = {sheet.name for sheet in book if sheet.visibility}
    return Workbook({sheet.name: partial(read, sheet) for sheet in book}, hidden, objects)


def _xls_objects(stream: bytes) -> Iterator[str]:
    """xlrd passes over them. A record is its type, its length and its data, and type 93 is an object."""
    at = 0
    while at + 10 <= len(stream):
        record, length, kind = struct.unpack_from("<HH4xH", stream, at)
        if record == 93 and kind in _XLS_OBJECTS:
            yield _XLS_OBJECTS[kind]
        at += 4 + length


def new_workbook(rows: Iterable[Sequence[object]]) -> bytes:
    from openpyxl import Workbook as NewWorkbook

    book = NewWorkbook()
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            cell = book.active.cell(number, column)
            if isinstance(value, Formatted):
                cell.value, cell.number_format = value.value, value.code
            elif isinstance(value, float):
                cell.value = float(f"{value:.15g}")  # As Excel shows it, and as we read it back.
            elif not isinstance(value, str):
                cell.value = value
            elif len(text := visible(value)) <= _LONGEST_CELL:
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
