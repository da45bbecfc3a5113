"""The fitted field: the target's value and gradient anywhere, and how far to trust them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from gdmaps.compute.arrays import Array, Matrix
from gdmaps.compute.device import map_rows, namespace, to_host
from gdmaps.gradients.evidence import Evidence
from gdmaps.gradients.links import Link
from gdmaps.gradients.recall import other_copies, recall_of
from gdmaps.gradients.scales import Scales
from gdmaps.gradients.softmax import Softmax
from gdmaps.gradients.verdict import Verdict, agreement, skill_interval
from gdmaps.inputs.labels import N_FOLDS, Labels
from gdmaps.inputs.projection import Joined, Verbatim

LEAST_NOISE = 0.05
DOUBTED, TRUSTED = 1.0, 2.5  # z-scores of the field's agreement with the target


class Regressor(Protocol):
    """What a gradient estimator leaves behind."""

    def evaluate(
        self, z: Array, folds: Array | None = None, directions: Array | None = None
    ) -> Array:
        """Values (n, c) at z; given directions (n, q, c), the gradients (n, q, r) along them.

        Given folds, each row is served by the model that left its fold out.
        """

    def final(self) -> Regressor:
        """Only the model that saw every row."""


@dataclass(frozen=True)
class Field:
    """A regressor over projected rows, read through a link.

    held_out : (n, c) the regressor's value at each distinct row, with the row's fold left out
    responses : (n, width) the left-out responses, if each fold had a link of its own
    recall, means : how far a row's own copies are believed over that value, and their mean
    skill : the share of the target's variance that held-out values explain
    trust : from 0 to 1, how far the graph may lean on the field
    noise : the root-mean-square error of a lifted value
    apart : each fold's own field, if it has one; see `nesting`
    """

    projection: Joined | Verbatim
    regressor: Regressor
    link: Link
    labelled: Array
    folds: Array
    held_out: Array
    responses: Array | None
    recall: Array
    means: Array
    skill: float
    trust: float
    noise: float
    verdict: Verdict
    apart: tuple[Field, ...] = ()

    @property
    def has_classes(self) -> bool:
        """Whether its responses are the probabilities of classes, which add up to 1."""
        return isinstance(self.link, Softmax)

    @property
    def width(self) -> int:
        """The number of its responses."""
        return len(self.link.codes) if isinstance(self.link, Softmax) else len(self.link.axis)

    def lean(self) -> Field:
        """Without the regressor's models of the folds, if the folds have fields of their own."""
        return replace(self, regressor=self.regressor.final()) if self.apart else self

    def folds_at(self, X: Matrix, distinct: np.ndarray) -> np.ndarray:
        """In main memory, the folds that leave out the rows X, which are these distinct rows.

        -1 is a new row. On Dask the cells know more fitted rows than the distinct ones.
        """
        cells = self.regressor.cells if isinstance(self.regressor, Scales) else None
        found = None if cells is None or self.apart else cells.leaves_out(self.projection(X), None)
        if found is not None:
            return found
        folds = to_host(self.folds[namespace(self.folds).asarray(distinct)])
        return np.where(distinct < 0, N_FOLDS, folds).astype(np.int8)

    def by_fold(
        self, task: Callable[[Field, Array | slice, Array | None], Array], folds: Array | None
    ) -> Array:
        """task(a field, the rows that it serves, their folds within it), for all rows in order."""
        if folds is None or not self.apart:
            return task(self, slice(None), folds)
        xp, fields = namespace(folds), (*self.apart, self)
        served = {fold: xp.flatnonzero(folds == fold) for fold in xp.unique(folds).tolist()}
        parts = [task(fields[fold], rows, None) for fold, rows in served.items()]
        return xp.concatenate(parts)[xp.argsort(xp.concatenate(list(served.values())))]

    def alike_held_out(self) -> Array:
        """While fitting, left-out values under this field's own metric and shares."""
        return (self.apart[0] if self.apart else self).held_out

    def respond(self, X: Matrix, folds: Array | None = None, dtype: DTypeLike = float) -> Array:
        """Predictions for new rows; given folds, from the models that left those out."""

        def served(field: Field, rows: Array | slice, own: Array | None) -> Array:
            values = field.regressor.evaluate(field.projection(X[rows], dtype), own)
            return field.link.response(values)

        return self.by_fold(served, folds)

    def values(self, X: Matrix) -> Array:
        """The regressor's values at new rows."""
        return self.regressor.evaluate(self.projection(X))

    def lifted(self) -> Array:
        """The lifted value of each distinct row."""
        recall, means = self.recall[:, None], self.means[:, : self.link.lifted_width]
        return (1 - recall) * self.link.lift(self.held_out) + recall * means

    def fitted_response(self, distinct: Array, means: Array | None = None) -> Array:
        """Left-out predictions for distinct rows, which recall their copies' `means`."""
        stored, recall = self.responses, self.recall[distinct, None]
        response = (
            self.link.response(self.held_out[distinct]) if stored is None else stored[distinct]
        )
        if not recall.any():
            return response
        means = self.means[distinct] if means is None else means
        return (1 - recall) * response + recall * self.link.decode(means)

    def jacobians(
        self,
        X: Matrix,
        folds: Array | None = None,
        most: int | None = None,
        own_units: bool = True,
        dtype: DTypeLike = float,
    ) -> Array:
        """Jacobians (n, outputs, d) in X's units, of all classes or each row's `most` likeliest."""

        def served(field: Field, rows: Array | slice, own: Array | None) -> Array:
            z, evaluate = field.projection(part := X[rows], dtype), field.regressor.evaluate
            directions = field.link.derivatives(evaluate(z, own), most, own_units)
            return field.projection.pull_back(evaluate(z, own, directions), part)

        return self.by_fold(served, folds)


def judge(
    projection: Joined | Verbatim,
    regressor: Regressor,
    link: Link,
    held_out: Array,
    labels: Labels,
    evidence: Evidence,
    responses: Array | None = None,
) -> Field:
    """Score held-out values, or their `responses`, against the observations; wrap it as a field."""
    seen, recall = evidence.seen, np.zeros(len(held_out))
    if evidence.chance_ties:
        scored = to_host(link.expected(held_out) if responses is None else link.scored(responses))
        truth = link.truth(link.encode(seen.y))
        recall = recall_of(scored[seen.distinct], truth, seen, len(held_out))
    state = (
        labels.weights > 0,
        labels.folds,
        held_out,
        responses,
        namespace(held_out).asarray(recall),
    )
    scores = scores_of(link, held_out, responses, recall, evidence)
    return Field(projection, regressor, link, *state, labels.values, *scores)


def scores_of(
    link: Link, held_out: Array, responses: Array | None, recall: np.ndarray, evidence: Evidence
) -> tuple[float, float, float, Verdict]:
    """A field's skill, trust, noise and verdict."""
    seen, units, width = evidence.seen, evidence.units(), link.lifted_width
    codes = link.encode(seen.y)
    truth, aim = link.truth(codes), codes[:, :width]
    scored = link.expected(held_out) if responses is None else link.scored(responses)
    guesses = [
        to_host(v)[seen.distinct] for v in (scored, link.lift(held_out), held_out[:, :width])
    ]
    if recall.any():
        share, others = recall[seen.distinct, None], other_copies(codes, seen)
        recalled = link.truth(others), others[:, :width], others[:, :width]
        guesses = [(1 - share) * a + share * b for a, b in zip(guesses, recalled, strict=True)]
    scored, lifted, raw = guesses

    mean = np.average(truth, axis=0, weights=seen.weights)
    errors, squares = _squares(scored, truth), _squares(mean[None], truth)
    variance = float(seen.weights @ squares)
    skill = max(0.0, 1 - float(seen.weights @ errors) / variance) if variance > 0 else 0.0
    z, p_value = agreement(raw, aim, units)
    trust = float(np.interp(z, [DOUBTED, TRUSTED], [0, 1]))
    noise = float(np.sqrt(np.average(_squares(lifted, aim), weights=seen.weights)))
    interval = skill_interval(errors, squares, units, evidence.target.kind != "regression")
    return skill, trust, max(LEAST_NOISE, noise), Verdict(z, p_value, *interval)


def _squares(guess: np.ndarray, truth: np.ndarray) -> np.ndarray:
    guess = np.broadcast_to(guess, truth.shape)
    return map_rows(lambda r: ((guess[r] - truth[r]) ** 2).sum(axis=1), truth, truth.shape[1])
