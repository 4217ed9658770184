"""The rows to label as prompts, and the gold labels as values."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from numbers import Real
from typing import Any, NamedTuple

from ..batch.plan import MOST_PROMPTS
from ..chat.formats import Coded, Schema
from ..chat.variables import aliases, is_blank, name_of, plain, respelled
from ..errors import InputError
from ..text.language import listed, tr
from ..text.plain import did_you_mean, one_line
from .columns import aligned, column_of, columns_of, comparable, order_of, values_of

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_DECIMAL = re.compile(r"\d+(\.\d+)?")
_WORDS = re.compile(r"[^\W\d][\w -]*")


class Rows:
    """`prompts` has None for a blank row. The instruction comes first in each, for the prefix cache."""

    def __init__(self, source: Any, instruction: str) -> None:
        if not isinstance(instruction, str) or not instruction.strip():
            advice = tr("Say what to label, such as 'the sentiment of this review'.")
            raise InputError("no-instruction", tr("The instruction is missing."), advice)
        source = source.collect() if hasattr(source, "collect") else source  # A Polars LazyFrame.
        self.source = source if hasattr(source, "__len__") else values_of(source)
        self._columns = (
            _named_columns(source, instruction) if hasattr(source, "columns") else {"text": self.source}
        )
        self.instruction = instruction
        if len(self.source) > MOST_PROMPTS:
            cause = tr("A batch takes at most {most:,} prompts.", most=MOST_PROMPTS)
            raise InputError("too-large", cause, tr("Split them into several calls."))
        heading = _PLACEHOLDER.sub(
            lambda found: f"<{found[1]}>" if found[1] in self._columns else found[0], instruction
        )
        self.prompts = [
            "\n\n".join([heading.strip(), *map(_tagged, self._columns, texts)]) if any(texts) else None
            for texts in self.texts()
        ]

    def texts(self) -> Iterator[list[str]]:
        for values in zip(*map(values_of, self._columns.values()), strict=True):
            yield ["" if is_blank(value) else str(value).strip() for value in values]


def _tagged(name: str, text: str) -> str:
    """A row's own closing tag is escaped, or what follows it would read as part of the instruction."""
    inert = re.sub(rf"<(?=\s*/\s*{re.escape(name)}\s*>)", "&lt;", text, flags=re.IGNORECASE)
    return f"<{name}>\n{inert}\n</{name}>"


def _named_columns(frame: Any, instruction: str) -> dict[str, Any]:
    columns = {str(name): name for name in frame.columns}
    mentioned = dict.fromkeys(_PLACEHOLDER.findall(instruction))
    for name in mentioned:
        # Braces round anything but words, such as an example in JSON, are only text.
        if name not in columns and _WORDS.fullmatch(name):
            raise _no_column(name, columns)
    names = [name for name in mentioned if name in columns] or list(columns if len(columns) == 1 else ())
    if not names:
        example = f"{{{next(iter(columns), 'text')}}}"
        advice = tr("Name them in the instruction, as in {example}.", example=example)
        raise InputError("no-column", tr("It is not clear which columns to send."), advice)
    return {name: column_of(frame, columns[name]) for name in names}


def _no_column(name: str, known: Iterable[Any]) -> InputError:
    known = [str(each) for each in known]
    advice = did_you_mean(name, known, tr("Use one of {names}.", names=one_line(listed(known))))
    return InputError("no-column", tr("There is no column {name}.", name=name), advice)


class Gold(NamedTuple):
    """One variable's right values, by row position. `order` is its scale, if its column had one."""

    values: dict[int, Any]
    order: list[Any]


def read_gold(gold: Any, rows: Any, format: Coded) -> dict[str, Gold]:
    if isinstance(gold, str) and hasattr(rows, "columns"):
        if gold not in rows.columns:
            raise _no_column(gold, rows.columns)
        gold = column_of(rows, gold)
    found = {}
    for name, column in _gold_columns(gold, format).items():
        values = {place: value for place, value in enumerate(aligned(column, rows)) if not is_blank(value)}
        if values:
            read = _reader(name, format)
            found[name] = Gold({place: read(value) for place, value in values.items()}, order_of(column))
    if not found:
        advice = tr("Check that its index matches the rows', or leave gold out.")
        raise InputError("bad-gold", tr("gold has no label for any row."), advice)
    return found


def _gold_columns(gold: Any, format: Coded) -> dict[str, Any]:
    """By variable. A column may be named after a pydantic field's alias."""
    names, given = list(format.variables), columns_of(gold)
    if isinstance(gold, Mapping) and gold.keys() <= set(names):
        return dict(gold)
    if len(names) == len(given) == 1:
        return dict(zip(names, given.values(), strict=True))
    fields = format.model.model_fields if isinstance(format, Schema) else {}
    called = {alias: name for name, field in fields.items() for alias in aliases(field)}
    called |= {name: name for name in names}
    if not (columns := {called[name]: column for name, column in given.items() if name in called}):
        advice = tr("Pass a Series or a DataFrame whose names are among {names}.", names=listed(names))
        raise InputError("bad-gold", tr("It is not clear which variables gold is for."), advice)
    return columns


def _reader(name: str, format: Coded) -> Any:
    """Reads a gold value as an answer would hold it, so that 1.0 from a column with gaps equals 1."""
    variable, kind = format.variables[name], None
    read: Any = variable.read
    if isinstance(format, Schema):
        from pydantic import TypeAdapter

        kind = format.model.model_fields[name].annotation
        read = TypeAdapter(kind).validate_python
    # A CSV file gives the codes "1.1" and "1.10" as one number.
    numbers = Counter(float(each) for each in map(name_of, variable.categories) if _DECIMAL.fullmatch(each))

    def convert(value: Any) -> Any:
        given = list(value) if isinstance(value, tuple | set | frozenset) else plain(value)
        given = comparable(given) if isinstance(given, datetime) else given
        if isinstance(given, Real) and numbers[float(given)] > 1:
            cause = tr("gold holds the number {value}, which could be two of the categories.", value=given)
            raise InputError("bad-gold", cause, tr("Read that column as text, with dtype=str."))
        with suppress(ValueError):
            return plain(read(respelled(given, kind)))
        cause = tr("gold holds {value}, which {name} cannot be.", value=one_line(repr(value), 60), name=name)
        raise InputError("bad-gold", cause, tr("Correct it, or change `into`."))

    return convert
