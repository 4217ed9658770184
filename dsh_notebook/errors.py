"""Our errors and notes. Each is one line that names the cause and the next step.

DeepSeekError
├── InputError    a bad setting, file, name or argument; nothing was sent
└── APIError      the server could not be reached, refused, or broke off
    └── AccountError    no key, a rejected key or an empty balance; every request would fail
"""

from typing import Any, Self


class Note(str):
    """A line for the user. Code tests its `kind`, never its words."""

    kind: str
    cause: str
    next_step: str

    def __new__(cls, kind: str = "", cause: str = "", next_step: str = "") -> Self:
        gap = "" if cause.endswith(("。", "：")) else " "  # Chinese punctuation has its own space.
        note = super().__new__(cls, f"{cause}{gap}{next_step}".strip())
        note.kind, note.cause, note.next_step = kind, cause, next_step
        return note

    def __getnewargs__(self) -> Any:
        return self.kind, self.cause, self.next_step


NO_NOTE = Note()


class DeepSeekError(Exception):
    """The base of our errors. `reply` is the `Reply` holding whatever had arrived, or None."""

    reply: Any = None

    def __init__(self, kind: str, cause: str, next_step: str = "") -> None:
        self.kind, self.cause, self.next_step = kind, cause, next_step

    @property
    def note(self) -> Note:
        return Note(self.kind, self.cause, self.next_step)

    def reword(self, cause: str) -> None:
        self.cause, self.args = cause, (self.kind, cause, self.next_step)

    def __str__(self) -> str:
        return str(self.note)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def _render_traceback_(self) -> list[str]:
        # IPython shows this instead of the frames, whose locals `%xmode Verbose` would print.
        return [f"{type(self).__name__}: {self}"]


class InputError(DeepSeekError, ValueError):
    """A bad setting, file, name or argument."""


class APIError(DeepSeekError):
    """The server could not be reached, refused the request, or broke off."""

    def __init__(
        self, kind: str, cause: str, next_step: str = "", *, status: int | None = None, retry: bool = False
    ) -> None:
        super().__init__(kind, cause, next_step)
        self.status, self.retry, self.retry_after = status, retry, 0.0


class AccountError(APIError):
    """No key, a rejected key or an empty balance."""


class Interrupted(KeyboardInterrupt):
    """An interrupt, carrying in `reply` whatever had arrived.

    Not a DeepSeekError, so that a loop which skips failed requests can still be stopped.
    """

    reply: Any = None

    def _render_traceback_(self) -> list[str]:
        return [f"Interrupted: {self}"]
