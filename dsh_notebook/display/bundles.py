"""A reply as display bundles: HTML with no script, Markdown, and real plain text beside each.

Colours come from the page, so they suit any theme.
"""

from collections.abc import Callable

from ..chat.formats import MARKDOWN, Format
from ..chat.reply import Reply
from ..text.language import tr, tr_plural
from ..text.plain import NO_MATHS, escape_everything, escape_html, visible
from .palette import LEVEL_COLOURS, tint
from .status import score_hint, status_parts, warning

Bundle = dict[str, str]
Escape = Callable[[str], str]

_QUIET = "font-size:0.9em;opacity:0.7"
_REASONING = (
    "overflow-wrap:anywhere;font-size:0.95em;line-height:1.6;opacity:0.8;"
    "border-left:2px solid rgba(128,128,128,0.4);padding-left:0.9em;margin-left:0.3em"
)
# What does not fit leaves by the top, so that the newest line is always in view.
_WINDOW = "display:flex;flex-direction:column;justify-content:flex-end;overflow:hidden"
_WINDOW_HEIGHT = "12.8em"  # Eight lines.
_WINDOW_STEP = 300  # characters


def reasoning_html(text: str, escape: Escape = escape_html, style: str = _REASONING) -> str:
    """Reasoning as it was written."""
    return f'<div class="{NO_MATHS}" style="white-space:pre-wrap;{style}">{escape(text.strip(chr(10)))}</div>'


def window_html(text: str, escape: Escape = escape_html) -> str:
    """The last lines of reasoning that is still arriving.

    Its start moves in steps, and to the start of a line if it can, so that lines seldom wrap anew.
    """
    start = max(0, len(text) // _WINDOW_STEP - 1) * _WINDOW_STEP
    start = text.rfind("\n", max(0, start - _WINDOW_STEP), start) + 1 or start
    height = f"height:{_WINDOW_HEIGHT}" if start else f"max-height:{_WINDOW_HEIGHT}"
    return reasoning_html(text[start:], escape, f"{_REASONING};{_WINDOW};{height}")


def fold_markdown(shown: str, original: str) -> str:
    """Finished reasoning, rendered and folded away. Markdown, since VS Code typesets no maths in HTML."""
    from ..text.markdown import safe_markdown

    inside = f'<div style="{_REASONING}">\n\n{safe_markdown(shown)}\n\n</div>'
    if original and original != shown:
        inside += _details(tr("Original"), reasoning_html(original, escape_everything))
    return _details(
        tr_plural("Reasoning · {n:,} character", "Reasoning · {n:,} characters", len(shown)), inside
    )


def _details(title: str, inside: str) -> str:
    summary = f'<summary class="{NO_MATHS}" style="cursor:pointer;{_QUIET}">{title}</summary>'
    return f'<details style="margin-bottom:0.4em">{summary}{inside}</details>'


def fold_bundle(shown: str, original: str) -> Bundle:
    plain = f"[{tr('Reasoning')}]\n{visible(shown)}"
    return {"text/markdown": fold_markdown(shown, original), "text/plain": plain}


def answer_bundle(text: str, format: Format = MARKDOWN) -> Bundle:
    markdown, plain = format.markdown(text), {"text/plain": visible(text)}
    return plain if markdown is None else {"text/markdown": markdown, **plain}


def level_html(level: str, hint: str = "") -> str:
    style = f"background-color:{tint(level, 0.25)};border-radius:0.7em;padding:0.05em 0.6em;font-weight:600"
    if hint:
        return f'<span style="{style};cursor:help" title="{escape_everything(hint)}">{level}</span>'
    return f'<span style="{style}">{level}</span>'


def line_bundle(parts: list[str], alert: str = "", escape: Escape = escape_html, hint: str = "") -> Bundle:
    """One quiet line. A level among its parts is drawn as a badge, with `hint` as its tooltip."""
    badge = level_html(parts[0], hint) + " " if parts and parts[0] in LEVEL_COLOURS else ""
    html = f'{badge}<span style="opacity:0.7">{escape(" · ".join(parts[1:] if badge else parts))}</span>'
    if alert:
        html += f'{" · " if parts else ""}<strong style="color:#d9480f">{escape(alert)}</strong>'
    return {
        "text/html": f'<div class="{NO_MATHS}" style="font-size:0.9em;margin:0.3em 0">{html}</div>',
        "text/plain": visible(" · ".join([*parts, *filter(None, [alert])])),
    }


def status_bundle(reply: Reply, alert: str = "") -> Bundle:
    return line_bundle(status_parts(reply), alert or warning(reply), hint=score_hint(reply.decision))


def display_reply(reply: Reply) -> None:
    from IPython.display import display

    if reply.reasoning_zh:
        display(fold_bundle(reply.reasoning_zh, reply.reasoning), raw=True)
    if reply.text:
        display(answer_bundle(reply.text, reply.format), raw=True)
    display(status_bundle(reply), raw=True)
