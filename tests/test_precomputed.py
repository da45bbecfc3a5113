"""A matrix of distances in place of columns."""

from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from samples import counts
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import gdmaps
from gdmaps import GradientDiffusionMap, GradientLayout, GradientOuterProduct, InputError, explain
from gdmaps.compute.device import to_host


def layout(**options):
    return GradientLayout(metric="precomputed", random_state=0, **options)


@pytest.fixture(scope="module")
def known():
    X, y = counts(700, 60)
    D = cdist(X > 0, X[:300] > 0, "jaccard")
    model = layout().fit(D[:300], y[:300])
    return SimpleNamespace(D=D[:300], new=D[300:], y=y[:300], y_new=y[300:], model=model)


def test_new_rows_are_placed_predicted_and_saved(known, make, device, tmp_path):
    model = make(metric="precomputed", device=device).fit(known.D, known.y)
    fitted, placed = model.transform(known.D), model.transform(known.new)
    np.testing.assert_allclose(fitted, model.fit_transform(known.D, known.y), atol=1e-6)
    assert KNeighborsClassifier().fit(fitted, known.y).score(placed, known.y_new) > 0.95
    assert np.mean(model.predict(known.new) == known.y_new) > 0.95
    assert model.n_features_in_ == 300
    gdmaps.save(model, tmp_path / "model")
    np.testing.assert_allclose(
        gdmaps.load(tmp_path / "model").transform(known.new), placed, atol=1e-4
    )


def test_the_graph_joins_each_row_to_its_nearest(device):
    X = counts(600)[0]
    D = cdist(X, X, "canberra")
    joined = layout(device=device).fit(D).affinity_matrix_.toarray() > 0
    assert np.take_along_axis(joined, D.argsort()[:, 1:16], 1).all()


def test_it_works_in_cross_validation(known):
    pipeline = make_pipeline(GradientDiffusionMap(metric="precomputed"), LogisticRegression())
    assert cross_val_score(pipeline, known.D, known.y, cv=3, error_score="raise").min() > 0.93
    search = GridSearchCV(layout(), {"n_neighbors": [5, 10]}, scoring="accuracy", cv=2)
    assert search.fit(known.D, known.y).score(known.new, known.y_new) > 0.93


def test_a_twentieth_of_like_rows_is_outside_and_far_rows_are(known):
    assert 0.01 < np.mean(known.model.outside_score(known.new) > 1) < 0.1
    assert (known.model.outside_score(np.ones((2, 300))) > 1).all()
    assert not explain.drift(known.model, known.new)
    assert explain.drift(known.model, known.new**0.2).many_outside


def test_random_labels_stay_mixed_when_sorted(known):
    y = np.arange(300) // 150
    model = layout().fit(known.D, y)
    shown = KNeighborsClassifier(10).fit(model.embedding_, y).predict(None)
    assert np.mean(shown == y) < 0.58 and not explain.quality(model).predictable


def test_the_order_of_the_rows_is_of_no_matter():
    X, y = counts(600)
    D, order = cdist(X, X, "braycurtis"), np.random.default_rng(0).permutation(600)
    a, b = layout().fit_transform(D, y), layout().fit_transform(D[np.ix_(order, order)], y[order])
    np.testing.assert_allclose(a[order], b, atol=1e-4)


def test_copies_merge_and_rows_that_no_landmark_tells_apart_do_not():
    """700 pairs, each close together and as far as can be from the rest; then one copy."""
    pairs = np.r_[np.arange(1400), 0]
    D = np.where(pairs[:, None] // 2 == pairs // 2, 0.3 * (pairs[:, None] != pairs), 1.0)
    distinct = to_host(layout().fit(D).fitted_.record.distinct)
    assert distinct[0] == distinct[-1] and len(np.unique(distinct)) > 1390


def test_a_row_of_weight_0_is_placed(known):
    weights = 1.0 * (np.arange(300) >= 30)
    picture = layout().fit_transform(known.D, known.y, sample_weight=weights)
    assert (
        KNeighborsClassifier().fit(picture[30:], known.y[30:]).score(picture[:30], known.y[:30])
        > 0.9
    )


def test_a_frame_s_names_are_checked(known):
    names = [f"row {i}" for i in range(300)]
    model = layout().fit(pd.DataFrame(known.D, names, names), known.y)
    new = pd.DataFrame(known.new, columns=names)
    np.testing.assert_allclose(model.transform(new), known.model.transform(known.new), atol=1e-3)
    with pytest.raises(InputError, match="same order"):
        model.transform(new[names[::-1]])


def test_what_needs_no_columns_works(known):
    model = known.model
    found = explain.segments(model, known.new)
    assert list(found.table.name) == ["segment 0", "segment 1", "segment 2"]
    assert "match" not in str(found) and np.mean(found.labels == known.y_new) > 0.95
    assert explain.quality(model, known.D, permutations=1).predictable
    assert len(explain.likely_mislabels(model, 3)) == 3
    assert "Only distances were given" in explain.report(model, known.D, new=known.new).html
    figure = gdmaps.plot.overview(model, known.D)
    assert figure.axes[1].get_ylabel() == "eigenvalue"
    plt.close(figure)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model, D: model.gradients(D),
        lambda model, D: explain.importances(model),
        lambda model, D: explain.effects(model, D, 0),
        lambda model, D: explain.contrast(model, D, [0, 1, 2]),
        lambda model, D: layout().fit(D, model.predict(D), gradients=D),
        lambda model, D: layout(gradient_estimator=gdmaps.LocalLinear()).fit(D, model.predict(D)),
        lambda _, D: (
            GradientOuterProduct(metric="precomputed").fit(D, D[0]).get_mahalanobis_matrix()
        ),
        *(explain.contributions, explain.reasons, explain.sensitivities),
        *(explain.local_importances, explain.class_importances, explain.column_directions),
    ],
)
def test_what_needs_columns_says_so(known, ask):
    with pytest.raises(InputError, match=r"needs columns.*precomputed"):
        ask(known.model, known.D)


def test_attributes_along_columns_are_absent(known):
    model = GradientOuterProduct(metric="precomputed").fit(known.D, known.y)
    for name in ("feature_importances_", "gradient_columns_", "components_", "mean_"):
        with pytest.raises(AttributeError, match=f"{name} needs columns"):
            getattr(model, name)


def spoilt(D, value, both=True):
    D = D.copy()
    D[4, 7] = value
    D[7, 4] = value if both else D[7, 4]
    return D


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda D: D[:, :200], r"square.*\(300, 200\)"),
        (lambda D: spoilt(D, 0.123, False), r"not symmetric: X\[4, 7\] is 0.123"),
        (lambda D: spoilt(D, -0.1), "negative distance in row 4 .*column 7"),
        (lambda D: spoilt(D, np.nan), "NaN in row 4 .*column 7"),
        (lambda D: spoilt(D, np.inf), "infinity"),
        (lambda D: 1 - D, "similarities"),
        (lambda D: 1 - np.eye(len(D)), "equally far"),
        (lambda D: 0 * D, "cannot be told apart"),
        (sp.csr_array, "no sparse matrix"),
    ],
)
def test_a_matrix_that_is_not_of_distances_is_refused(known, spoil, cause):
    with pytest.raises(InputError, match=cause):
        layout().fit(spoil(known.D))


def test_rounding_is_no_fault(known):
    noise = np.random.default_rng(0).normal(0, 1e-6, known.D.shape)
    np.testing.assert_allclose(
        known.model.transform(known.D + noise), known.model.embedding_, atol=1e-3
    )
    assert layout().fit((known.D + noise).astype(np.float32), known.y).skill_ > 0.8


def test_new_rows_need_a_distance_to_every_fitted_row(known):
    with pytest.raises(InputError, match="distance to every fitted row"):
        known.model.transform(known.new[:, :299])
    with pytest.raises(InputError, match="negative"):
        known.model.predict(-known.new)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_s_checks_pass():
    results = check_estimator(GradientDiffusionMap(2, metric="precomputed"), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
