"""Many independent prompts: checked and routed first, then sent by a pool of workers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral

from ..chat.budget import Budget
from ..chat.executions import Execution, running_cells
from ..chat.pipeline import build_request, look_up, route
from ..chat.request import Question, Request
from ..chat.session import Session
from ..effort.decision import LEVELS
from ..errors import InputError
from ..text.plain import count
from .results import Replies, Trial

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


def run_batch(
    session: Session,
    prompts: Iterable[str | Job],
    template: Question,
    workers: int,
    dry_run: bool,
    progress: bool,
    trial: Trial | None = None,
) -> Replies | BatchPlan:
    """Ask each prompt with the attachments and options of `template`."""
    from .run import BatchRun  # Its progress bar is slow to import.

    if not isinstance(workers, Integral) or not 1 <= workers <= MOST_WORKERS:
        cause = f"workers is {workers!r}."
        raise InputError("bad-value", cause, f"Give a whole number from 1 to {MOST_WORKERS}.")
    requests = [build_request(session, each, route(session, each)) for each in _questions(prompts, template)]
    cells = running_cells()
    execution = cells.current if cells else Execution()
    for request in requests:
        look_up(session, request, execution)
    unanswered = requests
    try:
        if dry_run:
            return _plan(session, requests)
        # A pandas Series lends its index, so that the results join back onto their frame.
        index = getattr(prompts, "index", None) if hasattr(prompts, "iloc") else None
        replies = BatchRun(session, requests, workers).run(index, progress, trial)
        if not replies.stopped:
            unanswered = [
                each for each, reply in zip(requests, replies, strict=True) if reply.status == "failed"
            ]
        return replies
    finally:
        for request in reversed(unanswered):  # After a stop, the same call must resume, not draw new samples.
            execution.give_back(request.digest, request.repeat)


def _questions(prompts: Iterable[str | Job], template: Question) -> list[Question]:
    if isinstance(prompts, str | bytes):
        raise InputError("bad-value", "ask_many got one string.", "Pass a list of prompts, or use ask.")
    if hasattr(prompts, "columns"):
        cause = "ask_many got a whole DataFrame."
        raise InputError("bad-value", cause, "Pass the column of prompts, such as df['text'].")
    if isinstance(prompts, Mapping) or not isinstance(prompts, Iterable):
        raise InputError("bad-value", f"ask_many got a {type(prompts).__name__}.", "Pass a list of prompts.")
    questions = []
    for position, item in enumerate(prompts):
        if position == MOST_PROMPTS:
            cause = f"ask_many takes at most {MOST_PROMPTS:,} prompts."
            raise InputError("too-large", cause, "Split them into several calls.")
        job = item if isinstance(item, Job) else Job(item)
        sample = template.sample if job.sample is None else job.sample
        try:
            questions.append(replace(template, prompt=job.prompt, effort=job.effort or "", sample=sample))
        except InputError as error:
            cause = f"Prompt {position} (from 0): {error.cause}"
            raise InputError(error.kind, cause, "Fix or drop it; nothing was sent.") from None
    return questions


def _plan(session: Session, requests: list[Request]) -> BatchPlan:
    budget = Budget(session)
    to_send = [request for request in requests if not request.stored]
    stored, estimate = len(requests) - len(to_send), sum(map(budget.estimate, to_send))
    summary = (
        f"{stored:,} would be replayed and {len(to_send):,} sent, for roughly {budget.show(estimate)} "
        f"(max_cost is {budget.show(budget.limit)})."
    )
    return BatchPlan(requests, stored, estimate, summary)
