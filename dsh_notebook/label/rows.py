"""The rows to label as prompts, and the gold labels as answers."""

import enum
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from ..batch.plan import MOST_PROMPTS
from ..chat.formats import Categories, Schema, is_blank
from ..errors import InputError
from ..text.language import listed, tr
from ..text.plain import did_you_mean, one_line

Answer = dict[str, Any]
"""Each column's value for one row, with no models or enums in it. Categories have the one column `label`."""

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_WORDS = re.compile(r"[^\W\d][\w -]*")


def prompts_for(rows: Any, instruction: str) -> list[str | None]:
    """Each row's prompt, or None for a blank row. The instruction comes first, for the prefix cache."""
    if not isinstance(instruction, str) or not instruction.strip():
        advice = tr("Say what to label, such as 'the sentiment of this review'.")
        raise InputError("no-instruction", tr("The instruction is missing."), advice)
    columns = _named_columns(rows, instruction) if hasattr(rows, "columns") else {"text": values_of(rows)}
    heading = _PLACEHOLDER.sub(
        lambda found: f"<{found[1]}>" if found[1] in columns else found[0], instruction
    )
    prompts: list[str | None] = []
    for row in zip(*columns.values(), strict=True):
        texts = ["" if is_blank(value) else str(value).strip() for value in row]
        parts = [f"<{name}>\n{text}\n</{name}>" for name, text in zip(columns, texts, strict=True)]
        prompts.append("\n\n".join([heading.strip(), *parts]) if any(texts) else None)
    return prompts


def values_of(column: Any) -> list[Any]:
    if isinstance(column, str | bytes | Mapping) or not isinstance(column, Iterable):
        cause = tr("A {type} is not a column of rows.", type=type(column).__name__)
        raise InputError("bad-rows", cause, tr("Pass a Series, a list or a DataFrame."))
    to_list = getattr(column, "to_list", None) or getattr(column, "tolist", None)
    values = list(to_list() if to_list else column)
    if len(values) > MOST_PROMPTS:
        cause = tr("A batch takes at most {most:,} prompts.", most=MOST_PROMPTS)
        raise InputError("too-large", cause, tr("Split them into several calls."))
    return values


def _named_columns(frame: Any, instruction: str) -> dict[str, list[Any]]:
    columns = {str(name): name for name in frame.columns}
    mentioned = dict.fromkeys(_PLACEHOLDER.findall(instruction))
    for name in mentioned:
        # Braces round anything but words, such as an example in JSON, are only text.
        if name not in columns and _WORDS.fullmatch(name):
            raise _no_column(name, columns)
    names = [name for name in mentioned if name in columns] or list(columns if len(columns) == 1 else ())
    if not names:
        advice = tr(
            "Name them in the instruction, as in {example}.", example=f"{{{next(iter(columns), 'text')}}}"
        )
        raise InputError("no-column", tr("It is not clear which columns to send."), advice)
    return {name: _column(frame, columns[name]) for name in names}


def _column(frame: Any, name: Any) -> list[Any]:
    if list(frame.columns).count(name) > 1:
        raise InputError("same-names", tr("Two columns are called {name}.", name=name), tr("Rename one."))
    return values_of(frame[name])


def _no_column(name: str, known: Iterable[Any]) -> InputError:
    known = [str(each) for each in known]
    advice = did_you_mean(name, known, tr("Use one of {names}.", names=one_line(listed(known))))
    return InputError("no-column", tr("There is no column {name}.", name=name), advice)


def fields_of(format: Categories | Schema) -> list[str]:
    return ["label"] if isinstance(format, Categories) else list(format.model.model_fields)


def answer_in(data: Any, format: Categories | Schema) -> Answer:
    if isinstance(format, Categories):
        return {"label": plain(data)}
    return {name: plain(getattr(data, name)) for name in fields_of(format)}


def plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.value if isinstance(value, enum.Enum) else value


def gold_answers(gold: Any, rows: Any, size: int, format: Categories | Schema) -> dict[int, Answer]:
    """The right answers by row position. Rows, and fields, that are blank in `gold` are left out."""
    if isinstance(gold, str) and hasattr(rows, "columns"):
        if gold not in rows.columns:
            raise _no_column(gold, rows.columns)
        gold = rows[gold]
    answers: dict[int, Answer] = {}
    for name, column in _gold_columns(gold, format).items():
        convert = _converter(name, format)
        for position, value in enumerate(_aligned(column, rows, size)):
            if not is_blank(value):
                answers.setdefault(position, {})[name] = convert(value)
    if not answers:
        advice = tr("Check that its index matches the rows', or leave gold out.")
        raise InputError("bad-gold", tr("gold has no label for any row."), advice)
    return answers


def _gold_columns(gold: Any, format: Categories | Schema) -> dict[str, Any]:
    """By field. A column may be named after a field or after its alias."""
    fields = fields_of(format)
    if hasattr(gold, "columns"):
        given = {name: gold[name] for name in gold.columns}
    else:
        given = {getattr(gold, "name", None): gold}
    if len(fields) == len(given) == 1:
        return dict(zip(fields, given.values(), strict=True))
    declared = format.model.model_fields if isinstance(format, Schema) else {}
    field_called = {field.alias: name for name, field in declared.items() if field.alias}
    field_called |= {name: name for name in fields}
    columns = {field_called[name]: column for name, column in given.items() if name in field_called}
    if not columns:
        advice = tr("Pass a Series or a DataFrame whose names are among {names}.", names=listed(fields))
        raise InputError("bad-gold", tr("It is not clear which fields gold is for."), advice)
    return columns


def _aligned(column: Any, rows: Any, size: int) -> list[Any]:
    """By index where both have one, as pandas would, and otherwise by position."""
    index = rows.index if hasattr(rows, "iloc") else range(size)
    if hasattr(column, "iloc") and hasattr(rows, "iloc") and not column.index.equals(index):
        if not (column.index.is_unique and rows.index.is_unique):
            cause = tr("gold cannot be matched to the rows, because an index repeats.")
            raise InputError("bad-gold", cause, tr("Give both the same index."))
        column = column.to_dict()
    if isinstance(column, Mapping):
        return [column.get(key) for key in index]
    if len(values := values_of(column)) != size:
        cause = tr("gold has {gold:,} values for {rows:,} rows.", gold=len(values), rows=size)
        raise InputError("bad-gold", cause, tr("Write None for the rows that have no label."))
    return values


def _converter(name: str, format: Categories | Schema) -> Callable[[Any], Any]:
    """A gold value as the model's answer would hold it, so that 1.0 from a column with gaps equals 1."""
    read: Callable[[Any], Any]
    if isinstance(format, Categories):
        read = format.category
    else:
        from pydantic import TypeAdapter

        read = TypeAdapter(format.model.model_fields[name].annotation).validate_python

    def convert(value: Any) -> Any:
        given = value.tolist() if hasattr(value, "tolist") else value  # From numpy's types to Python's.
        if isinstance(given, float) and given.is_integer():
            given = int(given)
        # A column of codes such as "1" comes out of a CSV file as numbers.
        for reading in (given, str(given)) if type(given) is int else (given,):
            with suppress(ValueError):
                return plain(read(reading))
        cause = tr("gold holds {value}, which {name} cannot be.", value=one_line(repr(value), 60), name=name)
        raise InputError("bad-gold", cause, tr("Correct it, or change `into`."))

    return convert
