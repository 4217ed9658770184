"""What a pilot on the gold rows shows: each level's agreement and cost, and the level to use."""

import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..stats import NO_FIGURE, Estimate, paired_difference, proportion
from .agreement import Agreement

LEVELS = ("off", "low", "high")
MOST_ROWS = 200
_ABOUT_THE_SAME = 1.1


class Result(NamedTuple):
    """One level on the pilot's rows."""

    level: str
    right: list[bool | None]
    """Whether each row matches gold in every variable. None where the row failed."""
    variables: dict[str, Agreement]
    cost: float
    """Of the whole job at this level."""

    @property
    def accuracy(self) -> Estimate:
        answered = len(self.right) - self.right.count(None)
        return proportion(self.right.count(True), answered) if answered else NO_FIGURE

    @property
    def share(self) -> float:
        """Of all rows, so that a level gains nothing by failing on the hard ones."""
        return self.right.count(True) / len(self.right)

    def summary(self) -> dict[str, Any]:
        """`kappa` is that of the weakest variable."""
        variables = {name: each.summary() for name, each in self.variables.items()}
        kappa = min((each["kappa"] for each in variables.values() if each["kappa"] is not None), default=None)
        accuracy, failed = None if self.accuracy is NO_FIGURE else list(self.accuracy), self.right.count(None)
        return {
            "accuracy": accuracy,
            "kappa": kappa,
            "failed": failed,
            "cost": self.cost,
            "variables": variables,
        }


def some_of(prompts: Iterable[str]) -> list[str]:
    """Chosen by a hash of their text, so that reordering or adding rows keeps most of a paid pilot."""
    return sorted(prompts, key=lambda prompt: zlib.crc32(prompt.encode("utf-8", "replace")))[:MOST_ROWS]


def choose(results: list[Result], max_loss: float) -> Result:
    """The cheapest level within `max_loss` of the best, or a lower one that costs about the same."""
    best = max(result.share for result in results)
    close = [result for result in results if best - result.share <= max_loss + 1e-9]
    return next(each for each in close if each.cost <= _ABOUT_THE_SAME * min(each.cost for each in close))


def possible_loss(results: list[Result], chosen: Result) -> float:
    """With no row on which two levels differ, the rule of three bounds how often they might."""
    own = list(map(bool, chosen.right))
    losses = [paired_difference(list(map(bool, other.right)), own).high for other in results]
    return min(1, max(3 / len(own), *losses))
