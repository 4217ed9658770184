"""The tuner's HTML. Every piece of a user's text passes through `inert`."""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path

from ...effort.decision import Decision
from ...text.plain import one_line
from ..charts import COLOURS, INK, WARNING
from ..evaluation import Evaluation
from ..fitting import Fit
from ..metrics import percent
from ..tasks.dataset import LABELS, Task


def stylesheet(token: str) -> str:
    """While this is on the page, it also hides the still picture that bears the token."""
    colours = {"ink": INK, "warning": WARNING} | {label: COLOURS[label] for label in LABELS}
    variables = "".join(f"--dsh-{name}:{colour};" for name, colour in colours.items())
    rules = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    return f"<style>.dsh-tuner{{{variables}}}{rules}.{token}{{display:none!important}}</style>"


def inert(text: str, limit: int = 300) -> str:
    return escape(one_line(text, limit).encode("utf-8", "replace").decode())


def block(kind: str, *parts: str) -> str:
    return f'<div class="dsh-{kind}">{"".join(parts)}</div>'


def code(source: str) -> str:
    return f'<pre class="dsh-code">{escape(source)}</pre>'


def chip(level: str) -> str:
    return f'<span class="dsh-chip dsh-{level}">{level}</span>'


def tiles(now: Evaluation, default: Evaluation) -> str:
    """The headline figures, each beside the default router's."""

    def tile(name: str, read: Callable[[Evaluation], float | None], better: int) -> str:
        value, usual = read(now), read(default)
        points = 0 if value is None or usual is None else round(100 * value, 1) - round(100 * usual, 1)
        tone = "flat" if not better else "good" if points * better > 0 else "bad"
        change = f'<span class="dsh-{tone}">{points:+.1f}</span>' if points else ""
        figures = block("figure", percent(value), change), block("quiet", f"default {percent(usual)}")
        return block("tile", block("quiet", name), *figures)

    if now.labelled:
        shown = [
            tile("Balanced accuracy", lambda each: each.balanced_accuracy, 1),
            tile("Max sent to low", lambda each: each.max_to_low, -1),
        ]
    else:
        shown = [tile("Sent to low", lambda each: each.shares["low"], 0)]
    if now.tradeoff:
        mark = " (scripted)" if now.tradeoff.measured.scripted else ""
        shown += [
            tile(f"Right answers{mark}", lambda each: each.measured_accuracy, 1),
            tile(f"Saved{mark}", lambda each: each.saving, 1),
        ]
    else:
        if not now.labelled:
            shown.append(tile("Sent to high", lambda each: each.shares["high"], 0))
        shown.append(tile("Sent to max", lambda each: each.shares["max"], 0))
    return block("tiles", *shown)


def reasons(decision: Decision) -> str:
    parts = [
        f"{inert(reason.name)} {reason.value:+.2f}"
        + "".join(f" <mark>{inert(word, 24)}</mark>" for word in reason.words[:3])
        for reason in sorted(decision.reasons, key=lambda reason: -abs(reason.value))
        if abs(reason.value) >= 0.005
    ]
    return block("quiet", " · ".join(parts))


def verdict(decision: Decision, task: Task | None = None, was: str = "") -> str:
    """One row: the level and score, then the task over its reasons."""
    level = block("level", f"{chip(was)}→" if was else "", chip(decision.level), f"{decision.score:.2f}")
    text = f'<div dir="auto" title="{inert(task.text, 1000)}">{inert(task.text)}</div>' if task else ""
    return block("row", level, block("words", text, reasons(decision)))


def fit_report(fit: Fit) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"

    head, *body = fit.rows
    table = "<table>" + row(head, "th") + "".join(row(cells, "td") for cells in body) + "</table>"
    hint = block(
        "quiet", "The figures at the top now count tasks that the fit has seen. Trust these instead."
    )
    return fit.heading + table + "".join(block("bad", caution) for caution in fit.cautions) + hint
