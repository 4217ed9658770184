import pytest

from dsh_notebook.effort.decision import Decision
from dsh_notebook.effort.router import Router
from dsh_notebook.effort.signals import is_complaint, is_follow_up

GO_ON = [
    "continue",
    "Please continue.",
    "ok, go on",
    "continue where you left off",
    "继续",
    "好的，请继续吧",
    "繼續",
]
WRONG = [
    "still wrong",
    "It's still not working!",
    "that didn't work",
    "wrong",
    "还是不对",
    "還是不對啊",
    "又报错了",
]
ROUTERS = [Router(), Router(0.05, 0.1), Router(0.8, 0.9), Router(previous_weight=0, retry_weight=0)]


@pytest.mark.parametrize("router", ROUTERS, ids=repr)
@pytest.mark.parametrize("text", GO_ON)
def test_continue_keeps_the_level(router, text):
    levels = [router.route(text, previous=level).level for level in ("off", "low", "high", "max")]
    assert levels == ["low", "low", "high", "max"]


@pytest.mark.parametrize("text", WRONG)
def test_still_wrong_raises_the_level_by_one(text):
    levels = [Router().route(text, previous=level).level for level in ("low", "high", "max")]
    assert levels == ["high", "max", "max"]


@pytest.mark.parametrize("router", ROUTERS, ids=repr)
@pytest.mark.parametrize("text", ["still wrong", "Still wrong, the title should be bold", "不对，标题要加粗"])
def test_a_complaint_raises_the_level_under_any_weights(router, text):
    assert router.route(text, previous="high").level == "max"


def test_a_level_that_the_score_would_not_give_comes_with_a_note():
    assert Router().route("continue", previous="high").note == ""
    assert Router(0.8, 0.9).route("continue", previous="high").note == "same as the previous turn"


def test_the_previous_level_counts_and_not_its_score():
    fixed = Decision("max", 0.0, note="fixed effort")
    assert Router().route("继续", previous=fixed).level == "max"


def test_errors_raise_a_continue():
    assert Router().route("continue", previous="low", errors=1).level == "high"


def test_a_new_request_owes_nothing_to_the_previous_turn():
    assert Router().route("Rename x to y", previous="max") == Router().route("Rename x to y")


def test_a_todo_outweighs_a_continue():
    assert Router().route("continue", previous="max", todo="Rename the column").level == "low"


@pytest.mark.parametrize("text", GO_ON + WRONG)
def test_bare_phrases_are_follow_ups(text):
    assert is_follow_up(text)
    assert is_complaint(text) == (text in WRONG)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "?",
        "please",
        "what does continue do in a loop",
        "continued fractions",
        "继续教育是什么",
        "你好",
        "okra",
    ],
)
def test_a_request_with_content_is_not_a_follow_up(text):
    assert not is_follow_up(text)


@pytest.mark.parametrize(
    "text", ["Print 'still wrong' if the check fails", "删除不对称的括号", "wrongly named file"]
)
def test_a_mention_is_not_a_complaint(text):
    assert not is_complaint(text)
