import datetime
import io
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.utils.datetime import CALENDAR_MAC_1904, WINDOWS_EPOCH

import dsh_notebook as dsh
from dsh_notebook.attach.sources import attach_file
from dsh_notebook.files.number_formats import as_shown
from dsh_notebook.files.workbooks import open_workbook
from dsh_notebook.text.redact import Redactor
from tests.support.data import DATA, needs_data

SAMPLES = Path(__file__).parent / "samples"
ANSWERS = ["2024年9月1日", "12.5%", "000651", "2¹⁰", "~~100~~80", "42"]


def cells(content):
    return list(next(iter(open_workbook(content, "a").sheets.values()))(1000).rows.values())


def changed(content, *replacements):
    new = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as old, ZipFile(new, "w") as archive:
        for name in old.namelist():
            part = old.read(name)
            for before, after in replacements:
                part = part.replace(before, after)
            archive.writestr(name, part)
    return new.getvalue()


def saved(book):
    book.save(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize("name", ["quiz.xlsx", "quiz.xls"])
def test_an_attachment_and_a_task_get_the_same_cells(name):
    text = attach_file(SAMPLES / name, Redactor()).text
    assert [line.split(",")[1] for line in text.split("\n")[2:8]] == ANSWERS
    assert [task.answer for task in dsh.load_tasks(SAMPLES / name)] == ANSWERS
    assert not any(hidden in text for hidden in ("工资", "9000", "作废"))


@pytest.mark.parametrize("name", ["drawn.xlsx", "drawn.xls"])
def test_what_is_no_cell_is_counted_and_text_has_formats_too(name):
    text = attach_file(SAMPLES / name, Redactor()).text
    assert "1,2\n,5-6 kg\n" in text
    assert all(f"{kind} (1)" in text for kind in ("charts", "pictures", "notes on cells"))


def test_the_strict_format():
    content = (SAMPLES / "quiz.xlsx").read_bytes()
    names = [b"spreadsheetml", b"officeDocument"]
    strict = [
        (b"schemas.openxmlformats.org/%s/2006" % each, b"purl.oclc.org/ooxml/%s" % each) for each in names
    ]
    assert cells(changed(content, *strict)) == cells(content)


@pytest.mark.parametrize(("number", "shown"), [(31, "2024年9月1日"), (57, "2024年9月"), (58, "9月1日")])
def test_built_in_chinese_dates(number, shown):
    book = openpyxl.Workbook()
    book.active.cell(1, 1, 45536).number_format = "0.00%"
    assert cells(changed(saved(book), (b'numFmtId="10"', b'numFmtId="%d"' % number))) == [[shown]]
    old = xlwt.Workbook()
    old.add_sheet("a").write(0, 0, 45536, xlwt.easyxf(num_format_str="0.00%"))
    style = b"\xe0\x00\x14\x00\x07\x00"  # The record of a style with the seventh font; its format comes next.
    assert cells(saved(old).replace(style + b"\x0a", style + bytes([number]))) == [[shown]]


def test_a_workbook_that_counts_from_1904():
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    book.active.append([datetime.date(2024, 9, 1), "a_x000D_b", False, "#N/A"])
    assert cells(saved(book)) == [["2024-09-01", "a\rb", False, "#N/A"]]


def test_a_group_of_hidden_columns():
    book = openpyxl.Workbook()
    for row in ("a", "ab", "abcde", "a"):
        book.active.append(list(row))
    book.active.column_dimensions.group("B", "D", hidden=True)
    assert cells(saved(book)) == [["a"], ["a"], ["a", "e"], ["a"]]


@needs_data
def test_a_stored_zero_is_not_the_result_of_a_formula_that_was_never_calculated():
    attachment = attach_file(DATA / "documents" / "xw_formulas.xlsx", Redactor())
    assert "a,3,10,=B2*C2\nb,4,20,=B3*C3\nsum,,,=SUM(D2:D3)" in attachment.text
    assert all("never calculated (3)" in told for told in (attachment.text, attachment.notes[0]))


@pytest.mark.parametrize(
    ("number", "code", "shown"),
    [
        (0.1 + 0.2, "General", 0.3),
        (0.125, "0.0%", "12.5%"),
        (2.5, "0", "3"),
        (1.005, "0.00", "1.01"),
        (0.5, "#.##", ".5"),
        (-0.001, "0.00", "0.00"),
        (-1234.5, '"¥"#,##0.00', "-¥1,234.50"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (-1234.5, "#,##0.00_);[Red](#,##0.00)", "-1,234.50"),
        (-3, "0.0;[Red]0.0", "-3.0"),
        (0, '_(* #,##0_);_(* (#,##0);_(* "-"??_);_(@_)', 0),
        (123456, '0!.0,"万"', "12.3万"),
        (2500000, '[>=1000000]0.0,,"M";[>=1000]0,"K";0', "2.5M"),
        (13800138000, "000-0000-0000", "138-0013-8000"),
        (1, '"是";;"否"', "是"),
        (1.75, "# ?/?", "1 3/4"),
        (1.375, "# ?/8", "1 3/8"),
        (89.86 / 86_400, "mm:ss.0", "00:01:29.9"),
        (12345.678, "0.00E+00", "1.23E+04"),
        (7, 'General" kg"', "7 kg"),
        (5, ";;;", ""),
        (45536, "m/d/yy", "2024-09-01"),
        (45536, "mmm-yy", "2024-09"),
        (45536.4, "m/d/yy h:mm", "2024-09-01 09:36"),
        (45536, '[$-804]yyyy"年"mm"月"dd"日" aaaa', "2024年09月01日 星期日"),
        (0.75, '上午/下午h"时"mm"分"', "下午6时00分"),
        (0.0025, 'm"分"s"秒"', "3分36秒"),
        (45536, '[$-404]e"年"m"月"d"日"', "2024-09-01"),
        (12345, '0.00E+00" m"', "1.23E+04 m"),
        (0.75, '# ?/4" in"', "3/4 in"),
        (1.4, "[h]:mm", "33:36"),
        (1e9, "yyyy-mm-dd", 10**9),
    ],
)
def test_number_formats(number, code, shown):
    assert as_shown(float(number), code, WINDOWS_EPOCH) == shown


PIECES = st.sampled_from([*'0#?.,%;"\\[]/ -_*@ymdhs年', "E+00", "[>5]", "[h]", "General", "aaaa", "[$¥-804]"])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.floats(), st.lists(PIECES, min_size=1).map("".join))
def test_any_format_gives_text_or_the_number(number, code):
    assert isinstance(as_shown(number, code, WINDOWS_EPOCH), str | int | float)
