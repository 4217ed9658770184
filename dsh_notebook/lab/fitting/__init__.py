"""`fit`: a router for your own tasks, from what a sweep measured or from labels."""

from numbers import Real
from typing import Unpack

from ...display.report import Report
from ...effort.router import Router
from ...errors import InputError
from ...text.language import tr
from ..loading import LoadOptions, TaskSource, load_tasks
from ..sweeps import Sweep
from ..tradeoff import UNDER_COST
from .shared import Fit
from .to_costs import CostFit, fit_to_costs
from .to_labels import LabelFit, fit_to_labels

__all__ = ["CostFit", "Fit", "LabelFit", "check_number", "fit", "fit_with_report"]


def fit(
    tasks: TaskSource = None,
    *,
    max_loss: float | None = None,
    start: Router | None = None,
    under_cost: float | None = None,
    quiet: bool = False,
    **options: Unpack[LoadOptions],
) -> Router:
    """Fit a router to a sweep or to labelled tasks, and show how it did on tasks that it had not seen.

    max_loss    for a sweep: the share of the best fixed level's right answers that the router may be
                expected to lose, 0.01 by default and 0.03 under a judge. It is the cheapest within that.
    under_cost  for labels: one level too low costs this many times one too high, 1.5 by default.
                Given with a sweep, it fits the sweep's labels and not its measurements.
    start       the router to begin from, by default the shipped one. Its keywords are kept.
    options     those of `load_tasks`

    >>> hard = [(f"Check the ledger of branch {n}", "max") for n in range(40)]
    >>> easy = [(f"Check the kettle of branch {n}", "low") for n in range(40)]
    >>> dsh.fit(hard + easy, quiet=True).route("Check the ledger of branch 99").level
    'max'
    """
    loaded = load_tasks(tasks, **options)
    result = fit_with_report(loaded, max_loss=max_loss, start=start, under_cost=under_cost)
    if not quiet:
        Report(loaded.reading, *result.report().parts).show()
    return result.router


def fit_with_report(
    tasks: TaskSource = None,
    *,
    max_loss: float | None = None,
    start: Router | None = None,
    under_cost: float | None = None,
    **options: Unpack[LoadOptions],
) -> Fit:
    """As `fit`, but return the figures, with the router as `.router`."""
    check_number("max_loss", max_loss, 0, 0.5)
    check_number("under_cost", under_cost, 0.01, 100)
    if not isinstance(start, Router | None):
        raise InputError("bad-type", tr("start is not a Router."), tr("Give one, such as Router.load(path)."))
    if max_loss is not None and under_cost is not None:
        cause = tr("max_loss fits to measurements, and under_cost fits to labels.")
        raise InputError("bad-value", cause, tr("Give only one of them."))
    tasks, start = load_tasks(tasks, **options), start or Router()
    if isinstance(tasks, Sweep) and under_cost is None:
        return fit_to_costs(tasks, start, max_loss)
    if max_loss is not None:
        cause = tr("max_loss needs measured tasks.")
        raise InputError("not-measured", cause, tr("Pass the result of dsh.sweep, or leave max_loss out."))
    return fit_to_labels(tasks, start, under_cost or UNDER_COST)


def check_number(name: str, value: float | None, lowest: float, highest: float) -> None:
    if value is not None and not (isinstance(value, Real) and lowest <= value <= highest):
        advice = tr("Give a number from {lowest} to {highest}.", lowest=lowest, highest=highest)
        raise InputError("bad-value", tr("{name} is {value}.", name=name, value=repr(value)), advice)
