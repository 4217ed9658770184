"""Task files as tables: Excel, Parquet, JSON, CSV, TSV and plain lines."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...text.language import listed, tr
from ...text.plain import did_you_mean
from .columns import LoadOptions, cell_text, header_likeness
from .disk import (
    MAX_BYTES,
    check_size,
    format_of,
    optional_module,
    parse_json,
    read_bytes,
    read_text,
    unguard,
)
from .tables import (
    HEADER_WITHIN,
    ITEM,
    LINE,
    ROW,
    SHEET_ROW,
    Table,
    chosen_split,
    find_header,
    names_by_shape,
    records_of,
)
from .workbooks import Sheet, read_sheets


def read_file(path: Path, options: LoadOptions) -> Table:
    match format_of(path):
        case ".xlsx" | ".xlsm":
            return _read_workbook(path, options)
        case ".parquet":
            return _read_parquet(path)
        case ".json" | ".jsonl" | ".ndjson":
            return read_json(parse_document(path, options), path, options)
        case ".csv" | ".tsv":
            return _read_delimited(read_text(path, options.get("encoding")), path, options)
        case ".txt" | "":
            return _read_plain(read_text(path, options.get("encoding")), path, options)
    raise InputError(
        "unknown-format",
        tr("Cannot read tasks from {source}.", source=path.name),
        tr("Use .csv, .tsv, .xlsx, .json, .jsonl, .parquet or .txt."),
    )


class JsonLines(dict[int, Any]):
    """The values of a JSON Lines file, by line number."""


def parse_document(path: Path, options: LoadOptions) -> Any:
    """One JSON value, or `JsonLines`. Published files do not always have the suffix of the one they hold."""
    text = read_text(path, options.get("encoding"))
    text = re.sub(r"\A```\w*|```\s*\Z", "", text)  # Copied from a chat.
    if format_of(path) == ".json":
        is_whole = not re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text)
    else:
        is_whole = bool(re.match(r"\s*\[\s*\n", text))
    if is_whole:
        return parse_json(text, path)
    return JsonLines((number, parse_json(line.rstrip(), path, number)) for number, line in _lines(text))


def json_records(document: Any, options: LoadOptions) -> Iterable[tuple[int, Any]]:
    if isinstance(document, JsonLines):
        return document.items()
    return enumerate(records_of(chosen_split(document, options), options), 1)


def read_json(document: Any, path: Path, options: LoadOptions) -> Table:
    table = Table(path.name, LINE if isinstance(document, JsonLines) else ITEM)
    table.add_records(json_records(document, options))
    return table


def _lines(text: str) -> Iterator[tuple[int, str]]:
    # `splitlines` also breaks at U+2028, which a prompt may hold.
    return ((number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip())


def _read_parquet(path: Path) -> Table:
    parquet, arrow = optional_module("pyarrow.parquet", path), optional_module("pyarrow", path)
    table, size = Table(path.name, ROW), 0
    try:
        for batch in parquet.ParquetFile(io.BytesIO(read_bytes(path))).iter_batches(256):
            size += batch.nbytes
            check_size(size, path)
            table.add_records(enumerate(batch.to_pylist(), len(table.rows)))
    except (arrow.ArrowException, OSError):
        raise InputError(
            "bad-file",
            tr("{file} is not a whole Parquet file.", file=path.name),
            tr("Download or save it again."),
        ) from None
    return table


def _read_workbook(path: Path, options: LoadOptions) -> Table:
    sheets = read_sheets(path)
    table = Table(path.name, SHEET_ROW, sheets=sheets)
    if (wanted := cell_text(options.get("sheet"))) and wanted not in sheets:
        raise InputError(
            "not-found",
            tr("{file} has no sheet {name}.", file=path.name, name=repr(wanted)),
            did_you_mean(wanted, sheets, tr("Use one of {names}.", names=listed(sheets))),
        )
    titles, table.sheets_left_out = ([wanted], []) if wanted else _sheets_with_tasks(sheets, path, options)
    for title in titles:
        rows = sheets[title].rows
        width = max(map(len, rows), default=0)
        padded = ((number, [*row, *[None] * (width - len(row))]) for number, row in enumerate(rows, 1) if row)
        table.add_grid(padded, options, title)
    return table


def _sheets_with_tasks(
    sheets: dict[str, Sheet], path: Path, options: LoadOptions
) -> tuple[list[str], list[str]]:
    """Every sheet with the likeliest header; and the sheets of notes, which are left out."""
    likeness, names, size = {}, {}, {}
    for title, sheet in sheets.items():
        filled = [(0, row) for row in sheet.rows if any(map(cell_text, row))]
        if filled and not sheet.is_hidden:
            header, start = find_header(filled[:HEADER_WITHIN], options)
            names[title] = {name for name in header.names if not name.startswith("#")}
            size[title] = len(filled) - start
            likeness[title] = header_likeness(list(names[title]), options) if size[title] else (0, False)
    if not names:
        return [], []
    best = max(names, key=lambda title: (likeness[title], size[title]))
    chosen = [title for title in names if names[title] == names[best]]
    others = [title for title in names if title not in chosen]
    for title in others:
        is_notes = likeness[title] < likeness[best] and (size[title] < size[best] or not likeness[title][1])
        if likeness[title][0] and not is_notes:
            raise InputError(
                "ambiguous",
                tr(
                    "{file} has tasks under different headers, on the sheets {first} and {second}.",
                    file=path.name,
                    first=best,
                    second=title,
                ),
                tr("Choose one, as in sheet={name}.", name=repr(best)),
            )
    return chosen, others


def _read_plain(text: str, path: Path, options: LoadOptions) -> Table:
    """A task on each line, unless this is the tab-separated .txt that Excel saves."""
    top = [line.rstrip("\n").split("\t") for _, line in islice(_lines(text), HEADER_WITHIN)]
    known = [header_likeness(cells, options)[0] for cells in top]
    is_even = len(top) > 1 and all(len(cells) == len(top[0]) > 1 for cells in top)
    if top and (max(known) > 1 or (is_even and known[0]) or names_by_shape(top)):
        return _read_delimited(text, path, options)
    table = Table(path.name, LINE)
    table.add_records(_lines(text))
    return table


def _read_delimited(text: str, path: Path, options: LoadOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))

    def likeness(delimiter: str) -> tuple[bool, tuple[int, bool]]:
        rows = csv.reader(
            io.StringIO(text[:1_000_000], newline=""), delimiter=delimiter, skipinitialspace=True
        )
        top = list(islice(filter(any, rows), HEADER_WITHIN)) or [[""]]
        return bool(names_by_shape(top)), max(header_likeness(cells, options) for cells in top)

    delimiter = max(("," if format_of(path) == ".csv" else "\t") + ",;\t|", key=likeness)
    is_quoted = delimiter != "\t" or _is_quoted(text, path)
    table = Table(path.name, LINE)
    table.dialect = {
        "delimiter": delimiter,
        "skipinitialspace": delimiter != "\t",
        "quotechar": '"' if is_quoted else None,
        "quoting": csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
    }
    records = delimited_records(text, path, table.dialect)
    table.add_grid(((number, [unguard(cell) for cell in cells]) for number, cells, _ in records), options)
    return table


def delimited_records(
    text: str, path: Path, dialect: Mapping[str, Any]
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each record's first line number, its cells, and its lines as they are written."""
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, strict=True, **dialect)
    start = 0
    try:
        for cells in reader:
            yield start + 1, cells, lines[start : reader.line_num]
            start = reader.line_num
    except csv.Error as error:
        raise InputError(
            "bad-file",
            tr("{file}, line {line}: {reason}.", file=path.name, line=start + 1, reason=error),
            tr("Check its quotation marks."),
        ) from None


def _is_quoted(text: str, path: Path) -> bool:
    """Spreadsheets quote tab-separated cells. Scripts do not, and then a quotation mark is just text."""
    try:
        records = list(delimited_records(text, path, {"delimiter": "\t"}))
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
            raise InputError(
                "ambiguous",
                tr(
                    "{file}, line {line}: a quotation mark joins several lines into one task.",
                    file=path.name,
                    line=number,
                ),
                tr("Remove the mark, or if they are one task, put the header in quotation marks too."),
            )
    return True
