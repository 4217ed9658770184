"""Running each task at several levels, to measure the effort that it needs."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Literal, NamedTuple, Unpack, overload

from ...api.usage import OFF_PEAK, Usage
from ...batch.estimate import BatchPlan
from ...batch.plan import Job, dry_run_batch, run_batch
from ...batch.results import Replies
from ...batch.run import progress_bar
from ...chat.budget import Budget
from ...chat.reply import Reply
from ...chat.session import Session
from ...client import DeepSeek, QuestionOptions, build_question, default_client
from ...effort.decision import Level, levels_in_order
from ...errors import NO_NOTE, InputError, Note
from ...text.language import sentences, tr, tr_plural
from ...text.plain import one_line, table
from ...text.redact import Secret
from ..loading import LoadOptions, TaskSource, load_tasks
from ..sweeps import Run, Sweep
from ..tasks.dataset import LABELS, Task, Tasks
from .grading import ANSWER_FORMAT, as_number, final_answer, grader

MAX_REPEATS = 100
# Tasks that some level solves half of the time all fail this trial once in a thousand sweeps.
TRIAL_TASKS = 10

Grade = str | Callable[..., object]


class SweepOptions(QuestionOptions, LoadOptions, total=False):
    workers: int
    progress: bool


class _Slot(NamedTuple):
    task: int
    level: Level
    repeat: int


@overload
def sweep(
    tasks: TaskSource,
    *,
    levels: Sequence[Level] = ...,
    grade: Grade = ...,
    repeats: int = ...,
    client: DeepSeek | None = ...,
    keep_going: bool = ...,
    quiet: bool = ...,
    dry_run: Literal[False] = ...,
    **options: Unpack[SweepOptions],
) -> Sweep: ...
@overload
def sweep(
    tasks: TaskSource,
    *,
    levels: Sequence[Level] = ...,
    grade: Grade = ...,
    repeats: int = ...,
    client: DeepSeek | None = ...,
    keep_going: bool = ...,
    quiet: bool = ...,
    dry_run: Literal[True],
    **options: Unpack[SweepOptions],
) -> BatchPlan: ...
def sweep(
    tasks: TaskSource,
    *,
    levels: Sequence[Level] = LABELS,
    grade: Grade = "auto",
    repeats: int = 1,
    client: DeepSeek | None = None,
    keep_going: bool = False,
    quiet: bool = False,
    dry_run: bool = False,
    **options: Unpack[SweepOptions],
) -> Sweep | BatchPlan:
    """Run each task at each level, and grade the replies. Pass the result to `fit`, `compare` or `tune`.

    levels      two or more of off, low, high and max
    grade       "auto", "exact", "numeric", `f(reply_text, answer)` or `f(reply_text, answer, row)`
    repeats     runs at each level; a level is right when most of them are
    keep_going  go on even when the first ten tasks are all graded wrong, which is usually a grading fault
    quiet       do not print the plan
    dry_run     send nothing, and return the number of requests and an estimate
    options     those of `load_tasks`, and those of `ask_many`, such as `workers`, `max_cost` and `model`

    After an interrupt or `max_cost`, the same call resumes from the store.

    >>> dsh.sweep([("What is 12 + 30?", None, 42)], quiet=True, progress=False)[0].label
    'low'
    """
    if "api_key" in options:  # A verbose traceback, as from a grader that raises, would print it.
        options["api_key"] = Secret.of(options["api_key"])  # type: ignore[typeddict-item]
    levels, is_right = levels_in_order(levels), grader(grade)
    _check(levels, repeats, "effort" in options)
    client = client or default_client()
    asking: dict[str, Any] = dict(options)
    loading = {name: asking.pop(name) for name in LoadOptions.__optional_keys__ if name in asking}
    given = load_tasks(tasks, **loading)
    chosen = list(given) if callable(grade) else _with_answers(given, numeric=grade == "numeric")
    if not callable(grade):
        asking["system"] = f"{asking.get('system', client.system) or ''}\n\n{ANSWER_FORMAT}".strip()

    # A task's runs stay together, so that a sweep which stops early has whole tasks to show.
    slots = [_Slot(*slot) for slot in product(range(len(chosen)), levels, range(repeats))]
    jobs = [Job(chosen[slot.task].prompt, effort=slot.level, sample=slot.repeat) for slot in slots]
    if given.reading and not quiet:
        print(given.reading)
    workers, progress = asking.pop("workers", None), asking.pop("progress", True)
    usual = {"attach": None, "format": "markdown", "check": None, "sample": 0, "fresh": False}
    question: dict[str, Any] = {name: asking.pop(name, value) for name, value in usual.items()}
    session = client.session(asking)
    template = replace(build_question(session, "?", **question), origin="sweep")
    if dry_run or not quiet:
        plan = dry_run_batch(session, jobs, template)
        if dry_run:
            return plan
        _announce(len(chosen), len(given) - len(chosen), len(levels), repeats, plan)

    grades = _Grades(chosen, slots, is_right)
    trial_size = min(TRIAL_TASKS, len(chosen)) * len(levels) * repeats
    budget = Budget(session)
    with progress_bar(progress) as bar:
        bar.total = len(jobs)
        trial = run_batch(session, jobs[:trial_size], template, workers=workers, bar=bar, budget=budget)
        replies = Replies(trial, trial.stopped or (not keep_going and grades.judge_trial(trial)) or NO_NOTE)
        if not replies.stopped:
            rest = run_batch(session, jobs[trial_size:], template, workers=workers, bar=bar, budget=budget)
            replies = Replies([*trial, *rest], rest.stopped)
    for notice in replies.notices():
        print(notice, file=sys.stderr)
    runs, unit = grades.runs(replies, session)
    return Sweep(
        chosen,
        runs,
        levels=levels,
        repeats=repeats,
        model=replies[0].model,
        unit=unit,
        scripted=any(reply.scripted for reply in replies),
        stopped=replies.stopped,
    )


class _Grades:
    """Grades each reply once, since a grader of the user's may be slow or cost money."""

    def __init__(self, tasks: list[Task], slots: list[_Slot], is_right: Callable[[str, Task], bool]) -> None:
        self._tasks, self._slots, self._is_right = tasks, slots, is_right
        self._verdicts: dict[_Slot, bool] = {}

    def _graded(self, replies: Sequence[Reply]) -> list[tuple[_Slot, Reply]]:
        """A reply that ran out of tokens is a paid, wrong answer. A failed one says nothing."""
        pairs = zip(self._slots, replies, strict=False)
        done = [(slot, reply) for slot, reply in pairs if reply.status in ("complete", "truncated")]
        for slot, reply in done:
            if slot not in self._verdicts:
                self._verdicts[slot] = reply.status == "complete" and self._is_right(
                    reply.text, self._tasks[slot.task]
                )
        return done

    def runs(self, replies: Sequence[Reply], session: Session) -> tuple[list[Run], str]:
        done = self._graded(replies)
        costs, unit = _costs([reply for _, reply in done], session)
        runs = []
        for (slot, reply), cost in zip(done, costs, strict=True):
            tokens = reply.usage.completion_tokens if reply.usage else None
            cut = reply.status == "truncated"
            runs.append(Run(slot.task, slot.level, self._verdicts[slot], cost, reply.text, tokens, cut))
        return runs, unit

    def judge_trial(self, replies: Sequence[Reply]) -> Note | None:
        """A reason to stop, if every one of the first replies is wrong."""
        done = self._graded(replies)
        if not done or any(self._verdicts.values()):
            return None
        heading = tr_plural(
            "The first task was graded wrong at every level, so nothing more was sent.",
            "The first {n:,} tasks were graded wrong at every level, so nothing more was sent.",
            len({slot.task for slot, _ in done}),
        )
        whole = [(slot, reply) for slot, reply in done if reply.status == "complete"]
        if not whole:
            return Note("all-wrong", heading, tr("Every reply ran out of tokens. Raise max_tokens."))
        slot, reply = whole[-1]
        task = self._tasks[slot.task]
        rows = [
            [tr("task"), one_line(task.text, 200)],
            [tr("reply at {level}", level=slot.level), _ending(reply.text)],
            [tr("read as"), one_line(final_answer(reply.text), 200)],
            [tr("expected"), one_line(task.answer or "", 200)],
        ]
        advice = tr("Check answer= and grade=. If the tasks are just that hard, pass keep_going=True.")
        return Note("all-wrong", heading, f"{advice}\n{table(rows)}")


def _check(levels: Sequence[Level], repeats: int, has_effort: bool) -> None:
    if len(levels) < 2:
        raise InputError("bad-value", tr("A sweep compares levels."), tr("Give two or more as levels=."))
    if not isinstance(repeats, int) or not 1 <= repeats <= MAX_REPEATS:
        cause = tr("repeats is {value}.", value=repr(repeats))
        raise InputError("bad-value", cause, tr("Give a whole number from 1 to {n}.", n=MAX_REPEATS))
    if has_effort:
        raise InputError(
            "bad-value", tr("A sweep sets the effort itself."), tr("Use levels= in place of effort=.")
        )


def _with_answers(tasks: Tasks, numeric: bool) -> list[Task]:
    chosen = [task for task in tasks if task.answer is not None]
    if not chosen:
        advice = tr("Name the column with answer=, or pass a function as grade=.")
        raise InputError("no-answers", tr("No task has an expected answer."), advice)
    for answer in (task.answer or "" for task in chosen if numeric):
        if as_number(answer) is None:
            cause = tr("The answer {answer} is not a number.", answer=repr(one_line(answer, 40)))
            raise InputError("not-a-number", cause, tr("Use grade='auto'."))
    return chosen


def _announce(tasks: int, left_out: int, levels: int, repeats: int, plan: BatchPlan) -> None:
    if left_out:
        print(
            tr_plural(
                "Leaving out {n:,} task with no expected answer.",
                "Leaving out {n:,} tasks with no expected answer.",
                left_out,
            )
        )
    sizes = (
        tr_plural("{n:,} task", "{n:,} tasks", tasks),
        tr_plural("{n:,} level", "{n:,} levels", levels),
        tr_plural("{n:,} run", "{n:,} runs", repeats),
    )
    total = tr_plural("{n:,} request", "{n:,} requests", tasks * levels * repeats)
    size = tr("{factors} = {total}.", factors=" × ".join(sizes), total=total)
    print(sentences([size, plan.summary]), flush=True)


def _ending(reply: str) -> str:
    """The answer is at the end."""
    return one_line(reply if len(reply) <= 200 else "…" + reply[-199:], 200)


def _costs(replies: list[Reply], session: Session) -> tuple[list[float], str]:
    """The off-peak price with no cache hits, so that no level gains by when it was run, or after which."""
    price, usages = Budget(session).price, (each.usage or each.estimated_usage or Usage() for each in replies)
    return [price.cost(replace(each, cache_hit_tokens=0), OFF_PEAK).amount for each in usages], price.currency
