"""What differs between servers, and the request body that follows from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..errors import InputError
from ..text.redact import Secret

Message = dict[str, Any]

TEXT_ONLY_MODELS = frozenset({"deepseek-v4-pro"})


def _deepseek_effort(level: str) -> dict[str, Any]:
    if level == "off":
        return {"thinking": {"type": "disabled"}}
    return {"thinking": {"type": "enabled"}, "reasoning_effort": level}


def _openai_effort(level: str) -> dict[str, Any]:
    return {"reasoning_effort": "none" if level == "off" else level}


def _openrouter_effort(level: str) -> dict[str, Any]:
    return {"reasoning": {"effort": {"off": "none", "max": "xhigh"}.get(level, level)}}


def _vllm_effort(level: str) -> dict[str, Any]:
    fields = {"thinking": False} if level == "off" else {"thinking": True, "reasoning_effort": level}
    return {"chat_template_kwargs": fields}


class Provider(NamedTuple):
    name: str
    base_url: str
    key_variable: str
    effort_fields: Callable[[str], dict[str, Any]]
    reasoning_field: str = "reasoning_content"
    hosted: bool = False
    """One company's service, which needs a key. The others are software that anyone may run."""
    has_effort: bool = True
    parses_reasoning: bool = False
    """Whether a `</think>` with no opening tag is sure to be part of the answer."""


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider("deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", _deepseek_effort,
                 hosted=True, parses_reasoning=True),
        Provider("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", _openrouter_effort,
                 "reasoning", hosted=True, parses_reasoning=True),
        Provider("vllm", "http://localhost:8000/v1", "VLLM_API_KEY", _vllm_effort, "reasoning"),
        Provider("llama.cpp", "http://localhost:8080/v1", "LLAMA_API_KEY", _openai_effort),
        Provider("ollama", "http://localhost:11434/v1", "OLLAMA_API_KEY", _openai_effort, "reasoning"),
        Provider("openai-compatible", "", "OPENAI_COMPATIBLE_API_KEY", _openai_effort, has_effort=False),
    )
}  # fmt: skip


@dataclass(frozen=True)
class Endpoint:
    """Where requests go, and with which key."""

    provider: Provider
    base_url: str
    key_variable: str = ""
    key: Secret | None = None

    @property
    def url(self) -> str:
        parts = urlsplit(self.base_url)
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        return parts._replace(path=f"{path}/chat/completions").geturl()

    @property
    def origin(self) -> str:
        parts = urlsplit(self.base_url)
        return f"{parts.scheme}://{parts.netloc}".lower()

    @property
    def needs_key(self) -> bool:
        """A hosted provider does, and so does any server for which the user has named a variable."""
        name = self.key_variable
        return bool(name) and (self.provider.hosted or name != self.provider.key_variable)

    @property
    def at_home(self) -> bool:
        """Whether this is a hosted provider's own server."""
        return self.provider.hosted and self.origin == Endpoint(self.provider, self.provider.base_url).origin

    @property
    def on_loopback(self) -> bool:
        return urlsplit(self.base_url).hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def identity(self) -> str:
        """What replays and conversations are kept apart by."""
        return f"{self.provider.name} {self.url}"

    @property
    def shown_url(self) -> str:
        """Without the query, where some gateways take a token."""
        return self.url.partition("?")[0]


def check_url(url: str, setting: str) -> str:
    """The URL, stripped. The messages leave it out, in case a key was pasted in its place."""
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        cause = f"{setting} is not a web address."
        raise InputError("bad-url", cause, "Set one such as http://localhost:8000/v1.")
    if "@" in parts.netloc:
        raise InputError("bad-url", f"{setting} holds a name or password.", "Remove it and use `%dsh login`.")
    return url.strip()


def request_body(
    provider: Provider, model: str, messages: Sequence[Message], level: str | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The JSON to post. A `level` of None sends no effort fields, and an option of None is left out."""
    body = {
        "model": model,
        "messages": [_for_provider(message, provider) for message in messages],
        "stream": True,
        "stream_options": {"include_usage": True},
        **(provider.effort_fields(level) if level else {}),
    }
    for name, value in options.items():
        # Merged, so that an extra chat_template_kwargs entry does not erase the effort beside it.
        both_objects = isinstance(value, dict) and isinstance(body.get(name), dict)
        body[name] = body[name] | value if both_objects else value
    return {name: value for name, value in body.items() if value is not None}


def assistant_message(text: str, reasoning: str, calls: Sequence[Message] = ()) -> Message:
    """Both fields are always strings: DeepSeek refuses a tool loop in which one is missing."""
    message = {"role": "assistant", "content": text, "reasoning_content": reasoning}
    return {**message, "tool_calls": list(calls)} if calls else message


def _for_provider(message: Message, provider: Provider) -> Message:
    return {
        provider.reasoning_field if name == "reasoning_content" else name: value
        for name, value in message.items()
    }
