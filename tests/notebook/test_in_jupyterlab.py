"""What a reader sees, in JupyterLab in Chromium and in nbconvert's HTML."""

import random
import threading

import pytest
from playwright.sync_api import expect

from dsh_notebook.demo.wire import Response, refusal
from dsh_notebook.text.markdown import safe_markdown
from tests.support.jupyterlab import jupyterlab
from tests.support.server import KEY, chunks, loopback, stream
from tests.text.test_markdown import FRAGMENTS, live_parts

TRAP = '<img src=x onerror="window.hacked=1">'
REASONING = f"好的 </details> {TRAP} $5 and $10"
ANSWER = f"""{TRAP} List<int> **注意：**这是 $5 and $10

![](http://127.0.0.1:1/x.png) \\(x^2\\) and `\\(y\\)`

\\[a_i < b\\]

1. in a list

   ```html
   {TRAP}
   ```

```html
{TRAP} $z$
```

| p | q |
|---|---|
| $P(A|B)$ | `a|b` |
"""


@pytest.fixture(scope="module")
def running():
    with loopback() as server, jupyterlab({"DEEPSEEK_BASE_URL": server.url, "DEEPSEEK_API_KEY": KEY}) as lab:
        yield server, lab


@pytest.fixture
def opened(running):
    server, lab = running
    notebooks = []

    def open_notebook(cells, *responses):
        server.queue(*responses)
        notebooks.append(lab.open(["%load_ext dsh_notebook\n%config DeepSeek.store = False", *cells]))
        notebooks[-1].run(0)
        return notebooks[-1]

    yield open_notebook
    for notebook in notebooks:
        notebook.close()


def check_rendering(output):
    expect(output.locator("code")).to_have_text(["\\(y\\)", TRAP, f"{TRAP} $z$", "a|b"], timeout=60_000)
    expect(output.locator("mjx-container")).to_have_count(3, timeout=60_000)
    assert output.locator("mjx-merror, img").count() == 0
    assert f"{TRAP} List<int> 注意：这是 $5 and $10" in output.inner_text()
    assert output.locator("strong").all_inner_texts() == ["注意："]
    assert output.locator("a[href$='x.png']").count() == 1
    assert output.locator("details > div").text_content().strip() == REASONING
    assert output.page.evaluate("window.hacked") is None


def test_a_hostile_reply_streamed_slowly_then_saved_reopened_and_exported(opened):
    notebook = opened(["%deepseek hi"], stream(ANSWER, REASONING, size=8, per_second=12))
    fetched = []
    notebook.page.on("request", lambda request: fetched.append(request.url))
    check_rendering(notebook.run(1))
    saved = notebook.save()
    notebook.page.reload()
    check_rendering(notebook.output(1))
    assert not [url for url in fetched if url.split("?")[0].endswith(("/x", "x.png"))]
    assert "List<int>" in "".join(output.data["text/plain"] for output in saved.cells[1].outputs)
    assert "widgets" not in saved.metadata
    html, _ = pytest.importorskip("nbconvert").HTMLExporter(template_name="basic").from_notebook_node(saved)
    assert not {"img", "script"} & set(live_parts(html)) and "注意：</strong>" in html


def test_every_half_streamed_and_fuzzed_text_is_inert_in_labs_own_parser(opened):
    rng = random.Random(0)
    texts = [ANSWER[:end] for end in range(len(ANSWER))]
    texts += ["".join(rng.choices(FRAGMENTS, k=rng.randrange(25))) for _ in range(1500)]
    notebook = opened([])
    rendered = notebook.page.evaluate(
        """async sources => {
            const registry = window.jupyterapp.shell.currentWidget.content.rendermime, pages = [];
            for (const source of sources) {
                const renderer = registry.createRenderer('text/markdown');
                const model = registry.createModel({data: {'text/markdown': source}, trusted: true});
                await renderer.renderModel(model);
                pages.push(renderer.node.innerHTML);
            }
            return pages;
        }""",
        [safe_markdown(text) for text in texts],
    )
    assert "<table>" in rendered[len(ANSWER) - 1]
    assert {text: html for text, html in zip(texts, rendered, strict=True) if live_parts(html)} == {}


def test_reasoning_is_readable_from_its_first_token_and_then_folds(opened):
    seen = threading.Event()

    def play():
        yield from chunks("", "好的", finish=None)
        seen.wait(60)
        yield from chunks("答案", "，我先想。")

    notebook = opened(["%deepseek hi"], Response(play()))
    notebook.start(1)
    notebook.output(1).get_by_text("好的").wait_for(state="visible")
    seen.set()
    notebook.wait()
    reasoning = notebook.output(1).get_by_text("好的，我先想。")
    reasoning.wait_for(state="hidden")
    notebook.output(1).locator("summary").click()
    expect(reasoning).to_be_visible(timeout=60_000)


def test_long_reasoning_streams_in_a_window_and_is_rendered_when_it_ends(opened):
    seen = threading.Event()

    def play():
        yield from chunks("", "再算一遍。\n" * 2000 + "**最后**得到 \\(x^2\\)", size=500, finish=None)
        seen.wait(60)
        yield from chunks("答案")

    notebook = opened(["%deepseek hi"], Response(play()))
    notebook.start(1)
    output = notebook.output(1)
    output.get_by_text("最后").wait_for()
    assert output.bounding_box()["height"] < 300
    seen.set()
    notebook.wait()
    output.locator("summary").click()
    expect(output.locator("details strong")).to_have_text("最后", timeout=60_000)
    expect(output.locator("details mjx-container")).to_have_count(1, timeout=60_000)


def test_a_failure_stops_run_all(opened):
    notebook = opened(["%deepseek hi", "print('went on')"], refusal(400, "no"))
    notebook.page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells').catch(() => {})")
    notebook.output(1).get_by_text("answered 400").wait_for()
    assert notebook.save().cells[2].outputs == []


def test_labs_cell_ids_replace_a_rerun_turn(opened, running):
    notebook = opened(["%deepseek --chat c one", "%deepseek --chat c two"])
    for index in (1, 2, 1, 2):
        notebook.run(index)
    assert running[0].said() == ["one", "ok", "two"]


def test_the_agents_code_is_on_screen_when_it_asks(opened):
    notebook = opened(["%deepseek --agent go"], stream("", calls=[("run_python", {"code": "6 * 7"})]))
    notebook.start(1)
    prompt = notebook.output(1).locator(".jp-Stdin-input")
    prompt.wait_for()
    notebook.output(1).locator("code", has_text="6 * 7").wait_for()
    prompt.fill("y")
    prompt.press("Enter")
    notebook.wait()
    expect(notebook.output(1).locator("pre", has_text="42")).to_be_visible(timeout=60_000)
