"""What a cell showed, as plain text that reads the same each time the cell runs."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from .scrubbing import Scrubber

TEXT_TYPES = ("text/plain", "text/markdown", "text/latex", "text/html")

_SHORTEST_OUTPUT = 200
_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]+")
# A cell's file name holds the kernel's process id or a counter.
_CELL_FILE = re.compile(r"(?<![^\s\"])[^\s\"]*?ipykernel_\d+[/\\]\d+\.py|<ipython-input-\d+-\w+>")
_FITTED_AT = re.compile(
    r"(?m)(?<=^Date:) +(?:\w{3}, \d\d \w{3} \d{4}|[\d-]{10} \d\d:\d\d)|(?<=^Time:) +[\d:]{8}"
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TERMINAL_PROMPT = re.compile(r"(?m)^Out\[\d+\]: ?")
_PLACEHOLDER = re.compile(r"<[\w.]+(?: object)?(?: at 0x\w+)?>|")
_EMBEDDED = re.compile(r"(data:[\w/+.-]+;base64,)[A-Za-z0-9+/=]+")


def without_run_details(text: str) -> str:
    """Without what changes at each run, which would stop a request from replaying."""
    if "Dep. Variable:" in text or "Dependent Variable:" in text:  # A summary from statsmodels.
        text = _FITTED_AT.sub(lambda found: " " * len(found[0]), text)
    if "ipykernel_" in text or "<ipython-input-" in text:
        text = _CELL_FILE.sub("<cell>", text)
    return _ADDRESS.sub("", text)


def without_embedded_files(text: str) -> str:
    return _EMBEDDED.sub(r"\1[... cut]", text)


def as_on_screen(printed: str, scrub: Scrubber) -> str:
    """Printed text without its colours, and with only the last state of a progress bar."""
    lines = (
        line.rstrip("\r").rpartition("\r")[2]
        for line in _TERMINAL_PROMPT.sub("", _COLOUR.sub("", printed)).split("\n")
    )
    return scrub.printed(without_run_details("\n".join(lines))).strip("\n")


def bundle_text(bundle: Mapping[str, Any], scrub: Scrubber) -> str:
    """A rich output as text. Its plain form is best, unless that only names an object."""
    plain, markdown, latex, html = (str(bundle.get(kind, "")) for kind in TEXT_TYPES)
    page = html and _page_text(html, scrub)  # A frame's page shows which of its values are secrets.
    text = markdown or latex or page or plain if _PLACEHOLDER.fullmatch(plain) else plain
    return as_on_screen(without_embedded_files(text), scrub)


def plain_text(text: str, scrub: Scrubber) -> str:
    """A string or a text file, which may be a page whose tables name its secrets."""
    if "<table" in text:
        _page_text(text, scrub)
    return scrub.printed(text)


def longest_output(outputs: Iterable[str], room: int) -> int:
    """The length to cut outputs to, so that they fit the room together and the short ones stay whole."""
    lengths = sorted(map(len, outputs), reverse=True)
    room -= 60 * len(lengths)  # For the lines that begin a cell and an output, and that state a cut.
    while len(lengths) > 1 and lengths[-1] * len(lengths) <= room:
        room -= lengths.pop()
    return max(_SHORTEST_OUTPUT, room // max(len(lengths), 1))


def _page_text(html: str, scrub: Scrubber) -> str:
    """The words of a page. A table, such as a styled frame, keeps its rows and columns."""
    from turbohtml import Element, PlainText, Text, parse

    page = parse(html)
    for line in page.select("table :is(br, p, div, li, table)"):  # Or 1<br>2 would read 12.
        line.insert_before(Text(" "))
    for table in reversed(page.select("table")):  # An inner table comes before the one that holds it.
        try:
            rows = scrub.table([[" ".join(cell.split()) for cell in row] for row in table.rows()])
        except ValueError:
            rows = [["[a table with millions of merged cells, left out]"]]
        lines = [caption.text for caption in table.select("caption")] + [" | ".join(row) for row in rows]
        table.replace_with(Element("pre", children=[Text("\n".join(lines))]))
    return page.to_text(PlainText(layout="strict"))
