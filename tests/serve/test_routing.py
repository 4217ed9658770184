"""What the upstream receives: the effort of each step, the steering, and nothing else changed."""

import json
import re
import uuid
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_notebook import DeepSeek, Router
from dsh_notebook.chat.store import Store
from dsh_notebook.chinese.steering import steer_prompt, steer_system
from dsh_notebook.demo.wire import refusal
from dsh_notebook.serve import routing
from dsh_notebook.serve.bodies import Body
from dsh_notebook.serve.proxy import LEVEL_HEADER
from tests.serve.support import captures
from tests.support.data import needs_data
from tests.support.recipe import needs_recipe, prompt_of
from tests.support.server import KEY, stream
from tests.support.waiting import eventually

EASY, HARD = "Rename x to y", "Debug the deadlock"
REMINDER, SECTION = steer_prompt("", "both"), steer_system("", "both")
PATHS = ["/chat/completions", "/v1/chat/completions", "/v1/messages", "/anthropic/v1/messages"]


@pytest.fixture
def session():
    return str(uuid.uuid4())


def user(content):
    return {"role": "user", "content": content}


def step(tool, arguments, result):
    call = {"id": "call", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": "", "reasoning_content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call", "content": result},
    ]


def working_on(item):
    return step("todo_write", {"todos": [{"content": item, "status": "in_progress"}]}, "Updated.")


def play(proxy, session, first, *steps):
    messages = [user(first)]
    for more in [[], *steps]:
        messages += more
        assert proxy.ask(messages, session=session).status_code == 200


def without_our_changes(body, original):
    text = json.dumps(body, ensure_ascii=False)
    body = json.loads(text.replace(f"\\n\\n{REMINDER}", "").replace(f"\\n\\n{SECTION}", ""))
    return body | {name: original[name] for name in ("reasoning_effort", "output_config") if name in original}


@needs_data
@pytest.mark.parametrize("folder", ["0.1.5-chat-completions", "0.2.1-messages"])
def test_a_captured_task_passes_the_validator_with_only_effort_and_steering_changed(
    proxy, upstream, session, folder
):
    sent = captures(folder)
    assert {proxy.replay(capture, session).status_code for capture in sent} == {200}
    assert list(filter(None, upstream.efforts)) == ["max", "low", "high", "max", "max", "max", "max"]
    for capture, received in zip(sent, upstream.requests, strict=True):
        assert json.dumps(without_our_changes(received.body, capture["body"])) == json.dumps(capture["body"])


@needs_data
@pytest.mark.parametrize("folder", ["0.1.5-chat-completions", "0.2.1-messages"])
@needs_recipe
def test_each_steered_prompt_begins_with_the_one_before(proxy, upstream, session, folder):
    for capture in captures(folder):
        proxy.replay(capture, session)
    steps = [request for request in upstream.requests if request.effort]
    prompts = [prompt_of(request.path, request.data).partition("\n")[2] for request in steps]
    assert all(later.startswith(earlier) for earlier, later in pairwise(prompts))
    assert {(prompt.count(SECTION), prompt.count(REMINDER)) for prompt in prompts} == {(1, 1)}


@needs_data
def test_compaction_keeps_the_level_and_the_prefix_and_the_todo_survives_it(proxy, upstream, session):
    before, compaction, after = captures("0.2.1-compaction")
    for capture in (before, compaction, after, after):
        assert proxy.replay(capture, session).status_code == 200
    assert upstream.efforts == ["low"] * 4
    steered = [request.body for request in upstream.requests]
    assert steered[1]["messages"][0] == steered[0]["messages"][0]
    assert steered[1]["messages"][-1] == compaction["body"]["messages"][-1]
    assert steered[2]["system"] == steered[0]["system"]


@needs_data
def test_a_proxy_started_after_the_compaction_leaves_the_level_to_the_client(proxy, upstream, session):
    proxy.replay(captures("0.2.1-compaction")[-1], session)
    assert upstream.efforts == ["high"]


@needs_data
def test_a_repeat_reminder_hides_neither_the_todo_nor_the_errors(proxy, upstream, session):
    assert proxy.replay(*captures("0.2.1-repeat-reminder"), session).status_code == 200
    assert upstream.efforts == ["max"]
    assert eventually(lambda: "from the todo · tool errors: 3" in "".join(proxy.lines))


@needs_data
@needs_recipe
def test_a_request_that_deepseek_refuses_gets_deepseeks_refusal(proxy, session):
    response = proxy.replay(*captures("0.2.1-step-without-thinking"), session)
    assert response.status_code == 400 and "must be passed back" in response.text


@pytest.mark.parametrize("path", PATHS)
@needs_recipe
def test_each_path_is_routed_and_steered(proxy, upstream, path):
    assert {proxy.ask(text, path).status_code for text in (EASY, "调试这个死锁")} == {200}
    assert upstream.efforts == ["low", "max"]
    prompt = prompt_of(path, upstream.requests[0].data)
    assert SECTION in prompt and f"{EASY}\n\n{REMINDER}" in prompt


@pytest.mark.parametrize("path", PATHS)
def test_the_response_names_the_level(proxy, path):
    assert [proxy.ask(text, path).headers[LEVEL_HEADER] for text in (EASY, HARD)] == ["low", "max"]
    assert LEVEL_HEADER not in proxy.ask(HARD, path, thinking={"type": "disabled"}).headers


def test_observe_changes_no_byte_and_logs_its_choice_beside_the_level_that_was_paid_for(
    start_proxy, upstream
):
    proxy = start_proxy("--observe")
    bodies = [
        {"model": "deepseek-flash", "messages": [user(EASY)]},
        {"model": "deepseek-flash", "messages": [user(HARD)], "reasoning_effort": "low"},
    ]
    sent = [json.dumps(body, indent=3).encode() for body in bodies]
    named = [proxy.client.post("/chat/completions", content=data).headers[LEVEL_HEADER] for data in sent]
    printed = proxy.stop()
    assert [request.data for request in upstream.requests] == sent and named == ["low", "max"]
    assert re.findall(r"· (\w+) · score.*sent unchanged at (\w+)", printed) == [
        ("low", "high"),
        ("max", "low"),
    ]
    calls = Store(proxy.home / "store.sqlite").calls()
    assert [(call.advised, call.level) for call in calls] == [("low", "high"), ("max", "low")]


@pytest.mark.parametrize(
    ("text", "fields", "level"),
    [
        (HARD, {"max_tokens": 500}, "high"),
        (HARD, {"max_completion_tokens": 500}, "high"),
        (HARD, {"max_tokens": 4096, "reasoning_effort": "low"}, "low"),
        (HARD, {"max_tokens": 4096, "reasoning_effort": "minimal"}, "low"),
        (HARD, {"max_tokens": 500, "reasoning_effort": "max"}, "max"),
        (HARD, {"max_tokens": 16_000, "reasoning_effort": "low"}, "max"),
        (EASY, {"max_tokens": 500}, "low"),
    ],
)
def test_the_effort_is_not_raised_without_room_to_think(proxy, upstream, text, fields, level):
    assert proxy.ask(text, **fields).headers[LEVEL_HEADER] == upstream.efforts[0] == level


def test_a_tool_error_does_not_raise_it_either(proxy, upstream, session):
    for messages in ([user(EASY)], [user(EASY), *step("read", {}, "Error: no such file")]):
        proxy.ask(messages, session=session, max_tokens=500, reasoning_effort="low")
    assert upstream.efforts == ["low", "low"]


def test_each_path_and_model_that_passes_unrouted_is_named_once(start_proxy):
    proxy = start_proxy()
    for _ in range(2):
        proxy.ask(EASY, "/v1/responses?token=hunter2")
        proxy.ask(EASY, "/beta/chat/completions")
        proxy.ask(EASY, model="qwen3")
        proxy.ask(EASY, model="deepseek-chat")
    named = re.findall(r"Requests (?:to|for) (\S+) pass unchanged", proxy.stop())
    assert named == ["/v1/responses", "/beta/chat/completions", "qwen3", "deepseek-chat"]


def test_the_system_prompt_is_read_in_both_formats(proxy, upstream):
    system, code = "Find every race condition and prove the fix.", "x = load()\nx += 1\nsave(x)"
    proxy.ask(code)
    proxy.ask([{"role": "system", "content": system}, user(code)])
    proxy.ask(code, "/v1/messages", system=system)
    proxy.ask(code, "/v1/messages", system=[{"type": "text", "text": system}])
    assert upstream.efforts[0] != "max" and upstream.efforts[1:] == ["max"] * 3


def test_a_second_turn_leaves_the_first_as_it_was_steered(proxy, upstream):
    first = [user([{"type": "text", "text": HARD}])]
    proxy.ask(first)
    proxy.ask([*first, {"role": "assistant", "content": "No."}, user("continue")])
    one, two = (request.body["messages"] for request in upstream.requests)
    assert two[: len(one)] == one and two[-1]["content"].endswith(REMINDER)
    assert upstream.efforts == ["max", "max"]


def test_steering_that_is_already_there_is_not_repeated(proxy, upstream):
    proxy.ask(EASY)
    proxy.ask(upstream.requests[0].body["messages"])
    assert upstream.requests[1].body["messages"] == upstream.requests[0].body["messages"]


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/chat/completions", {"model": "qwen3"}),
        ("/chat/completions", {"thinking": {"type": "disabled"}, "reasoning_effort": "max"}),
        ("/chat/completions", {"reasoning_effort": "none"}),
        ("/v1/messages", {"thinking": {"type": "disabled"}}),
        ("/v1/messages", {"output_config": {"effort": "none"}}),
        ("/chat/completions", {"messages": [{"content": "no role"}]}),
        ("/chat/completions", {"messages": "hello"}),
        ("/chat/completions", {"thinking": "yes"}),
        ("/chat/completions", {"temperature": float("inf")}),
        ("/chat/completions", {"stop": "half a pair: \ud83d"}),
        ("/beta/completions", {}),
    ],
)
def test_what_is_not_ours_or_cannot_be_routed_goes_as_it_came(proxy, upstream, path, fields):
    data = json.dumps({"model": "deepseek-flash", "messages": [user(HARD)]} | fields, indent=3).encode()
    proxy.client.post(path, content=data)
    assert [request.data for request in upstream.requests] == [data]


@pytest.mark.parametrize("data", [b"", b"{", b"[]", b"\xff\xfe{", b"[" * 100_000], ids=range(5))
def test_a_body_that_is_no_request_goes_as_it_came(proxy, upstream, data):
    upstream.validates = False
    proxy.client.post("/chat/completions", content=data)
    assert [request.data for request in upstream.requests] == [data]


def test_our_own_client_keeps_the_effort_that_it_chose(proxy, upstream):
    client = DeepSeek(base_url=proxy.url, api_key=KEY, effort="max")
    client.ask(EASY)
    client.close()
    assert upstream.efforts == ["max"]


def test_a_long_session_moves_down_once_the_savings_have_paid(proxy, upstream, session):
    upstream.default = stream(prompt_tokens=40_000)
    play(proxy, session, HARD, working_on(EASY), *[step("read", {}, "ok")] * 4)
    assert upstream.efforts == ["max", "max", "max", "max", "low", "low"]


def test_a_client_that_names_no_session_is_followed_by_its_first_instruction(proxy, upstream):
    upstream.default = stream(prompt_tokens=20_000)
    play(proxy, None, HARD, working_on(EASY), step("read", {}, "ok"))
    play(proxy, None, EASY)
    assert upstream.efforts == ["max", "max", "low", "low"]


def test_sessions_do_not_affect_each_other(proxy, upstream, session):
    upstream.default = stream(prompt_tokens=100_000)
    proxy.ask(HARD, session=session)
    proxy.ask([user(HARD), *working_on(EASY)], session=f"other {session}")
    proxy.ask([user(HARD), *working_on(EASY)], session=session)
    assert upstream.efforts == ["max", "low", "max"]


def test_a_retried_step_is_not_raised_again(proxy, upstream, session):
    proxy.ask(EASY, session=session)
    upstream.queue.extend([refusal(429, "busy")] * 2)
    for _ in range(3):
        proxy.ask([user(EASY), *step("read", {}, "Error: no such file")], session=session)
    assert upstream.efforts == ["low", "high", "high", "high"]


def test_flags_turn_off_steering_and_the_cache_rule_and_add_a_model(start_proxy, upstream, session):
    proxy = start_proxy("--steering", "off", "--no-weigh-cache", "--model", "my-flash")
    upstream.default, upstream.validates = stream(prompt_tokens=100_000), False
    play(proxy, session, HARD, working_on(EASY))
    proxy.ask(HARD, model="my-flash")
    assert upstream.efforts == ["max", "low", "max"]
    assert upstream.requests[0].body["messages"] == [user(HARD)]


def test_a_changed_router_file_is_picked_up_and_a_broken_one_is_not(start_proxy, upstream, tmp_path):
    path = tmp_path / "我的 router.json"
    Router(off_threshold=0.29).save(path)
    proxy = start_proxy("--router", path)
    proxy.ask(EASY)
    Router(low_threshold=0.0, high_threshold=0.0).save(path)
    proxy.ask(EASY)
    path.write_text("{")
    proxy.ask(EASY)
    proxy.ask(EASY)
    path.unlink()
    proxy.ask(EASY)
    Router().save(path)
    proxy.ask(EASY)
    assert upstream.efforts == ["low", "max", "max", "max", "max", "low"]  # The first is never off.
    assert proxy.stop().count(path.name) == 4


def test_a_router_fitted_to_off_and_high_gives_high():
    body = Body(json.dumps({"model": "deepseek-flash", "messages": [user(EASY)]}).encode())
    router = Router(levels=("off", "high"), off_threshold=0.29)
    assert router.route(EASY).level == "off"
    assert routing.Routing(lambda: router).route(body, {}).decision.level == "high"


def test_only_the_latest_sessions_are_remembered(monkeypatch):
    monkeypatch.setattr(routing, "MOST_SESSIONS", 2)
    rewriter = routing.Routing(Router)
    data = json.dumps({"model": "deepseek-flash", "messages": [user(EASY)]}).encode()
    numbers = [
        rewriter.route(Body(data), {"x-deepseek-harness-session-id": name}).session.number
        for name in "abacab"
    ]
    assert numbers == [1, 2, 1, 3, 1, 4]


TEXT = st.text(max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=50)
@given(JSON)
def test_fields_that_we_do_not_know_keep_their_values(value):
    sent = json.dumps({"model": "m", "messages": [], "output_config": {"x": value, "effort": "low"}})
    rewritten = Body(sent.encode(), anthropic=True).rewritten("low", "off")
    assert json.dumps(json.loads(rewritten)) == sent
