"""A question, and the exact request that it becomes."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..api.providers import TEXT_ONLY_MODELS, Endpoint, Message, request_body
from ..attach.attachments import Attachment
from ..chinese.steering import steer_prompt, steer_system
from ..config.settings import DEFAULT_ROUTER, Settings
from ..effort.decision import Decision
from ..effort.router import Router
from ..errors import InputError, Note
from ..text.language import notice_prompt
from ..text.plain import visible
from ..text.redact import Redactor
from .formats import MARKDOWN, Format
from .reply import Reply

LONGEST_PROMPT = 4_000_000  # characters; more than any model's context holds


@dataclass(frozen=True, slots=True)
class Question:
    prompt: str
    attachments: Sequence[Attachment] = ()
    format: Format = MARKDOWN
    follow: bool = False
    debugging: bool = False
    effort: str = ""
    """In place of the setting."""
    sample: int = 0
    fresh: bool = False
    # What its conversation adds.
    earlier: Sequence[Message] = ()
    previous: Decision | None = None
    notes: Sequence[Note] = ()
    # What the agent adds.
    later: Sequence[Message] = ()
    """The messages since the prompt."""
    instruction: str = ""
    tools: Sequence[Message] | None = None
    todo: str | None = None
    errors: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.prompt, str):
            cause = f"A prompt is a string, not {type(self.prompt).__name__}."
            raise InputError("bad-prompt", cause, "Pass other things with attach=.")
        if len(self.prompt) > LONGEST_PROMPT:
            cause = f"The prompt is over {LONGEST_PROMPT:,} characters, more than fits."
            raise InputError("too-large", cause, "Send a part of it.")
        if not (self.prompt.strip() or self.attachments):
            raise InputError("empty-prompt", "The prompt is empty.", "Write what you want to ask.")
        notice_prompt(self.prompt)

    @property
    def messages(self) -> list[Message]:
        """This turn's own messages, with no steering."""
        text = "\n\n".join([*(attachment.as_text() for attachment in self.attachments), self.prompt])
        images = [{"type": "image_url", "image_url": {"url": a.image}} for a in self.attachments if a.image]
        content = [*images, {"type": "text", "text": text}] if images else text
        return [{"role": "user", "content": content}, *self.later]


@dataclass(repr=False, eq=False, slots=True)
class Request:
    """A request that is ready to send. A dry run returns it, with its `decision` and `body`."""

    settings: Settings
    endpoint: Endpoint
    question: Question
    decision: Decision
    redact: Redactor
    notes: list[Note] = field(init=False)
    digest: str = field(init=False)
    repeat: int = 0
    """How many times this cell or batch has already made the same request."""
    stored: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        settings, question = self.settings, self.question
        self.digest = content_key(self.endpoint.identity, self.body, question.sample)
        self.notes = [*question.notes]
        if (question.effort or settings.effort) == "auto":
            self.notes += router_note(settings.router)
        if not self._sends_effort:
            self.notes.append(Note("no-effort", "no effort sent: this model has no effort levels"))

    @property
    def key(self) -> str:
        return f"{self.digest}/{self.repeat}"

    @property
    def body(self) -> dict[str, Any]:
        """The JSON to post. It is made when needed, so that a batch holds a shared attachment once."""
        settings, question, model = self.settings, self.question, self.settings.model
        messages = [_steered(each, settings.steering) for each in (*question.earlier, *question.messages)]
        if model in TEXT_ONLY_MODELS and not all(isinstance(each["content"], str) for each in messages):
            advice = "Leave the image out, or use -m deepseek-flash."
            raise InputError("no-images", f"{model} cannot see images.", advice)
        rules = "\n\n".join(
            filter(None, (settings.system, question.instruction, question.format.instruction))
        )
        if system := steer_system(rules, settings.steering):
            messages.insert(0, {"role": "system", "content": system})
        options = {
            "max_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "tools": question.tools,
            "response_format": {"type": "json_object"} if question.format.is_data else None,
        }
        level = self.decision.level if self._sends_effort else None
        return request_body(self.endpoint.provider, model, messages, level, options | settings.extra_body)

    @property
    def _sends_effort(self) -> bool:
        chosen = self.settings.send_effort
        return self.endpoint.provider.has_effort if chosen is None else chosen

    def empty_reply(self) -> Reply:
        prompt, format = self.redact(self.question.prompt), self.question.format
        return Reply(
            self.decision, prompt=prompt, model=self.settings.model, format=format, notes=[*self.notes]
        )

    def __repr__(self) -> str:
        level, score = self.decision.level, f"score {self.decision.score:.2f}"
        heading = " · ".join([level, score, *self.notes, "dry run: nothing was sent"])
        body = json.dumps(self.body, ensure_ascii=False, indent=2)
        return visible(self.redact(f"{heading}\nPOST {self.endpoint.shown_url}\n{body}"))


def content_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def router_note(router: Router) -> list[Note]:
    return [] if router == DEFAULT_ROUTER else [Note("router", f"router: {router.name or 'custom'}")]


def _steered(message: Message, mode: str) -> Message:
    if message["role"] != "user":
        return message
    if isinstance(content := message["content"], str):
        return message | {"content": steer_prompt(content, mode)}
    *images, text = content
    return message | {"content": [*images, text | {"text": steer_prompt(text["text"], mode)}]}
