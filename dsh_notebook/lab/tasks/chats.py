"""Tasks that are stored as conversations: OpenAI's `messages`, and ShareGPT."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from .columns import cell_text, structure

_WRITTEN_OUT = re.compile(r"""\[\s*\{\s*["'](?:role|content|from|value)["']""")
_SPEAKERS = {"human": "user", "developer": "system"}
_SPEAKERS |= dict.fromkeys(("gpt", "chatgpt", "bot", "model"), "assistant")


def turns_of(value: Any) -> list[tuple[str, str | None]] | None:
    """Each speaker and their words, with None for a picture or a sound. None if it is no conversation."""
    if isinstance(value, str) and not _WRITTEN_OUT.match(value):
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
        blocks = content if isinstance(content, str) else structure(content)
        blocks = blocks if isinstance(blocks, list) else [blocks]
        texts = [block.get("text") if isinstance(block, Mapping) else cell_text(block) for block in blocks]
        turns.append((_SPEAKERS.get(speaker, speaker), None if None in texts else "\n".join(map(str, texts))))
    return turns


def read_chat(turns: list[tuple[str, Any]]) -> tuple[str, tuple[tuple[str, str], ...], str, str]:
    """The system prompt, the earlier messages, the user's last message, and the reply to it."""
    asked = [place for place, (speaker, text) in enumerate(turns) if speaker == "user" and text]
    if not asked:
        return "", (), "", ""
    before = [(speaker, text) for speaker, text in turns[: asked[-1]] if text]
    system = [text for _, text in takewhile(lambda turn: turn[0] == "system", before)]
    reply = turns[-1][1] if len(turns) > asked[-1] + 1 else ""
    return "\n\n".join(system), tuple(before[len(system) :]), turns[asked[-1]][1], reply
