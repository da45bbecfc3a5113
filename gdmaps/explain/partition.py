"""Which segment each vertex of the graph is in."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from gdmaps.compute.device import dense
from gdmaps.embedding.islands import islands_of
from gdmaps.embedding.layout import descend
from gdmaps.graph.communities import settled, without_false_borders
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.projection import gram_eigenpairs
from gdmaps.inputs.sample import Sample
from gdmaps.model.embeddings import Embedding, Layout
from gdmaps.model.fitted import FittedModel

FEWEST_ROWS, LEAST_SHARE = 7, 0.005  # of a group
MASS, VARIED = 0.6, 0.3  # a group with such shares of the rows and of the prediction's variance
MOST_SLICES, SLICE_ROWS = 8, 40
LEAST_SLICE, LEAST_GAIN = (
    0.05,
    0.015,
)  # shares of the rows, and of the variance that a cut must explain
SURE = 0.005  # the p-value of a prediction that is worth cutting by
PLACE = 0.5  # how much a row's place in the picture counts beside its prediction
BY_RULES = 0.6  # the share of what free cuts explain that cuts along columns must reach
MOST_CUT = 512  # columns of the matrix
CLOSER = 0.8  # how much nearer than with shuffled columns the neighbours are, in more than noise


@dataclass(frozen=True)
class Partition:
    """labels : each vertex's segment, or -1 for all if there is none; sliced : which are slices"""

    labels: np.ndarray
    sliced: np.ndarray

    @classmethod
    def of(cls, fitted: FittedModel[Embedding], sample: Sample) -> "Partition":
        """The picture's islands, where the graph's points bear them out; a great mass is sliced."""
        kernel, picture = fitted.view.kernel, _flat(fitted.view)
        weights, n = kernel.graph.weights, len(picture)
        labels = settled(weights, islands_of(picture), 2)
        fewest = max(FEWEST_ROWS, int(LEAST_SHARE * n))
        labels = without_false_borders(weights, kernel.points, labels, fewest)
        count, mass = labels.max() + 1, labels == np.bincount(labels).argmax()

        place = (picture - picture[mass].mean(axis=0)) / (
            picture[mass].var(axis=0).sum() + 1e-300
        ) ** 0.5
        if fitted.predictor is not None and fitted.predictor.field.verdict.p_value <= SURE:
            aims = _predictions(fitted)
            varied = aims[mass].var(axis=0).sum() * mass.mean()
            if mass.mean() < MASS or varied < VARIED:
                return cls(labels, np.zeros(count, bool))
            aims = np.c_[aims * (mass.mean() / varied) ** 0.5, PLACE * place]
        elif count > 1:
            return cls(labels, np.zeros(count, bool))
        elif _has_shape(fitted, sample):
            aims = place
        else:
            return cls(np.full(n, -1), np.zeros(0, bool))
        slices = _slices(fitted, sample, mass, aims)
        labels[mass] = count + settled(weights[mass][:, mass], slices, 1)
        kept, labels = np.unique(labels, return_inverse=True)
        return cls(labels, kept >= count)


def _flat(view: Embedding) -> np.ndarray:
    """The picture; for any other embedding, a picture of its graph."""
    if isinstance(view, Layout) and view.positions.shape[1] == 2:
        return view.positions
    start, rng = view.positions[:, :2], np.random.default_rng(0)
    noise = 1e-3 * start.std() * rng.normal(size=(len(start), 2 - start.shape[1]))
    return descend(view.kernel.graph.weights, np.c_[start, noise].astype(start.dtype), 1.0, rng)


def _predictions(fitted: FittedModel[Embedding]) -> np.ndarray:
    """The leading components of each vertex's left-out prediction, with a total variance of 1."""
    graph, used = fitted.view.kernel.graph, fitted.record.distinct >= 0
    distinct = np.empty(graph.weights.shape[0], int)
    distinct[graph.vertices[used]] = fitted.record.distinct[used]
    values = fitted.supervised().field.lifted()[distinct]
    values = values - values.mean(axis=0)
    values = values @ gram_eigenpairs(values[:4096])[1][:, :MOST_SLICES]
    return values / (values.var(axis=0).sum() + 1e-300) ** 0.5


def _has_shape(fitted: FittedModel[Embedding], sample: Sample) -> bool:
    """Whether the columns go together. If not, rows lie as they would with each column shuffled."""
    first = np.sort(np.unique(sample.distinct, return_index=True)[1])
    first = first[: int(np.clip(2**22 // sample.matrix.shape[1], 64, 1024))]
    rows, behind = dense(sample.matrix[first]), fitted.space.schema.behind
    order = np.random.default_rng(0).random((len(rows), behind.max() + 1)).argsort(axis=0)
    reaches = []
    for matrix in (rows, np.take_along_axis(rows, order[:, behind], axis=0)):
        points = fitted.space.scaled_columns(matrix)
        squares = NeighborIndex.build(dense(points)).own_neighbors(min(3, len(rows) - 1))[1]
        reaches.append(np.median(squares[:, -1]))
    return bool(reaches[0] < CLOSER * reaches[1])


def _slices(
    fitted: FittedModel[Embedding], sample: Sample, mass: np.ndarray, aims: np.ndarray
) -> np.ndarray:
    """Parts of the mass that are alike in their aims: cut along columns, if those serve."""
    kernel = fitted.view.kernel
    vertices = kernel.graph.of_distinct[sample.distinct]
    inside = (sample.distinct >= 0) & mass[vertices]
    if inside.sum() < 2:
        return np.zeros(mass.sum(), int)
    vertices, matrix = vertices[inside], sample.matrix[np.flatnonzero(inside)]
    wanted, leaves = aims[vertices], int(np.clip(len(vertices) // SLICE_ROWS, 2, MOST_SLICES))

    def tree(features: np.ndarray, depth: int | None) -> DecisionTreeRegressor:
        return DecisionTreeRegressor(
            max_depth=depth,
            max_leaf_nodes=leaves,
            min_samples_leaf=LEAST_SLICE,
            min_impurity_decrease=LEAST_GAIN * wanted.var(axis=0).mean(),
            random_state=0,
        ).fit(features, wanted)

    def error(found: DecisionTreeRegressor, features: np.ndarray) -> float:
        return float(
            ((found.predict(features) - wanted) ** 2).sum()
            / ((wanted - wanted.mean(axis=0)) ** 2).sum()
        )

    columns = fitted.space.scaled_columns(matrix)
    ties = np.abs(columns.T @ (wanted - wanted.mean(axis=0))).sum(axis=1)
    columns = dense(columns[:, np.sort(np.argsort(-ties, kind="stable")[:MOST_CUT])])
    ruled, free = tree(columns, 4), tree(wanted, None)
    if 1 - error(ruled, columns) < BY_RULES * (1 - error(free, wanted)):
        return free.apply(aims[mass])
    nearest = NeighborIndex.build(kernel.points[vertices]).query(kernel.points[mass], 1)[0][:, 0]
    return ruled.apply(columns)[nearest]
