"""Getting Stop through to the agent's code, past handlers that catch it and commands that hide it."""

import ast
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from .recording import replaced

_PASS_STOP_ON = "if isinstance(__import__('sys').exception(), KeyboardInterrupt): raise"


class PassStopOn(ast.NodeTransformer):
    """A handler that catches Stop, such as a bare `except:`, runs and then lets it go on."""

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.generic_visit(node)
        names = {each.id for each in ast.walk(node.type or ast.Pass()) if isinstance(each, ast.Name)}
        if not node.type or names & {"BaseException", "KeyboardInterrupt"}:
            passing_on = ast.parse(_PASS_STOP_ON)
            for each in ast.walk(passing_on):
                ast.copy_location(each, node)
            node.body = [ast.copy_location(ast.Try(node.body, [], [], passing_on.body), node)]
        return node


@contextmanager
def noticing_stop(stop: Callable[..., None]) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # Signals reach no other.
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, stop))
            stack.enter_context(ending_commands() if os.name == "nt" else replaced(_witness(), "stop", stop))
        yield


@contextmanager
def ending_commands() -> Iterator[None]:
    """On Windows, Stop reaches no child process, and does not wake a thread that waits for one."""
    import psutil  # type: ignore[import-untyped]

    kernel = psutil.Process()
    earlier = set(kernel.children(recursive=True))
    heard, told = socket.socketpair()

    def watch() -> None:
        while signals := heard.recv(64):
            if signal.SIGINT in signals:
                for child in set(kernel.children(recursive=True)) - earlier:
                    with suppress(psutil.Error):
                        child.kill()

    told.setblocking(False)
    watcher = threading.Thread(target=watch, daemon=True)
    with heard, told, ExitStack() as stack:
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(told.shutdown, socket.SHUT_WR)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(told.fileno()))
        yield


class _Witness:
    """A process ignores Stop while `os.system` runs, by whatever name it was called. Its children do not.

    So an idle child stands by, and is asked before the caller's next instruction whether Stop has ended it.
    """

    stop: Callable[..., None] | None = None

    def audit(self, event: str, _: object) -> None:
        if event != "os.system" or not (stop := self.stop) or threading.current_thread().name != "MainThread":
            return
        child = subprocess.Popen("read line", shell=True, stdin=subprocess.PIPE)
        caller, tracer = sys._getframe(1), sys.gettrace()

        def ask(*_: Any) -> None:
            sys.settrace(tracer)
            caller.f_trace, caller.f_trace_opcodes = None, False
            child.communicate()
            if child.returncode == -signal.SIGINT:
                stop()

        caller.f_trace, caller.f_trace_opcodes = ask, True
        sys.settrace(ask)


@cache
def _witness() -> _Witness:
    sys.addaudithook((witness := _Witness()).audit)  # It cannot be removed, so it is added once.
    return witness
