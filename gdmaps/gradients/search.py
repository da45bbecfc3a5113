"""Rounds that climb the pilot cells' marginal likelihood, and the rule for keeping one.

The likelihood's derivative in any parameter is the difference of two terms, what the data asks
for and what that costs. As in MacKay's fixed point, a round multiplies by their ratio.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import namespace
from gdmaps.gradients.covariance import Covariance
from gdmaps.gradients.pilot import WIDE, Pilot, Trial
from gdmaps.inputs.projection import Projection

CLEARLY = 1.5  # standard errors
ROUGH_RIDGE = 3e-3  # the least ridge at roughness 1
LEAST_COST = 1e-2  # keeps the tiny difference between two near-copies from being magnified


@dataclass(frozen=True)
class Candidate:
    """Coordinates and a covariance, with their trial."""

    projection: Projection
    covariance: Covariance
    z: Array
    trial: Trial


class Steps:
    """Turns pairs of likelihood terms into steps in log space that grow while they agree."""

    def __init__(self, gain: Array | float, most: float) -> None:
        self.gain, self.most = gain, most
        self.previous: Array | float = 0.0

    def __call__(self, signal: Array) -> Array:
        agreement = np.tanh(1e3 * signal * self.previous)
        self.gain = self.gain * np.where(agreement > 0, 1 + 0.3 * agreement, 1 + 0.5 * agreement)
        self.previous = signal
        return self.most * np.tanh(self.gain * signal / self.most)


def contrast(asked: Array, cost: Array | float) -> Array:
    """About log(asked / cost), but bounded, and defined when a term is negative."""
    return 2 * (asked - cost) / (np.abs(asked) + np.abs(cost) + 1e-30)


class Search:
    """Trials on the pilot, whose rows of the data are X and are `seen_share` of the labelled."""

    def __init__(self, X: Matrix, pilot: Pilot, seen_share: float) -> None:
        self.X, self.pilot, self.seen_share = X, pilot, seen_share
        self.covariance_steps = Steps(np.array([1.0, 10.0, 2.0]), 1.5)

    def attempt(
        self,
        projection: Projection,
        covariance: Covariance,
        z: Array | None = None,
        known: Array | None = None,
    ) -> Candidate:
        """Try a projection, whose image of the pilot's rows may be z, with distances known."""
        z = projection(self.X, self.pilot.y.dtype) if z is None else z
        return Candidate(projection, covariance, z, self.pilot.trial(z, covariance, known))

    def errors(self, candidate: Candidate) -> np.ndarray:
        """Those of a candidate that was not learned."""
        return self._counted(candidate.trial.seen, candidate.trial.unseen)

    def scored(self, z: Array, covariance: Covariance) -> np.ndarray:
        """The same for coordinates z, at less cost than an attempt."""
        return self._counted(*self.pilot.errors(z, covariance))

    def _counted(self, seen: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        """Leave-one-out does not respect groups."""
        return unseen if self.pilot.grouped else np.r_[unseen, seen]

    def loss(self, candidate: Candidate) -> float:
        """The sum of a candidate's errors."""
        return float(self.errors(candidate).sum())

    @staticmethod
    def beats(errors: np.ndarray, simpler: np.ndarray) -> bool:
        """Whether these errors are less than those of a simpler candidate, beyond chance."""
        gains = simpler - errors
        return bool(gains.mean() > CLEARLY * gains.std() / np.sqrt(len(gains)))

    def best_start(self, projections: Sequence[Projection]) -> Candidate:
        """The first projection unless another clearly predicts better, and a covariance to suit."""
        images, at = [projection(self.X, self.pilot.y.dtype) for projection in projections], 0
        if len(images) > 1:
            first, *others = (self.scored(z, Covariance()) for z in images)
            least = int(np.sum(others, axis=1).argmin())
            at = (1 + least) * self.beats(others[least], first)
        z = images[at]
        known = self.pilot.distances(z) if z.shape[1] > WIDE else None
        best = self.attempt(projections[at], Covariance(), z, known)
        for step in range(6):
            tuned = self.attempt(best.projection, self.next_covariance(best), z, known)
            gain = 1 - self.loss(tuned) / (self.loss(best) + 1e-30)
            best = tuned if gain > 0 else best
            if gain < (0.05 if step else 0):
                break
        return best if known is None else self.attempt(best.projection, best.covariance, z)

    def next_covariance(self, current: Candidate) -> Covariance:
        """One step in the covariance. A rough one can mimic noise, so keeps a ridge."""
        wider, rougher, noisier = np.exp(self.covariance_steps(contrast(*current.trial.moves)))
        covariance = current.covariance
        width = float(np.clip(covariance.width / wider**0.6, 0.8, 6))
        return Covariance(
            width,
            float(np.clip(covariance.roughness * rougher, 1e-3, 1)),
            float(
                np.clip(covariance.ridge * noisier, 1e-4 + ROUGH_RIDGE * covariance.roughness, 10)
            ),
        )

    def merit(self, candidate: Candidate, base: Candidate) -> float:
        """The share of loss saved on unseen rows, less its noise and what only seen rows gain."""
        new, old = candidate.trial, base.trial
        left = (new.unseen.mean() + 1e-30) / (old.unseen.mean() + 1e-30)
        return 1 - left - self.standard_error(new, old, left) - self.leak(new, old, left)

    def standard_error(self, new: Trial, old: Trial, left: float) -> float:
        """Of `left`, the new trial's loss on unseen rows over the old one's."""
        spread = (new.unseen - left * old.unseen).std()
        return spread / (old.unseen.mean() + 1e-30) / np.sqrt(len(new.unseen))

    def leak(self, new: Trial, old: Trial, left: float) -> float:
        """What the rows that were learned on gain beyond the others."""
        leak = max(0, 1 - new.seen.mean() / (old.seen.mean() + 1e-30) / left)
        # Where next to no loss is left, there is next to none to hide.
        exposed = min(1, (new.unseen.mean() + 1e-30) / (0.03 * self.pilot.variance + 1e-30))
        return leak * self.seen_share * exposed

    def climb(
        self, base: Candidate, rounds: Iterator[Candidate], most: int, patience: int = 2
    ) -> Candidate:
        """The round of most merit, or the base. Stops after `patience` rounds that gain nothing."""
        best, best_merit, stale = base, 0.0, 0
        lowest = base.trial.unseen.mean()
        for candidate in islice(rounds, most):
            merit = self.merit(candidate, base)
            if merit > best_merit:
                best, best_merit = candidate, merit
            loss = candidate.trial.unseen.mean()
            stale = 0 if loss < 0.99 * lowest else stale + 1
            lowest = min(lowest, loss) if stale == 0 else lowest
            if stale >= patience:
                break
        return best

    def column_rounds(self, current: Candidate) -> Iterator[Candidate]:
        """Reweigh the columns."""
        xp, steps = namespace(self.pilot.y), Steps(1.0, 0.8)
        while True:
            warp = current.projection.warp
            terms = current.trial.stretches
            asked, cost = terms if terms.ndim == 2 else terms.diagonal(axis1=1, axis2=2)
            signal = contrast(*(term / (abs(term.sum()) + 1e-300) for term in (asked, cost)))
            factors = np.exp(steps(signal))
            factors = xp.asarray(factors / factors.mean())
            z = current.z * factors.astype(current.z.dtype)
            projection = replace(current.projection, warp=warp.scaled(factors))
            yield (current := self.attempt(projection, self.next_covariance(current), z))

    def full_rounds(self, current: Candidate) -> Iterator[Candidate]:
        """Reweigh the directions that diagonalise both terms at once."""
        xp = namespace(self.pilot.y)
        while True:
            terms = current.trial.stretches
            asked, cost = ((m + m.T) / abs(2 * np.trace(m) + 1e-30) for m in terms)
            values, vectors = np.linalg.eigh(cost)
            values = np.abs(values) + LEAST_COST * np.abs(values).max() + 1e-30
            scaled = vectors / np.sqrt(values)
            signal, axes = np.linalg.eigh(scaled.T @ (asked - cost) @ scaled)
            factors = np.exp(0.5 * contrast(1 + signal, 1))
            step = (scaled @ axes * factors) @ (axes.T @ (vectors * np.sqrt(values)).T)
            step = xp.asarray(step)
            projection, z = current.projection.then(step), current.z @ step.astype(current.z.dtype)
            yield (current := self.attempt(projection, self.next_covariance(current), z))
