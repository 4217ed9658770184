"""One labelling job: the pilot, then every other row at one level."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from ..api.usage import Usage
from ..batch.estimate import BatchPlan
from ..batch.plan import Job, dry_run_batch, run_batch, stored_replies
from ..batch.results import Replies
from ..batch.run import progress_bar
from ..chat.budget import Budget
from ..chat.formats import Categories, Coded
from ..chat.reply import Reply
from ..chat.request import Question
from ..chat.session import Session
from ..chat.variables import plain
from ..chinese.convert import to_simplified
from ..effort.decision import LEVELS
from ..errors import NO_NOTE, DeepSeekError, Interrupted, Note
from ..text.language import tr
from . import pilot
from .agreement import Agreement
from .columns import BLANK, by_status, comparable
from .refusals import REFUSALS, keep_refusals, kept_refusals
from .rows import Gold, Rows

_AT_A_TIME = 8000  # Whole replies are let go of after each slice, to save memory.
Send = Callable[..., Replies]


class Labelled(NamedTuple):
    """What is kept of a row's reply."""

    status: str
    values: dict[str, Any] = {}  # noqa: RUF012
    reasoning: str = ""
    level: str = ""
    error: Note = NO_NOTE
    model: str = ""
    fingerprint: str = ""
    created: datetime | None = None
    cost: float = 0.0

    @property
    def is_answered(self) -> bool:
        """By the model, though perhaps with nothing valid."""
        return self.status == "complete" or self.error.kind in ("invalid-answer", "max-tokens")

    @property
    def is_final(self) -> bool:
        return self.is_answered or self.error.kind in REFUSALS


_SKIPPED, _NOT_ASKED = Labelled("skipped"), Labelled("interrupted")


@dataclass
class LabelJob:
    session: Session
    template: Question
    format: Coded
    rows: Rows
    gold: dict[str, Gold]
    max_loss: float
    details: bool
    level: str = ""
    """Empty if the pilot was not finished."""
    results: list[pilot.Result] = field(default_factory=list)
    scripted: bool = False
    stopped: Note = NO_NOTE

    def __post_init__(self) -> None:
        self.budget, self.is_fixed = Budget(self.session), self.session.settings.effort != "auto"
        self.checked = sorted({position for gold in self.gold.values() for position in gold.values})
        """The positions of the gold rows."""
        self._distinct = list(dict.fromkeys(filter(None, self.rows.prompts)))
        self._checked_at = {prompt: place for place in self.checked if (prompt := self.rows.prompts[place])}
        self.pilot = pilot.some_of(self._checked_at)
        """The prompts that choose the level."""
        self._outcomes: defaultdict[str, dict[str, Labelled]] = defaultdict(dict)
        self._pilot_levels: Sequence[str] = ()
        self._started = datetime.now(UTC)
        self.notes: dict[Note, None] = {}

    def run(self, workers: int | None, progress: bool) -> None:
        with progress_bar(progress) as self._bar:
            send = partial(run_batch, workers=workers, bar=self._bar, budget=self.budget)
            if self.is_fixed:  # A pilot that is stored still says which gold rows are held out.
                self._run_pilot()
                self._outcomes.clear()
            else:
                self._run_pilot(send)
                self.stopped = self.stopped or self._unfinished()
            self._settle_level()
            if self.level:
                self._get(self._distinct, self.level, send)

    def plan(self) -> BatchPlan:
        """A pilot that is already paid for chooses the level here too. Otherwise high is assumed."""
        self._run_pilot()
        self._settle_level()
        levels = [] if self.is_fixed else self._pilot_levels
        jobs = [Job(prompt, level) for prompt in self.pilot for level in levels]
        jobs += [Job(prompt, self.level or "high") for prompt in self._distinct]
        plan = dry_run_batch(self.session, list(dict.fromkeys(jobs)), self.template)
        caveat = self.stopped if self.level else tr("The pilot will choose the level; this assumes high.")
        return replace(plan, summary=Note("plan", plan.summary, caveat))

    def outcome(self, position: int, level: str = "") -> Labelled:
        prompt = self.rows.prompts[position]
        return self._outcomes[level or self.level].get(prompt, _NOT_ASKED) if prompt else _SKIPPED

    def differing(self, position: int, level: str = "") -> list[str]:
        """The variables in which a row's labels differ from gold."""
        values = self.outcome(position, level).values
        return [
            name
            for name, gold in self.gold.items()
            if values
            and position in gold.values
            and comparable(values[name]) != comparable(gold.values[position])
        ]

    def agreement(self, positions: Sequence[int], level: str = "") -> dict[str, Agreement]:
        outcomes, found = [self.outcome(position, level) for position in positions], {}
        for name, gold in self.gold.items():
            given = [by_status(comparable(each.values.get(name)), each.status) for each in outcomes]
            right = [comparable(gold.values[each]) if each in gold.values else BLANK for each in positions]
            found[name] = Agreement(given, right, gold.order)
        return found

    def _run_pilot(self, send: Send | None = None) -> None:
        for levels in (pilot.LEVELS, LEVELS):
            self._pilot_levels = levels
            for level in 2 * levels:  # The second round asks for what an outage left out.
                self._get(self.pilot, level, send)
            self._measure(levels)
            shares = [each.share for each in self.results]
            if not shares or self._unfinished() or shares[-1] <= max(shares[:-1]):
                return  # Max is tried only if high beats both of the others.

    def _measure(self, levels: Sequence[str]) -> None:
        """On the rows to which every level gave an answer, valid or not."""
        rows = [
            prompt
            for prompt in self.pilot
            if all(self._outcomes[level].get(prompt, _NOT_ASKED).is_answered for level in levels)
        ]
        if not rows:
            return
        self.results = []
        positions = [self._checked_at[prompt] for prompt in rows]
        for level in levels:
            outcomes = {position: self.outcome(position, level) for position in positions}
            right = [
                not self.differing(place, level) if each.values else None for place, each in outcomes.items()
            ]
            cost = sum(each.cost for each in outcomes.values()) * len(self._distinct) / len(rows)
            self.results.append(pilot.Result(level, right, self.agreement(positions, level), cost))

    def _unfinished(self) -> Note:
        """A level that is chosen on part of the pilot might not be chosen the next time."""
        outcomes = [each for at_level in self._outcomes.values() for each in at_level.values()]
        can_choose = self.results and any(each.values for each in outcomes)
        errors = [each.error for each in outcomes if each.error and not (can_choose and each.is_final)]
        if not errors:
            return NO_NOTE
        cause = tr("The pilot is not finished, so no other row was sent. {error}", error=errors[0].cause)
        return Note("pilot", cause, tr("Run the same call again, or fix the level with effort=."))

    def _settle_level(self) -> None:
        """A job that is paid for at one level moves to another only when it is told to."""
        if self.is_fixed:
            self.level = self.session.settings.effort
            return
        if not self.pilot:
            settings = self.session.settings
            self.level = settings.router.route(self.rows.instruction, system=settings.system).level
        elif self.results and not self.stopped:
            self.level = pilot.choose(self.results, self.max_loss).level
        others = pilot.some_of(set(self._distinct) - set(self.pilot))
        stored: dict[str, list[datetime]] = {
            level: [each.created for each in self._stored(others, level) if each.replayed] for level in LEVELS
        }
        paid = max(LEVELS, key=lambda level: (len(stored[level]), sorted(stored[level])[-1:]))
        if len(stored[paid]) - len(stored.get(self.level, ())) <= len(others) / 10:
            return  # A few rows were only a trial.
        if self.level:
            jobs = [Job(prompt, self.level) for prompt in self._distinct]
            plan = dry_run_batch(self.session, jobs, self.template)
            levels, cost = {"paid": paid, "level": self.level}, self.budget.show(plan.estimate)
            words = tr("This job is paid for at {paid}. Now {level} would be chosen, for ≈{cost} more.")
            cause = words.format(cost=cost, **levels)
            advice = tr('Pass effort="{level}" to move it, or effort="{paid}" to carry on.', **levels)
            self.stopped = Note("paid", cause, advice)
        self.level = paid

    def _stored(self, prompts: Iterable[str], level: str) -> Replies:
        return stored_replies(self.session, [Job(prompt, level) for prompt in prompts], self.template)

    def _get(self, prompts: list[str], level: str, send: Send | None = None) -> None:
        """Without `send`, or once the job has stopped, only what is stored."""
        title = tr("labelling at {level}", level=level) if self.level else tr("pilot at {level}", level=level)
        refused = kept_refusals(self.session, self.template, level, self._wanted(prompts, level))
        for prompt, reply in zip(refused, self._stored(refused, level), strict=True):
            if not reply.replayed:  # It may have been asked afresh since.
                self._outcomes[level][prompt] = Labelled("failed", level=level, error=refused[prompt])
        wanted = self._wanted(prompts, level)
        if wanted and send and not self.stopped:
            self._bar.desc = title
            self._bar.reset(len(wanted))
        for start in range(0, len(wanted), _AT_A_TIME):
            some = wanted[start : start + _AT_A_TIME]
            if not send or self.stopped:
                self._keep(some, level, self._stored(some, level))
                continue
            # Copies, since SQLite leaves a lasting UTF-8 twin on each string that it logs.
            jobs = [Job(f"{prompt} "[:-1], level) for prompt in some]
            try:
                self._keep(some, level, send(self.session, jobs, self.template, title=title))
            except (DeepSeekError, Interrupted) as error:
                self._keep(some, level, error.reply or Replies())
                if isinstance(error, Interrupted) and error.reply:  # The batch counted only its own slice.
                    counts = {"n": len(prompts) - len(self._wanted(prompts, level)), "total": len(prompts)}
                    cause = tr("{n:,} of {total:,} rows are done at {level}.", level=level, **counts)
                    error.args = (Note("interrupted", cause, error.reply.stopped.next_step),)
                raise

    def _wanted(self, prompts: list[str], level: str) -> list[str]:
        return [each for each in prompts if not self._outcomes[level].get(each, _NOT_ASKED).is_final]

    def _keep(self, prompts: list[str], level: str, replies: Replies) -> None:
        self.stopped = self.stopped or replies.stopped
        keep_refusals(self.session, self.template, level, dict(zip(prompts, replies, strict=False)))
        for prompt, reply in zip(prompts, replies, strict=False):
            self.notes |= {note: None for note in reply.notes if note.kind in ("cut", "redacted", "store")}
            self.scripted |= reply.scripted
            if reply.status != "interrupted":
                with_reasoning = self.details or prompt in self._checked_at
                self._outcomes[level][prompt] = self._outcome_of(reply, with_reasoning)

    def _outcome_of(self, reply: Reply, with_reasoning: bool) -> Labelled:
        values = {}
        if reply.status == "complete":
            data = {"label": reply.data} if isinstance(self.format, Categories) else dict(reply.data)
            values = {name: plain(data[name]) for name in self.format.variables}
        # Cache hits are left out, so that no level gains by the order in which they ran.
        usage = replace(reply.usage or reply.estimated_usage or Usage(), cache_hit_tokens=0)
        return Labelled(
            reply.status,
            values,
            (reply.reasoning_zh or to_simplified(reply.reasoning)) if with_reasoning else "",
            reply.decision.level,
            reply.error,
            sys.intern(reply.served_model),
            sys.intern(reply.fingerprint),
            reply.created,
            self.budget.price.cost(usage, self._started).amount,
        )
