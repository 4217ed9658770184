"""The cheapest router that a sweep's measurements support.

1. A ridge regression scores each task by what more effort gains on it.
2. Each task is scored again by a regression that never saw it. Those scores show which levels' results
   the text can foretell, and both steps are run once more on just those.
3. The accuracy of each level is smoothed along those scores, so that luck is not mistaken for a gain.
4. The thresholds are the cheapest whose smoothed loss is within `max_loss`.

A judged sweep is scored once, and `verdicts.py` takes the place of step 3.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr
from scipy.special import softmax

from ...display.report import Report, percent
from ...effort import formula
from ...effort.decision import Level, nearest_level
from ...effort.router import Router
from ...errors import InputError, Note
from ...stats import paired_difference
from ...text.language import tr, tr_plural
from ..metrics import show_shares
from ..sweeps import Sweep
from ..tasks.dataset import Floats, Integers
from ..tradeoff import ROUNDING, TIE, Measurements, adjusted, cuts_among, with_cuts
from .shared import Fit, Words, folds_of
from .verdicts import expected_losses

Mask = NDArray[np.bool_]

FOLDS = 10
ENOUGH_TASKS = 100
_RIDGE = 4.0
# Verdicts are noisier than a key's, so words are held back more and the starting router is believed at first:
# a standard deviation of its score is taken to lose this much.
_JUDGED_RIDGE, _TRUST = 16.0, 0.1
# The permitted loss is not spent on tasks that are expected to fall this far under a tie.
_MOST_RISK = 0.05
# How much a task's extra cost counts against its gain, when both are as large as the workload's mean.
_COST_SHARE = 0.4
# The starting router's score and the length are each worth more than a word, so they are held back less.
_HINT_SCALE = 2.0
_TEXT_REASONS = ("length", "structure", "wording", "language", "reasoning", "hard", "routine", "easy")
_TEXT_WEIGHTS = tuple(f"{name}_weight" for name in _TEXT_REASONS)
_LOWEST_SCORE, _HIGHEST_SCORE = 0.1, 0.9
# A text is a stranger when it has under this share of the known words that the least typical tasks have.
_FAMILIAR = 0.4
# How far along the scores a task counts as similar, and how firmly the line through those is held level.
_BANDWIDTH, _FLATTENING = 0.31, 0.25
# Before any measurement, a step up in effort either changes nothing, or gains about this much accuracy.
_CHANCE_OF_NO_GAIN, _USUAL_GAIN, _GAIN_SPREAD = 0.7, 0.3, 0.25
# Costs this close count as equal: no accuracy is risked, and no router is kept, to save so little.
_NEGLIGIBLE = 0.02


@dataclass(frozen=True, repr=False)
class CostFit(Fit):
    """`columns` has the measured level that each task got out of fold. `fixed` is set if no router paid."""

    measured: Measurements
    columns: Integers
    max_loss: float
    fixed: Level | None

    def report(self) -> Report:
        data, size, loss = self.measured, len(self.columns), percent(self.max_loss)
        if data.judged:
            heading = tr(
                "Fitted to {n:,} judged tasks, so that at most {loss} more lose to high than win.",
                n=size,
                loss=loss,
            )
        else:
            heading = tr_plural(
                "Fitted to {n:,} measured task, to lose at most {loss} of the best level's right answers.",
                "Fitted to {n:,} measured tasks, to lose at most {loss} of the best level's right answers.",
                size,
                loss=loss,
            )
        name = tr("router, out of fold ({shares})", shares=show_shares(data.shares(self.columns)))
        rows = data.rows() if self.fixed else data.rows((name, data.point(self.columns)))
        return Report(heading, rows, *self.cautions)

    @property
    def cautions(self) -> list[Note]:
        cautions = []
        if self.fixed:
            cause = tr(
                "No router beats a fixed level here, so this one always picks {level}.", level=self.fixed
            )
            cautions.append(Note("fixed-level", cause))
        accuracy = self.measured.accuracy
        best = accuracy[:, -1 if self.measured.judged else accuracy.mean(axis=0).argmax()]
        loss = paired_difference(best, accuracy[np.arange(len(best)), self.columns])
        if loss.value > self.max_loss * best.mean() + ROUNDING:
            cause = tr(
                "It measured {loss:.1f} points under the best level (95% interval {low:.1f} to {high:.1f}), "
                "which the fit puts down in part to chance.",
                loss=100 * loss.value,
                low=100 * loss.low,
                high=100 * loss.high,
            )
            cautions.append(Note("uncertain-loss", cause, tr("More tasks or repeats would settle it.")))
        if len(best) < ENOUGH_TASKS:
            cause = tr("With so few tasks, the loss on new ones may well be larger.")
            cautions.append(Note("few-tasks", cause, tr("Measure {n} or more.", n=ENOUGH_TASKS)))
        return cautions + self.measured.notes


def fit_to_costs(sweep: Sweep, start: Router, max_loss: float | None) -> CostFit:
    data = sweep.measured
    if data is None:
        cause = tr("No task in this sweep has all its runs.")
        raise InputError("not-measured", cause, tr("Run the same sweep again to finish it."))
    if not data.accuracy.any():
        cause = tr("No reply in this sweep was graded right, so there is nothing to fit.")
        raise InputError("all-wrong", cause, tr("Compare the replies with the answers in to_frame()."))
    max_loss = data.usual_loss if max_loss is None else max_loss
    tasks = [task for task, finished in zip(sweep, data.finished, strict=True) if finished]
    words, features = Words(tasks), sweep.features(start)[:, data.finished]
    folds = folds_of(tasks, FOLDS)
    if data.judged:  # A judge says only how an answer stands to high's, so that is the standard to keep.
        top = data.levels.index("high") + 1
        data = replace(
            data, levels=data.levels[:top], cost=data.cost[:, :top], accuracy=data.accuracy[:, :top]
        )
        # Before any verdict, the best guess at what needs thinking is whether it is reasoning work.
        guess, need = start.replace(reasoning_weight=1.0), (TIE - data.accuracy).sum(axis=1) / max(top - 1, 1)
        router, scores = _learn_scores(guess, words, features, folds, need, _JUDGED_RIDGE, _TRUST)
        losses = np.column_stack([expected_losses(scores, data.accuracy[:, :-1]), np.zeros(len(tasks))])
        losses[losses > max(_MOST_RISK, max_loss)] = 1
    else:
        need, learn = _need(data), partial(_learn_scores, start, words, features, folds)
        router, scores = learn(_steadied(need, data, learn(need)[1]))
        expected = _expected_accuracy(scores, need, data.accuracy)
        # A gain over the best fixed level is not spent on losses elsewhere: it is the likeliest to be luck.
        losses = np.maximum(expected[:, [expected.mean(axis=0).argmax()]] - expected, 0)
    allowed = max_loss * data.accuracy.mean(axis=0).max() + ROUNDING
    cuts = cuts_among(len(data.levels))
    lost = cuts.means(scores, losses)
    costs = np.where(lost <= allowed, cuts.means(scores, data.cost), np.inf)
    fixed_costs = np.where(losses.mean(axis=0) <= allowed, data.cost.mean(axis=0), np.inf)

    if costs.min() < (1 - _NEGLIGIBLE) * fixed_costs.min():
        chosen = cuts.scores[np.where(costs <= (1 + _NEGLIGIBLE) * costs.min(), lost, np.inf).argmin()]
        columns = np.searchsorted(chosen, scores, side="right")
        router = _careful_with_strangers(with_cuts(router, data.levels, chosen), words)
        return CostFit(router, data, columns, max_loss, None)
    column = int(fixed_costs.argmin())
    level = data.levels[column]
    fixed = adjusted(start, levels=(level,), workload=words.workload())
    return CostFit(fixed, data, np.full(len(tasks), column), max_loss, level)


def _careful_with_strangers(router: Router, words: Words) -> Router:
    """Nothing was measured on text unlike the workload's, so that starts at high, or the nearest level."""
    familiar = _FAMILIAR * float(np.quantile(words.known_shares, 0.05))
    starts = [*router.bands.values(), 1.0]
    band = list(router.bands).index(nearest_level("high", router.bands))
    to_middle = (starts[band] + starts[band + 1]) / 2 - router.base_score
    workload = replace(router.workload, familiar=round(familiar, 3), unfamiliar_value=round(to_middle, 3))
    return router.replace(workload=workload)


def _gain(data: Measurements) -> Floats:
    """What each task gains from the top level, over all the lower ones."""
    gain: Floats = (data.accuracy[:, -1:] - data.accuracy).sum(axis=1)
    return gain


def _need(data: Measurements) -> Floats:
    """Each task's gain, less part of what that costs."""
    gain = _gain(data)
    extra = (data.cost[:, -1:] - data.cost).sum(axis=1)
    price = _COST_SHARE * max(gain.mean(), 0) / extra.mean() if extra.mean() > 0 else 0
    need: Floats = gain - price * extra
    return need


def _steadied(need: Floats, data: Measurements, scores: Floats) -> Floats:
    """The need, with its gain taken from the blend of the levels' results that follows the scores.

    Where the top level does about as well on every kind of task, its failures are only noise in the gain.
    """
    results = data.accuracy - data.accuracy.mean(axis=0)
    blend = results @ np.linalg.lstsq(results, scores, rcond=None)[0]
    if blend @ blend < ROUNDING:
        return need
    gain = _gain(data)
    steadied: Floats = need - gain + blend * (gain @ blend) / (blend @ blend)
    return steadied


def _learn_scores(
    start: Router,
    words: Words,
    features: Floats,
    folds: Integers,
    need: Floats,
    ridge: float = _RIDGE,
    trust: float = 0,
) -> tuple[Router, Floats]:
    """A router whose score follows `need`, and each task's score from a fit that left out its fold."""
    feature = dict(zip((weight.name for weight in formula.WEIGHTS), features, strict=True))
    usual = sum(getattr(start, name) * feature[name] for name in _TEXT_WEIGHTS)
    hints = _HINT_SCALE * np.column_stack([usual, feature["length_weight"]])
    inputs = sparse.hstack([sparse.csr_array(hints), words.matrix], format="csr")
    prior = np.zeros(inputs.shape[1])
    prior[0] = trust / max(hints[:, 0].std(), 0.1)
    everything = np.ones(len(need), dtype=bool)
    # A hint that points backwards is dropped, so that "hard" keywords and length never lower a score.
    used = np.ones(inputs.shape[1], dtype=bool)

    def learn(rows: Mask) -> Floats:
        believed: Floats = prior * used
        return believed + _ridge(inputs, need - inputs @ believed, rows, used, ridge)

    while (backwards := (found := learn(everything))[:2] < 0).any():
        used[:2] &= ~backwards

    centre = inputs.mean(axis=0)
    unseen = np.zeros(len(need))
    for fold in np.unique(folds):
        held = folds == fold
        values = learn(~held)
        unseen[held] = inputs[held] @ values - centre @ values

    # Tasks that differ by less than a point are alike, and stretching that would give huge weights.
    scale = (_HIGHEST_SCORE - _LOWEST_SCORE) / max(np.ptp(unseen), 0.01)
    of_usual, of_length = scale * _HINT_SCALE * found[:2]
    weights = {name: of_usual * getattr(start, name) for name in _TEXT_WEIGHTS}
    weights["length_weight"] += of_length
    weights["base_score"] = _LOWEST_SCORE - scale * (unseen.min() + centre @ found)
    rounded = {name: round(float(value), 3) or 0.0 for name, value in weights.items()}
    router = adjusted(start, **rounded, workload=words.workload(scale * found[2:]), workload_weight=1.0)
    scores = _LOWEST_SCORE + scale * (unseen - unseen.min()) + start.error_weight * feature["error_weight"]
    return router, scores.clip(0, 1)


def _ridge(inputs: sparse.csr_array, target: Floats, rows: Mask, columns: Mask, ridge: float) -> Floats:
    """Ridge regression on some of the rows and columns.

    It is centred on all the rows. A fold's own intercept would lean away from the tasks left out of it.
    """
    centre = inputs.mean(axis=0)

    def forward(values: Floats) -> Floats:
        values = values * columns
        return np.where(rows, inputs @ values - centre @ values, 0)

    def backward(errors: Floats) -> Floats:
        errors = errors * rows
        return np.where(columns, errors @ inputs - centre * errors.sum(), 0)

    centred = LinearOperator(inputs.shape, forward, backward, dtype=np.float64)
    values: Floats = lsqr(centred, (target - target.mean()) * rows, ridge**0.5, atol=1e-4, btol=1e-4)[0]
    return values


def _expected_accuracy(scores: Floats, need: Floats, accuracy: Floats) -> Floats:
    """For each task, what each level is expected to gain over the lowest, judging by similar scores."""
    grid = np.linspace(0, 1, 101)
    # The less the scores say about the need, the further away a task still counts as similar.
    varies = scores.std() > ROUNDING and need.std() > ROUNDING
    fit = max(float(np.corrcoef(scores, need)[0, 1]), 0.001) if varies else 0.001
    width = _BANDWIDTH * scores.std() * np.sqrt(1 - fit**2) / fit * (len(scores) / 300) ** -0.2
    steps = np.diff(accuracy, axis=1)
    gains = [_gains_near(at, scores, steps, width + 0.002) for at in grid]
    totals = np.cumsum(np.column_stack([np.zeros(len(grid)), gains]), axis=1)
    expected: Floats = totals[np.abs(scores[:, None] - grid).argmin(axis=1)]
    return expected


def _gains_near(at: float, scores: Floats, steps: Floats, width: float) -> Floats:
    """A rising line through the nearby tasks: a plain mean would drown a few hard ones among the rest."""
    shares = softmax(-0.5 * ((scores - at) / width) ** 2)
    offsets = scores - shares @ scores
    slopes = (shares * offsets) @ steps / (shares @ offsets**2 + _FLATTENING * width**2)
    return _believed(steps + np.outer(at - scores, np.maximum(slopes, 0)), shares)


def _believed(steps: Floats, shares: Floats) -> Floats:
    """The posterior mean gain from each level to the next, when each task counts for its share.

    It averages over every choice of which steps gain anything at all, each by how well it fits.
    """
    mean, size = shares @ steps, steps.shape[1]
    weight = shares @ shares
    # The second term is one imagined disagreement, so that a few tasks that agree are not taken for proof.
    noise = weight * ((steps - mean).T * shares) @ (steps - mean) + weight**2 * np.eye(size)
    evidence, estimates = [], []
    for real in map(np.array, product((0, 1), repeat=size)):
        prior, spread = _USUAL_GAIN * real, np.diag(_GAIN_SPREAD**2 * real)
        surprise = np.linalg.solve(noise + spread, mean - prior)
        likelihood = -0.5 * (surprise @ (mean - prior) + np.linalg.slogdet(noise + spread)[1])
        evidence.append(likelihood + np.log(np.where(real, 1 - _CHANCE_OF_NO_GAIN, _CHANCE_OF_NO_GAIN)).sum())
        estimates.append(prior + spread @ surprise)
    believed: Floats = softmax(evidence) @ np.array(estimates)
    return believed
