"""`audit`: a sweep of your own prompts, a fit, and one verdict against always high."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import numpy as np

from ..batch.estimate import BatchPlan
from ..chat.session import Session
from ..chat.store import LONGEST_LOGGED_PROMPT, Call
from ..client import DeepSeek, default_client
from ..config.settings import Options
from ..display.report import Report, Reported
from ..effort.decision import LEVELS, Level, levels_in_order
from ..effort.router import Router
from ..errors import InputError, Note
from ..stats import Estimate
from ..text.language import clauses, sentences, speaking, tr, tr_noop
from ..text.redact import Secret
from .comparison import Comparison, Result, compare_picks, points, signed, with_interval
from .fitting import CostFit, check_number
from .fitting.shared import folds_of
from .fitting.to_costs import ENOUGH_TASKS, fit_to_costs
from .loading import BATCHES, LoadOptions, TaskSource, load_tasks, logged_calls
from .measure.running import SweepOptions, sweep
from .metrics import count_seen, show_shares
from .sweeps import Sweep
from .tasks.dataset import Task, Tasks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from .voting import Ballot

USUAL_SIZE, FEWEST, FOLDS = 200, 30, 5
# Nothing is recommended while the interval is wider than this on one side, or admits a loss this large.
_MOST_DOUBT = 0.1
_CONCLUSIONS = {
    "router": tr_noop("So this router is worth using."),
    "fixed": tr_noop("No router does better than this fixed level, so use always {level}."),
    "loses": tr_noop("That is a real loss, so use always high."),
    "no-better": tr_noop("That is no better than always high, so use always high."),
    "too-few": tr_noop("There are too few prompts to tell. Use always high, and audit more of them."),
}


@dataclass(frozen=True)
class _Finding:
    """`result` is what the verdict speaks of, and `level` is set unless it recommends the router."""

    kind: str
    result: Result
    level: Level | None
    router: Router
    comparison: Comparison


class Audit(Reported):
    """The result of `audit`. It follows the votes in its `sweep`."""

    def __init__(self, sweep: Sweep, max_loss: float | None, client: DeepSeek, session: Session) -> None:
        self.sweep, self._max_loss, self._client, self._session = sweep, max_loss, client, session
        self.variable = "audit"
        """What the verdict calls this audit."""
        self._runs, self._found = sweep.runs, _find(sweep, max_loss, session.settings.router)

    @property
    def _finding(self) -> _Finding:
        if self._runs is not self.sweep.runs:
            self._runs = self.sweep.runs
            self._found = _find(self.sweep, self._max_loss, self._session.settings.router)
        return self._found

    @property
    def router(self) -> Router:
        """What the verdict recommends: the fitted router, or one that always picks a fixed level."""
        return self._finding.router

    @property
    def comparison(self) -> Comparison:
        """The fixed levels, the "current" router, and the "fitted" one on prompts that it had not seen."""
        return self._finding.comparison

    @property
    def verdict(self) -> Note:
        """Its `kind` is "router", "fixed", "loses", "no-better" or "too-few"."""
        found = self._finding
        with speaking(self._session.language):
            conclusion = tr(_CONCLUSIONS[found.kind], level=found.level)
            if found.level:
                step = tr('To apply it, run `%config DeepSeek.effort = "{level}"`.', level=found.level)
            else:
                step = tr('To apply it, run `{name}.apply()`. `{name}.router.save("router.json")` keeps it.')
                step = step.format(name=self.variable)
            said = [*self.comparison.measured.notes, *_figures(found.result, self.comparison), conclusion]
            return Note(found.kind, sentences([*said, *_rival(found)]), step)

    def apply(self) -> None:
        """Make the client that was audited follow the verdict."""
        level = self._finding.level
        self._client.configure(effort=level or "auto", router=self._client.router if level else self.router)

    def report(self) -> Report:
        comparison, verdict = self.comparison, self.verdict
        with speaking(self._session.language):
            rows = [
                [
                    "",
                    tr("{name}, %", name=comparison.measured.quality),
                    tr("cost saved, %"),
                    tr("waiting saved, %"),
                ]
            ]
            for result in comparison.results:
                name = tr("{router}: {shares}", router=result.label, shares=show_shares(result.shares))
                name = name if result.is_router else result.label
                waiting = with_interval(result.waiting["high"], signed) if result.waiting else "–"
                saved = with_interval(result.saving["high"], signed)
                rows.append([name, with_interval(result.accuracy, points), saved, waiting])
            top = comparison.levels.get("max")
            for_max = tr(
                "The answers at max were better than high's. Ask for it where that is worth the cost."
            )
            remarks = for_max if top and top.gain["high"].low > 0 else "", self.sweep.judge_record()
            notes = [note for note in comparison.notes if note not in verdict]
            return Report(verdict.next_step, rows, *remarks, *notes, lead=verdict.cause)

    def to_frame(self) -> "DataFrame":
        """A row for each fixed level and router, as from `compare`."""
        return self.comparison.to_frame()

    def plot(
        self, ax: "Axes | None" = None, *, title: str | None = None, language: str | None = None
    ) -> "Axes":
        """Quality against cost, with intervals."""
        return self.comparison.plot(ax, title=title, language=language or self._session.language)

    def review(self) -> "Ballot":
        """A widget for voting on pairs of answers, blind. Show the audit again for the new verdict."""
        from .voting import Ballot

        return Ballot(self.sweep, self._session.store, self._session.language)


class AuditOptions(SweepOptions, total=False):
    size: int | None
    max_loss: float | None


@overload
def audit(
    prompts: TaskSource = ..., *, dry_run: Literal[False] = ..., **options: Unpack[AuditOptions]
) -> Audit: ...
@overload
def audit(
    prompts: TaskSource = ..., *, dry_run: Literal[True], **options: Unpack[AuditOptions]
) -> BatchPlan: ...
def audit(
    prompts: TaskSource = "log",
    *,
    size: int | None = None,
    max_loss: float | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Audit | BatchPlan:
    """Is automatic effort safe on your prompts, and what does it save against always high?

    Each prompt is asked at off, low, high and max, a judge compares the answers, and a router is fitted.

    prompts   "log" for your own recent questions, or anything that `load_tasks` reads. A sweep sends nothing
    size      how many to take: the log's latest, 200 by default, or a random sample of any other source
    max_loss  as for `fit`
    dry_run   send nothing, and return the number of requests and an estimate
    options   those of `sweep`, such as `judge`, `criteria`, `levels`, `grade`, `max_cost` and `client`

    >>> dsh.audit(["What is 12 + 30?"], quiet=True, progress=False).verdict.kind
    'too-few'
    """
    if "api_key" in options:  # A verbose traceback would print it.
        options["api_key"] = Secret.of(options["api_key"])
    client, quiet = options.get("client") or default_client(), options.get("quiet")
    loading = {name: options.pop(name) for name in LoadOptions.__optional_keys__ if name in options}
    settings = {name: options[name] for name in Options.__optional_keys__ if name in options}
    with client.calling(settings, options.get("criteria")) as session:
        check_number("max_loss", max_loss, 0, 0.5)
        if size is not None and not (isinstance(size, int) and size > 0):
            raise InputError(
                "bad-value", tr("size is {value}.", value=repr(size)), tr("Give a whole number.")
            )
        if isinstance(prompts, str) and prompts == "log":
            tasks, said = _own_questions(session, size or USUAL_SIZE)
        else:
            tasks = load_tasks(prompts, **loading)
            said = tasks.reading
        options = {"levels": LEVELS, "grade": "judge"} | options
        if "high" not in (tasks.levels if isinstance(tasks, Sweep) else levels_in_order(options["levels"])):
            raise InputError(
                "bad-value", tr("The levels must include high, which the others are set against.")
            )
        if isinstance(tasks, Sweep) and not dry_run:
            return Audit(tasks, max_loss, client, session)
        if size and size < len(tasks):
            tasks = Tasks(tasks[i] for i in sorted(np.random.default_rng(0).permutation(len(tasks))[:size]))
        few = tr("With fewer than {n} prompts, there may be too few to tell.", n=ENOUGH_TASKS)
        if not quiet and (said := sentences(filter(None, [said, few * (len(tasks) < ENOUGH_TASKS)]))):
            print(said)
        if dry_run:
            return sweep(Tasks(tasks), dry_run=True, **options)
        return Audit(sweep(Tasks(tasks), **options), max_loss, client, session)


def _own_questions(session: Session, size: int) -> tuple[Tasks, str]:
    """The latest distinct questions that can be sent again as they were, and what was left out."""
    tasks: dict[Task, None] = {}
    left_out: Counter[str] = Counter()
    for call in reversed(logged_calls(session)):
        if reason := _why_not(call, session):
            left_out[reason] += 1
        elif len(tasks) < size:
            tasks[Task(call.prompt, system=call.system)] = None
    counts = clauses(tr("{n:,} {name}", n=n, name=tr(reason)) for reason, n in left_out.most_common())
    said = tr("Calls left out: {counts}.", counts=counts) if counts else ""
    if not tasks:
        cause = sentences([tr("Your call log has no questions to audit."), said]).rstrip()
        raise InputError("no-tasks", cause, tr("Ask some first, or give a list or a file of prompts."))
    took = tr("Questions taken from your call log: {n:,}.", n=len(tasks))
    return Tasks(reversed(tasks)), sentences([took, said]).rstrip()


def _why_not(call: Call, session: Session) -> str:
    is_cut = len(call.prompt) > LONGEST_LOGGED_PROMPT
    reasons = {
        tr_noop("logged by an older version, which kept too little"): not call.origin,
        tr_noop("from batches"): call.origin in BATCHES,
        tr_noop("with tools"): call.tools or call.origin == "agent",
        tr_noop("following an earlier turn"): call.parent,
        tr_noop("with attachments or text that the log does not hold"): call.attachments or is_cut,
        # What was kept to a local model must not go to another server unasked.
        tr_noop("sent to another server"): call.server not in ("", session.server),
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def _find(sweep: Sweep, max_loss: float | None, current: Router) -> _Finding:
    if sweep.measured is None:
        cause = tr("No task in this sweep has all its runs.")
        raise InputError("not-measured", cause, sweep.stopped or tr("Run the same sweep again to finish it."))
    tasks = sweep.take(np.flatnonzero(sweep.finished))
    picked = {"current": [[current.route(**task.signals).level for task in tasks]]}
    start, fit = Router(keywords=current.keywords), None
    if len({task.prompt for task in tasks}) >= FEWEST:
        fit = fit_to_costs(tasks, start, max_loss)
    if fit and not fit.fixed:
        # Each fold's router has thresholds of its own, so the intervals are stretched to hold the final ones.
        final = [fit.measured.levels[column] for column in fit.columns]
        picked["fitted"] = [_unseen_levels(tasks, start, max_loss), final]
    comparison = compare_picks(sweep, picked, {"current": count_seen(current, tasks)})
    kind, result = _weigh(comparison, fit)
    if fit and kind == "router":
        return _Finding(kind, result, None, fit.router, comparison)
    level = fit.fixed if fit and fit.fixed and kind == "fixed" else "high"
    return _Finding(kind, result, level, Router(levels=[level]), comparison)


def _unseen_levels(tasks: Sweep, start: Router, max_loss: float | None) -> list[Level]:
    """Each task's level, from a whole fit that left out its fold."""
    folds = folds_of([replace(task, label=None) for task in tasks], FOLDS)
    routers = [
        fit_to_costs(tasks.take(np.flatnonzero(folds != n)), start, max_loss).router for n in range(FOLDS)
    ]
    return [routers[fold].route(**task.signals).level for task, fold in zip(tasks, folds, strict=True)]


def _weigh(comparison: Comparison, fit: CostFit | None) -> tuple[str, Result]:
    """The verdict's kind, and the result it rests on. If the fit keeps high, that is the next level down."""
    if fit is None:
        return "too-few", comparison.routers["current"]
    levels = list(comparison.levels)
    fixed = levels[levels.index("high") - 1] if fit.fixed == "high" else fit.fixed
    result = comparison.levels[fixed] if fixed else comparison.routers["fitted"]
    gain, permitted = result.gain["high"], fit.max_loss * comparison.levels["high"].accuracy.value
    if gain.high < -permitted:
        return "loses", result
    if gain.low <= 0 and (result.saving["high"].low <= 0):
        return "no-better", result
    if gain.low <= 0 and (fit.fixed == "high" or max(gain.value, 0) - gain.low > _MOST_DOUBT):
        return "too-few", result
    return ("fixed" if fit.fixed else "router") if fit.fixed != "high" else "no-better", result


def _rival(found: _Finding) -> list[str]:
    """A fixed level that looks as good as the router for less. The fit found its loss too uncertain."""
    mine = found.result
    cheaper = [each for each in found.comparison.levels.values() if each.cost.value < mine.cost.value]
    rivals = [each for each in cheaper if each.accuracy.value >= mine.accuracy.value and not found.level]
    said = tr("Always {level} did as well for less, but may lose {n:.0f} points; more prompts would tell.")
    return [said.format(level=each.name, n=-100 * each.gain["high"].low) for each in rivals[:1]]


def _figures(result: Result, comparison: Comparison) -> list[str]:
    gain, data = result.gain["high"], comparison.measured
    often = tr("less often") if gain.high < 0 else tr("more often") if gain.low > 0 else tr("about as often")
    if data.judged:
        quality = tr("preferred {often} ({value:.0%}, {low:.0%} to {high:.0%})")
        quality = quality.format(often=often, **result.accuracy._asdict())
    else:
        quality = tr("right {often} ({change} points)", often=often, change=with_interval(gain, signed))
    said = tr(
        "On your {n:,} prompts, {choice} would cost {change} than always high ({interval}), "
        "and its answers were {quality}.",
        n=len(data.cost),
        choice={"fitted": tr("this router"), "current": tr("your current router")}.get(
            result.name, result.label
        ),
        quality=quality,
        **_change(result.saving["high"]),
    )
    if not result.waiting:
        return [said]
    return [said, tr("You would wait {change} ({interval}).", **_change(result.waiting["high"]))]


def _change(saved: Estimate) -> dict[str, str]:
    low, high = sorted(end * (-1 if saved.value < 0 else 1) for end in saved[1:])
    words = tr("{share:.0%} more") if saved.value < 0 else tr("{share:.0%} less")
    interval = tr("{low:z.0%} to {high:z.0%}", low=low, high=high)
    return {"change": words.format(share=abs(saved.value)), "interval": interval}
