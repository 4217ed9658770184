"""The named weights, the features that they multiply, and the score and reasons that result.

The score is the dot product of `Router.weights` and `Router.features(...)`, clipped to 0..1.
"""

from collections.abc import Iterable, Mapping, Sequence
from operator import mul
from typing import Any, NamedTuple

from ..text.language import tr_noop
from .decision import Reason
from .keywords import GROUP_WEIGHTS, OWN_GROUP, Matcher
from .signals import Signals
from .wording import Reading, Verdict, Wording, read

_TODO_SHARE = 0.85
_COUNTED_ERRORS = 3
_LONGEST_TASK = 600
# A user's own hard word, or `--fix`, is a statement and not a hint.
_DECLARED_HARD = 3.0
_OWN_WORD = f"has {OWN_GROUP}"
# With no wording, and keywords that count for half, a text stays in the high band.
_UNREAD = Verdict(wording=0.0, request=0.5)
_BAND_MIDDLES = {"off": 0.15, "low": 0.15, "high": 0.45, "max": 0.75}


class Weight(NamedTuple):
    """A `Router` parameter: its name, the name of its reason, its meaning and a sensible slider range."""

    name: str
    reason: str
    help: str
    low: float
    high: float


WEIGHTS = (
    Weight("base_score", tr_noop("base"), tr_noop("The score before anything is known"), 0.0, 1.0),
    Weight("length_weight", tr_noop("length"), tr_noop("A long request, not counting pasted data"), 0.0, 0.6),
    Weight("structure_weight", tr_noop("structure"), tr_noop("Many clauses and conditions"), 0.0, 0.6),
    Weight(
        "wording_weight", tr_noop("wording"), tr_noop("The learned model of words and characters"), 0.0, 1.0
    ),
    Weight(
        "hard_weight",
        tr_noop("hard"),
        tr_noop("Keywords of hard work, such as debugging or planning"),
        0.0,
        0.6,
    ),
    Weight(
        "routine_weight",
        tr_noop("routine"),
        tr_noop("Keywords of routine work, such as tests or analysis"),
        -0.3,
        0.3,
    ),
    Weight("easy_weight", tr_noop("easy"), tr_noop("Keywords of trivial work, such as renaming"), -0.6, 0.0),
    Weight(
        "error_weight",
        tr_noop("errors"),
        tr_noop("Each tool error since the last success, up to three"),
        0.0,
        0.6,
    ),
    Weight(
        "previous_weight", tr_noop("previous turn"), tr_noop("The score that a follow-up inherits"), 0.0, 1.5
    ),
    Weight(
        "retry_weight", tr_noop("still wrong"), tr_noop("A complaint about the previous answer"), 0.0, 0.6
    ),
    Weight(
        "workload_weight",
        tr_noop("workload"),
        tr_noop("The words that fit learned from your own tasks"),
        0.0,
        2.0,
    ),
)


def unclipped(weights: Iterable[float], features: Iterable[Any]) -> Any:
    """The score before clipping, which is linear in the weights."""
    return sum(map(mul, weights, features))


def score(weights: Iterable[float], features: Iterable[Any]) -> Any:
    """The score in 0..1: a float for floats, an array for one array of values per feature."""
    return clipped(unclipped(weights, features))


def clipped(total: Any) -> Any:
    return total.clip(0, 1) if hasattr(total, "clip") else min(max(total, 0.0), 1.0)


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
    workload: float = 0.0


def extract(signals: Signals, matcher: Matcher, wording: Wording) -> tuple[Features, list[Reading]]:
    """The features, and the readings behind them with the weightiest first."""
    is_task = 0 < len(signals.system) <= _LONGEST_TASK and not signals.previous
    reading = read(f"{signals.system}\n{signals.text}" if is_task else signals.text, matcher)
    if signals.previous and signals.is_bare and not (signals.debugging or _has_own_word(reading)):
        features, readings = Features(previous=_BAND_MIDDLES[signals.previous]), []
    else:
        features, readings = text_features(reading, wording, debugging=signals.debugging), [reading]
    if signals.turn == "wrong":
        features = features._replace(retry=1.0)
    if signals.todo:
        readings.insert(0, read(signals.todo, matcher))
        both = zip(text_features(readings[0], wording), features, strict=True)
        features = Features(*(whole + _TODO_SHARE * (step - whole) for step, whole in both))
    if signals.errors:
        features = features._replace(errors=float(min(signals.errors, _COUNTED_ERRORS)))
    return features, readings


def text_features(reading: Reading, wording: Wording, *, debugging: bool = False) -> Features:
    verdict = wording.judge(reading) if wording.can_read(reading) else _UNREAD
    if debugging or _has_own_word(reading):
        return Features(1.0, reading.length, reading.structure, max(verdict.wording, 0.0), _DECLARED_HARD)
    # The first keyword is usually the verb, and later ones only the subject: "rename the deadlock test".
    # In a stated problem they are all subject, so they fade as the text reads less like a request.
    tiers = {"hard_weight": 0.0, "routine_weight": 0.0, "easy_weight": 0.0}
    for hit in reading.hits:
        tiers[GROUP_WEIGHTS[hit.group]] = verdict.request / 2
    if reading.hits:
        tiers[GROUP_WEIGHTS[reading.hits[0].group]] = verdict.request
    return Features(1.0, reading.length, reading.structure, verdict.wording, *tiers.values())


def _has_own_word(reading: Reading) -> bool:
    return _OWN_WORD in reading.facts


def name_terms(
    terms: Sequence[float],
    score: float,
    readings: Sequence[Reading],
    debugging: bool,
    learned_words: Mapping[str, tuple[str, ...]],
) -> tuple[Reason, ...]:
    """A reason for each term that is not zero, and one called "limit" for whatever clipping took away."""
    # A keyword weight's reason is named after the group that was found first.
    names = {"hard_weight": "debugging"} if debugging else {}
    words = dict(learned_words)
    for reading in readings:
        for group, form in reading.hits:
            weight = GROUP_WEIGHTS[group]
            if weight not in names or group == OWN_GROUP:
                names[weight] = group
            word, known = reading.as_typed(form), words.get(weight, ())
            if word and word not in known:
                words[weight] = (*known, word)
    reasons = [
        Reason(names.get(weight.name, weight.reason), term, words.get(weight.name, ()))
        for weight, term in zip(WEIGHTS, terms, strict=True)
        if term
    ]
    if taken := score - sum(terms):
        reasons.append(Reason(tr_noop("limit"), taken))
    return tuple(reasons)
