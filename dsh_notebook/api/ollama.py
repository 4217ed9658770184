"""Ollama drops what does not fit in its context, and answers as if it had read it all."""

from contextlib import suppress
from typing import Any

from ..errors import APIError
from ..text.language import tr
from .providers import Endpoint
from .transport import Download, Limits, Transport, get_json


def check_prompt_was_read(
    transport: Transport, endpoint: Endpoint, body: dict[str, Any], estimate: int, read: int
) -> None:
    """Raise if part of the prompt was dropped. `read` is its size as reported, and `estimate` as guessed."""
    context = _context_length(endpoint, body["model"])
    if context:
        dropped = read >= context or (
            1.5 * estimate > context and _skipped_a_turn(transport, endpoint, body, read)
        )
    else:
        dropped = 1000 < read < estimate / 2
    if dropped:
        cause = tr(
            "The prompt did not fit in Ollama's context, so the model read only {n:,} tokens of it.", n=read
        )
        advice = tr("Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or send less.")
        raise APIError("prompt-cut", cause, advice)


def _context_length(endpoint: Endpoint, model: str) -> int | None:
    with suppress(LookupError, TypeError, ValueError):
        for loaded in get_json(endpoint, "/api/ps")["models"]:
            if loaded["name"] in (model, f"{model}:latest"):
                return int(loaded["context_length"])
    return None


def _skipped_a_turn(transport: Transport, endpoint: Endpoint, body: dict[str, Any], read: int) -> bool:
    """Old messages go whole. If the prompt is as long without the oldest, that one was not in it."""
    oldest, *rest = (message for message in body["messages"] if message["role"] != "system")
    if not rest:
        return False
    shorter = body | {"messages": [each for each in body["messages"] if each is not oldest], "max_tokens": 1}
    with suppress(APIError):
        usage = transport.send(endpoint, shorter, Limits(300, 300), Download.follow).usage
        return usage is not None and usage.prompt_tokens == read
    return False
