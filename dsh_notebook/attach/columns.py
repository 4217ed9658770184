"""What one column of a pandas or Polars frame holds, in words and in bounded time.

Limits are counted in cells and never in seconds, so that the same frame always gives the same figures.
"""

import datetime
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

_LARGEST_SAMPLE, _SMALLEST_SAMPLE = 100_000, 1000  # rows
_SAMPLED_CELLS = 1_000_000
_FEW = 1000  # distinct values
_COMMONEST = 10
_ORDERED = (Real, Decimal, datetime.date, datetime.time, datetime.timedelta)
# The work allowed for counting whole columns of text or objects, and what one cell of each sort costs.
_WORK = 20_000_000
_REPEATED, _DISTINCT_STRING, _DISTINCT_OBJECT, _CONTAINER = 1, 10, 200, 5000


class ColumnReader:
    """The columns of one frame share an allowance of work. `clip` redacts a value, and cuts it."""

    def __init__(self, columns: int, as_text: Callable[[Any], str], clip: Callable[[str], str]) -> None:
        self._as_text, self._clip = as_text, clip
        self._sample_size = max(_SMALLEST_SAMPLE, min(_LARGEST_SAMPLE, _SAMPLED_CELLS // max(columns, 1)))
        self._work_left = _WORK

    def read(self, column: Any, with_values: bool) -> tuple[str, str]:
        """How many values are missing, and then the figures of the others."""
        is_pandas = hasattr(column, "iloc")
        missing = int(np.count_nonzero(column.isna())) if is_pandas else column.null_count()
        gaps = f"{missing:,} missing"
        values = _pandas_numbers(column) if is_pandas else _polars_numbers(column)
        if values is None:
            return gaps, self._counted(column, with_values)
        if unknown := int(np.count_nonzero(np.isnan(values))):  # Polars tells NaN from a missing value.
            gaps += f", {unknown:,} NaN"
        if unknown == len(values):
            return gaps, ""
        sample = values[_sample_positions(len(values), self._sample_size)]
        spread = [np.fmin.reduce(values), *_quartiles(sample[~np.isnan(sample)]), np.fmax.reduce(values)]
        zone = " (in UTC)" if _time_zone(column.dtype) else ""
        return gaps, _spread(spread) + _sampled(sample, values) + zone

    def _counted(self, column: Any, with_values: bool) -> str:
        """Counts the whole column if the allowance lasts, and otherwise a sample."""
        cells = getattr(column, "iloc", column)
        glimpse = cells[_sample_positions(len(column), 2 * _FEW)]
        cost = _cost(glimpse)
        counted = column
        if len(column) * cost <= self._work_left:
            self._work_left -= len(column) * cost
        elif cost:
            is_cheap = cost < _DISTINCT_OBJECT
            counted = cells[_sample_positions(len(column), self._sample_size)] if is_cheap else glimpse
        try:
            values, counts = _tally(counted)
            show: Callable[[Any], str] = self._quoted
        except (TypeError, NotImplementedError):  # Lists, sets and dicts have no hash.
            known = counted.dropna() if cells is not column else counted.drop_nulls()
            texts = np.array(list(map(self._as_text, known.to_list())), object)
            values, counts = np.unique(texts, return_counts=True)
            show = self._clip
        if spread := _spread_of_objects(values, counts):
            return _spread(spread) + _sampled(counted, column)
        words = f"; {len(counts):,} distinct{_sampled(counted, column)}" if len(counts) else ""
        few = len(counts) <= _COMMONEST
        # Names and ids that occur once say nothing about the column, and need not leave the machine.
        top = [at for at in np.argsort(-counts, kind="stable")[:_COMMONEST].tolist() if few or counts[at] > 1]
        if not (top and with_values):
            return words
        listed = ", ".join(f"{show(values[at])} ({counts[at]:,})" for at in top)
        return f"{words}: {listed}" if few else f"{words}, the commonest: {listed}"

    def _quoted(self, value: Any) -> str:
        return repr(self._clip(value)) if isinstance(value, str) else self._clip(self._as_text(value))


def _sampled(part: Any, whole: Any) -> str:
    return f" in a sample of {len(part):,}" if len(part) < len(whole) else ""


def _spread(values: Sequence[Any]) -> str:
    least, *quartiles, most = map(_number, values)
    return f"; min {least}, max {most}" + (f", quartiles {' / '.join(quartiles)}" if quartiles else "")


def _number(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    if isinstance(value, np.timedelta64):
        return str(value.astype("timedelta64[us]").item())
    if isinstance(value, np.floating):
        return f"{value:.0f}" if 1e5 <= abs(float(value)) < 1e15 else f"{value:.6g}"
    return str(value)


def _time_zone(dtype: Any) -> Any:
    """Of a pandas, Arrow or Polars type. Such a column is measured in UTC."""
    return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) or getattr(dtype, "time_zone", None)


def _pandas_numbers(column: Any) -> Any:
    """The numbers, dates or durations that a column holds, as an array. None for any other column."""
    if _time_zone(column.dtype):
        column = column.dt.tz_convert(None)
    elif column.dtype.name.startswith("period"):
        column = column.dt.to_timestamp()
    if column.dtype.kind not in "iufmM":
        return None
    known = column.dropna() if column.hasnans else column
    return known.to_numpy(getattr(column.dtype, "numpy_dtype", None))


def _polars_numbers(column: Any) -> Any:
    import polars as pl

    dtype = column.dtype
    if dtype.is_decimal() or str(dtype).endswith("128"):  # NumPy has no such types.
        column = column.cast(pl.Float64)
    is_measured = dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Duration)
    return column.drop_nulls().to_numpy() if is_measured else None


def _tally(column: Any) -> tuple[Any, Any]:
    """The distinct values in the order in which they first appear, and how often each does."""
    if hasattr(column, "iloc"):
        codes, values = column.factorize()
        return values, np.bincount(codes + 1, minlength=1)[1:]
    if column.dtype.is_nested() or str(column.dtype) == "Object":  # Polars 1 panics when it hashes these.
        raise TypeError
    tally = column.alias("value").to_frame().group_by("value", maintain_order=True).len().drop_nulls()
    return tally["value"], tally["len"].to_numpy().astype(np.int64)


def _cost(glimpse: Any) -> int:
    """Of counting one cell. Categories and truth values are small numbers already."""
    if str(glimpse.dtype).lower().startswith(("categor", "enum", "bool")):
        return 0
    try:
        values, _ = _tally(glimpse)
    except (TypeError, NotImplementedError):
        return _CONTAINER
    if len(values) <= _FEW:
        return _REPEATED
    return _DISTINCT_STRING if all(isinstance(each, str) for each in values.to_list()) else _DISTINCT_OBJECT


def _sample_positions(rows: int, size: int) -> Any:
    """One row at random from each of `size` stretches. An even stride could fall in step with the data."""
    if rows <= size:
        return np.arange(rows)
    edges = np.arange(size + 1, dtype=np.int64) * rows // size
    # Unlike the newer generators, RandomState gives the same numbers in every version of NumPy.
    return edges[:-1] + (np.random.RandomState(0).random_sample(size) * np.diff(edges)).astype(np.int64)


def _quartiles(values: Any) -> list[Any]:
    if not len(values):
        return []
    if values.dtype.kind in "iuf" and np.isfinite(values).all():  # Interpolated, as pandas does.
        with np.errstate(all="ignore"):
            return list(np.quantile(values.astype(float), [0.25, 0.5, 0.75]))
    return list(np.sort(values)[[(len(values) - 1) * quarter // 4 for quarter in (1, 2, 3)]])


def _spread_of_objects(values: Any, counts: Any) -> list[Any]:
    """The range and quartiles of numbers or dates that are held as Python objects, and otherwise nothing."""
    is_ordered = (isinstance(each, _ORDERED) for each in values)
    if not (_COMMONEST < len(values) <= _LARGEST_SAMPLE and all(is_ordered)):
        return []
    try:
        ordered, times = zip(*sorted(zip(values, counts, strict=True)), strict=True)
    except (TypeError, ArithmeticError):  # Numbers mixed with dates, or a decimal NaN.
        return []
    below = np.cumsum(times)
    places = [(below[-1] - 1) * quarter // 4 for quarter in range(5)]
    return [ordered[at] for at in np.searchsorted(below, places, side="right")]
