"""Token counts, DeepSeek's list prices, and what a request costs at them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from ..errors import InputError
from ..text.language import tr
from .providers import Endpoint

_SYMBOLS = {"USD": "$", "CNY": "¥"}


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Cost:
    """An estimate from list prices, unless the server reported the charge, as OpenRouter does."""

    amount: float
    currency: str

    def __float__(self) -> float:
        return self.amount

    def __str__(self) -> str:
        digits = 2 if self.amount >= 1 or not self.amount else 4 if self.amount >= 0.001 else 6
        return f"{_SYMBOLS[self.currency]}{self.amount:,.{digits}f}"


def total_usage(usages: Iterable[Usage | None]) -> Usage | None:
    known = [usage for usage in usages if usage]
    return sum(known, Usage()) if known else None


def total_costs(costs: Iterable[Cost | None]) -> list[Cost]:
    """One for each currency: replays keep the currency that they were paid in."""
    amounts: defaultdict[str, float] = defaultdict(float)
    for cost in filter(None, costs):
        amounts[cost.currency] += cost.amount
    return [Cost(amount, currency) for currency, amount in amounts.items()]


def total_cost(costs: Iterable[Cost | None]) -> Cost | None:
    """For the parts of one reply, which share a currency."""
    return next(iter(total_costs(costs)), None)


PRICES_READ_ON = "2027-01-02"
CURRENCIES = ("USD", "CNY")
# Monday to Friday, 09-12 and 14-18 in Beijing. Public holidays are off-peak, and are not known here.
_PEAK_HOURS_UTC = frozenset({1, 2, 3, 6, 7, 8, 9})
OFF_PEAK = datetime(2027, 1, 2, tzinfo=UTC)  # a Saturday


class Price(NamedTuple):
    """Off-peak prices for a million tokens."""

    currency: str
    hit: float
    miss: float
    output: float
    peak_factor: float = 1.0

    def cost(self, usage: Usage, when: datetime | None = None) -> Cost:
        when = when.astimezone(UTC) if when else datetime.now(UTC)
        peak = when.weekday() < 5 and when.hour in _PEAK_HOURS_UTC
        per_million = (
            usage.cache_hit_tokens * self.hit
            + (usage.prompt_tokens - usage.cache_hit_tokens) * self.miss
            + usage.completion_tokens * self.output
        )
        return Cost(per_million * (self.peak_factor if peak else 1) / 1e6, self.currency)


_FLASH = (Price("USD", 0.003, 0.15, 0.60, 2), Price("CNY", 0.02, 1, 4, 2))  # since 2026-09-10
_PRO = (Price("USD", 0.022, 0.66, 1.98, 2), Price("CNY", 0.15, 4.5, 13.5, 2))  # since 2026-08-16
_DEEPSEEK_MODELS = ("deepseek-flash", "deepseek-v4-flash", "deepseek-v4-flash-vision-exp", "deepseek-v4-pro")


def list_price(model: str, currency: str) -> Price:
    """DeepSeek's price for the model by any host's name for it. Other models count as Flash."""
    name = model.lower()
    return (_PRO if "deepseek" in name and "-pro" in name else _FLASH)[CURRENCIES.index(currency)]


def read_prices(setting: Mapping[str, Any]) -> dict[str, list[Price]]:
    """The `prices` setting: model, then currency, then the fields of a Price."""
    try:
        return {
            model: [
                Price(CURRENCIES[CURRENCIES.index(currency)], **{k: float(v) for k, v in fields.items()})
                for currency, fields in by_currency.items()
            ]
            for model, by_currency in setting.items()
        }
    except (AttributeError, TypeError, ValueError):
        example = '{"my-model": {"USD": {"hit": 0.01, "miss": 0.2, "output": 0.8}}}'
        advice = tr("Write it as {example}.", example=example)
        raise InputError("bad-value", tr("prices is not in the expected shape."), advice) from None


def find_price(endpoint: Endpoint, model: str, currency: str, overrides: Mapping[str, Any]) -> Price | None:
    """The user's own price, or DeepSeek's where that is known to hold."""
    for price in read_prices(overrides).get(model, ()):
        if price.currency == currency:
            return price
    return list_price(model, currency) if endpoint.is_deepseek and model in _DEEPSEEK_MODELS else None
