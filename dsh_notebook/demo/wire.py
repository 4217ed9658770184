"""The server's side of DeepSeek's protocol, on a loopback socket."""

import json
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

DONE = b"data: [DONE]\n\n"


@dataclass(frozen=True)
class Incoming:
    path: str
    headers: Mapping[str, str]
    body: dict[str, Any]
    port: int
    """The client's, which tells one connection from another."""


@dataclass(frozen=True)
class Response:
    """Each piece is sent as soon as it is made. A ConnectionError among them drops the connection."""

    pieces: Iterable[bytes]
    status: int = 200
    content_type: str = "text/event-stream; charset=utf-8"
    headers: Mapping[str, str] = field(default_factory=dict)


def chunk(delta: Mapping[str, Any], finish_reason: str | None = None, **more: Any) -> bytes:
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
    body = {"id": "0", "object": "chat.completion.chunk", "created": 0, "choices": [choice], **more}
    return f"data: {json.dumps(body, ensure_ascii=False)}\n\n".encode()


def tool_call(index: int, call_id: str, name: str, arguments: str) -> dict[str, Any]:
    """The delta of one whole tool call."""
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": index, "id": call_id, "type": "function", "function": function}]}


def usage(prompt: int, reasoning: int, answer: int, cached: int = 0) -> dict[str, Any]:
    return {
        "prompt_tokens": prompt,
        "completion_tokens": reasoning + answer,
        "total_tokens": prompt + reasoning + answer,
        "prompt_cache_hit_tokens": cached,
        "prompt_cache_miss_tokens": prompt - cached,
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }


def refusal(
    status: int, message: str, headers: Mapping[str, str] | None = None, code: str | None = None
) -> Response:
    body = json.dumps({"error": {"message": message, "type": "invalid_request_error", "code": code}})
    return Response([body.encode()], status, "application/json", headers or {})


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512
    respond: Callable[[Incoming], Response]
    clients: set[socket.socket]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.clients.add(self.connection)
        with suppress(ConnectionError):  # An interrupted client just hangs up.
            super().handle()
        self.server.clients.discard(self.connection)

    def do_POST(self) -> None:
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            self.send_error(400)
            return
        response = self.server.respond(Incoming(self.path, dict(self.headers), body, self.client_address[1]))
        self.send_response(response.status)
        headers = {"Content-Type": response.content_type, "Transfer-Encoding": "chunked", **response.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in filter(None, response.pieces):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        """Silent: in a kernel this would print into a cell."""


@contextmanager
def serve(respond: Callable[[Incoming], Response], poll: float = 0.1) -> Iterator[str]:
    """Answer requests with `respond`, and give the server's URL. Stopping takes up to `poll` seconds."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.clients = respond, set()
        threading.Thread(target=server.serve_forever, args=[poll], name="dsh-demo", daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            for client in list(server.clients):
                with suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)
