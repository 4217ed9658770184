"""The shapes that an answer can be asked for in: what the model is told, how it is read, and how it shows."""

import enum
import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args, get_origin

from ..errors import InputError
from ..text.language import listed, tr, tr_noop
from ..text.plain import fence


class Rejection(ValueError):
    """What is wrong with an answer. The model is always told in English, and the user reads `shown`."""

    def __init__(self, message: str, **values: str) -> None:
        super().__init__(message.format(**values))
        self.shown = tr(message, **values)


class Format:
    """Markdown, from which the other formats differ."""

    name = "markdown"
    instruction = ""
    is_data = False
    """The server is asked for JSON, and half an answer is of no use."""
    has_blocks = True
    """The start of an answer can be shown apart from the rest."""

    def parse(self, answer: str) -> Any:
        """What becomes `Reply.data`. A ValueError tells the model why its answer was rejected."""

    def markdown(self, answer: str) -> str | None:
        """The answer as Markdown that is safe to show, or None to show it as plain text."""
        from ..text.markdown import safe_markdown

        return safe_markdown(answer)

    def next_cell(self, answer: str) -> str:
        """The code to put in a new cell, if any."""
        return ""


class Text(Format):
    name, has_blocks = "text", False
    instruction = "Answer in plain text, with no Markdown or LaTeX."

    def markdown(self, answer: str) -> None:
        return None


class _Fenced(Format):
    language, has_blocks = "", False

    def markdown(self, answer: str) -> str | None:
        fences = sum(line.lstrip().startswith("```") for line in answer.split("\n"))
        if fences and fences % 2 == 0:
            return super().markdown(answer)
        return fence(self.code(answer), self.language)

    def code(self, answer: str) -> str:
        from ..text.markdown_parser import answer_code

        return answer_code(answer, self.language)


class Code(_Fenced):
    name, language = "code", "python"
    instruction = (
        "Answer with one fenced block of Python that is ready to run in a notebook cell, and nothing "
        "else. Put any explanation in comments."
    )

    def next_cell(self, answer: str) -> str:
        return self.code(answer)


class Json(_Fenced):
    name, language, is_data = "json", "json", True
    instruction = "Answer with one valid JSON object and nothing else."

    def parse(self, answer: str) -> Any:
        try:
            return json.loads(self.code(answer))
        except (ValueError, RecursionError):
            raise Rejection(tr_noop("it is not valid JSON")) from None


class Categories(Json):
    name = "categories"

    def __init__(self, categories: Iterable[Any]) -> None:
        """A mapping also says what each category means."""
        self.categories = list(categories)
        if any(map(is_blank, self.categories)):
            raise InputError(
                "bad-format", tr("One of the categories is blank."), tr("Leave it out, or name it.")
            )
        self._by_text = {_plain(category): category for category in self.categories}
        if len(self._by_text) < max(2, len(self.categories)):
            cause = tr("The categories must be two or more, and differ by more than letter case.")
            raise InputError("bad-format", cause, tr('Give a list such as ["yes", "no"].'))
        self._listed = json.dumps(list(map(_name, self.categories)), ensure_ascii=False)
        self.instruction = (
            f'Answer with one JSON object, {{"label": ...}}, whose label is exactly one of {self._listed}.'
        )
        if isinstance(categories, Mapping):
            meanings = (f"\n{_name(category)}: {meaning}" for category, meaning in categories.items())
            self.instruction += f" The labels mean:{''.join(meanings)}"

    def parse(self, answer: str) -> Any:
        try:
            value = super().parse(answer)
        except ValueError:
            value = answer
        if isinstance(value, dict) and value:
            value = value.get("label", next(iter(value.values())) if len(value) == 1 else None)
        return self.category(value)

    def category(self, value: object) -> Any:
        for category in self.categories:
            if value == category:
                return category
        if value is None or _plain(value) not in self._by_text:
            raise Rejection(tr_noop("its label is not one of {categories}"), categories=self._listed)
        return self._by_text[_plain(value)]


class Schema(Json):
    """An instance of a pydantic model."""

    name = "schema"

    def __init__(self, model: Any) -> None:
        self.model = model
        schema = json.dumps(model.model_json_schema(), ensure_ascii=False)
        self.instruction = (
            f"Answer with one JSON object that fits this JSON Schema, and nothing else:\n{schema}"
        )

    def parse(self, answer: str) -> Any:
        from pydantic import ValidationError

        try:
            return self.model.model_validate_json(self.code(answer))
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, each['loc'])) or 'the object'}: {each['msg']}" for each in error.errors()
            )
            raise ValueError("; ".join(faults)) from None


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if value is None or type(value).__name__ == "NAType":
        return True
    differs = value != value  # NaN and NaT differ from themselves. An array gives an array.
    return getattr(differs, "shape", ()) == () and bool(differs)


def _name(category: object) -> str:
    """A column of whole numbers with gaps holds floats, so 1.0 is called 1."""
    value = category.value if isinstance(category, enum.Enum) else category
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _plain(category: object) -> str:
    return _name(category).strip().casefold()


MARKDOWN = Format()
FORMATS = {each.name: each for each in (MARKDOWN, Code(), Json(), Text())}


def find_format(format: object) -> Format:
    """From a format's name, a list of categories or a pydantic model."""
    if isinstance(format, str) and format in FORMATS:
        return FORMATS[format]
    if isinstance(format, type) and hasattr(format, "model_json_schema"):
        return Schema(format)
    if format is bool:
        return Categories([True, False])
    if get_origin(format) is Literal:
        return Categories(get_args(format))
    if isinstance(format, Iterable) and not isinstance(format, str | bytes):
        # A set, or Polars's unique(), has another order each time, which would stop requests from replaying.
        unordered = isinstance(format, set | frozenset) or type(format).__module__.startswith("polars")
        return Categories(sorted(format, key=str) if unordered else format)
    advice = tr("Use one of {names}, a list of categories, or a pydantic model.", names=listed(FORMATS))
    raise InputError("bad-format", tr("There is no format {format!r}.", format=format), advice)
