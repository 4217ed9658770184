"""Getting a reply from the server: retries, and what to make of a reply that was cut."""

import threading
import time
from typing import Protocol

from ..api.ollama import check_prompt_was_read
from ..api.transport import TICK_SECONDS, Download, Limits, Payload, retry_delay
from ..api.usage import Usage
from ..effort.decision import Level
from ..errors import APIError, Note
from ..text.language import tr
from ..text.plain import estimate_tokens
from .events import Retrying
from .reply import Reply
from .request import Request
from .session import Session
from .stream import StreamBuffer


class Supervisor(Protocol):
    """A batch. It watches deadlines, retries and saves for many requests at once."""

    cancelled: threading.Event

    def read(self, download: Download) -> None: ...


def fetch(
    session: Session, request: Request, reply: Reply, stream: StreamBuffer, supervisor: Supervisor | None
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
    if reply.finish_reason == "length" and request.allowance and _used_up(reply, request.allowance):
        reply.error = Note("max-cost", tr("The reply was cut to stay within max_cost."), tr("Raise it."))
    if request.endpoint.provider.name == "ollama" and reply.usage:
        endpoint, read = session.endpoint_with_key(), reply.usage.prompt_tokens
        check_prompt_was_read(
            session.transport, endpoint, request.body_at(level), request.prompt_tokens, read
        )


def _send(
    session: Session, request: Request, reply: Reply, stream: StreamBuffer, supervisor: Supervisor | None
) -> Level:
    """Gives the level that was answered."""
    settings, endpoint, level = session.settings, session.endpoint_with_key(), request.decision.level
    limits = Limits(settings.first_token_timeout, settings.silence_timeout, request.allowance or float("inf"))

    def read(download: Download) -> None:
        stream.completion = download.completion
        if supervisor:
            supervisor.read(download)
        else:
            download.follow(stream.on_tick)

    while True:
        try:
            session.transport.send(endpoint, Payload.of(request.body_at(level), endpoint), limits, read)
            return level
        except APIError as error:
            was_billed = stream.completion and stream.completion.usage
            if error.kind == "empty-reply" and was_billed and request.question.is_validated:
                return level  # A habit of JSON mode, and no outage. It is rejected, and goes a level up.
            if error.kind == "cannot-think" and level != "off":
                level = "off"
                reply.notes.append(Note("no-effort", tr("no effort sent: this model cannot think")))
                continue
            if supervisor or (wait := retry_delay(error, reply.retries, settings.retries)) is None:
                raise
            numbers = {"number": reply.retries + 1, "retries": settings.retries, "seconds": wait}
            retry = tr("Retry {number} of {retries} in {seconds:.1f} s.", **numbers)
            reply.retries += 1
            stream.watch(Retrying(Note(error.kind, session.redact(error.cause), retry)))
        until = time.monotonic() + wait
        while (left := until - time.monotonic()) > 0:  # In short naps, which Windows can interrupt.
            time.sleep(min(left, TICK_SECONDS))


def _used_up(reply: Reply, allowance: int) -> bool:
    """False if the server stopped at a lower limit of its own."""
    usage = reply.usage or reply.estimated_usage
    return usage is None or usage.completion_tokens >= allowance * 0.9
