"""`python -m dsh_notebook.serve`: read the flags, listen, and say how to point a client here."""

import argparse
import asyncio
import os
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec

from ..api.usage import CURRENCIES
from ..chat.session import open_store
from ..chinese.steering import MODES
from ..effort.router import Router
from ..errors import InputError
from ..text.files import user_path
from ..text.language import tr
from .output import printing
from .upstream import DEEPSEEK, Upstream


def main(arguments: Sequence[str] | None = None) -> None:
    """Serve until interrupted. What stops the proxy from starting is said in one line."""
    options = _parser().parse_args(arguments)
    try:
        with suppress(KeyboardInterrupt):
            _serve(options)
    except InputError as error:
        sys.exit(str(error))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m dsh_notebook.serve",
        description=tr(
            "A local proxy that sets DeepSeek's effort for each step, and asks for Chinese reasoning."
        ),
        add_help=False,  # argparse's own words are in English only.
    )
    add = parser.add_argument_group(tr("options")).add_argument
    add("-h", "--help", action="help", help=tr("Show this help."))
    add("--port", type=int, default=8417, metavar="N", help=tr("The port on 127.0.0.1. 0 takes a free one."))
    add("--observe", action="store_true", help=tr("Change no request, and only log the level it would get."))
    add("--router", metavar="FILE", help=tr("A router file. It is read again whenever it changes."))
    add("--upstream", default=DEEPSEEK, metavar="URL", help=tr("Where requests go. The default is DeepSeek."))
    add("--steering", choices=MODES, default="both", help=tr("Where the model is told to reason in Chinese."))
    add(
        "--no-weigh-cache",
        dest="weigh_cache",
        action="store_false",
        help=tr("Move down a level at once, even if that turns a long cached prompt cold."),
    )
    add(
        "--model",
        action="append",
        default=[],
        metavar="NAME",
        help=tr("Route this model too: a gateway's name for one of DeepSeek's. May be repeated."),
    )
    add("--store", metavar="FILE", help=tr("The store that holds the call log, if not the usual one."))
    add("--no-log", dest="log", action="store_false", help=tr("Write no call log."))
    add(
        "--currency",
        type=str.upper,
        choices=CURRENCIES,
        default="USD",
        help=tr("The currency of logged costs."),
    )
    return parser


def _serve(options: argparse.Namespace) -> None:
    if not (find_spec("aiohttp") and find_spec("msgspec")):
        raise InputError(
            "missing-extra",
            tr("The proxy needs aiohttp and msgspec."),
            tr('Run `pip install "dsh-notebook[serve]"`.'),
        )
    from .call_log import CallLog
    from .proxy import Proxy
    from .routing import RouterFile, Routing

    upstream = Upstream(options.upstream)
    shipped = Router()
    router = RouterFile(user_path(options.router)).current if options.router else lambda: shipped
    router().route("预热 warm up")  # The first decision loads the router's tables, and no client should wait.
    routing = Routing(router, options.observe, options.weigh_cache, options.currency, options.model)
    store = open_store(options.store or True) if options.log else None
    log = CallLog(store) if store else None
    proxy = Proxy(upstream, routing, options.steering, log)
    with _listen(options.port) as listener:
        port = listener.getsockname()[1]
        if port == upstream.local_port:
            raise InputError(
                "bad-value",
                tr("--upstream is the proxy's own address."),
                tr("Give the server behind it, or leave --upstream out."),
            )
        try:
            asyncio.run(proxy.serve(listener, _greeting(port, upstream)))
        finally:
            if log:
                log.backlog.finish()
            printing.finish(seconds=1)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise InputError(
            "bad-port",
            tr("Port {port} cannot be used ({reason}).", port=port, reason=reason),
            tr("Choose another with --port."),
        ) from None


def _greeting(port: int, upstream: Upstream) -> str:
    url = f"http://127.0.0.1:{port}"
    dsh = f'$env:DEEPSEEK_BASE_URL="{url}"; dsh' if os.name == "nt" else f"DEEPSEEK_BASE_URL={url} dsh"
    opening = tr("Listening on {url} and sending to {upstream}. Ctrl+C stops it.", url=url, upstream=upstream)
    return f'{opening}\n  DSH:         {dsh} web\n  openai SDK:  OpenAI(base_url="{url}", api_key=...)'


if __name__ == "__main__":
    main()
