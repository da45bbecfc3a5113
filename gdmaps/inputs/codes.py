"""Columns of whole numbers that are labels, since under "hamming" they are equal or not.

As numbers, the stages would take 3 to be nearer to 4 than to 9.
"""

from typing import Any

import numpy as np

from gdmaps.compute.arrays import Matrix
from gdmaps.compute.device import dense, to_host
from gdmaps.inputs.tables import MAX_LABELS, as_frame

MOST_CODED, MOST_ONE_HOT = 1024, 2**27  # columns and entries, past which they stay numbers


def columns_of_codes(matrix: Matrix) -> np.ndarray:
    """Those with from 3 to `MAX_LABELS` whole values, in two rows each on average."""
    values = to_host(dense(matrix))
    spans = np.fmax.reduce(values, axis=0) - np.fmin.reduce(values, axis=0)
    columns = np.flatnonzero(spans > 1)
    if len(columns) > MOST_CODED or 3 * len(values) * len(columns) > MOST_ONE_HOT:
        return columns[:0]
    ordered = np.sort(values[:, columns], axis=0)
    counts = 1 + (np.diff(ordered, axis=0) > 0).sum(axis=0)
    few = (counts > 2) & (counts <= min(MAX_LABELS, len(values) // 2))
    few &= ~(np.floor(ordered) < ordered).any(axis=0)
    return columns[few & (len(values) * counts[few].sum() <= MOST_ONE_HOT)]


def labels_in(X: Any) -> tuple[Any, ...]:
    """The names of such columns in a frame."""
    numbers = as_frame(X).select_dtypes("number", exclude=["timedelta", "complex"])
    return tuple(numbers.columns[columns_of_codes(numbers.to_numpy(float, na_value=np.nan))])
