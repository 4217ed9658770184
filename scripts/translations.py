"""Bring the Chinese catalogue up to date with the source, compile it, and list what is still to do.

python scripts/translations.py
"""

import ast
import re
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from string import Formatter
from typing import NamedTuple

from babel.messages import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).parents[1] / "dsh_notebook"
PO_FILE = Path("text/locale/zh/LC_MESSAGES/messages.po")
# Each function that marks words, and how many of its arguments are English.
MARKERS = {"tr": 1, "tr_noop": 1, "tr_plural": 2}
# What a reader may type: `code`, a --flag, a %magic or a setting_name. It stays as it is.
_TO_TYPE = re.compile(r"`[^`]+`|(?<![\w-])--?[a-z][\w-]*|%+[a-z]+|\b[a-z]+(?:_[a-z]+)+", re.ASCII)


class Chinese(Catalog):
    """A catalogue with no dates or authors in its header, so the same words always give the same bytes."""

    mime_headers = (
        ("Language", "zh"),
        ("Plural-Forms", "nplurals=1; plural=0;"),
        ("MIME-Version", "1.0"),
        ("Content-Type", "text/plain; charset=utf-8"),
        ("Content-Transfer-Encoding", "8bit\n"),
    )

    def __init__(self) -> None:
        comment = "# Chinese for dsh_notebook's own words. docs/language.md has the glossary."
        super().__init__("zh", header_comment=comment, fuzzy=False)


class Mark(NamedTuple):
    """One call of a marker."""

    file: str
    call: ast.Call
    words: list[ast.expr]

    @property
    def english(self) -> tuple[str, ...]:
        """Empty where the words come from a table, which marks them itself."""
        return tuple(str(each.value) for each in self.words if isinstance(each, ast.Constant))


def find_marks(package: Path) -> list[Mark]:
    # Babel's own extractor misses a call inside an f-string before Python 3.12.
    marks = [
        Mark(path.relative_to(package).as_posix(), node, node.args[: MARKERS[node.func.id]])
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in MARKERS
    ]
    return sorted(marks, key=lambda mark: (mark.file, mark.call.lineno, mark.call.col_offset))


def extract(marks: list[Mark]) -> Catalog:
    template = Catalog()
    for mark in marks:
        if english := mark.english:
            template.add(english if len(english) > 1 else english[0], locations=[(mark.file, None)])
    return template


def read(package: Path) -> Catalog:
    catalogue = Chinese()
    for message in messages(read_po(BytesIO((package / PO_FILE).read_bytes()), abort_invalid=True)):
        catalogue[message.id] = message
    return catalogue


def messages(catalogue: Catalog) -> list[Message]:
    return [message for message in catalogue if message.id]


def compiled(catalogue: Catalog) -> bytes:
    file = BytesIO()
    write_mo(file, catalogue)
    return file.getvalue()


def update(package: Path) -> None:
    """A reworded message keeps its old Chinese, marked fuzzy. One that has gone is dropped."""
    catalogue = read(package)
    catalogue.update(extract(find_marks(package)))
    for message in messages(catalogue):
        message.flags.discard("python-format")  # Babel takes "%dsh" and "95% intervals" for placeholders.
    with (package / PO_FILE).open("wb") as file:
        write_po(file, catalogue, width=0, ignore_obsolete=True, include_lineno=False)
    (package / PO_FILE).with_suffix(".mo").write_bytes(compiled(catalogue))


def problems(package: Path) -> Iterator[tuple[str, str]]:
    """Each fault of the source or the catalogue, as its kind and its place."""
    marks, catalogue = find_marks(package), read(package)
    for mark in marks:
        if kind := _fault_of_call(mark):
            yield kind, f"{mark.file}:{mark.call.lineno}"
    used = {message.id for message in messages(extract(marks))}
    known = {message.id for message in messages(catalogue)}
    yield from (("missing", str(english)) for english in used - known)
    yield from (("stale", str(english)) for english in known - used)
    for message in messages(catalogue):
        if kind := _fault_of_translation(message):
            yield kind, str(message.id)
    if (package / PO_FILE).with_suffix(".mo").read_bytes() != compiled(catalogue):
        yield "not compiled", PO_FILE.as_posix()


def _fault_of_call(mark: Mark) -> str:
    if not mark.english:
        return "" if isinstance(mark.words[0], ast.Name | ast.Attribute | ast.Subscript) else "not a literal"
    given = {keyword.arg for keyword in mark.call.keywords}
    wanted = {name for english in mark.english for name, _, _ in _placeholders(english)}
    if len(mark.words) > 1:
        given.add("n")
    # With no values, or with **values, the call does not show what it fills in.
    return "value not given" if given and None not in given and wanted - given else ""


def _fault_of_translation(message: Message) -> str:
    english, chinese = (
        (message.id[-1], message.string[0]) if message.pluralizable else (message.id, message.string)
    )
    if not chinese:
        return "missing"
    if message.fuzzy:
        return "fuzzy"
    if _placeholders(chinese) != _placeholders(english):
        return "placeholders differ"
    if any(typed not in chinese for typed in _TO_TYPE.findall(english)):
        return "code differs"
    return ""


def _placeholders(text: str) -> set[tuple[str, str | None, str | None]]:
    try:
        fields = list(Formatter().parse(text))
    except ValueError:
        return {("an unpaired brace", None, None)}
    return {(name, spec, conversion) for _, name, spec, conversion in fields if name is not None}


if __name__ == "__main__":
    update(PACKAGE)
    found = sorted(problems(PACKAGE))
    for kind, place in found:
        print(f"{kind}: {place}")
    print(f"{len(read(PACKAGE)):,} messages, {len(found):,} to mend in {PO_FILE.as_posix()}.")
    sys.exit(1 if found else 0)
