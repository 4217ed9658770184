"""The words of the status line."""

from collections.abc import Sequence

from ..api.usage import total_costs, total_usage
from ..chat.reply import FIXED, Reply, Step, Translation
from ..effort.decision import LEVELS, Decision
from ..effort.keywords import GROUP_WEIGHTS
from ..text.language import clauses, tr, tr_noop, tr_plural

_STALL_SECONDS = 3
# What to say of a reason that decided the level. The first that applies is used.
_RAISED_BY = {
    "errors": tr_noop("after an error"),
    "still wrong": tr_noop("the last answer was wrong"),
    "hard": tr_noop("has one of your hard words"),
}
_KINDS_OF_WORK = {
    "planning": tr_noop("looks like planning"),
    "algorithms": tr_noop("looks like an algorithm"),
    "concurrency": tr_noop("looks like concurrency"),
    "security": tr_noop("looks like a security question"),
    "debugging": tr_noop("looks like debugging"),
    "symptoms": tr_noop("looks like debugging"),
    "performance": tr_noop("looks like performance work"),
    "proofs": tr_noop("looks like a proof"),
    "methodology": tr_noop("looks like a question of method"),
    "coding": tr_noop("looks like writing code"),
    "refactoring": tr_noop("looks like changing code"),
    "tests": tr_noop("looks like writing tests"),
    "documentation": tr_noop("looks like documentation"),
    "analysis": tr_noop("looks like analysis"),
    "explaining": tr_noop("looks like an explanation"),
    "small edit": tr_noop("looks like a small edit"),
    "styling": tr_noop("looks like a change of style"),
    "question": tr_noop("looks like a quick question"),
    "labelling": tr_noop("looks like labelling"),
}
# For each level, the keywords that can explain it, and what to say when there are none.
_LEVELS = {
    "off": ("easy_weight", tr_noop("looks simple")),
    "low": ("easy_weight", tr_noop("looks simple")),
    "high": ("routine_weight", tr_noop("neither simple nor clearly hard")),
    "max": ("hard_weight", tr_noop("looks hard")),
}


def decision_parts(decision: Decision) -> list[str]:
    """The level, and the reason for it in a few words."""
    return [decision.level, _why(decision)]


def _why(decision: Decision) -> str:
    values = {reason.name: reason.value for reason in decision.reasons}
    if decision.note:
        return decision.note
    if FIXED in values:
        return tr("fixed effort")
    weight, otherwise = _LEVELS[decision.level]
    for name, words in _RAISED_BY.items():
        if values.get(name, 0) > 0 and decision.level in ("high", "max"):
            return tr(words)
    if "previous turn" in values:
        return tr("same as the previous turn")
    if "workload" in values:
        return tr("fitted to your own tasks")
    if values.get("language work", 0) < min(values.get("wording", 0), 0) and decision.level in ("off", "low"):
        return tr("looks like language work")
    for name, words in _KINDS_OF_WORK.items():
        if name in values and GROUP_WEIGHTS.get(name) == weight:
            return tr(words)
    return tr(otherwise)


def score_hint(decision: Decision) -> str:
    """For the level's tooltip."""
    if any(reason.name == FIXED for reason in decision.reasons):
        return ""
    return tr("Score {score:.2f} out of 1. `%dsh explain TEXT` shows what counted.", score=decision.score)


def stall(seconds: float) -> str:
    """What to say of a reply that has gone silent. Short pauses are usual."""
    if seconds < _STALL_SECONDS:
        return ""
    return tr("the server has sent nothing for {seconds:.0f} s", seconds=seconds)


def spending(spent: Sequence[Reply | Translation], with_reasoning: bool = True) -> list[str]:
    """Tokens, then cost where it is known."""
    usage = total_usage(each.usage for each in spent)
    if not usage:
        return []
    if usage.reasoning_tokens and with_reasoning:
        tokens = tr_plural(
            "{n:,} token ({reasoning:,} reasoning)",
            "{n:,} tokens ({reasoning:,} reasoning)",
            usage.total_tokens,
            reasoning=usage.reasoning_tokens,
        )
    else:
        tokens = tr_plural("{n:,} token", "{n:,} tokens", usage.total_tokens)
    return [tokens, *(f"≈{cost}" for cost in total_costs(each.cost for each in spent))]


def status_parts(reply: Reply) -> list[str]:
    parts = _totals_by_level(reply.steps) if reply.steps else decision_parts(reply.decision)
    if reply.steps:
        parts.append(tr_plural("{n:,} step in all", "{n:,} steps in all", len(reply.steps)))
    if reply.replayed:
        parts += [*spending([reply])[:1], _replay(reply)]
    else:
        parts += spending([reply])
        if replayed := sum(step.reply.replayed for step in reply.steps):
            parts.append(
                tr_plural(
                    "{n:,} step of these replayed at no cost",
                    "{n:,} steps of these replayed at no cost",
                    replayed,
                )
            )
    if reply.estimated_usage and not reply.usage:
        parts.append(tr_plural("about {n:,} token", "about {n:,} tokens", reply.estimated_usage.total_tokens))
    if reply.usage or reply.text or reply.reasoning:
        parts.append(tr("{seconds:.1f} s", seconds=reply.seconds))
    if reply.retries:
        parts.append(tr_plural("retried {n:,} time", "retried {n:,} times", reply.retries))
    if reply.translation:
        parts += _translation(reply.translation)
    if reply.scripted:
        parts.append(tr("scripted demo reply, not from a model"))
    return [*parts, *reply.notes]


def warning(reply: Reply) -> str:
    """What to say of a reply that is not complete. A failure's cause follows as the cell's error."""
    if reply.status == "complete" or reply.error.kind == "no-script":
        return ""
    if reply.status == "truncated":
        return tr("truncated: {cause}", cause=reply.error)
    if reply.status == "interrupted":
        return tr("interrupted")
    if reply.error.kind == "invalid-answer":
        return tr("this answer was rejected")
    return tr("failed: this reply is incomplete") if reply.text or reply.reasoning else tr("failed")


def _replay(reply: Reply) -> str:
    day = f"{reply.created.astimezone():%Y-%m-%d}"
    if reply.cost:
        return tr("replayed from {day} at no cost, {cost} saved", day=day, cost=reply.cost)
    return tr("replayed from {day} at no cost", day=day)


def _translation(translation: Translation) -> list[str]:
    if translation.usage.total_tokens:
        parts = [tr("translation: {spent}", spent=clauses(spending([translation])))]
    else:
        parts = [tr("translation: no tokens")]
    if kept := translation.failed_batches:
        parts.append(
            tr_plural("{n:,} batch kept in the original", "{n:,} batches kept in the original", kept)
        )
    return [*parts, *filter(None, [translation.stopped])]


def _totals_by_level(steps: list[Step]) -> list[str]:
    parts = []
    for level in reversed(LEVELS):
        if replies := [step.reply for step in steps if step.level == level]:
            taken = tr_plural("{n:,} step", "{n:,} steps", len(replies))
            totals = clauses([taken, *spending(replies, with_reasoning=False)])
            parts.append(tr("{level}: {totals}", level=level, totals=totals))
    return parts
