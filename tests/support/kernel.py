"""A real kernel, driven as a front end drives one."""

import os
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import psutil
import zmq
from jupyter_client.manager import KernelManager

from tests.support.waiting import PATIENCE


@dataclass
class Run:
    """What one cell did. `outputs` are its bundles at the end, and `frames` all that were sent."""

    outputs: list = field(default_factory=list)
    frames: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    printed: str = ""
    traceback: list = field(default_factory=list)
    reply: dict = field(default_factory=dict)
    questions: list = field(default_factory=list)

    @property
    def ok(self):
        return self.reply["status"] == "ok"

    def shown(self, kind="text/plain"):
        return "\n".join(output[kind] for output in self.outputs if kind in output)

    @property
    def everything(self):
        return repr((self.messages, self.reply))


class Kernel:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client

    def run(self, code, *, cell=None, deleted=(), answers=None, interrupt_at=None, stops=(), metadata=None):
        """Run a cell. `answers` are typed at prompts, and Stop is pressed once `interrupt_at` is shown.

        `stops` are functions of the Run so far. Stop is pressed once for each, in turn, when it gives True.
        """
        content = {"code": code, "silent": False, "store_history": True, "stop_on_error": False}
        request = self.client.session.msg("execute_request", content | {"allow_stdin": answers is not None})
        request["metadata"] = metadata or ({"cellId": cell, "deletedCells": list(deleted)} if cell else {})
        self.client.shell_channel.send(request)
        run, displays, answers, stops = Run(), {}, list(answers or []), list(stops)
        while True:
            message = self._next_message(run, answers, stops)
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != request["msg_id"] or kind == "execute_input":
                continue
            if content.get("execution_state") == "idle":
                break
            record(run, displays, message)
            if interrupt_at and interrupt_at in str(content):
                interrupt_at = None
                self.manager.interrupt_kernel()
        while not run.reply:  # A slow start leaves replies to kernel_info requests behind.
            reply = self.client.get_shell_msg(timeout=PATIENCE)
            run.reply = reply["content"] if reply["parent_header"]["msg_id"] == request["msg_id"] else {}
        return run

    def _next_message(self, run, answers, stops):
        deadline = time.monotonic() + PATIENCE
        while not self.client.iopub_channel.socket.poll(20):
            assert self.manager.is_alive(), f"The kernel died. It had printed: {run.printed}"
            assert time.monotonic() < deadline, f"The kernel is silent. It had printed: {run.printed}"
            if self.client.stdin_channel.msg_ready():
                run.questions.append(self.client.get_stdin_msg()["content"])
                self.client.input(answers.pop(0)) if answers else self.manager.interrupt_kernel()
            if stops and stops[0](run):
                del stops[0]
                self.manager.interrupt_kernel()
        return self.client.get_iopub_msg(timeout=1)

    def value(self, expression):
        run = self.run(f"print(ascii({expression}))")
        assert run.ok, run.traceback
        return eval(run.printed)

    def complete(self, code):
        return self.client.complete(code, reply=True, timeout=PATIENCE)["content"]["matches"]


def record(run, displays, message):
    kind, content = message["msg_type"], message["content"]
    run.messages.append(message)
    if kind == "stream":
        run.printed += content["text"]
    elif kind == "error":
        run.traceback = content["traceback"]
    elif kind in ("display_data", "execute_result"):
        displays[content.get("transient", {}).get("display_id")] = len(run.outputs)
        run.outputs.append(content["data"])
        run.frames.append(content["data"])
    elif kind == "update_display_data":
        run.outputs[displays[content["transient"]["display_id"]]] = content["data"]
        run.frames.append(content["data"])


def _wait_until_ready(manager, client):
    """Ask until an answer is also heard on IOPub. jupyter_client's own wait adds a fifth of a second."""
    while not client.iopub_channel.socket.poll(10):
        client.kernel_info()
        while not client.shell_channel.socket.poll(100):
            assert manager.is_alive(), "The kernel did not start."
        client.get_shell_msg()


@contextmanager
def started_kernel(env=None, cwd=None):
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        tempfile.TemporaryDirectory() as sockets,
    ):
        manager = KernelManager()
        if sys.platform == "linux":  # A port that was chosen for a kernel can be taken before it starts.
            manager.transport, manager.ip = "ipc", f"{sockets}/kernel"
        manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        manager.start_kernel(env={**os.environ, "IPYTHONDIR": folder, **(env or {})}, cwd=cwd or folder)
        client = manager.client()
        client.context.setsockopt(zmq.RECONNECT_IVL, 10)
        client.start_channels(hb=False)
        try:
            _wait_until_ready(manager, client)
            yield Kernel(manager, client)
        finally:
            client.stop_channels()
            if sys.platform == "win32":  # Elsewhere the kernel's whole process group is killed.
                _kill_children(manager.provisioner.pid)
            manager.shutdown_kernel(now=True)


def _kill_children(pid):
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
