"""Frames of ten million rows, a huge image, and what recording costs: `python -m benchmarks.attachments`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil

from dsh_notebook.attach.sources import attach_value
from dsh_notebook.text.redact import Redactor
from tests.attach.test_images import white_png
from tests.support.kernel import started_kernel

ROWS = 10_000_000
CELLS = {
    "an assignment": ("x = 1", 200),
    "100,000 prints": ("for n in range(100_000): print(n)", 7),
    "300 displays": ("for n in range(300): display(n)", 15),
    "a frame": ("frame", 40),
    "a figure": ("plt.plot([1, 2]); plt.show()", 15),
}
SETUP = "import matplotlib.pyplot as plt, pandas as pd; frame = pd.DataFrame({'a': range(99)})"


def polars_frames():
    rng = np.random.default_rng(0)
    numbers = {f"x{n}": pl.Series(rng.random(ROWS)) for n in range(8)}
    city = pl.Series(["北京", "上海", "广州", None]).gather(rng.integers(4, size=ROWS))
    ids = "order-" + pl.Series(rng.permutation(ROWS)).cast(pl.String)
    day = pl.Series(rng.integers(10**15, size=ROWS)).cast(pl.Datetime)
    kind = city.cast(pl.Categorical)
    yield "8 columns of numbers", pl.DataFrame(numbers)
    for name, column in {
        "repeated strings": city,
        "distinct strings": ids,
        "categories": kind,
        "dates": day,
    }.items():
        yield f"4 columns of {name}", pl.DataFrame(dict.fromkeys("abcd", column))
    mixed = dict(list(numbers.items())[:4]) | {"city": city, "id": ids, "kind": kind, "day": day}
    yield "4 of numbers and one of each other kind", pl.DataFrame(mixed)


def frames():
    """CPU time adds up Polars' threads, so on a quiet machine the wait is no longer than this."""
    for name, frame in polars_frames():
        forms = {"Polars": frame, "pandas": frame.to_pandas()}
        if any(dtype == pl.String for dtype in frame.dtypes):  # As pandas 2 holds strings.
            objects = {
                each.name: pd.Series(each.to_numpy(), dtype=object)
                for each in frame.select(pl.col(pl.String))
            }
            forms["pandas with objects"] = forms["pandas"].assign(**objects)
        for form, value in forms.items():
            times = []
            for _ in range(3):
                start = time.process_time()
                attach_value("df", value, Redactor())
                times.append(time.process_time() - start)
            print(f"10 million rows, {name}, {form}: {statistics.median(times):.2f} s of CPU")


def secrets():
    """A variable holds ten million passwords, and a row from their middle is printed."""
    users = pl.DataFrame({"password": "pw-" + pl.int_range(ROWS, eager=True).cast(pl.String)})
    forms = {
        "Polars": users,
        "pandas": users.to_pandas(),
        "pandas with objects": users.to_pandas().astype(object),
    }
    for form, frame in forms.items():
        globals()["users"] = frame
        for what, value in {"the frame": frame, "a printed row": "password\n5000000  pw-5000000"}.items():
            start = time.process_time()
            assert "pw-" not in attach_value("df", value, Redactor()).text
            print(f"10 million passwords, {form}, {what}: {time.process_time() - start:.2f} s of CPU")
    del globals()["users"]


def huge_image():
    script = """import sys
from dsh_notebook.attach.sources import attach_file, Redactor
attach_file(sys.argv[1], Redactor())
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "huge.png"
        path.write_bytes(white_png(12_000))
        peak = int(subprocess.check_output([sys.executable, "-c", script, path]))
    print(f"a PNG of 12,000 pixels a side: the process peaks at {peak / 1000:.0f} MB")


def recording():
    """Two kernels take turns, so that both meet the same noise."""
    with started_kernel() as plain, started_kernel() as loaded:
        assert loaded.run("%load_ext dsh_notebook").ok and loaded.run(SETUP).ok and plain.run(SETUP).ok
        for name, (code, repeats) in CELLS.items():
            spent = {plain: 0.0, loaded: 0.0}
            for repeat in range(repeats + 1):
                for kernel in spent:
                    process = psutil.Process(kernel.manager.provisioner.pid)
                    start = sum(process.cpu_times()[:2])
                    assert kernel.run(code, cell=f"{name} {repeat}").ok
                    if repeat:  # The first run imports things.
                        spent[kernel] += (sum(process.cpu_times()[:2]) - start) / repeats
            without, with_us = spent.values()
            print(f"{name}: {with_us * 1000:.1f} ms of kernel CPU, {with_us / without:.2f}x that without us")


if __name__ == "__main__":
    for part in (frames, secrets, huge_image, recording):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
