"""The way every request travels. `ask` shows the stages in order; batches and the agent use the same ones."""

import sys
import threading
import time
from collections.abc import Callable
from itertools import count

from ..api.providers import assistant_message
from ..api.transport import TICK_SECONDS, Timeouts, retry_delay
from ..chinese.stream import ChineseReasoning
from ..effort.decision import Decision, Level, Reason
from ..errors import APIError, DeepSeekError, Interrupted, Note
from ..text.plain import one_line
from ..text.redact import Redactor
from .events import Finished, Retrying, Started, Watcher
from .executions import Execution, current_execution
from .reply import FIXED, Reply, Translation
from .request import Question, Request
from .session import Session
from .store import Call, StoreError
from .stream import StreamBuffer
from .translator import Translator

_NOMINAL_SCORES: dict[Level, float] = {"off": 0.0, "low": 0.15, "high": 0.45, "max": 0.8}


def ask(session: Session, question: Question, watch: Watcher) -> Reply:
    """One question, from the prompt to the reply. `watch` is told of each thing as it happens."""
    turn, question = session.conversations.join(question, session.settings)
    decision = route(session, question)
    request = build_request(session, question, decision)  # The attachments and the steering go in here.
    look_up(session, request, current_execution())
    reply = send(session, request, watch)  # The stored reply or the API, then Chinese, then the store.
    if reply.text.strip():
        messages = [*question.messages, assistant_message(reply.text, reply.reasoning)]
        session.conversations.finish(turn, messages, reply)
    return reply


def dry_run(session: Session, question: Question) -> Request:
    question = session.conversations.join(question, session.settings, dry_run=True)[1]
    return build_request(session, question, route(session, question))


def route(session: Session, question: Question) -> Decision:
    """The router's decision, unless the effort is fixed."""
    for level, score in _NOMINAL_SCORES.items():
        if level == (question.effort or session.settings.effort):
            return Decision(level, score, (Reason(FIXED, score),))
    decision: Decision = session.settings.router.route(
        question.prompt,
        todo=question.todo,
        errors=question.errors,
        previous=question.previous,
        debugging=question.debugging,
    )
    return decision


def build_request(session: Session, question: Question, decision: Decision) -> Request:
    if session.settings.debug:
        reasons = ", ".join(f"{reason.name} {reason.value:+.2f}" for reason in decision.reasons)
        subject = one_line(session.redact(question.todo or question.prompt), 60)
        print(f"[dsh] {decision.level} {decision.score:.2f} ({reasons}): {subject}", file=sys.stderr)
    return Request(session.settings, session.endpoint, question, decision, session.redact)


def look_up(session: Session, request: Request, execution: Execution) -> None:
    """Number the request among this run's repeats of it, and find its stored reply."""
    request.repeat = execution.take_number(request.digest)
    if session.store and session.settings.replay and not request.question.fresh:
        try:
            request.stored = session.store.find(request.key)
        except StoreError as error:
            request.notes.append(error.note)


def send(
    session: Session, request: Request, watch: Watcher, cancelled: threading.Event | None = None
) -> Reply:
    """Replay the stored reply or ask the server. Whatever is raised carries the partial reply."""
    reply = request.empty_reply()
    translator = Translator(session) if session.settings.translate else None
    stream = StreamBuffer(ChineseReasoning(translator), session.redact, watch)
    cancelled = cancelled or threading.Event()
    failure: DeepSeekError | Interrupted | None = None

    def pause(seconds: float) -> None:
        if cancelled.wait(seconds):
            raise Interrupted

    try:
        watch(Started(reply))
        try:
            if request.stored:
                reply.restore(request.stored)
                stream.take([reply.reasoning], [reply.text] if reply.text else [], last=True)
            else:
                _ask_server(session, request, reply, stream, pause)
            _judge(reply)
        except (KeyboardInterrupt, DeepSeekError) as error:
            failure = mark_failed(reply, error, session.redact)
        if stream.completion or reply.replayed:
            _keep(session, request, reply)
        while not failure and stream.chinese.busy and not cancelled.is_set():
            stream.chinese.wait(TICK_SECONDS)
            stream.show_reasoning()
    except KeyboardInterrupt as error:
        failure = mark_failed(reply, error, session.redact)
    finally:
        stream.chinese.cancel()
    _finish_reasoning(reply, stream, translator)
    reply.seconds = time.monotonic() - stream.started
    watch(Finished(reply))
    if failure:
        current_execution().give_back(request.digest, request.repeat)
        raise failure.with_traceback(None) from None
    return reply


def mark_failed(
    reply: Reply, error: KeyboardInterrupt | DeepSeekError, redact: Redactor
) -> DeepSeekError | Interrupted:
    """Record on `reply` why it ended, and give the error to raise, which carries it."""
    failure = error if isinstance(error, DeepSeekError) else Interrupted()
    if isinstance(failure, DeepSeekError):
        failure.reword(redact(failure.cause))
        reply.status, reply.error = "failed", failure.note
    else:
        reply.status, reply.error = "interrupted", Note("interrupted", "Interrupted.")
    failure.reply = reply
    return failure


def _ask_server(
    session: Session, request: Request, reply: Reply, stream: StreamBuffer, pause: Callable[[float], None]
) -> None:
    settings, endpoint = session.settings, session.with_key(request.endpoint)
    timeouts = Timeouts(settings.first_token_timeout, settings.silence_timeout)
    try:
        for reply.retries in count():
            try:
                session.transport.send(
                    endpoint, request.body, timeouts, lambda each: stream.read(each, pause)
                )
                return
            except APIError as error:
                if (wait := retry_delay(error, reply.retries, settings.retries)) is None:
                    raise
                retry = f"Retry {reply.retries + 1} of {settings.retries} in {wait:.1f} s."
                stream.watch(Retrying(Note(error.kind, session.redact(error.cause), retry)))
                pause(wait)
    finally:
        stream.fill(reply)
        if reply.usage and session.price:
            reply.cost = session.price.cost(reply.usage, reply.created)


def _judge(reply: Reply) -> None:
    """Name what is missing from a reply that the server ended in good order."""
    answered = reply.text.strip() or reply.tool_calls
    if reply.status == "truncated":
        cause = (
            "The reply was cut at max_tokens."
            if answered
            else "The reasoning used up max_tokens before any answer."
        )
        error = APIError(
            "max-tokens", cause, "Raise it with --max-tokens or max_tokens=, or lower the effort."
        )
        reply.error = error.note
        if reply.format.is_data:
            raise error
    elif not answered:
        raise APIError("no-answer", "The model ended without an answer.", "Run it again.")
    elif not reply.tool_calls:
        reply.data = reply.format.parse(reply.text)


def _keep(session: Session, request: Request, reply: Reply) -> None:
    """Log the call, and store the reply if it may be replayed."""
    if not session.store:
        return
    call, stored = Call.of_reply(reply, request.question.todo, request.question.errors), reply.as_stored()
    replayable = reply.status == "complete" and not reply.replayed
    try:
        session.store.record(call, {request.key: stored} if replayable else {})
    except StoreError as error:
        if error.note not in reply.notes:
            reply.notes.append(error.note)


def _finish_reasoning(reply: Reply, stream: StreamBuffer, translator: Translator | None) -> None:
    stream.show_reasoning()
    reply.reasoning_zh = "".join(stream.chinese.poll())
    report = stream.chinese.report
    if report.paragraphs and translator:
        reply.translation = Translation(translator.usage, translator.cost, report.kept, report.stopped)
    elif report.paragraphs:
        reply.notes.append(Note("not-chinese", "some reasoning was not in Chinese:", "-t translates it"))
