"""From a prompt to the exact request: route, steer, and build the body."""

import hashlib
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..api.providers import TEXT_ONLY_MODELS, Endpoint, Message, request_body
from ..attach.attachments import Attachment
from ..chinese.steering import steer_prompt, steer_system
from ..config.settings import DEFAULT_ROUTER
from ..display.status import FIXED, decision_parts
from ..effort.decision import Decision, Level, Reason
from ..effort.router import Router
from ..errors import InputError
from ..text.plain import one_line, visible
from ..text.redact import Redactor
from .formats import instruction_for
from .reply import Reply
from .session import DeepSeekSession

LONGEST_PROMPT = 4_000_000  # characters; more than any model's context holds
_NOMINAL_SCORES: dict[Level, float] = {"off": 0.0, "low": 0.15, "high": 0.45, "max": 0.8}


@dataclass(repr=False)
class Request:
    """A request that is ready to send. It is also what a dry run returns."""

    session: DeepSeekSession
    endpoint: Endpoint
    decision: Decision
    body: dict[str, Any]
    redact: Redactor
    prompt: str
    format: str = "markdown"
    notes: list[str] = field(default_factory=list)
    todo: str | None = None
    errors: int = 0
    sample: int = 0
    repeat: int = 0
    """How many times this cell or batch has already made the same request."""
    fresh: bool = False
    logged: bool = False
    digest: str = field(init=False)

    def __post_init__(self) -> None:
        self.digest = content_key(self.session.identity(self.endpoint), self.body, self.sample)

    @property
    def key(self) -> str:
        return f"{self.digest}/{self.repeat}"

    def empty_reply(self) -> Reply:
        return Reply(
            self.decision,
            prompt=self.redact(self.prompt),
            model=self.session.model,
            format=self.format,
            notes=list(self.notes),
        )

    def __repr__(self) -> str:
        heading = " · ".join([*decision_parts(self.decision), *self.notes, "dry run: nothing was sent"])
        body = json.dumps(self.body, ensure_ascii=False, indent=2)
        return visible(self.redact(f"{heading}\nPOST {self.endpoint.shown_url}\n{body}"))


def content_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def check_prompt(prompt: object, may_be_empty: bool = False) -> None:
    if not isinstance(prompt, str):
        raise InputError(
            "bad-value",
            f"A prompt is a string, not {type(prompt).__name__}.",
            "Pass other things with attach=.",
        )
    if len(prompt) > LONGEST_PROMPT:
        raise InputError(
            "too-large",
            f"The prompt is over {LONGEST_PROMPT:,} characters, more than fits.",
            "Send a part of it.",
        )
    if not (prompt.strip() or may_be_empty):
        raise InputError("bad-value", "The prompt is empty.", "Write what you want to ask.")


def decide(session: DeepSeekSession, prompt: str, **signals: Any) -> Decision:
    """The router's decision, unless the effort is fixed."""
    for level, score in _NOMINAL_SCORES.items():
        if session.effort == level:
            return Decision(level, score, (Reason(FIXED, score),))
    decision: Decision = session.router.route(prompt, **signals)
    return decision


def router_note(router: Router) -> list[str]:
    return [] if router == DEFAULT_ROUTER else [f"router: {router.name or 'custom'}"]


def user_message(session: DeepSeekSession, prompt: str, attachments: Sequence[Attachment] = ()) -> Message:
    text = "\n\n".join([*(attachment.as_text() for attachment in attachments), prompt])
    # Steering is sent at every level, so that routing changes the effort fields and nothing else.
    text = steer_prompt(text, session.steering)
    images = [{"type": "image_url", "image_url": {"url": item.image}} for item in attachments if item.image]
    return {"role": "user", "content": [*images, {"type": "text", "text": text}] if images else text}


def build_request(
    session: DeepSeekSession,
    messages: Sequence[Message],
    decision: Decision,
    *,
    instruction: str = "",
    tools: Sequence[Message] | None = None,
    format: str = "markdown",
    notes: Sequence[str] = (),
    **details: Any,
) -> Request:
    endpoint = session.endpoint()
    if session.model in TEXT_ONLY_MODELS and not all(isinstance(each["content"], str) for each in messages):
        raise InputError(
            "bad-value",
            f"{session.model} cannot see images.",
            "Leave the image out, or use -m deepseek-flash.",
        )
    system = "\n\n".join(filter(None, (session.system, instruction, instruction_for(format))))
    system = steer_system(system, session.steering)
    sends_effort = endpoint.provider.has_effort if session.send_effort is None else session.send_effort
    options = {
        "max_tokens": session.max_tokens,
        "temperature": session.temperature,
        "top_p": session.top_p,
        "tools": tools,
        "response_format": {"type": "json_object"} if format == "json" else None,
    }
    body = request_body(
        endpoint.provider,
        session.model,
        [{"role": "system", "content": system}, *messages] if system else messages,
        decision.level if sends_effort else None,
        options | session.extra_body,
    )
    notes = list(notes)
    if session.effort == "auto":
        notes += router_note(session.router)
    if not sends_effort:
        notes.append("no effort sent: this model has no effort levels")
    request = Request(session, endpoint, decision, body, format=format, notes=notes, **details)
    if session.debug:
        reasons = ", ".join(f"{reason.name} {reason.value:+.2f}" for reason in decision.reasons)
        subject = one_line(request.redact(request.todo or request.prompt), 60)
        print(f"[dsh] {decision.level} {decision.score:.2f} ({reasons}): {subject}", file=sys.stderr)
    return request
