"""Terms of the field that are weighted sums of a few hundred functions, fitted on all the rows.

Their normal equations are sums over rows, so each fold's model comes from the other folds' sums.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import blocks, map_rows, namespace, to_host
from gdmaps.compute.threads import parallel
from gdmaps.inputs.labels import N_FOLDS, Labels


@dataclass(frozen=True)
class Expansion(ABC):
    """features(z) @ coefs + levels, with coefs (functions, models, c) and levels (models, c).

    The last model saw every row; model k, if there are others, left out fold k.
    """

    coefs: Array
    levels: Array

    @abstractmethod
    def features(self, z: Array) -> Array:
        """The functions' values (n, functions)."""

    @abstractmethod
    def pull(self, z: Array, strengths: Array) -> Array:
        """The gradients (n, q, width) of the functions' sums under strengths (n, q, functions)."""

    def every_model(self, z: Array, models: slice = slice(None)) -> Array:
        """Values (n, models, c)."""
        coefs = self.coefs[:, models].reshape(len(self.coefs), -1)

        def block(rows: slice) -> Array:
            features = self.features(z[rows])
            values = features @ coefs.astype(features.dtype)
            values = values.reshape(len(values), -1, self.levels.shape[1]) + self.levels[models]
            return values.astype(z.dtype)

        return map_rows(block, z, 2 * max(coefs.shape))

    def evaluate(
        self, z: Array, folds: Array | None = None, directions: Array | None = None
    ) -> Array:
        """As `Regressor.evaluate`."""
        xp, models = namespace(z), slice(-1, None) if folds is None else slice(None)
        which = xp.zeros(len(z), np.int8) if folds is None else folds
        coefs = self.coefs[:, models].reshape(len(self.coefs), -1)
        count = coefs.shape[1] // self.levels.shape[1]

        def block(rows: slice) -> Array:
            if directions is None:
                return own_model(self.every_model(z[rows], models), which[rows])
            picks = (which[rows, None] == xp.arange(count))[:, None, :, None]
            mix = (picks * directions[rows, :, None]).reshape(-1, coefs.shape[1])
            strengths = (mix @ coefs.T).reshape(-1, directions.shape[1], len(coefs))
            return self.pull(z[rows], strengths).astype(z.dtype)

        depth = 1 if directions is None else directions.shape[1]
        return map_rows(block, z, 2 * max(coefs.shape) * depth)


def own_model(values: Array, folds: Array) -> Array:
    """Of values (n, models, c), each row's from the model that left it out."""
    return values[namespace(values).arange(len(values)), folds]


def by_function(solutions: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each model's result of `Centred.with_levels`, as an expansion's coefs and levels."""
    stacked = np.stack(list(solutions), axis=1)
    return stacked[:-1], stacked[-1]


@dataclass(frozen=True)
class Centred:
    """Weighted sums over the rows that one model is fitted on, about the means.

    gram : of the features; cross : of those with the targets; squares : of the targets
    means, levels : of the features, and of the targets
    """

    gram: np.ndarray
    cross: np.ndarray
    squares: np.ndarray
    means: np.ndarray
    levels: np.ndarray
    weight: float
    rows: int

    def with_levels(self, coefs: np.ndarray) -> np.ndarray:
        """The coefficients (functions, c), and below them the constant that goes with them."""
        return np.r_[coefs, [self.levels - self.means @ coefs]]


@dataclass(frozen=True)
class Sums:
    """Weighted sums over the labelled rows that each model is fitted on, in main memory.

    With a = (features - shift, 1) and targets t, they are gram = Σ aᵀa, cross = Σ aᵀt, and
    squares = Σ t². `rows` counts the rows. Each has the models on its first axis.
    """

    shift: np.ndarray
    gram: np.ndarray
    cross: np.ndarray
    squares: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(
        cls, features: Callable[[Array], Array], z: Array, targets: Array, labels: Labels
    ) -> Sums:
        """From one pass over the rows z, whose targets are (n, t)."""
        xp = namespace(z)
        shift = features(z[:256]).mean(axis=0)  # keeps single precision enough for the products
        members = [
            xp.flatnonzero((labels.folds == fold) & (labels.weights > 0)) for fold in range(N_FOLDS)
        ]

        def add_up(task: tuple[int, slice]) -> tuple[np.ndarray, ...]:
            rows = members[task[0]][task[1]]
            root = xp.sqrt(labels.weights[rows, None]).astype(shift.dtype)
            left = xp.concatenate([(features(z[rows]) - shift) * root, root], axis=1)
            right = targets[rows].astype(shift.dtype) * root
            return tuple(map(to_host, (left.T @ left, left.T @ right, (right * right).sum(axis=0))))

        p, t = len(shift) + 1, targets.shape[1]
        totals = [np.zeros((N_FOLDS + 1, *shape)) for shape in ((p, p), (p, t), (t,))]
        tasks = [
            (fold, part)
            for fold, rows in enumerate(members)
            for part in (blocks(z, len(rows), p) if len(rows) else ())
        ]
        for (fold, _), parts in zip(tasks, parallel(add_up, tasks), strict=True):
            for total, part in zip(totals, parts, strict=True):
                total[fold] += part
        totals.append(np.array([*map(len, members), 0]))
        gram, cross, squares, rows = (total.sum(axis=0) - total for total in totals)
        return cls(to_host(shift), gram, cross, squares, rows)

    def centred(self, model: int, width: int) -> Centred:
        """One model's sums. The targets are `width` for all the models, or as many for each."""
        own = np.arange(width) + (width * model if self.squares.shape[1] > width else 0)
        gram, cross = self.gram[model], self.cross[model][:, own]
        weight = gram[-1, -1] + 1e-300
        means, levels = gram[-1, :-1] / weight, cross[-1] / weight
        return Centred(
            gram[:-1, :-1] - np.outer(gram[-1, :-1], means),
            cross[:-1] - np.outer(gram[-1, :-1], levels),
            (self.squares[model, own] - weight * levels**2).clip(0),
            means + self.shift,
            levels,
            weight,
            int(self.rows[model]),
        )
