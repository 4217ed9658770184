"""How well scores and levels agree with labels. Levels are 0, 1 and 2 for low, high and max."""

from itertools import combinations

import numpy as np


def balanced_accuracy(labels, levels):
    return np.mean([np.mean(levels[labels == label] == label) for label in np.unique(labels)])


def max_sent_to_low(labels, levels):
    return np.mean(levels[labels == 2] == 0)


def pairs_ranked_right(labels, scores):
    """Among pairs with different labels, the share in which the harder scores higher. A tie is half right."""
    right = pairs = 0
    for easier, harder in combinations(np.unique(labels), 2):
        below, above = np.sort(scores[labels == easier]), scores[labels == harder]
        right += (np.searchsorted(below, above, "left") + np.searchsorted(below, above, "right")).sum() / 2
        pairs += len(below) * len(above)
    return right / pairs


def pairs_within_sources(labels, scores, sources):
    """The mean of `pairs_ranked_right` over the sources that have more than one label."""
    members = (sources == source for source in np.unique(sources))
    return np.mean([pairs_ranked_right(labels[m], scores[m]) for m in members if np.ptp(labels[m])])
