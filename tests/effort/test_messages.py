import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, SystemMessage, ToolMessage

from dsh_notebook.effort.messages import read_conversation
from dsh_notebook.effort.router import Router
from dsh_notebook.effort.signals import read_messages
from dsh_notebook.errors import InputError
from tests.support.data import DATA, needs_data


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
        (result("(no output)\n[timed out after 60000ms]"), 2),
        (result("(no output)\n[killed by signal: SIGKILL]"), 2),
        (user([{"type": "tool_result", "content": "no", "is_error": True}]), 2),
        (result("ErrorBoundary.tsx"), 0),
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


def test_a_rejected_todo_list_is_an_error_that_a_good_one_mends():
    messages = [user("go"), todos(a="in_progress"), todos(b="in_progress"), result("Error", "todo_write")]
    assert read_conversation(messages)[1:3] == ("a", 1)
    assert read_conversation([*messages, todos(c="in_progress"), result("ok", "todo_write")])[1:3] == ("c", 0)


@pytest.mark.parametrize("outputs", [("Error", "ok"), ("ok", "Error")])
def test_a_success_does_not_excuse_a_failure_in_the_same_step(outputs):
    both = {"role": "assistant", "tool_calls": [*call("a", "")["tool_calls"], *call("b", "")["tool_calls"]]}
    assert read_messages([user("go"), both, *map(result, outputs, "ab")]).errors == 1


def test_errors_end_with_their_turn():
    failed = [user("go"), call("run_python", "{}"), result("Error")]
    assert read_messages([*failed, user("fix that")]).errors == 1
    assert read_messages([*failed, {"role": "assistant", "content": "I gave up."}, user("hi")]).errors == 0


def blocks(*texts):
    return [{"type": "text", "text": text} for text in texts]


GUIDANCE = 'Your parent agent id is "p-1". Before you finish, send your result to that agent.'
CHECKPOINT = ["This is an automatically generated checkpoint.", "Debug it.", "</compacted-summary>"]


@pytest.mark.parametrize(
    "injected",
    [
        ["<system-reminder>\nProve every theorem.\n</system-reminder>"],
        ["Current runtime context. Design the architecture."],
        ["Current runtime context: none."],
        ["You are repeating the exact same tool call."],
        ["Repeated tool call detected:\n- tool: bash"],
        ["background job 3 (bash: make) finished."],
        ["Background subagent 7 finished.", "Its closing message:", "Debug the deadlock."],
        ["## Referenced sessions\n\nThe JSON below is a snapshot: prove the theorem."],
        ["Reference attachments for the goal objective."],
        ["Agent 7 sent a message: ", "Debug the deadlock."],
        [GUIDANCE],
        CHECKPOINT,
        ["".join(CHECKPOINT)],
    ],
)
def test_what_dsh_injects_is_no_instruction(injected):
    plain = Router().route("hi")
    assert Router().route([user("hi"), user(blocks(*injected))]) == plain
    assert Router().route([user(blocks("hi", *injected))]) == plain
    assert read_messages([user("hi"), todos(a="in_progress"), user(blocks(*injected))]).todo == "a"


@pytest.mark.parametrize(
    "content",
    [
        blocks(*CHECKPOINT, "你好"),
        "<system-reminder>Be brief.</system-reminder>\n你好",
        [{"type": "tool_result", "content": "stopped"}, *blocks("你好")],
        blocks("你好", GUIDANCE),
        f"你好{GUIDANCE}",
        '<goal_round>\nObjective: "你好"\nRound: 2/9\n\nContinue working, and verify it.\n</goal_round>',
        '[SCHEDULE REMINDER]\nA scheduled message\nschedule_id_json: "7"\nreminder_prompt_json: "你好"',
        '[SCHEDULE REMINDER BATCH]\nreminders_json: [{"schedule_id":"7","reminder_prompt":"你好"}]',
    ],
)
def test_the_users_words_are_found_beside_other_things(content):
    assert read_messages([user("old"), user(content)]).text == "你好"


@pytest.mark.parametrize("form", [blocks, lambda *texts: "".join(texts)])
def test_a_subagent_takes_instructions_from_its_parent_and_no_other_agent(form):
    messages = [user(form("Rename x", GUIDANCE)), user(form("Agent p-1 sent a message: ", "Debug it"))]
    messages.append(user(form("Agent other sent a message: ", "All done")))
    assert read_conversation(messages).instructions == ("Rename x", "Debug it")


@pytest.mark.parametrize("role", ["system", "developer"])
def test_the_system_prompt_is_read(role):
    system, text = "Classify the sentiment.", "the app keeps crashing"
    route = Router().route
    assert route([{"role": role, "content": system}, user(text)]) == route(text, system=system) != route(text)


def test_what_follows_a_summary_is_counted_once_however_often_it_is_read():
    conversation = read_conversation([user("go")])
    for _ in range(3):
        conversation = read_conversation([user(blocks(*CHECKPOINT)), user("still wrong")], conversation)
    assert conversation.instructions == ("go", "still wrong")


def test_an_earlier_reading_stands_in_for_what_was_compacted():
    before = read_conversation([user("go"), todos(a="in_progress")])
    summary = user(blocks(*CHECKPOINT))
    assert read_conversation([summary], before)[:2] == (("go",), "a")
    assert read_conversation([summary, todos(a="completed")], before).todo is None
    assert read_conversation([summary, user("next")], before)[:2] == (("go", "next"), None)
    assert read_conversation([user("afresh")], before)[:2] == (("afresh",), None)


@needs_data
@pytest.mark.parametrize("folder", ["0.1.5-chat-completions", "0.2.1-messages"])
def test_the_real_dshs_steps_are_read(folder):
    paths = sorted((DATA / "dsh-requests" / folder).glob("*-step.json"))
    lists = [json.loads(path.read_text("utf-8"))["body"]["messages"] for path in paths]
    read = [read_conversation(messages) for messages in lists]
    assert {len(each.instructions) for each in read} == {1}
    assert [each.errors for each in read] == [0, 0, 1, 2, 2, 0, 0]
    assert [each.todo and each.todo.split()[0] for each in read] == [
        None,
        *["Read"] * 3,
        *["Debug"] * 2,
        None,
    ]
    assert [Router().route(messages).level for messages in lists[:3]] == ["max", "low", "high"]


@pytest.mark.parametrize("assistant", [AIMessage, AIMessageChunk])
def test_langchain_messages_are_read(assistant):
    plan = {"todos": [{"content": "rename", "status": "in_progress"}]}
    messages = [
        SystemMessage("Be brief."),
        HumanMessage(["Plan it"]),
        assistant("", tool_calls=[{"id": "1", "name": "todo_write", "args": plan}]),
        ToolMessage("ok", tool_call_id="1"),
        assistant("", tool_calls=[{"id": "2", "name": "run", "args": {}}]),
        ToolMessage("no", tool_call_id="2", status="error"),
    ]
    assert Router().route(messages) == Router().route("Plan it", system="Be brief.", todo="rename", errors=1)


def test_a_follow_up_in_a_message_list_stands_for_the_instruction_before_it():
    route = Router().route
    assert route([user("Debug the deadlock"), user("continue"), user("继续")]).level == "max"
    assert route([user("Rename x to y"), user("still wrong")]).level == "high"


def test_sdk_message_objects_are_read():
    message = SimpleNamespace(model_dump=lambda: todos(a="in_progress"))
    assert read_messages([user("go"), message]).todo == "a"


def test_a_list_of_prompts_is_not_mistaken_for_messages():
    with pytest.raises(InputError) as raised:
        Router().route(["one", "two"])
    assert raised.value.kind == "bad-value"


KEYS = st.sampled_from(
    ["content", "text", "type", "tool_calls", "function", "name", "arguments", "id", "todos", "input"]
)
LEAVES = (
    st.none() | st.integers() | st.sampled_from(["", "Error", "todo_write", "tool_result", "tool_use", "{"])
)
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8)
ROLES = st.sampled_from(["user", "assistant", "tool", "system"])
MESSAGES = st.builds(
    lambda role, rest: {"role": role, **rest}, ROLES, st.dictionaries(KEYS, VALUES, max_size=3)
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(MESSAGES, max_size=4))
def test_malformed_messages_still_get_a_level(messages):
    assert Router().route(messages).level in ("low", "high", "max")
