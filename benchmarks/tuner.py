"""The tuner beside the usual recipe, in real kernels: `python benchmarks/tuner.py`.

A frame is timed as a browser meets it, from sending a slider's new value to the kernel falling idle.
The recipe is `ipywidgets.interact`, re-scoring in a loop, and a new pyplot figure of the same two charts.
"""

import ast
import math
import os
import statistics
import tempfile
import time
from contextlib import contextmanager

import psutil
from jupyter_client.manager import start_new_kernel

FRAMES = 40
SETUP = """
from itertools import cycle
import dsh_notebook as dsh
samples = dsh.load_tasks()
tasks = dsh.load_tasks((f"{{t.text}} #{{n}}", t.label) for n, t in zip(range({size}), cycle(samples)))
"""
TUNER = """
tuner = dsh.tune(tasks)
display(tuner)
sliders = tuner.sliders
"""
RECIPE = """
import ipywidgets, matplotlib.pyplot as plt, numpy as np
LEVELS = ["low", "high", "max"]

@ipywidgets.interact(low_threshold=(0.0, 0.6, 0.01), wording_weight=(0.0, 1.0, 0.01))
def redraw(low_threshold=0.3, wording_weight=0.3):
    router = dsh.Router(low_threshold=low_threshold, wording_weight=wording_weight)
    scores, confusion = {level: [] for level in LEVELS}, np.zeros((3, 3), int)
    for task in tasks:
        decision = router.route(task.text)
        scores[task.label].append(decision.score)
        confusion[LEVELS.index(task.label), LEVELS.index(decision.level)] += 1
    _, (left, right) = plt.subplots(1, 2, figsize=(7.2, 2.75), width_ratios=(2, 1))
    left.hist(list(scores.values()), bins=50, range=(0, 1), stacked=True, label=LEVELS)
    left.axvline(router.low_threshold), left.axvline(router.high_threshold), left.legend()
    right.imshow(confusion), right.set_xticks(range(3), LEVELS), right.set_yticks(range(3), LEVELS)
    for (row, column), number in np.ndenumerate(confusion):
        right.text(column, row, number)
    plt.show()

sliders = {slider.description: slider for slider in redraw.widget.children[:2]}
"""
CENSUS = """(
    __import__("gc").collect() * 0 + __import__("threading").active_count(),
    sum(type(each).__name__ == "Figure" for each in __import__("gc").get_objects()),
    len(get_ipython().kernel.comm_manager.comms),
)"""


class Kernel:
    def __init__(self, manager, client):
        self.client = client
        self.process = psutil.Process(manager.provisioner.pid)

    def until_idle(self, request):
        """The messages that a request causes."""
        while True:
            message = self.client.get_iopub_msg(timeout=300)
            if message["parent_header"].get("msg_id") == request:
                if message["msg_type"] == "error":
                    raise RuntimeError(message["content"]["evalue"])
                if message["content"].get("execution_state") == "idle":
                    return
                yield message

    def run(self, source, **metadata):
        request = self.client.session.msg(
            "execute_request", {"code": source, "silent": False}, metadata=metadata
        )
        self.client.shell_channel.send(request)
        return self.until_idle(request["header"]["msg_id"])

    def value(self, expression):
        [result] = [message for message in self.run(expression) if message["msg_type"] == "execute_result"]
        return ast.literal_eval(result["content"]["data"]["text/plain"])

    def slide(self, comm, value):
        """Seconds until the new picture has been sent."""
        data = {"method": "update", "state": {"value": value}, "buffer_paths": []}
        request = self.client.session.msg("comm_msg", {"comm_id": comm, "data": data})
        start = time.perf_counter()
        self.client.shell_channel.send(request)
        messages = list(self.until_idle(request["header"]["msg_id"]))
        seconds = time.perf_counter() - start
        if not any(each["buffers"] or "image/png" in each["content"].get("data", {}) for each in messages):
            raise RuntimeError("The slider drew no picture.")
        return seconds


@contextmanager
def kernel_with(size):
    with tempfile.TemporaryDirectory() as home:
        manager, client = start_new_kernel(env=os.environ | {"IPYTHONDIR": home, "DSH_NOTEBOOK_HOME": home})
        try:
            kernel = Kernel(manager, client)
            list(kernel.run(SETUP.format(size=size)))
            yield kernel
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def open_large(kernel):
    start, peak, progress = time.perf_counter(), 0, False
    for message in kernel.run(TUNER):
        peak = max(peak, kernel.process.memory_info().rss)
        progress |= "Reading tasks" in message["content"].get("text", "")
    print(f"Opening 100,000 tasks: {time.perf_counter() - start:.1f} s, progress shown: {progress}")
    return peak


def compare_frames(kernels, name, middle):
    comms = [kernel.value(f"sliders[{name!r}].model_id") for kernel in kernels]
    # Interleaved, so that a busy machine slows all three alike.
    values = [round(middle + 0.01 * (frame - FRAMES / 2) + 0.005, 3) for frame in range(FRAMES)]
    frames = [
        [kernel.slide(comm, value) for kernel, comm in zip(kernels, comms, strict=True)] for value in values
    ]
    columns = [sorted(1000 * seconds for seconds in column) for column in zip(*frames, strict=True)]
    recipe, small, large = map(statistics.median, columns)
    slow = [column[math.ceil(0.95 * FRAMES) - 1] for column in columns]
    print(f"{name}, median (95th percentile) of {FRAMES} frames:")
    print(f"  recipe,   1,000 tasks {recipe:6.1f} ms ({slow[0]:.0f})")
    print(f"  tuner,    1,000 tasks {small:6.1f} ms ({slow[1]:.0f})  {recipe / small:.1f}x faster; target 4x")
    print(
        f"  tuner,  100,000 tasks {large:6.1f} ms ({slow[2]:.0f})  {large / small:.2f}x its 1,000; limit 2x"
    )


def count_leaks(kernel):
    counts = []
    for runs in (1, 99):
        for _ in range(runs):
            list(kernel.run(TUNER, cellId="the same cell"))
        counts.append(kernel.value(CENSUS))
    print(f"Threads, figures and comms after 1 run of a tuner's cell: {counts[0]}; after 100: {counts[1]}")


def main():
    with kernel_with(1000) as recipe, kernel_with(1000) as small, kernel_with(100_000) as large:
        list(recipe.run(RECIPE))
        list(small.run(TUNER))
        peak = open_large(large)
        compare_frames([recipe, small, large], "low_threshold", 0.3)
        compare_frames([recipe, small, large], "wording_weight", 0.4)
        peak = max(peak, large.process.memory_info().rss)
        print(f"The whole kernel with 100,000 tasks: {peak / 1e6:.0f} MB; limit 300")
    with kernel_with(300) as kernel:
        count_leaks(kernel)


if __name__ == "__main__":
    main()
