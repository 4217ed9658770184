"""CSV and TSV, as spreadsheets and scripts write them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from ..errors import InputError, Note
from ..text.language import tr
from .content import Rows, Unclear
from .disk import MAX_BYTES, bad_line

HEADER_WITHIN = 30
_FORMULA = re.compile(r"'*[=+\-@]")
_COMMA_DECIMAL = re.compile(r"-?(?:\d+|[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3})+),\d+(?:[eE][+-]?\d+| ?%)?")
_POINT_DECIMAL = re.compile(r"-?(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)\.\d+|-?[1-9]\d{0,2}(?:,\d{3}){2,}")
_EITHER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def read_delimited(text: str, name: str, usual: str, rate: Callable[[Rows], Any]) -> dict[int, list[str]]:
    """Rows by their line numbers. The delimiter is `usual`, unless `rate` prefers another's first rows."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))

    def rating(delimiter: str) -> Any:
        start = io.StringIO(text[:1_000_000], newline="")
        rows = csv.reader(start, delimiter=delimiter, skipinitialspace=True)
        return rate(list(islice(filter(any, rows), HEADER_WITHIN)) or [[""]])

    delimiter = max(usual + ",;\t|", key=rating)
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": delimiter != "\t"}
    if delimiter == "\t" and not _is_quoted(text, name):
        dialect["quoting"] = csv.QUOTE_NONE
    rows = {
        number: [cell.removeprefix("'") if _FORMULA.match(cell) else cell for cell in cells]
        for number, cells, _ in _records(text, name, dialect)
    }
    if delimiter == ";":
        _use_decimal_points(list(rows.values()))
    return rows


def write_delimited(rows: Iterable[Sequence[object]], delimiter: str) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which reading takes off again."""
    text = io.StringIO()
    # Quoted throughout: where Excel splits at semicolons, a bare "a;=b" would start a formula.
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row
        )
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the mark to read UTF-8.


def _use_decimal_points(rows: Rows) -> None:
    """Excel uses semicolons where 12,5 is a number. Only the other numbers can tell what 1,234 is."""
    clear = [cell for row in rows for cell in map(str.strip, row) if not _EITHER.fullmatch(cell)]
    commas, points = any(map(_COMMA_DECIMAL.fullmatch, clear)), any(map(_POINT_DECIMAL.fullmatch, clear))
    why = Note(
        "ambiguous",
        tr("its mark could separate decimals or thousands"),
        tr("Save the file as .xlsx, or with commas between its cells."),
    )
    for row in rows:
        for place, cell in enumerate(map(str.strip, row)):
            is_either = _EITHER.fullmatch(cell)
            if is_either and commas == points and (commas or "," in cell):
                row[place] = Unclear.of(cell, why)
            elif commas if is_either else _COMMA_DECIMAL.fullmatch(cell):
                row[place] = re.sub(r"[.\s]", "", cell).replace(",", ".")


def _records(text: str, name: str, dialect: dict[str, Any]) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each record's first line number, its cells, and its lines as they are written."""
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, strict=True, **dialect)
    start = 0
    try:
        for cells in reader:
            yield start + 1, cells, lines[start : reader.line_num]
            start = reader.line_num
    except csv.Error as error:
        raise bad_line(name, start + 1, error, tr("Check its quotation marks.")) from None


def _is_quoted(text: str, name: str) -> bool:
    """Spreadsheets quote tab-separated cells. Scripts do not, and then a quotation mark is just text."""
    try:
        records = list(_records(text, name, {"delimiter": "\t"}))
    except InputError:
        return False
    if text.startswith('"'):
        return True
    width = max((len(cells) for _, cells, _ in records), default=0)
    for number, cells, lines in records:
        # Between two stray marks, each line is a whole row. The lines of one real cell are not.
        if len(lines) > 1 and all(line.count("\t") >= len(cells) - 1 for line in lines if line.strip()):
            if width > 1:
                return False
            problem = tr("a quotation mark joins several lines into one task")
            next_step = tr("Remove the mark, or if they are one task, put the header in quotation marks too.")
            raise bad_line(name, number, problem, next_step, "ambiguous")
    return True
