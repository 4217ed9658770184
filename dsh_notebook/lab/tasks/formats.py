"""Task files as tables: Excel, Parquet, JSON, CSV, TSV and plain lines."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ...files.content import Rows
from ...files.delimited import HEADER_WITHIN, read_delimited
from ...files.disk import format_of, parse_json, read_bytes, read_parquet, read_text, reading
from ...files.workbooks import WORKBOOK_ENDINGS, Sheet, open_workbook
from ...text.language import listed, tr, tr_noop
from ...text.plain import did_you_mean
from .columns import LoadOptions, cell_text, header_likeness
from .tables import (
    ITEM,
    ROW,
    Table,
    as_in,
    chosen_split,
    find_header,
    names_by_shape,
    records_of,
    unknown_source,
)

_MOST_CELLS = 20_000_000


def read_file(path: Path, options: LoadOptions) -> Table:
    table, ending = Table(path.name, options), format_of(path)
    if ending in WORKBOOK_ENDINGS:
        _add_workbook(table, read_bytes(path))
    elif ending == ".parquet":
        with reading(path.name):
            batches = read_parquet(read_bytes(path), path.name).to_batches()
        table.place = ROW
        table.add_records(enumerate(record for batch in batches for record in batch.to_pylist()))
    elif ending in (".json", ".jsonl", ".ndjson"):
        _add_json(table, read_text(path, options.get("encoding")), path)
    elif ending in (".csv", ".tsv", ".txt", ""):
        _add_text(table, read_text(path, options.get("encoding")), ending)
    else:
        raise unknown_source(path.name)
    return table


def _add_json(table: Table, text: str, path: Path) -> None:
    """One JSON value, or one on each line. A published file's suffix does not always say which."""
    text = re.sub(r"\A```\w*|```\s*\Z", "", text)  # Copied from a chat.
    is_lines = re.match(r"\s*\{[^\n]*\}\s*\n\s*\{" if format_of(path) == ".json" else r"(?!\s*\[\s*\n)", text)
    if is_lines:
        table.add_records((number, parse_json(line.rstrip(), path, number)) for number, line in _lines(text))
    else:
        table.place, document = ITEM, chosen_split(parse_json(text, path), table.options)
        table.add_records(enumerate(records_of(document, table.options), 1))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    # `splitlines` also breaks at U+2028, which a prompt may hold.
    return ((number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip())


def _add_text(table: Table, text: str, ending: str) -> None:
    """A table, or in a .txt a task on each line, unless Excel saved it with tabs."""

    def likeness(top: Rows) -> tuple[bool, tuple[int, bool]]:
        return bool(names_by_shape(top)), max(header_likeness(cells, table.options) for cells in top)

    top = [line.rstrip("\n").split("\t") for _, line in islice(_lines(text), HEADER_WITHIN)] or [[]]
    known = [header_likeness(cells, table.options)[0] for cells in top]
    is_even = len(top) > 1 and all(len(cells) == len(top[0]) > 1 for cells in top)
    if ending in (".csv", ".tsv") or max(known) > 1 or (is_even and known[0]) or names_by_shape(top):
        usual = "," if ending == ".csv" else "\t"
        table.add_grid(read_delimited(text, table.source, usual, likeness).items())
    else:
        table.add_records(_lines(text))


def _add_workbook(table: Table, content: bytes) -> None:
    with reading(table.source):
        book = open_workbook(content, table.source)
        if (wanted := cell_text(table.options.get("sheet"))) and wanted not in book.sheets:
            usual = tr("Use one of {names}.", names=listed(book.sheets))
            next_step = did_you_mean(wanted, book.sheets, usual)
            raise table.error(tr("no sheet {name}", name=repr(wanted)), next_step, kind="not-found")
        titles = [wanted] if wanted else [title for title in book.sheets if title not in book.hidden]
        sheets = {title: book.sheets[title](_MOST_CELLS) for title in titles}
    table.place, table.left_out = tr_noop("{source}, sheet {sheet}, row {number}"), book.left_out
    table.left_out[tr_noop("hidden sheets")] = 0 if wanted else len(book.hidden)
    sheets = {title: sheet for title, sheet in sheets.items() if sheet.rows}
    for title in _sheets_with_tasks(table, sheets):
        sheet = sheets[title]
        width = max(map(len, sheet.rows.values()))
        if not sheet.is_whole or width * len(sheet.rows) > _MOST_CELLS:
            problem = tr("a sheet of more than {n:,} cells", n=_MOST_CELLS)
            raise table.error(problem, tr("Use a part of it."), kind="too-large")
        rows = {number: row + [None] * (width - len(row)) for number, row in sheet.rows.items()}
        # A value merged down a column belongs to each row. One merged across is a title, and stays single.
        for place, covered in sheet.merged:
            for number in filter(rows.__contains__, covered) if covered[0] in rows and place < width else ():
                rows[number][place] = rows[covered[0]][place]
        table.add_grid(rows.items(), title)
        table.left_out += sheet.left_out


def _sheets_with_tasks(table: Table, sheets: dict[str, Sheet]) -> list[str]:
    """Every sheet with the likeliest header. The others must be notes: less likely, and shorter or narrow."""
    likeness, names, size = {}, {}, {}
    for title, sheet in sheets.items():
        header, start = find_header(list(islice(sheet.rows.values(), HEADER_WITHIN)), table.options)
        names[title] = {name for name in header if not name.startswith("#")}
        size[title] = len(sheet.rows) - start
        likeness[title] = header_likeness(list(names[title]), table.options) if size[title] else (0, False)
    best = max(sheets, key=lambda title: (likeness[title], size[title]), default="")
    table.sheets_left_out = [title for title in sheets if names[title] != names[best]]
    for title in table.sheets_left_out:
        is_notes = likeness[title] < likeness[best] and (size[title] < size[best] or not likeness[title][1])
        if likeness[title][0] and not is_notes:
            problem = tr("the sheets {names} have tasks under different headers", names=listed([best, title]))
            raise table.error(problem, as_in("sheet", best), kind="ambiguous")
    return [title for title in sheets if names[title] == names[best]]
