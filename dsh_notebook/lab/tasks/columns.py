"""From people's column names and label spellings to tasks."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any, Literal

from ...errors import InputError
from ...text.plain import one_line
from .dataset import LABELS, Label, Task

# Where a row came from, such as "tasks.csv, line 7", and what it holds.
Row = tuple[str, Sequence[Any]]
Record = tuple[str, Any]

HEADER_WITHIN = 30
MAX_TASKS = 1_000_000

# The likeliest name comes first: beside "prompt", a column called "task" tends to hold an id.
_NAMES = {
    "text": "text prompt question problem instruction query request task input content prompts questions "
    "tasks 文本 提示词 提示詞 提示 问题 問題 题目 題目 指令 任务描述 任務描述 任务 任務 内容 內容",
    "label": "label effort reasoningeffort level difficulty 标签 標籤 难度 難度 等级 等級 级别 級別 档位",
    "answer": "answer expected expectedanswer target gold 答案 标准答案 標準答案 参考答案 參考答案 预期答案",
    "parent": "parent",
    "errors": "errors 错误数 錯誤數",
}
_SPELLINGS: dict[str, Label] = {
    word: label
    for label, words in zip(
        LABELS,
        (
            "low off easy simple trivial 低 易 简单 簡單 容易",
            "high medium moderate normal 高 中 中等 一般 普通",
            "max maximum hard difficult complex 最高 最大 难 難 困难 困難 复杂 複雜",
        ),
        strict=True,
    )
    for word in words.split()
}
_NO_LABEL = {"", "na", "n/a", "nan", "none", "null", "?", "#n/a", "unlabelled", "unlabeled", "无", "無"}


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    """A name without its case, spacing, character width or bracketed note."""
    return re.sub(
        r"(?<=.)\(.*\)|[\s_\-*:.。\u200b\ufeff]", "", unicodedata.normalize("NFKC", name)
    ).casefold()


def _cell(value: object) -> str:
    """A cell as text, and "" for each library's way of saying that it is empty."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\xa0", " ").strip()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if str(value) in ("None", "nan", "<NA>", "NaT") else str(value)


@dataclass(frozen=True)
class Columns:
    """The user's own column names and label spellings. None means the usual ones, False no column."""

    text: str | None = None
    label: str | Literal[False] | None = None
    answer: str | Literal[False] | None = None
    labels: Mapping[Any, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if wrong := [level for level in self.labels.values() if level not in LABELS]:
            raise InputError(
                "bad-value", f"labels= names the level {wrong[0]!r}.", "Use 'low', 'high' or 'max'."
            )

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        chosen = {role: getattr(self, role, None) for role in _NAMES}
        return {
            role: _NAMES[role].split() if name is None else [] if name is False else [_plain(_cell(name))]
            for role, name in chosen.items()
        }

    def find(self, header: Iterable[object]) -> dict[str, int]:
        """The position of each column that the header names."""
        cells = [_plain(_cell(cell)) for cell in header]
        found: dict[str, int] = {}
        for role, names in self._names.items():
            if places := [cells.index(name) for name in names if name in cells]:
                found[role] = places[0]
        return found

    def likeness(self, row: Sequence[object]) -> tuple[int, bool]:
        """How much a row looks like the header. A title such as "Tasks" stands alone in its row."""
        found = self.find(row)
        return (len(found), sum(map(bool, map(_cell, row))) > 1) if "text" in found else (0, False)

    def from_rows(self, rows: Iterable[Row]) -> list[Task]:
        """Tasks from a table whose header is among its first rows."""
        filled = (row for row in rows if any(map(_cell, row[1])))
        top = list(islice(filled, HEADER_WITHIN))
        if not top:
            return []
        start = max(range(len(top)), key=lambda index: self.likeness(top[index][1]))
        where, header = top[start]
        found = self._require(where, header)

        def fields() -> Iterator[tuple[str, dict[str, Any]]]:
            for where, cells in chain(top[start + 1 :], filled):
                if any(map(_cell, cells[len(header) :])):
                    raise InputError(
                        "bad-row", f"{where}: more cells than the header has.", "Put the text in quotes."
                    )
                # Joined files repeat the header, and a table copied from a chat ends in a fence.
                if cells not in (header, ["```"]):
                    yield where, {role: cells[place] for role, place in found.items() if place < len(cells)}

        return self._tasks(fields())

    def from_records(self, records: Iterable[Record]) -> list[Task]:
        """Tasks from strings, dicts, tasks, or (text, label, answer) tuples."""
        layouts: dict[tuple[object, ...], dict[str, int]] = {}

        def fields() -> Iterator[tuple[str, dict[str, Any]]]:
            for where, record in records:
                if isinstance(record, Task):
                    yield where, {role: getattr(record, role) for role in _NAMES}
                elif isinstance(record, Mapping):
                    keys, values = tuple(record), list(record.values())
                    if any(map(_cell, values)):
                        if keys not in layouts:
                            layouts[keys] = self._require(where, keys, roles=("text",))
                        yield where, {role: values[place] for role, place in layouts[keys].items()}
                elif isinstance(record, list | tuple) and len(record) <= 3:
                    yield where, dict(zip(_NAMES, record, strict=False))
                elif isinstance(record, str) or not _cell(record):
                    yield where, {"text": record}
                else:
                    raise InputError(
                        "bad-row",
                        f"{where}: {one_line(repr(record), 40)} is not a task.",
                        "Give text or a dict.",
                    )
            # One record may lack a label, but a name that no record has is a slip.
            if layouts:
                self._require(where, list(dict.fromkeys(chain.from_iterable(layouts))))

        return self._tasks(fields())

    def _require(
        self, where: str, header: Sequence[object], roles: Iterable[str] = ("text", "label", "answer")
    ) -> dict[str, int]:
        found = self.find(header)
        for role in roles:
            name = getattr(self, role)
            if role not in found and (name or role == "text"):
                seen = one_line(", ".join(filter(None, map(_cell, header))), 120)
                raise InputError(
                    "no-column",
                    f"{where}: no column called {name or 'text, prompt, task or 任务'} among: {seen}.",
                    f"Name the right one with {role}=, or add a header.",
                )
        return found

    def _tasks(self, rows: Iterable[tuple[str, dict[str, Any]]]) -> list[Task]:
        spellings = _SPELLINGS | {_plain(_cell(word)): _SPELLINGS[to] for word, to in self.labels.items()}
        tasks: list[Task] = []
        words: list[str] = []
        for where, row in rows:
            text, label, answer, parent, errors = (_cell(row.get(role)) for role in _NAMES)
            word = _plain(label)
            if not (text or label or answer):
                continue
            if not text or isinstance(row["text"], list | dict):
                raise InputError(
                    "bad-row", f"{where}: the task has no text.", "Fill it in, or remove the row."
                )
            if word not in spellings and word not in _NO_LABEL:
                label = one_line(label, 40)
                raise InputError(
                    "unknown-label",
                    f"{where}: unknown label {label!r}.",
                    f"Use low, high or max, or pass labels={{{label!r}: 'high'}}, or label=False.",
                )
            if not (failed := re.fullmatch(r"(\d{1,9})(\.0*)?", errors or "0")):
                raise InputError("bad-row", f"{where}: errors is {one_line(errors, 40)!r}.", "Give a count.")
            if len(tasks) == MAX_TASKS:
                raise InputError(
                    "too-large", f"{where}: more than {MAX_TASKS:,} tasks.", "Use a sample of them."
                )
            tasks.append(Task(text, spellings.get(word), answer or None, parent or None, int(failed[1])))
            words.append(word)
        return tasks if self.labels else _stretch_scale(tasks, words)


def _stretch_scale(tasks: list[Task], words: list[str]) -> list[Task]:
    """On a scale of low, medium and high, "high" is the top level."""
    used = set(words) - _NO_LABEL
    for bottom, middle, top in (("low", "medium", "high"), ("低", "中", "高")):
        if used - {bottom} == {middle, top}:
            return [
                replace(t, label="max") if word == top else t for t, word in zip(tasks, words, strict=True)
            ]
    return tasks
