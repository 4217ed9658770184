"""Sending a request: reused connections, deadlines, and when to try again.

The caller's thread never blocks on the socket. That is what makes interrupts immediate on every
platform, and deadlines independent of keep-alive comments.
"""

import json
import os
import socket
import ssl
import sys
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from contextvars import copy_context
from functools import cache, lru_cache
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

from ..errors import APIError, InputError
from ..text.language import tr
from .completion import Completion
from .failures import error_for_exception, error_for_status
from .providers import USER_AGENT, Endpoint

# httpx loads its command line, and with it rich and click where they are installed: a fifth of a first reply.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
import httpx  # noqa: E402
from httpx_sse import EventSource  # noqa: E402

TICK_SECONDS = 0.125
_CONNECT_SECONDS, _IDLE_SECONDS = 15, 90
# After the finish reason only a usage chunk can follow, so a server that lingers is not waited for.
_LINGER_SECONDS = 2.0
# A short reply often arrives in one burst, and is then drawn once.
_BURST_SECONDS = 0.01


class Limits(NamedTuple):
    first_token: float
    silence: float
    """Both in seconds."""
    tokens: float = float("inf")
    """What `max_cost` leaves for this reply."""


@cache
def _tls_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


_parsed = lru_cache(maxsize=16)(httpx.URL)


def _proxy_for(endpoint: Endpoint) -> str | None:
    url = _parsed(endpoint.url)
    if endpoint.on_loopback or proxy_bypass(url.netloc.decode()):
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


class Connection:
    """One socket, which can be cut from another thread.

    It is an httpx transport with no client round it: cookies and redirects are unwanted, and cost a
    quarter of a request's CPU.
    """

    def __init__(self, endpoint: Endpoint, tls: ssl.SSLContext) -> None:
        try:
            limits = httpx.Limits(keepalive_expiry=_IDLE_SECONDS)
            self._transport = httpx.HTTPTransport(tls, proxy=_proxy_for(endpoint), limits=limits)
        except (ValueError, httpx.InvalidURL):
            advice = tr("In ALL_PROXY, HTTPS_PROXY or HTTP_PROXY write socks5:// for socks://, or unset it.")
            raise InputError("bad-proxy", tr("A proxy variable cannot be used."), advice) from None
        self._socket: socket.socket | None = None
        self.is_cut = False

    def request(
        self, endpoint: Endpoint, method: str, url: str, body: bytes = b""
    ) -> closing[httpx.Response]:
        headers = {"User-Agent": USER_AGENT, "Accept": "text/event-stream, application/json"}
        if body:
            headers["Content-Type"] = "application/json"
        if endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key.reveal()}"
        timeout = {"connect": _CONNECT_SECONDS, "read": None if body else _CONNECT_SECONDS}
        extensions = {"timeout": timeout, "trace": self._trace}
        request = httpx.Request(method, _parsed(url), headers=headers, content=body, extensions=extensions)
        response = self._transport.handle_request(request)
        response.request = request
        return closing(response)

    def close(self) -> None:
        self._transport.close()

    def cut(self) -> None:
        self.is_cut = True
        if self._socket:
            with suppress(OSError):  # Closing alone would not wake a blocked read.
                self._socket.shutdown(socket.SHUT_RDWR)
        self.close()

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        """Learn the socket as it opens, so that it can be cut even before the headers arrive."""
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            stream = details["return_value"]
            self._socket = stream.get_extra_info("socket")
            if self.is_cut:
                stream.close()


class Download:
    """One attempt at a request. One thread calls `read`, while another calls `check_deadlines`."""

    def __init__(
        self, connection: Connection, endpoint: Endpoint, body: dict[str, Any], limits: Limits
    ) -> None:
        thinking = not endpoint.provider.effort_fields("off").items() <= body.items()
        self.completion = Completion(endpoint, thinking)
        self.news = threading.Event()
        """Set at the first token and at the end."""
        self.ended = False
        self.error: APIError | None = None
        self._connection, self._endpoint, self._limits = connection, endpoint, limits
        self._body = json.dumps(body, ensure_ascii=False).encode("utf-8", "replace")
        self._tokens, self._since = 0, time.monotonic()

    def read(self) -> None:
        try:
            self._read()
        except APIError as error:
            self.error = self.error or error
        except Exception as error:  # httpx lets proxy, TLS and codec errors through as their own types.
            mid_reply = bool(self.completion.tokens_seen)
            self.error = self.error or error_for_exception(error, self._endpoint, mid_reply)
        finally:
            self.completion.close()
            self.ended = True
            self.news.set()

    def follow(self, on_tick: Callable[[Completion], None] = lambda _: None) -> None:
        """Read on another thread. `on_tick` is called at the first token, and a few times a second."""
        reader = threading.Thread(target=copy_context().run, args=[self.read], name="dsh-reader", daemon=True)
        reader.start()
        try:
            while not self._connection.is_cut:
                if self.news.wait(TICK_SECONDS):
                    self.news.clear()
                    reader.join(_BURST_SECONDS)
                if self.ended:
                    break
                on_tick(self.completion)
                self.check_deadlines()
        finally:
            self.cut()
            reader.join(TICK_SECONDS)

    def check_deadlines(self) -> None:
        completion, first_token, silence = self.completion, self._limits.first_token, self._limits.silence
        if completion.tokens_seen != self._tokens:
            self._tokens, self._since = completion.tokens_seen, time.monotonic()
        waited = time.monotonic() - self._since
        if completion.finish_reason:
            if waited > (TICK_SECONDS if completion.usage else _LINGER_SECONDS):
                self.cut()
        elif not self._tokens and waited > first_token:
            cause = tr("No token came in {seconds:g} s.", seconds=first_token)
            self.cut(APIError("timeout", cause, tr("Run it again, or raise first_token_timeout.")))
        elif self._tokens and waited > silence:
            cause = tr("The stream went silent for {seconds:g} s.", seconds=silence)
            self.cut(APIError("timeout", cause, tr("Run it again, or raise silence_timeout.")))

    def cut(self, why: APIError | None = None) -> None:
        if not (self.ended or self._connection.is_cut):
            self.error = why
            self._connection.cut()

    def _read(self) -> None:
        endpoint, completion = self._endpoint, self.completion
        with self._connection.request(endpoint, "POST", endpoint.url, self._body) as response:
            if not response.is_success:
                raise error_for_status(response.status_code, response.read(), response.headers, endpoint)
            if "text/event-stream" not in response.headers.get("content-type", ""):
                completion.add(response.read())
                return
            response.encoding = "utf-8"  # An event stream always is, whatever its header says.
            announced = False
            # Read on past [DONE]: only a connection that was read to its end can be reused.
            for event in EventSource(response).iter_sse():
                if (data := event.data) and data != "[DONE]":
                    completion.add(data)
                    if completion.tokens_seen > self._limits.tokens and not completion.finish_reason:
                        completion.finish_reason = "length"  # As if the server had been given max_tokens.
                        return
                    if not announced and completion.tokens_seen:
                        announced = True
                        self.news.set()


class Transport:
    def __init__(self) -> None:
        # One client a connection: httpx's shared pool polls every socket for every request.
        self._idle: defaultdict[str, list[Connection]] = defaultdict(list)
        self._lock, self._process = threading.Lock(), os.getpid()
        weakref.finalize(self, _close_all, self._idle)

    def close(self) -> None:
        _close_all(self._idle)

    def send(
        self, endpoint: Endpoint, body: dict[str, Any], limits: Limits, read: Callable[[Download], None]
    ) -> Completion:
        """Make one attempt, which `read` carries out, and return the whole reply or raise."""
        if self._process != os.getpid():  # A forked child would read its parent's and its siblings' replies.
            self.close()
            self._lock, self._process = threading.Lock(), os.getpid()
        with self._lock:  # A batch's workers would otherwise each load the certificates.
            idle = self._idle[endpoint.origin]
            connection = idle.pop() if idle else Connection(endpoint, _tls_context())
        download = Download(connection, endpoint, body, limits)
        del body  # Hundreds can be in flight, so only the bytes are kept.
        try:
            read(download)
        finally:
            if not connection.is_cut:
                idle.append(connection)
        completion = download.completion
        error = None if completion.finish_reason else download.error
        if error := error or completion.bad_ending():
            error.retry = error.retry and not completion.tokens_seen
            raise error
        return completion


def get_json(endpoint: Endpoint, path: str) -> Any:
    """What the endpoint's server says at `path`, or None if it does not answer there."""
    with (
        closing(Connection(endpoint, _tls_context())) as connection,
        suppress(httpx.HTTPError, ValueError),
        connection.request(endpoint, "GET", endpoint.origin + path) as response,
    ):
        return json.loads(response.read()) if response.is_success else None
    return None


def _close_all(idle: dict[str, list[Connection]]) -> None:
    for connections in idle.values():
        while connections:
            connections.pop().close()
