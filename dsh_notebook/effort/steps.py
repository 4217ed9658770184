"""The level of each step of an agent: the router's decision, weighed against errors and the prefix cache."""

from dataclasses import replace

from .decision import LEVELS, Decision, Level

# Assumed output tokens for a request, not measured.
TYPICAL_OUTPUT = {"off": 300, "low": 1000, "high": 2000, "max": 4000}
FLASH_BREAK_EVEN = 0.25


class StepEffort:
    def __init__(self, break_even: float = FLASH_BREAK_EVEN) -> None:
        self._break_even = break_even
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

    def observe(self, level: Level, tokens: int) -> None:
        """A step went at `level`, and left that many tokens in its cache."""
        self._level = level
        self._cached[level] = tokens or self._cached.get(level, 0)
