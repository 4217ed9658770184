"""`label`: rows of text into typed columns, at one effort for all of them."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, Unpack

from ..chat.formats import Coded
from ..chat.request import Fresh
from ..client import Check, DeepSeek, build_question, default_client
from ..config.settings import Options
from ..display.report import Report
from ..errors import DeepSeekError, InputError, Interrupted
from ..text.language import tr
from .columns import DETAILS
from .job import LabelJob
from .report import Findings
from .rows import Rows, read_gold
from .table import library_of


def label(
    rows: Iterable[object],
    instruction: str,
    into: Iterable[object] | type,
    gold: Iterable[object] | None = None,
    *,
    details: bool = False,
    max_loss: float = 0.02,
    check: Check | None = None,
    attach: object = None,
    sample: int = 0,
    fresh: Fresh = False,
    workers: int | None = None,
    dry_run: bool = False,
    progress: bool = True,
    quiet: bool = False,
    plot: bool = False,
    client: DeepSeek | None = None,
    **settings: Unpack[Options],
) -> Any:
    """Label each row, and return a DataFrame on the rows' index with the labels and a `status`.

    rows      a Series, a list, or a DataFrame whose columns the instruction names as `{column}`
    into      a list of categories; or, for a column each, a dict of variables or a pydantic model
    gold      right answers for some rows. A pilot on them then picks the cheapest level that is right
    details   add the columns `reasoning`, `level` and `error`
    max_loss  how much accuracy the pilot may give up against the best level
    quiet     do not show the report
    plot      show the confusion matrix of the labels against `gold`

    The other arguments are those of `ask_many`, and `dry_run` returns a `BatchPlan`.
    The table's `disagreements` are the labels that differ from gold, and its `attrs` describe the job.

    >>> table = dsh.label(["电池半天就没电。", None], "情感", ["正面", "负面"], quiet=True, progress=False)
    >>> table.label[0], list(table.status)
    ('负面', ['complete', 'skipped'])
    """
    settings["translate"] = False  # It would be paid for on every row, and read on a few.
    with (client or default_client()).calling(settings, instruction) as session:
        template = replace(build_question(session, "?", attach, into, check, sample, fresh), origin="label")
        if not isinstance(format := template.format, Coded):
            advice = tr("Give a list of categories, a dict of variables or a pydantic model.")
            raise InputError("bad-format", tr("into is {value!r}.", value=into), advice)
        if taken := format.variables.keys() & {"status", *(DETAILS if details else ())}:
            cause = tr("The variable {name} would clash with the table's own column.", name=min(taken))
            raise InputError("bad-format", cause, tr("Give it another name."))
        if not (isinstance(max_loss, Real) and 0 <= max_loss < 1):
            cause = tr("max_loss is {value!r}.", value=max_loss)
            raise InputError("bad-value", cause, tr("Give a share such as 0.02, which is two points."))
        if plot and gold is None:
            raise InputError("bad-value", tr("The plot compares the labels with gold."), tr("Pass gold too."))
        library_of(rows)  # Before anything is paid for.
        given = Rows(rows, instruction)
        right = {} if gold is None else read_gold(gold, given.source, format)
        job = LabelJob(session, template, format, given, right, max_loss, details)
        if dry_run:
            return job.plan()
        try:
            job.run(workers, progress)
        except (DeepSeekError, Interrupted) as error:
            error.reply = Findings(job).table()
            raise
        findings = Findings(job)
        if parts := [*([] if quiet else findings.report()), *(findings.confusion() if plot else [])]:
            Report(*parts).show()
        for notice in findings.notices():
            print(notice, file=sys.stderr)
        return findings.table()
