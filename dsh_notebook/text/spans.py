"""Finding what is not prose: code, maths, URLs and paths, and separately quotations.

A small scanner and not a Markdown parser, because it runs on every paragraph of a stream and must also
see what Markdown does not mark. It stays linear on hostile text: a search for a closing delimiter stops
at the next opening one, and a token is tried only from its first character.
"""

import re
from collections.abc import Iterable, Iterator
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
MATHS_OPENER = r"(?<!\\)(?P<opener>\$\$|\\[\[(]|\\begin\{(?:equation|align|aligned|gather|cases|array|[pbv]?matrix)\*?\})"
_MATHS_CLOSERS = {"$$": "$$", r"\[": r"\]", r"\(": r"\)"}
_PROSE_RESUMES = r"\n[ \t\r]*+\n(?:[^\x00-\x7f]|[A-Za-z']{2,},? [a-z]{2,} )"

_EXTENSION = (
    r"\.(?:py|ipynb|[ct]sv|txt|md|jsonl?|ya?ml|toml|xlsx?|docx?|pdf|png|jpg|svg|html|xml|log|[jt]sx?|rs|go"
    r"|cpp|java|sh|sql|db|parquet|zip|gz)(?![A-Za-z0-9])"
)
_URL_CHARACTERS = r"[!#-;=?-_a-~]"
_INLINE = {
    "code": r"(?<!`)(?P<ticks>`{1,3}+)(?!`)[^\n]+?(?<!`)(?P=ticks)(?!`)",
    # Pandoc's rule, which leaves "$5 and $6" alone; a padded formula must hold an operator.
    "maths": r"(?<!\\)\$(?:[^\s$][^$`\n]*+(?<!\s)| (?=[^$\n]*?[\\=^_+<>])[^$`\n]*+(?<= ))\$(?!\d)",
    # Chinese follows a URL with no space, so it belongs to the URL only straight after a separator.
    "url": rf"(?<![A-Za-z])(?:[a-z]{{2,9}}://|www\.)(?:{_URL_CHARACTERS}|(?<=[/=#_])\w+)+(?<![.,;:!?)'*])"
    r"|(?<=\]\()[^\s()\[]++(?=\))",
    "path": r"(?<![A-Za-z0-9_./\\~)}-])(?:[A-Za-z]:[\\/]|~/|\.\.?[\\/]|(?<!\w)/(?=[^\W\d])|/(?=[a-z]++/))"
    r"(?:[\w.@-]++[\\/]++)*+(?:[\w.-]+\.[A-Za-z0-9]++|[A-Za-z0-9_.-]*[A-Za-z0-9_]|\w*)",
}
# A run of printable ASCII, with any string literal it holds; `_token_kind` says whether it is prose.
_TOKEN = (
    r"(?P<token>(?<![A-Za-z0-9])[A-Za-z0-9\\](?![A-Za-z]*+[,.:?]?(?:[^!-~]|\Z))"
    r"""(?:(?<=[\[(=,])(?:"[^"\n]{0,80}"|'[^'\n]{0,80}')|(?<=[\[(])[^\W\d]++(?=\])|\\text\{[^{}\n]*+\}"""
    r"|(?!\\[\[(]|\]\(|[a-z]{2,9}://)[!#%-_a-~])*+)"
)
# A name with Chinese in it can be told from the sentence only when a space or a quote comes before it.
_FILE_NAME = rf"""(?P<file>(?<![^\s"'“「])[\w/\\-]{{1,40}}(?<![A-Za-z]){_EXTENSION})"""
_STATEMENT = (
    r"^(?P<statement>[ \t]*+(?:>>> |(?:def|class|fn) \w+[(:]|from [\w.]+ import |import [\w.]+(?: as \w+)?\r?$"
    r"|(?:for|while|if|elif|else|try|except|with)\b(?=[ -~]*:\r?\n(?:  |\t)[ \t]*+[a-z_]))[^#\n]*+"
    r"|(?: {4}|\t)[ \t]*+(?:[a-z_][\w.]*+(?:[\[(]| [-+*/]?= )|(?:return|raise|yield|break|pass)\b)[^#\n]*+)"
)
_NOT_PROSE = re.compile(
    "|".join(
        [FENCE_OPENER, MATHS_OPENER, _STATEMENT, *(f"(?P<{k}>{v})" for k, v in _INLINE.items())]
        + [_FILE_NAME, _TOKEN]
    ),
    re.MULTILINE,
)
_TOKEN_KIND = re.compile(
    rf"(?P<path>{_EXTENSION}|[A-Za-z]{{2}}/[\w.-]++/\w)|(?P<maths>[=^]|\\[A-Za-z])"
    r"|(?P<code>[A-Za-z0-9]_+[A-Za-z0-9{]|[A-Za-z_][(\[](?!s\))|\w::\w|[a-z]{2}\.[a-z]{2})"
)
_STILL_OPEN = re.compile(r"""`|\$(?![\d ])|\w[\[(]["']""")

_QUOTATION = re.compile(
    r'"[^"\n]*+"|“[^“”\n]*+”|‘[^‘’\n]*+’|「[^「」\n]*+」|『[^『』\n]*+』|《[^《》\n]*+》'
    r"|'(?<![A-Za-z0-9)]')[^'\n]*+'(?![A-Za-z])|^ {0,3}> .*",
    re.MULTILINE,
)


def protected_spans(text: str, *, partial: bool = False) -> Iterator[Span]:
    """The code, maths, URLs and paths in `text`, in order and without overlap.

    With `partial`, more text is to come, so whatever is still open at the end counts as well.
    """
    last_line = text.rfind("\n") + 1
    position = 0
    while True:
        found = _NOT_PROSE.search(text, position)
        span = found and _span_at(found, partial)
        if partial and (
            opener := _STILL_OPEN.search(
                text, max(position, last_line), span.start if span else found.end() if found else len(text)
            )
        ):
            yield Span(opener.start(), len(text), "code")
            return
        if not found:
            return
        if span:
            yield span
        position = max(found.end(), span.end if span else 0)


def quotations(text: str) -> Iterator[Span]:
    """The quoted passages in `text`, with their marks. Blank the code first: it has quotes of its own."""
    return (Span(*found.span(), "quotation") for found in _QUOTATION.finditer(text))


def blank(text: str, spans: Iterable[Span], filler: str = " ") -> str:
    """`text` with every character of `spans` replaced by `filler`, so that offsets stay as they were."""
    parts, position = [], 0
    for start, end, _ in spans:
        parts += text[position:start], filler * (end - start)
        position = end
    return "".join(parts) + text[position:]


def fence_closer(opener: re.Match[str]) -> re.Pattern[str]:
    """What closes the fence that `FENCE_OPENER` matched: a line break and a line, but not its end."""
    fence = opener["fence"]
    indent = opener.start("fence") - opener.start() + 3
    return re.compile(rf"\n[ \t>]{{0,{indent}}}{fence[0]}{{{len(fence)},}}+[ \t\r]*+(?=\n|\Z)")


def maths_end(opener: re.Match[str], *, partial: bool) -> int | None:
    """Where the formula that `MATHS_OPENER` matched ends, or None if it turns out to be a stray mark."""
    mark, text = opener["opener"], opener.string
    closer = _MATHS_CLOSERS.get(mark) or mark.replace("begin", "end")
    stops = re.compile(rf"{re.escape(closer)}|(?<!\\){re.escape(mark)}|`|{_PROSE_RESUMES}")
    if stop := stops.search(text, opener.end()):
        return stop.end() if stop[0] == closer else None
    return len(text) if partial else None


def _span_at(found: re.Match[str], partial: bool) -> Span | None:
    text, (start, end) = found.string, found.span()
    match found.lastgroup:
        case "fence":
            closer = fence_closer(found).search(text, end)
            return Span(found.start("fence"), closer.end() if closer else len(text), "code")
        case "opener":
            closed_at = maths_end(found, partial=partial)
            return Span(start, closed_at, "maths") if closed_at else None
        case "token":
            token = found[0].rstrip(".,;:?!*")
            sign = _TOKEN_KIND.search(token)
            return sign and Span(start, start + len(token), str(sign.lastgroup))
        case "statement":
            return Span(start, end, "code")
        case "file":
            return Span(start, end, "path")
        case kind:
            return Span(start, end, str(kind))
