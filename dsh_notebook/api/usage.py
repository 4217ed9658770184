"""Token counts and amounts of money."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

_SYMBOLS = {"USD": "$", "CNY": "¥"}


@dataclass(frozen=True, slots=True)
class Usage:
    """Cache hits are inside `prompt_tokens`, and reasoning is inside `completion_tokens`."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    cache_hit_tokens: int = 0

    @classmethod
    def from_wire(cls, usage: Mapping[str, Any]) -> Self:
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        return cls(
            int(usage.get("prompt_tokens") or 0),
            int(usage.get("completion_tokens") or 0),
            int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0),
            int(usage.get("prompt_cache_hit_tokens") or cached or 0),
        )

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            self.cache_hit_tokens + other.cache_hit_tokens,
        )


@dataclass(frozen=True, slots=True)
class Cost:
    """An estimate from list prices, not a bill."""

    amount: float
    currency: str

    def __float__(self) -> float:
        return self.amount

    def __str__(self) -> str:
        digits = 2 if self.amount >= 1 or not self.amount else 4 if self.amount >= 0.001 else 6
        return f"{_SYMBOLS[self.currency]}{self.amount:,.{digits}f}"
