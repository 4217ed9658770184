"""No loop gets one sample twice, and running it again is free."""

import dataclasses
import itertools
import multiprocessing
import pickle
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import dsh_notebook as dsh
from dsh_notebook.batch.plan import Job, run_batch, stored_replies
from dsh_notebook.chat.request import Question
from dsh_notebook.demo.wire import refusal
from tests.support.kernel import started_kernel
from tests.support.server import chunks, dropping, new_run, stream
from tests.support.waiting import eventually

SCRIPT = """import multiprocessing, sys, dsh_notebook as dsh
if __name__ == "__main__":
    first = dsh.ask("same")
    with multiprocessing.get_context(sys.argv[1]).Pool(4) as pool:
        replies = pool.map(dsh.ask, [f"q{number}" for number in range(16)] + ["same"] * 18, chunksize=1)
    print(*(reply.text for reply in [first, *replies, dsh.ask("same")]))
"""
METHODS = [method for method in ("fork", "spawn") if method in multiprocessing.get_all_start_methods()]


@pytest.fixture(autouse=True)
def echo(server):
    numbers = itertools.count()

    def respond(request):
        prompt = request.body["messages"][-1]["content"].split()[0]
        return stream(f"same{next(numbers)}" if prompt == "same" else prompt, size=2)

    server.default = respond


@pytest.mark.parametrize("method", METHODS)
def test_workers_get_their_own_answers_and_samples_and_a_second_run_replays(server, tmp_path, method):
    (tmp_path / "script.py").write_text(SCRIPT)
    runs = [
        subprocess.check_output([sys.executable, "script.py", method], text=True).split() for _ in range(2)
    ]
    assert runs[0][1:17] == [f"q{number}" for number in range(16)]
    assert len(set(runs[0])) == len(server.requests) == 36
    assert sorted(runs[0]) == sorted(runs[1])


SETUP = """import multiprocessing, threading, dsh_notebook as dsh
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
dsh.ask"""
POOLS = {
    **{method: f"multiprocessing.get_context({method!r}).Pool(2)" for method in METHODS},
    "processes": "ProcessPoolExecutor(2)",
    "threads": "ThreadPoolExecutor(2)",
    "thread pool": "ThreadPool(2)",
}


@pytest.mark.parametrize("pool", POOLS)
def test_a_pool_draws_samples_and_replays_them_whether_it_is_new_or_old(server, pool):
    draw = "texts = {reply.text for reply in pool.map(dsh.ask, ['same'] * 10)}"
    with started_kernel() as kernel:
        kernel.run(SETUP)
        for cell in (f"pool = {POOLS[pool]}\n{draw}", draw, draw):
            assert kernel.run(cell).ok
            assert kernel.value("len(texts)") == len(server.requests) == 10


def test_joblibs_workers_replay_when_the_cell_runs_again(server):
    pytest.importorskip("joblib")
    cell = """import joblib, dsh_notebook as dsh
texts = set(joblib.Parallel(2)(joblib.delayed(lambda: dsh.ask("same").text)() for _ in range(10)))"""
    with started_kernel() as kernel:
        for _ in range(3):
            assert kernel.run(cell).ok
            assert kernel.value("len(texts)") == len(server.requests) == 10


@pytest.mark.parametrize("pool", POOLS)
def test_a_pool_that_outlives_its_cell_stays_in_its_run(server, pool):
    respond, release = server.default, threading.Event()
    server.default = lambda request: release.wait(60) and respond(request)
    start = "map" if "Executor" in POOLS[pool] else "imap"
    with started_kernel() as kernel:
        kernel.run(f"{SETUP}\npool = {POOLS[pool]}")
        kernel.run(f"replies = pool.{start}(dsh.ask, ['same'] * 6)")
        eventually(lambda: len(server.requests) == 2)
        kernel.run("pass")
        release.set()
        assert kernel.value("len({reply.text for reply in replies})") == 6
        assert kernel.value("all(reply.replayed for reply in pool.map(dsh.ask, ['same'] * 6))")


@pytest.mark.skipif("fork" not in METHODS, reason="a cell's function can only be forked")
def test_a_process_that_outlives_its_cell_keeps_counting(server):
    start = """context = multiprocessing.get_context("fork")
go, texts = context.Event(), context.SimpleQueue()
context.Process(target=lambda: [texts.put(dsh.ask("same").text) or go.wait() for _ in range(2)]).start()
first = texts.get()"""
    with started_kernel() as kernel:
        kernel.run(f"{SETUP}\n{start}")
        assert kernel.value("go.set() or [first, texts.get()]") == ["same0", "same1"]


def test_a_thread_that_outlives_its_run_keeps_counting_while_the_next_run_replays(server):
    def loop(texts):
        for _ in range(3):
            texts += [dsh.ask("same").text, dsh.ask("same").text]
            turn.wait()
            turn.wait()

    for _ in range(2):
        texts, turn = [], threading.Barrier(2, timeout=60)
        new_run()
        thread = threading.Thread(target=loop, args=[texts])
        thread.start()
        for _ in range(3):
            turn.wait()
            assert new_run().ask("same").text == "same0"
            turn.wait()
        thread.join()
        assert texts == [f"same{number}" for number in range(6)]


def test_a_failure_among_threads_leaves_no_gap_to_pay_for_later(server):
    respond, gathered = server.default, threading.Barrier(4, timeout=60)
    server.queue(*[lambda request: respond(request) if gathered.wait() else refusal(400, "no")] * 4)
    with ThreadPoolExecutor(4) as pool:
        assert sum(bool(each.exception()) for each in [pool.submit(dsh.ask, "same") for _ in range(4)]) == 1
    dsh.ask("same")
    assert all(reply.replayed for reply in new_run().ask_many(["same"] * 4))


def test_asks_and_batches_count_together(server):
    def draw():
        new_run()
        batches = [dsh.ask_many(["same"] * 2, workers=1) for _ in range(2)]
        return [reply.text for reply in (*batches[0], *batches[1], dsh.ask("same"))]

    assert draw() == draw() == [f"same{number}" for number in range(5)]


def test_an_unfinished_batch_is_not_repeated_but_retried_or_drawn_anew(server):
    server.queue(dropping(chunks("half", finish=None)))
    first = dsh.ask_many(["same"] * 3, workers=1)
    with pytest.raises(dsh.InputError, match=r"replies\.retry\(\).*sample="):
        dsh.ask_many(["same"] * 3)
    other, finished = dsh.ask_many(["same"] * 3, sample=1), first.retry()
    assert (first.is_finished, finished.is_finished, len(server.requests)) == (False, True, 7)
    assert len({reply.text for reply in (*finished, *other, *dsh.ask_many(["same"] * 3))}) == 9
    assert [reply.text for reply in new_run().ask_many(["same"] * 3)] == [reply.text for reply in finished]
    assert first.retry()[0].replayed and len(server.requests) == 10


def test_a_retry_uses_a_key_that_was_put_right_and_keeps_the_index(server, monkeypatch):
    prompts = pytest.importorskip("pandas").Series(["a", "b"], index=["x", "y"])
    monkeypatch.setenv("DEEPSEEK_API_KEY", "")
    with pytest.raises(dsh.AccountError) as caught:
        dsh.ask_many(prompts, max_cost=1)
    dsh.configure(api_key="sk-the-right-one")
    assert caught.value.reply.retry().to_frame().text.to_dict() == {"x": "a", "y": "b"}
    with pytest.raises(dsh.InputError, match="copy"):
        pickle.loads(pickle.dumps(caught.value.reply)).retry()


def test_a_batch_that_is_a_run_of_its_own_neither_takes_nor_minds_the_count(server):
    session, jobs = dsh.DeepSeek().session(), [Job("same"), Job("same", sample=1)]
    assert dsh.ask("same").text == "same0"
    assert [reply.error.kind for reply in stored_replies(session, jobs, Question("?"))] == ["", "not-sent"]
    assert len(session.store.calls()) == 1
    for _ in range(2):
        assert [reply.text for reply in run_batch(session, jobs, Question("?"))] == ["same0", "same1"]
    assert dsh.ask("same").text == "same2"


@pytest.mark.parametrize("ask", [dsh.ask, lambda prompt: dsh.ask_many([prompt])])
def test_nothing_is_paid_for_when_samples_cannot_be_counted(server, monkeypatch, tmp_path, ask):
    monkeypatch.setattr("dsh_notebook.chat.samples._counts_file", lambda: tmp_path / "gone" / "counts")
    with pytest.raises(dsh.InputError, match="temporary folder"):
        ask("same")
    assert not server.requests


def test_nothing_is_paid_for_while_the_store_is_locked(server, monkeypatch):
    monkeypatch.setattr("dsh_notebook.chat.store._BUSY_SECONDS", 0.01)
    dsh.ask("same")
    with closing(sqlite3.connect(new_run().session().store.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(dsh.InputError, match="store"):
            dsh.ask("same")
        assert dsh.ask_many(["other"]).stopped.kind == "store"
    assert dsh.ask("same").replayed and len(server.requests) == 1


def test_a_request_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        dsh.ask("same", dry_run=True).repeat = 1
