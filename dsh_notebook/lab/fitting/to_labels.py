"""Weights, words and thresholds from labels, by ordinal logistic regression."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from ...display.report import Report, percent
from ...effort import formula
from ...effort.decision import LEVELS
from ...effort.formula import WEIGHTS
from ...effort.router import Router
from ...effort.workload import Workload
from ...errors import InputError, Note
from ...text.language import tally, tr, tr_plural
from ..metrics import Confusion, route_scores
from ..tasks.dataset import LABELS, UNLABELLED, Floats, Integers, Tasks
from ..tradeoff import adjusted
from .shared import Fit, Words, folds_of

FOLDS = 5
# With 30 tasks, the standard error of one level's hit rate is still up to nine points.
ENOUGH_PER_LEVEL = 30
# How far a parameter is expected to move from its start. It keeps a few labels from overturning it.
_PRIOR_SPREAD = 0.08
_WORD_SPREAD = 2.0  # in log odds
_START_SHARPNESS = 10.0
_WORTH_WORDS = 0.05


@dataclass(frozen=True, repr=False)
class LabelFit(Fit):
    """`before` is the starting router on all the labels, and `after` is cross-validated."""

    before: Confusion
    after: Confusion
    under_cost: float

    def report(self) -> Report:
        heading = tr_plural(
            "Fitted to {n:,} label, with under-thinking costing {cost:g} × over-thinking.",
            "Fitted to {n:,} labels, with under-thinking costing {cost:g} × over-thinking.",
            int(self.before.counts.sum()),
            cost=self.under_cost,
        )
        both = self.before, self.after
        rows = [
            ["", tr("before"), tr("cross-validated")],
            [tr("balanced accuracy"), *(percent(each.balanced_accuracy) for each in both)],
            [tr("max sent to low"), *(percent(each.max_to_low) for each in both)],
            [tr("cost of mistakes"), *(f"{_mistakes(each, self.under_cost):.3f}" for each in both)],
        ]
        return Report(heading, rows, *self.cautions)

    @property
    def cautions(self) -> list[Note]:
        cautions = []
        counts = self.before.counts.sum(axis=1)
        if counts.min() < ENOUGH_PER_LEVEL:
            found = tally(zip(LABELS, counts, strict=True))
            cause = tr("Too few labels to trust these figures ({found}).", found=found)
            cautions.append(Note("few-labels", cause, tr("Label {n} of each.", n=ENOUGH_PER_LEVEL)))
        if _mistakes(self.after, self.under_cost) >= _mistakes(self.before, self.under_cost):
            cause = tr(
                "On tasks that it had not seen, the fit did no better than the router it started from."
            )
            cautions.append(Note("no-better", cause))
        return cautions


def _mistakes(confusion: Confusion, under_cost: float) -> float:
    """A task costs 1 for each level too high, and `under_cost` for each level too low."""
    too_high = np.arange(len(LABELS)) - np.arange(len(LABELS))[:, None]
    return confusion.mean_of(np.where(too_high > 0, too_high, -under_cost * too_high)) or 0.0


def fit_to_labels(tasks: Tasks, start: Router, under_cost: float) -> LabelFit:
    labelled = tasks.ranks != UNLABELLED
    labels = tasks.ranks[labelled]
    if len(np.unique(labels)) < 2:
        cause = tr("Fitting needs tasks labelled with at least two levels.")
        raise InputError("no-labels", cause, tr("Label some more."))
    before = route_scores(start, formula.score(start.weights, tasks.features(start)[:, labelled]))
    # The words are learned afresh, and labels can name any thinking level.
    levels = LEVELS if "off" in start.levels else LABELS
    start = adjusted(start, workload=Workload(), workload_weight=1.0, levels=levels)
    chosen = [task for task in tasks if task.label]
    features, words, folds = tasks.features(start)[:, labelled], Words(chosen), folds_of(chosen, FOLDS)

    def cross_validated(matrix: sparse.csr_array) -> Confusion:
        unseen = np.zeros_like(labels)
        for fold in np.unique(folds):
            held = folds == fold
            router, values = _refit(start, features[:, ~held], matrix[~held], labels[~held], under_cost)
            scores = formula.unclipped(router.weights, features[:, held]) + matrix[held] @ values
            unseen[held] = route_scores(router, scores.clip(0, 1))
        return Confusion.of(labels, unseen)

    # A router without words is simpler, and fits in one line of code, so they have to earn their place.
    no_words = words.matrix[:, :0]
    plain, worded = cross_validated(no_words), cross_validated(words.matrix)
    helps = _mistakes(worded, under_cost) < (1 - _WORTH_WORDS) * _mistakes(plain, under_cost)
    router, values = _refit(start, features, words.matrix if helps else no_words, labels, under_cost)
    router = router.replace(workload=words.workload(values if helps else None))
    return LabelFit(router, Confusion.of(labels, before), worded if helps else plain, under_cost)


def _refit(
    start: Router, features: Floats, words: sparse.csr_array, labels: Integers, under_cost: float
) -> tuple[Router, Floats]:
    """A router pulled towards `start` and kept within the sliders' ranges, and a value for each word."""
    # Each threshold is a yes-or-no question, and the costs of its two mistakes add up to the report's.
    above = labels > np.array([[0], [1]])
    sides = np.where(above, 1.0, -1.0)
    balance = len(labels) / len(LABELS) / np.bincount(labels)[labels]
    stakes = balance * np.where(above, under_cost, 1) * 2 / (1 + under_cost)
    # Labels all on one side say nothing about where a threshold lies.
    stakes[above.all(axis=1) | ~above.any(axis=1)] = 0
    named = [*start.weights, start.low_threshold, start.high_threshold, math.log(_START_SHARPNESS)]
    origin = np.concatenate([named, np.zeros(words.shape[1])])
    spread = np.repeat([_PRIOR_SPREAD, 1.0, _WORD_SPREAD], [len(named) - 1, 1, words.shape[1]])
    parts = [len(WEIGHTS), len(WEIGHTS) + 2, len(named)]

    def loss(moved: Floats) -> tuple[float, Floats]:
        """`moved` is each parameter's distance from its start, in units of its spread."""
        weights, thresholds, log_sharpness, odds = np.split(origin + moved * spread, parts)
        sharpness = math.exp(log_sharpness[0])
        by_weights = sharpness * (weights @ features - thresholds[:, None])
        margins = sides * (by_weights + words @ odds)
        pulls = -stakes * expit(-margins) * sides
        on_task = pulls.sum(axis=0)
        gradient = np.concatenate(
            [
                sharpness * (features @ on_task),
                -sharpness * pulls.sum(axis=1),
                [(pulls * by_weights).sum()],
                on_task @ words,
            ]
        )
        return (stakes * np.logaddexp(0, -margins)).sum() + moved @ moved / 2, gradient * spread + moved

    ranges = [*((weight.low, weight.high) for weight in WEIGHTS), (0.01, 1), (0.01, 1), (0, 5)]
    ranges += [(-math.inf, math.inf)] * words.shape[1]
    lowest, highest = (np.array(ranges).T - origin) / spread
    bounds = Bounds(np.minimum(lowest, 0), np.maximum(highest, 0))
    options = {"ftol": 1e-6, "maxiter": 100}
    moved = minimize(
        loss, np.zeros(len(origin)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
    found, odds = np.split(origin + moved * spread, [len(named)])
    # Two decimals, as on the sliders, so that the printed router is the fitted one.
    *weights, low, high, _ = (
        float(at if abs(value - at) < 0.005 else round(value, 2) or 0)
        for value, at in zip(found, named, strict=True)
    )
    changes = {weight.name: value for weight, value in zip(WEIGHTS, weights, strict=True)}
    router = adjusted(start, **changes, low_threshold=min(low, high), high_threshold=high)
    return router, odds / math.exp(found[-1])
