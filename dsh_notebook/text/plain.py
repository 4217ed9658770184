"""Untrusted text as plain text: visible, bounded and inert."""

import re
import unicodedata

# Terminal escapes and direction overrides can hide or reorder what a reader sees.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """Spell out control characters."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def shorten(text: str, limit: int) -> str:
    """At most about `limit` characters, from both ends, with the cut stated."""
    if len(text) <= limit:
        return text
    return join_ends(text[: limit - limit // 3], len(text) - limit, text[len(text) - limit // 3 :])


def join_ends(head: str, left_out: int, tail: str) -> str:
    """Two ends of a text, saying how much lay between them."""
    return f"{head}\n[... {left_out:,} characters cut ...]\n{tail}" if left_out else head + tail


def one_line(text: str, limit: int = 300) -> str:
    line = visible(" ".join(text[: 4 * limit].split()))
    return line if len(line) <= limit else line[:limit] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def table(rows: list[list[str]]) -> str:
    """Rows as aligned columns, counting a Chinese character as two wide."""

    def width(cell: str) -> int:
        return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in cell)

    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell + " " * (wide - width(cell)) for cell, wide in zip(row, widths, strict=True)).rstrip()
        for row in rows
    )
