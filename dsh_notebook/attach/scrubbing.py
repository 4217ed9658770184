"""Taking the secrets out of one attachment, where a name and its value may stand apart, and counting them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ..text.redact import HIDDEN, REDACTED, Redactor, Secret, is_secret_name

_LONGEST_SECRET = 4000
_ROWS_ABOVE_A_HEADER = 10
_NOTHING = ("", "None", "nan", "<NA>")
# A label and its value, unless that is a count or a type, as in the output of `df.dtypes`.
_SERIES_ROW = re.compile(r"(\S+) {4,}+(?!(?:\d{1,3}|object|str|string|u?int\d+|float\d+)$)(.+)")


def is_secret_label(label: Any) -> bool:
    """Whether a column or a key names a secret. In pandas it may have several levels."""
    return any(map(is_secret_name, label)) if isinstance(label, tuple) else is_secret_name(label)


def holds_secret(name: Any, value: Any) -> bool:
    """Whether a named value is a secret. Under a name such as `token`, that depends on the value."""
    if value is None or isinstance(value, bool) or (isinstance(value, str) and not value):
        return False
    if is_secret_label(name):
        return True
    if not (isinstance(name, str) and isinstance(value, str) and len(value) < _LONGEST_SECRET):
        return False
    return Redactor().scrub(f"{name}={value!r}")[0].endswith(f"='{HIDDEN}'")


class Scrubber:
    """`known` values are secret wherever they are printed, such as that of a variable named `password`."""

    def __init__(self, redact: Redactor, known: Iterable[str] = ()) -> None:
        self._known = set(known)
        self._redact, self._redact_known = redact, Redactor(map(Secret, self._known))
        self.count = 0

    def __call__(self, text: str) -> str:
        text, count = self._redact.scrub(text)
        self.count += count
        return text

    def hide(self) -> str:
        """What to write in place of a secret."""
        self.count += 1
        return HIDDEN

    def rows(
        self, header: Sequence[Any], rows: Iterable[Sequence[Any]], withheld: Iterable[int] = ()
    ) -> list[list[Any]]:
        """Rows without the columns that name a secret, or the text that follows a secret's name."""
        secret = {position for position, name in enumerate(header) if is_secret_label(name)}
        secret.update(withheld)
        cleaned = [list(row) for row in rows]
        for row in cleaned:
            hidden = {position for position in secret if position < len(row)}
            # A table of settings has a name and a value, perhaps after an index.
            if len(row) in (2, 3) and isinstance(row[-1], str) and row[-1] and is_secret_name(row[-2]):
                hidden.add(len(row) - 1)
            for position in hidden:
                if str(row[position]) not in _NOTHING:
                    row[position] = self.hide()
        return cleaned

    def table(self, rows: Sequence[Sequence[Any]]) -> list[list[Any]]:
        """The same for a sheet, whose header may stand below a title or be absent."""
        at = header_position(rows)
        header = rows[at] if rows else []
        if len(header) == 2 and is_secret_name(header[0]):  # Perhaps the first of a list of settings.
            return self.rows(header, rows)
        return [*self.rows([], rows[:at]), *map(list, rows[at : at + 1]), *self.rows(header, rows[at + 1 :])]

    def delimited(self, text: str) -> str:
        """The text of a CSV file. It is written again only if a column or a row of it names a secret."""
        start = "\n".join(text.split("\n", _ROWS_ABOVE_A_HEADER)[:-1] or [text])
        delimiter = max(",;\t|", key=start.count)
        before = self.count
        try:
            rows = self.table(list(csv.reader(io.StringIO(text), delimiter=delimiter)))
        except csv.Error:  # A field of over 128 kB, or a quote that never closes.
            rows = self.table([line.split(delimiter) for line in text.split("\n")])
        return as_csv(rows, delimiter) if self.count > before else text

    def printed(self, text: str) -> str:
        """What a cell showed, where a secret may stand alone on a line or in a frame's column."""
        lines = text.split("\n")
        number = 0
        while number < len(lines):
            line = lines[number]
            if line.strip().strip("'\"") in self._known:
                lines[number] = self.hide()
            elif (pair := _SERIES_ROW.fullmatch(line)) and is_secret_name(pair[1]):
                lines[number] = line[: pair.start(2)] + self.hide()
            number += 1
            if spans := _secret_columns(line):
                # Each line of a printed frame is padded to the width of its header, or ruled like it.
                while number < len(lines) and (
                    len(lines[number]) == len(line) or lines[number].startswith(("│", "╞"))
                ):
                    for start, end in spans:
                        lines[number] = self._without_column(lines[number], line, start, end)
                    number += 1
        before = "\n".join(lines)
        after = self._redact_known(before)
        self.count += after.count(REDACTED) - before.count(REDACTED)
        return after

    def _without_column(self, row: str, header: str, start: int, end: int) -> str:
        if "│" not in header:
            if not start and (index := re.match(r"\S.*?(?=  )", row[:end])):
                start = index.end()
            return row[:start] + self.hide().rjust(end - start)[start - end :] + row[end:]
        cells, position = re.split("([│┆])", row), 2 * len(re.findall("[│┆]", header[:start]))
        if position < len(cells):
            cells[position] = f" {self.hide()} "
        return "".join(cells)


def _secret_columns(line: str) -> list[tuple[int, int]]:
    """Where the secret columns lie, if this is the header of a frame as pandas or Polars prints it."""
    if not line.startswith((" ", "│")) or len(line) > 1000 or re.search(r"[=:,;]", line):
        return []
    return [found.span() for found in re.finditer(r" +(\S+)", line) if is_secret_name(found[1])]


def header_position(rows: Sequence[Sequence[Any]]) -> int:
    """The first row that is more than half as full as the fullest, which passes over a title."""
    filled = [sum(cell not in (None, "") for cell in row) for row in rows[:_ROWS_ABOVE_A_HEADER]]
    return next((position for position, cells in enumerate(filled) if 2 * cells > max(filled)), 0)


def as_csv(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue().rstrip("\n")
