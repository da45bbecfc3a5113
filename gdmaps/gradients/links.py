"""Links: how a target is encoded for a model, and how the model's values are read back.

A link's `lift` is the part of a row's position that the target supplies to the graph.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import map_rows, namespace, to_host
from gdmaps.inputs.columns import Columns, with_quantile_knots
from gdmaps.inputs.labels import Observations
from gdmaps.inputs.warp import Warp

MOST_CODES = 64
IMBALANCED = 0.15  # the Gini impurity of two classes of 8% and 92%
CALIBRATION_ENTRIES = 2**17
HEAVY_TAIL = 0.6  # share of variance in the farthest 5% of rows; 0.28 if normal
RANK_RISE = 3.5  # what ranks add to a heavy-tailed output's range, in deviations


@dataclass(frozen=True)
class Softmax:
    """Classes. Probabilities are softmax(sharpness * values @ codes.T + bias).

    codes : (classes, c) with rows about √2 apart: one column for two classes, one for each of
        up to MOST_CODES classes, and random directions for more
    temper : below 1 where nearly all rows are of one class. It softens the lifted values, which
        would otherwise round the order of the many unlikely rows away.
    """

    codes: Array
    log_prior: Array
    bias: Array
    temper: float
    sharpness: float = 1.0

    @classmethod
    def of(cls, seen: Observations, count: int, rng: np.random.Generator) -> "Softmax":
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
        return cls(
            codes, log_prior, log_prior, float(min(1, (1 - prior @ prior) / IMBALANCED) ** 0.5)
        )

    def encode(self, y: np.ndarray) -> np.ndarray:
        """The code of each class index."""
        return to_host(self.codes).astype(np.float32)[y]

    def calibrated(self, held_out: Array, seen: Observations) -> "Softmax":
        """Fit the sharpness, and how much of the prior to add, to held-out values."""
        count, xp = len(self.codes), namespace(held_out)
        rows, weights = _class_sample(seen, count)
        values = to_host(held_out[xp.asarray(seen.distinct[rows])]).astype(np.float64)
        scores, log_prior = values @ to_host(self.codes).T, to_host(self.log_prior)
        scores -= scores.mean(axis=1, keepdims=True)
        unit = np.sqrt(weights @ scores.var(axis=1)) + 1e-12
        scores /= unit
        y, slack = seen.y[rows], 1 / (len(seen.y) + 2)  # slack keeps a perfect fit finite
        truth = np.array([
            weights @ ((1 - slack) * scores[np.arange(len(y)), y]),
            weights @ ((1 - slack) * log_prior[y]) + slack * np.exp(log_prior) @ log_prior,
        ])  # fmt: skip

        def log_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            logits = parameters[0] * scores + parameters[1] * log_prior
            top = logits.max(axis=1)
            p = np.exp(logits - top[:, None])
            total = p.sum(axis=1)
            expected = np.array([np.einsum("ij,ij->i", p, scores), p @ log_prior]) / total
            loss = weights @ (np.log(total) + top) - parameters @ truth
            return loss, expected @ weights - truth

        bounds = [(0.01, 200), (-10, 10)]
        options: Any = {"gtol": 1e-7, "ftol": 1e-12}
        best = minimize(log_loss, [1.0, 0.5], jac=True, bounds=bounds, options=options).x
        return replace(self, sharpness=float(best[0] / unit), bias=float(best[1]) * self.log_prior)

    def response(self, values: Array, balanced: bool = False) -> Array:
        """Class probabilities; if balanced, as they would be with classes of equal size."""
        xp = namespace(values)
        logits = self.sharpness * values @ self.codes.T + self.bias
        if balanced:  # a class with no weight stays improbable
            logits -= xp.where(self.log_prior > -27, self.log_prior, 0)
            logits *= self.temper
        p = xp.exp(logits - logits.max(axis=1, keepdims=True))
        return p / p.sum(axis=1, keepdims=True)

    def decode(self, codes: Array) -> Array:
        """The class shares whose mean code this is; for random codes, nearly."""
        shares = codes @ self.codes.T
        if len(self.codes) == 2:
            return shares + 0.5
        if len(self.codes) > MOST_CODES:
            shares = namespace(codes).maximum(shares, 1e-3) ** 8
        return shares / shares.sum(axis=1, keepdims=True).clip(1e-30)

    def expected(self, values: Array, balanced: bool = False) -> Array:
        """The expected code."""
        return map_rows(
            lambda rows: self.response(values[rows], balanced) @ self.codes, values, len(self.codes)
        )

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
            return xp.stack([u, self.sharpness * self.temper * change @ self.codes], axis=1).astype(
                values.dtype
            )

        both = map_rows(block, values, len(self.codes))
        return both[:, 0], both[:, 1]

    def derivatives(self, values: Array, most: int | None, own_units: bool = True) -> Array:
        """d response / d values as (n, q, c): all classes, or each row's `most` likeliest."""
        xp, p = namespace(values), self.response(values)
        chosen = xp.broadcast_to(xp.arange(p.shape[1]), p.shape)
        if most is not None and most < p.shape[1]:
            chosen = xp.argsort(-p, axis=1)[:, :most]
        apart = self.codes[chosen] - (p @ self.codes)[:, None]
        return self.sharpness * xp.take_along_axis(p, chosen, axis=1)[:, :, None] * apart

    def balance(self, y: np.ndarray) -> np.ndarray:
        """Factors for the observations' weights that make the classes equal."""
        return np.exp(-to_host(self.log_prior))[y]


def _class_sample(seen: Observations, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A bounded sample that keeps rare classes whole, with weights that restore their sizes."""
    order, sizes = np.argsort(seen.y, kind="stable"), np.bincount(seen.y, minlength=count)
    rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    most = int(np.clip(CALIBRATION_ENTRIES // count**2, 3, 4000))
    rows = order[rank < most]
    rows = rows[:: 1 + len(rows) * count // (64 * CALIBRATION_ENTRIES)]  # for thousands of classes
    weights = seen.weights[rows] * np.maximum(1, sizes / most)[seen.y[rows]]
    return rows, weights / weights.sum()


@dataclass(frozen=True)
class Outputs:
    """Numbers, each output on a scale of about one deviation.

    warp : from the caller's units to that scale; clip : (2, c) bounds for wild values
    axis : (c,) the main direction of the scaled outputs
    shrink : (c,) how far held-out values can be believed
    """

    warp: Warp
    clip: Array
    axis: Array
    shrink: Array

    @classmethod
    def of(cls, y: np.ndarray, robust: bool) -> "Outputs":
        """The link for outputs y. If robust, wild values are clipped and heavy tails ranked."""
        columns = Columns.of(y)
        sample = np.clip(y[:4096], columns.low, columns.high)
        warp, shares = with_quantile_knots(columns.linear(standardise=True), sample)
        squares = np.sort((sample - sample.mean(axis=0)) ** 2, axis=0)
        heavy = squares[int(0.95 * len(sample)) :].sum(axis=0) > HEAVY_TAIL * squares.sum(axis=0)
        heavy &= robust and len(sample) >= 50
        rises = np.diff(warp.heights)
        # The more of the rows the tail squeezes together, the more their ranks count.
        bulk = np.ptp(np.quantile(warp(sample), [0.25, 0.75], axis=0), axis=0)
        rises += (heavy * RANK_RISE * np.clip(0.7 / (bulk + 1e-9), 1, 5) ** 2)[:, None] * shares
        # Far outer knots keep the map linear for predictions beyond the fitted range.
        span = np.where(columns.spread > 0, columns.high - columns.low, 1)[:, None]
        knots = np.hstack(
            [warp.knots[:, :1] - 1e3 * span, warp.knots, warp.knots[:, -1:] + 1e3 * span]
        )
        outer = 1e3 * np.maximum(rises.sum(axis=1, keepdims=True), 1e-9)
        warp = Warp(knots, knots, warp.fill).with_rises(np.hstack([outer, rises, outer]))
        scaled = warp(sample)
        spread = np.where(columns.spread > 0, np.maximum(scaled.std(axis=0), 1e-2), 1)
        warp = replace(
            warp, heights=(warp.heights - scaled.mean(axis=0)[:, None]) / spread[:, None]
        )
        axis = np.linalg.svd(warp(sample), full_matrices=False)[2][0]
        clip = np.array([columns.low, columns.high]) if robust else knots[:, [0, -1]].T
        return cls(warp, clip, axis, np.ones(y.shape[1]))

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Outputs on the link's scale. Runs on the host."""
        warp = Warp(*(to_host(a) for a in (self.warp.knots, self.warp.heights, self.warp.fill)))
        return warp(np.clip(y, *to_host(self.clip)))

    def calibrated(self, held_out: Array, seen: Observations) -> "Outputs":
        """Shrink the values of an output that held-out rows show to be mostly noise."""
        values, truth = to_host(held_out)[seen.distinct], self.encode(seen.y)
        slope = seen.weights @ (values * truth) / (seen.weights @ values**2 + 1e-30)
        return replace(self, shrink=namespace(held_out).asarray(np.clip(slope / 0.9, 0, 1)))

    def response(self, values: Array) -> Array:
        """Predictions in the caller's units."""
        return self.decode(self.expected(values))

    def decode(self, scaled: Array) -> Array:
        """From the link's scale to the caller's units."""
        return Warp(self.warp.heights, self.warp.knots, self.warp.fill)(scaled)

    def expected(self, values: Array) -> Array:
        """Predictions on the link's scale."""
        return values * self.shrink

    def lift(self, values: Array) -> Array:
        """The same predictions."""
        return self.expected(values)

    def steepest(self, values: Array) -> tuple[Array, Array]:
        """The unit direction u of the outputs' main axis, and d(u · lift) / d values."""
        ones = namespace(values).ones_like(values)
        return ones * self.axis.astype(values.dtype), ones * self.axis * self.shrink

    def derivatives(self, values: Array, most: int | None, own_units: bool = True) -> Array:
        """d response / d values as (n, c, c), in the caller's units or on the link's scale."""
        xp = namespace(values)
        slopes = xp.ones_like(values) * self.shrink
        if own_units:
            scaled = self.expected(values)
            slopes *= (self.decode(scaled + 1e-3) - self.decode(scaled - 1e-3)) / 2e-3
        return slopes[:, :, None] * xp.eye(values.shape[1])

    def balance(self, y: np.ndarray) -> np.ndarray:
        """Every observation counts alike."""
        return np.ones(len(y))


Link = Softmax | Outputs
