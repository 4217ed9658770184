"""Results as DataFrames with real dtypes, in the library that the rows came in."""

import datetime
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..chat.variables import Variable, plain
from ..config.packages import import_package
from .columns import keys_of

_PANDAS_DTYPES = {bool: "boolean", int: "Int64", float: "Float64", str: "string"}


def library_of(rows: Any) -> Any:
    return import_package("polars" if type(rows).__module__.startswith("polars") else "pandas")


def make_table(rows: Any, columns: Mapping[str, tuple[list[Any], Variable]]) -> Any:
    """A row for each of `rows`, and on their index."""
    library, kinds = library_of(rows), {name: _kind(variable) for name, (_, variable) in columns.items()}
    if library.__name__ == "polars":
        return library.DataFrame([_polars_series(name, columns[name][0], kinds[name]) for name in columns])
    arrays = {name: _pandas_array(columns[name][0], kinds[name]) for name in columns}
    return library.DataFrame(arrays).set_axis(keys_of(rows))


def frame_of(records: list[dict[str, Any]], like: Any, indexed: int, names: Sequence[str] = ()) -> Any:
    """The first `indexed` columns become the index, which Polars does not have."""
    library, names = library_of(like), names or list({name: 0 for record in records for name in record})
    columns = {name: [record.get(name) for record in records] for name in names}
    if library.__name__ == "polars":
        return library.DataFrame([_polars_series(name, values, None) for name, values in columns.items()])
    return library.DataFrame(columns).set_index(list(names[:indexed]))


def _kind(variable: Variable) -> Any:
    """Its type, or the list of its categories."""
    return None if variable.is_list else variable.type or plain(list(variable.categories))


def _pandas_array(values: list[Any], kind: Any) -> Any:
    import pandas

    if isinstance(kind, list):
        return pandas.Categorical(values, categories=kind)
    with suppress(OverflowError, ValueError):  # A 20-digit number or an ancient date may not fit the dtype.
        if kind in (datetime.date, datetime.datetime):
            in_utc = any(getattr(value, "tzinfo", None) for value in values)
            return pandas.to_datetime(values, utc=in_utc).array
        if kind in _PANDAS_DTYPES:
            return pandas.array(values, dtype=_PANDAS_DTYPES[kind])
    return pandas.Series(values, dtype=object)


def _polars_series(name: str, values: list[Any], kind: Any) -> Any:
    import polars

    if isinstance(kind, list) and all(isinstance(each, str) for each in kind):
        return polars.Series(name, values, dtype=polars.Enum(kind))
    series = polars.Series(name, values, dtype=kind if kind in tuple(_PANDAS_DTYPES) else None, strict=False)
    nothing_lost = series.null_count() == values.count(None)  # Polars blanks what does not fit the dtype.
    return series if nothing_lost else polars.Series(name, values, dtype=polars.Object)
