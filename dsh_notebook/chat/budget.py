"""Keeping a batch or an agent run within `max_cost`.

Before a request is sent, the most that it can cost is set aside. Where the server's own limit on a reply
does not fit, the request gets a smaller allowance of tokens, at which it is cut.
"""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from ..api.usage import Cost, Usage
from ..effort.steps import TYPICAL_OUTPUT
from ..text.language import tr, tr_plural
from ..text.plain import estimate_tokens
from .reply import Reply
from .request import Request
from .session import Session

_DEFAULT_LIMITS = {"USD": 5.0, "CNY": 35.0}
_DEFAULT_TOKENS = 5_000_000
_DEEPSEEK_MAX_TOKENS = {"off": 8192, "low": 65_536, "high": 65_536, "max": 131_072}
# Digits and symbols take up to twice the tokens that the rule of thumb gives.
_PROMPT_MARGIN = 2.0
# Translation reads the reasoning and writes it again, at up to twice its length.
_TRANSLATION_FACTOR = 4
# After this many replies at a level, several times the longest is allowance enough, until one is cut.
_REPLIES_TO_GO_BY, _HEADROOM, _SMALLEST_ALLOWANCE = 8, 8, 1024


class Budget:
    """Counts money, or tokens for a model with no price. Use it from one thread."""

    def __init__(self, session: Session) -> None:
        settings, self._price = session.settings, session.price
        usual = _DEFAULT_LIMITS[settings.currency] if self._price else _DEFAULT_TOKENS
        self.limit = usual if settings.max_cost is None else settings.max_cost
        self.spent = 0.0
        self._output_factor = _TRANSLATION_FACTOR if settings.translate else 1
        self._reserved: dict[Request, float] = {}
        self._replies, self._longest = Counter[str](), Counter[str]()
        self._prompt_ratio, self._prompt_excess = 0.0, 0
        """How far real prompts have run over their estimates."""
        self._has_cut = False

    def reserve(self, request: Request) -> bool:
        """Set aside the most that a request can cost and give it its allowance, if that fits."""
        if request.stored:
            return not request.settings.translate or self._reserve_translation(request, request.stored)
        prompt = self.amount(Usage(self._most_prompt_tokens(request.prompt_tokens)))
        per_token = self.amount(Usage(0, self._output_factor))
        room = self._room() - prompt
        if room < 0:
            return False
        ceiling = self._ceiling(request)
        affordable = ceiling if room >= ceiling * per_token else int(room / per_token)
        if not (allowance := self._allowance(request.decision.level, affordable, ceiling)):
            return False
        limited_already = allowance == ceiling and (request.max_tokens or request.endpoint.is_deepseek)
        request.allowance = None if limited_already else allowance
        self._reserved[request] = prompt + allowance * per_token
        return True

    def settle(self, request: Request, reply: Reply) -> None:
        """Swap what was set aside for what was really spent."""
        self._reserved.pop(request, None)
        if translation := reply.translation:
            in_money = translation.cost.amount if translation.cost else 0
            self.spent += in_money if self._price else translation.usage.total_tokens
        if reply.replayed or not (usage := reply.usage or reply.estimated_usage):
            return
        self.spent += self.amount(usage)
        level = request.decision.level
        self._longest[level] = max(self._longest[level], usage.completion_tokens)
        self._has_cut = self._has_cut or reply.error.kind == "max-cost"
        if reply.usage:
            self._replies[level] += 1
            self._prompt_ratio = max(self._prompt_ratio, usage.prompt_tokens / request.prompt_tokens)
            self._prompt_excess = max(self._prompt_excess, usage.prompt_tokens - request.prompt_tokens)

    def amount(self, usage: Usage) -> float:
        return self._price.cost(usage, datetime.now(UTC)).amount if self._price else usage.total_tokens

    def show(self, amount: float) -> str:
        if self._price:
            return str(Cost(amount, self._price.currency))
        return tr_plural("{n:,} token", "{n:,} tokens", round(amount))

    def refusal(self) -> str:
        amounts = {"spent": self.show(self.spent), "limit": self.show(self.limit)}
        return tr(
            "Stopped at max_cost: {spent} is spent, and the next request could pass {limit}.", **amounts
        )

    def _room(self) -> float:
        return self.limit - self.spent - sum(self._reserved.values())

    def _reserve_translation(self, request: Request, stored: dict[str, Any]) -> bool:
        """A replay is free, but its translation may not be. If that can never fit, it goes without."""
        most = self.amount(Usage(0, _TRANSLATION_FACTOR * estimate_tokens(stored["reasoning"])))
        if most <= self._room():
            self._reserved[request] = most
        elif self._reserved:
            return False
        else:
            request.allowance = 0
        return True

    def _most_prompt_tokens(self, estimate: int) -> int:
        # A server's fixed preamble makes a short prompt's ratio large, which says little of a long one.
        with_preamble = _PROMPT_MARGIN * estimate + self._prompt_excess
        return round(min((self._prompt_ratio or _PROMPT_MARGIN) * estimate, with_preamble))

    def _ceiling(self, request: Request) -> int:
        """The longest that a reply can be. Another server's limit is unknown, so a reply is held to this."""
        level, longest = request.decision.level, self._longest[request.decision.level]
        if request.max_tokens:
            return request.max_tokens
        if request.endpoint.is_deepseek:
            return max(_DEEPSEEK_MAX_TOKENS[level if request.sends_effort else "high"], longest)
        return max(_DEEPSEEK_MAX_TOKENS["max"], 2 * longest)

    def _allowance(self, level: str, affordable: int, ceiling: int) -> int:
        """0 if the request must wait for others to end, or is not likely to fit at all."""
        longest = self._longest[level]
        ample = max(_HEADROOM * longest, _SMALLEST_ALLOWANCE)
        if affordable == ceiling:
            return ceiling
        if self._replies[level] >= _REPLIES_TO_GO_BY and not self._has_cut and affordable >= ample:
            return ample
        needed = longest or TYPICAL_OUTPUT[level]
        return affordable if affordable > needed and not self._reserved else 0
