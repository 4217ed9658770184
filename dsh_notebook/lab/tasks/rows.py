"""From the rows of a table to tasks, and a record of how they were read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, cast

from ...files.content import LeftOut, Unclear, in_words
from ...text.language import listed, sentences, tr, tr_noop
from ...text.plain import one_line
from ..answers.extraction import solution_answer
from . import choices
from .chats import read_chat, turns_of
from .choices import LETTERS, Choices
from .columns import PLACEHOLDER, cell_text, find, plain_name, structure
from .labels import LABELS, Label, scale_of
from .layout import Layout
from .tables import Row, Table
from .task import Task

_COUNT = re.compile(r"(\d{1,9})(\.0*)?")


@dataclass(frozen=True)
class HowRead:
    """Which sheets, columns and label scale were used. It is put into words only when it is shown."""

    said: dict[str, list[str]] = field(default_factory=dict)
    """Names, under the sentence that tells them."""
    left_out: LeftOut = field(default_factory=LeftOut)

    def __str__(self) -> str:
        said = [tr(told, names=one_line(listed(names), 300)) for told, names in self.said.items() if names]
        if self.left_out.total():
            said.append(tr("Left out: {things}.", things=in_words(self.left_out)))
        return sentences(said)


def read_rows(table: Table) -> tuple[list[Task], HowRead]:
    @cache
    def values(name: str) -> list[str]:
        return [text for row in table.rows if (text := cell_text(row.cells.get(name)))]

    shapes = dict.fromkeys(tuple(row.cells) for row in table.rows)
    names = list(dict.fromkeys(name for shape in shapes for name in shape))
    layouts = {shape: Layout(table, shape, names, values) for shape in shapes}
    rows = [(row, layouts[tuple(row.cells)]) for row in table.rows]
    scale = _scale(table, [(row, _cell(row, layout.label)) for row, layout in rows])
    tasks: list[Task] = []
    quizzes: dict[int, tuple[Row, Layout, Choices]] = {}
    for row, layout in rows:
        task, options = _task(table, row, layout, scale)
        if task.text:
            if options and task.answer:
                quizzes[len(tasks)] = row, layout, options
            tasks.append(task)
        elif any(turns_of(row.cells.get(name)) is not None for name in layout.text):
            table.left_out[tr_noop("conversations with no question")] += 1
        elif _cell(row, layout.label) or task.answer or options or not layout.text:
            raise table.error(tr("the task has no text"), tr("Fill it in, or remove the row."), row)
    first_index = _set_letters(table, tasks, quizzes) if quizzes else None

    def used(*parts: str) -> list[str]:
        found = (name for layout in layouts.values() for part in parts for name in getattr(layout, part))
        return list(dict.fromkeys(found))

    taken = used("text", "choices", "wrong_answers", "answer", "label", "parent", "errors")
    unused = [name for name in names if name not in taken and not name.startswith("#")]
    is_bare = names == ["text"] and not table.rows[0].sheet  # Bare prompts leave nothing to explain.
    if is_bare or any(row.task for row in table.rows):
        return tasks, HowRead()
    said = {
        tr_noop("Sheet: {names}."): list(dict.fromkeys(row.sheet for row in table.rows if row.sheet)),
        tr_noop("Text: {names}."): [" + ".join(used("parent", "text"))],
        tr_noop("Options: {names}."): used("choices", "wrong_answers"),
        tr_noop("Answer: {names}."): used("answer"),
        tr_noop("Options count from {names}."): [] if first_index is None else [str(first_index)],
        tr_noop("Label: {names}."): used("label"),
        tr_noop("Scale: {names}."): _in_words(scale),
        tr_noop("Columns not used: {names}."): unused,
        tr_noop("Sheets not used: {names}."): table.sheets_left_out,
    }
    return tasks, HowRead(said, table.left_out)


def _in_words(scale: dict[str, Label | None]) -> list[str]:
    """Nothing, if the levels go by their own names."""
    words = {level: ", ".join(sorted(word for word in scale if scale[word] == level)) for level in LABELS}
    told = "; ".join(f"{words[level]} → {level}" for level in LABELS if words[level])
    return [told] if any(words[level].lower() not in ("", level) for level in LABELS) else []


def _cell(row: Row, column: list[str]) -> str:
    """The text in a column that the layout may lack."""
    return cell_text(row.cells.get(column[0])) if column else ""


def _scale(table: Table, labelled: list[tuple[Row, str]]) -> dict[str, Label | None]:
    own = {
        cell_text(word): cast("Label", level) for word, level in (table.options.get("labels") or {}).items()
    }
    first_rows = {word: row for row, word in reversed(labelled)}
    scale = scale_of(first_rows, own)
    if unknown := [word for word in dict.fromkeys(word for _, word in labelled) if word not in scale]:
        example = own | {one_line(word, 40): "high" for word in unknown[:8]}
        problem = tr("unknown label {label}", label=repr(one_line(unknown[0], 40)))
        next_step = tr(
            "Give each label its level, as in labels={labels}, or pass label=False.", labels=example
        )
        raise table.error(problem, next_step, first_rows[unknown[0]], "unknown-label")
    return scale


def _task(table: Table, row: Row, layout: Layout, scale: dict[str, Label | None]) -> tuple[Task, Choices]:
    """A row's task and its options. If it has options, its answer is still as it is written."""
    cells = row.cells
    for name in (*layout.text, *layout.choices, *layout.wrong_answers, *layout.answer):
        if isinstance(cell := cells.get(name), Unclear):
            problem = tr("{cell} is unclear, as {why}", cell=cell[:40], why=cell.why.cause)
            raise table.error(problem, cell.why.next_step, row, cell.why.kind)
    answer = _answer_text(cells.get(layout.answer[0])) if layout.answer else ""
    parts, listed, system = {}, None, ""
    earlier: tuple[tuple[str, str], ...] = ()
    for name in layout.text:
        value = cells.get(name)
        if (turns := turns_of(value)) is not None:
            if any(text is None for _, text in turns):
                raise table.error(tr("a message holds more than text"), tr("Remove the row."), row)
            system, earlier, value, reply = read_chat([("system", system), *turns])
            answer = answer or (reply if table.options.get("answer") is None else "")
        elif plain_name(name) in ("system", "systemprompt") and len(layout.text) > 1 and not layout.template:
            value, system = "", _flat_text(value) or system
        elif isinstance(value, Mapping) and "stem" in value:  # ARC's own files.
            value, listed = value["stem"], value.get("choices")
        parts[name] = _flat_text(value)

    if layout.wrong_answers:
        wrong = [cell_text(cells[name]) for name in layout.wrong_answers]
        options = choices.shuffled(answer, wrong, "".join(parts.values()))
    elif len(layout.choices) > 1:
        last = max((place for place, name in enumerate(layout.choices) if cell_text(cells[name])), default=-1)
        options = {name: cell_text(cells[name]) for name in layout.choices[: last + 1]}
    else:
        listed = cells.get(layout.choices[0]) if layout.choices else listed
        options = {} if listed is None else choices.from_cell(listed)
    if len(options) > len(LETTERS):
        raise table.error(tr("there are more options than letters"), tr("Pass choices=False."), row)
    if not options:
        answer = answer and (solution_answer(answer) or answer)
    elif answer == "-1" and "-1" not in options.values():  # A test set hides its answers.
        answer = ""
    if not (errors := _COUNT.fullmatch(count := _cell(row, layout.errors) or "0")):
        raise table.error(tr("errors is {value}", value=repr(one_line(count, 40))), tr("Give a count."), row)
    text, label = _text(parts, options, layout), scale[_cell(row, layout.label)]
    parent, cells = _cell(row, layout.parent) or None, dict(row.task.row) if row.task else cells
    return Task(text, label, answer or None, parent, int(errors[1]), cells, system, earlier), options


def _text(parts: dict[str, str], options: Choices, layout: Layout) -> str:
    """The parts, a paragraph each or as the template places them, and then the options."""
    if not any(parts.values()):
        return ""
    lines = choices.as_lines(options) if options else ""
    if not layout.template:
        return "\n\n".join(filter(None, [*dict.fromkeys(parts.values()), lines])).strip()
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


def _flat_text(value: Any) -> str:
    """A list of sentences goes a line each."""
    value = value if isinstance(value, str) else structure(value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(filter(None, map(cell_text, value)))
    return cell_text(value)


def _answer_text(value: Any) -> str:
    """SQuAD and TriviaQA wrap their answers. Other accepted wordings stay in the task's row."""
    wrapped = structure(value)
    if isinstance(wrapped, Mapping) and ("answer_start" in wrapped or "aliases" in wrapped):
        texts = structure(wrapped.get("text", wrapped.get("value")))
        return cell_text(next(iter(texts), None) if isinstance(texts, list) else texts)
    value = value if isinstance(value, str) else wrapped
    return cell_text(value[0] if isinstance(value, list) and len(value) == 1 else value)


def _set_letters(
    table: Table, tasks: list[Task], quizzes: dict[int, tuple[Row, Layout, Choices]]
) -> int | None:
    """Turn the answers at these places into letters. Where they are indexes, return the first index.

    One way of reading must fit the whole column, since "2" may be a key, an index or an option's text.
    """
    (_, layout, _), given = next(iter(quizzes.values())), table.options.get("index_from")
    ways: list[str | int] = ["key", "text", 0, 1] if given is None else [given, "key", "text"]
    letters = {
        way: [choices.letters(tasks[at].answer or "", options, way) for at, (*_, options) in quizzes.items()]
        for way in (["text"] if layout.wrong_answers else ways)
    }
    way = min(letters, key=lambda each: letters[each].count(None))
    if way == 0 and len(layout.choices) == 1:  # A list counts from 0, but columns may count from 1.
        letters.pop(1, None)
    rivals = [found for found in letters.values() if None not in found and found != letters[way]]
    if rivals and given is None and way != "key":
        problem = tr("the answers could name their options in several ways")
        next_step = tr("Pass index_from=0 or index_from=1 if they count the options, or else give letters.")
        raise table.error(problem, next_step, kind="ambiguous")
    for (at, (row, layout, _)), found in zip(quizzes.items(), letters[way], strict=True):
        if found is None:
            answer, names = repr(one_line(tasks[at].answer or "", 40)), listed(layout.choices)
            next_step = tr("Fix the row, or pass choices=False if {names} are no options.", names=names)
            raise table.error(tr("the answer {answer} is none of the options", answer=answer), next_step, row)
        tasks[at] = replace(tasks[at], answer=found)
    return way if isinstance(way, int) else None
