"""The request in a prompt, in sentences and tokens: what is left without pasted data, code and quotations.

These are guesses made in microseconds on any text, Markdown or not, so they are patterns and not a parse.
"""

import re
from functools import cache, partial
from itertools import groupby
from operator import add

from opencc import OpenCC

from ..text.spans import is_code_line, mask_code

HEAD, TAIL = 2000, 600
"""A request stands before or after what is pasted, so only this many characters of each end are read."""

CODE, DATA, QUOTE = "⌘", "▦", "❝"
"""Each stands in the request for something that was taken out."""

_DATA_LINE = re.compile(
    r"""\s*(?:[|{}\]]|"[^"]*" ?:|\[[\[{"'\d]|> |\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d)"""
    r"|[^\t]+\t.*\t|.*\S {2,}\S+ {2,}\S|[\W\d]+$|[!-+\--~]*,[!-~]+$"
)
_RECORD_OPENING = re.compile(r"\d+ |\[?(?:info|debug|warn|warning|error)\b")
_SENTENCE = re.compile(r"\s*(?:\d+[.)、]|[-*] )|.*[.?!:。？！：；]$")
_SEPARATORS = (",", ", ", "，", "|", "\t", ";")
_FIRST_HAN = 0x3400
_FEWEST_RECORDS = 4
_LONGEST_ROW = 300
_QUOTATION = re.compile(
    r'"(?<!"")[^"\n]+"|'
    r"""“[^”]+”|「[^」]+」|『[^』]+』|《[^》]{1,80}》"""
    r"|'(?<![a-z0-9]')[^'\n]{1,200}'(?![a-z])|https?://[!-~]+"
)
_code = partial(mask_code, mark=CODE)
_quotations = partial(_QUOTATION.sub, QUOTE)
_WORD = re.compile(r"[a-z]{2}|[\u4e00-\u9fff]")
# A dotted, underscored or flag-like name is one token, so `security_level` is never the word "security".
_TOKEN = re.compile(
    r"[a-z_][a-z0-9_]*(?:(?:'|(?:/[a-z0-9_]+)*\.)[a-z0-9_]+)*|[0-9]+|--[a-z][a-z-]*|\\[a-z]+|\S"
)

# A part ends with its sentence, its line or a colon, or where "then" begins the next thing to do.
_BETWEEN_PARTS = re.compile(
    r"([\n。？！；：.?!;:,，](?:(?<=[\n。？！；：])|(?<=[^\d,，][.?!;:])(?= |[^\0-\x7f])"
    r"|(?<=\d[.?!;:])(?= [a-z]{3})"
    r"|(?<=[,，])(?= ?(?:(?:and )?(?:then|also|after that)\b|然后|接着|顺便|另外|再)))[\s。？！.?!]*)"
)

tokenize = _TOKEN.findall


def fold(text: str) -> str:
    """Lower case and Simplified, character for character, so that an offset fits both texts."""
    if text.isascii():
        return text.lower()
    return text.translate(_SIMPLIFIED).lower()


class _Simplified(dict[int, str]):
    """A table for `str.translate` that asks OpenCC about each character once."""

    def __missing__(self, code: int) -> str:
        self[code] = simplified = _opencc().convert(chr(code)) if code >= _FIRST_HAN else chr(code)
        return simplified


# "İ" is the one character whose lower case is two characters long.
_SIMPLIFIED = _Simplified({ord("İ"): "i", ord("’"): "'", ord("‘"): "'"})
_opencc = cache(partial(OpenCC, "t2s"))


def clip(text: str) -> str:
    """The two ends of a long text."""
    if len(text) <= HEAD + TAIL:
        return text
    head, tail = text[:HEAD], text[-TAIL:]
    # Half a row would pass for prose, so a cut near a line break moves to it.
    if (cut := head.rfind("\n", -_LONGEST_ROW)) >= 0:
        head = head[:cut]
    tail = tail[tail.rstrip().find("\n", 0, _LONGEST_ROW) + 1 :]
    # A cut through a code block would otherwise turn the fences after it inside out.
    if (head.count("```") + tail.count("```")) % 2:
        head += "\n```"
    return f"{head}\n{tail}"


def request_in(text: str) -> str:
    """The request in lower-case, Simplified `text`, with a mark wherever something was taken out."""
    for take_out in (_code, _pasted_lines, _quotations):
        rest = take_out(text)
        # A prompt that is nothing but a quotation, say, is the request.
        if rest is not text and _WORD.search(rest):
            text = rest
    return text


def parts_of(request: str) -> list[str]:
    """The sentences of a request, each with the punctuation and line break that end it."""
    pieces = _BETWEEN_PARTS.split(request)
    return [part for part in map(add, pieces[::2], [*pieces[1::2], ""]) if part.strip()]


def _pasted_lines(text: str) -> str:
    if "\n" not in text:
        return text
    lines: list[str] = []
    for shape, alike in groupby(filter(None, map(str.rstrip, text.split("\n"))), _record_shape):
        run = list(alike)
        lines += [DATA] if any(shape) and len(run) >= _FEWEST_RECORDS else map(_marked, run)
    return "\n".join(line for line, _ in groupby(lines))


def _record_shape(line: str) -> tuple[int, ...]:
    """What the rows of a table or a log share, whatever their words. All false for a sentence."""
    if _SENTENCE.match(line):
        return ()
    return (_RECORD_OPENING.match(line) is not None, *map(line.count, _SEPARATORS))


def _marked(line: str) -> str:
    start = line[:_LONGEST_ROW]
    if is_code_line(start):
        return CODE
    return DATA if _DATA_LINE.match(start) else line
