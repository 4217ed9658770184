import datetime
import json
import os
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import BarChart, Reference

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
    tasks.relabel(2, "low").save("t.xlsx", overwrite=True)
    assert labels("t.xlsx") == ["low"] * 3


def test_two_sheets_of_different_tasks_need_a_choice():
    workbook(one=[["task", "label"], ["a", "low"]], two=[["question", "answer"], ["b", 1]])
    with pytest.raises(InputError, match="sheet='one'"):
        dsh.load_tasks("t.xlsx")
    assert dsh.load_tasks("t.xlsx", sheet="two") == [Task("b", answer="1")]


def test_merged_labels_are_read_for_each_row_and_stay_merged():
    book = workbook(one=[["题库"], ["任务", "难度"], ["一", "简单"], ["二"], ["三", "困难"]])
    book["one"].merge_cells("A1:B1")
    book["one"].merge_cells("B3:B4")
    book.save("t.xlsx")
    assert labels("t.xlsx") == ["low", "low", "max"]
    dsh.load_tasks("t.xlsx").relabel(1, "high").save("t.xlsx", overwrite=True)
    assert labels("t.xlsx") == ["low", "high", "max"]
    assert len(openpyxl.load_workbook("t.xlsx")["one"].merged_cells.ranges) == 2


def parts():
    with ZipFile("t.xlsx") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_saving_into_a_workbook_changes_only_the_labels():
    rows = [
        ["编号", "任务", "难度", "备注"],
        [1, "一", "低", "=A2*2"],
        [2, "二", "中"],
        [3, "三", "高"],
        [4, "四", None, "x"],
    ]
    book = workbook(统计=[[1], [2]], 题库=rows)
    chart = BarChart()
    chart.add_data(Reference(book["统计"], 1, 1, 1, 2))
    book["统计"].add_chart(chart)
    book["题库"]["C2"].font = openpyxl.styles.Font(bold=True)
    book.save("t.xlsx")
    before = parts()
    dsh.load_tasks("t.xlsx").relabel(0, "max").relabel(3, "high").save("t.xlsx", overwrite=True)
    assert [name for name, content in parts().items() if content != before[name]] == [
        "xl/worksheets/sheet2.xml"
    ]
    sheet = openpyxl.load_workbook("t.xlsx")["题库"]
    assert [cell.value for cell in sheet["C"]] == ["难度", "高", "中", "高", "中"]
    assert (sheet["D2"].value, sheet["D5"].value, sheet["C2"].font.bold) == ("=A2*2", "x", True)


def test_other_tasks_never_replace_a_workbook_of_several_sheets():
    workbook(notes=[["mine"]], tasks=[["text"], ["a"]])
    before = parts()
    with pytest.raises(InputError) as refusal:
        dsh.load_tasks(["b"]).save("t.xlsx", overwrite=True)
    assert (refusal.value.kind, parts()) == ("exists", before)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            'Mine\r\nid;task;level\r\n007;"a;b";easy\r\n8;c;hard\r\n',
            'Mine\r\nid;task;level\r\n007;"a;b";hard\r\n8;c;hard\r\n',
        ),
        ("text,note\na,=1+1\nb", "text,note,label\na,=1+1,max\nb,,"),
        ("text,label\na,yes\n", "text,label,dsh_label\na,yes,max\n"),
        ("q,w,x,A\n", "question,A,B,answer,label\nq,w,x,A,max\n"),
        # Without its one "medium", the "high" of this scale would read as high.
        ("text,level\na,medium\nb,high\n", "text,level,dsh_label\na,medium,max\nb,high,max\n"),
    ],
)
def test_saving_into_a_csv_keeps_the_rest_of_it(read, before, after):
    tasks = read("t.csv", before).relabel(0, "max")
    tasks.save("t.csv", overwrite=True)
    assert Path("t.csv").read_bytes().decode() == after
    assert dsh.load_tasks("t.csv") == tasks


def test_saving_keeps_a_named_encoding_and_the_users_own_labels(read):
    options = {"text": "Frage", "label": "星", "labels": {1: "low", 3: "max"}, "encoding": "gbk"}
    read("t.csv", "Frage,星\n甲,1\n乙,3\n", "gbk", **options).relabel(0, "max").save("t.csv", overwrite=True)
    assert Path("t.csv").read_text("gbk") == "Frage,星\n甲,3\n乙,3\n"


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16"])
def test_saving_keeps_the_encoding_that_the_file_has(read, encoding):
    read("t.csv", "任务,难度\n把标题改成红色,\n", encoding).relabel(0, "low").save("t.csv", overwrite=True)
    assert Path("t.csv").read_bytes() == "任务,难度\n把标题改成红色,low\n".encode(encoding)


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
def test_saving_into_json_keeps_its_other_fields(read, name):
    def document(**label):
        record = {"question": "é中", "meta": {"x": [1]}, **label}
        return {"version": 3, "examples": [record]} if name == "t.json" else record

    read(name, json.dumps(document())).relabel(0, "low").save(name, overwrite=True)
    assert json.loads(Path(name).read_text()) == document(label="low")


def test_labels_follow_their_tasks_when_the_file_was_edited_meanwhile(read):
    tasks = read("t.csv", "text,label\na,\nb,\n").relabel(0, "max")
    Path("t.csv").write_text("text,label\nnew,low\nb,\na,\n")
    tasks.save("t.csv", overwrite=True)
    assert labels("t.csv") == ["low", None, "max"]
    Path("t.csv").write_text("text,label\nb,\n")
    with pytest.raises(InputError) as refusal:
        tasks.save("t.csv", overwrite=True)
    assert refusal.value.kind == "changed"


def test_a_new_file_gets_the_other_columns_too(read):
    read("t.csv", "id,question,owner\n007,a,Li\n").relabel(0, "low").save("new.xlsx")
    assert pd.read_excel("new.xlsx", dtype=str, engine="openpyxl").to_dict("records") == [
        {"text": "a", "label": "low", "id": "007", "owner": "Li"}
    ]


@pytest.mark.parametrize("is_same_tasks", [True, False])
def test_a_failed_save_leaves_the_old_file_whole(read, monkeypatch, is_same_tasks):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    tasks = read("t.csv", "text\na\n").relabel(0, "low")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError) as refusal:
        (tasks if is_same_tasks else dsh.load_tasks(["b"])).save("t.csv", overwrite=True)
    assert (refusal.value.kind, Path("t.csv").read_text()) == ("unwritable", "text\na\n")
