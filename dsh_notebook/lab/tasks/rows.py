"""From the rows of a table to tasks, and a record of how they were read."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from ...errors import InputError
from ...files.content import LeftOut, in_words
from ...text.language import listed, sentences, tr, tr_plural
from ...text.plain import one_line
from ..answers.extraction import solution_answer
from . import choices
from .chats import Chat, read_chat, turns_of
from .choices import LETTERS, Choices
from .columns import PLACEHOLDER, LoadOptions, cell_text, find, plain_name, role_of, structure
from .labels import LABELS, Label, scale_of
from .layout import Layout, Layouts
from .tables import Row, Table

_SHORTEST_REPEAT = 12


@dataclass(frozen=True, slots=True)
class Task:
    """A request, with the level it deserves and its expected answer where those are known.

    A todo item has the instruction that it serves as `parent`. `errors` counts failed tool calls.
    `row` holds every column of the source, for a grader of your own. A sweep sends the `system` prompt
    and the `earlier` messages, each a role and its text, before the request.
    """

    text: str
    label: Label | None = None
    answer: str | None = None
    parent: str | None = None
    errors: int = 0
    row: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    system: str = ""
    earlier: tuple[tuple[str, str], ...] = ()

    @property
    def prompt(self) -> str:
        """What a sweep sends for this task."""
        return f"{self.parent}\n\n{self.text}" if self.parent else self.text

    @property
    def signals(self) -> dict[str, Any]:
        """The arguments with which a router would meet this task."""
        todo = self.text if self.parent else None
        text = self.written if self.earlier else self.parent or self.text
        return {"text": text, "todo": todo, "errors": self.errors, "system": self.system}

    @property
    def written(self) -> str | list[dict[str, str]]:
        """The text as a file holds it: as messages, where anything comes before it."""
        turns = [("system", self.system), *self.earlier, ("user", self.text)]
        messages = [{"role": role, "content": text} for role, text in turns if text]
        return messages if self.system or self.earlier else self.text

    def cell(self, name: str) -> Any:
        """A field, in the form in which a table is read."""
        return self.written if name == "text" else getattr(self, name)


@dataclass
class Reading:
    """Which sheets, columns and label scale were used. It is put into words only when it is shown."""

    sheets: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    answer: list[str] = field(default_factory=list)
    label: list[str] = field(default_factory=list)
    index_from: int | None = None
    scale: dict[str, Label | None] = field(default_factory=dict)
    columns_left_out: list[str] = field(default_factory=list)
    sheets_left_out: list[str] = field(default_factory=list)
    chats_left_out: int = 0
    left_out: LeftOut = field(default_factory=LeftOut)

    def __str__(self) -> str:
        def named(names: Iterable[str]) -> str:
            return one_line(listed(names), 100)

        spellings = {
            level: sorted(word for word in self.scale if self.scale[word] == level) for level in LABELS
        }
        scale = "; ".join(f"{named(words)} → {level}" for level, words in spellings.items() if words)
        is_renamed = any(level and word.lower() != level for word, level in self.scale.items())
        said = [
            (self.sheets, tr("Sheet: {names}.", names=named(self.sheets))),
            (self.text, tr("Text: {names}.", names=one_line(" + ".join(self.text), 100))),
            (self.choices, tr("Options: {names}.", names=named(self.choices))),
            (self.answer, tr("Answer: {names}.", names=named(self.answer))),
            (self.index_from is not None, tr("Options count from {first}.", first=self.index_from)),
            (self.label, tr("Label: {names}.", names=named(self.label))),
            (is_renamed, tr("Scale: {scale}.", scale=scale)),
            (self.columns_left_out, tr("Columns not used: {names}.", names=named(self.columns_left_out))),
            (self.sheets_left_out, tr("Sheets not used: {names}.", names=named(self.sheets_left_out))),
            (self.left_out.total(), tr("Left out: {things}.", things=in_words(self.left_out))),
            (
                self.chats_left_out,
                tr_plural(
                    "Left out {n:,} conversation with no question.",
                    "Left out {n:,} conversations with no question.",
                    self.chats_left_out,
                ),
            ),
        ]
        return sentences(sentence for applies, sentence in said if applies)


@dataclass(slots=True)
class Entry:
    """A row on its way to being a task. `word` is its label as written."""

    row: Row
    layout: Layout
    options: Choices
    word: str
    text: str
    answer: str | None
    parent: str | None
    errors: int
    chat: Chat
    label: Label | None = None

    def task(self) -> Task:
        return Task(
            self.text,
            self.label,
            self.answer,
            self.parent,
            self.errors,
            self.row.cells,
            self.chat.system,
            self.chat.earlier,
        )


def read_rows(table: Table, options: LoadOptions) -> tuple[list[Entry], Reading]:
    layouts = Layouts(table, options)
    reading = Reading(
        sheets=[sheet for sheet in table.headers if sheet],
        sheets_left_out=table.sheets_left_out,
        left_out=table.left_out,
    )
    entries = []
    for row in table.rows:
        entry = _entry(row, layouts.of(row), table, options)
        if entry.text:
            entries.append(entry)
        elif any(turns_of(row.cells.get(name)) is not None for name in entry.layout.text):
            reading.chats_left_out += 1
        elif entry.word or entry.answer or entry.options:
            raise InputError(
                "bad-row",
                tr("{where}: the task has no text.", where=table.where(row)),
                tr("Fill it in, or remove the row."),
            )
    reading.scale = _set_labels(entries, table, options)
    reading.index_from = _set_letters([entry for entry in entries if entry.options], table, options)
    _note_columns(reading, list(layouts.found.values()), layouts.names)
    return entries, reading


def _note_columns(reading: Reading, layouts: Sequence[Layout], names: Sequence[str]) -> None:
    def used(columns: Callable[[Layout], Sequence[str | None]]) -> list[str]:
        return list(dict.fromkeys(name for layout in layouts for name in columns(layout) if name))

    reading.text = used(lambda layout: layout.text)
    reading.choices = used(lambda layout: layout.choices + layout.wrong_answers)
    reading.answer = used(lambda layout: [layout.answer])
    reading.label = used(lambda layout: [layout.label])
    taken = {*reading.text, *reading.choices, *reading.answer, *reading.label}
    taken.update(used(lambda layout: [layout.parent, layout.errors]))
    reading.columns_left_out = [name for name in names if name not in taken and not name.startswith("#")]


def _entry(row: Row, layout: Layout, table: Table, options: LoadOptions) -> Entry:
    cells = row.cells
    answer = _answer_text(cells.get(layout.answer)) if layout.answer else ""
    parts, listed, chat = {}, None, Chat()
    for name in layout.text:
        value = cells.get(name)
        if (turns := turns_of(value)) is not None:
            if any(text is None for _, text in turns):
                raise InputError(
                    "bad-row",
                    tr("{where}: a message holds more than text.", where=table.where(row)),
                    tr("Remove the row."),
                )
            chat = read_chat([("system", chat.system), *cast("list[tuple[str, str]]", turns)])
            value, answer = chat.question, answer or (chat.reply if options.get("answer") is None else "")
        elif plain_name(name) in ("system", "systemprompt") and len(layout.text) > 1 and not layout.template:
            value, chat = "", chat._replace(system=_flat_text(value) or chat.system)
        elif isinstance(value, Mapping) and "stem" in value:  # ARC's own files.
            value, listed = value["stem"], value.get("choices")
        parts[name] = _flat_text(value)

    if layout.wrong_answers and not layout.choices:
        wrong = [text for name in layout.wrong_answers for text in _texts(cells[name])]
        found = choices.shuffled(answer, wrong, "".join(parts.values()))
    elif len(layout.choices) > 1:
        last = max((place for place, name in enumerate(layout.choices) if cell_text(cells[name])), default=-1)
        found = {name: cell_text(cells[name]) for name in layout.choices[: last + 1]}
    elif layout.choices:
        found = choices.from_cell(cells.get(layout.choices[0]))
    else:
        found = choices.from_cell(listed) if listed else {}
    if len(found) > len(LETTERS):
        raise InputError(
            "bad-row",
            tr("{where}: there are more options than letters.", where=table.where(row)),
            tr("Pass choices=False."),
        )

    if answer and not found:
        answer = solution_answer(answer) or answer

    word = cell_text(cells.get(layout.label)) if layout.label else ""
    parent = cell_text(cells[layout.parent]) if layout.parent else ""
    errors = _error_count(row, layout.errors, table) if layout.errors else 0
    return Entry(
        row, layout, found, word, _text(parts, found, layout), answer or None, parent or None, errors, chat
    )


def _error_count(row: Row, column: str, table: Table) -> int:
    errors = cell_text(row.cells[column])
    if not (failed := re.fullmatch(r"(\d{1,9})(\.0*)?", errors or "0")):
        raise InputError(
            "bad-row",
            tr("{where}: errors is {value}.", where=table.where(row), value=repr(one_line(errors, 40))),
            tr("Give a count."),
        )
    return int(failed[1])


def _text(parts: dict[str, str], options: Choices, layout: Layout) -> str:
    """The parts, a paragraph each or as the template places them, and then the options."""
    if not any(parts.values()):
        return ""
    lines = choices.as_lines(options) if options else ""
    if layout.template is None:
        texts = list(dict.fromkeys(filter(None, parts.values())))
        # A formatted prompt often stands beside the bare question that it holds.
        for name, text in parts.items():
            is_repeat = len(texts) > 1 and len(text) >= _SHORTEST_REPEAT and role_of(name) == "question"
            if is_repeat and text in texts and any(text in other for other in texts if other != text):
                texts.remove(text)
        # A lone text is not copied, so the task and its row share it.
        return "\n\n".join([*texts, lines] if lines else texts).strip()

    whole = {"choices", *(layout.choices if len(layout.choices) == 1 else [])}
    placed = set()

    def fill(mark: re.Match[str]) -> str:
        if not mark[1]:
            return mark[0][0]
        name = find(mark[1], list(parts)) or mark[1]
        placed.add(name)
        return lines if name in whole else parts.get(name, "")

    text = PLACEHOLDER.sub(fill, layout.template)
    return (text if placed & {*whole, *layout.choices} else f"{text}\n\n{lines}").strip()


def _texts(value: Any) -> list[str]:
    """The text in a cell, however deep in lists and dicts."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [text for item in value for text in _texts(item)]
    return [text] if (text := cell_text(value)) else []


def _flat_text(value: Any) -> str:
    if isinstance(value, str):
        return cell_text(value)
    value = structure(value)
    is_words = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return "\n".join(_texts(value)) if is_words else cell_text(value)


def _answer_text(value: Any) -> str:
    """SQuAD and TriviaQA wrap their answers. Other accepted wordings stay in the task's row."""
    wrapped = structure(value)
    if isinstance(wrapped, Mapping) and ("answer_start" in wrapped or "aliases" in wrapped):
        return next(iter(_texts(wrapped.get("text", wrapped.get("value")))), "")
    value = value if isinstance(value, str) else wrapped
    return cell_text(value[0] if isinstance(value, list) and len(value) == 1 else value)


def own_spellings(options: LoadOptions) -> dict[str, Label]:
    return {cell_text(word): cast("Label", level) for word, level in (options.get("labels") or {}).items()}


def _set_labels(entries: Sequence[Entry], table: Table, options: LoadOptions) -> dict[str, Label | None]:
    words = list(dict.fromkeys(entry.word for entry in entries))
    scale = scale_of(words, own_spellings(options))
    for entry in entries:
        if entry.word not in scale:
            unknown = [one_line(word, 40) for word in words if word not in scale][:8]
            example = {**own_spellings(options), **dict.fromkeys(unknown, "high")}
            raise InputError(
                "unknown-label",
                tr("{where}: unknown label {label}.", where=table.where(entry.row), label=repr(unknown[0])),
                tr(
                    "Give each label its level, as in labels={labels}, or pass label=False.",
                    labels=example,
                ),
            )
        entry.label = scale[entry.word]
    return scale


def _set_letters(entries: Sequence[Entry], table: Table, options: LoadOptions) -> int | None:
    """Turn each answer into its option's letter. Where the answers are indexes, return the first index.

    One way of reading must fit the whole column, since "2" may be a key, an index or an option's text.
    """
    answered = []
    for entry in entries:
        # A test set hides its answers.
        if entry.answer == "-1" and "-1" not in entry.options.values():
            entry.answer = None
        if answer := entry.answer:
            answered.append((entry, answer))
    if not answered:
        return None

    first, given = answered[0][0], options.get("index_from")
    ways: list[str | int] = ["key", "text", 0, 1]
    if first.layout.wrong_answers:
        ways = ["text"]
    elif given is not None:
        ways = [given, "key", "text"]
    elif len(first.layout.choices) == 1 and not isinstance(
        first.row.cells.get(first.layout.answer or ""), str
    ):
        ways = ["key", 0, 1, "text"]  # A number beside a list is an index into it.
    letters = {
        way: [choices.letters(answer, entry.options, way) for entry, answer in answered] for way in ways
    }
    way = min(ways, key=lambda each: letters[each].count(None))
    if way == 0 and given is None and None not in letters[1] and len(first.layout.choices) > 1:
        way = _first_index_by_names(first.layout.choices, table)
    for (entry, answer), found in zip(answered, letters[way], strict=True):
        if found is None:
            raise InputError(
                "bad-row",
                tr(
                    "{where}: the answer {answer} is none of the options.",
                    where=table.where(entry.row),
                    answer=repr(one_line(answer, 40)),
                ),
                tr(
                    "Fix the row, or pass choices=False if {names} are no options.",
                    names=listed(entry.layout.choices),
                ),
            )
        entry.answer = found
    return way if isinstance(way, int) else None


def _first_index_by_names(columns: Sequence[str], table: Table) -> int:
    """Where no answer is 0 or the last option's number, only names such as option1 can tell."""
    if (digit := plain_name(columns[0])[-1]) in "01":
        return int(digit)
    raise InputError(
        "ambiguous",
        tr("{source}: the answers are numbers, and the first option could be 0 or 1.", source=table.source),
        tr("Pass index_from=0 or index_from=1."),
    )
