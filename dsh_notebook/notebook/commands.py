"""The commands of `%dsh`."""

import atexit
import getpass
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError

from ..api.usage import PRICES_READ_ON
from ..chat.store import Store
from ..chat.translator import translation_target
from ..client import DeepSeek
from ..config.settings import DEFAULT_ROUTER
from ..display.bundles import answer_bundle
from ..errors import InputError
from ..text.files import user_path
from ..text.plain import count, did_you_mean, fence, table, visible
from ..text.redact import Secret
from .outputs import ask_user, confirm, show


def status(shell: Any, client: DeepSeek, argument: str) -> None:
    """status: the model, server, key, router and store in use"""
    session = client.session()
    endpoint, store, source = session.endpoint, session.store, session.key_source
    missing = f"none; run `%dsh login` or set {endpoint.key_variable}" if endpoint.needs_key else "none"
    translator, translate_model = translation_target(session.settings)
    rows = [
        ["model", client.model],
        [
            "server",
            "the scripted demo" if client.demo else f"{endpoint.shown_url} ({endpoint.provider.name})",
        ],
        ["key", f"from {source}" if source else missing],
        ["effort", client.effort],
        ["router", repr(client.router) if client.router != DEFAULT_ROUTER else "default"],
        ["steering", client.steering],
        [
            "translation",
            f"{translate_model} at {translator.origin}" if client.translate else "off; -t turns it on",
        ],
        ["chat", client.chat or "none; cells are independent"],
        ["store", "off" if not store else str(store.path)],
        [
            "cost",
            f"estimated in {client.currency}, list prices of {PRICES_READ_ON}"
            if session.price
            else "tokens only",
        ],
    ]
    print(session.redact(table(rows)))


def login(shell: Any, client: DeepSeek, argument: str) -> None:
    """login: type the key at a hidden prompt; it is kept in memory only"""
    endpoint = client.endpoint()
    prompt = f"API key for {endpoint.origin}: "
    key = Secret(ask_user(lambda: getpass.getpass(prompt), f"so set {endpoint.key_variable} instead"))
    if not key:
        raise InputError("not-found", "No key was typed, so nothing changed.", "Run `%dsh login` again.")
    client.keyring.give(endpoint, key)
    if client.demo:
        demo(shell, client, "off")
    print("The key is kept in memory until the kernel stops.")


def demo(shell: Any, client: DeepSeek, argument: str) -> None:
    """demo [off|auto]: play scripted replies from a local server; auto does so only if there is no key"""

    if argument not in ("", "off", "auto"):
        raise UsageError("Write `%dsh demo`, `%dsh demo off` or `%dsh demo auto`.")
    endpoint = client.endpoint() if argument == "auto" else None
    if endpoint and (not endpoint.needs_key or client.keyring.find(endpoint)[0]):
        print(stop_demo(client), f"Requests go to {endpoint.origin}.")
    else:
        print(stop_demo(client) if argument == "off" else start_demo(client))


def explain(shell: Any, client: DeepSeek, argument: str) -> None:
    """explain TEXT: the level that TEXT would get, and why; nothing is sent"""
    from .explanation import explanation_bundle

    if not argument:
        raise UsageError("There is no text to explain. Write `%dsh explain TEXT`.")
    show(explanation_bundle(client.session().redact(argument), client.router, client.effort))


def tune(shell: Any, client: DeepSeek, argument: str) -> None:
    """tune [TASKS]: open the tuner on a variable, a file, `log` (your own calls) or the samples"""
    from IPython.display import display

    from ..lab.tuner import tune

    source = shell.user_ns.get(argument, _unquoted(argument)) if argument else None
    display(tune(source))


def load(shell: Any, client: DeepSeek, argument: str) -> None:
    """load FILE: use a router file, or the plugin settings in a DSH cordis.patch.yml"""
    from ..config.plugin_config import load_plugin_config

    if not argument:
        raise UsageError("There is no file to load. Write `%dsh load FILE`.")
    path = user_path(_unquoted(argument))
    if path.suffix.lower() in (".yml", ".yaml"):
        print("\n".join(load_plugin_config(client, path)))
    else:
        client.configure(router=path)
        print(f"applied  router = {client.router!r}")


def chat(shell: Any, client: DeepSeek, argument: str) -> None:
    """chat [NAME] [--reset]: show a conversation, or forget it"""
    words = argument.split()
    name = _unquoted(" ".join(word for word in words if word != "--reset")) or client.chat
    conversations = client.session().conversations
    turns = conversations.named(name) if name else conversations.latest()
    if "--reset" in words:
        name = name or next((turn.chat for turn in turns), "")
        print(f"Forgot {count(conversations.forget(name), 'turn')}.")
        return
    if not turns:
        others = ", ".join(conversations.names())
        print(f"No turns in {name or 'any conversation'} yet." + (f" There are: {others}." if others else ""))
        return
    markdown, plain = [], []
    for reply in filter(None, (turn.reply for turn in turns)):
        answer = answer_bundle(reply.text)
        markdown += ["**You**", fence(reply.prompt), "**DeepSeek**", answer["text/markdown"]]
        plain += [f"You: {visible(reply.prompt)}", f"DeepSeek: {answer['text/plain']}"]
    show({"text/markdown": "\n\n".join(markdown), "text/plain": "\n\n".join(plain)})


def usage(shell: Any, client: DeepSeek, argument: str) -> None:
    """usage: calls, tokens and cost by level and by day, and what replay saved"""
    from .usage_report import show_usage

    show_usage(shell, _store(client).totals(), scripted=bool(client.demo))


def erase_store(shell: Any, client: DeepSeek, argument: str) -> None:
    """erase-store: delete the stored replies and the call log, after asking"""
    store = _store(client)
    calls = count(sum(total.calls for total in store.totals()), "call")
    if not store.path.exists():
        print("There is no store yet.")
    elif confirm(f"Erase {store.path}, with its {calls}?", "so nothing was erased. Delete the file yourself"):
        store.erase()
        print("Erased.")
    else:
        print("Nothing was erased.")


COMMANDS: dict[str, Callable[[Any, DeepSeek, str], None]] = {
    command.__name__.replace("_", "-"): command
    for command in (status, login, demo, explain, tune, load, chat, usage, erase_store)
}
_TAKE_NOTHING = ("status", "login", "usage", "erase-store")


def manual() -> str:
    rows = [f"%dsh {command.__doc__}".split(": ", 1) for command in COMMANDS.values()]
    return f"Set up and inspect %%deepseek.\n\n{table(rows)}"


def run(shell: Any, client: DeepSeek, line: str) -> None:
    name, argument, *_ = *line.split(None, 1), "", ""
    if not name:
        print(manual())
    elif name not in COMMANDS:
        raise UsageError("There is no such command. " + did_you_mean(name, COMMANDS, "`%dsh` lists them."))
    elif argument and name == "login":
        raise UsageError(
            "Write `%dsh login` alone: a key typed in a cell is saved with the notebook, so delete it."
        )
    elif argument and name in _TAKE_NOTHING:
        raise UsageError(f"Write `%dsh {name}` alone.")
    else:
        COMMANDS[name](shell, client, argument.strip())


def _store(client: DeepSeek) -> Store:
    if store := client.session().store:
        return store
    raise InputError("bad-value", "The store is off.", "Turn it on with `%config DeepSeek.store = True`.")


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


_running = ExitStack()
atexit.register(_running.close)


def start_demo(client: DeepSeek) -> str:
    from ..demo.catalogue import listed_prompts
    from ..demo.server import serve_scripts

    if not client.demo:
        store = Path(_running.enter_context(tempfile.TemporaryDirectory(prefix="dsh-demo-"))) / "store.sqlite"
        server = {
            "provider": "deepseek",
            "base_url": _running.enter_context(serve_scripts()),
            "api_key": "demo",
        }
        translator = dict.fromkeys(("translate_provider", "translate_base_url", "translate_api_key_env"), "")
        client.demo = {**server, **translator, "store": store}
    prompts = "\n".join(f"  {line}" for line in listed_prompts())
    return (
        "The demo is on. Replies are scripted, not from a model, and nothing leaves this machine.\n"
        f"`%dsh login` goes live, and `%dsh demo off` ends it. It knows only these prompts:\n{prompts}"
    )


def stop_demo(client: DeepSeek) -> str:
    client.demo = {}
    client.close()
    _running.close()
    return "The demo is off."
