"""Untrusted text shown as it is: visible, bounded, and inert in HTML and in every Markdown dialect."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from .language import tr

# Terminal escapes and direction overrides can hide or reorder what a reader sees.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# The CSS classes that keep MathJax out of an element.
NO_MATHS = "tex2jax_ignore mathjax_ignore"
_WIDE_SPACE = "\u3000"
_ACTIVE = re.compile(r"[&<>\"'`$\\*_~|\[\]@\n]")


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


def did_you_mean(name: str, known: Iterable[str], otherwise: str) -> str:
    """The next step after an unknown name: the one that it begins or resembles, if there is one."""
    known = list(known)
    near = [each for each in known if each.startswith(name)] or difflib.get_close_matches(name, known, 1)
    return tr("Did you mean {name}?", name=near[0]) if near else otherwise


def estimate_tokens(text: str) -> int:
    """DeepSeek's rule of thumb: 0.3 tokens for an English character and 0.6 for a Chinese one."""
    return round(0.6 * len(text) - 0.3 * len(text.encode("ascii", "ignore")))


def table(rows: list[list[str]]) -> str:
    """Rows as aligned columns.

    A Chinese character is two cells wide in a terminal, but less in a browser. So each column is padded to
    one number of wide characters and one number of narrow ones, which lines up in both.
    """
    columns = [_padded(column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _padded(cells: Sequence[str]) -> list[str]:
    wide = [sum(unicodedata.east_asian_width(char) in "WF" for char in cell) for cell in cells]
    most_wide = max(wide)
    evened = [cell + _WIDE_SPACE * (most_wide - own) for cell, own in zip(cells, wide, strict=True)]
    length = max(map(len, evened))
    return [cell.ljust(length) for cell in evened]


def escape_html(text: str) -> str:
    """For the inside of an element, in a `text/html` output."""
    return visible(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def escape_everything(text: str) -> str:
    """For the inside of an element that stands within Markdown: one line, with no active character."""
    return _ACTIVE.sub(lambda found: f"&#{ord(found[0])};", visible(text))


def fence(code: str, language: str = "") -> str:
    """A closed fence that nothing in `code` can end. It must follow a blank line, unindented."""
    ticks = "`" * (1 + max(map(len, re.findall("`{2,}", code)), default=2))
    language = re.sub(r"[^\w+#.-].*", "", language.strip(), flags=re.ASCII | re.DOTALL)
    if language.lower() == "mermaid":  # Front ends draw these, and a diagram can load an image.
        language = "text"
    return "\n".join([ticks + language, visible(code).removesuffix("\n"), ticks])
