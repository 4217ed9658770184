import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_notebook.notebook.recording import Printed


def screen(*pieces):
    printed = Printed()
    for piece in pieces:
        printed.write(piece)
    return printed.as_output()


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("错误\r\nnext\r\n", "错误\r\nnext\r\n"),
        ("a\n\r 10%\r 99%\r100%\n", "a\n100%\n"),
        ("1/2\b\b\b\r2/2\r", "2/2\r"),
    ],
)
def test_a_line_that_is_written_over_keeps_its_last_state(written, left):
    assert screen(written).data["text/plain"] == left


@given(st.lists(st.sampled_from(["ab", "好", "\n", "\r", "long" * 6000])))
def test_it_does_not_matter_where_the_writes_are_cut(pieces):
    text = "".join(pieces)
    assert screen(*pieces) == screen(text)


def test_a_long_progress_bar_takes_one_line_and_a_long_text_keeps_its_ends():
    assert screen("start\n", *(f"\r{n}" for n in range(20_000))).data["text/plain"] == "start\n19999"
    text, _, left_out = screen("start", *["." * 100] * 5000, "end")
    assert text["text/plain"].startswith("start") and text["text/plain"].endswith("end")
    assert len(text["text/plain"]) < 50_000 and len(text["text/plain"]) + left_out == 500_008
