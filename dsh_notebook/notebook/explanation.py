"""`%dsh explain`: a decision, its reasons, and the words behind them."""

import re

from ..chat.request import router_note
from ..display.bundles import Bundle, line_bundle
from ..display.palette import tint
from ..display.status import decision_parts
from ..effort.decision import Decision
from ..effort.keywords import KEYWORDS
from ..effort.router import Router
from ..text.language import clauses, listed, tr, tr_noop
from ..text.plain import NO_MATHS, escape_html, shorten, table, visible

_UP, _DOWN = "max", "low"
_LONGEST_TEXT = 2000
_LABELS = {
    "base": tr_noop("starting score"),
    "limit": tr_noop("kept within its limits"),
    "length": tr_noop("length"),
    "structure": tr_noop("structure"),
    "wording": tr_noop("wording"),
    "workload": tr_noop("your own tasks"),
    "hard": tr_noop("your hard words"),
}


def explanation_bundle(text: str, router: Router, effort: str) -> Bundle:
    decision = router.explain(text)
    score = tr("score {score:.2f}", score=decision.score)
    bands = clauses(
        tr("{level} from {score:.2f}", level=level, score=start) for level, start in router.bands.items()
    )
    notes: list[str] = [*router_note(router)]
    if effort != "auto":
        notes.append(tr("not in use: effort is fixed at {level}", level=effort))
    heading = line_bundle([*decision_parts(decision), score, bands, *notes])
    rows = [[_label(each.name), f"{each.value:+.2f}", listed(each.words)] for each in decision.reasons]
    html_rows = "".join(
        f'<div><span style="display:inline-block;width:12em">{escape_html(name)}</span>'
        f'<span style="display:inline-block;width:3.5em;font-variant-numeric:tabular-nums">{value}</span>'
        f'<span style="display:inline-block;height:0.7em;width:{min(abs(reason.value), 1) * 14:.1f}em;'
        f'background-color:{tint(_UP if reason.value > 0 else _DOWN, 0.6)}"></span> '
        f'<span style="opacity:0.7">{escape_html(words)}</span></div>'
        for (name, value, words), reason in zip(rows, decision.reasons, strict=True)
    )
    marked = _highlighted(shorten(text, _LONGEST_TEXT), decision)
    return {
        "text/html": f'{heading["text/html"]}<div class="{NO_MATHS}" style="line-height:1.7">'
        f'<div style="white-space:pre-wrap;font-size:1.1em;margin:0.4em 0">{marked}</div>{html_rows}</div>',
        "text/plain": f"{heading['text/plain']}\n{visible(table(rows))}",
    }


def _label(name: str) -> str:
    if name in _LABELS:
        return tr(_LABELS[name])
    return tr("keyword: {group}", group=tr(name)) if name in KEYWORDS else tr(name)


def _highlighted(text: str, decision: Decision) -> str:
    weakest_first = sorted(decision.reasons, key=lambda reason: abs(reason.value))
    colours = {word.lower(): _UP if r.value > 0 else _DOWN for r in weakest_first for word in r.words if word}
    # A Latin word is marked only from its start, so that "in" does not light up "print".
    words = [
        (r"(?<![a-z])" if word.isascii() else "") + re.escape(word)
        for word in sorted(colours, key=len, reverse=True)
    ]
    pieces = re.split(f"({'|'.join(words) or '(?!)'})", text, flags=re.IGNORECASE)
    return "".join(
        f'<mark style="color:inherit;background-color:{tint(colours.get(piece.lower(), _UP), 0.3)}">'
        f"{escape_html(piece)}</mark>"
        if position % 2
        else escape_html(piece)
        for position, piece in enumerate(pieces)
    )
