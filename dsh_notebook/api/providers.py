"""What differs between servers, and the request body that follows from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..errors import InputError
from ..text.language import tr
from ..text.redact import Secret

Message = dict[str, Any]

USER_AGENT = "dsh-notebook"
"""Our proxy knows by this that a request has its effort already."""
TEXT_ONLY_MODELS = frozenset({"deepseek-v4-pro"})
DEEPSEEK_LIMITS = {"off": 8192, "low": 65_536, "high": 65_536, "max": 131_072}
"""The tokens that DeepSeek lets a reply have when no limit is sent."""
_ARK_LIMIT = 65_536  # It is sent in place of Ark's own 4,096.


def _deepseek_effort(level: str) -> dict[str, Any]:
    if level == "off":
        return {"thinking": {"type": "disabled"}}
    return {"thinking": {"type": "enabled"}, "reasoning_effort": level}


def _openai_effort(level: str) -> dict[str, Any]:
    return {"reasoning_effort": "none" if level == "off" else level}


def _openrouter_effort(level: str) -> dict[str, Any]:
    return {"reasoning": {"effort": "none" if level == "off" else level}}


def _switch_effort(level: str) -> dict[str, Any]:
    return (
        {"enable_thinking": False} if level == "off" else {"enable_thinking": True, "reasoning_effort": level}
    )


def _llama_effort(level: str) -> dict[str, Any]:
    """In both places, because builds from before August 2026 ignore the top-level field."""
    return _openai_effort(level) | {"chat_template_kwargs": _switch_effort(level)}


def _vllm_effort(level: str) -> dict[str, Any]:
    fields = {"thinking": False} if level == "off" else {"thinking": True, "reasoning_effort": level}
    return {"chat_template_kwargs": fields}


class Provider(NamedTuple):
    name: str
    base_url: str
    key_variable: str
    effort_fields: Callable[[str], dict[str, Any]]
    model: str = ""
    """The default model. Software that anyone may run has none."""
    reasoning_field: str = "reasoning_content"
    has_effort: bool = True
    limit_field: str = "max_tokens"
    """The field that limits a reply with its reasoning. Empty if there is none."""
    reports_cost: bool = False

    @property
    def hosted(self) -> bool:
        """One company's service, which needs a key."""
        return bool(self.model)


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider("deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", _deepseek_effort,
                 "deepseek-flash"),
        Provider("bailian", "https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY",
                 _switch_effort, "deepseek-v4.1-flash"),
        Provider("ark", "https://ark.cn-beijing.volces.com/api/v3", "ARK_API_KEY", _openai_effort,
                 "deepseek-v4-1-flash-261017", limit_field="max_completion_tokens"),
        Provider("siliconflow", "https://api.siliconflow.cn/v1", "SILICONFLOW_API_KEY", _switch_effort,
                 "deepseek-ai/DeepSeek-V4.1-Flash", limit_field=""),
        Provider("tencent", "https://tokenhub.tencentmaas.com/v1", "TENCENT_TOKENHUB_API_KEY",
                 _deepseek_effort, "deepseek-v4.1-flash"),
        Provider("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", _openrouter_effort,
                 "deepseek/deepseek-v4.1-flash", reasoning_field="reasoning", reports_cost=True),
        Provider("vllm", "http://localhost:8000/v1", "VLLM_API_KEY", _vllm_effort,
                 reasoning_field="reasoning"),
        Provider("llama.cpp", "http://localhost:8080/v1", "LLAMA_API_KEY", _llama_effort),
        Provider("ollama", "http://localhost:11434/v1", "OLLAMA_API_KEY", _openai_effort,
                 reasoning_field="reasoning"),
        Provider("openai-compatible", "", "OPENAI_COMPATIBLE_API_KEY", _openai_effort, has_effort=False),
    )
}  # fmt: skip


@dataclass(frozen=True)
class Endpoint:
    """Where requests go, and with which key."""

    provider: Provider
    base_url: str
    key_variable: str = ""
    key_named: bool = False
    """The user named `key_variable`, and so chose to send that key here."""
    key: Secret | None = None

    @cached_property
    def url(self) -> str:
        parts = urlsplit(self.base_url)
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        # DSH's DEEPSEEK_BASE_URL ends so, because it speaks Anthropic's format.
        path = path.removesuffix("/anthropic/v1").removesuffix("/anthropic")
        return parts._replace(path=f"{path}/chat/completions").geturl()

    @cached_property
    def origin(self) -> str:
        parts = urlsplit(self.base_url)
        return f"{parts.scheme}://{parts.netloc}".lower()

    @property
    def needs_key(self) -> bool:
        """A hosted provider does, and so does any server for which the user has named a variable."""
        return bool(self.key_variable) and (self.provider.hosted or self.key_named)

    @cached_property
    def at_home(self) -> bool:
        """Whether this is a hosted provider's own server."""
        return self.provider.hosted and self.origin == Endpoint(self.provider, self.provider.base_url).origin

    @property
    def on_loopback(self) -> bool:
        return urlsplit(self.base_url).hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def is_deepseek(self) -> bool:
        """DeepSeek's own server, or a proxy for it on this machine. Its prices and limits hold only there."""
        return self.provider.name == "deepseek" and (self.at_home or self.on_loopback)

    def sees_pictures(self, model: str) -> bool:
        """Whether pictures that the user did not ask for are known to work. Other servers may refuse them."""
        return self.provider.name == "deepseek" and model not in TEXT_ONLY_MODELS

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
        cause = tr("{setting} is not a web address.", setting=setting)
        raise InputError("bad-url", cause, tr("Set one such as http://localhost:8000/v1."))
    if "@" in parts.netloc:
        cause = tr("{setting} holds a user name or password.", setting=setting)
        raise InputError("bad-url", cause, tr("Remove it and use `%dsh login`."))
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


def longest_reply(endpoint: Endpoint, body: Mapping[str, Any], level: str) -> int | None:
    """The most tokens that the server will write for this body, where that is known."""
    field = endpoint.provider.limit_field
    if field and isinstance(own := body.get(field, body.get("max_tokens")), int):
        return own
    if endpoint.is_deepseek:
        return DEEPSEEK_LIMITS[level]
    return _ARK_LIMIT if endpoint.provider.name == "ark" else None


def assistant_message(text: str, reasoning: str, calls: Sequence[Message] = ()) -> Message:
    """Both fields are always strings: DeepSeek refuses a tool loop in which one is missing."""
    message = {"role": "assistant", "content": text, "reasoning_content": reasoning}
    return {**message, "tool_calls": list(calls)} if calls else message


def _for_provider(message: Message, provider: Provider) -> Message:
    if provider.reasoning_field == "reasoning_content":
        return message
    return {
        provider.reasoning_field if name == "reasoning_content" else name: value
        for name, value in message.items()
    }
