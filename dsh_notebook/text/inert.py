"""Text and code written so that HTML and every Markdown dialect show them as they are."""

import re

from .plain import visible

NO_MATHS = "tex2jax_ignore mathjax_ignore"
_ACTIVE = re.compile(r"[&<>\"'`$\\*_~|\[\]@\n]")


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
    return f"{ticks}{language}\n{visible(code).removesuffix(chr(10))}\n{ticks}"
