"""Naming the terms of a score."""

from collections.abc import Sequence

from .decision import Reason
from .formula import WEIGHTS
from .keywords import GROUP_WEIGHTS, OWN_GROUP
from .reading import Reading


def name_terms(
    terms: Sequence[float],
    score: float,
    readings: Sequence[Reading],
    *,
    debugging: bool,
    learned_words: tuple[str, ...],
) -> tuple[Reason, ...]:
    """A reason for each term that is not zero, and one called "limit" for whatever clipping took away."""
    # A keyword weight's reason is named after the group that was found first.
    names = {"hard_weight": "debugging"} if debugging else {}
    words = {"wording_weight": learned_words}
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
    if clipped := score - sum(terms):
        reasons.append(Reason("limit", clipped))
    return tuple(reasons)
