"""Frames and arrays in words: the shape, what each column holds, and a few rows."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .columns import ColumnReader, Summary, Verbatim, time_zone
from .scrubbing import Scrubber, as_csv

_MOST_COLUMNS = 2000
_ROWS, _SMALL_FRAME = 5, 20
_COLUMNS_IN_ROWS = 60
_LONGEST_VALUE, _LONGEST_COMMON_VALUE = 100, 40
_ROOM_FOR_COLUMNS = 65_000  # characters; every column's name and type comes before any statistics
_FEW_VALUES = 10
_LARGEST_MEASURED_ARRAY = 100_000_000

AsText = Callable[[Any], str]


class _Column(NamedTuple):
    name: Any
    dtype: Any
    summary: Summary | None
    """None for a column of secrets."""
    of_index: bool = False


def describe_frame(value: Any, scrub: Scrubber, as_text: AsText) -> str:
    """A pandas or Polars frame or series. `as_text` writes out a cell that holds an object."""
    frame = value if len(value.shape) == 2 else value.to_frame()
    rows, width = frame.shape
    reader = ColumnReader(min(width, _MOST_COLUMNS), as_text)
    shown = _ROWS if rows > _SMALL_FRAME else _SMALL_FRAME
    kind, listed, header, head = (_read_pandas if hasattr(frame, "iloc") else _read_polars)(frame, shown)
    columns = [
        _Column(
            name,
            dtype,
            None if scrub.is_secret_column(name, values.head(_ROWS)) else reader.read(values),
            of_index,
        )
        for name, dtype, values, of_index in listed
    ]
    head = scrub.rows(header, head)
    all_shown = rows <= shown and width <= _COLUMNS_IN_ROWS
    narrowed = f", cut to the first {_COLUMNS_IN_ROWS} columns" if width > _COLUMNS_IN_ROWS else ""
    return "\n".join(
        [
            f"{kind.format(type(value).__name__)}: {rows:,} rows x {width:,} columns",
            "Columns:"
            if width <= _MOST_COLUMNS
            else f"The first {_MOST_COLUMNS:,} columns (the rest are cut):",
            *_column_lines(columns, scrub, as_text, with_values=not all_shown),
            f"The first {len(head)} of {rows:,} rows, as CSV{narrowed}:",
            _first_rows(header, head, scrub, as_text),
        ]
    )


def describe_schema(frame: Any, scrub: Scrubber) -> str:
    """The names and types of a frame's columns, and none of its values."""
    if hasattr(frame, "collect_schema"):
        library, types = "polars", list(frame.collect_schema().items())
    else:
        library, types = "pandas", list(frame.dtypes.items())
        types += [(name, "in the index") for name in frame.index.names if name is not None]
    lines = [_name_and_type(name, dtype, scrub) for name, dtype in types[:_MOST_COLUMNS]]
    if len(types) > _MOST_COLUMNS:
        lines.append(f"[... {len(types) - _MOST_COLUMNS:,} more columns cut ...]")
    return "\n".join([f"{library} {type(frame).__name__} with these columns:", *lines])


def describe_array(array: Any, scrub: Scrubber, as_text: AsText) -> str:
    if any(map(scrub.is_secret_column, array.dtype.names or ())):
        return f"numpy array of shape {array.shape}, with fields {array.dtype.names}. Values: {scrub.hide()}"
    lines = [f"numpy array of shape {array.shape}, dtype {array.dtype}"]
    if array.dtype.kind in "iuf" and 0 < array.size <= _LARGEST_MEASURED_ARRAY:
        plain = np.asarray(np.ma.compressed(array)).ravel()
        if plain.size:
            least, most = np.fmin.reduce(plain), np.fmax.reduce(plain)
            lines.append(f"min {least}, max {most}, {np.isnan(plain).sum():,} NaN")
    if array.size > 200:
        lines.append("Values, cut where it says ...:")
    edge = 3 if array.ndim < 5 else 1
    with np.printoptions(
        threshold=200, edgeitems=edge, precision=6, linewidth=120, formatter={"object": as_text}
    ):
        return "\n".join([*lines, scrub.printed(str(array))])


# The kind of frame; each column's name, type and values, and whether it is in the index; the first rows.
_Reading = tuple[str, list[tuple[Any, Any, Any, bool]], list[Any], Sequence[Sequence[Any]]]


def _read_pandas(frame: Any, shown: int) -> _Reading:
    import pandas as pd

    index = frame.index
    columns = [(name, values.dtype, values, False) for name, values in frame.iloc[:, :_MOST_COLUMNS].items()]
    if isinstance(index, pd.MultiIndex):
        for name, codes, level in zip(index.names, index.codes, index.levels, strict=True):
            columns.append((name, level.dtype, pd.Series(pd.Categorical.from_codes(codes, level)), True))
    elif not isinstance(index, pd.RangeIndex):
        columns.append((index.name, index.dtype, pd.Series(index, copy=False), True))
    head = frame.iloc[:shown, :_COLUMNS_IN_ROWS]
    levels = [head.index.get_level_values(level) for level in range(index.nlevels)]
    header = [*("(index)" if name is None else name for name in index.names), *head.columns]
    cells = zip(*levels, *(values for _, values in head.items()), strict=True)
    return f"pandas {{}} with a {type(index).__name__}", columns, header, list(cells)


def _read_polars(frame: Any, shown: int) -> _Reading:
    columns = [(each.name, each.dtype, each, False) for each in frame.get_columns()[:_MOST_COLUMNS]]
    head = frame[:shown, :_COLUMNS_IN_ROWS]
    return "polars {}", columns, head.columns, head.rows()


def _name_and_type(name: Any, dtype: Any, scrub: Scrubber) -> str:
    return f"{scrub(repr(name))}: {scrub(str(dtype))}"


def _column_lines(columns: list[_Column], scrub: Scrubber, as_text: AsText, with_values: bool) -> list[str]:
    def show(value: Any) -> str:
        if isinstance(value, Verbatim):
            return _clipped(value, _LONGEST_COMMON_VALUE, scrub)
        if isinstance(value, str):
            return repr(_clipped(value, _LONGEST_COMMON_VALUE, scrub))
        return _clipped(as_text(value), _LONGEST_COMMON_VALUE, scrub)

    lines = [_first_words(column, scrub) for column in columns]
    room = _ROOM_FOR_COLUMNS - sum(map(len, lines))
    for position, column in enumerate(columns):
        if room <= 0:
            return [*lines, f"[... statistics cut after the first {position:,} columns ...]"]
        if summary := column.summary:
            figures = _spread(summary, column.dtype) or _counts(summary, show, with_values)
            lines[position] += figures
            room -= len(figures)
    return lines


def _first_words(column: _Column, scrub: Scrubber) -> str:
    words, summary = _name_and_type(column.name, column.dtype, scrub), column.summary
    if column.of_index:
        words = f"(index) {words.removeprefix('None: ')}"
    if not summary:
        return f"{words}, values {scrub.hide()}"
    words += f", {summary.missing:,} missing"
    return f"{words}, {summary.not_a_number:,} NaN" if summary.not_a_number else words


def _spread(summary: Summary, dtype: Any) -> str:
    if not summary.spread:
        return ""
    least, *quartiles, most = map(_number, summary.spread)
    words = f"; min {least}, max {most}"
    if quartiles:
        words += f", quartiles {' / '.join(quartiles)}"
    if summary.sample:
        words += f" in a sample of {summary.sample:,}"
    return f"{words} (in UTC)" if time_zone(dtype) else words


def _counts(summary: Summary, show: AsText, with_values: bool) -> str:
    if not summary.distinct:
        return ""
    words = f"; {summary.distinct:,} distinct"
    if summary.sample:
        words += f" in a sample of {summary.sample:,}"
    few = summary.distinct <= _FEW_VALUES
    # Names and ids that occur once say nothing about the column, and need not leave the machine.
    common = [(value, count) for value, count in summary.commonest if few or count > 1]
    if not (common and with_values):
        return words
    listed = ", ".join(f"{show(value)} ({count:,})" for value, count in common)
    return f"{words}: {listed}" if few else f"{words}, the commonest: {listed}"


def _number(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    if isinstance(value, np.timedelta64):
        return str(value.astype("timedelta64[us]").item())
    if isinstance(value, np.floating):
        return f"{value:.0f}" if 1e5 <= abs(float(value)) < 1e15 else f"{value:.6g}"
    return str(value)


def _clipped(text: str, limit: int, scrub: Scrubber) -> str:
    text = scrub(text[: limit + 1000])  # Before the cut, which could otherwise leave half a key.
    return text if len(text) <= limit else text[:limit] + "[... cut]"


def _first_rows(header: list[Any], rows: Iterable[Sequence[Any]], scrub: Scrubber, as_text: AsText) -> str:
    def cell(value: Any) -> str:
        return _clipped(value if isinstance(value, str) else as_text(value), _LONGEST_VALUE, scrub)

    return as_csv(map(cell, row) for row in [header, *rows])
