"""Tuners opened and closed in a real kernel."""

import pytest

from dsh_notebook.lab.tuner.opening import MOST_OPEN
from tests.support.kernel import started_kernel

CENSUS = """(
    gc.collect() * 0 + threading.active_count(),
    sum(type(each).__name__ == "Figure" for each in gc.get_objects()),
    len(get_ipython().kernel.comm_manager.comms),
)"""


@pytest.fixture(scope="module")
def shared_kernel():
    with started_kernel() as kernel:
        kernel.run("import gc, threading, dsh_notebook as dsh")
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    yield shared_kernel
    shared_kernel.run("for tuner in dsh.lab.tuner.opening._open: tuner.close()")
    shared_kernel.run("dsh.lab.tuner.opening._work.clear()")


def test_old_tuners_leave_no_threads_figures_or_comms(kernel):
    run = kernel.run("kept = dsh.tune(['a']); kept", cell="kept")
    assert "data:image/png" in run.shown("text/html")
    assert "Router()" in run.shown()
    counts = []
    for _ in range(MOST_OPEN + 1):
        assert kernel.run("dsh.tune(['a'])", cell="run again").ok
        counts.append(kernel.value(CENSUS))
    assert counts[-1] == counts[1]
    assert kernel.value("kept.comm is not None")

    kernel.run("tuners = [dsh.tune(['a']) for _ in range(6)]")
    assert kernel.value("[tuner.comm is not None for tuner in tuners]") == [False] * 2 + [True] * 4
    kernel.run("for tuner in tuners: tuner.close()")
    assert kernel.value(CENSUS)[1:] == (0, 0)


def test_unsaved_labels_outlast_a_run_of_the_cell(kernel):
    def labels(rows):
        assert kernel.run(f"tuner = dsh.tune({rows})", cell="labelling").ok
        return kernel.value("[task.label for task in tuner.tasks]")

    labels(["same", "same", "other"])
    kernel.run("tuner.relabel(1, 'max'); tuner.relabel(2, 'low')")
    assert labels(["same", "same", "other"]) == [None, "max", "low"]
    assert kernel.value("tuner.said") == "kept"
    assert labels(["new", "other", "same", "same"]) == [None, "low", None, "max"]
    assert labels([("other", "high")]) == ["high"]  # the source has since been given a label of its own
    labels(["same", "same", "other"])
    kernel.run("tuner.discard()")
    assert labels(["same", "same", "other"]) == [None] * 3


def test_a_fifth_tuner_loses_nothing_of_the_first(kernel):
    kernel.run("first = dsh.tune(['mine']); first.relabel(0, 'max'); first.router = dsh.Router(0.12)")
    kernel.run(f"others = [dsh.tune(['b']) for _ in range({MOST_OPEN})]; again = dsh.tune(['mine'])")
    assert kernel.value("(again.tasks[0].label, again.router == first.router)") == ("max", True)
    assert kernel.value("others[-1].router == dsh.Router()")


@pytest.mark.parametrize("target", ["tasks-relabelled.csv", "tasks.csv"])
def test_saved_and_unsaved_labels_and_the_router_outlast_a_run_of_the_cell(kernel, target):
    def again(code="", **options):
        assert kernel.run("tuner = dsh.tune('tasks.csv')", **options).ok and kernel.run(code or "0").ok

    def labels(tasks):
        return kernel.value(f"[task.label for task in {tasks}]")

    save = f"tuner.saving.tasks_path.value = {target!r}; tuner.save(overwrite=True)"
    kernel.run("dsh.load_tasks(['Rename x', 'Prove it', 'c']).save('tasks.csv', overwrite=True)")
    again(f"tuner.relabel(0, 'low'); tuner.relabel(1, 'high'); {save}", cell="tuning")
    kernel.run("tuner.relabel(1, 'max'); tuner.relabel(2, 'high'); tuner.controls.words.value = 'zorble'")
    router = kernel.value("tuner.fit() or repr(tuner.router)")
    again(cell="tuning")
    assert labels("tuner.tasks") == ["low", "max", "high"] and kernel.value("tuner.labelling.unsaved") == 2
    assert "zorble" in router and kernel.value("repr(tuner.router)") == router
    assert "as you left it" in kernel.value("tuner.message.value")
    kernel.run("first = tuner")
    again("tuner.relabel(2, None); tuner.reset()", cell="another")
    kernel.run(save.replace("tuner.", "first."))
    assert labels(f"dsh.load_tasks({target!r})") == ["low", "max", None]
    again(cell="tuning")
    assert labels("tuner.tasks") == ["low", "max", None] and kernel.value("repr(tuner.router)") == "Router()"


def test_the_picture_follows_a_change_made_in_the_same_cell(kernel):
    run = kernel.run("tuner = dsh.tune(['a']); display(tuner); tuner.router = dsh.Router(0.12)")
    assert "Router(low_threshold=0.12)" in run.shown()
