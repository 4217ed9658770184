"""The HTTP side: accept a local request, have it routed, send it on, and relay the response as it comes."""

import logging
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from ..api.providers import USER_AGENT
from ..errors import Note
from ..text.language import tr
from ..text.redact import Secret
from .bodies import BODIES, MessagesBody
from .call_log import CallLog, Meter
from .routing import Routed, Routing
from .upstream import LOOPBACK, Upstream

LARGEST_BODY = 64 * 2**20  # DeepSeek takes 48 MiB.
_CONNECT_SECONDS = 15
_IDLE_SECONDS = 60
_BYTES_IN_A_TOKEN = 4
# These describe one connection, and each side of the proxy has its own.
_HOP_HEADERS = frozenset(
    {
        *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"),
        *("proxy-authenticate", "proxy-authorization", "proxy-connection", "host", "expect"),
    }
)


class Proxy:
    def __init__(
        self, upstream: Upstream, routing: Routing, log: CallLog | None, say: Callable[[str], None]
    ) -> None:
        self._upstream, self._routing, self._log, self._say = upstream, routing, log, say
        self._network_proxy = upstream.network_proxy()

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        """Answer on `listener` while the block runs."""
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
                yield
            finally:
                await runner.cleanup()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if _is_from_a_web_page(request):
            cause = tr("The proxy answers only programs on this machine, not web pages.")
            advice = tr("Call it as 127.0.0.1, with no Origin.")
            return self._refuse(403, Note("foreign-request", cause, advice))
        data = await _read_body(request)
        if data is None:
            cause = tr("The request is over {size} MiB.", size=LARGEST_BODY // 2**20)
            return self._refuse(413, Note("too-large", cause, tr("Send less.")))

        data, routed = self._route(request, data)
        call = _Call(request, routed, len(data), self._log)
        try:
            sending = self._send(request, data)
            del data  # A reply can stream for minutes, and a body can be megabytes.
            async with await sending as answer:
                return await _relay(answer, request, call)
        except (aiohttp.ClientError, OSError) as error:
            call.end("failed")
            return self._refuse(502, _unreachable(self._upstream, error))
        finally:
            call.end("interrupted")

    def _route(self, request: web.Request, data: bytes) -> tuple[bytes, Routed | None]:
        """The body to send, and the decision if one was made."""
        kind = BODIES.get(request.path)
        # Our own client has chosen its effort already, perhaps to measure that level, and logs its own calls.
        if not kind or request.method != "POST" or _is_our_client(request):
            return data, None
        try:
            body = kind(data)
            if not (routed := self._routing.rewrite(body, request.headers)):
                return data, None
            rewritten = body.encode()
        except Exception as error:
            # Whatever went wrong, the upstream can still answer, or say what is amiss.
            self._say(
                tr("A request could not be routed ({error}), so it goes as it came.", error=_name(error))
            )
            return data, None
        self._say(str(routed))
        return rewritten, routed

    async def _send(self, request: web.Request, data: bytes) -> aiohttp.ClientResponse:
        anthropic = "anthropic-version" in request.headers or BODIES.get(request.path) is MessagesBody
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

    def _refuse(self, status: int, note: Note) -> web.Response:
        """An error of the proxy's own, in a shape that clients of both formats read."""
        self._say(note)
        error = {"type": "proxy_error", "code": note.kind, "message": f"dsh_notebook.serve: {note}"}
        return web.json_response({"type": "error", "error": error}, status=status)


class _Call:
    """One request on its way. When it ends, its session and the call log hear of it, once."""

    def __init__(self, request: web.Request, routed: Routed | None, size: int, log: CallLog | None) -> None:
        self.meter = Meter()
        self._request, self._routed, self._size, self._log = request, routed, size, log

    def end(self, otherwise: str) -> None:
        """`otherwise` is the status to log if the reply did not come to its own ending."""
        routed, self._routed = self._routed, None
        if not routed:
            return
        status, usage = self.meter.status(), self.meter.usage()
        if status:
            routed.observe(usage.total_tokens if usage else self._size // _BYTES_IN_A_TOKEN)
        if self._log:
            given = [self._request.headers.get(name, "") for name in ("Authorization", "x-api-key")]
            keys = [Secret(value.rpartition(" ")[2]) for value in given]
            self._log.add(routed, status or otherwise, usage, keys)


async def _relay(answer: aiohttp.ClientResponse, request: web.Request, call: _Call) -> web.StreamResponse:
    response = web.StreamResponse(
        status=answer.status, reason=answer.reason, headers=_end_to_end(answer.headers)
    )
    call.meter = meter = Meter(answer.headers.get("Content-Encoding", ""))
    try:
        await response.prepare(request)
        async for piece in answer.content.iter_any():
            meter.add(piece)
            if meter.has_last_event:  # The client may send its next step as soon as it has this piece.
                call.end("failed")
            await response.write(piece)
        call.end("failed")
    except (aiohttp.ClientError, OSError):
        # One side broke off. Ending the response properly would pass half a reply off as a whole one.
        if request.transport and not request.transport.is_closing():
            call.end("failed")
            request.transport.close()
    return response


async def _read_body(request: web.Request) -> bytes | None:
    """None if it is too large. `request.read()` would keep a copy for as long as the reply streams."""
    if (request.content_length or 0) > LARGEST_BODY:
        return None
    pieces, size = [], 0
    async for piece in request.content.iter_any():
        pieces.append(piece)
        size += len(piece)
        if size > LARGEST_BODY:
            return None
    return b"".join(pieces)


def _is_from_a_web_page(request: web.Request) -> bool:
    """A page shows in the Origin, or in the Host if it has pointed its own name at this machine."""
    host = request.headers.get("Host", "")
    try:
        local = urlsplit(f"//{host}").hostname in LOOPBACK
    except ValueError:
        local = False
    own_origin = request.headers.get("Origin") in (None, f"http://{host}")
    # A page's images and scripts are fetched with no Origin.
    own_site = request.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")
    return not (local and own_origin and own_site)


def _is_our_client(request: web.Request) -> bool:
    return request.headers.get("User-Agent") == USER_AGENT


def _end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in _HOP_HEADERS)


def _unreachable(upstream: Upstream, error: Exception) -> Note:
    cause = tr("No reply from {upstream} ({error}).", upstream=upstream, error=_name(error))
    return Note("unreachable", cause, tr("Check the network and --upstream."))


def _name(error: Exception) -> str:
    """An error's own words could quote the request, or an address with a token in it."""
    return type(error).__name__
