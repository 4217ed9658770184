"""The tuner beside the usual recipe, in real kernels: `python -m benchmarks.tuner`.

A frame is timed as a browser meets it, from sending a slider's new value to the kernel falling idle.
The recipe is `ipywidgets.interact`, re-scoring in a loop, and a new pyplot figure of the same two charts.
"""

import math
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil

from tests.support.kernel import PATIENCE, started_kernel

FRAMES = 40
SETUP = """
import gc, threading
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
    gc.collect() * 0 + threading.active_count(),
    sum(type(each).__name__ == "Figure" for each in gc.get_objects()),
    len(get_ipython().kernel.comm_manager.comms),
)"""


def run(kernel, source):
    done = kernel.run(source, cell="the same cell")
    if not done.ok:
        raise RuntimeError("\n".join(done.traceback))
    return done


@contextmanager
def kernel_with(size):
    with started_kernel() as kernel:
        run(kernel, SETUP.format(size=size))
        yield kernel


def slide(kernel, comm, value):
    """Seconds until the new picture has been sent."""
    data = {"method": "update", "state": {"value": value}, "buffer_paths": []}
    request = kernel.client.session.msg("comm_msg", {"comm_id": comm, "data": data})
    start, drawn = time.perf_counter(), False
    kernel.client.shell_channel.send(request)
    while True:
        message = kernel.client.get_iopub_msg(timeout=PATIENCE)
        if message["parent_header"].get("msg_id") == request["msg_id"]:
            drawn |= bool(message["buffers"]) or message["msg_type"] == "display_data"
            if message["content"].get("execution_state") == "idle":
                break
    if not drawn:
        raise RuntimeError("The slider drew no picture.")
    return time.perf_counter() - start


def open_large(kernel):
    process = psutil.Process(kernel.manager.provisioner.pid)
    start, peak = time.perf_counter(), 0
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(run, kernel, TUNER)
        while not opening.done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    progress = "Reading tasks" in opening.result().printed
    print(f"Opening 100,000 tasks: {time.perf_counter() - start:.1f} s, progress shown: {progress}")
    print(f"  the whole kernel at its peak: {peak / 1e6:.0f} MB; limit 300")


def compare_frames(kernels, name, middle):
    comms = [kernel.value(f"sliders[{name!r}].model_id") for kernel in kernels]
    # Interleaved, so that a busy machine slows all three alike.
    values = [round(middle + 0.01 * (frame - FRAMES / 2) + 0.005, 3) for frame in range(FRAMES)]
    frames = [
        [slide(kernel, comm, value) for kernel, comm in zip(kernels, comms, strict=True)] for value in values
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
            run(kernel, TUNER)
        counts.append(kernel.value(CENSUS))
    print(f"Threads, figures and comms after 1 run of a tuner's cell: {counts[0]}; after 100: {counts[1]}")


def main():
    with kernel_with(1000) as recipe, kernel_with(1000) as small, kernel_with(100_000) as large:
        run(recipe, RECIPE)
        run(small, TUNER)
        open_large(large)
        compare_frames([recipe, small, large], "low_threshold", 0.3)
        compare_frames([recipe, small, large], "wording_weight", 0.4)
    with kernel_with(300) as kernel:
        count_leaks(kernel)


if __name__ == "__main__":
    main()
