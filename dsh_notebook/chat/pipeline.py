"""The way every request travels. `ask` shows the stages in order; batches and the agent use the same ones."""

import sys
import time
from collections.abc import Sequence
from dataclasses import replace

from ..api.transport import TICK_SECONDS
from ..api.usage import total_cost, total_usage
from ..chinese.stream import ChineseReasoning
from ..effort.decision import LEVELS, Decision, Reason
from ..errors import DeepSeekError, Interrupted, Note
from ..text.language import tr
from ..text.plain import one_line
from ..text.redact import Redactor
from .events import Finished, Retrying, Started, Watcher
from .fetch import ALONE, Supervisor, fetch
from .reply import FIXED, Ending, Reply, Translation, is_stored_reply
from .request import Question, Request
from .samples import give_back, take_samples
from .session import Session
from .store import Call, StoreError
from .stream import StreamBuffer
from .translator import Translator
from .validation import MOST_ATTEMPTS, InvalidAnswer, ask_again, judge

Failure = DeepSeekError | Interrupted
_FIXED_DECISIONS: dict[str, Decision] = {
    level: Decision(level, score, (Reason(FIXED, score),))
    for level, score in zip(LEVELS, (0.0, 0.15, 0.45, 0.8), strict=True)
}


def ask(session: Session, question: Question, watch: Watcher) -> Reply:
    """One question, from the prompt to the reply. `watch` is told of each thing as it happens."""
    request = build_request(session, question)  # It is routed, and the attachments and the steering go in.
    return send(session, next_sample(session, request), watch)


def send(session: Session, request: Request, watch: Watcher) -> Reply:
    """Get the reply to a request that has been looked up, and raise what went wrong."""
    reply, failure = attempt(session, request, watch)  # The store or the API, then Chinese, then the store.
    while again := next_attempt(session, request, reply, failure):
        watch(Retrying(Note(reply.error.kind, reply.error.cause, tr("Asking again."))))
        request = again
        reply, failure = attempt(session, request, watch)
    add_rejected(request, reply)
    # A rejected answer is a sample like any other, so a loop that tries again gets a new one.
    if session.store and not (reply.is_answered or reply.ending is Ending.REJECTED):
        give_back((request.first or request).digest, request.repeat)
    if failure:
        raise failure from None
    return reply


def route(session: Session, question: Question) -> Decision:
    """The router's decision, unless the effort is fixed."""
    if fixed := _FIXED_DECISIONS.get(question.effort or session.settings.effort):
        return fixed
    decision: Decision = session.settings.router.route(
        question.prompt,
        system=session.settings.system if question.system is None else question.system,
        todo=question.todo,
        errors=question.errors,
        previous=question.previous,
        debugging=question.debugging,
    )
    return decision


def build_request(session: Session, question: Question, decision: Decision | None = None) -> Request:
    decision = decision or route(session, question)
    if session.settings.debug:
        reasons = ", ".join(f"{reason.name} {reason.value:+.2f}" for reason in decision.reasons)
        subject = one_line(session.redact(question.todo or question.prompt), 60)
        print(f"[dsh] {decision.level} {decision.score:.2f} ({reasons}): {subject}", file=sys.stderr)
    return Request.of(session, question, decision)


def next_sample(session: Session, request: Request) -> Request:
    """Number the request among this run's repeats of it, and look it up."""
    if session.store and (repeat := take_samples([request.digest])[0]):
        request = replace(request, repeat=repeat)
    return _with_stored(session, request)


def _with_stored(session: Session, request: Request) -> Request:
    try:
        return look_up(session, [request])[0]
    except StoreError as error:
        if error.is_busy:  # The reply may well be in it.
            give_back((request.first or request).digest, request.repeat)
            raise
        return replace(request, notes=(*request.notes, error.note))


def look_up(session: Session, requests: Sequence[Request]) -> list[Request]:
    """The same requests, each with the reply that the store has for it."""
    wanted = [each for each in requests if session.replays(each.question.fresh)]
    if not (wanted and session.store):
        return list(requests)
    entries, found = session.store.find_many(each.key for each in wanted), {}
    for each in wanted:
        if is_stored_reply(stored := entries.get(each.key)):
            found[each] = replace(each, stored=stored)
        elif each.key in entries:
            note = Note("damaged", tr("the stored reply was damaged, so it is not used"))
            found[each] = replace(each, notes=(*each.notes, note))
    # With no key nothing can be asked, so a reply that another router's choice paid for will do.
    for level in reversed(LEVELS) if session.endpoint.needs_key and not session.key else ():
        missing = [each for each in wanted if each.is_routed and each not in found]
        others = {each: replace(each, digest=each.digest_at(level)) for each in missing}
        entries = session.store.find_many(other.key for other in others.values())
        for each, other in others.items():
            if is_stored_reply(stored := entries.get(other.key)):
                note = Note("stored-level", tr("the level that is stored, as there is no key"))
                decision = replace(each.decision, level=level, note=note)
                found[each] = replace(other, stored=stored, decision=decision)
    return [found.get(each, each) for each in requests]


def attempt(
    session: Session, request: Request, watch: Watcher, supervisor: Supervisor = ALONE
) -> tuple[Reply, Failure | None]:
    """Replay the stored reply or ask the server. Gives what arrived, and what went wrong."""
    reply = request.empty_reply()
    reply.server = session.server
    translator = Translator(session, request) if session.settings.translate else None
    stream = StreamBuffer(ChineseReasoning(translator), session.redact, watch)
    failure: Failure | None = None
    whole = False
    try:
        watch(Started(reply))
        if request.stored:
            reply.restore(request.stored)
            stream.take([reply.reasoning], [reply.text] if reply.text else [], last=True)
        else:
            fetch(session, request, reply, stream, supervisor)
        if not reply.error:
            whole = reply.ending is Ending.TRUNCATED or bool(reply.text.strip() or reply.tool_calls)
            whole = whole or request.question.is_validated
            judge(reply, request.question)
    except (KeyboardInterrupt, DeepSeekError) as error:
        failure = mark_failed(reply, error, session.redact)
    try:
        if stream.completion or reply.replayed:
            _keep(session, request, reply, whole, flush=supervisor is ALONE)
        while not failure and stream.chinese.busy and not supervisor.cancelled.is_set():
            stream.chinese.wait(TICK_SECONDS)
            stream.show_reasoning()
    except KeyboardInterrupt:  # The answer is whole and paid for; only its translation is given up.
        failure = failure or Interrupted(tr("What had arrived is kept."))
        failure.reply = reply
    finally:
        stream.chinese.cancel()
    _finish_reasoning(reply, stream, translator)
    reply.seconds = time.monotonic() - stream.started
    watch(Finished(reply))
    return reply, failure


def peek(session: Session, request: Request) -> Reply:
    """What `ask` would replay, with nothing sent, translated or logged."""
    if not request.stored:
        return request.empty_reply(Note("not-sent", tr("Not sent.")))
    reply = request.empty_reply()
    reply.server = session.server
    reply.restore(request.stored)
    try:
        judge(reply, request.question)
    except InvalidAnswer as error:
        if again := next_attempt(session, request, reply, mark_failed(reply, error, session.redact)):
            return peek(session, again)
    return add_rejected(request, reply)


def next_attempt(
    session: Session, request: Request, reply: Reply, failure: BaseException | None
) -> Request | None:
    """What to send after an answer was rejected, if anything."""
    if not isinstance(failure, InvalidAnswer):
        return None
    first, rejected = request.first or request, [*request.rejected, reply]
    if failure.reason and len(rejected) < MOST_ATTEMPTS:
        question = ask_again(request.question, reply, failure)
        decision = replace(route(session, question), note=Note("asked-again", tr("after a rejected answer")))
        again = build_request(session, question, decision)
        return _with_stored(session, replace(again, repeat=first.repeat, first=first, rejected=rejected))
    if first.question.fresh == "failed" and all(each.replayed for each in rejected):
        return first.afresh(True)
    return None


def add_rejected(request: Request, reply: Reply) -> Reply:
    """Count the rejected answers in the last one's tokens and cost."""
    if request.rejected:
        replies = [*request.rejected, reply]
        reply.rejected = list(request.rejected)
        reply.usage = total_usage(each.usage for each in replies)
        reply.cost = total_cost(each.cost for each in replies)
        reply.replayed = all(each.replayed for each in replies)
    return reply


def mark_failed(reply: Reply, error: KeyboardInterrupt | DeepSeekError, redact: Redactor) -> Failure:
    """Record on `reply` why it ended, and give the error to raise, which carries it."""
    failure = error if isinstance(error, DeepSeekError) else Interrupted(tr("What had arrived is kept."))
    if isinstance(failure, DeepSeekError):
        failure.reword(redact(failure.cause))
        reply.ending = Ending.REJECTED if isinstance(failure, InvalidAnswer) else Ending.FAILED
        reply.error = failure.note
    else:
        reply.ending, reply.error = Ending.INTERRUPTED, Note("interrupted", tr("Interrupted."))
    failure.reply = reply
    return failure.with_traceback(None)


def _keep(session: Session, request: Request, reply: Reply, whole: bool, flush: bool) -> None:
    """Log the call. A reply that the server ended in good order is stored, even if cut or rejected."""
    if not session.store:
        return
    usage, question = reply.usage or reply.estimated_usage, request.question
    is_answer = whole and reply.is_answered and not reply.tool_calls
    call = Call.of(
        reply.model,
        usage,
        reply.cost or session.cost(usage),
        prompt=session.logged(reply.prompt),
        todo=question.todo and session.logged(question.todo),
        errors=question.errors,
        level=reply.decision.level,
        score=reply.decision.score,
        status=reply.status,
        replayed=reply.replayed,
        estimated=bool(reply.estimated_usage),
        origin=question.origin,
        reply=reply.id,
        parent=question.parent or ("?" if question.earlier else ""),
        chat=session.settings.chat if question.origin in ("cell", "agent") else "",
        server=session.server,
        served_model=reply.served_model,
        fingerprint=reply.fingerprint,
        attachments=bool(question.attachments),
        tools=bool(question.tools),
        system=session.logged(request.system),
        answer=(reply.text or None) if is_answer else None,
    )
    session.store.add(call, {request.key: reply.as_stored()} if whole and not reply.replayed else {})
    try:
        if flush:
            session.store.flush()
    except StoreError as error:
        if not any(note.kind == error.kind for note in reply.notes):
            reply.notes.append(error.note)


def _finish_reasoning(reply: Reply, stream: StreamBuffer, translator: Translator | None) -> None:
    stream.show_reasoning()
    reply.reasoning_zh = "".join(stream.chinese.poll())
    report = stream.chinese.report
    if report.paragraphs and translator:
        reply.translation = Translation(translator.usage, translator.cost, report.kept, report.stopped)
    elif report.paragraphs:
        reply.notes.append(Note("not-chinese", tr("some reasoning was not in Chinese: -t translates it")))
