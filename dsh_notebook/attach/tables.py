"""Frames and arrays in words: the shape, every column, what is missing, and a few rows."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from ..text.redact import Redactor

_MOST_COLUMNS = 2000
_ROWS, _SMALL_FRAME = 5, 20
_COLUMNS_IN_ROWS = 60
_LONGEST_VALUE = 100
# Missing values are counted exactly up to this many numbers. A Python object takes longer to check.
_EXACT_CELLS = 100_000_000
_OBJECT_WEIGHT = 40


def describe_pandas(value: Any, redact: Redactor) -> str:
    frame = value.to_frame() if value.ndim == 1 else value
    series = [frame.iloc[:, position] for position in range(min(frame.shape[1], _MOST_COLUMNS))]
    weights = [_weight(column) for column in series]
    step = 1 + len(frame) * sum(weights) // _EXACT_CELLS
    columns = []
    for column, weight in zip(series, weights, strict=True):
        if step == 1 or not weight:
            missing = f"{column.isna().sum() if weight else 0:,} missing"
        else:  # Runs of rows, since a stride would be as slow as reading them all.
            run = max(1, len(frame) // step // 50)
            starts = range(0, len(frame), len(frame) // 50 or 1)
            sampled = [
                column.iloc[start : start + run].isna() for start in starts[: 50 if len(series) < 100 else 5]
            ]
            rows = sum(map(len, sampled))
            missing = f"{sum(part.sum() for part in sampled):,} missing in a sample of {rows:,} rows"
        columns.append((column.name, column.dtype, missing))
    head = frame.iloc[: _rows_shown(frame), :_COLUMNS_IN_ROWS]
    index = ", ".join(str(name) for name in frame.index.names if name is not None)
    sample = [[f"(index{': ' + index if index else ''})", *head.columns], *head.itertuples(name=None)]
    kind = f"pandas {type(value).__name__} with a {type(frame.index).__name__}"
    return _table(kind, frame.shape, columns, sample, redact)


def describe_polars(value: Any, redact: Redactor) -> str:
    frame = value if hasattr(value, "columns") else value.to_frame()
    columns = [
        (column.name, column.dtype, f"{column.null_count():,} missing")
        for column in frame.get_columns()[:_MOST_COLUMNS]
    ]
    head = frame[: _rows_shown(frame), :_COLUMNS_IN_ROWS]
    return _table(
        f"polars {type(value).__name__}", frame.shape, columns, [head.columns, *head.rows()], redact
    )


def describe_array(array: Any) -> str:
    import numpy

    lines = [f"numpy array of shape {array.shape}, dtype {array.dtype}"]
    if array.dtype.kind in "iuf" and 0 < array.size <= _EXACT_CELLS:
        plain = numpy.ma.compressed(array)
        if plain.size:
            least, most = numpy.fmin.reduce(plain), numpy.fmax.reduce(plain)
            lines.append(f"min {least}, max {most}, {numpy.isnan(plain).sum():,} NaN")
    if array.size > 200:
        lines.append("Values, cut where it says ...:")
    with numpy.printoptions(threshold=200, edgeitems=3 if array.ndim < 5 else 1, precision=6, linewidth=120):
        return "\n".join([*lines, str(array)])


def _rows_shown(frame: Any) -> int:
    return _ROWS if len(frame) > _SMALL_FRAME else _SMALL_FRAME


def _weight(column: Any) -> int:
    dtype = column.dtype
    if type(dtype).__module__.startswith("numpy") and dtype.kind in "iub":
        return 0
    return _OBJECT_WEIGHT if dtype.name == "object" or getattr(dtype, "storage", "") == "python" else 1


def _table(
    kind: str, shape: Sequence[int], columns: Sequence[Any], rows: Sequence[Iterable[Any]], redact: Redactor
) -> str:
    def cell(value: Any) -> str:
        text = redact(str(value)[: 10 * _LONGEST_VALUE])
        return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "[... cut]"

    sample = io.StringIO()
    csv.writer(sample, lineterminator="\n").writerows(map(cell, row) for row in rows)
    listed = (
        "Columns" if len(columns) == shape[1] else f"The first {len(columns):,} columns (the rest are cut)"
    )
    narrowed = f", cut to the first {_COLUMNS_IN_ROWS} columns" if shape[1] > _COLUMNS_IN_ROWS else ""
    return "\n".join(
        [
            f"{kind}: {shape[0]:,} rows x {shape[1]:,} columns",
            f"{listed}:",
            *(f"{name!r}: {dtype}, {missing}" for name, dtype, missing in columns),
            f"The first {len(rows) - 1} of {shape[0]:,} rows, as CSV{narrowed}:",
            sample.getvalue().rstrip("\n"),
        ]
    )
