"""The labels as a DataFrame with real dtypes, in the library that the rows came in."""

import datetime
import enum
import types
import typing
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from ..chat.formats import Categories, Schema
from ..errors import InputError
from ..text.language import tr
from .rows import Answer, fields_of, plain

STATUSES = ["complete", "failed", "skipped", "interrupted"]
_PANDAS_DTYPES = {bool: "boolean", int: "Int64", float: "Float64", str: "string"}


def check_table_can_be_made(rows: Any, format: Categories | Schema) -> None:
    """Called before anything is paid for."""
    if "status" in fields_of(format):
        cause = tr("The field status would clash with the table's own column.")
        raise InputError("bad-format", cause, tr("Give the field another name."))
    if not _is_polars(rows):
        try:
            import pandas  # noqa: F401
        except ImportError:
            advice = tr("Run `pip install {package}`.", package="pandas")
            raise InputError("missing-package", tr("label needs pandas."), advice) from None


def make_table(rows: Any, format: Categories | Schema, answers: Sequence[Answer], statuses: list[str]) -> Any:
    if isinstance(format, Categories):
        kinds = {"label": plain(format.categories)}
    else:
        kinds = {name: _kind(field.annotation) for name, field in format.model.model_fields.items()}
    columns: dict[str, tuple[list[Any], Any]] = {
        name: ([answer.get(name) for answer in answers], kind) for name, kind in kinds.items()
    }
    columns["status"] = statuses, STATUSES
    if _is_polars(rows):
        import polars

        return polars.DataFrame([_polars_series(name, *column) for name, column in columns.items()])
    import pandas

    arrays = {name: _pandas_array(*column) for name, column in columns.items()}
    return pandas.DataFrame(arrays, index=rows.index if hasattr(rows, "iloc") else None)


def _is_polars(rows: Any) -> bool:
    return type(rows).__module__.startswith("polars")


def _kind(annotation: Any) -> Any:
    """A field's type without its `| None`, or the list of its categories."""
    origin = typing.get_origin(annotation)
    arguments = [each for each in typing.get_args(annotation) if each not in (None, types.NoneType)]
    if origin is Literal:
        return plain(arguments)
    if origin is typing.Annotated or (origin in (typing.Union, types.UnionType) and len(arguments) == 1):
        return _kind(arguments[0])
    if isinstance(annotation, enum.EnumType):
        return plain(list(annotation))
    return annotation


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
    return pandas.Series(values, dtype=object).array


def _polars_series(name: str, values: list[Any], kind: Any) -> Any:
    import polars

    if isinstance(kind, list) and all(isinstance(each, str) for each in kind):
        return polars.Series(name, values, dtype=polars.Enum(kind))
    series = polars.Series(name, values, dtype=kind if kind in tuple(_PANDAS_DTYPES) else None, strict=False)
    nothing_lost = series.null_count() == values.count(None)  # Polars blanks what does not fit the dtype.
    return series if nothing_lost else polars.Series(name, values, dtype=polars.Object)
