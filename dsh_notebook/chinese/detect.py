"""Deciding what a paragraph needs in order to be Simplified Chinese.

Each character is first reduced to a sign of its kind. The national character sets in the standard library
do most of that (GB 2312 for Simplified, Big5 for Traditional, Shift JIS for Japanese), so OpenCC is loaded
only for a character outside GB 2312.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple
from unicodedata import category, name

from ..text.spans import blank, protected_spans, quotations

# One sign for each kind of character. ASCII stands for itself, so none of these is ASCII.
# HAN is in GB 2312; RARE is neither that nor Traditional, and may be Japanese.
HAN, TRADITIONAL, RARE, KANA, HANGUL, LETTER, COMMA, STOP = "汉繁図あ한é，。"

# GB 2312 keeps these for rare uses, but in running text they are Traditional.
_TRADITIONAL_IN_GB2312 = "後於"
# OpenCC changes these, but Simplified text has them too, chiefly in names such as 毕昇.
_SIMPLIFIED_BEYOND_GB2312 = "昇甦陞剋脩頔噁釐"
# 著 is Simplified in 显著 and 著名, but after these verbs it is the Traditional spelling of 着.
_TRADITIONAL_ZHE = re.compile("(?<=[接味看跟沿朝有想等拿照活睡坐站])著(?![名作称述录者书有])")

Action = Literal["keep", "convert", "translate"]

_GAP = "\0"
_SENTENCE = re.compile(rf"(?:[^\n.?!{STOP}]|[.?!](?! ))+[.?!{STOP}]?")
# Letters that touch a digit or an operator are a variable, not a word.
_WORD = re.compile(rf"(?<![A-Za-z{LETTER}0-9+^=<>\\])[A-Za-z{LETTER}]{{2,}}+(?![0-9+^=<>])")
_PHRASE = re.compile(rf"(?<![A-Za-z{LETTER}'])[A-Za-z{LETTER}']++(?: [A-Za-z{LETTER}']++)+")
_THREE_WORDS = re.compile(rf" (?<=[A-Za-z{LETTER},] )[A-Za-z{LETTER}']++,? [A-Za-z{LETTER}]")
_OTHER_SCRIPT = re.compile(f"[{TRADITIONAL}{RARE}{KANA}{HANGUL}]")
_OPENS_IN_CHINESE = re.compile(rf"[ 0-9#*.)-]*{HAN}")
_SHORT_WORD = re.compile("a[mnst]|b[ey]|do|go|h[ei]|i[fnst]|m[ey]|no|o[fhknr]|so|to|up|we")
_FUNCTIONS = {"sin", "cos", "tan", "cot", "log", "exp", "max", "min", "mod", "gcd", "lim", "det", "sqrt"}


class Script(NamedTuple):
    """`foreign` needs a model. `traditional` can be converted here, whatever else the text holds."""

    foreign: bool
    traditional: bool


_NOTHING_TO_DO = Script(foreign=False, traditional=False)


def reasoning_action(text: str) -> Action:
    """What a paragraph needs: "keep" (Simplified, or no prose), "convert" (Traditional) or "translate".

    Code, maths, URLs, paths and quotations have no say, unless a quotation is all the prose there is.

    >>> dsh.reasoning_action("用 pandas 的 groupby 即可。")
    'keep'
    """
    verdict = judge(text)
    return "translate" if verdict.foreign else "convert" if verdict.traditional else "keep"


def judge(text: str, *, partial: bool = False) -> Script:
    """Weigh a paragraph's prose. With `partial`, the paragraph is still being written."""
    if _is_plainly_simplified(signs(text)):
        return _NOTHING_TO_DO
    prose = blank(text, protected_spans(text, partial=partial), _GAP)
    own = blank(prose, quotations(prose), _GAP)
    marked = signs(own)
    if own != prose and not _says_something(marked):
        own, marked = prose, signs(prose)
    if is_japanese_or_korean(own):
        return Script(foreign=True, traditional=False)
    foreign = _is_alphabetic(marked)
    if TRADITIONAL in marked:
        return Script(foreign, traditional=True)
    # Words that both scripts spell alike leave the question to the quotations: 他是《紅樓夢》的作者.
    quoted = not foreign and own != prose and TRADITIONAL in signs(prose)
    return Script(foreign, traditional=quoted and not any(map(_is_simplified_only, _han(prose))))


def is_japanese_or_korean(prose: str) -> bool:
    """True also for Japanese with few kana or none, but not for Chinese that mentions a foreign word."""
    marked = signs(prose)
    kana = marked.count(KANA)
    if 2 * (kana + marked.count(HANGUL)) > _count_han(marked):
        return True
    if "，" in prose or not _OTHER_SCRIPT.search(marked):
        return False
    han = _han(prose)
    return _fits(han, "shift_jis") and (kana > 0 or not (_fits(han, "cp950") or _fits(han, "gb2312")))


def _is_plainly_simplified(marked: str) -> bool:
    """A shortcut for the usual paragraph, since finding the spans costs ten times as much as this."""
    if _OTHER_SCRIPT.search(marked):
        return False
    if _OPENS_IN_CHINESE.match(marked) or marked.rstrip().endswith((STOP, COMMA)):
        return not _THREE_WORDS.search(marked)
    return not _WORD.search(marked)


def _is_alphabetic(marked: str) -> bool:
    """Whether enough of the text is sentences in an alphabet, as opposed to terms inside Chinese ones."""
    han = _count_han(marked)
    if not han and STOP not in marked and COMMA not in marked:
        return _has_word(marked)
    if not _PHRASE.search(marked):
        return False
    words = sum(map(_foreign_words, _SENTENCE.findall(marked)))
    # A word is worth about two characters, so this asks for a third of the text.
    return words > 2 and 4 * words > han


def _foreign_words(sentence: str) -> int:
    """The number of words, if running text outweighs the sentence's Chinese characters and punctuation."""
    # Lists and keys are not phrases, and capitals mark names and titles, which any language may hold.
    running = sum(word.islower() for phrase in _PHRASE.findall(sentence) for word in _words(phrase))
    han, marks = _count_han(sentence), sentence.count(COMMA) + sentence.count(STOP)
    # Punctuation shows which language frames a mixed sentence, so a mark counts as several characters.
    chinese = han + 4 * marks if han else marks
    if running > 2 and sentence.rstrip().endswith((".", "?", "!")):
        running += 4
    return len(_words(sentence)) if running > chinese else 0


def _has_word(marked: str) -> bool:
    return any(_is_word(found[0]) for found in _WORD.finditer(marked))


def _words(marked: str) -> list[str]:
    return [word for word in _WORD.findall(marked) if _is_word(word)]


def _is_word(letters: str) -> bool:
    if len(letters) == 2:
        return bool(_SHORT_WORD.fullmatch(letters.lower()))
    # Short runs of capitals name triangles and acronyms.
    return letters not in _FUNCTIONS and not (letters.isupper() and len(letters) < 5)


def _says_something(marked: str) -> bool:
    return HAN in marked or bool(_OTHER_SCRIPT.search(marked)) or _has_word(marked)


def _count_han(marked: str) -> int:
    return marked.count(HAN) + marked.count(TRADITIONAL) + marked.count(RARE)


def _han(prose: str) -> str:
    return "".join(character for character in set(prose) if "\u3400" <= character <= "\u9fff")


def signs(text: str) -> str:
    """`text` with each character outside ASCII replaced by the sign of its kind."""
    if text.isascii():
        return text
    return (_TRADITIONAL_ZHE.sub(_TRADITIONAL_IN_GB2312[0], text) if "著" in text else text).translate(_SIGNS)


def _fits(text: str, encoding: str) -> bool:
    """Whether the character set `encoding` has every character of `text`."""
    return text.encode(encoding, "ignore").decode(encoding) == text


def _is_simplified_only(character: str) -> bool:
    """Whether a Han character is in GB 2312 and not among Big5's common ones, which end at 0xC67E."""
    return _fits(character, "gb2312") and not b"\xa4" <= character.encode("big5", "ignore") < b"\xc7"


@cache
def opencc_t2s() -> Callable[[str], str]:
    """OpenCC's conversion. Both packages named `opencc` offer this call, and little else in common."""
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert


class _Signs(dict[int, str]):
    def __missing__(self, code: int) -> str:
        sign = self[code] = _sign_of(chr(code))
        return sign


def _sign_of(character: str) -> str:
    if character.isascii():
        return character
    if character in "，、；：（）":
        return COMMA
    if character in "。！？":
        return STOP
    if character == "’":
        return "'"
    if category(character) not in ("Lo", "Ll", "Lu", "Mn", "Mc"):
        return "·" if character.isprintable() else " "
    script = name(character, "")
    if script.startswith("CJK"):
        return _sign_of_han(character)
    if "HIRAGANA" in script or "KATAKANA" in script:
        return KANA
    if "HANGUL" in script:
        return HANGUL
    return "·" if script.startswith(("MATHEMATICAL", "DOUBLE-STRUCK", "VARIATION")) else LETTER


def _sign_of_han(character: str) -> str:
    if _fits(character, "gb2312"):
        return TRADITIONAL if character in _TRADITIONAL_IN_GB2312 else HAN
    if character in _SIMPLIFIED_BEYOND_GB2312:
        return HAN
    return RARE if opencc_t2s()(character) == character else TRADITIONAL


_SIGNS = _Signs()
