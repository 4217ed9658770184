"""Our Markdown through the plugin with which VS Code typesets a notebook's maths."""

import json
import shutil
import subprocess

import pytest

from dsh_notebook.display.bundles import fold_markdown
from dsh_notebook.text.markdown import safe_markdown

RENDER = """
const plugin = require("@vscode/markdown-it-katex").default;
const markdown = require("markdown-it")({html: true}).use(plugin, {enableBareBlocks: true, strict: false});
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(texts.map(text => markdown.render(text))));
"""
# Each text, and the number of formulas in it.
TEXTS = {
    r"**答案是 \(x=1\)**": 1,
    r"~~$a$ 或~~ *$b$* **[$c$](https://example.com)**": 3,
    r"3$\times$4 and 3\(\times\)4, H$_2$O, the $n$th": 4,
    r"\(a\)\(b\)，(1)$x=1$时，长$a$cm": 4,
    "第一行 $a$\n$b$ 第二行": 2,
    "$$a$$，其中\n\n$b$ 与\n\n$$c$$": 3,
    "- \\[a\\] 即\n- $b$": 2,
    "|a|b|\n|-|-|\n|**$P(A|B)$**|2$x$|": 2,
    r"$\ce{2H2 + O2 ->[\Delta] 2H2O}$ $\ce{CuSO4*5H2O <=>[a][b] SO4^2- + BaSO4 v + CO2 ^}$ $\ce{^{14}C}$": 3,
    r"$x \mbox{ if a_b}$ $\bm{x} \in \R$ $\argmax_x 5%$": 3,
    r"\begin{equation}a \label{eq:one}\end{equation} by $\eqref{eq:one}$": 2,
    "\\begin{eqnarray}a &=& b \\nonumber \\\\ &=& c\\end{eqnarray}": 1,
    r"\begin{multline*}a \\ b\end{multline*}": 1,
    r"\begin{align}a &= b \label{x}\\ &= c\end{align}": 1,
    "df$x 与 df$y，$5 and $10, `$a$`": 0,
}


@pytest.fixture(scope="module")
def pages():
    if not (node := shutil.which("node")):
        pytest.skip("node is not on PATH")
    written = [[safe_markdown(text), fold_markdown(text, text)] for text in TEXTS]
    given = json.dumps([each for pair in written for each in pair])
    run = subprocess.run([node, "-e", RENDER], input=given, capture_output=True, encoding="utf-8")
    if "MODULE_NOT_FOUND" in run.stderr:
        pytest.skip("npm's @vscode/markdown-it-katex and markdown-it are not on NODE_PATH")
    assert run.returncode == 0, run.stderr
    rendered = json.loads(run.stdout)
    return dict(zip(TEXTS, zip(rendered[::2], rendered[1::2], strict=True), strict=True))


@pytest.mark.parametrize(("text", "formulas"), TEXTS.items(), ids=range(len(TEXTS)))
def test_each_formula_is_typeset_in_the_answer_and_in_the_reasoning(pages, text, formulas):
    for page in pages[text]:
        assert page.count('<span class="katex">') == formulas and "katex-error" not in page
