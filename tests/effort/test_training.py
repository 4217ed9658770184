"""The shipped weights are what `training/` builds, and its figures are computed correctly."""

import numpy as np
import pytest

from dsh_notebook.effort import wording
from tests.support.data import DATA, needs_data
from training import build, corpus, crossval, figures, fitting


def test_the_weights_are_under_a_megabyte():
    assert wording.SHIPPED.stat().st_size < 1_000_000


@needs_data
def test_a_rebuild_gives_the_shipped_weights(tmp_path):
    build.build(DATA, tmp_path / "wording.json")
    rebuilt, shipped = wording.Wording.load(tmp_path / "wording.json"), wording.Wording.shipped()
    assert rebuilt.levels.grams.keys() == shipped.levels.grams.keys(), "Run: python -m training.build"
    # Another BLAS rounds differently, so the verdicts are compared and not the bytes.
    readings = fitting.read_all(corpus.published(DATA)[::10])
    gaps = [abs(rebuilt.judge(reading).wording - shipped.judge(reading).wording) for reading in readings]
    assert np.mean(gaps) < 0.02, "Run: python -m training.build"
    gaps = [
        abs(rebuilt.turn_odds(reading)["new"] - shipped.turn_odds(reading)["new"]) for reading in readings
    ]
    assert np.mean(gaps) < 0.02, "Run: python -m training.build"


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


def test_a_row_that_is_also_in_the_written_texts_is_not_scored():
    rows = [corpus.Example(text, 0, "request", "public", text) for text in ("Good morning!", "Good zebra")]
    assert crossval.without_written(rows) == rows[1:]
