"""Multiple-choice tasks: their options, however a benchmark stores them, and the letter of the right one."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from string import ascii_uppercase
from typing import Any

from ..answers.extraction import without_lead_in
from .columns import cell_text, plain_name, structure

# Each option's text under its own key, such as "A", "1" or the name of its column.
Choices = dict[str, str]
LETTERS = ascii_uppercase

_LETTERED = re.compile(r"(?:options?|choices?|opt?|选项|選項)?([a-z])(?:选项|選項)?")
_NUMBERED = re.compile(r"(?:option|choice|ending|sol|选项|選項)(\d\d?)")
_WRONG_ANSWER = re.compile(r"(?:incorrectanswer|wronganswer|distractor|错误答案)\d")
_OWN_LETTER = re.compile(r"\(?([A-Za-z])(?: ?\)|[.）:：、．])\s*")


def option_columns(names: Sequence[str]) -> list[str]:
    """Columns such as A to D, or option1 to option4, in order."""
    lettered = {found[1].upper(): name for name in names if (found := _LETTERED.fullmatch(plain_name(name)))}
    count = next(place for place, letter in enumerate(f"{LETTERS}?") if letter not in lettered)
    numbered = {int(found[1]): name for name in names if (found := _NUMBERED.fullmatch(plain_name(name)))}
    in_order = [lettered[letter] for letter in LETTERS[:count]] or [numbered[n] for n in sorted(numbered)]
    return in_order if len(in_order) > 1 else []


def wrong_answer_columns(names: Sequence[str]) -> list[str]:
    """Numbered columns of wrong answers, which some sets keep apart from the right one."""
    columns = [name for name in names if _WRONG_ANSWER.fullmatch(plain_name(name))]
    return columns if len(columns) > 1 else []


def from_cell(value: Any) -> Choices:
    """Options from a list, a mapping, ARC's `label` and `text`, or text such as "A. red B. blue"."""
    value = structure(value)
    if isinstance(value, Mapping):
        if "text" in value and "label" in value:
            keys, texts = structure(value["label"]), structure(value["text"])
            are_lists = isinstance(keys, list) and isinstance(texts, list)
            value = dict(zip(keys, texts, strict=False)) if are_lists else {}
        given = {cell_text(key): cell_text(text) for key, text in value.items() if cell_text(text)}
        return dict(sorted(given.items())) if all(len(key) == 1 for key in given) else given
    if not isinstance(value, list | tuple):
        value = _split_at_letters(cell_text(value))
    flat = [each for item in map(_unwrapped, value) for each in item]
    choices = {}
    for place, item in enumerate(flat):
        if isinstance(item, Mapping):
            key, text = item.get("label", item.get("aoVal")), item.get("text", item.get("content", item))
            choices[cell_text(key) or f"#{place}"] = cell_text(text)
        else:
            choices[f"#{place}"] = "None" if item is None else cell_text(item)
    return choices if len(choices) > 1 else {}


def _unwrapped(item: Any) -> list[Any]:
    """TAL-SCQ wraps each option in a list of its own."""
    item = item.tolist() if hasattr(item, "tolist") else item
    return item if isinstance(item, list) and item and isinstance(item[0], Mapping) else [item]


def _split_at_letters(text: str) -> list[str]:
    starts: list[int] = []
    for found in re.finditer(rf"(?<![^\s;；,，|]){_OWN_LETTER.pattern}", text):
        if found[1].upper() == LETTERS[len(starts) % len(LETTERS)]:
            starts.append(found.start())
    if len(starts) > 1 and starts[0] == 0:
        return [text[start:end].rstrip(" \n;；,，|") for start, end in pairwise([*starts, None])]
    return re.split(r"\s*[\n|]\s*", text) if text else []


def shuffled(right: str, wrong: Sequence[str], question: str) -> Choices:
    """In an order that depends on the task alone, so that a stored reply still fits it."""

    def place(option: str) -> bytes:
        return hashlib.sha256(f"{question}\n{option}".encode(errors="replace")).digest()

    return {f"#{n}": option for n, option in enumerate(sorted({right, *wrong} - {""}, key=place))}


def as_lines(choices: Choices) -> str:
    """A lettered line for each option. Options that carry these letters already do not get them twice."""
    texts = list(choices.values())
    own = [_OWN_LETTER.match(text) for text in texts]
    if all(found and found[1].upper() == letter for found, letter in zip(own, LETTERS, strict=False)):
        texts = [*map(_without_letter, texts)]
    return "\n".join(f"{letter}. {text}" for letter, text in zip(LETTERS, texts, strict=False) if text)


def _without_letter(text: str) -> str:
    return text[found.end() :] if (found := _OWN_LETTER.match(text)) else text


def letters(answer: str, choices: Choices, way: str | int) -> str | None:
    """The letters of the options that an answer names: by "key", by "text", or by an index from 0 or 1."""
    if isinstance(way, int):
        return _by_index(answer, choices, way)
    return _by_key(without_lead_in(answer), choices) if way == "key" else _by_text(answer, choices)


def _by_key(answer: str, choices: Choices) -> str | None:
    """For an answer such as "B", "(b)", "A,C", "B. blue", or one of the options' own keys."""
    keys = [plain_name(key) for key in choices]
    if plain_name(answer) in keys:
        return LETTERS[keys.index(plain_name(answer))]
    opening = None if _by_text(answer, choices) else _OWN_LETTER.match(answer)  # Not the E of "E. coli".
    bare = re.sub(r"""[\s,，、;()（）\[\]'".。]""", "", answer)
    for found in (bare.upper() if len(bare) == 1 else bare, opening[1] if opening else ""):
        if found and set(found) <= set(LETTERS[: len(choices)]) and len(set(found)) == len(found):
            return "".join(sorted(found))
    return None


def _by_text(answer: str, choices: Choices) -> str | None:
    for candidates in ([*choices.values()], [*map(_without_letter, choices.values())]):
        if answer in candidates:
            return LETTERS[candidates.index(answer)]
    return None


def _by_index(answer: str, choices: Choices, first: int) -> str | None:
    """For an answer such as 2, or [0, 2]."""
    if not re.fullmatch(r"\d\d?(?:\.0)?|\[\d\d?(?:, ?\d\d?)*\]", answer):
        return None
    places = sorted(int(number) - first for number in re.findall(r"(?<![.\d])\d+", answer))
    fit = places[0] >= 0 and places[-1] < len(choices)
    return "".join(LETTERS[place] for place in places) if fit else None
