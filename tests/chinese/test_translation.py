import pytest

from dsh_notebook.chinese.translation import Batch, Passage
from tests.support.data import needs_data, rows

SOURCE = "First read `df['價格']` from the file, and then compare it with $x^2$ before going any further.\n"
GOOD = "先从文件里读取 ⟦1⟧，再把它和 ⟦2⟧ 比较，然后才继续。"


def batch_of(text):
    return Batch([Passage(text, foreign=True)])


def test_spans_are_hidden_and_come_back_in_the_order_chinese_needs():
    batch = batch_of(SOURCE)
    assert (
        batch.text == "First read ⟦1⟧ from the file, and then compare it with ⟦2⟧ before going any further."
    )
    reply = "\n在與 ⟦2⟧ 比較之前，先從文件裡讀取 ⟦1⟧。 "
    assert batch.accepts(reply)
    assert batch.restore(reply) == "在与 $x^2$ 比较之前，先从文件里读取 `df['價格']`。\n"


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param("", id="empty"),
        pytest.param(GOOD.replace("⟦2⟧", ""), id="dropped span"),
        pytest.param(GOOD + "⟦1⟧", id="repeated span"),
        pytest.param(GOOD + "⟦3⟧", id="invented span"),
        pytest.param(GOOD + "⟦", id="broken placeholder"),
        pytest.param("读 ⟦1⟧ ⟦2⟧", id="too short"),
        pytest.param(GOOD + "另外还有很多话要说。" * 20, id="too long"),
        pytest.param("译文：First read ⟦1⟧ from the file, and then compare it with ⟦2⟧.", id="English"),
        pytest.param("まずファイルから ⟦1⟧ を読み、⟦2⟧ と比較します。", id="Japanese"),
        pytest.param(f"```\n{GOOD}\n```", id="fenced"),
        pytest.param(f"{GOOD}\n~~~", id="opens a fence"),
    ],
)
def test_a_bad_reply_is_rejected(reply):
    assert batch_of(SOURCE).accepts(GOOD)
    assert not batch_of(SOURCE).accepts(reply)


def test_text_that_looks_like_a_placeholder_survives():
    batch = batch_of("The meaning ⟦2⟧ of `x` is unclear.")
    assert batch.restore("⟦2⟧ 的含义 ⟦1⟧ 不清楚。") == "`x` 的含义 ⟦2⟧ 不清楚。"


def test_what_lies_between_foreign_paragraphs_is_not_sent_and_keeps_its_place():
    code, chinese = "```\nx = 1\n```\n", "\n这段是中文。\n\n\n"
    texts = ["  First this.\n", code, "Then that.\n", chinese, "And the rest.\n", "\n"]
    batch = Batch([Passage(text, foreign=index % 2 == 0) for index, text in enumerate(texts)])
    assert batch.text == "First this.\n\n⟦1⟧\n\nThen that.\n\n⟦2⟧\n\nAnd the rest."
    assert (
        batch.restore("先这样。⟦1⟧ 再那样。\n\n⟦2⟧\n其余。")
        == f"  先这样。\n{code}再那样。\n{chinese}其余。\n\n"
    )
    assert not batch.accepts("先这样。⟦2⟧ 再那样。⟦1⟧ 其余。")


@needs_data
def test_published_translations_are_accepted():
    pairs = [
        (row["english"], row["simplified"]) for row in rows("language/parallel.jsonl") if "english" in row
    ]
    masked = [(batch_of(english), batch_of(chinese).text) for english, chinese in pairs]
    verdicts = [batch.accepts(reply) for batch, reply in masked if batch.text.count("⟦") == reply.count("⟦")]
    assert len(verdicts) > 100
    assert all(verdicts)
