"""The linear half of the method: G = E[JᵀJ], and the projection on its eigenvectors."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.device import device_of, in_batches, map_rows, to_host
from gdmaps.compute.state import moved
from gdmaps.gradients.outer_product import MOST_SQUARE, choose_rank, eigenpairs, factor
from gdmaps.inputs.roles import first_columns
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.warp import filled
from gdmaps.model.predictor import Predictor
from gdmaps.model.reading import Input
from gdmaps.model.settings import Settings
from gdmaps.model.space import InputSpace

MOST_CLASSES = 12  # of each row; the gradients of less likely classes are negligible
MOST_ROWS = 20_000


@dataclass(frozen=True)
class Subspace:
    """All of G's eigenpairs, of which the first `count` are the components.

    values : (rank,); vectors : (rank, d) along the shown columns of the matrix; mean : (d,)
    under_metric : whether each coordinate is scaled by the root of its eigenvalue
    """

    values: Array
    vectors: Array
    mean: Array
    count: int
    under_metric: bool

    @classmethod
    def fit(cls, predictor: Predictor, rows: Rows, data: Input, settings: Settings) -> Subspace:
        """Average G over the first distinct rows, which are a random sample."""
        d, used = data.schema.shown, rows.distinct >= 0
        outputs = min(predictor.target.width, MOST_CLASSES)
        most = MOST_ROWS if d <= MOST_SQUARE else max(32, min(1024, 2**24 // d) // outputs)
        weights = np.bincount(rows.distinct[used], data.weights[used])[:most]
        sample = data.matrix[rows.source[:most]]
        weights = moved(weights / weights.sum(), device_of(data.X))
        root = factor(predictor.weighted_gradients(sample, weights, MOST_CLASSES), d)
        return cls.of(root, predictor.space, sample, weights, settings)

    @classmethod
    def of(
        cls, root: Array, space: InputSpace, sample: Matrix, weights: Array, settings: Settings
    ) -> Subspace:
        """From a factor of G per deviation, and some rows with weights that sum to 1."""
        d = space.schema.shown
        values, vectors = eigenpairs(root, space.spread[:d], settings.n_components or 1)
        fill, sample = space.fill[:d], space.schema.metric.presences(first_columns(sample, d), d)
        mean = fill + weights @ (filled(sample, fill) - fill)
        scores = _project(sample[:4096], space, mean, vectors.T)
        count = settings.n_components or choose_rank(values * scores.var(axis=0))
        return cls(values, vectors, mean, count, settings.under_metric)

    @property
    def eigenvalues(self) -> np.ndarray:
        """Those of the components."""
        return to_host(self.values[: self.count])

    def transform(self, matrix: Matrix, space: InputSpace) -> Array:
        """The rows' coordinates along the components."""
        axes = (self.vectors[: self.count] * self._scales()[:, None]).T
        return in_batches(lambda rows: _project(rows, space, self.mean, axes), matrix)

    def inverse_transform(self, coordinates: np.ndarray, space: InputSpace) -> np.ndarray:
        """The points of the subspace that have these coordinates, along the expanded columns."""
        scales = to_host(self._scales())
        plain = coordinates / np.where(scales > 0, scales, np.inf)
        return plain @ self.components(space) + self.centre(space)

    def components(self, space: InputSpace) -> np.ndarray:
        """The unit eigenvectors, along the expanded columns."""
        return space.schema.expand(to_host(self.vectors[: self.count]))

    def centre(self, space: InputSpace) -> np.ndarray:
        """The mean, along the expanded columns."""
        return space.schema.expand(to_host(self.mean))

    def root(self, space: InputSpace) -> np.ndarray:
        """R with RRᵀ = G, along the expanded columns."""
        return space.schema.expand(to_host(self.vectors * self.values[:, None] ** 0.5)).T

    def isometric(self, matrix: Matrix, space: InputSpace) -> np.ndarray:
        """Coordinates of the rows in which Euclidean distance is that under all of G."""
        return to_host(_project(matrix, space, self.mean, self.vectors.T * self.values**0.5))

    def _scales(self) -> Array:
        return self.values[: self.count] ** (0.5 if self.under_metric else 0)


def _project(matrix: Matrix, space: InputSpace, mean: Array, axes: Array) -> Array:
    d = len(mean)
    matrix, fill = space.schema.metric.presences(first_columns(matrix, d), d), space.fill[:d]
    if is_sparse(matrix) and not np.isnan(matrix.data).any():
        return matrix @ axes - mean @ axes
    return map_rows(lambda r: (filled(matrix[r], fill) - mean) @ axes, matrix, matrix.shape[1])
