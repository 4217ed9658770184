import gzip
import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dsh_notebook as dsh
from dsh_notebook.api.usage import Usage
from dsh_notebook.chat.store import Store
from dsh_notebook.demo.wire import Response, refusal
from dsh_notebook.serve.call_log import Meter
from dsh_notebook.text.redact import REDACTED
from tests.serve.support import captures, messages_stream
from tests.support.data import DATA, needs_data
from tests.support.kernel import started_kernel
from tests.support.server import KEY, chunks, stalling, stream
from tests.support.waiting import eventually


def metered(data, size=50, encoding=""):
    meter = Meter(encoding)
    for start in range(0, len(data), size):
        meter.add(data[start : start + size])
    return meter.status(), meter.usage()


@settings(max_examples=25)
@given(st.integers(1, 9000))
def test_usage_is_read_however_the_reply_is_cut(size):
    words = '"usage": {"prompt_tokens": 1}, "finish_reason": "length" ' * 100
    chat = b"".join(chunks(words, size=1000, prompt_tokens=70))
    assert metered(chat, size) == metered(gzip.compress(chat), size, "gzip") == ("complete", Usage(70, 6))
    messages = b"".join(messages_stream(words * 2, prompt_tokens=70, cached=64).pieces)
    assert metered(messages, size) == ("complete", Usage(70, 7, cache_hit_tokens=64))


@needs_data
@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("stream-thinking-long-verbatim.sse", "complete"),
        ("stream-thinking-parallel-tools.sse", "complete"),
        ("stream-length-inside-reasoning.sse", "truncated"),
        ("nonstream-thinking-tool-cachehit.json", "complete"),
    ],
)
def test_usage_is_read_from_recorded_replies(name, status):
    data = (DATA / "deepseek-recordings" / name).read_bytes()
    last = data if name.endswith(".json") else data.split(b"data: ")[-2]
    assert metered(data) == (status, Usage.from_wire(json.loads(last)["usage"]))
    meter = Meter()
    meter.add(data)
    for field in ("model", "system_fingerprint"):
        assert meter.reported(field) == json.loads(last)[field]


@pytest.mark.parametrize("data", [b"", b'{"usage": {"prompt_tokens": "many"}}', b'"usage": {"', b"\xff" * 99])
def test_a_reply_with_no_usable_count_has_no_usage(data):
    assert metered(data) == metered(data, encoding="gzip") == (None, None)


def test_calls_are_logged_with_their_ending_their_cost_and_no_key(start_proxy, upstream):
    proxy = start_proxy("--currency", "cny")
    own_key = "an-unusual-kind-of-key"
    upstream.queue.extend([stream(prompt_tokens=1000), stream(finish="length"), refusal(401, "no")])
    proxy.ask(f"Why is {own_key} refused?", headers={"Authorization": f"Bearer {own_key}"})
    proxy.ask(f"Debug the deadlock with {KEY}")
    proxy.ask("hi")
    upstream.queue.append(stalling(chunks(finish=None)))
    body = {"model": "deepseek-flash", "messages": [{"role": "user", "content": "hi"}]}
    with proxy.client.stream("POST", "/chat/completions", json=body) as response:
        next(response.iter_raw())
    proxy.ask("not routed", thinking={"type": "disabled"})
    proxy.stop()

    store = Store(proxy.home / "store.sqlite")
    calls = store.calls()
    assert [call.status for call in calls] == ["complete", "truncated", "failed", "interrupted"]
    assert [call.level for call in calls] == upstream.efforts[:4]
    assert (calls[0].prompt_tokens, calls[0].currency) == (1000, "CNY") and calls[0].amount > 0.001
    assert calls[1].prompt.startswith("Debug the deadlock with ")
    assert [key for key in (KEY, own_key) if key.encode() in store.path.read_bytes()] == []


def test_the_log_tells_first_questions_from_the_rest(start_proxy, upstream):
    proxy, upstream.validates = start_proxy(), False
    served = {"model": "deepseek-v4.1-flash", "system_fingerprint": "fp_1"}
    upstream.queue.append(Response([json.dumps({"finish_reason": "stop", **served}).encode()]))
    hi = {"role": "user", "content": "hi"}
    proxy.ask([{"role": "system", "content": f"Be brief. {KEY}"}, hi])
    proxy.ask("hi", "/v1/messages", system="Be kind.", tools=[{"name": "read"}])
    proxy.ask([hi, {"role": "assistant", "content": "Hello."}, hi])
    proxy.ask([{"role": "user", "content": [{"type": "text", "text": "hi"}, {"type": "image_url"}]}])
    proxy.stop()

    calls = Store(proxy.home / "store.sqlite").calls()
    assert {(call.origin, call.prompt, call.advised) for call in calls} == {("proxy", "hi", "")}
    assert [(call.system, call.tools, call.parent, call.attachments) for call in calls] == [
        (f"Be brief. {REDACTED}", False, "", False),
        ("Be kind.", True, "", False),
        ("", False, "?", False),
        ("", False, "", True),
    ]
    assert (calls[0].served_model, calls[0].fingerprint) == tuple(served.values())


@needs_data
def test_usage_and_tune_cover_a_dsh_session(start_proxy):
    proxy = start_proxy()
    sent = captures("0.2.1-messages")
    for capture in sent:
        proxy.replay(capture, "session")
    proxy.stop()

    prompt = sent[0]["body"]["messages"][0]["content"][0]["text"]
    todos = [item["content"] for item in sent[-1]["body"]["messages"][1]["content"][1]["input"]["todos"]]
    assert {task.text for task in dsh.load_tasks("log")} == {prompt, *todos}
    with started_kernel({"DSH_NOTEBOOK_HOME": str(proxy.home)}) as kernel:
        kernel.run("%load_ext dsh_notebook")
        rows = [line.split()[:3] for line in kernel.run("%dsh usage").shown().splitlines()]
    assert ["max", "5", "535"] in rows and ["all", "7", "749"] in rows


def test_a_locked_store_holds_up_no_request(start_proxy):
    proxy = start_proxy()
    store = Store(proxy.home / "store.sqlite")
    proxy.ask("hi")
    assert eventually(store.calls)
    with closing(sqlite3.connect(store.path)) as other_program:
        other_program.execute("BEGIN EXCLUSIVE")
        assert [proxy.ask("hi").status_code for _ in range(3)] == [200] * 3
    proxy.stop()
    assert len(store.calls()) == 4


def test_a_broken_store_is_mentioned_once_and_left_alone(start_proxy, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("Not a database, but somebody's notes.")
    proxy = start_proxy("--store", path)
    assert [proxy.ask("hi").status_code for _ in range(3)] == [200] * 3
    assert proxy.stop().count("notes.txt") == 1 and path.read_text().startswith("Not a database")


def test_the_log_can_be_turned_off(start_proxy):
    proxy = start_proxy("--no-log")
    assert proxy.ask("hi").status_code == 200
    proxy.stop()
    assert not proxy.home.exists()
