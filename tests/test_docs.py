"""The manual's examples run, its links lead somewhere, and the notebooks end as their text says."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from dsh_notebook import DeepSeek
from dsh_notebook.notebook.commands import COMMANDS
from dsh_notebook.notebook.flags import FLAGS
from tests.support.kernel import started_kernel

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_examples_run(page):
    with started_kernel() as kernel:
        for example in [
            "import dsh_notebook as dsh\n%load_ext dsh_notebook\n%dsh demo",
            *blocks(page, "python"),
        ]:
            run = kernel.run(example)
            assert run.ok, (example, run.traceback)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_flag_and_command_is_in_the_manual():
    text = (ROOT / "docs/settings.md").read_text("utf-8") + (ROOT / "docs/magics.md").read_text("utf-8")
    names = [f"`{name}`" for name in DeepSeek.class_trait_names(config=True)]
    names += [flag.long for flag in FLAGS] + [f"%dsh {command}" for command in COMMANDS]
    assert [name for name in names if name not in text] == []


def test_both_readmes_give_the_same_commands():
    for language in ("sh", "python"):
        assert blocks(ROOT / "README.md", language) == blocks(ROOT / "README.zh-CN.md", language)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_a_saved_notebook_reads_in_a_static_viewer(path):
    notebook = nbformat.read(path, as_version=4)
    bundles = [
        output.data for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output
    ]
    assert bundles and "widgets" not in notebook.metadata
    assert not [
        data for data in bundles if "object>" in data["text/plain"] or "Thinking" in data["text/plain"]
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "01-quickstart",
            [
                "low · looks",
                "high · looks",
                "max · looks",
                "训练误差很低",
                "损失一开始是有限值",
                "6 steps in all",
            ],
        ),
        ("02-analysis", ["1 earlier turn sent", "case-sensitive", "negative", "replayed from"]),
        ("04-agent", ["max · Step 1", "high · Step 2", "low · Step 3", "KeyError", "after an error"]),
    ],
)
def test_final_outputs(name, expected):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "\n".join(output.get("data", {}).get("text/plain", "") for output in outputs)
    assert [words for words in expected if words not in shown] == []
