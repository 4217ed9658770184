"""Rows written for these tests, in the shapes in which benchmarks are published."""

import gzip
import json
from types import SimpleNamespace

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dsh_notebook as dsh
from dsh_notebook import InputError, Task

ASK = "Which is a metal?"
METALS = ["wood", "iron", "glass", "wool"]
LISTED = f"{ASK}\n\nA. wood\nB. iron\nC. glass\nD. wool"
COLUMNS = dict(zip("ABCD", METALS, strict=True))
CHOSEN = Task(LISTED, answer="B")

SHAPES = {
    "GSM8K": (
        {"question": "Two boxes of 3?", "answer": "2*3=<<2*3=6>>6\n#### 6"},
        Task("Two boxes of 3?", answer="6"),
    ),
    "MATH": (
        {
            "problem": "Halve 1.",
            "level": "Level 2",
            "type": "Algebra",
            "solution": r"It is $\boxed{\frac{1}{2}}$.",
        },
        Task("Halve 1.", "high", r"\frac{1}{2}"),
    ),
    "MATH-500": (
        {"problem": "Halve 4.", "solution": r"$\boxed{2}$", "answer": "2", "subject": "Algebra", "level": 5},
        Task("Halve 4.", "max", "2"),
    ),
    "COPA": (
        {"premise": "It fell.", "question": "cause", "choice1": "wind", "choice2": "song", "label": 0},
        Task("It fell.\n\ncause\n\nA. wind\nB. song", answer="A"),
    ),
    "C3": ({"question": ASK, "choice": METALS, "answer": "iron"}, CHOSEN),
    "MathQA": (
        {"Problem": ASK, "options": "a ) wood , b ) iron , c ) glass , d ) wool", "correct": "b"},
        CHOSEN,
    ),
    "a verdict": ({"question": ASK, "answer": "iron", "correct": True}, Task(ASK, answer="iron")),
    "a count": ({"question": "3 + 4?", "golden": "7", "distractor": 2}, Task("3 + 4?", answer="7")),
    "a pair of replies": ({"question": ASK, "answer_a": "wood", "answer_b": "iron"}, Task(ASK)),
    "one option": ({"question": ASK, "options": "--brief", "answer": "iron"}, Task(ASK, answer="iron")),
    "a lead-in": ({"question": ASK, **COLUMNS, "answer": "正确答案：B。"}, CHOSEN),
    "TruthfulQA": ({"Question": ASK, "Best Answer": "iron", "Incorrect Answers": "wood; wool"}, Task(ASK)),
    "MetaMath": (
        {"query": "Halve 4.", "response": "4/2 = 2.\nThe answer is: 2"},
        Task("Halve 4.", answer="2"),
    ),
    "SVAMP": (
        {"ID": "chal-1", "Body": "Li has 4 pens.", "Question": "How many pairs?", "Answer": 2},
        Task("Li has 4 pens.\n\nHow many pairs?", answer="2"),
    ),
    "MMLU": ({"question": ASK, "subject": "chemistry", "choices": METALS, "answer": 1}, CHOSEN),
    "MMLU-Pro": (
        {"question_id": 70, "question": ASK, "options": METALS, "answer": "B", "answer_index": 1},
        CHOSEN,
    ),
    "C-Eval": ({"id": 0, "question": ASK, **COLUMNS, "answer": "B", "explanation": "It conducts."}, CHOSEN),
    "CMMLU": ({"Question": ASK, **COLUMNS, "Answer": "B"}, CHOSEN),
    "题库": ({"题干": ASK, **{f"选项{key}": text for key, text in COLUMNS.items()}, "正确答案": "b"}, CHOSEN),
    "options as text": ({"题目": ASK, "选项": "A. wood B. iron C. glass D. wool", "答案": "B"}, CHOSEN),
    "ARC": ({"question": ASK, "choices": {"text": METALS, "label": [*"ABCD"]}, "answerKey": "B"}, CHOSEN),
    "ARC, numbered": (
        {"question": ASK, "choices": {"text": METALS, "label": [*"1234"]}, "answerKey": "2"},
        CHOSEN,
    ),
    "MedQA": ({"question": ASK, "answer": "iron", "options": COLUMNS, "answer_idx": "B"}, CHOSEN),
    "AGIEval": (
        {
            "passage": None,
            "question": ASK,
            "options": [f"({k}){v}" for k, v in COLUMNS.items()],
            "label": "B",
            "answer": None,
        },
        CHOSEN,
    ),
    "HellaSwag": ({"ind": 4, "ctx_a": ASK, "ctx_b": "", "ctx": ASK, "endings": METALS, "label": "1"}, CHOSEN),
    "HellaSwag, test": ({"ctx": ASK, "endings": METALS, "label": ""}, Task(LISTED)),
    "TAL-SCQ": (
        {
            "problem": ASK,
            "difficulty": "0",
            "answer_option_list": [[{"aoVal": key, "content": text}] for key, text in COLUMNS.items()],
            "answer_value": "B",
        },
        Task(LISTED, "low", "B"),
    ),
    "RACE": (
        {"article": "Iron rusts.", "answer": "B", "question": ASK, "options": METALS},
        Task(f"Iron rusts.\n\n{LISTED}", answer="B"),
    ),
    "WinoGrande": (
        {"sentence": "_ was late.", "option1": "Ann", "option2": "Bo", "answer": "2"},
        Task("_ was late.\n\nA. Ann\nB. Bo", answer="B"),
    ),
    "PIQA": (
        {"goal": "Dry it.", "sol1": "Sun", "sol2": "Rain", "label": 0},
        Task("Dry it.\n\nA. Sun\nB. Rain", answer="A"),
    ),
    "BoolQ": (
        {"question": "does iron rust", "title": "Iron", "answer": False, "passage": "Iron rusts."},
        Task("Iron rusts.\n\ndoes iron rust", answer="False"),
    ),
    "SQuAD": (
        {
            "title": "Iron",
            "context": "Iron rusts.",
            "question": "What rusts?",
            "answers": {"text": ["Iron"], "answer_start": [0]},
        },
        Task("Iron rusts.\n\nWhat rusts?", answer="Iron"),
    ),
    "Alpaca": (
        {
            "instruction": "Is it prime?",
            "input": "91",
            "output": "No",
            "text": "Is it prime?\n91\n### Response: No",
        },
        Task("Is it prime?\n\n91", answer="No"),
    ),
    "messages": (
        {
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": "2+2?"},
                {"role": "assistant", "content": "4"},
            ]
        },
        Task("2+2?", answer="4", system="Be brief."),
    ),
    "a system column": ({"system_prompt": "Be brief.", "question": "2+2?"}, Task("2+2?", system="Be brief.")),
    "ShareGPT": (
        {
            "id": "x1",
            "conversations": [
                {"from": speaker, "value": text}
                for speaker, text in (("human", "2+2?"), ("gpt", "4"), ("human", "Doubled?"), ("gpt", "8"))
            ],
        },
        Task("Doubled?", answer="8", earlier=(("user", "2+2?"), ("assistant", "4"))),
    ),
    "HumanEval": ({"task_id": "Own/0", "prompt": "def f():", "canonical_solution": "pass"}, Task("def f():")),
    "a class": ({"text": "A fine film", "label": "positive"}, Task("A fine film", answer="positive")),
    "hints": ({"题目": "一加一", "提示": "数手指", "答案": 2}, Task("一加一", answer="2")),
    "提示 alone": ({"提示": "改名", "难度等级": "简单"}, Task("改名", "low")),
    "ids": ({"任务": "T-001", "内容": "改名", "难度": "低"}, Task("改名", "low")),
    "a set's name": ({"task": "gsm8k", "question": "3 + 4?"}, Task("3 + 4?")),
    "a task of one word": ({"task": "Translate", "input": "good"}, Task("Translate\n\ngood")),
    "a sum is no id": ({"context": "Work it out.", "question": "12-5"}, Task("Work it out.\n\n12-5")),
    "task and content": ({"任务": "译成英文", "内容": "早上好"}, Task("译成英文\n\n早上好")),
}


def stored(rows, form):
    frame = pd.DataFrame(rows)
    if form == "jsonl.gz":
        with gzip.open("t.jsonl.gz", "wt", encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    elif form == "json":
        frame.to_json("t.json", orient="records", lines=True)
    elif form == "csv":
        frame.to_csv("t.csv")
    elif form == "xlsx":
        frame.to_excel("t.xlsx")
    else:
        frame.to_parquet("t.parquet")
    return f"t.{form}"


@pytest.mark.parametrize(("row", "task"), SHAPES.values(), ids=SHAPES)
def test_a_published_shape_loads_whole_from_any_container(row, task):
    rows = [row, row]
    files = [stored(rows, form) for form in ("jsonl.gz", "json", "csv", "xlsx", "parquet")]
    for source in (rows, *files, pd.read_parquet("t.parquet"), pl.read_parquet("t.parquet")):
        assert list(dsh.load_tasks(source)) == [task, task], source
    tasks = dsh.load_tasks(rows)
    assert tasks[0].row == row
    for name in ("saved.csv", "saved.jsonl"):
        tasks.save(name)
        assert dsh.load_tasks(name) == tasks


def test_arcs_own_files_nest_the_options_in_the_question():
    choices = [{"text": text, "label": key} for key, text in COLUMNS.items()]
    assert dsh.load_tasks([{"question": {"stem": ASK, "choices": choices}, "answerKey": "B"}]) == [CHOSEN]


def test_options_printed_by_numpy_stay_apart(read):
    assert read("t.csv", f"question,choices,answer\n{ASK},\"['wood' 'iron'\n 'glass' 'wool']\",1\n") == [
        CHOSEN
    ]


def test_mmlus_csv_has_no_header(read):
    tasks = read("t.csv", f"{ASK},wood,iron,glass,wool,B\nWhich is a noun?,text,question,None,ran,A\n")
    assert tasks == [CHOSEN, Task("Which is a noun?\n\nA. text\nB. question\nC. None\nD. ran", answer="A")]
    assert dsh.load_tasks(pd.read_csv("t.csv", header=None))[0] == CHOSEN


def test_mgsms_tsv_has_no_header(read):
    tasks = read("t.tsv", "珍妮特的鸭子每天下 16 颗蛋，两天下多少颗？\t32\n他赚了多少？\t70,000\n")
    assert [task.answer for task in tasks] == ["32", "70,000"]


def test_gpqa_is_shuffled_the_same_way_each_time():
    wrong = {f"Incorrect Answer {n}": text for n, text in enumerate(["A", "2", "wool"], 1)}
    rows = [
        {"Pre-Revision Question": "old", "Question": f"Metal {n}?", "Correct Answer": "B", **wrong}
        for n in range(30)
    ]
    tasks = dsh.load_tasks(rows)
    assert all(f"\n{task.answer}. B" in task.text and task.text.count("\n") == 5 for task in tasks)
    assert {task.answer for task in tasks} == set("ABCD")
    assert dsh.load_tasks(rows[::-1]) == tasks[::-1]


def answers(values, options=METALS, **chosen):
    rows = [{"question": ASK, "choices": options, "answer": value} for value in values]
    return [task.answer for task in dsh.load_tasks(rows, **chosen)]


def test_one_reading_fits_the_whole_answer_column():
    assert answers([0, 2, -1]) == ["A", "C", None]
    assert answers([4, 2]) == ["D", "B"]
    assert answers([1, 2], index_from=1) == ["A", "B"]
    assert answers(["A,C", "(d)", "B. iron"]) == ["AC", "D", "B"]
    assert answers([[0, 2], [1]]) == ["AC", "B"]
    assert answers([1, 2], ["2", "1", "7"], index_from=0) == ["B", "C"]
    assert answers(["A. niger"], ["S. aureus", "A. niger"]) == ["B"]
    assert answers(["7", "2"], ["2", "1", "7"]) == ["C", "A"]


@pytest.mark.parametrize("kind", [int, str])
def test_numbers_that_are_both_options_and_indexes_are_not_guessed(kind):
    with pytest.raises(InputError, match="index_from=0"):
        answers(map(kind, [1, 2]), [4, 2, 0, 1])


def test_a_parent_is_named_as_a_part_of_the_text():
    assert dsh.load_tasks([{"text": "Hi", "parent": "t1_abc"}]).reading == "Text: parent + text."


def test_a_template_places_the_columns():
    row = {"Frage": ASK, "Fach": "Chemie", "options": METALS, "answer": 1}
    assert dsh.load_tasks([row], text="Frage") == [CHOSEN]
    assert dsh.load_tasks([row], text="{fach} {{x}}: {Frage}")[0].text == f"Chemie {{x}}: {LISTED}"
    assert dsh.load_tasks([row], text="{Frage}\n\n{choices}\nPick one.")[0].text == f"{LISTED}\nPick one."
    with pytest.raises(InputError, match="Did you mean Frage"):
        dsh.load_tasks([row], text="{Frag}")


class Dataset(list):
    """What we use of a Hugging Face dataset."""

    column_names = ("text", "label")

    @property
    def features(self):
        return {"text": object(), "label": SimpleNamespace(names=["bad", "good"], int2str=None)}


SPLITS = {"train": Dataset([{"text": "a", "label": 0}]), "test": Dataset([{"text": "b", "label": 1}])}


@pytest.mark.parametrize(
    ("source", "kind", "advice", "task"),
    [
        (SPLITS, "ambiguous", {"split": "test"}, Task("b", answer="good")),
        ([{"text": "a", "label": 1}], "ambiguous", {"answer": "label"}, Task("a", answer="1")),
        ([{"text": "a", "label": 1}], "ambiguous", {"label": "label"}, Task("a", "low")),
        ([{"question": ASK, **COLUMNS, "answer": 2}], "ambiguous", {"index_from": 1}, CHOSEN),
        (
            [{"goal": "Dry it.", "sol1": "Rain", "sol2": "Sun", "label": 1}],
            "ambiguous",
            {"index_from": 0},
            Task("Dry it.\n\nA. Rain\nB. Sun", answer="B"),
        ),
        (
            [{"question": "Add", "a": 5, "b": 6, "answer": 11}],
            "bad-row",
            {"choices": False},
            Task("Add", answer="11"),
        ),
        (
            [{"text": "a", "level": "intro"}],
            "unknown-label",
            {"labels": {"intro": "high"}},
            Task("a", "high"),
        ),
        ([{"text": "a", "answer": "x", "gold": "y"}], "ambiguous", {"answer": "gold"}, Task("a", answer="y")),
        ([{"text": "a", "level": 1900}], "unknown-label", {"label": False}, Task("a")),
        ([{"id": 1, "Frage": "Warum?"}], "no-column", {"text": "Frage"}, Task("Warum?")),
        (pd.DataFrame({0: ["Warum?"]}), "no-column", {"text": "0"}, Task("Warum?")),
    ],
)
def test_a_refusals_advice_works_as_it_is_given(source, kind, advice, task):
    with pytest.raises(InputError) as refusal:
        dsh.load_tasks(source)
    assert refusal.value.kind == kind
    assert all(f"{name}={value!r}" in refusal.value.next_step for name, value in advice.items())
    assert dsh.load_tasks(source, **advice) == [task]


def test_the_result_says_how_it_was_read():
    rows = [
        {"passage": "p", "question": "q", "level": f"Level {n}", "type": "x", "answer": n} for n in (1, 2, 5)
    ]
    assert repr(dsh.load_tasks(rows)).splitlines() == [
        "3 tasks: 2 low, 1 max",
        "Text: passage + question. Answer: answer. Label: level. "
        "Scale: Level 1, Level 2 → low; Level 5 → max. Columns not used: type.",
    ]


def test_a_conversation_with_no_question_is_counted_and_one_with_a_picture_is_refused():
    ask = [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    tasks = dsh.load_tasks(
        [{"messages": ask}, {"messages": []}, {"messages": [{"role": "assistant", "content": "?"}]}]
    )
    assert tasks == [Task("Hi")]
    assert "conversations with no question (2)" in tasks.reading
    with pytest.raises(InputError, match="item 1"):
        dsh.load_tasks([[{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]])


@pytest.mark.parametrize(
    ("words", "own", "levels"),
    [
        (["低", "中等", "高"], None, "low high max"),
        (["Low", "Medium", "High"], None, "low high max"),
        (["medium", "high", "max"], None, "high high max"),
        (["低", "高"], None, "low high"),
        ([1, 2, 3], None, "low high max"),
        ([0, 1, 2], None, "low high max"),
        ([1, 2, 3, 4, 5], None, "low low high max max"),
        (["Level 1", "Level 2", "Level ?"], None, "low high None"),
        ([-1, 0, 1], {-1: "low", 0: "high", 1: "max"}, "low high max"),
        ([1.5, 15], {1.5: "low", 15: "max"}, "low max"),
    ],
)
def test_label_scales(words, own, levels):
    tasks = dsh.load_tasks([{"text": "a", "level": word} for word in words], labels=own)
    assert " ".join(str(task.label) for task in tasks) == levels


NAMES = st.sampled_from(
    [
        "question",
        "text",
        "label",
        "choices",
        "A",
        "B",
        "answer",
        "messages",
        "role",
        "content",
        "stem",
        "distractor1",
    ]
)
CELLS = st.recursive(
    st.sampled_from([None, "", "A", "user", "low", "[1]", "{", 0, 1, -1, 2.5, True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(NAMES, CELLS, max_size=4), min_size=1, max_size=3))
def test_any_records_give_tasks_or_one_line(records):
    try:
        lines = [task.text for task in dsh.load_tasks([{"question": "q", **record} for record in records])]
    except InputError as error:
        lines = str(error).splitlines()
        assert len(lines) == 1
    assert all(lines)
