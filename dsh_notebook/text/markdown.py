"""Safe Markdown: a model's text is parsed, and written out again with everything unknown escaped.

Front ends use different parsers, so nothing relies on their agreeing with ours about a subtle case.
Whatever could be taken for HTML, an image or a link is inert even where it is code or maths.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from markdown_it.token import Token

from .language import tr
from .markdown_parser import parse, restore
from .plain import NO_MATHS, escape_everything, fence, visible

_TEXT = re.compile(
    r"(?P<url>https?://[A-Za-z0-9](?:[!#-'*-;=?-Z^_a-z~]|\([A-Za-z0-9_,.%-]*\))*(?<![.,;:!?'*]))"
    r"|[$\\&<>`*~|\[\]\n]"
    r"|(?<![^\W_])_|_(?![^\W_])|!(?=http)|[!#]\Z|@(?=@)|\A[#+=:-]|(?<=\d)[.)](?=\s|\Z)"
)
_LINKABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_LIVE_IF_MISREAD = re.compile(r"<[A-Za-z/!?]|!\[|\]\(|^[ \t]*\[.*\]:|```", re.MULTILINE)
_PLAIN_CODE = re.compile(r"(?!\s)(?:(?!!\[|\]\()[^`<|$\\@])+(?<!\s)")
# These let a formula load a package, set a style or a link, or assemble a command that does.
_UNSAFE_TEX = re.compile(
    r"\\(?:href|url|style|class|cssId|data|bbox|unicode|mmlToken|require|includegraphics|html[A-Z]\w*|"
    r"[gex]?def|let|(?:re)?new(?!line)\w+|Declare\w+|definecolor|setOptions|toggle|(?:math|text)tip|font\w*)(?![A-Za-z])"
    r"|color(?:box)?(?!\s*\{[#\w]+\}(?!\s*\{[^{}]*[;:]))|url\s*\(|`|(?<!\\)(?:\\\\)*\\\Z"
)
# Commands of LaTeX packages, which models use and no front end loads.
_COMMANDS = {
    r"\bm": r"\boldsymbol",
    r"\bold": r"\mathbf",
    r"\mathbbm": r"\mathbb",
    r"\mathds": r"\mathbb",
    r"\argmax": r"\operatorname*{arg\,max}",
    r"\argmin": r"\operatorname*{arg\,min}",
    r"\degree": r"{}^\circ",
    r"\hdots": r"\dots",
    r"\textsc": r"\text",
    r"\mbox": r"\text",
    **{f"\\{letter}": rf"\mathbb{{{letter}}}" for letter in "RNZQCE"},
}
# KaTeX lacks these, and MathJax fails on a label that it has met in an earlier frame.
_REWRITES = {
    r"\\label ?\{[^{}]*\}": "",
    r"\\eqref ?(\{[^{}]*\})": r"(\\text\1)",
    r"\\ref ?(?=\{)": r"\\text",
    r"\\begin\{eqnarray\*?\}": r"\\begin{array}{rcl}",
    r"\\end\{eqnarray\*?\}": r"\\end{array}",
    r"\{multline\*?\}": "{gathered}",
    r"\\no(?:number|tag)\b": "",
}
_CHEMISTRY = re.compile(r"\\ce ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
# The notation of mhchem: counts, charges, hydrates, gases and precipitates, bonds, and arrows.
_CHEMICAL_REWRITES = {
    r"(?<=[A-Za-z)\]])\d+": r"_{\g<0>}",
    r"\^(\d*[+-]|\d+)|(?<=[\w)\]}])([+-])(?![^\s(])": r"^{\1\2}",
    r" ?\* ?": r"\\cdot ",
    r" \^(?!\S)": r"\\uparrow ",
    r" v(?!\S)": r"\\downarrow ",
    r"(?<=\w)#": r"{\\equiv}",
    r"->\[([^\]]*)\](?:\[([^\]]*)\])?": r"\\xrightarrow[\2]{\1}",
    r"<=>\[([^\]]*)\](?:\[([^\]]*)\])?": r"\\underset{\2}{\\overset{\1}{<=>}}",
    r"<=>": r"\\rightleftharpoons ",
    r"<->": r"\\leftrightarrow ",
    r"->": r"\\rightarrow ",
    r"<-": r"\\leftarrow ",
}
_TEX_TEXT = re.compile(r"(\\text(?:bf|it|tt|rm|sf)?) ?\{((?:\\.|[^{}\\]|\{[^{}]*+\})*+)\}")
_SPECIAL_IN_TEXT = re.compile(r"(?<!\\)\$(?P<maths>[^$]++)(?<!\s)\$(?!\d)|\\?(?P<character>[_&#$%^])")
# VS Code skips a formula that touches a letter or a digit, or follows <strong>, unless this comes between.
_GAP = "<!---->"
_TOUCHES_MATHS = re.compile(r"[\w$]", re.ASCII)
_NAMED = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_TAGS = {"strong": "strong", "em": "em", "s": "del"}
_ALIGNMENTS = {"text-align:left": ":--", "text-align:center": ":-:", "text-align:right": "--:"}


def safe_markdown(text: str) -> str:
    """Markdown that reads like `text`, line for line, but holds no live HTML and fetches nothing."""
    return "\n\n".join(_blocks(iter(parse(visible(text)))))


def _blocks(tokens: Iterator[Token]) -> list[str]:
    """The blocks up to the end of the current container."""
    blocks: list[str] = []
    tight = False
    for token in tokens:
        if token.nesting == -1:
            break
        block = _block(token, tokens)
        if tight and token.type.endswith("list_open") and block.startswith(("- ", "* ", "+ ", "1. ")):
            blocks[-1] += "\n" + block
        else:
            blocks.append(block)
        tight = token.hidden
    return blocks


def _block(token: Token, tokens: Iterator[Token]) -> str:
    match token.type:
        case "paragraph_open":
            # VS Code takes a line that begins with $$ for a formula that runs on to the next $$.
            return re.sub(r"\A(?=\$\$)", "<span></span>", _content(tokens))
        case "heading_open":
            return "#" * int(token.tag[1]) + " " + _content(tokens)
        case "blockquote_open":
            return "> " + "\n\n".join(_blocks(tokens)).replace("\n", "\n> ")
        case "bullet_list_open" | "ordered_list_open":
            return "\n".join(_blocks(tokens))
        case "list_item_open":
            marker = f"{token.info}{token.markup} "
            return marker + "\n\n".join(_blocks(tokens)).replace("\n", "\n" + " " * len(marker))
        case "table_open":
            return _table(tokens)
        case "maths_block":
            return _maths(token, in_table=False)
        case "hr":
            return "___"
    code = restore(token.content)
    # Parsers disagree about where a list or a quotation ends, and so about where a fence in one does.
    if token.level and _LIVE_IF_MISREAD.search(code):
        return f"<pre><code>{escape_everything(code)}</code></pre>"
    return fence(code, restore(token.info))


def _table(tokens: Iterator[Token]) -> str:
    rows: list[list[str]] = []
    rule = []
    for token in tokens:
        if token.type == "table_close":
            break
        if token.type == "tr_open":
            rows.append([])
        elif token.type in ("th_open", "td_open"):
            rows[-1].append(_content(tokens, in_table=True))
            if token.type == "th_open":
                rule.append(_ALIGNMENTS.get(str(token.attrGet("style")), "---"))
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rule, *rows[1:]])


def _content(tokens: Iterator[Token], in_table: bool = False) -> str:
    inline, _closing = next(tokens), next(tokens)
    return _inline(inline.children or [], in_table).strip()


def _inline(tokens: list[Token], in_table: bool, in_link: bool = False) -> str:
    pieces: list[str] = []
    stream = iter(tokens)
    for token in stream:
        content = restore(token.content)
        match token.type:
            case "softbreak" | "hardbreak":
                piece = "<br>"
            case "code_inline":
                piece = _code(content)
            case "maths":
                piece = _maths(token, in_table)
                if pieces and (token.level or _TOUCHES_MATHS.match(pieces[-1][-1])):
                    piece = _GAP + piece
            case "link_open":
                label = _inside(token, stream)
                piece = _link(_inline(label, in_table, in_link=True), str(token.attrGet("href")), in_link)
            case "image":
                source = str(token.attrGet("src"))
                caption = tr("image: {name}", name=content or restore(source))
                piece = _link(_text(caption, links=False), source, in_link)
            case _ if token.nesting:
                piece = f"<{_TAGS[token.tag]}>" if token.nesting > 0 else f"</{_TAGS[token.tag]}>"
            case _:
                # A line break is the one tag that a table cell cannot do without.
                lines = re.split(r"<br ?/?>", content) if in_table else [content]
                piece = "<br>".join(_text(line, links=not in_link) for line in lines)
        if pieces and pieces[-1].endswith("$") and _TOUCHES_MATHS.match(piece):
            pieces.append(_GAP)
        if piece:
            pieces.append(piece)
    return "".join(pieces)


def _inside(opening: Token, tokens: Iterator[Token]) -> list[Token]:
    return list(takewhile(lambda token: token.type != "link_close" or token.level > opening.level, tokens))


def _text(text: str, links: bool) -> str:
    def escape(found: re.Match[str]) -> str:
        if found["url"]:
            label = re.sub(r"[$&*_~@]", lambda each: _character(each[0]), found[0])
            return _link(label, found[0], in_link=False) if links else label
        return _character(found[0])

    return _TEXT.sub(escape, visible(text))


def _character(character: str) -> str:
    # MathJax searches the finished page, where an entity is a plain dollar or backslash again.
    entity = _NAMED.get(character) or f"&#{ord(character)};"
    return f'<span class="{NO_MATHS}">{entity}</span>' if character in "$\\" else entity


def _link(label: str, target: str, in_link: bool) -> str:
    if in_link:
        return label
    if not _LINKABLE.match(target):
        return f"{label} ({_code(target)})" if target else label
    address = re.sub(r"[()$|`\\\[\]<>\"'@*]", lambda found: f"%{ord(found[0]):02X}", target)
    return f"[{label}]({address.replace('%40', '@', 1)})"


def _code(code: str) -> str:
    return f"`{code}`" if _PLAIN_CODE.fullmatch(code) else f"<code>{escape_everything(code)}</code>"


def _maths(token: Token, in_table: bool) -> str:
    # On one line, so that no part of it can be read as a block.
    source = " ".join(restore(token.content).split())
    tex = _portable_tex(source)
    if not tex or _UNSAFE_TEX.search(tex) or not _balanced(tex):
        return _code(f"{token.markup}{source}{token.markup}")
    tex = re.sub(r"<(?=\S)|!(?=\[)|\](?=[(:])|@(?=@)", r"\g<0> ", tex)
    if in_table:
        tex = tex.replace("\\|", "\\Vert{}").replace("|", "\\vert{}")
    return f"{token.markup}{tex}{token.markup}"


def _portable_tex(tex: str) -> str:
    """What the model meant, in TeX that MathJax 2 and 3 and KaTeX all accept."""
    tex = re.sub(r"\\(?:[A-Za-z]+|.)", lambda command: _COMMANDS.get(command[0], command[0]), tex)
    tex = _CHEMISTRY.sub(lambda found: rf"\mathrm{{{_rewritten(found[1], _CHEMICAL_REWRITES)}}}", tex)
    tex = _TEX_TEXT.sub(_plain_text, _rewritten(tex, _REWRITES)).strip()
    # Models mean per cent by %, and "number of" by # outside a colour.
    tex = re.sub(r"(?<!\\)(?:%|(?<!color\{)(?<!colorbox\{)#)", r"\\\g<0>", tex)
    if "\\begin" in tex or not re.search(r"(?<!\\)&", tex):
        return tex
    if "\\\\" in tex or "&=" in tex:
        return rf"\begin{{aligned}}{tex}\end{{aligned}}"
    return re.sub(r"(?<!\\)&", r"\\&", tex)


def _rewritten(tex: str, rewrites: dict[str, str]) -> str:
    for pattern, replacement in rewrites.items():
        tex = re.sub(pattern, replacement, tex)
    return tex


def _plain_text(found: re.Match[str]) -> str:
    """Inside `\\text{}` renderers disagree about special characters, so each is set outside it."""
    command, words = found.groups()
    if "{" in _SPECIAL_IN_TEXT.sub("", words) or not _SPECIAL_IN_TEXT.search(words):
        return found[0]

    def outside(special: re.Match[str]) -> str:
        symbol = r"{}^{\wedge}" if special["character"] == "^" else f"\\{special['character']}"
        return f"}}{special['maths'] or symbol}{command}{{"

    return f"{{{command}{{{_SPECIAL_IN_TEXT.sub(outside, words)}}}}}".replace(command + "{}", "")


def _balanced(tex: str) -> bool:
    bare = re.sub(r"\\.", "", tex)
    return bare.count("{") == bare.count("}") and bare.count("$") % 2 == 0
