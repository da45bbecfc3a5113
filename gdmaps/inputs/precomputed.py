"""A matrix of distances, checked, and turned into columns: each row's distances to landmarks.

Classical scaling would give fewer columns, but its axes suit the landmarks better than new rows.
Those would then all look strange.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Array, is_sparse
from gdmaps.compute.device import map_rows, namespace, to_host
from gdmaps.errors import InputError, Parameter, Row
from gdmaps.inputs.matrix import as_matrix
from gdmaps.inputs.metric_names import PRECOMPUTED

MOST_LANDMARKS = 512
FAINT_MIX = 4096  # among fewer rows, the weight of a row's own 0 would stand out
ROUNDING = 1e-4  # of a row's mean distance
METRIC = Parameter("metric", PRECOMPUTED)


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Which input rows are landmarks.

    mix : a random weight for every input row. The weighted sum of a row's distances is a last
        column, so that two rows which no landmark tells apart are not taken for copies.
    """

    rows: Array
    mix: Array

    @classmethod
    def of(cls, distances: Array) -> Landmarks:
        """Check the fitted rows' own distances, and choose by values, whatever the rows' order."""
        _check_square(distances)
        n = len(distances)
        remote = map_rows(lambda r: distances[r].sum(axis=1, dtype=np.float64), distances, n)
        order, mix = np.argsort(to_host(remote), kind="stable"), np.empty(n)
        mix[order] = np.random.default_rng(0).standard_normal(n) / max(n, FAINT_MIX) ** 0.5
        mix -= mix.mean()
        keys = to_host(_mixed(distances, mix))[order]
        order = order[np.sort(np.unique(keys, return_index=True)[1])]
        at = np.linspace(0, len(order) - 1, min(MOST_LANDMARKS, len(order))).round().astype(int)
        return cls(order[at], mix)

    @property
    def source(self) -> np.ndarray:
        """A column of the distances for each of the `columns`."""
        return np.r_[self.rows, self.rows[0]]

    def columns(self, distances: Array) -> Array:
        """The least distance is raised to the next, or a landmark's own 0 would set it apart."""
        xp = namespace(distances)

        def block(rows: slice) -> Array:
            found = distances[rows].take(xp.asarray(self.rows), axis=1)
            if len(self.rows) > 2:
                second = xp.argpartition(found, 1, axis=1)[:, 1:2]
                found = xp.maximum(found, xp.take_along_axis(found, second, axis=1))
            mixed = _mixed(distances[rows], self.mix).astype(found.dtype)
            return xp.concatenate([found, mixed[:, None]], axis=1)

        return map_rows(block, distances, distances.shape[1])


def _mixed(distances: Array, mix: Array) -> Array:
    """Without BLAS, whose rounding depends on where in a batch a row stands."""
    mix = namespace(distances).asarray(mix)
    return map_rows(lambda r: (distances[r] * mix).sum(axis=1), distances, len(mix))


def as_distances(X: Any, least_rows: int) -> Array:
    """X as numbers, of which none is missing or, beyond rounding, negative."""
    if is_sparse(X):
        raise InputError(
            METRIC, " needs every distance, so takes no sparse matrix. To give only each row's "
            "neighbours, fit on the columns, and pass the matrix as ", Parameter("neighbors"), ".",
        )  # fmt: skip
    distances: Any = as_matrix(X, None, least_rows)
    xp, least = namespace(distances), distances.min(axis=1)
    if (gaps := xp.isnan(least)).any():
        raise _fault(distances, gaps, xp.isnan, "NaN", "Every distance must be known.")
    if (least < 0).any() and (below := least < -_slack(distances)).any():
        advice = "Negative values in data cannot be distances."
        raise _fault(distances, below, xp.negative, "a negative distance", advice)
    return distances


def _slack(distances: Array) -> Array:
    return ROUNDING * abs(distances.mean(axis=1, dtype=np.float64))


def _fault(distances: Array, rows: Array, worst: Any, what: str, advice: str) -> InputError:
    row = int(rows.argmax())
    column = int(worst(distances[row]).argmax())
    return InputError(
        Parameter("X"), f" holds {what} in ", Row(row), f", column {column}. {advice}"
    )


def _check_square(distances: Array) -> None:
    xp, (n, m) = namespace(distances), distances.shape
    if n != m:
        raise InputError(
            "Under ", METRIC, f", X must be a square matrix of the distances between all the rows, "
            f"but its shape is {n, m}.", parameter="X",
        )  # fmt: skip
    slack = _slack(distances)
    gaps = map_rows(lambda r: abs(distances[r] - distances[:, r].T).max(axis=1), distances, n)
    if (uneven := gaps > 10 * slack).any():
        i = int(uneven.argmax())
        j = int(abs(distances[i] - distances[:, i]).argmax())
        raise InputError(
            Parameter("X"), f" is not symmetric: X[{i}, {j}] is {float(distances[i, j]):.6g}, but "
            f"X[{j}, {i}] is {float(distances[j, i]):.6g}. If both count, pass (X + X.T) / 2.",
            row=i,
        )  # fmt: skip
    if (far := xp.diag(distances) > distances.min(axis=1) + 100 * slack).any():
        raise InputError(
            Parameter("X"), " has ", Row(int(far.argmax())), " farther from itself than from "
            "another row. If it holds similarities, make them distances, such as by 1 - X.",
        )  # fmt: skip
