import re
import subprocess
import sys
import threading

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dsh_notebook import to_simplified
from dsh_notebook.chinese import stream
from dsh_notebook.chinese.stream import ChineseReasoning, TranslationCounts
from dsh_notebook.errors import AccountError, APIError
from dsh_notebook.text.language import speaking
from dsh_notebook.text.spans import protected_spans
from tests.support.data import needs_data, rows

PATIENCE = 20
SENTENCE = "This sentence is long enough to fill most of a batch when it is said a few times. "


def english(count):
    """Paragraphs that each make a batch, and begin with their number."""
    return "".join(f"{number} {SENTENCE * 2}{SENTENCE * (number > 0) * 4}\n\n" for number in range(count))


def in_chinese(text):
    return re.sub(r"[A-Za-z]+|[ぁ-ん]", "译文", text)


class Model:
    """A translator that records its calls, and runs `before(text, cancelled)` in each."""

    def __init__(self, before=lambda text, cancelled: None):
        self.before = before
        self.calls = []

    def __call__(self, system, text, cancelled):
        self.calls.append(text)
        return self.before(text, cancelled) or in_chinese(text)


def finish(reasoning):
    reasoning.close()
    while reasoning.busy:
        reasoning.wait(PATIENCE)
    settled, pending = reasoning.poll()
    assert pending == ""
    return settled


def run(text, translator=None, size=None):
    reasoning, settled = ChineseReasoning(translator), ""
    size = size or len(text) or 1
    for start in range(0, len(text), size):
        reasoning.feed(text[start : start + size])
        previous, (settled, _) = settled, reasoning.poll()
        assert settled.startswith(previous)
    final = finish(reasoning)
    assert final.startswith(settled)
    return final, reasoning.report


def translation_threads():
    return [thread for thread in threading.enumerate() if thread.name == "dsh-translate"]


FRAGMENTS = [
    *["\n", "\n\n", "\r\n", " ", "`", "```", "\n```\n", "```py\n", "~~~", ": ", "$", "$$", r"\[", r"\]", '"'],
    *["乾隆說", "這是一句話。" * 30, "简体。", "これは", "Some words. ", SENTENCE * 3, "x" * 700, "⟦1⟧"],
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join)
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@seeded
@given(texts, st.sampled_from([1, 2, 7, 100]))
def test_conversion_does_not_depend_on_the_cuts(text, size):
    assert run(text, size=size) == (to_simplified(text), run(text)[1])


@seeded
@given(texts, st.sampled_from([1, 3, 50]))
@example("$$\n\nこれは", 1)
def test_batches_do_not_depend_on_the_cuts(text, size):
    whole, cut = Model(), Model()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "FAILURES_IN_A_ROW", 1000)
        assert run(text, cut, size) == run(text, whole)
    assert sorted(cut.calls) == sorted(whole.calls)


def test_text_with_nothing_to_convert_is_shown_exactly_at_every_moment():
    text = "\n 先看数据。\r\n\r\n\nThen plot.\n```\n價格\n\n```\n  \n结束 `價格` "
    reasoning = ChineseReasoning()
    for end, character in enumerate(text, 1):
        reasoning.feed(character)
        assert "".join(reasoning.poll()) == text[:end]
    assert reasoning.report == TranslationCounts(paragraphs=1)


def test_the_open_paragraph_is_converted_for_now_but_not_its_open_code():
    reasoning = ChineseReasoning()
    reasoning.feed("這是 `價格")
    assert reasoning.poll() == ("", "这是 `價格")


@pytest.mark.parametrize(
    "text",
    ["这是一句话。" * 9000, "字" * 50_000, "\n" * 50_000, "```\n" + "價" * 50_000, "```\n" + " " * 50_000],
    ids=["sentences", "no pause", "blank lines", "fence", "blank fence"],
)
def test_pending_stays_small(text):
    reasoning = ChineseReasoning()
    for start in range(0, len(text), 500):
        reasoning.feed(text[start : start + 500])
        assert len(reasoning.poll()[1]) <= 16_000
    assert finish(reasoning) == text


def test_a_long_paragraph_is_not_cut_inside_a_span_and_counts_once():
    span = "`One. Two. Three. Four. Five. Six`"
    model = Model()
    final, report = run(f"Look at {span} here. " * 100, model)
    assert final == f"译文 译文 {span} 译文. " * 100
    assert report == TranslationCounts(paragraphs=1, translated=len(model.calls))
    assert len(model.calls) > 3


def test_chinese_and_code_are_never_sent():
    model = Model()
    final, _ = run("Look.\n\n简体。\n\n這是繁體。\n\n```\ncode\n```\nDone now.", model)
    assert final == "译文.\n\n简体。\n\n这是繁体。\n\n```\ncode\n```\n译文 译文."
    assert model.calls == ["Look.\n\n⟦1⟧\n\nDone now."]


def test_the_original_shows_until_its_translation_is_next_in_order():
    release = threading.Event()
    reasoning = ChineseReasoning(Model(lambda text, _: text[0] == "0" and not release.wait(PATIENCE)))
    reasoning.feed(english(2))
    reasoning.wait(PATIENCE)
    assert reasoning.report.translated == 1
    assert reasoning.poll() == ("", english(2))
    release.set()
    assert finish(reasoning) == in_chinese(english(2))
    assert not translation_threads()


def test_feeding_carries_on_after_close():
    reasoning = ChineseReasoning(Model())
    reasoning.feed("First part.")
    assert finish(reasoning) == "译文 译文."
    reasoning.feed("\n\nSecond part.")
    assert finish(reasoning) == "译文 译文.\n\n译文 译文."


def raising(error):
    def before(text, cancelled):
        raise error

    return before


@pytest.mark.parametrize(
    "fail", [raising(APIError("bad-value", "timed out")), lambda text, _: text], ids=["error", "echo"]
)
def test_a_failed_batch_keeps_its_original_and_the_others_go_on(fail):
    final, report = run(english(3), Model(lambda text, event: text[0] == "1" and fail(text, event)))
    first, second, third, _ = english(3).split("\n\n")
    assert final == f"{in_chinese(first)}\n\n{second}\n\n{in_chinese(third)}\n\n"
    assert report == TranslationCounts(paragraphs=3, translated=2, kept=1)


@pytest.mark.parametrize(
    ("error", "failures", "kind"),
    [
        (APIError("bad-value", "down"), 3, "failing"),
        (AccountError("no-balance", "The balance is empty."), 1, "no-balance"),
    ],
)
def test_failures_stop_further_calls(error, failures, kind):
    model = Model(raising(error))
    final, report = run(english(12), model)
    assert final == english(12)
    assert (report.paragraphs, report.kept, report.stopped.kind) == (12, 12, kind)
    assert error.cause in report.stopped
    assert len(model.calls) < failures + stream.PARALLEL_CALLS


def test_failures_are_worded_in_the_language_of_the_call():
    with speaking("zh"):
        _, report = run(english(12), Model(lambda text, _: text))
    assert report.stopped.kind == "failing" and "translation" not in report.stopped


def test_a_bug_in_the_translator_is_reported_and_hangs_nothing(monkeypatch):
    seen = []
    monkeypatch.setattr(threading, "excepthook", lambda failure: seen.append(failure.exc_type))
    assert run(english(1), Model(raising(KeyError()))) == (
        english(1),
        TranslationCounts(paragraphs=1, kept=1),
    )
    assert seen == [KeyError]


def test_the_budget_stops_calls():
    text = (SENTENCE * 6 + "\n\n") * 1000
    model = Model()
    final, report = run(text, model)
    assert report.stopped.kind == "over-budget"
    assert report.translated == len(model.calls)
    assert final.startswith("译文")
    assert final.endswith(text[-5000:])


def test_cancel_settles_the_originals_and_sends_nothing_more():
    all_started, release = threading.Barrier(stream.PARALLEL_CALLS + 1), threading.Event()
    told = []

    def hang(text, cancelled):
        all_started.wait(PATIENCE)
        release.wait(PATIENCE)
        told.append(cancelled.is_set())

    model = Model(hang)
    reasoning = ChineseReasoning(model)
    reasoning.feed(english(8) + "And an open one")
    all_started.wait(PATIENCE)
    reasoning.cancel()
    assert not reasoning.busy
    release.set()
    for thread in translation_threads():
        thread.join(PATIENCE)
    assert reasoning.poll() == (english(8) + "And an open one", "")
    assert reasoning.report == TranslationCounts(paragraphs=9, kept=9)
    assert told == [True] * len(model.calls) == [True] * stream.PARALLEL_CALLS


def test_a_stuck_call_does_not_hold_up_exit():
    script = (
        "import time; from dsh_notebook.chinese.stream import ChineseReasoning as C;"
        "c = C(lambda *_: time.sleep(600)); c.feed('Some English.'); c.close(); print(c.busy)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60).strip() == b"True"


@needs_data
def test_real_traces_are_translated_whole_with_their_spans_intact():
    for row in rows("language/traces.jsonl"):
        text = row["text"]
        final, report = run(text, Model(), size=997)
        assert (report.kept, report.stopped) == (0, ""), row["id"]
        assert bool(report.translated) == (row["lang"] != "zh-Hans"), row["id"]
        assert [text[a:b] for a, b, _ in protected_spans(text) if text[a:b] not in final] == [], row["id"]
