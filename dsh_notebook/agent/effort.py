"""The level of each agent step: the router's decision, weighed against errors and the prefix cache."""

from dataclasses import replace

from ..api.prices import Price
from ..chat.budget import TYPICAL_OUTPUT
from ..chat.reply import Reply
from ..effort.decision import LEVELS, Decision, Level

_UNPRICED_BREAK_EVEN = 0.25  # DeepSeek Flash's


class StepEffort:
    def __init__(self, price: Price | None) -> None:
        self._break_even = (
            (price.miss - price.hit) / price.output if price and price.output else _UNPRICED_BREAK_EVEN
        )
        """The output tokens that cost as much as turning one prompt token cold."""
        self._cached: dict[Level, int] = {}
        self._level: Level | None = None

    def choose(self, routed: Decision, errors: int) -> Decision:
        current = self._level
        if current is None:
            return replace(routed, level="max", note="planning goes at max")
        if routed.level == "off":  # Only a conversation's first request may go without thinking.
            routed = replace(routed, level="low")
        rank, current_rank = LEVELS.index(routed.level), LEVELS.index(current)
        if errors and rank <= current_rank and routed.level != "max":
            return replace(routed, level=LEVELS[min(current_rank + 1, 3)], note="raised by a tool error")
        if rank >= current_rank:
            return routed
        cold = self._cached.get(current, 0) - self._cached.get(routed.level, 0)
        saving = TYPICAL_OUTPUT[current] - TYPICAL_OUTPUT[routed.level]
        if cold * self._break_even > saving:
            note = f"stays at {current}: {routed.level} would turn {cold:,} cached tokens cold, and save less"
            return replace(routed, level=current, note=note)
        return routed

    def observe(self, reply: Reply) -> None:
        self._level = reply.decision.level
        if reply.usage:
            self._cached[self._level] = reply.usage.total_tokens
