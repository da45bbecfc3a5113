"""Named metrics: their distances against scikit-learn's, and what a model does with them."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from samples import counts
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier

import gdmaps
from gdmaps import GradientDiffusionMap, GradientLayout, GradientOuterProduct, InputError, explain
from gdmaps.compute.device import namespace, to_host
from gdmaps.inputs.metric_names import BOOLEAN, MEASURED, NAMED, SAME_NEIGHBOURS

pytestmark = pytest.mark.filterwarnings("ignore:Data was converted to boolean")
GENERAL = [name for name in MEASURED if name != "haversine"]


def measured(model, X):
    """The model's own distances from new rows to the fitted ones, in the order of the input."""
    fitted = model.fitted_
    rows, ruler = fitted.space.locate(fitted.space.read(X)).X, fitted.view.kernel.rule.gauge.ruler
    xp = namespace(rows)
    index = xp.asarray(np.tile(fitted.record.distinct, (rows.shape[0], 1)).astype(np.int32))
    return to_host(ruler.measure(rows)(xp.arange(rows.shape[0]), index)) ** 0.5


def expected(name, Q, X):
    """In the form that the ruler has, which ranks the same."""
    options = {
        "seuclidean": {"V": X.var(axis=0)},
        "mahalanobis": {"VI": np.linalg.pinv(np.cov(np.nan_to_num(X).T, ddof=0))},
    }
    found = pairwise_distances(Q, X, metric=name, **options.get(name, {}))
    forms = {
        "correlation": found**0.5,
        "hamming": found * X.shape[1],
        "haversine": 2 * np.sin(found / 2),
    }
    return forms.get(name, found)


def test_every_name_that_scikit_learn_can_compute_is_taken():
    X = np.random.default_rng(0).random((5, 2))
    with pytest.raises(ValueError) as refusal:
        pairwise_distances(X, metric="none")
    offered = set(str(refusal.value).split("{")[1].split("}")[0].replace("'", "").split(", "))
    assert len(offered) > 20 and offered - {"precomputed", "wminkowski"} <= set(NAMED)


@pytest.mark.parametrize("name", GENERAL)
def test_dense_distances_are_scikit_learn_s(name, device):
    X = counts(150)[0] * np.where(np.arange(30) % 7, 1, -1)
    X[3], X[-1] = X[3] * (name == "correlation"), X[-1] * (name == "correlation")
    model = GradientDiffusionMap(2, metric=name, device=device).fit(X[:120])
    rtol = 0.05 if name == "seuclidean" else 1e-6  # its deviations leave wild values aside
    wanted = np.nan_to_num(expected(name, X[120:], X[:120]))
    np.testing.assert_allclose(measured(model, X[120:]), wanted, rtol, 1e-7)


@pytest.mark.parametrize("signs", [1, np.where(np.arange(300) % 7, 1, -1)])
@pytest.mark.parametrize("name", [n for n in GENERAL if n not in ("seuclidean", "mahalanobis")])
def test_sparse_distances_are_scikit_learn_s_in_either_container(name, signs):
    X = counts(100, 300, 0.2)[0] * signs
    wanted = expected(name, X[80:], X[:80])
    for fitted in (X[:80], sp.csr_array(X[:80])):
        model = GradientDiffusionMap(2, metric=name).fit(fitted)
        for new in (X[80:], sp.coo_matrix(X[80:])):
            np.testing.assert_allclose(measured(model, new), wanted, 1e-6, 1e-7)


@pytest.mark.parametrize("name", ["manhattan", "chebyshev", "hamming", "braycurtis", "canberra"])
def test_rows_kept_as_bytes_are_compared_with_any_new_ones(name, device):
    X = counts(150)[0] * 4
    model = GradientDiffusionMap(2, metric=name, device=device).fit(X[:120])
    for new in (X[120:], X[120:] + 0.5 * (name != "hamming"), X[120:] * 256, -X[120:]):
        np.testing.assert_allclose(measured(model, new), expected(name, new, X[:120]), 1e-6)


def test_haversine_goes_round_the_globe(device):
    r = np.random.default_rng(0)
    X = np.c_[r.uniform(-1.5, 1.5, 200), r.uniform(-np.pi, np.pi, 200)]
    model = GradientLayout(metric="haversine", device=device).fit(X[:150])
    np.testing.assert_allclose(measured(model, X[150:]), expected("haversine", X[150:], X[:150]))


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_a_gap_is_its_column_s_median_except_under_nan_euclidean(container):
    X, y = counts(121, 300, 0.3)
    X[np.random.default_rng(1).random(X.shape) < 0.05] = np.nan
    medians = np.nanquantile(X[:101], 0.5, axis=0, method="lower")
    for name, rows in (("nan_euclidean", X), ("manhattan", np.where(np.isnan(X), medians, X))):
        model = GradientLayout(metric=name).fit(container(X[:101]), y[:101])
        wanted = expected(name, rows[101:], rows[:101])
        np.testing.assert_allclose(measured(model, container(X[101:])), wanted, 1e-6)


@pytest.mark.parametrize("y", [None, np.arange(400) % 2])
def test_hamming_counts_a_label_once_however_rare(y):
    r = np.random.default_rng(0)
    codes = np.c_[r.integers(3, size=(450, 6)), r.integers(70, size=450), r.integers(2, size=450)]
    codes[-1, 0] = codes[-1, 6] = 99
    frame = pd.DataFrame(codes).rename(columns=str).astype(dict.fromkeys("0126", str))
    model = GradientLayout(metric="hamming").fit(frame[:400], y)
    wanted = 8 * cdist(codes[400:], codes[:400], "hamming")
    np.testing.assert_allclose(measured(model, frame[400:]), wanted)


def test_under_hamming_codes_are_labels_to_the_field_too():
    r = np.random.default_rng(0)
    family, ancestors = np.arange(800) % 12, r.integers(20, size=(12, 30))
    X = np.where(r.random((800, 30)) < 0.35, ancestors[family], r.integers(20, size=(800, 30)))
    model = GradientLayout(metric="hamming", random_state=0).fit(X[:600], family[:600] % 2 == 0)
    assert np.mean(model.predict(X[600:]) == (family[600:] % 2 == 0)) > 0.9
    assert len(model.feature_importances_) == 30 and model.gradient_columns_[0] == "x0=0"


@pytest.mark.parametrize("name", ["jaccard", "braycurtis", "canberra", "correlation", "chebyshev"])
def test_the_graph_joins_each_row_to_its_true_neighbours(name):
    X = counts()[0] * np.random.default_rng(0).lognormal(size=(360, 30))
    joined = GradientLayout(metric=name).fit(X).affinity_matrix_.toarray() > 0
    distances = pairwise_distances(X, metric=name) + np.diag(np.full(360, np.inf))
    assert joined[distances < np.sort(distances)[:, [14]] - 1e-9].all()


@pytest.mark.parametrize("y", [None, np.arange(1500) % 3])
def test_a_walk_finds_new_and_fitted_rows_the_same_share_of_their_neighbours(y, device):
    r = np.random.default_rng(0)
    parts = sp.random_array((400, 1024), density=0.004, rng=r).toarray() > 0
    families = r.integers(400, size=(40, 8))[np.arange(1700) % 40]
    X = parts[np.where(r.random((1700, 8)) < 0.6, families, r.integers(400, size=(1700, 8)))].any(1)
    found = []
    for search in ("exact", "cells"):
        options = {"neighbor_search": search, "random_state": 0, "device": device}
        model = GradientLayout(metric="jaccard", **options).fit(X[:1500], y).fitted_
        rows = model.space.locate(model.space.read(X[1500:]))
        field = model.predictor and model.predictor.field
        new = to_host(model.view.kernel.connect(rows, field, rows.X).neighbors)
        found.append((model.view.kernel.graph.between_input_rows() > 0, new))
    (exact, new_exact), (walked, new_walked) = found
    assert 0.9 < (exact * walked).sum() / exact.sum() < 1
    assert (new_exact[:, :, None] == new_walked[:, None]).any(axis=2).mean() > 0.9


@pytest.mark.parametrize("search", ["exact", "cells"])
@pytest.mark.parametrize("name", ["jaccard", "manhattan", "correlation"])
def test_a_result_depends_on_no_batch_order_or_thread_count(name, search):
    X, y = counts(700)
    options = {"metric": name, "neighbor_search": search, "random_state": 0}
    model = GradientLayout(**options).fit(X[:600], y[:600])
    other = GradientLayout(n_jobs=1, **options).fit(X[599::-1], y[599::-1])
    np.testing.assert_allclose(other.embedding_[::-1], model.embedding_, atol=1e-6)
    np.testing.assert_allclose(model.transform(X[:600]), model.embedding_, atol=1e-6)
    alone = np.concatenate([model.transform(X[[i]]) for i in range(600, 610)])
    np.testing.assert_allclose(alone, model.transform(X[600:])[:10], atol=1e-4)


@pytest.mark.parametrize("shape", [(360, 30, 0.5), (360, 260, 0.06)], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", ["jaccard", "braycurtis", "correlation", "hamming", "mahalanobis"])
def test_a_model_predicts_explains_and_is_saved_whole(name, shape, tmp_path):
    X, y = counts(*shape)[0], np.arange(360) % 2
    X[:, 0] = 300 * (y == 0)
    rows = sp.csr_array(X) if shape[1] > 256 else X
    model = GradientLayout(metric=name, random_state=0).fit(rows[:300], y[:300])
    assert np.mean((model.predict(rows[300:]) == 0) == (y[300:] == 0)) > 0.9
    assert model.feature_importances_.argmax() == 0
    parts = explain.contributions(model, rows[300:], output=0)
    assert parts.abs().mean().idxmax() == "x0"
    np.testing.assert_allclose(parts.sum(axis=1) + parts.baseline, parts.prediction, atol=1e-6)
    assert np.mean(model.outside_score(rows[300:]) > 1) < 0.2
    strange = np.tile(5000.0 * (np.arange(shape[1]) > 0), (2, 1))
    assert (model.outside_score(strange) > 1).all()
    gdmaps.save(model, tmp_path / "model")
    loaded = gdmaps.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.transform(rows[300:]), model.transform(rows[300:]))
    assert explain.quality(loaded) == explain.quality(model)


def test_quality_counts_the_neighbours_of_the_metric():
    X, y = counts(250)
    X *= np.random.default_rng(0).lognormal(0, 2, 30)
    model = GradientLayout(metric="canberra", random_state=0).fit(X, y)
    before = pairwise_distances(X, metric="canberra").argsort()[:, 1:11]
    after = pairwise_distances(model.embedding_).argsort()[:, 1:31]
    kept = (before[:, :, None] == after[:, None]).any(axis=2).mean()
    assert explain.quality(model).overall.kept == pytest.approx(kept, abs=0.002)


@pytest.mark.parametrize("name", [*BOOLEAN[:2], "correlation"])
def test_the_whole_model_is_blind_to_what_its_metric_is(name, make):
    (X, y), r = counts(), np.random.default_rng(1)
    changed = X * r.lognormal(size=(360, 1 if name == "correlation" else 30))
    changed += r.normal(0, 50, (360, 1)) * (name == "correlation")
    model = make(metric=name).fit(X[:300], y[:300])
    asked = [model.predict_proba, model.outside_score]
    asked += [model.transform] * (name in BOOLEAN or not isinstance(model, GradientOuterProduct))
    for ask in asked:
        np.testing.assert_allclose(ask(changed[300:]), ask(X[300:]), atol=1e-4)


@pytest.mark.parametrize("shape", [(200, 12, 0.6), (200, 300, 0.08)], ids=["dense", "sparse"])
def test_gradients_under_correlation_are_those_of_the_prediction(shape):
    X, y = counts(*shape)
    model = GradientLayout(metric="correlation", random_state=0).fit(X, X[:, 0] / X.std(axis=1) + y)
    rows = (X[:20] + X[20:40]) / 2
    step = np.random.default_rng(0).normal(size=rows.shape) * 1e-4 * (rows > 0)
    change = (model.predict(rows + step) - model.predict(rows - step)) / 2
    np.testing.assert_allclose(
        (model.gradients(rows) * step).sum(1), change, atol=0.02 * change.std()
    )


@pytest.mark.parametrize("name", ["jaccard", "hamming", "correlation", "mahalanobis"])
def test_bits_give_one_result_in_any_type(name, make_layout, tmp_path):
    X, y = counts(340, 260, 0.4)
    weights, asked = 1.0 * (np.arange(300) > 1), []
    for bits in (X > 0, np.float32(X > 0)):
        gdmaps.save(
            make_layout(metric=name).fit(bits[:300], y[:300], sample_weight=weights), tmp_path / "m"
        )
        model = gdmaps.load(tmp_path / "m")
        asked.append(np.c_[model.transform(bits), model.outside_score(bits)])
    np.testing.assert_allclose(*asked, atol=1e-6)


@pytest.mark.parametrize(("alias", "name"), SAME_NEIGHBOURS.items())
def test_other_names_for_a_metric_give_its_result(alias, name):
    X = counts(60)[0]
    a, b = (GradientLayout(metric=m, random_state=0).fit_transform(X) for m in (alias, name))
    np.testing.assert_array_equal(a, b)


def test_columns_keep_their_units_unless_asked_or_of_mixed_kinds():
    X = np.random.default_rng(0).random((100, 6)) * [1, 1, 1, 1, 1, 1000]
    assert not GradientLayout(metric="manhattan").fit(X).scaled_
    model = GradientLayout(metric="manhattan", scale=True).fit(X)
    wanted = cdist(X[:9] / X.std(axis=0), X / X.std(axis=0), "cityblock")
    assert model.scaled_ and np.allclose(measured(model, X[:9]), wanted)
    frame = pd.DataFrame(X).rename(columns=str).assign(kind=["a", "b"] * 50)
    assert GradientLayout(metric="manhattan").fit(frame).scaled_


@pytest.mark.parametrize("name", GENERAL)
def test_odd_rows_give_finite_results(name):
    X, y = counts(90)
    X[0], X[1], X[2], X[3, 3], X[4, 4], X[:, 5] = 0, 7, X[6], 1e30, np.nan, 1
    weights = 1.0 * (np.arange(90) != 8)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        model = GradientLayout(metric=name, random_state=0).fit(
            X.astype(np.float32), y, sample_weight=weights
        )
        new = model.transform(np.r_[X[:9] * 1.5, np.full((1, 30), np.nan)])
        tiny = GradientDiffusionMap(1, metric=name).fit_transform(X[10:14])
    assert all(np.isfinite(each).all() for each in (model.embedding_, new, tiny))
    shown = KNeighborsClassifier().fit(model.embedding_, y).predict(None)
    assert np.mean(shown == y) > 0.6


@pytest.mark.parametrize(
    ("options", "X", "cause"),
    [
        ({"metric": "tanimoto"}, counts(40)[0], "must be one of .*'jaccard'"),
        ({"metric": lambda a, b: 0}, counts(40)[0], "takes a name.*precomputed"),
        ({"metric": "dice", "kernel": "published"}, counts(40)[0], "formula of Euclidean"),
        ({"metric": "jaccard"}, counts(40)[0] + 1, "which entries are 0"),
        ({"metric": "hamming"}, np.random.default_rng(0).random((40, 5)), "equally far"),
        ({"metric": "mahalanobis"}, counts(20, 60)[0], "equally far"),
        ({"metric": "mahalanobis"}, counts(9, 5000)[0], "up to 4,096 columns"),
        ({"metric": "haversine"}, counts(40)[0], "2 columns"),
        ({"metric": "haversine"}, counts(40, 2)[0], "radians"),
    ],
)
def test_what_a_metric_cannot_take_is_refused(options, X, cause):
    with pytest.raises(InputError, match=cause):
        GradientLayout(**options).fit(X)


@pytest.mark.parametrize("filled", [0.05, 0.4])
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
def test_huge_input_is_held_small_to_the_same_effect(name, filled, monkeypatch):
    X, y = counts(340, 300, filled)
    usual = GradientDiffusionMap(metric=name, random_state=0).fit(X[:300] > 0, y[:300])
    monkeypatch.setattr("gdmaps.inputs.schema.HUGE", 1000)
    model = GradientDiffusionMap(metric=name, random_state=0).fit(X[:300] > 0, y[:300])
    assert sp.issparse(model.fitted_.space.sample.matrix) == (filled < 0.1)
    np.testing.assert_allclose(model.predict_proba(X > 0), usual.predict_proba(X > 0), atol=0.02)
