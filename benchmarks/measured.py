"""The shipped router and fitted ones on measured outcomes, and the time that a fit takes.

python -m benchmarks.measured [--figure docs/images/comparison.png]

The public runs are replayed through a loopback server into `dsh.sweep`. Each router is then fitted on a
random half, and judged on the other half.
"""

import argparse
import json
import math
import time
from collections import Counter
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import dsh_notebook as dsh
from dsh_notebook.demo.wire import DONE, Response, chunk, serve, usage
from dsh_notebook.text.plain import table
from tests.support import workloads
from tests.support.data import DATA
from tests.support.server import KEY

MAX_LOSS = 0.02
THINKING = {"low": "low", "high": "high", "max": "max"}
# The file, the model where it has several, and the source's name for each of our levels.
SETS = {
    "Inference Atlas": ("inference-atlas", None, {"off": "off", "max": "max"}),
    "ChemIQ": ("chemiq", None, {"low": "low", "high": "medium", "max": "high"}),
    "Nonobench, V4.1 Flash": ("nonobench", "deepseek-v4.1-flash", THINKING),
    "Nonobench, V4 Pro": ("nonobench", "deepseek-v4-pro", THINKING),
    "Misguided Attention": ("misguided-attention", None, {"off": "non-thinking", "max": "thinking"}),
}


def replay(name):
    """A sweep of one public set, whose costs are the published output tokens."""
    file, model, levels = SETS[name]
    lines = (DATA / "measured" / f"{file}.jsonl").read_text("utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if model in (None, row["model"])]
    by_text = {row["text"].strip(): row for row in rows}
    # A judge gave Misguided Attention half marks over three runs, which is a whole number of sixths.
    repeats = 6 if file == "misguided-attention" else 1
    asked = Counter()

    def respond(request):
        text = request.body["messages"][-1]["content"]
        level = request.body.get("reasoning_effort", "off")
        run = by_text[text]["runs"][levels[level]]
        asked[text, level] += 1
        answer = "right" if asked[text, level] <= round(run["correct"] * repeats) else "wrong"
        spent = usage(0, 0, round(run["tokens"]))
        return Response([chunk({"content": f"Answer: {answer}"}, "stop", usage=spent), DONE])

    with serve(respond) as url:
        client = dsh.DeepSeek(
            base_url=url, api_key=KEY, model="replay", send_effort=True, store=False, steering="off"
        )
        tasks = [(text, None, "right") for text in by_text]
        options = {"workers": 1, "max_cost": math.inf, "keep_going": True, "quiet": True, "progress": False}
        results = dsh.sweep(tasks, levels=tuple(levels), repeats=repeats, client=client, **options)
        client.close()
    assert not results.unfinished
    return results


def fitted_on_halves(results, splits):
    """For each split, the share of max's cost saved and the points lost on the half that was not fitted."""
    figures = []
    for seed in range(splits):
        fitted, unseen = results.split(seed=seed)
        tradeoff = dsh.evaluate(dsh.fit(fitted, max_loss=MAX_LOSS, quiet=True), unseen).tradeoff
        router, top = tradeoff.router, tradeoff.measured.always["max"]
        figures.append((1 - router.cost / top.cost, 100 * (top.accuracy - router.accuracy)))
    return np.array(figures).T


def fitted_on_invented(make, fitted, runs):
    """On 300 new tasks of each workload: cost over low's, share of the saving found, and points lost."""
    figures = []
    for seed in range(runs):
        workload = make(fitted + 300, seed)
        router = dsh.fit(workload.part(slice(fitted)).sweep(seed + 1000), max_loss=MAX_LOSS, quiet=True)
        unseen = workload.part(slice(fitted, None))
        picked = [workloads.LEVELS.index(router.route(text).level) for text in unseen.texts]
        tasks = np.arange(len(picked))
        cost, ideal = (unseen.cost[tasks, each].mean() for each in (picked, unseen.chance.argmax(axis=1)))
        low, *_, top = unseen.cost.mean(axis=0)
        lost = (unseen.chance[:, -1] - unseen.chance[tasks, picked]).mean()
        figures.append((cost / low, (top - cost) / (top - ideal), 100 * lost))
    return np.array(figures).T


def spread(values, style):
    low, middle, high = (format(value, style) for value in np.quantile(values, [0.1, 0.5, 0.9]))
    return f"{middle} ({low} to {high})"


def interval(estimate):
    return "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*(100 * figure for figure in estimate))


def draw(results, path):
    fitted, unseen = results.split()
    router = dsh.fit(fitted, max_loss=MAX_LOSS, quiet=True)
    figure = Figure((6.4, 3.4), layout="constrained")
    dsh.compare(unseen, {"fitted on the other half": router, "shipped": dsh.Router()}).plot(figure.subplots())
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--figure", help="also draw one split of Inference Atlas to this file")
    figure = parser.parse_args().figure
    sweeps = {name: replay(name) for name in SETS}
    if figure:
        draw(sweeps["Inference Atlas"], figure)
    rows = [["shipped router", "tasks", "saved vs max, %", "points vs max", "points over a random mix"]]
    for name, results in sweeps.items():
        shipped = dsh.compare(results).routers["shipped"]
        figures = shipped.saving["max"], shipped.gain["max"], shipped.gain["random"]
        rows.append([name, str(len(results)), *map(interval, figures)])
    print(f"On all the tasks, with 95% intervals\n{table(rows)}\n")

    rows = [
        ["fitted router", "saved vs max", "points lost", "loses at most 3", "saves 20%, loses at most 2.5"]
    ]
    for name, results in sweeps.items():
        saved, lost = fitted_on_halves(results, 100)
        shares = (lost <= 3).mean(), ((saved >= 0.2) & (lost <= 2.5)).mean()
        rows.append([name, spread(saved, "z.0%"), spread(lost, "z.1f"), *(f"{x:.0%}" for x in shares)])
    print(f"max_loss={MAX_LOSS}; median (10th to 90th percentile) of 100 splits\n{table(rows)}\n")

    rows = [["invented", "fitted on", "cost over low's", "saving found", "points lost", "finds 70%"]]
    for name, make, fitted in [
        ("levels differ by noise, 70% right", workloads.noise, 600),
        ("levels differ by noise, 70% right", workloads.noise, 300),
        ("mixed, 95% or 25% right", workloads.mixed, 300),
        ("mixed, 85% or 40% right", partial(workloads.mixed, enough=0.85, too_little=0.4), 300),
        ("mixed, 85% or 40% right", partial(workloads.mixed, enough=0.85, too_little=0.4), 1000),
    ]:
        over_low, found, lost = fitted_on_invented(make, fitted, 50)
        figures = spread(over_low, ".2f"), spread(found, ".0%"), spread(lost, "z.1f")
        rows.append([name, str(fitted), *figures, f"{(found >= 0.7).mean():.0%}"])
    print(f"50 workloads each\n{table(rows)}\n")

    large, chemistry = workloads.mixed(10_000, 0), sweeps["ChemIQ"]
    longer = [f"{chemistry[i % len(chemistry)].text} {text}" for i, text in enumerate(large.texts)]
    chinese = [text for text in large.texts if not text.isascii()]
    pages = ["".join(chinese[i % 4000 :][:70])[:1500] for i in range(len(longer))]
    for texts in (large.texts, longer, pages):
        results = workloads.Workload(texts, large.chance, large.cost).sweep()
        started = time.process_time()
        results.features(dsh.Router(), progress=iter)
        dsh.fit(results, quiet=True)
        size = np.mean([len(text) for text in texts])
        print(f"Fitting 10,000 tasks of {size:.0f} characters: {time.process_time() - started:.1f} s of CPU")


if __name__ == "__main__":
    main()
