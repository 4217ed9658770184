import pytest

from dsh_notebook import reasoning_action
from dsh_notebook.chinese.steering import MODES, steer_prompt, steer_system


@pytest.mark.parametrize(
    ("mode", "changed"),
    list(zip(MODES, [(True, True), (True, False), (False, True), (False, False)], strict=True)),
)
def test_each_mode_steers_its_own_places_and_keeps_the_text_as_typed(mode, changed):
    typed = "  Why {x} and $y?\n"
    steered = steer_system(typed, mode), steer_prompt(typed, mode)
    assert tuple(text != typed for text in steered) == changed
    assert all(text.startswith(typed) for text in steered)


@pytest.mark.parametrize("steer", [steer_system, steer_prompt])
def test_the_rule_is_a_short_chinese_command_with_a_fixed_opening(steer):
    rule = steer("", "both")
    assert rule == rule.strip()
    assert reasoning_action(rule) == "keep"
    assert all(part in rule for part in ("必须", "简体中文", "“好的，我先”开头", "回答"))
    assert len(rule) < 100
