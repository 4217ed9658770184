import datetime
import decimal
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dsh_notebook.attach import columns
from dsh_notebook.attach.sources import attach_value
from dsh_notebook.text.redact import Redactor

both = pytest.mark.parametrize("library", [pd, pl])


def described(value):
    return attach_value("df", value, Redactor()).text


@both
def test_an_outlier_and_every_region_are_seen(library):
    regions = ["华北"] * 60 + ["华东"] * 30 + ["华南"] * 10 + [None]
    text = described(library.DataFrame({"bmi": [*map(float, range(100)), 999.0], "region": regions}))
    assert "0 missing; min 0, max 999, quartiles 25 / 50 / 75\n" in text
    assert "1 missing; 3 distinct: '华北' (60), '华东' (30), '华南' (10)\n" in text


@both
def test_values_that_occur_once_are_not_listed(library):
    text = described(library.DataFrame({"name": [f"person {n}" for n in range(50)] + ["person 7"]}))
    assert "50 distinct, the commonest: 'person 7' (2)\n" in text and "person 30" not in text


DAYS = [datetime.datetime(2024, 1, 1) + datetime.timedelta(days=n) for n in range(29)]


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (pd.Series([*DAYS, None]), "1 missing; min 2024-01-01, max 2024-01-29, quartiles 2024-01-08 / "),
        (pl.Series([*DAYS, None]), "1 missing; min 2024-01-01, max 2024-01-29, quartiles 2024-01-08 / "),
        (pd.Series([day.date() for day in DAYS]), "min 2024-01-01, max 2024-01-29"),
        (pd.Series(DAYS).dt.to_period("D"), "min 2024-01-01, max 2024-01-29"),
        (pd.Series(DAYS).dt.tz_localize("Asia/Shanghai"), "min 2023-12-31T16:00"),
        (pd.Series(DAYS).astype("date32[pyarrow]"), "min 2024-01-01, max 2024-01-29"),
        (pd.Series(DAYS).astype("timestamp[us, tz=UTC][pyarrow]"), "2024-01-22 (in UTC)"),
        (pd.Series(DAYS).diff(), "min 1 day, 0:00:00"),
        (pd.Series(1, index=pd.Index(DAYS, name="day")), "0 missing; min 2024-01-01, max 2024-01-29"),
        (pd.Series([1, None, 2**60 + 1], dtype="Int64"), f"1 missing; min 1, max {2**60 + 1}"),
        (pl.Series([1, None, 2**60 + 1]), f"1 missing; min 1, max {2**60 + 1}"),
        (pd.Series([1, None, 3], dtype="int64[pyarrow]"), "1 missing; min 1, max 3"),
        (pd.Series([*range(1, 20), None, 99.5], dtype=object), "1 missing; min 1, max 99.5"),
        (pd.Series(map(decimal.Decimal, range(21))), "min 0, max 20, quartiles 5 / 10 / 15"),
        (pl.Series([decimal.Decimal("1.5"), decimal.Decimal(9)]), "min 1.5, max 9"),
        (pd.Series([1, np.inf, -np.inf]), "min -inf, max inf"),
        (pl.Series([1.0, np.nan, None]), "1 missing, 1 NaN; min 1, max 1"),
        (pd.Series([np.nan] * 30), "30 missing\n"),
        (pl.Series([None] * 30), "30 missing\n"),
        (pd.Series([1, "1", "1"] * 10), "2 distinct: '1' (20), 1 (10)"),
        (pd.Series([True, False, True] * 10), "True (20), False (10)"),
        (pd.Series([True, None, True] * 10, dtype="boolean"), "10 missing; 1 distinct: True (20)"),
        (pd.Series(pd.Categorical(["b", None] * 15, ["a", "b"])), "15 missing; 1 distinct: 'b' (15)"),
        (pd.Series([{"b", "a"}, None] * 15), "15 missing; 1 distinct: {'a', 'b'} (15)"),
        (pl.Series([[1, 2], None] * 15), "15 missing; 1 distinct: [1, 2] (15)"),
        (pl.Series([{"a": 1}] * 30), "1 distinct: {'a': 1} (30)"),
        (pl.Series([{"b", "a"}] * 30, dtype=pl.Object), "1 distinct"),
        (pd.Series([1j] * 30), "1 distinct"),
        (pd.Series(pd.arrays.SparseArray([0, 0, 5])), "min 0, max 5"),
        (pd.Series(1, pd.MultiIndex.from_product([["a", "b"], range(15)])), "'a' (15), 'b' (15)"),
    ],
    ids=lambda value: str(getattr(value, "dtype", "")),
)
def test_each_kind_of_column_is_measured(column, words):
    assert words in described(column)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(columns, "_LARGEST_SAMPLE", 1000)
    monkeypatch.setattr(columns, "_WORK", 40_000)


@pytest.mark.parametrize("make", [pd.Series, pl.Series, np.array])
def test_a_change_that_the_model_cannot_see_is_the_same_request(make):
    values = list(range(10_000))
    before = described(make(values))
    values[5001], values[5002] = values[5002], values[5001]
    assert described(make(values)) == before
    values[5001] = -1
    assert described(make(values)) != before


@both
def test_a_sample_is_stated_and_the_range_is_exact(small_limits, library):
    values = np.arange(50_000.0)
    values[31_234] = 1e9
    text = described(library.DataFrame({"x": values, "half": ["a", "b"] * 25_000}))
    assert re.search(r"min 0, max 1000000000, quartiles 12\S+ / 2[45]\S+ / 37\S+ in a sample of 1,000", text)
    assert "2 distinct in a sample of 1,000" in text


def test_a_very_wide_frame_still_names_every_column():
    text = described(pd.DataFrame(np.random.default_rng(0).random((30, 2000))))
    assert all(f"\n{name}: float64" in text for name in range(2000))
    assert "statistics cut after" in text and len(text) < 100_000


SCRIPT = """
import sys, pandas as pd, polars as pl
from dsh_notebook.attach.sources import attach_value
from dsh_notebook.text.redact import Redactor
words = [f"w{n % 15}" for n in range(60)]
earlier = pl.Series(words[int(sys.argv[1]):], dtype=pl.Categorical)
sets = [set(words[n:n + 5]) for n in range(60)]
frames = [
    pd.DataFrame({"sets": sets, "frozen": map(frozenset, sets), "objects": [object() for _ in words]}),
    pl.DataFrame({"words": words, "kinds": pl.Series(words, dtype=pl.Categorical), "lists": [words] * 60}),
]
print(attach_value("frames", frames, Redactor()).text)
"""


def test_the_text_is_the_same_after_a_restart():
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT, seed], env=environment | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second and b"{'w0', 'w1', 'w2', 'w3', 'w4'}" in first
