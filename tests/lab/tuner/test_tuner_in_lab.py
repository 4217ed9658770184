"""Real sliders, dragged in JupyterLab."""

import ast
import secrets

import ipywidgets
import pytest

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
    notebook.edit(1, f"print(ascii({expression}), '#', {mark!r})")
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
    still = output.locator("[class^=dsh-still-]")
    assert still.is_hidden()
    output.get_by_role("button", name="Fit").click()
    output.get_by_text("cross-validated").wait_for()
    output.get_by_role("button", name="Apply").click()
    output.get_by_text("now uses this router").wait_for()
    fitted = value(notebook, "repr(dsh.fit(tuner.tasks, quiet=True))")
    assert fitted in output.locator(".dsh-code").inner_text()
    assert not output.locator(".dsh-review img, mjx-container").count()

    still.filter(has_text=fitted).wait_for(state="attached")
    saved = notebook.save().cells[0].outputs[-1].data
    assert "data:image/png;base64" in saved["text/html"]
    assert fitted in saved["text/plain"]
    value(notebook, "tuner.close()")
    still.locator("img").wait_for()
