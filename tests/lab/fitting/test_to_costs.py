"""Each figure is taken on tasks that the fit never saw, over several splits."""

from functools import partial
from itertools import product

import numpy as np
import pytest

import dsh_notebook as dsh
from benchmarks import measured
from dsh_notebook.effort.decision import LEVELS
from dsh_notebook.lab.fitting import LabelFit, fit_with_report
from dsh_notebook.lab.sweeps import Run, Sweep
from dsh_notebook.lab.tasks.dataset import Task
from tests.support import workloads
from tests.support.data import needs_data


def exact_sweep(needs, levels=LEVELS, cost=lambda rank: 3**rank):
    """Each text is right from the level that it needs, and never below it."""
    runs = [
        Run(task, level, LEVELS.index(level) >= LEVELS.index(need), cost(LEVELS.index(level)), "")
        for (task, (_, need)), level in product(enumerate(needs), levels)
    ]
    tasks = [Task(text) for text, _ in needs]
    return Sweep(tasks, runs, levels=levels, repeats=1, model="m", unit="tokens", scripted=False)


KINDS = {
    "Write a haiku on the digit": "off",
    "给这句话加标点": "low",
    "Analyse the ledger": "high",
    "排出最优的班次": "max",
}
NEEDS = [(f"{text} {number}", need) for number in range(40) for text, need in KINDS.items()]


@needs_data
def test_atlas_saves_a_fifth_at_little_loss():
    saved, lost = measured.fitted_on_halves(measured.replay("Inference Atlas"), splits=20)
    assert np.median(saved) >= 0.25
    assert ((saved >= 0.2) & (lost <= 2.5)).mean() >= 0.7


@needs_data
def test_chemiq_loses_little_where_little_is_to_be_gained():
    _, lost = measured.fitted_on_halves(measured.replay("ChemIQ"), splits=4)
    assert lost.max() <= 3


def test_noise_is_not_paid_for():
    over_low, _, _ = measured.fitted_on_invented(workloads.noise, fitted=600, runs=5)
    assert np.median(over_low) == 1


def test_most_of_a_mixed_workloads_saving_is_found():
    _, found, lost = measured.fitted_on_invented(workloads.mixed, fitted=300, runs=8)
    assert found.mean() >= 0.8
    assert lost.mean() <= 100 * measured.MAX_LOSS


def test_the_top_levels_chance_failures_do_not_hide_the_saving():
    noisy = partial(workloads.mixed, enough=0.85, too_little=0.4)
    _, found, lost = measured.fitted_on_invented(noisy, fitted=300, runs=12)
    assert (found >= 0.7).mean() >= 0.75
    # The fit spends the whole permitted loss, so a mean of twelve noisy runs lies on either side of it.
    assert lost.mean() <= 1.1 * 100 * measured.MAX_LOSS


@pytest.mark.parametrize(
    ("levels", "picked"),
    [
        (LEVELS, LEVELS),
        (("off", "max"), ("off", "max", "max", "max")),
        (("low", "max"), ("low", "low", "max", "max")),
        (
            ("off", "low", "high"),
            ("off", "low", "high", "off"),
        ),  # nothing solves the last, so it goes cheapest
    ],
)
def test_each_kind_gets_the_cheapest_measured_level_that_solves_it(levels, picked):
    dsh.fit(exact_sweep(NEEDS, levels), max_loss=0.005, quiet=True).save("router.json")
    router = dsh.Router.load("router.json")
    assert tuple(router.route(f"{text} 77").level for text in KINDS) == picked


def test_text_unlike_the_workloads_goes_at_high():
    fitted = dsh.fit(exact_sweep(NEEDS), quiet=True)
    router = fitted.replace(length_weight=0, wording_weight=0, hard_weight=0, easy_weight=0)
    assert {router.route(text).level for text in ("Почему небо голубое?", "Why is the sky blue?")} == {"high"}


def test_a_larger_permitted_loss_costs_less():
    results = workloads.mixed(300, seed=0).sweep()
    costs = [
        dsh.evaluate(dsh.fit(results, max_loss=loss, quiet=True), results).tradeoff.router.cost
        for loss in (0, 0.05, 0.2, 0.5)
    ]
    assert (np.diff(costs) < 0).all()


@pytest.mark.parametrize("level", LEVELS)
def test_when_no_router_beats_a_fixed_level_it_says_so_and_returns_it(level, capsys):
    results = exact_sweep([(text, level) for text, _ in NEEDS])
    assert [caution.kind for caution in fit_with_report(results).cautions] == ["fixed-level"]
    router = dsh.fit(results)
    assert f"always picks {level}" in capsys.readouterr().out
    assert {router.route(text).level for text in ("hi", "Prove that this lock cannot deadlock")} == {level}


@pytest.mark.parametrize("needs", [NEEDS[:1], NEEDS[:2], NEEDS[3:4] * 30, [("", "low"), ("?", "max")]])
@pytest.mark.parametrize("cost", [lambda rank: 0, lambda rank: 4 - rank, lambda rank: 1 + rank])
def test_tiny_sweeps_and_odd_costs_still_give_a_router_that_loses_nothing(needs, cost):
    results = exact_sweep(needs, cost=cost)
    report = fit_with_report(results)
    assert "few-tasks" in [caution.kind for caution in report.cautions]
    assert dsh.compare(results, report.router).routers["router"].accuracy.value == 1


def test_under_cost_fits_a_sweeps_labels():
    assert isinstance(fit_with_report(exact_sweep(NEEDS), under_cost=2), LabelFit)
