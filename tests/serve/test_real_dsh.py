"""The real DeepSeek Harness, through the proxy, to a scripted server. It is a 300 MB install, so opt in:

python -m venv /tmp/dsh && /tmp/dsh/bin/pip install deepseek-harness-sdk==0.2.1rc2
DSH_NOTEBOOK_TEST_DSH=/tmp/dsh/bin/dsh pytest tests/serve/test_real_dsh.py
"""

import os
import subprocess

import pytest

from dsh_notebook.chat.store import Store
from tests.serve.support import messages_stream
from tests.support.server import KEY, stream
from tests.support.waiting import eventually

DSH = os.getenv("DSH_NOTEBOOK_TEST_DSH")
pytestmark = pytest.mark.skipif(not DSH, reason="DSH_NOTEBOOK_TEST_DSH does not name a dsh command")

EASY, HARD = "Read notes.txt", "Debug the race condition in the scheduler"


def plan(easy, hard):
    return "todo_write", {"todos": [{"content": EASY, "status": easy}, {"content": HARD, "status": hard}]}


SCRIPT = [
    plan("in_progress", "pending"),
    ("read", {"file_path": "missing.txt"}),
    ("read", {"file_path": "notes.txt"}),
    plan("completed", "in_progress"),
]


def playing(script_for):
    """An upstream that makes a script's next call, and then answers. With no tools, a title is wanted."""

    def respond(request):
        step = sum(message["role"] == "assistant" for message in request.body["messages"])
        calls = script_for(request, step)[step : step + 1] if request.body.get("tools") else []
        answer = "" if calls else "All done."
        if request.path.endswith("/messages"):
            calls = [(f"call_{step}", *call) for call in calls]
            return messages_stream(answer, calls=calls, prompt_tokens=9000)
        return stream(answer, "好的。", calls=calls, prompt_tokens=9000)

    return respond


def run_dsh(task, proxy, folder):
    """Run a task to its end, and give what the proxy printed."""
    workspace = folder / "workspace"
    workspace.mkdir()
    (workspace / "notes.txt").write_text("hello\n")
    run = subprocess.run(
        [DSH, "--profile", "headless", task],
        cwd=workspace,
        env={
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "DSH_HOME": str(folder / "dsh"),
            "DSH_TELEMETRY_DISABLED": "1",
            "DEEPSEEK_API_KEY": KEY,
            "DEEPSEEK_BASE_URL": proxy.url,
        },
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    printed = proxy.stop()
    print(printed)
    assert run.returncode == 0 and "All done." in run.stdout, run.stderr
    return printed


def test_each_subagent_gets_the_effort_of_its_own_task(upstream, start_proxy, tmp_path):
    tasks = ["Rename the variable tmp to total", HARD]

    def steps(of_subagents):
        with_tools = [request for request in upstream.requests if request.body.get("tools")]
        return [request for request in with_tools if is_from_a_subagent(request) == of_subagents]

    def is_from_a_subagent(request):
        return "Hand out" not in str(request.body["messages"])

    def script_for(request, step):
        if is_from_a_subagent(request):
            return []
        eventually(lambda: len(steps(of_subagents=True)) >= min(step, len(tasks)))
        return [("subagent", {"description": "A part", "prompt": task}) for task in tasks]

    upstream.default = playing(script_for)
    proxy = start_proxy()
    run_dsh("Hand out the two jobs.", proxy, tmp_path)
    assert [request.effort for request in steps(of_subagents=True)] == ["low", "max"]
    assert len({request.effort for request in steps(of_subagents=False)}) == 1
    assert {call.prompt for call in Store(proxy.home / "store.sqlite").calls()} == {
        "Hand out the two jobs.",
        *tasks,
    }


def test_each_step_of_a_real_task_gets_its_own_effort(upstream, start_proxy, tmp_path):
    upstream.default = playing(lambda request, step: SCRIPT)
    proxy = start_proxy()
    printed = run_dsh("Read notes.txt, then debug the race condition in the scheduler.", proxy, tmp_path)
    steps = [request for request in upstream.requests if request.body.get("tools")]
    assert [request.effort for request in steps] == ["max", "low", "high", "low", "max"]
    assert all("简体中文" in request.data.decode() for request in steps)
    titles = [request for request in upstream.requests if not request.body.get("tools")]
    assert not any(request.effort or "简体中文" in request.data.decode() for request in titles)
    calls = Store(proxy.home / "store.sqlite").calls()
    assert [(call.todo, call.errors) for call in calls] == [
        (None, 0),
        (EASY, 0),
        (EASY, 1),
        (EASY, 0),
        (HARD, 0),
    ]
    assert {(call.status, call.prompt_tokens) for call in calls} == {("complete", 9000)}
    assert KEY not in printed and "notes.txt" not in printed
