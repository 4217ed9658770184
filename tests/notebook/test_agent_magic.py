import io
import os
import re
import sys

import pytest

from dsh_notebook.chat.store import Store
from dsh_notebook.lab.charts import cjk_family
from tests.support.kernel import started_kernel
from tests.support.server import KEY, stream


def runs(*sources):
    return stream("", "想", calls=[("run_python", {"code": source}) for source in sources])


def test_code_runs_only_after_it_is_shown_and_agreed_to(server, kernel):
    server.queue(runs("a = 1", "b = 2"), stream("done"))
    run = kernel.run("%deepseek --agent -o reply go", answers=["y", ""])
    assert run.ok and len(run.questions) == 2
    assert kernel.value("(a, 'b' in globals(), reply.steps[0].state)") == (1, False, "declined")


@pytest.mark.parametrize("answers", [None, []], ids=["no way to ask", "interrupted at the prompt"])
def test_without_agreement_nothing_runs(server, kernel, answers):
    server.queue(runs("ran = True"))
    run = kernel.run("%deepseek --agent go", answers=answers)
    assert not run.ok and len(run.traceback) == 1 and "ran = True" in run.shown("text/markdown")
    assert kernel.value("'ran' in globals()") is False


def test_output_values_tracebacks_and_figures(server, kernel):
    sources = [
        "import os; print('<b>', os.environ['DEEPSEEK_API_KEY']); 6 * 7",
        "print('before'); 1 / 0",
        "def broken(",
        "import sys; sys.exit(3)",
        "for n in range(200_000): print(n)",
        "import matplotlib.pyplot as plt; plt.plot([1, 2]);",
    ]
    server.queue(runs(*sources), stream("done"))
    run = kernel.run("%deepseek --agent --yes go")
    value, error, syntax, exited, long, _ = server.said()[2:]
    assert value.endswith("<b> [API key]\n42") and KEY not in run.everything
    assert error.startswith("Traceback") and "ZeroDivisionError" in error and error.endswith("before")
    assert "SyntaxError" in syntax and "SystemExit" in exited and "dsh_notebook" not in error + syntax
    assert len(long) < 8200 and long.endswith("199999") and "1,280,8" in long
    assert sum("image/png" in output for output in run.outputs) == 1 and not run.printed


def test_an_interrupt_in_running_code_keeps_its_output(server, kernel):
    server.queue(runs("import signal; print('so far'); signal.raise_signal(signal.SIGINT)"))
    run = kernel.run("%deepseek --agent --yes -o reply --chat c go")
    assert kernel.value("(reply.status, reply.steps[0].output)") == ("interrupted", "so far")
    assert "interrupted" in run.shown() and kernel.run("%deepseek --chat c next").ok


def test_the_demo_run_goes_at_every_level_and_is_raised_by_an_error(kernel):
    kernel.run("%dsh demo\n%deepseek --agent --yes -o reply 模拟两种教学法的考试成绩，比较它们的效果并画图。")
    steps = kernel.value("[(step.level, step.state) for step in reply.steps]")
    assert steps[:3] == [("max", "done"), ("high", "done"), ("low", "failed")]
    assert steps[3][0] != "low" and steps[4] == ("max", "done")
    assert float(kernel.value("reply.steps[4].output").split("p = ")[1][:5]) < 0.05


def test_child_processes_logging_and_broken_figures(server, kernel):
    child = "import os; print(os.environ['DEEPSEEK_API_KEY'])"
    sources = [
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}]);",
        "import logging; logging.basicConfig(force=True); logging.warning('inside')",
        "import matplotlib.pyplot as plt; plt.title(r'$\\foo$');",
    ]
    server.queue(runs(*sources), stream("done"))
    run = kernel.run("%deepseek --agent --yes go")
    from_child, logged, drawn = server.said()[2:]
    assert "[API key]" in from_child and KEY not in run.everything
    assert "inside" in logged and drawn.startswith("Traceback") and not run.traceback
    assert "afterwards" in kernel.run("logging.warning('afterwards')").printed


def test_each_piece_of_code_has_its_own_state_and_a_declined_item_is_skipped(server, kernel):
    def todo(status):
        return "todo_write", {"todos": [{"content": "tidy", "status": status}]}

    calls = [todo("in_progress"), ("run_python", {"code": "a = 1"}), ("run_python", {"code": "b = 2"})]
    server.queue(stream("", calls=[*calls, todo("completed")]), stream("done"))
    run = kernel.run("%deepseek --agent go", answers=["n", "y"])
    checklist, first, second, *_ = filter(None, (output["text/plain"] for output in run.outputs))
    assert checklist.startswith("⊘ tidy") and first.endswith("a = 1\n[skipped]") and second.endswith("b = 2")
    assert "1.1" in run.questions[0]["prompt"] and "1.2" in run.questions[1]["prompt"]


def test_code_belongs_to_the_item_that_its_own_reply_started(server, kernel):
    def starts(number, source):
        statuses = ["completed"] * number + ["in_progress"] + ["pending"] * 2
        todos = [{"content": item, "status": status} for item, status in zip("ABC", statuses, strict=False)]
        return stream("", calls=[("todo_write", {"todos": todos}), ("run_python", {"code": source})])

    server.queue(starts(0, "a = 1"), starts(1, "b = 2"), stream("As you wish."))
    run = kernel.run("%deepseek --agent -e low -o reply go", answers=["是的", "ok", "Ｙ", "n"])
    assert ["answer y or n" in each["prompt"] for each in run.questions] == [False, True, True, False]
    assert kernel.value("(a, [step.todo for step in reply.steps[:2]])") == (1, ["A", "B"])
    assert run.shown().startswith("✓ A (low)\n⊘ B (skipped)\n○ C")
    headings = re.findall(r">(Step \d.*?)<", run.shown("text/markdown").replace(" · fixed effort", ""))
    assert headings == ["Step 1: A · done", "Step 2: B · skipped", "Step 3"]
    told = "\n".join(
        m["content"]["data"]["text/plain"] for m in run.messages if m["msg_type"] == "display_data"
    )
    parts = ["Step 1", "a = 1", "Step 2", "b = 2", "[skipped]", "Step 3", "As you wish."]
    assert [told.count(part) for part in parts] == [1] * len(parts), told
    assert sorted(parts, key=told.index) == parts


def test_stop_is_not_swallowed_by_a_command_a_bare_except_or_a_library(server, kernel, tmp_path):
    (tmp_path / "wait.py").write_text("import time; print('under way'); time.sleep(60)", encoding="utf-8")
    command = f'"{sys.executable}" -u wait.py'
    kernel.run(
        f"import os, time; command = {command!r}\n"
        "from os import system as by_name\n"
        "def doze():  # On Windows, Jupyter's Stop does not wake one long sleep.\n"
        "    for _ in range(1200): time.sleep(0.05)\n"
        "def patient():\n"
        "    try: print('under', 'way'); doze()\n"
        "    except KeyboardInterrupt: pass"
    )
    sources = [
        "for _ in range(3):\n    !{command}",
        "for _ in range(3): os.system(command)",
        "import subprocess; subprocess.run(command, shell=True)",
        "while True:\n    try: print('under', 'way'); doze()\n    except: continue",
        "patient()",
        "for _ in range(3): by_name(command); went_on = True",
        "import asyncio\ntry: print('under', 'way'); await asyncio.sleep(60)\nfinally: tidied = True",
    ]
    for number, source in enumerate(sources):
        server.queue(runs(f"{source}\nwent_on = True"))
        run = kernel.run(f"%deepseek --agent --yes -o reply go {number}", interrupt_at="under way")
        assert kernel.value("(reply.status, reply.steps[0].state)") == ("interrupted", "interrupted"), source
        assert len(run.traceback) == 1 and "--agent -c" in run.traceback[0]
    assert len(server.requests) == len(sources)
    assert kernel.value("('went_on' in globals(), tidied)") == (False, True)


def test_a_stopped_run_is_carried_on_from_a_new_cell_or_from_its_own(server, kernel):
    stop = "import signal; signal.raise_signal(signal.SIGINT)"
    kernel.run("%deepseek an older question", cell="older")
    ways = [
        [("b", "-c"), ("b", "-c")],
        [("b", "-c keep going"), ("b", "-c keep going")],
        [("a", "-c TASK"), ("a", "-c")],
        [("b", "-c"), ("c", "-c now in French")],
    ]
    for number, way in enumerate(ways):
        task = f"task {number}"
        kernel.run("ran = []")
        server.queue(
            runs("ran.append(1)", stop), runs("ran.append(2)", stop), runs("ran.append(3)"), stream("done")
        )
        assert not kernel.run(f"%deepseek --agent --yes {task}", cell=f"a{number}").ok
        for cell, flags in way:
            run = kernel.run(f"%deepseek --agent --yes {flags.replace('TASK', task)}", cell=f"{cell}{number}")
        assert run.ok and kernel.value("ran") == [1, 2, 3], way
        assert server.said()[0] == task and server.said().count(task) == 1
        assert str(server.bodies[-1]).count("ran.append") == 3
    sent = len(server.requests)
    assert kernel.run("%deepseek --agent -c", cell="last").ok and len(server.requests) == sent


def test_exit_chdir_and_await(server, tmp_path, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    (tmp_path / ".env").write_text(f"DEEPSEEK_API_KEY={KEY}", encoding="utf-8")
    sources = [
        "kept = 1; exit(); kept = 2",
        "quit(3); kept = 3",
        f"import os; os.chdir({str(tmp_path.parent)!r})",
        "import asyncio; queue = asyncio.Queue()",
        "getting = asyncio.create_task(queue.get()); await asyncio.sleep(0)",
        "await queue.put(42); await getting",
        "await asyncio.sleep(0); 1 / 0",
    ]
    server.queue(*map(runs, sources), stream("done"))
    with started_kernel(cwd=tmp_path) as kernel:
        kernel.run("%load_ext dsh_notebook\n%config DeepSeek.store = 'own.sqlite'")
        run = kernel.run("%deepseek --agent --yes -o reply go")
        assert run.ok and not run.reply.get("payload") and kernel.value("kept") == 1
        states = kernel.value("[step.state for step in reply.steps]")
        assert states == ["done", "failed", "done", "done", "done", "done", "failed", "done"]
        assert kernel.value("reply.steps[5].output") == "42" and "asyncio/" not in server.said()[-1]
    assert {request.headers["Authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert len(Store(tmp_path / "own.sqlite").calls()) == 8 and not (tmp_path.parent / "own.sqlite").exists()


def test_displays_are_shown_as_in_a_cell_and_the_model_sees_the_figures(server, kernel):
    kernel.run(
        "import matplotlib.pyplot as plt, pandas as pd, os; fig, ax = plt.subplots(); fig.savefig('a.png')"
    )
    sources = [
        "fig",
        "from IPython.display import *; Image('a.png', width=50)",
        "pd.DataFrame({'n': [7], 'k': [os.environ['DEEPSEEK_API_KEY']]}).style.highlight_max()",
        "%config InlineBackend.figure_formats = ['svg']\nplt.plot([1, 2]); plt.gcf()",
        "handle = display(HTML('<b>old</b>'), display_id=True); handle.update(HTML('<b>new</b>'))",
        "print('gone'); clear_output(wait=True); print('left'); 'hidden';",
    ]
    server.queue(runs(*sources), stream("done"))
    run = kernel.run("%deepseek --agent --yes go")
    assert sum("image/png" in output for output in run.outputs) == 3 and "<svg" in run.shown("image/svg+xml")
    assert "yellow" in run.shown("text/html") and "<b>new</b>" in run.shown("text/html")
    assert "'width': 50" in run.everything and KEY not in run.everything
    results = server.said()[2:]
    assert ["data:image/png" in result for result in results] == [True, True, False, True, False, False]
    assert "0 | 7 |" in results[2] and results[4:] == ["Output:\nnew", "Output:\nleft"]


def test_output_is_live_and_clean(server, kernel):
    source = (
        "import os, time, tqdm\n"
        "print('\\x1b[31mred\\x1b[0m')\n"
        "for _ in tqdm.tqdm(range(3), mininterval=0): pass\n"
        "!echo from a {'chi' + 'ld'}\n"
        "for _ in range(1200): time.sleep(0.05)"
    )
    server.queue(runs(source))
    kernel.run("%deepseek --agent --yes -o reply go", interrupt_at="from a child")
    red, bar, child = kernel.value("reply.steps[0].output").split("\n")
    assert (red, bar[:5], child) == ("red", "100%|", "from a child")


def test_help_reaches_the_model_and_a_flood_keeps_its_ends(server, kernel):
    flood = "print('start'); print('y' * 30_000_000); print('end')"
    server.queue(runs("len?", f"import subprocess, sys; subprocess.run([sys.executable, '-c', {flood!r}]);"))
    kernel.run("%deepseek --agent --yes go")
    helped, flooded = server.said()[2:]
    assert "number of items" in helped
    assert flooded.startswith("Output:\nstart") and flooded.endswith("end") and "29,99" in flooded


def test_the_model_is_told_of_a_font_that_draws_chinese(server, kernel):
    if not (family := cjk_family()):
        pytest.skip("no Chinese font is installed")
    kernel.run("%deepseek --agent go")
    advice = re.search(r"plt\.rcParams.*?\] = \[.*?\]", server.bodies[0]["messages"][0]["content"])[0]
    run = kernel.run(f"import matplotlib.pyplot as plt; {advice}; plt.title('成绩'); plt.show()")
    assert family in advice and run.ok and "missing from" not in run.printed


def test_a_terminal_asks_shows_output_live_and_can_be_stopped(server, tmp_path):
    pexpect = pytest.importorskip("pexpect")
    server.queue(
        runs("print('first', 'line')\nawait __import__('asyncio').sleep(0)\nexit()", "print('never', 'run')"),
        runs("import time\nprint('under', 'way')\n!sleep 60\nprint('never', 'run')"),
        stream("all done"),
    )
    arguments = ["-m", "IPython", "--ext", "dsh_notebook", "--simple-prompt", "--colors=NoColor"]
    environment = os.environ | {"IPYTHONDIR": str(tmp_path)}
    with pexpect.spawn(sys.executable, arguments, env=environment, encoding="utf-8", timeout=120) as terminal:
        terminal.logfile_read = screen = io.StringIO()
        dialogue = [("In [1]", "%deepseek --agent go"), ("step 1.1", "y"), ("step 1.2", "n"), ("step 2", "y")]
        for shown, typed in dialogue:
            terminal.expect_exact(shown)
            terminal.sendline(typed)
        terminal.expect_exact("under way")
        terminal.sendintr()
        terminal.expect_exact("In [2]")
        terminal.sendline("%deepseek --agent -c")
        terminal.expect_exact("all done")
    assert "first line" in screen.getvalue() and "never run" not in screen.getvalue()
