"""Tasks that are stored as conversations: OpenAI's `messages`, and ShareGPT."""

import re
from collections.abc import Mapping
from typing import Any

from .columns import cell_text, structure

_SPEAKERS = {
    "human": "user",
    "gpt": "assistant",
    "chatgpt": "assistant",
    "bot": "assistant",
    "model": "assistant",
}


def turns_of(value: Any) -> list[tuple[str, str | None]] | None:
    """Each speaker and their words, with None for a picture or a sound. None if it is no conversation."""
    if isinstance(value, str) and not re.match(r"""\[\s*\{\s*["'](?:role|content|from|value)["']""", value):
        return None
    messages = structure(value)
    if not isinstance(messages, list) or not all(isinstance(each, Mapping) for each in messages):
        return None
    turns: list[tuple[str, str | None]] = []
    for message in messages:
        speaker = cell_text(message.get("role", message.get("from"))).lower()
        content = message.get("content", message.get("value"))
        if not speaker:
            return None
        blocks = [content] if isinstance(content, str | None) else structure(content)
        texts = [
            block.get("text") if isinstance(block, Mapping) else cell_text(block) for block in _listed(blocks)
        ]
        turns.append((_SPEAKERS.get(speaker, speaker), None if None in texts else "\n".join(map(str, texts))))
    return turns


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def question_and_reply(turns: list[tuple[str, str]]) -> tuple[str, str]:
    """Everything up to the user's last message, and the reply that ends the conversation."""
    asked = [place for place, (speaker, text) in enumerate(turns) if speaker == "user" and text]
    if not asked:
        return "", ""
    before = [(speaker, text) for speaker, text in turns[: asked[-1] + 1] if text]
    reply = turns[-1][1] if len(turns) > asked[-1] + 1 else ""
    if all(speaker in ("system", "developer") for speaker, _ in before[:-1]):
        return "\n\n".join(text for _, text in before), reply
    return "\n\n".join(f"{speaker.capitalize()}: {text}" for speaker, text in before), reply
