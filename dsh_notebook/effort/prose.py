"""The request in a prompt, as tokens: what is left without pasted data, code, quotations and asides.

These are guesses made in microseconds on any text, Markdown or not, so they are patterns and not a parse.
"""

import re
from functools import cache, partial
from itertools import groupby

from opencc import OpenCC

from ..text.spans import is_code_line, mask_code

HEAD, TAIL = 2000, 600
"""A request stands before or after what is pasted, so only this many characters of each end are read."""

CODE, DATA, QUOTE, ASIDE = "⌘", "▦", "❝", "∅"
"""Each stands in the request for something that was taken out."""

_ANNOUNCED_PASTE = re.compile(
    r"(?:\b(?:this|these|following|below|here is|here's)\b[^\n:.]{0,20}?\b"
    r"(?:text|paragraph|sentence|passage|article|abstract|e-?mail|message|note|table|list|csv|json|title|line)s?\b"
    r"|(?:下面|以下|这段|这句|这篇|这封|这份|这张)[^\n:：。]{0,8}?(?:话|文字|文本|文章|段落|摘要|邮件|表格|列表|清单|内容)"
    r"|\btranslate\b|翻译)[^\n:：]{0,60}[:：\n]"
)
# Only after such a chore is prose surely a paste. After "here is my list:" it may well be the request.
_CHORE = re.compile(
    r"\b(?:translate|count|how many|summari[sz]e|proofread|typos?|spelling|grammar|upper ?case|lower ?case"
    r"|capitali[sz]e|print|extract|shorten|rephrase|reword|(?:re)?format|first|last)\b"
    r"|翻译|数一|多少|字数|总结|概括|摘要|校对|错别字|错字|润色|大写|小写|打印|提取|缩写|排版|第一|最后"
)
_DATA_LINE = re.compile(
    r"""\s*(?:[|{}\]]|"[^"]*" ?:|\[[\[{"'\d]|> |\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d)"""
    r"|[^\t]+\t.*\t|.*\S {2,}\S+ {2,}\S|[\W\d]+$|[!-+\--~]*,[!-~]+$"
)
_RECORD_OPENING = re.compile(r"\d+ |\[?(?:info|debug|warn|warning|error)\b")
_SENTENCE = re.compile(r"\s*(?:\d+[.)、]|[-*] )|.*[.?!:。？！：；]$")
_SEPARATORS = (",", ", ", "，", "|", "\t", ";")
_FIRST_HAN = 0x3400
_FEWEST_RECORDS = 4
_LONGEST_ANNOUNCEMENT = 160
_LONGEST_ROW = 300
_LONGEST_AFTERWORD = 120
_QUOTATION = re.compile(
    r'"(?<!"")[^"\n]+"|'
    r"""“[^”]+”|「[^」]+」|『[^』]+』|《[^》]{1,80}》"""
    r"|'(?<![a-z0-9]')[^'\n]{1,200}'(?![a-z])|https?://[!-~]+"
)
_ASIDE = re.compile(
    # Each choice begins with a character and not with \b, which lets `re` skip ahead.
    r"(?:n(?<!\w.)(?:o need (?:to|for)|ever mind|othing to do with)\b|f(?<!\w.)orget about\b"
    r"|d(?<!\w.)(?:on't|o not) "
    r"(?:worry|bother|need|care|touch|debug|plan|design|prove|analy[sz]e|refactor|investigate|explain)\b"
    r"|不用|不需要|无需|不必|别管|不要管|先别|先不)[^,.;!?\n，。；！？]{0,60}"
)
_code = partial(mask_code, mark=CODE)
_quotations = partial(_QUOTATION.sub, QUOTE)
_asides = partial(_ASIDE.sub, ASIDE)
_WORD = re.compile(r"[a-z]{2}|[\u4e00-\u9fff]")
# A dotted, underscored or flag-like name is one token, so `security_level` is never the word "security".
_TOKEN = re.compile(
    r"[a-z_][a-z0-9_]*(?:(?:'|(?:/[a-z0-9_]+)*\.)[a-z0-9_]+)*|[0-9]+|--[a-z][a-z-]*|\\[a-z]+|\S"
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
    for take_out in (_code, _pasted_lines, _announced_paste, _quotations, _asides):
        rest = take_out(text)
        # A prompt that is nothing but a quotation, say, is the request.
        if rest is not text and _WORD.search(rest):
            text = rest
    return text


def _announced_paste(text: str) -> str:
    if ":" not in text and "：" not in text and "\n" not in text:
        return text
    announcement = _ANNOUNCED_PASTE.search(text, 0, _LONGEST_ANNOUNCEMENT)
    if not announcement or not _CHORE.search(text, 0, announcement.end()):
        return text
    paste = text[announcement.end() :].strip()
    if not paste or paste.startswith((CODE, DATA)):
        return text
    _, gap, last = paste.rpartition("\n")
    afterword = last if gap and len(last) < _LONGEST_AFTERWORD else ""
    return f"{text[: announcement.end()]}{DATA}{afterword}"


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
