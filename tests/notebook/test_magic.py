"""The magic in a real kernel."""

import json

import pytest

from dsh_notebook.demo.wire import Response, refusal
from tests.support.kernel import started_kernel
from tests.support.server import KEY, chunks, paced, stalling, stream
from tests.support.waiting import eventually


def test_the_main_job(server, kernel):
    server.queue(stream("**答案**", "這個問題要慢慢想。" * 8, per_second=10))
    run = kernel.run("%%deepseek -o reply\n排查这个死锁")
    fold, answer, status = run.outputs
    assert server.bodies[0]["reasoning_effort"] == "max"
    assert (
        fold["text/markdown"].startswith("<details style") and "这个问题要慢慢想。" * 8 in fold["text/plain"]
    )
    assert answer == {"text/markdown": "<strong>答案</strong>", "text/plain": "**答案**"}
    assert all(part in status["text/plain"] for part in ("max · looks like", "tokens", "≈$", " s"))
    assert 'title="Score 0.' in status["text/html"]
    assert len({str(frame) for frame in run.frames if "这个" in str(frame)}) > 2
    assert kernel.run("reply").outputs == run.outputs
    heavy = "{'numpy', 'pandas', 'matplotlib', 'ipywidgets'} & set(__import__('sys').modules)"
    assert kernel.value(f"list({heavy})") == []


def test_prompts_are_sent_as_typed(server, kernel):
    kernel.run("x = 42")
    for prompt in ['{"a": 1}', "$x^{2}$ $x \\frac{x}{y}", "what is a monad?", "it's (open \\", "{x}??"]:
        assert kernel.run(f"%deepseek {prompt}").ok and kernel.run(f"%%deepseek --fresh\n{prompt}").ok
        assert server.said(-2) == server.said(-1) == [prompt]
    for prompt in [">>> f(1)\n... 2\n3", "  indented\n\nIn [1]: x\n!ls\n%time"]:
        kernel.run(f"\n%%deepseek\n{prompt}\n")
        assert server.said() == [prompt]
    kernel.run("def ask():\n    r = %deepseek why {x}?\n    return r")
    assert (kernel.value("ask().text"), server.said()) == ("ok", ["why {x}?"])


def test_any_assignment_gets_the_reply(server, kernel):
    kernel.run("import types; d, i, box = {}, 1, types.SimpleNamespace()")
    targets = ["d[i + 1]", 'd[f"q{i}"]', "d['a = b', '#']", "d[\n    i\n]", "box.答案", "d[dict(a=5)['a']]"]
    for target in targets:
        assert kernel.run(f"{target} = %deepseek it's {{i}}?").ok
        assert (kernel.value(f"{target}.text"), server.said()) == ("ok", ["it's {i}?"])
    kernel.run("typed: object = %deepseek a\nif i: one = two = %deepseek b")
    kernel.run("%%capture\n# a stray '''\nhidden = %deepseek c")
    assert kernel.value("[reply.text for reply in (typed, one, two, hidden)]") == ["ok"] * 4


def test_the_cell_that_loads_the_extension_can_ask(server):
    lines = ["%deepseek what is a monad?", "r = %deepseek really, a monad??", "s = %deepseek {x} and", "len?"]
    with started_kernel() as kernel:
        run = kernel.run("\n".join(["", "%load_ext dsh_notebook", *lines]))
        assert run.ok and not run.printed and "len" in str(run.reply["payload"])
        assert [server.said(n)[0] for n in range(3)] == ["what is a monad?", "really, a monad??", "{x} and"]
        assert kernel.value("(r.text, s.text)") == ("ok", "ok")
        assert "not found" in kernel.run("monad?").printed


def test_flags_reach_the_request_and_a_dry_run_sends_nothing(server, kernel):
    line = '%deepseek -e off -m deepseek-v4-pro -s "be brief" --max-tokens 7'
    printed = kernel.run(f"{line} --dry-run hi").printed
    assert not server.requests and KEY not in printed
    kernel.run(f"{line} hi")
    [body] = server.bodies
    assert (body["model"], body["max_tokens"], body["thinking"]["type"]) == ("deepseek-v4-pro", 7, "disabled")
    assert body["messages"][0]["content"].startswith("be brief")
    assert json.loads(printed.split("\n", 2)[2]) == body


def test_a_failure_keeps_its_text_and_fails_the_cell_in_one_line(server, kernel):
    kernel.run("%deepseek -o reply first")
    server.queue(Response(chunks("half", "想", finish=None)))
    run = kernel.run("%deepseek -o reply second")
    assert not run.ok and len(run.traceback) == 1
    assert "half" in run.shown("text/markdown") and "incomplete" in run.shown()
    assert kernel.value("(reply.text, reply.status)") == ("half", "failed")
    for bad in ("-e hard -o reply hi", "-o reply -v nothing hi"):
        kernel.run("reply = 'old'")
        assert not kernel.run(f"%deepseek {bad}").ok
        assert kernel.value("reply") is None


@pytest.mark.parametrize(("answer", "reasoning"), [("half", "想"), ("", "half")])
def test_an_interrupt_keeps_the_text_and_the_next_cell_works(server, kernel, answer, reasoning):
    server.queue(stalling(chunks(answer, reasoning, finish=None)))
    run = kernel.run("%deepseek -o reply hi", interrupt_at="half")
    assert not run.ok and len(run.traceback) == 1
    assert "half" in run.shown() and "interrupted" in run.shown()
    assert kernel.value("(reply.text, reply.reasoning, reply.status)") == (answer, reasoning, "interrupted")
    assert kernel.run("%deepseek hi").ok


def test_the_answer_does_not_wait_for_a_translation_and_an_interrupt_ends_it(server, kernel):
    server.queue(stream("the answer", "This is a sentence that is in plain English."))
    server.default = lambda request: stalling([])
    run = kernel.run("%deepseek -t hi", interrupt_at="Translating")
    assert "plain English" in run.outputs[0]["text/markdown"] and not run.ok
    assert "Translating" in str(run.frames)
    kernel.run("import threading")
    assert eventually(lambda: not kernel.value("[t.name for t in threading.enumerate() if 'dsh' in t.name]"))


def test_an_answer_stopped_while_translating_is_complete_and_can_be_followed(server, kernel):
    server.queue(
        stream("```python\nx = 1\n```", "This is a sentence that is in plain English."), stalling([])
    )
    run = kernel.run("%deepseek -t -o reply --format code one", cell="a", interrupt_at="Translating")
    assert not run.ok and "interrupted" not in run.shown() and kernel.value("reply.status") == "complete"
    assert kernel.run("%deepseek -c two", cell="b").ok and server.said()[::2] == ["one", "two"]


def test_stop_just_as_an_output_is_sent_leaves_it_not_standing(server, kernel):
    server.queue(stalling(chunks("half", "想", finish=None)))
    kernel.run(
        """from dsh_notebook.notebook import outputs
def stopping(bundle, *more, show=outputs.show, **options):
    show(bundle, *more, **options)
    if "sent nothing" in str(bundle):
        outputs.show = show
        raise KeyboardInterrupt
outputs.show = stopping"""
    )
    run = kernel.run("%deepseek hi")
    assert "sent nothing" in str(run.frames) and "sent nothing" not in run.shown()
    assert "half" in run.shown() and "interrupted" in run.shown()


@pytest.mark.parametrize(("answer", "reasoning"), [("half", "想"), ("", "half")])
def test_a_stall_shows_as_it_happens(server, kernel, answer, reasoning):
    server.queue(stalling(chunks(answer, reasoning, finish=None)))
    run = kernel.run("%deepseek hi", interrupt_at="sent nothing for")
    assert "sent nothing for" in str(run.frames) and "sent nothing" not in run.shown()
    assert "half" in run.shown() and "about" in run.outputs[-1]["text/plain"]
    assert kernel.run("%dsh usage").shown().count("~") == 7


def test_a_rejected_answer_shows_above_the_next_try(server, kernel):
    server.queue(stream("not json"), stream('{"a": 1}'))
    wrong, rejection, right, status = (
        o["text/plain"] for o in kernel.run("%deepseek --format json hi").outputs
    )
    assert (wrong, right) == ("not json", '{"a": 1}')
    assert "Asking again" in rejection and "after a rejected answer" in status


def test_an_interrupted_batch_resumes(server, kernel):
    server.queue(*[stream()] * 3, stalling([]))
    call = "import dsh_notebook as dsh; replies = dsh.ask_many(list('abcde'), workers=1)"
    assert len(kernel.run(call, interrupt_at="3/5").traceback) == 1
    assert kernel.run(call).ok
    assert kernel.value("[reply.replayed for reply in replies]") == [True] * 3 + [False] * 2


def test_retries_show_while_they_happen(server, kernel):
    server.queue(refusal(503, "overloaded"))
    run = kernel.run("%deepseek hi")
    assert "Retry 1 of 4" in str(run.frames) and "retried 1 time" in run.shown()


def test_the_key_is_never_shown(server, kernel):
    server.default = refusal(401, f"Your api key: {KEY} is invalid")
    kernel.run("%xmode Verbose\nimport dsh_notebook as dsh, os")
    key = "os.environ['DEEPSEEK_API_KEY']"
    failing = ["%deepseek hi", f"dsh.ask('hi', api_key={key})", f"dsh.DeepSeek(apikey={key})"]
    failing += [f"%config DeepSeek.api_key = {key}", f"%dsh login {KEY}"]
    for cell in [*failing, "%config DeepSeek", "%dsh status"]:
        run = kernel.run(cell)
        assert run.ok == (cell not in failing) and len(run.traceback) <= 1
        assert KEY[-8:] not in run.everything


def test_a_long_reply_stays_under_labs_fifty_outputs_and_loses_nothing(server, kernel):
    answer = "".join(f"Paragraph {number} has $x_{{{number}}}$.\n\n" for number in range(4000))
    server.queue(stream(answer, "想一想这个问题。\n\n" * 3000, size=100, per_second=400))
    fold, *pages, _ = kernel.run("%deepseek hi").outputs
    assert 2 < len(pages) < 30
    assert "".join(page["text/plain"] for page in pages) == answer
    assert fold["text/markdown"].count("想一想") == 3000


def test_reasoning_found_late_moves_from_the_answer_to_the_fold(server, kernel):
    server.queue(stream("先想一想。\n\n" * 90 + "</think>答案", size=20, per_second=30))
    kernel.run(f"%config DeepSeek.provider = 'llama.cpp'\n%config DeepSeek.base_url = '{server.url}'")
    run = kernel.run("%deepseek -m deepseek-flash hi")
    assert [output["text/markdown"] for output in run.outputs[1:] if "text/markdown" in output] == ["答案"]
    assert run.outputs[0]["text/plain"].count("先想一想") == 90


def test_reasoning_that_begins_after_the_answer_does_not_replace_it(server, kernel):
    server.queue(Response(paced([*chunks("first", finish=None, size=9), *chunks("", "想一想")], 4)))
    run = kernel.run("%deepseek hi")
    assert run.outputs[0]["text/markdown"] == "first" and "想一想" in run.outputs[1]["text/markdown"]


def test_code_fills_the_next_cell_once_and_never_runs(server, kernel):
    server.default = stream("Here:\n```python\nran = True\n```")
    first, replayed = (kernel.run("%deepseek --format code hi") for _ in range(2))
    assert ([each["text"] for each in first.reply["payload"]], replayed.reply["payload"]) == (
        ["ran = True"],
        [],
    )
    assert "%dsh code" in replayed.shown()
    for cell, replaced in (("%dsh code", True), ("mine = 1\n%dsh code", False)):
        [payload] = kernel.run(cell).reply["payload"]
        assert (payload["text"], payload["replace"]) == ("ran = True", replaced)
    assert kernel.value("'ran' in globals()") is False
    assert kernel.run("%deepseek --format text hi").shown("text/markdown") == ""


def test_variables_files_and_cells_are_attached(server, kernel, tmp_path):
    (tmp_path / "notes.txt").write_text("my notes", encoding="utf-8")
    kernel.run("from dataclasses import dataclass\n@dataclass\nclass Point:\n    x: int")
    kernel.run("prices = [1, 2]")
    kernel.run("%deepseek hi")
    kernel.run("%deepseek -v prices,Point --file notes.txt --cells 1 look")
    [said] = server.said()
    assert all(part in said for part in ("[1, 2]", "@dataclass\nclass Point", "my notes", "# %%\nprices ="))
    assert said.count("# %%") == 1
    assert "Did you mean prices?" in kernel.run("%deepseek -v price hi").traceback[0]
    assert len(server.requests) == 2


def test_fix_sends_the_last_failure_that_is_not_ours(server, kernel):
    assert "Nothing to fix" in (run := kernel.run("%%deepseek --fix")).printed and run.ok
    kernel.run("%xmode Verbose")
    kernel.run("hidden = 'priv' + 'ate'\nhidden / 0", cell="a")
    kernel.run("%deepseek -v nothing hi")
    kernel.run("%deepseek --nothing")
    assert kernel.run("%%deepseek --fix").ok
    [said] = server.said()
    assert "hidden / 0" in said and "TypeError" in said and 'File "<cell>", line 2' in said
    assert "private" not in said and "IPython" not in said
    assert server.bodies[0]["reasoning_effort"] == "max"
    kernel.run("1 + 1", cell="a")
    assert "Nothing to fix" in kernel.run("%deepseek --fix").printed


def test_fix_takes_an_error_that_was_only_shown_as_spyder_runs_a_file(server, kernel):
    kernel.run("try: 1 / 0\nexcept Exception: get_ipython().showtraceback()")
    kernel.run("%deepseek --fix")
    assert "ZeroDivisionError" in server.said()[0]
    kernel.run("%%capture\n[][1]", cell="a")
    kernel.run("%deepseek --fix")
    assert "IndexError" in server.said()[0]


def test_completion_and_help(kernel):
    kernel.run("prices = 1")
    assert "--effort" in kernel.complete("%%deepseek --ef")
    assert "max" in kernel.complete("%deepseek -e ma")
    assert "prices" in kernel.complete("%%deepseek -v pri")
    assert "explain" in kernel.complete("%dsh ex")
    assert "DeepSeek.effort" in kernel.complete("%config DeepSeek.eff")
    manual = kernel.run("%%deepseek?").reply["payload"][0]["data"]["text/plain"]
    assert "--dry-run" in manual and "%%deepseek -v df" in manual


def test_a_thousand_calls_leak_no_threads_or_sockets(server, kernel):
    held = "(len(threading.enumerate()), len(psutil.Process().net_connections()))"
    kernel.run("import threading, psutil\n%deepseek warm up")
    before = kernel.value(held)
    server.default = lambda request: Response(
        chunks("ok", "想", finish="stop" if len(server.requests) % 9 else None)
    )
    kernel.run("for _ in range(1000):\n    try:\n        %deepseek hi\n    except Exception:\n        pass")
    assert len(server.requests) == 1001
    assert kernel.value(held) == before
