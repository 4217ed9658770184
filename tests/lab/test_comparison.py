import io
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import dsh_notebook as dsh
from dsh_notebook.effort.decision import LEVELS
from dsh_notebook.errors import InputError
from dsh_notebook.lab.fitting import fit_with_report
from dsh_notebook.lab.sweeps import Run, Sweep
from dsh_notebook.lab.tasks.dataset import Task
from dsh_notebook.lab.tradeoff import random_mix, with_cuts
from dsh_notebook.stats import paired_difference, proportion
from tests.support import workloads


def random_sweep(size, levels=LEVELS[1:], scripted=False):
    generator = np.random.default_rng(0)
    runs = [
        Run(task, level, bool(generator.random() < 0.3 + 0.2 * rank), generator.random() + rank, "")
        for task in range(size)
        for rank, level in enumerate(levels)
    ]
    tasks = [Task(text) for text in workloads.mixed(size, 0).texts]
    return Sweep(tasks, runs, levels=levels, repeats=1, model="m", unit="tokens", scripted=scripted)


@pytest.fixture(scope="module")
def halves():
    fitted, unseen = workloads.mixed(600, seed=0).sweep().split()
    return dsh.fit(fitted, quiet=True), fitted, unseen


@pytest.mark.parametrize(("hits", "total"), [(0, 5), (7, 20), (20, 20)])
def test_a_proportion_agrees_with_scipy(hits, total):
    wilson = stats.binomtest(hits, total).proportion_ci(method="wilson")
    assert proportion(hits, total) == pytest.approx((hits / total, *wilson), abs=1e-6)


def test_pairing_cancels_what_the_tasks_share():
    shared, gain = np.random.default_rng(0).normal([[0], [1]], [[100], [1]], (2, 400))
    by_formula = stats.ttest_1samp(gain, 0).confidence_interval()
    assert paired_difference(shared + gain, shared) == pytest.approx((gain.mean(), *by_formula), abs=0.01)


def test_a_random_mix_takes_the_best_two_levels_for_its_cost():
    costs, accuracies = np.array([[1, 2, 3, 5], [0.5, 0.55, 0.9, 0.8]])[..., None]
    assert random_mix(costs, accuracies, np.array([0.5, 2, 3, 4])) == pytest.approx([0.5, 0.7, 0.9, 0.9])


@pytest.mark.parametrize("levels", [LEVELS[1:], ("off", "high"), LEVELS])
def test_the_frontier_is_reached_by_its_routers_and_beaten_by_none(levels):
    results = random_sweep(30, levels)
    tradeoff = dsh.evaluate(dsh.Router(), results).tradeoff
    frontier = tradeoff.frontier
    for row, point in enumerate(frontier[:, :2]):
        assert dsh.evaluate(tradeoff.router_at(row), results).tradeoff.router == pytest.approx(tuple(point))
    for cuts in combinations_with_replacement(np.arange(6) / 5, len(levels) - 1):
        cost, accuracy = replace(tradeoff, of=with_cuts(dsh.Router(), levels, cuts)).router
        assert ((frontier[:, 0] <= cost + 1e-9) & (frontier[:, 1] >= accuracy - 1e-9)).any()
    row, best = tradeoff.cheapest_within(0.1), results.accuracy.mean(axis=0).max()
    assert (frontier[:, 1] >= 0.9 * best - 1e-9).tolist() == [each >= row for each in range(len(frontier))]


def test_a_fitted_router_beats_a_random_mix_and_agrees_with_evaluate(halves):
    router, _, unseen = halves
    comparison, evaluation = dsh.compare(unseen, {"mine": router}), dsh.evaluate(router, unseen)
    mine = comparison.routers["mine"]
    assert mine.gain["random"].low > 0.03
    assert "no better" not in f"{comparison} {evaluation}"
    assert (mine.cost.value, mine.accuracy.value) == pytest.approx(evaluation.tradeoff.router)
    assert mine.saved.low < mine.saved.value == pytest.approx(evaluation.tradeoff.saving)
    frame = comparison.to_frame()
    assert list(frame.index) == ["always low", "always high", "always max", "mine"]
    assert frame.accuracy[:3].tolist() == pytest.approx(unseen.accuracy.mean(axis=0))
    assert frame.loc["mine", "gain_vs_random_ci_low"] == mine.gain["random"].low


def test_saved_is_against_the_cheapest_fixed_level_that_is_as_accurate():
    results = workloads.Workload(["a"] * 9, np.ones((9, 3)), np.tile([1.0, 10, 100], (9, 1))).sweep()
    router = dsh.Router(levels=["high"])
    result = dsh.compare(results, router).routers["router"]
    assert (result.baseline, result.saved.value) == (
        "low",
        pytest.approx(dsh.evaluate(router, results).tradeoff.saving),
    )
    assert result.saved.high < 0 < result.saving["max"].low


def test_a_saving_never_stands_without_its_loss():
    chance = np.tile([[0.0, 1, 1], [1, 1, 1]], (50, 1))
    texts = ["hi", "hi", "Debug the deadlock", "Debug the deadlock"] * 25
    results = workloads.Workload(texts, chance, np.tile([1.0, 20, 40], (100, 1))).sweep()
    router = dsh.Router(levels=["low", "high"], low_threshold=0.5)
    comparison, tuner = dsh.compare(results, router), dsh.tune(results, router=router)
    saved = comparison.routers["router"].saved.value
    said = f"it loses 25.0 points and costs {saved:.0%} less. It is no better than a random mix"
    for shown in (repr(comparison), repr(dsh.evaluate(router, results)), tuner.tiles.value):
        assert f"Against always high, {said}" in shown
    assert comparison.to_frame().gained["router"] == -0.25
    tuner.close()


def test_reports_are_real_tables_in_a_notebook():
    results = random_sweep(20)
    for report in (
        results,
        dsh.compare(results),
        dsh.evaluate(dsh.Router(), results),
        fit_with_report(results),
    ):
        assert "</table>" in report._repr_html_() and "  " not in report._repr_html_()


def test_figures_from_fitted_tasks_are_marked_even_after_a_save(halves):
    router, fitted, unseen = halves
    router.save("mine.json")
    for results, seen in ((fitted, len(fitted)), (unseen, 0)):
        comparison = dsh.compare(results, dsh.Router.load("mine.json"))
        legend = comparison.plot(Figure().subplots()).get_legend()
        assert comparison.to_frame().fitted_on["mine"] == seen
        assert [note.kind for note in comparison.notes] == (["fitted-on"] if seen else [])
        assert (
            ("mine †" in repr(comparison)) == ("mine †" in [t.get_text() for t in legend.texts]) == bool(seen)
        )


def test_a_level_that_was_not_measured_is_stood_in_for_and_said():
    comparison = dsh.compare(random_sweep(20, ("off", "max")), dsh.Router(levels=["high"]))
    assert comparison.routers["router"].cost == comparison.levels["max"].cost
    assert [note.kind for note in comparison.notes] == ["not-measured"]


def test_the_figure_draws_the_tables_numbers_and_names_as_text():
    name = r"_from $5 to $\nonsense{"
    comparison = dsh.compare(random_sweep(20), {name: dsh.Router()})
    ax = Figure().subplots()
    assert comparison.plot(ax=ax, title=name) is ax
    ax.figure.savefig(io.BytesIO(), format="pdf")
    points = [bars[0].get_xydata()[0] for bars in ax.containers]
    assert np.array(points) == pytest.approx(comparison.to_frame()[["cost", "accuracy"]].to_numpy())
    assert name in [text.get_text() for text in ax.get_legend().texts]


@pytest.mark.parametrize("scripted", [False, True])
def test_scripted_results_are_marked_wherever_they_are_shown(scripted):
    results = random_sweep(5, scripted=scripted)
    evaluation, comparison = dsh.evaluate(dsh.Router(), results), dsh.compare(results)
    shown = [comparison.plot(Figure().subplots()).get_legend().get_title().get_text()]
    for plot in (results.plot, evaluation.plot, evaluation.plot_confusion):
        shown.append(" ".join(text.get_text() for text in plot(Figure().subplots()).texts))
    shown += map(repr, (results, evaluation, comparison, fit_with_report(results)))
    assert {"scripted" in text for text in shown} == {scripted}


@pytest.mark.parametrize(
    ("arguments", "kind"), [((["a"],), "not-measured"), ((None, {"a": "b"}), "bad-type")]
)
def test_refusals(arguments, kind):
    with pytest.raises(InputError) as error:
        dsh.compare(*arguments)
    assert error.value.kind == kind
