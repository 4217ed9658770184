"""`load_tasks`: from any source of tasks, such as a table, JSON or plain lines, to `Tasks`."""

import csv
import io
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, Literal, TypedDict
from zipfile import BadZipFile, ZipFile

from ...client import default_client
from ...errors import InputError
from ...text.files import user_path
from ..measure.results import VERSION_KEY, Sweep
from .columns import HEADER_WITHIN, Columns, Record, Row
from .dataset import Task, Tasks
from .disk import MAX_BYTES, check_size, optional_module, parse_json, read_bytes, read_text, unguard
from .dsh_logs import is_log, read_logs

# A DataFrame is an iterable too.
TaskSource = str | os.PathLike[str] | Iterable[Any] | None

_SAMPLES = Path(__file__).with_name("samples.tsv")


class LoadOptions(TypedDict, total=False):
    """The options of `load_tasks`, which every function that reads tasks passes on to it."""

    text: str | None
    label: str | Literal[False] | None
    answer: str | Literal[False] | None
    labels: Mapping[Any, str] | None
    encoding: str | None
    sheet: str | None


def load_tasks(
    source: TaskSource = None,
    *,
    text: str | None = None,
    label: str | Literal[False] | None = None,
    answer: str | Literal[False] | None = None,
    labels: Mapping[Any, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Tasks:
    """Read tasks, each with `.text`, and with `.label` and `.answer` where the source has them.

    `source` is a list, a DataFrame, a file (.csv, .tsv, .xlsx, .json, .jsonl, .txt), a DSH session log
    or a folder of them, a saved sweep, or "log" for your own calls. None gives the model-labelled samples.

    `text`, `label` and `answer` name columns whose names are not the usual ones; False ignores a column.
    `labels` maps your own spellings to levels, as in `{1: "low", 2: "high", 3: "max"}`.
    """
    columns = Columns(text, label, answer, labels or {})
    if isinstance(source, Tasks):
        tasks = source
    elif source is None:
        tasks = Tasks(_read_file(_SAMPLES, columns, "utf-8", None), "the model-labelled samples")
    elif isinstance(source, str) and source == "log":
        tasks = Tasks(_read_call_log(), "your call log")
    elif isinstance(source, str | os.PathLike):
        tasks = _read_file(user_path(source), columns, encoding, sheet)
    else:
        tasks = Tasks(_read_object(source, columns))
    if not tasks:
        raise InputError(
            "no-tasks", f"There are no tasks in {tasks.name or 'that source'}.", "Give at least one."
        )
    return tasks


def _read_file(path: Path, columns: Columns, encoding: str | None, sheet: str | None) -> Tasks:
    suffix = path.suffix.lower()
    if os.path.isdir(path) or is_log(path):  # noqa: PTH112 (Path.is_dir raises on a long name)
        tasks = read_logs(path)
    elif suffix in (".xlsx", ".xlsm"):
        tasks = read_workbook(path, columns, sheet)
    elif suffix == ".json":
        content = parse_json(read_text(path, encoding), path)
        if isinstance(content, dict) and VERSION_KEY in content:
            return Sweep.from_saved(content, path)
        content = content if isinstance(content, list | dict) else [content]
        tasks = columns.from_records(records_of(content, path.name, columns))
    elif suffix in (".csv", ".tsv"):
        tasks = read_delimited(read_text(path, encoding), path, columns)
    elif suffix in (".jsonl", ".ndjson"):
        tasks = read_json_lines(read_text(path, encoding), path, columns)
    elif suffix in (".txt", ""):
        tasks = read_plain(read_text(path, encoding), path, columns)
    else:
        raise InputError(
            "unknown-format",
            f"Cannot read tasks from {path.name}.",
            "Use .csv, .tsv, .xlsx, .json, .jsonl or .txt.",
        )
    return Tasks(tasks, path.name)


def _read_call_log() -> Iterable[Task]:
    """Each distinct request, unlabelled: its logged level is only what a router or a flag chose."""
    store = default_client().session().store
    if store is None:
        raise InputError(
            "not-found", "There is no call log while `store` is False.", "Turn it on, or name a task file."
        )
    return dict.fromkeys(
        Task(call.todo or call.prompt, parent=call.prompt if call.todo else None, errors=call.errors)
        for call in store.calls()
        if call.prompt.strip()
    )


def _read_object(source: Any, columns: Columns) -> list[Task]:
    if hasattr(source, "columns"):  # a pandas or Polars DataFrame
        rows = source.iter_rows() if hasattr(source, "iter_rows") else source.itertuples(False, None)
        numbered = ((f"The DataFrame, row {number}", row) for number, row in enumerate(rows))
        return columns.from_rows([("The DataFrame", list(source.columns)), *numbered])
    if not isinstance(source, Iterable):
        raise InputError(
            "bad-value",
            f"Cannot read tasks from {type(source).__name__}.",
            "Give a list, a DataFrame or a path.",
        )
    return columns.from_records(records_of(source, "The list", columns))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    # `splitlines` also breaks at U+2028, which a prompt may hold.
    return ((number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip())


def read_plain(text: str, path: Path, columns: Columns) -> list[Task]:
    """A task on each line, unless this is the tab-separated .txt that Excel saves."""
    if _header_likeness(text, "\t", columns)[1]:
        return read_delimited(text, path, columns)
    return columns.from_records((f"{path.name}, line {number}", line) for number, line in _lines(text))


def read_json_lines(text: str, path: Path, columns: Columns) -> list[Task]:
    return columns.from_records(
        (f"{path.name}, line {number}", parse_json(line.rstrip(), path, number))
        for number, line in _lines(text)
    )


def records_of(content: Any, name: str, columns: Columns) -> Iterator[Record]:
    """The items of a list, of a dict of columns, of a dict around one list, or a single task."""
    if isinstance(content, Mapping):
        lists = [value for value in content.values() if isinstance(value, list)]
        place = columns.find(content).get("text")
        texts = None if place is None else list(content.values())[place]
        if len(lists) == 1 and not isinstance(texts, str):
            content = lists[0]
        elif isinstance(texts, Mapping):  # as DataFrame.to_json writes it
            indexed = {key: cells for key, cells in content.items() if isinstance(cells, Mapping)}
            content = [{key: cells.get(row) for key, cells in indexed.items()} for row in texts]
        elif isinstance(texts, list | tuple):
            table = {key: cells for key, cells in content.items() if isinstance(cells, list | tuple)}
            content = [dict(zip(table, row, strict=True)) for row in zip_longest(*table.values())]
        else:
            content = [content]
    return ((f"{name}, item {number}", record) for number, record in enumerate(content, 1))


def read_delimited(text: str, path: Path, columns: Columns) -> list[Task]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    usual = "," if path.suffix.lower() == ".csv" else "\t"
    delimiter = max(usual + ",;\t|", key=lambda candidate: _header_likeness(text, candidate, columns))
    quoted = delimiter != "\t" or _is_quoted(text)
    return columns.from_rows(_rows(text, path, delimiter, quoted))


def _reader(text: str, delimiter: str, **options: Any) -> Any:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != "\t", **options
    )


def _header_likeness(text: str, delimiter: str, columns: Columns) -> tuple[int, bool]:
    rows = islice(filter(any, _reader(text[:100_000], delimiter)), HEADER_WITHIN)
    return max(map(columns.likeness, rows), default=(0, False))


def _is_quoted(text: str) -> bool:
    """Spreadsheets quote tab-separated cells. Scripts do not, and then a quotation mark is just text."""
    try:
        return all(row is not None for row in _reader(text, "\t", strict=True))
    except csv.Error:
        return False


def _rows(text: str, path: Path, delimiter: str, quoted: bool) -> Iterator[Row]:
    reader = _reader(text, delimiter, strict=True, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)
    line = 1
    try:
        for cells in reader:
            yield f"{path.name}, line {line}", [unguard(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            "bad-file", f"{path.name}, line {line}: {error}.", "Check its quotation marks."
        ) from None


def read_workbook(path: Path, columns: Columns, sheet: str | None) -> list[Task]:
    """The named sheet, or else the one with the likeliest header."""
    openpyxl = optional_module("openpyxl", path)
    data = io.BytesIO(read_bytes(path))
    try:
        with ZipFile(data) as archive:
            check_size(sum(part.file_size for part in archive.infolist()), path)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles, which we skip
            book = openpyxl.load_workbook(data, read_only=True, data_only=True)
            sheets = {page.title: _cells(page) for page in book.worksheets if sheet in (None, page.title)}
    except InputError:
        raise
    except (BadZipFile, LookupError, ValueError, SyntaxError, OSError):
        raise InputError(
            "bad-file", f"{path.name} is not an Excel workbook.", "Save it again as .xlsx or .csv."
        ) from None
    if not sheets:
        raise InputError(
            "not-found", f"{path.name} has no sheet {sheet!r}.", f"Use one of: {', '.join(book.sheetnames)}."
        )

    def likeness(title: str) -> int:
        rows = islice(filter(any, sheets[title]), HEADER_WITHIN)
        return max((columns.likeness(row)[0] for row in rows), default=-1)

    title = max(sheets, key=likeness)
    width = max(map(len, sheets[title]), default=0)
    return columns.from_rows(
        (f"{path.name}, sheet {title}, row {number}", [*row, *[None] * (width - len(row))])
        for number, row in enumerate(sheets[title], 1)
    )


def _cells(page: Any) -> list[tuple[object, ...]]:
    page.reset_dimensions()  # some programs record a wrong size
    return list(page.iter_rows(values_only=True))
