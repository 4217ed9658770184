"""95% intervals for figures that were measured on a sample of tasks."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
RESAMPLES = 2000
_Z = 1.959964


class Estimate(NamedTuple):
    """A figure, and the ends of its 95% interval."""

    value: float
    low: float
    high: float

    def show(self, number: Callable[[float], str]) -> str:
        """With its interval, unless that has no width."""
        if math.isnan(self.value):
            return "–"
        value, low, high = map(number, self)
        return value if self.low == self.high else f"{value} [{low}, {high}]"


NO_FIGURE = Estimate(math.nan, math.nan, math.nan)


def proportion(hits: float, total: int) -> Estimate:
    """A share with Wilson's interval, which stays honest near 0 and 1, where a bootstrap has no width.

    >>> round(proportion(20, 20).low, 2)
    0.84
    """
    share, extra = hits / total, _Z**2 / total
    middle = (share + extra / 2) / (1 + extra)
    half = math.sqrt(extra * share * (1 - share) + extra**2 / 4) / (1 + extra)
    return Estimate(share, min(share, max(0.0, middle - half)), max(share, min(1.0, middle + half)))


def paired_bootstrap(values: ArrayLike) -> Callable[[Callable[[Floats], Floats]], Estimate]:
    """Resample the rows of `values`, one for each task, and return a function that estimates from them.

    Every column sees the same draws, so what the tasks share cancels in a difference. The function takes a
    statistic of the columns' means, where `means[i]` holds column i's mean in each draw.

    >>> estimate = paired_bootstrap([[2, 1], [8, 4], [6, 3]])
    >>> estimate(lambda means: means[0] / means[1])
    Estimate(value=2.0, low=2.0, high=2.0)
    """
    table = np.asarray(values, dtype=np.float64)
    size, generator = len(table), np.random.default_rng(0)
    draws = (np.bincount(generator.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    means = (
        np.stack([table.sum(axis=0), *(np.tensordot(counts, table, 1) for counts in draws)], axis=-1) / size
    )

    def estimate(statistic: Callable[[Floats], Floats]) -> Estimate:
        figures = statistic(means)
        low, high = np.quantile(figures[1:], [0.025, 0.975])
        return Estimate(float(figures[0]), float(low), float(high))

    return estimate


def paired_difference(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The mean of `first` less the mean of `second`, where both were measured on the same tasks.

    >>> paired_difference([1, 1, 1, 0], [1, 0, 0, 0]).value
    0.5
    """
    return paired_bootstrap(np.column_stack([first, second]))(lambda means: means[0] - means[1])


def kappa_and_alpha(points: Any, pairs: NDArray[np.intp], counts: Floats) -> tuple[Estimate, Estimate]:
    """Cohen's kappa and Krippendorff's alpha, for `pairs` of rows of the sparse array `points`.

    Two ratings differ by the square of their distance. So a column for each class gives the nominal figures,
    and one column of numbers the weighted ones. A rare class may show no agreement or no disagreement by
    luck, so the intervals imagine one more row that agrees, and for their low end one that does not.
    """
    size = points.shape[0]
    if size < 2:
        return NO_FIGURE, NO_FIGURE
    commonest = np.bincount(pairs.ravel(), counts.repeat(2)).argmax()
    differing = np.column_stack([np.delete(np.arange(size), commonest), np.full(size - 1, commonest)])
    pairs = np.concatenate([pairs, np.arange(size).repeat(2).reshape(-1, 2), differing, differing[:, ::-1]])
    first, second = points[pairs[:, 0]], points[pairs[:, 1]]

    def weights(agreeing: int, disagreeing: int) -> Floats:
        imagined = [agreeing / size, disagreeing / (2 * size - 2)]
        return np.concatenate([counts, np.repeat(imagined, [size, 2 * size - 2])])

    def estimate(pooled: bool) -> Estimate:
        value = round(_agreement(first, second, weights(0, 0), pooled).value, 12)
        low = _agreement(first, second, weights(1, 1), pooled).low
        high = _agreement(first, second, weights(1, 0), pooled).high
        return Estimate(value, min(value, max(low, -1.0)), max(value, high))

    return estimate(pooled=False), estimate(pooled=True)


def _agreement(first: Any, second: Any, counts: Floats, pooled: bool) -> Estimate:
    """1 less the disagreement over that of chance, with the delta method on that ratio's logarithm.

    Kappa draws its chance pairs from each side's own ratings, and alpha from the two `pooled`.
    """
    rows = counts.sum()
    shares = counts / rows

    def mean_distances(ratings: Any, others: Any) -> Any:
        squares = (ratings * ratings).sum(axis=1) + shares @ (others * others).sum(axis=1)
        return squares - 2 * (ratings @ (shares @ others))

    seen = (first - second).power(2).sum(axis=1)
    if not shares @ seen:
        return Estimate(1.0, 1.0, 1.0)
    by_chance = (mean_distances(first, second) + mean_distances(second, first)) / 2
    if pooled:
        within = (mean_distances(first, first) + mean_distances(second, second)) / 2
        by_chance = (by_chance + within) * rows / (2 * rows - 1)
    ratio = (shares @ seen) / (shares @ by_chance)
    influence = seen / (shares @ seen) - 2 * by_chance / (shares @ by_chance) + 1
    reach = np.exp(_Z * np.sqrt(shares @ influence**2 / rows))
    return Estimate(float(1 - ratio), float(1 - ratio * reach), float(1 - ratio / reach))
