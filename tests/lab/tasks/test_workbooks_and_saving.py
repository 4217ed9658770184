import datetime
import json
import os
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import dsh_notebook as dsh
from dsh_notebook import InputError, Task


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return book


def labels(source, **options):
    return [task.label for task in dsh.load_tasks(source, **options)]


def test_answers_are_read_as_excel_shows_them():
    values = [0.07, datetime.date(2024, 1, 5), datetime.time(9, 30), 0.1 + 0.2]
    book = workbook(one=[["题目", "答案"], *(["问", value] for value in values)])
    book["one"]["B2"].number_format = "0%"
    book.save("t.xlsx")
    assert [task.answer for task in dsh.load_tasks("t.xlsx")] == ["7%", "2024-01-05", "09:30", "0.3"]


def test_sheets_with_one_header_are_all_read_and_notes_are_named():
    header = ["任务", "难度"]
    workbook(
        说明=[["任务", "要做的事"], ["其他", "略"]],
        甲=[header, ["一", "低"], ["二", "低"]],
        乙=[header, ["三", "难"]],
    )
    tasks = dsh.load_tasks("t.xlsx")
    assert [task.text for task in tasks] == ["一", "二", "三"]
    assert "Sheet: 甲, 乙." in tasks.reading and "not used: 说明" in tasks.reading


def test_two_sheets_of_different_tasks_need_a_choice():
    workbook(one=[["task", "label"], ["a", "low"]], two=[["question", "answer"], ["b", 1]])
    with pytest.raises(InputError, match="sheet='one'"):
        dsh.load_tasks("t.xlsx")
    assert dsh.load_tasks("t.xlsx", sheet="two") == [Task("b", answer="1")]


def test_merged_labels_are_read_for_each_row():
    book = workbook(one=[["题库"], ["任务", "难度"], ["一", "简单"], ["二"], ["三", "困难"]])
    book["one"].merge_cells("A1:B1")
    book["one"].merge_cells("B3:B4")
    book.save("t.xlsx")
    assert labels("t.xlsx") == ["low", "low", "max"]


def test_what_is_hidden_is_left_out_and_named():
    book = workbook(one=[["task", "input", "label"], ["a", "x", "low"], ["b", "y", "low"], ["c", "z", "?!"]])
    book["one"].column_dimensions["B"].hidden = book["one"].row_dimensions[3].hidden = True
    book.save("t.xlsx")
    with pytest.raises(InputError, match="row 4: unknown label"):
        dsh.load_tasks("t.xlsx")
    tasks = dsh.load_tasks("t.xlsx", label=False)
    assert tasks == [Task("a"), Task("c")]
    assert "Left out: hidden rows (1), hidden columns (1)." in tasks.reading


def test_no_task_rests_on_a_formula_that_was_never_calculated():
    workbook(one=[["question", "answer"], ["Double 4", "=4*2"]])
    with pytest.raises(InputError, match=r"row 2: =4\*2 is unclear.*Open the file in Excel"):
        dsh.load_tasks("t.xlsx")
    assert dsh.load_tasks("t.xlsx", answer=False) == [Task("Double 4")]


def test_an_error_is_no_answer_but_may_stand_for_no_label():
    workbook(one=[["question", "answer", "label"], ["Halve 0", "#DIV/0!", "#N/A"]])
    with pytest.raises(InputError, match="row 2: #DIV/0! is unclear"):
        dsh.load_tasks("t.xlsx")
    assert dsh.load_tasks("t.xlsx", answer=False) == [Task("Halve 0")]


def test_a_users_workbook_is_never_replaced():
    workbook(tasks=[["text"], ["a"]])
    before = Path("t.xlsx").read_bytes()
    for tasks in (dsh.load_tasks("t.xlsx").relabel(0, "low"), dsh.load_tasks(["b"])):
        with pytest.raises(InputError, match=r"such as t-labelled\.xlsx"):
            tasks.save("t.xlsx", overwrite=True)
    assert Path("t.xlsx").read_bytes() == before


def test_a_workbook_of_ours_is_the_users_once_they_have_changed_it():
    tasks = dsh.load_tasks([{"text": "a", "score": 0.1 + 0.2, "p": 1e-05}])
    for _ in range(2):
        tasks.save("t.xlsx", overwrite=True)
    book = openpyxl.load_workbook("t.xlsx")
    assert [cell.value for cell in book.active[2]][1:3] == [0.3, 1e-05]
    book.active["B2"] = "=1+2"
    book.save("t.xlsx")
    with pytest.raises(InputError, match="could lose"):
        tasks.save("t.xlsx", overwrite=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [("t.csv", "Mine\nid;task\n7;a\n"), ("t.json", json.dumps({"version": 3, "examples": [{"text": "a"}]}))],
)
def test_the_file_that_tasks_came_from_is_not_replaced(read, name, content):
    tasks = read(name, content).relabel(0, "low")
    for part in (tasks, tasks[:1]):
        with pytest.raises(InputError, match="could lose"):
            part.save(name, overwrite=True)
    assert Path(name).read_text() == content


@pytest.mark.parametrize("name", ["new.csv", "new.tsv", "new.xlsx", "new.json", "new.jsonl"])
@pytest.mark.parametrize("options", [{}, {"text": "Say: {question}"}])
def test_labelling_goes_on_in_a_file_that_we_saved(read, name, options):
    read("t.csv", "id,question,score,level\n007,a,-5,easy\n8,b,1.50,hard\n", **options).save(name)
    for label in ("high", None):
        tasks = dsh.load_tasks(name).relabel(0, label)
        tasks.save(name, overwrite=True)
        assert dsh.load_tasks(name) == tasks and labels(name) == [label, "max"]


def test_every_column_is_saved_and_numbers_stay_numbers(read):
    content = "id,question,A,B,answer,score,level\n007,q,x,y,B,-5,1\n"
    read("t.csv", content).relabel(0, "max").save("new.xlsx")
    assert list(openpyxl.load_workbook("new.xlsx").active.values) == [
        ("id", "question", "A", "B", "answer", "score", "level", "dsh_label"),
        ("007", "q", "x", "y", "B", -5, 1, "max"),
    ]


def test_a_saved_workbook_keeps_dates_and_formats():
    book = workbook(one=[["text", "day", "share"], ["a", datetime.datetime(2024, 9, 1), 0.125]])
    book["one"]["C2"].number_format = "0.0%"
    book.save("t.xlsx")
    dsh.load_tasks("t.xlsx").save("new.xlsx")
    assert pd.read_excel("new.xlsx").iloc[0, 1:3].tolist() == [pd.Timestamp("2024-09-01"), 0.125]
    assert dsh.load_tasks("new.xlsx")[0].row["share"] == "12.5%"


def test_a_failed_save_leaves_the_old_file_whole(monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    Path("t.csv").write_text("text\na\n")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError) as refusal:
        dsh.load_tasks(["b"]).save("t.csv", overwrite=True)
    assert (refusal.value.kind, Path("t.csv").read_text()) == ("unwritable", "text\na\n")
