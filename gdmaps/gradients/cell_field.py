"""The default gradient estimator, behind the public interface."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gdmaps.compute.threads import threads
from gdmaps.gradients.estimators import GradientEstimator
from gdmaps.gradients.fitting import fit_field
from gdmaps.inputs.matrix import as_matrix, as_weights
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.targets import read_target


class CellField(GradientEstimator):
    """Kernel ridge models on overlapping cells, under a learned metric.

    This is what `gradient_estimator=None` uses. It has nothing to tune, and `random_state`
    matters only when it is fitted on its own.
    """

    def __init__(self, random_state: Any = 0) -> None:
        self.random_state = random_state

    def fit(self, X: NDArray, Y: NDArray, sample_weight: NDArray | None = None) -> Self:
        """Fit Y as a regression."""
        X, rng = as_matrix(X, None, 2, "CellField"), np.random.default_rng(self.random_state)
        weights = as_weights(sample_weight, X.shape[0])
        target = read_target(Y, len(weights), "regression", None)
        with threads(-1):
            rows = Rows.of(X, weights > 0, "auto", False, None, rng)
            self.field_ = fit_field(rows, target, weights, None, None, True, rng)[0].final()
        return self

    def predict(self, X: NDArray) -> NDArray:
        """The field's values."""
        with threads(-1):
            return self.field_.respond(X)

    def jacobian(self, X: NDArray) -> NDArray:
        """The field's Jacobians, in closed form."""
        with threads(-1):
            return self.field_.jacobians(X)
