import math
from pathlib import Path
from types import SimpleNamespace

import pytest
from IPython.core.error import UsageError

import dsh_notebook as dsh
from dsh_notebook.client import default_client
from dsh_notebook.lab.tuner import opening
from dsh_notebook.notebook import commands
from dsh_notebook.notebook.tuning import split_line


def tune(line, **variables):
    commands.run(SimpleNamespace(user_ns=variables), default_client(), f"tune {line}")
    tuner = list(opening._open)[-1]
    tuner.close()
    return tuner.tasks


@pytest.mark.parametrize(
    ("line", "source", "options"),
    [
        ("", "", {}),
        ("label=False", "", {"label": False}),
        (r"C:\new\Tom's tasks.csv sheet=2024", r"C:\new\Tom's tasks.csv", {"sheet": "2024"}),
        ('"a b=c.csv" answer=Correct Answer', '"a b=c.csv"', {"answer": "Correct Answer"}),
        (r'rows text="{a}\n x={b}", index_from = 1', "rows", {"text": "{a}\n x={b}", "index_from": 1}),
        ('题库.xlsx labels={-1: "low", "a b=": "max"}', "题库.xlsx", {"labels": {-1: "low", "a b=": "max"}}),
    ],
)
def test_options_are_written_as_in_python_or_as_bare_words(line, source, options):
    assert split_line(line) == (source, options)


def test_the_loaders_options_reach_the_loader():
    Path("run seed=1.csv").write_text("a,b,c\n甲,乙,3\n", encoding="utf-8")
    [task] = tune('"run seed=1.csv" text="{a} {b}" label=c labels={3: "max"}')
    assert (task.text, task.label) == ("甲 乙", "max")


@pytest.mark.parametrize(
    ("line", "kind"),
    [("lable=x", "unknown-name"), ('text="{a}', "bad-value"), ("labels={1: low}", "bad-value")],
)
def test_a_bad_option_is_named(line, kind):
    with pytest.raises(UsageError, match=line.split("=")[0]) as raised:
        tune(line)
    assert raised.value.args[0].kind == kind


@pytest.mark.parametrize("variable", [math.log, ["epoch 1"]])
def test_log_is_the_call_log_whatever_else_has_that_name(variable):
    with pytest.raises(dsh.InputError, match="call log") as raised:
        tune("log", log=variable)
    assert raised.value.kind == "no-tasks"


def test_a_variable_can_hold_the_tasks():
    assert tune("rows", rows=["Rename x"])[0].text == "Rename x"
