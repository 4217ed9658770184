"""Frames and arrays in words: the shape, what each column holds, and a few rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .columns import ColumnReader
from .scrubbing import Scrubber, as_csv

_MOST_COLUMNS = 2000
_ROWS, _SMALL_FRAME = 5, 20
_COLUMNS_IN_ROWS = 60
_LONGEST_VALUE, _LONGEST_COMMON_VALUE = 100, 40
_ROOM_FOR_COLUMNS = 65_000  # characters; every column's name and type comes before any statistics
_LARGEST_MEASURED_ARRAY = 100_000_000

AsText = Callable[[Any], str]


def describe_frame(value: Any, scrub: Scrubber, as_text: AsText) -> str:
    """A pandas or Polars frame or series. `as_text` writes out a cell that holds an object."""

    def clip(cell: Any, limit: int = _LONGEST_COMMON_VALUE) -> str:
        # Secrets go before the cut, which could otherwise leave half a key.
        text = scrub((cell if isinstance(cell, str) else as_text(cell))[: limit + 1000])
        return text if len(text) <= limit else text[:limit] + "[... cut]"

    frame = value if len(value.shape) == 2 else value.to_frame()
    rows, width = frame.shape
    shown = _ROWS if rows > _SMALL_FRAME else _SMALL_FRAME
    if hasattr(frame, "iloc"):
        kind = f"pandas {type(value).__name__} with a {type(frame.index).__name__}"
        columns = [(name, values.dtype, values) for name, values in frame.iloc[:, :_MOST_COLUMNS].items()]
        columns += _index_levels(frame.index)
        first = frame.iloc[:shown, :_COLUMNS_IN_ROWS]
        header = [*("(index)" if name is None else name for name in first.index.names), *first.columns]
        levels = map(first.index.get_level_values, range(first.index.nlevels))
        head = scrub.rows(header, list(zip(*levels, *(values for _, values in first.items()), strict=True)))
    else:
        kind, first = f"polars {type(value).__name__}", frame[:shown, :_COLUMNS_IN_ROWS]
        columns = [(each.name, each.dtype, each) for each in frame.get_columns()[:_MOST_COLUMNS]]
        head = scrub.rows(header := first.columns, first.rows())
    reader, lines, figures = ColumnReader(min(width, _MOST_COLUMNS), as_text, clip), [], []
    for position, (name, dtype, values) in enumerate(columns):
        if scrub.is_secret_column(name, values.head(_ROWS)):
            gaps, more = f"values {scrub.hide()}", ""
        else:
            gaps, more = reader.read(values, with_values=rows > shown or width > _COLUMNS_IN_ROWS)
        line = f"{_name_and_type(name, dtype, scrub)}, {gaps}"
        is_index = position >= min(width, _MOST_COLUMNS)
        lines.append(f"(index) {line.removeprefix('None: ')}" if is_index else line)
        figures.append(more)
    room = _ROOM_FOR_COLUMNS - sum(map(len, lines))
    for position, more in enumerate(figures):
        if room <= 0:
            lines.append(f"[... statistics cut after the first {position:,} columns ...]")
            break
        lines[position] += more
        room -= len(more)
    title = "Columns:"
    if width > _MOST_COLUMNS:
        title = f"The first {_MOST_COLUMNS:,} columns (the rest are cut):"
    narrowed = f", cut to the first {_COLUMNS_IN_ROWS} columns" if width > _COLUMNS_IN_ROWS else ""
    lines.append(f"The first {len(head)} of {rows:,} rows, as CSV{narrowed}:")
    lines.append(as_csv([clip(cell, _LONGEST_VALUE) for cell in row] for row in [header, *head]))
    return "\n".join([f"{kind}: {rows:,} rows x {width:,} columns", title, *lines])


def _index_levels(index: Any) -> list[tuple[Any, Any, Any]]:
    """Each one's name, type and values. A range of row numbers says nothing."""
    import pandas as pd

    if isinstance(index, pd.RangeIndex):
        return []
    if not isinstance(index, pd.MultiIndex):
        return [(index.name, index.dtype, pd.Series(index, copy=False))]
    return [
        (name, level.dtype, pd.Series(pd.Categorical.from_codes(codes, level)))
        for name, level, codes in zip(index.names, index.levels, index.codes, strict=True)
    ]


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


def _name_and_type(name: Any, dtype: Any, scrub: Scrubber) -> str:
    return f"{scrub(repr(name))}: {scrub(str(dtype))}"
