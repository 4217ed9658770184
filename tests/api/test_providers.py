import itertools
import json
import re
from datetime import UTC, datetime

import pytest

from dsh_notebook import DeepSeek, DeepSeekError
from dsh_notebook.api.providers import PROVIDERS
from dsh_notebook.api.usage import Cost, Usage, find_price
from dsh_notebook.demo.wire import Response, chunk, refusal
from tests.support.recipe import needs_recipe
from tests.support.server import chunks, dropping, stream

EFFORT_FIELDS = ("thinking", "reasoning_effort", "reasoning", "chat_template_kwargs", "enable_thinking")


def test_every_kind_of_request_passes_deepseeks_validator(server, client):
    server.default = stream("{}", "想")
    options = [
        ["off", "low", "high", "max"],
        ["deepseek-flash", "deepseek-v4-pro"],
        ["markdown", "code", "json", "text"],
        ["both", "off"],
    ]
    for effort, model, format, steering in itertools.product(*options):
        extras = {"system": "Be brief.", "max_tokens": 99, "temperature": 0.5, "top_p": 0.9, "chat": format}
        assert client.ask("hi", effort=effort, model=model, format=format, steering=steering, **extras).text
    assert len(server.requests) == 64


@needs_recipe
def test_the_validator_is_really_asked(client):
    with pytest.raises(DeepSeekError, match="deepseek-recipe"):
        client.ask("hi", max_tokens=10**7)


@pytest.mark.parametrize(
    ("provider", "level", "fields"),
    [
        ("deepseek", "off", {"thinking": {"type": "disabled"}}),
        ("deepseek", "max", {"thinking": {"type": "enabled"}, "reasoning_effort": "max"}),
        ("openrouter", "off", {"reasoning": {"effort": "none"}}),
        ("openrouter", "max", {"reasoning": {"effort": "max"}}),
        ("bailian", "off", {"enable_thinking": False}),
        ("bailian", "max", {"enable_thinking": True, "reasoning_effort": "max"}),
        ("siliconflow", "low", {"enable_thinking": True, "reasoning_effort": "low"}),
        ("ark", "off", {"reasoning_effort": "none"}),
        ("tencent", "high", {"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
        ("vllm", "off", {"chat_template_kwargs": {"thinking": False}}),
        ("vllm", "low", {"chat_template_kwargs": {"thinking": True, "reasoning_effort": "low"}}),
        (
            "llama.cpp",
            "off",
            {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}},
        ),
        ("ollama", "high", {"reasoning_effort": "high"}),
        ("openai-compatible", "high", {}),
    ],
)
def test_each_provider_gets_its_own_effort_fields(server, client, provider, level, fields):
    request = client.ask("hi", provider=provider, model="m", base_url=server.url, effort=level, dry_run=True)
    assert {name: request.body[name] for name in EFFORT_FIELDS if name in request.body} == fields
    assert ("no effort levels" in repr(request)) == (not fields)


def test_routing_changes_only_the_effort_fields(client):
    bodies = [client.ask("hi", effort=level, dry_run=True).body for level in ("low", "high", "max")]
    rest = [{name: value for name, value in body.items() if name not in EFFORT_FIELDS} for body in bodies]
    assert rest == rest[:1] * 3
    assert rest[0]["model"] == "deepseek-flash"


def test_extra_body_merges_with_the_effort_and_can_remove_a_field(client):
    extra = {"chat_template_kwargs": {"x": 1}, "stream_options": None}
    body = client.ask("hi", provider="vllm", model="m", effort="off", extra_body=extra, dry_run=True).body
    assert body["chat_template_kwargs"] == {"thinking": False, "x": 1}
    assert "stream_options" not in body


def test_reasoning_is_read_from_and_sent_back_in_the_providers_field(server, client):
    server.validates = False
    server.queue(Response([chunk({"reasoning": "想"}), chunk({"content": "答"}, "stop")]))
    client.configure(provider="ollama", model="m", base_url=server.url, chat="c")
    reply = client.ask("one")
    client.ask("two")
    assert (reply.reasoning, reply.text, reply.cost) == ("想", "答", None)
    assert server.bodies[1]["messages"][2] == {"role": "assistant", "content": "答", "reasoning": "想"}


def test_a_missing_opening_tag_turns_the_answer_so_far_into_reasoning(server, client):
    server.queue(stream("先想一想这个问题</think>\n\n答案", per_second=15))
    reply = client.ask("hi", provider="openai-compatible", model="deepseek-flash", base_url=server.url)
    assert (reply.reasoning_zh, reply.text) == ("先想一想这个问题", "答案")


@pytest.mark.parametrize(
    ("model", "currency", "when", "amount"),
    [
        ("deepseek-flash", "USD", datetime(2027, 1, 2, 2), 0.003 + 0.15 + 0.60),  # a Saturday
        ("deepseek-flash", "USD", datetime(2027, 1, 4, 1), 2 * (0.003 + 0.15 + 0.60)),
        ("deepseek-flash", "CNY", datetime(2027, 1, 4, 4), 0.02 + 1 + 4),  # Beijing's lunch break
        ("deepseek-v4-pro", "CNY", datetime(2027, 1, 8, 9, 59), 2 * (0.15 + 4.5 + 13.5)),
        ("deepseek-v4-pro", "USD", datetime(2027, 1, 8, 10), 0.022 + 0.66 + 1.98),
    ],
)
def test_cost_counts_cache_hits_and_peak_hours(model, currency, when, amount):
    usage = Usage(prompt_tokens=2 * 10**6, completion_tokens=10**6, cache_hit_tokens=10**6)
    cost = find_price(DeepSeek().endpoint(), model, currency, {}).cost(usage, when.replace(tzinfo=UTC))
    assert (cost.amount, cost.currency) == (pytest.approx(amount), currency)


def test_an_unknown_model_has_tokens_only_until_it_is_given_a_price(server, client):
    server.validates = False
    assert client.ask("hi", model="mine").cost is None
    prices = {"mine": {"USD": {"hit": 0, "miss": 10_000, "output": 0}}}
    assert client.ask("hi", model="mine", prices=prices).cost.amount == pytest.approx(1)


def test_with_thinking_off_nothing_is_steered(server, client):
    client.ask("one", chat="c", effort="high")
    client.ask("two", chat="c", effort="off")
    assert [message["content"] for message in server.bodies[1]["messages"]] == ["one", "ok", "two"]


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_hosted_provider_has_its_own_model_and_a_local_one_asks_for_one(server, client, monkeypatch, name):
    provider, server.validates = PROVIDERS[name], False
    monkeypatch.setenv(provider.key_variable, "sk-its-own-key-1")
    client.configure(provider=name, base_url=server.url)
    server.queue(stream("ok", "First I should think about what the user really wants to know here."))
    if provider.hosted:
        reply = client.ask("hi", translate=True)
        assert [body["model"] for body in server.bodies] == [provider.model] * 2
        assert (reply.cost is not None) == (name == "deepseek")
    else:
        with pytest.raises(DeepSeekError) as caught:
            client.ask("hi")
        assert caught.value.kind == "no-model"


def test_deepseeks_prices_do_not_hold_at_another_host():
    assert DeepSeek(base_url="https://gateway.invalid/v1").session().price is None


def test_openrouter_gives_its_exact_cost_and_its_cause(server, client):
    server.validates = False
    client.configure(provider="openrouter", base_url=server.url, api_key="sk-or-some-key")
    fault = {"code": 400, "message": "Provider returned error", "metadata": {"raw": "context is too long"}}
    server.queue(Response([chunk({"content": "a"}, "stop", usage={"prompt_tokens": 1, "cost": 0.00123})]))
    server.queue(Response([f"data: {json.dumps({'error': fault})}\n\n".encode()]))
    assert client.ask("one").cost == Cost(0.00123, "USD")
    with pytest.raises(DeepSeekError, match="context is too long"):
        client.ask("two")
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, {"error": {"code": "Arrearage", "message": "Access denied"}}),
        (403, {"error": {"code": "AccountOverdueError", "message": "overdue"}}),
        (403, {"code": 30001, "message": "Sorry"}),
        (403, {"error": {"code": "insufficient_user_quota", "message": "用户额度不足"}}),
        (403, {"error": {"code": "AllocationQuota.FreeTierOnly", "message": "The free tier is used up"}}),
        (402, {"error": {"message": "Use fewer max_tokens"}}),
    ],
)
def test_each_hosts_empty_balance_stops_a_batch(server, client, status, body):
    server.default = Response([json.dumps(body).encode()], status, "application/json")
    with pytest.raises(DeepSeekError) as caught:
        client.ask_many(["a"] * 9, workers=1)
    assert (caught.value.kind, len(server.requests)) == ("no-balance", 1)
    assert "again" not in caught.value.next_step  # The agent has another way to go on.


def test_siliconflow_says_that_it_has_no_low(client):
    notes = client.ask("hi", provider="siliconflow", effort="low", dry_run=True).notes
    assert [note.kind for note in notes] == ["no-low"]


def test_a_cut_stream_is_told_in_chinese_alone(server, client):
    server.default = dropping(chunks("half an answer", finish=None))
    with pytest.raises(DeepSeekError) as caught:
        client.ask("hi", language="zh")
    assert not re.search("[a-z]", str(caught.value).replace(client.endpoint().origin, ""))


def test_a_server_that_cannot_see_images_is_not_asked_again(server, client):
    server.default = refusal(500, "image input is not supported - hint: provide the mmproj")
    with pytest.raises(DeepSeekError) as caught:
        client.ask("hi")
    assert (caught.value.kind, len(server.requests)) == ("no-images", 1)


def test_an_ollama_model_that_cannot_think_is_asked_without_effort(server, client):
    server.validates = False
    server.queue(refusal(400, '"m" does not support thinking'))
    reply = client.ask("hi", provider="ollama", model="m", base_url=server.url)
    assert (reply.text, server.bodies[1]["reasoning_effort"], reply.notes[0].kind) == (
        "ok",
        "none",
        "no-effort",
    )


def test_a_prompt_that_ollama_cut_fails_and_is_not_stored(server, client):
    server.validates, server.default = False, stream(prompt_tokens=4096)
    for _ in range(2):
        with pytest.raises(DeepSeekError) as caught:
            client.ask("word " * 9000, provider="ollama", model="m", base_url=server.url)
        assert (caught.value.kind, caught.value.reply.replayed) == ("prompt-cut", False)


@pytest.mark.parametrize(
    ("answer", "reasoning", "effort"),
    [
        ("<think> is a tag.", "", "low"),
        ("<think>a</think> b", "想", "low"),
        ("\n<think>a</think> b", "", "off"),
    ],
)
def test_deepseeks_answer_may_open_with_the_think_tag(server, client, answer, reasoning, effort):
    server.queue(stream(answer, reasoning))
    assert client.ask("hi", effort=effort).text == answer


@pytest.mark.parametrize("index", [{}, {"index": 0}, {"index": None}])
@pytest.mark.parametrize("repeats_id", [False, True])
def test_tool_calls_with_no_index_stay_apart(server, client, index, repeats_id):
    deltas = []
    for name in "ab":
        deltas.append({**index, "id": name, "function": {"name": name, "arguments": "{"}})
        deltas.append({**index, **({"id": name} if repeats_id else {}), "function": {"arguments": "}"}})
    server.queue(Response([*(chunk({"tool_calls": [each]}) for each in deltas), chunk({}, "tool_calls")]))
    assert [call["function"] for call in client.ask("hi").tool_calls] == [
        {"name": n, "arguments": "{}"} for n in "ab"
    ]


def test_bailians_limit_on_tokens_a_minute_is_no_empty_balance(server, client):
    body = {"error": {"code": "insufficient_quota", "message": "You exceeded your current quota"}}
    server.validates = False
    server.queue(Response([json.dumps(body).encode()], 429, "application/json"))
    assert client.ask("a", provider="bailian", base_url=server.url, api_key="sk-another").retries == 1


def test_bailians_filter_is_not_asked_again(server, client):
    body = {"error": {"type": "data_inspection_failed", "message": "Inappropriate content"}}
    server.default = Response([json.dumps(body).encode()], 200, "application/json")
    with pytest.raises(DeepSeekError) as caught:
        client.ask("a")
    assert (caught.value.kind, len(server.requests)) == ("refused", 1)
