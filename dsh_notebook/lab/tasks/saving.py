"""Saving tasks: as a new table, or as labels written into the table that they came from."""

import csv
import io
import json
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...text.files import encoding_of
from ...text.language import tr
from .choices import option_columns, wrong_answer_columns
from .columns import OWN_LABEL_COLUMN, LoadOptions, cell_text, role_of, with_role
from .disk import guard, json_bytes, read_bytes, read_text, write_bytes
from .formats import JsonLines, delimited_records, json_records, parse_document, read_file
from .labels import Label, scale_of
from .rows import Entry, Task, own_spellings, read_rows
from .tables import Table
from .workbooks import has_formulas, new_workbook, read_sheets, with_cells

_WORKBOOKS = (".xlsx", ".xlsm")
_JSON = (".json", ".jsonl", ".ndjson")
_TABLES = (".csv", ".tsv", ".txt", *_WORKBOOKS, *_JSON)

# The new text of one column, by sheet and row number.
Changes = dict[tuple[str, int], str]


def save_tasks(tasks: Sequence[Task], path: Path, options: LoadOptions | None, *, overwrite: bool) -> None:
    """`options` are those with which the tasks were read from this very file, or else None."""
    data = None
    if overwrite and path.is_file() and path.suffix.lower() in _TABLES:
        data = _with_labels(tasks, path, options)
        if data is None and path.suffix.lower() in _WORKBOOKS:
            _refuse_to_drop_sheets(path)
    write_bytes(path, _new_table(tasks, path) if data is None else data, overwrite=overwrite)


def _refuse_to_drop_sheets(path: Path) -> None:
    try:
        sheets = read_sheets(path)
    except InputError:  # It is no workbook, so there is nothing to lose.
        return
    if len(sheets) > 1:
        raise InputError(
            "exists",
            tr("{file} holds other tasks, and replacing it would drop its sheets.", file=path.name),
            tr("Choose another name."),
        )


def _new_table(tasks: Sequence[Task], path: Path) -> bytes:
    ours = [
        "text",
        "label",
        *(name for name in ("answer", "parent", "errors") if any(getattr(task, name) for task in tasks)),
    ]
    others = _other_columns(list(dict.fromkeys(name for task in tasks for name in task.row)))
    header = ours + others
    rows: list[Sequence[object]] = [
        [*(getattr(task, name) for name in ours), *map(task.row.get, others)] for task in tasks
    ]
    match path.suffix.lower():
        case ".json":
            return json_bytes([dict(zip(header, row, strict=True)) for row in rows])
        case ".jsonl":
            return b"".join(json_bytes(dict(zip(header, row, strict=True))) for row in rows)
        case ".xlsx":
            return new_workbook([header, *([_as_cell(value) for value in row] for row in rows)], path)
        case ".csv" | ".tsv" as suffix:
            text = io.StringIO()
            # Quoted throughout: where Excel splits at semicolons, a bare "a;=b" would start a formula.
            writer = csv.writer(text, delimiter="," if suffix == ".csv" else "\t", quoting=csv.QUOTE_ALL)
            for row in [header, *rows]:
                writer.writerow(guard(cell) if isinstance(cell, str) else cell for cell in map(_as_cell, row))
            return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the mark to read UTF-8.
    raise InputError(
        "unknown-format",
        tr("Cannot save tasks as {file}.", file=path.name),
        tr("Use .csv, .tsv, .xlsx, .json or .jsonl."),
    )


def _other_columns(names: list[str]) -> list[str]:
    """The source's columns, without those that loading would add to the text a second time."""
    names = [name for name in names if not name.startswith("#")]  # These had no name.
    in_text = {*option_columns(names), *wrong_answer_columns(names)}
    return [name for name in names if role_of(name) in (None, "hint", "solution") and name not in in_text]


def _as_cell(value: Any) -> object:
    if isinstance(value, list | dict):
        return json_bytes(value).decode().rstrip()
    if isinstance(value, str):
        return value
    return (value if isinstance(value, int | float) else cell_text(value)) if cell_text(value) else None


def _with_labels(tasks: Sequence[Task], path: Path, options: LoadOptions | None) -> bytes | None:
    """The file with these tasks' labels and no other change, or None if it holds other tasks."""
    is_source, options = options is not None, options or {}
    try:
        table = read_file(path, options)
        entries, _ = read_rows(table, options)
    except InputError:
        if is_source:
            raise
        return None
    labels = _labels_in_file_order(tasks, entries)
    if labels is None and is_source:
        raise InputError(
            "changed",
            tr("Tasks in {file} have changed since they were read.", file=path.name),
            tr("Save under another name."),
        )
    if labels is None or not (is_source or len(entries) == len(tasks)):
        return None
    if labels == [entry.label for entry in entries]:
        return read_bytes(path)
    column, changes = _changes(entries, labels, table, path, options)
    if table.sheets:
        return _changed_workbook(table, path, column, changes)
    if table.dialect:
        return _changed_lines(table, path, options, column, changes)
    return _changed_json(path, options, column, changes) if path.suffix.lower() in _JSON else None


def _labels_in_file_order(tasks: Sequence[Task], entries: Sequence[Entry]) -> list[Label | None] | None:
    """Tasks are found by what they say, as rows may have been sorted or added. None if one is missing."""

    def identity(task: Task | Entry) -> tuple[object, ...]:
        return task.text, task.parent, task.answer, task.errors

    waiting: dict[tuple[object, ...], deque[Label | None]] = defaultdict(deque)
    for task in tasks:
        waiting[identity(task)].append(task.label)
    labels = [queue.popleft() if (queue := waiting[identity(entry)]) else entry.label for entry in entries]
    return None if any(waiting.values()) else labels


def _changes(
    entries: Sequence[Entry], labels: Sequence[Label | None], table: Table, path: Path, options: LoadOptions
) -> tuple[str, Changes]:
    """The column to write and its new cells: in the file's own words, if they then read back right."""
    pairs = list(zip(entries, labels, strict=True))
    columns = {entry.layout.label for entry in entries} - {None}
    column = columns.pop() if len(columns) == 1 else None
    if column and _is_editable(column, table, path):
        spelling = {entry.label: entry.word for entry in entries} | {None: ""}
        words = [
            entry.word if label == entry.label else spelling.get(label, label or "") for entry, label in pairs
        ]
        scale = scale_of(words, own_spellings(options))
        if [scale.get(word, "unknown") for word in words] == list(labels):
            changed = (
                (entry, word) for entry, word in zip(entries, words, strict=True) if word != entry.word
            )
            return column, {(entry.row.sheet, entry.row.number): word for entry, word in changed}
    is_taken = column or with_role("label", {name for entry in entries for name in entry.row.cells})
    changes: Changes = {(entry.row.sheet, entry.row.number): label or "" for entry, label in pairs}
    return OWN_LABEL_COLUMN if is_taken else "label", changes


def _is_editable(column: str, table: Table, path: Path) -> bool:
    """A merged cell serves several tasks, and a formula is the user's work."""
    for title, header in table.headers.items():
        sheet, place = table.sheets.get(title), header.names.index(column)
        if sheet and (place in sheet.merged or has_formulas(path, sheet, place)):
            return False
    return True


def _changed_workbook(table: Table, path: Path, column: str, changes: Changes) -> bytes:
    edits = {}
    for title, header in table.headers.items():
        texts = {number: text for (sheet, number), text in changes.items() if sheet == title}
        if column not in header.names:
            if header.number is None:
                raise InputError(
                    "no-column",
                    tr("{file} has no header under which to put labels.", file=path.name),
                    tr("Save under another name."),
                )
            texts[header.number] = column
        edits[table.sheets[title].part] = ([*header.names, column].index(column), texts)
    return with_cells(path, edits)


def _changed_lines(table: Table, path: Path, options: LoadOptions, column: str, changes: Changes) -> bytes:
    header = table.headers[""]
    place, is_new = [*header.names, column].index(column), column not in header.names
    old = read_text(path, options.get("encoding"))
    written = []

    def line(cells: list[str], ending: str) -> str:
        text = io.StringIO()
        dialect = {**table.dialect, "skipinitialspace": False, "lineterminator": "\r\n"}
        if old.startswith('"') and dialect["quotechar"]:
            dialect["quoting"] = csv.QUOTE_ALL
        csv.writer(text, **dialect).writerow(cells)
        return text.getvalue().removesuffix("\r\n") + ending

    if is_new and header.number is None:
        written.append(line([*header.names, column], "\r\n" if "\r\n" in old else "\n"))
    records = list(delimited_records(old, path, table.dialect))
    titles = next((list(cells) for number, cells, _ in records if number == header.number), None)
    for number, cells, lines in records:
        text = column if is_new and cells == titles else changes.get(("", number))
        if text is None:
            written += lines
        else:
            cells += [""] * (place + 1 - len(cells))
            cells[place] = text
            written.append(line(cells, lines[-1][len(lines[-1].rstrip("\r\n")) :]))
    return _encoded("".join(written), path, options)


def _changed_json(path: Path, options: LoadOptions, column: str, changes: Changes) -> bytes | None:
    """None for JSON whose tasks are not objects, such as a list of strings."""
    document = parse_document(path, options)
    before = json_bytes(document)
    for number, record in json_records(document, options):
        if ("", number) in changes:
            if not isinstance(record, dict):
                return None
            record[column] = changes["", number] or None
    if json_bytes(document) == before:  # The records were copies, made from columns.
        return None
    # What the file held as escapes may have no other form in its encoding.
    old = read_text(path, options.get("encoding"))
    dump = partial(json.dumps, ensure_ascii="\\u" in old)
    if isinstance(document, JsonLines):
        text = "\n".join(map(dump, document.values()))
    else:
        text = dump(document, indent=2 if "\n" in old.strip() else None)
    return _encoded(text + "\n", path, options)


def _encoded(text: str, path: Path, options: LoadOptions) -> bytes:
    """In the file's own encoding, since other programs read it too."""
    old = read_bytes(path)
    encoding = options.get("encoding") or encoding_of(old) or "utf-8"
    has_mark = old.decode(encoding).startswith("\ufeff")
    return (f"\ufeff{text}" if has_mark else text).encode(encoding)
