"""A run that was finished with `-c` in its own cell, on Run All and after a restart."""

import pytest

from dsh_notebook.demo.wire import refusal
from tests.support.kernel import started_kernel
from tests.support.server import chunks, stalling, stream

SETUP = "%load_ext dsh_notebook\n%config DeepSeek.max_steps = 2\nran = []; notes = 'for the agent only'"
PROMPTS = {"kept": "TASK", "new": "now in French", "none": ""}


def runs(source):
    todos = [{"content": "rename the column a to b", "status": "in_progress"}]
    return stream("", "想", calls=[("todo_write", {"todos": todos}), ("run_python", {"code": source})])


WAIT = "while True: __import__('time').sleep(0.05)"  # On Windows, Stop does not wake a long sleep.


def stopping(way):
    """The second reply of a run that stops there, and what to press Stop at."""
    return {
        "max_steps": (runs("ran.append(2)"), None),
        "402": (refusal(402, "Insufficient Balance"), None),
        "max_tokens": (stream("half", finish="length"), None),
        "stream": (stalling(chunks("", "under way", finish=None, size=20)), "under way"),
        "code": (runs(f"ran.append(2); print('under', 'way')\n{WAIT}"), "under way"),
    }[way]


@pytest.mark.parametrize("way", ["max_steps", "402", "max_tokens", "stream", "code"])
def test_it_replays_with_the_cells_that_follow_it(server, tmp_path, way):
    cells = {"setup": SETUP}

    def run_all(kernel):
        for cell, source in cells.items():
            run = kernel.run(source, cell=cell)
            assert run.ok and (cell == "setup" or f"answer to {cell}" in run.shown()), (cell, run.traceback)
        assert (len(server.requests), kernel.value("ran")) == (sent, ran)

    with started_kernel(cwd=tmp_path) as kernel:
        kernel.run(SETUP, cell="setup")
        for name, prompt in PROMPTS.items():
            second, moment = stopping(way)
            last = [stream(f"answer to {name}"), stream(f"answer to below {name}")]
            server.queue(runs("ran.append(1); print('fir' + 'st')"), second, runs("ran.append(3)"), *last)
            line = "%deepseek --agent --yes -v notes -v ran"
            stopped = kernel.run(f"{line} task {name}", cell=name, interrupt_at=moment)
            assert "--agent -c" in stopped.everything and "again." not in str(stopped.traceback)[:-12]
            cells[name] = f"{line} -c {prompt.replace('TASK', f'task {name}')}"
            assert "first" in kernel.run(cells[name], cell=name).shown()
            cells[f"below {name}"] = "%deepseek -c why is that?"
            kernel.run(cells[f"below {name}"], cell=f"below {name}")
        sent, ran = len(server.requests), kernel.value("ran")
        assert ran == ([1, 2, 3] if way in ("max_steps", "code") else [1, 3]) * 3
        run_all(kernel)
    with started_kernel(cwd=tmp_path) as kernel:
        run_all(kernel)
        run = kernel.run("%deepseek --agent --yes -c", cell="none")
        assert "Put their flags back" in run.traceback[0] and len(server.requests) == sent
    stored = [path.read_bytes() for path in tmp_path.rglob("*.sqlite*")]
    assert stored and not any(b"for the agent only" in each for each in stored)


def test_steps_replay_with_the_flags_that_they_were_asked_with(server, kernel):
    server.queue(runs("1"), stream("half", finish="length"), runs("2"), stream("done"))
    kernel.run("%deepseek --agent --yes --max-tokens 50 task", cell="own")
    line = "%deepseek --agent --yes -c -m deepseek-v4-pro -e high task"
    for _ in range(2):
        assert "done" in kernel.run(line, cell="own").shown() and len(server.requests) == 4
    kernel.run(line.replace("high", "low"), cell="own")
    assert (server.said(), server.bodies[-1]["reasoning_effort"]) == (["task"], "low")


def test_a_replay_that_goes_another_way_still_says_what_the_user_said(server, kernel):
    kernel.run(SETUP)
    server.queue(
        stream("asked"), runs("len(ran)"), runs("1"), stream("fini"), stream("early"), stream("fini")
    )
    cells = {"above": "%deepseek a question", "own": "%deepseek --agent --yes -c task"}
    for cell, source in cells.items():
        kernel.run(source, cell=cell)
    for _ in range(2):
        assert "fini" in kernel.run("%deepseek --agent --yes -c now in French", cell="own").shown()
        kernel.run("ran.append(1)")
    said = server.said()
    assert said[:3] == ["a question", "asked", "task"] and said[-3:] == [
        "Output:\n1",
        "early",
        "now in French",
    ]


def test_a_new_task_in_the_cell_takes_the_place_of_the_old(server, kernel):
    kernel.run(SETUP)
    server.queue(runs("ran.append(1)"), runs("2"), stream("done"), stream("another"))
    for line in ("task", "-c", "another task", "-c"):
        run = kernel.run(f"%deepseek --agent --yes {line}", cell="own")
    assert "no stopped run" in run.printed and kernel.value("ran") == [1]
