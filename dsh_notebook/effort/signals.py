"""What is known about the next request: its instruction, todo, tool errors and the turn before it."""

from functools import cache
from numbers import Integral
from typing import NamedTuple

from ..errors import NO_NOTE, InputError, Note
from ..text.language import tr
from .decision import LEVELS, Decision, Level
from .keywords import KEYWORDS, Matcher, matcher_for
from .messages import Messages, read_conversation
from .prose import fold, request_in
from .reading import Part, read_part
from .wording import Turn, Wording

OPENING = 300
"""A message shows within this many characters whether it is about the previous answer."""

# Mistaking a follow-up for a fresh start costs an answer, and the opposite mistake only tokens.
_SURELY_NEW, _SURELY_NOT_NEW = 0.75, 0.05
_LEAN_TO_COMPLAINT = 2.0
_LONGEST_BARE_BYTES = 120
_LONGEST_CHAIN = 30


class Signals(NamedTuple):
    """`earlier` holds a message list's instructions before `text`. `turn` is how `text` bears on them."""

    text: str
    todo: str | None = None
    errors: int = 0
    previous: Level | None = None
    debugging: bool = False
    earlier: tuple[str, ...] = ()
    answered: bool = False
    turn: Turn = "new"
    system: str = ""

    @property
    def is_first_request(self) -> bool:
        return not (self.previous or self.todo or self.errors or self.answered)

    @property
    def is_bare(self) -> bool:
        """Whether `text` only points at the previous answer, and so says nothing of the work."""
        return self.turn in ("same", "wrong") and _is_short(self.text)


def read_messages(messages: Messages) -> Signals:
    """The latest instruction, its turn's in-progress todo, and the tool errors since the last success."""
    instructions, todo, errors, answered, system, _ = read_conversation(messages)
    *earlier, text = instructions or [""]
    answered = answered or bool(earlier)
    return Signals(text, todo, errors, earlier=tuple(earlier), answered=answered, system=system)


def gather(
    text: str | Messages,
    system: str | None = None,
    todo: str | None = None,
    errors: int = 0,
    previous: Decision | str | None = None,
    debugging: bool = False,
) -> Signals:
    """The checked arguments of `Router.route`. One given outright beats a message list's."""
    level = previous.level if isinstance(previous, Decision) else previous
    if level is not None and level not in LEVELS:
        cause = tr("previous is {value}.", value=repr(previous))
        raise InputError("bad-value", cause, tr("Give a Decision, or one of off, low, high, max."))
    if not isinstance(errors, (int, Integral)) or errors < 0:
        cause = tr("errors is {value}.", value=repr(errors))
        raise InputError("bad-value", cause, tr("Give the number of tool errors, 0 or more."))
    for name, value in (("system", system), ("todo", todo)):
        if value is not None and not isinstance(value, str):
            cause = tr("{name} is {value}.", name=name, value=type(value).__name__)
            raise InputError("bad-type", cause, tr("Give a string."))
    if not isinstance(text, (str, list, tuple)):
        cause = tr("Cannot route a {type}.", type=type(text).__name__)
        raise InputError("bad-type", cause, tr("Give a string or a list of messages."))
    todo = (todo or "").strip() or None
    if isinstance(text, str):
        return Signals(text, todo, errors, level, debugging, system=system or "")
    found = read_messages(text)
    todo, errors, system = todo or found.todo, errors or found.errors, system or found.system
    return found._replace(todo=todo, errors=errors, previous=level, debugging=debugging, system=system)


def turn_of(text: str, wording: Wording) -> Turn:
    """How a message bears on the answer before it. In doubt it is "more", which lowers nothing."""
    odds = wording.turn_odds(opening_of(text))
    if not odds:
        return "more"
    if odds["new"] > _SURELY_NEW:
        return "new"
    if odds["wrong"] * _LEAN_TO_COMPLAINT > odds["same"] + odds["more"]:
        return "wrong"
    return "same" if odds["same"] > 0.5 and _is_short(text) else "more"


def since_fresh_start(instructions: tuple[str, ...], wording: Wording) -> tuple[str, ...]:
    """The last instruction that stands alone, and the follow-ups after it."""
    recent = instructions[-_LONGEST_CHAIN:]
    starts = (at for at in reversed(range(len(recent))) if turn_of(recent[at], wording) == "new")
    return recent[next(starts, 0) :]


def after_previous_turn(level: Level, signals: Signals, *, bare: bool) -> tuple[Level, Note]:
    """Keep or raise the previous level under any weights, with a note where the score alone would not."""
    if not signals.previous or signals.turn == "new" or signals.todo:
        return level, NO_NOTE
    rank, kept = LEVELS.index(level), max(LEVELS.index(signals.previous), LEVELS.index("low"))
    if signals.turn == "wrong":
        raised = min(kept + 1, len(LEVELS) - 1)
        if rank < raised:
            return LEVELS[raised], Note("complaint", tr("the last answer was wrong"))
    elif rank < kept or (rank > kept and bare and not signals.errors):
        return LEVELS[kept], Note("follow-up", tr("same as the previous turn"))
    return level, NO_NOTE


def is_follow_up(text: str) -> bool:
    """Whether `text` surely means nothing without an earlier turn, like "continue" or "没看懂"."""
    odds = Wording.shipped().turn_odds(opening_of(text)) if _is_short(text) else {}
    return bool(odds) and odds["new"] < _SURELY_NOT_NEW


def opening_of(text: str) -> Part:
    """The start of a message, read as a whole."""
    return read_part(request_in(fold(text[:OPENING])), _shipped_keywords())


@cache
def _shipped_keywords() -> Matcher:
    # A user's keywords say what is hard. They should not change what counts as a complaint.
    return matcher_for(tuple(KEYWORDS.items()))


def _is_short(text: str) -> bool:
    return len(text) <= _LONGEST_BARE_BYTES and len(text.encode("utf-8", "replace")) <= _LONGEST_BARE_BYTES
