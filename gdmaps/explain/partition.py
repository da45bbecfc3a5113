"""Which segment each vertex of the graph is in."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from gdmaps.compute.device import dense
from gdmaps.compute.threads import slices
from gdmaps.embedding.islands import islands_of
from gdmaps.embedding.layout import descend
from gdmaps.graph.communities import settled, without_false_borders
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.sample import Sample
from gdmaps.model.embeddings import Embedding, Layout
from gdmaps.model.fitted import FittedModel

FEWEST_ROWS, LEAST_SHARE = 7, 0.005  # of a group
MASS, VARIED = 0.6, 0.3  # shares of the rows, and of the prediction's variance, to slice at
MOST_SLICES, SLICE_ROWS = 8, 40
LEAST_SLICE, LEAST_GAIN = 0.05, 0.015  # shares of the rows; of the variance, for a cut
SURE = 0.005  # the p-value of a prediction that is worth cutting by
PLACE = 0.5  # how much a row's place in the picture counts beside its prediction
BY_RULES = 0.6  # the share of what free cuts explain that cuts along columns must reach
MOST_CUT = 512  # columns of the matrix
CLOSER = 0.8  # how much nearer than with shuffled columns the neighbours are, in more than noise


@dataclass(frozen=True)
class Partition:
    """Each vertex's segment, or -1 for all if there is none; and which segments are slices."""

    labels: np.ndarray
    sliced: np.ndarray

    @classmethod
    def of(cls, fitted: FittedModel[Embedding], sample: Sample) -> Partition:
        """The picture's islands, where the graph's points bear them out; and slices of those."""
        kernel, picture = fitted.view.kernel, _flat(fitted.view)
        weights, n = kernel.graph.weights, len(picture)
        labels = settled(weights, islands_of(picture), 2)
        fewest = max(FEWEST_ROWS, int(LEAST_SHARE * n))
        labels = without_false_borders(weights, kernel.points, labels, fewest)
        count, (mass, parts) = labels.max() + 1, _slices(fitted, sample, labels, picture)
        if parts is not None:
            labels[mass] = count + settled(weights[mass][:, mass], parts, 1)
        kept, labels = np.unique(labels, return_inverse=True)
        if len(kept) == 1:
            return cls(np.full(n, -1), np.zeros(0, bool))
        return cls(labels, kept >= count)


def _slices(
    fitted: FittedModel[Embedding], sample: Sample, groups: np.ndarray, picture: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """The vertices of the groups that hide a continuum, and their slices if there are any."""
    sizes = np.bincount(groups) / len(groups)
    mass = groups == sizes.argmax()
    place = PLACE * _standardised(picture[mass])
    if (predictor := fitted.predictor) is None or predictor.field.verdict.p_value > SURE:
        shaped = mass.all() and _has_shape(fitted, sample)
        return mass, _cut(fitted, sample, mass, place) if shaped else None
    used, distinct = fitted.record.distinct >= 0, np.empty(len(mass), int)
    distinct[fitted.view.kernel.graph.vertices[used]] = fitted.record.distinct[used]
    field, target = predictor.field, predictor.target
    values = _standardised(field.lifted()[distinct])
    varied = np.array([values[groups == k].var(axis=0).sum() for k in range(len(sizes))])
    if target.classes is None or target.width == 2:
        if sizes.max() < MASS or (varied * sizes)[sizes.argmax()] < VARIED:
            return mass, None
        return mass, _cut(fitted, sample, mass, np.c_[_standardised(values[mass]), place])
    if not (mass := varied[groups] >= VARIED).any():
        return mass, None
    parts = (distinct[mass][rows] for rows in slices(int(mass.sum()), 2**22 // target.width))
    classes = np.concatenate([field.fitted_response(rows).argmax(axis=1) for rows in parts])
    few = np.bincount(classes) < max(FEWEST_ROWS, LEAST_SHARE * len(mass))
    return mass, np.where(few[classes], target.width, classes)


def _standardised(values: np.ndarray) -> np.ndarray:
    """Centred, with a total variance of 1."""
    return (values - values.mean(axis=0)) / (float(values.var(axis=0).sum()) + 1e-30) ** 0.5


def _flat(view: Embedding) -> np.ndarray:
    """The picture; for any other embedding, a picture of its graph."""
    if isinstance(view, Layout) and view.positions.shape[1] == 2:
        return view.positions
    start, rng = view.positions[:, :2], np.random.default_rng(0)
    noise = 1e-3 * start.std() * rng.normal(size=(len(start), 2 - start.shape[1]))
    return descend(view.kernel.graph.weights, np.c_[start, noise].astype(start.dtype), 1.0, rng)


def _has_shape(fitted: FittedModel[Embedding], sample: Sample) -> bool:
    """Whether the columns go together. If not, rows lie as they would with each column shuffled."""
    first = np.sort(np.unique(sample.distinct, return_index=True)[1])
    first = first[: int(np.clip(2**22 // sample.matrix.shape[1], 64, 1024))]
    if not fitted.space.schema.has_columns:
        return False  # distances go together whatever they are between
    rows, behind = dense(sample.matrix[first]), fitted.space.schema.behind
    order = np.random.default_rng(0).random((len(rows), behind.max() + 1)).argsort(axis=0)
    reaches = []
    for matrix in (rows, np.take_along_axis(rows, order[:, behind], axis=0)):
        points = fitted.space.scaled_columns(matrix)
        squares = NeighborIndex.build(dense(points)).own_neighbors(min(3, len(rows) - 1))[1]
        reaches.append(np.median(squares[:, -1]))
    return bool(reaches[0] < CLOSER * reaches[1])


def _cut(
    fitted: FittedModel[Embedding], sample: Sample, mass: np.ndarray, aims: np.ndarray
) -> np.ndarray | None:
    """Parts of the mass that are alike in their aims: cut along columns, if those serve."""
    kernel = fitted.view.kernel
    vertices = kernel.graph.of_distinct[sample.distinct]
    if len(inside := np.flatnonzero((sample.distinct >= 0) & mass[vertices])) < 2:
        return None
    vertices, columns = vertices[inside], fitted.space.scaled_columns(sample.matrix[inside])
    wanted = aims[np.cumsum(mass)[vertices] - 1]
    centred = wanted - wanted.mean(axis=0)

    def grown(features: np.ndarray, depth: int | None) -> tuple[DecisionTreeRegressor, float]:
        tree = DecisionTreeRegressor(
            max_depth=depth,
            max_leaf_nodes=int(np.clip(len(wanted) // SLICE_ROWS, 2, MOST_SLICES)),
            min_samples_leaf=LEAST_SLICE,
            min_impurity_decrease=LEAST_GAIN * wanted.var(axis=0).mean(),
            random_state=0,
        )
        return tree, float((tree.fit(features, centred).predict(features) ** 2).sum())

    ties = np.abs(columns.T @ centred).sum(axis=1)
    columns = dense(columns[:, np.sort(np.argsort(-ties, kind="stable")[:MOST_CUT])])
    (ruled, by_rules), (free, at_best) = grown(columns, 4), grown(wanted, None)
    if by_rules < BY_RULES * at_best:
        return free.apply(aims)
    nearest = NeighborIndex.build(kernel.points[vertices]).query(kernel.points[mass], 1)[0][:, 0]
    return ruled.apply(columns)[nearest]
