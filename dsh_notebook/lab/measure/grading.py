"""Whether a reply gives the expected answer: as an option letter, as maths or as text."""

import inspect
import re
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from ...errors import InputError
from ...text.language import tr
from ...text.plain import one_line
from ..answers.equality import same, same_grid
from ..answers.extraction import (
    DENIAL,
    LONGEST_SENTENCE,
    closing_words,
    final_answer,
    marked_answers,
    readings,
    solution_answer,
    without_lead_in,
)
from ..answers.notation import plain, quantity, tidy
from ..tasks.dataset import Task

ANSWER_FORMAT = 'End your reply with a line of the form "Answer: ...", holding the final answer alone.'


_LETTERS = (
    r"(?:\([A-Za-z]\)|\[[A-Z]\]"
    r"|(?![AI] (?!is |or |and |because )[a-z])"  # Not the article "A" or the pronoun "I".
    r"[A-Z]{1,8}(?![a-zA-Z\d'’^_]"  # Not the start of a word.
    r"| ?[-+*=<>](?![A-Z][a-z])\S| [+*=]))"  # Not a variable in a formula.
)
_OPTION_WORD = r"(?:(?i:options?|choices?) |[选選][项項]? ?)"
_CHOSEN = re.compile(
    rf"{_OPTION_WORD}?{_LETTERS}(?:(?:[ ,、/&和或]|and|or){{1,9}}{_OPTION_WORD}?{_LETTERS})*"
)
_NAMED_OPTION = re.compile(
    rf"{_OPTION_WORD}\(?([A-Z])(?![a-zA-Z])|\(([A-Z])\)|\*\*([A-Z])[.*)]"
    r"|(?:is |choose |pick |[是为])([A-Z])\W*$"
)
_OPTION_LINE = re.compile(r"^[ *]{0,9}\(?([A-Z])(?:[.)、．] *(.*)|\**$)", re.MULTILINE)


def grade(reply_text: str, expected: object, *, question: str = "") -> bool:
    r"""Whether the reply's final answer is the expected one, as a sweep judges it.

    The two are compared as option letters, as maths or as text. If `question` lists lettered
    options, the text of the right option counts as its letter. Nothing in the reply is run.

    >>> dsh.grade(r"So the side is $\boxed{2\frac{1}{2}}$ cm.", 2.5)
    True
    >>> dsh.grade("故选B。", "B"), dsh.grade("Answer: 3 or 5", 3)
    (True, False)
    """
    if not isinstance(reply_text, str) or expected is None or not str(expected).strip():
        raise InputError(
            "bad-value",
            tr("Grading needs the text of a reply and an expected answer."),
            tr("Call it as grade(reply.text, answer)."),
        )
    written = solution_answer(str(expected)) or str(expected).strip().replace("\r\n", "\n")
    keys = dict.fromkeys([without_lead_in(written), written])
    return any(_meets(reply_text, key, question) for key in keys)


def _meets(reply_text: str, written: str, question: str) -> bool:
    wanted = tidy(written)
    if letters := _expected_letters(wanted):
        chosen = _chosen_letters(reply_text, question, several=len(letters) > 1)
        return chosen == letters or exact(reply_text, written)
    if "\n" in wanted and "\\begin" not in wanted:
        return same_grid(written, final_answer(reply_text, _paragraphs(written)))
    return _is_whole(reply_text, wanted) or any(same(wanted, each) for each in readings(reply_text, wanted))


def exact(reply: str, expected: str) -> bool:
    """The same text, apart from case, spacing, emphasis and a closing full stop."""
    wanted = tidy(expected)
    answer = final_answer(reply, _paragraphs(expected))
    return plain(tidy(answer)) == plain(wanted) or _is_whole(reply, wanted)


def numeric(reply: str, expected: str) -> bool:
    """The same number. An expected answer that is no number is never met."""
    return as_number(expected) is not None and grade(reply, expected)


def as_number(expected: str) -> float | None:
    found = quantity(tidy(without_lead_in(expected)))
    return float(found.value) if found and abs(found.value) < 1e308 else None


def grader(choice: str | Callable[..., object]) -> Callable[[str, Task], float]:
    """A sweep's `grade=` as a function of a reply's text and its task."""
    if choice == "auto":
        return lambda reply, task: grade(reply, task.answer, question=task.text)
    function: Any = {"exact": exact, "numeric": numeric}.get(choice) if isinstance(choice, str) else choice
    if callable(function):
        try:
            signature = inspect.signature(function)
        except ValueError:  # Some built-in functions have none.
            signature = inspect.signature(exact)
        if "row" in signature.parameters and _takes(signature, "reply", "answer", row={}):
            return lambda reply, task: _score(function(reply, task.answer, row=task.row))
        # A third parameter with a default, such as a tolerance, is the function's own business.
        if _takes(signature, "reply", "answer"):
            return lambda reply, task: _score(function(reply, task.answer))
        if _takes(signature, "reply", "answer", {}):
            return lambda reply, task: _score(function(reply, task.answer, task.row))
    advice = tr("Use 'auto', 'exact', 'numeric', 'judge' or a function of the reply and the answer.")
    raise InputError("bad-value", tr("grade is {value}.", value=one_line(repr(choice), 60)), advice)


def _score(value: object) -> float:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Real) and 0 <= float(value) <= 1:
        return float(value)
    cause = tr("The grade function returned {value}.", value=one_line(repr(value), 60))
    raise InputError(
        "bad-grade", cause, tr("Return True, False or a number from 0 to 1; the replies are stored.")
    )


def _takes(signature: inspect.Signature, *arguments: object, **named: object) -> bool:
    try:
        signature.bind(*arguments, **named)
    except TypeError:
        return False
    return True


def _is_whole(reply: str, wanted: str) -> bool:
    return len(reply) < 2 * len(wanted) + 100 and plain(tidy(reply)) == plain(wanted)


def _paragraphs(expected: str) -> int:
    """How many paragraphs an answer of several lines has, and 0 for an answer of one line."""
    return len(re.split(r"\n\s*\n", expected)) if "\n" in expected else 0


def _expected_letters(wanted: str) -> set[str]:
    """The letters of an answer such as B, (b) or ACD. Letters out of order are a word."""
    if single := re.fullmatch(r"([A-Z])|\(([A-Za-z])\)|([a-d])", wanted):
        return {single[0].strip("()").upper()}
    letters = re.sub("[ ,、]", "", wanted)
    return set(letters) if re.fullmatch("A?B?C?D?E?F?G?H?", letters) else set()


def _chosen_letters(reply: str, question: str, *, several: bool) -> set[str]:
    """The options that a reply picks. A box that holds a value gives way to "so the answer is (B)"."""
    options = {letter: tidy(text) for letter, text in _OPTION_LINE.findall(question) if text}
    listed = _OPTION_LINE.findall(reply)
    marked = list(marked_answers(reply))
    for answer in marked or [closing_words(reply)]:
        answer = answer[:LONGEST_SENTENCE]
        text = tidy(answer)
        # An unmarked last line such as "D. Rome" may only end a review of every option.
        if (marked or len(listed) < 2) and (letters := _opening_letters(text, several=several)):
            return letters
        if DENIAL.search(text):
            break
        named = {"".join(groups) for groups in _NAMED_OPTION.findall(answer)}
        if letters := named or {letter for letter, option in options.items() if same(option, text)}:
            return letters
    return {listed[0][0]} if len(listed) == 1 and not marked else set()


def _opening_letters(text: str, *, several: bool) -> set[str]:
    opening = _CHOSEN.match(text.upper() if len(text) == 1 else text)
    if not opening or DENIAL.match(text[opening.end() :].lstrip(" 项項").removeprefix("is ")):
        return set()
    # In "(B) A and C", what follows the bare space is the option's own text.
    chosen = opening[0] if several else re.split(r"(?<=[A-Z][)\]]) (?=[(A-Z])", opening[0])[0]
    letters = re.sub(f"{_OPTION_WORD}|and|or", " ", chosen).upper()
    if not several and re.search("[A-Z]{2}", letters):  # An abbreviation, such as DNA.
        return set()
    return set(re.findall("[A-Z]", letters))
