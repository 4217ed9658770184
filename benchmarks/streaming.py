"""The main job beside chatlas and bare httpx, in real kernels: `python -m benchmarks.streaming`.

Times are the kernel's CPU, with nothing subtracted. The store is on.
"""

import compileall
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager

from benchmarks.replies import ANSWERS, events, reply, tokens
from dsh_notebook.demo.wire import Response
from tests.support.jupyterlab import jupyterlab
from tests.support.kernel import started_kernel
from tests.support.server import KEY, loopback, paced

BARE_CALL = """
with client.stream("POST", os.environ["DEEPSEEK_BASE_URL"], json={"messages": []}) as response:
    for line in response.iter_lines():
        if line.startswith("data: {"):
            json.loads(line[6:])
"""
CONTENDERS = {
    "ours": ("%load_ext dsh_notebook", "%deepseek --fresh Compare the groups"),
    "chatlas": (
        "import os, chatlas\n"
        "chat = chatlas.ChatDeepSeek(model='deepseek-flash', base_url=os.environ['DEEPSEEK_BASE_URL'])",
        "chat.set_turns([]); chat.chat('Compare the groups');",
    ),
    "httpx": ("import os, json, httpx\nclient = httpx.Client()", BARE_CALL),
}
PEAK_MEGABYTES = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024"  # Linux only


@contextmanager
def kernel_for(server):
    with (
        tempfile.TemporaryDirectory() as home,
        started_kernel(environment(server) | {"DSH_NOTEBOOK_HOME": home}) as k,
    ):
        k.run("import time")
        yield k


def environment(server):
    return {"DEEPSEEK_BASE_URL": server.url, "DEEPSEEK_API_KEY": KEY}


def measure(kernel, code, repeats=1):
    """Milliseconds of CPU and kilobytes of IOPub, for each run of a cell."""
    start = kernel.value("time.process_time()")
    runs = [kernel.run(code, cell="measured") for _ in range(repeats)]
    spent = (kernel.value("time.process_time()") - start) * 1000 / repeats
    assert all(run.ok for run in runs), runs[0].traceback
    wire = ([each["header"], each["parent_header"], each["content"]] for each in runs[-1].messages)
    return spent, sum(
        len(json.dumps(parts, default=str, ensure_ascii=False).encode()) for parts in wire
    ) / 1000


def row(name, results, unit="ms"):
    ours = results["ours"]
    peers = "".join(
        f"  {who} {value:,.1f} (ours is {ours / value:.3f}x)" for who, value in list(results.items())[1:]
    )
    print(f"{name:40} {unit}: ours {ours:,.1f}{peers}", flush=True)


def first_and_warm(server):
    rows = defaultdict(lambda: defaultdict(list))
    for _ in range(7):
        for who, (setup, call) in CONTENDERS.items():
            with kernel_for(server) as kernel:
                server.default = Response(reply(60))
                rows["load and first reply"][who].append(measure(kernel, f"{setup}\n{call}")[0])
                for length in (20, 60):
                    server.default = Response(reply(length))
                    rows[f"warm cell, {length} tokens"][who].append(measure(kernel, call, repeats=20)[0])
    for name, results in rows.items():
        row(name, {who: statistics.median(values) for who, values in results.items()})


def long_replies(server):
    works = {
        "2,000 tokens at 100 a second": (reply(2000), 100, 1),
        "20,000 tokens at once": (reply(20_000), None, 5),
    }
    for name, (stream, pace, repeats) in works.items():
        results = {}
        for who, (setup, call) in CONTENDERS.items():
            with kernel_for(server) as kernel:
                server.queue(Response(reply(60)))
                kernel.run(f"{setup}\n{call}")
                server.default = lambda request, s=stream, p=pace: Response(paced(s, p) if p else s)
                runs = [measure(kernel, call) for _ in range(1 if who == "chatlas" else repeats)]
                results[who] = sorted(runs)[len(runs) // 2]
        row(name, {who: cpu for who, (cpu, _) in results.items()})
        row(name, {who: results[who][1] for who in ("ours", "chatlas")}, "kB")


def growth(server):
    setup, call = CONTENDERS["ours"]
    for shape, number in itertools.product(("markdown", "one paragraph", "one fence"), (50_000, 200_000)):
        with kernel_for(server) as kernel:
            server.queue(Response(reply(60)), Response(paced(reply(number, shape), 10_000)))
            kernel.run(f"{setup}\n{call}")
            before = kernel.value(PEAK_MEGABYTES)
            cpu, sent = (1000 * total / number for total in measure(kernel, call))
            memory = kernel.value(PEAK_MEGABYTES) - before
        print(
            f"{number:7,} tokens, {shape:14} a token: {cpu:.0f} µs, {sent:.0f} bytes; peak +{memory:.0f} MB"
        )


def browser(server):
    answer, ended = tokens(ANSWERS["formulas"], 2000), []

    def play():
        yield from paced(events([], [*answer, "\n\nTHE-END"]), 100)
        ended.append(time.time())

    with jupyterlab(environment(server)) as lab:
        notebook = lab.open(CONTENDERS["ours"], height=8000)
        notebook.run(0)
        server.queue(Response(play()))
        notebook.start(1)
        seen = "document.querySelector('.jp-Notebook').innerText.includes('THE-END') && Date.now() / 1000"
        seen_at = notebook.page.wait_for_function(seen, polling=25).json_value()
        notebook.wait()
        time.sleep(1)
        formulas = notebook.output(1).locator("mjx-container").count()
    print(f"{formulas} formulas in JupyterLab: last token {seen_at - ended[0]:.2f} s after the server's end")


if __name__ == "__main__":
    compileall.compile_dir("dsh_notebook", quiet=1)  # As pip does on installing, and has done for the peers.
    parts = {part.__name__: part for part in (first_and_warm, long_replies, growth, browser)}
    with loopback() as server:
        server.validates = False
        for name in sys.argv[1:] or parts:
            parts[name](server)
