"""Fitting the linear models of `dsh_notebook.effort.wording`."""

from base64 import b64encode
from collections import Counter
from itertools import chain, compress

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from dsh_notebook.effort.keywords import KEYWORDS, Matcher
from dsh_notebook.effort.reading import Part, all_grams, places_of, read, sizes_of
from dsh_notebook.effort.signals import OPENING, opening_of
from dsh_notebook.effort.wording import EVEN_SHARE, KINDS, TURNS, gram_share
from training.corpus import ANY_KIND, LOW, NO_LABEL, OURS, Example, manners, system_prompts

FEWEST_SENTENCES = 4
TYPICAL_RARITY = 5.0
FAINTEST = 1.25  # in standard deviations of a column
STEPS, STEP_SIZE = 80, 0.5
# The penalties on the weights of attention, of the kinds and of the levels.
ATTENTION_PENALTY, KIND_PENALTY, LEVEL_PENALTY = 1.2, 0.03, 0.16
PUBLISHED_WEIGHT, ASK_WEIGHT, EVERYDAY_WEIGHT, PROBLEM_WEIGHT, LABELLING_WEIGHT = 3.0, 2.0, 3.0, 1.0, 0.5
LOOKALIKE_WEIGHT = 6
# Without sharpening, a request torn between low and max would average out as high, its least likely level.
KIND_SHARPNESS, LEVEL_SHARPNESS = 2.0, 5.0
# Thinking too little costs more than thinking too much.
LEVEL_LEANS = (0.15, 0.0, 0.42)
# Reasoning that is taken for a quick question, or for language work, gets a wrong answer.
KIND_LEANS = {"language": 0.2, "translation": 0.2, "reasoning": 1.4, "technical": 0.3}
MANNERS_WEIGHT, MANNERS_INVERSE_PENALTY = 12, 10
# A rating runs from 0 (low) to 2 (max). These centre and stretch it, leaning away from low.
MIDDLE_RATING, RATING_GAIN = 0.91, 2.5
RATING_PENALTY, SLOPE_SCALE = 1.5, 5.0
WITHIN_SOURCE_SHARE = 0.45
TURNS_INVERSE_PENALTY = 20
# A general system prompt that is taken for a chore would send everything to low.
CHORES_INVERSE_PENALTY, CHORE_LEAN = 30, -0.2
# What a low, high or max text that stands alone counts for, against a second message. They are far more.
FRESH_WEIGHTS = (0.11, 0.05, 0.05)
# "Write a function that..." is high by definition, so this source's two ratings are moved into that band.
FUNCTIONS, FUNCTION_RATINGS = "mbpp", (0.75, 1.1)
# Ordinary maths is high too, so the word problems that these sources rate as low are moved towards it.
WORD_PROBLEMS, EASY_WORD_PROBLEM = ("cmath", "gsm8k-routellm"), 0.42
EVERYDAY_RATING_WEIGHT = 2


def read_all(texts):
    matcher = Matcher(KEYWORDS.items())
    return [read(text, matcher).parts for text in texts]


def fit(examples, readings):
    """The content of `wording.json`. One thread keeps the order of sums, and so the result, fixed."""
    with threadpool_limits(1):
        return {**fit_levels(examples, readings), "turns": fit_turns(examples), "chores": fit_chores()}


def fit_levels(examples, readings):
    rows, readings = _select(examples, readings, lambda example: example.form != "turn")
    polite = list(chain.from_iterable(read_all(manners())))
    sentences = list({part.text: part for part in chain(polite, *readings)}.values())
    # Each of the few manners counts twice, so that its words are known.
    design = Design(sentences, _common_grams([*sentences, *polite, *polite], FEWEST_SENTENCES))
    manners_column, is_manners = _manners(design, polite, readings)
    readings = [[part for part in parts if part.text not in is_manners] or parts for parts in readings]
    columns, places = _kinds_and_levels(design, Requests(design, readings), rows)
    rating_columns, sizes = _rating(design, readings, rows)
    return {
        "levels": design.table(manners_column, *columns, *rating_columns),
        "places": places,
        "sizes": sizes,
    }


def fit_turns(examples):
    """Second messages, against texts that stand alone."""
    examples = [each for each in examples if len(each.text) <= OPENING and each.form != "labelling"]
    rows, parts = _select(examples, [opening_of(each.text) for each in examples], lambda example: True)
    second = rows.form == "turn"
    # Of the many grams that only other texts have, the commonest are enough.
    grams = _common_grams(parts, 4 * FEWEST_SENTENCES) + _common_grams(compress(parts, second), 2)
    design = Design(parts, list(dict.fromkeys(grams)))
    turns = np.where(second, rows.label, TURNS.index("new"))
    weights = np.where(second, 1, np.take(FRESH_WEIGHTS, np.where(second, 0, rows.label)))
    weights[rows.form == "everyday"] = min(FRESH_WEIGHTS) / 2
    model = LogisticRegression(C=TURNS_INVERSE_PENALTY, max_iter=1000).fit(design.matrix, turns, weights)
    return design.table(*zip(model.coef_, model.intercept_, strict=True))


def fit_chores():
    texts, is_chore = zip(*system_prompts(), strict=True)
    wholes = [Part(text, [], all_grams(parts)) for text, parts in zip(texts, read_all(texts), strict=True)]
    design = Design(wholes, _common_grams(wholes, FEWEST_SENTENCES))
    model = LogisticRegression(C=CHORES_INVERSE_PENALTY, max_iter=1000).fit(design.matrix, is_chore)
    return design.table((model.coef_[0], model.intercept_[0] + CHORE_LEAN))


class Design:
    """Sentences as a matrix to fit on, and the way from fitted columns to a `WordWeights`'s arguments."""

    def __init__(self, parts, vocabulary):
        self.grams, self.row_of = vocabulary, {part.text: row for row, part in enumerate(parts)}
        self._column_of = {gram: column for column, gram in enumerate(self.grams)}
        found = self._found([part.grams for part in parts])
        # Scaling a rare gram up penalises it less. The scale is folded back into its weight in `table`.
        self.rarity = np.log(len(parts) / np.bincount(found.indices)).astype(np.float32) / TYPICAL_RARITY
        self.shares = np.array([gram_share(len(part.grams)) for part in parts], np.float32)
        self.matrix = (found * self.rarity).tocsr()

    def matrix_of(self, sets):
        return (self._found(sets) * self.rarity).tocsr()

    def _found(self, sets):
        found = [sorted(self._column_of[gram] for gram in grams if gram in self._column_of) for grams in sets]
        counts = [len(columns) for columns in found]
        shares = np.repeat(np.float32([gram_share(len(grams)) for grams in sets]), counts)
        entries = (
            shares,
            np.fromiter(chain.from_iterable(found), np.int32),
            np.cumsum([0, *counts], dtype=np.int32),
        )
        return sparse.csr_array(entries, (len(sets), len(self.grams)))

    def table(self, *columns):
        """`columns` are pairs of coefficients and an intercept."""
        rows = np.column_stack([coefficients for coefficients, _ in columns]) * self.rarity[:, None]
        units = (np.abs(rows).max(axis=0) / 127).round(6).clip(min=1e-6)
        packed = ((rows / units).round().clip(-127, 127) + 128).astype(np.uint8)
        # A pair that says next to nothing only costs time. A single word also shows that a text can be read.
        telling = (np.abs(rows) > FAINTEST * rows.std(axis=0)).any(axis=1)
        kept = telling | [gram.isascii() and gram.isalpha() for gram in self.grams]
        return {
            "units": units.tolist(),
            "biases": [round(float(intercept), 4) for _, intercept in columns],
            "grams": "\t".join(compress(self.grams, kept)),
            "rows": b64encode(packed[kept].tobytes()).decode("ascii"),
        }


class Requests:
    """The sentences of many requests, end to end: each one's row in a `Design`, its request and its place."""

    def __init__(self, design, readings):
        self.rows = np.array([design.row_of[part.text] for parts in readings for part in parts])
        sizes = [len(parts) for parts in readings]
        self.owners, self.starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum([0, *sizes[:-1]])
        self.place_names, self.places = np.unique([*chain(*map(places_of, readings))], return_inverse=True)
        self.shares = np.array([gram_share(sum(len(part.grams) for part in parts)) for parts in readings])

    def totals(self, values):
        return np.add.reduceat(values, self.starts)


def _common_grams(parts, fewest):
    """The commonest first, which keeps them together in memory and makes routing faster."""
    counts = Counter(chain.from_iterable(part.grams for part in parts))
    return sorted((gram for gram in counts if counts[gram] >= fewest), key=lambda gram: (-counts[gram], gram))


def _select(examples, readings, wanted):
    """The wanted examples as one `Example` of arrays, and their readings. `kinds` has a column for each."""
    kept = [i for i, example in enumerate(examples) if wanted(example)]
    _, *columns, kinds = zip(*(examples[i] for i in kept), strict=True)
    allowed = np.array([[kind in each for kind in KINDS] for each in kinds])
    return Example(None, *map(np.array, columns), allowed), [readings[i] for i in kept]


def _manners(design, polite, readings):
    """A column that tells manners from the rest, and the sentences that it takes for manners."""
    # The sentences of a longer text count for less, since some of them are manners too.
    weights, targets = np.zeros((2, len(design.row_of)))
    for parts in readings:
        for part in parts:
            weights[design.row_of[part.text]] = 1 if len(parts) == 1 else 0.1
    rows = [design.row_of[part.text] for part in polite]
    weights[rows], targets[rows] = MANNERS_WEIGHT, 1
    model = LogisticRegression(C=MANNERS_INVERSE_PENALTY, max_iter=1000).fit(design.matrix, targets, weights)
    found = model.predict(design.matrix)
    return (model.coef_[0], model.intercept_[0]), {text for text, row in design.row_of.items() if found[row]}


def _kinds_and_levels(design, requests, rows):
    """Attention, the kinds and the levels, learned together by gradient descent.

    No sentence is marked as the instruction. Attention goes wherever it makes the labels likeliest.
    """
    levels = np.arange(3) == rows.label[:, None]
    levels[rows.label == NO_LABEL] = True, True, False
    forms = [rows.form == form for form in ("ask", "everyday", "problem", "labelling")]
    weights = np.select(forms, [ASK_WEIGHT, EVERYDAY_WEIGHT, PROBLEM_WEIGHT, LABELLING_WEIGHT], 1.0)
    weights *= np.where(np.isin(rows.form, ["request", "ask"]) & (rows.source != OURS), PUBLISHED_WEIGHT, 1)
    weights[rows.group == "lookalikes"] *= LOOKALIKE_WEIGHT
    rated = (rows.form == "problem") & (rows.source != ANY_KIND)
    is_language = ~rows.kinds[:, 2:].any(axis=1)
    level_weights = weights * ~(rated | is_language)
    heads = (slice(0, len(KINDS)), rows.kinds, weights), (slice(len(KINDS), None), levels, level_weights)
    penalties = np.repeat(np.float32([ATTENTION_PENALTY, KIND_PENALTY, LEVEL_PENALTY]), [1, len(KINDS), 3])
    matrix = design.matrix[requests.rows]

    evenly = (requests.shares[requests.owners] / design.shares[requests.rows]).astype(np.float32)[
        :, None
    ] * EVEN_SHARE

    def gradients(grams, places, biases):
        sums = matrix @ grams
        odds = np.exp(sums[:, 0] + places[requests.places])
        attention = (odds / requests.totals(odds)[requests.owners])[:, None]
        attended = requests.totals(attention * sums[:, 1:])
        mixed = (1 - EVEN_SHARE) * attended + requests.totals(evenly * sums[:, 1:])
        errors = np.empty_like(mixed)
        for columns, allowed, weight in heads:
            chances = softmax(mixed[:, columns] + biases[columns], axis=1)
            wanted = (chances + 1e-12) * allowed
            errors[:, columns] = weight[:, None] * (chances - wanted / wanted.sum(axis=1, keepdims=True))
        to_attended = attention * (1 - EVEN_SHARE) * errors[requests.owners]
        to_sums = to_attended + evenly * errors[requests.owners]
        to_attention = (to_attended * (sums[:, 1:] - attended[requests.owners])).sum(axis=1)
        to_grams = matrix.T @ np.column_stack([to_attention, to_sums]) + penalties * grams
        return to_grams, np.bincount(requests.places, to_attention) + places, errors.sum(axis=0)

    shapes = (len(design.grams), len(penalties)), len(requests.place_names), len(penalties) - 1
    grams, places, biases = _descend(gradients, [np.zeros(shape, np.float32) for shape in shapes])
    biases[: len(KINDS)] += [KIND_LEANS.get(kind, 0) for kind in KINDS]
    biases[len(KINDS) :] += LEVEL_LEANS
    attention, *kinds, low, high, top = np.vstack([grams, [0, *biases]]).T
    columns = (
        attention,
        *(KIND_SHARPNESS * kind for kind in kinds),
        *(LEVEL_SHARPNESS * (each - high) for each in (low, top)),
    )
    named = {
        str(name): round(float(value), 4) for name, value in zip(requests.place_names, places, strict=True)
    }
    return [(column[:-1], column[-1]) for column in columns], named


def _descend(gradients, parameters):
    """Adam, with a step that shrinks to nothing."""
    means, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
    for step in range(STEPS):
        size = (
            STEP_SIZE
            * min(1, 2 * (1 - step / STEPS))
            * (1 - 0.95 ** (step + 1)) ** 0.5
            / (1 - 0.8 ** (step + 1))
        )
        for parameter, mean, square, gradient in zip(
            parameters, means, squares, gradients(*parameters), strict=True
        ):
            mean += 0.2 * (gradient - mean)
            square += 0.05 * (gradient**2 - square)
            parameter -= size * mean / (np.sqrt(square) + 1e-3)
    return parameters


def _rating(design, readings, rows):
    """Ridge regression on every problem twice: as it is, and with a free offset for its source.

    Offsets soak up what only tells sources apart, so the second copy teaches which of two alike problems
    is the harder.
    """
    used = (rows.form == "problem") | ((rows.form == "everyday") & rows.kinds[:, KINDS.index("reasoning")])
    levels, sources = rows.label[used], rows.source[used]
    ratings = np.where(sources == FUNCTIONS, np.where(levels == LOW, *FUNCTION_RATINGS), levels)
    _, source_ids, sizes = np.unique(sources, return_inverse=True, return_counts=True)
    weights = (sizes.mean() / sizes[source_ids]) ** 0.3
    weights[rows.form[used] == "everyday"] *= EVERYDAY_RATING_WEIGHT
    ratings[np.isin(sources, WORD_PROBLEMS) & (levels == LOW)] = EASY_WORD_PROBLEM
    weights[sources == ANY_KIND] *= 0.1  # Nearly all of these are taken for requests.
    problems = list(compress(readings, used))
    whole, counts = design.matrix_of(list(map(all_grams, problems))), np.array(list(map(sizes_of, problems)))
    centre, stretches = counts.mean(axis=0), sparse.diags_array(SLOPE_SCALE * (counts[:, 0] - 0.5))
    plain = sparse.hstack([whole, stretches @ whole, counts - centre])
    offsets = sparse.csr_array(5 * np.eye(len(sizes))[source_ids])
    model = Ridge(RATING_PENALTY, solver="sparse_cg").fit(
        sparse.block_array([[plain, None], [plain, offsets]], format="csr"),
        np.tile(ratings, 2),
        np.concatenate([weights * (1 - WITHIN_SOURCE_SHARE), weights * WITHIN_SOURCE_SHARE]),
    )
    rating, slope, by_size = np.split(
        RATING_GAIN * model.coef_[: plain.shape[1]], [len(design.grams), 2 * len(design.grams)]
    )
    intercept = RATING_GAIN * (model.intercept_ - MIDDLE_RATING) - centre @ by_size
    return [(rating, intercept), (SLOPE_SCALE * slope, 0.0)], by_size.round(4).tolist()
