"""The caller's own neighbours, as lists."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import is_sparse
from gdmaps.errors import InputError, Parameter, blaming


def read_neighbors(neighbors: Any, n: int) -> np.ndarray:
    """Lists (n, k) with -1 for a gap, from such lists or a sparse (n, n) matrix of distances."""
    if is_sparse(neighbors):
        if neighbors.shape != (n, n):
            raise InputError(
                Parameter("neighbors"), f" has shape {neighbors.shape}, but X has {n} rows."
            )
        edges = sp.coo_array(neighbors)
        order = np.lexsort((edges.data, edges.row))
        rows = edges.row[order]
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        lists = np.full((n, ranks.max(initial=0) + 1), -1)
        lists[rows, ranks] = edges.col[order]
        return lists
    with blaming("neighbors"):
        lists = np.asarray(neighbors)
    if lists.ndim != 2 or len(lists) != n or lists.dtype.kind not in "iu" or lists.max() >= n:
        raise InputError(
            Parameter("neighbors"),
            f" must be row numbers below {n} in an integer array of shape ({n}, k), or "
            f"a sparse ({n}, {n}) matrix of distances.",
        )
    return lists.astype(np.int64)
