import os
import subprocess
import sys

import pytest

from dsh_notebook.notebook.flags import parse_line
from dsh_notebook.notebook.recording import Outputs
from tests.support.kernel import started_kernel

FRAME = "import pandas as pd\ndf = pd.DataFrame({'sales': [731, 732], 'city': ['北京', '上海']})"


@pytest.fixture
def ask(server, kernel):
    """Ask with these flags. Gives the text and the number of pictures sent, and what the cell showed."""

    def ask(flags):
        run = kernel.run(f"%%deepseek --fresh {flags}\nexplain")
        assert run.ok, run.traceback
        content = server.bodies[-1]["messages"][-1]["content"]
        if isinstance(content, str):
            return content, 0, run.shown()
        return content[-1]["text"], len(content) - 1, run.shown()

    return ask


@pytest.mark.parametrize(
    ("line", "expressions", "prompt"),
    [
        ("-v df, fig why?", ["df", "fig"], "why?"),
        ("-v df，fig、model 为什么", ["df", "fig", "model"], "为什么"),
        ("-v df , fig, -e low hi", ["df", "fig"], "hi"),
        ("""-v df[["a b", "c)"]].head(n = 2) it's odd""", ['df[["a b", "c)"]].head(n = 2)'], "it's odd"),
        ('-v "df.a + 1, f(1, 2)" -v=x', ["df.a + 1", "f(1, 2)", "x"], ""),
        ("-v “df” hi", ["df"], "hi"),
    ],
)
def test_v_takes_a_list_of_expressions(line, expressions, prompt):
    flags = parse_line(line)
    assert (flags.all("--var"), flags.prompt, flags.problem) == (expressions, prompt, "")


def test_expressions_and_figures_are_attached_and_named(server, kernel, ask):
    kernel.run(f"{FRAME}\nimport matplotlib.pyplot as plt\nfig, axes = plt.subplots(1, 2)\nplt.show()")
    text, pictures, shown = ask("-v df, fig")
    assert "2 rows x 2 columns" in text and pictures == 1 and "attached: df, fig" in shown
    assert ask("-v plt -v axes")[1] == 2
    text = ask('-v df[["sales"]].sum(axis = 0) -v df.info()')[0]
    assert "1463" in text and "Non-Null Count" in text
    asked = len(server.requests)
    for expression, words in [("df.haed()", "head?"), ("df['Sales']", "KeyError"), ("df.", "df.")]:
        [line] = kernel.run(f"%deepseek -v {expression} hi").traceback
        assert words in line
    assert len(server.requests) == asked


def test_outputs_are_what_the_cell_printed_returned_and_drew(kernel, ask):
    kernel.run("print('ear' + 'lier')")
    kernel.run(f"""{FRAME}
import matplotlib.pyplot as plt, warnings
from IPython.display import HTML, clear_output
print('wi' + 'ped'); clear_output()
print('fi' + 'rst')
plt.plot([1, 2]); plt.show()
display(HTML('<b>bo</b>ld'))
display('o' + 'ld', display_id=True).update('n' + 'ew')
warnings.warn('ca' + 'reful')
plt.hist([1])
df""")
    kernel.run("%deepseek hi")
    text, pictures, shown = ask("--outputs 1")
    assert "# Output:\nfirst\n[picture 1, which is attached]\nbold\n'new'\n" in text and pictures == 2
    assert "0    731   北京" in text and "<cell>:10: UserWarning: careful" in text
    assert "earlier" not in text and "wiped" not in text and "outputs of [3]" in shown
    text, pictures, _ = ask("--cells 2")
    assert "'ear'" in text and "Output" not in text and not pictures
    text = ask("--cells 2 --outputs 1")[0]
    assert text.count("# %%") == 2 and text.count("# Output") == 1
    kernel.run("%%capture\nprint('hid' + 'den')")
    kernel.run("%%time\nprint('ti' + 'med')")
    kernel.run("1 / 0")
    text = ask("--outputs 3")[0]
    assert "hidden" not in text and "timed" in text and "ZeroDivisionError" in text


def test_an_edited_cell_goes_once_and_a_deleted_one_not_at_all(kernel, ask):
    kernel.run("a = 'draft'", cell="a")
    kernel.run("b = 'gone'", cell="b")
    kernel.run("c = 'kept'", cell="c")
    kernel.run("a = 'final'", cell="a", deleted=["b"])
    assert "\n# %%\nc = 'kept'\n\n# %%\na = 'final'\n</attachment>" in (text := ask("--cells 9")[0])
    assert text.count("# %%") == 2


def test_secrets_leave_cells_outputs_and_tracebacks(kernel, ask):
    kernel.run("password = 'Xq7!plum9'\nprint('signing in with', password)\npassword")
    kernel.run("raise ValueError(f'{password} is wrong')")
    for flags in ("--cells 2", "--outputs 2", "--fix", "-v password"):
        text, _, shown = ask(flags)
        assert "plum" not in text and "secrets redacted" in shown


def test_a_fitted_model_and_its_output_replay_after_a_restart(server, tmp_path):
    pytest.importorskip("statsmodels")
    for _ in range(2):
        with started_kernel(cwd=tmp_path) as kernel:
            kernel.run("%load_ext dsh_notebook")
            kernel.run(
                "from statsmodels.regression.linear_model import OLS\n"
                "model = OLS([n * n for n in range(9)], list(range(9))).fit()\n"
                "print(object(), model.summary())\nmodel.summary()"
            )
            assert kernel.run("%deepseek -v model --outputs 1 explain").ok
    [request] = server.bodies
    assert request["messages"][-1]["content"].count("OLS Regression Results") == 3


def test_fix_names_the_columns_of_the_frames_on_the_failed_lines(kernel, ask):
    kernel.run(f"{FRAME}\nother = df.rename(columns=str.upper)\ndata = {{'train': df}}")
    kernel.run("def total(table):\n    return (table\n        .groupby('City'))")
    kernel.run("len(other)\ntotal(data['train'])")
    text = ask("--fix")[0]
    assert "columns of table" in text and "columns of data['train']" in text and "'sales': int64" in text
    assert "731" not in text and "北京" not in text and "SALES" not in text


def test_a_bare_fix_asks_in_the_users_language(server, kernel):
    kernel.run("import numpy; clean = numpy.ones(2); clean.shape()")
    kernel.run("%deepseek --fix")
    assert server.said()[-1].endswith("give the corrected cell.")
    kernel.run("%config DeepSeek.language = 'zh'")
    kernel.run("%deepseek --fix")
    assert server.said()[-1].endswith("并给出改正后的单元格。")
    kernel.run("%dsh demo")
    assert "不是方法" in kernel.run("%deepseek --fix").shown()


def test_what_ran_before_loading_is_sent_as_far_as_it_is_known(server, tmp_path):
    with started_kernel(cwd=tmp_path) as kernel:
        kernel.run("print('lost'); 6 * 7")
        kernel.run("%load_ext dsh_notebook\nprint(7 * 8)")
        assert "[1] printed or drew was not recorded" in kernel.run("%deepseek --outputs 2 why").shown()
        assert "Output:\n42\n" in server.said()[0] and "Output:\n56" in server.said()[0]
        kernel.run("%unload_ext dsh_notebook")
        assert kernel.value("get_ipython().kernel.session.send.__qualname__") == "Session.send"
        assert "History" not in kernel.value("repr(get_ipython().events.callbacks)")


def test_a_terminal_records_what_it_prints(server, tmp_path):
    lines = ["%load_ext dsh_notebook", "print(6 * 7); 7 * 8", "%deepseek --outputs 1 why"]
    subprocess.run(
        [sys.executable, "-m", "IPython", "--simple-prompt", f"--ipython-dir={tmp_path}"],
        input="\n".join(lines).encode(),
        env=os.environ,
        capture_output=True,
        check=True,
    )
    assert "# Output:\n42\n56\n" in server.said()[0]


def test_what_is_kept_is_bounded(kernel, ask):
    outputs = Outputs()
    for _ in range(300):
        outputs.write("stdout", "x" * 100_000)
        outputs.receive("display_data", {"data": {"image/png": "A" * 1_000_000}})
    assert outputs.size < 11_000_000
    for number in range(22):
        kernel.run(f"print({number} * 1001)")
    kernel.run("for n in range(200_000): print('row', n)")
    text, _, shown = ask("--outputs 23")
    assert "row 0\n" in text and "row 199999" in text and "characters cut" in text and len(text) < 30_000
    assert "21021" in text and "\n1001\n" not in text and "sent in part" in shown
