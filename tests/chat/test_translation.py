import re

import pytest

from dsh_notebook.demo.wire import refusal
from dsh_notebook.display.status import status_parts
from tests.support.server import KEY, loopback, new_run, stalling, stream

ENGLISH = "First I should think about what the user really wants to know here."
CHINESE = "首先我应该想一想用户在这里真正想知道什么。"


def is_translation(request):
    return request.body.get("temperature") is not None


@pytest.fixture(autouse=True)
def english_reasoning(server):
    server.default = lambda request: stream(CHINESE) if is_translation(request) else stream("ok", ENGLISH)


def test_translation_is_off_by_default_and_the_status_line_names_the_flag(server, client):
    reply = client.ask("hello")
    assert (reply.reasoning_zh, len(server.requests)) == (ENGLISH, 1)
    assert "-t" in status_parts(reply)[-1]


def test_traditional_is_converted_for_free(server, client):
    server.queue(stream("這個答案", "這個問題與乾隆有關。", size=1))
    reply = client.ask("hello", translate=True)
    assert (reply.reasoning_zh, reply.text, len(server.requests)) == ("这个问题与乾隆有关。", "這個答案", 1)


def test_a_translation_is_counted_apart_and_is_never_routed_steered_or_remembered(server, client):
    reply = client.ask("hello", translate=True, chat="c", system="mine", effort="max")
    client.ask("more", chat="c")
    assert (reply.reasoning, reply.reasoning_zh) == (ENGLISH, CHINESE)
    assert reply.usage.prompt_tokens == reply.translation.usage.prompt_tokens == 100
    assert reply.translation.cost.amount > 0
    asked = server.bodies[1]
    assert asked["thinking"] == {"type": "disabled"} and asked["messages"][-1]["content"] == ENGLISH
    assert not re.search("mine|好的，我先", str(asked))
    assert server.bodies[2]["messages"][2]["reasoning_content"] == ENGLISH


def test_adding_translation_to_a_finished_request_pays_only_for_that_and_only_once(server, monkeypatch):
    new_run().ask("hello")
    assert new_run().ask("hello", translate=True).reasoning_zh == CHINESE
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    assert new_run().ask("hello", translate=True).reasoning_zh == CHINESE
    assert [is_translation(request) for request in server.requests] == [False, True]


@pytest.mark.parametrize(
    "bad",
    [refusal(500, "no"), lambda request: stalling([])],
)
def test_a_bad_translation_keeps_the_original_and_is_not_cached(server, client, bad):
    server.queue(stream("ok", ENGLISH), bad)
    reply = client.ask("hello", translate=True, translate_timeout=0.5)
    assert (reply.status, reply.reasoning_zh) == ("complete", ENGLISH)
    assert "1 batch kept in the original" in " ".join(status_parts(reply))
    assert new_run().ask("hello", translate=True).reasoning_zh == CHINESE


@pytest.mark.parametrize(
    ("settings", "header"),
    [
        ({}, None),
        ({"translate_model": "local"}, None),
        ({"translate_provider": "deepseek"}, None),
        ({"translate_provider": "ollama", "translate_model": "local"}, None),
        ({"translate_api_key_env": "OTHER_KEY"}, "Bearer sk-the-other-host"),
    ],
)
def test_another_host_gets_its_own_key_or_none(client, monkeypatch, settings, header):
    monkeypatch.setenv("OTHER_KEY", "sk-the-other-host")
    with loopback() as other:
        other.default, other.validates = stream(CHINESE), False
        reply = client.ask("hello", translate=True, translate_base_url=other.url, **settings)
    assert reply.reasoning_zh == CHINESE
    assert other.requests[0].headers.get("Authorization") == header


def test_the_main_key_is_refused_for_another_host_under_any_name(client, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", KEY)
    with loopback() as other:
        reply = client.ask(
            "hello", translate=True, translate_base_url=other.url, translate_api_key_env="OTHER_KEY"
        )
    assert (other.requests, reply.reasoning_zh) == ([], ENGLISH)


def test_a_local_main_model_translates_for_itself(server, client):
    server.validates = False
    client.ask("hello", provider="ollama", base_url=server.url, model="local", translate=True)
    assert [body["model"] for body in server.bodies] == ["local", "local"]


def test_a_key_echoed_by_the_translator_stays_off_the_status_line(server, client):
    server.queue(stream("ok", f"{ENGLISH} {ENGLISH}\n\n" * 20))
    server.default = refusal(500, f"bad key {KEY}")
    stopped = client.ask("hello", translate=True).translation.stopped
    assert "[API key]" in stopped and KEY not in stopped


@pytest.mark.parametrize("bad", [stream(CHINESE, finish="length"), stream(ENGLISH)])
@pytest.mark.parametrize("afresh", [{"fresh": True}, {"replay": False}])
def test_a_rejected_translation_is_paid_for_once_unless_it_is_asked_for_afresh(server, bad, afresh):
    server.queue(stream("ok", ENGLISH), bad)
    assert [new_run().ask("hello", translate=True).reasoning_zh for _ in range(2)] == [ENGLISH] * 2
    assert len(server.requests) == 2
    assert new_run().ask("hello", translate=True, **afresh).reasoning_zh == CHINESE


def test_translating_a_stored_batch_stays_within_max_cost(server, client):
    server.default = lambda request: (
        stream(CHINESE, prompt_tokens=10)
        if is_translation(request)
        else stream("ok", f"{ENGLISH} {len(server.requests)} {id(request)}")
    )
    client.configure(
        prices={"deepseek-flash": {"USD": {"hit": 0, "miss": 1000, "output": 1000}}}, max_cost=100
    )
    prompts = [f"question {number}" for number in range(40)]
    client.ask_many(prompts, effort="low")
    new_run()
    replies = client.ask_many(prompts, effort="low", translate=True, max_cost=0.3, workers=40)
    assert 0.15 < replies.spent <= 0.3 and replies.stopped.kind == "max-cost"
    assert all(reply.replayed for reply in replies) and f"{replies.spent:.4f}" in repr(replies)
