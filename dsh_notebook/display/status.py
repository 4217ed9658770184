"""The words of the status line."""

from collections.abc import Sequence
from math import inf

from ..api.usage import total_costs, total_usage
from ..chat.reply import FIXED, Reply, Step, Translation
from ..effort.decision import LEVELS, Decision
from ..text.plain import count

# Every request has a base and some length, so those explain nothing.
_WORTH_NAMING = {"base": inf, "limit": inf, "length": 0.11}


def decision_parts(decision: Decision) -> list[str]:
    """The level, the score and the main reasons."""
    if [reason.name for reason in decision.reasons] == [FIXED]:
        return [decision.level, FIXED]
    ranked = sorted(decision.reasons, key=lambda reason: -abs(reason.value))
    main = [each for each in ranked if abs(each.value) >= _WORTH_NAMING.get(each.name, 0.02)][:3]
    reasons = ", ".join(f"{reason.name} {'↑' if reason.value > 0 else '↓'}" for reason in main)
    score = f"score {decision.score:.2f} ({reasons or 'middling wording'})"
    return [decision.level, score, *filter(None, [decision.note])]


def spending(spent: Sequence[Reply | Translation], with_reasoning: bool = True) -> list[str]:
    """Tokens, then cost where it is known."""
    usage = total_usage(each.usage for each in spent)
    if not usage:
        return []
    reasoning = (
        f" ({usage.reasoning_tokens:,} reasoning)" if usage.reasoning_tokens and with_reasoning else ""
    )
    costs = total_costs(each.cost for each in spent)
    return [count(usage.total_tokens, "token") + reasoning, *(f"≈{cost}" for cost in costs)]


def status_parts(reply: Reply) -> list[str]:
    parts = _totals_by_level(reply.steps) if reply.steps else decision_parts(reply.decision)
    if reply.steps:
        parts.append(f"{count(len(reply.steps), 'step')} in all")
    if reply.replayed:
        saved = f", {reply.cost} saved" if reply.cost else ""
        parts += [
            *spending([reply])[:1],
            f"replayed from {reply.created.astimezone():%Y-%m-%d} at no cost{saved}",
        ]
    else:
        parts += spending([reply])
        if replayed := sum(step.reply.replayed for step in reply.steps):
            parts.append(f"{count(replayed, 'step')} of these replayed at no cost")
    if reply.usage or reply.text or reply.reasoning:
        parts.append(f"{reply.seconds:.1f} s")
    if reply.retries:
        parts.append(f"retried {count(reply.retries, 'time')}")
    if reply.translation:
        parts.append(_translation(reply.translation))
    if reply.scripted:
        parts.append("scripted demo reply, not from a model")
    return [*parts, *reply.notes]


def warning(reply: Reply) -> str:
    """What to say of a reply that is not complete. A failure's cause follows as the cell's error."""
    if reply.status == "failed":
        return "failed: this reply is incomplete" if reply.text or reply.reasoning else "failed"
    return {"complete": "", "truncated": f"truncated: {reply.error}"}.get(reply.status, reply.status)


def _translation(translation: Translation) -> str:
    parts = spending([translation]) if translation.usage.total_tokens else ["no tokens"]
    if failed := translation.failed_batches:
        parts.append(f"{failed} {'batch' if failed == 1 else 'batches'} kept in the original")
    return "translation: " + ", ".join([*parts, *filter(None, [translation.stopped])])


def _totals_by_level(steps: list[Step]) -> list[str]:
    by_level = {level: [step.reply for step in steps if step.level == level] for level in reversed(LEVELS)}
    return [
        f"{level}: " + ", ".join([count(len(replies), "step"), *spending(replies, with_reasoning=False)])
        for level, replies in by_level.items()
        if replies
    ]
