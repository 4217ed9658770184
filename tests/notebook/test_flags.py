import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_notebook.notebook.as_typed import keep_as_typed
from dsh_notebook.notebook.flags import BY_NAME, parse_line


@pytest.mark.parametrize(
    ("text", "values", "prompt"),
    [
        ("-e MAX what's  -o \"this", {"--effort": ["max"]}, "what's  -o \"this"),
        ('-s "be \\"brief\\"" --max-tokens=9', {"--system": ['be "brief"'], "--max-tokens": [9]}, ""),
        ("-s “简短 回答”\u3000你好", {"--system": ["简短 回答"]}, "你好"),
        ('--file C:\\a\\b.txt --file "D:\\my dir\\"', {"--file": ["C:\\a\\b.txt", "D:\\my dir\\"]}, ""),
        ("-t -- -e means what", {"--translate": [True]}, "-e means what"),
        ("-5 plus 3", {}, "-5 plus 3"),
        (
            "-s ‘简短 回答’ －ｅ＝low -c，继续",
            {"--system": ["简短 回答"], "--effort": ["low"], "--continue": [True]},
            "，继续",
        ),
        ("——fix为什么", {"--fix": [True]}, "为什么"),
        ("-s ''", {"--system": [""]}, ""),
    ],
)
def test_flags_end_at_the_prompt(text, values, prompt):
    line = parse_line(text)
    assert (line.values, line.prompt, line.problem) == (values, prompt, "")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("--eff low", "Did you mean --effort"),
        ("-e hard", "auto, off, low"),
        ("-e -t", "needs a value"),
        ("-s 'open", "quote closed"),
        ("--max-tokens 0", "above 0"),
        ("-o class", "variable's name"),
        ("--fresh=1", "no value"),
    ],
)
def test_a_bad_flag_names_the_fix(text, words):
    assert words in parse_line(text).problem


@given(
    st.lists(st.sampled_from([*BY_NAME, " ", " ", '"', "'", "=", "\\", "--", "1", "²", "想"])).map("".join)
)
def test_any_line_parses_and_the_prompt_is_its_end(text):
    line = parse_line(text)
    assert text.strip().endswith(line.prompt)
    assert set(line.values) <= set(BY_NAME)


@pytest.mark.parametrize(
    "cell",
    [
        'x = """\n%deepseek hi\n"""\n',
        "%%writefile a\n%deepseek hi\n",
        "%deepseek?\n",
        "%%deepseek?\n",
        "x = 'a = %deepseek hi'\n",
        "# r = %deepseek hi\n",
        "!echo a=%deepseek hi\n",
    ],
)
def test_other_cells_are_left_to_ipython(cell):
    assert "".join(keep_as_typed(cell.splitlines(keepends=True))) == cell
