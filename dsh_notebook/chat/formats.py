"""The shapes that an answer can be asked for in: what the model is told, how it is read, and how it shows."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

from ..errors import InputError
from ..text.language import listed, tr, tr_noop
from ..text.plain import fence
from .variables import Number, Variable, name_of, respelled

_OBJECT_IN_PROSE = re.compile(r"[^{\[]*(\{.*\})[^}\]]*", re.DOTALL)
# JSON would read the start of these LaTeX commands as a control character.
_LATEX_COMMAND = re.compile(
    r"""\\\\ | (?P<command>
        \\[bfr][a-zA-Z]
      | \\(?:text[a-z]*|times|theta|tilde|tfrac|tbinom|triangle[a-z]*|therefore|tanh?|tau|tag|top?)(?![a-z])
      | \\(?:nabla|n[lg]?eq|neg|not(?:in)?|nmid|nexists|nsubseteq|newline|nonumber|nolimits)(?![a-z])
      # \nu, \ne and \ni only within maths, since a line may start with "e.g." or "i = 0".
      | (?<=[ $("])\\n[uei](?![a-z]) | \\n[uei](?=[_^}]|(?![a-z])[^"$\\]{0,40}\$\D)
    )""",
    re.VERBOSE,
)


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
        return self._load(answer, float)

    def _load(self, answer: str, number: Callable[[str], float] = Number) -> Any:
        text = answer if answer.startswith("{") else self.code(answer)
        text = found[1] if (found := _OBJECT_IN_PROSE.fullmatch(text)) else text
        text = _LATEX_COMMAND.sub(lambda found: f"\\{found[0]}" if found["command"] else found[0], text)
        try:
            # `int` refuses NaN and Infinity, which are not JSON.
            return json.loads(text, parse_float=number, parse_constant=int, object_pairs_hook=_one_value_each)
        except (ValueError, RecursionError):
            raise Rejection(tr_noop("it is not valid JSON")) from None


def _one_value_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs) and any(values[key] != value for key, value in pairs):
        raise ValueError
    return values


class Coded(Json):
    """An answer that gives each of some variables a value."""

    variables: dict[str, Variable]


class Categories(Coded):
    name = "categories"

    def __init__(self, variable: Variable) -> None:
        self.variables = {"label": replace(variable, type=None)}
        self._listed = json.dumps(list(map(name_of, variable.categories)), ensure_ascii=False)
        self.instruction = (
            f'Answer with one JSON object, {{"label": ...}}, whose label is exactly one of {self._listed}.'
        )
        if variable.meanings:
            self.instruction += f" The labels mean:{variable.meanings}"

    def parse(self, answer: str) -> Any:
        value = answer
        with suppress(ValueError):
            value = self._load(answer)
        if isinstance(value, dict) and value:
            value = value.get("label", next(iter(value.values())) if len(value) == 1 else None)
        with suppress(ValueError):
            return self.variables["label"].category(value)
        raise Rejection(tr_noop("its label is not one of {categories}"), categories=self._listed)


class Codebook(Coded):
    """A dict with a value for each variable."""

    name = "codebook"

    def __init__(self, variables: Mapping[Any, Any]) -> None:
        self.variables = {str(name): Variable.of(kind).checked(name) for name, kind in variables.items()}
        self.instruction = "Answer with one JSON object that has all of these keys, and nothing else:"
        for name, variable in self.variables.items():
            self.instruction += f'\n\n"{name}": {variable}.'
            if variable.meanings:
                self.instruction += f" They mean:{variable.meanings}"

    def parse(self, answer: str) -> Any:
        given, values = self._load(answer), {}
        for name, variable in self.variables.items():
            try:
                values[name] = variable.read(given[name])
            except (ValueError, LookupError, TypeError):
                raise Rejection(tr_noop("it has no valid value for {name}"), name=name) from None
        return values


class Schema(Coded):
    """An instance of a pydantic model."""

    name = "schema"

    def __init__(self, model: Any) -> None:
        self.model = model
        self.variables = {name: Variable.of(field.annotation) for name, field in model.model_fields.items()}
        schema = json.dumps(model.model_json_schema(), ensure_ascii=False)
        self.instruction = (
            f"Answer with one JSON object that fits this JSON Schema, and nothing else:\n{schema}"
        )

    def parse(self, answer: str) -> Any:
        from pydantic import ValidationError

        try:
            try:
                return self.model.model_validate_json(json.dumps(respelled(self._load(answer), self.model)))
            except ValueError:
                # The faults of the answer as it was written come first: stored requests quote them.
                self.model.model_validate_json(self.code(answer))
                raise
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, each['loc'])) or 'the object'}: {each['msg']}" for each in error.errors()
            )
            raise ValueError("; ".join(faults)) from None


MARKDOWN = Format()
FORMATS = {each.name: each for each in (MARKDOWN, Code(), Json(), Text())}


def find_format(format: object) -> Format:
    """From a format's name, a list of categories, a dict of variables or a pydantic model."""
    if isinstance(format, str) and format in FORMATS:
        return FORMATS[format]
    if isinstance(format, type) and hasattr(format, "model_json_schema"):
        return Schema(format)
    if isinstance(format, Mapping) and not all(
        isinstance(each, str | Real | None) for each in format.values()
    ):
        return Codebook(format)
    if (variable := Variable.of(format)).categories and not (variable.is_list or variable.optional):
        return Categories(variable.checked("label"))
    advice = tr("Use one of {names}, a list of categories, or a pydantic model.", names=listed(FORMATS))
    raise InputError("bad-format", tr("There is no format {format!r}.", format=format), advice)
