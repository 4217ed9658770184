"""Getting a reply from the server, and the one policy for trying again."""

import random
import threading
import time

from ..api.ollama import check_prompt_was_read
from ..api.transport import TICK_SECONDS, Download, Limits
from ..api.usage import Usage, total_cost, total_usage
from ..effort.decision import Level
from ..errors import APIError, Note
from ..text.language import tr
from ..text.plain import estimate_tokens
from .events import Retrying
from .reply import Ending, Reply
from .request import Request
from .session import Session
from .stream import StreamBuffer

FIRST_RETRY_SECONDS = 0.5
_LONGEST_BACKOFF, _LONGEST_RETRY_AFTER = 10, 120


class Supervisor:
    """Looks after one request, on the caller's thread. A batch does the same for many at once."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()

    def read(self, download: Download, stream: StreamBuffer) -> None:
        download.follow(stream.on_tick)

    def is_crowding(self, error: APIError) -> bool:
        """Whether a try failed only because too much was asked at once, which uses up no retry."""
        return False

    def wait(self, seconds: float) -> bool:
        """Wait before the next try. False if there is to be none."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:  # In short naps, which Windows can interrupt.
            time.sleep(min(left, TICK_SECONDS))
        return True


ALONE = Supervisor()


def fetch(
    session: Session, request: Request, reply: Reply, stream: StreamBuffer, supervisor: Supervisor
) -> None:
    """Fill `reply` with all that arrives, also when this raises."""
    worked_on = True
    try:
        level = _send(session, request, reply, stream, supervisor)
    except APIError as error:
        worked_on = error.kind == "timeout"
        raise
    finally:
        stream.fill(reply)
        completion = stream.completion
        if completion and not reply.usage and (worked_on or completion.tokens_seen):
            # A stream that is cut reports no usage, but is billed.
            output = max(completion.tokens_seen, estimate_tokens(reply.reasoning + reply.text))
            reply.estimated_usage = Usage(request.prompt_tokens, output)
        reply.cost = reply.cost or session.cost(reply.usage)
    # Well short of its allowance, a reply was cut by a limit of the server's own.
    written = (reply.usage or reply.estimated_usage or Usage()).completion_tokens
    if reply.ending is Ending.TRUNCATED and request.allowance and written >= 0.9 * request.allowance:
        reply.ending = Ending.OVER_BUDGET
        reply.error = Note("max-cost", tr("The reply was cut to stay within max_cost."), tr("Raise it."))
    if request.endpoint.provider.name == "ollama" and reply.usage:
        endpoint, read = session.endpoint_with_key(), reply.usage.prompt_tokens
        check_prompt_was_read(
            session.transport, endpoint, request.body_at(level), request.prompt_tokens, read
        )


def _send(
    session: Session, request: Request, reply: Reply, stream: StreamBuffer, supervisor: Supervisor
) -> Level:
    """Gives the level that was answered."""
    settings, endpoint, level = session.settings, session.endpoint_with_key(), request.decision.level
    limits = Limits(settings.first_token_timeout, settings.silence_timeout, request.allowance or float("inf"))

    def read(download: Download) -> None:
        started, stream.completion = time.monotonic(), download.completion
        try:
            supervisor.read(download, stream)
        finally:  # Added up, since a try that was empty may still be billed.
            reply.latency = time.monotonic() - started
            reply.usage = total_usage([reply.usage, download.completion.usage])
            reply.cost = total_cost([reply.cost, download.completion.cost])

    while True:
        try:
            session.transport.send(endpoint, request.body_at(level), limits, read)
            return level
        except APIError as error:
            if error.kind == "empty-reply" and reply.usage and request.question.is_validated:
                return level  # A habit of JSON mode, and no outage. It is rejected, and goes a level up.
            if error.kind == "cannot-think" and level != "off":
                level = "off"
                reply.notes.append(Note("no-effort", tr("no effort sent: this model cannot think")))
                continue
            crowding = supervisor.is_crowding(error)
            used = 0 if crowding else reply.retries
            if not error.retry or used >= settings.retries or error.retry_after > _LONGEST_RETRY_AFTER:
                raise
            backoff = min(FIRST_RETRY_SECONDS * 2.0 ** min(used, 16), _LONGEST_BACKOFF)
            seconds = max(backoff * random.uniform(1, 1.25), error.retry_after)
            reply.retries += not crowding
            numbers = {"number": reply.retries, "retries": settings.retries, "seconds": seconds}
            retry = tr("Retry {number} of {retries} in {seconds:.1f} s.", **numbers)
            stream.watch(Retrying(Note(error.kind, session.redact(error.cause), retry)))
            if not supervisor.wait(seconds):
                raise
