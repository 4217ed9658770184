import json
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import dsh_notebook as dsh
from dsh_notebook.demo.wire import DONE, Response, chunk, refusal, usage
from dsh_notebook.errors import InputError
from dsh_notebook.lab.measure import grading
from dsh_notebook.lab.sweeps import Run, Sweep
from dsh_notebook.lab.tasks.dataset import LABELS, RANKS, Task
from tests.support.server import stream

TASKS = [{"text": f"needs {level}", "answer": 42} for level in (*LABELS, "magic")]


def by_effort(request):
    """Right from the level that the prompt names, and wordier at each level."""
    rank = RANKS[request.body.get("reasoning_effort", "low")]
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
    assert "no expected answer: 1." in printed
    assert f"Be brief.\n\n{grading.ANSWER_FORMAT}" in server.bodies[0]["messages"][0]["content"]


def test_a_level_must_be_right_in_most_repeats():
    rights = {"low": [1, 1, 0, 0], "high": [1, 0, 1, 1], "max": [0, 0, 0, 0]}
    runs = [Run(0, level, bool(right), 1, "") for level in LABELS for right in rights[level]]
    assert Sweep([Task("a")], runs, repeats=4, model="m", unit="tokens", scripted=False)[0].label == "high"


def test_nothing_is_sent_for_a_dry_run_or_a_bad_argument(sweep, server):
    assert len(sweep(dry_run=True).requests) == 12
    for options, kind in [
        ({"tasks": ["no answer"]}, "no-answers"),
        ({"tasks": [("a", None, "Paris")], "grade": "numeric"}, "not-a-number"),
        ({"grade": "fuzzy"}, "bad-value"),
        ({"repeats": 0}, "bad-value"),
        ({"effort": "low"}, "bad-value"),
        ({"levels": ("low", "low")}, "bad-value"),
        ({"levels": ("low", "medium")}, "bad-value"),
    ]:
        with pytest.raises(InputError) as error:
            sweep(**options)
        assert error.value.kind == kind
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
    for change, kind in [
        ({"dsh_notebook_sweep": 4}, "newer-version"),
        ({"tasks": []}, "bad-file"),
        ({"levels": ["low"]}, "bad-file"),
    ]:
        Path("other.json").write_text(json.dumps(content | change), encoding="utf-8")
        with pytest.raises(InputError, match="other") as error:
            dsh.load_tasks("other.json")
        assert error.value.kind == kind


def test_a_version_1_file_opens_whole():
    path = Path(__file__).parents[2] / "released" / "sweep.json"
    saved, loaded = json.loads(path.read_bytes()), dsh.load_tasks(path)
    assert saved["dsh_notebook_sweep"] == 1
    for name, items in (("tasks", loaded), ("runs", loaded.runs)):
        assert [{key: getattr(item, key) for key in saved[name][0]} for item in items] == saved[name]
    assert (loaded.levels, loaded.repeats, loaded.model, loaded.unit) == (LABELS, 2, "deepseek-flash", "USD")
    assert loaded.accuracy.tolist() == [[1, 1, 1], [0, 1, 1], [0, 0, 0]]


def test_a_version_2_file_opens_whole_and_is_saved_as_the_newest():
    path = Path(__file__).parents[2] / "released" / "sweep-0ad1209.json"
    saved, loaded = json.loads(path.read_bytes()), dsh.load_tasks(path)
    assert saved["dsh_notebook_sweep"] == 2
    for name, items in (("tasks", loaded), ("runs", loaded.runs)):
        assert [{key: getattr(item, key) for key in saved[name][0]} for item in items] == saved[name]
    assert (loaded.levels, loaded.judge) == (("off", "high", "max"), "")
    assert loaded.accuracy.tolist() == [[1, 1, 1], [0, 0, 1], [0, 0, 0]]
    loaded.save("again.json")
    again = dsh.load_tasks("again.json")
    assert (again, again.runs) == (loaded, loaded.runs)


def test_any_levels_can_be_measured_and_off_counts_as_low(sweep, server):
    results = sweep(levels=("high", "off"), workers=1)
    assert results.levels == ("off", "high")
    assert [body["thinking"]["type"] for body in server.bodies[:2]] == ["disabled", "enabled"]
    assert [task.label for task in results] == ["low", "high", None, None]
    results.save("sweep.json")
    assert dsh.load_tasks("sweep.json").levels == results.levels


def test_a_part_keeps_its_measurements(sweep):
    results = sweep().relabel(2, "low")
    part = results[:0:-1]
    assert (type(part), list(part)) == (Sweep, list(results)[:0:-1])
    assert np.array_equal(part.cost, results.cost[:0:-1])
    assert np.array_equal(part.accuracy, results.accuracy[:0:-1])
    first, second = results.take([0, 1, 2, 3] * 2).split()
    assert len(first) == len(second) == 4
    assert not {task.text for task in first} & {task.text for task in second}
    with pytest.raises(InputError):
        results.split(0.01)


def test_the_frame_has_a_row_for_each_run(sweep):
    frame = sweep(repeats=2).to_frame()
    assert frame.groupby("level", sort=False).correct.mean().to_dict() == {
        "low": 0.25,
        "high": 0.5,
        "max": 0.75,
    }
    assert frame.repeat.tolist() == [0, 1] * 12
    assert frame.loc[0, ["text", "answer", "reply", "tokens"]].tolist() == [
        "needs low",
        "42",
        "Answer: 42",
        13,
    ]


def test_it_stops_paying_when_its_first_tasks_are_all_wrong(sweep, server):
    tasks = [(f"needs low {number}", None, "forty-one") for number in range(30)]
    results = sweep(tasks, workers=16)
    assert (results.stopped.kind, results.unfinished, len(server.requests)) == ("all-wrong", 20, 30)
    assert "Answer: 42" in repr(results) and "forty-one" in repr(results)
    with pytest.raises(InputError) as error:
        dsh.fit(results)
    assert error.value.kind == "all-wrong"
    assert not sweep(tasks, keep_going=True).unfinished
    assert len(server.requests) == 90


def test_one_right_answer_passes_the_trial_and_each_reply_is_graded_once(sweep):
    graded = []

    def grade(reply, answer, row):
        graded.append(row["number"])
        return row["number"] == 9

    results = sweep([{"Frage": f"needs low {n}", "number": n} for n in range(12)], text="Frage", grade=grade)
    assert (results.unfinished, results.unsolved, sorted(graded)) == (0, 11, sorted([*range(12)] * 3))


def test_a_level_gains_nothing_from_the_cache(sweep, server):
    def cached_after_low(request):
        hits = 0 if request.body["reasoning_effort"] == "low" else 900
        return Response([chunk({"content": "Answer: 42"}, "stop", usage=usage(1000, 0, 10, hits)), DONE])

    server.default = cached_after_low
    assert np.ptp(sweep().cost) == 0


def test_a_server_that_reports_no_usage_still_gives_costs(sweep, server):
    def unreported(request):
        reasoning = "想" * 40 * (1 + RANKS[request.body["reasoning_effort"]])
        return Response([chunk({"reasoning_content": reasoning, "content": "Answer: 42"}, "stop"), DONE])

    server.default = unreported
    assert (np.diff(sweep().cost, prepend=0) > 0).all()


def test_a_sweeps_system_prompt_stays_with_its_tasks_for_the_router_to_read(server, client):
    results = dsh.sweep([("the app crashes", None, "ok")], client=client, system="Classify the sentiment")
    assert results[0].signals["system"] == "Classify the sentiment"
    assert server.bodies[0]["messages"][0]["content"].count("Classify the sentiment") == 1
