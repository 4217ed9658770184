"""The shapes that an answer can be asked for in."""

import json
from typing import Any

from ..errors import DeepSeekError, InputError

INSTRUCTIONS = {
    "markdown": "",
    "code": "Answer with one fenced block of Python that is ready to run in a notebook cell, and nothing "
    "else. Put any explanation in comments.",
    "json": "Answer with one valid JSON object and nothing else.",
    "text": "Answer in plain text, with no Markdown or LaTeX.",
}


def instruction_for(format: str) -> str:
    if format not in INSTRUCTIONS:
        raise InputError(
            "not-found", f"There is no format called {format!r}.", f"Use one of {', '.join(INSTRUCTIONS)}."
        )
    return INSTRUCTIONS[format]


def code_in(answer: str) -> str:
    """The answer's Python blocks, else its first block, else all of it."""
    from ..text.markdown_parser import fenced_blocks

    blocks = fenced_blocks(answer)
    python = [code for language, code in blocks if language.lower() in ("python", "py", "python3", "ipython")]
    return "\n".join(python or [code for _, code in blocks[:1]] or [answer]).strip("\n")


def data_in(answer: str) -> Any:
    try:
        return json.loads(answer if answer.lstrip().startswith(("{", "[")) else code_in(answer))
    except (ValueError, RecursionError):
        raise DeepSeekError(
            "bad-file", "The answer is not valid JSON.", "Describe the object you want and ask again."
        ) from None
