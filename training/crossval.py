"""Out-of-fold routers: each text is routed by one that was fitted without its group, or its source."""

import re
import zlib
from collections import defaultdict

import numpy as np

from dsh_notebook.effort.router import Router
from dsh_notebook.effort.wording import Wording
from training import corpus, fitting

FOLDS = 5
# Texts resemble each other when they share this much of their runs of this many letters.
ALIKE, RUN = 0.5, 4


def folds_by_group(examples):
    return np.array([zlib.crc32(example.group.encode("utf-8")) // 2 % FOLDS for example in examples])


def folds_by_source(examples):
    sources = sorted({(example.form, example.source) for example in examples})
    return np.array([sources.index((example.form, example.source)) % FOLDS for example in examples])


def without_written(examples):
    """A stock phrase or a classic puzzle that was also written for this project is always learned."""
    written = [_runs(example.text) for example in corpus.as_written()]
    holders = defaultdict(list)
    for number, runs in enumerate(written):
        for run in runs:
            holders[run].append(number)
    sizes = np.array(list(map(len, written)))

    def is_new(runs):
        shared = np.bincount([number for run in runs for number in holders[run]], minlength=len(sizes))
        return (2 * shared / (sizes + len(runs))).max() < ALIKE

    return [example for example in examples if example.form == "problem" or is_new(_runs(example.text))]


def out_of_fold_routers(examples, folds):
    """For each example, a router that did not learn from its fold. The written texts are always learned."""
    everything = examples + corpus.written()
    readings = fitting.read_all(example.text for example in everything)
    routers = []
    for fold in range(FOLDS):
        kept = [*np.flatnonzero(folds != fold), *range(len(examples), len(everything))]
        content = fitting.fit([everything[i] for i in kept], [readings[i] for i in kept])
        routers.append(Router(wording=Wording.from_json(content)))
    return [routers[fold] for fold in folds]


def _runs(text):
    letters = re.sub(r"[\W_]+", "", text.lower())
    return {letters[at : at + RUN] for at in range(max(1, len(letters) - RUN + 1))}
