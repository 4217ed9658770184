"""`agreement`: how far two sets of labels agree, variable by variable."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import isnan
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..errors import InputError
from ..stats import NO_FIGURE, Estimate, Floats, kappa_and_alpha, proportion
from ..text.language import tr
from .columns import (
    BLANK,
    FAILED,
    aligned,
    by_status,
    columns_of,
    comparable,
    is_labelled,
    order_of,
    values_of,
)
from .table import frame_of


class Agreement:
    """Two sets of labels for one variable. `order` is its scale, if it has one besides that of numbers."""

    def __init__(self, first: Sequence[Any], second: Sequence[Any], order: Sequence[Any]) -> None:
        counts = Counter(zip(first, second, strict=True))
        rated = {pair: count for pair, count in counts.items() if BLANK not in pair}
        self.pairs = Counter({pair: count for pair, count in rated.items() if FAILED not in pair})
        self.n, self.failed = self.pairs.total(), sum(rated.values()) - self.pairs.total()
        self._order = order

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        if not self.n:
            return dict.fromkeys(["accuracy", "kappa", "alpha"], NO_FIGURE)
        accuracy = proportion(sum(count for (a, b), count in self.pairs.items() if a == b), self.n)
        values, pairs, counts = _numbered(self.pairs)
        kappa, alpha = kappa_and_alpha(_indicators([(value,) for value in values]), pairs, counts)
        return {"accuracy": accuracy, "kappa": kappa, "alpha": alpha, **self._weighted()}

    def summary(self) -> dict[str, Any]:
        """Plain numbers, with None for a figure that is not defined."""
        ends = {
            name + end: None if isnan(estimate.value) else number
            for name, estimate in self.estimates.items()
            for end, number in zip(("", "_low", "_high"), estimate, strict=True)
        }
        return {"n": self.n, "failed": self.failed, **ends}

    def classes(self) -> list[dict[str, Any]]:
        """Each class's figures, the commonest first, with the second labels taken as right."""
        given, right, both = Counter[Any](), Counter[Any](), Counter[Any]()
        for pair, count in self.pairs.items():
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

    def _weighted(self) -> dict[str, Estimate]:
        """With partial credit for lists that overlap, and for values that are near on a scale."""
        values, pairs, counts = _numbered({pair: n for pair, n in self.pairs.items() if None not in pair})
        if not values:
            return {}
        places = {each: place for place, each in enumerate(self._order)}
        if all(isinstance(each, frozenset) for each in values):
            kappa, alpha = kappa_and_alpha(_indicators(values), pairs, counts)
        elif all(each in places if places else _is_number(each) for each in values):
            points = np.array([places.get(each, each) for each in values], dtype=float)
            totals, order = np.bincount(pairs.ravel(), counts.repeat(2)), points.argsort()
            # Krippendorff's ordinal metric is that of mid-ranks.
            ranks = totals[order].cumsum()[order.argsort()] - totals / 2
            kappa = kappa_and_alpha(sparse.csr_array(points[:, None] - points[0]), pairs, counts)[0]
            alpha = kappa_and_alpha(sparse.csr_array(ranks[:, None]), pairs, counts)[1]
        else:
            return {}
        return {"weighted_kappa": kappa, "weighted_alpha": alpha}


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _numbered(pairs: Mapping[tuple[Any, Any], int]) -> tuple[list[Any], Any, Floats]:
    """The distinct values, each pair as two places among them, and the pairs' counts."""
    places: dict[Any, int] = {}
    numbers = np.array([places.setdefault(value, len(places)) for pair in pairs for value in pair])
    return list(places), numbers.reshape(-1, 2), np.fromiter(pairs.values(), float)


def _indicators(sets: Sequence[Any]) -> Any:
    """A row for each set, and a column for each class."""
    places: dict[Any, int] = {}
    columns = [places.setdefault(member, len(places)) for members in sets for member in members]
    starts = np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(sets), len(places) or 1))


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
        found[name] = Agreement(left, right, order_of(ours) or order_of(theirs))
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
        return [BLANK if value is None else value for value in values]
    return list(map(by_status, values, aligned(table["status"], rows)))


def _kind(value: Any) -> type | None:
    if value in (None, BLANK, FAILED):
        return None
    return next(kind for kind in (Real, str, type(value)) if isinstance(value, kind))
