"""Which columns of a table make up a task's text, options, answer and label."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ...errors import InputError
from ...files.content import Unclear
from ...text.language import listed, tr
from ...text.plain import did_you_mean, one_line
from ..answers.extraction import solution_answer
from .choices import option_columns, wrong_answer_columns
from .columns import (
    OWN_PREFIX,
    SIDE_NAMES,
    TEXT_ROLES,
    LoadOptions,
    cell_text,
    find,
    holds_text,
    plain_name,
    role_of,
    wanted_text,
    with_role,
)
from .labels import is_blank, is_spelling, is_step
from .tables import Row, Table

_ID = re.compile(
    r"#?[A-Za-z]{0,12}[-_/]?\d+(?:[-_.]\d+)?"  # 7, T-001, HumanEval/12
    r"|(?:任[务務]|[题題]目?|[问問][题題]|第) ?[\d一二三四五六七八九十]+[题題]?"
)
# A column with one of these names often holds the name of a set of tasks, such as "gsm8k".
_TASK_NAMES = ("task", "tasks", "任务", "任務")
# In a benchmark, a column with one of these names is more often the answer than a level.
_LABEL_NAMES = ("label", "标签", "標籤")


@dataclass
class Layout:
    """`choices` is one column that holds all the options, or a column for each."""

    text: list[str] = field(default_factory=list)
    template: str | None = None
    choices: list[str] = field(default_factory=list)
    wrong_answers: list[str] = field(default_factory=list)
    answer: str | None = None
    label: str | None = None
    parent: str | None = None
    errors: str | None = None


class Layouts:
    """Gives each row its layout. The records of one JSON file need not have the same fields."""

    def __init__(self, table: Table, options: LoadOptions) -> None:
        self._table, self._options = table, options
        self.names = list(dict.fromkeys(name for row in table.rows for name in row.cells))
        self._values: Callable[[str], list[str]] = cache(self._filled_cells)
        self.found: dict[tuple[str, ...], Layout] = {}

    def of(self, row: Row) -> Layout:
        names = tuple(row.cells)
        if names not in self.found:
            header = self._table.headers.get(row.sheet)
            start = row._replace(number=header.number) if header and header.number is not None else row
            where = self._table.where(start) if start.number >= 0 else self._table.source
            self.found[names] = self._choose(names, where)
        layout = self.found[names]
        for name in (*layout.text, *layout.choices, *layout.wrong_answers, layout.answer):
            if name and isinstance(cell := row.cells.get(name), Unclear):
                where, why = self._table.where(row), cell.why
                cause = tr(
                    "{where}: {cell} is unclear, as {why}.", where=where, cell=cell[:40], why=why.cause
                )
                raise InputError(why.kind, cause, why.next_step)
        return layout

    def _filled_cells(self, name: str) -> list[str]:
        return [text for row in self._table.rows if (text := cell_text(row.cells.get(name)))]

    def _choose(self, names: Sequence[str], where: str) -> Layout:
        if f"{OWN_PREFIX}text" in names and self._options.get("text") is None:  # As `Tasks.save` writes them.
            names = [name for name in names if name.startswith(OWN_PREFIX)]
        layout = Layout(parent=_first(with_role("parent", names)), errors=_first(with_role("errors", names)))
        # A column that the user names for one purpose serves no other.
        own = {role: self._own(role, where) for role in ("label", "answer", "choices")}
        free = [name for name in names if name not in own.values()]
        self._choose_text(layout, free if self._options.get("text") is None else names, where)
        free = [name for name in free if layout.template or name not in layout.text]
        if own["choices"]:
            layout.choices = [own["choices"]]
        elif self._options.get("choices") is not False:
            layout.choices = self._filled(with_role("choices", free))[:1] or option_columns(free)
            layout.wrong_answers = wrong_answer_columns(free)

        ratings = with_role("label", free)
        has_choices = bool(layout.choices or layout.wrong_answers)
        others = [name for name in ratings if not self._rates(name, has_choices)]
        ratings = [name for name in ratings if name not in others]
        if self._options.get("label") is not False:
            is_ours = [name for name in ratings if plain_name(name) == "dshlabel"]
            layout.label = own["label"] or _first(is_ours or self._filled(ratings) or ratings)
        if self._options.get("answer") is not False:
            answers = with_role("answer", free) + with_role("option", free if layout.choices else [])
            otherwise = self._filled([*others, *with_role("solution", free)])
            layout.answer = own["answer"] or self._only_answer(self._filled(answers)) or _first(otherwise)
        if not layout.answer:  # Without the right answer, the wrong ones are no options.
            layout.wrong_answers = []
        return layout

    def _only_answer(self, names: Sequence[str]) -> str | None:
        """One column may hold somebody's attempt, and another the key."""
        if len(names) > 1:
            columns = {tuple(solution_answer(each) or each for each in self._values(name)) for name in names}
            if len(columns) > 1:
                cause = tr(
                    "{source}: the answer could be in {names}.",
                    source=self._table.source,
                    names=listed(names),
                )
                raise InputError(
                    "ambiguous", cause, tr("Name one, as in answer={name}.", name=repr(names[-1]))
                )
        return _first(names)

    def _own(self, role: str, where: str) -> str | None:
        wanted: Any = self._options.get(role)
        return None if wanted is None or wanted is False else self._require(wanted, role, self.names, where)

    def _require(self, wanted: object, role: str, names: Sequence[str], where: str) -> str:
        if found := find(wanted, names):
            return found
        raise InputError(
            "no-column",
            tr(
                "{where}: no column called {name} among: {names}.",
                where=where,
                name=wanted,
                names=_listed(names),
            ),
            did_you_mean(str(wanted), names, tr("Name the right one with {option}=.", option=role)),
        )

    def _filled(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self._values(name)]

    def _choose_text(self, layout: Layout, names: Sequence[str], where: str) -> None:
        if wanted := wanted_text(self._options):
            text = str(self._options["text"])
            if wanted != [cell_text(text)] and text not in names:
                layout.template = text
                # The options may be placed as a whole, whatever their columns are called.
                wanted = [name for name in wanted if name != "choices"]
            layout.text = [self._require(name, "text", self.names, where) for name in wanted]
            return
        if not holds_text(names, self._options):
            if holds_text(self.names, self._options):  # This record alone lacks it.
                raise InputError(
                    "bad-row",
                    tr("{where}: the task has no text.", where=where),
                    tr("Fill it in, or remove the row."),
                )
            unknown = [name for name in names if not role_of(name)] or names
            longest = max(unknown, key=lambda name: sum(map(len, self._values(name))), default="text")
            raise InputError(
                "no-column",
                tr(
                    "{where}: no column called text, prompt, task or 任务 among: {names}.",
                    where=where,
                    names=_listed(names),
                ),
                tr(
                    "Name the right one, as in text={name}. If the file has no header, add one.",
                    name=repr(one_line(longest, 30)),
                ),
            )
        parts = [name for role in TEXT_ROLES for name in with_role(role, names)]
        main = [name for name in parts if plain_name(name) not in SIDE_NAMES]
        chats = self._filled(with_role("messages", names))[:1]
        if chats or not main:
            layout.text = chats or with_role("hint", names) or with_role("messages", names)
            return
        if not any(
            plain_name(name) in ("body", "正文") for name in parts
        ):  # Else a title only names a source.
            parts = [name for name in parts if plain_name(name) not in ("title", "标题", "標題")]
        worded = [name for name in self._filled(parts) if not self._holds_ids(name)]
        if not set(worded) & set(main):
            worded = self._filled(with_role("hint", names)) or self._filled(parts) or main
        layout.text = [name for name in worded if not self._is_derived(name, worded)]

    def _holds_ids(self, name: str) -> bool:
        values = self._values(name)
        if plain_name(name) in _TASK_NAMES and all(re.fullmatch(r"[!-~]+", value) for value in values):
            return True
        # "Is this prime?" may well have the input 91.
        is_input = bool(with_role("input", [name]) or with_role("text", [name]))
        return not is_input and all(_ID.fullmatch(value) for value in values)

    def _is_derived(self, name: str, parts: Sequence[str]) -> bool:
        """Alpaca's `text` is its other columns put together for training, with the answer in it."""
        if plain_name(name) != "text":
            return False
        sample = [row.cells for row in self._table.rows[:20]]
        return any(
            all(cell_text(row.get(other)) in cell_text(row.get(name)) for row in sample)
            for other in parts
            if other != name and (with_role("instruction", [other]) or with_role("question", [other]))
        )

    def _rates(self, name: str, has_choices: bool) -> bool:
        """Whether a column holds levels, and not answers or topics."""
        words = {word for word in set(self._values(name)) if not is_blank(word)}
        if plain_name(name) not in _LABEL_NAMES or not words or any(map(is_spelling, words)):
            return True
        if self._options.get("label") is not None:
            return False
        if self._options.get("labels"):
            return with_role("label", self.names) == [name] or not has_choices
        if has_choices or not all(map(is_step, words)):
            return False
        if not all(word.replace(".", "").isdigit() for word in words):
            return True
        if self._options.get("answer") is not None or self._filled(with_role("answer", self.names)):
            return True
        raise InputError(
            "ambiguous",
            tr(
                "{source}: the numbers under {name} could be answers or levels.",
                source=self._table.source,
                name=name,
            ),
            tr("Pass answer={name} or label={name}.", name=repr(name)),
        )


def _first(names: Sequence[str]) -> str | None:
    return names[0] if names else None


def _listed(names: Sequence[str]) -> str:
    return one_line(listed(name for name in names if not name.startswith("#")), 120)
