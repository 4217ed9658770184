"""Our errors. Each is one line that names the cause and the next step.

DeepSeekError
├── InputError    a bad setting, file, name or argument; nothing was sent
└── APIError      the server could not be reached, refused, or broke off
    └── AccountError    no key, a rejected key or an empty balance; every request would fail
"""

from typing import Any


class DeepSeekError(Exception):
    """The base of our errors. `reply` is the `Reply` holding whatever had arrived, or None."""

    reply: Any = None

    def _render_traceback_(self) -> list[str]:
        # IPython shows this instead of the frames, whose locals `%xmode Verbose` would print.
        return [f"{type(self).__name__}: {self}"]


class InputError(DeepSeekError, ValueError):
    """A bad setting, file, name or argument."""


class APIError(DeepSeekError):
    """The server could not be reached, refused the request, or broke off."""

    def __init__(
        self, message: str, *, status: int | None = None, retry: bool = False, retry_after: float = 0.0
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry = retry
        self.retry_after = retry_after


class AccountError(APIError):
    """No key, a rejected key or an empty balance."""


class Interrupted(KeyboardInterrupt):
    """An interrupt, carrying in `reply` whatever had arrived.

    Not a DeepSeekError, so that a loop which skips failed requests can still be stopped.
    """

    reply: Any = None

    def _render_traceback_(self) -> list[str]:
        return ["Interrupted: what had arrived is kept."]
