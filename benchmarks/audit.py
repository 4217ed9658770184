"""The audit under noisy judges, on public measurements, and its speed.

python -m benchmarks.audit [--runs 40] [--seed 0]
"""

import argparse
import math
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import dsh_notebook as dsh
from dsh_notebook.demo.wire import serve
from dsh_notebook.effort.decision import LEVELS
from dsh_notebook.effort.wording import Wording
from dsh_notebook.lab.tasks.columns import cell_text
from dsh_notebook.text.plain import table
from tests.support import judged
from tests.support.data import DATA, rows
from tests.support.server import KEY
from training import corpus, fitting


def needing(others, reasoning="high"):
    return {"language": others, "knowledge": others, "reasoning": reasoning}


# The level that each kind of work needs, and the share of reasoning work where it is not the source's 14%.
WORKLOADS = {
    "reasoning needs high, 14% of prompts": (needing("off"), None),
    "reasoning needs high, 25% of prompts": (needing("off"), 0.25),
    "reasoning needs high, the rest low": (needing("low"), None),
    "a third needs high, whatever the text": (None, None),
    "reasoning needs high, knowledge low": (needing("off") | {"knowledge": "low"}, None),
    "everything needs high": (needing("high"), None),
    "everything needs low": (needing("low", "low"), None),
    "nothing needs thinking": (needing("off", "off"), None),
}
# The file, the model, and the source's name for each of our levels.
PUBLISHED = [
    ("shaberi", "qwen3-30b-a3b", {"off": "off", "high": "on"}),
    ("tts-knowledge", "qwen3-14b", {"off": "off", "high": "on"}),
    ("tts-knowledge", "gemini-2.5-flash", dict(zip(LEVELS, ("off", "256", "1024", "2048"), strict=True))),
    ("tts-knowledge", "gpt-5-mini", {"low": "low", "high": "medium", "max": "high"}),
]


def router_that_never_saw_them():
    """The shipped router learned from the everyday prompts, which would flatter the audit."""
    examples = [each for each in corpus.published(DATA) if each.form != "everyday"] + corpus.written()
    content = fitting.fit(examples, fitting.read_all(each.text for each in examples))
    return dsh.Router(wording=Wording.from_json(content))


def audit_invented(needs, reasoning_share, runs, start, size=200, first_seed=0):
    """For each run: the verdict, the truth on new prompts, and whether each interval holds the truth."""
    for seed in range(first_seed, first_seed + runs):
        judge = judged.JUDGES[seed % len(judged.JUDGES)]
        audited, new = judged.everyday(seed, judge, needs, size, reasoning_share)
        audit = dsh.audit(audited.sweep(seed), router=start)
        saved, _, shortchanged = new.truth(audit.router)
        # The intervals are those of what the verdict speaks of, also where it advises against that.
        fitted = audit.comparison.routers.get("fitted")
        result = fitted or audit.comparison.levels["low"]
        router = dsh.fit(audit.sweep, start=start, quiet=True) if fitted else dsh.Router(levels=["low"])
        whole = judged.everyday(seed, judge, needs, None, reasoning_share)[0]
        figures = zip((result.saving["high"], result.accuracy), whole.truth(router), strict=False)
        covered = [each.low <= truth <= each.high for each, truth in figures]
        advice = "router" if audit.verdict.kind == "router" else audit.router.levels[0]
        yield advice, saved, shortchanged, *covered


def audit_through_a_server(prompts, outcome, store=False, times=1, **options):
    """Each audit, and the CPU seconds that it took, which include the server's."""
    with serve(judged.scoring_server(outcome)) as url:
        client = dsh.DeepSeek(base_url=url, api_key=KEY, send_effort=True, store=store, steering="off")
        for _ in range(times):
            started = time.process_time()
            audit = dsh.audit(
                prompts, client=client, max_cost=math.inf, quiet=True, progress=False, **options
            )
            repr(audit)
            yield audit, time.process_time() - started
        client.close()


def replay(file, model, levels):
    """The judge prefers the answer with the higher published score. Cost is the published output tokens."""
    runs = {
        cell_text(row["text"]): row["runs"] for row in rows(f"measured/{file}.jsonl") if row["model"] == model
    }

    def outcome(prompt, level):
        return runs[prompt][levels[level]]["correct"], runs[prompt][levels[level]]["tokens"]

    [(audit, _)] = audit_through_a_server(list(runs), outcome, levels=tuple(levels))
    return audit


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=40, help="of each invented workload")
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    given, start = parser.parse_args(), router_that_never_saw_them()
    runs = given.runs
    lines = [["", "saved", "shortchanged", "20% and 8%", "covers saving", "preference", "recommends"]]
    for name, (needs, share) in WORKLOADS.items():
        advice, *figures = zip(*audit_invented(needs, share, runs, start, first_seed=given.seed), strict=True)
        saved, short, *covered = map(np.array, figures)
        shares = saved, short, (saved >= 0.2) & (short <= 0.08), *covered
        lines.append([name, *(f"{each.mean():.1%}" for each in shares), str(dict(Counter(advice)))])
    print(f"Means of {runs} audits of 200 prompts\n{table(lines)}\n", flush=True)

    for file, model, levels in PUBLISHED:
        print(
            f"{file}, {model} (the waiting times mean nothing)\n{replay(file, model, levels)}\n", flush=True
        )

    texts = [cell_text(row["text"]) for row in judged.prompts()]
    hard = {cell_text(row["text"]) for row in judged.prompts() if row["work"] == "reasoning"}
    prompts = {f"{texts[n % len(texts)]} ({n})": texts[n % len(texts)] in hard for n in range(1000)}

    def outcome(prompt, level):
        return int(not prompts[prompt] or level in ("high", "max")), 300 * (1 + LEVELS.index(level))

    with tempfile.TemporaryDirectory() as folder:
        _, (audit, again) = audit_through_a_server(list(prompts), outcome, Path(folder) / "store.sqlite", 2)
    started = time.process_time()
    repr(dsh.audit(audit.sweep[:]))
    alone = time.process_time() - started
    print(
        f"CPU for 1,000 prompts: {again:.1f} s with all 10,000 replies stored, {alone:.1f} s from the sweep"
    )


if __name__ == "__main__":
    main()
