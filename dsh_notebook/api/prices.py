"""DeepSeek's list prices, and the cost of a request at them."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..errors import InputError
from .usage import Cost, Usage

PRICES_READ_ON = "2027-01-02"
CURRENCIES = ("USD", "CNY")
# Monday to Friday, 09-12 and 14-18 in Beijing. Public holidays are off-peak, and are not known here.
_PEAK_HOURS_UTC = frozenset({1, 2, 3, 6, 7, 8, 9})


class Price(NamedTuple):
    """Off-peak prices for a million tokens."""

    currency: str
    hit: float
    miss: float
    output: float
    peak_factor: float = 1.0

    def cost(self, usage: Usage, when: datetime) -> Cost:
        when = when.astimezone(UTC)
        peak = when.weekday() < 5 and when.hour in _PEAK_HOURS_UTC
        per_million = (
            usage.cache_hit_tokens * self.hit
            + (usage.prompt_tokens - usage.cache_hit_tokens) * self.miss
            + usage.completion_tokens * self.output
        )
        return Cost(per_million * (self.peak_factor if peak else 1) / 1e6, self.currency)


_FLASH = (Price("USD", 0.003, 0.15, 0.60, 2), Price("CNY", 0.02, 1, 4, 2))  # since 2026-09-10
_PRO = (Price("USD", 0.022, 0.66, 1.98, 2), Price("CNY", 0.15, 4.5, 13.5, 2))  # since 2026-08-16
_DEEPSEEK = {
    "deepseek-flash": _FLASH,
    "deepseek-v4-flash": _FLASH,
    "deepseek-v4-flash-vision-exp": _FLASH,
    "deepseek-v4-pro": _PRO,
}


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
        raise InputError(
            "bad-value", "prices is not in the expected shape.", f"Write it as {example}."
        ) from None


def find_price(provider: str, model: str, currency: str, overrides: Mapping[str, Any]) -> Price | None:
    listed = _DEEPSEEK.get(model, ()) if provider == "deepseek" else ()
    known = [*read_prices(overrides).get(model, ()), *listed]
    return next((price for price in known if price.currency == currency), None)
