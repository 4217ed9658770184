"""What a job gives back: its table, the facts for a methods section, and the report."""

from collections import Counter
from math import isnan
from typing import Any

from ..chat.variables import Variable, plain
from ..display.report import Rows, percent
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
        self.job, keys = job, keys_of(job.rows.source)
        self.outcomes = list(map(job.outcome, range(len(job.rows.prompts))))
        self.counts = dict(Counter(each.status for each in self.outcomes).most_common())
        self.agreement = job.agreement(job.checked)
        held_out = [each for each in job.checked if job.rows.prompts[each] not in job.pilot]
        self.held_out = job.agreement(held_out) if job.results else {}
        self.disagreements = []
        for place, texts in enumerate(job.rows.texts() if job.gold else ()):
            for name in job.differing(place):
                own, text = self.outcomes[place], " | ".join(texts)
                found = keys[place], name, text, job.gold[name].values[place], own.values[name], own.reasoning
                self.disagreements.append(found)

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
        records = [dict(zip(_DISAGREEMENT, each, strict=True)) for each in self.disagreements]
        object.__setattr__(table, "disagreements", frame_of(records, source, 1, _DISAGREEMENT))
        return table

    def report(self) -> list[str | Rows]:
        job = self.job
        parts = _pilot(job) if job.results else []
        if job.level and self.counts:
            values = {"counts": tally(self.counts.items()), "spent": job.budget.show(job.budget.spent)}
            parts.append(tr("At {level}: {counts}. This call spent ≈{spent}.", level=job.level, **values))
        if rows := _figures(self.held_out):
            heading = tr("Agreement on the gold rows that were held out of the pilot, with 95% intervals:")
            parts += [heading, rows]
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
            [
                name,
                _shown(each["class"]),
                f"{each['n']:,}",
                percent(each["precision"]),
                percent(each["recall"]),
            ]
            for name, found in self.agreement.items()
            if self.job.format.variables[name].categories
            for each in found.classes()[:_MOST_CLASSES]
        ]
        return rows and [[tr("variable"), tr("class"), tr("gold rows"), tr("precision"), tr("recall")], *rows]

    def _differences(self) -> list[str | Rows]:
        if not self.disagreements:
            return [tr("No label differs from gold.")]
        rows = [[tr("row"), tr("variable"), tr("gold"), tr("label"), tr("text")]]
        for row, name, text, gold, label, _ in self.disagreements[:_MOST_DISAGREEMENTS]:
            rows.append([*map(_shown, (row, name, gold, label)), one_line(text, 60)])
        heading = tr_plural(
            "{n:,} label differs from gold. The table's `.disagreements` has the reasoning.",
            "{n:,} labels differ from gold. The table's `.disagreements` has them all, with the reasoning.",
            len(self.disagreements),
        )
        return [heading, rows]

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
    size, chosen = len(job.results[0].right), pilot.choose(job.results, job.max_loss)
    names = [tr("all variables right") if len(job.gold) > 1 else tr("accuracy")]
    names += [tr("kappa of {name}", name=name) for name in job.gold]
    # A column for each level, since there may be any number of variables.
    columns = [["", *names, tr("failed"), tr("whole job")]]
    for result in job.results:
        kappas = [_decimal(each.estimates["kappa"].value) for each in result.variables.values()]
        failed, cost = f"{result.right.count(None):,}", f"≈{job.budget.show(result.cost)}"
        columns.append([result.level, result.accuracy.show(percent), *kappas, failed, cost])
    heading = tr_plural("A pilot on {n:,} gold row:", "A pilot on {n:,} gold rows:", size)
    parts: list[str | Rows] = [heading, [list(row) for row in zip(*columns, strict=True)]]
    if job.is_fixed or job.level != chosen.level:
        return parts
    choice = tr("Chosen: {level}, the cheapest level within {loss:g} points of the best.")
    parts.append(choice.format(level=job.level, loss=100 * job.max_loss))
    if (worst := pilot.possible_loss(job.results, chosen)) > job.max_loss:
        doubt = tr("The pilot cannot rule out that {level} loses up to {loss:.0f} points.")
        parts.append(doubt.format(level=job.level, loss=100 * worst))
        if len(job.checked) < pilot.MOST_ROWS:
            parts.append(tr("It can use up to {n} gold rows.", n=pilot.MOST_ROWS))
    return parts


def _figures(variables: dict[str, Agreement]) -> Rows:
    rows = []
    for name, found in variables.items():
        shown = {
            key: each.show(percent if key == "accuracy" else _decimal)
            for key, each in found.estimates.items()
        }
        if found.pairs or found.failed:
            rows.append(
                [name, f"{found.n:,}", f"{found.failed:,}", shown["accuracy"], shown["kappa"], shown["alpha"]]
            )
        if "weighted_kappa" in shown:
            weighted = shown["weighted_kappa"], shown["weighted_alpha"]
            rows.append([tr("{name}, weighted", name=name), "", "", "", *weighted])
    return rows and [[tr("variable"), "n", tr("failed"), tr("accuracy"), tr("kappa"), tr("alpha")], *rows]


def _decimal(number: float) -> str:
    return "–" if isnan(number) else f"{number:z.2f}"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        value = listed(map(str, value))
    return "–" if value in (None, "") else one_line(str(value), 30)
