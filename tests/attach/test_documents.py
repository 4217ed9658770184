import datetime
import sys
from pathlib import Path

import docx
import matplotlib
import nbformat
import openpyxl
import pandas as pd
import pypdf
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from dsh_notebook.attach import documents
from dsh_notebook.attach.attachments import attach_file
from dsh_notebook.errors import InputError
from dsh_notebook.text.redact import Redactor

SALES = pd.DataFrame({"city": ["北京", "上海"] * 15, "sales": [*range(29), 999]})


def read(name):
    return attach_file(name, Redactor()).text


def refusal(name):
    with pytest.raises(InputError) as caught:
        read(name)
    return caught.value


def test_a_pdf_goes_as_text_and_a_scan_or_a_locked_one_is_refused():
    figure = Figure()
    figure.savefig("scan.pdf")
    figure.text(0.1, 0.5, "Sales rose in March")
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig("report.pdf")
    assert read("report.pdf") == "[Page 1 of 1]\nSales rose in March"
    locked = pypdf.PdfWriter(clone_from="report.pdf")
    locked.encrypt("secret")
    locked.write("locked.pdf")
    assert refusal("scan.pdf").kind == refusal("locked.pdf").kind == "unreadable"


def test_word_keeps_its_order_its_tables_and_tracked_changes():
    document = docx.Document()
    document.add_heading("结果", 2)
    table = document.add_table(2, 3)
    for cell, text in zip(table._cells, ["user", "password", "age", "ann", "plum", "31"], strict=True):
        cell.text = text
    paragraph = document.add_paragraph("Sales ")._p
    paragraph.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>fell</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>rose</w:t></w:r></w:ins>"))
    document.save("report.docx")
    assert read("report.docx") == "## 结果\n\nuser,password,age\nann,[secret],31\n\nSales rose"


def test_excel_sends_each_sheet_that_the_user_sees():
    book = openpyxl.Workbook()
    for row in (["一月销量"], [], ["day", "sales", "total"], [datetime.date(2024, 1, 2), 0.1 + 0.2, "=B4*2"]):
        book.active.append(row)
    book.create_sheet("private").append(["salaries"])
    book["private"].sheet_state = "hidden"
    book.save("sales.XLSX")
    assert read("sales.XLSX") == (
        "Sheet 'Sheet', as CSV:\n一月销量\nday,sales,total\n2024-01-02,0.3,=B4*2\n\n"
        "Sheet 'private' is hidden, and left out."
    )


def test_old_excel_is_read():
    sheet = (book := pytest.importorskip("xlwt").Workbook()).add_sheet("销量")
    for column, value in enumerate(["北京", 120, True]):
        sheet.write(0, column, value)
    book.save("old.xls")
    assert read("old.xls") == "Sheet '销量', as CSV:\n北京,120,True"


def test_a_long_sheet_is_described_as_a_frame(monkeypatch):
    monkeypatch.setattr(documents, "LONGEST_ATTACHMENT", 1000)
    pd.concat([SALES] * 20).to_excel("long.xlsx", index=False, startrow=2)
    attachment = attach_file("long.xlsx", Redactor())
    assert (
        "600 rows x 2 columns" in attachment.text
        and "'sales': int64, 0 missing; min 0, max 999" in attachment.text
    )
    assert [note.kind for note in attachment.notes] == ["cut"]


def test_parquet_and_stata_are_described_as_frames():
    SALES.to_parquet("sales.parquet")
    SALES.to_stata("sales.dta", version=118, write_index=False, variable_labels={"sales": "销量（件）"})
    for name in ("sales.parquet", "sales.dta"):
        assert "min 0, max 999" in read(name) and "'北京' (15)" in read(name)
    assert "'sales' is '销量（件）'" in read("sales.dta")


def test_a_notebook_keeps_every_cell_and_no_base64():
    outputs = [
        new_output("stream", text="\x1b[31mloss\x1b[0m 1\rloss 2\n"),
        new_output("display_data", {"image/png": "QUJD" * 50_000, "text/plain": "<Figure>"}),
        new_output("error", ename="KeyError", evalue="'x'", traceback=["private = 1"]),
    ]
    cells = [
        new_markdown_cell(f"![](data:image/png;base64,{'QUJD' * 999})"),
        new_code_cell("fit()", outputs=outputs),
    ]
    cells += [
        new_code_cell(f"step({n})", outputs=[new_output("stream", text="row\n" * 9999)]) for n in range(9)
    ]
    nbformat.write(new_notebook(cells=cells), "work.ipynb")
    text = read("work.ipynb")
    assert "# %%\nfit()\n# Output:\nloss 2\n[a picture, left out]\nKeyError: 'x'\n" in text
    assert all(f"step({n})" in text for n in range(9)) and "QUJD" not in text and len(text) <= 100_000


def test_a_folder_goes_as_a_bounded_listing():
    for name in ["data/raw/a.csv", "data/.git/config", "data/说明.txt"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    assert read("data/").split("\n")[1:] == ["raw/", "raw/a.csv", "说明.txt"]
    for number in range(600):
        Path(f"data/raw/{number}").touch()
    assert "说明.txt" in read("data") and read("data").endswith("cut after 500 names ...]")


def test_a_missing_reader_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    Path("a.pdf").touch()
    error = refusal("a.pdf")
    assert error.kind == "missing-package" and "dsh-notebook[files]" in error.next_step


def test_a_file_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "_LARGEST_UNPACKED", 100)
    docx.Document().save("big.docx")
    assert refusal("big.docx").kind == "too-large"


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([*documents.READERS, ".png"]), st.sampled_from([b"", b"%PDF-", b"PK", b"{"]), st.binary()
)
def test_a_damaged_file_gets_one_line_that_names_it(ending, start, rest):
    Path(f"bad{ending}").write_bytes(start + rest)
    assert f"bad{ending}" in refusal(f"bad{ending}").cause
