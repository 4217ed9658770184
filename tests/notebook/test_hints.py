"""The slips that new users make, most of them while typing Chinese."""

import pandas as pd
import pytest

from dsh_notebook.notebook.flags import parse_line
from dsh_notebook.notebook.hints import hints

NAMESPACE = {"df": pd.DataFrame(), "成绩": pd.Series(), "_": pd.DataFrame(), "mean": 1}


@pytest.mark.parametrize(
    ("line", "body", "kind", "advice"),
    [
        ("有没有异常值？ -v df", "", "stray-flag", "-v"),
        ("有没有异常值？--outputs 1 -t", "", "stray-flag", "--outputs"),
        ("", "——fix", "stray-flag", "--fix"),
        ("-v df", "-e max\nprove it", "stray-flag", "-e"),
        ("df里有异常值吗", "", "not-attached", "-v df"),
        ("", "Look at df.\nWhich column is skewed?", "not-attached", "-v df"),
        ("比较df和成绩", "", "not-attached", "-v df, 成绩"),
        ("解释上面的结果", "", "not-attached", "--outputs 1"),
        ("", "Explain the plot above.", "not-attached", "--outputs 1"),
    ],
)
def test_a_prompt_that_counts_on_what_was_not_sent_gets_a_hint(line, body, kind, advice):
    flags = parse_line(line)
    (note,) = hints(flags, body or flags.prompt, NAMESPACE, in_chat=False)
    assert note.kind == kind and advice in note


@pytest.mark.parametrize(
    "line",
    [
        "what does grep -v do to a file?",
        "what is x-t",
        "what is a pdf, and its mean _ ?",
        "60 分以上算及格吗，keep those above 60",
        "x = df.mean()\nexplain the code above",
        "-v df explain df and the result above",
        "-c 解释上面的结果",
        "--agent plot df",
    ],
)
def test_other_prompts_get_none(line):
    flags = parse_line(line)
    assert not hints(flags, flags.prompt, NAMESPACE, in_chat=False)


def test_a_hint_is_on_the_status_line_and_not_in_the_request(server, kernel):
    assert "--outputs 1" in kernel.run("%deepseek 解释上面的结果").outputs[-1]["text/plain"]
    assert server.said() == ["解释上面的结果"]


@pytest.mark.parametrize(
    "cell", ["%deepseek什么是熵？", "%%deepseek什么是熵？", "# 第一题\n\n%%deepseek\n什么是熵？"]
)
def test_a_missing_space_or_a_comment_above_does_no_harm(server, kernel, cell):
    assert kernel.run(cell).ok and server.said() == ["什么是熵？"]
    assert not kernel.run("%deepseek --cells 1 hi").ok  # That cell is a question, not code to attach.


def test_code_above_the_cell_magic_is_refused_in_one_line(server, kernel):
    kernel.run("%deepseek older", cell="a")
    run = kernel.run("x = 1\n%%deepseek -e low\n什么是熵？", cell="b")
    assert not run.ok and "must start its cell" in run.everything
    assert "什么是熵" in kernel.run("%deepseek -c more", cell="c").traceback[0] and len(server.requests) == 1
    assert kernel.run('text = """\n%%deepseek\n"""').ok


def test_a_path_with_spaces_is_told_to_get_quotes(server, kernel, tmp_path):
    (tmp_path / "期末 成绩 表.csv").write_text("a\n1\n")
    run = kernel.run("%deepseek --file 期末 成绩 表.csv 看看")
    assert "put quotes" in run.traceback[0] and not server.requests
