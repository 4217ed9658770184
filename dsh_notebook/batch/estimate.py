"""A dry run: what a batch would send, and what that would cost."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from ..api.usage import OFF_PEAK, Usage
from ..chat.budget import Budget
from ..chat.request import Request
from ..chat.session import Session
from ..chat.store import StoreError
from ..effort.decision import LEVELS
from ..effort.steps import TYPICAL_OUTPUT
from ..errors import Note
from ..text.language import sentences, speaking, tally, tr, tr_plural


@dataclass(frozen=True, repr=False)
class BatchPlan:
    """What a dry run found. Amounts are in the client's currency."""

    requests: list[Request]
    stored: int
    estimate: float
    """At the prices of this hour."""
    off_peak: float
    peak: float
    summary: str

    @property
    def levels(self) -> dict[str, int]:
        counts = Counter(request.decision.level for request in self.requests)
        return {level: counts[level] for level in LEVELS if counts[level]}

    def __repr__(self) -> str:
        with speaking(self.requests[0].language if self.requests else "auto"):
            heading = tr_plural(
                "Dry run, nothing sent. {n:,} prompt: {levels}.",
                "Dry run, nothing sent. {n:,} prompts: {levels}.",
                len(self.requests),
                levels=tally(self.levels.items()),
            )
            return str(Note("plan", heading, self.summary))


def plan_batch(session: Session, requests: list[Request]) -> BatchPlan:
    budget, to_send = Budget(session), [request for request in requests if not request.stored]
    stored = [each for each in requests if each.stored]
    measured = [(each, Usage(**usage)) for each in stored if (usage := (each.stored or {})["usage"])]
    outputs = [(str(each.decision.level), usage.completion_tokens) for each, usage in measured]
    if measured:
        basis = tr("That goes by the replies that are stored.")
    elif outputs := _recent_outputs(session):
        basis = tr("That goes by your last replies from this model; send a few prompts first to know better.")
    else:
        basis = tr("That assumes replies of a usual length; send a few prompts first to know better.")
    usage = _expected_usage(to_send, measured, _mean_outputs(outputs))
    estimate, off_peak = budget.price.cost(usage).amount, budget.price.cost(usage, OFF_PEAK).amount
    peak = off_peak * budget.price.peak_factor
    cost = budget.show(peak)
    if off_peak != peak:
        cost = tr("{off_peak} off-peak or {peak} at peak hours", off_peak=budget.show(off_peak), peak=cost)
    summary = tr(
        "{stored:,} would be replayed and {sent:,} sent, for roughly {cost} (max_cost is {limit}).",
        stored=len(stored),
        sent=len(to_send),
        cost=cost,
        limit=budget.show(budget.limit),
    )
    summary = sentences(filter(None, [summary, *([budget.caveat, basis] if to_send else [])]))
    return BatchPlan(requests, len(stored), estimate, off_peak, peak, summary)


def _recent_outputs(session: Session) -> list[tuple[str, int]]:
    with suppress(StoreError):
        return session.store.recent_outputs(session.settings.model) if session.store else []
    return []


def _mean_outputs(outputs: list[tuple[str, int]]) -> dict[str, float]:
    """Output tokens at each level. A level with no replies follows the others, in the usual proportion."""
    usual = sum(TYPICAL_OUTPUT[level] for level, _ in outputs)
    scale = sum(tokens for _, tokens in outputs) / usual if outputs else 1
    return {
        level: fmean([tokens for at, tokens in outputs if at == level] or [typical * scale])
        for level, typical in TYPICAL_OUTPUT.items()
    }


def _expected_usage(
    to_send: list[Request], measured: list[tuple[Request, Usage]], means: dict[str, float]
) -> Usage:
    output = sum(min(means[each.decision.level], each.longest_reply or float("inf")) for each in to_send)
    prompt = sum(request.prompt_tokens for request in to_send)
    if not measured:
        return Usage(prompt, round(output))
    scale = prompt / sum(request.prompt_tokens for request, _ in measured)
    seen = sum((usage for _, usage in measured), Usage())
    return Usage(round(seen.prompt_tokens * scale), round(output), 0, round(seen.cache_hit_tokens * scale))
