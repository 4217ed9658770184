"""Out-of-fold routers: each text is routed by one that was fitted without its group, or its source."""

import re
import zlib

import numpy as np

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
    """Whether a row is in the half that was left unread while keywords and training text were written."""
    return _checksum(example) % 2 == 1


def without_written(examples):
    """A stock phrase that was also written for this project is always learned, so it cannot be scored."""
    written = {_letters(example.text) for example in corpus.written()}
    return [example for example in examples if _letters(example.text) not in written]


def out_of_fold_routers(examples, folds):
    """For each example, a router that did not learn from its fold. The written texts are always learned."""
    everything = examples + corpus.written()
    readings = fitting.read_all(everything)
    routers = []
    for fold in range(FOLDS):
        kept = [*np.flatnonzero(folds != fold), *range(len(examples), len(everything))]
        routers.append(
            Router(wording=fitting.fit([everything[i] for i in kept], [readings[i] for i in kept]))
        )
    return [routers[fold] for fold in folds]


def _letters(text):
    return re.sub(r"[\W_]+", "", text.lower())


def _checksum(example):
    return zlib.crc32(example.group.encode("utf-8"))
