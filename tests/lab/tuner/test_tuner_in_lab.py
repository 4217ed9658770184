"""Real sliders, dragged in JupyterLab."""

import ast
import secrets

import ipywidgets
import pytest

from tests.support import workloads
from tests.support.jupyterlab import jupyterlab

OPEN = """
import dsh_notebook as dsh
tuner = dsh.tune([*dsh.load_tasks(), ("hello <img src=x onerror=alert(1)> $x^2$", "max")])
frames = []
tuner.sliders["low_threshold"].observe(lambda change: frames.append(change.new), "value")
tuner
"""
HANDLE = ":is(.noUi-handle, .ui-slider-handle)"


@pytest.fixture(scope="module")
def lab():
    front_end = pytest.importorskip("jupyterlab", reason="jupyterlab is not installed")
    if ipywidgets.__version__.startswith("7.") and not front_end.__version__.startswith("3."):
        pytest.skip("JupyterLab 4 cannot draw ipywidgets 7")
    with jupyterlab() as lab:
        yield lab


@pytest.fixture
def notebook(lab):
    notebook = lab.open([OPEN, ""])
    notebook.run(0).locator(".dsh-tile").first.wait_for()
    yield notebook
    notebook.close()


def value(notebook, expression):
    mark = secrets.token_hex(4)  # Lab draws an output a moment after its cell ends.
    notebook.edit(1, f"print(ascii(({expression})), '#', {mark!r})")
    return ast.literal_eval(notebook.run(1).locator(".jp-OutputArea-output", has_text=mark).inner_text())


def drag(notebook, name, pixels, steps):
    handle = notebook.page.locator(f".dsh-{name} {HANDLE}")
    handle.hover()
    box, mouse = handle.bounding_box(), notebook.page.mouse
    mouse.down()
    mouse.move(box["x"] + box["width"] / 2 + pixels, box["y"] + box["height"] / 2, steps=steps)
    mouse.up()


def test_a_drag_skips_stale_frames_and_ends_on_the_last_value(notebook):
    # The first frame waits until the drag is over, so every move in between is stale.
    hold = "while not __import__('os').path.exists('go'): __import__('time').sleep(0.02)"
    value(notebook, f"tuner.sliders['low_threshold'].observe(lambda _: exec({hold!r}), 'value')")
    drag(notebook, "low_threshold", 200, steps=100)
    (notebook.path.parent / "go").touch()
    notebook.page.locator(".dsh-high_threshold .widget-readout", has_text="1.00").wait_for()
    thresholds, frames = value(
        notebook, "((tuner.router.low_threshold, tuner.router.high_threshold), frames)"
    )
    assert thresholds == (1, 1)
    assert len(frames) <= 3


def test_from_fitting_to_a_saved_picture(notebook):
    output = notebook.output(0)
    still = output.locator(".dsh-still")
    assert still.is_hidden()
    output.get_by_role("button", name="Fit").click()
    output.get_by_text("cross-validated").wait_for()
    output.get_by_role("button", name="Apply").click()
    output.get_by_text("now uses this router").wait_for()
    fitted = value(notebook, "repr(dsh.fit(tuner.tasks, quiet=True))")
    assert value(notebook, "repr(dsh.client.default_client().router)") == fitted
    assert not output.locator(".dsh-review img, mjx-container").count()

    still.filter(has_text=fitted).wait_for(state="attached")
    saved = notebook.save().cells[0].outputs[-1].data
    assert "data:image/png;base64" in saved["text/html"]
    assert fitted in saved["text/plain"]
    value(notebook, "tuner.close()")
    still.locator("img").first.wait_for()


def test_the_line_moves_the_thresholds_only_when_it_is_dragged(notebook):
    workloads.mixed(400, seed=1).sweep().save(notebook.path.parent / "sweep.json", overwrite=True)
    notebook.edit(0, "tuner = dsh.tune('sweep.json'); tuner")
    output = notebook.run(0)
    output.get_by_role("button", name="Fit").click()
    output.get_by_text("out of fold").wait_for()
    assert value(notebook, "tuner.router == dsh.fit('sweep.json', quiet=True)")
    drag(notebook, "frontier", -600, steps=5)
    cheapest = value(notebook, "round(tuner.evaluation.tradeoff.frontier[0, 0].item())")
    output.locator(".dsh-frontier", has_text=f"{cheapest} tokens").wait_for()


def test_a_key_pressed_in_a_menu_is_no_notebook_command(notebook):
    output = notebook.output(0)
    output.get_by_placeholder("Search").fill("src=x")
    output.locator(".dsh-menus select").nth(1).wait_for(state="hidden")
    menu = output.locator(".dsh-menus select").first
    menu.locator("option:checked", has_text="max").wait_for(state="attached")  # Its label comes last.
    menu.select_option("low")
    output.get_by_text("1 label not saved").first.wait_for()
    menu.press("ArrowDown")
    output.get_by_text("as high").wait_for()
    notebook.page.keyboard.press("m")
    output.get_by_text("as max").wait_for()
    assert notebook.save().cells[0].cell_type == "code"


def test_a_narrow_tuner_cuts_nothing_off(notebook):
    notebook.page.set_viewport_size({"width": 800, "height": 1000})
    notebook.command("application:toggle-left-area")
    notebook.page.wait_for_function("document.querySelector('.dsh-tuner').offsetWidth < 450")
    parts = notebook.output(0).locator(".dsh-tuner, .dsh-tile, .dsh-tile div, .dsh-tuner button")
    assert not parts.evaluate_all("parts => parts.filter(part => part.scrollWidth > part.clientWidth).length")
    # The chart's text is 9 points high, on a panel that is 4.2 inches wide.
    assert notebook.output(0).locator(".dsh-scores").bounding_box()["width"] / 4.2 * 9 / 72 >= 10


def test_without_its_page_or_its_kernel_it_shows_the_saved_picture(notebook):
    output = notebook.output(0)
    still, live = output.locator(".dsh-still"), output.locator(".dsh-tuner")

    def reload():
        notebook.save()
        notebook.page.reload()
        notebook._wait_for_kernel()

    value(notebook, "tuner.relabel(0, None), setattr(tuner, 'router', dsh.Router(0.12))")
    still.filter(has_text="low_threshold=0.12").wait_for(state="attached")
    reload()
    output.locator(".widget-vbox").wait_for(state="attached")
    still.get_by_text("Run the cell again").wait_for()
    assert not live.count()

    notebook.run(0).get_by_text("gave earlier").wait_for()
    assert value(notebook, "tuner.router.low_threshold, tuner.tasks[0].label") == (0.12, None)
    assert still.is_hidden()

    notebook.restart()
    still.wait_for()
    assert live.is_hidden()

    reload()
    error = output.get_by_text("model not found")
    error.wait_for(state="attached")
    assert still.is_visible()
    assert error.is_hidden()
