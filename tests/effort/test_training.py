"""The shipped weights know the texts of `training/`, whose fits and figures are right."""

from base64 import b64encode

import numpy as np
import pytest

from dsh_notebook.effort import wording
from dsh_notebook.effort.router import Router
from tests.support.data import DATA, needs_data
from training import corpus, crossval, figures, fitting


def test_the_weights_stay_small():
    assert wording.SHIPPED.stat().st_size < 1_200_000


def share_right(router, examples):
    return np.mean([router.route(each.text).level == corpus.LABELS[each.label] for each in examples])


def test_the_shipped_weights_know_the_written_texts():
    examples = [each for each in corpus.as_written() if each.form != "turn"]
    assert share_right(Router(), examples[::10]) > 0.9, "Run: python -m training.build"


def test_a_small_fit_is_read_by_the_router_as_it_was_learned():
    examples = corpus.as_written()[::25]
    content = fitting.fit(examples, fitting.read_all(each.text for each in examples))
    router = Router(wording=wording.Wording.from_json(content))
    assert share_right(router, [each for each in examples if each.form != "turn"]) > 0.5


def test_a_table_adds_negative_and_positive_columns_apart():
    table = wording.WordWeights("a\tb", b64encode(bytes([1, 255, 128, 1, 129, 127])), [1.0, 0.5, 2.0], [])
    assert table.sums(["a", "b", "unknown"]) == [-254, 64, -2]


@needs_data
@pytest.mark.parametrize(
    ("split", "key"), [(crossval.folds_by_group, "group"), (crossval.folds_by_source, "source")]
)
def test_no_group_or_source_straddles_two_folds(split, key):
    examples = corpus.published(DATA)
    placed = {(getattr(example, key), fold) for example, fold in zip(examples, split(examples), strict=True)}
    assert len(placed) == len({name for name, _ in placed})
    assert {fold for _, fold in placed} == set(range(crossval.FOLDS))


def test_figures_match_a_worked_example():
    labels, levels = np.array([0, 0, 0, 1, 2, 2]), np.array([0, 0, 0, 2, 2, 0])
    assert figures.balanced_accuracy(labels, levels) == pytest.approx(0.5)
    assert figures.max_sent_to_low(labels, levels) == 0.5
    assert figures.pairs_ranked_right(labels, levels) == pytest.approx(8 / 11)
    assert figures.pairs_within_sources(labels, levels, np.array(list("aabbca"))) == pytest.approx(0.75)


def test_a_row_that_resembles_one_of_the_written_texts_is_not_scored():
    rows = [corpus.Example(text, 0, "request", "public", text) for text in ("Good morning!", "Fine zebra")]
    assert crossval.without_written(rows) == rows[1:]
