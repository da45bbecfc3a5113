"""The default regressor: a trend, a smooth term, and cells on what those two leave."""

from dataclasses import dataclass, replace
from typing import Protocol

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import namespace
from gdmaps.gradients.expansion import own_model
from gdmaps.gradients.smooth import Smooth
from gdmaps.gradients.stacking import stack
from gdmaps.gradients.steadying import Swaps
from gdmaps.gradients.trend import Reading, Trend
from gdmaps.inputs.labels import N_FOLDS, Labels


class Local(Protocol):
    """The finest scale: `Cells`, or on Dask the regions that hold them."""

    @property
    def labelled(self) -> int:
        """How many rows they were fitted to."""

    def evaluate(
        self, z: Array, folds: Array | None = None, directions: Array | None = None
    ) -> Array:
        """As `Regressor.evaluate`."""

    def leaves_out(self, z: Array, folds: Array | None) -> Array | None:
        """The folds to leave out at z, in all its coordinates, given those that are known."""

    def final(self) -> Local:
        """As `Regressor.final`."""


@dataclass(frozen=True)
class Scales:
    """level + shares[0] trend + shares[1] smooth + shares[2] cells, with shares (3, c).

    The first `width` coordinates are the metric's, and the rest the trend's.

    The cells are absent until they are fitted. A model of format version 1 has only cells.
    """

    width: int
    level: Array
    shares: Array
    trend: Trend | None
    smooth: Smooth | None
    cells: Local | None

    @classmethod
    def broad(
        cls, z: Array, labels: Labels, reading: Reading, swaps: Swaps | None, together: bool
    ) -> Scales:
        """The two terms that span all the rows.

        Where the target is not additive, the trend leaves something harder than the target. So the
        smooth term is fitted both to the target and to what the trend leaves, and both are weighed.
        """
        xp, c = namespace(z), labels.values.shape[1]
        width = z.shape[1] - reading.projection.width
        trend = Trend.fit(z[:, width:], labels, reading)
        targets = xp.empty((len(z), N_FOLDS + 1, 2, c), z.dtype)
        targets[:] = labels.values[:, None, None]
        if trend is not None:
            targets[:, :, 1] -= trend.every_model(z[:, width:])
        added = labels.values - own_model(targets[:, :, 1], labels.folds)
        smooth = Smooth.fit(z[:, :width], labels, targets, swaps)
        both = smooth.evaluate(z[:, :width], labels.folds)
        guesses = [added, both[:, :c], added + both[:, c:]]
        found, level = map(xp.asarray, stack(guesses, labels.values, labels.weights, together))
        coefs, levels = (
            part[..., :c] * found[1] + part[..., c:] * found[2]
            for part in (smooth.coefs, smooth.levels)
        )
        shares = xp.stack([found[0] + found[2], xp.ones(c), xp.zeros(c)])
        return cls(width, level, shares, trend, replace(smooth, coefs=coefs, levels=levels), None)

    def left_by_every_model(self, z: Array, values: Array) -> Array:
        """What each fold's model of the broad terms leaves of the values, as (n, models, c)."""
        left = namespace(z).repeat((values - self.level).astype(z.dtype)[:, None], N_FOLDS + 1, 1)
        for term, columns, share in self._terms()[:2]:
            if isinstance(term, Trend | Smooth):
                left -= term.every_model(z[:, columns]) * share.astype(z.dtype)
        return left

    def with_cells(
        self, cells: Local, z: Array, left: Array, labels: Labels, together: bool
    ) -> tuple[Scales, Array]:
        """All three terms, and their left-out values at z. The cells were fitted to `left`."""
        xp = namespace(z)
        broad = labels.values - own_model(left, labels.folds)
        detail = cells.evaluate(z[:, : self.width], labels.folds)
        guesses = [broad, broad + detail]
        found, level = map(
            xp.asarray, stack(guesses, labels.values, labels.weights, together, True)
        )
        scale = found.sum(axis=0)
        shares = xp.concatenate([scale * self.shares[:2], found[1:]])
        scales = replace(self, level=level + scale * self.level, shares=shares, cells=cells)
        return scales, (level + scale * broad + found[1] * detail).astype(z.dtype)

    def evaluate(
        self, z: Array, folds: Array | None = None, directions: Array | None = None
    ) -> Array:
        """As `Regressor.evaluate`."""
        xp = namespace(z)
        if self.cells is not None:
            folds = self.cells.leaves_out(z, folds)
        if directions is None:
            total = xp.tile(self.level.astype(z.dtype), (len(z), 1))
        else:
            total = xp.zeros((*directions.shape[:2], z.shape[1]), z.dtype)
        for term, columns, share in self._terms():
            if term is None or not share.any():
                continue
            if directions is None:
                total += share * term.evaluate(z[:, columns], folds)
            else:
                total[:, :, columns] += term.evaluate(z[:, columns], folds, directions * share)
        return total

    def final(self) -> Scales:
        """Without the cells' models that left folds out. The broad terms' are small, and stay."""
        return replace(self, cells=self.cells and self.cells.final())

    def _terms(self) -> list[tuple[Trend | Smooth | Local | None, slice, Array]]:
        metric, rest = slice(self.width), slice(self.width, None)
        terms = self.trend, self.smooth, self.cells
        return list(zip(terms, (rest, metric, metric), self.shares, strict=True))
