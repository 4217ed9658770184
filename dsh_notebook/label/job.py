"""One labelling job: the pilot, then every other row at the level that it chose."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass, field, replace
from typing import Any

from ..api.usage import Usage
from ..batch.estimate import BatchPlan
from ..batch.plan import Job, dry_run_batch, run_batch
from ..batch.results import Replies
from ..batch.run import progress_bar
from ..chat.budget import Budget
from ..chat.formats import Categories, Schema
from ..chat.reply import Reply
from ..chat.request import Question
from ..chat.session import Session
from ..display.report import Report
from ..effort.decision import LEVELS
from ..errors import NO_NOTE, DeepSeekError, Interrupted, Note
from ..text.language import tally, tr
from . import pilot
from .rows import Answer, answer_in
from .table import make_table

_PILOT_LEVELS = ("off", "low", "high")
_ROW_TEXT = re.compile(r"^<([^\n]+)>\n(.*?)\n</\1>$", re.DOTALL | re.MULTILINE)


@dataclass
class LabelJob:
    session: Session
    template: Question
    format: Categories | Schema
    rows: Any
    instruction: str
    prompts: list[str | None]
    gold: dict[int, Answer]
    max_loss: float
    workers: int | None
    progress: bool
    results: list[pilot.Result] = field(default_factory=list)
    stopped: Note = NO_NOTE

    def __post_init__(self) -> None:
        self._distinct = list(dict.fromkeys(filter(None, self.prompts)))
        effort = self.session.settings.effort
        self._pilot = pilot.pilot_rows(self.prompts, self.gold) if effort == "auto" else {}
        self.level = effort if effort != "auto" else "" if self._pilot else self._routed_level()
        """Empty until the pilot has chosen."""
        self._budget = Budget(self.session)
        self._replies: dict[tuple[str, str], Reply] = {}

    def run(self) -> Any:
        try:
            if not self.level:
                self._run_pilot()
            if self.level:
                self._ask(
                    [Job(prompt, self.level) for prompt in self._distinct if not self._reply_to(prompt)]
                )
        except (DeepSeekError, Interrupted) as error:
            error.reply = self._table()
            raise
        return self._table()

    def plan(self) -> BatchPlan:
        """A pilot that is already paid for chooses the level here too. Otherwise high is assumed."""
        jobs = self._pilot_jobs(_PILOT_LEVELS)
        if jobs and self._dry_run(jobs).stored == len(jobs):
            self._budget.limit, self.progress = 0, False
            with redirect_stderr(io.StringIO()):  # It would say that this limit stopped it.
                self._run_pilot()
        jobs += [Job(prompt, self.level or "high") for prompt in self._distinct if prompt not in self._pilot]
        plan = self._dry_run(jobs)
        if self.level:
            return plan
        caveat = tr("The pilot will choose the level; this assumes high.")
        return replace(plan, summary=Note("plan", plan.summary, caveat))

    def report(self) -> str:
        lines = [pilot.describe(self.results, self.max_loss, self._budget.show)] if self.results else []
        if self.level:
            counts = Counter(map(self._status, self.prompts))
            summary = tally(counts.most_common())
            spent = self._budget.show(self._budget.spent)
            lines.append(
                tr(
                    "At {level}: {counts}. This call spent ≈{spent}.",
                    level=self.level,
                    counts=summary,
                    spent=spent,
                )
            )
        if compared := self._compared():
            index = self.rows.index if hasattr(self.rows, "iloc") else range(len(self.prompts))
            found = [
                pilot.Disagreement(index[position], self._text(position), *self._pair(position))
                for position in compared
                if not pilot.agrees(self._answer(self.prompts[position]), self.gold[position])
            ]
            lines.append(pilot.describe_disagreements(found, len(compared)))
        if self._scripted:
            lines.append(tr("The replies are scripted, so these figures say nothing about any model."))
        return "\n".join(lines)

    def plot(self) -> None:
        if compared := self._compared():
            order = self.format.categories if isinstance(self.format, Categories) else []
            Report(pilot.confusion([self._pair(position) for position in compared], order)).show()

    def _routed_level(self) -> str:
        """With no key nothing can be asked, so the level that another router chose and paid for will do."""
        level: str = self.session.settings.router.route(self.instruction).level
        if self.session.key or not self.session.endpoint.needs_key:
            return level
        some = self._distinct[: pilot.PILOT_ROWS]
        return max([level, *LEVELS], key=lambda each: self._dry_run([Job(row, each) for row in some]).stored)

    def _run_pilot(self) -> None:
        self._ask(self._pilot_jobs(_PILOT_LEVELS))
        results = self._measure(_PILOT_LEVELS)
        if results and results[-1].accuracy.value > max(result.accuracy.value for result in results[:-1]):
            self._ask(self._pilot_jobs(["max"]))
            results = self._measure([*_PILOT_LEVELS, "max"])
        if results:
            self.results, self.level = results, pilot.choose(results, self.max_loss).level

    def _pilot_jobs(self, levels: Sequence[str]) -> list[Job]:
        return [Job(prompt, level) for prompt in self._pilot for level in levels]

    def _measure(self, levels: Sequence[str]) -> list[pilot.Result]:
        """On the rows that every level answered. An answer that was rejected or cut counts as wrong."""
        if self.stopped:
            return []
        prompts = [
            prompt
            for prompt in self._pilot
            if all(
                self._replies[prompt, level].error.kind in ("", "invalid-answer", "max-tokens")
                for level in levels
            )
        ]
        return [self._measure_level(level, prompts) for level in levels if prompts]

    def _measure_level(self, level: str, prompts: list[str]) -> pilot.Result:
        replies = [self._replies[prompt, level] for prompt in prompts]
        usages = [reply.usage or reply.estimated_usage or Usage() for reply in replies]
        # Cache hits are left out, so that no level gains by the order in which they ran.
        cost = sum(self._budget.price.cost(replace(usage, cache_hit_tokens=0)).amount for usage in usages)
        answers = [self._answer_in(reply) for reply in replies]
        gold = [self._pilot[prompt] for prompt in prompts]
        return pilot.measure(level, answers, gold, cost * len(self._distinct) / len(prompts))

    def _ask(self, jobs: list[Job]) -> None:
        """Each batch is a run of its own: a row is labelled once, never sampled again."""
        if not jobs:
            return
        replies = Replies()
        try:
            title = "" if self.level else tr("pilot")
            with progress_bar(self.progress) as bar:
                replies = run_batch(
                    self.session,
                    jobs,
                    self.template,
                    workers=self.workers,
                    bar=bar,
                    budget=self._budget,
                    title=title,
                )
        except (DeepSeekError, Interrupted) as error:
            replies = error.reply or replies
            raise
        finally:
            self.stopped = replies.stopped
            self._replies.update(
                ((job.prompt, str(job.effort)), reply) for job, reply in zip(jobs, replies, strict=False)
            )

    def _dry_run(self, jobs: list[Job]) -> BatchPlan:
        return dry_run_batch(self.session, jobs, self.template)

    def _reply_to(self, prompt: str | None) -> Reply | None:
        return self._replies.get((prompt or "", self.level))

    def _answer_in(self, reply: Reply | None) -> Answer:
        return answer_in(reply.data, self.format) if reply and reply.status == "complete" else {}

    def _answer(self, prompt: str | None) -> Answer:
        return self._answer_in(self._reply_to(prompt))

    def _status(self, prompt: str | None) -> str:
        if not prompt:
            return "skipped"
        return reply.status if (reply := self._reply_to(prompt)) else "interrupted"

    def _compared(self) -> list[int]:
        return [
            each for each in sorted(self.gold) if self._status(self.prompts[each]) in ("complete", "failed")
        ]

    def _pair(self, position: int) -> tuple[str, str]:
        gold = self.gold[position]
        return pilot.shown(gold, gold), pilot.shown(self._answer(self.prompts[position]), gold)

    def _text(self, position: int) -> str:
        return " | ".join(text for _, text in _ROW_TEXT.findall(self.prompts[position] or ""))

    @property
    def _scripted(self) -> bool:
        return any(reply.scripted for reply in self._replies.values())

    def _table(self) -> Any:
        answers = [self._answer(prompt) for prompt in self.prompts]
        table = make_table(self.rows, self.format, answers, [self._status(prompt) for prompt in self.prompts])
        if hasattr(table, "attrs"):
            measured = {
                each.level: {"accuracy": list(each.accuracy), "kappa": each.kappa, "cost": each.cost}
                for each in self.results
            }
            table.attrs.update(level=self.level, spent=self._budget.spent, pilot=measured)
        return table
