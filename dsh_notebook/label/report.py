"""What a job gives back: its table, the facts for a methods section, and the report."""

from collections import Counter
from collections.abc import Sequence
from math import isnan
from typing import Any

from ..chat.variables import Variable, plain
from ..display.report import Rows
from ..errors import Note
from ..text.language import listed, tally, tr, tr_plural
from ..text.plain import one_line
from . import pilot
from .agreement import Agreement
from .columns import DETAILS, STATUSES, keys_of
from .job import LabelJob
from .table import frame_of, library_of, make_table

_MOST_DISAGREEMENTS, _MOST_CLASSES = 10, 20
_DISAGREEMENT = ("row", "variable", "text", "gold", "label", "reasoning")


class Findings:
    def __init__(self, job: LabelJob) -> None:
        self.job, piloted, keys = job, set(job.piloted), keys_of(job.rows.source)
        self.outcomes = list(map(job.outcome, range(len(job.rows.prompts))))
        self.counts = dict(Counter(each.status for each in self.outcomes).most_common())
        self.agreement = job.agreement(job.checked)
        held_out = [each for each in job.checked if job.rows.prompts[each] not in piloted]
        self.held_out = job.agreement(held_out) if piloted else {}
        self.disagreements = []
        for place, texts in enumerate(job.rows.texts() if job.gold else ()):
            for name in job.differing(place):
                own, text = self.outcomes[place], " | ".join(texts)
                found = keys[place], name, text, job.gold[name].values[place], own.values[name], own.reasoning
                self.disagreements.append(dict(zip(_DISAGREEMENT, found, strict=True)))

    def table(self) -> Any:
        job, source = self.job, self.job.rows.source
        columns = {
            name: ([each.values.get(name) for each in self.outcomes], variable)
            for name, variable in job.format.variables.items()
        }
        columns["status"] = [each.status for each in self.outcomes], Variable(categories=STATUSES)
        text = Variable(object if library_of(source).__name__ == "pandas" else str)  # Objects are not copied.
        for name in DETAILS if job.details else ():
            columns[name] = [str(getattr(each, name)) or None for each in self.outcomes], text
        table = make_table(source, columns)
        table.attrs = self._methods()
        # Not in attrs, which pandas compares, copies at every step, and saves as JSON.
        object.__setattr__(table, "disagreements", frame_of(self.disagreements, source, 1, _DISAGREEMENT))
        return table

    def report(self) -> list[str | Rows]:
        job = self.job
        parts = _pilot(job) if job.results else []
        if job.level and self.counts:
            values = {"counts": tally(self.counts.items()), "spent": job.budget.show(job.budget.spent)}
            parts.append(tr("At {level}: {counts}. This call spent ≈{spent}.", level=job.level, **values))
        if rows := _figures(self.held_out):
            parts += [
                tr("Agreement on the gold rows that were held out of the pilot, with 95% intervals:"),
                rows,
            ]
        if rows := _figures(self.agreement):
            parts += [tr("Agreement on all gold rows, with 95% intervals:"), rows, self._classes()]
            parts += self._differences()
        if job.scripted:
            parts.append(tr("The replies are scripted, so these figures say nothing about any model."))
        return parts

    def notices(self) -> list[str]:
        """What even a quiet call must say."""
        notices: list[str] = [*self.job.notes]
        if failed := [each.error for each in self.outcomes if each.status == "failed"]:
            numbers = {"n": len(failed), "total": len(self.outcomes), "error": failed[0]}
            notices.append(tr("{n:,} of {total:,} rows failed. The first: {error}", **numbers))
        return [*notices, self.job.stopped] if self.job.stopped else notices

    def confusion(self) -> list[Rows]:
        """For each variable, gold down the side and the labels across."""
        tables = []
        for name, found in self.agreement.items():
            counts, variable = found.pairs, self.job.format.variables[name]
            commonest = [each["class"] for each in found.classes()[:_MOST_CLASSES]]
            if found.pairs and not variable.is_list:
                names = [each for each in plain(list(variable.categories)) if each in commonest]
                names += [each for each in commonest if each not in names]
                rows = [[_shown(gold), *(f"{counts[given, gold]:,}" for given in names)] for gold in names]
                tables.append([[tr("{name}: gold ↓, label →", name=name), *map(_shown, names)], *rows])
        return tables

    def _classes(self) -> Rows:
        rows = [
            [name, _shown(each["class"]), f"{each['n']:,}", _share(each["precision"]), _share(each["recall"])]
            for name, found in self.agreement.items()
            if self.job.format.variables[name].categories
            for each in found.classes()[:_MOST_CLASSES]
        ]
        return rows and [[tr("variable"), tr("class"), tr("gold rows"), tr("precision"), tr("recall")], *rows]

    def _differences(self) -> list[str | Rows]:
        if not self.disagreements:
            return [tr("No label differs from gold.")]
        rows = [
            [
                *(_shown(each[name]) for name in ("row", "variable", "gold", "label")),
                one_line(each["text"], 60),
            ]
            for each in self.disagreements[:_MOST_DISAGREEMENTS]
        ]
        heading = tr_plural(
            "{n:,} label differs from gold. The table's `.disagreements` has the reasoning.",
            "{n:,} labels differ from gold. The table's `.disagreements` has them all, with the reasoning.",
            len(self.disagreements),
        )
        return [heading, [[tr("row"), tr("variable"), tr("gold"), tr("label"), tr("text")], *rows]]

    def _methods(self) -> dict[str, Any]:
        job, settings = self.job, self.job.session.settings
        answered = [each for each in self.outcomes if each.values]
        dates = [each.created for each in answered if each.created]
        return {
            "instruction": job.rows.instruction,
            "codebook": job.format.instruction,
            "settings": {
                name: getattr(settings, name) for name in ("model", "system", "temperature", "top_p")
            },
            "model": ", ".join(sorted({each.model for each in answered} - {""})),
            "fingerprint": ", ".join(sorted({each.fingerprint for each in answered} - {""})),
            "level": job.level,
            "levels": dict(Counter(each.level for each in answered)),
            "dates": [pick(dates).isoformat(timespec="seconds") for pick in (min, max) if dates],
            "counts": self.counts,
            "spent": job.budget.spent,
            "pilot": {each.level: each.summary() for each in job.results},
            "agreement": {name: each.summary() for name, each in self.agreement.items() if each.pairs},
            "held_out": {name: each.summary() for name, each in self.held_out.items() if each.pairs},
            "scripted": job.scripted,
        }


def _pilot(job: LabelJob) -> list[str | Rows]:
    size, chosen = len(job.piloted), pilot.choose(job.results, job.max_loss)
    accuracy, kappas = tr("accuracy"), [tr("kappa")]
    if len(job.gold) > 1:
        accuracy, kappas = tr("all variables right"), [tr("kappa of {name}", name=name) for name in job.gold]
    rows = [[tr("level"), accuracy, *kappas, tr("failed"), tr("whole job")]]
    for result in job.results:
        figures = [_figure(each.estimates["kappa"][:1]) for each in result.variables.values()]
        failed, cost = f"{result.right.count(None):,}", f"≈{job.budget.show(result.cost)}"
        rows.append([result.level, _figure(result.accuracy, ".1%"), *figures, failed, cost])
    parts: list[str | Rows] = [
        tr_plural("A pilot on {n:,} gold row:", "A pilot on {n:,} gold rows:", size),
        rows,
    ]
    if job.is_fixed or job.level != chosen.level:
        return parts
    choice = tr("Chosen: {level}, the cheapest level within {loss:g} points of the best.")
    parts.append(choice.format(level=job.level, loss=100 * job.max_loss))
    if (worst := pilot.possible_loss(job.results, chosen)) > job.max_loss:
        doubt = tr("The pilot cannot rule out that {level} loses up to {loss:.0f} points.")
        more = (
            tr("It can use up to {n} gold rows.", n=pilot.MOST_ROWS)
            if len(job.checked) < pilot.MOST_ROWS
            else ""
        )
        parts.append(Note("", doubt.format(level=job.level, loss=100 * worst), more))
    return parts


def _figures(variables: dict[str, Agreement]) -> Rows:
    rows = []
    for name, found in variables.items():
        each = found.estimates
        if found.pairs or found.failed:
            counts = f"{found.n:,}", f"{found.failed:,}"
            rows.append(
                [
                    name,
                    *counts,
                    _figure(each["accuracy"], ".1%"),
                    _figure(each["kappa"]),
                    _figure(each["alpha"]),
                ]
            )
        if "weighted_kappa" in each:
            weighted = _figure(each["weighted_kappa"]), _figure(each["weighted_alpha"])
            rows.append([tr("{name}, weighted", name=name), "", "", "", *weighted])
    return rows and [[tr("variable"), "n", tr("failed"), tr("accuracy"), tr("kappa"), tr("alpha")], *rows]


def _figure(numbers: Sequence[float], style: str = "z.2f") -> str:
    """A figure, with its interval if it has one."""
    value, *ends = (format(number, style) for number in numbers)
    return "–" if isnan(numbers[0]) else f"{value} ({', '.join(ends)})" if ends else value


def _share(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _shown(value: Any) -> str:
    text = listed(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
    return one_line(text, 30) or "–"
