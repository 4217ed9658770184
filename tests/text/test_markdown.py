import re
from html import unescape
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dsh_notebook.text.markdown import safe_markdown
from dsh_notebook.text.markdown_parser import answer_code, finished_length

TRUSTING = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
TRUSTING.validateLink = lambda url: True
HARMLESS = "p|a|s|em|strong|del|code|pre|span|[bht]r|[uo]l|li|blockquote|table|thead|tbody|t[hd]|h[1-6]"
FRAGMENTS = [
    *[
        "<img src=x onerror=alert(1)>",
        "![a](http://h/x.png)",
        "[a](javascript:alert(1))",
        "<script>",
        "</details>",
    ],
    *["[a]: http://h", "![a]", "<http://h/a>", "http://h/a_b", "&lt;", "<!--", "\\href{javascript:a}{b}"],
    *["`", "``", "```", "~~~", "$", "$$", "\\(", "\\)", "\\[", "\\]", "\\begin{align}", "\\end{align}", "\\"],
    *[
        "\n",
        "\n",
        "\n\n",
        "    ",
        "  ",
        "\t",
        "- ",
        "1. ",
        "> ",
        "# ",
        "|",
        "|-|\n",
        "**",
        "_",
        "!",
        "[",
        "]",
        "(",
    ],
    *["a", "注意：", "\\boxed{", "：\\[\n", "2", " ", "\r", "{", "}", "\\text{", "*", "&", "#"],
]
hostile = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)


def live_parts(html):
    found = []

    class Finder(HTMLParser):
        def handle_starttag(self, tag, attributes):
            if not re.fullmatch(HARMLESS, tag):
                found.append(tag)
            for name, value in attributes:
                if name.startswith("on") or (
                    name == "href" and not value.startswith(("http", "mailto:", "#"))
                ):
                    found.append(value)

    Finder().feed(html)
    return found


def seen(text):
    return unescape(re.sub("<[^>]*>", "", TRUSTING.render(safe_markdown(text)))).strip()


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=alert(1)>",
        "List<int>",
        "</details>",
        "$5 and $10",
        "售价$5，成本$x",
        "a_b * c ~ d",
        *[r"C:\new", r"C:\Users\me\_data", r"D:\_a_\.venv\#1\(old)", r"C:\Program Files\_x", "C:\\dir\\"],
        *[r"\\server\share\_x", r"data\_raw\a.csv", r"%APPDATA%\pip\.cache", r"在D:\数据\_备份里"],
        *["df$x 与 df$y", "df1$a+df2$b", "df$年龄和df$性别", "fit$model$terms", "x[[1]]$a - x[[2]]$a"],
        "[1]: http://h/a_b",
        *["$HOME/$USER", "${HOME}/a 和 ${USER}；$x", "$A$1:$B$2 和 =SUM($A$1:$A$10)", "A$1*$C2"],
        "a[0] & b",
        "计算x**2加上y**2",
        "x**2 + y**2",
        "#1 @@0@@",
        *["2*3*4 = 24", "a*b + c*d", "(a+b)*(c+d)*e", "x[0]*y[1]*z", "2*-3*.5", "长*宽*高", "5元*3+2元*4"],
        *["x**y + a**b", "2**(n-1) + 2**n", "f(*args, **kwargs) is a*b", "COUNT(*) / COUNT(*)"],
        *[
            "a/*.py, b/*.txt",
            "t.*, u.*",
            "|b|*c + a*|d|",
            "__init__.py and __main__",
            "5 $ or 6 $",
            "$a $b",
            "$ ls and $ pwd",
        ],
    ],
)
def test_text_stays_text(text):
    assert seen(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**注意：**这是", "<strong>注意：</strong>这是"),
        ("这是**“重点”**吗，**是**的", "这是<strong>“重点”</strong>吗，<strong>是</strong>的"),
        ("![](http://h/x.png)", "[image: http://h/x.png](http://h/x.png)"),
        ("!http://h/x.png", "&#33;[http://h/x.png](http://h/x.png)"),
        ("[a](data.csv)", "a (`data.csv`)"),
        ("\\(x^2\\) and \\[a_i\\]", "$x^2$ and $$a_i$$"),
        ("$a<b$, $ x_1 $", "$a< b$, $x_1$"),
        ("so\n\\[\na\n- b % 7\n\n= c\n\\]\nthen", "so\n\n$$a - b \\% 7 = c$$\n\nthen"),
        ("- 结果：\\[\n  a\n  =\n  - b\n  \\]", "- 结果：$$a = - b$$"),
        ("选 \\boxed{\\frac{1}{2}}，设 $ n $", "选 $\\boxed{\\frac{1}{2}}$，设 $n$"),
        ("$$a \\newline b$$", "$$a \\newline b$$"),
        ("(http://h/a_(b))", "([http://h/a&#95;(b)](http://h/a_%28b%29))"),
        ("```py\n\\(x\\) <b> **注意：**这 $5\n```", "```py\n\\(x\\) <b> **注意：**这 $5\n```"),
        ("```mermaid\na\n```", "```text\na\n```"),
        ("```\nhalf a fen", "```\nhalf a fen\n```"),
        ("1. a\n   - b\n2. c", "1. a\n   - b\n2. c"),
        ("|a|b|\n|-|-:|\n|$P(A|B)$|c<br>d|", "| a | b |\n| --- | --: |\n| $P(A\\vert{}B)$ | c<br>d |"),
        ("|a|b|\n|-|-|\n|`x|y`|z|", "| a | b |\n| --- | --- |\n| <code>x&#124;y</code> | z |"),
        ("**2*3*4** and **a*b**", "<strong>2&#42;3&#42;4</strong> and <strong>a&#42;b</strong>"),
        ("*p*-value, *n*th, *a_b*这是", "<em>p</em>&#45;value, <em>n</em>th, <em>a_b</em>这是"),
        ("**H**yper**T**ext", "<strong>H</strong>yper<strong>T</strong>ext"),
        ("***all*** (*this.*)", "<em><strong>all</strong></em> (<em>this.</em>)"),
        ("$ f(x) $, $ n-1 $, $ AB $, $ (1, 2) $, $x $, $ 10 $", "$f(x)$, $n-1$, $AB$, $(1, 2)$, $x$, $10$"),
        (r"$\bm{x} \bmod \R$", r"$\boldsymbol{x} \bmod \mathbb{R}$"),
        (r"$\text{a_b & c}$", r"${\text{a}\_\text{b }\&\text{ c}}$"),
        (r"$\text{#1 in $} + \$5$", r"${\#\text{1 in }\$} + \$5$"),
        (r"$$\text{if $x_1$ is}$$", r"$${\text{if }x_1\text{ is}}$$"),
        (r"$$a &= b \\ &= c$$", r"$$\begin{aligned}a &= b \\ &= c\end{aligned}$$"),
        ("So we get $$\na\n- b\n$$ in all.", "So we get $$a - b$$ in all."),
        ("$$a\n- b$$，其中 \\(c\n+ d\\)", "<span></span>$$a - b$$，其中 $c + d$"),
        (
            r"my\_name \* C:\\dir",
            'my_name &#42; C:<span class="tex2jax_ignore mathjax_ignore">&#92;</span>dir',
        ),
        (r"$\ce{2H2 + SO4^2- -> Na+}$", r"$\mathrm{2H_{2} + SO_{4}^{2-} \rightarrow  Na^{+}}$"),
        (r"$$a \label{eq:a}$$", "$$a$$"),
        ("```py\nf()```\nText\n```py\ng()```", "```py\nf()\n```\n\nText\n\n```py\ng()\n```"),
        ("```py\n# ends with ```\nf()\n```", "````py\n# ends with ```\nf()\n````"),
        ("$\\color{red}{x}$", "$\\color{red}{x}$"),
    ],
)
def test_markdown_and_maths_keep_working(text, expected):
    assert safe_markdown(text) == expected


def test_prices_in_neighbouring_cells_stay_in_their_cells():
    assert TRUSTING.render(safe_markdown("|a|b|\n|-|-|\n|$5|US$|")).count("<td>") == 2
    assert seen("|a|b|\n|-|-|\n| $5 | 6$ |").split() == ["a", "b", "$5", "6$"]


def test_prices_in_a_list_are_not_one_formula():
    assert seen("- A: $$\n- B: $$").splitlines() == ["A: $$", "B: $$"]


@pytest.mark.parametrize("depth", [16, 24, 25, 200])
def test_no_depth_of_nesting_loses_text(depth):
    nested = "".join(f"{'  ' * level}- item{level}\n" for level in range(depth))
    assert re.findall(r"item\d+|end", seen(nested + "\nend")) == [*re.findall(r"item\d+", nested), "end"]
    assert seen("> " * 3 * depth + "deep\n\nend").split()[-2:] == ["deep", "end"]


def test_lines_do_not_run_together():
    assert safe_markdown("1）第一点\n2）第二点") == "1）第一点<br>2）第二点"


@pytest.mark.parametrize(
    ("language", "code"), [("python", "if x:\n    print('```')\n\ny = 1"), ("json", '{"a": [1,\n2]}')]
)
@pytest.mark.parametrize(
    "shape",
    [
        "CODE",
        "```LANG\nCODE\n```",
        "```\nCODE\n```",
        "~~~LANG\nCODE\n~~~",
        "```LANG\nCODE",
        "CODE\n```",
        "CODE```",
        "CODE\n```\nThat does it.",
        "```LANG\nCODE```",
        "```LANG\nCODE```\n\nThat does it.",
        "Here it is: ```LANG\nCODE\n```",
        "如下：\n```\nCODE",
        "Like so\n```\nCODE\n```",
        "```sh\nls```\nThen:\n```LANG\nCODE\n```",
    ],
)
def test_code_is_found_wherever_its_fences_are(shape, language, code):
    assert answer_code(shape.replace("LANG", language).replace("CODE", code), language) == code


def test_code_on_the_line_of_its_opening_fence():
    assert answer_code('```json{"a": 1}```') == answer_code('```json {"a": 1}\n```') == '{"a": 1}'
    assert answer_code("```python f(1)```") == answer_code("```f(1)```") == "f(1)"


def test_a_fence_inside_a_json_string_is_no_fence():
    code = '{\n"a": "Run: ```sh\\nls\\n```",\n"b": "如下：```"\n}'
    assert answer_code(code, "json") == answer_code(f"```json\n{code}\n```", "json") == code


def test_a_fence_inside_a_string_of_bare_code_is_no_fence():
    code = 'prompt = """\n```python\nx\n```\n"""'
    assert answer_code(code) == code


def test_maths_delimiters_are_left_alone_in_code():
    assert seen("`\\(x\\)` and `$y$`") == "\\(x\\) and $y$"


@pytest.mark.parametrize(
    "tex", ["\\href{javascript:a}{b}", "\\style{background:url(x)}{a}", "\\def\\a{b}", "{a"]
)
def test_a_formula_that_could_act_is_shown_as_code(tex):
    assert safe_markdown(f"${tex}$").startswith("<code>")


@settings(max_examples=1500)
@given(hostile)
def test_no_parser_finds_anything_live(text):
    markdown2html_mistune = pytest.importorskip("nbconvert.filters.markdown_mistune").markdown2html_mistune

    safe = safe_markdown(text)
    assert not live_parts(TRUSTING.render(safe))
    assert set(live_parts(markdown2html_mistune(safe))) <= {"div"}  # Its own wrapper for code.


BLOCKS = [
    "A paragraph\nof two lines.",
    "```py\na\n\nb\n```",
    "1. one\n\n2. two\n\n   more",
    "| a |\n|---|\n| b |",
    "$$\na\n\n- b\n$$",
    "# Title",
    "> quoted",
]


@given(st.permutations(BLOCKS), st.integers(0, 150))
def test_a_finished_part_never_ends_inside_a_block(blocks, length):
    text = "\n\n".join(blocks)
    cut = finished_length(text[:length])
    assert cut in [len("".join(block + "\n\n" for block in blocks[:number])) for number in range(len(blocks))]
    assert finished_length(text + "\n") == len(text) - len(blocks[-1])
