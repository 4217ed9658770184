"""Many independent prompts: all are checked, routed and looked up before any is sent."""

import copy
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from numbers import Integral
from typing import Any

from ..api.providers import Message
from ..attach.attachments import attachment_notes
from ..chat import pipeline
from ..chat.budget import Budget
from ..chat.reply import Reply
from ..chat.request import Question, Request, content_key
from ..chat.samples import give_back, take_samples
from ..chat.session import Session
from ..chat.store import StoreError
from ..errors import NO_NOTE, DeepSeekError, InputError, Interrupted, Note
from ..text.language import speaking, tr
from .estimate import BatchPlan, plan_batch
from .results import Replies
from .run import BatchRun, progress_bar

MOST_PROMPTS = 1_000_000
MOST_WORKERS = 512


@dataclass(frozen=True, slots=True)
class Job:
    """A prompt with an effort, a sample number, a system prompt or earlier messages of its own."""

    prompt: str
    effort: str | None = None
    sample: int | None = None
    system: str | None = None
    earlier: Sequence[Message] = ()


def ask_batch(
    session: Session, prompts: Iterable[str | Job], template: Question, workers: int | None, progress: bool
) -> Replies:
    """`ask_many`. Its requests are samples of the caller's run."""
    requests = _requests(session, prompts, template, workers)
    # While a batch is unfinished, it holds the first number under its own name.
    name = content_key(sorted(each.digest for each in requests)) if _replays(session, template) else ""
    if name and take_samples([name], keep=False) != [0]:
        cause = tr("This run has the same batch unfinished, so this could be a retry or a new draw.")
        advice = tr("Finish it with `replies.retry()`, or draw again with another `sample=`.")
        raise InputError("unfinished", cause, advice)
    if session.store:
        requests = _numbered(requests, take_samples([each.digest for each in requests]))
    # A pandas Series lends its index, so that the results join back onto their frame.
    index = getattr(prompts, "index", None) if hasattr(prompts, "iloc") else None
    return _Unfinished(session, dict(enumerate(requests)), name, index, workers, progress).send(session)


@dataclass(frozen=True)
class _Unfinished:
    """The requests of an `ask_many` that have no good reply yet, by position."""

    session: Session
    requests: dict[int, Request]
    name: str
    index: Any
    workers: int | None
    progress: bool

    def send(self, session: Session, before: Sequence[Reply] = ()) -> Replies:
        resume = tr("Run the cell or script again, or call `replies.retry()`; nothing is paid for twice.")
        if not self.name:
            resume = tr("With no replay, the same call starts over; `replies.retry()` does not.")
        with progress_bar(self.progress) as bar:
            new, failure = _send(
                session, [*self.requests.values()], self.workers, Budget(session), resume, bar
            )
        merged = dict(enumerate(before)) | dict(zip(self.requests, new, strict=True))
        replies = Replies(merged.values(), new.stopped, new.spent)
        replies.prompts_index = self.index
        if left := {at: each for at, each in self.requests.items() if not replies[at].is_answered}:
            replies.ask_again = replace(self, session=session, requests=left).retry
            if self.name:
                take_samples([self.name])
        for notice in () if failure else replies.notices():
            print(notice, file=sys.stderr)
        return _replies_or_raise(replies, failure)

    def retry(self, replies: Replies, max_cost: float | None) -> Replies:
        settings = copy.copy(self.session.settings)
        with speaking(self.session.language):
            settings.apply({} if max_cost is None else {"max_cost": max_cost})
            if self.name:
                give_back(self.name, 0)
            again = {
                at: replace(each, question=replace(each.question, fresh=each.question.fresh or "failed"))
                for at, each in self.requests.items()
            }
            return replace(self, requests=again).send(self.session.renewed(settings), replies)


def run_batch(
    session: Session,
    prompts: Iterable[str | Job],
    template: Question,
    *,
    workers: int | None = None,
    bar: Any = None,
    budget: Budget | None = None,
    title: str = "",
) -> Replies:
    """A batch that is a run of its own, so the same call replays. Several may share a budget and a bar."""
    requests = _numbered(_requests(session, prompts, template, workers))
    resume = tr("Run the same call again to resume; what is kept is not paid for twice.")
    if not _replays(session, template):
        resume = tr("With no replay, the same call starts over.")
    bar = progress_bar(False) if bar is None else bar
    return _replies_or_raise(
        *_send(session, requests, workers, budget or Budget(session), resume, bar, title)
    )


def dry_run_batch(
    session: Session, prompts: Iterable[str | Job], template: Question, counted: bool = False
) -> BatchPlan:
    """What `run_batch` would do, or with `counted`, `ask_batch`."""
    requests = _requests(session, prompts, template)
    numbers = (
        take_samples([each.digest for each in requests], keep=False) if counted and session.store else None
    )
    return plan_batch(session, _looked_up(session, _numbered(requests, numbers))[0])


def stored_replies(session: Session, prompts: Iterable[str | Job], template: Question) -> Replies:
    """What `run_batch` would replay. Nothing is sent or logged, and the other replies are "not-sent"."""
    requests = _looked_up(session, _numbered(_requests(session, prompts, template)))[0]
    return Replies(pipeline.peek(session, each) for each in requests)


def _send(
    session: Session,
    requests: list[Request],
    workers: int | None,
    budget: Budget,
    resume: str,
    bar: Any,
    title: str = "",
) -> tuple[Replies, BaseException | None]:
    requests, trouble = _looked_up(session, requests)
    return BatchRun(session, requests, workers, budget, resume, trouble).run(bar, title)


def _replies_or_raise(replies: Replies, failure: BaseException | None) -> Replies:
    if isinstance(failure, DeepSeekError | Interrupted):
        failure.reply = replies
    if failure:
        raise failure from None
    return replies


def _replays(session: Session, template: Question) -> bool:
    return bool(session.store) and session.settings.replay and template.fresh is not True


def _numbered(requests: list[Request], numbers: list[int] | None = None) -> list[Request]:
    """With no numbers given, they are a run of their own."""
    counts: defaultdict[str, count[int]] = defaultdict(count)
    numbers = numbers or [next(counts[each.digest]) for each in requests]
    return [replace(each, repeat=n) if n else each for each, n in zip(requests, numbers, strict=True)]


def _looked_up(session: Session, requests: list[Request]) -> tuple[list[Request], Note]:
    try:
        return pipeline.look_up(session, requests), NO_NOTE
    except StoreError as error:
        return requests, error.note


def _requests(
    session: Session, prompts: Iterable[str | Job], template: Question, workers: int | None = None
) -> list[Request]:
    if workers is not None and not (isinstance(workers, Integral) and 1 <= workers <= MOST_WORKERS):
        advice = tr("Give a whole number from 1 to {most}.", most=MOST_WORKERS)
        raise InputError("bad-value", tr("workers is {value!r}.", value=workers), advice)
    questions = _questions(prompts, replace(template, notes=attachment_notes(template.attachments)))
    return [pipeline.build_request(session, each, pipeline.route(session, each)) for each in questions]


def _questions(prompts: Iterable[str | Job], template: Question) -> list[Question]:
    if isinstance(prompts, str | bytes):
        raise InputError(
            "one-string", tr("ask_many got one string."), tr("Pass a list of prompts, or use ask.")
        )
    if hasattr(prompts, "columns"):
        advice = tr("Pass the column of prompts, such as df['text'].")
        raise InputError("whole-frame", tr("ask_many got a whole DataFrame."), advice)
    if isinstance(prompts, Mapping) or not isinstance(prompts, Iterable):
        cause = tr("ask_many got a {type}.", type=type(prompts).__name__)
        raise InputError("bad-value", cause, tr("Pass a list of prompts."))
    questions = []
    for position, item in enumerate(prompts):
        if position == MOST_PROMPTS:
            cause = tr("A batch takes at most {most:,} prompts.", most=MOST_PROMPTS)
            raise InputError("too-large", cause, tr("Split them into several calls."))
        job = item if isinstance(item, Job) else Job(item)
        sample = template.sample if job.sample is None else job.sample
        try:
            questions.append(
                replace(
                    template,
                    prompt=job.prompt,
                    effort=job.effort or "",
                    sample=sample,
                    system=job.system,
                    earlier=job.earlier,
                )
            )
        except InputError as error:
            cause = tr("Prompt {position} (from 0): {cause}", position=position, cause=error.cause)
            raise InputError(error.kind, cause, tr("Fix or drop it; nothing was sent.")) from None
    return questions
