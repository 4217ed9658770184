import json
import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from dsh_notebook import DeepSeek, DeepSeekError
from dsh_notebook.api.failures import error_for_status
from dsh_notebook.demo.wire import DONE, Response, chunk, refusal
from tests.support.server import KEEP_ALIVE, chunks, dropping, pieces, stalling, stream

ERROR_IN_200 = b'data: {"error": {"message": "We were unable to start processing your request"}}\n\n'


def failure(client, **settings):
    with pytest.raises(DeepSeekError) as caught:
        client.ask("hello", **settings)
    assert "\n" not in str(caught.value)
    assert caught.value.reply.status == "failed"
    return caught.value


def test_calls_share_one_connection(server, client):
    for number in range(5):
        client.ask(f"question {number}")
    assert len({request.port for request in server.requests}) == 1


@pytest.mark.parametrize("suffix", ["", "/", "/anthropic", "/v1", "/v1/", "/v1/chat/completions"])
def test_usual_spellings_of_the_url(server, client, suffix):
    client.ask("hello", base_url=server.url + suffix)
    assert server.requests[0].path == ("/v1" if "v1" in suffix else "") + "/chat/completions"


@pytest.mark.parametrize(
    "trouble",
    [
        *(refusal(status, "busy") for status in (408, 429, 500, 503, 504)),
        Response([b"<html>Bad Gateway</html>"], 502, "text/html"),
        Response([KEEP_ALIVE, ERROR_IN_200]),
        Response([b"\n\n", b'{"error": {"message": "timeout"}}'], content_type="application/json"),
        stream(""),
        stream("", finish="insufficient_system_resource"),
        lambda request: dropping([KEEP_ALIVE]),
    ],
)
def test_trouble_before_the_first_token_is_retried_visibly(server, client, capsys, trouble):
    server.queue(trouble)
    reply = client.ask("hello")
    assert (reply.text, reply.retries) == ("ok", 1)
    assert "Retry 1 of 4" in capsys.readouterr().err


def test_retries_run_out(server, client):
    server.default = refusal(503, "overloaded")
    assert "503: overloaded" in str(failure(client, retries=2))
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (400, "refused"),
        (401, "bad-key"),
        (402, "no-balance"),
        (404, "not-found"),
        (413, "too-large"),
        (307, "redirected"),
    ],
)
def test_a_refusal_is_not_retried_and_names_the_next_step(server, client, status, kind):
    server.default = refusal(status, "no\nreally")
    error = failure(client)
    assert (error.kind, len(server.requests)) == (kind, 1) and error.next_step


def test_retry_after_is_honoured_unless_it_is_very_long(server, client, capsys):
    server.queue(refusal(429, "slow", {"Retry-After": "0.3"}), refusal(429, "slow", {"Retry-After": "9999"}))
    failure(client)
    assert "in 0.3 s" in capsys.readouterr().err
    assert len(server.requests) == 2
    dated = {"retry-after": formatdate(time.time() + 60, usegmt=True)}
    assert 50 < error_for_status(429, b"", dated, client.endpoint()).retry_after <= 60


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        (dropping, "broken-stream"),
        (Response, "broken-stream"),
        (lambda events: Response([*events, DONE]), "broken-stream"),
        (lambda events: Response([*events, ERROR_IN_200]), "server-error"),
        (lambda events: Response([*events, b"data: {broken\n\n"]), "not-a-reply"),
        (lambda events: Response([*events, chunk({}, "content_filter")]), "filtered"),
        (lambda events: Response([*events, chunk({}, "insufficient_system_resource")]), "overloaded"),
        (lambda events: Response([*events, chunk({}, "aborted")]), "aborted"),
        (lambda events: Response([*events, chunk({}, "novel")]), "aborted"),
        (stalling, "timeout"),
    ],
)
def test_trouble_after_the_first_token_keeps_the_text_and_is_not_retried(server, client, ending, kind):
    server.queue(ending(chunks("half an ans", "想了一半", finish=None)))
    error = failure(client, silence_timeout=0.3 if ending is stalling else 60)
    assert error.kind == kind
    assert (error.reply.text, error.reply.reasoning_zh) == ("half an ans", "想了一半")
    assert len(server.requests) == 1
    assert client.ask("next").text == "ok"


def test_keep_alives_do_not_defeat_the_first_token_deadline(server, client):
    server.queue(stalling([chunk({"role": "assistant", "reasoning_content": ""})]))
    assert "first_token_timeout" in str(failure(client, first_token_timeout=0.3))


def test_a_server_that_sends_no_headers_is_cut_off_and_leaves_no_thread(client):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        failure(client, base_url=f"http://127.0.0.1:{silent.getsockname()[1]}", first_token_timeout=0.3)
        assert "dsh-reader" not in [thread.name for thread in threading.enumerate()]


def test_a_closed_port_is_one_line(client):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "Check the network" in str(
            failure(client, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}")
        )


@pytest.mark.parametrize("ending", [Response, dropping, stalling])
def test_a_finish_reason_marks_a_reply_as_whole_with_or_without_done(server, client, ending):
    trailing_usage = b'data: {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 1}}\n\n'
    server.queue(ending([chunk({"content": "hi"}), chunk({}, "stop"), trailing_usage]))
    reply = client.ask("hello")
    assert (reply.status, reply.usage.total_tokens) == ("complete", 4)


def test_characters_survive_any_split(server, client):
    answer = "行\u2028分\x85隔 🌟"
    halves = [
        f'data: {{"choices":[{{"delta":{{"content":"\\{half}"}}}}]}}\n\n'.encode()
        for half in ("ud83c", "udf1f")
    ]
    server.queue(Response(pieces(b"".join([*halves, *chunks(answer)]), 1)))
    assert client.ask("hello").text == "🌟" + answer


def test_reasoning_that_uses_up_max_tokens_says_how_to_raise_it(server, client):
    server.queue(stream("", "想不完", finish="length"))
    reply = client.ask("hello", max_tokens=3)
    assert reply.status == "truncated"
    assert reply.error.kind == "max-tokens" and "--max-tokens" in reply.error.next_step


def test_reasoning_with_no_answer_fails(server, client):
    server.queue(stream("", "只想不说"))
    assert failure(client).reply.reasoning == "只想不说"


def test_gnomes_socks_proxy_is_skipped_on_loopback_and_named_elsewhere(server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1/")
    client = DeepSeek()
    assert client.ask("hello").text == "ok"
    assert "socks5://" in str(failure(client, base_url="http://127.0.0.2:1", api_key="sk-unused"))


def test_a_stream_cut_stalled_or_corrupted_at_1000_points_keeps_its_text(server, client):
    reasoning, answer = "好的，我先想一想这个问题。" * 3, "答案 is **42**，见 $x^2$。" * 3
    events = chunks(answer, reasoning)
    whole, ending = b"".join(events), len(b"".join(events[:-1]))
    rng, cases = random.Random(0), {}
    for number in range(1000):
        at, kind = rng.randrange(1, len(whole)), ("cut", "close", "stall", "corrupt")[number % 4]
        cases[f"case {number}"] = (at, kind, bytes(rng.choices(b'\x00\xff"{}\n\\', k=3)))

    def respond(request):
        at, kind, noise = cases[request.body["messages"][-1]["content"]]
        if kind == "corrupt":
            return Response([whole[:at], noise, whole[at + 3 :]])
        return {"cut": dropping, "close": Response, "stall": stalling}[kind]([whole[:at]])

    def ask(prompt):
        try:
            return client.ask(prompt, steering="off")
        except DeepSeekError as error:
            return error.reply

    server.default = respond
    for stalled in (True, False):
        prompts = [prompt for prompt, (_, kind, _) in cases.items() if (kind == "stall") == stalled]
        seconds = 2 if stalled else 60
        client.configure(retries=0, first_token_timeout=seconds, silence_timeout=seconds / 4, store=False)
        with ThreadPoolExecutor(32) as pool:
            replies = list(pool.map(ask, prompts))
        for prompt, reply in zip(prompts, replies, strict=True):
            at, kind, _ = cases[prompt]
            arrived = [json.loads(event[6:]) for event in whole[:at].split(b"\n\n")[:-1] if b"{" in event]
            deltas = [event["choices"][0]["delta"] for event in arrived]
            assert reply.reasoning.startswith("".join(delta.get("reasoning_content", "") for delta in deltas))
            assert reply.text.startswith("".join(delta["content"] or "" for delta in deltas))
            if kind != "corrupt":
                assert (reply.status == "complete") == (at >= ending), prompt
            elif whole.rfind(b'"stop"') <= at < whole.rfind(b'"stop"') + 5:
                assert reply.status == "failed"
