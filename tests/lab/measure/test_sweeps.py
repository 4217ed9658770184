import json
from itertools import count, product
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import dsh_notebook as dsh
from dsh_notebook.demo.wire import refusal
from dsh_notebook.errors import InputError
from dsh_notebook.lab.evaluation import Evaluation
from dsh_notebook.lab.measure import grading
from dsh_notebook.lab.measure.results import Run, Sweep
from dsh_notebook.lab.tasks.dataset import LABELS, RANKS, Task
from tests.support.server import stream

TASKS = [{"text": f"needs {level}", "answer": 42} for level in (*LABELS, "magic")]


def by_effort(request):
    """Right from the level that the prompt names, and wordier at each level."""
    rank = RANKS[request.body["reasoning_effort"]]
    needed = RANKS.get(request.body["messages"][-1]["content"].split()[1], 3)
    return stream(f"Answer: {42 if rank >= needed else 7}", "想" * 40 * (1 + rank))


@pytest.fixture
def sweep(server, client):
    server.default = by_effort
    return lambda tasks=TASKS, **options: dsh.sweep(tasks, client=client, progress=False, **options)


def test_the_lowest_right_level_becomes_the_label(sweep, server, capsys):
    results = sweep([*TASKS, {"text": "no answer"}], repeats=2, system="Be brief.")
    assert [task.label for task in results] == ["low", "high", "max", None]
    assert (results.unsolved, results.unfinished, results.scripted, results.unit) == (1, 0, False, "USD")
    assert len(server.requests) == 24
    assert (np.diff(results.cost) > 0).all()
    printed = capsys.readouterr().out
    assert "4 tasks × 3 levels × 2 runs = 24 requests" in printed
    assert "Leaving out 1 task" in printed
    assert f"Be brief.\n\n{grading.ANSWER_FORMAT}" in server.bodies[0]["messages"][0]["content"]


def test_a_level_must_be_right_in_most_repeats():
    rights = {"low": [1, 1, 0, 0], "high": [1, 0, 1, 1], "max": [0, 0, 0, 0]}
    runs = [Run(0, level, bool(right), 1, "") for level in LABELS for right in rights[level]]
    assert Sweep([Task("a")], runs, repeats=4, model="m", unit="tokens", scripted=False)[0].label == "high"


def test_nothing_is_sent_for_a_dry_run_or_a_bad_argument(sweep, server):
    assert len(sweep(dry_run=True).requests) == 12
    for options, message in [
        ({"tasks": ["no answer"]}, "No task has an expected answer"),
        ({"tasks": [("a", None, "Paris")], "grade": "numeric"}, "not a number"),
        ({"grade": "fuzzy"}, "grade is 'fuzzy'"),
        ({"repeats": 0}, "repeats is 0"),
        ({"effort": "low"}, "every effort"),
    ]:
        with pytest.raises(InputError, match=message):
            sweep(**options)
    assert not server.requests


def test_a_function_can_grade(sweep):
    results = sweep(["needs high"], grade=lambda reply, answer: answer is None and "42" in reply)
    assert results[0].label == "high"


def test_max_cost_stops_it_and_the_same_call_resumes(sweep, server):
    stopped = sweep(max_cost=0.0015, workers=1)
    assert "max_cost" in stopped.stopped
    assert stopped.unfinished
    assert stopped.unsolved == 0
    assert sum(run.cost for run in stopped.runs) <= 0.0015
    assert [task.label for task in sweep()] == ["low", "high", "max", None]
    assert len(server.requests) == 12


def test_it_resumes_after_being_cut_off(sweep, server):
    numbers = count()
    server.default = lambda request: refusal(402, "empty") if next(numbers) == 5 else by_effort(request)
    with pytest.raises(dsh.DeepSeekError):
        sweep(workers=1)
    assert sweep().unfinished == 0
    assert len(server.requests) == 13


def test_a_failed_request_is_unfinished_but_a_truncated_one_is_wrong(sweep, server):
    server.queue(refusal(400, "no"), by_effort, by_effort, stream("Answer: 42", finish="length"))
    results = sweep([TASKS[0], {"text": "needs low too", "answer": 42}], workers=1)
    assert [task.label for task in results] == [None, "high"]
    assert (results.unfinished, results.unsolved) == (1, 0)


def test_results_save_and_load(sweep):
    results = sweep().relabel(0, "max")
    results.save("sweep.json")
    loaded = dsh.load_tasks("sweep.json")
    assert (loaded, loaded.runs, repr(loaded)) == (results, results.runs, repr(results))
    content = json.loads(Path("sweep.json").read_bytes())
    for change, message in [({"dsh_notebook_sweep": 2}, "version 2"), ({"tasks": []}, "damaged")]:
        Path("other.json").write_text(json.dumps(content | change), encoding="utf-8")
        with pytest.raises(InputError, match=message):
            Sweep.load("other.json")


def random_sweep(size, scripted=False):
    generator = np.random.default_rng(0)
    runs = [
        Run(
            task,
            level,
            bool(generator.random() < 0.4 + 0.2 * RANKS[level]),
            generator.random() + RANKS[level],
            "",
        )
        for task, level in product(range(size), LABELS)
    ]
    return Sweep([Task("a")] * size, runs, repeats=1, model="m", unit="tokens", scripted=scripted)


def test_the_frontier_is_reached_by_its_thresholds_and_beaten_by_none():
    results, scores = random_sweep(30), np.arange(30) / 29

    def at(low, high):
        return Evaluation(dsh.Router(low, high), results, scores, results.measured).tradeoff

    frontier = at(0.3, 0.6).frontier
    for cost, accuracy, low, high in frontier:
        assert at(low, high).router == pytest.approx((cost, accuracy))
    for low, high in product(np.arange(11) / 10, repeat=2):
        cost, accuracy = at(min(low, high), high).router
        assert ((frontier[:, 0] <= cost + 1e-9) & (frontier[:, 1] >= accuracy - 1e-9)).any()
    assert at(0, 0).router == at(0, 0).always["max"]


@pytest.mark.parametrize("scripted", [False, True])
def test_scripted_results_are_marked_wherever_they_are_drawn(scripted):
    results = random_sweep(5, scripted)
    evaluation, tuner = dsh.evaluate(dsh.Router(), results), dsh.tune(results)
    for plot in (results.plot, evaluation.plot, evaluation.plot_confusion):
        assert any("scripted" in text.get_text() for text in plot(Figure().subplots()).texts) == scripted
    for text in (repr(results), repr(evaluation), tuner.tiles.value, tuner.title.value):
        assert ("scripted" in text) == scripted
    tuner.close()
