"""Fitting the three linear models of `dsh_notebook.effort.wording`."""

from collections import Counter

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from dsh_notebook.effort.keywords import KEYWORDS, Matcher
from dsh_notebook.effort.wording import BIAS, Wording, read

FEWEST_TEXTS = 4
TYPICAL_RARITY = 5.0
FACT_SCALE = 0.15
INVERSE_PENALTY = 10
RATING_PENALTY = 1.0
WITHIN_SOURCE_SHARE = 0.75
REQUEST_WEIGHT = 2.0
# Without sharpening, a request torn between low and max would average out as high, its least likely level.
SHARPNESS = 2.0
# Thinking too little costs more than thinking too much.
LEAN_TO_MAX = 0.3

# Invented prompts that read as requests but are rated as problems: both models learn them, the gate does not.
BOTH_KINDS = "uncommonroute"
# "Write a function that..." is high by definition, so this source's two ratings are moved into that band.
FUNCTIONS, FUNCTION_RATINGS = "mbpp", (0.85, 1.1)


def read_all(examples):
    matcher = Matcher(KEYWORDS.items())
    return [read(example.text, matcher) for example in examples]


def fit(examples, readings):
    """A `Wording` learned from the examples. One thread keeps the order of sums, and so the result, fixed."""
    grams, gram_matrix = _gram_matrix(readings)
    # Scaling a rare gram up penalises it less. The scale is folded back into its weight below.
    rarity = np.log(len(readings) / gram_matrix.getnnz(axis=0)) / TYPICAL_RARITY
    vectorizer = DictVectorizer(sparse=False)
    facts = vectorizer.fit_transform([reading.facts for reading in readings])
    # Centring the dense columns makes the solvers converge; centring the rest would only fill the matrix.
    centre = facts.mean(axis=0) * ((facts != 0).mean(axis=0) > 0.4)
    matrix = sparse.hstack([gram_matrix.multiply(rarity), (facts - centre) * FACT_SCALE], format="csr")

    _, levels, kinds, sources, _ = (np.array(column, dtype=object) for column in zip(*examples, strict=True))
    levels = levels.astype(int)
    with threadpool_limits(1):
        columns = [
            _gate(matrix, kinds, sources),
            *_request_odds(matrix, levels, kinds, sources),
            *_rating(matrix, levels, kinds, sources, np.array([reading.stretch for reading in readings])),
        ]

    table = np.column_stack([coefficients for coefficients, _ in columns])
    gram_rows, fact_rows = table[: len(grams)] * rarity[:, None], table[len(grams) :] * FACT_SCALE
    bias = np.array([intercept for _, intercept in columns]) - centre @ fact_rows
    units = (np.abs(gram_rows).max(axis=0) / 127).round(6)
    packed = (gram_rows / units).round().astype(int).tolist()
    named = dict(zip(vectorizer.feature_names_, fact_rows.round(4).tolist(), strict=True))
    return Wording(
        dict(zip(grams, packed, strict=True)), units.tolist(), {BIAS: bias.round(4).tolist()} | named
    )


def _gram_matrix(readings):
    counts = Counter(gram for reading in readings for gram in reading.grams)
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform(
        dict.fromkeys(
            sorted(gram for gram in reading.grams if counts[gram] >= FEWEST_TEXTS), reading.gram_share
        )
        for reading in readings
    )
    return vectorizer.feature_names_, matrix


def _logistic(matrix, targets, weights):
    used = weights > 0
    return LogisticRegression(C=INVERSE_PENALTY, max_iter=1000).fit(
        matrix[used], targets[used], weights[used]
    )


def _gate(matrix, kinds, sources):
    weights = np.select([sources == BOTH_KINDS, kinds == "request"], [0, 1.5 * REQUEST_WEIGHT], 1)
    model = _logistic(matrix, kinds != "problem", weights)
    return model.coef_[0], model.intercept_[0]


def _request_odds(matrix, levels, kinds, sources):
    weights = np.select(
        [kinds == "request", kinds == "written", sources == BOTH_KINDS], [REQUEST_WEIGHT, 1, 0.3]
    )
    model = _logistic(matrix, levels, weights)
    low, _, top = SHARPNESS * (model.coef_ - model.coef_[1])
    low_bias, _, top_bias = SHARPNESS * (model.intercept_ - model.intercept_[1] + [0, 0, LEAN_TO_MAX])
    return [(low, low_bias), (top, top_bias)]


def _rating(matrix, levels, kinds, sources, stretches):
    """Ridge regression on every problem twice: as it is, and with a free offset for its source.

    Offsets soak up what only tells sources apart, so the second copy teaches which of two alike problems
    is the harder.
    """
    used = kinds == "problem"
    ratings = np.where(sources == FUNCTIONS, np.where(levels == 0, *FUNCTION_RATINGS), levels)[used]
    _, source_ids, sizes = np.unique(sources[used], return_inverse=True, return_counts=True)
    weights = (sizes.mean() / sizes[source_ids]) ** 0.3
    plain = sparse.hstack([matrix[used], sparse.diags(stretches[used]) @ matrix[used]])
    offsets = sparse.csr_matrix(5 * np.eye(len(sizes))[source_ids])
    model = Ridge(RATING_PENALTY, solver="sparse_cg").fit(
        sparse.bmat([[plain, None], [plain, offsets]], format="csr"),
        np.tile(ratings, 2),
        np.concatenate([weights * (1 - WITHIN_SOURCE_SHARE), weights * WITHIN_SOURCE_SHARE]),
    )
    width = matrix.shape[1]
    return [(model.coef_[:width], model.intercept_), (model.coef_[width : 2 * width], 0.0)]
