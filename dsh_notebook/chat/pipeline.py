"""The way every request travels: the store or the API, then Chinese, then a Reply."""

import threading
import time
from dataclasses import asdict
from datetime import datetime
from typing import Any

from ..api.transport import TICK_SECONDS, Listener
from ..api.usage import Cost, Usage
from ..chinese.stream import ChineseReasoning
from ..errors import APIError, DeepSeekError, Interrupted
from ..text.redact import Redactor
from .arrival import Arrival
from .events import Finished, Retrying, Started, Watcher
from .formats import data_in
from .reply import Reply, Translation
from .request import Request
from .store import Call, StoreError
from .translator import Translator

_RAISE_THE_LIMIT = "Raise it with --max-tokens or max_tokens=, or lower the effort."


def find_stored(request: Request) -> dict[str, Any] | None:
    store = request.session.current_store()
    if not store or request.fresh or not request.session.replay:
        return None
    try:
        return store.find(request.key)
    except StoreError as error:
        _note_once(request.notes, str(error))
        return None


def send(
    request: Request, stored: dict[str, Any] | None, watch: Watcher, cancelled: threading.Event | None = None
) -> Reply:
    """Replay `stored` or ask the server. Whatever is raised carries the partial reply."""
    reply = request.empty_reply()
    translator = Translator(request.session, request.redact) if request.session.translate else None
    arrival = Arrival(ChineseReasoning(translator), request.redact, watch)
    cancelled = cancelled or threading.Event()
    failure: DeepSeekError | Interrupted | None = None
    try:
        watch(Started(reply))
        if stored:
            _replay(stored, reply, arrival)
        else:
            _ask_server(request, reply, arrival, watch, cancelled)
        _judge(reply)
        _keep(request, reply)
        while arrival.chinese.busy and not cancelled.is_set():
            arrival.chinese.wait(TICK_SECONDS)
            arrival.show_reasoning()
    except (KeyboardInterrupt, DeepSeekError) as error:
        failure = mark_failed(reply, error, request.redact)
    finally:
        arrival.chinese.cancel()
    if failure and not stored:
        _collect(request, reply, arrival)
        if arrival.completion:
            _keep(request, reply)
    arrival.show_reasoning()
    _finish_reasoning(reply, arrival, translator)
    reply.seconds = time.monotonic() - arrival.started
    watch(Finished(reply))
    if failure:
        raise failure.with_traceback(None) from None
    return reply


def mark_failed(
    reply: Reply, error: KeyboardInterrupt | DeepSeekError, redact: Redactor
) -> DeepSeekError | Interrupted:
    """Record on `reply` why it ended, and give the error to raise, which carries it."""
    failure: DeepSeekError | Interrupted
    if isinstance(error, DeepSeekError):
        failure, reply.status, reply.error = error, "failed", redact(str(error))
        failure.args = (reply.error,)
    else:
        failure, reply.status, reply.error = Interrupted(), "interrupted", "Interrupted."
    failure.reply = reply
    return failure


def _ask_server(
    request: Request, reply: Reply, arrival: Arrival, watch: Watcher, cancelled: threading.Event
) -> None:
    session = request.session

    def on_retry(error: APIError, attempt: int, wait: float) -> None:
        cause = request.redact(str(error)).rpartition(". ")[0]  # The advice is for when retrying fails.
        reply.retries = attempt
        watch(Retrying(f"{cause}. Retry {attempt} of {session.retries} in {wait:.1f} s.", error.status))

    listener = Listener(arrival.on_tick, on_retry, cancelled)
    completion = session.transport.send(
        session.unlock(request.endpoint), request.body, session.patience(), listener
    )
    _collect(request, reply, arrival)
    reply.status = "truncated" if completion.finish_reason == "length" else "complete"


def _collect(request: Request, reply: Reply, arrival: Arrival) -> None:
    arrival.end()
    reply.text, reply.reasoning = arrival.answer.whole(), arrival.reasoning.whole()
    if completion := arrival.completion:
        reply.usage, reply.scripted, reply.tool_calls = (
            completion.usage,
            completion.scripted,
            completion.tool_calls,
        )
        for call in reply.tool_calls:
            call["function"]["arguments"] = request.redact(call["function"]["arguments"])
    if reply.usage and (price := request.session.price(request.endpoint, reply.model)):
        reply.cost = price.cost(reply.usage, reply.created)


def _judge(reply: Reply) -> None:
    """Name what is missing from a reply that the server ended in good order."""
    answered = reply.text.strip() or reply.tool_calls
    if reply.status == "truncated":
        cause = (
            "The reply was cut at max_tokens"
            if answered
            else "The reasoning used up max_tokens before any answer"
        )
        reply.error = f"{cause}. {_RAISE_THE_LIMIT}"
        if reply.format == "json":
            raise APIError("bad-value", reply.error)
    elif not answered:
        raise APIError("bad-value", "The model ended without an answer.", "Run it again.")
    elif reply.format == "json" and not reply.tool_calls:
        reply.data = data_in(reply.text)


def _replay(stored: dict[str, Any], reply: Reply, arrival: Arrival) -> None:
    reply.text, reply.reasoning, reply.tool_calls = stored["text"], stored["reasoning"], stored["tool_calls"]
    reply.usage = stored["usage"] and Usage(**stored["usage"])
    reply.cost = stored["cost"] and Cost(**stored["cost"])
    reply.created, reply.scripted = datetime.fromisoformat(stored["created"]), stored["scripted"]
    reply.status, reply.replayed = "complete", True
    arrival.take([reply.reasoning], [reply.text] if reply.text else [], last=True)


def _as_stored(reply: Reply) -> dict[str, Any]:
    return {
        "text": reply.text,
        "reasoning": reply.reasoning,
        "tool_calls": reply.tool_calls,
        "usage": reply.usage and asdict(reply.usage),
        "cost": reply.cost and asdict(reply.cost),
        "created": reply.created.isoformat(),
        "scripted": reply.scripted,
    }


def _keep(request: Request, reply: Reply) -> None:
    """Log the call, and store the reply if it may be replayed."""
    store = request.session.current_store()
    if not store or request.logged or (reply.scripted and not request.session.demo):
        return
    request.logged = True
    call = Call.of(
        reply.model,
        reply.usage,
        reply.cost,
        prompt=reply.prompt,
        todo=request.todo,
        errors=request.errors,
        level=reply.decision.level,
        score=reply.decision.score,
        status=reply.status,
        replayed=reply.replayed,
    )
    replayable = reply.status == "complete" and not reply.replayed
    try:
        store.record(call, {request.key: _as_stored(reply)} if replayable else {})
    except StoreError as error:
        _note_once(reply.notes, str(error))


def _finish_reasoning(reply: Reply, arrival: Arrival, translator: Translator | None) -> None:
    reply.reasoning_zh = "".join(arrival.chinese.poll())
    report = arrival.chinese.report
    if not report.paragraphs:
        return
    if translator:
        reply.translation = Translation(translator.usage, translator.cost, report.kept, report.stopped)
    else:
        reply.notes.append("some reasoning was not in Chinese: -t translates it")


def _note_once(notes: list[str], note: str) -> None:
    if note not in notes:
        notes.append(note)
