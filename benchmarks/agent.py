"""How the agent's CPU grows with the length of a run, in a real kernel: `python -m benchmarks.agent`.

Each step streams some reasoning, then runs one line of code that prints, and every fifth step moves the
checklist on. The store is on. Times are the kernel's CPU, the median of three runs.
"""

import statistics

from benchmarks.replies import REASONING, tokens
from benchmarks.streaming import kernel_for, measure
from tests.support.server import loopback, stream

LENGTHS = (20, 200)


def step(number):
    calls = [("run_python", {"code": f"total = sum(range({number}))\nprint('total', total)"})]
    if number % 5 == 0:
        item = number // 5 % 6
        statuses = ["completed"] * item + ["in_progress"] + ["pending"] * (5 - item)
        todos = [{"content": f"Check part {n} of the table", "status": s} for n, s in enumerate(statuses)]
        calls.append(("todo_write", {"todos": todos}))
    return stream("", "".join(tokens(REASONING, 100)), calls=calls, size=2)


def main():
    results = {length: [] for length in LENGTHS}
    with loopback() as server, kernel_for(server) as kernel:
        server.validates = False
        kernel.run("%load_ext dsh_notebook\n%config DeepSeek.max_steps = 1000")
        for length in [5, *LENGTHS * 3]:  # The first run pays for the imports.
            server.queue(*map(step, range(length - 1)), stream("Done."))
            measured = measure(kernel, "%deepseek --agent --yes --fresh -o reply Check the table")
            assert kernel.value("len(reply.steps)") == length
            results.get(length, []).append(measured)
    cpu = {length: statistics.median(spent for spent, _ in runs) for length, runs in results.items()}
    for length, runs in results.items():
        print(
            f"{length:>3} steps: {cpu[length]:,.0f} ms, {cpu[length] / length:.1f} ms a step, "
            f"{runs[0][1]:,.0f} kB sent to the front end"
        )
    short, long = LENGTHS
    print(f"{long} steps take {cpu[long] / cpu[short]:.1f} times the CPU of {short}")


if __name__ == "__main__":
    main()
