"""A request's JSON, in OpenAI's format or Anthropic's: where its effort and its steering go."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from ..chinese.steering import steer_prompt, steer_system
from ..effort.decision import Level
from ..effort.messages import users_own_text

Steer = Callable[[str], str]


class ChatBody:
    """The body of a request to /chat/completions."""

    def __init__(self, data: bytes) -> None:
        # Five times as fast as `json` on a long session, and unlike orjson it keeps integers of any size.
        self.fields: dict[str, Any] = msgspec.json.decode(data)
        self.model: str = self.fields["model"]
        self.messages: list[dict[str, Any]] = self.fields["messages"]

    @property
    def thinks(self) -> bool:
        """Thinking is on unless the request turns it off, and `thinking.type` wins over the effort."""
        if kind := (self.fields.get("thinking") or {}).get("type"):
            return bool(kind != "disabled")
        return bool(self.effort != "none")

    @property
    def effort(self) -> Any:
        return self.fields.get("reasoning_effort")

    def set_effort(self, level: Level) -> None:
        self.fields["reasoning_effort"] = level

    def steer(self, mode: str) -> None:
        """Ask for Chinese reasoning in the system prompt, and after each of the user's own prompts.

        A message is changed in the same way in every request that holds it, so the prefix cache holds.
        """
        self._steer_system(partial(steer_system, mode=mode))
        for message in self.messages:
            if message["role"] == "user" and (own := users_own_text(message.get("content"))):
                message["content"] = _steered(message["content"], partial(steer_prompt, mode=mode), max(own))

    def _steer_system(self, steer: Steer) -> None:
        first = self.messages[0]
        if first["role"] == "system":
            first["content"] = _steered(first["content"], steer)
        elif rule := steer(""):
            self.messages.insert(0, {"role": "system", "content": rule})

    def encode(self) -> bytes:
        return msgspec.json.encode(self.fields)


class MessagesBody(ChatBody):
    """The body of a request to /v1/messages."""

    @property
    def effort(self) -> Any:
        return (self.fields.get("output_config") or {}).get("effort")

    def set_effort(self, level: Level) -> None:
        self.fields["output_config"] = (self.fields.get("output_config") or {}) | {"effort": level}

    def _steer_system(self, steer: Steer) -> None:
        if system := _steered(self.fields.get("system") or "", steer):
            self.fields["system"] = system


BODIES = {
    "/chat/completions": ChatBody,
    "/v1/chat/completions": ChatBody,
    "/v1/messages": MessagesBody,
    "/anthropic/v1/messages": MessagesBody,
}
"""The paths that are routed."""


def _steered(content: Any, steer: Steer, position: int = -1) -> Any:
    """A string or a list of blocks, with the rule added to the text at `position` unless it is there."""
    if isinstance(content, str):
        return content if content.endswith(steer("")) else steer(content)
    content[position]["text"] = _steered(content[position]["text"], steer)
    return content
