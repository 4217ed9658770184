"""The labels given in a tuner, and which of them are not in a file yet."""

from collections import Counter
from itertools import islice

from ..tasks.dataset import Label, Task, Tasks

# A task is known by what it said, and by how many copies came before it: its file may since have gained rows.
Changes = dict[tuple[Task, int], Label | None]


class Labelling:
    """`tasks` has the labels as they now stand. It starts from `changes`, and keeps them up to date."""

    def __init__(self, loaded: Tasks, changes: Changes) -> None:
        self.tasks = self._saved = loaded
        self._changes, self._touched = changes, False
        self._keys: dict[int, tuple[Task, int]] = {}
        changed = {task for task, _ in changes}
        copies: Counter[Task] = Counter()
        for position, task in enumerate(loaded if changes else ()):
            if task in changed:
                if (key := (task, copies[task])) in changes:
                    self.tasks = self.tasks.relabel(position, changes[key])
                    self._keys[position] = key
                copies[task] += 1

    @property
    def unsaved(self) -> int:
        return len(self._keys)

    @property
    def is_in_use(self) -> bool:
        """Whether it has unsaved labels, and is not merely showing those of another tuner."""
        return self._touched and self.unsaved > 0

    def relabel(self, position: int, label: Label | None) -> None:
        position = range(len(self.tasks))[position]
        self.tasks, self._touched = self.tasks.relabel(position, label), True
        task = self._saved[position]
        key = task, sum(other.text == task.text and other == task for other in islice(self._saved, position))
        if label == task.label:
            self._changes.pop(key, None)
            self._keys.pop(position, None)
        else:
            self._changes[key], self._keys[position] = label, key

    def mark_saved(self) -> None:
        self._saved = self.tasks
        self.discard()

    def discard(self) -> None:
        for position, key in self._keys.items():
            # Another tuner may since have given the task a label of its own.
            if self._changes.get(key) == self.tasks[position].label:
                self._changes.pop(key, None)
        self.tasks, self._keys = self._saved, {}
