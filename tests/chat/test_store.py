import os
import re
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

import dsh_notebook as dsh
from dsh_notebook.chat.store import Store
from dsh_notebook.demo.server import serve_scripts
from dsh_notebook.demo.wire import Response, chunk, refusal
from dsh_notebook.display.status import status_parts
from tests.support.kernel import started_kernel
from tests.support.server import chunks, dropping, new_run, stalling, stream


@pytest.fixture
def path(tmp_path):
    return tmp_path / "home" / "store.sqlite"


def test_an_unchanged_request_is_replayed_with_no_key(server, monkeypatch):
    first = new_run().ask("hello")
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    again = new_run().ask("hello")
    assert (first.replayed, again.replayed, len(server.requests)) == (False, True, 1)
    for name in ("text", "reasoning", "reasoning_zh", "usage", "cost", "created"):
        assert getattr(again, name) == getattr(first, name)
    assert f"replayed from {first.created.astimezone():%Y-%m-%d} at no cost" in " ".join(status_parts(again))


@pytest.mark.parametrize(
    "change",
    [
        {"effort": "max"},
        {"system": "s"},
        {"model": "deepseek-v4-pro"},
        {"max_tokens": 9},
        {"steering": "off"},
        {"attach": "x"},
        {"sample": 1},
        {"fresh": True},
        {"replay": False},
        {"store": False},
        {"base_url": "/v1"},
    ],
)
def test_any_change_is_a_miss(server, change):
    dsh.DeepSeek(effort="low").ask("hello")
    change = {"base_url": server.url + "/v1"} if "base_url" in change else change
    assert not new_run().ask("hello", **{"effort": "low"} | change).replayed


def test_a_loop_draws_new_samples_and_replays_them_in_order(server):
    server.default = lambda request: stream(f"sample {len(server.requests)}")
    runs = [[dsh.DeepSeek().ask("hello").text for _ in range(20)] for _ in range(2) if new_run()]
    assert runs[0] == runs[1]
    assert len(set(runs[0])) == len(server.requests) == 20


def test_fresh_replaces_the_stored_reply(server):
    server.queue(stream("old"), stream("new"))
    assert [new_run().ask("hi", fresh=fresh).text for fresh in (False, True, False)] == [
        "old",
        "new",
        "new",
    ]


@pytest.mark.parametrize("bad", [stream(finish=None), refusal(400, "no")])
def test_a_reply_that_broke_off_is_not_replayed(server, client, bad):
    server.queue(bad, stream("{}"))
    with suppress(dsh.DeepSeekError):
        client.ask("hello", format="json")
    assert not client.ask("hello", format="json").replayed
    assert new_run().ask("hello", format="json").replayed


def test_a_scripted_reply_stays_marked_when_it_is_replayed(client):
    with serve_scripts() as url:
        replies = [new_run().ask("請解釋什麼是過擬合。", base_url=url) for _ in range(2)]
    assert [(reply.scripted, reply.replayed) for reply in replies] == [(True, False), (True, True)]


def test_the_store_is_one_private_versioned_file_with_no_attachment(client, path):
    client.ask("hello'); DROP TABLE calls; --", attach="confidential figures")
    assert list(path.parent.iterdir()) == [path]
    assert os.name == "nt" or stat.S_IMODE(path.stat().st_mode) == 0o600
    assert b"confidential" not in path.read_bytes()
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (3,)
    [call] = Store(path).calls()
    assert (call.prompt, call.prompt_tokens, call.currency) == ("hello'); DROP TABLE calls; --", 100, "USD")


def test_a_copy_of_a_named_store_replays_for_a_colleague(client, tmp_path):
    client.ask("hello", store="mine.sqlite")
    (tmp_path / "theirs.sqlite").write_bytes((tmp_path / "mine.sqlite").read_bytes())
    assert new_run().ask("hello", store="theirs.sqlite").replayed


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


DAMAGE = {
    "garbage": lambda path: path.write_bytes(b"not a database" * 99),
    "one byte": lambda path: path.write_bytes(b"x"),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "newer": lambda path: run_sql(path, "PRAGMA user_version = 99"),
    "another program's": lambda path: run_sql(path, "PRAGMA application_id = 7"),
    "read-only": lambda path: path.write_bytes(path.read_bytes()[:18] + b"\3" + path.read_bytes()[19:]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unusable_store_costs_one_notice_and_is_left_alone(client, path, damage):
    client.ask("first")
    DAMAGE[damage](path)
    before = path.read_bytes()
    reply = client.ask("what is a mean?")
    assert reply.text == "ok"
    assert [note.kind for note in reply.notes] == ["store"]
    assert path.read_bytes() == before
    assert new_run().ask("first").replayed == (damage == "read-only")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on file sizes to set")
def test_a_full_disk_costs_a_notice(server, client, path):
    client.ask("first")
    server.queue(stream("long " * 20_000, size=5000))
    code = f"""import resource, dsh_notebook as dsh
resource.setrlimit(resource.RLIMIT_FSIZE, ({path.stat().st_size},) * 2)
reply = dsh.ask("what is a mean?")
print(len(reply.text), [note.kind for note in reply.notes])"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).startswith("100000 ['store']")
    assert new_run().ask("first").replayed


def test_eight_writers_killed_mid_run_lose_no_finished_reply(server, path):
    code = """import sys, dsh_notebook as dsh
for number in range(10_000):
    reply = dsh.ask(f"{sys.argv[1]} {number}")
    print(reply.prompt, *reply.notes, flush=True)"""
    writers = [
        subprocess.Popen([sys.executable, "-c", code, f"writer{number}"], stdout=subprocess.PIPE, text=True)
        for number in range(8)
    ]
    finished = []
    for writer in writers:
        finished += [writer.stdout.readline() for _ in range(10)]
        writer.kill()
        finished += writer.communicate()[0].splitlines()
    client = new_run()
    assert all(client.ask(prompt.strip()).replayed for prompt in finished)


def test_a_truncated_reply_replays_as_truncated_with_its_follow_up(server):
    server.queue(stream("half", finish="length"))
    for _ in range(2):
        client = new_run()
        replies = [client.ask("hello"), client.ask("go on", follow=True)]
    assert [(reply.status, reply.replayed) for reply in replies] == [("truncated", True), ("complete", True)]
    assert (replies[0].error.kind, len(server.requests)) == ("max-tokens", 2)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE replies SET reply = replace(reply, 'ok', 'no')",
        "UPDATE replies SET reply = '{', checksum = NULL",
        "UPDATE replies SET reply = json_set(reply, '$.text', 7), checksum = NULL",
        "UPDATE replies SET reply = json_remove(reply, '$.usage'), checksum = NULL",
        "UPDATE replies SET reply = CAST(x'ff' AS TEXT)",
    ],
)
def test_a_damaged_reply_is_asked_for_again(client, path, statement):
    client.ask("hello")
    run_sql(path, statement)
    reply = new_run().ask("hello")
    assert (reply.text, reply.replayed, [note.kind for note in reply.notes]) == ("ok", False, ["damaged"])
    assert new_run().ask("hello").replayed


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_a_store_at_a_chosen_path_takes_the_usual_permissions(client, tmp_path):
    client.ask("hello", store="shared/mine.sqlite")
    (tmp_path / "usual").mkdir()
    (tmp_path / "usual/file").touch()
    for ours, usual in (("shared", "usual"), ("shared/mine.sqlite", "usual/file")):
        assert (tmp_path / ours).stat().st_mode == (tmp_path / usual).stat().st_mode


def test_replies_paid_for_while_a_reader_holds_the_store_are_saved_later(server, client, path, monkeypatch):
    monkeypatch.setattr("dsh_notebook.chat.store._BUSY_SECONDS", 0.2)
    client.ask("first")
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM calls").fetchall()
        assert [note.kind for note in client.ask("what is a mean?").notes] == ["store"]
        assert new_run().ask("what is a mean?").replayed
    client.ask("what is a mode?")
    assert [call.prompt for call in Store(path).calls()] == [
        "first",
        "what is a mean?",
        "what is a mean?",
        "what is a mode?",
    ]


@pytest.mark.parametrize("ending", [dropping, stalling])
@pytest.mark.parametrize("answer", ["word " * 80, ""], ids=["cut", "no token"])
def test_a_cut_or_stalled_reply_is_logged_with_an_estimate(server, client, path, ending, answer):
    server.queue(ending(chunks(answer, finish=None)))
    with suppress(dsh.DeepSeekError):
        client.ask("hello", retries=0, first_token_timeout=0.3, silence_timeout=0.3)
    [call] = Store(path).calls()
    billed = bool(answer) or ending is stalling
    assert (call.estimated, bool(call.amount), call.completion_tokens >= 100) == (
        billed,
        billed,
        bool(answer),
    )
    assert Store(path).totals()[0].estimated == billed


def test_secrets_stay_out_of_the_call_log(client, path):
    client.ask("Why does postgres://ana:Tr0ub4dor@db/x fail with DB_PASSWORD=s3cr3t-Value?")
    assert not any(secret in path.read_bytes() for secret in (b"Tr0ub4dor", b"s3cr3t-Value"))


def test_with_no_key_a_routed_request_takes_the_level_that_is_stored(server, monkeypatch):
    new_run().ask("hello", router=dsh.Router(low_threshold=0, high_threshold=0))
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    reply = new_run().ask("hello")
    assert (reply.replayed, reply.decision.level) == (True, "max")
    with pytest.raises(dsh.AccountError):
        new_run().ask("hello", effort="low")


def test_a_store_of_version_1_replays_and_is_migrated_whole(path):
    path.parent.mkdir()
    shutil.copy(Path(__file__).parents[1] / "released" / "store-e34e72d.sqlite", path)
    old_calls = Store(path).calls()
    assert (len(old_calls), sum(total.calls for total in Store(path).totals())) == (4, 4)
    for _ in range(2):
        client = new_run()
        client.configure(base_url="http://127.0.0.1:18917")
        replies = [
            client.ask("什么是方差？", effort="low"),
            client.ask("Say hello.", effort="off"),
            client.ask("Debug the deadlock"),
            client.ask("Why?", follow=True, effort="high"),
        ]
        assert [reply.text for reply in replies] == ["reply 1", "reply 2", "reply 3", "reply 4"]
    assert Store(path).calls()[:4] == old_calls


@pytest.fixture
def version_2(path):
    path.parent.mkdir()
    shutil.copy(Path(__file__).parents[1] / "released" / "store-0ad1209.sqlite", path)


@pytest.mark.usefixtures("version_2")
def test_an_older_store_that_is_read_only_still_replays(path, monkeypatch):
    def connect(file, *args, real=sqlite3.connect, **options):
        return real(f"{path.as_uri()}?mode=ro" if file == path else file, *args, uri=True, **options)

    before = path.read_bytes()
    monkeypatch.setattr(sqlite3, "connect", connect)  # A file's own mode would not bind root.
    assert new_run().ask("什么是方差？", effort="low", base_url="http://127.0.0.1:18917").text == "reply 1"
    assert path.read_bytes() == before


@pytest.mark.usefixtures("version_2")
def test_a_store_of_version_2_replays_its_cells_follow_ups_and_samples(path):
    assert sum(total.calls for total in Store(path).totals()) == 15
    answers = dsh.history()
    assert list(answers.answer) == [f"reply {number}" for number in range(1, 16)]
    assert list(answers.prompt[:2]) == ["什么是方差？", "Why?"]
    cells = {
        "a": ("%deepseek -e low 什么是方差？", [1]),
        "b": ("%deepseek -e high -c Why?", [2]),
        "c": ("%deepseek -e low --chat notes First.", [3]),
        "d": ("%deepseek -e low --chat notes Second.", [4]),
        "e": ("[dsh.ask('Toss a coin.', effort='off').text for _ in range(3)]", [5, 6, 7]),
        "f": (
            "[r.text for _ in 'ab' for r in dsh.ask_many(['One.', 'Two.', 'One.'], effort='low')]",
            range(8, 14),
        ),
        "h": ("%deepseek -e high --fix", [14]),
        "i": ("%deepseek -e high -c And why?", [15]),
    }
    with started_kernel({"DEEPSEEK_BASE_URL": "http://127.0.0.1:18917"}) as kernel:
        kernel.run("%load_ext dsh_notebook\nimport dsh_notebook as dsh")
        for cell, (code, numbers) in cells.items():
            assert re.findall(r"reply (\d+)", kernel.run(code, cell=cell).shown()) == list(map(str, numbers))
    assert len(dsh.history()) == 15


def test_each_logged_call_names_its_reply_its_parent_and_where_it_came_from(server, client, path):
    server.default = Response(
        [chunk({"content": "ok"}, "stop", model="flash-0731", system_fingerprint="fp_1")]
    )
    first = client.ask("one", system="Be brief.", attach="page")
    second = client.ask("two", follow=True)
    client.ask_many(["three"], progress=False)
    assert [(c.origin, c.reply, c.parent, c.system, c.attachments) for c in Store(path).calls()][:2] == [
        ("cell", first.id, "", "Be brief.", True),
        ("cell", second.id, first.id, "", False),
    ]
    last = Store(path).calls()[-1]
    assert (last.origin, last.served_model, last.fingerprint) == ("batch", "flash-0731", "fp_1")
