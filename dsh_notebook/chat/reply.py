"""What a request gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum
from typing import Any, Literal, NamedTuple

from ..api.providers import Message
from ..api.usage import Cost, Usage
from ..attach.attachments import Attachment
from ..effort.decision import Decision
from ..errors import NO_NOTE, Note
from ..text.language import current_language, speaking
from ..text.plain import one_line
from .formats import MARKDOWN, Format
from .turns import Conversation

FIXED = "fixed effort"
"""The one reason of a decision that was not routed."""


class Ending(Enum):
    COMPLETE = "complete"
    TRUNCATED = "truncated"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    REJECTED = "rejected"
    """The answer was paid for and is stored, but did not fit its format or its check."""
    OVER_BUDGET = "over budget"
    """It was cut to stay within `max_cost`, and is not stored."""


_STATUSES = {Ending.REJECTED: "failed", Ending.OVER_BUDGET: "interrupted"}
_STORED = (
    "text",
    "reasoning",
    "tool_calls",
    "scripted",
    "finish_reason",
    "served_model",
    "fingerprint",
    "latency",
)
_SPENT = {"usage": Usage, "estimated_usage": Usage, "cost": Cost}


class Translation(NamedTuple):
    """What translating the reasoning took, apart from the reply's own usage and cost."""

    usage: Usage
    cost: Cost | None
    failed_batches: int
    stopped: Note


@dataclass(repr=False)
class Reply:
    """A reply, or as much of one as arrived. `usage` and `cost` are None where they are not known."""

    decision: Decision
    ending: Ending = Ending.FAILED
    text: str = ""
    reasoning: str = ""
    """As the model wrote it."""
    reasoning_zh: str = ""
    """As it is shown."""
    data: Any = None
    """The parsed answer: JSON, a category or an instance of a pydantic model."""
    steps: list["Step"] = field(default_factory=list)
    usage: Usage | None = None
    cost: Cost | None = None
    estimated_usage: Usage | None = None
    """Our guess where the server reported no usage, as for a stream that was cut."""
    translation: Translation | None = None
    rejected: list["Reply"] = field(default_factory=list)
    """The answers before this one that failed validation. `usage` and `cost` include them."""
    replayed: bool = False
    scripted: bool = False
    error: Note = NO_NOTE
    """Why the status is not complete."""
    notes: list[Note] = field(default_factory=list)
    prompt: str = ""
    model: str = ""
    format: Format = MARKDOWN
    tool_calls: list[Message] = field(default_factory=list)
    created: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0.0
    latency: float | None = None
    """The seconds that the server took when it was first asked. Older stores do not say."""
    retries: int = 0
    finish_reason: str = ""
    served_model: str = ""
    fingerprint: str = ""
    """The model and its fingerprint, as the server reported them."""
    language: str = field(default_factory=current_language)
    """Of our own words about it."""
    # What a follow-up needs.
    key: str = ""
    server: str = ""
    attachments: Sequence[Attachment] = ()
    conversation: Conversation | None = None

    @property
    def status(self) -> str:
        """One of "complete", "truncated", "interrupted" and "failed"."""
        return _STATUSES.get(self.ending, self.ending.value)

    @property
    def is_answered(self) -> bool:
        return self.ending in (Ending.COMPLETE, Ending.TRUNCATED)

    @property
    def id(self) -> str:
        """Its key in the store is not enough, since a fresh reply takes that over."""
        return f"{self.key}@{self.created.isoformat()}"

    def as_stored(self) -> dict[str, Any]:
        spent = {name: (value := getattr(self, name)) and vars(value) for name in _SPENT}
        return {name: getattr(self, name) for name in _STORED} | spent | {"created": self.created.isoformat()}

    def restore(self, stored: dict[str, Any]) -> None:
        self.finish_reason = "stop"  # Store version 1 kept no other kind.
        vars(self).update({name: stored[name] for name in _STORED if name in stored})
        vars(self).update({name: kind(**stored[name]) for name, kind in _SPENT.items() if stored.get(name)})
        self.created, self.replayed = datetime.fromisoformat(stored["created"]), True
        self.ending = Ending.TRUNCATED if self.finish_reason == "length" else Ending.COMPLETE

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Reply {self.status}, {self.decision.level}: {one_line(self.text or self.error, 60)!r}>"

    def _ipython_display_(self) -> None:
        from ..display.bundles import display_reply
        from ..display.steps import display_run

        with speaking(self.language):
            (display_run if self.steps else display_reply)(self)


def is_stored_reply(stored: dict[str, Any] | None) -> bool:
    """Whether a stored entry has a reply's shape. Those of store version 1 have no checksum to go by."""
    match stored := stored or {}:
        case {"text": str(text), "reasoning": str(), "tool_calls": list(calls), "usage": dict() | None}:
            return "created" in stored and bool(text or calls or "finish_reason" in stored)
    return False


class Output(NamedTuple):
    """Something that the agent's code showed, as Jupyter's `data` and `metadata`, each by MIME type."""

    data: dict[str, Any]
    metadata: dict[str, Any]
    left_out: int = 0
    """How many characters are missing from the middle of printed text."""

    @property
    def is_text(self) -> bool:
        return self.data.keys() == {"text/plain"}


@dataclass
class Action:
    """One tool call of an agent step."""

    tool: str
    state: Literal["waiting", "running", "done", "failed", "declined", "interrupted"] = "waiting"
    code: str = ""
    output: str = ""
    """What came of it, in the text that the model reads."""
    shown: list[Output] = field(default_factory=list)
    """What the code printed and displayed, in order."""
    error: str = ""
    """For the user: the traceback, or that the call was malformed."""
    todo: str = ""
    """The item that was in progress."""

    @property
    def figures(self) -> list[str]:
        """PNG images, in base64."""
        return [output.data["image/png"] for output in self.shown if "image/png" in output.data]


@dataclass
class Step:
    """One request of an agent run, and the tool calls that it asked for."""

    number: int
    todo: str
    reply: Reply
    actions: list[Action] = field(default_factory=list)
    todos: list[dict[str, str]] = field(default_factory=list)
    """The checklist as this step left it."""
    skipped: frozenset[str] = frozenset()
    """The items of the checklist whose code was declined, and that no later step has done."""

    @property
    def level(self) -> str:
        return self.reply.decision.level

    @property
    def state(self) -> str:
        if self.reply.status != "complete":
            return self.reply.status
        return next((action.state for action in self.actions if action.state != "done"), "done")

    @property
    def code(self) -> str:
        return "\n".join(action.code for action in self.actions if action.code)

    @property
    def output(self) -> str:
        return "\n".join(action.output for action in self.actions if action.code)
