import re
import shlex
from html import unescape
from pathlib import Path

import numpy as np
import pytest

import dsh_notebook as dsh
from dsh_notebook.client import default_client
from dsh_notebook.display.report import percent
from dsh_notebook.effort.formula import WEIGHTS
from dsh_notebook.lab.sweeps import Run, Sweep
from dsh_notebook.lab.tuner import opening
from dsh_notebook.lab.tuner.picture import Picture
from dsh_notebook.lab.tuner.review import CHANGES, EVERY, MISROUTES, NO_LABEL
from tests.support import workloads


@pytest.fixture(autouse=True)
def close_tuners():
    yield
    for tuner in opening._open:
        tuner.close()


def descendants(parent):
    for child in getattr(parent, "children", ()):
        yield child
        yield from descendants(child)


def click(tuner, text):
    [button] = [each for each in descendants(tuner) if getattr(each, "description", "") == text]
    button.click()


def shown_code(tuner):
    return [unescape(line) for line in re.findall('<pre class="dsh-code">(.*?)</pre>', tuner.message.value)]


def is_faded(slider):
    return "dsh-idle" in slider._dom_classes


def test_sliders_are_the_routers_parameters():
    tuner = dsh.tune()
    picture = tuner.images["scores"].value
    values = {weight.name: round((weight.low + 2 * weight.high) / 3, 2) for weight in WEIGHTS}
    for name, value in values.items():
        tuner.sliders[name].value = value
    assert tuner.router == dsh.Router(**values)
    assert tuner.images["scores"].value != picture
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
    reused.draw(first)
    assert reused.draw(second) == Picture(second, "en").draw(second)


def test_keywords_are_editable_and_any_prompt_can_be_tried():
    tuner = dsh.tune(["the zorble", "b"])
    score = tuner.evaluation.scores[0]
    tuner.prompt.value = "a zorble"
    tuner.controls.group.value = "hard"
    tuner.controls.words.value = "zorble，量子；退火; qubit , "
    assert set(tuner.router.keywords["hard"]) == {"zorble", "量子", "退火", "qubit"}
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
    moved = np.flatnonzero(tuner.evaluation.routed != start.routed)
    assert tuner.review.positions == sorted(moved, key=lambda each: -start.scores[each])[:5] != []


def test_unlabelled_tasks_can_be_labelled_one_by_one():
    tuner = dsh.tune(["<img src=x onerror=alert(1)> $x$", "b\ud800"])
    assert "<img" not in tuner.review.table.value
    assert "&lt;img src=x" in tuner.review.table.value
    assert "balanced" not in tuner.tiles.value
    click(tuner, "Fit")
    assert tuner.said == "no-labels"
    tuner.review.menus[0].value = "max"
    assert "balanced" in tuner.tiles.value


def test_fit_uses_the_cost_of_under_thinking():
    tasks = [("Debug the deadlock", "max"), ("Rename x to total", "low"), ("Write a parser", "max")]
    tuner = dsh.tune(tasks)
    tuner.under_cost.value = 4
    click(tuner, "Fit")
    assert tuner.router == dsh.fit(tasks, under_cost=4, quiet=True) != dsh.Router()
    assert "cross-validated" in tuner.message.value


def test_apply_shows_a_line_that_restores_the_router():
    tuner = dsh.tune(["a"], router=dsh.Router(0.25, levels=("low", "max"), keywords={"hard": ["量子"]}))
    click(tuner, "Apply")
    assert default_client().router == tuner.router
    [line] = shown_code(tuner)
    default_client().router = None
    exec(line, {})
    assert dsh.tune(["a"]).router == tuner.router


def test_fit_leaves_the_sliders_that_it_cannot_fit():
    tasks = [("Write a parser", "high"), ("Rename x to total", "low"), ("Fix the typo", "low")]
    mine = {"retry_weight": 0.5, "error_weight": 0.1, "workload_weight": 0.4, "high_threshold": 0.8}
    tuner = dsh.tune(tasks, router=dsh.Router(base_score=0.9, **mine))
    tuner.fit()
    assert {name: getattr(tuner.router, name) for name in mine} == mine
    assert tuner.router.base_score < 0.5
    assert tuner.message.value.lower().count("trust") == 1
    first = tuner.router
    tuner.fit()
    assert tuner.router == first


def test_a_search_starts_among_all_tasks_and_a_view_narrows_it():
    rows = [
        ("Rename x", "low"),
        ("Debug the DEADLOCK", "low"),
        ("找出死锁", None),
        ("ｄｅａｄｌｏｃｋ now", None),
    ]
    tuner = dsh.tune(rows)
    review = tuner.review
    review.view.value = NO_LABEL
    assert review.positions == [2, 3]
    review.search.value = "deadlock"
    assert (review.view.value, review.positions) == (EVERY, [1, 3])
    review.view.value = MISROUTES
    assert review.positions == [1]
    review.view.value = NO_LABEL
    review.menus[0].value = "max"
    assert (tuner.tasks[3].label, review.positions) == ("max", [])
    review.search.value = "死锁"
    assert review.positions == [2]
    review.search.value = "<b>"
    for _, view in review.view.options:
        review.view.value = view
        assert "&lt;b&gt;" in review.table.value


@pytest.mark.parametrize("action", ["apply", "save", "fit"])
def test_a_message_goes_with_the_next_slider_move(action):
    tuner = dsh.tune([("a", "low"), ("b", "max")])
    getattr(tuner, action)()
    assert tuner.message.value
    tuner.sliders["low_threshold"].value = 0.11
    assert (tuner.said, tuner.message.value) == ("", "")


def test_apply_claims_nothing_under_a_fixed_effort():
    tuner = dsh.tune(["a"], router=dsh.Router(0.2))
    tuner.apply()
    assert "now uses" in tuner.message.value
    dsh.configure(effort="max")
    tuner.apply()
    assert "now uses" not in tuner.message.value
    exec(shown_code(tuner)[0], {})
    assert (default_client().effort, default_client().router) == ("auto", tuner.router)


def test_save_asks_before_changing_a_file_that_is_not_its_own():
    tuner = dsh.tune([("a", "low")], router=dsh.Router(0.25, keywords={"hard": ["量子"]}))
    tuner.relabel(0, "max")
    Path("tasks-relabelled.csv").write_text("mine", encoding="utf-8")
    click(tuner, "Save")
    assert (tuner.said, tuner.labelling.unsaved) == ("exists", 1)
    assert Path("tasks-relabelled.csv").read_text(encoding="utf-8") == "mine"
    assert not Path("router.json").exists()
    click(tuner, "Overwrite")
    assert dsh.load_tasks("tasks-relabelled.csv")[0].label == "max"
    assert (tuner.saving.overwrite.layout.display, tuner.labelling.unsaved) == ("none", 0)
    click(tuner, "Save")
    assert tuner.said == "saved"
    dsh.Router(0.111).save("router.json")
    click(tuner, "Save")
    assert tuner.said == "exists"


def test_save_shows_a_line_for_a_cell_and_a_command_for_the_proxy():
    tuner = dsh.tune(["a"], router=dsh.Router(0.25))
    tuner.saving.router_path.value = "我的 router's.json"
    tuner.save()
    line, command = shown_code(tuner)
    exec(line, {})
    assert default_client().router == tuner.router
    path = str(Path("我的 router's.json").resolve())
    assert shlex.split(command) == ["python", "-m", "dsh_notebook.serve", "--router", path]


def test_labels_go_into_a_file_of_their_own_with_every_column():
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    book.active.append(["预算", "=1+1"])
    sheet = book.create_sheet("题库")
    for row in [("编号", "内容", "星级", "备注"), (7, "改个名字", 1, "甲"), (8, "找出死锁", 3, "乙")]:
        sheet.append(row)
    book.save("mine.xlsx")
    tuner = dsh.tune("mine.xlsx", sheet="题库", text="内容", label="星级", labels={1: "low", 3: "max"})
    assert all(name in tuner.title.value for name in ("题库", "内容", "星级"))
    tuner.relabel(0, "max")
    before = Path("mine.xlsx").read_bytes()
    tuner.saving.tasks_path.value = "mine.xlsx"
    click(tuner, "Save")
    click(tuner, "Overwrite")
    assert (tuner.said, Path("mine.xlsx").read_bytes()) == ("exists", before)
    tuner.saving.tasks_path.value = "labels.xlsx"
    click(tuner, "Save")
    saved = list(openpyxl.load_workbook("labels.xlsx").active.values)
    assert saved[1] == (7, "改个名字", 1, "甲", "max")


def test_each_point_of_the_line_can_be_picked():
    tuner = dsh.tune(workloads.mixed(60, seed=1).sweep())
    line, slider = tuner.evaluation.tradeoff.frontier, tuner.frontier.slider
    for stop in (slider.max, 0, slider.max // 2):
        slider.value, row = stop, round(stop / slider.max * (len(line) - 1))
        assert tuner.evaluation.tradeoff.router == pytest.approx(tuple(line[row, :2]))
        assert tuner.sliders["low_threshold"].value == tuner.router.low_threshold
        assert (slider.value, is_faded(slider)) == (stop, False)


def test_a_permitted_loss_moves_the_thresholds_or_steers_the_fit():
    sweep = workloads.mixed(200, seed=1).sweep()
    tuner = dsh.tune(sweep)
    tuner.max_loss.value = 10
    click(tuner, "Move thresholds")
    tradeoff = tuner.evaluation.tradeoff
    enough = tradeoff.frontier[:, 1] >= 0.9 * sweep.accuracy.mean(axis=0).max()
    assert tradeoff.router.cost == pytest.approx(tradeoff.frontier[enough, 0].min())
    assert tuner.router.weights == dsh.Router().weights

    click(tuner, "Fit")
    assert tuner.router == dsh.fit(sweep, max_loss=0.1, quiet=True)
    assert f"saved vs always {tuner.evaluation.tradeoff.baseline}" in tuner.tiles.value
    assert "fitted on 200" in tuner.tiles.value
    scores = tuner.evaluation.scores
    tuner.sliders["workload_weight"].value = 0
    assert not np.allclose(scores, tuner.evaluation.scores)
    tuner.apply()
    assert shown_code(tuner) == []  # learned words need a file


def test_when_no_router_beats_a_fixed_level_it_says_so():
    tuner = dsh.tune(workloads.noise(300, seed=2).sweep(), router=dsh.Router(base_score=0.5))
    tuner.fit()
    assert (tuner.router.levels, tuner.router.base_score) == (("low",), 0.5)
    assert "No router beats" in tuner.message.value
    assert is_faded(tuner.sliders["low_threshold"])
    tuner.pick(-1)
    assert tuner.router.levels == ("low", "high", "max")


def test_a_sweep_that_measured_off_has_a_slider_for_it():
    tasks = dsh.load_tasks(["Rename x", "Debug the deadlock"])
    runs = [Run(0, "off", True, 1, ""), Run(1, "off", False, 1, "")]
    runs += [Run(task, "max", True, 9, "") for task in range(2)]
    sweep = Sweep(tasks, runs, repeats=1, model="m", unit="tokens", scripted=True, levels=("off", "max"))
    tuner = dsh.tune(sweep)
    off = tuner.sliders["off_threshold"]
    assert (off.layout.display, dsh.tune(tasks).sliders["off_threshold"].layout.display) == (None, "none")
    assert "low was not measured" in tuner.tiles.value
    assert "scripted" in tuner.tiles.value
    assert "scripted" in tuner.title.value
    tuner.pick_within_loss()
    assert [tuner.router.route(task.text).level for task in tasks] == ["off", "max"]
    off.value = 1
    assert tuner.router.route(tasks[1].text).level == "off"
    off.value = 0
    assert tuner.router.off_threshold is None
