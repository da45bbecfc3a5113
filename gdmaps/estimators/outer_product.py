"""The linear half of the method."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from gdmaps.compute.device import Array, backend, dense, map_rows, namespace, to_host
from gdmaps.compute.progress import stage
from gdmaps.compute.state import device_of, moved
from gdmaps.compute.transfer import in_kind, on_host
from gdmaps.estimators.base import FieldEstimator
from gdmaps.gradients.estimators import KnownFunction, as_gradient_estimator
from gdmaps.gradients.outer_product import MOST_SQUARE, choose_rank, eigenpairs, factor
from gdmaps.inputs.arguments import Input
from gdmaps.inputs.rows import Rows

MOST_CLASSES = 12  # of each row; the gradients of less likely classes are negligible
IMPORTANCE_ROWS = 2048
MOST_ROWS = 20_000


class GradientOuterProduct(FieldEstimator):
    """Supervised principal components: the eigenvectors of G = E[JᵀJ].

    J is the Jacobian of the target, or of the class probabilities, so vᵀGv is the target's mean
    squared rate of change along v. Parameters and attributes that are not listed here are those
    of `GradientDiffusionMap`.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        "auto" keeps the fewest that hold 99% of the data's variance under G.
    projection : {"metric", "plain"}, default="metric"
        "metric" scales each coordinate by the root of its eigenvalue, so that Euclidean distance
        after `transform` is distance under G. "plain" projects on the unit eigenvectors.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features)
        Unit eigenvectors, in the units of X, along `gradient_columns_`.
    eigenvalues_ : ndarray of shape (n_components_,)
    mean_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 4))
    >>> model = GradientOuterProduct(random_state=0).fit(X, X[:, 1] ** 2)
    >>> abs(model.components_).round(1)
    array([[0., 1., 0., 0.]])
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        projection: str = "metric",
        target_type: str = "auto",
        unlabeled: Any = "auto",
        metric: str = "euclidean",
        scale: bool | str = "auto",
        gradient_estimator: Any = None,
        device: str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.projection = projection
        self.target_type = target_type
        self.unlabeled = unlabeled
        self.metric = metric
        self.scale = scale
        self.gradient_estimator = gradient_estimator
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None) -> Self:
        """Estimate G. The arguments are those of `GradientDiffusionMap.fit`.

        y may be left out if the gradient estimator is a known function.
        """
        with self._fitting(stages=4) as (model, rngs):
            data = model._read(X, self._known_values(X) if y is None else y, sample_weight, groups)
            width = data.X.shape[1]
            if not isinstance(self.n_components, str) and self.n_components > width:
                raise ValueError(
                    f"n_components={self.n_components} exceeds n_features={width}, and a linear "
                    "projection has no more directions than columns. Ask for fewer components."
                )
            rows, _ = model._fit_field(data, "auto", rngs)
            with stage("outer product"):
                model._fit_importances(rows, data, IMPORTANCE_ROWS)
                sample, weights = model._sample(rows, data)
                model._decompose(
                    factor(model._gradient_rows(sample, weights), width), sample, weights
                )
        return self

    def inverse_transform(self, X: Any) -> Any:
        """The points of the fitted subspace, through `mean_`, that have these coordinates."""
        check_is_fitted(self)
        Z, scales = _rows_of(X, self.n_components_, "X"), to_host(self._scales())
        return in_kind(Z / np.where(scales > 0, scales, np.inf) @ self.components_ + self.mean_, X)

    def get_mahalanobis_matrix(self) -> np.ndarray:
        """G itself, of full rank, as (n_features, n_features)."""
        root = self._root()
        backend("cpu").require_memory({"use components_ and eigenvalues_": 8.0 * len(root) ** 2})
        return root @ root.T

    def variation(self, directions: Any) -> np.ndarray:
        """The mean squared rate of change along each direction, whose length is ignored."""
        root = self._root()
        unit = _rows_of(directions, len(root), "directions")
        if not (lengths := np.linalg.norm(unit, axis=1, keepdims=True)).all():
            raise ValueError("A direction of length 0 points nowhere.")
        result = ((unit / lengths @ root) ** 2).sum(axis=1)
        return result[0] if np.ndim(directions) == 1 else result

    def inner_products(self, A: Any, B: Any = None) -> np.ndarray:
        """aᵀGb for each vector a in A and b in B (by default A), as (len(A), len(B))."""
        root = self._root()
        a, b = (_rows_of(M, len(root), "A vector") @ root for M in (A, A if B is None else B))
        return a @ b.T

    def distances(self, X: Any, Y: Any = None) -> np.ndarray:
        """Distances under G between the rows of X and of Y (by default X)."""
        from scipy.spatial.distance import cdist

        matrices = [self._read_new(M) for M in (X, X if Y is None else Y)]
        root = self._vectors.T * self._values**0.5
        return cdist(*(to_host(self._project(matrix, root)) for matrix in matrices))

    def local_metric(self, X: Any) -> np.ndarray:
        """JᵀJ at each row, as (n_samples, n_features, n_features)."""
        jacobians = on_host(self.gradients(X))
        n, d = len(jacobians), jacobians.shape[-1]
        backend("cpu").require_memory({"ask for fewer rows, or use gradients": 8.0 * n * d * d})
        jacobians = jacobians.reshape(n, -1, d)
        return jacobians.swapaxes(1, 2) @ jacobians

    def _transform(self, matrix: Array) -> Array:
        axes = (self._vectors[: self.n_components_] * self._scales()[:, None]).T
        return self._in_blocks(lambda rows: self._project(rows, axes), matrix)

    def _known_values(self, X: Any) -> np.ndarray:
        known = self.gradient_estimator
        known = None if known is None else as_gradient_estimator(known)
        if not isinstance(known, KnownFunction):
            raise ValueError(
                "GradientOuterProduct requires y to be passed, but the target y is None."
            )
        return known.function(np.asarray(X, dtype=np.float64))

    def _sample(self, rows: Rows, data: Input) -> tuple[Array, Array]:
        """The distinct rows that G is averaged over, and their shares of the weight."""
        d, used = data.X.shape[1], rows.nodes >= 0
        outputs = min(self._target().width, MOST_CLASSES)
        most = MOST_ROWS if d <= MOST_SQUARE else max(32, min(1024, 2**24 // d) // outputs)
        weights = np.bincount(rows.nodes[used], data.weights[used])[:most]
        return data.matrix[rows.source[:most]], moved(weights / weights.sum(), device_of(data.X))

    def _gradient_rows(self, matrix: Array, weights: Array) -> Iterator[Array]:
        """Blocks of weighted gradients, per deviation of each column."""
        d = matrix.shape[1]
        for rows in self._row_blocks(matrix, min(self._target().width, MOST_CLASSES)):
            jacobians = self._jacobians(matrix[rows], most=MOST_CLASSES)
            yield (jacobians * self._spread * weights[rows, None, None] ** 0.5).reshape(-1, d)

    def _decompose(self, scaled_factor: Array, sample: Array, weights: Array) -> None:
        """The fitted attributes, from a factor of G per deviation and some weighted rows."""
        auto = isinstance(self.n_components, str)
        pairs = eigenpairs(scaled_factor, self._spread, 1 if auto else self.n_components)
        self._values, self._vectors = pairs
        self._mean = self._geometry.projection.warp.fill
        self._mean = self._mean + weights @ self._centred(sample)
        scores = self._project(sample[:4096], self._vectors.T)
        k = choose_rank(self._values * scores.var(axis=0)) if auto else int(self.n_components)
        self.n_components_, self.eigenvalues_ = k, to_host(self._values[:k])
        self.components_ = self._schema.expand(to_host(self._vectors[:k]))
        self.mean_ = self._schema.expand(to_host(self._mean))

    def _centred(self, matrix: Array) -> Array:
        """Rows less the mean, with a missing cell at its column's median."""
        rows, fill = dense(matrix), self._geometry.projection.warp.fill
        return namespace(rows).where(namespace(rows).isnan(rows), fill, rows) - self._mean

    def _project(self, matrix: Array, axes: Array) -> Array:
        if sp.issparse(matrix) and not np.isnan(matrix.data).any():
            return matrix @ axes - self._mean @ axes
        return map_rows(lambda rows: self._centred(matrix[rows]) @ axes, matrix, matrix.shape[1])

    def _scales(self) -> Array:
        return self._values[: self.n_components_] ** (0.5 if self.projection == "metric" else 0)

    def _root(self) -> np.ndarray:
        """R with RRᵀ = G, along `gradient_columns_`."""
        check_is_fitted(self)
        return self._schema.expand(to_host(self._vectors * self._values[:, None] ** 0.5)).T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _rows_of(values: Any, width: int, name: str) -> np.ndarray:
    rows = np.atleast_2d(np.asarray(on_host(values), dtype=np.float64))
    if rows.ndim != 2 or rows.shape[1] != width:
        raise ValueError(f"{name} has shape {rows.shape}, but needs {width} columns.")
    return rows
