"""A reply as display bundles: HTML with no script, Markdown, and real plain text beside each.

Colours come from the page, so they suit any theme.
"""

from collections.abc import Callable

from ..chat.formats import MARKDOWN, Format
from ..chat.reply import Reply
from ..text.plain import NO_MATHS, count, escape_html, visible
from .palette import LEVEL_COLOURS, tint
from .status import status_parts, warning

Bundle = dict[str, str]
Escape = Callable[[str], str]

_QUIET = "font-size:0.9em;opacity:0.7"
_REASONING = (
    "white-space:pre-wrap;overflow-wrap:anywhere;font-size:0.95em;line-height:1.6;opacity:0.8;"
    "border-left:2px solid rgba(128,128,128,0.4);padding-left:0.9em;margin-left:0.3em"
)
_TITLE = "思考过程 Reasoning"


def reasoning_html(text: str, escape: Escape = escape_html) -> str:
    return f'<div class="{NO_MATHS}" style="{_REASONING}">{escape(text.strip(chr(10)))}</div>'


def details_html(title: str, inside: str, *, opened: bool = False) -> str:
    summary = f'<summary class="{NO_MATHS}" style="cursor:pointer;{_QUIET}">{title}</summary>'
    return f"<details{' open' if opened else ''} style='margin-bottom:0.4em'>{summary}{inside}</details>"


def fold_html(shown: str, original: str, escape: Escape = escape_html) -> str:
    inside = reasoning_html(shown, escape)
    if original and original != shown:
        inside += details_html("原文 Original", reasoning_html(original, escape))
    return details_html(f"{_TITLE} · {count(len(shown), 'character')}", inside)


def fold_bundle(shown: str, original: str) -> Bundle:
    return {"text/html": fold_html(shown, original), "text/plain": f"[{_TITLE}]\n{visible(shown)}"}


def answer_bundle(text: str, format: Format = MARKDOWN) -> Bundle:
    markdown, plain = format.markdown(text), {"text/plain": visible(text)}
    return plain if markdown is None else {"text/markdown": markdown, **plain}


def level_html(level: str) -> str:
    style = f"background-color:{tint(level, 0.25)};border-radius:0.7em;padding:0.05em 0.6em"
    return f'<span style="{style};font-weight:600">{level}</span>'


def line_bundle(parts: list[str], alert: str = "", escape: Escape = escape_html) -> Bundle:
    """One quiet line. A level among its parts is drawn as a badge."""
    badge = level_html(parts[0]) + " " if parts and parts[0] in LEVEL_COLOURS else ""
    html = f'{badge}<span style="opacity:0.7">{escape(" · ".join(parts[1:] if badge else parts))}</span>'
    if alert:
        html += f' · <strong style="color:#d9480f">{escape(alert)}</strong>'
    return {
        "text/html": f'<div class="{NO_MATHS}" style="font-size:0.9em;margin:0.3em 0">{html}</div>',
        "text/plain": visible(" · ".join([*parts, *filter(None, [alert])])),
    }


def status_bundle(reply: Reply) -> Bundle:
    return line_bundle(status_parts(reply), warning(reply))


def reply_bundles(reply: Reply) -> list[Bundle]:
    fold = [fold_bundle(reply.reasoning_zh, reply.reasoning)] if reply.reasoning_zh else []
    answer = [answer_bundle(reply.text, reply.format)] if reply.text else []
    return [*fold, *answer, status_bundle(reply)]


def display_reply(reply: Reply) -> None:
    from IPython.display import display

    for bundle in reply_bundles(reply):
        display(bundle, raw=True)
