"""A number as Excel shows it under a format code, such as `0.0%`, `000000` or `yyyy"年"m"月"`."""

import datetime
import operator
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

from .content import Formatted

# A file gives only the numbers of built-in formats. openpyxl lacks those for Chinese, and misspells 44.
BUILT_IN = {
    **dict.fromkeys((27, 36, 50, 52, 57), "yyyy年m月"),
    **dict.fromkeys((28, 29, 51, 53, 54, 58), "m月d日"),
    30: "m-d-yy",
    31: "yyyy年m月d日",
    32: "h时mm分",
    33: "h时mm分ss秒",
    **dict.fromkeys((34, 55), "上午/下午h时mm分"),
    **dict.fromkeys((35, 56), "上午/下午h时mm分ss秒"),
    44: '"$"#,##0.00',
}
_TOKEN = re.compile(
    r'"[^"]*"|[\\_*!].|\[[^]]*]|General|G/通用格式|上午/下午|AM/PM|E[+-]0+|([a-z])\1*|.', re.I
)
_DATE_PART = re.compile(r"y+|m+|d+|h+|s+|aaa+|\[(?:h+|m+|s+)]", re.I)
_CONDITION = re.compile(r"\[([<>=]+)(-?[\d.]+)]")
_COMPARE = dict(zip(("<", "<=", "=", "<>", ">=", ">"), ("lt", "le", "eq", "ne", "ge", "gt"), strict=True))
_DIGITS = ("0", "#", "?")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


def as_shown(number: float, code: str, epoch: datetime.datetime) -> Any:
    """A plain number for the format General, and otherwise `Formatted` text."""
    # Excel keeps a 17th digit that it never shows.
    number = int(number) if number.is_integer() and abs(number) < 1e15 else float(f"{number:.15g}")
    if code in ("General", "@"):
        return number
    sections, units = _parsed(code)
    try:
        if units:
            text, value = _date(number, sections[0], units, epoch)
        else:
            text, value = _number(number, sections[:3]), number
    except (ArithmeticError, ValueError):  # Such as a date after the year 9999, for which Excel shows ####.
        return number
    return number if text == str(number) else Formatted.of(text, value, code)


def text_as_shown(text: str, code: str) -> str:
    """A format's fourth section is for text, so `;;;` hides it. So is a lone section with an @."""
    tokens = (sections := _parsed(code)[0])[-1]
    if len(sections) < 4 and "@" not in tokens:
        return text
    return "".join(text if token == "@" else _literal(token) for token in tokens)


@lru_cache(maxsize=1024)
def _parsed(code: str) -> tuple[list[list[str]], set[str]]:
    """Its sections, and the letters of a date's parts, with "[" for a duration and "a" for Chinese."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.finditer(code):
        if token[0] == ";":
            sections.append([])
        else:
            sections[-1].append(token[0])
    units = {token[0].lower() for token in sections[0] if _DATE_PART.fullmatch(token)}
    return sections, units | {"a"} if units and re.search("[年月日时時分秒]", code) else units


@lru_cache(maxsize=1024)
def _literal(token: str) -> str:
    """Padding, colours and conditions show nothing, and `[$¥-804]` shows its currency."""
    if token.startswith("["):
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return "" if token[0] in "_*" else token[1:] if token[0] in "\\!" else token.strip('"')


def _date(serial: float, tokens: list[str], units: set[str], epoch: datetime.datetime) -> tuple[str, Any]:
    """2024-01-05 and 09:30, so that nobody need guess which is the month, unless the format is Chinese."""
    places = tokens.count("0")  # Of a second, as in mm:ss.00.
    span = datetime.timedelta(seconds=round(serial * 86_400, places))
    seconds = f":{abs(span.total_seconds()) % 60:0{2 + places + bool(places)}.{places}f}".removesuffix(":00")
    if "[" in units:
        hours, minutes = divmod(int(abs(span.total_seconds())) // 60, 60)
        return f"{'-' * (serial < 0)}{hours}:{minutes:02}{seconds}", span
    # Excel counts a 29 February 1900.
    moment = epoch + span + datetime.timedelta(days=epoch.year < 1900 and serial < 60)
    if "a" in units and "e" not in map(str.lower, tokens):  # That is the year of an era.
        return _in_chinese(moment, tokens, units), moment
    day = "" if units & {"h", "s"} and not units & {"y", "d"} else moment.date().isoformat()
    clock = f"{moment:%H:%M}{seconds}" if units & {"h", "s"} else ""
    if day and "d" not in units:
        day = day[:7] if "m" in units else day[:4]
    return f"{day} {clock}".removesuffix(" 00:00" if day else "").strip(), moment


def _in_chinese(moment: datetime.datetime, tokens: list[str], units: set[str]) -> str:
    weekday = "一二三四五六日"[moment.weekday()]
    half = "上午" if moment.hour < 12 else "下午"
    words = {"aaaa": f"星期{weekday}", "aaa": weekday, "上午/下午": half, "am/pm": half}
    hour = moment.hour % 12 or 12 if {"上午/下午", "AM/PM"} & set(tokens) else moment.hour
    numbers = {"y": moment.year, "m": moment.month, "d": moment.day, "h": hour, "s": moment.second}
    text = ""
    for token in tokens:
        unit = token[0].lower()
        if unit == "h" or ("s" in units and "d" not in units):
            numbers["m"] = moment.minute
        if unit in numbers:
            text += f"{numbers[unit]:0{len(token[:2])}}"
        else:
            text += words.get(token.lower(), _literal(token))
    return text


def _number(number: float, sections: list[list[str]]) -> str:
    tokens = sections[0]
    if conditions := [found for section in sections if (found := _CONDITION.search("".join(section)))]:
        met = [getattr(operator, _COMPARE.get(each[1], "eq"))(number, float(each[2])) for each in conditions]
        tokens = sections[min([*met, True].index(True), len(sections) - 1)]
    elif number <= 0 and len(sections) > (place := 1 if number else 2):
        tokens = sections[place]
    text = _digits(abs(number), tokens).strip()
    # Accountants show a negative number in red or in brackets, and 0 as a dash. Neither reads so as text.
    if number < 0 and re.search("[1-9]", text) and not re.match(r"\D*[-−]", text):
        return "-" + re.sub(r"\((.*)\)|-$", r"\1", text)
    return text.replace("-", "0") if number == 0 and re.fullmatch(r"\W*-\W*", text) else text


def _digits(number: float, tokens: list[str]) -> str:
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    shown = [
        str(number) if token.lower() in ("general", "g/通用格式", "@") else _literal(token)
        for token in tokens
    ]
    if not places:
        return "".join(shown)
    first, last = places[0], places[-1]
    point = tokens.index(".") if "." in tokens else last + 1
    whole_places, decimal_places = [at for at in places if at < point], [at for at in places if at > point]
    if fraction := re.search(r"( ?)[#?0]+/([\d#?]+)", "".join(tokens).replace("\\", "")):
        last = max(at for at, token in enumerate(tokens) if token in _DIGITS or token.isdigit())
        shown[first : last + 1] = [_fraction(number, bool(fraction[1]), fraction[2])]
        return "".join(shown)
    for at, token in enumerate(tokens):
        if token.upper().startswith(("E+", "E-")):
            return "".join([*shown[:first], f"{number:.{len(decimal_places)}E}", *shown[at + 1 :]])
    commas = [index for index, token in enumerate(tokens) if token == ","]
    scaled = Decimal(str(number)).scaleb(2 * tokens.count("%") - 3 * sum(at > last for at in commas))
    rounded = _EXACT.quantize(scaled, Decimal(1).scaleb(-len(decimal_places)))
    integer, _, decimals = f"{rounded:f}".partition(".")
    integer, decimals = integer.lstrip("0"), decimals.rstrip("0")
    for at in commas:
        shown[at] = ""
    for rank, at in enumerate(decimal_places):
        shown[at] = decimals[rank : rank + 1] or tokens[at].strip("#?")
    if any(first < at < last for at in commas):
        integer = f"{int(integer):,}" if integer else ""
    # Filled from the right, so that words may stand between digits. The first place takes all that is left.
    for at in reversed(whole_places or [point]):
        taken = integer if at <= first else integer[-1:]
        integer = integer.removesuffix(taken)
        shown[at] = f"{taken}." if at == point else taken or tokens[at].strip("#?")
    return "".join(shown)


def _fraction(number: float, is_mixed: bool, below: str) -> str:
    whole = int(number) if is_mixed else 0
    if below.strip("#?0") and below.isdigit():  # Such as eighths.
        return f"{whole or ''} {round((number - whole) * int(below))}/{below}".strip()
    part = Fraction(number).limit_denominator(10 ** len(below) - 1) - whole
    return f"{whole + 1}" if part == 1 else f"{whole or ''} {part or ''}".strip() or "0"
