"""Deciding what a paragraph needs in order to be Simplified Chinese."""

import re
from typing import Literal, NamedTuple

from ..text.spans import blank, protected_spans, quotations
from .characters import COMMA, HAN, HANGUL, KANA, LETTER, STOP, TRADITIONAL, fits, signs

Action = Literal["keep", "convert", "translate"]

_GAP = "\0"
_SENTENCE = re.compile(rf"(?:[^\n.?!{STOP}]|[.?!](?! ))+{STOP}?")
# Letters that touch a digit or an operator are a variable, not a word.
_WORD = re.compile(rf"(?<![A-Za-z{LETTER}0-9+^=<>\\])[A-Za-z{LETTER}]{{2,}}+(?![0-9+^=<>])")
_SHORT_WORDS = frozenset(
    "am an as at be by do go he hi if in is it me my no of oh ok on or so to up we".split()
)
_FUNCTIONS = frozenset("sin cos tan cot log exp max min mod gcd lcm lim det sqrt abs".split())


class Verdict(NamedTuple):
    """`foreign` needs a model. `traditional` can be converted here, whatever else the text holds."""

    foreign: bool
    traditional: bool


def reasoning_action(text: str) -> Action:
    """What a paragraph needs: "keep" (Simplified, or no prose), "convert" (Traditional) or "translate".

    Code, maths, URLs, paths and quotations have no say, unless a quotation is all the prose there is.
    """
    verdict = judge(text)
    return "translate" if verdict.foreign else "convert" if verdict.traditional else "keep"


def judge(text: str, *, partial: bool = False) -> Verdict:
    """Weigh a paragraph's prose. With `partial`, the paragraph is still being written."""
    prose = blank(text, protected_spans(text, partial=partial), _GAP)
    own = blank(prose, quotations(prose), _GAP)
    marked = signs(own)
    if own != prose and not _says_something(marked):
        own, marked = prose, signs(prose)
    if is_japanese_or_korean(own):
        return Verdict(foreign=True, traditional=False)
    foreign = _is_alphabetic(marked)
    if TRADITIONAL in marked:
        return Verdict(foreign, traditional=True)
    # Words that both scripts spell alike leave the question to the quotations: 他是《紅樓夢》的作者.
    undecided = not foreign and own != prose and TRADITIONAL in signs(prose) and fits(_han(own), "big5")
    return Verdict(foreign, traditional=undecided)


def is_japanese_or_korean(prose: str) -> bool:
    """True also for Japanese with few kana or none, but not for Chinese that mentions a foreign word."""
    marked = signs(prose)
    kana = marked.count(KANA)
    if 2 * (kana + marked.count(HANGUL)) > _count_han(marked):
        return True
    if "，" in prose or (not kana and fits(_han(prose), "gb2312")):
        return False
    han = _han(prose)
    return fits(han, "shift_jis") and (kana > 0 or not fits(han, "cp950"))


def _is_alphabetic(marked: str) -> bool:
    """Whether enough of the text is sentences in an alphabet, as opposed to terms inside Chinese ones."""
    if not _WORD.search(marked):
        return False
    han = _count_han(marked)
    foreign_words = 0
    for sentence in _SENTENCE.findall(marked):
        words = _words(sentence)
        own_han = _count_han(sentence)
        if own_han or STOP in sentence or COMMA in sentence:
            # Capitals mark names and titles, which any language may hold; punctuation shows the frame.
            running = sum(word.islower() for word in words)
            frame = own_han + 4 * (sentence.count(COMMA) + sentence.count(STOP))
            if running < 2 or running <= frame:
                continue
        foreign_words += len(words)
    # A word is worth about two characters, so this asks for a third of the text.
    return foreign_words > 0 if not han else foreign_words > 2 and 4 * foreign_words > han


def _words(marked: str) -> list[str]:
    return [word for word in _WORD.findall(marked) if _is_word(word)]


def _is_word(letters: str) -> bool:
    if len(letters) == 2:
        return letters.lower() in _SHORT_WORDS
    # Short runs of capitals name triangles and acronyms.
    return letters not in _FUNCTIONS and not (letters.isupper() and len(letters) < 5)


def _says_something(marked: str) -> bool:
    return any(sign in marked for sign in (HAN, TRADITIONAL, KANA, HANGUL)) or bool(_words(marked))


def _count_han(marked: str) -> int:
    return marked.count(HAN) + marked.count(TRADITIONAL)


def _han(prose: str) -> str:
    return "".join(character for character in set(prose) if "\u3400" <= character <= "\u9fff")
