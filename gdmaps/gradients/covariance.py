"""Kernel ridge regression on a batch of cells. Every array has the cells on its first axis."""

from dataclasses import dataclass

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import backend, namespace

CUSP = 1e-3  # the covariance has no slope at distance 0, so nearer than this the slope fades out


@dataclass(frozen=True)
class Covariance:
    """k(r) = exp(-r) (1 + (1 - roughness) r): Laplace at roughness 1, Matérn 3/2 at 0.

    r is distance over `width` times the root-mean-square radius of the cell's members.
    """

    width: float = 1.7
    roughness: float = 0.06
    ridge: float = 0.03

    def placed(self, z: Array, members: int | None = None) -> tuple[Array, Array, Array]:
        """Cells' rows from the centre of their first `members`, in their unit of distance.

        Then those centres (cells, 1, r) and units (cells, 1, 1).
        """
        xp = namespace(z)
        z = z - (centre := z[:, :members].mean(axis=1, keepdims=True))
        square = backend(z).squared_lengths(z[:, :members]).mean(axis=1)[:, None, None]
        unit = self.width * xp.sqrt(xp.maximum(square, 1e-12))
        z /= unit
        return z, centre, unit

    def values(self, distance: Array, decay: Array) -> Array:
        """The covariance, from the results of `distances`."""
        if self.roughness == 1:
            return decay
        values = distance * (1 - self.roughness)
        values += 1
        values *= decay
        return values

    def slopes(self, distance: Array, decay: Array) -> Array:
        """s such that the gradient of k(., b) at a is s (b - a)."""
        xp = namespace(distance)
        slopes = xp.maximum(distance, CUSP)
        xp.divide(self.roughness, slopes, out=slopes)
        if self.roughness < 1:
            slopes += 1 - self.roughness
        slopes *= decay
        return slopes

    def inverse(self, values: Array, weights: Array) -> Array:
        """(K + ridge / weights)^-1. The diagonal of `values` is overwritten."""
        at = namespace(values).arange(values.shape[1])
        # Rounding in float32 distances can make K indefinite among near-duplicate rows.
        for floor in (0, 1e-3, 1e-2, 1e-1, 1):
            values[:, at, at] = 1 + floor + self.ridge / weights
            if (inverse := backend(values).invert_positive(values)) is not None:
                return inverse
        raise FloatingPointError("A covariance matrix could not be factorised.")


def distances(a: Array, b: Array) -> tuple[Array, Array]:
    """Distances r between the rows of a and b in each cell, and exp(-r)."""
    xp = namespace(a)
    a2, b2 = (backend(p).squared_lengths(p)[:, :, None] for p in (a, b))
    if a.shape[1] < a.shape[2]:  # for few rows, widening b would cost more than two additions
        distance = (-2 * a) @ b.swapaxes(1, 2) + a2 + b2.swapaxes(1, 2)
    else:
        left = xp.concatenate([-2 * a, a2, xp.ones_like(a2)], axis=2)
        distance = left @ xp.concatenate([b, xp.ones_like(b2), b2], axis=2).swapaxes(1, 2)
    xp.sqrt(xp.abs(distance, out=distance), out=distance)
    decay = xp.negative(distance)
    return distance, xp.exp(decay, out=decay)


def pull(strengths: Array, a: Array, b: Array) -> Array:
    """Sum over j of strengths[i, j] (b_j - a_i)."""
    xp = namespace(a)
    total = strengths @ xp.concatenate([b, xp.ones_like(b[:, :, :1])], axis=2)
    return total[:, :, :-1] - total[:, :, -1:] * a
