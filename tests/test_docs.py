"""The manual's examples show what it says, and its links lead somewhere.

A `text` block is the output of the `python` block before it, unless a heading comes between them. Each of its
lines must be a whole line of the real output, in the same order. Lines may be left out, `...` stands for any
text within a line, and any duration, date or time of day stands for any other. Prices are off-peak.
"""

import re
from itertools import pairwise, takewhile
from pathlib import Path

import pytest

from dsh_notebook import DeepSeek
from dsh_notebook.notebook.commands import COMMANDS
from dsh_notebook.notebook.flags import FLAGS
from tests.support.kernel import started_kernel

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
NOT_FEATURES = {"architecture", "benchmarks", "limits", "migrating", "privacy"}
FEATURES = [page for page in PAGES if page.parent.name == "docs" and page.stem not in NOT_FEATURES]


SETUP = """
import dsh_notebook as dsh
from dsh_notebook.api import usage
usage._PEAK_HOURS_UTC &= frozenset()
del usage
%load_ext dsh_notebook
%dsh demo
"""
BLOCK_OR_HEADING = re.compile(r"^```(\w*)\n(.*?)^```|^(#+) ", re.DOTALL | re.MULTILINE)
CLOCK = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d(:\d\d)?|\d+(\.\d+)? (m?s\b|秒)")
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def parts(page):
    """Each fenced block as (language, text), and each heading as (its hashes, "")."""
    return [
        (kind or hashes, text) for kind, text, hashes in BLOCK_OR_HEADING.findall(page.read_text("utf-8"))
    ]


def blocks(page, language):
    return [text for kind, text in parts(page) if kind == language]


def examples(page):
    """Each example's code, with the output that the page shows for it."""
    pairs = pairwise([*parts(page), ("", "")])
    return [
        (code, shown if after == "text" else "") for (kind, code), (after, shown) in pairs if kind == "python"
    ]


def real_output(run):
    """What the cell showed when it ended, from top to bottom."""
    final, text = iter(run.outputs), ""
    for message in run.messages:
        if message["msg_type"] == "stream":
            text += message["content"]["text"]
        elif message["msg_type"] in ("display_data", "execute_result"):
            text += "\n" + next(final).get("text/plain", "") + "\n"
    return COLOUR.sub("", "\n".join([text, *run.traceback]))


def lines(text):
    return [" ".join(CLOCK.sub("<time>", line).split()) for line in text.splitlines() if line.strip()]


def matches(shown, real):
    return re.fullmatch(".*".join(re.escape(piece.strip()) for piece in shown.split("...")), real)


def first_wrong_line(shown, real):
    remaining = iter(lines(real))
    for line in lines(shown):
        if line != "..." and not any(matches(line, each) for each in remaining):
            return line
    return None


@pytest.mark.parametrize(
    ("shown", "wrong"),
    [
        ("low · 25 tokens · 9.9 s\n\n...\nreplayed   from 2020-01-01", None),
        ("low · ... · 0.1 s", None),
        ("low · 2 tokens · ...", "low · 2 tokens · ..."),
        ("4", "4"),
        ("low ...\n42", "42"),
    ],
)
def test_a_shown_line_must_be_a_whole_real_line_in_its_place(shown, wrong):
    assert first_wrong_line(shown, "42\nlow · 25 tokens · 0.3 s\nreplayed from 2027-01-02") == wrong


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_show_what_the_page_says(page):
    with started_kernel({"DSH_NOTEBOOK_LANGUAGE": "zh" if "zh-CN" in page.name else "en"}) as kernel:
        assert kernel.run(SETUP).ok
        for code, shown in examples(page):
            run = kernel.run(code)
            real = real_output(run)
            assert first_wrong_line(shown, real) is None, f"{code}\nreally shows:\n{real}"
            if not run.ok:
                ends_with_the_error = shown and matches(lines(shown)[-1], lines(real)[-1])
                assert ends_with_the_error, f"{code}\nfails with:\n{real}"


@pytest.mark.parametrize("page", FEATURES, ids=lambda page: page.name)
def test_a_page_opens_with_an_example_and_its_output(page):
    opening = list(takewhile(lambda kind: kind != "##", (kind for kind, _ in parts(page))))
    assert ("python", "text") in pairwise(opening)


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
    english, chinese = ("".join(blocks(ROOT / name, "sh")) for name in ("README.md", "README.zh-CN.md"))
    assert chinese == english.replace("notebooks/en/", "notebooks/zh/")
