"""What the field finds odd: values that no fitted row got, and no class that is clearly present."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import map_rows, namespace, to_host
from gdmaps.gradients.field import Field
from gdmaps.gradients.softmax import Softmax
from gdmaps.graph.neighbors import NeighborIndex

REFERENCE_ROWS, FEWEST_OF_A_CLASS = 2048, 16
NEAR_VALUES = 5


@dataclass(frozen=True)
class Oddity:
    """The field's left-out values at some labelled rows.

    values, folds : those, and the folds that were left out for them
    radii, heights : for each class, the root of the usual distance between its values, and the
        usual share that the field gives it. Numbers, and two classes, count as one class.
    """

    values: Array
    folds: Array
    radii: Array
    heights: Array

    @classmethod
    def of(cls, field: Field) -> Oddity | None:
        """None if the field is no better than chance, so that its values mean nothing."""
        xp, labelled = namespace(field.held_out), to_host(field.labelled).nonzero()[0]
        if field.trust < 1 or len(labelled) < 4 * NEAR_VALUES:
            return None
        classes = to_host(_likeliest(field, field.means[xp.asarray(labelled)])[0])
        order, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
        rank = np.argsort(order) - (np.cumsum(sizes) - sizes)[classes]
        kept = (np.arange(len(labelled)) < REFERENCE_ROWS) | (rank < FEWEST_OF_A_CLASS)
        rows, classes = xp.asarray(labelled[kept]), classes[kept]
        values, folds = field.alike_held_out()[rows], field.folds[rows]
        if (codes := _codes(field)) is None:
            return cls(values, folds, xp.ones(1), xp.zeros(1))
        squares = NeighborIndex.build(values).own_neighbors(NEAR_VALUES, probes=4)[1]
        shares = (values * codes[xp.asarray(classes)]).sum(axis=1)
        sizes = np.bincount(classes, minlength=len(codes))
        radii, heights = (
            (np.bincount(classes, each, len(codes)) + each.mean()) / (sizes + 1)
            for each in map(to_host, ((squares**0.5).mean(axis=1), shares))
        )
        return cls(values, folds, xp.asarray(radii**0.5 + 1e-6), xp.asarray(heights))

    def parts(self, field: Field, values: Array, fold: int | None = None) -> Array:
        """How far the values are from the fitted ones, and how far their best class falls short.

        Each fold's model has values a little of its own, so a fold is compared with the others.
        """
        xp = namespace(values)
        fitted, k = self.values, NEAR_VALUES
        if fold is not None and len(others := fitted[self.folds != fold]) >= k:
            fitted, k = others, max(1, round(k * len(others) / len(fitted)))
        index = NeighborIndex.build(fitted, "exact")
        classes, shares = _likeliest(field, values)
        distances = (index.query(values, k)[1] ** 0.5).mean(axis=1)
        return xp.stack([distances / self.radii[classes], self.heights[classes] - shares], axis=1)


def _codes(field: Field) -> Array | None:
    """Those of three or more classes. Between two, a doubtful value is no sign of a third."""
    link = field.link
    return link.codes if isinstance(link, Softmax) and len(link.codes) > 2 else None


def _likeliest(field: Field, values: Array) -> tuple[Array, Array]:
    """The class of each value, and its share."""
    xp = namespace(values)
    if (codes := _codes(field)) is None:
        return xp.zeros(len(values), int), xp.zeros(len(values))
    classes = map_rows(lambda rows: (values[rows] @ codes.T).argmax(axis=1), values, len(codes))
    return classes, (values * codes[classes]).sum(axis=1)
