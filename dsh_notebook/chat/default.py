"""The default client, and the functions that use it."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from ..effort.decision import Decision
from ..effort.signals import Messages
from .client import DeepSeek


@cache
def default_client() -> DeepSeek:
    return DeepSeek()


def configure(**settings: Any) -> None:
    """Change the settings of the magics and of these functions. `%config DeepSeek` lists them."""
    default_client().configure(**settings)


def route(
    text: str | Messages, *, todo: str | None = None, errors: int = 0, previous: Decision | str | None = None
) -> Decision:
    """The configured router's decision for a request, or for an OpenAI-style message list. Sends nothing."""
    decision: Decision = default_client().router.route(text, todo=todo, errors=errors, previous=previous)
    return decision


def ask(prompt: str, **options: Any) -> Any:
    return default_client().ask(prompt, **options)


def ask_many(prompts: Iterable[Any], **options: Any) -> Any:
    return default_client().ask_many(prompts, **options)


for _function, _method in ((ask, DeepSeek.ask), (ask_many, DeepSeek.ask_many)):
    _function.__doc__ = _method.__doc__
