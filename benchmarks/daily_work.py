"""Batches and the store: `python -m benchmarks.daily_work`."""

import multiprocessing
import sqlite3
import statistics
import tempfile
import time
import timeit
from contextlib import closing
from pathlib import Path

import dsh_notebook as dsh
from benchmarks.replies import reply
from dsh_notebook.chat.request import content_key
from dsh_notebook.demo.wire import Response, serve
from tests.support.server import KEY

PROMPTS, WORKERS, SECONDS = 2000, 64, 0.5


def slow_server(address):
    """In a process of its own, so that it does not share the client's interpreter lock."""
    body = b"".join(reply(60))
    with serve(lambda request: time.sleep(SECONDS) or Response([body])) as url:
        address.put(url)
        time.sleep(600)


def batch(client):
    prompts = [f"Classify review number {number}" for number in range(PROMPTS)]
    ideal = PROMPTS * SECONDS / WORKERS
    for name in ("sent", "replayed"):
        start = time.perf_counter()
        replies = client.ask_many(prompts, workers=WORKERS, progress=False)
        took = time.perf_counter() - start
        assert {each.status for each in replies} == {"complete"}
        print(
            f"{PROMPTS:,} prompts {name}: {took:.1f} s, {ideal / took:.0%} of the ideal throughput of sending"
        )


def look_ups(client):
    store, times = client.session().store, {}
    with closing(sqlite3.connect(store.path)) as database:
        [(key, stored)] = database.execute("SELECT key, reply FROM replies LIMIT 1")
        for size in (PROMPTS, 100_000):
            with database:
                rows = ((content_key(number), stored) for number in range(size - PROMPTS))
                database.executemany("INSERT INTO replies VALUES (?, ?)", rows)
            times[size] = statistics.median(timeit.repeat(lambda: store.find(key), number=1, repeat=2000))
    small, large = times.values()
    print(
        f"a look-up among 100,000 replies: {large * 1e6:.0f} µs, {large / small:.2f}x that among {PROMPTS:,}"
    )


if __name__ == "__main__":
    address = multiprocessing.Queue()
    multiprocessing.Process(target=slow_server, args=[address], daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        client = dsh.DeepSeek(base_url=address.get(), api_key=KEY, store=Path(folder) / "store.sqlite")
        for part in (batch, look_ups):
            part(client)
