"""Columns from pandas, Polars or a list, as plain values that line up."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, time
from typing import Any

from ..chat.variables import is_blank, plain
from ..errors import InputError
from ..text.language import tr

STATUSES = ("complete", "failed", "skipped", "interrupted")
DETAILS = ("reasoning", "level", "error")
BLANK, FAILED = object(), object()
"""Why a row has no label. None is a label: the model answered that there is nothing."""


def by_status(value: Any, status: str | None) -> Any:
    return {"complete": value, "failed": FAILED}.get(str(status), BLANK)


def values_of(column: Any) -> list[Any]:
    if isinstance(column, str | bytes | Mapping) or not isinstance(column, Iterable):
        cause = tr("A {type} is not a column of rows.", type=type(column).__name__)
        raise InputError("bad-rows", cause, tr("Pass a Series, a list or a DataFrame."))
    to_list = getattr(column, "to_list", None) or getattr(column, "tolist", None)
    return list(to_list() if to_list else column)


def column_of(frame: Any, name: Any) -> Any:
    if list(frame.columns).count(name) > 1:
        raise InputError("same-names", tr("Two columns are called {name}.", name=name), tr("Rename one."))
    return frame[name]


def is_labelled(table: Any) -> bool:
    """Whether it came from `label`, perhaps by way of a file."""
    has_status = "status" in getattr(table, "columns", ())
    return has_status and set(map(str, table["status"].unique())) <= set(STATUSES)


def columns_of(labels: Any) -> dict[Any, Any]:
    """The variables of a table, or the one of a Series or a list."""
    if not hasattr(labels, "columns"):
        return {getattr(labels, "name", None) or None: labels}
    names = list(labels.columns)
    if is_labelled(labels):
        end = names.index("status")
        names = names[:end] + [name for name in names[end + 1 :] if name not in DETAILS]
    return {name: column_of(labels, name) for name in names}


def keys_of(rows: Any) -> Any:
    """A pandas index, or else the positions."""
    return rows.index if hasattr(rows, "iloc") else range(len(rows))


def aligned(column: Any, rows: Any) -> list[Any]:
    """A value for each row: by key for a dict, by index if both are pandas, and otherwise by position."""
    keys = keys_of(rows)
    by_index = hasattr(column, "iloc") and hasattr(rows, "iloc") and not column.index.equals(keys)
    if not (by_index or isinstance(column, Mapping)):
        if len(values := values_of(column)) != len(keys):
            cause = tr("There are {labels:,} labels for {rows:,} rows.", labels=len(values), rows=len(keys))
            raise InputError("bad-gold", cause, tr("Write None for the rows that have no label."))
        return values
    keys, given = list(keys), list(column.keys())
    in_rows, in_column = Counter(keys), Counter(given)
    for key, count in in_column.items():
        if count * in_rows[key] > 1:
            cause = tr("The labels cannot be matched to the rows, because the index {key} repeats.", key=key)
            raise InputError(
                "bad-gold", cause, tr("Give both one index, or pass a list to match by position.")
            )
    by_key = dict(zip(given, values_of(column) if by_index else column.values(), strict=True))
    return [by_key.get(key) for key in keys]


def order_of(column: Any) -> list[Any]:
    """The scale of an ordered categorical."""
    dtype: Any = getattr(column, "dtype", None)
    return values_of(dtype.categories) if getattr(dtype, "ordered", False) else []


def comparable(value: Any) -> Any:
    """One hashable form for a value, whatever library held it. A list is a set, and a blank is None."""
    if type(value) in (int, bool) or (type(value) is str and value.strip()):
        return value
    if is_blank(value):
        return None
    value = value if type(value) is list else plain(value)
    if isinstance(value, dict):
        return tuple(sorted((str(key), comparable(item)) for key, item in value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        return frozenset(map(comparable, value))
    return value.date() if isinstance(value, datetime) and value.timetz() == time() else value
