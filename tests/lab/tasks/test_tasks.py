import json
import sys

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import dsh_notebook as dsh
from dsh_notebook.errors import InputError
from dsh_notebook.files import disk
from dsh_notebook.lab.tasks import tables
from dsh_notebook.lab.tasks.dataset import Task

EXPECTED = [
    Task("把标题改成红色", "low"),
    Task("Why, oh why, does it deadlock?", "max", "42"),
    Task("写单元测试"),
]
RECORDS = [{"text": task.text, "label": task.label, "answer": task.answer} for task in EXPECTED]
CSV = 'text,label,answer\n把标题改成红色,low,\n"Why, oh why, does it deadlock?",max,42\n写单元测试,,\n'
fuzz = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.replace("\n", "\r\n"),
        "Tasks,,\n,,\n" + CSV.replace("\n", "\n\n"),
        f"```csv\n{CSV}```\n",
        CSV.replace("写单元", "text,label,answer\n写单元"),
        "sep=;\n任务;难度;答案\n把标题改成红色;简单;\nWhy, oh why, does it deadlock?;困难;42\n写单元测试\n",
        "task\t Prompt \tEffort (1-3)\tExpected\n1\t把标题改成红色\t Easy.\n"
        "2\tWhy, oh why, does it deadlock?\tMAX\t42\n3\t写单元测试\tN/A\n",
    ],
    ids=["plain", "crlf", "title", "fenced", "joined", "semicolons", "tabs"],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content, saved_as):
    assert read("tasks.csv", content, saved_as) == EXPECTED


@pytest.mark.parametrize(
    "source",
    [
        RECORDS,
        EXPECTED,
        [(task.text, task.label, task.answer) for task in EXPECTED],
        {name: [record[name] for record in RECORDS] for name in RECORDS[0]},
        pd.DataFrame(RECORDS).assign(answer=[None, 42, None]),
        pd.DataFrame(RECORDS).convert_dtypes(),
        pl.DataFrame(RECORDS),
    ],
)
def test_python_objects(source):
    assert dsh.load_tasks(source) == EXPECTED


@pytest.mark.parametrize(
    "content", [RECORDS, {"name": "mine", "tasks": RECORDS}, pd.DataFrame(RECORDS).to_dict()]
)
def test_json_shapes(read, content):
    assert read("tasks.json", json.dumps(content)) == EXPECTED


def test_json_is_read_by_what_it_holds_and_not_by_its_suffix(read):
    assert read("t.jsonl", json.dumps(RECORDS, indent=1)) == EXPECTED
    assert read("t.json", "```json\n" + "\n".join(map(json.dumps, RECORDS)) + "\n```\n") == EXPECTED


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["12,5", "-0,25", "7", "12,5 %"], ["12.5", "-0.25", "7", "12.5%"]),
        (["1.234,5", "1,234", "1.234", "1 234,5"], ["1234.5", "1.234", "1234", "1234.5"]),
        (["12.5", "1,234", "a,b", "1,2,3"], ["12.5", "1,234", "a,b", "1,2,3"]),
    ],
)
def test_a_comma_between_digits_is_a_decimal_mark_beside_semicolons(read, written, meant):
    tasks = read("t.csv", "question;answer\n" + "".join(f"q;{number}\n" for number in written))
    assert [task.answer for task in tasks] == meant


def test_a_comma_that_could_be_either_mark_is_refused_only_where_it_is_used(read):
    assert read("t.csv", "question;cost\nq;1,234\n") == [Task("q")]
    with pytest.raises(InputError, match="line 2: 1,234 is unclear"):
        read("t.csv", "question;answer\nq;1,234\n")


def test_plain_lines_keep_their_commas_and_line_separators(read):
    assert [task.text for task in read("tasks.txt", "a, b\r\n\r\nc\u2028d\n")] == ["a, b", "c\u2028d"]


def test_a_cell_that_reads_like_a_column_name_is_not_the_header(read):
    assert read("t.csv", ",text,kind\n0,a,question\n1,éé,other\n") == [Task("a"), Task("éé")]


def test_excels_unicode_text_is_a_table(read):
    assert read("tasks.txt", "任务\t难度\r\n改名\t低\r\n", "utf-16") == [Task("改名", "low")]


def test_quotation_marks_in_a_scripts_tsv_are_text(read):
    assert read("tasks.tsv", 'label\ttext\nlow\t"a" or "b"\n') == [Task('"a" or "b"', "low")]


def test_stray_quotation_marks_in_a_tsv_join_no_tasks(read):
    content = 'label\ttext\nlow\t"open\nhigh\tb\nmax\t5"\n'
    assert [task.text for task in read("t.tsv", content)] == ['"open', "b", '5"']
    assert read("t.tsv", 'label\ttext\nlow\t"two\nlines"\n') == [Task("two\nlines", "low")]
    with pytest.raises(InputError, match="line 2"):
        read("t.tsv", 'text\n"open\nb\n5"\n')


def test_a_tab_in_a_line_of_text_makes_no_table(read):
    lines = ["first", "question\tis this a header?", "last"]
    assert [task.text for task in read("t.txt", "\n".join(lines))] == lines
    assert read("t.txt", "a\tlow\nb\tmax\n") == [Task("a", "low"), Task("b", "max")]


def test_a_workbook_is_read_from_the_sheet_with_the_tasks():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("题库")
    for row in (["任务"], [], ["任务", "难度", "答案"], ["一加一", "简单", 2]):
        sheet.append(row)
    book.save("tasks.xlsx")
    assert dsh.load_tasks("tasks.xlsx") == [Task("一加一", "low", "2")]
    with pytest.raises(InputError, match=r"no sheet 'x'.*题库"):
        dsh.load_tasks("tasks.xlsx", sheet="x")


def test_arguments_name_other_columns_labels_and_encodings(read):
    options = {"text": "Frage", "label": "stars", "labels": {1: "low", 5: "max"}, "encoding": "shift_jis"}
    assert read("t.csv", "Frage,stars\nこれ,1\nb,5\n", "shift_jis", **options) == [
        Task("これ", "low"),
        Task("b", "max"),
    ]
    assert read("t.csv", "text,level\na,7\n", label=False) == [Task("a")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", 'text,label\n"two\nlines",low\nb,spicy\n', "line 4: unknown label 'spicy'"),
        ("t.csv", "text,label\na, b,low\n", "line 2: more cells"),
        ("t.csv", 'text,label\na,low\n"open,low\nb,max\n', "line 3: .*quotation marks"),
        ("t.csv", "text,label\n,low\n", "line 2: the task has no text"),
        ("t.csv", "text,errors\na,-1\n", "line 2: errors is '-1'"),
        ("t.csv", "foo,bar\na,b\n", "among: foo, bar.*text="),
        ("t.csv", "text,label\n", "no tasks in t.csv"),
        ("t.jsonl", '{"text": "a"}\n\n{"text": \n', "line 3: not valid JSON"),
        ("t.json", '["a", 5]', "item 2: 5 is not a task"),
        ("t.xlsx", "text", "t.xlsx is damaged"),
        ("t.parquet", "text", "t.parquet is damaged"),
        ("t.csv.gz", "text", "t.csv.gz is damaged"),
        ("t.pdf", "text", r"Use \.csv"),
    ],
)
def test_a_bad_file_is_refused_by_line(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_other_refusals(read, monkeypatch):
    with pytest.raises(InputError, match="Check the path"):
        dsh.load_tasks("missing.csv")
    with pytest.raises(InputError, match="Check the path"):
        dsh.load_tasks("a prompt rather than a path " * 20)
    with pytest.raises(InputError, match="no column called grade"):
        dsh.load_tasks(RECORDS, label="grade")
    with pytest.raises(InputError, match="not text in ascii"):
        read("t.csv", CSV, encoding="ascii")
    monkeypatch.setitem(sys.modules, "xlrd", None)
    with pytest.raises(InputError, match="needs the package xlrd"):
        read("t.xls", "")
    monkeypatch.setattr(tables, "MAX_TASKS", 2)
    with pytest.raises(InputError, match="more than 2 tasks"):
        dsh.load_tasks(RECORDS)
    monkeypatch.setattr(disk, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="holds more than"):
        read("t.csv", CSV)


def test_the_samples_are_labelled_and_bilingual():
    tasks = dsh.load_tasks()
    assert {task.label for task in tasks} == {"low", "high", "max"}
    assert 0.3 < sum(task.text.isascii() for task in tasks) / len(tasks) < 0.7
    assert "model-labelled" in repr(tasks)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "jsonl"])
def test_saved_tasks_read_back_and_never_overwrite(suffix):
    tasks = dsh.load_tasks([*EXPECTED, Task("=1+1", "high", "-5", 'a "b"\nc', 2), Task("'=x")])
    tasks.save(f"t.{suffix}")
    with pytest.raises(InputError, match="exists"):
        tasks[:1].save(f"t.{suffix}")
    assert dsh.load_tasks(f"t.{suffix}") == tasks


def test_a_spreadsheet_gets_no_formulas(tmp_path):
    tasks = dsh.load_tasks(["=SUM(A1)", "@cmd", "+1", "-1"])
    tasks.save("t.csv")
    tasks.save("t.xlsx")
    assert list(pd.read_csv("t.csv")["text"]) == ["'" + task.text for task in tasks]
    assert {cell.data_type for cell in openpyxl.load_workbook("t.xlsx").active["A"]} == {"s"}


@fuzz
@given(st.lists(st.text(st.sampled_from("ab中文é,;\t\n\"'=|"), min_size=1).filter(str.strip), min_size=1))
def test_any_text_survives_saving(texts):
    tasks = dsh.load_tasks(texts)
    for name in ("t.csv", "t.tsv", "t.jsonl"):
        tasks.save(name, overwrite=True)
        assert dsh.load_tasks(name) == tasks


PIECES = st.sampled_from(["text", "label", "low", *',;\t\n\r"{}[]:1\0', '"text"', "null", "任务"])


@fuzz
@given(st.lists(PIECES).map("".join) | st.binary())
def test_any_file_gives_tasks_or_one_line(read, content):
    for suffix in ("csv", "tsv", "json", "jsonl", "txt", "xlsx"):
        try:
            lines = [task.text for task in read(f"t.{suffix}", content)]
        except InputError as error:
            lines = str(error).splitlines()
            assert len(lines) == 1
        assert all(lines)


def test_the_call_log_gives_each_prompt_once(client):
    with pytest.raises(InputError, match="no tasks in your call log"):
        dsh.load_tasks("log")
    for prompt in ("first", "第二", "first"):
        client.ask(prompt)
    assert dsh.load_tasks("log") == [Task("first"), Task("第二")]
    dsh.configure(store=False)
    with pytest.raises(InputError, match="no call log"):
        dsh.load_tasks("log")
