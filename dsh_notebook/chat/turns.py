"""A conversation as a frozen value, so that whatever is sent as one really took place."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..api.providers import TEXT_ONLY_MODELS, Message
from ..effort.decision import Decision
from .formats import MARKDOWN, Format

_IMAGE_CHARACTERS = 3400  # An image is at most 1,024 tokens, however long its base64.
_MOST_MEMORY = 4_000_000  # characters, of turns that are no longer sent


@dataclass(frozen=True, eq=False, repr=False)
class Turn:
    """A question with its answer. `id` and `parent` are the ids of its reply and of the one before."""

    id: str
    parent: str
    prompt: str
    answer: str
    decision: Decision
    messages: Sequence[Message]
    format: Format = MARKDOWN
    lost_attachments: bool = False
    """It comes from the store, which keeps none."""

    @cached_property
    def size(self) -> int:
        return sum(map(_size, self.messages))

    @cached_property
    def reasoning_size(self) -> int:
        """Apart, because the model rereads, and bills, past reasoning only when it has tools."""
        return sum(len(message.get("reasoning_content", "")) for message in self.messages)

    @cached_property
    def memory(self) -> int:
        return len(json.dumps(self.messages, ensure_ascii=False))


@dataclass(frozen=True, eq=False, repr=False)
class Conversation:
    """Turns of one server, each the parent of the next."""

    server: str
    turns: tuple[Turn, ...] = ()
    forgotten: int = 0
    """How many older turns there were."""

    def __len__(self) -> int:
        return self.forgotten + len(self.turns)

    def then(self, turn: Turn) -> "Conversation":
        return Conversation(self.server, (*self.turns, turn), self.forgotten)

    def within(self, characters: int, with_reasoning: bool) -> tuple[Turn, ...]:
        """The newest whole turns that fit, and always the last: a follow-up means nothing without it.

        On overflowing it drops to half, so that the prefix, and its cache, then holds for several turns.
        """
        sizes = [turn.size + turn.reasoning_size if with_reasoning else turn.size for turn in self.turns]
        first = total = 0
        for last, size in enumerate(sizes):
            total += size
            room = characters if total <= characters else characters // 2
            while total > room and first < last:
                total -= sizes[first]
                first += 1
        return self.turns[first:]

    def lightened(self, sent: tuple[Turn, ...]) -> "Conversation":
        """Without the turns that are no longer sent, once they weigh more than any request could hold."""
        left_out = self.turns[: len(self.turns) - len(sent)]
        if sum(turn.memory for turn in left_out) <= _MOST_MEMORY:
            return self
        return Conversation(self.server, sent, self.forgotten + len(left_out))


def without_figures(messages: Sequence[Message], model: str) -> list[Message]:
    """For a model that cannot see images, the agent's results keep only their text, which comes last."""
    if model not in TEXT_ONLY_MODELS:
        return list(messages)
    return [
        message | {"content": message["content"][-1]["text"]}
        if message["role"] == "tool" and isinstance(message["content"], list)
        else message
        for message in messages
    ]


def _size(message: Message) -> int:
    content = message["content"]
    if not isinstance(content, str):
        return sum(len(part["text"]) if "text" in part else _IMAGE_CHARACTERS for part in content)
    calls = message.get("tool_calls")
    return len(content) + (len(json.dumps(calls)) if calls else 0)
