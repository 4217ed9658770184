"""Which language our own words are in, and that it changes nothing that is sent or stored."""

import io
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import dsh_notebook as dsh
from dsh_notebook.demo.wire import refusal
from dsh_notebook.text import language
from dsh_notebook.text.language import current_language, notice_prompt
from dsh_notebook.text.plain import table
from tests.support.kernel import started_kernel
from tests.support.server import stream

HAN = re.compile("[一-鿿]")


@pytest.fixture(autouse=True)
def auto(monkeypatch):
    """An English system, with no language chosen."""
    for name in ("DSH_NOTEBOOK_LANGUAGE", "LC_ALL", "LC_MESSAGES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LANG", "C.UTF-8")


@pytest.mark.parametrize(
    ("environment", "setting", "expected"),
    [
        ({}, "auto", "en"),
        ({"LANG": "zh_CN.UTF-8"}, "auto", "zh"),
        ({"LANG": "zh_TW.UTF-8"}, "auto", "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "de_DE.UTF-8"}, "auto", "en"),
        ({"LC_MESSAGES": "zh_CN.GB18030"}, "auto", "zh"),
        ({"DSH_NOTEBOOK_LANGUAGE": "zh"}, "auto", "zh"),
        ({"DSH_NOTEBOOK_LANGUAGE": "zh-CN"}, "auto", "zh"),
        ({"DSH_NOTEBOOK_LANGUAGE": "EN", "LANG": "zh_CN.UTF-8"}, "auto", "en"),
        ({"DSH_NOTEBOOK_LANGUAGE": "auto", "LANG": "zh_CN.UTF-8"}, "auto", "zh"),
        ({"DSH_NOTEBOOK_LANGUAGE": "zh"}, "en", "en"),
        ({"DSH_NOTEBOOK_LANGUAGE": "en"}, "zh", "zh"),
    ],
)
def test_the_setting_comes_before_the_variable_and_that_before_the_locale(
    monkeypatch, environment, setting, expected
):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    dsh.configure(language=setting)
    with pytest.raises(dsh.InputError) as caught:
        dsh.configure(retries=-1)
    assert str(caught.value) == (
        "retries 不能取这个值。请填写不小于 0 的整数。"
        if expected == "zh"
        else "retries cannot take that value. Give a whole number, 0 or more."
    )


def test_windows_names_its_locale_in_words(monkeypatch):
    monkeypatch.delenv("LANG")
    monkeypatch.setattr(language.locale, "setlocale", lambda category: "Chinese (Simplified)_China.936")
    assert current_language() == "zh"


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("什么是闭包？", "zh"),
        ("請解釋什麼是過擬合。", "zh"),
        ("用 pandas 读取 CSV 文件", "zh"),
        ("这是怎么回事\nTraceback (most recent call last):\n  File a.py, line one, in main", "zh"),
        ("```python\nfor row in rows: print(row)\n```\n解释这段代码", "zh"),
        ("What does 过拟合 mean in this paper?", "en"),
        ('Translate "电池半天就没电，非常失望"', "en"),
        ("Classify: 电池半天就没电，非常失望", "en"),
        ("Summarise this review\n电池半天就没电，非常失望", "en"),
        ("機械学習とは何ですか", "en"),
        ("Qu'est-ce qu'une dérivée ?", "en"),
    ],
)
def test_auto_follows_what_the_user_wrote_and_not_what_they_pasted(prompt, expected):
    notice_prompt(prompt)
    notice_prompt("And in English?")
    assert current_language() == expected


def test_a_chosen_language_outlasts_a_chinese_prompt(client):
    client.configure(language="en")
    assert client.ask("什么是闭包？", attach={"x": 1}).notes == ["attached: x"]


@pytest.mark.parametrize(("encoding", "expected"), [("cp1252", "en"), ("gbk", "zh")])
def test_auto_stays_english_where_chinese_cannot_be_printed(monkeypatch, encoding, expected):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    notice_prompt("什么是闭包？")
    assert current_language() == expected


def test_the_first_chinese_prompt_has_chinese_notes(client):
    reply = client.ask("总结一下", attach={"log": "word " * 100_000})
    assert [note.kind for note in reply.notes if HAN.search(note)] == ["attached", "cut"]


def test_label_goes_by_its_instruction_and_not_by_its_rows(server, client):
    server.default = stream('{"label": "bad"}')
    for instruction, expected in [("sentiment", "en"), ("情感倾向", "zh")]:
        dsh.label(["电池半天就没电，非常失望。"], instruction, ["good", "bad"], client=client)
        assert current_language() == expected


def test_a_batchs_rows_and_a_calls_own_language_change_nothing_for_later_calls(client, monkeypatch):
    monkeypatch.delenv("DSH_NOTEBOOK_LANGUAGE", raising=False)
    client.ask_many(["什么是闭包？"], progress=False)
    chinese = [
        client.ask("什么是闭包？", language="zh"),
        dsh.DeepSeek(language="zh").ask("What is a closure?"),
    ]
    assert [reply.language for reply in (*chinese, client.ask("What is a mean?"))] == ["zh", "zh", "en"]
    with pytest.raises(dsh.InputError, match=HAN):
        client.ask("hello", language="zh", effort="hard")
    assert not HAN.search(repr(client.ask("hello", dry_run=True)).partition("\n")[0])


def test_dry_runs_and_routing_speak_the_calls_language(client):
    assert "未发送" in repr(client.ask("hello", dry_run=True, language="zh"))
    assert "Dry run" not in repr(client.ask_many(["hello"], dry_run=True, language="zh"))
    with pytest.raises(dsh.InputError, match=HAN):
        dsh.DeepSeek(language="zh").route(3)


def test_a_batchs_threads_speak_the_language(server, client):
    server.default = refusal(400, "no")
    replies = client.ask_many(["hello"] * 3, workers=3, progress=False, language="zh")
    assert [reply.error.next_step for reply in replies] == ["请修改请求或设置。"] * 3


def test_a_kernel_turns_to_chinese_with_the_first_chinese_cell(server):
    with started_kernel() as kernel:
        kernel.run("%load_ext dsh_notebook")
        assert "tokens" in kernel.run("%%deepseek\nWhat is a closure?").shown()
        first = kernel.run("%%deepseek\n什么是闭包？")
        assert "秒" in first.shown() and "思考过程" in first.shown()
        assert not re.search(
            "waiting|Reasoning|tokens|looks", str([frame["text/plain"] for frame in first.frames])
        )
        assert "DeepSeek.retries=4\n    收到第一个 token 之前" in kernel.run("%config DeepSeek").printed
        kernel.run("%config DeepSeek.language = 'en'")
        assert not HAN.search(kernel.run("%config DeepSeek").printed)


@pytest.mark.parametrize("chinese_width", [2, 1.66], ids=["a terminal", "a browser"])
def test_a_table_lines_up_however_wide_chinese_is(chinese_width):
    lines = table(
        [["", "正确率", "#"], ["始终用 low", "63%", "#"], ["路由器（交叉验证）", "96.5%", "#"]]
    ).split("\n")
    widths = {round(sum(1 if char.isascii() else chinese_width for char in line), 2) for line in lines}
    assert len(widths) == 1


def test_a_rejection_is_shown_in_chinese_and_sent_in_english(server, client):
    server.default = stream("no braces")
    with pytest.raises(dsh.DeepSeekError) as caught:
        client.ask("Give JSON.", format="json", language="zh")
    assert caught.value.cause == "回答未通过校验：不是有效的 JSON。"
    assert "it is not valid JSON" in server.said()[-1]


def test_a_stopped_sweep_is_saved_without_our_words(client):
    tasks = [(f"What is {n} + 1?", None, n + 1) for n in range(20)]
    stopped = dsh.sweep(tasks, client=client, language="zh")
    stopped.save("sweep.json")
    assert HAN.search(stopped.stopped) and not HAN.search(str(json.loads(Path("sweep.json").read_bytes())))
    assert dsh.load_tasks("sweep.json").stopped.kind == stopped.stopped.kind == "all-wrong"


# Every way to send or store something, all in English, so that any Chinese would be ours.
WORK = [
    "import pandas as pd, dsh_notebook as dsh\ndf = pd.DataFrame({'a': range(999), 'password': 'hunter22'})",
    "tasks = [('What is 1 + 1?', None, 2), ('What is 2 + 0?', None, 2)]\nresults = dsh.sweep(tasks)",
    "results.save('sweep.json', overwrite=True); dsh.fit(results).save('router.json', overwrite=True)",
    "ours = [results, dsh.compare(results), dsh.fit(results), dsh.evaluate(dsh.Router())]",
    "dsh.load_tasks(tasks).save('tasks.csv', overwrite=True)",
    "dsh.label(['fine', 'awful', None], 'mood', ['good', 'bad'], gold=['good', 'bad', None]);",
    "replies = dsh.ask_many(['JSON, please'], format='json', check=lambda reply: dsh.load_tasks([]))",
    "long = 'word ' * 100_000\nlong[:9]",
    "%%deepseek -v df -v long -v ours --outputs 1 --cells 2\nDescribe these.",
    "%%deepseek -c\nAnd then?",
    "df.nope",
    "%%deepseek --fix --max-tokens 5\nPourquoi cette cellule a-t-elle échoué ?",
    "%%deepseek --agent --yes\nPrint the results.",
]


def respond(request):
    messages = request.body["messages"]
    if "tools" in request.body and messages[-1]["role"] != "tool":
        code = "print(results); dsh.load_tasks('missing.csv')"
        return stream("", "Hm.", calls=[("run_python", {"code": code}), ("no_such_tool", {})])
    if "JSON" in json.dumps(messages):
        return stream('{"label": "good"}' if len(messages) > 2 else "nonsense", "Hm.")
    return stream("Answer: 2", "Hm.", finish="length" if request.body.get("max_tokens") == 5 else "stop")


def test_changing_the_language_pays_for_nothing_again_and_stores_none_of_our_words(server, tmp_path):
    server.default = respond
    sent = []
    for chosen in ("zh", "en"):
        with started_kernel(cwd=tmp_path) as kernel:
            kernel.run(f"%load_ext dsh_notebook\n%config DeepSeek.language = '{chosen}'")
            kernel.run("%config DeepSeek.steering = 'off'\n%config DeepSeek.store = 'store.sqlite'")
            runs = [kernel.run(cell, cell=str(number)) for number, cell in enumerate(WORK)]
        assert [cell for cell, run in zip(WORK, runs, strict=True) if not run.ok] == ["df.nope"]
        assert bool(HAN.search(runs[-1].shown())) == (chosen == "zh")
        sent.append(len(server.requests))
        with closing(sqlite3.connect("store.sqlite")) as store:
            kept = [*store.iterdump(), json.dumps(server.bodies)]
        kept += [Path(name).read_text("utf-8") for name in ("sweep.json", "router.json", "tasks.csv")]
        assert re.findall(r".{,40}(?:[一-鿿]|\\u[4-9])", "\n".join(kept)) == []
    assert sent[0] == sent[1] > len(WORK)
