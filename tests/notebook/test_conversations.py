"""Turns, cell ids and replay, in a real kernel."""

import re

import pytest

from dsh_notebook.demo.wire import Response, refusal
from tests.support.kernel import started_kernel
from tests.support.server import chunks, stalling, stream


@pytest.fixture
def history(server, kernel):
    """Runs a cell afresh, and gives the prompts that its request held."""

    def run(cell, line, **options):
        assert kernel.run(f"%deepseek --fresh {line}", cell=cell, **options).ok
        return server.said()[::2]

    return run


def test_cells_are_independent_and_a_bare_continue_gets_a_hint(server, kernel, history):
    assert "cell above" in kernel.run("%deepseek -c more").traceback[0]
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


def test_an_inserted_follow_up_takes_its_place_on_run_all_at_no_second_cost(server, kernel):
    cells = {"a": "%deepseek A", "c": "%deepseek -c C", "b": "%deepseek -c B"}
    for cell in "ab" + "c" + "acb" + "acb":
        assert kernel.run(cells[cell], cell=cell).ok
    sent = ["".join(server.said(number)[::2]) for number in range(len(server.requests))]
    assert sent == ["A", "AB", "ABC", "AC", "ACB"]


def test_a_reply_can_be_followed_outright(server, kernel, history):
    server.queue(stream("heads"), stream("tails"))
    history("a", "-o first toss")
    history("b", "toss")
    assert history("c", "--after first why") == ["toss", "why"] and server.said()[1] == "heads"
    assert history("d", "-c so") == ["toss", "why", "so"]
    assert "first?" in kernel.run("%deepseek --after frist why").traceback[0]
    kernel.run("import dsh_notebook as dsh\ndsh.ask('z', follow=dsh.ask_many(['x', 'y'], attach='page')[0])")
    assert server.said()[0].endswith("page\n</attachment>\n\nx") and server.said()[2] == "z"
    elsewhere = kernel.run(f"dsh.ask('z', follow=first, base_url='{server.url}/v1')")
    assert "another server" in elsewhere.traceback[0]


@pytest.mark.parametrize("restart", [False, True])
def test_on_run_all_fix_and_outputs_take_nothing_from_further_down(server, kernel, restart):
    cells = {"a": "1 / 0", "b": "%%deepseek --fix", "c": "%deepseek --outputs 5 what?", "d": "[][1]"}
    server.queue(stream("the fix"))
    for cell in "ab":
        kernel.run(cells[cell], cell=cell)
    if restart:
        kernel.run("%reload_ext dsh_notebook")  # It forgets what each cell took, as a restart does.
    for _ in range(3):
        runs = {cell: kernel.run(code, cell=cell) for cell, code in (cells | {"a": "1 / 1"}).items()}
        assert "the fix" in runs["b"].shown()
    assert "replayed" in kernel.run(cells["c"], cell="c").shown()
    assert len(server.requests) == 2
    kernel.run("{}[2]", cell="e")
    kernel.run(cells["b"], cell="b")
    assert "KeyError" in server.said()[0]
    kernel.run("int('x')", cell="f")
    assert re.search("replayed.*--fix in a new cell", kernel.run(cells["b"], cell="b").shown())
    kernel.run("{}[3]", cell="e")
    assert "new traceback: add --fix" in kernel.run("%deepseek -c still fails", cell="g").shown()


def test_a_fix_cell_that_had_nothing_to_fix_takes_a_later_error(server, kernel):
    for cell, code in [("fix", "%deepseek --fix"), ("a", "1 / 0"), ("look", "1"), ("fix", "%deepseek --fix")]:
        kernel.run(code, cell=cell)
    assert "ZeroDivisionError" in server.said()[0]


def test_another_number_of_outputs_takes_nothing_from_further_down(server, kernel):
    for number in (1, 2):
        for cell, code in {"a": "'above'", "b": f"%deepseek --outputs {number} why", "c": "'below'"}.items():
            kernel.run(code, cell=cell)
    assert "above" in server.said()[0] and "below" not in str(server.bodies)


def test_an_agents_fix_outlasts_the_error(server, kernel):
    server.queue(stream("", calls=[("run_python", {"code": "1"})]), stream("the fix"), stream("the reason"))
    for source in ("1 / 0", "1 / 1"):
        cells = [source, "%deepseek --agent --yes --fix", "%deepseek -c why?"]
        runs = [kernel.run(code, cell=f"cell {number}") for number, code in enumerate(cells)]
        assert "the fix" in runs[1].shown() and "the reason" in runs[2].shown()
    assert len(server.requests) == 3


def test_a_rerun_in_a_chat_replaces_its_turn_and_sees_only_earlier_ones(kernel, history):
    kernel.run("%config DeepSeek.chat = 'main'")
    for cell in "abc":
        history(cell, cell)
    assert history("b", "b2") == ["a", "b2"]
    assert history("x", "--chat side x") == ["x"]
    assert history("d", "d") == ["a", "b2", "d"]
    assert history("c", "c") == ["a", "b2", "d", "c"]
    assert history("b", "b2", deleted=["a"]) == ["b2"]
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


@pytest.mark.parametrize("how", ["broken", "interrupted", "-v nothing", "--no-such-flag"])
def test_a_follow_up_waits_for_a_cell_that_gave_no_reply(server, kernel, history, how):
    history("a", "one")
    if how == "broken":
        server.queue(Response(chunks("half", finish=None)))
    elif how == "interrupted":
        server.queue(stalling(chunks("half", finish=None)))
    flags = how if how.startswith("-") else ""
    stop_at = "half" if how == "interrupted" else None
    assert not kernel.run(f"%deepseek {flags} second", cell="b", interrupt_at=stop_at).ok
    sent = len(server.requests)
    for _ in range(2):
        assert "“second”, which gave no reply" in kernel.run("%deepseek -c third", cell="c").traceback[0]
    assert len(server.requests) == sent
    history("b", "second")
    assert "follows “second”" in kernel.run("%deepseek -c third", cell="c").shown()
    assert server.said()[::2] == ["second", "third"]


def test_a_follow_up_gets_past_a_failed_cell_that_is_deleted_or_left_behind(server, kernel, history):
    history("a", "one")
    assert not kernel.run("%deepseek -v nothing two", cell="b").ok
    assert history("c", "-c three", deleted=["b"]) == ["one", "three"]
    assert not kernel.run("%deepseek -v nothing two", cell="d").ok
    assert not kernel.run("%deepseek -c four", cell="e").ok
    history("a", "one")  # VS Code never says that d is deleted.
    assert history("e", "-c four") == ["one", "four"]
    server.queue(Response(chunks("half", finish=None)))
    kernel.run("%deepseek edited", cell="a")
    assert "gave no reply" in kernel.run("%deepseek -c three", cell="c").traceback[0]


def test_without_cell_ids_a_failure_is_told_once_and_a_retry_goes_through(server, kernel, history):
    history(None, "one")
    server.queue(refusal(400, "no"), refusal(400, "no"))
    assert [kernel.run("%deepseek -c two").ok for _ in range(3)] == [False, False, True]
    server.queue(refusal(400, "no"))
    kernel.run("%deepseek -c three")
    assert "“three”, which gave no reply" in kernel.run("%deepseek -c four").traceback[0]
    assert history(None, "-c four") == ["one", "two", "four"]


def test_a_dry_run_is_no_turn_and_code_that_catches_a_failure_carries_on(server, kernel, history):
    history("a", "one")
    kernel.run("%deepseek --dry-run other", cell="b")
    server.queue(refusal(400, "no"))
    kernel.run("try:\n    %deepseek -c two\nexcept Exception:\n    %deepseek -c again", cell="c")
    assert server.said()[::2] == ["one", "again"]


def test_a_fix_and_its_follow_up_show_again_free_once_the_cell_is_mended(server, kernel):
    cells = {"a": "%deepseek other", "b": "1 / 0", "c": "%%deepseek --fix", "d": "%deepseek -c why?"}
    server.queue(stream("unrelated"), stream("the fix", "想一想"), stream("the reason"))
    for cell, code in cells.items():
        kernel.run(code, cell=cell)
    with started_kernel({"DEEPSEEK_API_KEY": ""}) as restarted:
        restarted.run("%load_ext dsh_notebook")
        for each in (kernel, restarted):
            runs = [each.run(code, cell=cell) for cell, code in (cells | {"b": "1 / 1"}).items()]
            assert all(run.ok and "replayed" in run.shown() for run in runs[2:])
            assert "想一想" in runs[2].shown() and "the fix" in runs[2].shown()
            assert "the reason" in runs[3].shown()
    assert len(server.requests) == 3
    assert "Nothing to fix" in kernel.run("%%deepseek --fix", cell="another").printed


def test_with_no_fix_to_show_its_follow_ups_neither_stop_the_run_nor_pay(server, kernel):
    cells = ["%deepseek other", "%%deepseek --fix", "%deepseek -c why?", "%deepseek -c and then?"]
    assert all(kernel.run(code).ok for code in cells)
    assert len(server.requests) == 1


@pytest.mark.parametrize("options", [{}, {"chat": "long"}, {"follow": True}])
def test_many_calls_keep_a_bounded_part_of_their_attachments(client, server, options):
    server.validates = False
    client.configure(store=False, chat_budget=1000)
    client.ask("first")
    for number in range(120):
        reply = client.ask(f"row {number}", attach="word " * 18_000, **options)
        server.requests.clear()
    held = [len(str(turn.messages)) for turn in reply.conversation.turns]
    assert 90_000 < sum(held) < (4_400_000 if options else 100_000)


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


def test_a_loop_that_retries_a_batch_pays_only_for_its_failed_rows(server, kernel):
    server.default = lambda request: refusal(400, "no") if "bad" in str(request.body) else stream()
    kernel.run("import dsh_notebook as dsh; replies = dsh.ask_many(['good', 'bad']).retry().retry()")
    assert sorted(server.said(number)[0] for number in range(len(server.requests))) == ["bad"] * 3 + ["good"]
