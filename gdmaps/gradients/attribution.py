"""A prediction as a sum over columns. Everything here is in main memory.

The trend is such a sum already. The other terms read coordinates that are sums over the mapped
columns, so their gradient along the straight path from the mean row shares out the rest (integrated
gradients; Sundararajan et al., 2017). Each column's part is then centred on its mean over a sample.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.clusters import sum_by
from gdmaps.compute.device import blocks
from gdmaps.compute.threads import parallel
from gdmaps.gradients.field import Field, Regressor
from gdmaps.gradients.links import Link
from gdmaps.gradients.scales import Scales
from gdmaps.gradients.trend import Trend
from gdmaps.inputs.labels import N_FOLDS
from gdmaps.inputs.projection import Joined, Projection, Verbatim

NODES = 2  # of Gauss's rule along the path
LINK_NODES = 6
CENTRING_ROWS, FEWEST_CENTRING = 1024, 64


def _gauss(count: int) -> list[tuple[float, float]]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return list(zip((nodes + 1) / 2, weights / 2, strict=True))


@dataclass(frozen=True)
class _Columns:
    """The coordinates of a caller's estimator, as a projection that mixes and moves nothing."""

    mapped: Verbatim
    width: int

    def mixed(self, values: np.ndarray, count: int = 0) -> np.ndarray:
        return values

    unmixed = placed = mixed


@dataclass(frozen=True)
class _Path:
    """The terms that are not sums, and the means of the mapped columns that they read."""

    regressor: Regressor
    parts: tuple[Projection | _Columns, ...]
    means: tuple[np.ndarray, ...]

    def steps(self, X: Matrix) -> list[np.ndarray]:
        """From the mean row to each row, along each part's mapped columns."""
        return [part.mapped(X) - mean for part, mean in zip(self.parts, self.means, strict=True)]

    def gradients(
        self, steps: list[np.ndarray], folds: np.ndarray | None, directions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean gradients (n, q, r) along the paths, and how much they change on the way."""
        start, step = (
            np.concatenate([p.mixed(h) for p, h in zip(self.parts, each, strict=True)], axis=-1)
            for each in (self.means, steps)
        )
        if folds is None:
            folds = np.full(len(step), N_FOLDS, np.int8)
        rule = _gauss(NODES)
        found = [self.regressor.evaluate(start + t * step, folds, directions) for t, _ in rule]
        mean = sum(weight * each for (_, weight), each in zip(rule, found, strict=True))
        return np.asarray(mean), np.diff(found, NODES - 1, axis=0)[0]

    def rises(self, steps: list[np.ndarray], gradients: np.ndarray, d: int) -> np.ndarray:
        """What gradients (n, r) make of the steps, as (n, d)."""
        total, start = np.zeros((len(gradients), d)), 0
        for part, step in zip(self.parts, steps, strict=True):
            own = gradients[:, start : (start := start + part.width)]
            total += part.placed(part.unmixed(own) * step, d)
        return total


@dataclass(frozen=True)
class _Effects:
    """The trend, with the means over the sample of its features and of its rare labels' levels."""

    trend: Trend
    share: np.ndarray
    reading: Projection
    features: np.ndarray
    rare: np.ndarray

    def rises(self, X: Matrix, folds: np.ndarray | None, direction: np.ndarray) -> np.ndarray:
        """Each column's effect (n, d) along each row's direction."""
        trend, z = self.trend, self.reading(X)
        models, direction = trend.coefs.shape[1], direction * self.share
        which = np.full(len(z), models - 1) if folds is None else np.minimum(folds, models - 1)
        mix = np.eye(models)[which, :, None] * direction[:, None]
        parts = (trend.features(z) - self.features) * np.tensordot(mix, trend.coefs, ((1, 2),) * 2)
        effects = sum_by(trend.columns, parts.T, z.shape[1]).T
        for code, rows in enumerate(trend.rare_rows(z).T):
            levels = trend.rare[rows, which] - self.rare[code, which]
            effects[:, code - len(self.rare)] += (levels * direction).sum(axis=1)
        return self.reading.placed(effects, X.shape[1])


@dataclass(frozen=True)
class Attribution:
    """For one field's own regressor.

    level : (c,) its mean value; offsets : (c, d) the mean of each column's part of the paths
    """

    link: Link
    path: _Path
    effects: _Effects | None
    level: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, field: Field, sample: Matrix, level: np.ndarray) -> Attribution:
        """Against the sample's rows, which are in the metric's units."""
        regressor, projection, effects = field.regressor, field.projection, None
        parts: tuple[Any, ...] = (
            projection.parts
            if isinstance(projection, Joined)
            else (_Columns(projection, sample.shape[1]),)
        )
        if isinstance(regressor, Scales) and (trend := regressor.trend) is not None:
            parts, reading = parts[:-1], parts[-1]
            z = reading(sample)
            features = _mean(trend.features, z, len(trend.widths))
            rare = trend.rare[trend.rare_rows(z)].mean(axis=0)
            effects = _Effects(trend, regressor.shares[0], reading, features, rare)
            regressor = replace(regressor, trend=None)
        d, c = sample.shape[1], len(level)
        means = (_mean(part.mapped, sample, d) for part in parts)
        path = _Path(regressor, parts, tuple(means))

        steps = path.steps(sample[: max(FEWEST_CENTRING, min(CENTRING_ROWS, 2**22 // d) // c)])
        every = np.broadcast_to(np.eye(c), (len(steps[0]), c, c))
        gradients = path.gradients(steps, None, every)[0]
        gradients -= gradients.mean(axis=0)  # over the whole sample, a constant one adds nothing
        offsets = np.stack([path.rises(steps, gradients[:, k], d).mean(axis=0) for k in range(c)])
        return cls(field.link, path, effects, level, offsets)

    def parts(
        self, X: Matrix, values: np.ndarray, folds: np.ndarray | None, outputs: np.ndarray
    ) -> np.ndarray:
        """(n, d) parts that add up to each row's output at its values, less that at the mean."""
        change, d = values - self.level, X.shape[1]
        direction = self._through_link(change, outputs)
        steps = self.path.steps(X)
        mean, bend = self.path.gradients(steps, folds, direction[:, None])
        parts = self.path.rises(steps, mean[:, 0], d) - direction @ self.offsets
        if self.effects is not None:
            parts += self.effects.rises(X, folds, direction)
        # What the nodes miss belongs to the columns along which the gradient bends.
        doubt = np.abs(self.path.rises(steps, bend[:, 0], d)) + 0.1 * np.abs(parts)
        return completed(parts, (direction * change).sum(axis=1), doubt)

    def _through_link(self, change: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The link's mean gradient (n, c) from the mean value to each row's."""
        link, each = self.link, np.arange(len(change))
        direction = sum(
            weight * link.derivative(self.level + t * change, outputs)
            for t, weight in _gauss(LINK_NODES)
        )
        rise = link.response(self.level + change)[each, outputs]
        rise -= link.response(self.level[None])[0, outputs] + (direction * change).sum(axis=1)
        return direction + change * (rise / ((change * change).sum(axis=1) + 1e-12))[:, None]


def completed(parts: np.ndarray, totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The parts, with what each row lacks of its total shared out by its weights."""
    lacking = (totals - parts.sum(axis=1)) / (weights.sum(axis=1) + 1e-300)
    return parts + weights * lacking[:, None]


def _mean(task: Callable[[Any], np.ndarray], rows: Matrix, width: int) -> np.ndarray:
    sums = parallel(lambda part: task(rows[part]).sum(axis=0), blocks(rows, rows.shape[0], width))
    return np.sum(list(sums), axis=0) / rows.shape[0]
