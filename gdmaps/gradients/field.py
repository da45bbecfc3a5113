"""The fitted field: the target's value and gradient anywhere, and how far to trust them."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import map_rows, namespace, to_host
from gdmaps.gradients.evidence import Evidence
from gdmaps.gradients.links import Link
from gdmaps.inputs.labels import Labels, Observations
from gdmaps.inputs.projection import Joined, Verbatim

LEAST_NOISE = 0.05
DOUBTED, TRUSTED = 1.5, 3.5  # t-values of the field's correlation with the target


class Regressor(Protocol):
    """What a gradient estimator leaves behind."""

    def evaluate(
        self, z: Array, folds: Array | None = None, directions: Array | None = None
    ) -> Array:
        """Values (n, c) at z; given directions (n, q, c), the gradients (n, q, r) along them.

        Given folds, each row is served by the model that left its fold out.
        """

    def final(self) -> "Regressor":
        """Only the model that saw every row."""


@dataclass(frozen=True)
class Field:
    """A regressor over projected rows, read through a link.

    held_out : (n, c) the regressor's value at each distinct row, with the row's fold left out
    recall, means : how far a row's own copies are believed over that value, and their mean
    skill : the share of the target's variance that held-out values explain
    trust : from 0 to 1, how far the graph may lean on the field
    noise : the root-mean-square error of a lifted value
    """

    projection: Joined | Verbatim
    regressor: Regressor
    link: Link
    labelled: Array
    folds: Array
    held_out: Array
    recall: Array
    means: Array
    skill: float
    trust: float
    noise: float

    def final(self) -> "Field":
        """The field without the models that left folds out, which only fitting needs."""
        return replace(self, regressor=self.regressor.final())

    def respond(self, X: Matrix) -> Array:
        """Predictions for new rows."""
        return self.link.response(self.regressor.evaluate(self.projection(X)))

    def lifted(self) -> Array:
        """The lifted value of each distinct row."""
        recall, means = self.recall[:, None], self.means[:, : self.link.lifted_width]
        return (1 - recall) * self.link.lift(self.held_out) + recall * means

    def fitted_response(self, distinct: Array) -> Array:
        """Predictions for distinct rows, which claim no more than those for new rows."""
        recall, response = self.recall[distinct, None], self.link.response(self.held_out[distinct])
        if not recall.any():
            return response
        return (1 - recall) * response + recall * self.link.decode(self.means[distinct])

    def jacobians(
        self, X: Matrix, folds: Array | None = None, most: int | None = None, own_units: bool = True
    ) -> Array:
        """Jacobians (n, outputs, d) in X's units, of all classes or each row's `most` likeliest."""
        z = self.projection(X)
        directions = self.link.derivatives(self.regressor.evaluate(z, folds), most, own_units)
        return self.projection.pull_back(self.regressor.evaluate(z, folds, directions), X)


def judge(
    projection: Joined | Verbatim,
    regressor: Regressor,
    link: Link,
    held_out: Array,
    labels: Labels,
    evidence: Evidence,
) -> Field:
    """Score held-out values against the observations, and wrap it all as a field."""
    xp, seen, codes = namespace(held_out), evidence.seen, link.encode(evidence.seen.y)
    truth, aim = link.truth(codes), codes[:, : link.lifted_width]
    scored, lifted = (to_host(f(held_out))[seen.distinct] for f in (link.scored, link.lift))
    recall = np.zeros(len(held_out))
    if evidence.chance_ties and labels.groups is None:
        recall = _recall(scored, truth, seen, len(held_out))
        share, others = recall[seen.distinct, None], _other_copies(codes, seen)
        scored = (1 - share) * scored + share * link.truth(others)
        lifted = (1 - share) * lifted + share * others[:, : link.lifted_width]
    skill = explained(scored, truth, seen.weights)
    trust = _trust(lifted, aim, seen, int(seen.counts.sum()) if recall.any() else len(aim))
    noise = max(LEAST_NOISE, float(np.sqrt(_mean_square(lifted, aim, seen.weights))))
    state = (labels.weights > 0, labels.folds, held_out, xp.asarray(recall), labels.values)
    return Field(projection, regressor, link, *state, skill, trust, noise)


def _trust(lifted: np.ndarray, aim: np.ndarray, seen: Observations, count: int) -> float:
    """From 0 to 1, as left-out values follow the target beyond chance, however weakly."""
    a, b = (part - np.average(part, axis=0, weights=seen.weights) for part in (lifted, aim))
    along, own, other = (seen.weights @ np.einsum("ij,ij->i", *p) for p in ((a, b), (a, a), (b, b)))
    t = along * np.sqrt(count / max(own * other - along**2, 1e-12 * other**2, 1e-300))
    return float(np.clip((t - DOUBTED) / (TRUSTED - DOUBTED), 0, 1))


def explained(guess: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """The share of the truth's variance that the guess explains, floored at 0."""
    variance = _mean_square(np.average(truth, axis=0, weights=weights)[None], truth, weights)
    return max(0.0, 1 - _mean_square(guess, truth, weights) / variance) if variance > 0 else 0.0


def _mean_square(guess: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    guess = np.broadcast_to(guess, truth.shape)
    errors = map_rows(lambda r: ((guess[r] - truth[r]) ** 2).sum(axis=1), truth, truth.shape[1])
    return float(np.average(errors, weights=weights))


def _other_copies(values: np.ndarray, seen: Observations) -> np.ndarray:
    """For each observation, the mean value of its distinct row's other copies."""
    sizes = np.bincount(seen.distinct, seen.counts)
    sums = sum_by(seen.distinct, values * seen.counts[:, None], len(sizes))
    return (sums[seen.distinct] - values) / np.maximum(sizes[seen.distinct, None] - 1, 1)


def _recall(expected: np.ndarray, truth: np.ndarray, seen: Observations, n: int) -> np.ndarray:
    """How far to believe each of n distinct rows' other copies over the field.

    This is the empirical-Bayes weight of a one-way random-effects model of the residuals. It is
    1 for a pure look-up table, and 0 where the field leaves only noise.
    """
    distinct, others = seen.distinct, _other_copies(truth, seen)
    sizes = np.bincount(distinct, seen.counts, n)
    repeated = seen.counts * (sizes[distinct] > 1)
    if not repeated.any():
        return np.zeros(n)
    products = ((truth - expected) * (others - expected)).sum(axis=1) * repeated
    spare, error = (sizes - 1).clip(0), _mean_square(expected, truth, repeated)
    by_chance = error * np.sqrt(2 * (sizes[spare > 0] / spare[spare > 0]).sum())
    between = max(0, products.sum() - 2 * by_chance) / repeated.sum()
    apart = ((truth - others) ** 2).sum(axis=1) * (spare[distinct] / sizes[distinct]) ** 2
    evidence = spare * between
    return evidence / (evidence + apart @ seen.counts / spare.sum() + 1e-12)
