"""What the pipeline tells whoever is watching, always on the caller's thread.

Named tuples, because dataclasses take five times as long to define, and a first reply waits for these.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..errors import Note
from .reply import Reply, Step


class Started(NamedTuple):
    reply: Reply
    """Empty so far, but for its decision."""


class Waiting(NamedTuple):
    """Repeated until the first token, and while a stream is silent, with the seconds since the last."""

    seconds: float


class Retrying(NamedTuple):
    notice: Note


class Thinking(NamedTuple):
    """The reasoning as shown is `settled`, which only grows, and then `pending`, which may change."""

    settled: str
    pending: str
    new: str
    """What the model has written since the last event, as it wrote it."""


class Thought(NamedTuple):
    """The reasoning is over, and translated as far as it will be."""

    shown: str
    original: str


class Answering(NamedTuple):
    """More of the answer. It repeats with no text during a pause, so that a view can catch up."""

    text: str
    last: bool = False


class Retracted(NamedTuple):
    """The answer so far turned out to be reasoning."""


class Finished(NamedTuple):
    """The request is over, whatever its status."""

    reply: Reply


class Stepped(NamedTuple):
    """An agent step has begun or moved on."""

    step: Step
    begins: bool = False


Event = Started | Waiting | Retrying | Thinking | Thought | Answering | Retracted | Finished | Stepped
Watcher = Callable[[Event], None]
