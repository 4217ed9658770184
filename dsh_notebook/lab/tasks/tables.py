"""Any source of tasks as a table: rows of named cells, each with the place that it came from."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from ...errors import InputError
from ...files.content import LeftOut
from ...files.delimited import HEADER_WITHIN
from ...text.language import listed, tr, tr_noop
from ...text.plain import one_line
from .choices import LETTERS
from .columns import LoadOptions, cell_text, header_likeness, holds_text, role_of
from .labels import is_spelling, is_step
from .task import Task

MAX_TASKS = 1_000_000
_LONGEST_NAME = 16
_NUMBER = re.compile(r"-?\d[\d,.]*")

LINE = tr_noop("{source}, line {number}")
ROW = tr_noop("{source}, row {number}")
ITEM = tr_noop("{source}, item {number}")


class Row(NamedTuple):
    number: int
    cells: dict[str, Any]
    sheet: str = ""
    task: Task | None = None
    """The task that the cells stand for, if the source was a list of tasks."""


@dataclass
class Table:
    source: str
    options: LoadOptions
    place: str = LINE
    rows: list[Row] = field(default_factory=list)
    sheets_left_out: list[str] = field(default_factory=list)
    left_out: LeftOut = field(default_factory=LeftOut)

    def error(
        self, problem: str, next_step: str, row: Row | None = None, kind: str = "bad-row"
    ) -> InputError:
        """A refusal that names the source, and the row if it is about one."""
        where = tr(self.place, source=self.source, sheet=row.sheet, number=row.number) if row else self.source
        return InputError(kind, tr("{where}: {problem}.", where=where, problem=problem), next_step)

    def add(self, row: Row) -> None:
        if len(self.rows) == MAX_TASKS:
            problem = tr("more than {limit:,} tasks", limit=MAX_TASKS)
            raise self.error(problem, tr("Use a part of it."), kind="too-large")
        self.rows.append(row)

    def add_grid(self, grid: Iterable[tuple[int, Sequence[Any]]], sheet: str = "") -> None:
        """Add numbered rows, whose header is among the first."""
        rows = (row for row in grid if any(map(cell_text, row[1])))
        if not (top := list(islice(rows, HEADER_WITHIN))):
            return
        names, start = find_header([cells for _, cells in top], self.options)
        header = [*map(cell_text, top[start - 1][1])] if start else []
        for number, cells in chain(top[start:], rows):
            row = Row(number, dict(zip_longest(names, cells[: len(names)])), sheet)
            if any(map(cell_text, cells[len(names) :])):
                raise self.error(tr("more cells than the header has"), tr("Put the text in quotes."), row)
            # Joined files repeat the header, and a table copied from a chat ends in a fence.
            is_suspect = cell_text(cells[0]) in (*header[:1], "```")
            if not (is_suspect and [*map(cell_text, cells)] in (header, ["```"])):
                self.add(row)

    def add_records(self, records: Iterable[tuple[int, Any]]) -> None:
        """Add numbered tasks, dicts, strings, conversations, or (text, label, answer) tuples."""
        for number, record in records:
            if isinstance(record, Task):
                cells = record.cells
            elif isinstance(record, Mapping):
                cells = {str(name): value for name, value in record.items()}
            elif isinstance(record, list) and record and all(isinstance(turn, Mapping) for turn in record):
                cells = {"messages": record}
            elif isinstance(record, list | tuple) and len(record) <= 3:
                cells = dict(zip(("text", "label", "answer"), record, strict=False))
            elif isinstance(record, str) or not cell_text(record):
                cells = {"text": record}
            else:
                problem = tr("{value} is not a task", value=one_line(repr(record), 40))
                raise self.error(problem, tr("Give text or a dict."), Row(number, {}))
            if any(map(cell_text, cells.values())):
                self.add(Row(number, cells, task=record if isinstance(record, Task) else None))


def find_header(top: Sequence[Sequence[Any]], options: LoadOptions) -> tuple[list[str], int]:
    """The names of the columns, and how many of these rows stand above the tasks."""
    if names := names_by_shape(top):
        return names, 0
    start = max(range(len(top)), key=lambda index: header_likeness(top[index], options))
    unique: dict[str, None] = {}
    for place, name in enumerate(map(cell_text, top[start]), 1):
        unique[name if name and name not in unique else f"{name} #{place}".strip()] = None
    return list(unique), start + 1


def names_by_shape(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Some tables need no header: MMLU's question, options and letter; a text with its level or number."""
    width, lasts = len(rows[0]), [cell_text(cells[-1]) for cells in rows if cells]
    if any(len(cells) != width for cells in rows):
        return []
    letters = list(LETTERS[: max(width - 2, 0)])
    if len(letters) > 1 and set(lasts) <= set(letters) and list(rows[0][-2:]) != letters[-2:]:
        return ["question", *letters, "answer"]
    if width != 2:
        return []
    if all(map(is_spelling, lasts)):
        return ["text", "label"]
    # Small numbers could be levels, and a short first cell could be a column's name.
    are_answers = all(map(_NUMBER.fullmatch, lasts)) and not all(map(is_step, lasts))
    return ["question", "answer"] if are_answers and len(cell_text(rows[0][0])) > _LONGEST_NAME else []


def read_object(source: Any, options: LoadOptions) -> Table:
    """From a DataFrame, a Hugging Face dataset, a list or a dict."""
    source = chosen_split(source, options)
    if hasattr(source, "column_names"):
        table = Table(tr("the dataset"), options, ROW)
        records = source.to_pylist() if hasattr(source, "to_pylist") else _named_classes(source)
        table.add_records(enumerate(records))
    elif hasattr(source, "columns"):
        table = Table(tr("the DataFrame"), options, ROW)
        rows = source.iter_rows() if hasattr(source, "iter_rows") else source.itertuples(False, None)
        names, top = list(source.columns), list(islice(rows, HEADER_WITHIN))
        has_no_header = top and names == list(range(len(names))) and names_by_shape(top)
        table.add_grid(chain([] if has_no_header else [(-1, names)], enumerate(chain(top, rows))))
    elif isinstance(source, Iterable):
        table = Table(tr("the list"), options, ITEM)
        table.add_records(enumerate(records_of(source, options), 1))
    else:
        raise unknown_source(type(source).__name__)
    return table


def unknown_source(name: str) -> InputError:
    next_step = tr("Use .csv, .tsv, .xlsx, .json, .jsonl, .parquet or .txt, or give a list or a DataFrame.")
    return InputError("unknown-format", tr("Cannot read tasks from {source}.", source=name), next_step)


def _named_classes(dataset: Any) -> Iterator[dict[str, Any]]:
    """A Hugging Face dataset stores a class as its number, and -1 for none."""
    classes = {
        name: kind.names for name, kind in (dataset.features or {}).items() if hasattr(kind, "int2str")
    }
    for record in dataset:
        yield record | {name: dict(enumerate(names)).get(record[name]) for name, names in classes.items()}


def chosen_split(source: Any, options: LoadOptions) -> Any:
    """One part of a `DatasetDict`, or of a dict such as {"train": [...], "test": [...]}."""
    splits = {}
    if isinstance(source, Mapping) and not holds_text(list(map(str, source)), options):
        splits = {str(name): part for name, part in source.items() if _is_split(part)}
    if (wanted := options.get("split")) in splits:
        return splits[wanted]
    if wanted is not None:
        next_step = tr("Use one of {names}.", names=listed(splits)) if splits else tr("Leave split= out.")
        raise InputError("not-found", tr("There is no split called {name}.", name=wanted), next_step)
    if len(splits) > 1:
        usual = "test" if "test" in splits else next(iter(splits))
        cause = tr("There are several splits: {names}.", names=listed(splits))
        raise InputError("ambiguous", cause, as_in("split", usual))
    return next(iter(splits.values()), source)


def as_in(option: str, value: str) -> str:
    return tr("Choose one, as in {option}={value}.", option=option, value=repr(value))


def _is_split(part: Any) -> bool:
    is_records = isinstance(part, list) and bool(part) and isinstance(part[0], Mapping)
    return is_records or hasattr(part, "column_names") or hasattr(part, "columns")


def records_of(content: Any, options: LoadOptions) -> Iterable[Any]:
    """The items of a list, of a dict of columns, of a dict around one list, or a single task."""
    if not isinstance(content, Mapping):
        return content if isinstance(content, Iterable) and not isinstance(content, str) else [content]
    column = next((name for name in content if holds_text([str(name)], options)), None)
    texts = content.get(column)
    lists = [value for value in content.values() if isinstance(value, list)]
    if isinstance(texts, str) or role_of(str(column)) == "messages":
        return [content]
    if len(lists) == 1 and not isinstance(texts, Mapping):
        return lists[0]
    if isinstance(texts, Mapping):  # As DataFrame.to_json writes it.
        indexed = {name: cells for name, cells in content.items() if isinstance(cells, Mapping)}
        return [{name: cells.get(row) for name, cells in indexed.items()} for row in texts]
    if isinstance(texts, list | tuple):
        columns = {name: cells for name, cells in content.items() if isinstance(cells, list | tuple)}
        return [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]
    is_by_id = all(isinstance(record, Mapping) for record in content.values())
    return list(content.values()) if is_by_id else [content]
