import os
import subprocess
import sys
import traceback
import types

import pytest
from traitlets.config import Config

import dsh_notebook as dsh
from dsh_notebook.demo.wire import refusal
from dsh_notebook.display.status import status_parts
from tests.support.server import KEY, stream


def sent_key(server):
    return server.requests[-1].headers.get("Authorization", "").removeprefix("Bearer ")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"modle": KEY}, "Did you mean model"),
        ({"effort": KEY}, "'auto', 'off'"),
        ({"max_cost": float("nan")}, "0 or more"),
        ({"temperature": 3}, "from 0 to 2"),
        ({"base_url": KEY}, "not a web address"),
        ({"base_url": f"http://me:{KEY}@localhost"}, "password"),
        ({"api_key_env": KEY}, "not a key"),
        ({"prices": {"m": {"EUR": {}}}}, "expected shape"),
        ({"extra_body": {"a": {1}}}, "not JSON"),
        ({"router": 3}, "Router"),
        ({"store": 3}, "True or False"),
    ],
)
def test_a_bad_setting_changes_nothing_and_does_not_show_its_value(settings, words):
    client = dsh.DeepSeek()
    with pytest.raises(dsh.DeepSeekError, match=words) as caught:
        client.configure(system="changed", **settings)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert client.system == ""


def test_settings_for_one_call_do_not_stay_and_clients_are_independent(server):
    dsh.configure(system="shared")
    dsh.ask("one", system="once")
    dsh.ask("two")
    dsh.DeepSeek().ask("three", steering="off")
    assert [body["messages"][0]["content"].split("\n")[0] for body in server.bodies] == [
        "once",
        "shared",
        "three",
    ]


@pytest.mark.parametrize(
    ("mode", "in_system", "in_prompt"),
    [
        ("both", True, True),
        ("system-section", True, False),
        ("first-step-reminder", False, True),
        ("off", False, False),
    ],
)
def test_steering_modes(client, mode, in_system, in_prompt):
    *system, user = client.ask("hello", steering=mode, dry_run=True).body["messages"]
    assert (bool(system), "简体中文" in user["content"]) == (in_system, in_prompt)
    assert user["content"].startswith("hello")


def test_a_router_file_is_used_and_named(client, tmp_path):
    dsh.Router(low_threshold=0, high_threshold=0).save(tmp_path / "eager.json")
    reply = client.ask("hello", router=tmp_path / "eager.json")
    assert reply.decision.level == "max"
    assert "router: eager" in status_parts(reply)


def test_off_is_only_for_a_conversations_first_request(client):
    client.configure(router=dsh.Router(off_threshold=0.3), chat="c")
    assert [client.ask("print hello world").decision.level for _ in range(2)] == ["off", "low"]


def test_debug_prints_each_decision_and_a_fixed_effort_skips_the_router(client, capsys):
    assert client.ask("debug this deadlock", debug=True, effort="low").decision.level == "low"
    assert "low" in (printed := capsys.readouterr().err) and "fixed effort" in printed


def test_with_no_key_nothing_is_sent_and_the_decision_is_kept(server, client, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    with pytest.raises(dsh.DeepSeekError, match="%dsh login") as caught:
        client.ask("debug this deadlock")
    assert (caught.value.reply.decision.level, server.requests) == ("max", [])


def test_dotenv_gives_the_key_alone(server, client, monkeypatch, tmp_path):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    lines = '\ufeffDEEPSEEK_API_KEY="sk-from-dotenv"\r\nDEEPSEEK_BASE_URL=http://127.0.0.1:1\r\n'
    (tmp_path / ".env").write_bytes(lines.encode())
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    client.ask("hello")
    assert sent_key(server) == "sk-from-dotenv"
    monkeypatch.delenv("DEEPSEEK_BASE_URL")
    assert client.endpoint().base_url == "https://api.deepseek.com"


def test_colabs_secrets(server, client, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    colab = types.SimpleNamespace(
        userdata=types.SimpleNamespace(get={"DEEPSEEK_API_KEY": "sk-colab"}.__getitem__)
    )
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    monkeypatch.setattr("dsh_notebook.config.keys._FROM_COLAB", {})
    client.ask("hello", attach="key = 'sk-colab'")
    assert "sk-colab" not in server.said()[0]
    assert sent_key(server) == "sk-colab"


def test_one_providers_key_never_goes_to_another(server, monkeypatch):
    server.validates = False
    monkeypatch.setenv("MINE", "sk-custom-variable")
    client = dsh.DeepSeek(api_key="sk-given-in-memory", api_key_env="MINE")
    for provider in ("vllm", "ollama", "llama.cpp", "openai-compatible"):
        client.ask("hello", provider=provider, model="m", base_url=server.url)
        assert sent_key(server) == ""
    with pytest.raises(dsh.DeepSeekError, match="OPENROUTER_API_KEY"):
        client.ask("hello", provider="openrouter", base_url=server.url)
    client.ask("hello")
    assert sent_key(server) == "sk-given-in-memory"


def test_changing_the_provider_leaves_the_old_address_and_variable_behind():
    client = dsh.DeepSeek(api_key_env="MY_DEEPSEEK")
    client.configure(base_url="http://127.0.0.1:1")
    client.configure(provider="vllm")
    assert (client.base_url, client.endpoint().key_variable) == ("http://127.0.0.1:1", "VLLM_API_KEY")
    client.configure(provider="deepseek")
    assert client.endpoint().at_home


def test_a_key_given_for_one_self_hosted_server_stays_with_it(server):
    client = dsh.DeepSeek(
        provider="openai-compatible",
        model="deepseek-flash",
        base_url="http://127.0.0.1:1",
        api_key="sk-other-host",
    )
    client.ask("hello", base_url=server.url)
    assert sent_key(server) == ""


def test_a_key_with_a_stray_character_is_refused_unseen(client):
    with pytest.raises(dsh.DeepSeekError, match="Copy the key again") as caught:
        client.ask("hello", api_key=f"{KEY}，")
    assert KEY not in str(caught.value)


def test_an_echoed_key_reaches_no_reply_error_or_file(server, client, tmp_path):
    server.queue(stream(f"it is {KEY}.", f"钥匙是 {KEY}"), refusal(400, f"bad key {KEY}"))
    reply = client.ask(f"repeat {KEY}")
    with pytest.raises(dsh.DeepSeekError) as caught:
        client.ask("again")
    assert reply.text == "it is [API key]."
    assert KEY not in f"{vars(reply)} {caught.value} {client.ask(KEY, dry_run=True)}"
    assert KEY.encode() not in (tmp_path / "home" / "store.sqlite").read_bytes()


@pytest.mark.parametrize(
    ("prompt", "words"), [("", "empty"), (None, "string"), ("a" * 4_000_001, "a part")], ids=range(3)
)
def test_a_bad_prompt_is_refused(client, prompt, words):
    with pytest.raises(dsh.DeepSeekError, match=words):
        client.ask(prompt)


def test_asking_needs_no_shell_and_no_heavy_library(server):
    code = "import sys, dsh_notebook as dsh; print(dsh.ask('hi'), *sys.modules)"
    text, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert text == "ok"
    assert not {"IPython", "numpy", "pandas", "matplotlib", "ipywidgets"} & set(modules)


def test_every_public_name_loads():
    assert all(callable(getattr(dsh, name)) for name in dsh.__all__)


ELSEWHERE = "https://gateway.invalid/v1"


@pytest.mark.parametrize("source", ["environment", "dotenv"])
def test_a_key_that_we_found_goes_to_another_host_only_when_the_user_says_so(monkeypatch, tmp_path, source):
    def keep(**variables):
        for name, value in variables.items():
            if source == "environment":
                monkeypatch.setenv(name, value)
        if source == "dotenv":
            (tmp_path / ".env").write_text("\r\n".join(f"{k}={v}" for k, v in variables.items()), "utf-16")

    keep(DEEPSEEK_API_KEY=KEY)
    session = dsh.DeepSeek(base_url=ELSEWHERE).session()
    with pytest.raises(dsh.AccountError) as caught:
        session.endpoint_with_key()
    assert caught.value.kind == "key-elsewhere"
    assert dsh.DeepSeek().session().key.reveal() == KEY
    assert dsh.DeepSeek(base_url=ELSEWHERE, api_key_env="DEEPSEEK_API_KEY").session().key.reveal() == KEY
    keep(DEEPSEEK_API_KEY=KEY, DEEPSEEK_BASE_URL=ELSEWHERE)
    assert dsh.DeepSeek(base_url=ELSEWHERE).session().key.reveal() == KEY
    assert dsh.DeepSeek(base_url="https://gateway.inv").session().key is None


@pytest.mark.skipif(os.name == "nt", reason="Windows has no user ids")
def test_another_users_dotenv_is_not_read(monkeypatch, tmp_path):
    (tmp_path / ".env").write_text(f"DEEPSEEK_API_KEY={KEY}")
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    assert dsh.DeepSeek().session().key is None


@pytest.mark.parametrize("provider", ["openrouter", "vllm"])
def test_every_way_of_changing_provider_behaves_alike(provider):
    clients = [dsh.DeepSeek(api_key_env="MINE", base_url=ELSEWHERE) for _ in range(4)]
    clients[0].provider = provider
    clients[1].configure(provider=provider)
    clients[2].update_config(Config({"DeepSeek": {"provider": provider}}))
    endpoints = {client.session().endpoint for client in clients[:3]}
    assert endpoints == {clients[3].session({"provider": provider}).endpoint}
    assert endpoints.pop().key_variable == f"{provider.upper()}_API_KEY"


@pytest.mark.parametrize("key", ["password", "12345678"])
def test_a_key_that_is_an_ordinary_word_leaves_text_alone(server, client, key):
    dsh.DeepSeek(api_key=key)
    server.queue(stream(f"Never use {key}."))
    assert client.ask("hi", attach=f"Is {key} safe?").text == f"Never use {key}."
    assert f"Is {key} safe?" in server.said()[0]


def test_a_key_in_a_file_that_may_not_go_to_the_exported_address_is_not_called_missing(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text(f"DEEPSEEK_API_KEY={KEY}")
    monkeypatch.setenv("DEEPSEEK_BASE_URL", ELSEWHERE)
    with pytest.raises(dsh.AccountError) as caught:
        dsh.DeepSeek().session().endpoint_with_key()
    assert caught.value.kind == "key-elsewhere"
