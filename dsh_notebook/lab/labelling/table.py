"""The labels as a DataFrame with real dtypes, in the library that the rows came in."""

import datetime
import enum
import types
import typing
from collections.abc import Sequence
from typing import Any, Literal

from ...chat.formats import Categories, Schema
from ...errors import InputError
from ...text.language import tr
from .rows import Answer, fields_of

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
    columns: dict[str, tuple[list[Any], Any]] = {}
    for name in fields_of(format):
        kind = (
            format.categories
            if isinstance(format, Categories)
            else _kind(format.model.model_fields[name].annotation)
        )
        columns[name] = [plain(answer.get(name)) for answer in answers], kind
    columns["status"] = statuses, STATUSES
    if _is_polars(rows):
        import polars

        return polars.DataFrame([_polars_series(name, *column) for name, column in columns.items()])
    import pandas

    arrays = {name: _pandas_array(*column) for name, column in columns.items()}
    return pandas.DataFrame(arrays, index=rows.index if hasattr(rows, "iloc") else None)


def plain(value: Any) -> Any:
    if isinstance(value, list):
        return [plain(item) for item in value]
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return value.value if isinstance(value, enum.Enum) else value


def _is_polars(rows: Any) -> bool:
    return type(rows).__module__.startswith("polars")


def _kind(annotation: Any) -> Any:
    """A field's type without its `| None`, or the list of its categories."""
    origin = typing.get_origin(annotation)
    arguments = [each for each in typing.get_args(annotation) if each not in (None, types.NoneType)]
    if origin is Literal:
        return arguments
    if origin is typing.Annotated or (origin in (typing.Union, types.UnionType) and len(arguments) == 1):
        return _kind(arguments[0])
    if isinstance(annotation, enum.EnumType):
        return [member.value for member in annotation.__members__.values()]  # type: ignore[var-annotated]
    return annotation


def _pandas_array(values: list[Any], kind: Any) -> Any:
    import pandas

    if isinstance(kind, list):
        return pandas.Categorical(values, categories=[plain(each) for each in kind])
    if kind in (datetime.date, datetime.datetime):
        return pandas.to_datetime(values, utc=any(getattr(value, "tzinfo", None) for value in values)).array
    return pandas.Series(values, dtype=_PANDAS_DTYPES.get(kind, object)).array


def _polars_series(name: str, values: list[Any], kind: Any) -> Any:
    import polars

    if isinstance(kind, list) and all(isinstance(each, str) for each in kind):
        return polars.Series(name, values, dtype=polars.Enum(kind))
    return polars.Series(name, values, dtype=kind if kind in tuple(_PANDAS_DTYPES) else None, strict=False)
