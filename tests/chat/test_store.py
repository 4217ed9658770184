import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, suppress

import pytest

import dsh_notebook as dsh
from dsh_notebook.chat.store import Store
from dsh_notebook.demo.server import serve_scripts
from dsh_notebook.demo.wire import refusal
from dsh_notebook.display.status import status_parts
from tests.support.server import new_run, stream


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


@pytest.mark.parametrize(
    "bad", [stream(finish="length"), stream(finish=None), refusal(400, "no"), stream("{")]
)
def test_only_complete_replies_are_replayed(server, client, bad):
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
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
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
    reply = client.ask("second")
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
reply = dsh.ask("second")
print(len(reply.text), reply.notes)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).startswith("100000 ['The store")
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
