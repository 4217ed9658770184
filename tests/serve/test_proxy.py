"""The proxy as an HTTP server: what it relays, what it refuses, and how it starts."""

import asyncio
import gzip
import json
import re
import socket
import subprocess
import sys
import threading

import aiohttp
import httpx
import openai
import pytest

from dsh_notebook.demo.wire import Response, refusal, usage
from dsh_notebook.errors import InputError
from dsh_notebook.serve.proxy import LARGEST_BODY
from dsh_notebook.serve.upstream import DEEPSEEK, Upstream
from tests.serve.support import ROOT, command, environment, running_proxy
from tests.support.data import DATA, needs_data
from tests.support.server import KEY, chunks, dropping, stream

BODY = {"model": "deepseek-flash", "messages": [{"role": "user", "content": "hi"}], "stream": True}


def test_the_openai_sdk_streams_and_waits_and_raises(proxy, upstream):
    message = {"role": "assistant", "content": "whole"}
    whole = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage(9, 1, 1)}
    upstream.queue.extend(
        [
            stream("in pieces", "好的，我先想一想。"),
            Response([json.dumps(whole).encode()], content_type="application/json"),
            refusal(401, "Authentication Fails"),
        ]
    )
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=KEY) as client:

        def ask(text, **options):
            messages = [{"role": "user", "content": text}]
            return client.chat.completions.create(model="deepseek-flash", messages=messages, **options)

        deltas = [event.choices[0].delta for event in ask("Debug the deadlock", stream=True)]
        assert "".join(delta.content or "" for delta in deltas) == "in pieces"
        assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "好的，我先想一想。"
        assert ask("Rename x to y").choices[0].message.content == "whole"
        with pytest.raises(openai.AuthenticationError):
            ask("hi")
    assert upstream.efforts[:2] == ["max", "low"]
    assert {request.headers["Authorization"] for request in upstream.requests} == {f"Bearer {KEY}"}


@needs_data
def test_recorded_streams_pass_byte_for_byte(proxy, upstream):
    for path in sorted((DATA / "deepseek-recordings").glob("*.sse")):
        data = path.read_bytes()
        upstream.queue.append(Response([data[start : start + 97] for start in range(0, len(data), 97)]))
        assert proxy.ask("hi").content == data


def test_the_status_the_headers_and_compression_pass_as_they_are(proxy, upstream):
    data = gzip.compress(b"busy")
    headers = {"Content-Encoding": "gzip", "Retry-After": "7", "Set-Cookie": "a=b"}
    upstream.queue.append(Response([data], 429, "text/plain", headers))
    with httpx.stream("POST", f"{proxy.url}/chat/completions", json=BODY) as response:
        assert (response.status_code, b"".join(response.iter_raw())) == (429, data)
        assert {name: response.headers[name] for name in headers} == headers
    proxy.ask("hi")
    assert "Cookie" not in upstream.requests[-1].headers


def test_the_clients_headers_arrive_and_no_others(proxy, upstream):
    sent = proxy.ask("hi", headers={"x-api-key": KEY, "anthropic-beta": "files"}).request.headers
    arrived = {name.lower(): value for name, value in upstream.requests[0].headers.items()}
    own = {
        "host": upstream.url.removeprefix("http://"),
        "content-length": str(len(upstream.requests[0].data)),
    }
    assert arrived == {name: value for name, value in sent.items() if name != "connection"} | own


def test_each_piece_arrives_before_the_next_is_made(proxy, upstream):
    events, taken = chunks("one two three"), threading.Semaphore(0)

    def play():
        for event in events:
            yield event
            assert taken.acquire(timeout=20)

    upstream.queue.append(Response(play()))
    received = []
    with proxy.client.stream("POST", "/chat/completions", json=BODY) as response:
        for piece in response.iter_raw():
            received.append(piece)
            taken.release()
    assert received == events


def test_other_paths_are_passed_on(proxy, upstream):
    upstream.default = Response([b"{}"], content_type="application/json")
    assert proxy.client.get("/models?after=a%2Fb&q=%E4%B8%AD").json() == {}
    proxy.client.post("/v1/files", content=b"\x89PNG\x00")
    assert [(each.method, each.path, each.data) for each in upstream.requests] == [
        ("GET", "/models?after=a%2Fb&q=%E4%B8%AD", b""),
        ("POST", "/v1/files", b"\x89PNG\x00"),
    ]


def test_a_redirect_is_not_followed(proxy, upstream):
    upstream.queue.append(Response([], 307, headers={"Location": f"{upstream.url}/elsewhere"}))
    assert proxy.ask("hi").status_code == 307 and len(upstream.requests) == 1


@pytest.mark.parametrize("begun", [False, True], ids=["while it waits", "while it streams"])
def test_a_client_that_hangs_up_ends_the_upstream_request(proxy, upstream, begun):
    arrived, closed = threading.Event(), threading.Event()

    def wait_for_the_end(request):
        arrived.set()
        if request.connection.recv(1) == b"":
            closed.set()
        raise ConnectionResetError

    def play(request):
        yield chunks()[0]
        wait_for_the_end(request)

    upstream.queue.append((lambda request: Response(play(request))) if begun else wait_for_the_end)
    data = json.dumps(BODY).encode()
    with socket.create_connection(("127.0.0.1", httpx.URL(proxy.url).port)) as client:
        head = b"POST /chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        client.sendall(head % len(data) + data)
        assert arrived.wait(20)
    assert closed.wait(20)


def test_a_reply_that_breaks_off_does_not_look_whole(proxy, upstream):
    upstream.queue.append(dropping(chunks("half", finish=None)))
    with pytest.raises(httpx.RemoteProtocolError):
        proxy.ask("hi")


def test_two_hundred_streams_are_open_at_once(proxy, upstream):
    everyone = threading.Barrier(200, timeout=30)
    upstream.default = lambda request: (everyone.wait(), stream())[1]

    async def ask_all():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:

            async def ask():
                async with client.post(f"{proxy.url}/chat/completions", json=BODY) as response:
                    return await response.read()

            return await asyncio.gather(*(ask() for _ in range(200)))

    assert set(asyncio.run(ask_all())) == {b"".join(chunks())}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.com"},
        {"Origin": "null"},
        {"Origin": "http://localhost:8888"},
        {"Host": "example.com"},
        {"Host": "127.0.0.1.example.com", "Origin": "http://127.0.0.1.example.com"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_web_page_is_refused(proxy, upstream, headers):
    response = proxy.ask("hi", headers=headers)
    assert (response.status_code, response.json()["error"]["code"]) == (403, "foreign-request")
    assert not upstream.requests


@pytest.mark.parametrize("announced", [True, False])
def test_a_body_past_the_limit_is_refused(proxy, upstream, announced):
    pieces = (b" " * 2**20 for _ in range(LARGEST_BODY // 2**20 + 1))
    headers = {"Content-Length": str(LARGEST_BODY + 2**20)} if announced else {}
    response = proxy.client.post("/chat/completions", content=pieces, headers=headers)
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too-large")
    assert not upstream.requests


def test_an_unreachable_upstream_is_a_502_and_nothing_secret_is_printed(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with running_proxy(f"{address}?token=hunter2", tmp_path) as proxy:
            response = proxy.ask("my private words")
            proxy.client.post("/chat/completions", content=b'{"my private words"')
            proxy.client.get("/models", headers={"Authorization": f"Bearer {KEY}" * 1000})
            said = proxy.stop() + response.text
    assert (response.status_code, response.json()["error"]["code"]) == (502, "unreachable")
    assert address in response.text
    assert [secret for secret in (KEY, "hunter2", "private", "Traceback") if secret in said] == []


def test_output_that_nobody_reads_holds_up_neither_requests_nor_the_exit(upstream, tmp_path):
    arguments = command(upstream.url, "--no-log")
    with subprocess.Popen(arguments, cwd=ROOT, env=environment(tmp_path), stdout=subprocess.PIPE) as process:
        try:
            url = re.search(rb"http://[\d.:]+", process.stdout.readline())[0].decode()
            with httpx.Client(base_url=url, timeout=60) as client:
                # Each refusal prints a line. Together they overfill both the pipe and the backlog.
                for _ in range(1800):
                    assert client.get("/", headers={"Origin": "null"}).status_code == 403
                assert client.post("/chat/completions", json=BODY).status_code == 200
            process.terminate()
            assert process.wait(60) == 0 or sys.platform == "win32"  # There, it is simply killed.
        finally:
            process.kill()


def test_the_greeting_gives_a_whole_dsh_command(proxy):
    assert re.search(r"DEEPSEEK_BASE_URL=.* dsh web$", proxy.greeting, re.MULTILINE)


def test_what_stops_it_from_starting_is_said_in_one_line(upstream, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free = probe.getsockname()[1]
    without_aiohttp = (
        "import sys; sys.modules['aiohttp'] = None; import runpy; runpy.run_module({!r}, run_name='__main__')"
    )
    for arguments, named in [
        (command(upstream.url, "--port", upstream.server_port), "--port"),
        (command(upstream.url, "--router", tmp_path / "missing.json"), "missing.json"),
        (command("localhost"), "--upstream"),
        (command(f"http://127.0.0.1:{free}", "--port", free), "--upstream"),
        (
            [sys.executable, "-c", without_aiohttp.format("dsh_notebook.serve"), "--upstream", upstream.url],
            "dsh-notebook[serve]",
        ),
    ]:
        run = subprocess.run(
            arguments, cwd=ROOT, env=environment(tmp_path), capture_output=True, encoding="utf-8", timeout=60
        )
        assert run.returncode == 1 and named in run.stderr and run.stderr.count("\n") == 1, run.stderr


@pytest.mark.parametrize(
    ("base", "path", "anthropic", "expected"),
    [
        (DEEPSEEK, "/chat/completions", False, f"{DEEPSEEK}/chat/completions"),
        (DEEPSEEK, "/v1/messages", True, f"{DEEPSEEK}/anthropic/v1/messages"),
        (DEEPSEEK, "/anthropic/v1/messages", True, f"{DEEPSEEK}/anthropic/v1/messages"),
        (DEEPSEEK, "/v1/files", True, f"{DEEPSEEK}/anthropic/v1/files"),
        (f"{DEEPSEEK}/v1/", "/v1/messages", True, f"{DEEPSEEK}/anthropic/v1/messages"),
        (f"{DEEPSEEK}/anthropic", "/chat/completions", False, f"{DEEPSEEK}/chat/completions"),
        ("http://gateway", "/v1/messages", True, "http://gateway/v1/messages"),
        ("http://gateway/v1", "/v1/chat/completions", False, "http://gateway/v1/chat/completions"),
        ("http://gateway/v1", "/anthropic/v1/messages", True, "http://gateway/v1/messages"),
        ("http://gateway/anthropic", "/anthropic/v1/messages", True, "http://gateway/anthropic/v1/messages"),
        ("http://gateway/api?token=1", "/models", False, "http://gateway/api/models?token=1"),
    ],
)
def test_the_address_for_a_path(base, path, anthropic, expected):
    assert Upstream(base).url(path, anthropic=anthropic) == expected


def test_the_systems_proxy_is_used_except_for_this_machine(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "127.0.0.1:7890")
    assert Upstream("https://gateway").network_proxy() == "http://127.0.0.1:7890"
    assert Upstream("http://localhost:8000").network_proxy() is None
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:7890")
    with pytest.raises(InputError) as raised:
        Upstream("https://gateway").network_proxy()
    assert raised.value.kind == "bad-proxy"
    monkeypatch.setenv("NO_PROXY", "gateway")
    assert Upstream("https://gateway").network_proxy() is None
