"""What a pilot on the gold rows shows: each level's accuracy and cost, and the level to use."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..stats import Estimate, paired_difference, proportion
from ..text.language import tr, tr_plural
from ..text.plain import one_line, table
from .rows import Answer, plain

PILOT_ROWS = 200
_SHOWN_DISAGREEMENTS = 10


class Result(NamedTuple):
    """One level on the pilot's rows."""

    level: str
    right: list[bool]
    accuracy: Estimate
    kappa: float | None
    cost: float
    """Of the whole job at this level."""


class Disagreement(NamedTuple):
    row: Any
    text: str
    gold: str
    label: str


def pilot_rows(prompts: Sequence[str | None], gold: dict[int, Answer]) -> dict[str, Answer]:
    """Chosen by a hash of their text, so that reordering or adding rows keeps most of a paid pilot."""
    by_prompt = {prompt: answer for position, answer in gold.items() if (prompt := prompts[position])}
    chosen = sorted(by_prompt, key=lambda prompt: zlib.crc32(prompt.encode("utf-8", "replace")))
    return {prompt: by_prompt[prompt] for prompt in chosen[:PILOT_ROWS]}


def shown(answer: Answer, fields: Answer) -> str:
    """The answer's values for the fields that gold has."""
    return ", ".join(str(answer[name]) for name in fields) if answer else "–"


def agrees(answer: Answer, gold: Answer) -> bool:
    return bool(answer) and all(answer[name] == value for name, value in gold.items())


def measure(level: str, answers: list[Answer], gold: list[Answer], cost: float) -> Result:
    right = [agrees(*pair) for pair in zip(answers, gold, strict=True)]
    given = Counter(shown(*pair) for pair in zip(answers, gold, strict=True))
    by_chance = sum(given[shown(each, each)] for each in gold) / len(gold) ** 2
    accuracy = proportion(sum(right), len(right))
    kappa = (accuracy.value - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return Result(level, right, accuracy, kappa, cost)


def choose(results: list[Result], max_loss: float) -> Result:
    """The cheapest level within `max_loss` of the best. Of two that cost the same, the lower."""
    best = max(result.accuracy.value for result in results)
    close = [result for result in results if best - result.accuracy.value <= max_loss + 1e-9]
    return min(close, key=lambda result: result.cost)


def describe(results: list[Result], max_loss: float, show_cost: Callable[[float], str]) -> str:
    chosen, size = choose(results, max_loss), len(results[0].right)
    rows = [[tr("level"), tr("accuracy"), tr("95% interval"), tr("kappa"), tr("whole job")]]
    for result in results:
        value, low, high = result.accuracy
        kappa = "–" if result.kappa is None else f"{result.kappa:.2f}"
        rows.append(
            [result.level, f"{value:.1%}", f"{low:.1%} – {high:.1%}", kappa, f"≈{show_cost(result.cost)}"]
        )
    lines = [
        tr_plural("A pilot on {n:,} gold row:", "A pilot on {n:,} gold rows:", size),
        table(rows),
        tr(
            "Chosen: {level}, the cheapest level within {loss:g} points of the best.",
            level=chosen.level,
            loss=100 * max_loss,
        ),
    ]
    # With no row on which two levels differ, the rule of three bounds how often they might.
    losses = [paired_difference(other.right, chosen.right).high for other in results if other is not chosen]
    if (worst := min(1, max(3 / size, *losses))) > max_loss:
        doubt = tr("There are too few gold rows to be sure: {level} may lose up to {loss:.0f} points.")
        lines.append(doubt.format(level=chosen.level, loss=100 * worst))
    return "\n".join(lines)


def describe_disagreements(found: list[Disagreement], compared: int) -> str:
    if not found:
        return tr("The labels agree with all {n:,} gold rows.", n=compared)
    rows = [[tr("row"), tr("gold"), tr("label"), tr("text")]]
    rows += [
        [
            one_line(str(each.row), 20),
            one_line(each.gold, 30),
            one_line(each.label, 30),
            one_line(each.text, 60),
        ]
        for each in found[:_SHOWN_DISAGREEMENTS]
    ]
    lines = [
        tr("The labels differ from gold in {n:,} of {total:,} rows:", n=len(found), total=compared),
        table(rows),
    ]
    if len(found) > _SHOWN_DISAGREEMENTS:
        lines.append(tr("… and {n:,} more.", n=len(found) - _SHOWN_DISAGREEMENTS))
    return "\n".join(lines)


def confusion(pairs: list[tuple[str, str]], categories: list[Any]) -> list[list[str]]:
    """Gold against the labels given, for the commonest twenty values."""
    commonest = [name for name, _ in Counter(name for pair in pairs for name in pair).most_common(20)]
    places = {str(plain(each)): place for place, each in enumerate(categories)}
    names, counts = sorted(commonest, key=lambda name: places.get(name, len(places))), Counter(pairs)
    rows = [[gold, *(f"{counts[gold, given]:,}" for given in names)] for gold in names]
    return [[tr("gold"), *names], *rows]
