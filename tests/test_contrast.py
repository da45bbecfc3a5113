"""What sets a selection apart."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.stats import mannwhitneyu
from sklearn.datasets import load_wine

from gdmaps import GradientLayout, InputError, explain


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True, as_frame=True)
    X.index = y.index = [f"w{i}" for i in range(len(X))]
    return GradientLayout(random_state=0).fit(X, y), X, y


def test_the_second_cultivar_is_low_in_alcohol_colour_and_proline(wine):
    model, X, y = wine
    table = explain.contrast(model, X, y == 1)
    assert set(table.index[:3]) == {"alcohol", "color_intensity", "proline"}
    assert (table.value[:3] == "low").all() and table.p_value.iloc[0] < 1e-15
    assert_allclose(table.inside, X[y == 1].mean()[table.index])


def test_every_way_of_selecting_gives_the_same(wine):
    model, X, y = wine
    mask = y == 1
    ways = (
        1,
        mask.to_numpy(),
        mask[::-1],
        1 * mask,
        np.flatnonzero(mask),
        X.index[mask],
        list(X.index[mask]),
    )
    assert all(
        explain.contrast(model, X, way).equals(explain.contrast(model, X, mask)) for way in ways
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([True, False], "178 booleans"),
        ([500], "positions below"),
        (["w0", "z"], "'z'"),
        (7, "classes"),
        (np.arange(178), "178 of the 178"),
    ],
)
def test_a_bad_selection_is_refused(wine, rows, message):
    with pytest.raises(InputError, match=message):
        explain.contrast(*wine[:2], rows)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_the_effect_is_the_rank_sums_with_ties_zeros_and_gaps(case, form):
    X = (case.X * (case.r.random(case.X.shape) < 0.4)).round(1)
    X[::17, 2] = np.nan
    rows = case.t > 1
    table = explain.contrast(GradientLayout(random_state=0).fit(form(X)), form(X), rows)
    pairs = np.isfinite(X[rows]).sum(axis=0) * np.isfinite(X[~rows]).sum(axis=0)
    wins = mannwhitneyu(X[rows], X[~rows], nan_policy="omit").statistic
    assert_allclose(table.effect.sort_index(), 2 * wins / pairs - 1)


def test_labels_gaps_and_dates_are_told_as_such(case):
    rows = np.arange(300) < 100
    X = pd.DataFrame(
        {
            "plan": np.where(rows, "basic", case.r.choice(["basic", "gold", "plus"], 300)),
            "score": np.where(rows, np.nan, case.X[:, 0]),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(case.r.integers(0, 50, 300) + 40 * rows, "D"),
            "idle": case.X[:, 1],
        }
    )
    table = explain.contrast(GradientLayout(random_state=0).fit(X, case.t), X, rows)
    assert table.value[:3].to_dict() == {"score": "(missing)", "day": "high", "plan": "basic"}
    assert table.inside["plan"] == 1 and table.inside["day"].date() == X.day[rows].mean().date()


def test_a_random_selection_is_seldom_beyond_chance(case):
    X = case.r.normal(size=(300, 40))
    model = GradientLayout(random_state=0).fit(X)
    least = [
        explain.contrast(model, X, case.r.permutation(300)[:12]).p_value.min() for _ in range(100)
    ]
    assert np.mean(np.less(least, 0.05)) <= 0.08
