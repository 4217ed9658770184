"""The many ways of writing one answer: its markup, its numbers and units, its lists and its maths."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

_SUPERSCRIPTS = re.compile("[⁻⁰¹²³⁴-⁹]+")
_VULGAR_FRACTIONS = re.compile("[¼-¾⅐-⅞]")
_TEXT_COMMAND = re.compile(
    r"\\(?:text(?:bf|it|rm|tt)?|math(?:rm|bf|it)|mbox|boxed|boldsymbol|underline|textcolor\{\w+\})"
    r"\s*\{((?:[^{}]|\{[^{}]*\})*)\}"
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{([,:])\}|(,)\\! *", r"\1\2"),
        (r"\\color\{\w+\}|[\U0001f300-\U0001faff✅✔\ufe0f]", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad|~", " "),
        (r"\\(?:left|right)(?![a-z])|\\displaystyle|\\!|(?<!\\)\\[()\[\]]|\\?\$|`|</?answer>|<eoa>", ""),
        (r"(?<![\w)])\*\*|\*\*(?![\w(-])", ""),  # Bold, but not Python's power.
        (r"\\[dtc]frac", r"\\frac"),
        (
            r"\\frac *(\d|\{[^{}]*\}) *(\d|\{[^{}]*\})",
            lambda m: rf"\frac{{{m[1].strip('{}')}}}{{{m[2].strip('{}')}}}",
        ),
        (r"\^ *(?:\\circ|\{ *\\circ *\})|\\degree", "°"),
        (r"_\{(?:(\w+)|\((\d+)\))\}", r"_\1\2"),
        (r"\A\((\w+)\)(?=_\d+\Z)", r"\1"),  # A numeral with its base.
        (r"\\%", "%"),
        (r"\^\{(st|nd|rd|th)\}|(?<=\\\\)\[\d+[a-z]{2}\]", r"\1"),
        (r"(?i)(?<=\d) {0,3}([ap])\.?m\b\.?", r" \1m"),
        (r"\\approx", "≈"),
        ("[−–]", "-"),
        ("([¥€£])-", r"-\1"),
        (r"[^\S\n]+", " "),
    )
]
_WRAPPING = " \n\"'“”‘’「」"

_DIGITS = r"(?:(?:[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\ \d{3})+)(?!\d)|\d+)(?:\.\d+)?|\.\d+)"
_PLACES = {"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}  # powers of ten
_SCALES = _PLACES | {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
SCALE = r"百(?![分帕])|千(?![米克瓦卡焦帕伏赫])|[万萬亿億]|thousand|[mb]illion|trillion"
_QUANTITY = re.compile(
    rf"""(?P<sign>[-+负負]|minus\ |negative\ )?\ ?[¥€£]?(?P<per_cent>百分之)?
    (?: (?:(?P<whole>\d+)(?:\ (?=\d)|\ ?(?=\\)|又))?
        (?:\\frac\{{(?P<over>-?\d+)\}}\{{(?P<under>\d+)\}}|(?P<top>{_DIGITS})\ ?/\ ?(?P<bottom>{_DIGITS}))
      | (?P<digits>{_DIGITS})
        (?:(?:e|\ ?(?:\\times|\\cdot|[×x*·])\ ?10\ ?(?:\^|\*\*)\ ?)[{{(]?(?P<power>[-+]?\d{{1,3}})[}})]?)?
    )
    (?P<scale>(?:\ ?(?:{SCALE})){{0,3}})
    (?P<rest>.*)""",
    re.VERBOSE | re.IGNORECASE,
)
# Words after a number that make it another number, or a range.
_CHANGES_VALUE = re.compile(
    r"\A (?:squared|cubed)|\b(?:or|pi|sqrt|log|ln|sin|cos|tan|factorial|hundred|dozen|half|thirds)\b"
    r"|[或多半]|以[上下]|的[平立]方"
)
# A unit is words, or a usual symbol. `3x` and `3i` are maths.
_UNIT = re.compile(
    r"(?: ?[%°]| ?[gmshlNJWVAK](?![a-zA-Z])| [^\W\d_ijxyzeπ](?![a-z^])| ?[^\W\d_π]{2}| ?[\u3400-\u9fffΩ])"
    r"(?:[^\W\d_]|[ /°·.'-]|\^\{?-?\d\}?)*"
)
_WORDS_AFTER_MATHS = re.compile(
    r"(?<=[\d})iπ])(?:°|(?:(?: [a-z]{2,}|(?<!\d) m)(?:\^\{?\d\}?)?){1,3}| ?[\u3400-\u9fff]{1,4})\Z"
)
_SAME_UNITS = {
    name: names.split()[0]
    for names in (
        "% percent pct",
        "° degree deg 度",
        "mm millimeter millimetre 毫米",
        "cm centimeter centimetre 厘米",
        "m meter metre 米",
        "km kilometer kilometre 千米 公里",
        "in inch inche",
        "ft foot feet",
        "g gram 克",
        "kg kilogram 千克 公斤",
        "l liter litre 升",
        "s sec second 秒",
        "min minute 分钟",
        "h hr hour 小时",
        "^2 square sq 平方",
        "^3 cubic 立方",
    )
    for name in names.split()
}
_ENGLISH_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_CHINESE_DIGITS = "零一二三四五六七八九"
# Before a usual measure word only, since 四川 and 一般 are no numbers.
_CHINESE_NUMERAL = re.compile(
    r"(?:\A|(?<=\A负)|(?<=分之))[零一二三四五六七八九十](?:[零一二三四五六七八九十百万亿]|千(?![米克]))*"
    r"(?=\Z|[千个個只条本张元人天次年月岁米克倍种分])"
)
TRUTH = {
    **dict.fromkeys(("true", "yes", "是", "是的", "对", "對", "正确", "正確", "√"), True),
    **dict.fromkeys(("false", "no", "否", "不是", "错", "錯", "错误", "錯誤", "×"), False),
}
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y年%m月%d日", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y")

_FUNCTIONS = r"sqrt|(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|log|ln|exp|pi"
_SYMBOLS = {
    "π": "pi",
    "×": "times",
    "·": "cdot",
    "÷": "div",
    "±": "pm",
    "∞": "infty",
    "≤": "le",
    "≥": "ge",
    "≠": "ne",
    "∪": "cup",
    "∈": "in",
}
_BRACKETED = r"\((?:[^()]|\([^()]*\))*\)"
# Names, codes and formulas of chemistry; dates, times and versions; and rows of numbers.
_NOT_MATHS = re.compile(r"[a-zA-Z]{4}|[A-Z]{2}|[a-zA-Z]\d|[\u3400-\u9fff]|\d([-/.])\d+\1\d|\d:\d|\d \d|\n")


def tidy(text: str) -> str:
    """Without Markdown, LaTeX's spacing and wrappers, full-width forms, quotes and a closing full stop."""
    # NFKC alone would turn 3² into 32, and 2½ into 21/2.
    text = _SUPERSCRIPTS.sub(lambda found: f"^{{{found[0]}}}", text)
    text = _VULGAR_FRACTIONS.sub(lambda found: rf"\frac{{{found[0]}}}", text)
    text = unicodedata.normalize("NFKC", text).replace("⁄", "}{")
    for _ in range(2):
        text = _TEXT_COMMAND.sub(r"\1", text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = text.lstrip(_WRAPPING).rstrip(_WRAPPING + ".。")
    return re.sub(r"\A(\*+|_+)([^*_]+)\1\Z", r"\2", text).rstrip(".。") or text


def plain(text: str) -> str:
    """Tidy text in the form that is compared: without case, or spaces beside punctuation."""
    if re.search(r"\d{4}", text):
        for layout in _DATE_FORMATS:
            with suppress(ValueError):
                return datetime.strptime(text, layout).date().isoformat()
    text = re.sub(r"\A(-?)\\frac\{(\w+)\}\{(\w+)\}\Z", r"\1\2/\3", text)
    # The zero of 09:30, the article of "the Alps", and the mark of H_2O.
    text = re.sub(r"\A0(?=\d:\d\d)|\Athe |(?<=[a-z])_(?=\d)", "", " ".join(text.casefold().split()))
    return re.sub(r"(?<![a-z\d]) | (?![a-z\d])", "", text)


@dataclass(frozen=True)
class Quantity:
    """A number and its unit. `slack` is the last decimal place that was written, or 0 if it is exact."""

    value: Fraction
    slack: Fraction
    unit: frozenset[str]

    def matches(self, other: "Quantity") -> bool:
        """A unit may be left out, and 25% is both 25 and 0.25."""
        if self.unit and other.unit:
            return (self.unit <= other.unit or other.unit <= self.unit) and self._is_near(other)
        share, number = (self, other) if "%" in self.unit else (other, self)
        if "%" in share.unit and number._is_near(Quantity(share.value / 100, share.slack / 100, share.unit)):
            return True
        return self._is_near(other)

    def _is_near(self, other: "Quantity") -> bool:
        """Whole numbers and fractions are exact. A decimal may be rounded, by one part in a million."""
        gap, size = abs(self.value - other.value), max(abs(self.value), abs(other.value))
        slack = max(self.slack, other.slack)
        if not slack:
            return gap == 0
        is_rounded = gap < slack and gap <= size / 10**6
        is_float_noise = gap <= size / 10**9 and gap < Fraction(1, 10**6)
        # Nobody is asked for all the digits that a program prints, so three that are rounded right will do.
        is_printed_float = 0 < min(self.slack, other.slack) <= size / 10**14
        is_shortened = is_printed_float and gap <= slack / 2 and slack <= size / 100
        return is_rounded or is_float_noise or is_shortened


def quantity(text: str) -> Quantity | None:
    """The number that tidy text is, if it is one number and perhaps a unit."""
    found = _QUANTITY.fullmatch(_in_digits(text)) if len(text) < 1000 else None
    if not found or _CHANGES_VALUE.search(found["rest"]):
        return None
    if found["rest"] and not _UNIT.fullmatch(found["rest"]):
        return None
    written = found["digits"] or found["top"] or found["over"]
    bottom = _decimal(found["bottom"] or found["under"] or "1")
    if not bottom:
        return None
    power = int(found["power"] or 0)
    power += sum(digits * found["scale"].lower().count(word) for word, digits in _SCALES.items())
    scale = Fraction(10) ** power
    value = (int(found["whole"] or 0) + _decimal(written) / bottom) * scale
    places = len(written.partition(".")[2])
    slack = scale / 10**places if places > max(power, 0) or (places and found["power"]) else Fraction(0)
    sign = 1 if found["sign"] in (None, "+") else -1
    return Quantity(sign * value, slack, _unit("%" if found["per_cent"] else found["rest"]))


def _in_digits(text: str) -> str:
    """With "three", 二十五 or 四分之三 at its start written in digits."""
    if text.lower() in _ENGLISH_NUMBERS:
        return str(_ENGLISH_NUMBERS.index(text.lower()))
    text = _CHINESE_NUMERAL.sub(_chinese_number, re.sub("^两", "二", text))
    return re.sub(r"\A(\d+)分之(\d+)", r"\2/\1", text)


def _chinese_number(numeral: re.Match[str]) -> str:
    total = digits = 0
    for character in numeral[0]:
        if character in _PLACES:
            place = 10 ** _PLACES[character]
            lower = total % place  # The 二十 of 二十万.
            total, digits = total - lower + (lower + digits or 1) * place, 0
        else:
            digits = 10 * digits + _CHINESE_DIGITS.index(character)
    return str(total + digits)


def _decimal(digits: str) -> Fraction:
    return Fraction(re.sub("[, ]", "", digits))


def _unit(text: str) -> frozenset[str]:
    names = re.findall(r"[%°]|\^-?\d|平方|立方|[^\W\d_]+", re.sub(r"[{}]|\bper\b", "", text.casefold()))
    singular = (name.removesuffix("s") if len(name) > 2 else name for name in names)
    return frozenset(_SAME_UNITS.get(name, name) for name in singular)


def without_unit(text: str) -> str:
    r"""Maths such as `2\sqrt{3} cm^2` without the words that follow it."""
    words = _WORDS_AFTER_MATHS.search(text)
    if not words or _CHANGES_VALUE.search(words[0]) or any(scale in words[0] for scale in _SCALES):
        return text
    return text[: words.start()]


def items(text: str) -> tuple[str, list[str]]:
    """The brackets round tidy text, such as "(]" or "", and its parts between the outermost commas."""
    text = re.sub(r"\\([{}])", r"\1", text) if text.startswith("\\{") and text.count("\\{") == 1 else text
    if column := re.fullmatch(r"\\begin\{[pb]matrix\}([^&]*)\\end\{[pb]matrix\}", text):
        return "()", [row.strip() for row in column[1].split("\\\\") if row.strip()]
    if text[:1] in "([{" and text[-1:] in ")]}" and (inside := _split(text[1:-1])):
        return text[:1] + text[-1:], inside
    return "", _split(text) or [text]


def _split(text: str) -> list[str] | None:
    """None where the brackets do not pair up."""
    parts, start, depth = [], 0, 0
    for mark in re.finditer(r"[(\[{]|[)\]}]|,? (?:and|or) |[,;、和或\n]", text):
        if mark[0] in "([{":
            depth += 1
        elif mark[0] in ")]}":
            depth -= 1
        elif depth == 0:
            parts.append(text[start : mark.start()])
            start = mark.end()
        if depth < 0:
            return None
    return [part.strip(_WRAPPING) for part in (*parts, text[start:]) if part.strip()]


def lines(text: str) -> list[str]:
    """The rows of a grid, whether it is written in lines, as a LaTeX matrix or as a list of lists."""
    text = re.sub(r"\\begin\{array\}\{\w*\}|\\(?:begin|end)\{\w+\}", "", text)
    text = re.sub(r"\\\\|(?<=\]), *(?=\[)", "\n", text).replace("&", " ")
    return [row for line in text.split("\n") if (row := tidy(line))]


def _repeating_decimal(found: re.Match[str]) -> str:
    whole, fixed, period = found.groups()
    over = int(whole + fixed + period) - int(whole + fixed or 0)
    return rf"\frac{{{over}}}{{{'9' * len(period)}{'0' * len(fixed)}}}"


def latex(text: str) -> str | None:
    """Tidy text as LaTeX for math-verify, or None if it is not maths, where "east" would equal "seat"."""
    text = re.sub(r"\s+", " ", text) if "\\begin" in text else text
    text = re.sub(r"(?<![\\a-z])sqrt|√|根号", r"\\sqrt", text)
    text = text.replace("**", "^").replace("<=", "≤").replace(">=", "≥")
    text = re.sub(rf"(?<![\\a-z])({_FUNCTIONS})(?![a-z])", r"\\\1", text)
    text = re.sub("|".join(_SYMBOLS), lambda symbol: f"\\{_SYMBOLS[symbol[0]]} ", text)
    text = re.sub(rf"(\^|\\sqrt) ?(-?\d+(?:\.\d+)?|{_BRACKETED})", r"\1{\2}", text)
    text = re.sub(r" or |或", ",", text)
    text = re.sub(r"(?<=\d)i\b", " i", text)  # math-verify takes the i of 2i for a real number.
    text = re.sub(r"(?<=\{)\d{1,3}(?:,\d{3})+(?=\})", lambda number: number[0].replace(",", ""), text)
    text = re.sub(r"(?<!\d)(\d{0,20})\.(\d{0,20})\\overline\{(\d{1,20})\}", _repeating_decimal, text)
    text = re.sub(r"\\log_(\w+) ", r"\\log_{\1} ", text)
    words = re.sub(r"\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+", "#", text)
    has_maths = re.search(r"[\d#+^=/<>*]|(?<![a-z]{2})-(?![a-z]{2})", words)
    if len(text) > 1000 or _NOT_MATHS.search(words) or not has_maths:
        return None
    # math-verify rounds decimals to six places, at which all small numbers are equal.
    return re.sub(r"(\d*)\.(\d+)", lambda m: rf"(\frac{{{int(m[1] + m[2])}}}{{{10 ** len(m[2])}}})", text)
