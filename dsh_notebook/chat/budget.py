"""Keeping a batch or an agent run within `max_cost`."""

import json
import re
from collections import defaultdict
from datetime import UTC, datetime

from ..api.usage import Cost, Usage
from ..effort.steps import TYPICAL_OUTPUT
from ..text.plain import estimate_tokens
from .reply import Reply
from .request import Request
from .session import Session

_DEFAULT_LIMITS = {"USD": 5.0, "CNY": 35.0}
_DEFAULT_TOKENS = 5_000_000
_IMAGE = re.compile(r"data:image/\w+;base64,[\w+/=]+")
_IMAGE_TOKENS = 1024


def prompt_tokens(request: Request) -> int:
    body = request.body
    sent = json.dumps([body["messages"], body.get("tools", [])], ensure_ascii=False)
    text, images = _IMAGE.subn("", sent)
    return estimate_tokens(text) + images * _IMAGE_TOKENS


class Budget:
    """Counts money, or tokens for a model with no price. Callers on several threads hold a lock."""

    def __init__(self, session: Session) -> None:
        self._price = session.price
        usual = _DEFAULT_LIMITS[session.settings.currency] if self._price else _DEFAULT_TOKENS
        self.limit = usual if session.settings.max_cost is None else session.settings.max_cost
        self.spent = 0.0
        self._reserved: dict[int, float] = {}
        self._outputs: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0])

    def estimate(self, request: Request) -> float:
        level = request.decision.level
        tokens, replies = self._outputs[level]
        output = (TYPICAL_OUTPUT[level] + tokens) // (1 + replies)
        output = min(output, request.settings.max_tokens or output)
        return self._amount(Usage(prompt_tokens(request), output))

    def reserve(self, request: Request) -> bool:
        """Set aside an estimate for a request about to be sent, if it fits beside those in flight."""
        estimate = self.estimate(request)
        if self.spent + sum(self._reserved.values()) + estimate > self.limit:
            return False
        self._reserved[id(request)] = estimate
        return True

    def settle(self, request: Request, reply: Reply) -> None:
        """Swap the estimate for what was really spent."""
        self._reserved.pop(id(request), None)
        if translation := reply.translation:
            in_money = translation.cost.amount if translation.cost else 0
            self.spent += in_money if self._price else translation.usage.total_tokens
        received = reply.reasoning + reply.text
        if reply.replayed or not (reply.usage or received or reply.tool_calls):
            return
        # A stream that was cut reports no usage, but is billed.
        usage = reply.usage or Usage(prompt_tokens(request), estimate_tokens(received))
        self.spent += self._amount(usage)
        outputs = self._outputs[request.decision.level]
        outputs[:] = outputs[0] + usage.completion_tokens, outputs[1] + 1

    def show(self, amount: float) -> str:
        return str(Cost(amount, self._price.currency)) if self._price else f"{amount:,.0f} tokens"

    def refusal(self) -> str:
        return (
            f"Stopped at max_cost: {self.show(self.spent)} spent, and the next request would pass "
            f"{self.show(self.limit)}."
        )

    def _amount(self, usage: Usage) -> float:
        return self._price.cost(usage, datetime.now(UTC)).amount if self._price else usage.total_tokens
