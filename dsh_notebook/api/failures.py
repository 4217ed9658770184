"""What a server's refusal means, in one line that ends with the next step."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from ..errors import AccountError, APIError
from ..text.plain import one_line
from .providers import Endpoint

_REFUSALS = {
    403: ("forbidden", "Check that this key may use this model."),
    404: ("not-found", "Check base_url (many servers need /v1) and the model's name."),
    408: ("timeout", "Run it again later."),
    413: ("too-large", "Send a shorter prompt or fewer attachments."),
    429: ("rate-limited", "Wait a little, or use fewer workers; a low balance also lowers the limit."),
}


def error_for_status(status: int, body: bytes, headers: Mapping[str, str], endpoint: Endpoint) -> APIError:
    server = endpoint.origin
    if status == 401:  # The server's own words are left out, because they quote the key.
        cause = f"{server} rejected the key (401)." if endpoint.key else f"{server} needs a key (401)."
        return AccountError(
            "bad-key", cause, f"Check {endpoint.key_variable} or run `%dsh login`.", status=401
        )
    if status == 402:
        cause = f"The balance at {server} is empty (402)."
        return AccountError("no-balance", cause, "Top up and run it again.", status=402)
    if status < 400:
        kind, advice = "redirected", "Set base_url to the server's final address."
    elif status < 500:
        kind, advice = _REFUSALS.get(status, ("refused", "Change the request or the settings."))
    else:
        kind, advice = "server-error", "Run it again later."
    try:
        said = _message(json.loads(body))
    except (ValueError, RecursionError):
        said = one_line(body.decode("utf-8", "replace"))
    cause = f"{server} answered {status}: {said.rstrip('.。') or 'no reason given'}."
    error = APIError(kind, cause, advice, status=status, retry=status in (408, 429) or status >= 500)
    error.retry_after = _seconds(headers.get("retry-after", "0"))
    return error


def error_in_body(chunk: dict[str, Any]) -> APIError:
    """An error object inside an HTTP 200."""
    cause = f"The server reported an error: {_message(chunk).rstrip('.')}."
    return APIError("server-error", cause, "Run it again.", retry=True)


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
