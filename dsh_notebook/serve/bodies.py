"""A request's JSON, in OpenAI's format or Anthropic's: where its effort and its steering go."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from ..chinese.steering import steer_prompt, steer_system
from ..effort.decision import Level
from ..effort.messages import users_own_text

CHAT_PATHS = ("/chat/completions", "/v1/chat/completions")
ANTHROPIC_PATHS = ("/v1/messages", "/anthropic/v1/messages")
_LEVELS: dict[str, Level] = {"none": "off", "minimal": "low", "low": "low", "max": "max", "ultra": "max"}


class Body:
    """`level` is the one that the client asks for, as DeepSeek reads it."""

    def __init__(self, data: bytes, anthropic: bool = False) -> None:
        # Five times as fast as `json` on a long session, and unlike orjson it keeps integers of any size.
        fields: dict[str, Any] = msgspec.json.decode(data)
        self.fields, self._anthropic = fields, anthropic
        self.model: str = fields["model"]
        self.messages = [{"role": "system", "content": fields.get("system")}, *fields["messages"]]
        self.max_tokens = fields.get("max_tokens") or fields.get("max_completion_tokens") or math.inf
        self._config = fields.get("output_config") or {}
        effort = self._config.get("effort") if anthropic else fields.get("reasoning_effort")
        self.level = _LEVELS.get(str(effort), "high")
        switch = (fields.get("thinking") or {}).get("type")  # It wins over the effort.
        if switch == "disabled":
            self.level = "off"
        elif switch and self.level == "off":
            self.level = "high"

    def rewritten(self, level: Level, steering: str) -> bytes:
        """Each message is steered in the same way in every request that holds it, so the cache holds."""
        fields, messages = self.fields, self.fields["messages"]
        if self._anthropic:
            fields["output_config"] = self._config | {"effort": level}
        else:
            fields["reasoning_effort"] = level
        if rule := steer_system("", steering):
            steer = partial(steer_system, mode=steering)
            if self._anthropic:
                fields["system"] = _steered(fields.get("system") or "", steer)
            elif messages[0]["role"] == "system":
                messages[0]["content"] = _steered(messages[0]["content"], steer)
            else:
                messages.insert(0, {"role": "system", "content": rule})
        steer = partial(steer_prompt, mode=steering)
        for message in messages if steer("") else ():
            if message["role"] == "user" and (own := users_own_text(message.get("content"))):
                message["content"] = _steered(message["content"], steer, max(own))
        return msgspec.json.encode(fields)


def _steered(content: Any, steer: Callable[[str], str], position: int = -1) -> Any:
    """A string or a list of blocks, with the rule added to the text at `position` unless it is there."""
    if isinstance(content, str):
        return content if content.endswith(steer("")) else steer(content)
    content[position]["text"] = _steered(content[position]["text"], steer)
    return content
