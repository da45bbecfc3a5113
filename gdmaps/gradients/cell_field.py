"""The default gradient estimator, behind the public interface."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from gdmaps.compute.threads import threads
from gdmaps.gradients.estimators import GradientEstimator
from gdmaps.gradients.evidence import Evidence
from gdmaps.gradients.fitting import Residuals
from gdmaps.gradients.nesting import fit_field
from gdmaps.gradients.wild import warn_of_wild
from gdmaps.inputs.labels import Kin
from gdmaps.inputs.matrix import as_matrix, as_weights
from gdmaps.inputs.metrics import Metric
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.schema import Schema
from gdmaps.inputs.targets import read_target


class CellField(GradientEstimator):
    """An additive trend, a smooth term, and kernel ridge models on cells under a learned metric.

    This is what `gradient_estimator=None` uses. It has nothing to tune.

    Parameters
    ----------
    random_state : int, Generator or None, default=0
        Matters only when it is fitted on its own.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> CellField().fit(X, X @ [[3.0], [-1.0]]).jacobian(X[:1]).round(1)
    array([[[ 3., -1.]]])
    """

    def __init__(self, random_state: Any = 0) -> None:
        self.random_state = random_state

    def fit(self, X: np.ndarray, Y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        matrix, rng = as_matrix(X, None, 2), np.random.default_rng(self.random_state)
        weights = as_weights(sample_weight, matrix.shape[0])
        target = read_target(Y, len(weights), "regression", None)
        with threads(-1):
            roles = Schema(matrix.shape[1], None, Metric("euclidean")).roles
            rows = Rows.of(matrix, weights > 0, "auto", False, roles, rng)
            evidence = Evidence.of(rows, target, weights, Kin())
            field, _ = fit_field(rows, evidence, True, Residuals.cells, rng, nest=False)
        self.field_ = replace(field, regressor=field.regressor.final())
        warn_of_wild(target, evidence.wild)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        with threads(-1):
            return self.field_.respond(X)

    def jacobian(self, X: np.ndarray) -> np.ndarray:
        with threads(-1):
            return self.field_.jacobians(X)
