import re
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

import dsh_notebook as dsh
from dsh_notebook.chat.formats import find_format
from tests.support.server import new_run, stream

MOODS = ["正面", "负面"]


class Review(BaseModel):
    mood: Literal["good", "bad"]
    stars: int = Field(ge=1, le=5)


def levels(server):
    return [body.get("reasoning_effort", "off") for body in server.bodies]


@pytest.mark.parametrize(
    "answer", ['{"label": "负面"}', '{"情感": " 负面"}', '"负面"', "负面\n", '```json\n{"label":"负面"}\n```']
)
def test_a_category(server, client, answer):
    server.queue(stream(answer))
    assert client.ask("太慢", format=MOODS).data == "负面"


@given(st.text() | st.sampled_from(["{}", "[]", "null", '{"label": null}', '{"a": 1, "b": 2}', "NaN", "1"]))
def test_any_answer_is_a_category_or_is_rejected(answer):
    try:
        assert find_format(["None", 1, "nan"]).parse(answer) in ["None", 1, "nan"]
    except ValueError as error:
        reason = str(error)
        assert "None" in reason


def test_a_rejected_answer_is_asked_for_again_with_the_reason_a_level_up_and_all_of_it_replays(server):
    server.queue(stream('{"mood": "good", "stars": 9}'), stream(" "), stream('{"mood": "good", "stars": 5}'))
    for replayed in (False, True):
        reply = new_run().ask("Great", format=Review, effort="off")
        assert (reply.data, reply.replayed) == (Review(mood="good", stars=5), replayed)
    assert levels(server) == ["off", "low", "high"]
    assert "stars" in server.said(1)[-1] and "empty" in server.said(2)[-1]
    assert (len(reply.rejected), reply.usage.prompt_tokens) == (2, 300)


def test_after_three_rejections_it_fails_replays_as_failed_and_can_be_asked_afresh(server):
    server.default = stream("中性")
    for _ in range(2):
        with pytest.raises(dsh.DeepSeekError) as caught:
            new_run().ask("还行", format=MOODS)
        assert (caught.value.kind, caught.value.reply.status, caught.value.reply.data) == (
            "invalid-answer",
            "failed",
            None,
        )
    assert len(server.requests) == 3
    server.default = stream("正面")
    assert [new_run().ask("还行", format=MOODS, fresh="failed").replayed for _ in range(2)] == [False, True]


def asserts(reply):
    assert reply.text.isdigit(), "use digits"
    return True


def matches(reply):
    return re.fullmatch(r"\d+", reply.text) is not None


@pytest.mark.parametrize(
    "check", [lambda reply: reply.text.isdigit(), asserts, matches, lambda r: int(r.text)]
)
def test_any_function_can_check_a_reply(server, client, check):
    server.queue(stream("seven"), stream("7"))
    assert client.ask("3 + 4", check=check, chat="c").text == "7"
    client.ask("more", chat="c")
    assert server.said() == ["3 + 4", "7", "more"]


class Matcher:
    def __call__(self, reply):
        return re.match("yes", reply.text)


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        (lambda reply: reply.txet, "AttributeError"),
        (lambda reply: reply.text + 1, "TypeError"),
        (lambda reply: {}[reply.text], "KeyError"),
        (lambda reply: None, "None"),
        (Matcher(), "None"),
    ],
)
def test_a_fault_in_the_check_stops_at_once_and_is_not_paid_for_again(server, check, cause):
    with pytest.raises(dsh.InputError, match=cause) as caught:
        dsh.ask("hello", check=check)
    assert (caught.value.kind, len(server.requests)) == ("bad-check", 1)
    assert dsh.ask("hello", check=lambda reply: True).replayed
    with pytest.raises(dsh.InputError, match=cause):
        dsh.ask_many(["row"] * 9, check=check, workers=1)
    assert len(server.requests) == 2


def test_in_a_batch_only_the_failed_row_is_asked_afresh(server, client):
    server.default = lambda request: stream(
        "中性" if "b" in request.body["messages"][1]["content"] else "正面"
    )
    for _ in range(2):
        replies = new_run().ask_many(["a", "b", "c"], format=MOODS)
        assert ([reply.data for reply in replies], len(server.requests)) == (["正面", None, "正面"], 5)
    server.default = stream("负面")
    assert list(replies.retry().to_frame().data) == [
        "正面",
        "负面",
        "正面",
    ]
    assert len(server.requests) == 6


@pytest.mark.parametrize("format", ["yaml", ["a"], ["Yes", "yes"], 3, dict])
def test_a_bad_format_is_refused(client, format):
    with pytest.raises(dsh.InputError) as caught:
        client.ask("hello", format=format)
    assert caught.value.kind == "bad-format"


def test_data_that_was_cut_replays_as_failed_and_can_be_asked_afresh(server, client):
    server.default = stream('{"a', finish="length")
    for _ in range(2):
        assert new_run().ask_many(["a"], format="json")[0].error.kind == "max-tokens"
    server.default = stream('{"a": 1}')
    assert new_run().ask_many(["a"], format="json", fresh="failed")[0].data == {"a": 1}
    assert len(server.requests) == 2


def test_a_loop_that_retries_cut_data_gets_a_new_sample(server, client):
    server.queue(stream('{"a', finish="length"), stream('{"a": 1}'))
    with pytest.raises(dsh.DeepSeekError):
        client.ask("a", format="json")
    assert client.ask("a", format="json").data == {"a": 1}


def test_an_empty_answer_with_thinking_off_goes_a_level_up_and_replays(server):
    server.queue(stream(""), stream('{"a": 1}'))
    for _ in range(2):
        assert new_run().ask("a", format="json", effort="off").data == {"a": 1}
    assert levels(server) == ["off", "low"]


def test_a_mistyped_fresh_does_not_pay_for_everything_again(server, client):
    with pytest.raises(dsh.InputError):
        client.ask_many(["a"], fresh="faild")
    assert not server.requests


def test_an_async_check_is_refused_since_nothing_would_await_it(server, client):
    async def check(reply):
        return False

    with pytest.raises(dsh.InputError, match="not a plain function"):
        client.ask("hello", check=check)
    assert not server.requests
