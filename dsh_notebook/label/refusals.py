"""A row that the server refused is a result, so the store keeps that as it keeps a reply."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from ..chat.pipeline import build_request
from ..chat.reply import Reply
from ..chat.request import Question, content_key
from ..chat.session import Session
from ..chat.store import StoreError
from ..errors import Note
from ..text.language import tr

REFUSALS = ("refused", "filtered", "forbidden", "too-large")


def keep_refusals(session: Session, template: Question, level: str, replies: Mapping[str, Reply]) -> None:
    """Unless no row was answered, since then the fault may be the request's or the server's."""
    refused = [prompt for prompt, reply in replies.items() if reply.error.kind in REFUSALS]
    if session.store and refused and any(reply.is_answered for reply in replies.values()):
        errors = {
            key: replies[prompt].error for key, prompt in _keys(session, template, level, refused).items()
        }
        session.store.add(
            None, {key: {"kind": each.kind, "cause": each.cause} for key, each in errors.items()}
        )
        with suppress(StoreError):  # The batch has said so already.
            session.store.flush()


def kept_refusals(
    session: Session, template: Question, level: str, prompts: Iterable[str]
) -> dict[str, Note]:
    if template.fresh or not (session.store and session.replays(False)):
        return {}
    keys, found = _keys(session, template, level, prompts), {}
    with suppress(StoreError):
        found = session.store.find_many(keys)
    advice = tr('To send refused rows again, pass fresh="failed".')
    return {keys[key]: Note(each["kind"], each["cause"], advice) for key, each in found.items() if each}


def _keys(session: Session, template: Question, level: str, prompts: Iterable[str]) -> dict[str, str]:
    request = build_request(session, replace(template, effort=level)).digest
    return {content_key("refusal", request, prompt): prompt for prompt in prompts}
