"""Running the agent's code like a cell, except that it can always be stopped and cannot end the kernel.

The history, the cell counter and the cell's events are left alone.
"""

import ast
import asyncio
import inspect
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from types import CodeType
from typing import Any

from IPython.core.page import display_page
from IPython.display import display

from ..agent.tools import Outcome
from ..attach.images import is_instance
from ..text.language import current_language, speaking
from .capture import Capture, replaced
from .cell_log import traceback_text

_PASS_STOP_ON = "if isinstance(__import__('sys').exception(), KeyboardInterrupt): raise"
_CANCEL_SECONDS = 2


def run_code(shell: Any, code: str, report: Callable[[Outcome], None]) -> None:
    _Cell(shell, report).run(code)


class _Cell:
    def __init__(self, shell: Any, report: Callable[[Outcome], None]) -> None:
        self._shell, self._report = shell, report
        self._capture = Capture(shell, self._report_outcome)
        self._traceback = ""
        self._stopped = False
        self._language = current_language()

    def run(self, code: str) -> None:
        try:
            # What the code prints is sent to the model, so our own objects and errors stay in English.
            with self._capture.collecting(), self._noticing_stop(), self._standing_in(), speaking("en"):
                try:
                    self._execute(code)
                finally:
                    if inline := sys.modules.get("matplotlib_inline.backend_inline"):
                        inline.flush_figures()
        finally:
            self._report_outcome()
        if self._stopped:
            raise KeyboardInterrupt

    def _report_outcome(self) -> None:
        with speaking(self._language):
            self._report(Outcome(self._capture.outputs(), self._traceback))

    def _fail(self, *_: Any, **__: Any) -> None:
        if (error := sys.exception()) and not self._stopped:
            text = traceback_text(error)
            self._traceback = text if text.startswith("Traceback") else f"Error:\n{text}"

    def _execute(self, code: str) -> None:
        try:
            statements = _compile(self._shell, code)
        except Exception:
            self._fail()
            return
        running = self._run_statements(statements)
        if any(statement.co_flags & inspect.CO_COROUTINE for statement in statements):
            _run_to_its_end(running)
        else:  # As in a cell, code that awaits nothing finds the kernel's own event loop, or none.
            with suppress(StopIteration):
                running.send(None)

    async def _run_statements(self, statements: list[CodeType]) -> None:
        value = None
        try:
            for statement in statements:
                value = eval(statement, self._shell.user_global_ns, self._shell.user_ns)
                if statement.co_flags & inspect.CO_COROUTINE:
                    value = await value
                if self._stopped:  # A library caught the interrupt.
                    return
            if value is not None:
                display(value)
        except KeyboardInterrupt:
            self._stopped = True
        except SystemExit as ending:
            if ending.code:
                self._fail()
            else:
                self._capture.print("[exit() ended this code. The kernel and its variables remain.]\n")
        except BaseException:
            self._fail()

    @contextmanager
    def _noticing_stop(self) -> Iterator[None]:
        def stop(*_: Any) -> None:
            self._stopped = True
            raise KeyboardInterrupt

        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():  # Signals reach no other.
                stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, stop))
            yield

    @contextmanager
    def _standing_in(self) -> Iterator[None]:
        """Replace what would swallow Stop, end the kernel, or show something behind the agent's back."""
        shell, formatter = self._shell, self._shell.display_formatter

        def system(command: str) -> None:
            expanded = shell.var_expand(command, depth=1)
            shell.user_ns["_exit_code"] = _call(expanded, None if os.name == "nt" else os.getenv("SHELL"))

        with (
            replaced(shell, "system", system),
            replaced(os, "system", _os_system),
            replaced(shell, "ask_exit", sys.exit),
            replaced(type(shell.exiter), "__call__", staticmethod(sys.exit)),
            replaced(shell.hooks, "show_in_pager", display_page),
            # IPython reports a figure that cannot be drawn through showtraceback, and raises nothing.
            replaced(shell, "showtraceback", self._fail),
            replaced(formatter, "format", partial(_format_with_png, formatter.format)),
        ):
            yield


def _compile(shell: Any, code: str) -> list[CodeType]:
    """Each statement apart. Only the last can have a value, and a semicolon after it hides that."""
    source = shell.transform_cell(code)
    name = shell.compile.cache(source, raw_code=code)
    body = _PassStopOn().visit(ast.parse(source, name)).body
    compiled, flags = [], ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    for node in body:
        after = source.split("\n")[node.end_lineno - 1].encode()[node.end_col_offset :]
        if node is body[-1] and isinstance(node, ast.Expr) and not after.lstrip().startswith(b";"):
            tree: ast.mod = ast.Expression(node.value)
            mode = "eval"
        else:
            tree, mode = ast.Module([node], []), "exec"
        with shell.compile.extra_flags(flags):  # The shell's compiler remembers `from __future__`.
            compiled.append(shell.compile(tree, name, mode))
    return compiled


class _PassStopOn(ast.NodeTransformer):
    """A handler that catches Stop, such as a bare `except:`, runs and then lets it go on."""

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.generic_visit(node)
        caught = (
            {each.id for each in ast.walk(node.type) if isinstance(each, ast.Name)} if node.type else None
        )
        if caught is None or caught & {"BaseException", "KeyboardInterrupt"}:
            passing_on = ast.parse(_PASS_STOP_ON)
            for each in ast.walk(passing_on):
                ast.copy_location(each, node)
            node.body = [ast.copy_location(ast.Try(node.body, [], [], passing_on.body), node)]
        return node


def _call(command: str, shell_program: str | None = None) -> int:
    """Unlike `!command` and `os.system`, this raises at Stop."""
    environment = {"PYTHONUNBUFFERED": "1"} | os.environ  # Or a script's output would come all at its end.
    return subprocess.call(command, shell=True, executable=shell_program, env=environment)


def _os_system(command: str) -> int:
    code = _call(command)
    if os.name == "nt":
        return code
    return -code if code < 0 else code << 8  # A wait status, as os.system gives.


def _format_with_png(format: Callable[..., Any], value: Any, *args: Any, **options: Any) -> Any:
    """The model cannot see SVG, so a figure that is shown as SVG is drawn as a PNG too."""
    data, metadata = format(value, *args, **options)
    if (
        "image/svg+xml" in data
        and "image/png" not in data
        and is_instance(value, "matplotlib.figure", "Figure")
    ):
        from IPython.core.pylabtools import print_figure

        data["image/png"] = print_figure(value, "png", base64=True)
    return data, metadata


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for all steps, so that a connection which one step opens works in the next."""
    return asyncio.new_event_loop()


def _run_to_its_end(coroutine: Coroutine[Any, Any, None]) -> None:
    """On this thread, where Stop arrives and the user's SQLite connections belong."""
    loop = _event_loop()
    with _kernel_loop_set_aside():
        task = loop.create_task(coroutine)
        try:
            loop.run_until_complete(task)
        finally:
            if task.cancel():  # Stop came while it waited. Its `finally` blocks get time to run.
                loop.run_until_complete(asyncio.wait([task], timeout=_CANCEL_SECONDS))
            if not task.done():
                _event_loop.cache_clear()  # It must not wake up in a later step.


@contextmanager
def _kernel_loop_set_aside() -> Iterator[None]:
    """The kernel's loop is waiting for this cell, and asyncio allows a thread only one running loop."""
    with ExitStack() as stack:
        if loop := asyncio._get_running_loop():
            if task := asyncio.current_task():
                asyncio._leave_task(loop, task)
                stack.callback(asyncio._enter_task, loop, task)
            asyncio._set_running_loop(None)
            stack.callback(asyncio._set_running_loop, loop)
        yield
