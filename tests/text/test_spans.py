from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_notebook.text.spans import blank, mask_code, protected_spans, quotations


def found(text, **options):
    return [(text[start:end], kind) for start, end, kind in protected_spans(text, **options)]


@pytest.mark.parametrize(
    ("before", "span", "after", "kind"),
    [
        ("Use ", "`df['a']`", " here.", "code"),
        ("Use ", "``a ` b``", " here.", "code"),
        ("Use ", "`a +\nb`", " here.", "code"),
        ("Try\n", "```py\nx = 1\n\ny = `2`\n```", "\nand see.", "code"),
        ("Try\n", "````\n```\ninner\n```\n````", "\nand see.", "code"),
        ("Try\r\n", "~~~\r\nx\r\n~~~\r", "\nand see.", "code"),
        ("1. ", "```sh\n   ls\n   ```", "\nand see.", "code"),
        ("Like this: ", "```py\nx\n```", "\nand see.", "code"),
        ("Try\n", "```py\nnever closed\n\nat all", "", "code"),
        ("Try\n", '```py\ns = """\n        ```\n"""\n```', "\nand see.", "code"),
        ("讀取", 'df["價 格"]', "的值", "code"),
        ("Call it (see ", "read_csv", ").", "code"),
        ("Write\n", "def area(r):", "", "code"),
        ("Then\n", "    return '價格'  ", "# the price", "code"),
        ("So ", "$a + b$", " holds.", "maths"),
        ("So ", "$ a + b $", " holds.", "maths"),
        ("So ", r"\(\text{價格}\)", " holds.", "maths"),
        ("So\n", "$$\na\n\nb\n$$", "\nholds.", "maths"),
        ("So\n", "\\[\na \\\\[2pt] b\n\\]", "\nholds.", "maths"),
        ("So ", r"\begin{align}a &= b\end{align}", " holds.", "maths"),
        ("So ", "(x+1)^2=√2", ".", "maths"),
        ("See ", "https://example.com/a_(b)?c=1#d", ".", "url"),
        ("見", "https://example.com/wiki/臺灣", "，然後", "url"),
        ("見", "https://example.com/a", "然後", "url"),
        ("See [this](", "../a.md", ").", "url"),
        ("檔案在", "/home/用戶/資料.csv", "裡面", "path"),
        ("Open ", r"C:\用戶\資料", " now.", "path"),
        ("Open ", "~/.config/app", ".", "path"),
        ("Open ", "src/main.py", ", then stop.", "path"),
        ("打開 ", "資料/價格.csv", " 看看", "path"),
    ],
)
def test_a_span_is_found_without_the_prose_around_it(before, span, after, kind):
    assert found(before + span + after) == [(span, kind)]


@pytest.mark.parametrize(
    "prose",
    [
        "It costs $5 and then $6.",
        "Either and/or, e.g. item(s), at 3.5 km/h.",
        "處理輸入/輸出/錯誤。",
        "A stray ` mark.\n\nAnother ` in the next paragraph.",
        "A stray $$ mark.\n\nThe next one is here $$ too.",
        "We want P(door opens) here.",
        r"\[注意事項\]",
        "for example:\nthe first one",
    ],
)
def test_prose_holds_no_span(prose):
    assert found(prose) == []


def test_two_paths_leave_the_sentence_between_them():
    assert found("讀/tmp/a.csv然後寫/tmp/b.csv") == [("/tmp/a.csv", "path"), ("/tmp/b.csv", "path")]


@pytest.mark.parametrize("open_span", ["`價格 $x$ 和", "$價格", r"\(價格", "$$\n價格", 'df["價格'])
def test_a_half_streamed_span_runs_to_the_end(open_span):
    assert [text for text, _ in found("先看 " + open_span, partial=True)] == [open_span]


def test_quotations_are_told_from_apostrophes():
    text = """He's sure f'(x) isn't "甲", '乙', “丙” or 「丁」.\n> 戊"""
    assert [text[start:end] for start, end, _ in quotations(text)] == [
        '"甲"',
        "'乙'",
        "“丙”",
        "「丁」",
        "> 戊",
    ]


MARKS = ["`", "```", "~~~", "$", "$$", r"\(", r"\)", r"\[", r"\]", "\n", " ", "    ", "/", "(", ")", '"', ":"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*MARKS, "a", "x=1", "價", "http://", ".py"])).map("".join), st.booleans())
def test_spans_are_ordered_and_blanking_keeps_offsets(text, partial):
    spans = list(protected_spans(text, partial=partial))
    assert all(0 <= span.start < span.end <= len(text) for span in spans)
    assert all(first.end <= second.start for first, second in pairwise(spans))
    blanked = blank(text, spans, "\0")
    assert all(new in (old, "\0") for old, new in zip(text, blanked, strict=True))
    assert blanked.count("\0") == sum(span.end - span.start for span in spans)


def test_mask_code_leaves_a_formula_in_backticks():
    assert mask_code("`nums` has `n <= 10^5` items", "#") == "# has `n <= 10^5` items"


def test_mask_code_leaves_one_mark_for_each_block_and_span():
    assert (
        mask_code("Fix `f(x)`:\n```python\nx = 1\n```\nand this\n```\nopen", "#") == "Fix #:\n#\nand this\n#"
    )
