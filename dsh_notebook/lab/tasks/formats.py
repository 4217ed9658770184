"""Task files as tables: Excel, Parquet, JSON, CSV, TSV and plain lines."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...files.content import Rows
from ...files.delimited import HEADER_WITHIN, read_delimited
from ...files.disk import format_of, parse_json, read_bytes, read_parquet, read_text, reading
from ...files.workbooks import WORKBOOK_ENDINGS, Sheet, open_workbook
from ...text.language import listed, tr, tr_noop
from ...text.plain import did_you_mean
from .columns import LoadOptions, cell_text, header_likeness
from .tables import ITEM, LINE, ROW, SHEET_ROW, Table, chosen_split, find_header, names_by_shape, records_of

_MOST_CELLS = 20_000_000


def read_file(path: Path, options: LoadOptions) -> Table:
    match format_of(path):
        case ending if ending in WORKBOOK_ENDINGS:
            return _read_workbook(path, options)
        case ".parquet":
            with reading(path.name):
                batches = read_parquet(read_bytes(path), path.name).to_batches()
            table = Table(path.name, ROW)
            table.add_records(enumerate(record for batch in batches for record in batch.to_pylist()))
            return table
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


def read_json(document: Any, path: Path, options: LoadOptions) -> Table:
    table = Table(path.name, LINE if isinstance(document, JsonLines) else ITEM)
    if isinstance(document, JsonLines):
        table.add_records(document.items())
    else:
        table.add_records(enumerate(records_of(chosen_split(document, options), options), 1))
    return table


def _lines(text: str) -> Iterator[tuple[int, str]]:
    # `splitlines` also breaks at U+2028, which a prompt may hold.
    return ((number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip())


def _read_workbook(path: Path, options: LoadOptions) -> Table:
    with reading(path.name):
        book = open_workbook(read_bytes(path), path.name)
        if (wanted := cell_text(options.get("sheet"))) and wanted not in book.sheets:
            raise InputError(
                "not-found",
                tr("{file} has no sheet {name}.", file=path.name, name=repr(wanted)),
                did_you_mean(wanted, book.sheets, tr("Use one of {names}.", names=listed(book.sheets))),
            )
        titles = [wanted] if wanted else [title for title in book.sheets if title not in book.hidden]
        sheets = {title: book.sheets[title](_MOST_CELLS) for title in titles}
    table = Table(path.name, SHEET_ROW, left_out=book.left_out)
    if not wanted:
        titles, table.sheets_left_out = _sheets_with_tasks(sheets, path, options)
        table.left_out[tr_noop("hidden sheets")] = len(book.hidden)
    for title in titles:
        sheet = sheets[title]
        width = max(map(len, sheet.rows.values()), default=0)
        if not sheet.is_whole or width * len(sheet.rows) > _MOST_CELLS:
            cause = tr("{file} has a sheet of more than {n:,} cells.", file=path.name, n=_MOST_CELLS)
            raise InputError("too-large", cause, tr("Use a part of it."))
        rows = {number: row + [None] * (width - len(row)) for number, row in sheet.rows.items()}
        # A value merged down a column belongs to each row. One merged across is a title, and stays single.
        for place, covered in sheet.merged:
            for number in filter(rows.__contains__, covered) if covered[0] in rows and place < width else ():
                rows[number][place] = rows[covered[0]][place]
        table.add_grid(rows.items(), options, title)
        table.left_out += sheet.left_out
    return table


def _sheets_with_tasks(
    sheets: dict[str, Sheet], path: Path, options: LoadOptions
) -> tuple[list[str], list[str]]:
    """Every sheet with the likeliest header; and the sheets of notes, which are left out."""
    likeness, names, size = {}, {}, {}
    for title, sheet in sheets.items():
        if sheet.rows:
            header, start = find_header(list(islice(sheet.rows.items(), HEADER_WITHIN)), options)
            names[title] = {name for name in header.names if not name.startswith("#")}
            size[title] = len(sheet.rows) - start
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
    def likeness(top: Rows) -> tuple[bool, tuple[int, bool]]:
        return bool(names_by_shape(top)), max(header_likeness(cells, options) for cells in top)

    table, usual = Table(path.name, LINE), "," if format_of(path) == ".csv" else "\t"
    table.add_grid(read_delimited(text, path.name, usual, likeness).items(), options)
    return table
