import io
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dsh_notebook as dsh
from dsh_notebook.client import default_client
from dsh_notebook.effort.formula import WEIGHTS
from dsh_notebook.lab.metrics import percent
from dsh_notebook.lab.tuner import widget
from dsh_notebook.lab.tuner.panels import CHANGES
from dsh_notebook.lab.tuner.picture import Picture
from tests.support.kernel import started_kernel


@pytest.fixture(autouse=True)
def close_tuners():
    yield
    for tuner in list(widget._open):
        tuner.close()


def descendants(parent):
    for child in getattr(parent, "children", ()):
        yield child
        yield from descendants(child)


def click(tuner, text):
    [button] = [each for each in descendants(tuner) if getattr(each, "description", "") == text]
    button.click()


def shown_code(tuner):
    return unescape(tuner.message.value.split('<pre class="dsh-code">')[1].split("</pre>")[0])


def test_sliders_are_the_routers_parameters():
    tuner = dsh.tune()
    picture = tuner.image.value
    values = {weight.name: round((weight.low + 2 * weight.high) / 3, 2) for weight in WEIGHTS}
    for name, value in values.items():
        tuner.sliders[name].value = value
    assert tuner.router == dsh.Router(**values)
    assert tuner.image.value != picture
    assert percent(dsh.evaluate(tuner.router).balanced_accuracy) in tuner.tiles.value
    assert f"default {percent(dsh.evaluate(dsh.Router()).balanced_accuracy)}" in tuner.tiles.value
    click(tuner, "Reset")
    assert tuner.router == dsh.Router()
    assert tuner.sliders["base_score"].value == dsh.Router().base_score


def test_thresholds_push_each_other_and_never_cross():
    tuner = dsh.tune(["a"], router=dsh.Router(off_threshold=0.2))
    low, high = tuner.sliders["low_threshold"], tuner.sliders["high_threshold"]
    low.value = 0.8
    assert (high.value, tuner.router.high_threshold) == (0.8, 0.8)
    high.value = 0.1
    assert (low.value, tuner.router) == (0.1, dsh.Router(0.1, 0.1, off_threshold=0.1))


def test_a_browsers_late_rounded_echo_changes_nothing():
    first, second = dsh.Router(base_score=0.4234, hard_weight=3), dsh.Router(base_score=0.2)
    tuner = dsh.tune(["a"], router=first)
    assert tuner.sliders["hard_weight"].value == 3
    tuner.router = second
    tuner.sliders["base_score"].value = 0.42
    assert (tuner.router, tuner.sliders["base_score"].value) == (second, 0.2)
    tuner.sliders["base_score"].value = 0.42
    assert tuner.router.base_score == 0.42


def test_a_redrawn_picture_keeps_nothing_of_the_frame_before():
    first, second = (dsh.evaluate(router) for router in (dsh.Router(), dsh.Router(0.1, 0.9)))
    reused = Picture(first, "en")
    reused.png(first)
    frames = [np.array(Image.open(io.BytesIO(each.png(second)))) for each in (reused, Picture(second, "en"))]
    assert np.array_equal(*frames)


def test_keywords_are_editable_and_any_prompt_can_be_tried():
    tuner = dsh.tune(["the zorble", "b"])
    score = tuner.evaluation.scores[0]
    tuner.prompt.value = "a zorble"
    tuner.controls.group.value = "hard"
    tuner.controls.words.value = "zorble，量子 , "
    assert set(tuner.router.keywords["hard"]) == {"zorble", "量子"}
    assert tuner.evaluation.scores[0] > score
    assert "<mark>zorble</mark>" in tuner.verdict.value
    tuner.reset()
    assert (tuner.controls.words.value, tuner.router) == ("", dsh.Router())


def test_relabelling_changes_that_task_and_the_figures():
    tasks = dsh.load_tasks()
    tuner = dsh.tune(tasks, router=dsh.Router(0.9, 0.95))
    tuner.review.forward.click()
    position, before = tuner.review.positions[1], tuner.evaluation
    assert position == before.misroutes()[6]
    tuner.review.menus[1].value = before.levels[position]
    assert [index for index, task in enumerate(tasks) if task != tuner.tasks[index]] == [position]
    assert tuner.evaluation.confusion.trace() == before.confusion.trace() + 1
    assert position not in tuner.review.positions


def test_just_changed_covers_a_whole_drag():
    tuner = dsh.tune()
    start = tuner.evaluation
    tuner.review.view.value = CHANGES
    for value in (0.45, 0.6, 0.599):
        tuner.sliders["low_threshold"].value = value
    assert tuner.review.positions == tuner.evaluation.changes(start, limit=5) != []


def test_unlabelled_tasks_can_be_labelled_one_by_one():
    tuner = dsh.tune(["<img src=x onerror=alert(1)> $x$", "b\ud800"])
    assert "<img" not in tuner.review.table.value
    assert "&lt;img src=x" in tuner.review.table.value
    assert "Balanced" not in tuner.tiles.value
    click(tuner, "Fit")
    assert "at least two levels" in tuner.message.value
    tuner.review.menus[0].value = "max"
    assert "Balanced" in tuner.tiles.value


def test_fit_then_apply_shows_a_line_that_restores_the_router():
    tuner = dsh.tune()
    tuner.under_cost.value = 4
    click(tuner, "Fit")
    assert tuner.router == dsh.fit(under_cost=4, quiet=True) != dsh.Router()
    assert "cross-validated" in tuner.message.value
    click(tuner, "Apply")
    assert default_client().router == tuner.router
    # A router that learned words needs a file, so the line is tried on one that did not.
    tuner = dsh.tune(router=dsh.Router(high_threshold=0.55))
    click(tuner, "Apply")
    default_client().router = None
    exec(shown_code(tuner), {})
    assert dsh.tune(["a"]).router == tuner.router


def test_save_asks_before_overwriting():
    tuner = dsh.tune([("a", "low")], router=dsh.Router(0.25, keywords={"hard": ["量子"]}))
    tuner.relabel(0, "max")
    Path("tasks-relabelled.csv").write_text("mine", encoding="utf-8")
    click(tuner, "Save")
    assert "Nothing was saved" in tuner.message.value
    assert Path("tasks-relabelled.csv").read_text(encoding="utf-8") == "mine"
    assert not Path("router.json").exists()
    click(tuner, "Overwrite")
    assert dsh.load_tasks("tasks-relabelled.csv")[0].label == "max"
    assert [eval(line.removeprefix("router = ")) for line in shown_code(tuner).splitlines()] == [
        tuner.router
    ] * 2
    assert tuner.saving.overwrite.layout.display == "none"


CENSUS = """(
    gc.collect() * 0 + threading.active_count(),
    sum(type(each).__name__ == "Figure" for each in gc.get_objects()),
    len(get_ipython().kernel.comm_manager.comms),
)"""


def test_old_tuners_leave_no_threads_figures_or_comms():
    with started_kernel() as kernel:
        kernel.run("import gc, threading, dsh_notebook as dsh")
        run = kernel.run("kept = dsh.tune(['a']); kept", cell="kept")
        assert "data:image/png" in run.shown("text/html")
        assert "sent to  low" in run.shown()
        counts = []
        for _ in range(widget.MOST_OPEN + 1):
            assert kernel.run("dsh.tune(['a'])", cell="run again").ok
            counts.append(kernel.value(CENSUS))
        assert counts[-1] == counts[1]
        assert kernel.value("kept.comm is not None")

        kernel.run("tuners = [dsh.tune(['a']) for _ in range(6)]")
        assert kernel.value("[tuner.comm is not None for tuner in tuners]") == [False] * 2 + [True] * 4
        kernel.run("for tuner in tuners: tuner.close()")
        assert kernel.value(CENSUS)[1:] == (0, 0)
