"""The tour's notebooks show what their text says, each edition in its own language."""

import re
from pathlib import Path

import nbformat
import pytest

from dsh_notebook.demo.catalogue import listed_prompts
from dsh_notebook.demo.server import serve_scripts
from tests.support.kernel import started_kernel
from tests.support.tour import CLAIMS, first_unmet_claim

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*/*.ipynb"))
HAN = re.compile("[一-鿿]")
ENGLISH_PHRASE = re.compile("[a-z]+ [a-z]+ [a-z]+")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: f"{path.parent.name}/{path.stem}")


def cells(path, kind):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == kind]


@pytest.mark.parametrize("name", CLAIMS)
def test_the_editions_have_the_same_cells_each_in_its_own_language(name):
    english, chinese = (FOLDER / language / f"{name}.ipynb" for language in ("en", "zh"))
    for kind in ("code", "markdown"):
        assert [cell.id for cell in cells(english, kind)] == [cell.id for cell in cells(chinese, kind)]
        assert [cell.id for cell in cells(english, kind) if HAN.search(cell.source)] == []
    prose = re.sub("`.*?`", "", "\n".join(cell.source for cell in cells(chinese, "markdown")))
    assert ENGLISH_PHRASE.findall(prose) == []


@each_notebook
def test_a_saved_notebook_reads_in_a_static_viewer(path):
    outputs = [output for cell in cells(path, "code") for output in cell.outputs]
    shown = "\n".join(
        output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs
    )
    assert first_unmet_claim(path, shown) is None
    assert "object>" not in shown and "jupyter.widget" not in path.read_text("utf-8")
    prose = "\n".join(cell.source for cell in cells(path, "markdown"))
    assert [link for link in re.findall(r"\]\(([^)#]+)", prose) if not (path.parent / link).exists()] == []


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_demo_lists_the_prompts_of_the_quickstart_in_its_language(language):
    first, *others = cells(FOLDER / language / "01-quickstart.ipynb", "code")
    asked = [cell.source for cell in others if cell.source.startswith("%%deepseek")]
    as_lines = [source[1:].replace(" --yes-in-demo", "").replace("\n", " ") for source in asked]
    assert listed_prompts(language) == as_lines
    with started_kernel() as kernel:
        assert re.findall("%deepseek .*", kernel.run(first.source).printed) == as_lines


@each_notebook
def test_no_notebook_forces_the_demo_on_or_runs_a_real_models_code_unasked(path):
    code = "\n".join(cell.source for cell in cells(path, "code"))
    assert re.findall("%dsh demo.*", code) == ["%dsh demo auto"]
    assert "--yes" not in code.split()
    assert "--format code" not in code  # It would add a cell, which the next Run All would run.


def test_after_a_login_the_first_cell_leaves_the_demo_off_and_the_agent_asks():
    first, agent, *_ = cells(FOLDER / "en/04-agent.ipynb", "code")
    with serve_scripts() as url, started_kernel({"DEEPSEEK_BASE_URL": url}) as kernel:
        assert kernel.run(first.source).ok
        assert kernel.run("%dsh login", answers=["sk-typed-at-the-prompt"]).ok
        assert "%deepseek" not in kernel.run(first.source).printed
        declined = kernel.run(agent.source, answers=["n"])
        assert declined.ok and len(declined.questions) == 1
        assert not kernel.value("'scores' in globals()")
