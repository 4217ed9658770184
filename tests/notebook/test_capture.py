import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_notebook.notebook.capture import Printed


def screen(*pieces):
    printed = Printed()
    for piece in pieces:
        printed.write(piece)
    return printed.as_output()


@pytest.mark.parametrize(
    ("written", "left"),
    [
        ("\x1b[1;31m错误\x1b[0m\r\nnext\r\n", "错误\nnext\n"),
        ("\r 10%\r 99%\r100%\n", "100%\n"),
        ("1/2\b\b\b2/2", "2/2"),
        ("\router 0\n\rinner 0\x1b[A\n\rinner 1\x1b[A\router 1", "outer 1\ninner 1"),
        ("\x1b]8;;file:///a\x1b\\a link\x1b]8;;\x1b\\", "a link"),
    ],
)
def test_text_is_left_as_a_terminal_would_leave_it(written, left):
    assert screen(written).data["text/plain"] == left


@given(st.lists(st.sampled_from(["ab", "好", "\n", "\r", "\b", "\x1b[A", "\x1b[31m", "\x1b[2K"])))
def test_it_does_not_matter_where_the_writes_are_cut(pieces):
    text = "".join(pieces)
    assert screen(*text) == screen(text)


def test_a_long_progress_bar_takes_one_line_and_a_long_text_keeps_its_ends():
    assert screen("start\n", *(f"\r{n}" for n in range(20_000))).data["text/plain"] == "start\n19999"
    text, _, left_out = screen("start", *["." * 100] * 5000, "end")
    assert text["text/plain"].startswith("start") and text["text/plain"].endswith("end")
    assert len(text["text/plain"]) < 50_000 and len(text["text/plain"]) + left_out == 500_008
