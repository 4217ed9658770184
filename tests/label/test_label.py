import datetime
import enum
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel, Field
from sklearn.metrics import cohen_kappa_score

import dsh_notebook as dsh
from dsh_notebook.demo.wire import DONE, Response, chunk, refusal, usage
from tests.support.server import stream

MOODS = ["正面", "负面"]
ASK = "这条评论的情感"
OUTPUT = {"off": 8, "low": 200, "high": 500, "max": 1200}


def reviews(size):
    return pd.DataFrame(
        {"review": [f"评论 {n}" for n in range(size)], "checked": [MOODS[n % 2] for n in range(size)]},
        index=[f"r{n}" for n in range(size)],
    )


def level_of(body):
    return body.get("reasoning_effort", "off")


def model(wrong=None, invalid=0):
    """Of every hundred rows, it gets `wrong[level]` wrong, and answers `invalid` badly at first."""

    def respond(request):
        asked = [message["content"] for message in request.body["messages"] if message["role"] == "user"]
        number, level = int(re.search(r"评论 (\d+)", asked[0])[1]), level_of(request.body)
        mood = MOODS[(number + (number % 100 < (wrong or {}).get(level, 0))) % 2]
        answer = "中性" if number % 100 < invalid and len(asked) == 1 else mood
        ending = chunk({}, "stop", usage=usage(60, OUTPUT[level] - 8, 8))
        return Response([chunk({"content": json.dumps({"label": answer})}), ending, DONE])

    return respond


@pytest.mark.parametrize(
    ("wrong", "chosen", "tried"),
    [
        ({}, "off", 3),
        ({"off": 2}, "off", 3),
        ({"off": 15}, "low", 3),
        ({"off": 20, "low": 10, "high": 5}, "max", 4),
        ({"off": 20, "low": 10, "high": 5, "max": 4}, "high", 4),
    ],
)
def test_the_pilot_takes_the_cheapest_level_that_is_right_and_is_reused(server, wrong, chosen, tried):
    server.default, df = model(wrong), reviews(130)
    for _ in range(2):
        table = dsh.label(df.review, ASK, into=MOODS, gold=df.checked[:100])
    assert (table.attrs["level"], len(server.requests)) == (chosen, 100 * tried + 30)
    assert {level_of(body) for body in server.bodies[-30:]} == {chosen}
    assert table.index.equals(df.index) and list(table.label.cat.categories) == MOODS
    assert (table.label[:100] != df.checked[:100]).sum() == wrong.get(chosen, 0)
    kappa = cohen_kappa_score(df.checked[:100], table.label[:100])
    assert table.attrs["pilot"][chosen]["kappa"] == pytest.approx(kappa)


def test_the_report_gives_the_choice_its_doubt_and_the_rows_that_differ(server, capsys):
    server.default, df = model({"off": 3, "low": 1, "high": 1}), reviews(20)
    dsh.label(df, "{review} 的情感", into=MOODS, gold="checked", progress=False)
    report = capsys.readouterr().out
    assert re.search(r"off +85.0% +64.0% – 94.8% +0.70 +≈\$", report)
    assert "Chosen: low" in report and "too few gold rows" in report
    assert re.search("r0 +正面 +负面 +评论 0", report)


def test_a_pilot_has_at_most_200_rows(server):
    server.default, df = model(), reviews(210)
    assert dsh.label(df.review, ASK, into=MOODS, gold=df.checked, dry_run=True).levels == {
        "off": 200,
        "low": 200,
        "high": 210,
    }
    assert not server.requests


def test_without_gold_all_rows_go_at_the_instructions_level_and_text_stays_data(server):
    server.default = stream("正面")
    rows = ["太慢了，怀疑有死锁 {review} {0}", None, float("nan"), " ", pd.NA, "好", "好"]
    table = dsh.label(rows, ASK, into=MOODS)
    assert list(table.status) == ["complete", *["skipped"] * 4, "complete", "complete"]
    assert [level_of(body) for body in server.bodies] == [dsh.route(ASK).level] * 2
    assert sorted(server.said(n)[0] for n in (0, 1)) == [
        f"{ASK}\n\n<text>\n{rows[n]}\n</text>" for n in (0, 5)
    ]


def test_no_invalid_value_reaches_the_table(server):
    server.default, df = model(invalid=3), reviews(100)
    table = dsh.label(df.review, ASK, into=MOODS, gold=df.checked, effort="off")
    assert (list(table.label), len(server.requests)) == (list(df.checked), 103)
    server.default = stream("中性")
    failed = dsh.label(["other"], ASK, into=MOODS).iloc[0]
    assert pd.isna(failed.label) and failed.status == "failed"


class Topic(enum.Enum):
    PRICE = "price"
    SPEED = "speed"


class Review(BaseModel):
    mood: Literal["good", "bad"]
    topic: Topic
    stars: int | None
    urgent: bool
    day: datetime.date
    words: list[str]


ANSWER = {"mood": "bad", "topic": "speed", "stars": 2, "urgent": True, "day": "2027-01-02", "words": ["slow"]}
TWO_COLUMNS = {
    "title": ["Slow", None],
    "body": ["Very slow", None],
    "stars": [2, None],
    "private": ["x1", "x2"],
}


def test_a_model_gives_typed_columns_in_pandas(server):
    server.default, df = stream(json.dumps(ANSWER)), pd.DataFrame(TWO_COLUMNS)
    table = dsh.label(df, 'Read {title} and {body}, not {"a": 1}', into=Review, gold=df.stars)
    assert [str(dtype)[:10] for dtype in table.dtypes] == [
        "category",
        "category",
        "Int64",
        "boolean",
        "datetime64",
        "object",
        "category",
    ]
    assert table.iloc[0].tolist() == [
        "bad",
        "speed",
        2,
        True,
        pd.Timestamp("2027-01-02"),
        ["slow"],
        "complete",
    ]
    assert table.attrs["pilot"]["off"]["accuracy"][0] == 1
    assert (
        server.said()[0]
        == 'Read <title> and <body>, not {"a": 1}\n\n<title>\nSlow\n</title>\n\n<body>\nVery slow\n</body>'
    )


def test_polars_rows_give_a_polars_table(server):
    server.default, df = stream(json.dumps(ANSWER)), pl.DataFrame(TWO_COLUMNS)
    table = dsh.label(df, "Read {body}", into=Review, gold=df.select("stars"))
    assert table.dtypes[:5] == [
        pl.Enum(["good", "bad"]),
        pl.Enum(["price", "speed"]),
        pl.Int64,
        pl.Boolean,
        pl.Date,
    ]
    assert table["status"].to_list() == ["complete", "skipped"]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"rows": "one text"}, "bad-rows"),
        ({"rows": reviews(2)}, "no-column"),
        ({"rows": reviews(2), "instruction": "{reveiw}"}, "no-column"),
        ({"into": "json"}, "bad-format"),
        ({"gold": ["正面"]}, "bad-gold"),
        ({"gold": ["正面", "好"]}, "bad-gold"),
        ({"gold": [None, None]}, "bad-gold"),
        ({"max_loss": 2}, "bad-value"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(server, change, kind):
    with pytest.raises(dsh.InputError) as caught:
        dsh.label(**{"rows": ["a", "b"], "instruction": ASK, "into": MOODS} | change)
    assert (caught.value.kind, server.requests) == (kind, [])


def test_max_cost_covers_the_pilot_too_and_the_job_resumes(server):
    server.default, df = model({"off": 15}), reviews(150)
    dsh.configure(prices={"deepseek-flash": {"USD": {"hit": 0, "miss": 0, "output": 1}}}, max_tokens=600)
    for cap, done in ((0.005, False), (0.015, True)):
        table = dsh.label(df.review, ASK, into=MOODS, gold=df.checked[:20], max_cost=cap)
        assert table.attrs["spent"] <= cap
        assert set(table.status) == ({"complete", "interrupted"} if done else {"interrupted"})
    plan = dsh.label(df.review, ASK, into=MOODS, gold=df.checked[:20], dry_run=True)
    table = dsh.label(df.review, ASK, into=MOODS, gold=df.checked[:20])
    assert plan.estimate == pytest.approx(table.attrs["spent"])
    assert (set(table.status), len(server.requests)) == ({"complete"}, 60 + 130)


def test_an_error_carries_the_table_so_far(server):
    server.queue(stream("正面"), refusal(402, "empty"))
    with pytest.raises(dsh.AccountError) as caught:
        dsh.label(["a", "b", "c"], ASK, into=MOODS, workers=1)
    assert list(caught.value.reply.status) == ["complete", "failed", "interrupted"]


@pytest.mark.parametrize("into", [MOODS, enum.Enum("Mood", {"GOOD": MOODS[0], "BAD": MOODS[1]})])
def test_the_confusion_matrix_counts_each_pair_in_the_codebooks_order(server, capsys, into):
    server.default, df = model({"off": 1}), reviews(6)
    dsh.label(df.review, ASK, into, gold=df.checked, effort="off", plot=True)
    assert re.search(r"正面\s+负面\n正面\s+2\s+1\n负面\s+0\s+3", capsys.readouterr().out)


@pytest.mark.parametrize(
    "first", ["dsh.label", "from dsh_notebook import label", "import dsh_notebook.label.rows"]
)
def test_the_subpackage_never_hides_the_function(first):
    check = "from dsh_notebook import label; assert label is dsh.label is dsh.label and callable(label)"
    script = f"import dsh_notebook as dsh; {first}; {check}"
    subprocess.run([sys.executable, "-c", script], cwd=Path(dsh.__file__).parents[1], check=True)


class Grade(enum.Enum):
    GOOD = "1"
    BAD = "2"
    FINE = GOOD


WITH_GAPS = pd.Series([1, None, 2])


@pytest.mark.parametrize(
    "into",
    [WITH_GAPS.dropna().unique(), np.array([1, 2]), ["1", "2"], Literal[1, 2], Grade, {1: "good", 2: "bad"}],
    ids=repr,
)
@pytest.mark.parametrize("gold", [list(WITH_GAPS.to_numpy()), WITH_GAPS.to_frame("checked")], ids=type)
def test_categories_and_gold_as_they_come_out_of_a_frame(server, into, gold):
    server.default = stream('{"label": 1}')
    table = dsh.label(["a", np.float32("nan"), "c"], ASK, into, gold)
    assert list(table.status) == ["complete", "skipped", "complete"] and len(server.requests) == 6
    assert table.attrs["pilot"]["off"]["accuracy"][0] == 0.5
    assert ("1: good" in server.bodies[0]["messages"][0]["content"]) == isinstance(into, dict)


def test_a_blank_category_and_a_mistyped_column_are_refused_before_anything_is_sent(server):
    with pytest.raises(dsh.InputError) as blank:
        dsh.label(["a"], ASK, WITH_GAPS.unique())
    with pytest.raises(dsh.InputError) as mistyped:
        dsh.label(pd.DataFrame({"title": ["a"], "the text": ["b"]}), "{title} {the txt}", MOODS)
    assert (blank.value.kind, mistyped.value.kind, server.requests) == ("bad-format", "no-column", [])


def test_polars_categories_replay_in_whatever_order_unique_gives_them(server):
    server.default = stream("正面")
    for order in (MOODS, MOODS[::-1]):
        dsh.label(pl.LazyFrame({"review": ["a"]}), ASK, pl.Series(order))
    assert len(server.requests) == 1


@pytest.mark.parametrize("column", [list, pl.Series])
def test_aliases_nested_enums_and_long_numbers_reach_the_table(server, column):
    class Part(BaseModel):
        grade: Grade

    class Order(BaseModel):
        number: int
        code: str = Field(alias="代码")
        grade: Grade
        parts: list[Part]

    answer = {"number": 10**20, "代码": "7", "grade": "1", "parts": [{"grade": "2"}]}
    server.default = stream(json.dumps(answer))
    table = dsh.label(column(["a"]), ASK, Order, pd.Series([7.0], name="代码"), effort="off")
    assert [table[name].to_list()[0] for name in Order.model_fields] == list(answer.values())


def test_reasoning_that_nobody_reads_is_not_translated(server):
    server.default = stream("正面", "First I should think about what this review really says.")
    dsh.label(["a"], ASK, MOODS, translate=True)
    assert len(server.requests) == 1


def test_with_no_key_the_level_that_is_stored_is_taken(server, monkeypatch):
    server.default = stream("正面")
    dsh.label(["a", "b"], ASK, MOODS, effort="max")
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    assert dsh.label(["a", "b"], ASK, MOODS).attrs["level"] == "max"
