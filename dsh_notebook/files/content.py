"""What the readers give: cells and text as they are shown, and a count of what could not be given."""

from collections import Counter
from typing import Any, Self

from ..errors import Note
from ..text.language import listed, tr

Rows = list[list[Any]]
Part = str | Rows
"""A paragraph or a table."""
LeftOut = Counter[str]
"""How many there are of each kind. A kind is a message for `tr`."""

_SCRIPTS = {
    "superscript": ("^", dict(zip("0123456789+-−()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾ⁿ", strict=True))),
    "subscript": ("_", dict(zip("0123456789+-−()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎", strict=True))),
}
# What these fonts draw for the codes from 32 and from 161.
_SYMBOL = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"
_SYMBOL_HIGH = "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑"
SYMBOL_FONTS = {
    "Symbol": dict(enumerate(_SYMBOL, 32)) | dict(enumerate(_SYMBOL_HIGH, 161)) | {0xF1: "⟩", 0xF2: "∫"},
    "Wingdings": dict(zip(b"lno\x9f\xa7\xa8\xd8\xe0\xfb\xfc\xfd\xfe", "●■☐•▪☐➢→✗✓☒☑", strict=True)),
    "Wingdings 2": dict(zip(b"OPQRST\xa3", "✗✓☒☑☒☒☐", strict=True)),
}


class Formatted(str):
    """A number or a date as its cell shows it."""

    __slots__ = ("code", "value")
    value: Any
    code: str

    @classmethod
    def of(cls, text: str, value: Any, code: str) -> Self:
        cell = cls(text)
        cell.value, cell.code = value, code
        return cell


class Unclear(str):
    """A cell whose value is not known. A model may see its text, but no task may rest on it."""

    why: Note

    @classmethod
    def of(cls, text: str, why: Note) -> Self:
        cell = cls(text)
        cell.why = why
        return cell


def styled(text: str, position: str | None = None, *, struck: bool = False) -> str:
    """Text with the two styles that change its meaning: 10⁵ is not 105, and ~~100~~80 is not 10080."""
    if position in _SCRIPTS and text.strip():
        mark, small = _SCRIPTS[position]
        text = "".join(map(small.__getitem__, text)) if set(text) <= small.keys() else f"{mark}{{{text}}}"
    return f"~~{text}~~" if struck and text.strip() else text


def in_words(left_out: LeftOut) -> str:
    return listed(tr("{kind} ({n:,})", kind=tr(kind), n=n) for kind, n in left_out.items() if n)
