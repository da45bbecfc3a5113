"""`explain.drift` names the columns of new rows that differ, and how."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gdmaps
from gdmaps import GradientDiffusionMap, explain


def customers(n, seed):
    r = np.random.default_rng(seed)
    return pd.DataFrame({
        "tenure": r.integers(72, size=n),
        "price": r.normal(70, 15, n),
        "contract": r.choice(["Monthly", "Yearly"], n),
        "shop": [f"s{j}" for j in r.zipf(1.5, n) % 400],
        "joined": pd.Timestamp("2020") + pd.to_timedelta(r.integers(365, size=n), "D"),
    })  # fmt: skip


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    frame, path = customers(1500, 0), tmp_path_factory.mktemp("drift") / "model"
    gdmaps.save(GradientDiffusionMap(2, random_state=0).fit(frame, frame.tenure > 30), path)
    return gdmaps.load(path)


@pytest.mark.parametrize("n", [1, 20, 2000])
def test_rows_like_the_fitted_ones_raise_few_alarms(model, n):
    found = [explain.drift(model, customers(n, seed)) for seed in range(1, 21)]
    assert sum(map(bool, found)) <= 1 and "No column" in str(min(found, key=bool))


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("tenure", lambda v: np.nan, "'tenure' is missing in 100% of the new rows, against 0%"),
        (
            "price",
            lambda v: 1.2 * v,
            r"'price' is higher: its median is 8\d.*against 7?\d.* \(\+2\d%",
        ),
        ("price", lambda v: v - 10, "'price' is lower"),
        ("price", lambda v: 70 + 2 * (v - 70), "'price' is more spread out"),
        ("contract", lambda v: v.str.upper(), "spelt another way in 100%.*LY' was read as '"),
        ("contract", lambda v: v.replace("Yearly", "Daily"), "never saw, such as 'Daily', in [45]"),
        ("contract", lambda v: "Yearly", "is '(Yearly' in 100|Monthly' in 0)%"),
        ("contract", lambda v: v.where(v.index % 2 == 0), "'contract' is missing in 50%"),
        ("joined", lambda v: v + pd.Timedelta(days=365), "is later: its median is 2021-0.*2020-0"),
    ],
)
def test_the_column_and_its_change_are_named(model, column, change, words):
    new = customers(800, 1)
    found = explain.drift(model, new.assign(**{column: change(new[column])}))
    assert found and found.columns == (column,) and found.to_pandas()["column"][0] == column
    assert pd.Series([str(found)]).str.findall(words)[0], str(found)


def test_a_change_that_no_one_column_shows_is_told(case):
    X = case.r.normal(size=(1000, 1)) + 0.05 * case.r.normal(size=(1000, 3))
    found = explain.drift(GradientDiffusionMap(2).fit(X[:500]), case.r.permuted(X[500:], axis=0))
    assert found and not found.columns and "lie outside" in str(found)


def test_many_sparse_columns_are_cut_short_and_counted(case):
    X = case.r.poisson(0.3, (900, 400))
    model = GradientDiffusionMap(2, random_state=0).fit(sp.csr_array(X[:500]))
    assert not explain.drift(model, sp.csr_array(X[500:]))
    found = explain.drift(model, sp.csr_array(X[500:] + (np.arange(400) < 25)))
    assert set(found.columns) == {f"x{j}" for j in range(25)} and "And 15 more" in str(found)


def test_counts_given_as_weights_are_the_fitted_distribution(case):
    X = case.r.poisson(1, (6000, 2))
    rows, counts = np.unique(X[:3000], axis=0, return_counts=True)
    assert not explain.drift(GradientDiffusionMap(2).fit(rows, sample_weight=counts), X[3000:])
