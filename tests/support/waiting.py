"""Waiting for something to happen, however busy the machine is."""

import time

PATIENCE = 300  # seconds


def eventually(condition, seconds=60):
    """The first true value of `condition()`, or its last false one. Use it as `assert eventually(...)`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return result
