"""The fitted field: the target's value and gradient anywhere, and how far to trust them."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import map_rows, namespace, to_host
from gdmaps.gradients.links import Link
from gdmaps.inputs.labels import Labels, Observations
from gdmaps.inputs.projection import Projection, Verbatim

LEAST_NOISE = 0.05
TRUST_PER_SKILL = 10  # so the field is trusted in full from a skill of 0.1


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
    skill : the share of the encoded target's variance that held-out values explain
    trust : from 0 to 1, how far the graph may lean on the field
    noise : the root-mean-square error of a lifted value
    """

    projection: Projection | Verbatim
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
        recall = self.recall[:, None]
        return (1 - recall) * self.link.lift(self.held_out) + recall * self.means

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
    projection: Projection | Verbatim,
    regressor: Regressor,
    link: Link,
    held_out: Array,
    labels: Labels,
    seen: Observations,
    chance_ties: bool,
) -> Field:
    """Score held-out values against the observations, and wrap it all as a field."""
    xp, truth = namespace(held_out), link.encode(seen.y)
    expected, lifted = (to_host(f(held_out))[seen.distinct] for f in (link.expected, link.lift))
    recall = np.zeros(len(held_out))
    if chance_ties and labels.groups is None:
        recall, others = _recall(expected, truth, seen, len(held_out))
        share = recall[seen.distinct, None]
        expected, lifted = ((1 - share) * guess + share * others for guess in (expected, lifted))
    balanced = seen.weights * link.balance(seen.y)
    skill = explained(expected, truth, seen.weights)
    trust = min(1.0, TRUST_PER_SKILL * max(skill, explained(lifted, truth, balanced)))
    noise = max(LEAST_NOISE, float(np.sqrt(_mean_square(lifted, truth, balanced))))
    state = (labels.weights > 0, labels.folds, held_out, xp.asarray(recall), labels.values)
    return Field(projection, regressor, link, *state, skill, trust, noise)


def explained(guess: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """The share of the truth's variance that the guess explains, floored at 0."""
    variance = _mean_square(np.average(truth, axis=0, weights=weights)[None], truth, weights)
    return max(0.0, 1 - _mean_square(guess, truth, weights) / variance) if variance > 0 else 0.0


def _mean_square(guess: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    guess = np.broadcast_to(guess, truth.shape)
    errors = map_rows(lambda r: ((guess[r] - truth[r]) ** 2).sum(axis=1), truth, truth.shape[1])
    return float(np.average(errors, weights=weights))


def _recall(
    expected: np.ndarray, truth: np.ndarray, seen: Observations, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """How far to believe a row's other copies over the field, and those copies' mean.

    This is the empirical-Bayes weight of a one-way random-effects model of the residuals. It is
    1 for a pure look-up table, and 0 where the field leaves only noise.
    """
    distinct, counts = seen.distinct, seen.counts
    sizes = np.bincount(distinct, counts, n)
    sums, spare = sum_by(distinct, truth * counts[:, None], n)[distinct], sizes[distinct, None] - 1
    others = (sums - truth) / np.maximum(spare, 1)
    repeated = counts * (spare[:, 0] > 0)
    if (sizes > 1).sum() < 5:
        return np.zeros(n), others
    products = ((truth - expected) * (others - expected)).sum(axis=1) * repeated
    by_row = np.bincount(distinct, products, n)[sizes > 1]
    between = max(0, by_row.sum() - 2 * by_row.std() * np.sqrt(len(by_row))) / repeated.sum()
    within = ((truth - sums / (spare + 1)) ** 2).sum(axis=1) @ counts / (sizes - 1).clip(0).sum()
    evidence = (sizes - 1).clip(0) * between
    return evidence / (evidence + within + 1e-12), others
