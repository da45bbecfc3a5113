"""Diffusion coordinates of the vertices, and their extension to new rows."""

from dataclasses import dataclass, replace

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import namespace, to_host
from gdmaps.embedding.long_range import LongRange


@dataclass(frozen=True)
class Spectrum:
    """Diffusion coordinates, and what the Nyström extension needs.

    coordinates : (n, k) of the vertices; eigenvalues : (k,), descending
    gain : (k,) what a new row's mean over its neighbours is multiplied by
    density : (n,) the factor that density normalization gives each vertex's edges
    long_range, direct : that term adds long_range(point) @ direct to a new row
    """

    eigenvalues: Array
    coordinates: Array
    gain: Array
    density: Array
    long_range: LongRange | None = None
    direct: Array | None = None

    def rising_with(self, amounts: np.ndarray | None) -> Spectrum:
        """With the sign under which the first coordinate grows with the vertices' amounts."""
        if amounts is None:
            return self
        known = amounts == amounts
        first, amounts = to_host(self.coordinates[:, 0])[known], amounts[known]
        if (first - first.mean()) @ np.sort(amounts).searchsorted(amounts) >= 0:
            return self
        signs = namespace(self.gain).asarray(np.r_[-1.0, np.ones(len(self.gain) - 1)])
        direct = None if self.direct is None else self.direct * signs
        return replace(self, coordinates=self.coordinates * signs, direct=direct)

    def extend(self, index: Array, weights: Array, points: Array) -> Array:
        """Coordinates of new rows with these edges to the vertices."""
        steps = weights * self.density[index]
        steps /= steps.sum(axis=1, keepdims=True)
        placed = (steps[:, :, None] * self.coordinates[index]).sum(axis=1) * self.gain
        if self.long_range is None or self.direct is None:
            return placed
        return placed + self.long_range(points) @ self.direct


def extension_gain(eigenvalues: Array, least: float) -> Array:
    """1 / λ, bounded: an eigenvalue near 0, as on a handful of rows, would blow a new row up."""
    xp = namespace(eigenvalues)
    return 1 / xp.copysign(xp.maximum(xp.abs(eigenvalues), least), eigenvalues)


def coordinate_scales(eigenvalues: Array, time: float | None, floor: float = 1e-12) -> Array:
    """λ^t; without a time, 1 / √(1 - λ) relative to the first, which keeps lengths in step."""
    xp = namespace(eigenvalues)
    if time is None:
        rates = xp.maximum(1 - eigenvalues, 0) + floor
        return (rates[0] / rates) ** 0.5
    sign = xp.sign(eigenvalues) ** time if float(time).is_integer() else 1
    return sign * xp.abs(eigenvalues) ** time
