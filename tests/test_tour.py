"""The tour's notebooks show what their text says, each edition in its own language."""

import re
from pathlib import Path

import nbformat
import pytest

from dsh_notebook.demo.catalogue import listed_prompts
from dsh_notebook.demo.server import serve_scripts
from tests.support.kernel import started_kernel

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*/*.ipynb"))
HAN = re.compile("[一-鿿]")
ENGLISH_PHRASE = re.compile("[a-z]+ [a-z]+ [a-z]+")

# What each notebook's text promises, as patterns that its outputs hold in this order.
CLAIMS = {
    "01-quickstart": ["^low · ", "^high · ", "^max · ", "训练误差很低", "损失一开始是有限值", "p = 0.00"],
    "02-analysis": ["1310", r"= 131$", "-0.64", "^clean.shape$", r"low +complete", "replayed from|重放"],
    "03-tuning": [r"^Router\(", r"max +100%", "Measure 100|实测 100", "random mix|随机混合"],
    "04-agent": ["^1 +max +done", "^2 +high +done", "^3 +low +failed", "^4 +high +done", "'low', 'high'"],
    "05-labelling": [r"^off +75", r"^low +100", "(Chosen|选).*low", r"^9 .*(negative|负面)"],
}

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: f"{path.parent.name}/{path.stem}")


def cells(path, kind):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == kind]


def run_all(kernel, path):
    """Unlike nbval, this keeps the history that `--outputs` reads, so it runs `nbval-skip` cells too."""
    runs = []
    for cell in cells(path, "code"):
        runs.append(kernel.run(cell.source, cell=cell.id))
        fails_on_purpose = "raises-exception" in cell.metadata.get("tags", [])
        assert runs[-1].ok != fails_on_purpose, (cell.source, runs[-1].traceback)
    return runs


def first_unmet_claim(path, shown):
    shown = shown.replace("\u3000", " ")  # Chinese tables are padded with wide spaces too.
    for claim in CLAIMS[path.stem]:
        if not (found := re.search(claim, shown, re.MULTILINE)):
            return claim
        shown = shown[found.end() :]
    return None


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


@each_notebook
def test_run_all_shows_what_the_text_says_and_adds_no_cell(path):
    with started_kernel() as kernel:
        runs = run_all(kernel, path)
    assert first_unmet_claim(path, "\n".join(run.printed + run.shown() for run in runs)) is None
    assert not any(run.reply.get("payload") for run in runs)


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
