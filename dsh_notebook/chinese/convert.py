"""Traditional Chinese prose to Simplified, with no model."""

import re

from ..text.spans import blank, protected_spans, quotations
from .detect import HANGUL, KANA, TRADITIONAL, is_japanese_or_korean, judge, opencc_t2s, signs
from .paragraphs import split

_CLAUSE = re.compile(r"[^\x00-\x7f，。；：！？（）]+")


def to_simplified(text: str) -> str:
    """`text` with its Traditional prose converted. Code, maths, paths, URLs and Japanese stay as they are."""
    return "".join(simplify(piece.text) if piece.prose else piece.text for piece in split(text))


def simplify(paragraph: str, *, partial: bool = False) -> str:
    """Convert one paragraph if it is Traditional. With `partial`, it is still being written."""
    if TRADITIONAL not in signs(paragraph) or not judge(paragraph, partial=partial).traditional:
        return paragraph
    prose = blank(paragraph, protected_spans(paragraph, partial=partial))
    japanese = [span for span in quotations(prose) if is_japanese_or_korean(prose[span.start : span.end])]
    parts: list[str] = []
    position = 0
    for clause in _CLAUSE.finditer(blank(prose, japanese)):
        if not _is_foreign(clause[0]):
            parts += paragraph[position : clause.start()], opencc_t2s()(clause[0])
            position = clause.end()
    return "".join(parts) + paragraph[position:]


def _is_foreign(clause: str) -> bool:
    marked = signs(clause)
    return (KANA in marked or HANGUL in marked) and is_japanese_or_korean(clause)
