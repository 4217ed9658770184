"""What a variable of an answer may hold, and how a value that was written for it is read."""

import enum
import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from ..errors import InputError
from ..text.language import tr

_TYPES = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    date: "a date, as YYYY-MM-DD",
    datetime: "a date and time, in ISO 8601",
}


class Number(float):
    """A number that keeps its spelling, since the category 1.10 is not 1.1."""

    def __init__(self, text: str) -> None:
        self.text = text


@dataclass(frozen=True)
class Variable:
    """One of `categories`, or a value of `type`, or a list of either."""

    type: Any = None
    categories: tuple[Any, ...] = ()
    meanings: str = ""
    is_list: bool = False
    optional: bool = False

    @classmethod
    def of(cls, kind: Any) -> Self:
        """From a type, the categories, or a dict of what they mean."""
        origin, arguments = get_origin(kind), get_args(kind)
        given = [each for each in arguments if each not in (None, NoneType)]
        if origin is Literal:
            return cls(categories=tuple(given), optional=None in arguments)
        if origin is Annotated:
            return cls.of(given[0])
        if origin in (Union, UnionType) and len(given) == 1:
            return replace(cls.of(given[0]), optional=True)
        if origin in (list, set, frozenset) and given and not (item := cls.of(given[0])).is_list:
            return replace(item, is_list=True, optional=False)
        if origin or isinstance(kind, str | bytes) or not isinstance(kind, Iterable):
            return cls(kind, (True, False) if kind is bool else ())
        if isinstance(kind, Mapping):
            return cls(None, tuple(kind), "".join(f"\n{name_of(each)}: {kind[each]}" for each in kind))
        # A set, or Polars's unique(), has another order each time, which would stop requests from replaying.
        unordered = isinstance(kind, set | frozenset) or type(kind).__module__.startswith("polars")
        return cls(None, tuple(sorted(kind, key=str) if unordered else kind))

    def checked(self, name: object) -> Self:
        if self.type in _TYPES:
            return self
        if not self.categories:
            advice = tr("Give a list of categories, a dict of their meanings, or a type such as int.")
            raise InputError("bad-format", tr("It is not clear what {name} can be.", name=name), advice)
        if any(map(is_blank, self.categories)):
            cause = tr("One of the categories is blank.")
            raise InputError("bad-format", cause, tr("Leave it out, or name it."))
        if len(set(map(_folded, self.categories))) < max(2, len(self.categories)):
            cause = tr("The categories must be two or more, and differ by more than letter case.")
            raise InputError("bad-format", cause, tr('Give a list such as ["yes", "no"].'))
        return self

    def read(self, value: Any) -> Any:
        """The value that is meant, however it is spelt. Raises ValueError if there is none."""
        if value is None and self.optional:
            return None
        if self.is_list and isinstance(value, list):
            return [replace(self, is_list=False, optional=False).read(item) for item in value]
        if self.is_list or isinstance(value, list | dict | None):
            raise ValueError
        if self.categories:
            return self.category(value)
        if self.type is str and not isinstance(value, bool):
            return _as_written(value)
        if self.type in (date, datetime):
            return self.type.fromisoformat(_as_written(value))
        number = self.type(name_of(value))
        if not isinstance(number, int | float) or abs(number) == math.inf or number != number:
            raise ValueError
        return number

    def category(self, value: Any) -> Any:
        """The one that is spelt the same, or else the same but for letter case, or else the same number."""
        if value is not None:
            written = _as_written(value)
            for spell, spelt in ((name_of, written), (_folded, _folded(written))):
                for category in self.categories:
                    if spell(category) == spelt:
                        return category
            number = float(value if len(self.categories) == 2 and isinstance(value, bool) else written)
            for category in self.categories:
                if plain(category) == number or (
                    number.is_integer() and name_of(category) == name_of(number)
                ):
                    return category
        raise ValueError

    def __str__(self) -> str:
        """As the model is told."""
        listed = json.dumps(plain(list(self.categories)), ensure_ascii=False, default=str)
        one = _TYPES.get(self.type) or f"exactly one of {listed}"
        return (f"a list, in which each item is {one}" if self.is_list else one) + ", or null" * self.optional


def respelled(value: Any, kind: Any) -> Any:
    """JSON for a pydantic type, with each category spelt as pydantic wants it, such as 4 for "4"."""
    variable = Variable.of(kind)
    if variable.is_list and isinstance(value, list):
        return [respelled(item, variable.type or variable.categories) for item in value]
    if isinstance(value, dict) and get_origin(variable.type) is dict and get_args(variable.type):
        return {key: respelled(item, get_args(variable.type)[1]) for key, item in value.items()}
    if isinstance(value, dict) and (fields := getattr(variable.type, "model_fields", None)):
        if variable.type.__pydantic_root_model__:
            return respelled(value, fields["root"].annotation)
        known = {key: field.annotation for name, field in fields.items() for key in (name, *aliases(field))}
        # pydantic would drop the key, and give the field that was meant its default.
        if (unknown := value.keys() - known) and len(value) - len(unknown) < len(fields):
            raise ValueError(f"{min(unknown)}: the schema has no such key")
        return {key: respelled(item, known.get(key)) for key, item in value.items()}
    if variable.categories or (variable.type is str and isinstance(value, int | float)):
        with suppress(ValueError):
            return plain(variable.read(value))
    return value


def aliases(field: Any) -> list[str]:
    """The other names of a pydantic field."""
    names = getattr(field.validation_alias, "choices", [field.validation_alias])
    return [name for name in names if isinstance(name, str)]


def plain(value: Any) -> Any:
    """With no models, enums or numpy types in it."""
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.value if isinstance(value, enum.Enum) else value


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if value is None or type(value).__name__ == "NAType":
        return True
    differs = value != value  # NaN and NaT differ from themselves. An array gives an array.
    return getattr(differs, "shape", ()) == () and bool(differs)


def name_of(category: object) -> str:
    """A column of whole numbers with gaps holds floats, so 1.0 is called 1."""
    value = category.value if isinstance(category, enum.Enum) else category
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _folded(category: object) -> str:
    return name_of(category).strip().casefold()


def _as_written(value: Any) -> str:
    return value.text if isinstance(value, Number) else name_of(value)
