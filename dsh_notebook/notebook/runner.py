"""Running the agent's code like a cell, except that it can always be stopped and cannot end the kernel.

The history, the cell counter and the cell's events are left alone.
"""

import ast
import asyncio
import inspect
import os
import subprocess
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from functools import cache, partial
from types import CodeType
from typing import Any

from IPython.core.page import display_page
from IPython.display import display

from ..agent.tools import Outcome
from ..attach.images import is_instance
from ..text.language import current_language, speaking
from .cell_log import traceback_text
from .recording import Capture, replaced
from .stopping import PassStopOn, noticing_stop

_CANCEL_SECONDS = 2


class CodeRun:
    def __init__(self, shell: Any, report: Callable[[Outcome], None]) -> None:
        self._shell, self._report = shell, report
        self._capture = Capture(self._report_outcome)
        self._traceback = ""
        self._stopped = False
        self._finished: list[ast.stmt] = []
        self._language = current_language()

    def run(self, code: str) -> None:
        try:
            # What the code prints is sent to the model, so our own objects and errors stay in English.
            collecting = self._capture.collecting(self._shell.display_pub)
            with collecting, noticing_stop(self._stop), self._standing_in(), speaking("en"):
                try:
                    self._execute(code)
                finally:
                    if inline := sys.modules.get("matplotlib_inline.backend_inline"):
                        inline.flush_figures()
        finally:  # Only now, so that the traceback comes after all else.
            self._report_outcome(self._traceback)
        if self._stopped:
            raise KeyboardInterrupt

    def _report_outcome(self, traceback: str = "") -> None:
        finished = "\n".join(map(ast.unparse, self._finished)) if self._stopped else ""
        with speaking(self._language):
            self._report(Outcome(self._capture.outputs(), traceback, finished))

    def _stop(self, *_: Any) -> None:
        self._stopped = True
        raise KeyboardInterrupt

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
        if any(statement.co_flags & inspect.CO_COROUTINE for _, statement in statements):
            _run_to_its_end(running)
        else:  # As in a cell, code that awaits nothing finds the kernel's own event loop, or none.
            with suppress(StopIteration):
                running.send(None)

    async def _run_statements(self, statements: list[tuple[ast.stmt, CodeType]]) -> None:
        value = None
        try:
            for node, statement in statements:
                value = eval(statement, self._shell.user_global_ns, self._shell.user_ns)
                if statement.co_flags & inspect.CO_COROUTINE:
                    value = await value
                if self._stopped:  # A library caught the interrupt.
                    return
                self._finished.append(node)
            if value is not None:
                display(value)
        except KeyboardInterrupt:
            self._stopped = True
        except SystemExit as ending:
            if ending.code:
                self._fail()
            else:
                print("[exit() ended this code. The kernel and its variables remain.]")
        except BaseException:
            self._fail()

    @contextmanager
    def _standing_in(self) -> Iterator[None]:
        """Replace what would swallow Stop, end the kernel, or show something behind the agent's back."""
        shell, formatter = self._shell, self._shell.display_formatter

        def system(command: str) -> None:
            shell.user_ns["_exit_code"] = subprocess.call(
                shell.var_expand(command, depth=1),
                shell=True,
                executable=None if os.name == "nt" else os.getenv("SHELL"),
                env={"PYTHONUNBUFFERED": "1"} | os.environ,  # Or a script's output would come at its end.
            )

        with (
            replaced(shell, "system", system),
            replaced(shell, "ask_exit", sys.exit),
            replaced(type(shell.exiter), "__call__", staticmethod(sys.exit)),
            replaced(shell.hooks, "show_in_pager", display_page),
            # IPython reports a figure that cannot be drawn through showtraceback, and raises nothing.
            replaced(shell, "showtraceback", self._fail),
            replaced(formatter, "format", partial(_format_with_png, formatter.format)),
        ):
            yield


def _compile(shell: Any, code: str) -> list[tuple[ast.stmt, CodeType]]:
    """Each statement apart. Only the last can have a value, and a semicolon after it hides that."""
    source = shell.transform_cell(code)
    name = shell.compile.cache(source, raw_code=code)
    body, compiled = ast.parse(source, name).body, []
    for node in body:
        after = source.split("\n")[node.end_lineno - 1].encode()[node.end_col_offset :]
        if node is body[-1] and isinstance(node, ast.Expr) and not after.lstrip().startswith(b";"):
            tree, mode = ast.Expression(node.value), "eval"
        else:
            tree, mode = PassStopOn().visit(ast.Module([deepcopy(node)], [])), "exec"
        # The shell's compiler remembers `from __future__`.
        with shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
            compiled.append((node, shell.compile(tree, name, mode)))
    return compiled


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
