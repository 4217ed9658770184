import io
import itertools
from datetime import date

import krippendorff
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer
from statsmodels.stats.inter_rater import cohens_kappa

import dsh_notebook as dsh
from tests.support.data import needs_data, rows


def two_coders(size, shares, noise, seed=0):
    random = np.random.default_rng(seed)
    truth = random.choice(len(shares), size, p=shares)
    guesses = random.choice(len(shares), (2, size), p=shares)
    return np.where(random.random((2, size)) < noise, guesses, truth)


def figures(a, b):
    return dsh.agreement(a, b).iloc[0]


def assert_equals_the_libraries(a, b, scale):
    found = figures(a, b)
    assert [
        found.accuracy,
        found.kappa,
        found.weighted_kappa,
        found.alpha,
        found.weighted_alpha,
    ] == pytest.approx(
        [
            np.mean(a == b),
            cohen_kappa_score(a, b),
            cohen_kappa_score(a, b, labels=scale, weights="quadratic"),
            krippendorff.alpha([a, b], level_of_measurement="nominal"),
            krippendorff.alpha([a, b], level_of_measurement="ordinal"),
        ]
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_figures_equal_scikit_learns_and_krippendorffs(seed):
    a, b = two_coders(10 + 30 * seed, [0.1, 0.2, 0.4, 0, 0.3], 0.1 + seed / 10, seed)
    assert_equals_the_libraries(a, b, range(5))
    classes = dsh.agreement(a, b, by_class=True).loc["label"].sort_index()
    precision, recall, _, support = precision_recall_fscore_support(b, a, average=None, zero_division=np.nan)
    np.testing.assert_allclose(classes[["precision", "recall", "n"]].T, [precision, recall, support])


@needs_data
def test_pandalms_published_kappas():
    people = pd.DataFrame([row["humans"] for row in rows("coded/pandalm.jsonl")])
    kappas = [figures(people[a], people[b]).kappa for a, b in itertools.combinations(range(3), 2)]
    assert [round(kappa, 2) for kappa in kappas] == [0.85, 0.88, 0.86]


@needs_data
def test_hannas_six_scales():
    stories = [row["humans"] for row in rows("coded/hanna.jsonl")]
    a, b = (pd.DataFrame(stories).apply(lambda column, n=n: column.str[n]) for n in (0, 1))
    assert list(dsh.agreement(a, b).index) == list(a.columns)
    for name in a:
        assert_equals_the_libraries(a[name], b[name], range(1, 6))


def test_the_interval_is_near_the_textbooks_and_covers_the_truth():
    a, b = two_coders(2000, [0.5, 0.3, 0.2], 0.3)
    found, textbook = figures(a, b), cohens_kappa(pd.crosstab(a, b).to_numpy())
    assert [found.kappa_low, found.kappa_high] == pytest.approx(
        [textbook.kappa_low, textbook.kappa_upp], abs=0.002
    )
    samples = (figures(*two_coders(200, [0.5, 0.3, 0.2], 0.3, seed)) for seed in range(100))
    assert 90 <= sum(each.alpha_low < 0.7**2 < each.alpha_high for each in samples) <= 99


@pytest.mark.parametrize("noise", [0.1, 0.5])
def test_the_interval_covers_the_truth_for_a_rare_class_in_few_rows(noise):
    samples = pd.DataFrame(figures(*two_coders(30, [0.95, 0.05], noise, seed)) for seed in range(60)).dropna()
    assert ((samples.kappa_low < (1 - noise) ** 2) & ((1 - noise) ** 2 < samples.kappa_high)).mean() >= 0.9


def test_a_useless_variable_is_not_hidden_by_a_good_one():
    gold = pd.DataFrame({"topic": list("abcd") * 25, "rare": [True] * 5 + [False] * 95})
    found = dsh.agreement(gold.assign(rare=False), gold)
    assert (list(found.kappa), list(found.accuracy)) == ([1, 0], [1, 0.95])


def test_perfect_agreement_on_a_few_rows_is_not_certain_and_one_value_has_no_kappa():
    few, many = (figures(["x", "y"] * n, ["x", "y"] * n) for n in (3, 300))
    assert few.kappa == 1 and few.kappa_low < 0.5 < 0.95 < many.kappa_low < 1
    assert pd.isna(figures(["x"] * 3, ["x"] * 3).kappa) and figures(["x"], ["y"]).accuracy == 0


def test_ordered_categories_are_weighted_in_their_own_order():
    a, b = two_coders(100, [0.3, 0.3, 0.4], 0.5)
    words = np.array(["weak", "fair", "strong"])
    scale = pd.Series(pd.Categorical(words[b], words, ordered=True))
    assert dsh.agreement(words[a], scale).equals(dsh.agreement(a, b))
    assert "weighted_kappa" not in dsh.agreement(words[a], words[b])


def test_lists_are_sets():
    a = [["x", "y"], ["x"], [], ["z", "z"], ["y"], None]
    b = [("y", "x"), np.array(["x", "z"]), [], {"z"}, ["x"], ["x"]]
    found = figures(a, b)
    assert (found.n, found.accuracy) == (5, 0.6)
    assert found.kappa == pytest.approx(
        cohen_kappa_score(["xy", "x", "", "z", "y"], ["xy", "xz", "", "z", "x"])
    )
    first, second = (MultiLabelBinarizer().fit_transform(side[:5]) for side in (a, b))
    by_chance = np.mean([np.sum(one != other) for one in first for other in second])
    assert found.weighted_kappa == pytest.approx(1 - np.sum(first != second) / 5 / by_chance)
    assert list(dsh.agreement(a, b, by_class=True).loc["label", "x"]) == [3, 1, 2 / 3]


def test_failed_rows_are_counted_apart_and_an_answer_of_nothing_is_a_label():
    table = pd.DataFrame(
        {"year": [2020, None, None, None, 2021], "level": 1, "status": "complete", "error": ""}
    )
    table.loc[2:3, "status"] = ["failed", "interrupted"]
    saved = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    found = figures(saved, pd.Series([2020, 2020, 2020, 2020, None], name="year"))
    assert (found.n, found.failed, found.accuracy) == (2, 1, 0.5)
    assert dsh.agreement(table, saved).n.to_dict() == {"year": 3, "level": 3}


def test_rows_are_matched_by_index_and_values_by_meaning():
    a = pd.DataFrame({"n": [1, 2, 3], "day": pd.to_datetime(["2027-01-01"] * 3)}, index=list("xyz"))
    b = pd.DataFrame({"day": date(2027, 1, 1), "n": [3.0, 1.0, 9.0], "other": 0}, index=list("zxw"))
    assert dsh.agreement(a, b)[["n", "accuracy"]].to_numpy().tolist() == [[2, 1], [2, 1]]
    assert figures(a.n, {"x": 1, "y": 2}).n == 2
    found = dsh.agreement(pl.DataFrame({"n": [1, 2, None]}), pl.Series("n", [1, 1, 1]))
    assert found.select("variable", "n", "accuracy").row(0) == ("n", 2, 0.5)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([1, 2], [1]),
        ([1, 2], ["1", "2"]),
        ([["a"]], ["['a']"]),
        ([], []),
        ("ab", "ab"),
        (1, 2),
        (pd.Series([1], ["x"]), pd.Series([1], ["y"])),
        (pd.Series([1, 2], ["x", "x"]), pd.Series([1], ["x"])),
        (pd.DataFrame({"x": [1], "y": [1]}), pd.Series([1], name="z")),
    ],
)
def test_what_cannot_be_compared_is_refused(a, b):
    with pytest.raises(dsh.InputError):
        dsh.agreement(a, b)
