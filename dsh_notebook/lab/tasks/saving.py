"""Saving tasks: every column of their source, and their labels, in a file of their own."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...files.content import Formatted
from ...files.delimited import write_delimited
from ...files.disk import json_bytes, open_zip, read_bytes, reading, write_bytes
from ...files.workbooks import new_workbook
from ...text.language import tr
from .columns import OWN_PREFIX, cell_text, role_of
from .formats import read_file
from .labels import LABELS
from .rows import read_rows
from .tables import read_object
from .task import Task

_FIELDS = ("text", "answer", "parent", "errors")
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+(?:e-\d+)?|e-\d+)?")


def save_tasks(tasks: Sequence[Task], path: Path, *, is_source: bool, overwrite: bool) -> None:
    content = _file(tasks, path)
    if path.is_file() and (is_source or path.suffix.lower() == ".xlsx") and not _was_saved_by_us(path):
        next_step = tr("Choose another name, such as {name}.", name=f"{path.stem}-labelled{path.suffix}")
        raise InputError(
            "exists", tr("Saving over {file} could lose a part of it.", file=path.name), next_step
        )
    write_bytes(path, content, overwrite=overwrite)


def _was_saved_by_us(path: Path) -> bool:
    """Whether saving its tasks would give the same file, which then has nothing else to lose."""

    def timeless(content: bytes) -> object:
        if path.suffix.lower() != ".xlsx":
            return content
        archive = open_zip(content, path.name)
        return {name: archive.read(name) for name in archive.namelist() if name != "docProps/core.xml"}

    with suppress(InputError), reading(path.name):
        return timeless(_file(read_rows(read_file(path, {}))[0], path)) == timeless(read_bytes(path))
    return False


def _file(tasks: Sequence[Task], path: Path) -> bytes:
    ending = path.suffix.lower()
    records = _records(tasks, as_cells=ending not in (".json", ".jsonl"))
    rows = [list(records[0] if records else ["text"]), *(list(record.values()) for record in records)]
    match ending:
        case ".json":
            return json_bytes(records)
        case ".jsonl":
            return b"".join(map(json_bytes, records))
        case ".csv" | ".tsv":
            return write_delimited(rows, "," if ending == ".csv" else "\t")
        case ".xlsx":
            with reading(path.name):
                return new_workbook(rows)
    raise InputError(
        "unknown-format",
        tr("Cannot save tasks as {file}.", file=path.name),
        tr("Use .csv, .tsv, .xlsx, .json or .jsonl."),
    )


def _records(tasks: Sequence[Task], *, as_cells: bool) -> list[dict[str, Any]]:
    """The source's columns with the labels. If those alone would not read back, also the text and answer."""
    fields = [name for name in _FIELDS if any(getattr(task, name) for task in tasks)]
    sources = [task.row or {name: task.cells[name] for name in fields} for task in tasks]
    names = list(dict.fromkeys(name for source in sources for name in source))
    # A column of the user's own ratings, or of answers, is kept as it is.
    is_free = all(name == "label" for name in names if role_of(name) == "label") and all(
        cell_text(source.get("label")) in ("", *LABELS) for source in sources
    )

    def with_columns(own: dict[str, str]) -> list[dict[str, Any]]:
        records = [
            {name: source.get(name) for name in names} | {name: task.cells[own[name]] for name in own}
            for task, source in zip(tasks, sources, strict=True)
        ]
        if as_cells:
            return [{name: _as_cell(name, value) for name, value in each.items()} for each in records]
        return records

    records = with_columns({"label" if is_free else f"{OWN_PREFIX}label": "label"})
    with suppress(InputError):
        if read_rows(read_object(records, {}))[0] == list(tasks):
            return records
    return with_columns({OWN_PREFIX + name: name for name in (*fields, "label")})


def _as_cell(name: str, value: Any) -> object:
    """Numbers go as numbers, also those read from a CSV, since Excel's sums skip text."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | dict):
        return json_bytes(value).decode().rstrip()
    text = value if isinstance(value, str) else cell_text(value)
    if role_of(name) != "text" and not isinstance(value, Formatted) and (found := _NUMBER.fullmatch(text)):
        number = float(text) if found[1] else int(text)
        if f"{number:.15g}" == text or not isinstance(value, str):  # 007 and 1.50 would change.
            return number
    return value if isinstance(value, bool) else text or None
