"""The public names: their types, and the examples in their docstrings."""

import doctest
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import dsh_notebook as dsh
from dsh_notebook.client import default_client
from dsh_notebook.config.settings import Options
from dsh_notebook.notebook.commands import start_demo, stop_demo

FUNCTIONS = [name for name in dsh.__all__ if inspect.isroutine(getattr(dsh, name))]


@pytest.mark.parametrize("name", [*FUNCTIONS, "DeepSeek", "Router"])
def test_a_docstring_has_an_example_that_runs(name):
    names = {"dsh": dsh, **{each: getattr(dsh, each) for each in dsh.__all__}}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(dsh, name)), names, name, None, 0)
    start_demo(default_client())
    try:
        result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    finally:
        stop_demo(default_client())
    assert result.attempted and not result.failed


def test_every_setting_is_a_typed_keyword():
    assert set(Options.__annotations__) == {"api_key", *dsh.DeepSeek.class_trait_names(config=True)}


def test_mypy_rejects_each_mistake_and_nothing_else(tmp_path):
    lines = [
        "import dsh_notebook as dsh",
        "dsh.ask(3)",
        "dsh.ask('a', fromat=1)",
        "dsh.ask('a').txet",
        "dsh.aks('a')",
        "text: str = dsh.ask('a', format='json', effort='low').text",
        "dsh.ask_many(['a'], dry_run=True).estimate + dsh.route('a').score",
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"]
    report = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True).stdout
    assert {int(line.split("use.py:")[1][0]) for line in report.splitlines() if " error:" in line} == {
        2,
        3,
        4,
        5,
    }
