"""Signal is kept, and predictions are right, on tables as people have them."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scores import assert_same, delivered
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors

from gdmaps import GradientDiffusionMap, GradientLayout, GradientOuterProduct, LocalLinear


@pytest.fixture
def r():
    return np.random.default_rng(0)


def fit(X, y, **given):
    return GradientOuterProduct(random_state=0).fit(X, y, **given)


def neighbours(points, k):
    return NearestNeighbors(n_neighbors=k).fit(points).kneighbors(return_distance=False)


def test_gradients_improve_as_rows_are_added(r):
    at, errors = r.uniform(-0.9, 0.9, (300, 5)), []
    truth = np.c_[2 * np.cos(2 * at[:, 0]), at[:, 2], at[:, 1], 0 * at[:, :2]]
    for n in (500, 12_000):
        X = r.uniform(-1, 1, (n, 5))
        model = fit(X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.5 * r.normal(size=n))
        errors.append(np.linalg.norm(model.gradients(at) - truth) / np.linalg.norm(truth))
    assert errors[1] < min(0.15, errors[0] / 1.5)


def test_a_noisy_line_has_its_slope_everywhere(r):
    X = r.uniform(-1, 1, (16_000, 1))
    assert_same(fit(X, 2 * X[:, 0] + r.normal(size=16_000)).gradients(0.9 * X[:500]), 2, 0.25)


def test_a_large_value_that_a_column_predicts_is_signal(r):
    X = r.normal(size=(9500, 5))
    y = X[:, 1] + 100 * (X[:, 0] > 2.5)
    model = fit(X[:1500], y[:1500])
    assert not len(model.wild_rows_) and r2_score(y[1500:], model.predict(X[1500:])) > 0.6
    assert 80 < model.predict(X[1500:][X[1500:, 0] > 2.7]).mean() < 120
    assert model.skill_ == pytest.approx(r2_score(y[:1500], model.predict(X[:1500])), abs=0.01)


@pytest.mark.parametrize("kind", ["claims", "log-normal"])
def test_predictions_have_the_targets_mean(r, kind):
    X = r.normal(size=(6000, 5))
    y = np.exp(X[:, 0] + r.normal(size=6000))
    if kind == "claims":
        y *= 500 * (r.random(6000) < 0.1)
    model = fit(X[:3000], y[:3000])
    assert model.predict(X[:3000]).mean() == pytest.approx(y[:3000].mean(), rel=0.03)
    assert model.predict(X[3000:]).mean() == pytest.approx(y[:3000].mean(), rel=0.1)
    assert model.predict(X).min() >= 0


@pytest.mark.parametrize("estimator", [None, LocalLinear()])
def test_mistyped_targets_are_named_and_do_no_harm(r, estimator):
    X = r.normal(size=(1400, 4))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.2 * r.normal(size=1400)
    model, typed = GradientDiffusionMap(gradient_estimator=estimator, random_state=0), y[:400] + 0
    clean = delivered(model, X[:400], y[:400], X[400:], y[400:])
    typed[[7, 90]] = 1000 * y.std()
    with pytest.warns(UserWarning, match=r"2 wild .* row 7 .* row 90"):
        judge = KNeighborsRegressor(15).fit(model.fit_transform(X[:400], typed), y[:400])
    assert model.wild_rows_.tolist() == [7, 90]
    assert judge.score(model.transform(X[400:]), y[400:]) > clean - 0.02


@pytest.mark.parametrize(("labels", "n"), [(150, 3000), (1000, 12_000)])
def test_a_text_column_may_have_any_number_of_labels(r, labels, n):
    codes = r.integers(labels, size=n + 500)
    X = pd.DataFrame({"town": [f"t{code}" for code in codes], "x": r.normal(size=n + 500)})
    y = r.normal(size=labels)[codes] + 0.2 * r.normal(size=n + 500)
    model = fit(X[:n], y[:n])
    assert min(model.skill_, r2_score(y[n:], model.predict(X[n:]))) > 0.9
    assert model.feature_importances_[0] > 0.9
    assert fit(X[:n], r.permutation(y[:n])).skill_ < 0.01


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sp.csr_array])
@pytest.mark.parametrize("spread", [0, 1])
def test_a_gap_is_information(r, form, spread):
    X, y = r.normal(size=(600, 3)), r.random(600) < 0.4
    X[:, 1] = np.where(y, np.nan, 1 + spread * X[:, 1])
    model = fit(form(X[:400]), y[:400])
    assert model.skill_ > 0.95 and (model.predict(form(X[400:])) == y[400:]).all()
    assert model.feature_importances_.argmax() == 1 and model.gradients(form(X)).shape[-1] == 3


@pytest.mark.parametrize("width", [2048, 2049, 20_000])
def test_no_count_of_columns_is_a_cliff(r, width):
    X = r.standard_normal((1000, width), np.float32)
    assert fit(X, X[:, 7] > 0).skill_ > 0.9


def test_nor_is_a_count_of_text_columns(r):
    codes = r.integers(30, size=(1000, 69))
    X = pd.DataFrame(np.char.add("v", codes.astype(str)))
    assert fit(X, codes[:, 7] < 15).skill_ > 0.9


def test_a_date_shares_no_unit_with_one_hot_columns(r):
    days, rooms = r.integers(700, size=900), r.integers(30, size=(900, 6))
    X = pd.DataFrame(np.char.add("v", rooms.astype(str))).rename(columns=str)
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    model = fit(X, np.sin(days / 58) + rooms[:, 0] % 2 + 0.2 * r.normal(size=900))
    assert model.scaled_ and model.skill_ > 0.89


@pytest.mark.parametrize("seed", range(3))
def test_a_weak_rare_signal_reaches_the_picture(seed):
    r = np.random.default_rng(seed)
    X = pd.DataFrame(r.normal(size=(8000, 12))).rename(columns=str)
    logits = X.to_numpy()[:, :4].sum(axis=1) / 2 - 3.4
    X = X.assign(**{f"text{j}": r.choice(list("abcdef"), 8000) for j in range(5)})
    y = r.random(8000) < 1 / (1 + np.exp(-logits))
    model = GradientLayout(scale=True, random_state=0).fit(X[:4000], y[:4000])
    voters = KNeighborsRegressor(200).fit(model.embedding_, y[:4000])
    best = roc_auc_score(y[4000:], logits[4000:])
    assert roc_auc_score(y[4000:], model.predict_proba(X[4000:])[:, 1]) > best - 0.02
    assert roc_auc_score(y[4000:], voters.predict(model.transform(X[4000:]))) > best - 0.06


@pytest.mark.parametrize("form", [lambda X: X, lambda X: pd.get_dummies(X).to_numpy(float)])
def test_only_labels_that_matter_make_islands(r, form):
    X = pd.DataFrame(r.normal(size=(1500, 3)), columns=["x", "u", "v"])
    X = X.assign(idle=r.choice(list("abc"), 1500), plan=r.choice(list("pq"), 1500))
    y = X.x + (X.plan == "p") + 0.3 * r.normal(size=1500)
    near = neighbours(GradientLayout(random_state=0).fit_transform(form(X), y), 10)
    idle, plan = ((X[c].to_numpy()[near] == X[[c]].to_numpy()).mean() for c in ("idle", "plan"))
    assert idle < 0.4 and plan > 0.95


def test_counts_as_weights_are_repeated_rows(r):
    X = 1.0 * r.integers(3, size=(5000, 3))
    y = r.random(5000) < r.beta(1, 1, (3, 3, 3))[tuple(X.T.astype(int))]
    rows, counts = np.unique(np.c_[X, y], axis=0, return_counts=True)
    repeated, weighted = fit(X, y), fit(rows[:, :3], rows[:, 3] > 0, sample_weight=counts)
    assert weighted.skill_ == pytest.approx(repeated.skill_) and repeated.skill_ > 0.2
    assert_same(weighted.predict_proba(X), repeated.predict_proba(X), 1e-6)


def test_one_heavy_weight_does_not_silence_the_rest(r):
    X = r.normal(size=(1600, 5))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.4 * r.normal(size=1600)
    model = fit(X[:800], y[:800], sample_weight=np.r_[10_000, np.ones(799)])
    assert r2_score(y[800:], model.predict(X[800:])) > 0.85


@pytest.mark.parametrize("kind", ["a fine grid", "two far clusters"])
def test_merging_does_not_chain(r, kind):
    from gdmaps.inputs.rows import Rows
    from gdmaps.inputs.schema import Schema

    far = 1e7 * (np.arange(600) % 2) + r.normal(size=600)
    X = (np.linspace(0, 1, 2_000_000) if kind == "a fine grid" else far)[:, None]
    rows = Rows.of(X, np.ones(len(X), bool), "auto", True, Schema(1, None, False).roles, r)
    assert len(rows.points) > 0.99 * len(X)


def test_seven_rows_of_one_class_stay_together(r):
    y = np.r_[np.full(7, 6), r.integers(6, size=1193)]
    X = r.normal(size=(1200, 300)) + (1.5 * (r.random((7, 300)) < 0.1))[y]
    near = neighbours(GradientLayout(random_state=0).fit_transform(X, y), 6)
    assert (near[:7] < 7).mean() > 0.7


def test_spaced_codes_of_small_classes_are_classes(r):
    k = np.repeat(np.arange(100), 4)
    model = fit(3 * r.normal(size=(100, 10))[k] + r.normal(size=(400, 10)), 1000 + 7 * k)
    assert model.target_type_ == "classification" and len(model.classes_) == 100


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_one_positive_row_wherever_it_falls(r):
    X = r.normal(size=(30, 3))
    for row in range(30):
        assert np.isfinite(fit(X, np.arange(30) == row).gradients(X)).all()


def test_with_more_columns_than_rows_a_contrast_of_correlated_ones_is_not_penalised(monkeypatch):
    r = np.random.default_rng(0)
    X = r.normal(size=(80, 1)) + 0.3 * r.normal(size=(80, 100))
    y = X[:, :50].sum(axis=1) - X[:, 50:].sum(axis=1)
    usual = GradientLayout(random_state=0).fit(X, y).predict(X)
    monkeypatch.setattr("gdmaps.gradients.shrinkage.STEADY", 0)
    np.testing.assert_array_equal(GradientLayout(random_state=0).fit(X, y).predict(X), usual)
