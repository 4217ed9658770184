"""What single characters say about a text's language.

The national character sets in the standard library do most of the work (GB 2312 for Simplified, Big5 for
Traditional, Shift JIS for Japanese), so OpenCC is loaded only for a character outside GB 2312.
"""

from collections.abc import Callable
from functools import cache
from unicodedata import category, name

# One sign for each kind of character. ASCII stands for itself, so none of these is ASCII.
# HAN is in GB 2312; RARE is neither that nor Traditional, and may be Japanese.
HAN, TRADITIONAL, RARE, KANA, HANGUL, LETTER, COMMA, STOP = "汉繁図あ한é，。"

# GB 2312 keeps these for rare uses, but in running text they are Traditional.
_TRADITIONAL_IN_GB2312 = "後於"
# OpenCC changes these, but Simplified text has them too, chiefly in names such as 毕昇.
_SIMPLIFIED_BEYOND_GB2312 = "昇甦陞剋脩頔噁釐"


def signs(text: str) -> str:
    """`text` with each character outside ASCII replaced by the sign of its kind."""
    return text if text.isascii() else text.translate(_SIGNS)


def fits(text: str, encoding: str) -> bool:
    """Whether the character set `encoding` has every character of `text`."""
    return text.encode(encoding, "ignore").decode(encoding) == text


def is_simplified_only(character: str) -> bool:
    """Whether a Han character is in GB 2312 and not among Big5's common ones, which end at 0xC67E."""
    return fits(character, "gb2312") and not b"\xa4" <= character.encode("big5", "ignore") < b"\xc7"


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
    if fits(character, "gb2312"):
        return TRADITIONAL if character in _TRADITIONAL_IN_GB2312 else HAN
    if character in _SIMPLIFIED_BEYOND_GB2312:
        return HAN
    return RARE if opencc_t2s()(character) == character else TRADITIONAL


_SIGNS = _Signs()
