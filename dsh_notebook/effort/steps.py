"""The level of each step of a session, for our agent and for the proxy.

DeepSeek writes the effort in front of the prompt, so each level has a prefix cache of its own, and a
change of level pays full price for whatever that level has not seen. Moving up is worth that at once.
Moving down waits until the output it would have saved so far is worth as much as the cold cache. Nobody
knows how many easy steps are to come, and this way the waiting never costs more than the move itself.
"""

from collections import Counter
from dataclasses import replace
from typing import Protocol

from ..errors import Note
from ..text.language import tr
from .decision import LEVELS, Decision, Level

TYPICAL_OUTPUT = {"off": 300, "low": 1000, "high": 2000, "max": 4000}
"""Output tokens for a request. Assumed, not measured."""
_FLASH_BREAK_EVEN = 0.25


class Pricing(Protocol):
    """What a cached prompt token, a cold one and an output token cost."""

    @property
    def hit(self) -> float: ...
    @property
    def miss(self) -> float: ...
    @property
    def output(self) -> float: ...


class StepEffort:
    """Turns the router's decision for each step into the level to send, given the steps before it.

    A model with no `price` is taken to have the ratios of DeepSeek Flash. With `weigh_cache` off, the level
    follows the router down at once. `plans_first` sends the first step at max, whatever it says.
    """

    def __init__(
        self, price: Pricing | None = None, *, weigh_cache: bool = True, plans_first: bool = False
    ) -> None:
        self.level: Level | None = None
        """The level of the latest step."""
        self._break_even = _FLASH_BREAK_EVEN
        """The output tokens that cost as much as turning one prompt token cold."""
        if price and price.output:
            self._break_even = (price.miss - price.hit) / price.output
        self._plans_first = plans_first
        self._weigh_cache = weigh_cache
        self._errors = 0
        self._needed: Level = "max"
        self._cached: dict[Level, int] = {}
        self._forgone: Counter[Level] = Counter()

    def choose(self, routed: Decision, errors: int) -> Decision:
        """The decision for the next step. A retry of the same step gets the same level."""
        if self.level is None and self._plans_first:
            routed = replace(routed, level="max", note=Note("planning", tr("planning goes at max")))
        needed = self._after_errors(routed, errors)
        decision = self._after_cache(needed)
        self.level, self._needed, self._errors = decision.level, needed.level, errors
        return decision

    def observe(self, level: Level, tokens: int) -> None:
        """A step was answered at `level`, and its prompt and reply came to `tokens`, or 0 if unknown."""
        self._cached[level] = tokens or self._cached.get(level, 0)
        for reached in LEVELS[LEVELS.index(level) :]:
            del self._forgone[reached]
        for lower in _from_up_to(self._needed, level):
            self._forgone[lower] += TYPICAL_OUTPUT[level] - TYPICAL_OUTPUT[lower]

    def forget_cache(self) -> None:
        """The history was rewritten, so the next step is cold at every level."""
        self._cached.clear()

    def _after_errors(self, routed: Decision, errors: int) -> Decision:
        """A new tool error raises the level by one, and it does not fall until a tool succeeds."""
        if self.level is None:
            return routed
        if routed.level == "off":  # Only a conversation's first request may go without thinking.
            routed = replace(routed, level="low")
        if not errors:
            return routed
        rank = LEVELS.index(self.level)
        least = min(rank + 1, len(LEVELS) - 1) if errors > self._errors else rank
        if LEVELS.index(routed.level) >= least:
            return routed
        return replace(routed, level=LEVELS[least], note=Note("tool-error", tr("raised by a tool error")))

    def _after_cache(self, needed: Decision) -> Decision:
        """The lowest level, down to the one needed, whose savings have paid for its cold cache."""
        current = self.level
        if current is None or not self._weigh_cache:
            return needed
        lower_levels = _from_up_to(needed.level, current)
        level = next((lower for lower in lower_levels if self._pays(current, lower)), current)
        if not lower_levels or level == needed.level:
            return needed
        cold = self._cold_tokens(current, needed.level)
        cause = tr(
            "stays at {level} for now: {lower} would turn {cold:,} cached tokens cold",
            level=level,
            lower=needed.level,
            cold=cold,
        )
        return replace(needed, level=level, note=Note("cache", cause))

    def _pays(self, current: Level, lower: Level) -> bool:
        savings = self._forgone[lower] + TYPICAL_OUTPUT[current] - TYPICAL_OUTPUT[lower]
        return savings >= self._cold_tokens(current, lower) * self._break_even

    def _cold_tokens(self, current: Level, lower: Level) -> int:
        return self._cached.get(current, 0) - self._cached.get(lower, 0)


def _from_up_to(lowest: Level, above: Level) -> tuple[Level, ...]:
    return LEVELS[LEVELS.index(lowest) : LEVELS.index(above)]
