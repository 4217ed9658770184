"""Many independent prompts: all are checked, routed and looked up before any is sent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

from ..api.providers import Message
from ..attach.attachments import attachment_notes
from ..chat.budget import Budget
from ..chat.executions import Execution, current_execution
from ..chat.pipeline import build_request, give_back, look_up_all, route
from ..chat.request import Question, Request
from ..chat.runs import running_shell
from ..chat.session import Session
from ..chat.validation import is_rejected
from ..errors import InputError
from ..text.language import tr
from .estimate import BatchPlan, plan_batch
from .results import Replies, Trial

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


def dry_run_batch(
    session: Session, prompts: Iterable[str | Job], template: Question, execution: Execution | None = None
) -> BatchPlan:
    requests, execution = _prepare(session, prompts, template, execution)
    give_back(requests, execution)
    return plan_batch(session, requests)


def run_batch(
    session: Session,
    prompts: Iterable[str | Job],
    template: Question,
    workers: int | None = None,
    progress: bool = True,
    trial: Trial | None = None,
    budget: Budget | None = None,
    execution: Execution | None = None,
    title: str = "",
) -> Replies:
    """Ask each prompt with the attachments and options of `template`. Several batches may share a budget."""
    from .run import BatchRun  # Its progress bar is slow to import.

    if workers is not None and not (isinstance(workers, Integral) and 1 <= workers <= MOST_WORKERS):
        advice = tr("Give a whole number from 1 to {most}.", most=MOST_WORKERS)
        raise InputError("bad-value", tr("workers is {value!r}.", value=workers), advice)
    requests, execution = _prepare(session, prompts, template, execution)
    # A pandas Series lends its index, so that the results join back onto their frame.
    index = getattr(prompts, "index", None) if hasattr(prompts, "iloc") else None
    # Until every prompt has its reply, the same call must resume and not draw new samples.
    to_resume = requests
    try:
        replies = BatchRun(session, requests, workers, budget or Budget(session), trial).run(
            index, progress, title
        )
        if all(reply.status in ("complete", "truncated") for reply in replies):
            to_resume = []
        else:  # Only a rejected answer, which would replay as rejected, moves on to its next sample.
            to_resume = [
                each for each, reply in zip(requests, replies, strict=True) if not is_rejected(reply)
            ]
        return replies
    finally:
        give_back(to_resume, execution)


def _prepare(
    session: Session, prompts: Iterable[str | Job], template: Question, execution: Execution | None
) -> tuple[list[Request], Execution]:
    template = replace(template, notes=attachment_notes(template.attachments))
    requests = [build_request(session, each, route(session, each)) for each in _questions(prompts, template)]
    execution = execution or (current_execution() if running_shell() else Execution())
    look_up_all(session, requests, execution)
    return requests, execution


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
