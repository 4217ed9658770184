"""What a server's refusal means, in one line that ends with the next step."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from ..errors import AccountError, APIError
from ..text.plain import one_line
from .providers import Endpoint

_ADVICE = {
    403: "Check that this key may use this model.",
    404: "Check base_url (many servers need /v1) and the model's name.",
    413: "Send a shorter prompt or fewer attachments.",
    429: "Wait a little, or use fewer workers; a low balance also lowers the limit.",
}


def error_for_status(status: int, body: bytes, headers: Mapping[str, str], endpoint: Endpoint) -> APIError:
    server = endpoint.origin
    if status == 401:
        # The server's own words are left out, because they quote the key.
        problem = "rejected the key" if endpoint.key else "needs a key"
        next_step = f"Check {endpoint.key_variable} or run `%dsh login`."
        return AccountError("bad-value", f"{server} {problem} (401).", f"{next_step}", status=status)
    if status == 402:
        return AccountError(
            "bad-value", f"The balance at {server} is empty (402).", "Top up and run it again.", status=status
        )
    retry = status in (408, 429) or status >= 500
    if status < 400:
        advice = "Set base_url to the server's final address."
    else:
        advice = _ADVICE.get(
            status, "Run it again later." if retry else "Change the request or the settings."
        )
    try:
        said = _message(json.loads(body))
    except (ValueError, RecursionError):
        said = one_line(body.decode("utf-8", "replace"))
    error = APIError(
        "bad-value",
        f"{server} answered {status}: {said.rstrip('.。') or 'no reason given'}.",
        f"{advice}",
        status=status,
        retry=retry,
    )
    error.retry_after = _seconds(headers.get("retry-after", "0"))
    return error


def error_in_body(chunk: dict[str, Any]) -> APIError:
    """An error object inside an HTTP 200."""
    return APIError(
        "bad-value",
        f"The server reported an error: {_message(chunk).rstrip('.')}.",
        "Run it again.",
        retry=True,
    )


def _message(body: Any) -> str:
    for name in ("error", "message", "detail"):
        if isinstance(body, dict) and name in body:
            body = body[name]
    return one_line(str(body))


def _seconds(retry_after: str) -> float:
    """Retry-After is either seconds or a date."""
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    try:
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0.0
