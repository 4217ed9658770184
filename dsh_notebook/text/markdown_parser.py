"""Reading a model's Markdown: CommonMark with tables and maths, and with no HTML."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from .spans import DOLLAR_MATHS, MATHS_OPENER, maths_end, protected_spans

# Unicode noncharacters, which stand in while the text is parsed.
_PADDING, _PIPE, _POWER = "\ufdd0", "\ufdd1", "\ufdd2"
_STARS = re.compile(r"\*\*+")
_TABLE_ROW = re.compile(r"^[ >]*\|.*[`$\\].*", re.MULTILINE)
_OPENER = re.compile(MATHS_OPENER)
_ENDS_IN_OPENER = re.compile(r"(\\\[|(?<=[:：])\$\$|(?<=[:：] )\$\$)[ \t]*$")
_BOXED = re.compile(r"\\boxed\{(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]*+\})*+\})*+\}")
_DOLLARS = re.compile(DOLLAR_MATHS)
# "$5，成本是$" and "$HOME/$" fit the rule for a formula, and are not one.
_NOT_MATHS = re.compile(r"\$\d[^\\=^_]*[\u3000-\u9fff\uff00-\uffef]|\$[A-Z_{}]{3,}[/:]\$")


def parse(text: str) -> list[Token]:
    """Tokens whose strings must each go through `restore`."""
    text = text.replace(_PADDING, "").replace(_PIPE, "").replace(_POWER, "")
    return _parser.parse(_TABLE_ROW.sub(_hide_pipes, _STARS.sub(_pad_stars, text)))


def restore(text: str) -> str:
    return text.replace(_PADDING, "").replace(_PIPE, "|").replace(_POWER, "**")


def fenced_blocks(text: str) -> list[tuple[str, str]]:
    """The language and code of each fence."""
    return [
        (token.info.strip(), token.content) for token in _block_parser.parse(text) if token.type == "fence"
    ]


def finished_length(text: str) -> int:
    """How much of text that is still arriving is whole blocks, which nothing to come can change."""
    lines = text.split("\n")
    tokens = _block_parser.parse(text, {"partial": True})
    starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
    # Until a block's first line is whole, it may yet turn out to be the next item of a list.
    start = max((line for line in starts if 0 < line < len(lines) - 1), default=0)
    return sum(map(len, lines[:start])) + start


def _pad_stars(stars: re.Match[str]) -> str:
    """CommonMark needs a space beside `**注意：**这是`, and Chinese has none. A letter inside serves too."""
    before, after = (
        stars.string[stars.start() - 1 : stars.start()],
        stars.string[stars.end() : stars.end() + 1],
    )
    if stars[0] == "**" and re.fullmatch(r"[A-Za-z0-9)][0-9]", before + after):
        return _POWER  # x**2
    if (before + after).isascii() or not (before.strip() and after.strip()):
        return stars[0]
    return f"{_PADDING}{stars[0]}{_PADDING}"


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
        end = None if _NOT_MATHS.match(found[0]) else found.end()
    if not end or end > state.posMax:
        return False
    if not silent:
        _push_maths(state, "maths", state.src[state.pos : end])
    state.pos = end
    return True


def _last_line_of(state: StateBlock, first: int, limit: int, start: int) -> int | None:
    """The line that a display formula ends, if one opens at `start`."""
    opener = _OPENER.match(state.src, start)
    end = opener and opener[0] != "\\(" and maths_end(opener, partial=state.env.get("partial", False))
    if not end:
        return None
    last = first
    while last < limit - 1 and state.eMarks[last] < end:
        last += 1
    return None if state.src[end : state.eMarks[last]].strip() or end > state.eMarks[last] + 1 else last


def _maths_after_text(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """A sentence that ends by opening a formula: it and the formula's lines are one paragraph."""
    found = _ENDS_IN_OPENER.search(state.src, state.bMarks[first], state.eMarks[first])
    last = _last_line_of(state, first, limit, found.start()) if found else None
    if last is not None and not silent:
        state.push("paragraph_open", "p", 1).map = [first, last + 1]
        inline = state.push("inline", "", 0)
        inline.content, inline.children = state.getLines(first, last + 1, state.blkIndent, False).strip(), []
        state.push("paragraph_close", "p", -1)
        state.line = last + 1
    return last is not None


def _display_maths(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """A formula on lines of its own, which may look like list items or be blank."""
    last = _last_line_of(state, first, limit, state.bMarks[first] + state.tShift[first])
    if last is None:
        return False
    if not silent:
        source = state.getLines(first, last + 1, state.blkIndent, False).strip()
        _push_maths(state, "maths_block", source).map = [first, last + 1]
        state.line = last + 1
    return True


def _make_parser() -> MarkdownIt:
    # Link definitions stay text: the answer is drawn in pieces, which could not see each other's.
    parser = MarkdownIt("js-default", {"maxNesting": 32}).disable("reference")
    parser.inline.ruler.before("escape", "maths", _inline_maths)
    parser.block.ruler.before("lheading", "maths_after_text", _maths_after_text, {"alt": ["paragraph"]})
    parser.block.ruler.before("table", "maths", _display_maths, {"alt": ["paragraph", "list", "blockquote"]})
    return parser


_parser = _make_parser()
_block_parser = _make_parser()
_block_parser.core.ruler.disable(["inline", "text_join"])
