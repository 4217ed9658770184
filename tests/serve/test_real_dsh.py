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


def scripted(request):
    """The next call of the script, and then the answer. A request with no tools asks for a title."""
    step = sum(message["role"] == "assistant" for message in request.body["messages"])
    calls = SCRIPT[step : step + 1] if request.body.get("tools") else []
    answer = "" if calls else "All done."
    if request.path.endswith("/messages"):
        return messages_stream(answer, calls=[(f"call_{step}", *call) for call in calls], prompt_tokens=9000)
    return stream(answer, "好的。", calls=calls, prompt_tokens=9000)


def test_each_step_of_a_real_task_gets_its_own_effort(upstream, start_proxy, tmp_path):
    upstream.default = scripted
    proxy = start_proxy()
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    (workspace / "notes.txt").write_text("hello\n")
    run = subprocess.run(
        [DSH, "--profile", "headless", "Read notes.txt, then debug the race condition in the scheduler."],
        cwd=workspace,
        env={
            "PATH": os.environ["PATH"],
            "HOME": str(tmp_path),
            "DSH_HOME": str(tmp_path / "dsh"),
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
