import pytest

from dsh_notebook.effort.decision import Decision
from dsh_notebook.effort.steps import StepEffort


def levels(routed, tokens=100, errors=None, **options):
    """The levels sent for these routed ones, where each step comes to `tokens`."""
    effort, sent = StepEffort(**options), []
    for number, level in enumerate(routed.split()):
        sent.append(effort.choose(Decision(level, 0.5), errors[number] if errors else 0).level)
        effort.observe(sent[-1], tokens)
    return " ".join(sent)


@pytest.mark.parametrize(("tokens", "steps_held"), [(12_000, 0), (12_001, 1), (48_000, 3), (500_000, 41)])
def test_it_moves_down_once_the_savings_forgone_would_have_paid(tokens, steps_held):
    # A step at low saves 3,000 output tokens, and a cold token costs a quarter of one.
    assert levels("max" + " low" * 50, tokens).split() == ["max"] * (1 + steps_held) + ["low"] * (
        50 - steps_held
    )


def test_the_rule_can_be_turned_off():
    assert levels("max low high low", 500_000, weigh_cache=False) == "max low high low"


def test_moving_up_never_waits_and_a_warm_level_is_free():
    assert levels("low max low", 500_000) == "low max low"


def test_savings_add_up_across_hard_steps():
    assert levels("max low max low max low", 36_000) == "max max max max max low"


def test_a_warm_level_on_the_way_down_is_taken_meanwhile():
    assert levels("high max low low", 100_000) == "high max high high"


def test_savings_are_spent_by_the_move():
    effort = StepEffort()
    sent = []
    for level, tokens in [
        ("max", 24_000),
        ("low", 24_000),
        ("low", 24_000),
        ("max", 48_000),
        ("low", 48_000),
    ]:
        sent.append(effort.choose(Decision(level, 0.5), 0).level)
        effort.observe(sent[-1], tokens)
    assert sent == ["max", "max", "low", "max", "max"]


def test_a_rewritten_history_has_no_cache_to_lose():
    effort = StepEffort()
    effort.observe(effort.choose(Decision("max", 0.9), 0).level, 500_000)
    assert effort.choose(Decision("low", 0.1), 0).level == "max"
    effort.forget_cache()
    assert effort.choose(Decision("low", 0.1), 0).level == "low"


def test_each_new_error_raises_the_level_until_a_success():
    assert levels("low low low low low low", errors=[0, 1, 1, 2, 3, 0]) == "low high high max max low"


def test_only_a_first_step_may_go_without_thinking():
    assert levels("off off") == "off low"


def test_our_agents_first_step_plans():
    assert levels("low low", plans_first=True) == "max low"
