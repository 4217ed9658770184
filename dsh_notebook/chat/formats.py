"""The shapes that an answer can be asked for in: what the model is told, how it is read, and how it shows."""

import json
from typing import Any

from ..errors import DeepSeekError, InputError
from ..text.plain import fence


class Format:
    """Markdown, from which the other formats differ."""

    name = "markdown"
    instruction = ""
    is_data = False
    """The server is asked for JSON, and half an answer is of no use."""
    has_blocks = True
    """The start of an answer can be shown apart from the rest."""

    def parse(self, answer: str) -> Any:
        """What becomes `Reply.data`."""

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
            advice = "Describe the object you want and ask again."
            raise DeepSeekError("invalid-answer", "The answer is not valid JSON.", advice) from None


MARKDOWN = Format()
FORMATS = {each.name: each for each in (MARKDOWN, Code(), Json(), Text())}


def find_format(name: str) -> Format:
    if name not in FORMATS:
        cause = f"There is no format called {name!r}."
        raise InputError("bad-format", cause, f"Use one of {', '.join(FORMATS)}.")
    return FORMATS[name]
