"""Text as tokens: lower case, Simplified, one token for each word, name, number or Chinese character."""

import re
from functools import cache
from pathlib import Path

import opencc

# A dotted, underscored or flag-like name is one token, so `security_level` is never the word "security".
_TOKEN = re.compile(
    r"[a-z_][a-z0-9_]*(?:(?:'|(?:/[a-z0-9_]+)*\.)[a-z0-9_]+)*|[0-9]+|--[a-z][a-z-]*|\\[a-z]+|\S"
)

tokenize = _TOKEN.findall


def fold(text: str) -> str:
    """Lower case and Simplified, character for character, so that an offset fits both texts."""
    if text.isascii():
        return text.lower()
    return text.translate(_characters()).lower()


@cache
def _characters() -> dict[int, str]:
    # OpenCC's own converter takes far longer to start and to run than a whole decision may.
    table = Path(opencc.__file__).with_name("dictionary") / "TSCharacters.txt"
    simplified = {ord(line[0]): line[2] for line in table.read_text(encoding="utf-8").splitlines()}
    # "İ" is the one character whose lower case is two characters long.
    return simplified | {ord("İ"): "i", ord("’"): "'", ord("‘"): "'"}
