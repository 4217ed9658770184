"""How many requests a batch has in flight, and when it gives up on the server."""

import time
from numbers import Integral

from ..errors import NO_NOTE, APIError, InputError, Note
from ..text.language import tr

_FIRST_WORKERS, _MOST_BY_ITSELF, _MOST_WORKERS = 8, 256, 512
# Sending takes several copies of a request, so fewer large ones go at once.
_MOST_BYTES_IN_FLIGHT = 10_000_000
_FAILURES_IN_A_ROW = 25
# Long enough for the usual retries, and with the longest wait between them still under a minute.
_QUIET_SECONDS, _FAILURES_WHILE_QUIET = 30, 3
# Hosts limit the tokens in a minute, so a server that has been answering is waited for nearly that long.
_QUOTA_SECONDS = 55
_OUTAGES = frozenset({
    "no-connection", "timeout", "server-error", "rate-limited", "overloaded", "aborted", "broken-stream",
    "empty-reply", "not-a-reply",
})  # fmt: skip


def check_workers(workers: object) -> None:
    if workers is not None and not (isinstance(workers, Integral) and 1 <= int(workers) <= _MOST_WORKERS):
        advice = tr("Give a whole number from 1 to {most}.", most=_MOST_WORKERS)
        raise InputError("bad-value", tr("workers is {value!r}.", value=workers), advice)


class Throttle:
    """It doubles the requests in flight with each round of replies, until the server answers 429."""

    def __init__(self, workers: int | None, grows: bool, request_bytes: int) -> None:
        fit_in_memory = max(_FIRST_WORKERS, _MOST_BYTES_IN_FLIGHT // request_bytes)
        self.most = min(workers or (_MOST_BY_ITSELF if grows else _FIRST_WORKERS), fit_in_memory)
        self._allowed = float(self.most if workers else _FIRST_WORKERS)
        self.has_worked = self._was_limited = self._has_refused = False
        self.trouble = NO_NOTE
        """The last thing that went wrong."""
        self._most_at_once = 1
        self._last_success = time.monotonic()
        self._outages = self._in_a_row = 0
        """Since the last success: attempts that met an outage, and requests that failed for good."""

    @property
    def allowed(self) -> int:
        return int(self._allowed)

    @property
    def only_refused(self) -> bool:
        return self._has_refused and not self.has_worked

    def is_down(self, flowing: bool) -> bool:
        enough = self._outages >= min(_FAILURES_WHILE_QUIET, self._most_at_once)
        return (self._is_quiet and enough and not flowing) or self._in_a_row >= _FAILURES_IN_A_ROW

    def has_room(self, running: int) -> bool:
        self._most_at_once = max(self._most_at_once, running)
        # While the server may be down, the requests in flight find out, and no more join them.
        return running < (1 if self._is_quiet else self.allowed)

    def try_failed(self, error: APIError, running: int, flowing: bool) -> bool:
        """Says whether that was only because too much was asked at once."""
        self.trouble, limited = error.note, error.kind == "rate-limited"
        if limited:
            self._was_limited, self._allowed = True, max(1, min(self._allowed, running))
        if error.kind in _OUTAGES and not (limited and flowing):
            self._outages += 1
        return limited and (flowing or ((running > 0 or self.has_worked) and not self._is_quiet))

    def ended(self, error: Note) -> None:
        """A request is over, after any retries."""
        if not error:
            self.has_worked, self._last_success = True, time.monotonic()
            self._outages = self._in_a_row = 0
            self._allowed = min(self.most, self._allowed + (1 / self._allowed if self._was_limited else 1))
        elif error.kind in _OUTAGES:
            self._in_a_row += 1
        else:
            self.trouble, self._has_refused = error, True

    @property
    def _is_quiet(self) -> bool:
        patience = (
            _QUOTA_SECONDS if self.has_worked and self.trouble.kind == "rate-limited" else _QUIET_SECONDS
        )
        return bool(self._outages) and time.monotonic() - self._last_success > patience
