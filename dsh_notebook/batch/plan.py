"""Many independent prompts: all are checked, routed and looked up before any is sent."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from ..api.providers import Message
from ..attach.attachments import attachment_notes
from ..chat import pipeline
from ..chat.budget import Budget
from ..chat.reply import Reply
from ..chat.request import Question, Request, content_key
from ..chat.samples import give_back, take_samples
from ..chat.session import Session
from ..errors import InputError
from ..text.language import speaking, tr
from .estimate import BatchPlan, plan_batch
from .results import Replies
from .run import BatchRun, progress_bar
from .throttle import check_workers

MOST_PROMPTS = 1_000_000


@dataclass(frozen=True)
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
    check_workers(workers)
    requests = _requests(session, prompts, template)
    # While a batch is unfinished, the first number under its own name is taken.
    name, replays = content_key(sorted(each.digest for each in requests)), session.replays(template.fresh)
    if replays and take_samples([name], keep=False) != [0]:
        cause = tr("This run has the same batch unfinished, so this could be a retry or a new draw.")
        advice = tr("Finish it with `replies.retry()`, or draw again with another `sample=`.")
        raise InputError("unfinished", cause, advice)
    if session.store:
        requests = _numbered(requests, take_samples)
    # A pandas Series lends its index, so that the results join back onto their frame.
    index = getattr(prompts, "index", None) if hasattr(prompts, "iloc") else None

    def send(session: Session, before: Sequence[Reply]) -> Replies:
        run = BatchRun(session, requests, workers, Budget(session), before)
        run.replies.prompts_index = index
        try:
            with progress_bar(progress) as bar:
                run.run(bar)
        finally:
            if not run.replies.is_finished:
                run.replies.ask_again = retry
                if replays:
                    take_samples([name])
        for notice in run.replies.notices():
            print(notice, file=sys.stderr)
        return run.replies

    def retry(before: Replies, max_cost: float | None) -> Replies:
        with speaking(session.language):
            renewed = session.renewed({} if max_cost is None else {"max_cost": max_cost})
            give_back(name, 0)
            return send(renewed, before)

    return send(session, ())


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
    check_workers(workers)
    requests = _numbered(_requests(session, prompts, template))
    run = BatchRun(session, requests, workers, budget or Budget(session))
    return run.run(progress_bar(False) if bar is None else bar, title)


def dry_run_batch(
    session: Session, prompts: Iterable[str | Job], template: Question, counted: bool = False
) -> BatchPlan:
    """What `run_batch` would do, or with `counted`, `ask_batch`."""
    number = partial(take_samples, keep=False) if counted and session.store else _own_samples
    return plan_batch(
        session, pipeline.look_up(session, _numbered(_requests(session, prompts, template), number))
    )


def stored_replies(session: Session, prompts: Iterable[str | Job], template: Question) -> Replies:
    """What `run_batch` would replay. Nothing is sent or logged, and the other replies are "not-sent"."""
    requests = pipeline.look_up(session, _numbered(_requests(session, prompts, template)))
    return Replies(pipeline.peek(session, each) for each in requests)


def _own_samples(digests: list[str]) -> list[int]:
    counts: defaultdict[str, count[int]] = defaultdict(count)
    return [next(counts[digest]) for digest in digests]


def _numbered(
    requests: list[Request], number: Callable[[list[str]], list[int]] = _own_samples
) -> list[Request]:
    numbers = number([each.digest for each in requests])
    return [replace(each, repeat=n) if n else each for each, n in zip(requests, numbers, strict=True)]


def _requests(session: Session, prompts: Iterable[str | Job], template: Question) -> list[Request]:
    if isinstance(prompts, str | bytes):
        advice = tr("Pass a list of prompts, or use ask.")
        raise InputError("one-string", tr("ask_many got one string."), advice)
    if hasattr(prompts, "columns"):
        advice = tr("Pass the column of prompts, such as df['text'].")
        raise InputError("whole-frame", tr("ask_many got a whole DataFrame."), advice)
    if isinstance(prompts, Mapping) or not isinstance(prompts, Iterable):
        cause = tr("ask_many got a {type}.", type=type(prompts).__name__)
        raise InputError("bad-value", cause, tr("Pass a list of prompts."))
    template, requests = replace(template, notes=attachment_notes(template.attachments)), []
    for position, item in enumerate(prompts):
        if position == MOST_PROMPTS:
            cause = tr("A batch takes at most {most:,} prompts.", most=MOST_PROMPTS)
            raise InputError("too-large", cause, tr("Split them into several calls."))
        job = item if isinstance(item, Job) else Job(item)
        own = {name: value for name, value in vars(job).items() if value is not None or name == "prompt"}
        try:
            question = replace(template, **own)
        except InputError as error:
            cause = tr("Prompt {position} (from 0): {cause}", position=position, cause=error.cause)
            raise InputError(error.kind, cause, tr("Fix or drop it; nothing was sent.")) from None
        requests.append(pipeline.build_request(session, question))
    return requests
