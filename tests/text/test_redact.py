from hypothesis import given
from hypothesis import strategies as st

from dsh_notebook.text.plain import shorten, visible
from dsh_notebook.text.redact import REDACTED, Redactor, Secret
from tests.support.server import KEY

redact = Redactor([Secret(KEY), Secret("short")])


def test_a_key_is_redacted_whole_or_cut_short():
    assert redact(f"a {KEY} b {KEY[:20]}... short") == f"a {REDACTED} b {REDACTED}... short"
    assert KEY not in repr(Secret(KEY))


@given(st.lists(st.sampled_from([KEY, KEY[:5], "s", " ", "想"])).map("".join), st.integers(1, 9))
def test_redacting_a_stream_never_depends_on_the_cuts(text, size):
    shown, held = "", ""
    for start in range(0, len(text), size):
        ready, held = redact.split(held + text[start : start + size])
        shown += ready
    assert shown + redact(held) == redact(text)


def test_control_characters_are_spelled_out():
    assert visible("a\x1b[2J\rb\u202e\r\n\t") == "a\\x1b[2J\\rb\\u202e\n\t"


def test_a_cut_is_stated():
    assert shorten("a" * 50 + "b" * 50, 30) == "a" * 20 + "\n[... 70 characters cut ...]\n" + "b" * 10
