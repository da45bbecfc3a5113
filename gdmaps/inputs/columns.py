"""Robust summaries of the columns, and the scalings made from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.device import blocks, dense, namespace, to_host
from gdmaps.compute.sparse_rows import widen
from gdmaps.compute.threads import parallel
from gdmaps.inputs.warp import Warp, filled

SAMPLE_ROWS = 4096
SAMPLE_ENTRIES = 2**23
QUANTILES = 8
FENCE = 1.0  # how far a fence stands from the bulk of a column, in widths of the bulk
SHARED_FENCE = 2.0  # among many columns of one unit, in spans of a wide one
BESIDE_ONE_HOT = 200  # the span of a column that is no count like the 0s and 1s around it
WIDEST = 50  # deviations that a column may span


def head(X: Matrix) -> Matrix:
    """The sample on which summaries are made. Rows reach the stages in a random order."""
    width = X.nnz / X.shape[0] if is_sparse(X) else X.shape[1]
    return X[: int(np.clip(SAMPLE_ENTRIES / max(width, 1), SAMPLE_ROWS // 2, SAMPLE_ROWS))]


def extremes(X: Matrix) -> tuple[Array, Array]:
    """Each column's least and greatest value, missing entries aside; 0 for an empty column."""
    xp = namespace(X)
    if is_sparse(X):
        low, high, counts = (np.full(X.shape[1], start) for start in (np.inf, -np.inf, 0))
        widen(X.indices, X.data, low, high, counts)
        zero = (counts < X.shape[0]) | (low > high)
        low, high = np.where(zero, low.clip(max=0), low), np.where(zero, high.clip(min=0), high)
    else:
        ends: Any = (np.fmin.reduce, np.fmax.reduce) if xp is np else (xp.nanmin, xp.nanmax)
        least, most = ends
        parts = parallel(lambda r: (least(X[r], 0), most(X[r], 0)), blocks(X, *X.shape))
        lows, highs = (xp.stack(each) for each in zip(*parts, strict=True))
        low, high = least(lows, 0), most(highs, 0)
    return xp.nan_to_num(low.astype(np.float64)), xp.nan_to_num(high.astype(np.float64))


@dataclass(frozen=True)
class Columns:
    """Where each column's values lie, wild ones aside.

    low, high : fences, at the extremes unless those are far beyond the 1% and 99% quantiles
    spread : standard deviation inside the fences; 0 for a constant column
    zeros : the share of the caller's entries that are 0
    shown : how many leading columns are the caller's. The others have no unit.
    """

    low: Array
    high: Array
    median: Array
    spread: Array
    zeros: float
    shown: int

    @classmethod
    def of(cls, X: Matrix, shown: int | None = None) -> Columns:
        """Summarise a dense or sparse matrix."""
        xp = namespace(X)
        least, most = extremes(X)
        rows = head(X)
        sample: Any = rows.tocsc() if is_sparse(rows) else rows
        chunks = blocks(X, X.shape[1], sample.shape[0])
        parts = parallel(lambda c: _summarise(dense(sample[:, c]), least[c], most[c]), chunks)
        low, high, median, spread, zeros = xp.concatenate(list(parts), axis=1)
        return cls(low, high, median, spread, float(zeros[:shown].mean()), shown or len(low))

    def share_a_unit(self) -> bool:
        """Whether the columns look like pixels, counts or coordinates of one kind."""
        spans = to_host(self.high - self.low)[: self.shown]
        if not len(spans := spans[spans > 0]):
            return False
        if np.mean(spans == 1) > 0.5 and spans.max() > BESIDE_ONE_HOT:
            return False
        if len(spans) >= 100:
            return bool(self.zeros > 0.8 or np.quantile(spans, 0.99) < 2 * np.median(spans))
        return bool(spans.max() < 1.5 * np.quantile(spans, 0.25))

    def linear(self, standardise: bool) -> Warp:
        """Centred columns, in standard deviations or in their own units."""
        xp = namespace(self.low)
        low, high = self.low, self.high
        shared = (xp.arange(len(low)) < self.shown) & (not standardise)
        if not standardise and self.shown >= 100 and (shared & (high > low)).any():
            # A column that is nearly always constant has no fence of its own.
            reach = SHARED_FENCE * xp.quantile((high - low)[shared & (high > low)], 0.95)
            reach = xp.where(shared, reach, np.inf)
            low, high = xp.maximum(low, self.median - reach), xp.minimum(high, self.median + reach)
        knots = xp.stack([low, high], axis=1)
        unit = xp.where(shared, self.spread[: self.shown].max(), self.spread)
        factor = (self.spread > 0) / xp.where(self.spread > 0, unit, 1)
        return Warp(knots, (knots - self.median[:, None]) * factor[:, None], self.median)


def _summarise(sample: Array, least: Array, most: Array) -> Array:
    xp = namespace(sample)
    ordered = xp.sort(xp.ascontiguousarray(sample.T), axis=1).astype(np.float64)  # NaN goes last
    count, each = (~xp.isnan(ordered)).sum(axis=1), xp.arange(len(ordered))
    last = xp.maximum(count - 1, 0)
    trim = xp.minimum(xp.maximum(count // 100, 3), count // 10)
    bottom, median, top = (
        xp.where(count > 0, ordered[each, at], least) for at in (trim, last // 2, last - trim)
    )
    bulk = top - bottom
    low = xp.where(bulk > 0, xp.maximum(least, bottom - FENCE * bulk), least)
    high = xp.where(bulk > 0, xp.minimum(most, top + FENCE * bulk), most)
    inside = xp.nan_to_num(xp.clip(ordered, low[:, None], high[:, None]) - median[:, None])
    spread = xp.maximum(inside.std(axis=1), (high - low) / WIDEST)
    varies = high - low > 1e-14 * xp.abs(median)
    return xp.stack([low, high, median, spread * varies, (ordered == 0).mean(axis=1)])


def with_quantile_knots(linear: Warp, sample: Array) -> tuple[Warp, Array]:
    """The same linear maps with knots at quantiles, and the share of rows between the knots.

    Half of the knots are quantiles of the distinct values, which serves columns that are
    mostly one value.
    """
    xp = namespace(sample)
    low, high = linear.knots[:, :1], linear.knots[:, -1:]
    ordered = xp.sort(xp.clip(filled(sample, linear.fill).T, low, high), axis=1)
    distinct = xp.cumsum(xp.diff(ordered, axis=1, prepend=ordered[:, :1]) > 0, axis=1)
    levels = xp.arange(1, 2 * QUANTILES) / (2 * QUANTILES)
    by_row = ordered[:, (levels[1::2] * ordered.shape[1]).astype(int)]
    at = (distinct[:, None] < (levels[::2] * distinct[:, -1:])[:, :, None]).sum(axis=2)
    by_value = xp.take_along_axis(ordered, at, axis=1)
    knots = xp.sort(xp.concatenate([low, by_row, by_value, high], axis=1), axis=1)
    ranks = xp.sign(knots[:, :, None] - ordered[:, None]).mean(axis=2) / 2
    heights = xp.ascontiguousarray(linear(knots.T).T)
    return Warp(xp.ascontiguousarray(knots), heights, linear.fill), xp.diff(ranks, axis=1)


def square_roots(linear: Warp) -> Warp:
    """Maps close to the root of each value's height above its column's low fence."""
    xp = namespace(linear.knots)
    roots = xp.asarray([0, 0.2, 0.4, 0.7, 1])
    low, span = linear.knots[:, :1], xp.diff(linear.knots)
    warp = Warp(low + span * roots**2, linear.heights, linear.fill)
    return warp.with_rises(xp.sqrt(xp.diff(linear.heights)) * xp.diff(roots))
