import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_notebook.api.completion import Completion, ThinkSplitter
from dsh_notebook.api.providers import PROVIDERS, Endpoint
from dsh_notebook.errors import APIError


def split(parts, opening_may_be_missing=True):
    splitter = ThinkSplitter(hosted=not opening_may_be_missing)
    for part in parts:
        splitter.add_content(part)
    splitter.close(whole=False)
    return "".join(splitter.reasoning), splitter.text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<think>a</think>\n\nb", ("a", "b")),
        ("\n<think>a < b", ("a < b", "")),
        ("a</think>b", ("a", "b")),
        ("<think>a</think>b</think>c", ("a", "b</think>c")),
        ("Close it with `</think>`.", ("", "Close it with `</think>`.")),
        ("Use <think> and </think>.", ("", "Use <think> and </think>.")),
        ("<thin", ("", "<thin")),
    ],
)
def test_inline_reasoning(content, expected):
    assert split([content]) == split(content) == expected


def test_deepseeks_own_answer_may_hold_a_closing_tag():
    assert split(["a</think>b"], opening_may_be_missing=False) == ("", "a</think>b")


def test_reasoning_sent_both_ways_is_kept_once():
    splitter = ThinkSplitter(hosted=False)
    splitter.add_reasoning("a")
    splitter.add_content("<think>a</think>b")
    assert (splitter.reasoning, splitter.answer) == (["a"], ["b"])


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<", "</", "think>", "\n", " ", "`", "a", "想"])),
    st.booleans(),
)
def test_splitting_never_depends_on_the_cuts(parts, missing):
    text = "".join(parts)
    assert split(parts, missing) == split([text], missing) == split(text, missing)
    assert sum(part.count("a") for part in split(parts, missing)) == text.count("a")


FIELDS = (
    "choices delta message content reasoning tool_calls function index id usage error cost code metadata raw"
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=3)
    ),
)


@given(
    JSON | JSON.map(lambda delta: {"choices": [{"delta": delta}]}) | JSON.map(lambda usage: {"usage": usage})
)
def test_any_event_is_taken_or_refused_cleanly(event):
    completion = Completion(Endpoint(PROVIDERS["openrouter"], "http://localhost"))
    with suppress(APIError):
        completion.add(json.dumps(event))
    assert all(isinstance(piece, str) for piece in completion.content.answer + completion.content.reasoning)
    assert all(isinstance(call["id"], str) for call in completion.tool_calls)
