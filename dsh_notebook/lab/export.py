"""Writing a table of tasks so that a spreadsheet shows its text and runs none of it."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..text.plain import visible
from .files import json_bytes, optional_module, write_bytes

Rows = Sequence[Sequence[object]]

_FORMULA = re.compile(r"'*[=+\-@]")
_XLSX_CELL_LIMIT = 32_767


def guard(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def write_table(path: Path, header: Sequence[str], rows: Rows, *, overwrite: bool) -> None:
    records = (dict(zip(header, row, strict=True)) for row in rows)
    match path.suffix.lower():
        case ".csv":
            data = _delimited([header, *rows], ",")
        case ".tsv":
            data = _delimited([header, *rows], "\t")
        case ".xlsx":
            data = _workbook([header, *rows], path)
        case ".json":
            data = json_bytes(list(records))
        case ".jsonl":
            data = b"".join(map(json_bytes, records))
        case _:
            raise InputError(
                "bad-value", f"Cannot save tasks as {path.name}.", "Use .csv, .tsv, .xlsx, .json or .jsonl."
            )
    write_bytes(path, data, overwrite=overwrite)


def _delimited(rows: Rows, delimiter: str) -> bytes:
    text = io.StringIO()
    # Quoted throughout: where Excel splits at semicolons, a bare "a;=b" would start a formula.
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writerows([guard(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the mark to read UTF-8


def _workbook(rows: Rows, path: Path) -> bytes:
    book = optional_module("openpyxl", path).Workbook()
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            cell = book.active.cell(number, column)
            if not isinstance(value, str):
                cell.value = value
            elif len(text := visible(value)) <= _XLSX_CELL_LIMIT:
                cell.value, cell.data_type = text, "s"
            else:
                raise InputError(
                    "bad-value", f"Task {number - 1} is too long for an Excel cell.", "Save as .jsonl."
                )
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()
