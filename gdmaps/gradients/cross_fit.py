"""Any gradient estimator as a model whose fitted rows are left out by fold."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from gdmaps.compute.threads import slices
from gdmaps.gradients.estimators import GradientEstimator, KnownFunction
from gdmaps.gradients.outputs import Outputs
from gdmaps.inputs.labels import N_FOLDS, Observations


@dataclass(frozen=True)
class CrossFitted:
    """Estimator k left out fold k, and the last saw every row. Values are on the link's scale."""

    estimators: tuple[GradientEstimator, ...]
    link: Outputs

    @classmethod
    def fit(
        cls,
        estimator: GradientEstimator,
        X: np.ndarray,
        seen: Observations,
        folds: np.ndarray,
        link: Outputs,
    ) -> CrossFitted:
        """Fit on the observations, whose y holds the caller's outputs."""

        def without(fold: int) -> GradientEstimator:
            kept = folds[seen.distinct] != fold
            weights = seen.weights[kept] / seen.weights.mean()
            return clone(estimator).fit(X[seen.distinct[kept]], seen.y[kept], weights)

        known = isinstance(estimator, KnownFunction)
        return cls(tuple(map(without, [N_FOLDS] if known else range(N_FOLDS + 1))), link)

    def final(self) -> CrossFitted:
        """Only the estimator that saw every row."""
        return CrossFitted(self.estimators[-1:], self.link)

    def evaluate(
        self, z: np.ndarray, folds: np.ndarray | None = None, directions: np.ndarray | None = None
    ) -> np.ndarray:
        """Values (n, c) at z; given directions (n, q, c), the gradients (n, q, d) along them."""
        (n, d), c, last = z.shape, len(self.link.axis), len(self.estimators) - 1
        which = np.full(n, last) if folds is None else np.minimum(folds, last)
        result = np.empty((n, c) if directions is None else (n, directions.shape[1], d))
        scales = self.link.warp.slope(self.link.warp.fill[None])[0]
        for fold in np.unique(which):
            estimator, served = self.estimators[fold], np.flatnonzero(which == fold)
            for rows in (served[s] for s in slices(len(served), min(4096, 2**23 // (c * d)))):
                if directions is None:
                    result[rows] = self.link.warp(estimator.predict(z[rows]))
                else:
                    result[rows] = (directions[rows] * scales) @ estimator.jacobian(z[rows])
        return result
