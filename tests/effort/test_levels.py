"""The default router gives the levels that the product promises."""

import pytest

from dsh_notebook.effort.router import Router
from tests.effort.examples import HIGH, LOW, MAX, NOT_THE_REQUEST, TABLE
from training.corpus import other_languages

route = Router().route


def each(texts):
    return pytest.mark.parametrize("text", texts, ids=range(len(texts)))


@each(LOW)
def test_trivial_work_is_low(text):
    assert route(text).level == "low"


@each(HIGH)
def test_routine_work_is_high(text):
    assert route(text).level == "high"


@each(MAX)
def test_hard_work_is_max(text):
    assert route(text).level == "max"


@each(NOT_THE_REQUEST)
def test_pastes_quotations_and_identifiers_are_not_the_request(text):
    assert route(text).level == "low"
    assert route(text.replace("\n", "\r\n")).level == "low"


@pytest.mark.parametrize(
    ("text", "level"),
    [
        ("为什么天空是蓝色的", "low"),
        ("这张残差图说明了什么？", "high"),
        ("解释上面的结果", "high"),
        ("这个极大似然估计的渐近分布是什么？", "max"),
        ("How do I rotate the axis labels?", "low"),
        ("Why is the median more robust than the mean?", "high"),
        ("R and Stata give different estimates for the same model, and I can't see why", "max"),
    ],
)
def test_a_researchers_question_gets_the_level_of_its_work(text, level):
    assert route(text).level == level


@pytest.mark.parametrize("template", ["判断情感，正面还是负面：{}", "{}\nIs this a complaint? yes/no"])
@pytest.mark.parametrize(
    "pasted", ["物流太慢，为什么总是出错", "It deadlocks and crashes, please find the root cause."]
)
def test_a_text_to_be_labelled_is_not_the_request(template, pasted):
    assert route(template.format(pasted)).level == "low"


@pytest.mark.parametrize(
    "text",
    ["我的情感分类模型把所有评论都判成正面，为什么？", "Prove that 2^61 - 1 is prime. Answer in one word."],
)
def test_hard_work_that_sounds_like_labelling_is_not_low(text):
    assert route(text).level in ("high", "max")


def test_a_line_of_english_does_not_make_another_language_readable():
    text = "Сколько яблок осталось, если утром продали треть?\nAnswer with the number only."
    assert route(text).note.kind == "unreadable"


@pytest.mark.parametrize(
    "text",
    ["Calcula la media de la columna total", "Finde den Bug in der for Schleife", "標準偏差の計算方法"],
)
def test_shared_words_or_characters_do_not_make_another_language_readable(text):
    assert route(text).note.kind == "unreadable"


def test_other_languages_go_at_high():
    levels = [route(text).level for text in other_languages()]
    assert levels.count("high") >= 0.95 * len(levels)


@pytest.mark.parametrize("text", ["Привет", "Докажи теорему, а потом проверь её. " * 200, "", []])
def test_what_cannot_be_read_goes_at_high_and_says_so(text):
    decision = Router(off_threshold=0.3).route(text)
    assert (decision.level, decision.note.kind) == ("high", "unreadable")


@pytest.mark.parametrize("text", ["1+1", "λ 是什么", "What is Hooke's law?", "把“Привет”翻译成中文"])
def test_symbols_names_and_quotations_are_no_other_language(text):
    assert route(text).level == "low"


def test_a_users_hard_word_counts_in_any_language():
    assert Router(keywords={"hard": ["докажи"]}).route("Докажи теорему").level == "max"


def test_traditional_characters_score_like_simplified():
    assert route("設計一個並發隊列").score == route("设计一个并发队列").score


def test_a_prompt_that_is_only_a_quotation_is_still_read():
    assert route('"Find the race condition in the scheduler"').level == "max"


@pytest.mark.parametrize("template", ["{request}\n{paste}", "{paste}\n{request}"])
def test_a_request_is_found_at_either_end_of_ten_megabytes(template):
    paste = TABLE * (10_000_000 // len(TABLE))
    assert route(template.format(request="Print the first row", paste=paste)).level == "low"
    assert route(template.format(request="Why does loading this crash?", paste=paste)).level == "max"


def test_a_cut_through_a_code_block_does_not_swallow_the_question_after_it():
    prompt = "Look:\n```\n" + "plain words here\n" * 5000 + "```\nWhy does it deadlock?"
    assert route(prompt).level == "max"


@pytest.mark.parametrize("instruction", [LOW[0], HIGH[0], MAX[0]])
@pytest.mark.parametrize(
    ("todo", "level"),
    [
        ("Rename the column", "low"),
        ("Write unit tests for the parser", "high"),
        ("Debug the deadlock", "max"),
    ],
)
def test_the_todo_outweighs_the_instruction(instruction, todo, level):
    assert route(instruction, todo=todo).level == level


def test_the_instruction_still_counts_beside_a_todo():
    assert route(MAX[0], todo=HIGH[0]).score > route(LOW[0], todo=HIGH[0]).score


def test_a_blank_todo_is_no_todo():
    assert route(MAX[0], todo=" \n") == route(MAX[0])


@pytest.mark.parametrize(("texts", "raised"), [(LOW, "high"), (HIGH, "max")])
def test_one_error_lifts_a_step_one_level(texts, raised):
    assert {route(text, errors=1).level for text in texts} == {raised}


def test_two_errors_take_any_step_to_max():
    assert {route(text, errors=2).level for text in LOW} == {"max"}


@pytest.mark.parametrize("text", ["", "continue", "fix it", "改一下", *LOW[:3]])
def test_debugging_makes_any_text_a_debugging_request(text):
    decision = route(text, debugging=True, previous="low")
    assert decision.level == "max"
    assert max(decision.reasons[1:], key=lambda reason: reason.value).name == "debugging"


def test_off_needs_a_threshold_and_a_first_request():
    eager = Router(off_threshold=0.3, error_weight=0)
    said = {"role": "user", "content": "hi"}
    assert route("hi").level == "low"
    assert eager.route("hi").level == eager.route([said]).level == "off"
    assert eager.route(HIGH[0]).level == "high"
    for signal in ({"previous": "off"}, {"todo": "Rename the column"}, {"errors": 1}):
        assert eager.route("hi", **signal).level == "low"
    assert eager.route([said, {"role": "assistant", "content": "hello"}, said]).level == "low"
