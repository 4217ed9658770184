"""Reports of sentences and tables: HTML in a notebook, and aligned text anywhere else."""

import re
from abc import ABC, abstractmethod

from ..chat.runs import running_shell
from ..text.plain import NO_MATHS, escape_html, table

Rows = list[list[str]]
"""A table. Its first row names the columns."""

# Front ends right-align cells and fix the layout, and only an inline style outlasts their sanitisers.
_TABLE = "border-collapse:collapse;table-layout:auto;margin:0.5em 0;font-size:inherit"
_CELL = "text-align:left;vertical-align:baseline;padding:0.25em 0.7em;font-variant-numeric:tabular-nums"
_HEADING = f"{_CELL};word-break:keep-all;border-bottom:1px solid rgba(128,128,128,0.6)"
_INTERVAL = re.compile(r"\[[-+\d.,% ]+\]")


class Report:
    """Each part is a paragraph or a table, and an empty one is left out. `lead` comes first, in bold.

    >>> Report("Two levels:", [["level", "right"], ["low", "90%"]])
    Two levels:
    level  right
    low    90%
    """

    def __init__(self, *parts: str | Rows, lead: str = "") -> None:
        self.lead, self.parts = lead, [part for part in (lead, *parts) if part]

    def __repr__(self) -> str:
        return "\n".join(part if isinstance(part, str) else table(part) for part in self.parts)

    def _repr_html_(self) -> str:
        parts = (
            _paragraph(each, each is self.lead) if isinstance(each, str) else _table(each)
            for each in self.parts
        )
        return f'<div class="{NO_MATHS}" style="overflow-x:auto">{"".join(parts)}</div>'

    def show(self) -> None:
        """Display it under the running cell, or else print it. An empty report shows nothing."""
        if not self.parts:
            return
        if getattr(running_shell(), "kernel", None) is None:
            print(self, flush=True)
        else:
            from IPython.display import display

            display(self)


class Reported(ABC):
    """A result that is shown as its report. As a dataclass, it needs `repr=False`."""

    @abstractmethod
    def report(self) -> Report: ...

    def __repr__(self) -> str:
        return repr(self.report())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _paragraph(text: str, bold: bool) -> str:
    style = "margin:0.4em 0;white-space:pre-wrap" + (";font-weight:600" if bold else "")
    html = re.sub("`([^`]+)`", r"<code>\1</code>", escape_html(text.strip()))
    return f'<p style="{style}">{html}</p>'


def _table(rows: Rows) -> str:
    head = "".join(f'<th style="{_HEADING}">{escape_html(name)}</th>' for name in rows[0])
    body = "".join(f"<tr>{''.join(map(_cell, cells))}</tr>" for cells in rows[1:])
    return f'<table style="{_TABLE}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def _cell(text: str) -> str:
    """A short text stays whole. A longer one may wrap, though not within an interval."""
    html = _INTERVAL.sub(r'<span style="white-space:nowrap">\g<0></span>', escape_html(text))
    wrapping = "overflow-wrap:anywhere;min-width:5em" if len(text) > 12 else "white-space:nowrap"
    return f'<td style="{_CELL};{wrapping}">{html}</td>'
