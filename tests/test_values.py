"""Shapes, values and memory layouts of X."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from scores import assert_same, delivered, held_out

from gdmaps import GradientDiffusionMap, GradientLayout, GradientOuterProduct


@pytest.mark.parametrize("n", [0, 1, 2, 3, 5, 10])
def test_tiny_inputs(make, case, n):
    model = make(1)
    parameters = model.get_params()
    if n < 2:
        with pytest.raises(ValueError, match=f"{n} sample"):
            model.fit(case.X[:n], np.arange(n) % 2)
    else:
        assert model.fit_transform(case.X[:n], np.arange(n) % 2).shape == (n, 1)
        assert np.isfinite(model.transform(case.Q)).all()
    assert model.get_params() == parameters


def test_never_fewer_components_than_asked(make_embedder, case):
    X, y = case.X[:10], np.arange(10) % 2
    assert make_embedder(9).fit_transform(X, y).shape == (10, 9)
    for k in (10, 11):
        with pytest.raises(ValueError, match=f"n_components={k}.*n_samples=10"):
            make_embedder(k).fit(X, y)


def test_one_column(make, case):
    assert make().fit(case.X[:, :1], case.y).feature_importances_.tolist() == [1.0]
    with pytest.raises(ValueError, match="n_features=1"):
        GradientOuterProduct(2).fit(case.X[:, :1], case.y)


@pytest.mark.parametrize("conflicting", [False, True])
def test_copies_coincide(make, case, conflicting):
    X, y = np.repeat(case.X[:40], 50, axis=0), np.repeat(case.y[:40], 50)
    model = make()
    Z = model.fit_transform(X, y ^ (case.r.random(2000) < 0.2 * conflicting))
    assert_same(Z, np.repeat(model.transform(case.X[:40]), 50, axis=0))
    assert np.mean(model.predict(case.Q) == (case.Q[:, 0] > 0)) > 0.8


def test_near_duplicates_in_float32(make, case):
    X = (np.repeat(case.X, 3, axis=0) + 1e-5 * case.r.normal(size=(900, 5))).astype("f4")
    model = make()
    assert np.isfinite(model.fit_transform(X, np.repeat(case.t, 3))).all()
    assert np.abs(model.predict(case.Q) - case.Q[:, 0] - case.Q[:, 1] ** 2).mean() < 0.3


@pytest.mark.parametrize("search", ["exact", "cells"])
def test_a_huge_offset(monkeypatch, case, search):
    monkeypatch.setattr("gdmaps.graph.neighbors.LIST_ROWS", 20)
    model = GradientDiffusionMap(neighbor_search=search, random_state=0)
    Z = model.fit_transform(case.X, case.y)
    assert_same(model.fit_transform(case.X + np.array([1e9, 0, 0, 0, 0]), case.y), Z, 1e-4)


def test_mixed_scales_and_constant_columns(make, case):
    clean, model = held_out(make(), case.X, case.y), make()
    assert held_out(model, case.X * [1e-6, 1e6, 1, 1, 1], case.y) > clean - 0.03
    assert model.feature_importances_.argmax() == 0 and model.scaled_
    assert not make(scale=False).fit(case.X * [1, 100, 1, 1, 1], case.y).scaled_
    assert held_out(model, np.c_[case.X, np.zeros(300), np.full(300, 0.1)], case.y) > clean - 0.03
    assert model.feature_importances_[5:].tolist() == [0, 0]
    with pytest.raises(ValueError, match="Every column of X is constant"):
        model.fit(np.ones((300, 5)), case.y)


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_is_refused_by_column(make, case, value):
    model, bad = make().fit(case.X, case.y), case.X.copy()
    bad[7, 3] = value
    for call in (lambda: model.fit(bad, case.y), lambda: model.transform(bad)):
        with pytest.raises(ValueError, match=r"Column 3 holds infinity.*row 7"):
            call()
    assert np.isfinite(model.transform(case.Q)).all()


def test_nan_is_a_missing_cell(make, case):
    X, model = np.where(case.r.random((300, 5)) < 0.03, np.nan, case.X), make()
    assert held_out(model, np.c_[X, np.full(300, np.nan)], case.y) > 0.88
    assert_same(model.fit_transform(X, case.y), model.transform(X))


def test_dtypes_and_layouts_are_the_same_as_float64(make_layout, case, tmp_path):
    X = case.X
    np.save(tmp_path / "X.npy", X)
    for given in (
        (40 * X).clip(-127, 127).astype("i1"), X > 0, (300 * X).astype("f2"), X.tolist(),
        np.broadcast_to(X, X.shape), np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2],
        np.load(tmp_path / "X.npy", mmap_mode="r"), pd.DataFrame(X), pl.DataFrame(X),
    ):  # fmt: skip
        plain = np.array(given, dtype=np.float64, order="C")
        assert_same(
            make_layout().fit_transform(given, case.y), make_layout().fit_transform(plain, case.y)
        )


@pytest.mark.parametrize(
    ("make", "width"),
    [(GradientDiffusionMap, 5), (GradientOuterProduct, 400), (GradientLayout, 3000)],
    indirect=["make"],
)
def test_sparse_matches_dense(make, case, width):
    X = np.c_[case.X, case.r.normal(size=(300, width - 5)) - 1]
    X = X * (X > 1)
    X[:9] = 0
    stored = sp.csr_array(X)
    stored.data[::7] = 0
    X, model = stored.toarray(), make(2)
    rows = np.repeat(np.arange(300), np.diff(stored.indptr))
    order = np.lexsort((-stored.indices, rows))
    unsorted = sp.csr_array((stored.data[order], stored.indices[order], stored.indptr), X.shape)
    expected = make(2).fit(X, case.y).predict_proba(X + 1)
    for given in (unsorted, sp.csc_matrix(stored)):
        Z = model.fit_transform(given, case.y)
        assert_same(Z[:9], Z[[0] * 9])
        assert_same(model.transform(X), Z)
        assert_same(model.predict_proba(X + 1), expected, 1e-6)
    assert not unsorted.has_sorted_indices


@pytest.mark.parametrize("make", [GradientLayout, GradientOuterProduct], indirect=True)
def test_wide_sparse_input_is_never_dense(make):
    r, y = np.random.default_rng(0), np.arange(3000) % 2
    X = sp.random_array((3000, 60_000), density=5e-4, random_state=r, format="csr")
    X = sp.hstack([X, sp.csr_array((r.random((3000, 20)) < 0.1 + 0.4 * y[:, None]) * 1.0)]).tocsr()
    tracemalloc.start()
    accuracy = held_out(make(metric="cosine"), X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.9 and peak < 6.5e8  # half of X, dense, would take 7.2e8


def test_cosine_ignores_length(case):
    lengths = case.r.uniform(0.1, 10, (300, 1))
    model = GradientDiffusionMap(metric="cosine", random_state=0)
    Z = model.fit_transform(case.X, case.y)
    assert_same(model.transform(case.X * lengths), Z)
    assert_same((model.gradients(case.Q)[:, 1] * case.Q).sum(axis=1), 0)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_mixed_frame_goes_straight_in(make, case, library):
    colour = np.array(["red", "green", "blue"])[case.r.integers(3, size=300)]
    frame = pd.DataFrame({
        "name": [f"row {i}" for i in range(300)],
        "size": np.where(np.arange(300) % 20, case.X[:, 0], np.nan),
        "colour": colour,
        "always": 1,
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(case.r.integers(99, size=300), "D"),
        "flag": case.X[:, 1] > 0,
    })  # fmt: skip
    frame = frame if library is pd else pl.from_pandas(frame)
    y, model = case.X[:, 0] + 3 * (colour == "red"), make()
    assert delivered(model, frame[:200], y[:200], frame[200:], y[200:]) > 0.85
    assert set(model.left_out_) == {"name", "always"}
    importance = dict(zip(model.feature_names_in_, model.feature_importances_, strict=True))
    assert importance["size"] + importance["colour"] > 0.9 and importance["name"] == 0
    slopes = dict(zip(model.gradient_columns_, model.gradients(frame).mean(axis=0), strict=True))
    assert slopes["size"] == pytest.approx(1, abs=0.25) and slopes["always"] == 0
    assert slopes["colour=red"] > 0
