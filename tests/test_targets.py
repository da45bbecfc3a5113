"""Every way of writing y."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scores import assert_same
from sklearn.datasets import load_diabetes, load_digits

import gdmaps
from gdmaps import GradientDiffusionMap, GradientLayout, GradientOuterProduct


def test_spellings_of_two_classes_are_the_same(make_layout, case):
    y, Z = case.y, make_layout().fit_transform(case.X, case.y)
    words = np.array(["no", "yes"])[y]
    for spelt in (
        words, y > 0, 2 * y - 1, y.astype(object), y.astype(float), y[:, None], y.tolist(),
        pd.Categorical(y, categories=[1, 0, 7]), pd.array(y, "Int64"), pd.array(y > 0, "boolean"),
        pd.array(words, "string"),
    ):  # fmt: skip
        model = make_layout()
        assert_same(model.fit_transform(case.X, spelt), Z)
        assert list(model.classes_) == sorted(set(np.ravel(spelt)))


def test_whole_numbers_are_amounts_or_codes_as_the_data_says(case):
    def guess(X, y, **options):
        return GradientDiffusionMap(2, random_state=0, **options).fit(X, y).target_type_

    years, counts = np.round(2000 + 5 * case.t), case.r.poisson(np.exp(2 + case.X[:, 0]))
    ratings = np.clip(np.round(3 + case.X[:, 0] + 0.5 * case.r.normal(size=300)), 1, 5)
    for amounts in (years, years.astype(int), counts, ratings):
        assert guess(case.X, amounts) == "regression"
    assert guess(*load_diabetes(return_X_y=True)) == "regression"
    X, digits = load_digits(return_X_y=True)
    assert guess(X, digits) == guess(X, 10.0 * digits) == "classification"
    assert guess(case.X, years, target_type="classification") == "classification"


def test_the_targets_units_do_not_matter(case):
    plain, moved = (
        GradientDiffusionMap(random_state=0).fit(case.X, t) for t in (case.t, 1e9 + 1e3 * case.t)
    )
    assert_same(moved.embedding_, plain.embedding_, 1e-4)
    assert_same((moved.predict(case.Q) - 1e9) / 1e3, plain.predict(case.Q), 1e-4)


def test_ids(make, case):
    with pytest.warns(UserWarning, match="look like IDs"):
        assert make().fit(case.X, np.arange(300)).target_type_ == "regression"
    with pytest.raises(ValueError, match="Every class in y has one member"):
        make().fit(case.X, np.arange(300).astype(str))


@pytest.mark.parametrize("rare", ["one row", "few rows"])
def test_tiny_classes_fit(make, case, rare):
    y = np.r_[2, case.y[1:]] if rare == "one row" else (case.X[:, 0] > 2).astype(int)
    model = make()
    assert np.isfinite(model.fit_transform(case.X, y)).all()
    assert_same(model.predict_proba(case.Q).sum(axis=1), 1)
    assert np.mean(model.predict(case.X) == y) > 0.9


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.zeros(300, int), "one class"),
        (np.full(300, 2.5), "constant"),
        (np.r_[np.inf, np.linspace(0, 1, 299)], "infinite in row 0"),
        (np.eye(300), "300 outputs, over the limit of 256"),
        (np.arange(299) % 2, "299 rows but X has 300"),
        (np.full(300, np.nan), "0 labelled"),
        (np.arange(300) % 3 - 1, "unlabeled=-1.*unlabeled=None"),
    ],
)
def test_bad_targets_are_named(make, case, y, message):
    with pytest.raises(ValueError, match=message):
        make().fit(case.X, y)


@pytest.mark.parametrize("make", [GradientLayout, GradientOuterProduct], indirect=True)
def test_a_thousand_classes_need_no_jacobian_array(make):
    X, y = np.random.default_rng(0).normal(size=(3000, 50)), np.arange(3000) % 1000
    tracemalloc.start()
    model = make(2, target_type="classification").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e8 and model.predict_proba(X[:3]).shape == (3, 1000)


def test_every_mark_of_an_unlabelled_row_is_the_same(make_layout, case):
    known, y = np.arange(300) % 3 == 0, case.y
    model = make_layout(unlabeled=-1)
    Z = model.fit_transform(case.X, np.where(known, y, -1))
    assert Z.shape[0] == 300 and np.mean(model.predict(case.X) == y) > 0.93
    for gap in (np.nan, None, pd.NA):
        words = ["ab"[c] if k else gap for c, k in zip(y, known, strict=True)]
        assert_same((model := make_layout()).fit_transform(case.X, words), Z)
        assert list(model.classes_) == ["a", "b"]
    assert_same(make_layout().fit_transform(case.X, np.where(known, y, np.nan)), Z)
    assert make_layout().fit(case.X, np.where(known, case.t, np.nan)).skill_ > 0.8
    assert list(make_layout(unlabeled=None).fit(case.X, y + known - 1).classes_) == [-1, 0, 1]


def test_many_outputs_and_many_labels(make, case):
    outputs = make().fit(case.X, np.c_[case.t, case.X[:, 2]])
    assert outputs.target_type_ == "regression" and not hasattr(outputs, "predict_proba")
    assert outputs.gradients(case.Q).shape == (40, 2, 5)
    assert np.abs(outputs.predict(case.Q)[:, 1] - case.Q[:, 2]).mean() < 0.1
    labels = make().fit(case.X, case.X[:, :3] > 0)
    assert labels.target_type_ == "multilabel"
    assert np.mean(labels.predict(case.Q) == (case.Q[:, :3] > 0)) > 0.9


def test_decimals_are_numbers_and_a_mask_or_na_is_no_label(case, tmp_path):
    def fit(y, X=case.X, **options):
        return GradientDiffusionMap(random_state=0, **options).fit(X, y)

    hidden, t = np.arange(300) % 3 == 0, case.t.round(3)
    assert_same(fit([Decimal(str(value)) for value in t]).embedding_, fit(t).embedding_)
    expected = fit(np.where(hidden, np.nan, case.y)).embedding_
    assert_same(
        fit(np.ma.array(np.where(hidden, 1 - case.y, case.y), mask=hidden)).embedding_, expected
    )
    model = fit(pd.Series(case.y, dtype="Int64").mask(hidden), unlabeled=pd.NA)
    assert_same(model.embedding_, expected)
    gdmaps.save(model, tmp_path / "model")
    gaps = case.X > 2
    assert_same(
        fit(t, np.ma.array(case.X, mask=gaps)).embedding_,
        fit(t, np.where(gaps, np.nan, case.X)).embedding_,
    )


@pytest.mark.parametrize("given", [list, pd.Series, pl.Series])
def test_one_long_label_takes_no_room_in_the_other_rows(given, tmp_path):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = ["x" * 20_000, *np.where(X[1:, 0] > 0, "a", "b").tolist()]
    tracemalloc.start()
    model = GradientDiffusionMap(2).fit(X, given(y), groups=given([y[0], *"pqr" * 999, "p", "q"]))
    gdmaps.save(model, tmp_path / "model")
    predicted = gdmaps.load(tmp_path / "model").predict(X)
    assert len(gdmaps.explain.quality(model).by_group) == 4
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.mean(predicted == np.array(y, object)) > 0.95
    assert peak < 1.5e8  # room for it in every row would be 2.4e8
