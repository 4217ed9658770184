"""Untrusted text as plain text: visible, bounded and inert."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

# Terminal escapes and direction overrides can hide or reorder what a reader sees.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """Spell out control characters."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def shorten(text: str, limit: int, left_out: int = 0) -> str:
    """About `limit` characters, from both ends, with the cut stated. Its middle may have lost `left_out`."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit - limit // 3], text[len(text) - limit // 3 :]
    return f"{head}\n[... {len(text) - limit + left_out:,} characters cut ...]\n{tail}"


def one_line(text: str, limit: int = 300) -> str:
    line = visible(" ".join(text[: 4 * limit].split()))
    return line if len(line) <= limit else line[:limit] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def did_you_mean(name: str, known: Iterable[str], otherwise: str) -> str:
    """The next step after an unknown name: the one that it begins or resembles, if there is one."""
    known = list(known)
    near = [each for each in known if each.startswith(name)] or difflib.get_close_matches(name, known, 1)
    return f"Did you mean {near[0]}?" if near else otherwise


def estimate_tokens(text: str) -> int:
    """DeepSeek's rule of thumb: 0.3 tokens for an English character and 0.6 for a Chinese one."""
    return round(0.6 * len(text) - 0.3 * len(text.encode("ascii", "ignore")))


def table(rows: list[list[str]]) -> str:
    """Rows as aligned columns, counting a Chinese character as two wide."""

    def width(cell: str) -> int:
        return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in cell)

    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell + " " * (wide - width(cell)) for cell, wide in zip(row, widths, strict=True)).rstrip()
        for row in rows
    )
