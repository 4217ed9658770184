"""Our proxy beside a direct connection and LiteLLM's proxy: `python -m benchmarks.proxy [LITELLM_COMMAND]`.

LiteLLM's proxy needs `pip install "litellm[proxy]"`, best in an environment of its own. Each server is one
process on loopback with its default settings, so ours routes, steers and writes the call log.
"""

import asyncio
import json
import multiprocessing
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

from dsh_notebook.demo.wire import DONE, chunk, usage

KEY = "sk-benchmark-0123456789abcdef"
SIZES = {"50 kB": (50_000, 60), "4 MB": (4_000_000, 20)}  # Bytes, and requests to each contender.
STREAMS = 200
# Without these, LiteLLM fetches its tables from the internet as it starts.
LOCAL_TABLES = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)


def request(size, tokens=1, per_second=0):
    """An agent's step of about `size` bytes. The upstream reads the reply to give from the first message."""
    todos = {"todos": [{"content": "Fix the race condition in the scheduler", "status": "in_progress"}]}
    source = 'def schedule(job):\n    queue.put(job, "ready")  # 放入队列\n' * 32
    messages = [
        {"role": "system", "content": f"REPLY {tokens} {per_second} TOKENS. You are a coding agent."},
        {"role": "user", "content": "Read the scheduler, then find out why jobs run twice."},
        *step(0, "todo_write", todos, "Updated."),
    ]
    step_size = len(json.dumps(step(1, "read", {"path": "jobs.py"}, source), ensure_ascii=False).encode())
    for number in range(1, size // step_size + 1):
        messages += step(number, "read", {"path": "jobs.py"}, source)
    body = {"model": "deepseek-flash", "messages": messages, "stream": True, "thinking": {"type": "enabled"}}
    return json.dumps(body | {"stream_options": {"include_usage": True}}, ensure_ascii=False).encode()


def step(number, tool, arguments, result):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    calls = [{"id": f"call_{number}", "type": "function", "function": function}]
    return [
        {"role": "assistant", "content": "", "reasoning_content": "好的，我先看看。", "tool_calls": calls},
        {"role": "tool", "tool_call_id": f"call_{number}", "content": result},
    ]


def run_upstream(listener):
    # LiteLLM ends a stream that keeps repeating one token.
    words = [chunk({"content": f"word{number}"}, model="deepseek-flash") for number in range(10)]

    async def answer(incoming):
        data = await incoming.read()
        tokens, per_second = map(int, data[data.index(b"REPLY ") :][:40].split()[1:3])
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(incoming)
        for number in range(tokens):
            await response.write(words[number % 10])
            await asyncio.sleep(1 / per_second if per_second else 0)
        await response.write(chunk({"content": ""}, "stop", usage=usage(len(data) // 4, 0, tokens)) + DONE)
        return response

    app = web.Application(client_max_size=2**26)
    app.router.add_post("/{path:.*}", answer)
    web.run_app(app, sock=listener, backlog=1024, print=None)


@contextmanager
def upstream():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.Process(target=run_upstream, args=[listener])
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.terminate()
            process.join()


@contextmanager
def started(command, environment):
    """A proxy on a free port: its URL and its process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            [*command, "--port", str(port)], env=os.environ | environment, stdout=output, stderr=output
        ) as process,
    ):
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    output.seek(0)
                    sys.exit(f"{command[0]} did not start:\n{output.read().decode()[-2000:]}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
        finally:
            process.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def ours(upstream_url, folder):
    command = [sys.executable, "-m", "dsh_notebook.serve", "--upstream", upstream_url]
    return started(command, {"DSH_NOTEBOOK_HOME": folder})


def litellm(program, upstream_url, folder):
    model = {"model": "deepseek/deepseek-flash", "api_base": upstream_url, "api_key": KEY}
    config = Path(folder) / "litellm.yaml"
    config.write_text(json.dumps({"model_list": [{"model_name": "deepseek-flash", "litellm_params": model}]}))
    environment = {f"LITELLM_LOCAL_{table}": "True" for table in LOCAL_TABLES} | {"LITELLM_MASTER_KEY": KEY}
    return started([program, "--config", str(config), "--host", "127.0.0.1"], environment)


async def fetch(client, url, data, tokens):
    """Seconds to the first byte of the reply, which must then arrive whole."""
    start = time.perf_counter()
    async with client.post(f"{url}/chat/completions", data=aiohttp.BytesPayload(data)) as response:
        first = await response.content.readany()
        seconds = time.perf_counter() - start
        reply = first + await response.content.read()
    assert response.status == 200 and reply.count(b'"word') == tokens, reply[:500]
    return seconds


async def first_byte(client, urls):
    print("Median time to the first byte, in ms")
    for label, (size, repeats) in SIZES.items():
        data = request(size)
        times = {name: [] for name in urls}
        for _ in range(repeats + 3):
            for name, url in urls.items():
                times[name].append(await fetch(client, url, data, 1) * 1000)
                await asyncio.sleep(0.05 + size / 2e7)  # A proxy's bookkeeping must not slow the next one.
        direct, mine, theirs = (statistics.median(each[3:]) for each in times.values())
        print(
            f"  {label}: direct {direct:.1f}, ours +{mine - direct:.1f}, LiteLLM +{theirs - direct:.1f}; "
            f"ratio {(mine - direct) / (theirs - direct):.2f} (at most 0.5)"
        )


async def cpu_for_a_token(client, proxies, streams=10, tokens=500):
    """The tokens are paced as a model's are, so that a proxy cannot take many in one read."""
    data = request(0, tokens, per_second=50)
    spent = []
    for url, process in proxies.values():
        before = sum(process.cpu_times()[:2])
        await asyncio.gather(*(fetch(client, url, data, tokens) for _ in range(streams)))
        spent.append((sum(process.cpu_times()[:2]) - before) * 1e6 / (streams * tokens))
    mine, theirs = spent
    print(f"CPU for a streamed token: ours {mine:.0f} µs, LiteLLM {theirs:.0f} µs; ", end="")
    print(f"ratio {mine / theirs:.2f} (at most 0.5)")


async def many_streams(client, url, process, tokens, per_second):
    """The seconds that the streams take, and the proxy's peak megabytes."""
    data = request(50_000, tokens, per_second)
    start, peak = time.perf_counter(), 0
    streams = asyncio.gather(*(fetch(client, url, data, tokens) for _ in range(STREAMS)))
    while not streams.done():
        peak = max(peak, process.memory_info().rss if process else 0)
        await asyncio.sleep(0.05)
    await streams
    return time.perf_counter() - start, peak / 1e6


async def memory(client, direct_url, proxies):
    print(f"{STREAMS} streams at once, each a 50 kB request and 50 tokens at 10 a second")
    seconds, _ = await many_streams(client, direct_url, None, 50, 10)
    print(f"  direct: {seconds:.1f} s")
    for name, (url, process) in proxies.items():
        idle = process.memory_info().rss / 1e6
        rounds = [await many_streams(client, url, process, 50, 10) for _ in range(3)]
        peaks = ", ".join(f"{peak:.0f}" for _, peak in rounds)
        print(f"  {name}: {rounds[-1][0]:.1f} s; {idle:.0f} MB before, and {peaks} MB in three rounds")
    _, peak = await many_streams(client, *proxies["ours"], 2500, 0)
    print(f"  ours, with replies 50 times as long: {peak:.0f} MB")


async def measure(direct_url, proxies):
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
    async with aiohttp.ClientSession(headers=headers, connector=connector) as client:
        for url, _ in proxies.values():
            await fetch(client, url, request(0), 1)
        await cpu_for_a_token(client, proxies)
        # Before the 4 MB requests, whose freed memory would hide any growth.
        await memory(client, direct_url, proxies)
        await first_byte(client, {"direct": direct_url} | {name: url for name, (url, _) in proxies.items()})


def main():
    program = shutil.which(sys.argv[1] if len(sys.argv) > 1 else "litellm")
    if not program:
        sys.exit(__doc__)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(upstream())
        proxies = {
            "ours": stack.enter_context(ours(url, folder)),
            "LiteLLM": stack.enter_context(litellm(program, url, folder)),
        }
        asyncio.run(measure(url, proxies))


if __name__ == "__main__":
    main()
