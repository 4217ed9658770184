"""The shapes that an answer can be asked for in: what the model is told, how it is read, and how it shows."""

import json
from collections.abc import Iterable
from typing import Any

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
        self.categories = list(categories)
        self._by_text = {_plain(category): category for category in self.categories}
        if len(self._by_text) < max(2, len(self.categories)):
            cause = tr("The categories must be two or more, and differ by more than letter case.")
            raise InputError("bad-format", cause, tr('Give a list such as ["yes", "no"].'))
        self._listed = json.dumps([str(category) for category in self.categories], ensure_ascii=False)
        self.instruction = (
            f'Answer with one JSON object, {{"label": ...}}, whose label is exactly one of {self._listed}.'
        )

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


def _plain(category: object) -> str:
    return str(category).strip().casefold()


MARKDOWN = Format()
FORMATS = {each.name: each for each in (MARKDOWN, Code(), Json(), Text())}


def find_format(format: object) -> Format:
    """From a format's name, a list of categories or a pydantic model."""
    if isinstance(format, str) and format in FORMATS:
        return FORMATS[format]
    if isinstance(format, type) and hasattr(format, "model_json_schema"):
        return Schema(format)
    if isinstance(format, Iterable) and not isinstance(format, str | bytes | type):
        # A set has another order in each kernel, which would stop its requests from replaying.
        return Categories(sorted(format, key=str) if isinstance(format, set | frozenset) else format)
    advice = tr("Use one of {names}, a list of categories, or a pydantic model.", names=listed(FORMATS))
    raise InputError("bad-format", tr("There is no format {format!r}.", format=format), advice)
