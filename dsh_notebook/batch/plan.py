"""Many independent prompts: checked and routed first, then sent by a pool of workers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ..attach.attachments import attachments_from
from ..chat.budget import Budget
from ..chat.executions import Execution, running_cells
from ..chat.pipeline import find_stored
from ..chat.request import Request, build_request, check_prompt, decide, user_message
from ..chat.session import DeepSeekSession
from ..effort.decision import LEVELS
from ..errors import InputError
from ..text.plain import count
from .results import Replies
from .run import BatchRun

MOST_PROMPTS = 1_000_000
MOST_WORKERS = 512


@dataclass(frozen=True)
class Job:
    """A prompt with an effort or a sample number of its own."""

    prompt: str
    effort: str | None = None
    sample: int | None = None


@dataclass(frozen=True, repr=False)
class BatchPlan:
    """What a dry run found. `estimate` is in the client's currency, or in tokens for an unpriced model."""

    requests: list[Request]
    stored: int
    estimate: float
    summary: str

    @property
    def levels(self) -> dict[str, int]:
        counts = Counter(request.decision.level for request in self.requests)
        return {level: counts[level] for level in LEVELS if counts[level]}

    def __repr__(self) -> str:
        levels = ", ".join(f"{number:,} {level}" for level, number in self.levels.items())
        return f"Dry run, nothing sent. {count(len(self.requests), 'prompt')}: {levels}. {self.summary}"


def ask_many(
    session: DeepSeekSession,
    prompts: Iterable[str | Job],
    workers: int,
    dry_run: bool,
    progress: bool,
    **details: Any,
) -> Replies | BatchPlan:
    if not isinstance(workers, Integral) or not 1 <= workers <= MOST_WORKERS:
        raise InputError(
            "bad-value", f"workers is {workers!r}.", f"Give a whole number from 1 to {MOST_WORKERS}."
        )
    requests = _requests(session, _jobs(prompts), **details)
    cells = running_cells()
    execution = cells.current if cells else Execution()
    for request in requests:
        request.repeat = execution.take_number(request.digest)
    unanswered = requests
    try:
        if dry_run:
            return _plan(session, requests)
        # A pandas Series lends its index, so that the results join back onto their frame.
        index = getattr(prompts, "index", None) if hasattr(prompts, "iloc") else None
        replies = BatchRun(session, requests, workers).run(index, progress)
        if not replies.stopped:
            unanswered = [
                each for each, reply in zip(requests, replies, strict=True) if reply.status == "failed"
            ]
        return replies
    finally:
        for request in reversed(unanswered):  # After a stop, the same call must resume, not draw new samples.
            execution.give_back(request.digest, request.repeat)


def _jobs(prompts: Iterable[str | Job]) -> list[Job]:
    if isinstance(prompts, str | bytes):
        raise InputError("bad-value", "ask_many got one string.", "Pass a list of prompts, or use ask.")
    if hasattr(prompts, "columns"):
        raise InputError(
            "bad-value", "ask_many got a whole DataFrame.", "Pass the column of prompts, such as df['text']."
        )
    if isinstance(prompts, Mapping) or not isinstance(prompts, Iterable):
        raise InputError("bad-value", f"ask_many got a {type(prompts).__name__}.", "Pass a list of prompts.")
    jobs = []
    for position, item in enumerate(prompts):
        if position == MOST_PROMPTS:
            raise InputError(
                "too-large",
                f"ask_many takes at most {MOST_PROMPTS:,} prompts.",
                "Split them into several calls.",
            )
        job = item if isinstance(item, Job) else Job(item)
        try:
            check_prompt(job.prompt)
        except InputError as error:
            cause = str(error).partition(". ")[0]
            raise InputError(
                "bad-value", f"Prompt {position} (from 0): {cause}.", "Fix or drop it; nothing was sent."
            ) from None
        jobs.append(job)
    return jobs


def _requests(
    session: DeepSeekSession, jobs: list[Job], attach: Any, sample: int, **details: Any
) -> list[Request]:
    redact = session.redactor()
    attachments = attachments_from(attach, redact)
    sessions = {
        effort: session.using({"effort": effort or session.effort}) for effort in {j.effort for j in jobs}
    }
    return [
        build_request(
            sessions[job.effort],
            [user_message(session, job.prompt, attachments)],
            decide(sessions[job.effort], job.prompt),
            redact=redact,
            prompt=job.prompt,
            sample=sample if job.sample is None else job.sample,
            **details,
        )
        for job in jobs
    ]


def _plan(session: DeepSeekSession, requests: list[Request]) -> BatchPlan:
    budget = Budget(session)
    to_send = [request for request in requests if not find_stored(request)]
    stored, estimate = len(requests) - len(to_send), sum(map(budget.estimate, to_send))
    summary = (
        f"{stored:,} would be replayed and {len(to_send):,} sent, for roughly {budget.show(estimate)} "
        f"(max_cost is {budget.show(budget.limit)})."
    )
    return BatchPlan(requests, stored, estimate, summary)
