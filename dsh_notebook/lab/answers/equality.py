"""Whether two answers are the same, however each is written."""

import re

from ...errors import InputError
from ...text.language import tr
from .maths import equal_maths
from .notation import TRUTH, items, latex, lines, plain, quantity, without_unit

_MOST_UNORDERED = 3


def same(wanted: str, answer: str) -> bool:
    """Whether two tidy answers are the same text, truth value, number, list or maths."""
    if not answer:
        return False
    if plain(wanted) == plain(answer):
        return True
    if plain(wanted) in TRUTH:
        return TRUTH[plain(wanted)] == TRUTH.get(plain(answer))
    first, second = quantity(wanted), quantity(answer)
    if first and second:
        return first.matches(second)
    is_single = len(items(answer)[1]) == 1
    if "≈" in answer and is_single:
        return any(same(wanted, side.strip()) for side in answer.split("≈")[-2:])
    if "=" not in wanted and re.search(r"(?<![<>!])=", answer) and is_single:
        return same(wanted, answer.rpartition("=")[2].strip())
    if "=" not in answer and (assigned := re.fullmatch(r"[a-zA-Z] ?= ?([^=]+)", wanted)):
        return same(assigned[1], answer)
    if (verdict := _same_list(wanted, answer)) is not None:
        return verdict
    if re.fullmatch(r"\w+_\d+", wanted):  # A numeral with its base, which math-verify would ignore.
        return plain(answer) == plain(wanted).partition("_")[0]
    return _same_maths(wanted, answer)


def _same_list(wanted: str, answer: str) -> bool | None:
    """Compare lists item by item, or return None where they are not lists, or are sets built with ±."""
    if re.search(r"\\(?:pm|mp|cup|in|leq?|geq?)(?![a-z])|[±∪∈<>≤≥&]", wanted + answer):
        return None
    (brackets, expected), (given_brackets, given) = _parts(wanted), _parts(answer)
    if len(expected) < 2 and len(given) < 2:
        inside = (expected, given) != ([wanted], [answer]) and len(expected) == len(given) == 1
        return same(expected[0], given[0]) if inside and len(wanted + answer) < 200 else None
    if len(expected) == 1 and not given_brackets and len(given) <= _MOST_UNORDERED:
        return all(same(wanted, each) for each in given)  # "1/2 or 0.5" is one answer, written twice.
    if len(expected) != len(given) or (brackets and given_brackets and brackets != given_brackets):
        return False
    # A few bare values are the roots of an equation, in any order. More of them are a sequence.
    roots = not brackets and len(expected) <= _MOST_UNORDERED and re.search(r"\d.*,|or|and|或", wanted)
    if brackets != "{}" and not roots:
        if not given_brackets and all(re.match(r"[xyz] ?=", each) for each in given):
            given.sort()  # A point's coordinates may be named in any order.
        return all(map(same, expected, given))
    for item in expected:
        match = next((each for each in given if plain(each) == plain(item)), None)
        match = match or next((each for each in given[:20] if same(item, each)), None)
        if match is None:
            return False
        given.remove(match)
    return True


def _parts(text: str) -> tuple[str, list[str]]:
    if quantity(text):
        return "", [text]
    brackets, parts = items(text)
    if len(parts) == 1 and re.fullmatch(r"-?[\d.]+(?: -?[\d.]+)+", parts[0]):
        return brackets, parts[0].split()
    return brackets, parts


def _same_maths(wanted: str, answer: str) -> bool:
    expected, given = latex(without_unit(wanted)), latex(without_unit(answer))
    if expected is None or given is None:
        return False
    try:
        return expected == given or equal_maths(expected, given)
    except (ImportError, OSError):
        raise InputError(
            "missing-package",
            tr("Comparing maths needs the math-verify package, which did not start."),
            tr("Run `pip install math-verify antlr4-python3-runtime==4.13.2`, or grade with grade='exact'."),
        ) from None


def same_grid(expected: str, answer: str) -> bool:
    """Whether two answers of several lines hold the same cells in the same rows."""

    def cells(grid: str) -> list[list[str]]:
        rows = (re.findall(r"[^\s,\[\]]+", row.casefold()) for row in lines(grid))
        return [row for row in rows if row]

    return cells(answer) == cells(expected)
