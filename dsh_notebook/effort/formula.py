"""The named weights, the features that they multiply, and the score and reasons that result.

The score is the dot product of `Router.weights` and `Router.features(...)`, clipped to 0..1.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import mul
from typing import Any, NamedTuple

from ..text.language import tr_noop
from .decision import Reason
from .keywords import GROUP_WEIGHTS, OWN_GROUP, Matcher
from .prose import parts_of
from .reading import Reading, length_and_structure, read
from .signals import Signals
from .wording import Verdict, Wording

LANGUAGE_ONLY = 0.1
"""Under any weights, a score below this is for what is surely language work."""

_SURELY_LANGUAGE = 0.93
_TODO_SHARE = 0.85
_COUNTED_ERRORS = 3
_LONGEST_TASK, _OPENING_SENTENCES = 500, 3
# A user's own hard word, or `--fix`, is a statement and not a hint.
_DECLARED_HARD = 3.0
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
    Weight("wording_weight", tr_noop("wording"), tr_noop("How hard the learned model finds it"), 0.0, 1.0),
    Weight("language_weight", tr_noop("language work"), tr_noop("Writing, editing, labelling"), -0.6, 0.3),
    Weight("reasoning_weight", tr_noop("reasoning work"), tr_noop("Maths, logic or code"), 0.0, 0.6),
    Weight("hard_weight", tr_noop("hard"), tr_noop("Keywords such as debug or plan"), 0.0, 0.6),
    Weight("routine_weight", tr_noop("routine"), tr_noop("Keywords such as test or analyse"), -0.3, 0.3),
    Weight("easy_weight", tr_noop("easy"), tr_noop("Keywords such as rename or print"), -0.6, 0.0),
    Weight("error_weight", tr_noop("errors"), tr_noop("Each tool error in a row, up to three"), 0.0, 0.6),
    Weight("previous_weight", tr_noop("previous turn"), tr_noop("What a follow-up inherits"), 0.0, 1.5),
    Weight("retry_weight", tr_noop("still wrong"), tr_noop("A complaint about the last answer"), 0.0, 0.6),
    Weight("workload_weight", tr_noop("workload"), tr_noop("The words learned from your tasks"), 0.0, 2.0),
)


def unclipped(weights: Iterable[float], features: Iterable[Any]) -> Any:
    """The score before clipping, which is linear in the weights."""
    return sum(map(mul, weights, features))


def score(weights: Iterable[float], features: Any) -> Any:
    """The score in 0..1: a float for floats, an array for one array of values per feature."""
    total, floor = unclipped(weights, features), LANGUAGE_ONLY * (features[_LANGUAGE] < _SURELY_LANGUAGE)
    return total.clip(floor, 1) if hasattr(total, "clip") else min(max(total, floor), 1.0)


class Features(NamedTuple):
    base: float = 0.0
    length: float = 0.0
    structure: float = 0.0
    wording: float = 0.0
    language: float = 0.0
    reasoning: float = 0.0
    hard: float = 0.0
    routine: float = 0.0
    easy: float = 0.0
    errors: float = 0.0
    previous: float = 0.0
    retry: float = 0.0
    workload: float = 0.0


_LANGUAGE = Features._fields.index("language")
_KEYWORD_TERMS = slice(Features._fields.index("hard"), Features._fields.index("errors"))
Judged = tuple[Reading, Verdict]
_read_system = lru_cache(maxsize=8)(read)  # Every row of a batch has the same one.


def extract(signals: Signals, matcher: Matcher, wording: Wording) -> tuple[Features, list[Judged]]:
    """The features, and the readings behind them with the weightiest first."""

    def judge(text: str, system: str = "") -> Judged:
        reading = read(f"{system}\n{text}" if system else text, matcher)
        task = _read_system(system, matcher).parts if system else ()
        # Under a chore the message is mere material, however hard it sounds.
        return reading, wording.judge(task if task and wording.is_chore(task) else reading.parts)

    judged = [judge(signals.text, opening_of_system(signals.system))]
    features = _text_features(*judged[0], signals.debugging)
    if signals.previous and signals.is_bare and features.hard < _DECLARED_HARD:
        features, judged = Features(previous=_BAND_MIDDLES[signals.previous]), []
    if signals.turn == "wrong":
        features = features._replace(retry=1.0)
    if signals.todo:
        judged.insert(0, judge(signals.todo))
        both = zip(_text_features(*judged[0]), features, strict=True)
        features = Features(*(whole + _TODO_SHARE * (step - whole) for step, whole in both))
    if signals.errors:
        features = features._replace(errors=float(min(signals.errors, _COUNTED_ERRORS)))
    return features, judged


def opening_of_system(system: str) -> str:
    """What is read of a system prompt: all of a short one, and the first sentences of a long one.

    A task stands at the start. Further on come rules for every task, which would pin them all to one level.
    """
    if len(system) > _LONGEST_TASK:
        return "".join(parts_of(system[:_LONGEST_TASK])[:_OPENING_SENTENCES])
    return system


def _text_features(reading: Reading, verdict: Verdict, debugging: bool = False) -> Features:
    sizes = length_and_structure(reading.request)
    # In whole hundredths, so that a kind of work which is hardly in question gives no reason.
    language, wording, technical, reasoning = [round(100 * value) / 100 for value in verdict[1:5]]
    groups = [hit.group for part in reading.parts for hit in part.hits]
    if debugging or OWN_GROUP in groups:
        return Features(1.0, *sizes, max(wording, 0.0), reasoning=1.0, hard=_DECLARED_HARD)
    # The first keyword is usually the verb, and later ones only the subject: "rename the deadlock test".
    tiers = {"hard_weight": 0.0, "routine_weight": 0.0, "easy_weight": 0.0}
    for group in groups:
        tiers[GROUP_WEIGHTS[group]] = technical / 2
    if groups:
        tiers[GROUP_WEIGHTS[groups[0]]] = technical
    return Features(1.0, *sizes, wording, language, technical + reasoning, *tiers.values())


def name_terms(
    terms: Sequence[float],
    score: float,
    judged: Sequence[Judged],
    debugging: bool,
    learned_words: Mapping[str, tuple[str, ...]],
) -> tuple[Reason, ...]:
    """A reason for each term that is not zero, and one called "limit" for whatever clipping took away."""
    # A keyword weight's reason is named after the group that was found first.
    names = {"hard_weight": "debugging"} if debugging else {}
    words = dict(learned_words)
    for reading, _ in judged if any(terms[_KEYWORD_TERMS]) else ():
        for group, form in [hit for part in reading.parts for hit in part.hits]:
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
