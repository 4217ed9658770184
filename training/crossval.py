"""Out-of-fold scores: each text is scored by weights that were fitted without its group, or its source."""

import zlib

import numpy as np

from dsh_notebook.effort import formula
from dsh_notebook.effort.formula import text_features
from dsh_notebook.effort.router import Router
from training import corpus, fitting

FOLDS = 5


def folds_by_group(examples):
    # The lowest bit is left to `is_unread`.
    return np.array([_checksum(example) // 2 % FOLDS for example in examples])


def folds_by_source(examples):
    sources = sorted({(example.kind, example.source) for example in examples})
    return np.array([sources.index((example.kind, example.source)) % FOLDS for example in examples])


def is_unread(example):
    """Whether a request is in the half that nobody read while writing keywords and training requests."""
    return _checksum(example) % 2 == 1


def out_of_fold_features(examples, folds):
    """One row of features for each example. The written requests are always in training."""
    everything = examples + corpus.written()
    readings = fitting.read_all(everything)
    features = np.zeros((len(examples), len(formula.WEIGHTS)))
    for fold in range(FOLDS):
        kept = [*np.flatnonzero(folds != fold), *range(len(examples), len(everything))]
        wording = fitting.fit([everything[i] for i in kept], [readings[i] for i in kept])
        for i in np.flatnonzero(folds == fold):
            features[i] = text_features(readings[i], wording)
    return features


def out_of_fold_scores(examples, folds):
    return formula.score(Router().weights, out_of_fold_features(examples, folds).T)


def _checksum(example):
    return zlib.crc32(example.group.encode("utf-8"))
