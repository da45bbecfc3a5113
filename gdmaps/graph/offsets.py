"""How each batch's points lie beside the others', and the map that takes the difference out."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.clusters import runs
from gdmaps.compute.threads import run_all, slices

BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Offsets:
    """Around each centre, a batch has a shift and a spread of its own. In main memory.

    Only the leading columns of a point move. The others are the field's, and help to tell which
    centres the point is near.

    centres : (clusters, columns)
    shifts : (batches, clusters, leading columns)
    spreads : (batches, clusters) each batch's radius over the cluster's
    temperature : the squared distance over which membership of a cluster fades
    """

    centres: np.ndarray
    shifts: np.ndarray
    spreads: np.ndarray
    temperature: float

    @property
    def width(self) -> int:
        """The number of leading columns."""
        return self.shifts.shape[2]

    def removed(self, points: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """The points as they would be without their batches. No row depends on another."""
        result, width = points.copy(), self.width

        def block(task: tuple[int, np.ndarray]) -> None:
            batch, rows = task
            shares = self.memberships(own := points[rows].astype(np.float64), batch)
            centre = shares @ self.centres[:, :width]
            around = own[:, :width] - shares @ self.shifts[batch] - centre
            result[rows, :width] = centre + around / (shares @ self.spreads[batch])[:, None]

        tasks = enumerate(rows_by_batch(batches, len(self.shifts)))
        run_all(block, ((b, r[part]) for b, r in tasks for part in slices(len(r), BLOCK_ROWS)))
        return result

    def memberships(self, points: np.ndarray, batch: int) -> np.ndarray:
        """How far points of one batch belong to each cluster, as shares (n, clusters)."""
        return shares_of(points, self.shifts[batch], self.centres, self.temperature)

    def onto_first(self) -> Offsets:
        """Those that leave the first batch where it is, and bring the others to it."""
        centres = self.centres.copy()
        centres[:, : self.width] += self.shifts[0]
        shifts, spreads = self.shifts - self.shifts[0], self.spreads / self.spreads[0]
        return Offsets(centres, shifts, spreads, self.temperature)


def rows_by_batch(batches: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows of each of so many batches, in their order."""
    order, bounds = runs(batches, count)
    return np.split(order, bounds[1:-1])


def shares_of(
    points: np.ndarray, shifts: np.ndarray, centres: np.ndarray, temperature: float
) -> np.ndarray:
    """Memberships of the clusters, whose centres have these shifts in their leading columns."""
    centres = centres.astype(np.float64)
    centres[:, : shifts.shape[1]] += shifts
    return softened(margins(points, centres), temperature)


def margins(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The squared distance to each centre, less that to the nearest."""
    squares = points @ (-2 * centres.T).astype(points.dtype)
    squares += (centres * centres).sum(axis=1)
    squares -= squares.min(axis=1, keepdims=True)
    return squares


def softened(margins: np.ndarray, temperature: float) -> np.ndarray:
    """Shares that fall off with the margins, and add up to 1 in each row."""
    shares = np.exp(np.maximum(margins * (-1 / temperature), -40))  # above float32's subnormals
    shares /= shares.sum(axis=1, keepdims=True)
    return shares
