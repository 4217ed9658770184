"""Detection errors, and the speed of the Chinese layer through the real client on a loopback server.

Run from the checkout, with ../shared/data beside it: python -m benchmarks.chinese
"""

import argparse
import re
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from unittest.mock import patch

import dsh_notebook as dsh
from dsh_notebook.chat import pipeline
from dsh_notebook.chat.events import Answering, Thinking, Thought
from dsh_notebook.chat.request import Question
from dsh_notebook.chinese.stream import TranslationCounts
from dsh_notebook.chinese.translation import INSTRUCTION
from dsh_notebook.demo.wire import Response
from tests.support.data import rows
from tests.support.server import KEY, chunks, loopback, paced

CHARACTERS_PER_TOKEN = 4  # of English


def client_of(server, **settings):
    return dsh.DeepSeek(base_url=server.url, api_key=KEY, store=False, **settings)


def detection():
    expected = {"zh-Hans": "keep", "zh-Hant": "convert"}
    paragraphs = rows("language/detect.jsonl")
    totals = Counter(row["lang"] for row in paragraphs)
    wrong = [
        row
        for row in paragraphs
        if dsh.reasoning_action(row["text"]) != expected.get(row["lang"], "translate")
    ]
    errors = Counter(row["lang"] for row in wrong)
    sent = sum(row["lang"] == "zh-Hans" and dsh.reasoning_action(row["text"]) == "translate" for row in wrong)
    print(
        f"Detection errors: {len(wrong)} of {len(paragraphs)}, {len(wrong) / len(paragraphs):.2%} (target 1%)"
    )
    print("  " + ", ".join(f"{lang} {errors[lang]} of {total}" for lang, total in sorted(totals.items())))
    print(f"  Simplified sent to a model: {sent / totals['zh-Hans']:.2%} (target 1%)")


def model(trace, rate, latency):
    """Reasons with `trace` or translates, at one speed. A translation has as many tokens as its source."""

    def play(events):
        time.sleep(latency)
        yield from paced(events, rate)

    def respond(request):
        system, user = (message["content"] for message in request.body["messages"])
        if system != INSTRUCTION:
            return Response(play(chunks("Done.", trace, size=CHARACTERS_PER_TOKEN)))
        translation = re.sub(r"[A-Za-z]{1,4}", "译文", user)
        count = -(-len(user) // CHARACTERS_PER_TOKEN)
        cuts = [len(translation) * number // count for number in range(count + 1)]
        tokens = [chunks(translation[a:b], size=100, finish=None) for a, b in pairwise(cuts)]
        return Response(play([b"".join(token) for token in tokens] + chunks("")))

    return respond


def timed(client, prompt):
    """The reply, and its events with the seconds at which they came."""
    events, start = [], time.perf_counter()
    reply = pipeline.ask(
        client.session(), Question(prompt), lambda event: events.append((time.perf_counter() - start, event))
    )
    return reply, events


def first(events, kind, test=lambda event: True):
    return next(seconds for seconds, event in events if isinstance(event, kind) and test(event))


def race(trace, rate, latency):
    """Seconds to the first Chinese and from the reasoning's end to the last, ours and the baseline's."""
    with loopback() as server:
        server.default = model(trace, rate, latency)
        reply, events = timed(client_of(server, translate=True), "Think.")
        if reply.translation.failed_batches:
            raise SystemExit(f"A translation failed: {reply.translation}")
        requests = len(server.requests) - 1
        ours = (
            first(events, Thinking, lambda event: "译文" in event.settled),
            max(first(events, Thought) - first(events, Answering), 0.001),
        )
        reply, events = timed(client_of(server), "Think.")
        ended = first(events, Answering)
        _, events = timed(
            client_of(server, system=INSTRUCTION, steering="off", effort="off"), reply.reasoning
        )
        whole = events[-1][0]
        return requests, ours, (ended + whole, whole), ended + first(events, Answering)


def translation(rate, latency):
    traces = [row for row in rows("language/traces.jsonl") if 6_000 <= len(row["text"]) <= 10_000]
    print(f"Translation at {rate:g} tokens/s, {latency:g} s to a first token, against the whole block")
    with ThreadPoolExecutor(len(traces)) as pool:
        results = pool.map(lambda row: race(row["text"], rate, latency), traces)
    for row, (requests, ours, baseline, streamed) in zip(traces, results, strict=True):
        print(f"  {row['id']}: {len(row['text']) // CHARACTERS_PER_TOKEN:,} tokens, {requests} requests")
        for name, mine, theirs, target in zip(
            ("first Chinese", "last wait"), ours, baseline, (10, 5), strict=True
        ):
            print(f"    {name}: {mine:.2f} s against {theirs:.1f} s, {theirs / mine:.1f}x (target {target}x)")
        print(f"    first Chinese against a baseline that streams its translation: {streamed / ours[0]:.1f}x")


class PassThrough:
    """The client with no Chinese layer: it shows the reasoning as it came."""

    busy, report = False, TranslationCounts()

    def __init__(self, translator):
        self.text = ""

    def feed(self, delta):
        self.text += delta

    def poll(self):
        return self.text, ""

    def close(self):
        pass

    cancel = close


def cpu_seconds(client):
    start = time.process_time()
    client.ask("想一想。")
    return time.process_time() - start


def unpaced(text, size):
    # One write, so that the server, which shares this process, adds next to nothing to either side.
    return Response([b"".join(chunks("好。", text, size=size))])


def overhead(rounds=31):
    texts = {
        "model output": [row for row in rows("language/traces.jsonl") if row["lang"] == "zh-Hans"] * 5,
        "documentation": [row for row in rows("language/detect.jsonl") if row["lang"] == "zh-Hans"],
    }
    print("CPU added to streaming Simplified reasoning, two characters a delta, unpaced (target 10%)")
    with loopback() as server:
        client = client_of(server)
        for name, paragraphs in texts.items():
            text = "\n\n".join(row["text"] for row in paragraphs)
            server.default = unpaced(text, 2)
            ratios = []
            for _ in range(rounds):
                with patch.object(pipeline, "ChineseReasoning", PassThrough):
                    without = cpu_seconds(client)
                ratios.append(cpu_seconds(client) / without)
            print(f"  {name}, {len(text):,} characters: {statistics.median(ratios) - 1:+.1%}")


def growth():
    shapes = {
        "Simplified paragraph": ("", "先检查 `df` 的缺失值，再计算均值。"),
        "Traditional paragraph": ("", "先檢查 `df` 的缺失值，再計算均值。"),
        "Traditional, no punctuation": ("", "這個函數"),
        "code fence": ("```\n", "x = df['價格']\n"),
    }
    print("CPU for 1,000,000 characters over 250,000, 50 a delta (linear: 4x)")
    with loopback() as server:
        client = client_of(server)
        for name, (opening, unit) in shapes.items():
            seconds = []
            for length in (250_000, 1_000_000):
                server.default = unpaced(opening + unit * (length // len(unit)), 50)
                seconds.append(min(cpu_seconds(client) for _ in range(3)))
            print(f"  {name}: {seconds[1]:.2f} s, {seconds[1] / seconds[0]:.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=100, help="tokens a second, for both models")
    parser.add_argument("--latency", type=float, default=0.3, help="seconds before each first token")
    options = parser.parse_args()
    detection()
    overhead()
    growth()
    translation(options.rate, options.latency)


if __name__ == "__main__":
    main()
