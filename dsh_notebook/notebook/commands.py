"""The commands of `%dsh`."""

import atexit
import getpass
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from IPython.core.error import UsageError

from ..api.usage import PRICES_READ_ON
from ..chat.conversations import how_to_resume
from ..chat.store import Store
from ..chat.translator import translation_target
from ..client import DeepSeek
from ..config.settings import DEFAULT_ROUTER
from ..errors import InputError, Note
from ..text.files import user_path
from ..text.language import current_language, listed, notice_prompt, tr, tr_noop, tr_plural
from ..text.plain import did_you_mean, table, visible
from ..text.redact import Secret
from .as_typed import running_source
from .flags import spelled
from .following import latest_of
from .history import list_answers, show_answer, show_turn
from .outputs import ask_user, confirm, show
from .tuning import audit, tune

_STEERING = {
    "both": tr_noop("in the system prompt and after each question"),
    "system-section": tr_noop("in the system prompt"),
    "first-step-reminder": tr_noop("after each question"),
    "off": tr_noop("not in use"),
}


def status(shell: Any, client: DeepSeek, argument: str) -> None:
    session = client.session()
    endpoint, store = session.endpoint, session.store
    server = tr("the scripted demo") if client.demo else f"{endpoint.shown_url} ({endpoint.provider.name})"
    key = tr("none")
    if session.key_source and not client.demo:
        key = tr("from {source}", source=session.key_source)
    elif endpoint.needs_key and not client.demo:
        key = tr("none; run `%dsh login` or set {variable}", variable=endpoint.key_variable)
    translation = tr("off; -t turns it on")
    if client.translate:
        translator, model = translation_target(session.settings)
        translation = tr("{model} at {server}", model=model, server=translator.origin)
    cost = tr("estimated in {currency}, list prices of {day}", currency=client.currency, day=PRICES_READ_ON)
    rows = [
        [tr("model"), client.model],
        [tr("server"), server],
        [tr("key"), key],
        [tr("effort"), client.effort],
        [tr("router"), repr(client.router) if client.router != DEFAULT_ROUTER else tr("default")],
        [tr("steering"), tr(_STEERING[client.steering])],
        [tr("translation"), translation],
        [tr("chat"), client.chat or tr("none; cells are independent")],
        [tr("store"), str(store.path) if store else tr("not in use")],
        [tr("cost"), cost if session.price else tr("tokens only; max_cost goes by DeepSeek's list price")],
    ]
    print(session.redact(table(rows)))


def login(shell: Any, client: DeepSeek, argument: str) -> None:
    endpoint = client.endpoint()
    prompt = tr("API key for {server}: ", server=endpoint.origin)
    otherwise = tr("Set {variable} instead.", variable=endpoint.key_variable)
    key = Secret.of(ask_user(lambda: getpass.getpass(prompt), otherwise))
    if not key:
        raise InputError(
            "not-found", tr("No key was typed, so nothing changed."), tr("Run `%dsh login` again.")
        )
    client.keyring.give(endpoint, key, only_for=endpoint.origin)  # The host that the prompt named.
    if stop_demo(client):
        print(tr("The demo is off."))
    print(tr("The key is kept in memory until the kernel stops."))


def demo(shell: Any, client: DeepSeek, argument: str) -> None:
    if argument not in ("", "off", "auto"):
        raise UsageError(tr("Write `%dsh demo`, `%dsh demo off` or `%dsh demo auto`."))
    endpoint = client.endpoint() if argument == "auto" else None
    if argument == "off":
        stop_demo(client)
        print(tr("The demo is off."))
    elif endpoint and (not endpoint.needs_key or client.keyring.find(endpoint)[0]):
        stop_demo(client)
        print(tr("The demo is off. Requests go to {server}.", server=endpoint.origin))
    else:
        from ..demo.catalogue import listed_prompts

        start_demo(client)
        print(tr("The demo is on. Replies are scripted, not from a model, and nothing leaves this machine."))
        print(tr("`%dsh login` goes live, and `%dsh demo off` ends it. Try one of these in a new cell:"))
        print("\n".join(f"  {line}" for line in listed_prompts(current_language())))


def explain(shell: Any, client: DeepSeek, argument: str) -> None:
    from .explanation import explanation_bundle

    if not argument:
        raise UsageError(tr("There is no text to explain. Write `%dsh explain TEXT`."))
    notice_prompt(argument)
    show(explanation_bundle(client.session().redact(argument), client.router, client.effort))


def load(shell: Any, client: DeepSeek, argument: str) -> None:
    from ..config.plugin_config import load_plugin_config

    if not argument:
        raise UsageError(tr("There is no file to load. Write `%dsh load FILE`."))
    path = user_path(_unquoted(argument))
    if path.suffix.lower() in (".yml", ".yaml"):
        print("\n".join(load_plugin_config(client, path)))
    else:
        client.configure(router=path)
        print(tr("The router is now {router}.", router=repr(client.router)))


def chat(shell: Any, client: DeepSeek, argument: str) -> None:
    words = [spelled(word) for word in argument.split()]
    name = _unquoted(" ".join(word for word in words if word != "--reset")) or client.chat
    session = client.session()
    latest = latest_of(session)
    conversation = latest.last(name)
    if "--reset" in words:
        latest.forget(name or next(iter(latest.chats()), ""))
        print(tr_plural("Forgot {n:,} turn.", "Forgot {n:,} turns.", len(conversation or ())))
    elif conversation:
        for turn in conversation.turns:
            show_turn(turn.prompt, turn.answer)
    else:
        empty = tr("No turns in {name} yet.", name=name) if name else tr("No turns in any conversation yet.")
        print(Note("", empty, how_to_resume(session, name)))
        if others := sorted(filter(None, latest.chats())):
            print(tr("There are these conversations: {names}.", names=listed(others)))


def history(shell: Any, client: DeepSeek, argument: str) -> None:
    store = _store(client)
    if argument.isdecimal() and len(argument) < 19:
        show_answer(store, int(argument))
    else:
        list_answers(store, _unquoted(argument))


def code(shell: Any, client: DeepSeek, argument: str) -> None:
    from ..text.markdown_parser import code_blocks

    blocks = []
    if conversation := client.session().latest.last():
        turn = conversation.turns[-1]
        whole = turn.format.next_cell(turn.answer)
        blocks = [whole] if whole else code_blocks(turn.answer, "python")
    if not blocks:
        next_step = tr("Run the cell that asked for the code again, and then this one.")
        raise InputError("not-found", tr("The last reply holds no code."), next_step)
    choices = {str(number): block for number, block in enumerate(blocks, 1)} | {"all": "\n".join(blocks)}
    if len(blocks) == 1:
        choices[""] = blocks[0]
    if argument not in choices:
        cause = tr_plural(
            "The last reply has {n} block of code.", "The last reply has {n} blocks of code.", len(blocks)
        )
        raise UsageError(
            Note("bad-value", cause, tr("Name one, as in `%dsh code 1`, or write `%dsh code all`."))
        )
    # The code takes this command's place, so that Run All has nothing to repeat.
    alone = running_source(shell).split() == ["%dsh", "code", *argument.split()]
    shell.set_next_input(visible(choices[argument].strip("\n")), replace=alone)


def usage(shell: Any, client: DeepSeek, argument: str) -> None:
    from .usage_report import show_usage

    show_usage(shell, _store(client).totals(), scripted=bool(client.demo))


def erase_store(shell: Any, client: DeepSeek, argument: str) -> None:
    store = _store(client)
    calls = sum(total.calls for total in store.totals())
    question = tr_plural(
        "Erase {path}, with its {n:,} call?", "Erase {path}, with its {n:,} calls?", calls, path=store.path
    )
    if not store.path.exists():
        print(tr("There is no store yet."))
    elif confirm(lambda: question, tr("Nothing was erased. Delete the file yourself.")):
        store.erase()
        print(tr("Erased."))
    else:
        print(tr("Nothing was erased."))


class Command(NamedTuple):
    run: Callable[[Any, DeepSeek, str], None]
    arguments: str
    help: str


COMMANDS = {
    "status": Command(status, "", tr_noop("the model, server, key, router and store in use")),
    "login": Command(login, "", tr_noop("type the key at a hidden prompt; it is kept in memory only")),
    "demo": Command(
        demo, "[off|auto]", tr_noop("play scripted replies; auto does so only if there is no key")
    ),
    "explain": Command(explain, "TEXT", tr_noop("the level that TEXT would get, and why; nothing is sent")),
    "audit": Command(
        audit,
        "[PROMPTS] [name=value]",
        tr_noop("measure what automatic effort saves on your own prompts, and whether it is safe"),
    ),
    "tune": Command(
        tune,
        "[TASKS] [name=value]",
        tr_noop("open the tuner on a variable, a file, `log` (your own calls) or the samples"),
    ),
    "load": Command(
        load, "FILE", tr_noop("use a router file, or the plugin settings in a DSH cordis.patch.yml")
    ),
    "chat": Command(chat, "[NAME] [--reset]", tr_noop("show a conversation, or forget it")),
    "history": Command(history, "[WORDS|NUMBER]", tr_noop("list or search past answers, or show one again")),
    "code": Command(code, "[N|all]", tr_noop("put the last reply's code in this cell, without running it")),
    "usage": Command(usage, "", tr_noop("calls, tokens and cost by level and by day, and what replay saved")),
    "erase-store": Command(
        erase_store, "", tr_noop("delete the stored replies and the call log, after asking")
    ),
}


def manual() -> str:
    rows = [[f"%dsh {name} {each.arguments}".strip(), tr(each.help)] for name, each in COMMANDS.items()]
    return f"{tr('Set up and inspect %%deepseek.')}\n\n{table(rows)}"


def run(shell: Any, client: DeepSeek, line: str) -> None:
    name, argument, *_ = *line.split(None, 1), "", ""
    if not name:
        print(manual())
    elif name not in COMMANDS:
        advice = did_you_mean(name, COMMANDS, tr("`%dsh` lists them."))
        raise UsageError(Note("unknown-name", tr("There is no such command."), advice))
    elif argument and name == "login":
        raise UsageError(
            tr("Write `%dsh login` alone: a key typed in a cell is saved with the notebook, so delete it.")
        )
    elif argument and not COMMANDS[name].arguments:
        raise UsageError(tr("Write `%dsh {command}` alone.", command=name))
    else:
        COMMANDS[name].run(shell, client, argument.strip())


def _store(client: DeepSeek) -> Store:
    if client.demo:
        print(tr("This is the demo's temporary store. For your own, run `%dsh demo off` first."))
    return client.session().required_store()


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


_running = ExitStack()
atexit.register(_running.close)


def start_demo(client: DeepSeek) -> None:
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


def stop_demo(client: DeepSeek) -> bool:
    """Says whether it was on."""
    was_on, client.demo = bool(client.demo), {}
    client.close()
    _running.close()
    return was_on
