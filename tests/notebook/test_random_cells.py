"""Cells are run, edited, inserted, moved and deleted at random. What is sent must always have taken place."""

import itertools
import random

from tests.support.server import stream


class Page:
    def __init__(self, kernel, seed):
        self.kernel, self.random, self.names = (
            kernel,
            random.Random(seed),
            (f"{seed}.{n}" for n in itertools.count()),
        )
        self.cells, self.deleted = [], []
        self.insert(0, "")

    def insert(self, position, flags):
        self.cells.insert(position, [next(self.names), flags, next(self.names)])
        self.run(self.cells[position])

    def run(self, cell):
        deleted, self.deleted = self.deleted, []
        return self.kernel.run(f"%deepseek -e low {cell[1]} {cell[2]}", cell=cell[0], deleted=deleted)

    def change(self):
        position = self.random.randrange(len(self.cells))
        match self.random.choice(["insert", "insert", "run", "edit", "move", "delete"]):
            case "insert":
                self.insert(position + 1, self.random.choice(["", "-c", "-c"]))
            case "run":
                self.run(self.cells[position])
            case "edit":
                self.cells[position][2] = next(self.names)
                self.run(self.cells[position])
            case "move" if position:
                self.cells.insert(self.random.randint(1, len(self.cells) - 1), self.cells.pop(position))
            case "delete" if position:
                self.deleted.append(self.cells.pop(position)[0])

    def run_all(self):
        """The questions that each cell's answer was an answer to."""
        return [self.run(cell).outputs[-2]["text/plain"].split() for cell in self.cells]

    def from_the_top(self):
        conversations = []
        for _, flags, prompt in self.cells:
            conversations.append([*conversations[-1], prompt] if flags else [prompt])
        return conversations


def test_only_conversations_that_took_place_are_sent_and_run_all_settles(server, kernel):
    server.default = lambda request: stream(" ".join(server.said()[::2]), size=999)
    for seed in range(6):
        page = Page(kernel, seed)
        for _ in range(16):
            page.change()
        # A cell that follows one below it keeps its parent until that has been run again.
        for _ in page.cells:
            if page.run_all() == page.from_the_top():
                break
        paid = len(server.requests)
        assert page.run_all() == page.from_the_top() and len(server.requests) == paid
    for number in range(len(server.requests)):
        said = server.said(number)
        assert said[1::2] == [" ".join(said[:end:2]) for end in range(1, len(said) - 1, 2)]
