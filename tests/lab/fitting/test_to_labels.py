import random

import numpy as np
import pytest

import dsh_notebook as dsh
from dsh_notebook.errors import InputError
from dsh_notebook.lab.fitting import fit_with_report
from dsh_notebook.lab.fitting.shared import folds_of
from dsh_notebook.lab.tasks.dataset import LABELS
from tests.support import workloads


def test_fit_recovers_another_routers_taste(capsys):
    shipped = dsh.evaluate(dsh.Router())
    low, high = np.quantile(shipped.scores, [0.5, 0.8])
    levels = dsh.evaluate(dsh.Router(low, high)).levels
    tasks = dsh.load_tasks(zip((task.text for task in shipped.tasks), levels, strict=True))
    router = dsh.fit(tasks)
    assert type(router) is dsh.Router
    before, after = (dsh.evaluate(each, tasks).balanced_accuracy for each in (shipped.router, router))
    assert after > before + 0.05
    assert "cross-validated" in capsys.readouterr().out
    assert dsh.fit(tasks, quiet=True) == router
    assert not capsys.readouterr().out


def test_dearer_under_thinking_sends_more_upwards():
    careless, careful = (dsh.evaluate(dsh.fit(under_cost=cost, quiet=True)) for cost in (0.2, 8))
    assert careful.shares["low"] < careless.shares["low"]
    assert careful.shares["max"] > careless.shares["max"]


def test_random_labels_cross_validate_to_chance():
    generator = random.Random(0)
    result = fit_with_report([(task.text, generator.choice(LABELS)) for task in dsh.load_tasks()])
    assert result.after.balanced_accuracy == pytest.approx(1 / 3, abs=0.08)
    assert result.after.counts.sum() == len(dsh.load_tasks())


def test_copies_of_a_task_share_a_fold():
    folds = folds_of(list(dsh.load_tasks()) * 2, 5)
    assert np.array_equal(*np.split(folds, 2))
    assert np.ptp(np.bincount(folds)) <= 2


def test_a_few_labels_move_little_and_are_called_too_few():
    start = dsh.Router(off_threshold=0.3, keywords={"hard": ["zorble"]})
    result = fit_with_report([("Prove the theorem", "low"), ("hello", "max"), ("other", None)], start=start)
    assert result.cautions[0].kind == "few-labels"
    assert result.router.weights == pytest.approx(start.weights, abs=0.15)
    assert (result.router.keywords, result.router.error_weight) == (start.keywords, start.error_weight)
    assert "few-labels" not in [caution.kind for caution in fit_with_report().cautions]


def test_it_learns_the_workloads_own_words():
    workload = workloads.mixed(400, seed=0)
    rows = [
        {"题": text, "档": LABELS[chance.argmax()]}
        for text, chance in zip(workload.texts, workload.chance, strict=True)
    ]
    columns = {"text": "题", "label": "档"}
    router = dsh.fit(rows[:200], quiet=True, **columns)
    unseen = dsh.evaluate(router, rows[200:], **columns)
    assert unseen.balanced_accuracy > 0.9
    assert dsh.evaluate(router.replace(workload_weight=0), unseen.tasks).balanced_accuracy < 0.6
    assert (unseen.seen, dsh.evaluate(router, rows, **columns).seen) == (0, 200)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"tasks": [("a", "low"), ("b", None)]}, "no-labels"),
        ({"under_cost": 0}, "bad-value"),
        ({"max_loss": 2}, "bad-value"),
        ({"max_loss": 0.01}, "not-measured"),
        ({"max_loss": 0.01, "under_cost": 1}, "bad-value"),
        ({"start": "router.json"}, "bad-type"),
    ],
)
def test_refusals(options, kind):
    with pytest.raises(InputError) as error:
        dsh.fit(**options)
    assert error.value.kind == kind
