"""Trying again after a passing failure. Imported at the first one, so that a first reply need not wait."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import tenacity

from ..errors import APIError

_Result = TypeVar("_Result")
_LONGEST_RETRY_AFTER = 120
_backoff = tenacity.wait_exponential(0.5, max=10) + tenacity.wait_random(0, 0.25)


def retry_after(
    first: APIError,
    attempt: Callable[[], _Result],
    retries: int,
    announce: Callable[[APIError, int, float], None],
    pause: Callable[[], None],
) -> _Result:
    """Carry on from the failure `first`. `pause` waits for a moment, and may raise to give up."""
    failures = [first]

    def next_outcome() -> _Result:
        if failures:
            raise failures.pop()
        return attempt()

    def sleep(seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            pause()

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_worth_retrying),
        stop=tenacity.stop_after_attempt(retries + 1),
        wait=lambda state: max(_backoff(state), _error(state).retry_after),
        before_sleep=lambda state: announce(_error(state), state.attempt_number, state.upcoming_sleep),
        sleep=sleep,
        reraise=True,
    )(next_outcome)


def _error(state: tenacity.RetryCallState) -> Any:
    return state.outcome and state.outcome.exception()


def _worth_retrying(error: BaseException) -> bool:
    return isinstance(error, APIError) and error.retry and error.retry_after <= _LONGEST_RETRY_AFTER
