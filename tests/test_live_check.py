"""The live check itself, against loopback."""

from dsh_notebook import live_check
from tests.support.server import stream


def test_it_reports_what_held_and_what_did_not(server, monkeypatch, capsys):
    monkeypatch.setattr(live_check, "_CACHE_SECONDS", 0)
    server.default = stream('{"colour": "red"}', "好的，我先想一想。")
    assert live_check.main() == 1
    printed = capsys.readouterr().out
    assert "DID NOT HOLD off is accepted and does not reason" in printed
    assert "held         a tool loop may go from off to thinking" in printed
    assert "deepseek-recipe" not in printed and "Spent:" in printed


def test_with_no_key_it_says_so(server, monkeypatch, capsys):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    assert (live_check.main(), server.requests) == (2, [])
    assert "No API key" in capsys.readouterr().out
