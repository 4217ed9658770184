"""What a server's refusal means, in one line that ends with the next step."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from ..errors import AccountError, APIError
from ..text.language import tr, tr_noop
from ..text.plain import one_line
from .providers import Endpoint

_BY_STATUS = {
    403: ("forbidden", tr_noop("Check that this key may use this model.")),
    404: ("not-found", tr_noop("Check base_url (many servers need /v1) and the model's name.")),
    408: ("server-error", tr_noop("Run it again later.")),
    413: ("too-large", tr_noop("Send a shorter prompt or fewer attachments.")),
    429: ("rate-limited", tr_noop("Wait a little and run it again; a low balance also lowers the limit.")),
}
# Ollama and llama.cpp give these no code, and the second comes as a 500.
_BY_WORDS = {
    "does not support thinking": ("cannot-think", tr_noop("Set send_effort to False.")),
    "image input is not supported": ("no-images", tr_noop("Leave the image out, or use another model.")),
}
_BY_EXCEPTION = {
    "ProxyError": tr_noop("the proxy refused"),
    "gaierror": tr_noop("its name was not found"),
    "SSLCertVerificationError": tr_noop("its certificate is not trusted"),
    "ConnectionRefusedError": tr_noop("the connection was refused"),
    "TimeoutError": tr_noop("the connection timed out"),
}
# The types of error that say, with no status, that the request is at fault. The last is Bailian's filter.
_REFUSALS = ("invalid_request_error", "data_inspection_failed")
# The codes of Bailian, Ark, SiliconFlow, and gateways. DeepSeek, Tencent and OpenRouter answer 402.
_EMPTY_BALANCE = re.compile(r"arrearage|.*freetieronly|.*overdue.*|30001|insufficient_(user_)?quota")
_EMPTY_BALANCE_WORDS = re.compile(
    "insufficient.{0,12}balance|balance is insufficient|余额不足", re.IGNORECASE
)


def error_for_status(status: int, body: bytes, headers: Mapping[str, str], endpoint: Endpoint) -> APIError:
    try:
        content = json.loads(body)
    except (ValueError, RecursionError):
        content = body.decode("utf-8", "replace")
    error = _explain(status, _details(content), endpoint)
    error.retry_after = _seconds(headers.get("retry-after", "0"))
    return error


def error_in_body(chunk: dict[str, Any], endpoint: Endpoint) -> APIError:
    """An error object inside an HTTP 200. It is taken for a passing fault unless it says otherwise."""
    details = _details(chunk)
    codes = [str(details.get(name)) for name in ("code", "status")]
    invalid = details.get("type") in _REFUSALS and "timeout" not in details["message"]
    status = next(
        (int(code) for code in codes if re.fullmatch("[45][0-9]{2}", code)), 400 if invalid else 500
    )
    return _explain(status, details, endpoint)


def error_for_exception(error: BaseException, endpoint: Endpoint, mid_reply: bool) -> APIError:
    """In our own words, since httpx and the system speak only English."""
    if mid_reply:
        cause = tr("The connection to {server} broke mid-reply.", server=endpoint.origin)
        return APIError("broken-stream", cause, tr("Run it again."))
    while type(error).__name__ not in _BY_EXCEPTION and (earlier := error.__cause__ or error.__context__):
        error = earlier
    why = _BY_EXCEPTION.get(type(error).__name__, tr_noop("the connection failed"))
    cause = tr("No reply from {server} ({detail}).", server=endpoint.origin, detail=tr(why))
    return APIError("no-connection", cause, tr("Check the network and base_url."), retry=True)


def _explain(status: int, details: dict[str, Any], endpoint: Endpoint) -> APIError:
    server, said, code = endpoint.origin, details["message"], str(details.get("code")).lower()
    if code == "no_script":
        cause = tr("The demo can only answer its own prompts, which `%dsh demo` lists.")
        return APIError("no-script", cause, tr("To ask your own, run `%dsh login` with a key."))
    if status == 401:  # The server's own words are left out, because they quote the key.
        cause = tr("{server} rejected the key (401).") if endpoint.key else tr("{server} needs a key (401).")
        advice = tr("Check {variable} or run `%dsh login`.", variable=endpoint.key_variable)
        return AccountError("bad-key", cause.format(server=server), advice, status=status)
    said = said.rstrip(".。") or tr("no reason given")
    cause = tr("{server} answered {status}: {said}.", server=server, status=status, said=said)
    # Bailian words its limit on tokens a minute as OpenAI words an empty balance.
    throttled = status == 429 and endpoint.provider.name == "bailian"
    empty = status == 402 or _EMPTY_BALANCE.fullmatch(code) or _EMPTY_BALANCE_WORDS.search(said)
    if empty and not throttled:  # How to go on afterwards is for a batch or the agent to say.
        free_only = code.endswith("freetieronly")
        advice = tr("Allow paid use in the host's console.") if free_only else tr("Top up the balance.")
        return AccountError("no-balance", cause, advice, status=status)
    if status < 400:
        usual = "redirected", tr_noop("Set base_url to the server's final address.")
    elif status < 500:
        usual = _BY_STATUS.get(status, ("refused", tr_noop("Change the request or the settings.")))
    else:
        usual = "server-error", tr_noop("Run it again later.")
    kind, advice = next((known for words, known in _BY_WORDS.items() if words in said), usual)
    return APIError(kind, cause, tr(advice), status=status, retry=kind in ("server-error", "rate-limited"))


def _details(content: Any) -> dict[str, Any]:
    """The error object, wherever this server keeps it, with its `message` as one line."""
    if isinstance(content, dict):
        content = content.get("error") or content
    if not isinstance(content, dict):
        return {"message": one_line(str(content))}
    message = str(content.get("message", content.get("detail", content)))
    # OpenRouter's own message is "Provider returned error", and the cause is in here.
    if isinstance(metadata := content.get("metadata"), dict) and metadata.get("raw"):
        message += f": {metadata['raw']}"
    return content | {"message": one_line(message)}


def _seconds(retry_after: str) -> float:
    """Retry-After is either seconds or a date."""
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    try:
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0.0
