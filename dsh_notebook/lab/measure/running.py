"""Running each task at several levels, to measure the effort that it needs."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product, starmap
from typing import Any, Literal, NamedTuple, Unpack, overload

from ...api.providers import assistant_message
from ...api.usage import OFF_PEAK, Usage
from ...batch.estimate import BatchPlan
from ...batch.plan import Job, dry_run_batch, run_batch, stored_replies
from ...batch.results import Replies
from ...batch.run import progress_bar
from ...chat.budget import Budget
from ...chat.reply import Reply
from ...chat.request import Question
from ...chat.session import Session
from ...client import DeepSeek, QuestionOptions, build_question, default_client
from ...display.report import Report
from ...effort.decision import Level, levels_in_order
from ...errors import NO_NOTE, InputError, Note
from ...text.language import sentences, tr, tr_plural
from ...text.plain import one_line, table
from ...text.redact import Secret
from ..answers.extraction import final_answer
from ..loading import LoadOptions, TaskSource, load_tasks
from ..sweeps import Run, Sweep
from ..tasks.dataset import LABELS, Task, Tasks
from ..tradeoff import TIE
from .grading import ANSWER_FORMAT, as_number, grader
from .judging import Judge

MAX_REPEATS = 100
# Tasks that some level solves half of the time all fail this trial once in a thousand sweeps.
TRIAL_TASKS = 10
_ASKING = {"attach": None, "format": "markdown", "check": None, "sample": 0, "fresh": False}
# In the judge's price, this stands in for an answer that has not been given yet.
_USUAL_ANSWER = "word " * 200
_ADDED_UP = ("requests", "stored", "estimate", "off_peak", "peak")

Grade = str | Callable[..., object]


class SweepOptions(QuestionOptions, LoadOptions, total=False):
    levels: Sequence[Level]
    grade: Grade
    judge: DeepSeek | str | None
    criteria: str
    repeats: int
    client: DeepSeek | None
    keep_going: bool
    quiet: bool
    workers: int
    progress: bool


class _Slot(NamedTuple):
    task: int
    level: Level
    repeat: int


@overload
def sweep(tasks: TaskSource, *, dry_run: Literal[False] = ..., **options: Unpack[SweepOptions]) -> Sweep: ...
@overload
def sweep(tasks: TaskSource, *, dry_run: Literal[True], **options: Unpack[SweepOptions]) -> BatchPlan: ...
def sweep(
    tasks: TaskSource,
    *,
    levels: Sequence[Level] = LABELS,
    grade: Grade = "auto",
    judge: DeepSeek | str | None = None,
    criteria: str = "",
    repeats: int = 1,
    client: DeepSeek | None = None,
    keep_going: bool = False,
    quiet: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> Sweep | BatchPlan:
    """Run each task at each level, and grade the replies. Pass the result to `fit`, `compare` or `tune`.

    levels      two or more of off, low, high and max
    grade       "auto", "exact" or "numeric"; "judge", which needs no answers; or `f(reply_text, answer)` or
                `f(reply_text, answer, row)`, which returns True, False or a number from 0 to 1
    judge       the judge's model, or a client of another provider. `criteria` adds to what it is told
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
        options["api_key"] = Secret.of(options["api_key"])
    settings: dict[str, Any] = dict(options)
    loading = {name: settings.pop(name) for name in LoadOptions.__optional_keys__ if name in settings}
    asking = [settings.pop(name, usual) for name, usual in _ASKING.items()]
    workers, progress = settings.pop("workers", None), settings.pop("progress", True)
    client = client or default_client()
    with client.calling(dict(settings), criteria) as session:
        levels, judged = levels_in_order(levels), grade == "judge"
        _check(levels, repeats, "effort" in settings, judged, bool(judge or criteria))
        template = replace(build_question(session, "?", *asking), origin="sweep")
        grading = Judge(judge, criteria, client, settings, session, template) if judged else grader(grade)
        given, keyed = load_tasks(tasks, **loading), not (judged or callable(grade))
        chosen = _with_answers(given, numeric=grade == "numeric") if keyed else list(given)
        if system := session.settings.system:  # The router will read it too.
            chosen = [task if task.system else replace(task, system=system) for task in chosen]
        work = _Sweeping(session, template, chosen, levels, repeats, grading, keyed)
        plan = work.plan()
        if not quiet:
            left_out = len(given) - len(chosen)
            price = "" if dry_run else sentences([work.size(), plan.summary])
            unkeyed = tr("Tasks left out for having no expected answer: {n:,}.", n=left_out)
            Report(given.reading, unkeyed if left_out else "", price).show()
        if dry_run:
            return plan
        with progress_bar(progress) as bar:
            bar.total = len(plan.requests)
            return work.run(0 if keep_going else TRIAL_TASKS, workers=workers, bar=bar)


@dataclass
class _Sweeping:
    """The requests of one sweep. A task's runs stay together, so that an early stop leaves whole tasks."""

    session: Session
    template: Question
    tasks: list[Task]
    levels: Sequence[Level]
    repeats: int
    grading: Judge | Callable[[str, Task], float]
    keyed: bool

    def __post_init__(self) -> None:
        self._judge = self.grading if isinstance(self.grading, Judge) else None
        self._budget, self._replies, self._for_judging = Budget(self.session), Replies(), 0.0
        self._slots = list(starmap(_Slot, product(range(len(self.tasks)), self.levels, range(self.repeats))))

    def _jobs(self, slots: list[_Slot]) -> Iterator[Job]:
        for position, level, repeat in slots:
            task = self.tasks[position]
            system = f"{task.system}\n\n{ANSWER_FORMAT}".strip() if self.keyed else task.system
            earlier = [
                assistant_message(text, "") if role == "assistant" else {"role": role, "content": text}
                for role, text in task.earlier
            ]
            yield Job(task.prompt, level, repeat, system, earlier)

    def size(self) -> str:
        sizes = (
            tr_plural("{n:,} task", "{n:,} tasks", len(self.tasks)),
            tr_plural("{n:,} level", "{n:,} levels", len(self.levels)),
            tr_plural("{n:,} run", "{n:,} runs", self.repeats),
        )
        total = tr_plural("{n:,} request", "{n:,} requests", len(self._slots))
        return tr("{factors} = {total}.", factors=" × ".join(sizes), total=total)

    def plan(self) -> BatchPlan:
        jobs, judge = list(self._jobs(self._slots)), self._judge
        plan = dry_run_batch(self.session, jobs, self.template)
        if not judge:
            return plan
        stored = zip(self._slots, stored_replies(self.session, jobs, self.template), strict=True)
        runs = [
            self._run(slot, reply) if reply.is_answered else Run(*slot[:2], 0, 0, f"{slot} {_USUAL_ANSWER}")
            for slot, reply in stored
        ]
        judging = dry_run_batch(judge.session, judge.jobs(self.tasks, runs), judge.template)
        self._for_judging = judging.estimate
        totals = {name: getattr(plan, name) + getattr(judging, name) for name in _ADDED_UP}
        added = tr(
            "The judge adds up to {n:,} requests, for roughly {cost}. In all, that is {total} at this hour.",
            n=len(judging.requests) - judging.stored,
            cost=self._budget.show(judging.estimate),
            total=self._budget.show(totals["estimate"]),
        )
        return replace(plan, **totals, summary=sentences([plan.summary, added]))

    def run(self, trial_tasks: int, **sending: Any) -> Sweep:
        """The trial's tasks go first and alone, so that a fault in the grading costs little.

        They are from all over, since neighbours are often alike, and are refused together.
        """
        trial = {n * len(self.tasks) // trial_tasks for n in range(trial_tasks)} or range(len(self.tasks))
        runs, stopped = self._measure([slot for slot in self._slots if slot.task in trial], sending)
        if others := [slot for slot in self._slots if slot.task not in trial]:
            stopped = stopped or self._fault(runs)
            if not stopped:
                rest, stopped = self._measure(others, sending)
                runs = sorted(runs + rest, key=lambda run: run.task)
        if not stopped:  # Equal answers needed no judge.
            sending["bar"].total = sending["bar"].n
        for notice in Replies(self._replies, stopped).notices():
            print(notice, file=sys.stderr)
        return Sweep(
            self.tasks,
            runs,
            levels=self.levels,
            repeats=self.repeats,
            model=self.session.settings.model,
            unit=self._budget.price.currency,
            scripted=any(reply.scripted for reply in self._replies),
            stopped=stopped,
            judge=self._judge.session.settings.model if self._judge else "",
        )

    def _measure(self, slots: list[_Slot], sending: dict[str, Any]) -> tuple[list[Run], Note]:
        budget, judge = self._budget, self._judge
        # Answers are of no use unjudged, so they leave the judge its share of max_cost.
        budget.held_back = min(self._for_judging, (budget.limit - budget.spent) / 2)
        replies = run_batch(self.session, self._jobs(slots), self.template, budget=budget, **sending)
        self._replies += replies
        # A reply that ran out of tokens is a paid, wrong answer. A failed one says nothing.
        answers = dict(zip(slots, replies, strict=True))
        runs = [self._run(slot, reply) for slot, reply in answers.items() if reply.is_answered]
        if not judge:
            return runs, replies.stopped
        unfinished = {slot.task for slot, reply in answers.items() if not reply.is_answered}
        runs = [run for run in runs if run.task not in unfinished]
        judge.budget.limit, judge.budget.spent = budget.limit, budget.spent
        jobs = judge.jobs(self.tasks, runs)
        verdicts = run_batch(judge.session, jobs, judge.template, budget=judge.budget, **sending)
        self._replies += verdicts
        budget.spent = judge.budget.spent
        return judge.scored(self.tasks, runs, verdicts), replies.stopped or verdicts.stopped

    def _run(self, slot: _Slot, reply: Reply) -> Run:
        cut, usage = reply.status == "truncated", reply.usage or reply.estimated_usage or Usage()
        # Off-peak and with no cache hits, so that no level gains by when it was run, or after which.
        cost = self._budget.price.cost(Usage(usage.prompt_tokens, usage.completion_tokens), OFF_PEAK).amount
        run = Run(slot.task, slot.level, TIE, cost, reply.text, usage.completion_tokens, cut, reply.latency)
        if isinstance(self.grading, Judge):
            return replace(run, reasoning=reply.reasoning_zh)
        return replace(run, correct=not cut and self.grading(reply.text, self.tasks[slot.task]))

    def _fault(self, runs: list[Run]) -> Note:
        """A reason to stop, if the trial's replies are all wrong, or none of them could be judged."""
        if self._judge and not runs:
            cause = tr("None of the first tasks could be judged, so nothing more was sent.")
            return Note("not-judged", cause, tr("Check judge=, or pass keep_going=True."))
        if not runs or any(run.correct for run in runs):
            return NO_NOTE
        heading = tr_plural(
            "The first task was graded wrong at every level, so nothing more was sent.",
            "The first {n:,} tasks were graded wrong at every level, so nothing more was sent.",
            len({run.task for run in runs}),
        )
        if not (whole := [run for run in runs if not run.truncated]):
            return Note("all-wrong", heading, tr("Every reply ran out of tokens. Raise max_tokens."))
        run, task = whole[-1], self.tasks[whole[-1].task]
        ending = run.text if len(run.text) <= 200 else "…" + run.text[-199:]  # The answer is at the end.
        rows = [
            [tr("task"), one_line(task.text, 200)],
            [tr("reply at {level}", level=run.level), one_line(ending, 200)],
            [tr("read as"), one_line(final_answer(run.text), 200)],
            [tr("expected"), one_line(task.answer or "", 200)],
        ]
        advice = tr("Check answer= and grade=. If the tasks are just that hard, pass keep_going=True.")
        return Note("all-wrong", heading, f"{advice}\n{table(rows)}")


def check_has_high(levels: Sequence[Level]) -> None:
    if "high" not in levels:
        raise InputError("bad-value", tr("The levels must include high, which the others are set against."))


def _check(levels: Sequence[Level], repeats: int, has_effort: bool, judged: bool, has_judge: bool) -> None:
    if len(levels) < 2:
        raise InputError("bad-value", tr("A sweep compares levels."), tr("Give two or more as levels=."))
    if not isinstance(repeats, int) or not 1 <= repeats <= MAX_REPEATS:
        cause = tr("repeats is {value}.", value=repr(repeats))
        raise InputError("bad-value", cause, tr("Give a whole number from 1 to {n}.", n=MAX_REPEATS))
    if judged:
        check_has_high(levels)
    if has_judge and not judged:
        raise InputError("bad-value", tr("judge= and criteria= need grade='judge'."))
    if has_effort:
        raise InputError(
            "bad-value", tr("A sweep sets the effort itself."), tr("Use levels= in place of effort=.")
        )


def _with_answers(tasks: Tasks, numeric: bool) -> list[Task]:
    chosen = [task for task in tasks if task.answer is not None]
    if not chosen:
        advice = tr("Name the column with answer=, or pass 'judge' or a function as grade=.")
        raise InputError("no-answers", tr("No task has an expected answer."), advice)
    for answer in (task.answer or "" for task in chosen if numeric):
        if as_number(answer) is None:
            cause = tr("The answer {answer} is not a number.", answer=repr(one_line(answer, 40)))
            raise InputError("not-a-number", cause, tr("Use grade='auto'."))
    return chosen
