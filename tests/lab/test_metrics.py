import io

import numpy as np
import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure
from sklearn.metrics import balanced_accuracy_score, confusion_matrix

import dsh_notebook as dsh
from dsh_notebook.errors import InputError
from dsh_notebook.lab import charts
from dsh_notebook.lab.evaluation import Evaluation
from dsh_notebook.lab.tasks.dataset import LABELS, Task


def scored(*pairs):
    tasks = dsh.load_tasks([("task", label) for _, label in pairs])
    return Evaluation(dsh.Router(), tasks, np.array([score for score, _ in pairs]))


def texts(ax):
    ax.figure.savefig(io.BytesIO())  # a missing glyph warns here, and so fails the test
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    "router", [dsh.Router(), dsh.Router(0.2, 0.7, hard_weight=0.6, keywords={"hard": ["plot", "函数"]})]
)
def test_array_scoring_agrees_with_the_router_and_scikit_learn(router):
    tasks = dsh.load_tasks([*dsh.load_tasks(), Task("run it", "high", parent="Plan the migration", errors=2)])
    decisions = [router.route(**task.signals) for task in tasks]
    labels, levels = [task.label for task in tasks], [decision.level for decision in decisions]
    evaluation = dsh.evaluate(router, tasks)
    assert evaluation.scores == pytest.approx([decision.score for decision in decisions])
    assert evaluation.levels == levels
    assert evaluation.confusion.tolist() == confusion_matrix(labels, levels, labels=LABELS).tolist()
    assert evaluation.balanced_accuracy == pytest.approx(balanced_accuracy_score(labels, levels))


def test_only_new_keywords_read_the_tasks_again():
    tasks = dsh.load_tasks(["a zorble", "b"])
    features = tasks.features(dsh.Router())
    assert tasks.relabel(0, "max").features(dsh.Router(base_score=0.1)) is features
    assert (tasks.features(dsh.Router(keywords={"hard": ["zorble"]})) != features).any()


def test_figures_leave_out_what_is_not_labelled():
    evaluation = scored((0.1, "max"), (0.6, "max"), (0.29, "low"), (0.3, None))
    assert (evaluation.balanced_accuracy, evaluation.max_to_low) == (0.75, 0.5)
    assert evaluation.shares == {"low": 0.5, "high": 0.25, "max": 0.25}
    assert scored((0.1, "low")).max_to_low is None
    unlabelled = scored((0.0, None), (1.0, None))
    assert unlabelled.balanced_accuracy is None
    assert "accuracy" not in repr(unlabelled)
    with pytest.raises(InputError, match="needs labels"):
        unlabelled.plot_confusion()


def test_the_tasks_worth_a_look_come_worst_first():
    evaluation = scored((0.55, "max"), (0.1, "max"), (0.5, "high"), (0.5, "low"), (0.31, None), (0.5, "low"))
    assert evaluation.misroutes() == [1, 3, 5, 0]
    assert evaluation.misroutes(limit=2) == [1, 3]


def test_charts_draw_their_numbers_on_the_given_axes():
    evaluation = scored((0.1, "max"), (0.7, "max"), (0.2, "low"), (0.4, None))
    left, right = Figure().subplots(1, 2)
    settings = dict(rcParams.copy().find_all("font|text"))
    assert evaluation.plot(ax=left, title=r"from $5 to $\nonsense{") is left
    assert texts(left) == ["low 50%", "high 25%", "max 25%"]
    assert [line.get_xdata()[0] for line in left.lines] == [0.3, 0.6]
    assert left.get_title() == r"from $5 to $\nonsense{"
    assert texts(evaluation.plot_confusion(ax=right)) == list("100000101")
    assert dict(rcParams.find_all("font|text")) == settings


@pytest.mark.skipif(not charts.cjk_family(), reason="no CJK font is installed")
def test_chinese_draws_where_there_is_a_font():
    ax = scored((0.1, "low")).plot(ax=Figure().subplots(), title="我的任务", language="zh")
    assert (texts(ax)[0], ax.get_ylabel(), ax.get_title()) == ("low 100%", "任务数", "我的任务")


def test_without_a_font_charts_are_in_english_and_say_so_once(monkeypatch, capsys):
    monkeypatch.setattr(charts, "cjk_family", lambda: None)
    charts._explain_missing_font.cache_clear()
    ax = scored((0.1, "low")).plot(ax=Figure().subplots(), title="我的任务", language="zh")
    assert (ax.get_ylabel(), ax.get_title()) == ("tasks", "")
    assert capsys.readouterr().err.count("Install Noto Sans CJK") == 1
