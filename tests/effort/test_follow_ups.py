import pytest

from dsh_notebook.effort.decision import Decision
from dsh_notebook.effort.router import Router
from dsh_notebook.effort.signals import is_follow_up
from dsh_notebook.errors import Note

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
THINKING = ["low", "high", "max"]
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
    assert Router(0.8, 0.9).route("continue", previous="high").note.kind == "follow-up"
    assert Router(0.8, 0.9).route("wrong", previous="high").note.kind == "complaint"


def test_the_previous_level_counts_and_not_its_score():
    fixed = Decision("max", 0.0, note=Note("fixed", "fixed effort"))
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


@pytest.mark.parametrize(
    "text",
    [
        "",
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
    assert Router().route(text, previous="high") == Router().route(text)


@pytest.mark.parametrize(
    "text",
    [
        "没看懂",
        "第二步是怎么来的？",
        "为什么？",
        "那如果有兩個自變項呢",
        "Where does the square root come from?",
    ],
)
def test_a_question_about_the_answer_keeps_its_level(text):
    assert [Router().route(text, previous=level).level for level in THINKING] == THINKING


@pytest.mark.parametrize(
    "text", ["你算错了", "加起来怎么不是 1，不可能吧", "I ran it and the column is still empty"]
)
def test_a_complaint_in_other_words_raises_the_level_by_one(text):
    assert [Router().route(text, previous=level).level for level in THINKING] == ["high", "max", "max"]


def test_a_complaint_is_found_before_a_long_paste():
    assert Router().route("还是不对\n" + "1,2,3\n" * 10_000, previous="high").level == "max"


@pytest.mark.parametrize(
    "text", ["谢谢！", "Thanks, that works", "对了，一英尺是多少厘米", "What does CPU stand for?"]
)
def test_a_trivial_fresh_start_goes_low(text):
    assert Router().route(text, previous="max").level == "low"


@pytest.mark.parametrize(("text", "own"), [("Now prove it", "max"), ("给它写单元测试", "high")])
def test_more_work_on_the_answer_may_rise_and_never_falls(text, own):
    assert [Router().route(text, previous=level).level for level in ("low", "max")] == [own, "max"]


def test_a_users_hard_word_counts_in_a_follow_up():
    assert Router(keywords={"hard": ["CUDA"]}).route("what about CUDA?", previous="low").level == "max"


def test_a_message_that_cannot_be_read_lowers_nothing():
    assert [Router().route("Почему?", previous=level).level for level in THINKING] == ["high", "high", "max"]


@pytest.mark.parametrize(
    ("said", "level"),
    [
        (["Debug the deadlock", "没看懂", *["continue"] * 20], "max"),
        (["Rename x to y", "wrong", "still wrong", "why?"], "max"),
        (["Debug the deadlock", "Rename x to y", "why?"], "low"),
    ],
)
def test_a_message_list_is_followed_from_its_last_fresh_start(said, level):
    assert Router().route([{"role": "user", "content": text} for text in said]).level == level
