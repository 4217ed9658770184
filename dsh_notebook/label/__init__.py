"""`label`: rows of text into typed columns, at one effort for all of them."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Unpack

from ..chat.formats import Categories, Schema
from ..chat.request import Fresh
from ..client import Check, DeepSeek, build_question, default_client
from ..config.settings import Options
from ..errors import InputError
from ..text.language import notice_prompt, tr
from .job import LabelJob
from .rows import gold_answers, prompts_for
from .table import check_table_can_be_made


def label(
    rows: Iterable[object],
    instruction: str,
    into: Iterable[object] | type,
    gold: Iterable[object] | None = None,
    *,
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
    into      a list of categories, or a pydantic model, which gives a column for each field
    gold      right answers for some rows. A pilot on them then picks the cheapest level that is right
    max_loss  how much accuracy the pilot may give up against the best level
    quiet     do not print the report
    plot      draw the labels against `gold`

    The other arguments are those of `ask_many`, and `dry_run` returns a `BatchPlan`.

    >>> table = dsh.label(["电池半天就没电。", None], "情感", ["正面", "负面"], quiet=True, progress=False)
    >>> table.label[0], list(table.status)
    ('负面', ['complete', 'skipped'])
    """
    notice_prompt(instruction)
    settings["translate"] = False  # The table holds no reasoning, so nobody would read it.
    session = (client or default_client()).session(settings)
    template = build_question(session, "?", attach, into, check, sample, fresh)
    format = template.format
    if not isinstance(format, Categories | Schema):
        cause = tr("into is {value!r}.", value=into)
        raise InputError("bad-format", cause, tr("Give a list of categories or a pydantic model."))
    if not (isinstance(max_loss, Real) and 0 <= max_loss < 1):
        cause = tr("max_loss is {value!r}.", value=max_loss)
        raise InputError("bad-value", cause, tr("Give a share such as 0.02, which is two points."))
    if plot and gold is None:
        raise InputError("bad-value", tr("The plot compares the labels with gold."), tr("Pass gold too."))
    if hasattr(rows, "collect"):  # A Polars LazyFrame.
        rows = rows.collect()
    check_table_can_be_made(rows, format)
    prompts = prompts_for(rows, instruction)
    answers = {} if gold is None else gold_answers(gold, rows, len(prompts), format)
    job = LabelJob(
        session, template, format, rows, instruction, prompts, answers, max_loss, workers, progress
    )
    if dry_run:
        return job.plan()
    table = job.run()
    if not quiet and (report := job.report()):
        print(report)
    if plot:
        job.plot()
    return table
