"""What the two fits share: the tasks' words as a matrix, folds, and the report."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import sparse

from ...display.report import Reported
from ...effort.router import Router
from ...effort.workload import Workload, fingerprint, word_share, words_in
from ..tasks.dataset import Floats, Integers, Task

_MOST_WORDS = 10_000
_DECIMALS = 4


@dataclass(frozen=True, repr=False)
class Fit(Reported):
    """A fitted router, and how it did on tasks that it had not seen."""

    router: Router


class Words:
    """`matrix` has a row for each task, and a column for each common word that two or more tasks have."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._fitted_on = frozenset(fingerprint(task.prompt) for task in tasks)
        numbers: dict[str, int] = defaultdict(count().__next__)
        rows = [np.fromiter(map(numbers.__getitem__, words_in(task.prompt)), np.int32) for task in tasks]
        sizes, columns = [len(row) for row in rows], np.concatenate(rows)
        shares = np.repeat([word_share(size) for size in sizes], sizes)
        every = sparse.csr_array((shares, columns, np.cumsum([0, *sizes])), (len(tasks), len(numbers)))
        tasks_with = np.bincount(columns, minlength=len(numbers))
        common = np.argsort(-tasks_with, kind="stable")[:_MOST_WORDS]
        common = common[tasks_with[common] > 1]
        names = list(numbers)
        self._names = [names[number] for number in common]
        self.matrix = every[:, common]
        self.known_shares = np.diff(self.matrix.indptr) / np.maximum(sizes, 1)

    def workload(self, values: Floats | None = None) -> Workload:
        """The words with these values, strongest first. With no values it only remembers the tasks."""
        if values is None:
            return Workload({}, self._fitted_on)
        values = values.round(_DECIMALS)
        order = np.argsort(-abs(values), kind="stable")
        return Workload({self._names[i]: float(values[i]) for i in order if values[i]}, self._fitted_on)


def folds_of(tasks: Sequence[Task], folds: int) -> Integers:
    """A fold for each task. Labels are spread evenly, and copies of a text stay together."""
    shuffled: Iterable[Task] = (tasks[index] for index in np.random.default_rng(0).permutation(len(tasks)))
    texts = dict.fromkeys(task.text for task in sorted(shuffled, key=lambda task: task.label or ""))
    fold_of = {text: place % folds for place, text in enumerate(texts)}
    return np.array([fold_of[task.text] for task in tasks], dtype=np.intp)
