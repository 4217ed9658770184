import threading
import time

import pandas as pd
import pytest

from dsh_notebook import DeepSeekError
from dsh_notebook.demo.wire import refusal
from tests.support.server import new_run, stream

PROMPTS = [f"question {number}" for number in range(40)]


def prompt_of(request):
    return request.body["messages"][-1]["content"].split("\n")[0]


class Crowd:
    """Echoes prompts slowly, counts those in progress, and refuses any beyond `limit`."""

    def __init__(self, limit=1000, seconds=0.05):
        self.seconds = seconds
        self.limit, self.inside, self.most, self.refused = limit, 0, 0, 0
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            if self.inside >= self.limit:
                self.refused += 1
                return refusal(429, "too many")
            self.inside += 1
            self.most = max(self.most, self.inside)
        time.sleep(self.seconds)
        with self._lock:
            self.inside -= 1
        return stream(prompt_of(request))


def test_replies_come_in_order_with_bounded_concurrency(server, client, capsys):
    server.default = crowd = Crowd()
    replies = client.ask_many(iter(PROMPTS), workers=5)
    assert [reply.text for reply in replies] == PROMPTS
    assert 1 < crowd.most <= 5
    assert "40/40" in (progress := capsys.readouterr().err) and "≈$" in progress


def test_each_prompt_is_routed_and_a_series_keeps_its_index(client):
    prompts = pd.Series(["print hello world", "debug this deadlock"], index=["a", "b"])
    frame = client.ask_many(prompts).to_frame()
    assert frame.level.to_dict() == {"a": "low", "b": "max"}
    assert list(frame.prompt_tokens) == [100, 100]


@pytest.mark.parametrize(
    ("prompts", "kind"),
    [
        ("one", "one-string"),
        (pd.DataFrame({"a": ["b"]}), "whole-frame"),
        (["a", float("nan")], "bad-prompt"),
        (3, "bad-value"),
    ],
)
def test_bad_input_is_refused_before_sending(server, client, prompts, kind):
    with pytest.raises(DeepSeekError) as caught:
        client.ask_many(prompts)
    assert (caught.value.kind, server.requests) == (kind, [])


def test_duplicates_are_samples(server, client):
    for _ in range(2):
        replies = new_run().ask_many(["same"] * 20)
    assert len(server.requests) == 20
    assert all(reply.replayed for reply in replies)


def test_one_failure_fails_only_its_own_reply(server, client, capsys):
    server.default = lambda request: refusal(400, "no") if prompt_of(request) == PROMPTS[3] else stream()
    statuses = [reply.status for reply in client.ask_many(PROMPTS[:5])]
    assert statuses == ["complete"] * 3 + ["failed", "complete"]
    assert "1 of 5 replies are not complete" in capsys.readouterr().err


def test_it_slows_down_on_429(server, client):
    server.default = crowd = Crowd(limit=3)
    replies = client.ask_many(PROMPTS * 2, workers=32)
    assert {reply.status for reply in replies} == {"complete"}
    assert 0 < crowd.refused < 80


@pytest.mark.parametrize("status", [401, 402])
def test_an_account_problem_stops_at_once_and_the_same_call_resumes(server, client, status):
    server.queue(*[stream()] * 10, refusal(status, "no"))
    with pytest.raises(DeepSeekError, match=str(status)) as caught:
        client.ask_many(PROMPTS, workers=1)
    assert [reply.status for reply in caught.value.reply] == ["complete"] * 10 + ["failed"] + [
        "interrupted"
    ] * 29
    assert sum(reply.replayed for reply in new_run().ask_many(PROMPTS)) == 10
    assert len(server.requests) == 41


def test_max_cost_stops_it_with_what_it_has(server, client):
    client.configure(prices={"deepseek-flash": {"USD": {"hit": 0, "miss": 10_000, "output": 0}}})
    replies = client.ask_many(PROMPTS, workers=16, max_cost=10)
    done = [reply for reply in replies if reply.status == "complete"]
    assert 8 <= len(done) == len(server.requests) == sum(reply.cost.amount for reply in done) <= 10
    assert replies.stopped.kind == "max-cost"
    assert replies.retry(max_cost=100).is_finished
    assert len(server.requests) == 40


def test_a_dry_run_shows_levels_and_an_estimate(server, client):
    client.ask_many(["print hello world"])
    plan = new_run().ask_many(["print hello world", "debug this deadlock"], dry_run=True)
    assert (plan.levels, plan.stored, len(server.requests)) == ({"low": 1, "max": 1}, 1, 1)
    assert 0 < plan.estimate < 0.01 and "roughly $0.00" in repr(plan)


@pytest.mark.parametrize("status", [400, 503])
def test_it_gives_up_when_every_request_fails_alike(server, client, status):
    server.default = refusal(status, "no")
    assert client.ask_many(PROMPTS * 5, workers=4, retries=0).stopped.kind == "failing"
    assert len(server.requests) < 30


@pytest.mark.parametrize("workers", [1, None, 64])
@pytest.mark.parametrize("refused", [40, 180])
def test_refused_rows_at_the_start_keep_no_other_row_from_its_reply(server, client, workers, refused):
    prompts = [f"row {number}" for number in range(200)]
    risky, crowd = set(prompts[:refused]), Crowd(seconds=0.01)
    server.default = lambda r: refusal(400, "Content Exists Risk") if prompt_of(r) in risky else crowd(r)
    for _ in range(2):
        replies = new_run().ask_many(prompts, workers=workers)
        assert [reply.error.kind for reply in replies] == ["refused"] * refused + [""] * (200 - refused)
        assert not replies.stopped
    assert len(server.requests) == 200 + refused
    assert not replies.retry().stopped


def test_workers_speak_the_callers_language(server, client):
    server.default = refusal(400, "no")
    assert "请" in client.ask_many(["a"], language="zh")[0].error.next_step


def test_it_does_not_promise_to_resume_without_replay(client):
    assert "starts over" in client.ask_many(PROMPTS, max_cost=0, fresh=True).stopped


def test_it_says_what_it_redacted_in_an_attachment(server, client, capsys):
    replies = client.ask_many(PROMPTS[:2], attach="DB_PASSWORD=s3cr3t-Value", progress=False)
    assert "s3cr3t" not in server.said()[0]
    assert (
        capsys.readouterr().err.splitlines()
        == [note for note in replies[0].notes if note.kind == "redacted"]
        != []
    )
