"""`agreement`: how far two sets of labels agree, variable by variable."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan, nan
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..errors import InputError
from ..stats import Estimate, kappa_and_alpha, proportion
from ..text.language import tr
from .columns import Missing, aligned, by_status, columns_of, comparable, is_labelled, order_of, values_of
from .table import frame_of

NO_FIGURE = Estimate(nan, nan, nan)


@dataclass(frozen=True)
class Agreement:
    """Two sets of labels for one variable. `order` is its scale, if it has one besides that of numbers."""

    pairs: list[tuple[Any, Any]]
    failed: int
    order: Sequence[Any]

    @classmethod
    def between(cls, first: Sequence[Any], second: Sequence[Any], order: Sequence[Any]) -> "Agreement":
        rated = [pair for pair in zip(first, second, strict=True) if Missing.BLANK not in pair]
        pairs = [pair for pair in rated if Missing.FAILED not in pair]
        return cls(pairs, len(rated) - len(pairs), order)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        if not self.pairs:
            return dict.fromkeys(["accuracy", "kappa", "alpha"], NO_FIGURE)
        accuracy = proportion(sum(a == b for a, b in self.pairs), len(self.pairs))
        values = [value for side in zip(*self.pairs, strict=True) for value in side]
        kappa, alpha = _figures(_indicators([(value,) for value in values]))
        figures = {"kappa": kappa, "alpha": alpha}
        if weighted := self._weighted():
            figures |= {"weighted_kappa": weighted[0], "weighted_alpha": weighted[1]}
        if accuracy.value == 1:  # The jackknife has no width here, so the accuracy's interval lends its own.
            by_chance = sum((count / len(values)) ** 2 for count in Counter(values).values())
            perfect = Estimate(1.0, max(-1, 1 - (1 - accuracy.low) / (1 - by_chance or nan)), 1.0)
            figures = dict.fromkeys(figures, perfect if by_chance < 1 else NO_FIGURE)
        return {"accuracy": accuracy, **figures}

    def summary(self) -> dict[str, Any]:
        """Plain numbers, with None for a figure that is not defined."""
        ends = {
            name + end: None if isnan(estimate.value) else number
            for name, estimate in self.estimates.items()
            for end, number in zip(("", "_low", "_high"), estimate, strict=True)
        }
        return {"n": len(self.pairs), "failed": self.failed, **ends}

    def classes(self) -> list[dict[str, Any]]:
        """Each class's figures, the commonest first, with the second labels taken as right."""
        given, right, both = Counter[Any](), Counter[Any](), Counter[Any]()
        for pair, count in Counter(self.pairs).items():
            first, second = (each if isinstance(each, frozenset) else {each} for each in pair)
            for counter, members in ((given, first), (right, second), (both, first & second)):
                counter.update(dict.fromkeys(members, count))
        return [
            {
                "class": each,
                "n": right[each],
                "precision": both[each] / given[each] if given[each] else None,
                "recall": both[each] / right[each] if right[each] else None,
            }
            for each in sorted(right | given, key=lambda each: (-right[each], str(each)))
        ]

    def _weighted(self) -> tuple[Estimate, Estimate] | None:
        """With partial credit for lists that overlap, and for values that are near on a scale."""
        values = [
            each for side in zip(*(p for p in self.pairs if None not in p), strict=True) for each in side
        ]
        distinct = set(values)
        if distinct and all(isinstance(each, frozenset) for each in distinct):
            return _figures(_indicators(values))
        places: dict[Any, Any] = {each: place for place, each in enumerate(self.order)} or {
            each: each for each in distinct if isinstance(each, Real) and not isinstance(each, bool)
        }
        if not distinct or distinct - places.keys():
            return None
        points = np.array([places[value] for value in values], dtype=float)
        _, inverse, counts = np.unique(points, return_inverse=True, return_counts=True)
        ranks = (counts.cumsum() - counts / 2)[inverse]  # Krippendorff's ordinal metric is that of mid-ranks.
        kappa, alpha = (_figures(sparse.csr_array((each - each[0])[:, None])) for each in (points, ranks))
        return kappa[0], alpha[1]


def _indicators(sets: Sequence[Any]) -> Any:
    """A row for each set, and a column for each class."""
    places: dict[Any, int] = {}
    columns = [places.setdefault(member, len(places)) for members in sets for member in members]
    starts = np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(sets), len(places) or 1))


def _figures(points: Any) -> tuple[Estimate, Estimate]:
    half = points.shape[0] // 2
    return kappa_and_alpha(points[:half], points[half:])


def agreement(a: Any, b: Any, *, by_class: bool = False) -> Any:
    """How far two sets of labels agree: a model and gold, two people, two codebooks or two runs.

    Each is a table, a Series or a list. The frame has a row for each variable that they share, with `n`,
    `failed`, `accuracy`, Cohen's `kappa` and Krippendorff's `alpha`, and the ends of their 95% intervals.
    Numbers, ordered categories and lists also get `weighted_kappa` and `weighted_alpha`.
    `by_class` gives each class's `precision` and `recall` instead, with `b` taken as right.

    >>> float(dsh.agreement(["x", "x", "y", "y"], ["x", "y", "y", "y"]).kappa.iloc[0])
    0.5
    """
    first, second = columns_of(a), columns_of(b)
    shared = {name: (column, second[name]) for name, column in first.items() if name in second}
    if len(first) == len(second) == 1:
        name = next((each for each in (*first, *second) if each is not None), "label")
        shared = {name: (*first.values(), *second.values())}
    found = {}
    for name, (ours, theirs) in shared.items():
        rows = ours if hasattr(ours, "iloc") else values_of(ours)
        left, right = _labels(a, rows, rows), _labels(b, theirs, rows)
        kinds = [{_kind(value) for value in set(side)} - {None} for side in (left, right)]
        if all(kinds) and not kinds[0] & kinds[1]:
            cause = tr("The two columns {name} hold different kinds of value, such as 1 and '1'.", name=name)
            raise InputError("bad-labels", cause, tr("Convert one of them."))
        found[name] = Agreement.between(left, right, order_of(ours) or order_of(theirs))
    if not any(each.pairs for each in found.values()):
        cause = tr("No row has a label for the same variable in both.")
        raise InputError("bad-labels", cause, tr("Check that their column names and their indexes match."))
    if by_class:
        records = [{"variable": name, **row} for name, each in found.items() for row in each.classes()]
        return frame_of(records, a, indexed=2)
    return frame_of([{"variable": name, **each.summary()} for name, each in found.items()], a, indexed=1)


def _labels(table: Any, column: Any, rows: Any) -> list[Any]:
    """In the order of `rows`. In a table from `label`, the status says what a blank means."""
    values = [comparable(value) for value in aligned(column, rows)]
    if not is_labelled(table):
        return [Missing.BLANK if value is None else value for value in values]
    return list(map(by_status, values, aligned(table["status"], rows)))


def _kind(value: Any) -> type | None:
    if value is None or isinstance(value, Missing):
        return None
    return Real if isinstance(value, Real) else str if isinstance(value, str) else type(value)
