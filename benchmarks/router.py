"""The router's accuracy and speed, beside LiteLLM's complexity router and length alone.

python -m benchmarks.router                    out-of-fold accuracy on the training data, then speed
python -m benchmarks.router --unseen FOLDER    the shipped weights on data that they were not fitted on
"""

import argparse
import os
import statistics
import subprocess
import sys
from collections import Counter
from itertools import combinations
from pathlib import Path
from time import thread_time

import numpy as np

from dsh_notebook.effort.formula import LANGUAGE_ONLY
from dsh_notebook.effort.router import Router
from dsh_notebook.effort.wording import KINDS, TURNS
from training import corpus, crossval, figures

LITELLM_LEVELS = {"SIMPLE": 0, "MEDIUM": 1, "COMPLEX": 2, "REASONING": 2}
REPEATS = 5
COSTS = np.array([1, 2, 4])
# None of these is among the training texts.
ADDED_LINES = {
    "en": ("Thanks a bunch, this means a lot.", "Put your answer on its own line after 'Answer:'."),
    "zh": ("谢谢你的解答！", "请把答案整理成JSON格式。"),
}
COLD_START = """
from time import perf_counter
started = perf_counter()
from dsh_notebook.effort import router, wording
imported = perf_counter()
wording.Wording.shipped()
loaded = perf_counter()
router.Router().route("找出 df 里的异常值")
print(imported - started, loaded - imported, perf_counter() - loaded)
"""


def litellm_classifier():
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or the import fetches a price list
    from litellm.router_strategy.complexity_router.complexity_router import ComplexityRouter

    return ComplexityRouter("benchmark", None).classify


def routed(examples, routers):
    decisions = [router.route(example.text) for example, router in zip(examples, routers, strict=True)]
    return np.array([d.score for d in decisions]), np.array([corpus.LABELS.index(d.level) for d in decisions])


def by_litellm(examples, classify):
    verdicts = [classify(example.text) for example in examples]
    return np.array([v[1] for v in verdicts]), np.array([LITELLM_LEVELS[v[0].value] for v in verdicts])


def by_length(examples, labels, forms):
    """UTF-8 bytes, cut for each form of text where that does best on these very rows, which flatters it."""
    sizes = np.array([len(example.text.encode("utf-8")) for example in examples])
    levels = np.zeros(len(examples), dtype=int)
    for members in (forms == form for form in ("ask", "request", "problem")):
        cuts = combinations(np.quantile(sizes[members], np.linspace(0.05, 0.95, 19)), 2)
        candidates = (np.digitize(sizes[members], cut) for cut in cuts)
        levels[members] = max(candidates, key=lambda found: figures.balanced_accuracy(labels[members], found))
    return sizes, levels


def print_accuracy(examples, ours, classify):
    labels, forms, sources = (
        np.array([getattr(example, name) for example in examples]) for name in ("label", "form", "source")
    )
    asks, requests, problems = forms == "ask", forms == "request", forms == "problem"
    tricky = sources == "tricky"

    def measures(scores, levels):
        def of(figure, rows, values=levels):
            return figure(labels[rows], values[rows])

        return {
            "Questions: balanced accuracy": of(figures.balanced_accuracy, asks),
            "  by real people": of(figures.balanced_accuracy, asks & (sources != "written")),
            "Requests: balanced accuracy": of(figures.balanced_accuracy, requests),
            "  misleading words or length": of(figures.balanced_accuracy, tricky),
            "Requests: max sent to low": of(figures.max_sent_to_low, requests),
            "Problems: balanced accuracy": of(figures.balanced_accuracy, problems),
            "Problems: max sent to low": of(figures.max_sent_to_low, problems),
            "Problems: pairs right, pooled": of(figures.pairs_ranked_right, problems, scores),
            "  within a source": figures.pairs_within_sources(
                labels[problems], scores[problems], sources[problems]
            ),
            "Labelling sent to max": np.mean(levels[forms == "labelling"] == corpus.LABELS.index("max")),
        }

    routers = {name: routed(examples, each) for name, each in ours.items()}
    routers |= {"LiteLLM": by_litellm(examples, classify), "length": by_length(examples, labels, forms)}
    columns = [measures(*result) for result in routers.values()]
    print(", ".join(f"{form} {count:,}" for form, count in Counter(forms).items()))
    print_table(routers, columns)


def print_everyday(examples, ours):
    rows = [i for i, example in enumerate(examples) if example.form == "everyday"]
    everyday = [examples[i] for i in rows]
    kinds = np.array([example.kinds[0] for example in everyday])
    language, knowledge, reasoning = np.isin(kinds, KINDS[:2]), kinds == "knowledge", kinds == "reasoning"

    def measures(routers):
        routers = [routers[i] for i in rows]
        scores, levels = routed(everyday, routers)
        longer = [
            [
                each._replace(text=f"{each.text}\n{ADDED_LINES[corpus.language_of(each.text)][n]}")
                for each in everyday
            ]
            for n in range(2)
        ]
        return {
            "Language work sent to low": np.mean(levels[language] == corpus.LOW),
            "Language work sent to max": np.mean(levels[language] == corpus.MAX),
            "Knowledge sent to max": np.mean(levels[knowledge] == corpus.MAX),
            "Reasoning sent to low": np.mean(levels[reasoning] == corpus.LOW),
            "Cost against always high": COSTS[levels].mean() / COSTS[corpus.HIGH],
            "Unchanged by an added line": np.mean([routed(each, routers)[1] == levels for each in longer]),
            "Language work below 0.1": np.mean(scores[language] < LANGUAGE_ONLY),
            "Knowledge below 0.1": np.mean(scores[knowledge] < LANGUAGE_ONLY),
            "Reasoning below 0.1": np.mean(scores[reasoning] < LANGUAGE_ONLY),
        }

    print_table(ours, [measures(routers) for routers in ours.values()])


def print_follow_ups(examples, ours):
    def measures(routers):
        def share(turn, previous, level):
            return np.mean(
                [
                    router.route(example.text, previous=previous).level == level
                    for example, router in zip(examples, routers, strict=True)
                    if example.form == "turn" and TURNS[example.label] == turn
                ]
            )

        foreign = [routers[0].route(text).level for text in corpus.other_languages()]
        return {
            "A follow-up stays at max": share("same", "max", "max"),
            "A follow-up jumps, low to max": share("same", "low", "max"),
            "A complaint rises, high to max": share("wrong", "high", "max"),
            "A trivial request, max to low": share("new", "max", "low"),
            "Other languages sent to high": foreign.count("high") / len(foreign),
        }

    print_table(ours, [measures(routers) for routers in ours.values()])


def print_table(names, columns):
    print("\n" + " " * 32 + "".join(f"{name:>16}" for name in names))
    for measure in columns[0]:
        print(f"{measure:32}" + "".join(f"{column[measure]:16.3f}" for column in columns))


def seconds(function, text):
    """CPU time, which other programs on the machine disturb less than the clock."""
    started = thread_time()
    function(text)
    return thread_time() - started


def print_speed(examples, classify):
    route = Router().route
    routers = (route, classify, lambda text: len(text.encode("utf-8")))
    print(f"\n{'Median time, µs':32}{'ours':>16}{'LiteLLM':>16}{'length':>16}{'ours / LiteLLM':>16}")
    forms = ("request", "ask", "everyday", "problem")
    sets = {form: [example.text for example in examples if example.form == form][:1000] for form in forms}
    for language in ADDED_LINES:
        long = (each.text for each in examples if len(each.text) > 400)
        sets[f"over 400 characters, {language}"] = [
            text for text in long if corpus.language_of(text) == language
        ][:300]
    for name, texts in sets.items():
        # The routers take turns, so that a busy moment slows them alike.
        passes = [
            [statistics.median(seconds(f, text) for text in texts) for f in routers] for _ in range(REPEATS)
        ]
        ours, theirs, length = np.median(passes, axis=0) * 1e6
        print(f"{name:32}{ours:16.0f}{theirs:16.0f}{length:16.1f}{ours / theirs:16.2f}")

    pieces = ("Find the bug. ", "找出死锁的原因。", "1,2,3\n", "x", " ", '"', "“")
    prompts = (piece * (10_000_000 // len(piece.encode("utf-8"))) for piece in pieces)
    slowest = max(statistics.median(seconds(route, prompt) for _ in range(REPEATS)) for prompt in prompts)
    print(f"\nThe slowest of {len(pieces)} prompts of 10 MB: {slowest * 1e3:.1f} ms")

    starts = [
        subprocess.check_output([sys.executable, "-X", "utf8", "-c", COLD_START]) for _ in range(REPEATS)
    ]
    imports, weights, first = np.median([list(map(float, start.split())) for start in starts], axis=0) * 1e3
    print(f"A new process: imports {imports:.0f} ms, weights {weights:.0f} ms, first decision {first:.0f} ms")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=corpus.DATA, help="the training data")
    parser.add_argument(
        "--unseen", type=Path, help="another folder with effort/, requests/, asks/ and everyday/"
    )
    arguments = parser.parse_args()

    examples = crossval.without_written(corpus.published(arguments.unseen or arguments.data))
    if arguments.unseen:
        ours = {"ours": [Router()] * len(examples)}
    else:
        splits = {"new groups": crossval.folds_by_group, "new sources": crossval.folds_by_source}
        ours = {
            name: crossval.out_of_fold_routers(examples, split(examples)) for name, split in splits.items()
        }
    classify = litellm_classifier()
    print_accuracy(examples, ours, classify)
    print_everyday(examples, ours)
    print_follow_ups(examples, ours)
    print_speed(examples, classify)


if __name__ == "__main__":
    main()
