"""Qt Console, Spyder and jupyter_console print the first frame of each output, and ignore its updates."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.support.server import stream

ANSWER = "\n\n".join(f"第{number}段。" + "word " * 40 + "end." for number in range(8))
QT_CONSOLE = """
import sys
from qtconsole.manager import QtKernelManager
from qtconsole.rich_jupyter_widget import RichJupyterWidget
from qtpy import QtCore, QtWidgets

app, manager = QtWidgets.QApplication([]), QtKernelManager()
manager.start_kernel()
try:
    console = RichJupyterWidget()
    client = manager.client()
    client.start_channels()
    console.kernel_manager, console.kernel_client = manager, client
    cells = [*sys.argv[1:], "print('fini' + 'shed')"]

    def go_on():
        if "finished" in console._control.toPlainText():
            app.quit()
        elif cells and not console._executing and "In [" in console._control.toPlainText():
            console.execute(cells.pop(0))

    timer = QtCore.QTimer(interval=50, timeout=go_on)
    timer.start()
    app.exec()
    sys.stdout.buffer.write(console._control.toPlainText().encode())
    console.kernel_client.stop_channels()
finally:
    manager.shutdown_kernel(now=True)
"""


def assert_shown_once_and_in_order(shown):
    parts = ["先想一想。", *ANSWER.split("\n\n"), "reasoning)"]
    assert [shown.count(part) for part in parts] == [1] * len(parts), shown
    assert sorted(parts, key=shown.index) == parts


@pytest.mark.parametrize("flags", ["", "--format text", "--agent"])
def test_first_frames_tell_the_whole_reply_and_leave_no_trace_in_a_notebook(kernel, server, flags):
    server.queue(stream(ANSWER, "先想一想。"))
    run = kernel.run(f"%deepseek {flags} hello")
    firsts = [each["content"]["data"] for each in run.messages if each["msg_type"] == "display_data"]
    assert_shown_once_and_in_order("\n".join(frame["text/plain"] for frame in firsts))
    assert_shown_once_and_in_order(run.shown())


@pytest.mark.skipif(
    not (find_spec("qtconsole") and find_spec("PySide6")), reason="needs qtconsole and PySide6"
)
def test_qt_console_shows_the_whole_reply(server, tmp_path):
    server.queue(stream(ANSWER, "先想一想。"))
    cells = ["%load_ext dsh_notebook", "%deepseek hello"]
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "IPYTHONDIR": str(tmp_path)}
    shown = subprocess.check_output([sys.executable, "-c", QT_CONSOLE, *cells], env=environment, timeout=200)
    assert_shown_once_and_in_order(shown.decode())
