"""What a judge's verdicts say that each level loses, along a score.

One verdict says little, since a judge picks a winner between equal answers too. So no curve is drawn through
them. A few plain accounts are weighed instead, each by how well it explains the verdicts. In each, a share of
the tasks needs more than a level gives, those lie more or less towards the high scores, and they lose a gap.
"""

from itertools import combinations_with_replacement, product

import numpy as np
from scipy.special import expit, logit, ndtri, softmax

from ..tasks.dataset import Floats
from ..tradeoff import TIE

_BINS = 50
_SHARES = np.linspace(0, 1, 21).clip(0.001, 0.999)
# A level that serves every task, or none, is this many times as likely as one that serves some given share.
_ALL_OR_NONE = 2
# In log odds for a standard deviation of score. At 0 the score says nothing, but it usually says a lot.
_SLOPES = (0, 2, 3, 4, 5, 7, 10, 15)
# Real judges give the worse of two answers from 19% to 30%, and a perfect one would give it nothing.
_GAPS = (0.2, 0.3, 0.5)


def expected_losses(scores: Floats, preferred: Floats) -> Floats:
    """How far under a tie each task is expected to fall. `preferred` has a column for each lower level."""
    tasks, levels = preferred.shape
    # Thresholds are hundredths, so scores within one share their fate. Tasks are then pooled by rank.
    scores = np.floor(100 * scores)
    ranks = sum(np.searchsorted(np.sort(scores), scores, side) for side in ("left", "right"))
    bins = ranks * _BINS // (2 * tasks)
    counts = np.bincount(bins, minlength=_BINS)[:, None]
    means = (bins == np.arange(_BINS)[:, None]) @ preferred / np.maximum(counts, 1)
    standing = ndtri((np.arange(_BINS)[:, None] + 0.5) / _BINS)
    # A level leaves no more tasks short than the one below it.
    shares = np.array(list(combinations_with_replacement(_SHARES[::-1], levels)))[:, None, :]
    accounts = [
        gap * expit(logit(shares) * np.hypot(1, 0.6 * slope) + slope * standing)
        for slope, gap in product(_SLOPES, _GAPS)
    ]
    losses = np.concatenate(accounts)
    surprises = means - TIE + losses
    # The levels share high's answer, and so its luck. The last term keeps a few verdicts from being proof.
    within = preferred - means[bins]
    scatter = surprises.swapaxes(1, 2) @ (surprises * counts) + within.T @ within + np.eye(levels)
    evidence = -tasks / 2 * np.linalg.slogdet(scatter)[1]
    prior = np.log(_ALL_OR_NONE) * np.isin(shares, _SHARES[[0, -1]]).sum(axis=(1, 2))
    expected: Floats = np.tensordot(softmax(evidence + np.tile(prior, len(accounts))), losses, 1)[bins]
    return expected
