"""`load_tasks`: from any source of tasks to `Tasks`."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ..chat.session import Session
from ..chat.store import Call
from ..client import default_client
from ..errors import InputError
from ..files.disk import format_of, parse_json, read_text
from ..text.files import user_path
from ..text.language import tr, tr_noop
from .sweeps import VERSION_KEY, Sweep
from .tasks.columns import LoadOptions as LoadOptions
from .tasks.columns import check_options
from .tasks.dataset import Task, Tasks
from .tasks.dsh_logs import is_log, read_logs
from .tasks.formats import read_file
from .tasks.rows import read_rows
from .tasks.tables import read_object

# A DataFrame and a Hugging Face dataset are iterables too.
TaskSource = str | os.PathLike[str] | Iterable[Any] | None

BATCHES = ("batch", "label", "sweep")
_SAMPLES = Path(__file__).parent / "tasks" / "samples.tsv"


def load_tasks(
    source: TaskSource = None,
    *,
    text: str | None = None,
    label: str | Literal[False] | None = None,
    answer: str | Literal[False] | None = None,
    choices: str | Literal[False] | None = None,
    labels: Mapping[Any, str] | None = None,
    index_from: Literal[0, 1] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    split: str | None = None,
) -> Tasks:
    r"""Read tasks, each with `.text` and `.row`, and with `.label` and `.answer` where the source has them.

    `source` is a list, a DataFrame, a Hugging Face dataset, a file (.csv, .tsv, .xlsx, .json, .jsonl,
    .parquet, .txt, also as .gz), a DSH session log or a folder of them, a saved sweep, or "log" for your
    own calls. None gives the model-labelled samples. The result shows which columns were used.

    text          a column, or a template such as "{passage}\n{question}"
    label, answer, choices    a column whose name is not a usual one; False ignores the column
    labels        your own spellings of the levels, as in `{1: "low", 2: "high", 3: "max"}`
    index_from    0 or 1, where answers are the numbers of options
    sheet, split  the part of a workbook or of a `DatasetDict` to read

    >>> tasks = dsh.load_tasks([{"question": "Which is prime?", "choices": [4, 7], "answer": 1}])
    >>> tasks[0].text, tasks[0].answer
    ('Which is prime?\n\nA. 4\nB. 7', 'B')
    """
    options = LoadOptions(
        text=text,
        label=label,
        answer=answer,
        choices=choices,
        labels=labels,
        index_from=index_from,
        encoding=encoding,
        sheet=sheet,
        split=split,
    )
    check_options(options)
    if isinstance(source, Tasks):
        tasks = source
        if given := [name for name, value in options.items() if value is not None]:
            cause = tr("These tasks are already loaded, so {option}= cannot change them.", option=given[0])
            next_step = tr("Leave it out, or give the file or table that they came from.")
            raise InputError("bad-value", cause, next_step)
    elif source is None:
        samples, _ = read_rows(read_file(_SAMPLES, options | {"encoding": "utf-8"}))
        tasks = Tasks(samples, partial(tr, tr_noop("the model-labelled samples")))
    elif isinstance(source, str) and source == "log":
        tasks = Tasks(_read_call_log(), partial(tr, tr_noop("your call log")))
    elif isinstance(source, str | os.PathLike):
        tasks = _read_path(user_path(source), options)
    else:
        found, reading = read_rows(read_object(source, options))
        tasks = Tasks(found, reading=reading)
    if not tasks:
        name = tasks.name
        cause = tr("There are no tasks in {name}.", name=name) if name else tr("There are no tasks.")
        raise InputError("no-tasks", cause, tr("Give at least one."))
    return tasks


def _read_path(path: Path, options: LoadOptions) -> Tasks:
    if os.path.isdir(path) or is_log(path):  # noqa: PTH112 (Path.is_dir raises on a long name)
        return Tasks(read_logs(path), path.name)
    text = read_text(path, options.get("encoding")) if format_of(path) == ".json" else ""
    if f'"{VERSION_KEY}":' in text:
        return Sweep.from_saved(parse_json(text, path), path)
    found, reading = read_rows(read_file(path, options))
    return Tasks(found, path.name, reading, path.resolve())


def logged_calls(session: Session) -> list[Call]:
    """The calls that had a prompt, oldest first."""
    if session.store is None:
        cause = tr("There is no call log while `store` is False.")
        raise InputError("not-found", cause, tr("Turn it on, or name a task file."))
    return [call for call in session.store.calls() if call.prompt.strip()]


def _read_call_log() -> Iterable[Task]:
    """Each distinct request, unlabelled: its logged level is only what a router or a flag chose."""
    return dict.fromkeys(
        Task(
            call.todo or call.prompt,
            parent=call.prompt if call.todo else None,
            errors=call.errors,
            system=call.system,
        )
        for call in logged_calls(default_client().session())
        if call.origin not in BATCHES
    )
