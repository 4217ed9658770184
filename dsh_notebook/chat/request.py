"""A question, and the exact request that it becomes."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..api.providers import TEXT_ONLY_MODELS, Endpoint, Message, longest_reply, request_body
from ..attach.attachments import Attachment
from ..chinese.steering import steer_prompt, steer_system
from ..config.settings import DEFAULT_ROUTER, Settings
from ..effort.decision import Decision, Level
from ..effort.router import Router
from ..errors import NO_NOTE, InputError, Note
from ..text.language import speaking, tr
from ..text.plain import estimate_tokens, visible
from ..text.redact import Redactor
from .formats import MARKDOWN, Format
from .reply import Ending, Reply
from .session import Session
from .store import Origin

LONGEST_PROMPT = 4_000_000  # characters; more than any model's context holds
_IMAGE_TOKENS, _MESSAGE_TOKENS = 1024, 8
Fresh = bool | Literal["failed"]


@dataclass(frozen=True, slots=True)
class Question:
    prompt: str
    attachments: Sequence[Attachment] = ()
    format: Format = MARKDOWN
    debugging: bool = False
    effort: str = ""
    """In place of the setting."""
    sample: int = 0
    fresh: Fresh = False
    check: Callable[[Reply], object] | None = None
    system: str | None = None
    """In place of the setting."""
    origin: Origin = "cell"
    # What its conversation adds.
    parent: str = ""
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
            cause = tr("A prompt is a string, not {type}.", type=type(self.prompt).__name__)
            raise InputError("bad-prompt", cause, tr("Pass other things with attach=."))
        if len(self.prompt) > LONGEST_PROMPT:
            cause = tr("The prompt is over {most:,} characters, more than fits.", most=LONGEST_PROMPT)
            raise InputError("too-large", cause, tr("Send a part of it."))
        if not (self.prompt.strip() or self.attachments):
            raise InputError("empty-prompt", tr("The prompt is empty."), tr("Write what you want to ask."))

    @property
    def is_validated(self) -> bool:
        return self.format.is_data or self.check is not None

    @property
    def messages(self) -> list[Message]:
        """This turn's own messages, with no steering."""
        text = "\n\n".join([*(attachment.as_text() for attachment in self.attachments), self.prompt])
        images = [{"type": "image_url", "image_url": {"url": a.image}} for a in self.attachments if a.image]
        content = [*images, {"type": "text", "text": text}] if images else text
        return [{"role": "user", "content": content}, *self.later]


@dataclass(frozen=True, repr=False, eq=False, slots=True)
class Request:
    """A request that is ready to send. A dry run returns it, with its `decision` and `body`."""

    settings: Settings
    endpoint: Endpoint
    question: Question
    decision: Decision
    redact: Redactor
    language: str
    digest: str = ""
    prompt_tokens: int = 0
    """By the rule of thumb."""
    longest_reply: int | None = None
    """The most tokens that the server will write, where that is known."""
    notes: Sequence[Note] = ()
    # What the look-up adds.
    repeat: int = 0
    """How many times its run has already made the same request."""
    stored: dict[str, Any] | None = None
    # What the budget adds.
    allowance: int | None = None
    """The output tokens that `max_cost` leaves, where the server might write more."""
    may_translate: bool = True
    # When asking again: the first request, and the answers so far.
    first: "Request | None" = None
    rejected: Sequence[Reply] = ()

    @classmethod
    def of(cls, session: Session, question: Question, decision: Decision) -> "Request":
        settings, endpoint = session.settings, session.endpoint
        if not settings.model:
            cause = tr("The provider {provider} has no usual model.", provider=endpoint.provider.name)
            raise InputError("no-model", cause, tr("Name one with -m or the setting model."))
        known = (settings, endpoint, question, decision, session.redact, session.language)
        draft = cls(*known)
        notes = [*question.notes, *(router_note(settings.router) if draft.is_routed else ())]
        if not draft.sends_effort:
            notes.append(Note("no-effort", tr("no effort sent: this model has no effort levels")))
        elif decision.level == "low" and endpoint.provider.name == "siliconflow":
            notes.append(Note("no-low", tr("SiliconFlow treats low as high")))
        body = draft._body(decision.level, settings.steering)
        digest = content_key(endpoint.identity, body, question.sample)
        longest = longest_reply(endpoint, body, decision.level if draft.sends_effort else "high")
        return cls(*known, digest, _estimate_prompt(body), longest, tuple(notes))

    def afresh(self, fresh: Fresh) -> "Request":
        """The same request, not to be answered by a stored reply, or not by a rejected one."""
        question = replace(self.question, fresh=self.question.fresh is True or fresh)
        return replace(self, question=question, stored=None, allowance=None)

    @property
    def key(self) -> str:
        return f"{self.digest}/{self.repeat}"

    @property
    def system(self) -> str:
        """The user's own system prompt."""
        return self.settings.system if self.question.system is None else self.question.system

    @property
    def is_routed(self) -> bool:
        return (self.question.effort or self.settings.effort) == "auto"

    @property
    def sends_effort(self) -> bool:
        chosen = self.settings.send_effort
        return self.endpoint.provider.has_effort if chosen is None else chosen

    @property
    def body(self) -> dict[str, Any]:
        """The JSON to post. It is made when needed, so that a batch holds a shared attachment once."""
        return self.body_at(self.decision.level)

    def body_at(self, level: Level) -> dict[str, Any]:
        # With thinking off there is no reasoning to steer, and the opening words would land in the answer.
        body = self._body(level, "off" if level == "off" else self.settings.steering)
        # A server whose limit is unknown may refuse a higher one. Its stream is cut instead.
        field = self.endpoint.provider.limit_field
        if (self.allowance or field != "max_tokens") and self.longest_reply:
            body.pop("max_tokens", None)
            body[field] = self.allowance or self.longest_reply
        return body

    def digest_at(self, level: Level) -> str:
        """It covers the steering setting at every level, as the keys in existing stores do."""
        return content_key(
            self.endpoint.identity, self._body(level, self.settings.steering), self.question.sample
        )

    def _body(self, level: Level, steering: str) -> dict[str, Any]:
        settings, question, model = self.settings, self.question, self.settings.model
        messages = [_steered(each, steering) for each in (*question.earlier, *question.messages)]
        if model in TEXT_ONLY_MODELS and not all(isinstance(each["content"], str) for each in messages):
            advice = tr("Leave the image out, or use -m deepseek-flash.")
            raise InputError("no-images", tr("{model} cannot see images.", model=model), advice)
        rules = (self.system, question.instruction, question.format.instruction)
        if system := steer_system("\n\n".join(filter(None, rules)), steering):
            messages.insert(0, {"role": "system", "content": system})
        options = {
            "max_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "tools": question.tools,
            "response_format": {"type": "json_object"} if question.format.is_data else None,
        }
        effort = level if self.sends_effort else None
        return request_body(self.endpoint.provider, model, messages, effort, options | settings.extra_body)

    def empty_reply(self, unsent: Note = NO_NOTE) -> Reply:
        prompt, format = self.redact(self.question.prompt), self.question.format
        return Reply(
            self.decision,
            Ending.INTERRUPTED if unsent else Ending.FAILED,
            error=unsent,
            prompt=prompt,
            model=self.settings.model,
            format=format,
            notes=[*self.notes],
            key=self.key,
            attachments=self.question.attachments,
        )

    def __repr__(self) -> str:
        with speaking(self.language):
            score = tr("score {score:.2f}", score=self.decision.score)
            heading = " · ".join([self.decision.level, score, *self.notes, tr("dry run: nothing was sent")])
        body = json.dumps(self.body, ensure_ascii=False, indent=2)
        return visible(self.redact(f"{heading}\nPOST {self.endpoint.shown_url}\n{body}"))


def content_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def router_note(router: Router) -> list[Note]:
    if router is DEFAULT_ROUTER or router == DEFAULT_ROUTER:
        return []
    return [Note("router", tr("router: {name}", name=router.name or tr("custom")))]


def _estimate_prompt(body: dict[str, Any]) -> int:
    """Past reasoning counts only beside tools, which is when the model reads it."""
    total = estimate_tokens(json.dumps(tools)) if (tools := body.get("tools")) else 0
    for message in body["messages"]:
        content = message["content"]
        for part in [{"text": content}] if isinstance(content, str) else content:
            total += estimate_tokens(part["text"]) if "text" in part else _IMAGE_TOKENS
        if tools:
            rest = [message.get(name) or "" for name in ("reasoning_content", "reasoning", "tool_calls")]
            total += sum(estimate_tokens(str(each)) for each in rest)
        total += _MESSAGE_TOKENS
    return total


def _steered(message: Message, mode: str) -> Message:
    if message["role"] != "user":
        return message
    if isinstance(content := message["content"], str):
        return message | {"content": steer_prompt(content, mode)}
    *images, text = content
    return message | {"content": [*images, text | {"text": steer_prompt(text["text"], mode)}]}
