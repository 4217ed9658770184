"""Scores are accounted for by their reasons, and by the features that the tuner weighs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_notebook.effort import formula
from dsh_notebook.effort.decision import LEVELS
from dsh_notebook.effort.router import Router
from dsh_notebook.effort.workload import Workload
from tests.effort.examples import HIGH, LOW, MAX

PIECES = [
    "```",
    "\n",
    "\r\n",
    '"',
    "'",
    "“",
    "”",
    "`",
    " ",
    ",",
    "|",
    "İ",
    "\ud800",
    "Debug",
    "死鎖",
    "x_y",
    "继续",
]
TEXTS = st.lists(st.sampled_from(PIECES + LOW + MAX[:12]) | st.text(max_size=5), max_size=12).map("".join)
SIGNALS = st.fixed_dictionaries(
    {"todo": st.none() | TEXTS, "previous": st.sampled_from([None, *LEVELS]), "debugging": st.booleans()}
)
quick = settings(derandomize=True, max_examples=150, deadline=None)


def words_by_reason(decision):
    return {reason.name: reason.words for reason in decision.reasons}


@quick
@given(TEXTS, SIGNALS, st.integers(0, 5))
def test_reasons_add_up_and_quote_the_request(text, signals, errors):
    decision = Router().explain(text, errors=errors, **signals)
    routed = Router().route(text, errors=errors, **signals)
    assert (decision.level, decision.score) == (routed.level, routed.score)
    assert 0 <= decision.score <= 1
    assert sum(reason.value for reason in decision.reasons) == pytest.approx(decision.score)
    for reason in decision.reasons:
        assert all(word and (word in text or word in signals["todo"]) for word in reason.words)


@quick
@given(TEXTS, SIGNALS)
def test_more_errors_never_lower_the_effort(text, signals):
    decisions = [Router().route(text, errors=errors, **signals) for errors in (0, 1, 2, 3, 10**400)]
    for values in ([d.score for d in decisions], [LEVELS.index(d.level) for d in decisions]):
        assert values == sorted(values)


def test_keywords_are_named_by_group_and_quoted_as_typed():
    assert words_by_reason(Router().route("Debugging the DEADLOCKS"))["debugging"] == (
        "Debugging",
        "DEADLOCKS",
    )
    assert words_by_reason(Router().route("這裡有死鎖"))["concurrency"] == ("死鎖",)


def test_a_keyword_is_not_found_inside_another_word():
    assert not {"planning", "concurrency"} & set(
        words_by_reason(Router().route("an explanation of the trace"))
    )


def test_explain_finds_the_learned_words():
    assert "Rename" in " ".join(words_by_reason(Router().explain("Rename foo to bar"))["wording"])


def test_clipping_is_a_reason():
    decision = Router().route("Debug the deadlock", errors=3)
    assert (decision.score, decision.reasons[0].name, decision.reasons[-1].name) == (1, "base", "limit")


@pytest.mark.parametrize("router", [Router(), Router(0.1, 0.2, base_score=0.1, wording_weight=1)], ids=repr)
def test_array_scores_equal_routed_scores(router):
    texts = LOW + HIGH + MAX
    columns = np.array([Router().features(text, errors=n % 2) for n, text in enumerate(texts)]).T
    routed = [router.route(text, errors=n % 2).score for n, text in enumerate(texts)]
    assert formula.score(router.weights, columns) == pytest.approx(routed)


@pytest.mark.parametrize("weight", formula.WEIGHTS, ids=lambda weight: weight.name)
def test_each_weight_starts_inside_its_range_and_moves_a_score(weight):
    def scores(router):
        router = router.replace(workload=Workload({"tests": 0.1}))
        texts = ["Debug it, then stop", "Write tests for it", "Rename it", "still wrong", "Write a haiku"]
        return [router.route(text, previous="low", errors=int(text == "Rename it")).score for text in texts]

    assert weight.low <= getattr(Router(), weight.name) <= weight.high
    assert scores(Router(**{weight.name: weight.low})) != scores(Router(**{weight.name: weight.high}))
