import numpy as np
import pytest
from numpy.testing import assert_allclose
from scores import held_out, shown
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import SVR

from gdmaps import (
    CellField,
    FiniteDifferences,
    GradientDiffusionMap,
    GradientEstimator,
    KnownFunction,
    LocalLinear,
)


def t(X):
    return X[:, 0] + X[:, 1] ** 2


@pytest.mark.parametrize(
    ("estimator", "most"),
    [
        (CellField(), 0.05),
        (LocalLinear(), 0.3),
        (FiniteDifferences(SVR(C=30)), 0.2),
        (KnownFunction(t), 1e-6),
    ],
)
def test_each_estimator_finds_a_known_gradient(make, estimator, most):
    r = np.random.default_rng(0)
    X, Q = r.normal(size=(600, 3)), r.uniform(-1, 1, (50, 3))
    truth = np.c_[np.ones(50), 2 * Q[:, 1], np.zeros(50)]
    alone = estimator.fit(X, t(X)[:, None]).jacobian(Q)[:, 0]
    model = make(gradient_estimator=estimator).fit(X, t(X))
    for found in (alone, model.gradients(Q)):
        assert np.linalg.norm(found - truth) < most * np.linalg.norm(truth)
    assert model.skill_ > 0.9


def test_a_forest_is_cross_fitted(make_embedder, case):
    model = make_embedder(gradient_estimator=RandomForestClassifier(20, random_state=0))
    noise = case.r.permutation(300) % 2
    assert shown(model.fit_transform(case.X, noise), noise) < 0.6 and model.skill_ < 0.02
    assert held_out(model, case.X, case.y) > 0.93


def test_a_classifier_gives_its_own_probabilities(make, case):
    y = np.array(["a", "b", "c"])[np.digitize(case.X[:, 0], [-0.5, 0.5])]
    model = make(gradient_estimator=LogisticRegression(tol=1e-8)).fit(case.X, y)
    expected = LogisticRegression(tol=1e-8).fit(case.X, y).predict_proba(case.Q)
    assert_allclose(model.predict_proba(case.Q), expected, atol=1e-5)


def test_a_function_may_give_the_second_of_two_classes(make, case):
    model = make(gradient_estimator=lambda X: 1 / (1 + np.exp(-5 * X[:, 0]))).fit(case.X, case.y)
    assert_allclose(
        model.predict_proba(case.Q)[:, 1], 1 / (1 + np.exp(-5 * case.Q[:, 0])), atol=1e-9
    )


def test_the_callers_own_class(make, case):
    class Plane(GradientEstimator):
        def fit(self, X, Y, sample_weight=None):
            self.model_ = LinearRegression().fit(X, Y, sample_weight)
            return self

        def predict(self, X):
            return self.model_.predict(X)

        def jacobian(self, X):
            return np.tile(self.model_.coef_, (len(X), 1, 1))

    y = np.where(np.arange(300) % 2, 100 * case.X[:, 3], np.nan)
    assert_allclose(
        make(gradient_estimator=Plane()).fit(case.X, y).gradients(case.Q)[0],
        [0, 0, 0, 100, 0],
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (lambda X: X, "gives 5 value"),
        (lambda X: np.full(len(X), np.nan), "NaN"),
        (LogisticRegression(), "regressor"),
    ],
)
def test_an_unfit_estimator_is_named(case, estimator, message):
    with pytest.raises(ValueError, match=message):
        GradientDiffusionMap(gradient_estimator=estimator).fit(case.X, case.t)
