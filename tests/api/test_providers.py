import itertools
from datetime import UTC, datetime

import pytest

from dsh_notebook import DeepSeek, DeepSeekError
from dsh_notebook.api.usage import Usage, find_price
from dsh_notebook.demo.wire import Response, chunk
from tests.support.server import stream

EFFORT_FIELDS = ("thinking", "reasoning_effort", "reasoning", "chat_template_kwargs")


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


def test_the_validator_is_really_asked(client):
    with pytest.raises(DeepSeekError, match="deepseek-recipe"):
        client.ask("hi", max_tokens=10**7)


@pytest.mark.parametrize(
    ("provider", "level", "fields"),
    [
        ("deepseek", "off", {"thinking": {"type": "disabled"}}),
        ("deepseek", "max", {"thinking": {"type": "enabled"}, "reasoning_effort": "max"}),
        ("openrouter", "off", {"reasoning": {"effort": "none"}}),
        ("openrouter", "max", {"reasoning": {"effort": "xhigh"}}),
        ("vllm", "off", {"chat_template_kwargs": {"thinking": False}}),
        ("vllm", "low", {"chat_template_kwargs": {"thinking": True, "reasoning_effort": "low"}}),
        ("llama.cpp", "off", {"reasoning_effort": "none"}),
        ("ollama", "high", {"reasoning_effort": "high"}),
        ("openai-compatible", "high", {}),
    ],
)
def test_each_provider_gets_its_own_effort_fields(server, client, provider, level, fields):
    request = client.ask("hi", provider=provider, base_url=server.url, effort=level, dry_run=True)
    assert {name: request.body[name] for name in EFFORT_FIELDS if name in request.body} == fields
    assert ("no effort levels" in repr(request)) == (not fields)


def test_routing_changes_only_the_effort_fields(client):
    bodies = [client.ask("hi", effort=level, dry_run=True).body for level in ("off", "low", "high", "max")]
    rest = [{name: value for name, value in body.items() if name not in EFFORT_FIELDS} for body in bodies]
    assert rest == rest[:1] * 4
    assert rest[0]["model"] == "deepseek-flash"


def test_extra_body_merges_with_the_effort_and_can_remove_a_field(client):
    extra = {"chat_template_kwargs": {"x": 1}, "stream_options": None}
    body = client.ask("hi", provider="vllm", effort="off", extra_body=extra, dry_run=True).body
    assert body["chat_template_kwargs"] == {"thinking": False, "x": 1}
    assert "stream_options" not in body


def test_reasoning_is_read_from_and_sent_back_in_the_providers_field(server, client):
    server.validates = False
    server.queue(Response([chunk({"reasoning": "想"}), chunk({"content": "答"}, "stop")]))
    client.configure(provider="ollama", base_url=server.url, chat="c")
    reply = client.ask("one")
    client.ask("two")
    assert (reply.reasoning, reply.text, reply.cost) == ("想", "答", None)
    assert server.bodies[1]["messages"][2] == {"role": "assistant", "content": "答", "reasoning": "想"}


def test_a_missing_opening_tag_turns_the_answer_so_far_into_reasoning(server, client):
    server.queue(stream("先想一想这个问题</think>\n\n答案", per_second=15))
    reply = client.ask("hi", provider="openai-compatible", base_url=server.url)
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
