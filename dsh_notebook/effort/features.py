"""From a request and its signals to one number for each named weight, in the order of `formula.WEIGHTS`."""

from typing import NamedTuple

from .keywords import GROUP_WEIGHTS, OWN_GROUP
from .matching import Matcher
from .reading import Reading, read
from .signals import Signals, is_complaint, is_follow_up
from .wording import Wording

_TODO_SHARE = 0.85
_COUNTED_ERRORS = 3
# A user's own hard word, or `--fix`, is a statement and not a hint.
_DECLARED_HARD = 3.0
_BAND_MIDDLES = {"off": 0.15, "low": 0.15, "high": 0.45, "max": 0.75}


class Features(NamedTuple):
    base: float = 0.0
    length: float = 0.0
    structure: float = 0.0
    wording: float = 0.0
    hard: float = 0.0
    routine: float = 0.0
    easy: float = 0.0
    errors: float = 0.0
    previous: float = 0.0
    retry: float = 0.0


def extract(signals: Signals, matcher: Matcher, wording: Wording) -> tuple[Features, list[Reading]]:
    """The features, and the readings behind them with the weightiest first."""
    readings = []
    bare = bool(signals.previous or signals.earlier) and not signals.debugging and is_follow_up(signals.text)
    if bare and signals.previous:
        features = Features(previous=_BAND_MIDDLES[signals.previous])
    else:
        readings.append(read(signals.earlier if bare else signals.text, matcher))
        features = text_features(readings[0], wording, debugging=signals.debugging)
    if (signals.previous or signals.earlier) and is_complaint(signals.text):
        features = features._replace(retry=1.0)
    if signals.todo:
        readings.insert(0, read(signals.todo, matcher))
        both = zip(text_features(readings[0], wording), features, strict=True)
        features = Features(*(whole + _TODO_SHARE * (step - whole) for step, whole in both))
    if signals.errors:
        features = features._replace(errors=float(min(signals.errors, _COUNTED_ERRORS)))
    return features, readings


def text_features(reading: Reading, wording: Wording, *, debugging: bool = False) -> Features:
    verdict = wording.judge(reading)
    if debugging or any(hit.group == OWN_GROUP for hit in reading.hits):
        return Features(1.0, reading.length, reading.structure, max(verdict.wording, 0.0), _DECLARED_HARD)
    # The first keyword is usually the verb, and later ones only the subject: "rename the deadlock test".
    # In a stated problem they are all subject, so they fade as the text reads less like a request.
    tiers = dict.fromkeys(("hard_weight", "routine_weight", "easy_weight"), 0.0)
    for position, hit in reversed(list(enumerate(reading.hits))):
        tiers[GROUP_WEIGHTS[hit.group]] = verdict.request * (0.5 if position else 1.0)
    return Features(1.0, reading.length, reading.structure, verdict.wording, *tiers.values())
