"""Approving the agent's code, in JupyterLab in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.jupyterlab import jupyterlab
from tests.support.server import KEY, loopback, stream

SETUP = "%load_ext dsh_notebook\n%config DeepSeek.max_steps = 50"


def runs(source):
    return stream("", calls=[("run_python", {"code": source})])


def box(output, step):
    found = output.locator(".jp-Stdin", has_text=f"step {step},").locator("input")
    found.wait_for()
    return found


def answer(box, text):
    box.fill(text)
    box.press("Enter")


@pytest.fixture(scope="module")
def opened():
    with loopback() as server, jupyterlab({"DEEPSEEK_BASE_URL": server.url, "DEEPSEEK_API_KEY": KEY}) as lab:
        notebook = lab.open(
            [SETUP, "%deepseek --agent long", "%deepseek --agent one", "%deepseek --agent two"]
        )
        notebook.run(0)
        yield server, notebook
        notebook.close()


def test_in_a_long_run_each_question_stands_below_its_own_code(opened):
    server, notebook = opened
    steps, output = range(1, 29), notebook.output(1)
    table = "import pandas; pandas.DataFrame(['$5', '$6'])"
    sources = {step: table if step == 2 else f"print({step} * 1000)" for step in steps}
    server.queue(*map(runs, sources.values()), stream("The end."))
    notebook.start(1)
    for step in steps:
        waiting = box(output, step)
        expect(output.locator("code:visible").last).to_have_text(sources[step], timeout=60_000)
        answer(waiting, "y")
    notebook.wait()
    expect(output.get_by_text("The end.")).to_be_visible(timeout=60_000)
    output.get_by_text("earlier steps").click()
    output.locator("summary", has_text="print(3 * 1000)").click()
    expect(output.get_by_text("3000", exact=True)).to_be_visible()
    output.locator("summary", has_text="pandas").click()
    expect(output.locator("td")).to_have_text(["$5", "$6"])


def test_the_box_of_an_interrupted_run_approves_nothing(opened):
    server, notebook = opened
    server.queue(runs("first = 1"), runs("second = 2"), stream("As you wish."))
    notebook.start(2)
    stale = box(notebook.output(2), 1)
    notebook.interrupt()
    notebook.wait()
    notebook.start(3)
    waiting = box(notebook.output(3), 1)
    answer(stale, "y")
    answer(waiting, "n")
    notebook.wait()
    assert server.said()[-1].endswith("[status: declined]")
