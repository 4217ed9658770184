"""Asking from a pool of processes, in scripts and in cells."""

import multiprocessing
import subprocess
import sys
import time

import pytest

from tests.support.kernel import started_kernel
from tests.support.server import stream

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
    def respond(request):
        time.sleep(0.01)
        prompt = request.body["messages"][-1]["content"].split()[0]
        return stream(f"same{id(request)}" if prompt == "same" else prompt, size=2)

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


@pytest.mark.parametrize("method", METHODS)
def test_a_pool_in_a_cell_draws_samples_and_replays_them_when_the_cell_runs_again(server, method):
    cell = f"""with multiprocessing.get_context({method!r}).Pool(3) as pool:
    texts = {{reply.text for reply in pool.map(dsh.ask, ["same"] * 20)}}"""
    with started_kernel() as kernel:
        kernel.run("import multiprocessing, dsh_notebook as dsh\n%load_ext dsh_notebook")
        for _ in range(2):
            assert kernel.run(cell).ok
            assert kernel.value("len(texts)") == len(server.requests) == 20
