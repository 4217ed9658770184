"""Sending a request: reused connections, deadlines, and retries before the first token."""

import json
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ..errors import APIError, Interrupted
from .completion import Completion
from .connection import Connection
from .providers import Endpoint

TICK_SECONDS = 0.125
# After the finish reason only a usage chunk can follow, so a server that lingers is not waited for.
_LINGER_SECONDS = 2.0


class Patience(NamedTuple):
    first_token: float
    silence: float
    retries: int


@dataclass
class Listener:
    """Hears of a request's progress, always on the caller's thread."""

    on_tick: Callable[[Completion], None]
    """Called at the first token, then a few times a second, also while nothing arrives."""
    on_retry: Callable[[APIError, int, float], None] = lambda error, attempt, wait: None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def pause(self, seconds: float = TICK_SECONDS) -> None:
        if self.cancelled.wait(seconds):
            raise Interrupted


class Transport:
    def __init__(self) -> None:
        # One client a connection: httpx's shared pool polls every socket for every request.
        self._idle: defaultdict[str, list[Connection]] = defaultdict(list)
        weakref.finalize(self, _close_all, self._idle)

    def close(self) -> None:
        _close_all(self._idle)

    def send(
        self, endpoint: Endpoint, body: dict[str, Any], patience: Patience, listener: Listener
    ) -> Completion:
        """The finished completion. When this raises, the last tick has seen all that arrived."""
        encoded = json.dumps(body, ensure_ascii=False).encode("utf-8", "replace")
        attempt = partial(self._attempt, endpoint, encoded, patience, listener)
        try:
            return attempt()
        except APIError as error:
            from .retries import retry_after

            return retry_after(error, attempt, patience.retries, listener.on_retry, listener.pause)

    def _attempt(self, endpoint: Endpoint, body: bytes, patience: Patience, listener: Listener) -> Completion:
        listener.pause(0)
        idle = self._idle[endpoint.origin]
        try:
            connection = idle.pop()
        except IndexError:
            connection = Connection(endpoint.origin)
        completion = Completion(endpoint.provider)
        connection.start(endpoint, body, completion)
        try:
            _follow(connection, completion, patience, listener)
        finally:
            ended = connection.ended
            if not ended:
                connection.close()
            connection.join(TICK_SECONDS)
            error = connection.error
            if ended:
                idle.append(connection)
            listener.on_tick(completion)
        try:
            if error and not completion.finish_reason:
                raise error
            completion.check_ending()
        except APIError as failure:
            failure.retry &= not completion.tokens_seen
            raise
        return completion


def _follow(connection: Connection, completion: Completion, patience: Patience, listener: Listener) -> None:
    seen, since = 0, time.monotonic()
    while True:
        if connection.news.wait(TICK_SECONDS):
            connection.news.clear()
        if connection.ended:
            return
        listener.pause(0)
        if completion.tokens_seen != seen:
            seen, since = completion.tokens_seen, time.monotonic()
        waited = time.monotonic() - since
        if completion.finish_reason:
            if completion.usage or waited > _LINGER_SECONDS:
                connection.join(TICK_SECONDS)
                return
        elif not seen and waited > patience.first_token:
            raise APIError(
                "not-found",
                f"No token came in {patience.first_token:g} s.",
                "Run it again, or raise first_token_timeout.",
            )
        elif seen and waited > patience.silence:
            raise APIError(
                "bad-value",
                f"The stream went silent for {patience.silence:g} s.",
                "Run it again, or raise silence_timeout.",
            )
        listener.on_tick(completion)


def _close_all(idle: dict[str, list[Connection]]) -> None:
    for connections in idle.values():
        while connections:
            connections.pop().close()
