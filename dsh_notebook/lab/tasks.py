"""`load_tasks`: from any source of tasks to `Tasks`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError
from ..text.files import user_path
from . import dsh_logs, task_files
from .columns import Columns
from .files import parse_json, read_text
from .measured import VERSION_KEY, Sweep
from .task import Task, Tasks

_SAMPLES = Path(__file__).with_name("samples.tsv")
_TEXT_READERS = {
    ".csv": task_files.read_delimited,
    ".tsv": task_files.read_delimited,
    ".jsonl": task_files.read_json_lines,
    ".ndjson": task_files.read_json_lines,
    ".txt": task_files.read_plain,
    "": task_files.read_plain,
}


def load_tasks(
    source: Any = None,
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
            "bad-value", f"There are no tasks in {tasks.name or 'that source'}.", "Give at least one."
        )
    return tasks


def _read_file(path: Path, columns: Columns, encoding: str | None, sheet: str | None) -> Tasks:
    suffix = path.suffix.lower()
    if os.path.isdir(path) or dsh_logs.is_log(path):  # noqa: PTH112 (Path.is_dir raises on a long name)
        tasks = dsh_logs.read_logs(path)
    elif suffix in (".xlsx", ".xlsm"):
        tasks = task_files.read_workbook(path, columns, sheet)
    elif suffix == ".json":
        content = parse_json(read_text(path, encoding), path)
        if isinstance(content, dict) and VERSION_KEY in content:
            return Sweep.from_saved(content, path)
        content = content if isinstance(content, list | dict) else [content]
        tasks = columns.from_records(task_files.records_of(content, path.name, columns))
    elif suffix in _TEXT_READERS:
        tasks = _TEXT_READERS[suffix](read_text(path, encoding), path, columns)
    else:
        raise InputError(
            "unreadable",
            f"Cannot read tasks from {path.name}.",
            "Use .csv, .tsv, .xlsx, .json, .jsonl or .txt.",
        )
    return Tasks(tasks, path.name)


def _read_call_log() -> Iterable[Task]:
    """Each distinct request, unlabelled: its logged level is only what a router or a flag chose."""
    from ..chat.default import default_client

    store = default_client().current_store()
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
            "unreadable",
            f"Cannot read tasks from {type(source).__name__}.",
            "Give a list, a DataFrame or a path.",
        )
    return columns.from_records(task_files.records_of(source, "The list", columns))
