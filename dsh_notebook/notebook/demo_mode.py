"""Turning the scripted demo on and off."""

import atexit
import tempfile
from contextlib import ExitStack
from pathlib import Path

from ..chat.session import Demo
from ..client import DeepSeek
from ..demo.catalogue import listed_prompts
from ..demo.server import serve_scripts

_running = ExitStack()
atexit.register(_running.close)


def start_demo(client: DeepSeek) -> str:
    if not client.demo:
        folder = _running.enter_context(tempfile.TemporaryDirectory(prefix="dsh-demo-"))
        client.demo = Demo(_running.enter_context(serve_scripts()), Path(folder) / "store.sqlite")
    prompts = "\n".join(f"  {line}" for line in listed_prompts())
    return (
        "The demo is on. Replies are scripted, not from a model, and nothing leaves this machine.\n"
        f"`%dsh login` goes live, and `%dsh demo off` ends it. It knows only these prompts:\n{prompts}"
    )


def stop_demo(client: DeepSeek) -> str:
    client.demo = None
    client.close()
    _running.close()
    return "The demo is off."
