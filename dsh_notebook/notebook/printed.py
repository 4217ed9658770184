"""Collecting the two ends of what code prints, its child processes included."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from ..agent.tools import LONGEST_OUTPUT

# Far more than the model gets, so that keys are redacted before any cut that it sees.
_KEPT = 4 * LONGEST_OUTPUT


class Printed:
    def __init__(self) -> None:
        self._head = self._tail = ""
        self._length = 0

    def write(self, text: str) -> int:
        room = _KEPT - len(self._head)
        self._head += text[:room]
        self._tail += text[room:][-_KEPT:]
        if len(self._tail) > 2 * _KEPT:
            self._tail = self._tail[-_KEPT:]
        self._length += len(text)
        return len(text)

    def kept(self) -> tuple[str, int]:
        """The two ends together, and how much lay between them."""
        return self._head + self._tail, self._length - len(self._head) - len(self._tail)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        with tempfile.TemporaryFile("w+", errors="replace") as from_children:
            try:
                with ExitStack() as redirections:
                    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
                        stream.flush()
                        # The streams themselves stay, because a logging handler keeps the one it is given.
                        redirections.enter_context(patch.object(stream, "write", self.write))
                        original = os.dup(descriptor)
                        redirections.callback(os.close, original)
                        redirections.callback(os.dup2, original, descriptor)
                        os.dup2(from_children.fileno(), descriptor)
                    yield
            finally:
                from_children.seek(0)
                while text := from_children.read(_KEPT):
                    self.write(text)
