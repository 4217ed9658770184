import pytest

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
    assert run.shown("text/markdown").count('<img alt="figure"') == 1 and not run.printed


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
