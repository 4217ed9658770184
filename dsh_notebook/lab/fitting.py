"""Weights and thresholds from labels, with figures from tasks that the fit did not see."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..effort import formula
from ..effort.formula import WEIGHTS
from ..effort.router import Router
from ..errors import InputError
from ..text.plain import count, table
from .metrics import Confusion, percent, route_scores
from .tasks.dataset import LABELS, UNLABELLED, Floats, Integers, Tasks
from .tasks.loading import TaskSource, load_tasks

UNDER_COST = 1.5
FOLDS = 5
# With 30 tasks, the standard error of one level's hit rate is still up to nine points.
ENOUGH_PER_LEVEL = 30
# How far a parameter is expected to move from its start. It keeps a few labels from overturning it.
_PRIOR_SPREAD = 0.08
_START_SHARPNESS = 10.0


@dataclass(frozen=True, repr=False)
class Fit:
    """A refitted router. `before` is its start on all the labels; `after` is cross-validated."""

    router: Router
    before: Confusion
    after: Confusion
    under_cost: float

    @property
    def rows(self) -> list[list[str]]:
        both, costs = (self.before, self.after), mistake_costs(self.under_cost)
        return [
            ["", "before", "cross-validated"],
            ["balanced accuracy", *(percent(each.balanced_accuracy) for each in both)],
            ["max sent to low", *(percent(each.max_to_low) for each in both)],
            ["cost of mistakes", *(f"{each.mean_of(costs):.3f}" for each in both)],
        ]

    @property
    def heading(self) -> str:
        labels = count(int(self.before.counts.sum()), "label")
        return f"Fitted to {labels}, with under-thinking costing {self.under_cost:g} × over-thinking."

    @property
    def cautions(self) -> list[str]:
        cautions = []
        counts = self.before.counts.sum(axis=1)
        if counts.min() < ENOUGH_PER_LEVEL:
            found = ", ".join(f"{number:,} {label}" for number, label in zip(counts, LABELS, strict=True))
            cautions.append(
                f"Too few labels to trust these figures ({found}). Label {ENOUGH_PER_LEVEL} of each."
            )
        before, after = (
            each.mean_of(mistake_costs(self.under_cost)) or 0 for each in (self.before, self.after)
        )
        if after >= before:
            cautions.append(
                "On tasks that it had not seen, the fit did no better than the router it started from."
            )
        return cautions

    def __repr__(self) -> str:
        return "\n".join([self.heading, table(self.rows), *self.cautions])


def mistake_costs(under_cost: float) -> Floats:
    """`[label, level]`: 1 for each level too high, and `under_cost` for each level too low."""
    too_high = np.arange(len(LABELS)) - np.arange(len(LABELS))[:, None]
    return np.where(too_high > 0, too_high, -under_cost * too_high)


def fit(
    tasks: TaskSource = None,
    *,
    start: Router | None = None,
    under_cost: float = UNDER_COST,
    quiet: bool = False,
) -> Router:
    """Refit the weights and thresholds of `start`, by default the shipped router, to the labelled tasks.

    Sending a task one level too low costs `under_cost` times as much as sending it one too high.
    It prints cross-validated figures unless `quiet`; `fit_with_report` returns them instead.
    """
    result = fit_with_report(tasks, start=start, under_cost=under_cost)
    if not quiet:
        print(result)
    return result.router


def fit_with_report(
    tasks: TaskSource = None, *, start: Router | None = None, under_cost: float = UNDER_COST
) -> Fit:
    if not isinstance(under_cost, Real) or not 0.01 <= under_cost <= 100:
        raise InputError("bad-value", f"under_cost is {under_cost!r}.", "Give a number from 0.01 to 100.")
    tasks, start = load_tasks(tasks), start or Router()
    labelled = tasks.ranks != UNLABELLED
    labels = tasks.ranks[labelled]
    if len(np.unique(labels)) < 2:
        raise InputError(
            "no-labels", "Fitting needs tasks labelled with at least two levels.", "Label some more."
        )
    features, folds = tasks.features(start)[:, labelled], _folds(tasks)

    def routed(router: Router, columns: Floats) -> Integers:
        return route_scores(router, formula.score(router.weights, columns))

    unseen = np.zeros_like(labels)
    for fold in np.unique(folds):
        held = folds == fold
        unseen[held] = routed(_refit(start, features[:, ~held], labels[~held], under_cost), features[:, held])
    before, after = Confusion.of(labels, routed(start, features)), Confusion.of(labels, unseen)
    return Fit(_refit(start, features, labels, under_cost), before, after, under_cost)


def _folds(tasks: Tasks) -> Integers:
    """A fold for each labelled task. Labels are spread evenly, and copies of a text stay together."""
    labelled = [task for task in tasks if task.label]
    shuffled = [labelled[index] for index in np.random.default_rng(0).permutation(len(labelled))]
    texts = dict.fromkeys(task.text for task in sorted(shuffled, key=lambda task: task.label or ""))
    fold_of = {text: place % FOLDS for place, text in enumerate(texts)}
    return np.array([fold_of[task.text] for task in labelled], dtype=np.intp)


def _refit(start: Router, features: Floats, labels: Integers, under_cost: float) -> Router:
    """Ordinal logistic regression, pulled towards `start` and kept within the sliders' ranges."""
    from scipy.optimize import minimize
    from scipy.special import expit

    # Each threshold is a yes-or-no question, and the costs of its two mistakes add up to `mistake_costs`.
    above = labels > np.array([[0], [1]])
    sides = np.where(above, 1.0, -1.0)
    balance = len(labels) / len(LABELS) / np.bincount(labels)[labels]
    stakes = balance * np.where(above, under_cost, 1) * 2 / (1 + under_cost)
    # Labels all on one side say nothing about where a threshold lies.
    stakes[above.all(axis=1) | ~above.any(axis=1)] = 0
    origin = np.array([*start.weights, start.low_threshold, start.high_threshold, math.log(_START_SHARPNESS)])
    spread = np.array([_PRIOR_SPREAD] * (len(origin) - 1) + [1.0])

    def loss(values: Floats) -> tuple[float, Floats]:
        weights, thresholds, sharpness = values[:-3], values[-3:-1], math.exp(values[-1])
        margins = sides * sharpness * (formula.unclipped(weights, features) - thresholds[:, None])
        slopes = -stakes * expit(-margins)
        pulls = slopes * sides * sharpness
        gradient = np.concatenate(
            [(features * pulls.sum(0)).sum(1), -pulls.sum(1), [(slopes * margins).sum()]]
        )
        moved = (values - origin) / spread
        total = (stakes * np.logaddexp(0, -margins)).sum() + (moved**2).sum() / 2
        return total, gradient + moved / spread

    ranges = [*((weight.low, weight.high) for weight in WEIGHTS), (0.01, 1), (0.01, 1), (0, 5)]
    bounds = [(min(low, at), max(high, at)) for (low, high), at in zip(ranges, origin, strict=True)]
    found = minimize(loss, origin, jac=True, method="L-BFGS-B", bounds=bounds).x
    # Two decimals, as on the sliders, so that the printed router is the fitted one.
    *weights, low, high, _ = (
        float(at if abs(value - at) < 0.005 else round(value, 2))
        for value, at in zip(found, origin, strict=True)
    )
    changes = {weight.name: value for weight, value in zip(WEIGHTS, weights, strict=True)}
    return adjusted(start, **changes, low_threshold=min(low, high), high_threshold=high)


def adjusted(router: Router, **changes: Any) -> Router:
    """A tuned copy: no longer named after its file, and with `off_threshold` kept under `low_threshold`."""
    low = changes.get("low_threshold", router.low_threshold)
    off = router.off_threshold and min(router.off_threshold, low)
    return router.replace(off_threshold=off, name="", **changes)
