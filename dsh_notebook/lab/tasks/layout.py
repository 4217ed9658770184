"""Which columns of a table make up a task's text, options, answer and label."""

import re
from collections.abc import Callable, Sequence
from itertools import dropwhile

from ...text.language import listed, tr
from ...text.plain import did_you_mean, one_line
from ..answers.extraction import solution_answer
from . import columns
from .choices import option_columns, wrong_answer_columns
from .columns import cell_text, plain_name, with_role
from .labels import is_blank, is_spelling, is_step
from .tables import Table, as_in

_ID = re.compile(
    r"(?a:(?=.*[\d_])#?\w[\w/.-]*)"  # 7, T-001, HumanEval/12, gsm8k
    r"|(?:任[务務]|[题題]目?|[问問][题題]|第) ?[\d一二三四五六七八九十]+[题題]?"
)
# In a benchmark, a column with one of these names is more often the answer than a level.
_LABEL_NAMES = ("label", "标签", "標籤")


class Layout:
    """For the rows that have these `names`, since the records of one JSON file need not have the same.

    `values` gives the filled cells of any column of the table, and `everywhere` the names of all of them.
    """

    def __init__(
        self, table: Table, names: Sequence[str], everywhere: list[str], values: Callable[[str], list[str]]
    ) -> None:
        self._table, self._everywhere, self._values, options = table, everywhere, values, table.options
        if f"{columns.OWN_PREFIX}text" in names and options.get("text") is None:  # From `Tasks.save`.
            names = [name for name in names if name.startswith(columns.OWN_PREFIX)]
        self.parent, self.errors = with_role("parent", names)[:1], with_role("errors", names)[:1]
        # A column that the user names for one purpose serves no other.
        own = {role: self._named(role, options.get(role)) for role in ("label", "answer", "choices")}
        free = [name for name in names if [name] not in own.values()]
        wanted, given = columns.wanted_text(options), str(options.get("text"))
        self.template = given if wanted and wanted != [cell_text(given)] and given not in names else ""
        # A template may place the options as a whole, whatever their columns are called.
        wanted = [name for name in wanted if not (self.template and name == "choices")]
        self.text = [self._named("text", name)[0] for name in wanted] or self._text(free)
        free = [name for name in free if self.template or name not in self.text]

        self.choices = own["choices"]
        """One column that holds all the options, or a column for each."""
        wrong = []
        if options.get("choices") is None:
            self.choices = self._filled(with_role("choices", free))[:1] or option_columns(free)
            wrong = [] if self.choices else wrong_answer_columns(free)
        has_choices = bool(self.choices or wrong)
        ratings = [name for name in with_role("label", free) if self._rates(name, has_choices)]
        self.label, self.answer = own["label"], own["answer"]
        if options.get("label") is None:
            ours = [name for name in ratings if plain_name(name) == "dshlabel"]
            self.label = (ours or self._filled(ratings) or ratings)[:1]
        if options.get("answer") is None:
            keys = with_role("answer", free) + with_role("option", free if self.choices else [])
            others = [name for name in with_role("label", free) if name not in ratings]
            self.answer = self._answer(keys) or self._filled(others + with_role("solution", free))[:1]
        self.wrong_answers = wrong if self.answer else []  # Without the right one, they are no options.

    def _filled(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self._values(name)]

    def _named(self, option: str, wanted: object) -> list[str]:
        if wanted is None or wanted is False:
            return []
        if found := columns.find(wanted, self._everywhere):
            return [found]
        next_step = tr("Name the right one with {option}=.", option=option)
        raise self._no_column(str(wanted), did_you_mean(str(wanted), self._everywhere, next_step))

    def _no_column(self, name: str, next_step: str) -> Exception:
        names = one_line(listed(name for name in self._everywhere if not name.startswith("#")), 120)
        problem = tr("no column called {name} among: {names}", name=name, names=names)
        return self._table.error(problem, next_step, kind="no-column")

    def _answer(self, names: Sequence[str]) -> list[str]:
        """One column may hold somebody's attempt, and another the key."""
        names = self._filled(names)
        keys = ((solution_answer(each) or each for each in self._values(name)) for name in names)
        if len(names) > 1 and len(set(map(tuple, keys))) > 1:
            problem = tr("the answer could be in {names}", names=listed(names))
            raise self._table.error(problem, as_in("answer", names[-1]), kind="ambiguous")
        return names[:1]

    def _text(self, names: Sequence[str]) -> list[str]:
        """Nothing, if only other records of the table have a text."""
        if not columns.holds_text(self._everywhere, self._table.options):
            unknown = [name for name in names if not columns.role_of(name)] or names
            longest = max(unknown, key=lambda name: sum(map(len, self._values(name))), default="text")
            next_step = tr(
                "Name the right one, as in text={name}. If the file has no header, add one.",
                name=repr(one_line(longest, 30)),
            )
            raise self._no_column(tr("text, prompt, task or 任务"), next_step)
        parts = [name for role in columns.TEXT_ROLES for name in with_role(role, names)]
        main = [name for name in parts if plain_name(name) not in columns.SIDE_NAMES]
        chats = self._filled(with_role("messages", names))[:1]
        if chats or not main:
            return chats or with_role("hint", names) or with_role("messages", names)
        if {"body", "正文"}.isdisjoint(map(plain_name, parts)):  # Then a title only names a source.
            parts = [name for name in parts if plain_name(name) not in ("title", "标题", "標題")]
        # An id stands before its task. After one, 91 or 12-5 is what the task asks about.
        worded = list(dropwhile(self._holds_ids, self._filled(parts)))
        if not set(worded) & set(main):
            worded = self._filled(with_role("hint", names)) or self._filled(parts) or main
        return [name for name in worded if not self._is_derived(name, worded)]

    def _holds_ids(self, name: str) -> bool:
        return columns.role_of(name) not in ("input", "text") and all(map(_ID.fullmatch, self._values(name)))

    def _is_derived(self, name: str, parts: Sequence[str]) -> bool:
        """Alpaca's `text` is its other columns put together for training, with the answer in it."""
        sample = [row.cells for row in self._table.rows[:20]]
        return plain_name(name) == "text" and any(
            all(cell_text(row.get(other)) in cell_text(row.get(name)) for row in sample)
            for other in with_role("instruction", parts) + with_role("question", parts)
        )

    def _rates(self, name: str, has_choices: bool) -> bool:
        """Whether a column holds levels, and not answers or topics."""
        words, options = {word for word in set(self._values(name)) if not is_blank(word)}, self._table.options
        if plain_name(name) not in _LABEL_NAMES or not words or any(map(is_spelling, words)):
            return True
        if options.get("label") is None and options.get("labels"):
            return with_role("label", self._everywhere) == [name] or not has_choices
        if options.get("label") is not None or has_choices or not all(map(is_step, words)):
            return False
        has_answer = options.get("answer") is not None or self._filled(with_role("answer", self._everywhere))
        if has_answer or not all(word.replace(".", "").isdigit() for word in words):
            return True
        problem = tr("the numbers under {name} could be answers or levels", name=name)
        next_step = tr("Pass answer={name} or label={name}.", name=repr(name))
        raise self._table.error(problem, next_step, kind="ambiguous")
