import json
from pathlib import Path

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import dsh_notebook as dsh
from dsh_notebook.errors import InputError
from dsh_notebook.lab.tasks.dataset import Task
from dsh_notebook.lab.tasks.dsh_logs import read_logs
from tests.support.data import DATA, needs_data

TURN = {"type": "turn/start", "data": {"turn": 1}}


def said(text, kind="user", **extra):
    return {"type": "user/message", "data": {"source": {"kind": kind}, "content": [{"text": text}]}, **extra}


def todos(**statuses):
    items = [{"content": content, "status": status} for content, status in statuses.items()]
    return {"type": "todo/write", "data": {"todos": items}}


def result(text="", failed=False, wrapped=False):
    body = {"content": [{"type": "text", "text": text}], "isError": failed}
    return {"type": "tool/result", "data": {"message": {"content": [body]} if wrapped else body}}


def write(name, *events, **header):
    lines = [json.dumps(event).encode() + b"\n" for event in ({"type": "session", **header}, *events)]
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(map(zstandard.compress, lines) if name.endswith("zstd") else lines))
    return path


@needs_data
def test_the_recorded_sessions():
    folder = DATA / "dsh-sessions"
    old, new = (dsh.load_tasks(folder / f"{version}-todo-write.jsonl") for version in ("v0", "v4"))
    assert old == new
    assert [task.text for task in new[1:]] == ["read the code", "watch the background build", "write the fix"]
    assert new[1].signals == {"text": new[0].text, "todo": "read the code", "errors": 0, "system": ""}
    assert [task.errors for task in dsh.load_tasks(folder / "v0-four-turns-tool-error.jsonl")] == [0, 0, 0, 1]
    assert len(dsh.load_tasks(folder / "v0-effort-max.jsonl.zstd")) == 1
    assert len(dsh.load_tasks(folder)) == 9


@pytest.mark.parametrize("wrapped", [False, True])
def test_errors_go_to_the_item_in_progress(wrapped):
    failure, exit_code = result(failed=True, wrapped=wrapped), result("[exit code: 2]", wrapped=wrapped)
    path = write(
        "log.jsonl",
        *(TURN, said("fix it"), said("injected", "plugin"), todos(a="in_progress", b="pending")),
        *(failure, exit_code, result("[exit code: 0]"), failure),
        *(todos(a="completed", b="in_progress"), failure),
        *(TURN, said("thanks"), said("summary", surfaceOp={"op": "replace"})),
    )
    assert dsh.load_tasks(path) == [
        Task("fix it", errors=2),
        Task("a", parent="fix it", errors=2),
        Task("b", parent="fix it", errors=1),
        Task("thanks"),
    ]


def test_a_folder_gives_the_newest_file_of_each_session():
    write("sessions/a/session.jsonl.zstd", said("stale"))
    write("sessions/a/session.v4.jsonl.zstd", said("stale too"))
    write("sessions/a/session.v10.jsonl.zstd", said("new"))
    write("sessions/b/session.jsonl", said("other"))
    assert [task.text for task in dsh.load_tasks("sessions")] == ["new", "other"]


def test_what_came_from_a_parent_session_is_left_out():
    end = {"type": "session/end-seed", "data": {"inherited": True}}
    assert read_logs(write("a.jsonl", said("copied", seq=0), said("own", seq=9), seedLength=9)) == [
        Task("own")
    ]
    assert read_logs(write("b.jsonl", said("copied"), end, said("own"))) == [Task("own")]
    child = write("c.jsonl", said("delegated"), todos(a="pending"), origin="subagent")
    assert read_logs(child) == [Task("a", parent="delegated")]


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.zstd"])
def test_a_log_cut_anywhere_keeps_its_whole_lines(name):
    kept = write(name, said("first")).stat().st_size
    path = write(name, said("first"), said("second"))
    whole = path.read_bytes()
    for cut in range(kept, len(whole) - 1):
        path.write_bytes(whole[:cut])
        assert dsh.load_tasks(path)[0] == Task("first")


def test_damage_is_named():
    path = write("s/log.jsonl", said("first"), said("second"))
    path.write_bytes(path.read_bytes().replace(b'"first"', b"first"))
    with pytest.raises(InputError, match=r"s/log\.jsonl, line 2"):
        dsh.load_tasks(path)
    Path("x.zstd").write_bytes(b"not compressed")
    with pytest.raises(InputError, match="damaged"):
        dsh.load_tasks("x.zstd")


KEYS = st.sampled_from(["source", "kind", "content", "text", "todos", "status", "message", "isError", "name"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["user", "in_progress", "todo_write", " "]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
TYPES = st.sampled_from(["user/message", "todo/write", "tool/result", "tool/call", "turn/start", "new/kind"])


@settings(max_examples=100)
@given(st.lists(VALUES | st.fixed_dictionaries({"type": TYPES, "data": VALUES, "seq": VALUES}), max_size=5))
def test_unknown_shapes_never_lose_a_prompt(events):
    assert read_logs(write("log.jsonl", said("first"), *events))[0].text == "first"


@pytest.mark.parametrize("ending", ["[timed out after 60000ms]", "[killed by signal: SIGKILL]"])
def test_a_command_that_was_stopped_is_an_error(ending):
    path = write("log.jsonl", TURN, said("fix it"), result(f"(no output)\n{ending}"))
    assert dsh.load_tasks(path) == [Task("fix it", errors=1)]
