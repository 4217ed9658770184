"""What the pipeline tells whoever is watching, always on the caller's thread."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from .reply import Reply, Step


@dataclass(frozen=True)
class Started:
    reply: Reply
    """Empty so far, but for its decision."""


@dataclass(frozen=True)
class Waiting:
    """Repeated until the first token."""

    seconds: float


@dataclass(frozen=True)
class Retrying:
    notice: str
    status: int | None


@dataclass(frozen=True)
class Thinking:
    """The reasoning as shown is `settled`, which only grows, and then `pending`, which may change."""

    settled: str
    pending: str
    new: str
    """What the model has written since the last event, as it wrote it."""


@dataclass(frozen=True)
class Thought:
    """The reasoning is over, and translated as far as it will be."""

    shown: str
    original: str


@dataclass(frozen=True)
class Answering:
    """More of the answer. It repeats with no text during a pause, so that a view can catch up."""

    text: str
    last: bool = False


@dataclass(frozen=True)
class Retracted:
    """The answer so far turned out to be reasoning."""


@dataclass(frozen=True)
class Finished:
    """The request is over, whatever its status."""

    reply: Reply


@dataclass(frozen=True)
class Stepped:
    """An agent step has begun or moved on."""

    step: Step
    begins: bool = False


Event = Started | Waiting | Retrying | Thinking | Thought | Answering | Retracted | Finished | Stepped
Watcher = Callable[[Event], None]


def print_retries(event: Event) -> None:
    """The watcher of a call that has no view."""
    if isinstance(event, Retrying):
        print(event.notice, file=sys.stderr)
