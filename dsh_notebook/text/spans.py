"""Finding what is not prose: code, maths, URLs and paths, and separately quotations.

A small scanner and not a Markdown parser, because it runs on every paragraph of a stream and must also
see what Markdown does not mark. It stays linear on hostile text: a search for a closing delimiter stops
at the next opening one, and a token is tried only from its first character.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple


class Span(NamedTuple):
    """`text[start:end]` is of this `kind`: "code", "maths", "url", "path" or "quotation"."""

    start: int
    end: int
    kind: str


# Models also open a fence at the end of a sentence; missing that would turn its closer into an opener.
FENCE_OPENER = (
    r"(?:^[ \t>]*+(?:[-*+] +|\d+[.)] +)?|(?<=[:：]) ?|(?<= )(?=```\w+\r?$))"
    r"(?P<fence>`{3,}+(?=[^`\n]*+$)|(?<!~)~{3,}+(?=[^~\n]*+$))[^\n]*+"
)
MATHS_OPENER = (
    r"(?<!\\)(?P<opener>\$\$|\\[\[(]"
    r"|\\begin\{(?:equation|eqnarray|multline|align|aligned|gather|cases|array|[pbv]?matrix)\*?\})"
)
_MATHS_CLOSERS = {"$$": "$$", r"\[": r"\]", r"\(": r"\)"}
_PROSE_RESUMES = r"\n[ \t\r]*+\n(?:[^\x00-\x7f]|[A-Za-z']{2,},? [a-z]{2,} )"

_EXTENSION = (
    r"\.(?:py|ipynb|[ct]sv|txt|md|jsonl?|ya?ml|toml|xlsx?|docx?|pdf|png|jpg|svg|html|xml|log|[jt]sx?|rs|go"
    r"|cpp|java|sh|sql|db|parquet|zip|gz)(?![A-Za-z0-9])"
)
_CODE = (
    r"(?<!`)(?P<ticks>`{1,9}+)(?!`)"
    r"(?:[^`\n]++|\n(?![ \t\r]*+(?:\n|```))|(?!(?P=ticks)(?!`))`++)++(?P=ticks)"
)
# An escaped dollar, or one inside \text{}, does not end a formula.
_TEX = r"(?:\\text[a-z]{0,2}\{[^{}`\n]{0,200}+\}|\\[^`\n]|[^$`\n])++"
_SYMBOLS = r"(?:[a-z]{3,}(?=\()|(?![a-z]{3}|(?:or|to|is|of|ls|cd) )[!-#%-_a-~Α-ω ])++"
# Pandoc's rule, which leaves "$5 and $6" alone. A padded formula must hold an operator, or no word.
DOLLAR_MATHS = (
    rf"(?<!\\)\$(?:(?![\s$]){_TEX}(?<!\s)| (?=[^$\n]*?[\\=^_+<>]){_TEX}(?<= )"
    rf"|(?<![\d$]\$)(?<!\d \$)(?= *+[^\s$])(?!\d)(?:{_SYMBOLS}|(?=[^$\n]*?\\[a-z]){_TEX})"
    r"(?!\$[A-Za-z_{(]))\$(?!\d)"
    rf"|(?<!\\)\$(?=\\[A-Za-z]){_TEX}(?<!\s)\$"  # 3$\times$4
)
# Chinese follows a URL with no space, so it belongs to the URL only straight after a separator.
_URL = (
    r"(?<![A-Za-z])(?:[a-z]{2,9}://|www\.)"
    r"(?:[!#-'*-;=?-_a-~]|\([^\s()]*+\)|(?<=[/=#_])[^\W!-~]\w*+)+(?<![.,;:!?'*])"
    r"|(?<=\]\()[^\s()\[]++(?=\))"
)
# From a root, through folders, to a name. Chinese after an extension is the sentence carrying on.
_PATH = (
    r"(?<![A-Za-z0-9_./\\~)}-])(?:[A-Za-z]:[\\/]|~/|\.\.?[\\/]|(?<!\w)/(?=[^\W\d])|/(?=[a-z]++/))"
    r"(?:(?:[\w@-]|\.(?![A-Za-z]++[^ -~]))++[\\/]++)*+"
    r"(?:[\w-]*+(?:\.[A-Za-z0-9_-]++)+|[A-Za-z0-9_-]++|\w*)"
)
# With no root, a name with Chinese in it can be told from the sentence only after a space or a quote.
_FILE_NAME = (
    r"""(?<![^\s"'“「])(?!\w*+/(?:home|tmp|usr|var|etc|opt|mnt|Users)/)"""
    rf"[\w/\\-]{{1,40}}+(?<![A-Za-z]){_EXTENSION}"
)
# A line of code that nobody fenced, up to its comment.
_STATEMENT = (
    r"^[ \t]*+(?:>>> |(?:def|class|fn) \w+[(:]|from [\w.]+ import |import [\w.]+(?: as \w+)?\r?$"
    r"|(?:for|while|if|elif|else|try|except|with)\b(?=[ -~]*:\r?\n[ \t]++[a-z_]))[^#\n]*+"
    r"|^(?: {4}|\t)[ \t]*+"
    r"(?:[a-z_][\w.]*+[\[(]|[\w.]++ [-+*/]?= |(?:return|raise|yield|break|pass)\b)[^#\n]*+"
)
# A run of ASCII that is more than a word, with its string literals. `_TOKEN_KIND` says what it is.
_TOKEN = (
    r"(?<![A-Za-z0-9])\({0,3}+[A-Za-z0-9_\\](?![A-Za-z]*+[,.:?]?(?![!-~]))"
    r"""(?:(?<=[\[(=,])(?:"[^"\n]{0,80}+(?:"|\Z)|'[^'\n]{0,80}+(?:'|\Z))|(?<=\[)\w++(?=\])"""
    r"|(?<=text)\{[^{}\n]*+\}|(?!\\[\[(]|\]\(|[a-z]{2,9}://)[!#%-_a-~°-·×Α-ω∀-⋿])*+"
)
_NOT_PROSE = re.compile(
    # The first test passes over a Chinese character without trying every alternative on it.
    rf"""(?:(?=[\t -~])|(?<![^\s"'“「]))(?:{FENCE_OPENER}|{MATHS_OPENER}|(?P<code>{_STATEMENT}|{_CODE})"""
    rf"|(?P<maths>{DOLLAR_MATHS})|(?P<url>{_URL})|(?P<path>{_PATH}|{_FILE_NAME})|(?P<token>{_TOKEN}))",
    re.MULTILINE,
)
_TOKEN_KIND = re.compile(
    rf"(?P<path>{_EXTENSION}|[A-Za-z]{{2}}/[\w.-]++/\w)|(?P<maths>[=^]|\\[A-Za-z])"
    r"|(?P<code>[A-Za-z0-9]_+[A-Za-z0-9{]|[A-Za-z_][(\[](?!s\))|\w::\w|(?<=[a-z]{2})\.[a-z]{2})"
)
_MARKED_CODE = re.compile(rf"{FENCE_OPENER}|{_CODE}", re.MULTILINE)
# Looser than `_STATEMENT`, which must never take a line of reasoning such as "x = 1, so..." for code.
_CODE_LINE = re.compile(
    rf"{_STATEMENT}|\s*[a-z_][a-z0-9_.]*(?: = |\(.*\)\s*$)|.*(?:\{{|\);)\s*$"
    r"|\s+(?:#|//|return\b|(?:if|for|while|with|elif|else|try|except)\b.*:\s*$)"
)
_STILL_OPEN = re.compile(r"`|\$(?![\d ])")

_QUOTATION = re.compile(
    r'"[^"\n]*+"|“[^“”\n]*+”|‘[^‘’\n]*+’|「[^「」\n]*+」|『[^『』\n]*+』|《[^《》\n]*+》'
    r"|'(?<![A-Za-z0-9)]')[^'\n]*+'(?![A-Za-z])|^ {0,3}> .*",
    re.MULTILINE,
)


def protected_spans(text: str, *, partial: bool = False) -> Iterator[Span]:
    """The code, maths, URLs and paths in `text`, in order and without overlap.

    With `partial`, more text is to come, so whatever is still open at the end counts as well.
    """
    last_line = text.rfind("\n") + 1 if partial else len(text)
    position = 0
    while True:
        found = _NOT_PROSE.search(text, position)
        if opener := _STILL_OPEN.search(
            text, max(position, last_line), found.start() if found else len(text)
        ):
            yield Span(opener.start(), len(text), "code" if opener[0] == "`" else "maths")
            return
        if not found:
            return
        position = found.end()
        if span := _span_at(found, partial):
            yield span
            position = max(position, span.end)


def mask_code(text: str, mark: str) -> str:
    """`text` with `mark` for each fenced block and `span`. Much quicker than `protected_spans`."""
    if "`" not in text and "~~~" not in text:
        return text
    parts: list[str] = []
    position = 0
    while found := _MARKED_CODE.search(text, position):
        start, end = found.span()
        if found["fence"]:
            start, end, _ = _fenced_block(found)
        is_maths = not found["fence"] and ("<" in found[0] or "^" in found[0])  # as in `n <= 10^5`
        parts += text[position:start], found[0] if is_maths else mark
        position = end
    return "".join(parts) + text[position:]


def is_code_line(line: str) -> bool:
    """Whether a line that nobody fenced looks like code."""
    return _CODE_LINE.match(line) is not None


def quotations(text: str) -> Iterator[Span]:
    """The quoted passages in `text`, with their marks. Blank the code first: it has quotes of its own."""
    return (Span(*found.span(), "quotation") for found in _QUOTATION.finditer(text))


def blank(text: str, spans: Iterable[Span], filler: str = " ") -> str:
    """`text` with every character of `spans` replaced by `filler`, so that offsets stay as they were."""
    return replaced(text, [span[:2] for span in spans], lambda found: filler * len(found))


def replaced(text: str, spans: Iterable[tuple[int, int]], new: Callable[[str], str]) -> str:
    """`text` with `new(part)` for each part that `spans` marks. They are in order, and do not overlap."""
    parts: list[str] = []
    position = 0
    for start, end in spans:
        parts += text[position:start], new(text[start:end])
        position = end
    return "".join(parts) + text[position:]


def joined(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The spans in order, with those that touch or overlap made one."""
    result: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            start, earlier_end = result.pop()
            end = max(end, earlier_end)
        result.append((start, end))
    return result


def fence_closer(opener: re.Match[str]) -> re.Pattern[str]:
    """What closes the fence that `FENCE_OPENER` matched: a line break and a line, but not its end."""
    mark, length = opener["fence"][0], len(opener["fence"])
    indent = opener.start("fence") - opener.start() + 3
    # The upper limits let a stream release a line that has grown too long to be the closer.
    return re.compile(rf"\n[ \t>]{{0,{indent}}}{mark}{{{length},{length + 80}}}[ \t\r]{{0,80}}(?=\n|\Z)")


def maths_end(opener: re.Match[str], *, partial: bool) -> int | None:
    """Where the formula that `MATHS_OPENER` matched ends, or None if it turns out to be a stray mark."""
    mark, text = opener["opener"], opener.string
    closer, stops = _maths_stops(mark)
    if stop := stops.search(text, opener.end()):
        body = text[opener.end() : stop.start()]
        # Markdown escapes brackets the same way, so a bare Chinese word between them is no formula.
        escaped = mark == r"\[" and body.isalpha() and not body.isascii()
        return stop.end() if stop[0] == closer and not escaped else None
    return len(text) if partial else None


@cache
def _maths_stops(mark: str) -> tuple[str, re.Pattern[str]]:
    """The closer of `mark`, and a pattern for it and for whatever shows that `mark` opened nothing."""
    closer, again = _MATHS_CLOSERS.get(mark) or mark.replace("begin", "end"), re.escape(mark)
    return closer, re.compile(rf"{re.escape(closer)}|{again}(?<!\\{again})|`|{_PROSE_RESUMES}")


def _span_at(found: re.Match[str], partial: bool) -> Span | None:
    start, end = found.span()
    match found.lastgroup:
        case "fence":
            return _fenced_block(found)
        case "opener":
            closed_at = maths_end(found, partial=partial)
            return Span(start, closed_at, "maths") if closed_at else None
        case "token":
            return _token_span(found[0], start)
        case kind:
            return Span(start, end, str(kind))


def _fenced_block(opener: re.Match[str]) -> Span:
    closer = fence_closer(opener).search(opener.string, opener.end())
    return Span(opener.start("fence"), closer.end() if closer else len(opener.string), "code")


def _token_span(run: str, start: int) -> Span | None:
    """An identifier, a bare formula or a relative path, less the punctuation of the sentence around it."""
    token = run.rstrip(".,;:?!*'")
    unclosed = token.count("(") - token.count(")")
    if unclosed < 0:
        token = token.removesuffix(")").rstrip(".,;:?!")
    elif unclosed and token[0] == "(":
        token, start = token[1:], start + 1
    elif unclosed and not run.endswith(",") and token.rpartition("(")[2].isalpha():
        token = token.rpartition("(")[0]  # P(open door): the bracket holds prose.
    sign = _TOKEN_KIND.search(token)
    return sign and Span(start, start + len(token), str(sign.lastgroup))
