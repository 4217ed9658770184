"""The named weights, and the one formula that turns features into a score.

`Router.features(...)` gives one number for each entry of `WEIGHTS`, in that order, and
`Router.weights` gives the values that multiply them. The score is their dot product, clipped to
0..1. It is written in plain arithmetic, so the same call scores one request or a whole table:

    columns = numpy.array([router.features(task) for task in tasks]).T
    scores = score(router.weights, columns)

Features depend on a router's keywords, but never on its weights or thresholds.
"""

from collections.abc import Iterable
from operator import mul
from typing import Any, NamedTuple


class Weight(NamedTuple):
    """A `Router` parameter: its name, the name of its reason, its meaning and a sensible slider range."""

    name: str
    reason: str
    help: str
    low: float
    high: float


WEIGHTS = (
    Weight("base_score", "base", "The score before anything is known", 0.0, 1.0),
    Weight("length_weight", "length", "A long request, not counting pasted data", 0.0, 0.6),
    Weight("structure_weight", "structure", "Many clauses and conditions", 0.0, 0.6),
    Weight("wording_weight", "wording", "The learned model of words and characters", 0.0, 1.0),
    Weight("hard_weight", "hard", "Keywords of hard work, such as debugging or planning", 0.0, 0.6),
    Weight("routine_weight", "routine", "Keywords of routine work, such as tests or analysis", -0.3, 0.3),
    Weight("easy_weight", "easy", "Keywords of trivial work, such as renaming", -0.6, 0.0),
    Weight("error_weight", "errors", "Each tool error since the last success, up to three", 0.0, 0.6),
    Weight("previous_weight", "previous turn", "The score that a bare follow-up inherits", 0.0, 1.5),
    Weight("retry_weight", "still wrong", "A complaint about the previous answer", 0.0, 0.6),
)


def unclipped(weights: Iterable[float], features: Iterable[Any]) -> Any:
    """The score before clipping, which is linear in the weights."""
    return sum(map(mul, weights, features))


def score(weights: Iterable[float], features: Iterable[Any]) -> Any:
    """The score in 0..1: a float for floats, an array for one array of values per feature."""
    total = unclipped(weights, features)
    return total * ((total > 0) & (total < 1)) + (total >= 1)
