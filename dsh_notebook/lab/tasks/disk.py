"""Reading and writing whole files, with one-line errors. A saved table never runs as a formula."""

import csv
import io
import json
import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...text.files import decode
from ...text.plain import visible

MAX_BYTES = 200_000_000


def optional_module(name: str, path: Path) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            "missing-package", f"{path.name} needs the {name} package.", f"Run `pip install {name}`."
        ) from None


def check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise InputError(
            "too-large", f"{path.name} holds more than {MAX_BYTES // 10**6} MB.", "Use a part of it."
        )


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size, path)
        return path.read_bytes()
    except OSError as error:
        raise InputError("unreadable", f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def read_text(path: Path, encoding: str | None) -> str:
    data = read_bytes(path)
    try:
        text = data.decode(encoding) if encoding else decode(data)
    except (UnicodeError, LookupError):
        text = None
    if text is None:
        raise InputError(
            "bad-encoding",
            f"{path.name} is not text in {encoding or 'a usual encoding'}.",
            "Name its encoding with encoding=.",
        )
    return text.removeprefix("\ufeff")


def parse_json(text: str | bytes, path: Path, line: int = 1) -> Any:
    """Parse JSON that starts on this line of the file."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", type(error).__name__)
        raise InputError(
            "bad-file", f"{path.name}, line {line}: not valid JSON ({cause}).", "Fix that line."
        ) from None


def write_bytes(path: Path, data: bytes, *, overwrite: bool) -> None:
    try:
        with path.open("wb" if overwrite else "xb") as file:
            file.write(data)
    except FileExistsError:
        raise InputError(
            "exists", f"{path} exists.", "Choose another name, or pass overwrite=True."
        ) from None
    except OSError as error:
        raise InputError(
            "unwritable", f"Cannot write {path}: {error.strerror}.", "Choose another path."
        ) from None


def json_bytes(value: object) -> bytes:
    # Half of a surrogate pair has no UTF-8 form, and its backslash form is also its JSON escape.
    return json.dumps(value, ensure_ascii=False, default=_as_json).encode("utf-8", "backslashreplace") + b"\n"


def _as_json(value: Any) -> object:
    """A task's row may hold whatever a DataFrame does, such as arrays and dates."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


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
                "unknown-format",
                f"Cannot save tasks as {path.name}.",
                "Use .csv, .tsv, .xlsx, .json or .jsonl.",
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
                    "too-large", f"Task {number - 1} is too long for an Excel cell.", "Save as .jsonl."
                )
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()
