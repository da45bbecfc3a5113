"""The link for classes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import map_rows, namespace, to_host
from gdmaps.inputs.labels import Observations

MOST_CODES = 64
KNEE = 0.5  # in deviations of a class's left-out share
UNSEEN = -27  # the logarithm of the share of a class that has no weight is below this
TEMPER = 1.5
CALIBRATION_ENTRIES = 2**17


@dataclass(frozen=True)
class Softmax:
    """Classes. The regressor estimates each class's share, which may come out below 0 or above 1.

    Probabilities are softmax(sharpness * share + bend * asinh(share / knee) + bias). The first term
    suits classes that are well apart. The second is about the share's logarithm, which suits
    classes that overlap, and treats a rare class like a common one.

    codes : (classes, c) with rows about √2 apart: one column for two classes, one for each of
        up to MOST_CODES classes, and random directions for more
    knees : (classes,) the shares that are too small to tell from 0
    temper : multiplies the logits of the lift. Above 1, fewer rows lie between two classes.
    """

    codes: Array
    log_prior: Array
    bias: Array
    sharpness: float
    bend: float
    knees: Array
    temper: float

    @classmethod
    def of(cls, seen: Observations, count: int, rng: np.random.Generator) -> Softmax:
        """The link for `count` classes, before calibration."""
        if count == 2:
            codes = np.array([[-1], [1]]) / np.sqrt(2)
        elif count <= MOST_CODES:
            codes = np.eye(count)
        else:
            codes = np.linalg.qr(rng.standard_normal((count, MOST_CODES)))[0]
            codes /= np.linalg.norm(codes, axis=1, keepdims=True)
        prior = np.bincount(seen.y, seen.weights, count) / seen.weights.sum()
        log_prior = np.log(np.maximum(prior, 1e-12))
        return cls(codes, log_prior, log_prior, 1.0, 0.0, np.ones(count), TEMPER)

    def encode(self, y: np.ndarray) -> np.ndarray:
        """The code of each class index."""
        return to_host(self.codes).astype(np.float32)[y]

    @property
    def lifted_width(self) -> int:
        """How many leading codes the metric and the lift go by: all."""
        return self.codes.shape[1]

    def calibrated(self, held_out: Array, seen: Observations) -> Softmax:
        """Fit the sharpness, the bend and the prior's share to held-out values."""
        count, xp = len(self.codes), namespace(held_out)
        rows, weights = _class_sample(seen, count)
        shares = to_host(self._shares(held_out[xp.asarray(seen.distinct[rows])]))
        log_prior = to_host(self.log_prior)
        knees = KNEE * np.sqrt(weights @ (shares - weights @ shares) ** 2) + 1e-9
        bent = np.arcsinh(shares / knees) + np.log(knees)
        terms = np.stack(np.broadcast_arrays(shares, bent, log_prior))
        units = np.sqrt(terms.var(axis=2) @ weights) + 1e-3
        terms /= units[:, None, None]
        slack = 1 / (len(seen.y) + 2)  # keeps a perfect fit finite
        aim = (1 - slack) * (seen.y[rows, None] == np.arange(count)) + slack * np.exp(log_prior)
        flat = terms.reshape(3, -1)
        wanted = flat @ (weights[:, None] * aim).ravel()

        def log_loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
            logits = (factors @ flat).reshape(shares.shape)
            highest = logits.max(axis=1)
            p = np.exp(logits - highest[:, None])
            total = p.sum(axis=1)
            p *= (weights / total)[:, None]
            return weights @ (np.log(total) + highest) - factors @ wanted, flat @ p.ravel() - wanted

        bounds = [(1e-4, 200), (0, 200), (-50, 50)]
        options: Any = {"gtol": 1e-7, "ftol": 1e-12}
        best = minimize(log_loss, [0.5, 0.5, 0], jac=True, bounds=bounds, options=options).x
        sharpness, bend, prior = (best / units).tolist()
        bias = xp.asarray(prior * log_prior + bend * np.log(knees))
        return replace(self, bias=bias, sharpness=sharpness, bend=bend, knees=xp.asarray(knees))

    def response(self, values: Array, balanced: bool = False) -> Array:
        """Class probabilities; if balanced, as they would be with classes of equal size."""
        xp, shares = namespace(values), self._shares(values)
        logits = self.sharpness * shares + self.bend * xp.arcsinh(shares / self.knees) + self.bias
        if balanced:  # a class with no weight stays improbable
            logits -= xp.where(self.log_prior > UNSEEN, self.log_prior, 0)
            logits *= self.temper
        p = xp.exp(logits - logits.max(axis=1, keepdims=True))
        return p / p.sum(axis=1, keepdims=True)

    def decode(self, codes: Array) -> Array:
        """The class shares whose mean code this is; for random codes, nearly."""
        shares = self._shares(codes)
        if len(self.codes) > MOST_CODES:
            shares = namespace(codes).maximum(shares, 1e-3) ** 8
        return shares / shares.sum(axis=1, keepdims=True).clip(1e-30)

    def expected(self, values: Array, balanced: bool = False) -> Array:
        """The expected code."""
        return map_rows(
            lambda rows: self.scored(self.response(values[rows], balanced)), values, len(self.codes)
        )

    def scored(self, response: Array) -> Array:
        """Probabilities in the form that `truth` gives: the expected code."""
        return response @ self.codes

    def truth(self, codes: Array) -> Array:
        """What skill is measured on: the codes themselves."""
        return codes

    def lift(self, values: Array) -> Array:
        """Balanced probabilities, so that a rare class has as much room as a common one."""
        return self.expected(values, balanced=True)

    def steepest(self, values: Array) -> tuple[Array, Array]:
        """The unit direction u between the two likeliest classes, and d(u · lift) / d values."""
        xp = namespace(values)

        def block(rows: slice) -> Array:
            p = self.response(values[rows], balanced=True)
            likeliest = xp.argsort(-p, axis=1)
            u = self.codes[likeliest[:, 0]] - self.codes[likeliest[:, 1]]
            u /= xp.linalg.norm(u, axis=1, keepdims=True)
            mix = u @ self.codes.T
            change = p * (mix - (p * mix).sum(axis=1, keepdims=True))
            change *= self.temper * self._slopes(values[rows])
            return xp.stack([u, change @ self.codes], axis=1).astype(values.dtype)

        both = map_rows(block, values, len(self.codes))
        return both[:, 0], both[:, 1]

    def derivatives(self, values: Array, most: int | None, own_units: bool = True) -> Array:
        """d response / d values as (n, q, c): all classes, or each row's `most` likeliest."""
        xp, p = namespace(values), self.response(values)
        chosen = xp.broadcast_to(xp.arange(p.shape[1]), p.shape)
        if most is not None and most < p.shape[1]:
            chosen = xp.argsort(-p, axis=1)[:, :most]
        return self._derivatives(values, p, chosen)

    def derivative(self, values: Array, outputs: Array) -> Array:
        """The same for one class of each row, as (n, c)."""
        return self._derivatives(values, self.response(values), outputs[:, None])[:, 0]

    def _derivatives(self, values: Array, p: Array, chosen: Array) -> Array:
        xp, slopes = namespace(values), self._slopes(values)
        apart = xp.take_along_axis(slopes, chosen, axis=1)[:, :, None] * self.codes[chosen]
        apart -= ((p * slopes) @ self.codes)[:, None]
        return xp.take_along_axis(p, chosen, axis=1)[:, :, None] * apart

    def _shares(self, values: Array) -> Array:
        return values @ self.codes.T + 0.5 * (len(self.codes) == 2)

    def _slopes(self, values: Array) -> Array:
        """Of each class's logit along its share."""
        return self.sharpness + self.bend / (self._shares(values) ** 2 + self.knees**2) ** 0.5


def _class_sample(seen: Observations, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A bounded sample that keeps rare classes whole, with weights that restore their sizes."""
    order, sizes = np.argsort(seen.y, kind="stable"), np.bincount(seen.y, minlength=count)
    rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    most = int(np.clip(CALIBRATION_ENTRIES // count**2, 3, 4000))
    rows = order[rank < most]
    rows = rows[:: 1 + len(rows) * count // (64 * CALIBRATION_ENTRIES)]  # for thousands of classes
    weights = seen.weights[rows] * np.maximum(1, sizes / most)[seen.y[rows]]
    return rows, weights / weights.sum()
