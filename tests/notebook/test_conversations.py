"""Turns, cell ids and replay, in a real kernel."""

import pytest

from dsh_notebook.demo.wire import Response, refusal
from tests.support.kernel import started_kernel
from tests.support.server import chunks, stream


@pytest.fixture
def history(server, kernel):
    """Runs a cell afresh, and gives the prompts that its request held."""

    def run(cell, line, **options):
        assert kernel.run(f"%deepseek --fresh {line}", cell=cell, **options).ok
        return server.said()[::2]

    return run


def test_cells_are_independent_and_a_bare_continue_gets_a_hint(server, kernel, history):
    assert "no earlier reply" in kernel.run("%deepseek -c more").traceback[0]
    assert not server.requests
    history("a", "one")
    assert history("b", "two") == ["two"]
    assert "add -c" in kernel.run("%deepseek 继续").shown()


def test_a_rerun_follows_the_cell_that_it_followed(history):
    history("a", "one")
    history("b", "-c two")
    history("c", "other")
    assert history("b", "-c two again") == ["one", "two again"]
    history("a", "one edited")
    assert history("b", "-c two") == ["one edited", "two"]
    assert history("d", "-c three") == ["one edited", "two", "three"]
    assert history("d", "-c three", deleted=["b"]) == ["one edited", "three"]


def test_a_rerun_in_a_chat_replaces_its_turn_and_sees_only_earlier_ones(kernel, history):
    kernel.run("%config DeepSeek.chat = 'main'")
    for cell in "abc":
        history(cell, cell)
    assert history("b", "b2") == ["a", "b2"]
    assert history("x", "--chat side x") == ["x"]
    assert history("d", "d", deleted=["a"]) == ["b2", "c", "d"]
    kernel.run("pass", cell="c")
    assert history("d", "d") == ["b2", "d"]
    assert "b2" in kernel.run("%dsh chat").shown("text/markdown")
    assert "2 turns" in kernel.run("%dsh chat main --reset").printed
    assert history("d", "d") == ["d"]


def test_a_cells_calls_are_replaced_together(kernel, history):
    loop = "import dsh_notebook as dsh\nfor prompt in {!r}: dsh.ask(prompt, chat='c')"
    kernel.run(loop.format("123"), cell="a")
    history("b", "--chat c b")
    kernel.run(loop.format("45"), cell="a")
    assert history("b", "--chat c b") == ["4", "5", "b"]


def test_without_cell_ids_every_call_appends_and_colabs_ids_count(history):
    for _ in range(3):
        prompts = history(None, "--chat c same")
    assert prompts == ["same"] * 3
    assert history(None, "-c more") == ["same"] * 3 + ["more"]
    for _ in range(2):
        assert history(None, "--chat colab same", metadata={"colab": {"cell_id": "a"}}) == ["same"]


def test_a_failed_turn_is_left_out(server, kernel, history):
    history("a", "one")
    server.queue(Response(chunks("half", finish=None)))
    assert not kernel.run("%deepseek -c broken", cell="b").ok
    assert history("c", "-c two") == ["one", "two"]
    server.queue(Response(chunks("half", finish=None)))
    kernel.run("%deepseek edited", cell="a")
    assert "gave no reply when it last ran" in kernel.run("%deepseek -c two", cell="c").traceback[0]


def test_the_budget_drops_the_oldest_turns_and_says_so(server, kernel):
    kernel.run("%config DeepSeek.chat_budget = 2500")
    server.default = stream("x" * 1000, size=500)
    for number in range(4):
        run = kernel.run(f"%deepseek --chat c turn {number}")
    assert "1 earlier turn sent, 2 left out" in run.shown()
    kernel.run("%deepseek --chat c turn 4")
    assert server.said()[::2] == ["turn 2", "turn 3", "turn 4"]
    kernel.run("%config DeepSeek.chat_budget = 10\n%deepseek --chat c turn 5")
    assert server.said()[::2] == ["turn 4", "turn 5"]
    assert "6 turns" in kernel.run("%dsh chat --reset").printed
    assert "No turns" in kernel.run("%dsh chat c").printed


def test_a_follow_up_is_routed_from_the_preceding_turn_and_not_its_own_last_run(server, history):
    history("a", "print hello world")
    history("b", "-c 继续")
    history("b", "-c 还是不对")
    history("b", "-c 还是不对")
    assert [body["reasoning_effort"] for body in server.bodies] == ["low", "low", "high", "high"]


def test_a_conversation_stays_with_its_endpoint(server, kernel, history):
    history("a", "--chat c one")
    kernel.run(f"%config DeepSeek.base_url = '{server.url}/v1'")
    assert history("b", "--chat c two") == ["two"]


def test_run_all_twice_and_after_a_restart_pays_once(server, kernel):
    cells = ["%load_ext dsh_notebook", "%deepseek one", "%deepseek -c two", "1 / 0", "%deepseek --fix"]
    cells.append("import dsh_notebook as dsh\nfor _ in range(3): dsh.ask('sample')")
    with started_kernel({"DEEPSEEK_API_KEY": ""}) as restarted:
        for each in (kernel, kernel, restarted):
            runs = [each.run(code, cell=f"cell {number}") for number, code in enumerate(cells)]
            assert [run.ok for run in runs] == [True, True, True, False, True, True]
    assert len(server.requests) == 6
    assert "replayed from" in runs[2].shown()


def test_batches_in_a_loop_draw_new_samples_even_if_a_row_fails(server, kernel):
    server.default = lambda request: refusal(400, "no") if "bad" in str(request.body) else stream()
    kernel.run("import dsh_notebook as dsh; runs = [dsh.ask_many(['good', 'bad']) for _ in range(3)]")
    assert kernel.value("[run[0].replayed for run in runs]") == [False] * 3
