"""Running each task at low, high and max, to measure the effort that it needs."""

from collections.abc import Callable
from itertools import product
from typing import Any, Literal, overload

from ...batch.plan import BatchPlan, Job
from ...chat.reply import Reply
from ...client import DeepSeek, default_client
from ...errors import InputError
from ...text.plain import count, one_line
from ..tasks.dataset import LABELS, Task, Tasks
from ..tasks.loading import TaskSource, load_tasks
from .grading import ANSWER_FORMAT, GRADERS, as_number
from .results import Run, Sweep

MAX_REPEATS = 100


@overload
def sweep(tasks: TaskSource, *, dry_run: Literal[False] = False, **options: Any) -> Sweep: ...
@overload
def sweep(tasks: TaskSource, *, dry_run: Literal[True], **options: Any) -> BatchPlan: ...
def sweep(
    tasks: TaskSource,
    *,
    grade: str | Callable[[str, Any], object] = "auto",
    repeats: int = 1,
    client: DeepSeek | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Sweep | BatchPlan:
    """Run each task at each level, grade the replies, and label it with the lowest level that is right.

    grade     "exact", "numeric", "auto" (numeric where the answer is a number), or `f(reply_text, answer)`
    repeats   runs at each level; a level is right when most of them are
    dry_run   send nothing, and return the number of requests and an estimate
    options   those of `ask_many`, such as `workers`, `max_cost` and `model`

    After an interrupt or `max_cost`, the same call resumes from the store. Pass the result to `tune`,
    `fit` or `evaluate`. `.save("sweep.json")` keeps it, and `load_tasks` reads it back.
    """
    if not isinstance(repeats, int) or not 1 <= repeats <= MAX_REPEATS:
        raise InputError(
            "bad-value", f"repeats is {repeats!r}.", f"Give a whole number from 1 to {MAX_REPEATS}."
        )
    if "effort" in options:
        raise InputError("bad-value", "A sweep tries every effort.", "Leave effort= out.")
    client = client or default_client()
    given = load_tasks(tasks)
    if callable(grade):
        grader, chosen = grade, list(given)
    else:
        chosen = _gradable(given, grade)
        grader = GRADERS[grade]
        options["system"] = f"{options.get('system', client.system) or ''}\n\n{ANSWER_FORMAT}".strip()

    # A task's runs stay together, so that a sweep which stops early has whole tasks to show.
    slots = list(product(range(len(chosen)), LABELS, range(repeats)))
    jobs = [Job(_prompt(chosen[task]), effort=level, sample=repeat) for task, level, repeat in slots]
    plan = client.ask_many(jobs, dry_run=True, **options)
    if dry_run:
        return plan
    if left_out := len(given) - len(chosen):
        print(f"Leaving out {count(left_out, 'task')} with no expected answer.")
    sizes = f"{count(len(chosen), 'task')} × {len(LABELS)} levels × {count(repeats, 'run')}"
    print(f"{sizes} = {count(len(jobs), 'request')}. {plan.summary}", flush=True)
    replies = client.ask_many(jobs, **options)

    # A reply that ran out of tokens is a paid, wrong answer. One that failed says nothing about the level.
    done = [pair for pair in zip(slots, replies, strict=True) if pair[1].status in ("complete", "truncated")]
    costs, unit = _costs([reply for _, reply in done])
    runs = []
    for ((task, level, _), reply), cost in zip(done, costs, strict=True):
        right = reply.status == "complete" and bool(grader(reply.text, chosen[task].answer))
        runs.append(Run(task, level, right, cost, reply.text))
    scripted = any(reply.scripted for reply in replies)
    model = replies[0].model
    return Sweep(
        chosen, runs, repeats=repeats, model=model, unit=unit, scripted=scripted, stopped=replies.stopped
    )


def _gradable(tasks: Tasks, grade: str) -> list[Task]:
    if grade not in GRADERS:
        raise InputError("bad-value", f"grade is {grade!r}.", "Use 'auto', 'exact', 'numeric' or a function.")
    chosen = [task for task in tasks if task.answer is not None]
    if not chosen:
        raise InputError(
            "no-answers",
            "No task has an expected answer.",
            "Add an answer column, or pass a function as grade=.",
        )
    for answer in (task.answer or "" for task in chosen if grade == "numeric"):
        if as_number(answer) is None:
            raise InputError(
                "bad-value", f"The answer {one_line(answer, 40)!r} is not a number.", "Use grade='auto'."
            )
    return chosen


def _prompt(task: Task) -> str:
    return f"{task.parent}\n\n{task.text}" if task.parent else task.text


def _costs(replies: list[Reply]) -> tuple[list[float], str]:
    """In money where every reply has a price in one currency, and otherwise in tokens."""
    priced = [reply.cost for reply in replies if reply.cost]
    if len(priced) == len(replies) and len({cost.currency for cost in priced}) == 1:
        return [cost.amount for cost in priced], priced[0].currency
    return [reply.usage.total_tokens if reply.usage else 0 for reply in replies], "tokens"
