import datetime
import sys
from pathlib import Path

import docx
import nbformat
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from dsh_notebook.attach import documents
from dsh_notebook.attach.sources import attach_file
from dsh_notebook.errors import InputError
from dsh_notebook.files import disk
from dsh_notebook.text.language import speaking
from dsh_notebook.text.redact import Redactor

SAMPLES = Path(__file__).parents[1] / "files" / "samples"
SALES = pd.DataFrame({"city": ["北京", "上海"] * 15, "sales": [*range(29), 999]})


def read(name):
    return attach_file(name, Redactor()).text


def refusal(name):
    with pytest.raises(InputError) as caught:
        read(name)
    return caught.value


def test_excel_sends_each_sheet_that_the_user_sees():
    book = openpyxl.Workbook()
    for row in (["一月销量"], [], ["day", "sales", "total"], [datetime.date(2024, 1, 2), 0.1 + 0.2, "=B4*2"]):
        book.active.append(row)
    book.create_sheet("private").append(["salaries"])
    book["private"].sheet_state = "hidden"
    book.save("sales.XLSX")
    assert read("sales.XLSX") == (
        "Sheet 'Sheet', as CSV:\n一月销量\nday,sales,total\n2024-01-02,0.3,=B4*2\n\n"
        "[Left out of this file: hidden sheets (1), results of formulas that were never calculated (1).]"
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


@pytest.mark.parametrize("row", [["甲", 0.5], ["甲", "乙"]])
def test_a_long_sheet_with_no_header_keeps_its_first_row(monkeypatch, row):
    monkeypatch.setattr(documents, "LONGEST_ATTACHMENT", 1000)
    pd.DataFrame([row] * 600).to_excel("long.xlsx", index=False, header=False)
    assert "600 rows x 2 columns" in read("long.xlsx") and "'column 1'" in read("long.xlsx")


def test_what_is_left_out_is_told_in_the_users_language_and_sent_in_english():
    with speaking("zh"):
        attachment = attach_file(SAMPLES / "quiz.xlsx", Redactor())
    assert attachment.text.endswith("[Left out of this file: hidden rows (1), hidden columns (1).]")
    assert "隐藏的行（1）、隐藏的列（1）" in attachment.notes[0]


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
    monkeypatch.setitem(sys.modules, "anydoc", None)
    Path("a.docx").touch()
    error = refusal("a.docx")
    assert error.kind == "missing-package" and "dsh-notebook[files]" in error.next_step


def test_a_file_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(disk, "_MAX_UNPACKED", 100)
    docx.Document().save("big.docx")
    assert refusal("big.docx").kind == "too-large"


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([*documents.READERS, ".png"]), st.sampled_from([b"", b"%PDF-", b"PK", b"{"]), st.binary()
)
def test_a_damaged_file_gets_one_line_that_names_it(ending, start, rest):
    Path(f"bad{ending}").write_bytes(start + rest)
    assert f"bad{ending}" in refusal(f"bad{ending}").cause
