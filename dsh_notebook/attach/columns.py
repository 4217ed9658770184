"""What one column of a pandas or Polars frame holds, measured in bounded time.

Limits are counted in cells and never in seconds, so that the same frame always gives the same figures.
"""

import datetime
import marshal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from xxhash import xxh3_64

_LARGEST_SAMPLE, _SMALLEST_SAMPLE = 100_000, 1000  # rows
_SAMPLED_CELLS = 1_000_000
_FEW = 1000  # distinct values
_COMMONEST = 10
_ORDERED = (Real, Decimal, datetime.date, datetime.time, datetime.timedelta)
# The work allowed for reading whole columns of text or objects, and what one cell of each sort costs.
_WORK = 20_000_000
_REPEATED, _DISTINCT_STRING, _DISTINCT_OBJECT, _CONTAINER = 1, 10, 200, 5000


@dataclass
class Summary:
    missing: int
    checksum: str
    not_a_number: int = 0
    """Polars tells NaN from a missing value."""
    spread: list[Any] = field(default_factory=list)
    """The least value, the quartiles and the greatest."""
    distinct: int = 0
    commonest: list[tuple[Any, int]] = field(default_factory=list)
    sample: int = 0
    """The rows behind the quartiles or the counts, where that is not all of them."""
    only_sampled: bool = False
    """Whether `missing` and `checksum` come from the sample too."""


class ColumnReader:
    """Summarises the columns of one frame, which share an allowance of work."""

    def __init__(self, rows: int, columns: int, as_text: Callable[[Any], str]) -> None:
        self._as_text = as_text
        self._sample_size = max(_SMALLEST_SAMPLE, min(_LARGEST_SAMPLE, _SAMPLED_CELLS // max(columns, 1)))
        self._sample = _sample_positions(rows, self._sample_size)
        self._work_left = _WORK

    def pandas(self, column: Any) -> Summary:
        dtype = column.dtype
        if isinstance(dtype, np.dtype) and dtype.kind in "iufmM":
            summary = self._numbers(column.to_numpy())
            summary.missing, summary.not_a_number = summary.not_a_number, 0
            return summary
        if time_zone(dtype):
            return self.pandas(column.dt.tz_convert(None))
        if dtype.name.startswith("period"):
            return self.pandas(column.dt.to_timestamp())
        if dtype.kind in "iufmM":  # Nullable, sparse or held by Arrow.
            plain = getattr(dtype, "numpy_dtype", None)
            return self._numbers(column.dropna().to_numpy(plain), column.isna().to_numpy())
        if dtype.name == "category":
            return self._coded(column.cat.codes.to_numpy(), column.cat.categories)
        if dtype.name == "bool":
            return self._coded(column.to_numpy().view(np.int8), np.array([False, True]))
        return self._pandas_objects(column)

    def polars(self, column: Any) -> Summary:
        import polars as pl

        dtype = column.dtype
        if dtype == pl.Object or dtype.is_nested():  # Polars 1 panics when it hashes some of these.
            whole = self._can_afford(len(column) * _CONTAINER)
            values = column if whole else column.gather(_sample_positions(len(column), 2 * _FEW))
            texts = [None if each is None else self._as_text(each) for each in values.to_list()]
            summary = _of_texts(self.polars(pl.Series(texts, dtype=pl.String)))
            return _from_sample(summary, len(texts), len(column))
        if dtype == pl.Categorical:  # Polars 1 would hash the codes, which depend on what else has run.
            column = column.cast(pl.String)
        if dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Duration):
            if dtype.is_decimal() or str(dtype).endswith("128"):  # NumPy has no such types.
                column = column.cast(pl.Float64)
            absent = column.is_null().to_numpy() if column.null_count() else None
            return self._numbers(column.drop_nulls().to_numpy(), absent)
        # Hashes are quicker to count than strings.
        hashes = column.hash().alias("hash")
        of_all = checksum(hashes.to_numpy())
        counted, sample = column, hashes.gather(self._sample)
        if not self._can_afford(len(column) * (_REPEATED if sample.n_unique() <= _FEW else _DISTINCT_STRING)):
            counted, hashes = column.gather(self._sample), sample
        counts = (hashes.filter(counted.is_not_null()) if counted.null_count() else hashes).value_counts()
        # Polars returns the counts in no fixed order, so the hash settles ties.
        top = counts.top_k(_COMMONEST, by=["count", "hash"]).sort("count", "hash", descending=True)
        values = counted.gather([(hashes == each).arg_max() for each in top["hash"]]).to_list()
        return Summary(
            column.null_count(),
            of_all,
            distinct=len(counts),
            commonest=list(zip(values, top["count"], strict=True)),
            sample=len(counted) if len(counted) < len(column) else 0,
        )

    def _can_afford(self, work: int) -> bool:
        if work > self._work_left:
            return False
        self._work_left -= work
        return True

    def _numbers(self, values: Any, absent: Any = None) -> Summary:
        """Of numbers, dates or durations. `absent` marks the rows that were taken out of `values`."""
        values = np.ascontiguousarray(values)
        summary = Summary(0, checksum(values))
        if absent is not None:
            summary = Summary(int(np.count_nonzero(absent)), checksum(summary.checksum, absent))
        unknown = np.isnan(values)
        summary.not_a_number = int(np.count_nonzero(unknown))
        known = len(values) - summary.not_a_number
        if not known:
            return summary
        if len(values) == len(self._sample) or known <= self._sample_size:
            sample = values[~unknown]
        else:
            sample = values[_sample_positions(len(values), self._sample_size)]
            summary.sample, sample = len(sample), sample[~np.isnan(sample)]
        summary.spread = [np.fmin.reduce(values), *_quartiles(sample), np.fmax.reduce(values)]
        return summary

    def _coded(self, codes: Any, values: Any) -> Summary:
        """Of a column given as positions in `values`, with -1 for a missing one."""
        missing, counts = np.split(np.bincount(np.add(codes, 1, dtype=np.intp), minlength=1), [1])
        top = np.argsort(-counts, kind="stable")[: min(_COMMONEST, np.count_nonzero(counts))]
        summary = Summary(int(missing[0]), "", distinct=int(np.count_nonzero(counts)))
        summary.commonest = list(zip(values.take(top).tolist(), counts[top].tolist(), strict=True))
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iufmM":
            summary.checksum = checksum(codes, np.asarray(values))
        else:
            texts = [each if type(each) is str else self._as_text(each) for each in values.tolist()]
            summary.checksum = checksum(codes, "\0".join(texts))
        if summary.distinct > _COMMONEST and len(values) <= _LARGEST_SAMPLE:
            summary.spread = _spread_of_objects(values.tolist(), counts)
        return summary

    def _pandas_objects(self, column: Any) -> Summary:
        """Counts the whole column if the allowance lasts, and otherwise a sample."""
        glimpse = column.iloc[_sample_positions(len(column), 2 * _FEW)]
        strings = all(isinstance(each, str) for each in glimpse.dropna().tolist())
        try:
            repeated = glimpse.nunique() <= _FEW
            cost = _REPEATED if repeated else _DISTINCT_STRING if strings else _DISTINCT_OBJECT
        except (TypeError, NotImplementedError):
            cost = _CONTAINER
        if self._can_afford(len(column) * cost):
            return self._counted(column)
        sample = column.iloc[self._sample] if cost < _DISTINCT_OBJECT else glimpse
        summary = _from_sample(self._counted(sample), len(sample), len(column))
        if strings and summary.only_sampled and (whole := self._checksum_of_strings(column)):
            summary.checksum, summary.missing, summary.only_sampled = whole, int(column.isna().sum()), False
        return summary

    def _counted(self, column: Any) -> Summary:
        try:
            return self._coded(*column.factorize())
        except (TypeError, NotImplementedError):  # Lists, sets and dicts have no hash.
            texts = column.astype(object).map(self._as_text, na_action="ignore")
            return _of_texts(self._coded(*texts.factorize()))

    def _checksum_of_strings(self, column: Any) -> str:
        """Much quicker than counting them. Empty if even this would take too long."""
        if getattr(column.dtype, "storage", "").startswith("pyarrow"):
            return _checksum_of_arrow_strings(column)
        if self._can_afford(2 * len(column)):
            values, parts = np.asarray(column), range(0, len(column), _LARGEST_SAMPLE)
            with suppress(ValueError):  # An object that marshal does not know.
                # Later versions of the format also record which strings are the same object.
                dumps = (marshal.dumps(values[at : at + _LARGEST_SAMPLE].tolist(), 2) for at in parts)
                return checksum(*map(checksum, dumps))
        return ""


class Verbatim(str):
    """Text that stands for a value, and so is shown without quotes."""


def time_zone(dtype: Any) -> Any:
    """Of a pandas, Arrow or Polars type. Such a column is measured in UTC."""
    return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) or getattr(dtype, "time_zone", None)


def _of_texts(summary: Summary) -> Summary:
    summary.commonest = [(Verbatim(text), count) for text, count in summary.commonest]
    return summary


def _from_sample(summary: Summary, sampled: int, rows: int) -> Summary:
    if sampled < rows:
        summary.sample, summary.only_sampled = sampled, True
    return summary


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


def _spread_of_objects(values: list[Any], counts: Any) -> list[Any]:
    """The range and quartiles of numbers or dates that are held as Python objects, and otherwise nothing."""
    if not all(isinstance(each, _ORDERED) for each in values):
        return []
    try:
        order = sorted(np.flatnonzero(counts), key=values.__getitem__)
    except (TypeError, ArithmeticError):  # Numbers mixed with dates, or a decimal NaN.
        return []
    below = np.cumsum(counts[order])
    places = [(below[-1] - 1) * quarter // 4 for quarter in range(5)]
    return [values[order[at]] for at in np.searchsorted(below, places, side="right")]


def checksum(*parts: Any) -> str:
    state = xxh3_64()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).view(np.uint8).data)
        else:
            state.update(part.encode(errors="surrogatepass") if isinstance(part, str) else part)
    return state.hexdigest()


def _checksum_of_arrow_strings(column: Any) -> str:
    """Of the characters and the lengths, which do not depend on how Arrow has split the column."""
    import pyarrow as pa

    characters, lengths = xxh3_64(), xxh3_64()
    strings = pa.chunked_array(pa.array(column)).cast(pa.large_string())
    for chunk in filter(len, strings.chunks):
        _, offsets, data = chunk.buffers()
        ends = np.frombuffer(offsets, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
        characters.update(memoryview(data or b"")[ends[0] : ends[-1]])
        lengths.update(np.diff(ends).data)
    return checksum(characters.digest(), lengths.digest(), column.isna().to_numpy())
