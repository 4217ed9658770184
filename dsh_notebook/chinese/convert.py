"""Traditional Chinese prose to Simplified, with no model."""

import re

from ..text.spans import blank, protected_spans, quotations, replaced
from .detect import HANGUL, KANA, TRADITIONAL, is_japanese_or_korean, judge, opencc_t2s, signs
from .paragraphs import split

_CLAUSE = re.compile(r"[^\x00-\x7f，。；：！？（）]+")
# OpenCC leaves every 著. Simplified keeps it where it means "marked" or "write", and has 着 for the rest.
_ZHE = re.compile(
    "(?:(?<!直)接|意味|[随沿顺试朝凭藉借]|[配结混符融组]合|[讨争谈议评]论|翻译|标志)著"
    "|(?P<kept>(?:[显名巨钜原专论编合译遗拙土卓昭撰》]|知(?=著$)|所(?=著(?!重|手|眼)))著|^著$"
    "|著(?=名(?![字单称为叫词])|作(?![业为用答])|称(?![为呼])|述|录(?![音像影])|者|书立|于世|有?《|有$)|^著(?=有))|著"
)


def to_simplified(text: str) -> str:
    """`text` with its Traditional prose converted. Code, maths, paths, URLs and Japanese stay as they are.

    >>> dsh.to_simplified("接著讀取 `價格` 這一欄")
    '接着读取 `價格` 这一栏'
    """
    return "".join(simplify(piece.text) if piece.prose else piece.text for piece in split(text))


def simplify(paragraph: str, *, partial: bool = False) -> str:
    """Convert one paragraph if it is Traditional. With `partial`, it is still being written."""
    if TRADITIONAL not in signs(paragraph) or not judge(paragraph, partial=partial).traditional:
        return paragraph
    prose = blank(paragraph, protected_spans(paragraph, partial=partial))
    japanese = [span for span in quotations(prose) if is_japanese_or_korean(prose[span.start : span.end])]
    clauses = _CLAUSE.finditer(blank(prose, japanese))
    return replaced(paragraph, [clause.span() for clause in clauses if not _is_foreign(clause[0])], _convert)


def _convert(clause: str) -> str:
    return _ZHE.sub(lambda found: found["kept"] or found[0].replace("著", "着"), opencc_t2s()(clause))


def _is_foreign(clause: str) -> bool:
    marked = signs(clause)
    return (KANA in marked or HANGUL in marked) and is_japanese_or_korean(clause)
