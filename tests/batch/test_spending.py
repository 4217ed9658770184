"""Nothing is paid for twice, and max_cost is a ceiling."""

import itertools
import math
import random
import sqlite3
import threading
import time
from contextlib import closing

import pytest

import dsh_notebook as dsh
from dsh_notebook.batch import throttle
from dsh_notebook.chat.store import Store
from dsh_notebook.demo.wire import DONE, Response, chunk, refusal, usage
from tests.batch.test_batch import Crowd, prompt_of
from tests.support.kernel import started_kernel
from tests.support.server import KEY, chunks, held, new_run, stalling, stream

PROMPTS = [f"question {number}" for number in range(200)]


class Talker:
    """Says that it wrote as many tokens as `length` gives, up to max_tokens, and adds them up."""

    def __init__(self, length):
        self.length, self.outputs = length, []

    def __call__(self, request):
        wanted = self.length(prompt_of(request))
        tokens = min(wanted, request.body.get("max_tokens", 65_536))
        self.outputs.append(tokens)
        time.sleep(0.02)
        ending = chunk({}, "stop" if tokens == wanted else "length", usage=usage(100, tokens - 1, 1))
        return Response([chunk({"content": "42"}), ending, DONE])

    @property
    def billed(self):
        return sum(100 * 0.15 + tokens * 0.6 for tokens in self.outputs) / 1e6


@pytest.fixture
def flat_prices(client):
    client.configure(
        prices={"deepseek-flash": {"USD": {"hit": 0, "miss": 0.15, "output": 0.6}}}, effort="high"
    )


@pytest.mark.usefixtures("flat_prices")
@pytest.mark.parametrize(("cap", "workers"), [(0.05, None), (1, 64), (0.01, 8), (0.3, None)])
@pytest.mark.parametrize("share_long", [1, 0.05])
def test_max_cost_holds_however_long_replies_run(server, client, cap, workers, share_long):
    server.default = talker = Talker(
        lambda prompt: 60_000 if random.Random(prompt).random() < share_long else 200
    )
    replies = client.ask_many(PROMPTS * 5, max_cost=cap, workers=workers)
    assert cap - 0.04 <= talker.billed <= cap
    assert replies.spent == pytest.approx(talker.billed)
    assert replies.stopped.kind == "max-cost"
    assert {reply.status for reply in replies} <= {"complete", "interrupted"}


@pytest.mark.usefixtures("flat_prices")
def test_a_reply_cut_for_max_cost_is_not_replayed(server, client):
    server.default = Talker(lambda prompt: 60_000)
    assert client.ask_many(["a"], max_cost=0.01)[0].error.kind == "max-cost"
    assert new_run().ask_many(["a"])[0].status == "complete"


def test_a_server_with_unknown_limits_has_its_stream_cut(server, client):
    server.default = lambda request: Response(
        itertools.islice(itertools.cycle([chunk({"content": "a"})]), 60_000)
    )
    replies = client.ask_many(
        PROMPTS, provider="vllm", model="deepseek-flash", base_url=server.url, max_cost=0.005
    )
    assert 0.004 < replies.spent <= 0.0051 and "max_tokens" not in server.bodies[0]


def at(provider, server):
    server.validates = False
    return dsh.DeepSeek(provider=provider, base_url=server.url, api_key=KEY, effort="high")


def test_max_cost_is_money_at_a_host_with_no_price(server, capsys):
    server.default, bailian = Talker(lambda prompt: 5000), at("bailian", server)
    assert "list price" in bailian.ask_many(PROMPTS[:9], dry_run=True).summary
    assert bailian.ask_many(PROMPTS[:9], max_cost=2).is_finished
    assert "list price" in capsys.readouterr().err
    replies = bailian.ask_many(PROMPTS[9:], max_cost=0.05)
    assert 0.04 < replies.spent <= 0.05 and "$0.05" in replies.stopped and "list price" in replies.stopped


@pytest.mark.parametrize(
    ("charge", "options", "dollars"), [(0.17, {}, 5), (0.9, {"max_cost": 14, "currency": "CNY"}, 2)]
)
def test_max_cost_goes_by_what_openrouter_charges(server, charge, options, dollars):
    billed = usage(100, 999, 1) | {"cost": charge}
    server.default = Response([chunk({"content": "42"}, "stop", usage=billed), DONE])
    replies = at("openrouter", server).ask_many(PROMPTS, **options)
    assert dollars - 2 * charge <= len(server.requests) * charge <= dollars
    assert replies.stopped.kind == "max-cost" and "list price" not in replies.stopped


def test_ark_is_given_a_limit_that_counts_the_reasoning(server):
    def respond(request):
        tokens = min(50_000, request.body["max_completion_tokens"])
        ending = chunk({}, "stop" if tokens == 50_000 else "length", usage=usage(100, tokens - 1, 1))
        return Response([chunk({"content": "42"}), ending, DONE])

    server.default, ark = respond, at("ark", server)
    assert ark.ask("long").status == "complete"
    assert ark.ask("short", max_tokens=99).usage.completion_tokens == 99
    assert 0 < ark.ask_many(PROMPTS, max_cost=0.01).spent <= 0.01
    assert not any("max_tokens" in body for body in server.bodies)


def test_a_cap_that_was_meant_as_tokens_is_refused(client):
    with pytest.raises(dsh.InputError, match="not tokens"):
        client.ask_many(["a"], max_cost=5_000_000)
    assert client.ask_many(["a"], max_cost=math.inf).is_finished


def test_a_server_that_reports_no_usage_is_estimated_alike_on_replay(server):
    server.default = Response([*chunks("an answer" * 50, finish=None), chunk({}, "stop"), DONE])
    first, again = (new_run().ask_many(["a"]) for _ in range(2))
    assert first.spent > 0 and again[0].replayed
    assert (again[0].estimated_usage, again[0].latency) == (first[0].estimated_usage, first[0].latency)


@pytest.mark.parametrize("stops", [1, 2])
def test_the_first_stop_lets_replies_finish_and_the_second_cuts_them(server, stops):
    events, release = chunks("slow answer"), threading.Event()
    server.default = lambda request: held(events[:1], release, events[1:])
    cell = """try:
    dsh.ask_many([f"q{n}" for n in range(20)], workers=4)
except KeyboardInterrupt as error:
    stop = error"""

    def stop_again(run):
        return "Stop again" in run.printed and (stops == 2 or release.set())

    with started_kernel() as kernel:
        kernel.run("import dsh_notebook as dsh")
        run = kernel.run(cell, stops=[lambda run: len(server.requests) == 4, stop_again])
        kept = 4 if stops == 1 else 0
        assert kernel.value("[r.status for r in stop.reply]") == ["complete"] * kept + ["interrupted"] * (
            20 - kept
        )
        assert f"{kept}/20" in run.printed.split("\r")[-1]
        assert kernel.value("str(stop)").startswith(f"{kept} replies of 20 are kept. To resume")
        release.set()
        assert kernel.run(cell).ok
    assert len(server.requests) == 24 - kept


@pytest.mark.parametrize("held_from", [0, 20])
def test_it_stops_paying_when_a_reader_holds_the_store(server, client, monkeypatch, held_from):
    monkeypatch.setattr("dsh_notebook.chat.store._BUSY_SECONDS", 0.2)
    client.ask("first")
    store = client.session().store
    with closing(sqlite3.connect(store.path, isolation_level=None, check_same_thread=False)) as reader:

        def hold():
            reader.executescript("BEGIN; SELECT * FROM calls")

        def respond(request):
            if prompt_of(request) == PROMPTS[held_from]:
                hold()
            time.sleep(0.05)
            return stream()

        server.default = respond
        if not held_from:
            hold()
        replies = client.ask_many(PROMPTS, workers=4)
    paid = len(server.requests) - 1
    assert (replies.stopped.kind, sum(reply.status == "complete" for reply in replies)) == ("store", paid)
    assert paid <= 2.5 * held_from
    server.default = stream()
    replies.retry()
    assert len(server.requests) == 201
    assert sum(not call.replayed for call in Store(store.path).calls()) == 201


OUTAGES = {
    "stalled": lambda request: stalling([]),
    "503 with an id": lambda request: refusal(503, f"busy, request {id(request)}"),
    "no capacity": lambda request: stream("half", finish="insufficient_system_resource"),
    "429": lambda request: refusal(429, "slow down"),
}


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_outage_stops_a_batch(server, client, monkeypatch, outage):
    monkeypatch.setattr(throttle, "_QUIET_SECONDS", 0.5)
    server.default = OUTAGES[outage]
    assert client.ask_many(PROMPTS, first_token_timeout=0.6).stopped.kind == "failing"
    assert len({prompt_of(request) for request in server.requests}) <= (8 if outage == "stalled" else 40)


@pytest.mark.parametrize(("provider", "grows"), [("deepseek", True), ("vllm", False)])
def test_concurrency_grows_by_itself_only_at_a_hosted_provider(server, client, provider, grows):
    server.default = crowd = Crowd(seconds=0.3 if grows else 0.02)
    client.ask_many(PROMPTS, provider=provider, model="deepseek-flash", base_url=server.url)
    assert (crowd.most > 8) == grows


@pytest.mark.usefixtures("flat_prices")
@pytest.mark.parametrize(
    "pilot", [PROMPTS[:20], ["another " + prompt for prompt in PROMPTS[:20]]], ids=["own", "log"]
)
def test_a_dry_run_goes_by_a_pilot(server, client, pilot):
    server.default = talker = Talker(lambda prompt: 700)
    client.ask_many(pilot)
    new_run()
    plan, before = client.ask_many(PROMPTS, dry_run=True), talker.billed
    client.ask_many(PROMPTS)
    assert plan.estimate == pytest.approx(talker.billed - before, rel=0.03)


def test_a_dry_run_gives_both_prices(client):
    plan = client.ask_many(PROMPTS, dry_run=True)
    assert plan.peak == pytest.approx(2 * plan.off_peak) and "off-peak" in repr(plan)


def test_a_sweep_with_truncated_replies_resumes_for_free(server, client):
    server.default = lambda request: stream(
        "Answer: 1", finish="length" if "3" in prompt_of(request) else "stop"
    )
    for _ in range(2):
        sweep = dsh.sweep([(prompt, None, 1) for prompt in PROMPTS[:5]], client=client)
    assert (sweep.unfinished, len(server.requests)) == (0, 15)


def test_passing_faults_beside_long_replies_are_no_outage(server, client, monkeypatch):
    monkeypatch.setattr(throttle, "_QUIET_SECONDS", 0.2)
    events = chunks("a long answer")
    late_fault = lambda request: time.sleep(0.7) or refusal(503, "busy")  # noqa: E731
    server.queue(lambda request: stalling(events[:1], 2, events[1:]), *[late_fault] * 3)
    assert {reply.status for reply in client.ask_many(PROMPTS[:4])} == {"complete"}


def test_a_limit_on_tokens_a_minute_is_waited_out(server, client, monkeypatch):
    monkeypatch.setattr(throttle, "_QUIET_SECONDS", 0.01)
    server.queue(*[stream()] * 10, *[refusal(429, "TPM limit reached")] * 60)
    assert {reply.status for reply in client.ask_many(PROMPTS[:30])} == {"complete"}


def test_one_deadline_stops_a_batch_that_can_afford_only_one_request_at_a_time(server, client, monkeypatch):
    monkeypatch.setattr(throttle, "_QUIET_SECONDS", 0.1)
    server.default = OUTAGES["stalled"]
    replies = client.ask_many(PROMPTS, first_token_timeout=0.2, max_cost=0.02, effort="high")
    assert (replies.stopped.kind, len(server.requests)) == ("failing", 1)


def test_rows_that_are_always_refused_do_not_keep_a_batch_from_resuming(server, client):
    refused = PROMPTS[1:80:2]
    server.default = lambda request: refusal(400, "filtered") if prompt_of(request) in refused else stream()
    client.ask_many(PROMPTS[:80])
    assert sum(reply.status == "complete" for reply in new_run().ask_many(PROMPTS[:90])) == 50


def test_a_sweeps_key_is_in_no_frame_that_a_verbose_traceback_would_print(server):
    with pytest.raises(ZeroDivisionError) as caught:
        dsh.sweep([("a", None, 1)], api_key=KEY, grade=lambda text, answer: 1 / 0)
    assert not any(KEY in repr(entry.locals) for entry in caught.traceback[1:])
