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


def kappa_and_alpha(first: Any, second: Any, counts: Floats) -> tuple[Estimate, Estimate]:
    """Cohen's kappa and Krippendorff's alpha, from two sparse arrays of ratings and each pair's count.

    Two ratings differ by the square of their distance. So a column for each class gives the nominal figures,
    and one column of numbers the weighted ones. The intervals are the jackknife's, and take linear time.
    """
    sum_1, sum_2 = counts @ first, counts @ second
    squares, products = (first * first + second * second).sum(axis=1), (first * second).sum(axis=1)
    distances, both = (first - second).power(2).sum(axis=1), sum_1 + sum_2

    def less(total: Any, each: Any) -> Any:
        """A sum over all rows, and then without one row of each pair in turn."""
        return total - np.append(0.0, each)

    rows, seen, spread = (less(counts @ each, each) for each in (np.ones(len(counts)), distances, squares))
    across = less(sum_1 @ sum_2, first @ sum_2 + second @ sum_1 - products)
    pooled = less(both @ both, 2 * ((first + second) @ both) - squares - 2 * products)
    with np.errstate(all="ignore"):  # With one value throughout, there is no figure.
        kappa = _from_ratios(rows * seen / (rows * spread - 2 * across), counts)
        return kappa, _from_ratios((2 * rows - 1) * seen / (2 * rows * spread - pooled), counts)


def _from_ratios(ratios: Floats, counts: Floats) -> Estimate:
    """1 less the ratio of the disagreement to that of chance, whose logarithm is nearer to normal."""
    ratio, others, size = ratios[0], np.nan_to_num(ratios[1:], posinf=0, neginf=0), counts.sum()
    variance = (size - 1) / size * (counts @ (others - counts @ others / size) ** 2)
    reach = np.exp(_Z * np.sqrt(variance) / ratio)
    return Estimate(float(1 - ratio), float(max(-1, 1 - ratio * reach)), float(1 - ratio / reach))
