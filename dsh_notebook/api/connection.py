"""A reusable connection that reads one reply on a thread of its own, and can be cut from outside.

The caller's thread never blocks on the socket. That is what makes interrupts immediate on every
platform, and deadlines independent of keep-alive comments.
"""

import socket
import ssl
import threading
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from ..errors import APIError, InputError
from ..text.plain import one_line
from .completion import Completion
from .failures import error_for_status
from .lean_httpx import EventSource, httpx
from .providers import Endpoint

_CONNECT_SECONDS = 15
_IDLE_SECONDS = 90
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_tls_lock = threading.Lock()


@cache
def _tls_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Connection:
    def __init__(self, origin: str) -> None:
        with _tls_lock:  # A batch's workers would otherwise each load the certificates.
            tls = _tls_context()
        try:
            self._client = httpx.Client(
                verify=tls,
                trust_env=urlsplit(origin).hostname not in _LOOPBACK,
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                limits=httpx.Limits(keepalive_expiry=_IDLE_SECONDS),
            )
        except (ValueError, httpx.InvalidURL):
            raise InputError(
                "bad-value",
                "A proxy variable cannot be used.",
                "In ALL_PROXY, HTTPS_PROXY or HTTP_PROXY write socks5:// for socks://, or unset it; NO_PROXY takes host names only.",
            ) from None
        self._socket: socket.socket | None = None
        self._cut = False
        self.news = threading.Event()
        """Set at the first token and at the end."""
        self.ended = False
        self.error: APIError | None = None

    def start(self, endpoint: Endpoint, body: bytes, completion: Completion) -> None:
        self.news.clear()
        self.ended, self.error = False, None
        self._reader = threading.Thread(
            target=self._read, args=(endpoint, body, completion), name="dsh-reader", daemon=True
        )
        self._reader.start()

    def join(self, timeout: float) -> None:
        self._reader.join(timeout)

    def close(self) -> None:
        self._cut = True
        if self._socket:
            with suppress(OSError):  # Closing alone would not wake a blocked read.
                self._socket.shutdown(socket.SHUT_RDWR)
        self._client.close()

    def _read(self, endpoint: Endpoint, body: bytes, completion: Completion) -> None:
        try:
            self._exchange(endpoint, body, completion)
        except APIError as error:
            self.error = error
        except Exception as error:  # httpx lets proxy, TLS and codec errors through as their own types.
            cause = one_line(str(error)).rstrip(".") or type(error).__name__
            if completion.tokens_seen:
                message = f"The connection to {endpoint.origin} broke mid-reply ({cause}). Run it again."
            else:
                message = f"No reply from {endpoint.origin} ({cause}). Check the network and base_url."
            self.error = APIError("bad-value", message, retry=True)
        finally:
            completion.content.close()
            self.ended = True
            self.news.set()

    def _exchange(self, endpoint: Endpoint, body: bytes, completion: Completion) -> None:
        headers = {"Content-Type": "application/json", "Accept": "text/event-stream"}
        if endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key.reveal()}"
        with self._client.stream(
            "POST", endpoint.url, content=body, headers=headers, extensions={"trace": self._trace}
        ) as response:
            if not response.is_success:
                raise error_for_status(response.status_code, response.read(), response.headers, endpoint)
            if "text/event-stream" not in response.headers.get("content-type", ""):
                completion.add(response.read())
                return
            announced = False
            # Read on past [DONE]: only a connection that was read to its end can be reused.
            for event in EventSource(response).iter_sse():
                if (data := event.data) and data != "[DONE]":
                    completion.add(data)
                    if not announced and completion.tokens_seen:
                        announced = True
                        self.news.set()

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        """Learn the socket as it opens, so that it can be cut even before the headers arrive."""
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            stream = details["return_value"]
            self._socket = stream.get_extra_info("socket")
            if self._cut:
                stream.close()
