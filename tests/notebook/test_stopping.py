import _thread
import signal
import subprocess
import sys
import threading
from functools import partial

import psutil
import pytest

from dsh_notebook.notebook.stopping import ending_commands
from tests.support.waiting import eventually


def test_stop_as_windows_sends_it_ends_the_steps_commands_and_no_earlier_one(tmp_path, request):
    # A background job starts with Stop ignored.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    script, started = tmp_path / "wait.py", tmp_path / "started"
    script.write_text("import os, sys, time; os.mkdir(sys.argv[1]); time.sleep(600)", encoding="utf-8")
    commands = []

    def press_stop():
        eventually(started.exists)
        commands.extend(set(psutil.Process().children(recursive=True)) - before)
        _thread.interrupt_main()

    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as earlier:
        before = set(psutil.Process().children(recursive=True))
        threading.Thread(target=press_stop).start()
        with pytest.raises(KeyboardInterrupt), ending_commands():
            subprocess.call(f'"{sys.executable}" "{script}" "{started}" && echo went on', shell=True)
        assert commands and earlier.poll() is None
        eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in commands))
        earlier.communicate(b"\n")
