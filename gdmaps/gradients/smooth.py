"""The smooth term: one kernel ridge model of all the rows, on a few hundred of them as anchors."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import device_of, namespace, to_host
from gdmaps.compute.state import moved
from gdmaps.compute.threads import parallel
from gdmaps.gradients.covariance import distances
from gdmaps.gradients.expansion import Centred, Expansion, Sums, by_function
from gdmaps.inputs.labels import N_FOLDS, Labels

ANCHORS, ROWS_PER_ANCHOR = 300, 4
WIDTH = 1.0  # in root-mean-square radii of all the rows
RIDGES = 10.0 ** np.arange(3, -4.1, -0.25)
CAUTION = 1.4  # what a degree of freedom counts for (Kim and Gu, 2004)
JITTER = 1e-7


@dataclass(frozen=True)
class Smooth(Expansion):
    """Matérn's covariance 5/2 to each anchor. Anchors are in `unit`s from the `origin`."""

    anchors: Array
    origin: Array
    unit: float

    @classmethod
    def fit(cls, z: Array, labels: Labels, targets: Array) -> "Smooth":
        """Models of some targets (n, models, sets, c), with all the sets' outputs side by side."""
        xp, (_, models, sets, c) = namespace(z), targets.shape
        sample = z[xp.flatnonzero(labels.weights > 0)[:4096]].astype(np.float64)
        origin, unit = sample.mean(axis=0), WIDTH * float(sample.var(axis=0).sum()) ** 0.5 + 1e-30
        sample = sample[: min(ANCHORS, max(100, len(sample) // ROWS_PER_ANCHOR))]
        smooth = cls(xp.zeros(0), xp.zeros(0), (sample - origin) / unit, origin, unit)
        sums = Sums.of(smooth.features, z, targets.reshape(len(z), -1), labels)
        prior = to_host(smooth.features(sample))
        prior[np.diag_indices(len(prior))] += JITTER
        ridges = _ridges(sums.centred(N_FOLDS, sets * c), prior, sets)

        def solve(model: int) -> np.ndarray:
            own = sums.centred(model, sets * c)
            pairs = zip(ridges, np.split(own.cross, sets, axis=1), strict=True)
            coefs = [np.linalg.solve(own.gram + ridge * prior, cross) for ridge, cross in pairs]
            return own.with_levels(np.hstack(coefs))

        coefs, levels = moved(by_function(parallel(solve, range(models))), device_of(z))
        return replace(smooth, coefs=coefs, levels=levels)

    def features(self, z: Array) -> Array:
        distance, decay = self._distances(z)
        decay *= 1 + distance * (1 + distance / 3)
        return decay

    def pull(self, z: Array, strengths: Array) -> Array:
        distance, decay = self._distances(z)
        strengths *= (decay * (1 + distance))[:, None]
        towards = strengths.reshape(-1, len(self.anchors)) @ self.anchors
        here = strengths.sum(axis=2, keepdims=True) * ((z - self.origin) / self.unit)[:, None]
        return (towards.reshape(here.shape) - here) / (3 * self.unit)

    def _distances(self, z: Array) -> tuple[Array, Array]:
        """In float64: the coefficients are large and of both signs."""
        distance, decay = distances(((z - self.origin) / self.unit)[None], self.anchors[None])
        return distance[0], decay[0]


def _ridges(sums: Centred, prior: np.ndarray, sets: int) -> np.ndarray:
    """For each set of outputs, the ridge that generalised cross-validation prefers."""
    values, vectors = eigh(sums.gram, prior)
    values = values.clip(0)[:, None]
    squares = ((vectors.T @ sums.cross) ** 2).reshape(len(values), sets, -1).sum(axis=2)
    explained = squares.T @ ((values + 2 * RIDGES) / (values + RIDGES) ** 2)
    left = (sums.squares.reshape(sets, -1).sum(axis=1)[:, None] - explained).clip(1e-12)
    free = sums.rows - 1 - CAUTION * (values / (values + RIDGES)).sum(axis=0)
    return RIDGES[(left / np.maximum(free, 1e-3) ** 2).argmin(axis=1)]
