"""Invented workloads of everyday prompts, judged with the noise of real judges. Their truth is known."""

import json
import re
import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np

from dsh_notebook.demo.wire import DONE, Response, chunk, usage
from dsh_notebook.effort.decision import LEVELS
from dsh_notebook.lab.sweeps import Run, Sweep
from dsh_notebook.lab.tasks.dataset import Task
from tests.support.data import rows

JUDGES = ("GPT-4", "ChatGPT", "LLaMA2", "PaLM2")
HIGH = LEVELS.index("high")
# Output tokens: an answer, and the thinking at each level, of which reasoning work takes three times as much.
ANSWER, THINKING = 400, np.array([0, 300, 700, 1500])


@cache
def verdicts(judge):
    """For each of LLMBar's pairs, what the worse answer scored when shown first and when shown second."""
    scores = []
    for row in rows("judged/llmbar-pairs.jsonl"):
        both, worse = row["verdicts"][judge], 3 - row["human"]
        if None not in both:
            scores.append([float(winner == worse) for winner in (both if worse == 1 else both[::-1])])
    return np.array(scores)


@cache
def prompts():
    return list({row["text"]: row for row in rows("everyday/everyday.jsonl")}.values())


@dataclass
class Workload:
    """Below the level that it `needs`, a prompt gets a worse answer. From there up, all are as good."""

    texts: list[str]
    needs: np.ndarray
    cost: np.ndarray
    judge: str

    def truth(self, router):
        """Against always high: the share of cost saved, the preference, and the share shortchanged."""
        picked = np.array([LEVELS.index(router.route(text).level) for text in self.texts])
        saved = 1 - self.cost[np.arange(len(picked)), picked].sum() / self.cost[:, HIGH].sum()
        short = (picked < self.needs).mean()
        return saved, 0.5 + short * (verdicts(self.judge).mean() - 0.5), short

    def sweep(self, seed=0):
        """Each comparison takes the two verdicts of a real pair. Of equal answers, luck picks the worse."""
        generator, real, runs = np.random.default_rng(seed), verdicts(self.judge), []
        cost = self.cost * generator.lognormal(-0.08, 0.4, self.cost.shape)
        for task, need in enumerate(self.needs):
            luck_of_high = generator.normal()  # All of a task's comparisons share high's answer.
            for rank, level in enumerate(LEVELS):
                both = real[generator.integers(len(real))]
                if rank >= need and generator.normal() > luck_of_high:
                    both = 1 - both[::-1]
                judged = {} if rank == HIGH else {"verdicts": tuple(both)}
                score, spent = 0.5 if rank == HIGH else both.mean(), cost[task, rank]
                runs.append(Run(task, level, score, spent, "", seconds=spent / 50, **judged))
        settings = {"repeats": 1, "model": "invented", "unit": "tokens", "scripted": False}
        return Sweep(map(Task, self.texts), runs, levels=LEVELS, judge=self.judge, **settings)


def everyday(seed, judge, needs, size=200, reasoning_share=None):
    """`size` prompts to audit, and the rest as new ones. `needs` gives each kind of work a level, if any."""
    generator, pool = np.random.default_rng(seed), prompts()
    if reasoning_share:
        hard = [row for row in pool if row["work"] == "reasoning"]
        others = generator.permutation([row for row in pool if row["work"] != "reasoning"])
        pool = [*hard, *others[: round(len(hard) * (1 / reasoning_share - 1))]]
    pool = generator.permutation(pool)

    def workload(part):
        thinking = np.array([3 if row["work"] == "reasoning" else 1 for row in part])[:, None] * THINKING
        by_lot = [HIGH * (zlib.crc32(row["text"].encode(), seed) % 3 == 0) for row in part]
        needed = np.array([LEVELS.index(needs[row["work"]]) for row in part] if needs else by_lot)
        return Workload([row["text"] for row in part], needed, ANSWER + thinking, judge)

    return workload(pool[:size]), workload(pool[size or 0 :])


def shown_to_judge(request):
    """The tagged parts of a request to the judge, or nothing if this is not one."""
    message = request.body["messages"][-1]["content"]
    return dict(
        re.findall(
            r"^<([\w-]+)-(?:[0-9a-f]{12})>\n(.*?)\n</\1-[0-9a-f]{12}>$", message, re.DOTALL | re.MULTILINE
        )
    )


def said(text, tokens, reasoning=""):
    """A whole reply in one event."""
    delta = {"content": text, "reasoning_content": reasoning}
    return Response([chunk(delta, "stop", usage=usage(0, 0, round(tokens))), DONE])


def scoring_server(outcome):
    """`outcome(prompt, level)` gives an answer's score and tokens. The judge prefers the higher score."""

    def respond(request):
        if parts := shown_to_judge(request):
            a, b = (float(parts[f"answer-{side}"].split()[1]) for side in "AB")
            return said(json.dumps({"label": "tie" if a == b else "A" if a > b else "B"}), 20)
        level = request.body.get("reasoning_effort", "off")
        score, tokens = outcome(request.body["messages"][-1]["content"], level)
        return said(
            f"Scores {score} in {tokens} tokens", tokens, "" if level == "off" else "先想一想再回答。"
        )

    return respond
