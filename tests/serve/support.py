"""The proxy as a process of its own, and an upstream that speaks both formats and keeps what it is sent."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import uuid
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from dsh_notebook.demo.wire import Response, refusal
from tests.support.data import DATA
from tests.support.recipe import objection
from tests.support.server import KEY, stream

ROOT = Path(__file__).parents[2]
# On Windows, terminate() kills at once, and a real Ctrl+C would reach pytest too. So a file stands for it.
WITH_CTRL_C = """
import os, runpy, signal, threading, time
def watch():
    while not os.path.exists({path!r}):
        time.sleep(0.02)
    signal.raise_signal(signal.SIGINT)
threading.Thread(target=watch, daemon=True).start()
runpy.run_module("dsh_notebook.serve", run_name="__main__")
"""


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    data: bytes
    connection: socket.socket

    @property
    def body(self):
        return json.loads(self.data)

    @property
    def effort(self):
        return self.body.get("reasoning_effort") or self.body.get("output_config", {}).get("effort")


def messages_stream(answer="ok", *, calls=(), prompt_tokens=100, cached=0):
    """A reply in Anthropic's format. `calls` holds (id, tool, arguments)."""
    usage = {"input_tokens": prompt_tokens - cached, "cache_read_input_tokens": cached, "output_tokens": 0}
    message = {"id": "0", "type": "message", "role": "assistant", "content": [], "usage": usage}
    blocks = [
        (
            {"type": "thinking", "thinking": ""},
            [{"type": "thinking_delta", "thinking": "好的。"}, {"type": "signature_delta", "signature": "0"}],
        )
    ]
    if answer:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": answer}]))
    for call_id, name, arguments in calls:
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, [delta]))
    events = [{"type": "message_start", "message": message}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": "tool_use" if calls else "end_turn"}
    events += [
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]
    return Response([f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events])


class Upstream(ThreadingHTTPServer):
    """Checks requests as DeepSeek would, then plays what is queued, or else what `default` makes."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.requests = []
        self.queue = deque()
        self.validates = True
        self.default = lambda request: messages_stream() if request.path.endswith("/messages") else stream()

    @property
    def efforts(self):
        return [request.effort for request in self.requests]

    def respond(self, request):
        self.requests.append(request)
        checked = self.validates and request.path.endswith(("/messages", "/completions"))
        if checked and (reason := objection(request.data, request.path)):
            return refusal(400, reason)
        response = self.queue.popleft() if self.queue else self.default
        return response(request) if callable(response) else response


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        response = self.server.respond(Received(self.command, self.path, self.headers, data, self.connection))
        self.send_response(response.status)
        headers = {"Content-Type": response.content_type, "Transfer-Encoding": "chunked", **response.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in response.pieces:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def do_GET(self):
        self.do_POST()

    def log_message(self, format, *args):
        pass


@contextmanager
def running_upstream():
    with Upstream() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def command(upstream_url, *flags):
    """The upstream is always named, so that no test can reach the real one."""
    return [
        sys.executable,
        "-m",
        "dsh_notebook.serve",
        "--port",
        "0",
        "--upstream",
        upstream_url,
        *map(str, flags),
    ]


def environment(home):
    return os.environ | {"DSH_NOTEBOOK_HOME": str(home), "DSH_NOTEBOOK_LANGUAGE": "en", "PYTHONUTF8": "1"}


class RunningProxy:
    def __init__(self, process, home, end):
        self.process, self.home, self._end = process, home, end
        self.lines = []
        self.reader = threading.Thread(target=lambda: self.lines.extend(process.stdout), daemon=True)
        self.greeting = "".join(process.stdout.readline() for _ in range(3))
        found = re.search(r"DEEPSEEK_BASE_URL=\W?(http://[\d.:]+)", self.greeting)
        assert found, self.greeting
        self.url = found[1]
        self.reader.start()
        self.client = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {KEY}"}, timeout=30, trust_env=False
        )

    def ask(self, messages, path="/chat/completions", *, session=None, headers=None, **fields):
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        body = {"model": "deepseek-flash", "messages": messages, "stream": True, **fields}
        if path.endswith("/messages"):
            body.setdefault("max_tokens", 64_000)
        named = {"x-deepseek-harness-session-id": session} if session else {}
        return self.client.post(path, json=body, headers=named | (headers or {}))

    def replay(self, capture, session):
        own = ("host", "content-length", "connection")
        headers = {name: value for name, value in capture["headers"].items() if name not in own}
        headers["x-deepseek-harness-session-id"] = session
        return self.client.post(capture["path"], json=capture["body"], headers=headers)

    def stop(self):
        """Stop it, so that the call log is whole, and give all that it printed."""
        self.client.close()
        self._end()
        self.process.wait(30)
        self.reader.join()
        return self.greeting + "".join(self.lines)


@contextmanager
def running_proxy(upstream_url, home, *flags):
    arguments, ctrl_c = command(upstream_url, *flags), home.with_name(f"ctrl-c-{uuid.uuid4()}")
    if on_windows := sys.platform == "win32":
        arguments[1:3] = ["-c", WITH_CTRL_C.format(path=str(ctrl_c))]
    with subprocess.Popen(
        arguments,
        cwd=ROOT,
        env=environment(home),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ) as process:
        try:
            proxy = RunningProxy(process, home, ctrl_c.touch if on_windows else process.terminate)
            try:
                yield proxy
            finally:
                proxy.stop()
        finally:
            process.kill()


def captures(folder):
    """The real DSH's requests, in order."""
    paths = sorted((DATA / "dsh-requests" / folder).glob("*.json"))
    return [json.loads(path.read_text("utf-8")) for path in paths]
