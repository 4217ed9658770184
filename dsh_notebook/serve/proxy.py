"""The HTTP side: accept a local request, have it routed, send it on, and relay the response as it comes."""

import asyncio
import gc
import logging
import re
import signal
import socket
from contextlib import suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from ..api.providers import USER_AGENT
from ..errors import Note
from ..text.language import tr
from ..text.plain import one_line
from ..text.redact import Secret
from .bodies import ANTHROPIC_PATHS, CHAT_PATHS, Body
from .call_log import CallLog, Meter
from .output import say, say_once, write
from .routing import Routed, Routing
from .upstream import LOOPBACK, Upstream

LEVEL_HEADER = "x-dsh-notebook-effort"
LARGEST_BODY = 64 * 2**20  # DeepSeek takes 48 MiB.
_CONNECT_SECONDS = 15
_IDLE_SECONDS = 60
_BYTES_IN_A_TOKEN = 4
# These describe one connection, and each side of the proxy has its own.
_HOP_HEADERS = {
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"),
    *("proxy-authenticate", "proxy-authorization", "proxy-connection", "host", "expect"),
}


class Proxy:
    def __init__(self, upstream: Upstream, routing: Routing, steering: str, log: CallLog | None) -> None:
        self._upstream, self._routing, self._steering, self._log = upstream, routing, steering, log
        self._network_proxy = upstream.network_proxy()

    async def serve(self, listener: socket.socket, greeting: str) -> None:
        """Answer on `listener` until the process is told to stop."""
        stopped = asyncio.Event()
        with suppress(NotImplementedError):  # Windows has no such handlers.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        # aiohttp's own log would quote a malformed request, with its key.
        silent = logging.Logger(__name__, logging.CRITICAL + 1)
        runner = web.AppRunner(
            app,
            handler_cancellation=True,  # A client that hangs up cancels its handler, and so its request.
            auto_decompress=False,
            logger=silent,
            access_log=None,
            shutdown_timeout=0.5,
        )
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            # How long a reply may take is for the client to say, by hanging up.
            timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
        ) as self._client:
            await runner.setup()
            try:
                await web.SockSite(runner, listener, backlog=1024).start()
                gc.freeze()  # Or parsing a long session would set the collector walking through every module.
                write(greeting)
                await stopped.wait()
            finally:
                await runner.cleanup()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if _is_from_a_web_page(request):
            cause = tr("The proxy answers only programs on this machine, not web pages.")
            advice = tr("Call it as 127.0.0.1, with no Origin.")
            return _refuse(403, Note("foreign-request", cause, advice))
        try:
            # A request keeps what it has read, so a copy reads it.
            data = await request.clone(client_max_size=LARGEST_BODY).read()
        except web.HTTPRequestEntityTooLarge:
            cause = tr("The request is over {size} MiB.", size=LARGEST_BODY // 2**20)
            return _refuse(413, Note("too-large", cause, tr("Send less.")))

        data, routed = self._route(request, data)
        exchange = _Exchange(request, routed, len(data), self._log)
        try:
            sending = self._send(request, data)
            del data  # A reply can stream for minutes, and a body can be megabytes.
            async with await sending as answer:
                return await exchange.relay(answer)
        except (aiohttp.ClientError, OSError) as error:
            exchange.end("failed")
            cause = tr("No reply from {upstream} ({error}).", upstream=self._upstream, error=_name(error))
            return _refuse(502, Note("unreachable", cause, tr("Check the network and --upstream.")))
        finally:
            exchange.end("interrupted")

    def _route(self, request: web.Request, data: bytes) -> tuple[bytes, Routed | None]:
        """The body to send, and the decision if one was made."""
        # Our own client has chosen its effort already, perhaps to measure that level, and logs its own calls.
        if request.method != "POST" or request.headers.get("User-Agent") == USER_AGENT:
            return data, None
        if request.path not in CHAT_PATHS + ANTHROPIC_PATHS:
            path = one_line(request.rel_url.raw_path, 60)
            say_once(tr("Requests to {path} pass unchanged, since that path is not routed.", path=path))
            return data, None
        try:
            body = Body(data, anthropic=request.path in ANTHROPIC_PATHS)
            routed = self._routing.route(body, request.headers)
            if routed and not routed.observed:
                data = body.rewritten(routed.decision.level, self._steering)
        except Exception as error:
            # Whatever went wrong, the upstream can still answer, or say what is amiss.
            say(tr("A request could not be routed ({error}), so it goes as it came.", error=_name(error)))
            return data, None
        if routed:
            say(str(routed))
        return data, routed

    async def _send(self, request: web.Request, data: bytes) -> aiohttp.ClientResponse:
        anthropic = "anthropic-version" in request.headers or request.path in ANTHROPIC_PATHS
        url = self._upstream.url(
            request.rel_url.raw_path, request.rel_url.raw_query_string, anthropic=anthropic
        )
        headers = _end_to_end(request.headers)
        headers.popall("Content-Length", None)
        return await self._client.request(
            request.method,
            URL(url, encoded=True),
            headers=headers,
            data=data or None,
            proxy=self._network_proxy,
            allow_redirects=False,  # The key goes to the upstream and nowhere else.
        )


def _refuse(status: int, note: Note) -> web.Response:
    """An error of the proxy's own, in a shape that clients of both formats read."""
    say(note)
    error = {"type": "proxy_error", "code": note.kind, "message": f"dsh_notebook.serve: {note}"}
    return web.json_response({"type": "error", "error": error}, status=status)


class _Exchange:
    """One request and its reply. When it ends, its session and the call log hear of it, once."""

    def __init__(self, request: web.Request, routed: Routed | None, size: int, log: CallLog | None) -> None:
        self._request, self._routed, self._size, self._log = request, routed, size, log
        self._meter = Meter()

    async def relay(self, answer: aiohttp.ClientResponse) -> web.StreamResponse:
        headers = _end_to_end(answer.headers)
        if self._routed:
            headers[LEVEL_HEADER] = self._routed.decision.level
        response = web.StreamResponse(status=answer.status, reason=answer.reason, headers=headers)
        self._meter = meter = Meter(headers.get("Content-Encoding", ""))
        try:
            await response.prepare(self._request)
            async for piece in answer.content.iter_any():
                meter.add(piece)
                if meter.has_last_event:  # The client may send its next step as soon as it has this piece.
                    self.end("failed")
                await response.write(piece)
            self.end("failed")
        except (aiohttp.ClientError, OSError):
            # One side broke off. Ending the response properly would pass half a reply off as a whole one.
            if (transport := self._request.transport) and not transport.is_closing():
                self.end("failed")
                transport.close()
        return response

    def end(self, otherwise: str) -> None:
        """`otherwise` is the status to log if the reply did not come to its own ending."""
        routed, self._routed = self._routed, None
        if not routed:
            return
        status, usage = self._meter.status(), self._meter.usage()
        if status:
            routed.answered(usage.total_tokens if usage else self._size // _BYTES_IN_A_TOKEN)
        if self._log:
            given = [self._request.headers.get(name, "") for name in ("Authorization", "x-api-key")]
            keys = [Secret(value.rpartition(" ")[2]) for value in given]
            self._log.add(routed, status or otherwise, self._meter, keys)


def _is_from_a_web_page(request: web.Request) -> bool:
    """A page shows in the Origin, or in the Host if it has pointed its own name at this machine."""
    host = request.headers.get("Host", "")
    local = re.sub(r":\d+$", "", host).strip("[]").lower() in LOOPBACK
    own_origin = request.headers.get("Origin") in (None, f"http://{host}")
    # A page's images and scripts are fetched with no Origin.
    own_site = request.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")
    return not (local and own_origin and own_site)


def _end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in _HOP_HEADERS)


def _name(error: Exception) -> str:
    """An error's own words could quote the request, or an address with a token in it."""
    return type(error).__name__
