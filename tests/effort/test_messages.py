import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_notebook.effort.router import Router
from dsh_notebook.effort.signals import read_messages
from dsh_notebook.errors import InputError


def user(content):
    return {"role": "user", "content": content}


def call(name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": name, "function": function}]}


def todos(**statuses):
    items = [{"content": content, "status": status} for content, status in statuses.items()]
    return call("todo_write", json.dumps({"todos": items}))


def result(content, name="run_python", **flags):
    return {"role": "tool", "tool_call_id": name, "content": content, **flags}


def test_a_message_list_routes_like_its_three_signals():
    messages = [user("Plan it"), todos(read="completed", rename="in_progress"), result("Error: no")]
    assert Router().route(messages) == Router().route("Plan it", todo="rename", errors=1)


def test_the_latest_instruction_is_read_from_its_text_parts():
    parts = [{"type": "text", "text": "one"}, {"type": "image_url"}, {"type": "text", "text": "two"}]
    assert read_messages([{"role": "system", "content": "x"}, user("old"), user(parts)]).text == "one\ntwo"


def test_each_todo_list_replaces_the_last_and_a_new_turn_clears_it():
    messages = [user("go"), todos(a="in_progress"), todos(b="in_progress", c="in_progress")]
    assert read_messages(messages).todo == "b\nc"
    assert read_messages([*messages, todos(b="completed")]).todo is None
    assert read_messages([*messages, user("next task")]).todo is None


@pytest.mark.parametrize(
    "arguments",
    ['{"todos": [{"con', "[]", '{"todos": ""}', '{"todos": [{"content": "b", "status": "doing"}]}', None],
)
def test_an_invalid_todo_list_leaves_the_last_valid_one(arguments):
    assert read_messages([user("go"), todos(a="in_progress"), call("todo_write", arguments)]).todo == "a"


@pytest.mark.parametrize(
    ("message", "errors"),
    [
        (result("Error: unknown tool"), 2),
        (result("Traceback (most recent call last):"), 2),
        (result([{"type": "text", "text": "no\n[exit code: 127]"}]), 2),
        (result("no", is_error=True), 2),
        (result("no", isError=True), 2),
        (user([{"type": "tool-result", "isError": True}]), 2),
        (result("done\n[exit code: 0]"), 0),
        (result("0 Errors found"), 0),
    ],
)
def test_errors_count_up_until_a_success(message, errors):
    signals = read_messages([user("go"), result("Error"), message])
    assert (signals.text, signals.errors) == ("go", errors)


def test_updating_the_todo_list_is_no_success():
    messages = [user("go"), result("Error"), todos(a="in_progress"), result("ok", "todo_write")]
    assert read_messages(messages).errors == 1


def test_a_follow_up_in_a_message_list_stands_for_the_instruction_before_it():
    route = Router().route
    assert route([user("Debug the deadlock"), user("continue"), user("继续")]).level == "max"
    assert route([user("Rename x to y"), user("still wrong")]).level == "high"


def test_sdk_message_objects_are_read():
    message = SimpleNamespace(model_dump=lambda: todos(a="in_progress"))
    assert read_messages([user("go"), message]).todo == "a"


def test_a_list_of_prompts_is_not_mistaken_for_messages():
    with pytest.raises(InputError, match="Pass one string"):
        Router().route(["one", "two"])


KEYS = st.sampled_from(
    ["content", "text", "type", "tool_calls", "function", "name", "arguments", "id", "todos"]
)
LEAVES = st.none() | st.integers() | st.sampled_from(["", "Error", "todo_write", "tool_result", "{"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8)
ROLES = st.sampled_from(["user", "assistant", "tool", "system"])
MESSAGES = st.builds(
    lambda role, rest: {"role": role, **rest}, ROLES, st.dictionaries(KEYS, VALUES, max_size=3)
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(MESSAGES, max_size=4))
def test_malformed_messages_still_get_a_level(messages):
    assert Router().route(messages).level in ("low", "high", "max")
