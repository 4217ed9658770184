"""The live check itself, against loopback."""

import json

import pytest

from dsh_notebook import live_check
from dsh_notebook.demo import wire
from tests.support.server import chunks, stalling, stream


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(live_check, "_CACHE_SECONDS", 0)
    monkeypatch.setattr(live_check, "_BILLING_SECONDS", 0)


def test_it_reports_what_held_and_what_cut_streams_cost(server, monkeypatch, capsys):
    def balance(handler):
        body = json.dumps(
            {"balance_infos": [{"total_balance": str(10 - len(server.requests) / 100)}]}
        ).encode()
        handler.send_response(200)
        handler.send_header("Content-Length", str(len(body)))
        handler.end_headers()
        handler.wfile.write(body)

    monkeypatch.setattr(wire._Handler, "do_GET", balance, raising=False)
    server.queue(*[lambda request: stalling(chunks("1\n2\n", finish=None))] * 4)
    server.default = stream('{"colour": "red"}', "好的，我先想一想。")
    assert live_check.main([]) == 1
    printed = capsys.readouterr().out
    assert (
        "4 streams were cut after about 4 of 20,000 output tokens in all, and the balance fell by 0.04"
        in printed
    )
    assert "DID NOT HOLD  off is accepted and does not reason" in printed
    assert "held          a tool loop may go from off to thinking" in printed
    assert "deepseek-recipe" not in printed and "Spent:" in printed


def test_it_checks_any_provider(server, monkeypatch, capsys):
    server.validates = False
    monkeypatch.delenv("DSH_NOTEBOOK_LANGUAGE")
    monkeypatch.setattr("dsh_notebook.text.language._wrote_chinese", False)
    monkeypatch.setattr("dsh_notebook.text.language._system_locale", lambda: "en_US")
    monkeypatch.setenv("DASHSCOPE_API_KEY", "sk-for-bailian-1")
    assert live_check.main(["--provider", "bailian", "--base-url", server.url]) == 1
    assert (server.bodies[0]["model"], server.bodies[0]["enable_thinking"]) == ("deepseek-v4.1-flash", False)
    printed = capsys.readouterr().out
    assert "stays unknown" in printed and "Spent:" in printed


def test_with_no_key_it_says_so(server, monkeypatch, capsys):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    assert (live_check.main([]), server.requests) == (2, [])
    assert "No API key" in capsys.readouterr().out
