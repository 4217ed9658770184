"""Fitting the linear models of `dsh_notebook.effort.wording`."""

import re
from collections import Counter
from itertools import compress

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from dsh_notebook.effort.keywords import KEYWORDS, Matcher
from dsh_notebook.effort.prose import DATA
from dsh_notebook.effort.signals import OPENING
from dsh_notebook.effort.wording import BIAS, TURNS, ZERO, Table, Wording, read
from training.corpus import OURS, Example, instructions

FEWEST_TEXTS = 4
TYPICAL_RARITY = 5.0
FACT_SCALE, REQUEST_FACT_SCALE = 0.15, 0.4
INVERSE_PENALTY, REQUEST_INVERSE_PENALTY = 20, 6
RATING_PENALTY = 1.0
WITHIN_SOURCE_SHARE = 0.6
PUBLISHED_WEIGHT = 2.5
ASK_WEIGHT = 1.5
# Without sharpening, a request torn between low and max would average out as high, its least likely level.
SHARPNESS = 5.0
# Thinking too little costs more than thinking too much.
LEAN_TO_MAX = 0.3
# The labelling gate is sharpened, and published texts count more against it, so that it leaves them alone.
LABELLING_WEIGHT, LABELLING_SHARPNESS, NOT_LABELLING_WEIGHT = 2, 2, 5
PASTED_GRAM_SCALE, PASTED_KEYWORD_SCALE = 0.3, 0.2
OTHER_KEYWORDS = re.compile(r"(has|first|\w+ then) (?!labelling)")
LOOKALIKE_WEIGHT = 12
# What a low, high or max text that stands alone counts for, against a second message. They are far more.
FRESH_WEIGHTS = (0.15, 0.07, 0.07)

# Invented prompts that read as requests but are rated as problems: both models learn them, the gate does not.
BOTH_KINDS = "uncommonroute"
# "Write a function that..." is high by definition, so this source's two ratings are moved into that band.
FUNCTIONS, FUNCTION_RATINGS = "mbpp", (0.75, 1.1)


def read_all(examples):
    matcher = Matcher(KEYWORDS.items())
    return [read(example.text, matcher) for example in examples]


def fit(examples, readings):
    """A `Wording` learned from the examples. One thread keeps the order of sums, and so the result, fixed."""
    with threadpool_limits(1):
        return Wording(fit_levels(examples, readings), fit_turns(examples, readings))


def fit_levels(examples, readings):
    rows, readings = _select(examples, readings, lambda example: example.kind != "turn")
    design = Design(readings, _common_grams(readings, FEWEST_TEXTS))
    stretches = np.array([reading.stretch for reading in readings])
    return design.table(
        _request_gate(design.matrix, rows),
        _labelling_gate(design, rows),
        *_request_odds(design, rows),
        *_rating(design.matrix, rows, stretches),
    )


def fit_turns(examples, readings):
    """Second messages, against texts that stand alone."""
    rows, readings = _select(examples, readings, lambda example: len(example.text) <= OPENING)
    second = rows.kind == "turn"
    # Of the many grams that only other texts have, the commonest are enough.
    grams = _common_grams(compress(readings, second), 2) | _common_grams(readings, 3 * FEWEST_TEXTS)
    design = Design(readings, grams)
    turns = np.where(second, rows.label, TURNS.index("new"))
    weights = np.where(second, 1, np.take(FRESH_WEIGHTS, np.where(second, 0, rows.label)))
    model = _logistic(design.matrix, turns, weights)
    return design.table(*zip(model.coef_, model.intercept_, strict=True))


class Design:
    """Readings as a matrix to fit on, and the way back from fitted columns to a `Table`."""

    def __init__(self, readings, vocabulary):
        self.grams, self.facts = DictVectorizer(), DictVectorizer(sparse=False)
        grams = self.grams.fit_transform(
            dict.fromkeys(sorted(reading.grams & vocabulary), reading.gram_share) for reading in readings
        )
        facts = self.facts.fit_transform([reading.facts for reading in readings])
        # Scaling a rare gram up penalises it less. The scale is folded back into its weight in `table`.
        self.rarity = np.log(len(readings) / grams.getnnz(axis=0)) / TYPICAL_RARITY
        # Centring the dense columns makes the solvers converge; centring the rest would only fill the matrix.
        self.centre = facts.mean(axis=0) * ((facts != 0).mean(axis=0) > 0.4)
        self.matrix = sparse.hstack(
            [grams.multiply(self.rarity), (facts - self.centre) * FACT_SCALE], format="csr"
        )

    def table(self, *columns):
        """`columns` are pairs of coefficients and an intercept."""
        rows = np.column_stack([coefficients for coefficients, _ in columns])
        gram_rows, fact_rows = np.split(rows, [len(self.rarity)])
        gram_rows, fact_rows = gram_rows * self.rarity[:, None], fact_rows * FACT_SCALE
        bias = np.array([intercept for _, intercept in columns]) - self.centre @ fact_rows
        units = (np.abs(gram_rows).max(axis=0) / 127).round(6)
        packed = ((gram_rows / units).round() + ZERO).astype(np.uint8)
        grams = dict(zip(self.grams.feature_names_, map(bytes, packed), strict=True))
        facts = dict(zip(self.facts.feature_names_, fact_rows.round(4).tolist(), strict=True))
        return Table(grams, units.tolist(), facts | {BIAS: bias.round(4).tolist()})


def _common_grams(readings, fewest_texts):
    counts = Counter(gram for reading in readings for gram in reading.grams)
    return {gram for gram, count in counts.items() if count >= fewest_texts}


def _select(examples, readings, wanted):
    """The wanted examples as one `Example` of arrays, and their readings."""
    kept = [i for i, example in enumerate(examples) if wanted(example)]
    _, *columns = zip(*(examples[i] for i in kept), strict=True)
    return Example(None, *map(np.array, columns)), [readings[i] for i in kept]


def _logistic(matrix, targets, weights, inverse_penalty=INVERSE_PENALTY):
    used = weights > 0
    model = LogisticRegression(C=inverse_penalty, max_iter=1000)
    return model.fit(matrix[used], targets[used], weights[used])


def _request_gate(matrix, rows):
    real = (rows.kind != "problem") & (rows.source != OURS)
    neither = (rows.source == BOTH_KINDS) | (rows.kind == "labelling")
    weights = np.select([neither, real], [0, 1.5 * PUBLISHED_WEIGHT], 1)
    model = _logistic(matrix, rows.kind != "problem", weights)
    return model.coef_[0], model.intercept_[0]


def _labelling_gate(design, rows):
    weights = np.select(
        [
            rows.source == BOTH_KINDS,
            rows.kind == "labelling",
            rows.group == "lookalikes",
            rows.source != OURS,
        ],
        [0, LABELLING_WEIGHT, LOOKALIKE_WEIGHT, NOT_LABELLING_WEIGHT],
        1,
    )
    # A pasted text can say anything, so whatever no instruction says is penalised more.
    said = _instruction_grams()
    scale = np.array(
        [1 if gram in said else PASTED_GRAM_SCALE for gram in design.grams.feature_names_]
        + [PASTED_KEYWORD_SCALE if OTHER_KEYWORDS.match(fact) else 1 for fact in design.facts.feature_names_]
    )
    model = _logistic(design.matrix @ sparse.diags(scale), rows.kind == "labelling", weights)
    return LABELLING_SHARPNESS * scale * model.coef_[0], LABELLING_SHARPNESS * model.intercept_[0]


def _instruction_grams():
    matcher = Matcher(KEYWORDS.items())
    return {gram for line in instructions() for gram in read(line.replace("{}", DATA), matcher).grams}


def _request_odds(design, rows):
    weights = np.select(
        [rows.kind == "request", rows.kind == "ask", rows.source == BOTH_KINDS], [1, ASK_WEIGHT, 0.6]
    )
    weights *= np.where(np.isin(rows.source, [OURS, BOTH_KINDS]), 1, PUBLISHED_WEIGHT)
    # Sizes and counts say less of a request than its words do, so here they are penalised more.
    scale = np.concatenate([np.ones_like(design.rarity), np.full_like(design.centre, REQUEST_FACT_SCALE)])
    model = _logistic(design.matrix @ sparse.diags(scale), rows.label, weights, REQUEST_INVERSE_PENALTY)
    low, _, top = SHARPNESS * scale * (model.coef_ - model.coef_[1])
    low_bias, _, top_bias = SHARPNESS * (model.intercept_ - model.intercept_[1] + [0, 0, LEAN_TO_MAX])
    return [(low, low_bias), (top, top_bias)]


def _rating(matrix, rows, stretches):
    """Ridge regression on every problem twice: as it is, and with a free offset for its source.

    Offsets soak up what only tells sources apart, so the second copy teaches which of two alike problems
    is the harder.
    """
    levels, sources, used = rows.label, rows.source, rows.kind == "problem"
    ratings = np.where(sources == FUNCTIONS, np.where(levels == 0, *FUNCTION_RATINGS), levels)[used]
    _, source_ids, sizes = np.unique(sources[used], return_inverse=True, return_counts=True)
    weights = (sizes.mean() / sizes[source_ids]) ** 0.3
    weights[sources[used] == BOTH_KINDS] *= 0.1  # The gate sends nearly all of these to the other model.
    plain = sparse.hstack([matrix[used], sparse.diags(stretches[used]) @ matrix[used]])
    offsets = sparse.csr_matrix(5 * np.eye(len(sizes))[source_ids])
    model = Ridge(RATING_PENALTY, solver="sparse_cg").fit(
        sparse.bmat([[plain, None], [plain, offsets]], format="csr"),
        np.tile(ratings, 2),
        np.concatenate([weights * (1 - WITHIN_SOURCE_SHARE), weights * WITHIN_SOURCE_SHARE]),
    )
    width = matrix.shape[1]
    return [(model.coef_[:width], model.intercept_), (model.coef_[width : 2 * width], 0.0)]
