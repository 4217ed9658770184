from pathlib import Path

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from dsh_notebook.attach.sources import attach_file
from dsh_notebook.text.redact import Redactor
from tests.support.data import DATA, needs_data

NAMESPACES = f'{nsdecls("w", "m", "c")} xmlns:o="urn:schemas-microsoft-com:office:office"'
NAMESPACES += ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'


def read(path):
    return attach_file(path, Redactor()).text


def written(body, document=None):
    document = document or docx.Document()
    document.element.body[:0] = list(parse_xml(f"<w:body {NAMESPACES}>{body}</w:body>"))
    document.save("a.docx")
    return read("a.docx")


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def maths(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def cell(text, look=""):
    return f"<w:tc><w:tcPr>{look}</w:tcPr><w:p>{run(text)}</w:p></w:tc>"


def control(content):
    return f"<w:sdt><w:sdtPr/><w:sdtContent>{content}</w:sdtContent></w:sdt>"


EMOJI = '<mc:Choice Requires="o"><o:symEx/></mc:Choice><mc:Fallback><w:t>😊</w:t></mc:Fallback>'
RAISED = '<w:vertAlign w:val="superscript"/>'
HALF = f"<m:f><m:num>{maths(1)}</m:num><m:den>{maths(2)}</m:den></m:f>"
SQUARE = f"<m:sSup><m:e>{maths('x')}</m:e><m:sup>{maths(2)}</m:sup></m:sSup>"
TICKED = (
    '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>'
    '</w:fldChar><w:instrText>FORMCHECKBOX</w:instrText><w:fldChar w:fldCharType="end"/></w:r>'
)
CHOSEN = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="no"/><w:listEntry w:val="yes"/></w:ddList>'
RUBY = f"<w:r><w:ruby><w:rt>{run('hàn')}</w:rt><w:rubyBase>{run('汉')}</w:rubyBase></w:ruby></w:r>"


@pytest.mark.parametrize(
    ("paragraph", "shown"),
    [
        (f"<m:oMath>{HALF}{SQUARE}</m:oMath>", r"$\frac{1}{2}x^{2}$"),
        (run("5×10") + run("-6", RAISED) + run(" e") + run("x", RAISED), "5×10⁻⁶ e^{x}"),
        (run("5.2") + '<w:r><w:sym w:font="Symbol" w:char="F0B1"/></w:r>' + run("0.3"), "5.2±0.3"),
        (run("m\uf0b3", '<w:rFonts w:ascii="Symbol"/>') + run("m"), "μ≥m"),
        ('<w:r><w:sym w:font="Wingdings 2" w:char="0052"/></w:r>' + run("是"), "☑是"),
        (run("10") + run("6", '<w:position w:val="8"/>') + run("!", '<w:position w:val="2"/>'), "10⁶!"),
        (run("10") + run("[2]", RAISED), "10^{[2]}"),
        (run("10") + run("1", RAISED) + run(".5", RAISED), "10^{1.5}"),
        (run("CO") + run("2", '<w:position w:val="-2"/><w:sz w:val="14"/>'), "CO₂"),
        (TICKED.replace("<w:checkBox><w:checked/></w:checkBox>", CHOSEN), "yes"),
        (TICKED + run("是"), "☑是"),
        (run("1", "<w:strike/>") + run("00", "<w:dstrike/>") + run("80"), "~~100~~80"),
        (run("1") + "<w:r><w:noBreakHyphen/></w:r>" + run("2") + RUBY, "1-2汉"),
        (f"<w:del><w:r><w:delText>fell</w:delText></w:r></w:del><w:ins>{run('rose')}</w:ins>", "rose"),
        (f"<w:r><mc:AlternateContent>{EMOJI}</mc:AlternateContent></w:r>", "😊"),
        (run("a_b * c") + run("!", '<w:vanish w:val="0"/>'), "a_b * c!"),
    ],
)
def test_a_paragraph_reads_as_word_shows_it(paragraph, shown):
    assert written(f"<w:p>{paragraph}</w:p>") == shown


@pytest.mark.parametrize(
    ("part", "mark", "told"),
    [
        (run("secret plan", "<w:vanish/>"), "", "hidden text (1)"),
        (run("secret plan", '<w:rStyle w:val="Child"/>'), "", "hidden text (1)"),
        ('<w:r><w:object><o:OLEObject ProgID="Equation.DSMT4"/></w:object></w:r>', "[a formula", "MathType"),
        ('<w:r><w:rPr><w:position w:val="-24"/></w:rPr><w:object/></w:r>', "[an embedded", "objects (1)"),
        ("<w:r><w:drawing><c:chart/></w:drawing></w:r>", "[a chart", "charts (1)"),
        ('<w:r><w:sym w:font="Webdings" w:char="F021"/></w:r>', "[a symbol", "symbols (1)"),
    ],
)
def test_the_model_and_the_user_are_told_what_is_left_out(part, mark, told):
    document = docx.Document()
    hidden = document.styles.add_style("Hidden", WD_STYLE_TYPE.CHARACTER)
    hidden.font.hidden = True
    document.styles.add_style("Child", WD_STYLE_TYPE.CHARACTER).base_style = hidden
    text = written(f"<w:p>{run('See:')}{part}</w:p>", document)
    assert text.startswith(f"See:{mark}") and told in text and "secret plan" not in text
    assert told in attach_file("a.docx", Redactor()).notes[0]


def test_merged_cells_and_content_controls_shift_no_column():
    total = cell("合计", '<w:gridSpan w:val="2"/>') + cell(9)
    rows = [cell("user") + cell("password") + cell("age"), control(cell("ann")) + cell("plum") + cell(31)]
    table = "".join(f"<w:tr>{row}</w:tr>" for row in rows) + control(f"<w:tr>{total}</w:tr>")
    assert written(f"<w:tbl>{table}</w:tbl>") == "user,password,age\nann,[secret],31\n合计,,9"


@pytest.mark.parametrize(
    ("kind", "start", "shown"),
    [
        ("chineseCountingThousand", 10, "第十条"),
        ("chineseCounting", 1010, "第一千零一十条"),
        ("japaneseCounting", 101, "第一百零一条"),
        ("chineseLegalSimplified", 12, "第壹拾贰条"),
        ("decimalEnclosedCircle", 3, "第③条"),
        ("ideographTraditional", 2, "第乙条"),
        ("upperRoman", 44, "第XLIV条"),
    ],
)
def test_a_list_counts_as_word_does(kind, start, shown):
    document = docx.Document()
    level = f'<w:start w:val="{start}"/><w:numFmt w:val="{kind}"/><w:lvlText w:val="第%1条"/>'
    lists = f'<w:abstractNum w:abstractNumId="99"><w:lvl w:ilvl="0">{level}</w:lvl></w:abstractNum>'
    lists += '<w:num w:numId="99"><w:abstractNumId w:val="99"/></w:num>'
    document.part.numbering_part.element[:] = parse_xml(f"<w:numbering {NAMESPACES}>{lists}</w:numbering>")
    item = f'<w:p><w:pPr><w:numPr><w:numId w:val="99"/></w:numPr></w:pPr>{run("总则")}</w:p>'
    assert written(item, document) == f"{shown} 总则"


def test_headers_are_sent_and_pictures_and_comments_are_named():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "内部文件"
    Image.new("RGB", (9, 9)).save("a.png")
    document.add_picture("a.png")
    document.add_comment(document.add_paragraph("Fine").runs, "Is it?")
    assert written("", document).split("\n\n") == [
        "[a picture, left out]",
        "Fine",
        "[In a header or footer: 内部文件]",
        "[Left out of this file: pictures (1), comments (1).]",
    ]


def test_a_file_from_libreoffice():
    text = read(Path(__file__).parent / "samples" / "report.docx")
    assert text.startswith("# 人民医院会议纪要\n\n细胞数为 5×10⁶，溶于 H₂O。\n\nPrice: ~~100~~80 yuan[^")
    assert "3. Payment\n\n  3.1 Within a week\n\n4. Delivery" in text
    assert "北京,,15,10⁵\na_b*c,12,14,\n合计,,29,18" in text
    assert "]: Tax included." in text and "cost 35" not in text


@needs_data
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("Strict.docx", "Some text"),
        ("markitdown-equations.docx", r"\frac{m\lambda}{a}"),
        ("word_tables.docx", "Cell 1.0,Merged Cell 1.1 1.2,,Cell 1.3"),
    ],
)
def test_published_files(name, shown):
    assert shown in read(DATA / "documents" / name)
