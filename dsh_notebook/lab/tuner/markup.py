"""The tuner's HTML. Every piece of a user's text passes through `inert`."""

from html import escape
from pathlib import Path

from ...display.palette import LEVEL_COLOURS
from ...display.report import percent
from ...effort.decision import Decision
from ...text.language import sentences, tr
from ...text.plain import one_line
from ..charts import INK, WARNING
from ..evaluation import Evaluation, Headline
from ..tasks.dataset import LABELS, Task, Tasks

# JupyterLab takes a key pressed in a menu as a command: an arrow leaves the cell, and x cuts it. No stock
# widget can set the attribute that prevents this. It is set key by key, so that Ctrl+S still saves.
_KEY_GUARD = """window.addEventListener("keydown", window.dshTunerKeys ??= (event) => {
  const typed = !(event.ctrlKey || event.metaKey || ["Enter", "Escape"].includes(event.key));
  if (event.target.closest?.(".dsh-tuner")) event.target.toggleAttribute("data-lm-suppress-shortcuts", typed);
}, true)"""


def stylesheet(token: str) -> str:
    """The tuner's looks and its key guard. While the tuner is live, they hide the still with this token."""
    colours = {"ink": INK, "warning": WARNING} | LEVEL_COLOURS
    variables = "".join(f"--dsh-{name}:{colour};" for name, colour in colours.items())
    rules = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    hiding = f"body:has(.live-{token}:not(.jupyter-widgets-disconnected)) .{token}{{display:none}}"
    return f'<style onload="{escape(_KEY_GUARD)}">.dsh-tuner{{{variables}}}{rules}{hiding}</style>'


def inert(text: str, limit: int = 300) -> str:
    return escape(one_line(text, limit).encode("utf-8", "replace").decode())


def block(kind: str, *parts: str) -> str:
    return f'<div class="dsh-{kind}">{"".join(parts)}</div>'


def code(source: str) -> str:
    return f'<pre class="dsh-code">{escape(source)}</pre>'


def chip(level: str) -> str:
    return f'<span class="dsh-chip dsh-{level}">{level}</span>'


def title(tasks: Tasks, unsaved: str) -> str:
    """What the tasks are, and how they were read."""
    name, summary = f"<b>{tr('Effort tuner')}</b>", block("quiet", inert(tasks.summary()))
    return block("title", name, summary, block("unsaved", unsaved)) + block(
        "quiet", inert(tasks.reading, 1000)
    )


def tiles(now: Evaluation, default: Evaluation, seen: int) -> str:
    """The headline figures, each beside the default router's."""
    figures, usual = _headlines(now), _headlines(default)
    shown = []
    for name, (share, better) in figures.items():
        change = under = ""
        if name in usual:  # A saving against another level cannot be compared.
            before = usual[name].share
            under = tr("default {figure}", figure=percent(before))
            if points := round(100 * (share or 0), 1) - round(100 * (before or 0), 1):
                tone = {1: "good", 0: "flat", -1: "bad"}[better if points > 0 else -better]
                change = f'<span class="dsh-{tone}">{points:+.1f}</span>'
        parts = block("quiet", name), block("figure", percent(share), change), block("quiet", under)
        shown.append(block("tile", *parts))
    return block("tiles", *shown) + block("remarks", sentences(now.remarks(seen)))


def _headlines(evaluation: Evaluation) -> dict[str, Headline]:
    """Where there are few figures, the levels' shares fill the row."""
    figures = evaluation.headlines()
    if not evaluation.tradeoff:
        for level in LABELS[-1:] if figures else LABELS:
            figures[tr("sent to {level}", level=level)] = Headline(evaluation.shares[level], 0)
    return figures


def reasons(decision: Decision) -> str:
    parts = [
        f"{inert(tr(reason.name))} {reason.value:+.2f}"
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
