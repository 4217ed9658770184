"""Reading a model's Markdown: CommonMark with tables and maths, and with no HTML."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from .spans import DOLLAR_MATHS, MATHS_OPENER, maths_end, protected_spans

# A Unicode noncharacter, which stands in for a bar while the text is parsed.
_PIPE = "\ufdd1"
# A list takes two levels. Past its own limit, a parser drops the rest of the text.
_DEEPEST_LEVEL = 48
_PYTHON = ("python", "py", "python3", "ipython")

_FENCE_LINE = re.compile(r"[ \t>]*+(?:[-*+] +|\d+[.)] +)?(?P<ticks>`{3,}+)(?P<info>[^`]*+)")
_FENCE_AFTER_CODE = re.compile(r"(?P<code>(?:[^`]|``?(?!`))++)(?P<ticks>`{3,}+)\s*")
_FIRST_FENCE = re.compile(r"^[ \t>]*+```|(?<!`)```(?=`*+\w*+[ \t\r]*+$)", re.MULTILINE)
_OPENER_BEFORE_CODE = re.compile(
    r"^```(?:json(?= ?[{\[])|(?:python3?|py)?+(?=[^`\n]++```\s*$)) ?", re.MULTILINE
)
_BETWEEN_OPERANDS = re.compile(r"(?<=[\w)\]}%'′°）|])\*++(?=[\w(\[{（√|\\-]|\.\d)")
_BETWEEN_SYMBOLS = re.compile(r"(?<=[!-/:-@\[-`{-~])\*(?=[!-)+-/:-@\[-`{-~])")
_BOLD_IN_WORD = re.compile(r"\*\*[A-Z](?:[a-z]|\*\*)")
_DUNDER = re.compile(r"__[a-z]++(?:_[a-z]++)*+__")
_TABLE_ROW = re.compile(r"^[ >]*\|.*[`$\\].*", re.MULTILINE)
_OPENER = re.compile(MATHS_OPENER)
_LOOKS_LIKE_MATHS = re.compile(r"[\\=^_+]|\n[ \t>]*+\$\$")
_BOXED = re.compile(r"\\boxed\{(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]*+\})*+\})*+\}")
_DOLLARS = re.compile(DOLLAR_MATHS)
# These fit the rule for a formula, and are not one: "$5，成本是$", "$HOME/$", "df$x + df$y" and "A$1:$B2".
_NOT_MATHS = re.compile(
    r"\$\d[^\\=^_$]*[\u3000-\u9fff\uff00-\uffef]|\$[A-Z_{}]{3,}[/:]\$|\$\{[A-Z_]{3,}\}[/\u3000-\uffef]"
    r"|(?<=[A-Z])\$\d[^$\\]*\$[A-Z]{1,3}\$?\d"
    r"|(?:(?<=[A-Za-z\]])|(?<=[A-Za-z_]\d))\$[^\W\d_][^$\\]*[\w\]]\$[^\W\d]"
)
# Before a backslash: a drive, with folders that may hold spaces, or a word that is a path already.
_IN_PATH = re.compile(r"(?<![A-Za-z])[A-Za-z]:(?:\\(?!\\)[^$`\n,，。]*)?\Z|[\w%.~]\\[^\W_][^\s$`]*\Z")
_PATH_FOLLOWS = re.compile(r"\\[\\_.][\w.-]++\\[^\W_]")


def parse(text: str) -> list[Token]:
    """Tokens whose strings must each go through `restore`."""
    text = _closers_on_own_lines(text.replace(_PIPE, ""))
    return _parser.parse(_TABLE_ROW.sub(_hide_pipes, text))


def restore(text: str) -> str:
    return text.replace(_PIPE, "|")


def answer_code(answer: str, language: str = "python") -> str:
    """The answer's blocks in `language`, else its first block, else all of it. A fence may be astray.

    >>> answer_code("print(1)```")
    'print(1)'
    """
    return "\n".join(code_blocks(answer, language) or [answer]).strip("\n")


def code_blocks(answer: str, language: str) -> list[str]:
    text = answer
    if fence := _FIRST_FENCE.search(answer):
        before, after = answer[: fence.start()], answer[fence.end() :]
        if before.count('"""') % 2:  # The fence is inside a string.
            return [answer.strip("\r\n")]
        if _only_closes(before, after):
            return [before.rstrip().lstrip("\r\n")]
        if not _FENCE_LINE.fullmatch(before.rpartition("\n")[2] + fence[0]):
            text = f"{before}\n{fence[0]}{after}"
    text = _closers_on_own_lines(_OPENER_BEFORE_CODE.sub("\\g<0>\n", text))
    blocks = [token for token in _block_parser.parse(text) if token.type == "fence"]
    names = _PYTHON if language == "python" else (language,)
    wanted = [block for block in blocks if block.info.strip().lower() in names] or blocks[:1]
    return [block.content for block in wanted]


def finished_length(text: str) -> int:
    """How much of text that is still arriving is whole blocks, which nothing to come can change."""
    lines = text.split("\n")
    tokens = _block_parser.parse(text, {"partial": True})
    starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
    # Until a block's first line is whole, it may yet turn out to be the next item of a list.
    start = max((line for line in starts if 0 < line < len(lines) - 1), default=0)
    return sum(map(len, lines[:start])) + start


def _only_closes(before: str, after: str) -> bool:
    """Whether the first fence, which stands between these, ends code that no fence opened."""
    info, _, rest = after.lstrip("`").partition("\n")
    if not before.strip() or info.strip() or before.rstrip().endswith((":", "：")):
        return False
    if not rest.strip():
        return True
    following = _FIRST_FENCE.search(rest)
    has_closer = following and not rest[following.end() :].lstrip("`").partition("\n")[0].strip()
    return not has_closer and not before.rstrip().endswith((".", "。", "!", "！"))


def _closers_on_own_lines(text: str) -> str:
    """Move a fence down from the end of a block's last line, unless a proper one closes that block."""
    if "```" not in text:
        return text
    lines = text.split("\n")
    opener: re.Match[str] | None = None
    glued: tuple[int, str] | None = None
    for number, line in enumerate(lines):
        fence = _FENCE_LINE.fullmatch(line)
        if not opener:
            opener = fence
        elif fence and len(fence["ticks"]) >= len(opener["ticks"]):
            if not fence["info"].strip():
                opener = glued = None
            elif glued:
                lines[glued[0]] = glued[1]
                opener, glued = fence, None
        elif not glued and (last := _FENCE_AFTER_CODE.fullmatch(line)) and last["ticks"] == opener["ticks"]:
            indent = re.sub(r"[^\s>]", " ", opener.string[: opener.start("ticks")])
            glued = number, f"{last['code']}\n{indent}{last['ticks']}"
    if glued:
        lines[glued[0]] = glued[1]
    return "\n".join(lines)


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark's emphasis, except that it leaves arithmetic alone and needs no spaces in Chinese."""
    text, start = state.src, state.pos
    if text[start] == "_" and not silent and (name := _DUNDER.match(text, start, state.posMax)):
        state.pending += name[0]
        state.pos = name.end()
        return True
    if text[start] != "*" or not emphasis.tokenize(state, silent):
        return False
    length = state.pos - start
    before, after = text[start - 1 : start], text[state.pos : state.pos + 1]
    opens, closes = state.delimiters[-1].open, state.delimiters[-1].close
    in_ascii = (before + after).isascii()
    if length > 1 and not in_ascii and before.strip() and after.strip():
        opens = closes = True  # **注意：**这是
    elif _BETWEEN_OPERANDS.match(text, start) or _BETWEEN_SYMBOLS.match(text, start):
        # a*b and COUNT(*) open nothing, but the second star of *p*-value still closes.
        opens = bool(_BOLD_IN_WORD.match(text, start))
        recent = reversed(state.delimiters[-length - 20 : -length])
        last = next((delimiter for delimiter in recent if delimiter.marker == ord("*")), None)
        closes = closes and last is not None and last.open and last.length >= length
        if in_ascii and after.isdigit():
            closes = False
        elif length == 1 and last:
            is_product = in_ascii and after.isalpha() and " " in text[text.rfind("*", 0, start) : start]
            closes = closes and last.length == 1 and not is_product
    for delimiter in state.delimiters[-length:]:
        delimiter.open, delimiter.close = opens, closes
    return True


def _path_backslash(state: StateInline, silent: bool) -> bool:
    """In a Windows path, a backslash escapes nothing."""
    text, start = state.src, state.pos
    if text[start] != "\\":
        return False
    in_path = _IN_PATH.search(text, max(0, start - 260), start) and not text.startswith("\\\\", start)
    if not (in_path or _PATH_FOLLOWS.match(text, start)):
        return False
    run = re.findall(r"\\+_*", text[start : start + 9])[0]
    state.pending += "" if silent else run
    state.pos += len(run)
    return True


def _hide_pipes(row: re.Match[str]) -> str:
    """The bar in `$P(A|B)$` does not end a table cell."""
    text = row[0]
    for start, end, _ in protected_spans(row[0]):
        span = text[start:end]
        if span.startswith(("`", "$", "\\(")) and not (
            span[0] == "$" and span[1].isdigit() and " | " in span
        ):
            hidden = re.sub(r"(?<!\\)\|" if span[0] == "`" else r"\|", _PIPE, span)
            text = text[:start] + hidden + text[end:]
    return text


def _push_maths(state: StateBlock | StateInline, kind: str, source: str) -> Token:
    token = state.push(kind, "math", 0)
    width = 0 if source.startswith(("\\begin", "\\boxed")) else 2 if source.startswith(("$$", "\\")) else 1
    token.content = source[width : len(source) - width]
    token.markup = "$" if width == 1 or source.startswith(("\\(", "\\boxed")) else "$$"
    return token


def _inline_maths(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "$\\":
        return False
    end = None
    if opener := _OPENER.match(state.src, state.pos):
        end = maths_end(opener, partial=False)
    elif found := _DOLLARS.match(state.src, state.pos) or _BOXED.match(state.src, state.pos):
        end = None if _NOT_MATHS.match(state.src, state.pos) else found.end()
    if not end or end > state.posMax:
        return False
    if not silent:
        _push_maths(state, "maths", state.src[state.pos : end])
    state.pos = end
    return True


def _formula_end(state: StateBlock, opener: re.Match[str], first: int, limit: int) -> tuple[int, int] | None:
    """The offset and the line at which the formula that opens on line `first` ends."""
    end = maths_end(opener, partial=state.env.get("partial", False))
    if not end:
        return None
    last = first
    while last < limit - 1 and state.eMarks[last] < end:
        last += 1
    return None if end > state.eMarks[last] + 1 else (end, last)


def _push_paragraph(state: StateBlock, first: int, last: int) -> None:
    state.push("paragraph_open", "p", 1).map = [first, last + 1]
    inline = state.push("inline", "", 0)
    inline.content, inline.children = state.getLines(first, last + 1, state.blkIndent, False).strip(), []
    state.push("paragraph_close", "p", -1)
    state.line = last + 1


def _maths_in_text(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """A sentence with a formula that runs on over lines is one paragraph, whatever those look like."""
    position, last = state.bMarks[first], first
    while opener := _OPENER.search(state.src, position, state.eMarks[last]):
        position = opener.end()
        found = _formula_end(state, opener, last, limit)
        if not found:
            continue
        # The dollars in "- A: $$" and "- B: $$" are prices.
        closed_by_price = state.src.endswith(" $$", 0, found[0]) and found[1] > last
        if not closed_by_price or _LOOKS_LIKE_MATHS.search(state.src, position, found[0]):
            position, last = found
    if last > first and not silent:
        _push_paragraph(state, first, last)
    return last > first


def _too_deep(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """Past the deepest level nothing more is nested, and each line is shown as text."""
    if state.level >= _DEEPEST_LEVEL:
        _push_paragraph(state, first, first)
    return state.level >= _DEEPEST_LEVEL


def _display_maths(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """A formula on lines of its own, which may look like list items or be blank."""
    opener = _OPENER.match(state.src, state.bMarks[first] + state.tShift[first])
    found = _formula_end(state, opener, first, limit) if opener and opener[0] != "\\(" else None
    if not found:
        return False
    end, last = found
    if state.src[end : state.eMarks[last]].strip():
        return False
    if not silent:
        source = state.getLines(first, last + 1, state.blkIndent, False).strip()
        _push_maths(state, "maths_block", source).map = [first, last + 1]
        state.line = last + 1
    return True


def _make_parser() -> MarkdownIt:
    # Link definitions stay text: the answer is drawn in pieces, which could not see each other's.
    parser = MarkdownIt("js-default", {"maxNesting": _DEEPEST_LEVEL + 4}).disable("reference")
    parser.inline.ruler.before("escape", "maths", _inline_maths)
    parser.inline.ruler.before("escape", "path", _path_backslash)
    parser.inline.ruler.before("emphasis", "our_emphasis", _emphasis)
    parser.block.ruler.before("blockquote", "too_deep", _too_deep)
    parser.block.ruler.before("lheading", "maths_in_text", _maths_in_text, {"alt": ["paragraph"]})
    parser.block.ruler.before("table", "maths", _display_maths, {"alt": ["paragraph", "list", "blockquote"]})
    return parser


_parser = _make_parser()
_block_parser = _make_parser()
_block_parser.core.ruler.disable(["inline", "text_join"])
