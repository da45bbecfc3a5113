"""The link for numbers."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import device_of, namespace, to_host
from gdmaps.compute.state import moved
from gdmaps.gradients.stacking import stack
from gdmaps.inputs.columns import SAMPLE_ROWS, Columns, with_quantile_knots
from gdmaps.inputs.labels import Observations
from gdmaps.inputs.roles import widened
from gdmaps.inputs.warp import Warp

# The share of variance in the farthest 5% of rows, which is 0.28 if they are normal.
LIGHT_TAIL, HEAVY_TAIL = 0.3, 0.4
RANK_RISE = 2.0  # what ranks add to a heavy-tailed output's range, in deviations
FAR = 1e3  # spans to the outer knots, which keep a map linear beyond the fitted range
READOUT_KNOTS = 48


@dataclass(frozen=True)
class Outputs:
    """Each output has a code on a scale of about one deviation, on which a long tail is tamed.

    An output that needed taming has a second, plain code after those. The first serves the metric
    and the picture, and both serve the prediction.

    source : (codes,) each code's output; clip : (2, codes) bounds on that output
    warp : from the caller's units to the codes
    readout : from the regressor's values to each code's part of the prediction
    floor : (outputs,) the least prediction: 0 for amounts with a long tail, which are never less
    axis : (outputs,) the main direction of the first codes
    """

    source: Array
    clip: Array
    warp: Warp
    readout: Warp
    floor: Array
    axis: Array

    @classmethod
    def of(cls, y: np.ndarray, robust: bool) -> Outputs:
        """The link for outputs y. Only if robust are tails tamed."""
        columns, c = Columns.of(y), y.shape[1]
        ends = np.array([y.min(axis=0), y.max(axis=0)])
        fences = np.array([columns.low, columns.high]) if robust else ends
        sample = np.clip(y[:SAMPLE_ROWS], *fences)
        linear = replace(columns, low=fences[0], high=fences[1]).linear(standardise=True)
        warp, shares = with_quantile_knots(linear, sample)
        ranks = _rank_rises(warp(sample)) * robust
        tamed = (ranks > 0) | (fences != ends).any(axis=0)

        plain = np.flatnonzero(tamed)
        source = np.r_[np.arange(c), plain]
        clip = np.outer([-np.inf, np.inf], np.ones(len(source)))
        clip[:, plain] = fences[:, plain]
        even = np.linspace(ends[0, plain], ends[1, plain], warp.knots.shape[1]).T
        rises = np.diff(warp.heights) + ranks[:, None] * shares
        rises = np.r_[rises, np.diff(even) / y[:, plain].std(axis=0)[:, None]]
        warp = _extended(np.r_[warp.knots, even], rises, warp.fill[source])
        codes = warp(np.clip(y[:, source], *clip))
        spread = np.where(columns.spread[source] > 0, np.maximum(codes.std(axis=0), 1e-2), 1)
        warp = replace(warp, heights=(warp.heights - codes.mean(axis=0)[:, None]) / spread[:, None])
        axis = np.linalg.svd(warp(sample[:, source])[:, :c], full_matrices=False)[2][0]
        floor = np.where(tamed & (ends[0] >= 0), 0, -np.inf)
        return cls(source, clip, warp, _inverse(warp), floor, axis)

    @property
    def lifted_width(self) -> int:
        """How many leading codes the metric and the lift go by: one for each output."""
        return len(self.axis)

    def encode(self, y: np.ndarray) -> np.ndarray:
        """The codes of outputs. Runs on the host."""
        link = moved(self, "cpu")
        return link.warp(np.clip(y[:, link.source], *link.clip))

    def calibrated(self, held_out: Array, seen: Observations) -> Outputs:
        """Make the prediction the mean of y, for an output that has two codes.

        Undoing the taming gives about the median. Its mean over the left-out errors gives the mean
        (Duan's smearing), and that is weighed against the plain code's prediction.
        """
        link, c = moved(self, "cpu"), len(self.axis)
        if len(link.source) == c:
            return self
        values = to_host(held_out)[seen.distinct].astype(np.float64)
        errors = link.encode(seen.y[:SAMPLE_ROWS]) - values[:SAMPLE_ROWS]
        weights = seen.weights[:SAMPLE_ROWS]
        low, high = values.min(axis=0), values.max(axis=0) + 1e-3
        knots = np.linspace(low, high, READOUT_KNOTS)
        knots = np.r_[[low - FAR], knots, [high + FAR]]
        back = _inverse(link.warp)
        heights = back(knots)
        for plain, output in enumerate(link.source[c:], c):
            pair, shape = [output, plain], (READOUT_KNOTS + 2, -1)
            spread = back.of_columns(np.array([output]))(
                (knots[:, output, None] + errors[:, output]).reshape(-1, 1)
            )
            heights[:, output] = np.average(spread.reshape(shape), axis=1, weights=weights)
            guesses = [np.interp(values[:, j], knots[:, j], heights[:, j])[:, None] for j in pair]
            shares, level = stack(guesses, seen.y[:, [output]], seen.weights, False)
            shaped = (np.hstack(guesses) @ shares)[:, 0]
            for _ in range(8):  # the floor raises some predictions, so the level gives that back
                excess = np.maximum(shaped + level, link.floor[output]) - seen.y[:, output]
                level -= np.average(excess, weights=seen.weights)
            heights[:, pair] = heights[:, pair] * shares[:, 0] + level / 2
        readout = Warp(knots.T.copy(), heights.T.copy(), link.warp.fill)
        return replace(self, readout=moved(readout, device_of(held_out)))

    def response(self, values: Array) -> Array:
        """Predictions in the caller's units."""
        return namespace(values).maximum(self.readout(values) @ self._to_outputs(), self.floor)

    def decode(self, codes: Array) -> Array:
        """The mean outputs whose mean codes these are."""
        return _inverse(self.warp)(codes)[:, self._plain()]

    def expected(self, values: Array) -> Array:
        """The response, scored."""
        return self.scored(self.response(values))

    def scored(self, response: Array) -> Array:
        """Predictions in the form that `truth` gives."""
        return self.warp.of_columns(self._plain())(response)

    def truth(self, codes: Array) -> Array:
        """What skill is measured on: each output in its own deviations."""
        return codes[:, to_host(self._plain())]

    def lift(self, values: Array) -> Array:
        """The prediction of each output's first code."""
        return values[:, : len(self.axis)]

    def steepest(self, values: Array) -> tuple[Array, Array]:
        """The unit direction u of the outputs' main axis, and d(u · lift) / d values."""
        u = namespace(values).ones_like(self.lift(values)) * self.axis.astype(values.dtype)
        return u, widened(u, values.shape[1])

    def derivatives(self, values: Array, most: int | None, own_units: bool = True) -> Array:
        """d response / d values as (n, outputs, codes), in own units or in deviations."""
        values = values.astype(np.float64)
        slopes = (self.readout(values + 1e-3) - self.readout(values - 1e-3)) / 2e-3
        factors = 1.0 * (self.response(values) > self.floor)
        if not own_units:
            factors *= self.warp.slope(self.warp.fill[None])[:, to_host(self._plain())]
        return slopes[:, None] * self._to_outputs().T * factors[:, :, None]

    def derivative(self, values: Array, outputs: Array) -> Array:
        """The same for one output of each row, as (n, codes)."""
        return self.derivatives(values, None)[namespace(values).arange(len(values)), outputs]

    def _to_outputs(self) -> Array:
        return namespace(self.axis).eye(len(self.axis))[self.source]

    def _plain(self) -> Array:
        """Each output's last code."""
        return (self._to_outputs().T * namespace(self.axis).arange(len(self.source))).argmax(axis=1)


def _rank_rises(sample: np.ndarray) -> np.ndarray:
    """What ranks add to the range of each output, which is in deviations: 0 with a light tail."""
    squares = np.sort((sample - sample.mean(axis=0)) ** 2, axis=0)
    tail = squares[int(0.95 * len(sample)) :].sum(axis=0) / (squares.sum(axis=0) + 1e-300)
    heavy = np.interp(tail, [LIGHT_TAIL, HEAVY_TAIL], [0, 1])
    # The more of the rows the tail squeezes together, the more their ranks count.
    bulk = np.ptp(np.quantile(sample, [0.25, 0.75], axis=0), axis=0)
    return heavy * (len(sample) >= 50) * RANK_RISE * np.clip(0.7 / (bulk + 1e-9), 1, 5) ** 2


def _extended(knots: np.ndarray, rises: np.ndarray, fill: np.ndarray) -> Warp:
    """The maps with these rises, going on at their mean slope to FAR spans beyond the knots."""
    span = np.ptp(knots, axis=1, keepdims=True)
    span = FAR * np.where(span > 0, span, 1)
    knots = np.hstack([knots[:, :1] - span, knots, knots[:, -1:] + span])
    outer = FAR * np.maximum(rises.sum(axis=1, keepdims=True), 1e-9)
    return Warp(knots, knots, fill).with_rises(np.hstack([outer, rises, outer]))


def _inverse(warp: Warp) -> Warp:
    return Warp(warp.heights, warp.knots, warp.fill)
