"""The default client, and the functions that use it."""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from ..client import DeepSeek
from ..effort.decision import Decision
from ..effort.signals import Messages
from ..text.redact import Secret


@cache
def default_client() -> DeepSeek:
    return DeepSeek()


def route(
    text: str | Messages, *, todo: str | None = None, errors: int = 0, previous: Decision | str | None = None
) -> Decision:
    """The configured router's decision for a request, or for an OpenAI-style message list. Sends nothing."""
    decision: Decision = default_client().router.route(text, todo=todo, errors=errors, previous=previous)
    return decision


def _on_default_client(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def function(*arguments: Any, **options: Any) -> Any:
        # Wrapped at once, because a verbose traceback prints this frame's variables.
        options["api_key"] = Secret.of(options.get("api_key"))
        return method(default_client(), *arguments, **options)

    _self, *parameters = inspect.signature(method).parameters.values()
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__module__, function.__qualname__ = __name__, method.__name__
    return function


ask = _on_default_client(DeepSeek.ask)
ask_many = _on_default_client(DeepSeek.ask_many)
configure = _on_default_client(DeepSeek.configure)
