"""The islands of a flat picture: hills of density that a deep valley parts. In main memory."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter

PIXELS = 200
BLUR = 0.05  # of the root-mean-square radius of the picture; finer grain is the layout's own
SHARPER_ROWS = 8000  # among more rows the gaps are narrower, and the blur falls
BLURRED_ROWS = 1.2  # over the root of the number of rows: the same, if that is more
# A pass parts two hills if it is below a share of the lower one's height. That share grows with
# the smaller one's share of the rows: the eye passes over a small hill unless it stands alone.
SIZES, VALLEYS = (0.01, 0.1), (0.1, 0.8)


def islands_of(positions: np.ndarray) -> np.ndarray:
    """The island of each point (n, 2), numbered from 0."""
    low, high = np.quantile(positions, [0.001, 0.999], axis=0)
    pixel = float((high - low).max()) / PIXELS + 1e-300
    at = ((positions.clip(low, high) - low) / pixel).astype(int)
    shape = tuple(at.max(axis=0) + 1)
    place = np.ravel_multi_index(tuple(at.T), shape)
    counts = np.bincount(place, minlength=np.prod(shape)).reshape(shape)
    radius = float(at.var(axis=0).sum()) ** 0.5
    sharpness = np.clip(len(at) / SHARPER_ROWS, 1, 16) ** 0.25
    blur = radius * max(BLUR / sharpness, BLURRED_ROWS / len(at) ** 0.5)
    density = gaussian_filter(1.0 * counts, blur, mode="constant")
    hills = _hills(density)
    sizes = np.bincount(hills.ravel()[place], minlength=hills.size) / len(place)
    return np.unique(_joined(density, hills, sizes)[hills.ravel()[place]], return_inverse=True)[1]


def _hills(density: np.ndarray) -> np.ndarray:
    """For each pixel, the one at which a climb from it ends."""
    order = np.argsort(density, axis=None, kind="stable")
    rank = np.argsort(order).reshape(density.shape)
    above = order[maximum_filter(rank, 3).ravel()]
    while (above != above[above]).any():
        above = above[above]
    return above.reshape(density.shape)


def _joined(density: np.ndarray, hills: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each summit's pixel, its island's highest. Passes are crossed from the highest down."""
    sides: list[Any] = [(np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])]
    a, b = (np.concatenate([hills[pair[k]].ravel() for pair in sides]) for k in (0, 1))
    passes = np.concatenate([np.minimum(density[p], density[q]).ravel() for p, q in sides])
    borders = np.flatnonzero((a != b) & (passes > 0))
    heights, summit = density.ravel(), np.arange(density.size)
    peaks = np.unique(hills)
    for i in borders[np.argsort(-passes[borders], kind="stable")]:
        lower, higher = sorted((summit[a[i]], summit[b[i]]), key=lambda peak: heights[peak])
        if lower == higher:
            continue
        if passes[i] >= heights[lower] * np.interp(sizes[[lower, higher]].min(), SIZES, VALLEYS):
            sizes[higher] += sizes[lower]
            summit[peaks[summit[peaks] == lower]] = higher
    return summit
