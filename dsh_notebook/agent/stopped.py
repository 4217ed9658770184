"""Where a run stopped and how it went on, kept in the store so that it can be replayed past those stops."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..chat.session import Session
from ..chat.store import StoreError
from .tools import Cut

CARRY_ON = "Carry on from where you stopped, in the same language."
"""The prompt of a cell that has none of its own."""


class Leg(NamedTuple):
    """What the user said after this many replies, if anything. Of attachments it has only the labels."""

    after: int
    prompt: str
    attached: Sequence[str]
    settings: dict[str, Any]
    """Those that its steps were asked with."""


class Course(NamedTuple):
    """The first leg opens the run. `cuts` are by the id of the reply whose calls were stopped."""

    follows: bool
    legs: Sequence[Leg]
    cuts: Mapping[str, Cut]


def settings_of(session: Session) -> dict[str, Any]:
    """What a user may change in order to get a stopped run going."""
    return {name: getattr(session.settings, name) for name in ("model", "effort", "max_tokens")}


def keep_course(session: Session, key: str, course: Course | None) -> None:
    with suppress(StoreError):  # The status line has reported any trouble with the store.
        if session.store and course:
            legs = [leg._replace(prompt=session.logged(leg.prompt)) for leg in course.legs]
            session.store.put(key, course._replace(legs=legs)._asdict())
        elif session.store and session.store.find(key):
            session.store.put(key, {})


def recall_course(session: Session, key: str, prompt: str) -> Course | None:
    """Unless the prompt is new to it."""
    try:
        record = session.store and session.store.find(key)
    except StoreError as error:
        if error.is_busy:  # The course may well be in it. Any other trouble the request will report.
            raise
        return None
    if not record:
        return None
    logged, settings = session.logged(prompt), settings_of(session)
    legs = [Leg(*each) for each in record["legs"]]
    legs = [leg._replace(prompt=prompt) if leg.prompt == logged else leg for leg in legs]
    if legs[-1].settings != settings:  # They have changed since the run, so all of it is asked again.
        legs = [leg._replace(settings=settings) for leg in legs]
    if prompt not in (CARRY_ON, *(leg.prompt for leg in legs)):
        return None
    return Course(record["follows"], legs, {reply: Cut(*cut) for reply, cut in record["cuts"].items()})
