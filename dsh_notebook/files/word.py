"""A Word document as text and tables, with its formulas in LaTeX and its tracked changes accepted."""

import io
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any
from zipfile import ZipFile

from ..errors import InputError
from ..text.language import tr, tr_noop
from .content import SYMBOL_FONTS, LeftOut, Part, styled
from .disk import check_size, open_zip

_LARGEST_PART = 100_000_000  # bytes of XML, which take ten times as many in memory
_TEXT_PARTS = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
_MARGINS = re.compile(r"word/(?:header|footer)\d*\.xml")
_KEEP_SPACES = "{http://www.w3.org/XML/1998/namespace}space"
# anydoc counts in digits for these formats, so we mark its numbers, and write them out afterwards.
_MARKED_NUMBER = re.compile("\ufdd0(\\w+) (\\d+)\ufdd1|\ufdd1")
# Word cuts text into runs anywhere, so raised and lowered runs are marked too, and styled together.
_SHIFTS = {"superscript": "\ufdd2", "subscript": "\ufdd3"}
_CIRCLED = "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"
_SERIES = {
    **dict.fromkeys(("decimalEnclosedCircle", "decimalEnclosedCircleChinese"), _CIRCLED),
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ideographZodiac": "子丑寅卯辰巳午未申酉戌亥",
    "ideographEnclosedCircle": "㈠㈡㈢㈣㈤㈥㈦㈧㈨㈩",
}
_COUNTING = re.compile("(?:chinese|japanese|taiwanese)(?:Counting|Legal)|ideographLegal")
_FORMULA = ("[a formula, left out]", tr_noop("formulas in MathType or an older editor"))
_OBJECT = ("[an embedded object, left out]", tr_noop("embedded objects"))
_PICTURE = ("[a picture, left out]", tr_noop("pictures"))
_CHART = ("[a chart or a diagram, left out]", tr_noop("charts"))
_MARKS = [mark for mark, _ in (_FORMULA, _OBJECT, _PICTURE, _CHART)]


def read_word(content: bytes, name: str) -> tuple[list[Part], LeftOut]:
    from anydoc import ResourceLimitError, to_document
    from lxml import etree

    archive, plain, left_out = open_zip(content, name), io.BytesIO(), LeftOut()
    names, parser = archive.namelist(), etree.XMLParser(resolve_entities=False)

    def tree(part: str) -> Any:
        check_size(archive.getinfo(part).file_size if part in names else 0, name, _LARGEST_PART)
        return etree.fromstring(archive.read(part) if part in names else b"<none/>", parser)

    styles = {_attribute(style, "styleId"): style for style in tree("word/styles.xml").iter("{*}style")}
    margins: list[str] = []
    with ZipFile(plain, "w") as copy:
        for part in names:
            if _TEXT_PARTS.fullmatch(part):
                _spell_out(root := tree(part), styles, left_out)
                copy.writestr(part, etree.tostring(root, encoding="utf-8"))
            elif _MARGINS.fullmatch(part):
                _spell_out(root := tree(part), styles, LeftOut())
                margins += ["".join(line.itertext("{*}t", with_tail=False)) for line in root.iter("{*}p")]
            elif part == "word/numbering.xml":
                _mark_numbers(root := tree(part))
                copy.writestr(part, etree.tostring(root, encoding="utf-8"))
            elif part.endswith((".xml", ".rels")):
                copy.writestr(part, archive.read(part))
    left_out[tr_noop("comments")] = len(tree("word/comments.xml").findall("{*}comment"))
    try:
        document = to_document(plain.getvalue(), "docx")
    except ResourceLimitError:
        raise InputError("too-large", tr("{name} is too long.", name=name), tr("Use a part of it.")) from None
    parts = [*_blocks(document.blocks)]
    for note in document.notes:
        parts.append(f"[^{note.id}]: {_flat(note.blocks)}")
    parts += [f"[In a header or footer: {_shifted(line)}]" for line in dict.fromkeys(margins) if line.strip()]
    return parts, left_out


def _attribute(element: Any, name: str = "val", default: str = "") -> str:
    """Strict documents have a namespace of their own."""
    return str(element.get(element.tag[: element.tag.index("}") + 1] + name, default))


def _is_on(switch: Any) -> bool:
    return _attribute(switch, default="1") in ("1", "true", "on")


def _spell_out(root: Any, styles: dict[str, Any], left_out: LeftOut) -> None:
    """Write as plain text what anydoc would drop or flatten, and take out what Word does not show."""
    from lxml import etree

    etree.strip_elements(root, "{*}moveFrom", "{*}rt", "{*}rubyPr")
    for deleted in list(root.iter("{*}del")):
        deleted[:] = []
    for ways in list(root.iter("{*}AlternateContent")):  # The last way is for older versions, and is plainer.
        ways[:] = ways[:1] if ways.find("{*}Choice//{*}drawing") is not None else ways[-1:]
    etree.strip_tags(root, "{*}AlternateContent", "{*}Choice", "{*}Fallback")
    # Content controls also wrap whole rows. A phonetic guide stands inside a run, and holds runs.
    for holder in [ruby.getparent() for ruby in root.iter("{*}ruby")]:
        holder.tag = "unwrapped"
    etree.strip_elements(root, "{*}sdtPr", "{*}sdtEndPr")
    etree.strip_tags(root, "unwrapped", "{*}ruby", "{*}rubyBase", "{*}sdt", "{*}sdtContent")
    left_out[_OBJECT[1]] += len(root.findall(".//{*}altChunk"))
    namespace = root.tag[: root.tag.index("}") + 1]
    for paragraph in list(root.iter(f"{namespace}p")):
        inherited = _look(paragraph.find("{*}pPr/{*}pStyle"), styles)
        size_before = 0.0
        for run in paragraph.iter(f"{namespace}r"):
            if next(run.iterancestors(paragraph.tag)) is not paragraph:  # It is in a text box.
                continue
            look = inherited | _look(run.find("{*}rPr/{*}rStyle"), styles) | _properties(run)
            if look.get("vanish"):
                left_out[tr_noop("pieces of hidden text")] += run.find("{*}t") is not None
                run[:] = []
            rise, size = look.get("position", 0), look.get("sz", 21)  # In half-points.
            if abs(rise) >= 6 or (abs(rise) >= 2 and size < size_before):
                look["vertAlign"] = "superscript" if rise > 0 else "subscript"
            shift = _SHIFTS.get(look.get("vertAlign", ""), "")
            size_before = size_before if shift else size
            for child in list(run):
                if (text := _text_of(child, look.get("font"), left_out)) is not None:
                    written = run.makeelement(f"{namespace}t", {_KEEP_SPACES: "preserve"})
                    written.text = text if text in _MARKS else shift + text + shift
                    run.replace(child, written)


def _mark_numbers(numbering: Any) -> None:
    """In a level's text, such as 第%1条, %1 is the number of the first level, in that level's format."""
    for text in numbering.iter("{*}lvlText"):
        level = text.getparent()
        formats = {
            int(_attribute(each.getparent(), "ilvl", "0")) + 1: _attribute(each)
            for each in level.getparent().iterfind("{*}lvl/{*}numFmt")
        }
        marked = _attribute(text)
        for depth, name in formats.items() if level.find("{*}isLgl") is None else ():
            if name in _SERIES or _COUNTING.match(name):
                marked = marked.replace(f"%{depth}", f"\ufdd0{name} %{depth}\ufdd1")
        # With this mark, no text is anydoc's default, and so it writes out each item's label.
        text.set(text.tag.removesuffix("lvlText") + "val", f"{marked}\ufdd1")


def _numeral(marked: re.Match[str]) -> str:
    name, digits = marked.groups("")
    number = int(digits or 0)
    if name in _SERIES or not 0 < number < 10_000:
        return _SERIES.get(name, "")[number - 1 : number] or digits
    names = "零壹贰叁肆伍陆柒捌玖仟佰拾" if "Legal" in name else "零一二三四五六七八九千百十"
    places = zip(digits, [*names[10:], ""][-len(digits) :], strict=True)
    text = "".join(names[int(digit)] + place * (digit != "0") for digit, place in places)
    return re.sub("^一(?=十)|零+$|(?<=零)零", "", text)


def _properties(holder: Any) -> dict[str, Any]:
    look: dict[str, Any] = {}
    for each in holder.iterfind("{*}rPr/*"):
        match each.tag.rpartition("}")[2]:
            case "vanish":
                look["vanish"] = _is_on(each)
            case "vertAlign":
                look["vertAlign"] = _attribute(each)
            case "position" | "sz" as name:
                look[name] = float(_attribute(each).rstrip("cimnpt") or 0)
            case "rFonts" if font := _attribute(each, "ascii"):
                look["font"] = font
    return look


def _look(reference: Any, styles: dict[str, Any], depth: int = 20) -> dict[str, Any]:
    """The properties of a style, and of those that it is based on."""
    style = None if reference is None or not depth else styles.get(_attribute(reference))
    return {} if style is None else _look(style.find("{*}basedOn"), styles, depth - 1) | _properties(style)


def _text_of(element: Any, font: str | None, left_out: LeftOut) -> str | None:
    """What a part of a run shows, or None for a part that anydoc reads well."""
    match element.tag.rpartition("}")[2]:
        case "t":
            return _in_font(element.text or "", font, left_out)
        case "sym":
            code = int(_attribute(element, "char"), 16)
            return _in_font(chr(code | 0xF000 if code < 256 else code), _attribute(element, "font"), left_out)
        case "noBreakHyphen":
            return "-"
        case "fldChar" if entries := element.findall(".//{*}listEntry"):
            chosen = element.findall(".//{*}result") or element.findall(".//{*}default")
            return _attribute(entries[int(_attribute(chosen[0])) if chosen else 0])
        case "fldChar" if (box := element.find(".//{*}checkBox")) is not None:
            states = box.findall("{*}checked") or box.findall("{*}default")
            return "☑" if any(map(_is_on, states)) else "☐"
        case "instrText" if (element.text or "").lstrip().upper().startswith("EQ "):
            left_out[_FORMULA[1]] += 1
            return None
        case "object":
            programs = "".join(each.get("ProgID", "") for each in element.iter("{*}OLEObject"))
            mark, kind = _FORMULA if "Equation" in programs else _OBJECT
        case "drawing" | "pict" if element.find(".//{*}txbxContent") is None:
            if next(element.iter("{*}chart", "{*}relIds"), None) is not None:
                mark, kind = _CHART
            elif next(element.iter("{*}blip", "{*}imagedata"), None) is not None:
                mark, kind = _PICTURE
            else:
                return None
        case _:
            return None
    left_out[kind] += 1
    return mark


def _in_font(text: str, font: str | None, left_out: LeftOut) -> str:
    """A font of symbols has codes of its own, which Word stores as they are or from U+F000."""

    def drawn(found: re.Match[str]) -> str:
        symbol = SYMBOL_FONTS.get(font or "Symbol", {}).get(ord(found[0]) & 0xFF)
        left_out[tr_noop("symbols")] += not symbol
        return symbol or "[a symbol]"

    return re.sub("[!-\xff\uf020-\uf0ff]" if font in SYMBOL_FONTS else "[\uf020-\uf0ff]", drawn, text)


def _blocks(blocks: list[Any], indent: str = "") -> Iterator[Part]:
    for block in blocks:
        if block.kind == "table":  # Each place in the grid has a slot, also under a merged cell.
            yield [[_flat(slot.cell.blocks) if slot.cell else "" for slot in row] for row in block.table.grid]
        elif block.kind == "list":
            yield from _items(block.list, indent)
        elif block.kind == "block_quote":
            yield from _blocks(block.blocks, indent)
        elif block.kind == "math":
            yield f"$${_latex(block.text)}$$"
        elif text := _shifted(block.text or _inlines(block.content or [])).strip():
            text = _MARKED_NUMBER.sub(_numeral, text)  # A numbered heading holds its label.
            yield f"{'#' * block.level} {text}" if block.level else text


def _items(items: Any, indent: str) -> Iterator[Part]:
    for item in items.items:
        marker = _MARKED_NUMBER.sub(_numeral, item.marker_label or "-").strip()
        first, *rest = list(_blocks(item.blocks, f"{indent}  ")) or [""]
        if isinstance(first, str):
            yield f"{indent}{marker} {first}"
        else:
            yield from (marker, first)
        yield from rest


def _flat(blocks: list[Any]) -> str:
    return "\n".join(
        part if isinstance(part, str) else "\n".join(map(" | ".join, part)) for part in _blocks(blocks)
    )


def _inlines(inlines: list[Any]) -> str:
    runs = groupby(inlines, lambda each: bool(each.style and each.style.strike))
    return "".join(styled("".join(map(_inline, run)), struck=is_struck) for is_struck, run in runs)


def _inline(each: Any) -> str:
    match each.kind:
        case "link":
            return _inlines(each.content)
        case "math":
            return f"${_latex(each.text)}$"
        case "note_ref":
            return f"[^{each.note_id}]"
        case "checkbox":
            return "☑" if each.checked else "☐"
    return "\n" if each.kind == "line_break" else each.text or ""


def _shifted(text: str) -> str:
    for position, mark in _SHIFTS.items():
        pieces = text.replace(2 * mark, "").split(mark)
        text = "".join(styled(piece, position) if at % 2 else piece for at, piece in enumerate(pieces))
    return text


def _latex(formula: str) -> str:
    return re.sub(r"\\mathrm\{([^a-zA-Z{}]*)\}", r"\1", formula)  # Digits and signs are upright anyway.
