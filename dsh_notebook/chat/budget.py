"""Keeping a batch or an agent run within `max_cost`.

Before a request is sent, the most that it can cost is set aside. Where the server's own limit on a reply
does not fit, the request gets a smaller allowance of tokens, at which it is cut.
"""

from collections import Counter
from dataclasses import replace

from ..api.providers import DEEPSEEK_LIMITS
from ..api.usage import Cost, Usage, list_price
from ..effort.steps import TYPICAL_OUTPUT
from ..text.language import sentences, tr
from ..text.plain import estimate_tokens
from .reply import Ending, Reply
from .request import Request
from .session import Session

_DEFAULT_DOLLARS, _PER_DOLLAR = 5.0, {"USD": 1, "CNY": 7}
# Digits and symbols take up to twice the tokens that the rule of thumb gives.
_PROMPT_MARGIN = 2
# Translation reads the reasoning and writes it again, at up to twice its length.
_TRANSLATION_FACTOR = 4
# After this many replies at a level, several times the longest is allowance enough, until one is cut.
_REPLIES_TO_GO_BY, _HEADROOM, _SMALLEST_ALLOWANCE = 8, 8, 1024


class Budget:
    """Counts money, in the client's currency. Use it from one thread."""

    def __init__(self, session: Session) -> None:
        settings = session.settings
        self.price = session.price or list_price(settings.model, settings.currency)
        self.caveat = "" if session.price else tr("Costs are estimated at DeepSeek's list price.")
        usual = _DEFAULT_DOLLARS * _PER_DOLLAR[settings.currency]
        self.limit = usual if settings.max_cost is None else settings.max_cost
        self.spent = self.held_back = 0.0
        self._reserved: dict[Request, float] = {}
        self._replies, self._longest = Counter[str](), Counter[str]()
        self._has_cut = False
        # How far real prompts have run over their estimates, and real charges over the price.
        self._preamble, self._markup = 0, 1.0
        self._awaits_charge = session.endpoint.provider.reports_cost

    def reserve(self, request: Request) -> Request | None:
        """The request with its allowance, once the most that it can cost is set aside. None if that fails."""
        room = self.limit - self.spent - self.held_back - sum(self._reserved.values())
        translation = _TRANSLATION_FACTOR if request.settings.translate else 0
        if request.stored:  # It is free. If its translation can never fit, it goes without.
            most = translation and self._most(0, translation * estimate_tokens(request.stored["reasoning"]))
            if most > max(room, 0):
                return None if self._reserved else replace(request, may_translate=False)
        else:
            prompt = self._most(_PROMPT_MARGIN * request.prompt_tokens + self._preamble, 0)
            per_token = self._most(0, translation or 1)
            if prompt > room or (self._awaits_charge and self._reserved):
                return None
            if not (allowance := self._allowance(request, room - prompt, per_token)):
                return None
            most = prompt + allowance * per_token
            if allowance != request.longest_reply:
                request = replace(request, allowance=allowance)
        if most:
            self._reserved[request] = most
        return request

    def settle(self, request: Request, reply: Reply) -> None:
        """Swap what was set aside for what was really spent."""
        self._reserved.pop(request, None)
        if reply.translation:
            self.spent += self._paid(reply.translation.usage, reply.translation.cost)
        if reply.replayed or not (usage := reply.usage or reply.estimated_usage):
            return
        paid, level = self._paid(usage, reply.cost), request.decision.level
        self.spent += paid
        self._longest[level] = max(self._longest[level], usage.completion_tokens)
        self._has_cut = self._has_cut or reply.ending is Ending.OVER_BUDGET
        if reply.usage:
            self._replies[level] += 1
            self._preamble = max(self._preamble, usage.prompt_tokens - _PROMPT_MARGIN * request.prompt_tokens)
            self._awaits_charge = False
        if reply.cost and request.endpoint.provider.reports_cost:
            self.caveat = ""
            self._markup *= max(1, paid / (self._most(usage.prompt_tokens, usage.completion_tokens) or 1))

    def show(self, amount: float) -> str:
        return str(Cost(amount, self.price.currency))

    def refusal(self) -> str:
        amounts = {"spent": self.show(self.spent), "limit": self.show(self.limit)}
        stop = tr(
            "Stopped at max_cost: {spent} is spent, and the next request could pass {limit}.", **amounts
        )
        return sentences(filter(None, [stop, self.caveat]))

    def _paid(self, usage: Usage, cost: Cost | None) -> float:
        cost = cost or self.price.cost(usage)
        return cost.amount * _PER_DOLLAR[self.price.currency] / _PER_DOLLAR[cost.currency]

    def _most(self, prompt_tokens: int, output_tokens: int) -> float:
        return self._markup * self.price.cost(Usage(prompt_tokens, output_tokens)).amount

    def _allowance(self, request: Request, room: float, per_token: float) -> int:
        """0 if the request must wait for others to end, or is not likely to fit at all."""
        level, longest = request.decision.level, self._longest[request.decision.level]
        ceiling = request.longest_reply or max(DEEPSEEK_LIMITS["max"], 2 * longest)
        if room >= ceiling * per_token:
            return ceiling
        affordable, ample = int(room / per_token), max(_HEADROOM * longest, _SMALLEST_ALLOWANCE)
        if self._replies[level] >= _REPLIES_TO_GO_BY and not self._has_cut and affordable >= ample:
            return ample
        return affordable if affordable > (longest or TYPICAL_OUTPUT[level]) and not self._reserved else 0
