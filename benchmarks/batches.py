"""Batches and `label` beside their peers, on loopback with the store on: `python -m benchmarks.batches`.

Each contender runs in a process of its own, after one warm-up request, and the server in another.
"""

import asyncio
import json
import multiprocessing
import random
import re
import sqlite3
import statistics
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from dsh_notebook.demo.wire import DONE, Response, chunk, serve, usage

KEY, MODEL = "sk-0123456789abcdef0123456789abcdef", "deepseek-flash"
SECONDS, AT_ONCE = 0.5, 256
LENGTHS = (8, 60)  # tokens: a label, and a short answer
MOODS = ["正面", "负面"]
# Assumed tokens of reasoning for one short label.
REASONING = {"off": 0, "low": 150, "high": 300, "max": 600}


def prompts(number):
    return [f"Classify review number {each}" for each in range(number)]


def both_forms(tokens):
    """One reply, as a stream of one token an event and as a whole."""
    from benchmarks.replies import reply

    streamed = b"".join(reply(tokens))
    events = [json.loads(line[6:]) for line in streamed.split(b"\n\n") if line.startswith(b"data: {")]
    deltas = [event["choices"][0]["delta"] for event in events]
    message = {
        name: "".join(each.get(name) or "" for each in deltas) for name in ("content", "reasoning_content")
    }
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    whole = json.dumps(events[-1] | {"object": "chat.completion", "choices": [choice]}).encode()
    return Response([streamed]), Response([whole], 200, "application/json")


def run_server(address):
    """The path says how long the reply is."""
    replies = {f"/{tokens}": both_forms(tokens) for tokens in LENGTHS}

    def respond(request):
        time.sleep(SECONDS)
        if "response_format" in request.body:
            return label_reply(request.body)
        streamed, whole = replies.get(request.path.removesuffix("/chat/completions"), replies["/60"])
        return streamed if request.body.get("stream") else whole

    with serve(respond) as url:
        address.put(url)
        time.sleep(3600)


def label_reply(body):
    """Right on 95% of rows, less the handicap that the prompt gives to off; 3% of replies are invalid."""
    asked = [message["content"] for message in body["messages"] if message["role"] == "user"]
    handicap, row = map(int, re.findall(r"\d+", asked[0])[:2])
    level = body.get("reasoning_effort", "off")
    wrong = random.Random(row).random() < 0.05 + (handicap / 100 if level == "off" else 0)
    invalid = random.Random(f"{row} {level}").random() < 0.03
    answer = json.dumps({"label": "?" if invalid else MOODS[(row + wrong) % 2]})
    return Response(
        [chunk({"content": answer}), chunk({}, "stop", usage=usage(100, REASONING[level], 8)), DONE]
    )


def our_client(url, folder):
    import dsh_notebook as dsh

    return dsh.DeepSeek(base_url=url, api_key=KEY, store=Path(folder) / "store.sqlite")


def ours(url, folder, workers):
    client = our_client(url, folder)

    def ask(texts):
        replies = client.ask_many(texts, workers=workers, progress=False)
        return [reply.text for reply in replies if reply.status == "complete"]

    return ask


def chatlas(url, folder, workers):
    from chatlas import ChatDeepSeek, parallel_chat

    loop, chat = asyncio.new_event_loop(), ChatDeepSeek(model=MODEL, base_url=url, api_key=KEY)

    def ask(texts):
        options = {"max_active": workers, "rpm": 10**9} if workers else {}
        return [
            each.get_last_turn().text
            for each in loop.run_until_complete(parallel_chat(chat, texts, **options))
        ]

    return ask


def async_openai(url, folder, workers, stream=False):
    from openai import AsyncOpenAI

    async def ask(texts):
        gate = asyncio.Semaphore(workers)

        async def one(text):
            async with gate:
                messages = [{"role": "user", "content": text}]
                answer = await client.chat.completions.create(model=MODEL, messages=messages, stream=stream)
                if stream:
                    return "".join([event.choices[0].delta.content or "" async for event in answer])
                return answer.choices[0].message.content

        async with AsyncOpenAI(base_url=url, api_key=KEY) as client:
            return await asyncio.gather(*map(one, texts))

    return lambda texts: asyncio.run(ask(texts))


def async_openai_streaming(url, folder, workers):
    return async_openai(url, folder, workers, stream=True)


def bare_httpx(url, folder, workers):
    import httpx

    tls = httpx.create_ssl_context()
    idle = [httpx.Client(verify=tls, trust_env=False, timeout=None) for _ in range(workers)]

    def one(text):
        client = idle.pop()
        with client.stream("POST", url, json={"messages": [text], "stream": True}) as response:
            events = [json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {")]
        idle.append(client)
        return events

    return lambda texts: list(ThreadPoolExecutor(workers).map(one, texts))


def timed(url, folder, contender, workers, number):
    ask = contender(url, folder, workers)
    ask(["warm up"])
    wall, cpu = time.perf_counter(), time.process_time()
    assert len(list(filter(None, ask(prompts(number))))) == number
    return (time.process_time() - cpu) * 1000 / number, number / (time.perf_counter() - wall)


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024  # Linux only


def apart(function, url, *arguments):
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as process:
        return process.submit(function, url, folder, *arguments).result()


def cpu(url):
    for tokens in LENGTHS:
        print(f"Replies of {tokens} tokens, {AT_ONCE} at once:")
        _cpu(f"{url}/{tokens}")


def _cpu(url):
    runs = {each: [] for each in (ours, async_openai, async_openai_streaming, chatlas, bare_httpx)}
    for _ in range(3):
        for contender, times in runs.items():
            times.append(apart(timed, url, contender, AT_ONCE, 2000)[0])
    medians = {contender: statistics.median(times) for contender, times in runs.items()}
    for contender, each in medians.items():
        print(f"CPU a request: {contender.__name__} {each:.2f} ms, ours is {medians[ours] / each:.2f}x")


def defaults(url):
    mine, theirs = (apart(timed, url, contender, None, 2000)[1] for contender in (ours, chatlas))
    print(f"2,000 prompts, defaults: ours {mine:.0f} a second, chatlas {theirs:.0f}: {mine / theirs:.1f}x")


def _shared_attachment(url, folder):
    replies = our_client(url, folder).ask_many(
        prompts(10_000), attach="a line of text\n" * 6600, progress=False, max_cost=100
    )
    assert {reply.status for reply in replies} == {"complete"}
    return peak_megabytes()


def memory(url):
    print(f"10,000 prompts sharing a 100 kB attachment: peak {apart(_shared_attachment, url):.0f} MB")


def _label(url, folder, size, handicap, effort):
    import pandas as pd

    import dsh_notebook as dsh

    rows = pd.Series([f"评论 {row}：物流很快，包装也好，不过说明书写得不太清楚。" for row in range(size)])
    gold, start = pd.Series([MOODS[row % 2] for row in range(500)]), time.perf_counter()
    options = {
        "client": our_client(url, folder),
        "effort": effort,
        "max_cost": 100,
        "quiet": True,
        "progress": False,
    }
    table = dsh.label(rows, f"情感 {handicap}", into=MOODS, gold=gold, **options)
    assert table.label.notna().equals(table.status == "complete")
    failed = (table.status != "complete").sum()
    return table.attrs, failed, size / (time.perf_counter() - start), peak_megabytes()


def label(url):
    always_high = apart(_label, url, 5000, 0, "high")[0]["spent"]
    for handicap in (0, 15):
        attrs, failed, _, _ = apart(_label, url, 5000, handicap, "auto")
        cost = attrs["spent"] / always_high
        print(f"off {handicap} points worse: {attrs['level']}, {cost:.2f} of always-high, {failed} failed")


def label_large(url):
    _, _, speed, peak = apart(_label, url, 100_000, 0, "auto")
    print(f"100,000 rows: {speed:.0f} a second of at most {AT_ONCE / SECONDS:.0f}, peak {peak:.0f} MB")


def agreement(url):
    import numpy as np
    import pandas as pd

    import dsh_notebook as dsh

    draw = np.random.default_rng(0).choice
    kinds = {"topic": list("abcdef"), "strength": [1, 2, 3], "urgent": [True, False]}
    a, b = (pd.DataFrame({name: draw(kinds[name], 100_000) for name in kinds}) for _ in range(2))
    took = timeit.timeit(lambda: dsh.agreement(a, b), number=1, timer=time.process_time)
    print(f"agreement of 100,000 rows in three variables, with its imports: {took:.2f} s")


def store(url):
    from dsh_notebook.chat.samples import start_run

    with tempfile.TemporaryDirectory() as folder:
        client = our_client(url, folder)
        client.ask_many(prompts(2000), progress=False)
        start_run()
        took = timeit.timeit(lambda: client.ask_many(prompts(2000), progress=False), number=1)
        kept, times = client.session().store, []
        with closing(sqlite3.connect(kept.path)) as database:
            [(key, *stored)] = database.execute("SELECT * FROM replies LIMIT 1")
            for more in (0, 98_000):
                with database:
                    rows = ((random.randbytes(32).hex(), *stored) for _ in range(more))
                    database.executemany("INSERT INTO replies VALUES (?, ?, ?)", rows)
                times.append(statistics.median(timeit.repeat(lambda: kept.find(key), number=1, repeat=2000)))
    print(f"2,000 replayed: {took:.1f} s; a look-up among 100,000: {times[1] / times[0]:.2f}x as long")


if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    parts = {part.__name__: part for part in (cpu, defaults, memory, store, label, label_large, agreement)}
    address = multiprocessing.Queue()
    multiprocessing.Process(target=run_server, args=[address], daemon=True).start()
    server = address.get()
    for name in sys.argv[1:] or parts:
        parts[name](server)
