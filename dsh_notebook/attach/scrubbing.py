"""Collecting the values of secrets, and replacing them wherever they appear in an attachment."""

import csv
import html
import io
import json
import os
import re
import sys
import sysconfig
import traceback
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from itertools import islice, pairwise, product
from numbers import Integral
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

from ..text.redact import REDACTED, Redactor
from ..text.secrets import HIDDEN, is_secret, is_secret_name, secret_spans
from ..text.spans import joined, replaced
from .images import is_instance

_SHORTEST = 6  # bytes; "admin" and "1234" are ordinary text too
_SHORTEST_BESIDE_NAME = 3
_START = 24  # characters by which a long secret is known, since a frame prints only its start
_MOST_NAMES, _MOST_ITEMS, _MOST_VISITED = 200, 2000, 20_000
_ROWS_ABOVE_A_HEADER = 10
_OURS = f"{Path(__file__).parents[1]}{os.sep}"
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), _OURS)
_STATISTIC = r"-?\d{1,5}(?:\.\d+)?"
_ASCII_TEXT = re.compile(r"(?!\d+\Z)[\0-~]+")
_LIKE_A_PASSWORD = re.compile(r"(?=[!-~]{6,64}\Z)(?=.*[A-Za-z])(?=.*\d)(?=.*(?:\d{3}|[!#$%&*@^])).*")
_WORDS = (r"\S+", r"[^\s,]+", r"[^'\"\n]+", r"[^\s,;|\\()\[\]]+", r"(?<=\\n)[^\s,\\]+")


def is_frame(value: Any) -> bool:
    kinds = product(("pandas", "polars"), ("DataFrame", "Series"))
    return any(is_instance(value, library, kind) for library, kind in kinds)


class Scrubber:
    """It knows the secrets in the notebook's variables and the environment, and learns from what it reads."""

    def __init__(self, redact: Redactor) -> None:
        self._redact = redact
        self._values: set[str] = set()
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        """Of the values, by their first two characters."""
        self._columns: list[tuple[str, Any]] = []
        self.count = 0
        self.collect([*os.environ.items(), *vars(sys.modules["__main__"]).items(), *_callers_variables()])

    def __call__(self, text: str, also: Iterable[str] = ()) -> str:
        """`text` without our keys, the secrets that it names, those collected, and the words in `also`."""
        clean = self._redact(text)
        self.count += clean != text and REDACTED in clean
        if self._redact.keys_only:
            return clean
        spans = list(secret_spans(clean))
        for start, end in spans:
            if not clean[start:end].isalpha() or clean[start - 1] in "\"'":  # Or it may be a variable.
                self._learn(clean[start:end])
        for word in also:
            spans += [each.span() for each in re.finditer(rf"(?a)(?<![\w.]){re.escape(word)}\b", clean)]
        return replaced(clean, joined([*spans, *self._occurrences(clean)]), lambda _: self.hide())

    def again(self, text: str) -> str:
        """For text scrubbed in parts: a later part may name a secret that an earlier one holds."""
        return replaced(text, joined(self._occurrences(text)), lambda _: self.hide())

    def hide(self) -> str:
        """What to write in place of a secret."""
        self.count += 1
        return HIDDEN

    def holds_secret(self, name: Any, value: Any) -> bool:
        """Whether a variable, field or column is a secret. In pandas, a name may have several levels."""
        if self._redact.keys_only or value is None or isinstance(value, bool):
            return False
        names = [each for each in (name if isinstance(name, tuple) else [name]) if isinstance(each, str)]
        return any(is_secret(each, value) if type(value) is str else is_secret_name(each) for each in names)

    def is_secret_column(self, name: Any, first_values: Iterable[Any] = ()) -> bool:
        """A column named `key` holds ids, however generated they look."""
        tokens = first_values if str(name).lower().endswith("token") else ()
        return any(self.holds_secret(name, value) for value in (..., *tokens))

    def collect(self, variables: Iterable[tuple[Any, Any]]) -> None:
        """Learn the secrets in dicts, lists, frames and the user's own objects, the least nested first."""
        waiting, room, frames = deque(() if self._redact.keys_only else variables), _MOST_VISITED, {}
        while waiting:
            name, value = waiting.popleft()
            if type(value) in (str, int):  # `isinstance` would run the code of a lazy proxy.
                if self.holds_secret(name, value):
                    self._learn(value)
            elif is_frame(value):
                frames[id(value)] = value
            elif room > 0:
                waiting += (parts := _named_parts(name, value))
                room -= len(parts)
        for frame in frames.values():
            self._collect_frame(frame if len(frame.shape) == 2 else frame.to_frame())

    def table(self, rows: Sequence[Sequence[Any]]) -> list[list[Any]]:
        """A sheet with its secrets collected and hidden. Its header may stand below a title, or be absent."""
        at = header_position(rows)
        header, below = [*rows[at : at + 2], [], []][:2]
        cleaned = [*self.rows([], rows[: at + 1]), *self.rows(header, rows[at + 1 :])]
        # Below a heading that is merged over several columns stands a second row of names.
        if len(header) < len(below) or any(name in ("", None, left) for left, name in pairwise(header)):
            cleaned[at + 2 :] = self.rows(below, cleaned[at + 2 :])
        return cleaned

    def rows(self, header: Sequence[Any], rows: Sequence[Sequence[Any]]) -> list[list[Any]]:
        """The same, for the cells below a secret's name and beside one."""
        first = [(name, [row[at] for row in rows[:5] if at < len(row)]) for at, name in enumerate(header)]
        columns = {at for at, column in enumerate(first) if self.is_secret_column(*column)}
        cleaned = [list(row) for row in rows]
        for row in cleaned:
            filled = {at: cell for at, cell in enumerate(row) if str(cell) not in ("", "None", "nan", "<NA>")}
            for at in {*(columns & filled.keys()), *self._beside_a_name(filled, header)}:
                self._learn(row[at])
                row[at] = self.hide()
        return cleaned

    def _beside_a_name(self, cells: dict[int, Any], header: Sequence[Any]) -> list[int]:
        """After a name in the index, the whole row. Elsewhere the next cell, unless it may be other data."""
        texts = [at for at, cell in cells.items() if type(cell) is str]
        has_index = header[:1] in (["(index)"], [""], [None])
        if has_index and self.is_secret_column(cells.get(0)):
            # Only a frame tells its counts from its text.
            values = [at for at in cells if not re.fullmatch(_STATISTIC, str(cells[at]))]
            pairs = [(0, at) for at in (texts if header[0] else values) if at]
        elif len(cells.keys() - {0} if has_index else cells) == 2:
            pairs = [(name, at) for name, at in pairwise(texts) if _ASCII_TEXT.fullmatch(cells[at])]
        else:
            pairs = [(name, at) for name, at in pairwise(texts) if _LIKE_A_PASSWORD.fullmatch(cells[at])]
        named = [(cells[name], at) for name, at in pairs if self.is_secret_column(cells[name])]
        return [at for name, at in named if self.holds_secret(name, str(cells[at]))]

    def printed(self, text: str) -> str:
        """For a file, a string or an output, which may be CSV, or hold any row of a frame."""
        lines = text[:100_000].split("\n")[:100]
        delimiter = max(",;\t|", key="".join(lines).count)
        with suppress(csv.Error):  # A field of over 128 kB, or a quote that never closes.
            start = list(filter(None, csv.reader(lines, delimiter=delimiter)))
            if _is_table(start) and (len(start[-1]) == 2 or self.table(start) != start):
                rows = list(csv.reader(io.StringIO(text), delimiter=delimiter))
                cleaned = self.table(rows)
                text = text if cleaned == rows else as_csv(cleaned, delimiter)
        return self(text, also=self._column_values_in(text))

    def _learn(self, value: Any) -> None:
        if isinstance(value, Integral) or (isinstance(value, float) and value.is_integer()):
            value = str(int(value))
        if not isinstance(value, str) or len((value := value.strip()).encode(errors="ignore")) < _SHORTEST:
            return
        # A password may be "password", and `pwd` a folder.
        if value.lower() in ("password", "secret") or re.match(r"/[a-z]+(?:/|$)|[A-Z]:\\", value):
            return
        spellings = {value} if value.isascii() and value.isalnum() else _spellings(value)
        for spelling in spellings | {each[:_START] for each in spellings}:
            self._values.add(spelling)
            self._lengths[spelling[:2]].add(len(spelling))

    def _occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        if not self._lengths:
            return
        first, second = (re.escape("".join(set(each))) for each in zip(*self._lengths, strict=True))
        for opening in re.finditer(f"[{first}](?=[{second}])", text):
            start = opening.start()
            for length in self._lengths.get(text[start : start + 2], ()):
                found = text[start : start + length]
                if found in self._values and _stands_alone(found, text, start):
                    rest = re.match(r"(?a)[\w+/=-]*", text[start + length : start + 100])
                    yield start, start + length + (rest.end() if rest and length == _START else 0)

    def _collect_frame(self, frame: Any) -> None:
        is_pandas = hasattr(frame, "iloc")
        cells = frame.iloc if is_pandas else frame
        columns = [
            (name, cells[:, place])
            for place, name in enumerate(frame.columns[:_MOST_ITEMS])
            if self.is_secret_column(name) or "token" in str(name).lower()
        ]
        if is_pandas:
            levels = [name for name in frame.index.names if self.is_secret_column(name)]
            columns += [(name, frame.index.get_level_values(name).to_series()) for name in levels]
            # After `df.T`, or in one row taken out of a frame, the name is in the index.
            for place, name in enumerate(frame.index[:_MOST_NAMES] if frame.index.dtype.kind == "O" else ()):
                if self.is_secret_column(name):
                    self.collect((name, cell) for cell in cells[place, :_MOST_ITEMS] if type(cell) is str)
        for name, column in columns:
            ends = column.head(_MOST_ITEMS).to_list() + column.tail(_MOST_ITEMS).to_list()
            if self.is_secret_column(name, ends[:5]):
                self._columns.append((str(name), column))
                for each in ends:
                    self._learn(each)

    def _column_values_in(self, text: str) -> Iterator[str]:
        """Asking a long column which of the text's words it holds is much quicker than collecting it.

        Short values count only where the column is named too, and so do the middle's plain words and numbers.
        """
        words = {word for way in _WORDS for word in re.findall(way, text)} if self._columns else set()
        for name, column in self._columns:
            if name in text:
                wanted = [word for word in words if len(word) >= _SHORTEST_BESIDE_NAME and word != name]
            else:
                wanted = [word for word in words if len(word) >= _SHORTEST and not _is_plain(word)]
            for value in _among(column, wanted) if wanted else ():
                self._learn(value)
                yield str(value)


def _callers_variables() -> Iterator[tuple[str, Any]]:
    """Those of the user's own functions that are running, where a frame is as likely to be."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        is_library = frame.f_code.co_filename.startswith(_LIBRARIES)
        if not is_library and frame.f_locals is not vars(sys.modules["__main__"]):
            yield from list(frame.f_locals.items())


def _spellings(value: str) -> set[str]:
    """As it is written in CSV, JSON, HTML and URLs, and in the repr of any of those."""
    in_json = json.dumps(value)[1:-1]
    written = {value, value.replace('"', '""'), in_json, in_json.replace("/", "\\/")}
    written |= {html.escape(value), html.escape(value, quote=False), quote(value, "", errors="ignore")}
    return written | {repr(value)[1:-1]} | {repr(f'{each}"')[1:-2] for each in written}


def _named_parts(name: Any, value: Any) -> list[tuple[Any, Any]]:
    kind = type(value)
    if issubclass(kind, dict):
        items = list(islice(dict.items(value), _MOST_ITEMS))
        return [(name if type(key) is int else key, item) for key, item in items]  # As in `df.to_dict()`.
    if kind in (list, tuple) and value:
        is_data = type(value[0]) in (str, int, float) and not is_secret_name(str(name))
        return [] if is_data else [(name, item) for item in value[:_MOST_ITEMS]]
    if kind.__module__ in ("__main__", "argparse") or kind is SimpleNamespace or is_dataclass(kind):
        with suppress(AttributeError):
            return list(object.__getattribute__(value, "__dict__").items())
    return []


def _among(column: Any, words: list[str]) -> list[Any]:
    """Those of `words` that a pandas or Polars column holds."""
    kind = str(column.dtype).lower()
    wanted: list[Any] = words
    if "int" in kind:
        wanted = [int(word) for word in words if word.isdecimal() and len(word) < 19]
    elif not re.match("object$|str|large_str|categor", kind):
        return []
    if hasattr(column, "iloc"):
        return list(column[column.isin(wanted)].unique())
    column = column if "int" in kind else column.cast(str)
    return list(column.filter(column.is_in(wanted)).unique())


def _is_table(rows: list[list[str]]) -> bool:
    """Code and prose have commas too, but not as many on most lines, below a line of names."""
    header, *below = rows[header_position(rows) :] or [[]]
    is_prose = any(cell[:1] == " " for cell in header) and any(len(cell.split()) > 2 for cell in header)
    is_code = any(re.search(r"=|^[^(]*\)|\([^)]*$|^ ?'|\{", cell) for cell in header)
    alike = sum(len(row) == len(header) for row in below)
    return len(header) > 1 and not (is_prose or is_code) and 2 * alike > len(below)


def _is_plain(word: str) -> bool:
    return word.isascii() and (word.isalpha() or word.isdigit())


def _stands_alone(found: str, text: str, start: int) -> bool:
    """Part of a longer word or number is not the secret. The n of a repr's line break is no letter."""
    if not _is_plain(found) or len(found) >= _START:
        return True
    before, after = text[max(0, start - 2) : start], text[start + len(found) : start + len(found) + 1]
    return not re.search(r"(?<!\\)[A-Za-z0-9]$|\d\.$", before) and not re.match("[A-Za-z0-9]", after)


def header_position(rows: Sequence[Sequence[Any]]) -> int:
    """The first row that is more than half as full as the fullest, which passes over a title."""
    filled = [sum(cell not in (None, "") for cell in row) for row in rows[:_ROWS_ABOVE_A_HEADER]]
    return next((position for position, cells in enumerate(filled) if 2 * cells > max(filled)), 0)


def as_csv(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue().rstrip("\n")
