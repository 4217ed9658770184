"""`audit`: a sweep of your own prompts, a fit, and one verdict against always high."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

import numpy as np

from ..batch.estimate import BatchPlan
from ..batch.plan import MOST_PROMPTS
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
from .comparison import MIX, Comparison, Contender, Picks, compare_picks, show_change
from .fitting import check_number
from .fitting.shared import folds_of
from .fitting.to_costs import ENOUGH_TASKS, fit_to_costs
from .loading import BATCHES, LoadOptions, TaskSource, load_tasks, logged_calls
from .measure.running import check_has_high, sweep
from .sweeps import Sweep
from .tasks.dataset import Task, Tasks
from .tradeoff import Measurements, more_or_less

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
    "loses": tr_noop("That is a real loss, and the fit found no router that avoids it. Use always high."),
    "no-better": tr_noop("That saves nothing for sure: no router does better than always high, so use that."),
    "too-few": tr_noop("There are too few prompts to tell. Use always high, and audit more of them."),
}


class _Finding(NamedTuple):
    """`result` is what the verdict speaks of, which it may advise against."""

    kind: str
    result: Contender | None
    router: Router
    comparison: Comparison


class Audit(Reported):
    """The result of `audit`. It follows the votes in its `sweep`. The verdict calls it by its `variable`."""

    def __init__(self, sweep: Sweep, max_loss: float | None, client: DeepSeek, session: Session) -> None:
        self.sweep, self.variable, self._client, self._session = sweep, "audit", client, session
        self._find = partial(_find, sweep, max_loss, session.settings.router)
        self._runs, self._found = sweep.runs, self._find()

    @property
    def _finding(self) -> _Finding:
        if self._runs is not self.sweep.runs:
            self._runs, self._found = self.sweep.runs, self._find()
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
    def _effort(self) -> str:
        """Off is left to the router, which keeps it to first questions: only those were measured."""
        levels = self.router.levels
        return "auto" if len(levels) > 1 or "off" in levels else levels[0]

    @property
    def verdict(self) -> Note:
        """Its `kind` is "router", "fixed", "loses", "no-better" or "too-few"."""
        kind, result, router, comparison = self._finding
        with speaking(self._session.language):
            said: list[str] = [note for note in comparison.notes if note.kind == "scripted"]
            if result:
                said += _figures(result, comparison.measured)
            said.append(tr(_CONCLUSIONS[kind], level=router.levels[0]))
            step = tr('To apply it, run `%config DeepSeek.effort = "{level}"`.', level=self._effort)
            if self._effort == "auto":
                step = tr('To apply it, run `{name}.apply()`. `{name}.router.save("router.json")` keeps it.')
            return Note(kind, sentences([*said, *_remarks(self._finding)]), step.format(name=self.variable))

    def apply(self) -> None:
        """Make the client that was audited follow the verdict."""
        if self._effort == "auto":
            self._client.configure(router=self.router)
        self._client.configure(effort=self._effort)
        with speaking(self._session.language):
            said = tr("Requests now go at {level}, until the kernel stops.", level=self._effort)
            if self._effort == "auto":
                said = tr("The audit's router now picks the effort, until the kernel stops.")
            Report(said).show()

    def report(self) -> Report:
        comparison, verdict = self.comparison, self.verdict
        with speaking(self._session.language):
            notes = [self.sweep.judge_record(), *(note for note in comparison.notes if note not in verdict)]
            return Report(verdict.next_step, comparison.rows, *notes, lead=verdict.cause)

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


@overload
def audit(prompts: TaskSource = ..., *, dry_run: Literal[False] = ..., **options: Any) -> Audit: ...
@overload
def audit(prompts: TaskSource = ..., *, dry_run: Literal[True], **options: Any) -> BatchPlan: ...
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
    options = {"levels": LEVELS, "grade": "judge"} | options
    client = options.get("client") or default_client()
    loading = {name: options.pop(name) for name in LoadOptions.__optional_keys__ if name in options}
    settings = {name: options[name] for name in Options.__optional_keys__ if name in options}
    with client.calling(settings, options.get("criteria")) as session:
        check_number("max_loss", max_loss, 0, 0.5)
        check_number("size", size, 1, MOST_PROMPTS)
        if isinstance(prompts, str) and prompts == "log":
            tasks, said = _own_questions(session, size or USUAL_SIZE)
        else:
            tasks = load_tasks(prompts, **loading)
            said = tasks.reading
        check_has_high(tasks.levels if isinstance(tasks, Sweep) else levels_in_order(options["levels"]))
        distinct = list({task: position for position, task in enumerate(tasks)}.values())
        chosen = sorted(np.random.default_rng(0).permutation(distinct)[: int(size or len(tasks))])
        if isinstance(tasks, Sweep) and not dry_run:
            if options.get("judge") or options.get("criteria"):
                cause = tr("A sweep has its verdicts already.")
                raise InputError("bad-value", cause, tr("To judge its prompts again, pass them as a list."))
            return Audit(tasks.take(chosen) if size else tasks, max_loss, client, session)
        tasks = Tasks(tasks[position] for position in chosen)
        few = tr("It takes {least} prompts to tell anything, and often {n}.", least=FEWEST, n=ENOUGH_TASKS)
        if not options.get("quiet"):
            Report(said, few if len(tasks) < ENOUGH_TASKS else "").show()
        if dry_run:
            return sweep(tasks, dry_run=True, **options)
        return Audit(sweep(tasks, **options), max_loss, client, session)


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
        cause = tr("No prompt has all of its answers and verdicts.")
        raise InputError("not-measured", cause, tr("Deal with the error above, and run the audit again."))
    tasks = sweep.take(np.flatnonzero(sweep.finished))
    picks, always_high = {"current": Picks.of(current, tasks)}, Router(levels=["high"])
    if len({task.prompt for task in tasks}) < FEWEST:
        comparison = compare_picks(sweep, sweep.measured, picks)
        return _Finding("too-few", None, always_high, comparison)
    start = Router(keywords=current.keywords, wording=current.wording)
    refit = partial(fit_to_costs, start=start, max_loss=max_loss)
    fit = refit(tasks)
    if not fit.fixed:
        folds = folds_of([replace(task, label=None) for task in tasks], FOLDS)
        routers = [refit(tasks.take(np.flatnonzero(folds != fold))).router for fold in range(FOLDS)]
        unseen = [routers[fold].route(**task.signals).level for task, fold in zip(tasks, folds, strict=True)]
        # Each fold's router has thresholds of its own, so the intervals also hold those of the final ones.
        picks["fitted"] = Picks(unseen, also=[fit.measured.levels[column] for column in fit.columns])
    comparison = compare_picks(sweep, sweep.measured, picks)
    permitted = fit.max_loss * comparison.levels["high"].accuracy.value
    level = fit.fixed or _level_instead(comparison, permitted)
    if not level:
        result = comparison.routers["fitted"]
    else:  # For high, the verdict shows what the next level down would do.
        result = comparison.levels[sweep.levels[sweep.levels.index(level) - (level == "high")]]
    kind = _weigh(result, permitted, level == "high")
    if kind == "router":
        return _Finding(kind, result, fit.router, comparison)
    return _Finding(
        kind, result, Router(levels=[level]) if level and kind == "fixed" else always_high, comparison
    )


def _level_instead(comparison: Comparison, permitted: float) -> Level | None:
    """A router that is surely no better than a random mix gives way to the level that it mostly picks.

    It stays where that level's own loss is still in doubt, since it is then the more careful of the two.
    """
    fitted = comparison.routers["fitted"]
    level = max(fitted.shares, key=fitted.shares.__getitem__)
    over_mix, gain = fitted.gain[MIX], comparison.levels[level].gain["high"]
    in_doubt = gain.value < -permitted and gain.high >= 0
    return level if over_mix.low <= 0 and over_mix.high <= permitted and not in_doubt else None


def _weigh(result: Contender, permitted: float, keeps_high: bool) -> str:
    gain = result.gain["high"]
    if gain.high < 0 and gain.value < -permitted:
        return "loses"
    if gain.low <= 0 and result.saving["high"].low <= 0:
        return "no-better"
    if keeps_high or (gain.low <= 0 and max(gain.value, 0) - gain.low > _MOST_DOUBT):
        return "too-few"
    return "router" if result.is_router else "fixed"


def _remarks(found: _Finding) -> Iterator[str]:
    """The rows that a reader of the table would ask about."""
    fitted = found.comparison.routers.get("fitted")
    if fitted and fitted is not found.result:
        yield tr("The fitted router is no better than a random mix of levels.")
    for level, fixed in found.comparison.levels.items():
        is_rival = (
            fitted and fixed.cost.value < fitted.cost.value and fixed.accuracy.value >= fitted.accuracy.value
        )
        if is_rival and found.kind == "router":
            said = tr(
                "Always {level} did as well for less, but may lose {n:.0f} points; more prompts would tell."
            )
            yield said.format(level=level, n=max(0, -100 * fixed.gain["high"].low))
        elif level == "max" and fixed.gain["high"].low > 0:
            yield tr("The answers at max were better than high's. Ask for it where that is worth the cost.")


def _figures(result: Contender, data: Measurements) -> list[str]:
    gain = result.gain["high"]
    if gain.high < 0:
        often = tr("less often")
    elif gain.low > 0:
        often = tr("more often")
    else:
        often = tr("about as often") if gain.low > -_MOST_DOUBT else tr("perhaps as often")
    if data.judged:
        quality = tr("preferred {often} ({value:.0%}, {low:.0%} to {high:.0%})")
        quality = quality.format(often=often, **result.accuracy._asdict())
    else:
        quality = tr("right {often} ({change} points)", often=often, change=show_change(gain))
    said = tr(
        "On your {n:,} prompts, {choice} would cost {change} than always high ({interval}), "
        "and its answers were {quality}.",
        n=len(data.cost),
        choice=tr("this router") if result.is_router else result.label,
        quality=quality,
        **_change(result.saving["high"]),
    )
    if not result.waiting:
        return [said]
    return [said, tr("You would wait {change} ({interval}).", **_change(result.waiting["high"]))]


def _change(saved: Estimate) -> dict[str, str]:
    low, high = sorted(end * (-1 if saved.value < 0 else 1) for end in saved[1:])
    return {
        "change": more_or_less(saved.value),
        "interval": tr("{low:z.0%} to {high:z.0%}", low=low, high=high),
    }
