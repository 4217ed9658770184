import os
import subprocess
import sys

import dsh_notebook as dsh
from dsh_notebook.demo.catalogue import listed_prompts
from tests.support.kernel import started_kernel
from tests.support.server import loopback, stream
from tests.support.waiting import eventually


def test_config_configure_and_the_magic_share_their_settings(server, kernel):
    kernel.run("%config DeepSeek.effort = 'low'\nimport dsh_notebook as dsh; dsh.configure(effort='max')")
    kernel.run("%config DeepSeek.system = 'mine'\n%reload_ext dsh_notebook\n%deepseek hi?")
    assert server.bodies[0]["reasoning_effort"] == "max"
    assert "mine" in server.bodies[0]["messages"][0]["content"]
    assert "Did you mean effort" in kernel.run("%config DeepSeek.efort = 'low'").traceback[0]


def test_with_no_key_a_cell_shows_its_decision_and_login_mends_it(server, kernel):
    kernel.run("import os; del os.environ['DEEPSEEK_API_KEY']")
    run = kernel.run("%deepseek debug this deadlock")
    assert run.shown().startswith("max") and "%dsh demo" in run.traceback[0] and not server.requests
    assert "no way to ask" in kernel.run("%dsh login").traceback[0]
    login = kernel.run("%dsh login", answers=[" sk-typed-at-the-prompt "])
    assert login.questions[0]["password"]
    assert "from memory" in kernel.run("%dsh status").printed and kernel.run("%deepseek hi").ok
    assert server.requests[0].headers["Authorization"] == "Bearer sk-typed-at-the-prompt"


def test_a_typed_key_goes_only_to_the_host_that_the_prompt_named(server, kernel):
    login = kernel.run("%dsh login", answers=["sk-typed-at-the-prompt"])
    assert server.url in login.questions[0]["prompt"]
    with loopback() as other:
        kernel.run(f"%config DeepSeek.base_url = {other.url!r}\n%deepseek hi")
        assert "typed" not in other.requests[0].headers["Authorization"]
    kernel.run(f"%config DeepSeek.base_url = {server.url!r}\n%deepseek --fresh hi")
    assert server.requests[0].headers["Authorization"] == "Bearer sk-typed-at-the-prompt"


def test_the_demo_plays_what_it_lists_marked_as_scripted_and_declines_the_rest(server, kernel, tmp_path):
    listed = kernel.run("%dsh demo").printed
    for line in reversed(listed_prompts("en")):
        run = kernel.run(line.replace("--agent", "--agent --yes"))
        assert line in listed and run.ok and "scripted" in run.outputs[-1]["text/plain"]
        assert "kept in the original" not in run.shown()
    own = kernel.run("%deepseek something else")
    assert "%dsh login" in own.traceback[0] and "400" not in own.traceback[0] and "failed" not in own.shown()
    kernel.run("1 / 0")
    assert "%dsh login" in kernel.run("%deepseek --fix").traceback[0]
    code = kernel.run("%deepseek --format code 写一段代码，在原表的副本上改正这个值。")
    assert not code.reply["payload"] and "%dsh code" in code.shown()
    assert not server.requests and not (tmp_path / "home").exists()
    assert "Requests go to" in kernel.run("%dsh demo auto").printed
    assert not kernel.run("%deepseek -c more").ok
    assert "scripted" not in kernel.run(listed_prompts("en")[0]).shown()


def test_a_first_cell_run_again_after_a_login_leaves_the_demo_off(server, kernel):
    first = "%load_ext dsh_notebook\n%dsh demo auto"
    kernel.run("import os; del os.environ['DEEPSEEK_API_KEY']\n%config DeepSeek.base_url = ''")
    kernel.run("del os.environ['DEEPSEEK_BASE_URL']")
    assert "demo is on" in kernel.run(first).printed
    stopped = kernel.run("%dsh login", answers=[])
    assert not stopped.ok and len(stopped.traceback) == 1
    kernel.run("%dsh login", answers=["sk-typed-at-the-prompt"])
    assert "demo is off" in kernel.run(first).printed
    assert "scripted" not in kernel.run("%dsh status").printed


def test_a_key_typed_in_a_cell_leaves_ipythons_history(tmp_path):
    key = "sk-" + "7a" * 16
    with started_kernel({"IPYTHONDIR": str(tmp_path / "ipython")}) as kernel:
        cells = ["%dsh login KEY", "%load_ext dsh_notebook\n%dsh login KEY", "1 / 0\n%dsh login  KEY\n"]
        for cell in [*cells, "x = 1\n" * 3000 + "%dsh login KEY", "dsh login KEY"]:
            assert not kernel.run(cell.replace("KEY", key)).ok
        kernel.run("history = get_ipython().history_manager; history.writeout_cache()")
        held = kernel.value("str((globals(), vars(history), list(history.get_tail(20, raw=False))))")
        assert "%dsh login" in held and key not in held
        saved = b"".join(file.read_bytes() for file in (tmp_path / "ipython").rglob("history.sqlite*"))
    assert b"%dsh login" in saved and key.encode() not in saved


def test_unloading_leaves_no_hook_behind(server):
    state = """(lambda shell: str([
        shell.events.callbacks, shell.input_transformers_cleanup, shell.input_transformers_post,
        shell.configurables, shell.magics_manager.magics, shell.magics_manager.registry, shell.config,
        [sorted(name for name, value in vars(each).items() if callable(value))
         for each in (sys.stdout, shell, shell.display_pub, shell.Completer, shell.kernel.session)],
        shell.display_pub._hooks, [each for each in threading.enumerate() if 'dsh' in each.name],
    ]))(get_ipython())"""
    with started_kernel() as kernel:
        kernel.run("import sys, threading\nlen?\n%config InteractiveShell\n%load_ext storemagic")
        before = kernel.value(state)
        assert kernel.run("%load_ext dsh_notebook\n%deepseek why?\n%config DeepSeek.effort = 'low'").ok
        assert kernel.run("%reload_ext dsh_notebook\n%dsh demo").ok
        assert kernel.value(state) != before
        assert kernel.run("%unload_ext dsh_notebook").ok
        assert eventually(lambda: kernel.value(state) == before)
        assert not kernel.run("%deepseek hi").ok


def test_help_is_in_the_language_of_the_moment(kernel):
    kernel.run("from dsh_notebook.notebook import commands, flags; commands.tr = flags.tr = str.upper")
    for asked, words in (("%%deepseek?", "HOW HARD TO THINK"), ("%dsh?", "SHOW A CONVERSATION")):
        assert words in kernel.run(asked).reply["payload"][0]["data"]["text/plain"]


def test_explain_highlights_words_and_keeps_text_as_text(kernel):
    html = kernel.run("%dsh explain why this Deadlock in <b>{x}</b>?").shown("text/html")
    assert "Deadlock</mark>" in html and "<b>" not in html


def test_load_takes_a_router_or_a_patch_file(kernel, tmp_path):
    dsh.Router(0, 0).save(tmp_path / "my router.json")
    kernel.run('%dsh load "my router.json"')
    assert "router: my router" in kernel.run("%deepseek hi").shown()
    (tmp_path / "cordis.patch.yml").write_text(
        "- id: reasoning-cn\n  config: {translate: true}", encoding="utf-8"
    )
    assert "translate = True" in kernel.run("%dsh load cordis.patch.yml").printed


def test_usage_and_erasing_the_store(kernel, tmp_path):
    for _ in range(3):
        kernel.run("%deepseek -e low hi")
    run = kernel.run("%dsh usage")
    level, calls, _, cost, replayed, saved = run.shown().splitlines()[1].split()
    assert (level, calls, replayed) == ("low", "1", "2") and float(saved[1:]) > float(cost[1:]) > 0
    assert run.shown("image/png") and "<table" in run.shown("text/html")
    store = tmp_path / "home" / "store.sqlite"
    assert not kernel.run("%dsh erase-store").ok
    kernel.run("%dsh erase-store", answers=[""])
    assert store.exists()
    kernel.run("%dsh erase-store", answers=["y"])
    assert not store.exists()


def test_tune_opens_on_a_variable_or_the_call_log(kernel):
    kernel.run("tasks = ['rename x', 'prove it']\n%deepseek hi")
    for source in ("tasks", "log"):
        assert "application/vnd.jupyter.widget-view+json" in str(kernel.run(f"%dsh tune {source}").outputs)


def test_a_terminal_gets_plain_text_once_and_reads_ipython_config(server, tmp_path):
    profile = tmp_path / "ipython" / "profile_default"
    profile.mkdir(parents=True)
    (profile / "ipython_config.py").write_text("c.DeepSeek.effort = 'max'", encoding="utf-8")
    server.queue(stream("**the answer**\x1b[2J🌟", "這個問題要慢慢想。" * 3, per_second=20))
    printed = subprocess.check_output(
        [
            sys.executable,
            "-m",
            "IPython",
            "--ext",
            "dsh_notebook",
            "--colors=NoColor",
            "-c",
            "%deepseek why?",
        ],
        env=os.environ | {"IPYTHONDIR": str(profile.parent), "PYTHONIOENCODING": "gbk"},
        encoding="gbk",
    )
    assert "这个问题要慢慢想。" * 3 + "\n\n**the answer**\\x1b[2J\\U0001f31f\nmax · fixed effort" in printed
    assert printed.count("慢慢想") == 3


def test_chat_says_why_a_turn_has_no_answer(server, kernel):
    server.queue(stream("", calls=[("run_python", {"code": "raise KeyboardInterrupt"})]))
    kernel.run("%deepseek --agent --yes go")
    assert kernel.run("%dsh chat").outputs[-1]["text/plain"].startswith("Interrupted.")


def test_tab_offers_our_words_alone(kernel):
    kernel.run("table = 1")
    assert all(word.startswith("--") and "_" not in word for word in kernel.complete("%%deepseek --"))
    assert sorted(kernel.complete("%%deepseek -e ")) == ["auto", "high", "low", "max", "off"]
    assert kernel.complete("%dsh h") == ["history"] and "print" not in kernel.complete("%dsh ")
    assert "table" in kernel.complete("%deepseek -v ta") and "table" in kernel.complete("ta")
    assert kernel.complete("%dsh code ") == kernel.complete("%deepseek --chat ") == []
    assert kernel.complete("reply = %deepseek --fr") == ["--fresh"]
    kernel.run("open('数据.csv', 'w').close()")
    assert kernel.complete("%deepseek --file 数") == ["数据.csv"]


def test_what_a_chinese_keyboard_types_is_not_paid_for(server, kernel):
    for code in ("%%deepseek？", "%deepseek？？", "%%deepseek ？\n", "%deepseek --help"):
        assert "--effort" in str(kernel.run(code).reply["payload"])
    for code in ("%%deepseek ——fix", "%deepseek——fix", "%deepseek －－fix －e low", "%deepseek –fix"):
        assert "Nothing to fix" in kernel.run(code).printed
    assert "--fix?" in kernel.run("%deepseek ——fxi").printed + str(kernel.run("%deepseek ——fxi").everything)
    assert not server.requests


def test_code_does_not_join_alternatives_unasked(server, kernel):
    server.queue(stream("Either\n```python\na = 1\n```\nor\n```python\na = 2\n```"))
    kernel.run("%deepseek how?")
    assert "2 blocks" in kernel.run("%dsh code").everything
    chosen = [kernel.run(f"%dsh code {which}").reply["payload"][0]["text"] for which in ("2", "all")]
    assert chosen == ["a = 2", "a = 1\n\na = 2"]


def test_the_demo_does_not_replace_what_the_user_has_paid_for(server, kernel):
    server.queue(stream("mine"), stream("more of mine"), stream("mine too"))
    server.queue(stream("", calls=[("run_python", {"code": "1"})]), stream("my agent's"))
    cells = ["%deepseek my own", "%deepseek -c and?", "import dsh_notebook as dsh; dsh.ask('and mine')"]
    cells.append("%deepseek --agent --yes-in-demo my task")
    for code in cells:
        kernel.run(code, answers=["y"])
    kernel.run("1 / 0")
    kernel.run("%deepseek --fix", cell="fix")
    with started_kernel({"DEEPSEEK_API_KEY": ""}) as restarted:
        restarted.run("%load_ext dsh_notebook\n%dsh demo auto")
        runs = [restarted.run(code, answers=["y"]) for code in cells]
        assert all(run.ok and "replayed" in run.shown() for run in runs) and runs[-1].questions
        assert "earlier answer" in restarted.run("%deepseek --fix", cell="fix").shown()
        assert "%dsh demo off" in restarted.run("%dsh history").printed
        assert "only answer its own" in restarted.run("%deepseek something new").traceback[0]
