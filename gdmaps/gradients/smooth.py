"""The smooth term: one kernel ridge model of all the rows, on a few hundred of them as anchors."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import eigh, lu_factor, lu_solve

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import device_of, namespace, to_host
from gdmaps.compute.state import moved
from gdmaps.compute.threads import parallel
from gdmaps.gradients.covariance import distances
from gdmaps.gradients.expansion import Centred, Expansion, Sums, by_function
from gdmaps.gradients.steadying import STEADY, Swaps, steadied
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
    def fit(cls, z: Array, labels: Labels, targets: Array, swaps: Swaps | None) -> Smooth:
        """Models of some targets (n, models, sets, c), with all the sets' outputs side by side."""
        xp, (_, models, sets, c) = namespace(z), targets.shape
        sample = z[xp.flatnonzero(labels.weights > 0)[:4096]].astype(np.float64)
        origin, unit = sample.mean(axis=0), WIDTH * float(sample.var(axis=0).sum()) ** 0.5 + 1e-30
        sample = sample[: min(ANCHORS, max(100, len(sample) // ROWS_PER_ANCHOR))]
        smooth = cls(xp.zeros(0), xp.zeros(0), (sample - origin) / unit, origin, unit)
        sums = Sums.of(smooth.features, z, targets.reshape(len(z), -1), labels)
        prior = to_host(smooth.features(sample))
        prior[np.diag_indices(len(prior))] += JITTER
        whole, changes = sums.centred(N_FOLDS, sets * c), np.zeros_like(prior)
        ridges, losses = _ridges(whole, prior, sets)
        if swaps is not None:
            steps = smooth.features(swaps.after) - smooth.features(swaps.before)
            changes = to_host(steps.T @ steps) * (swaps.columns / (2 * len(steps)))
        changes *= STEADY * losses.min() / (whole.squares[:c].sum() + 1e-300)

        def solve(model: int) -> np.ndarray:
            own = sums.centred(model, sets * c)
            coefs, noise = [], losses.min() / (c * whole.weight)
            for ridge, cross in zip(ridges, np.split(own.cross, sets, axis=1), strict=True):
                plain = own.gram + ridge * prior
                factors = lu_factor(plain + own.weight * changes, check_finite=False)
                lead = partial(lu_solve, factors, check_finite=False)
                coefs.append(steadied(lead, plain, cross, noise, own.rows))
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


def _ridges(sums: Centred, prior: np.ndarray, sets: int) -> tuple[np.ndarray, np.ndarray]:
    """For each set of outputs, the ridge that generalised cross-validation picks, and its loss."""
    values, vectors = eigh(sums.gram, prior)
    values = values.clip(0)[:, None]
    squares = ((vectors.T @ sums.cross) ** 2).reshape(len(values), sets, -1).sum(axis=2)
    explained = squares.T @ ((values + 2 * RIDGES) / (values + RIDGES) ** 2)
    left = (sums.squares.reshape(sets, -1).sum(axis=1)[:, None] - explained).clip(1e-12)
    free = sums.rows - 1 - CAUTION * (values / (values + RIDGES)).sum(axis=0)
    best = (left / np.maximum(free, 1e-3) ** 2).argmin(axis=1)
    return RIDGES[best], left[np.arange(sets), best]
