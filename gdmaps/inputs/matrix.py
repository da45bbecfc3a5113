"""Whatever the caller passes as X, as a checked dense or CSR matrix."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from gdmaps.compute.device import Array, map_rows, namespace, on_gpu

NARROW = 256  # a sparse matrix this narrow is no larger dense than its coordinates will be
MOST_DENSE_COLUMNS = 2048  # of a sparse X, for the parts that work in X's own columns
LARGEST = 1e150  # squares of anything larger overflow


def as_matrix(X: Any, names: tuple[str, ...] | None, least_rows: int, owner: str) -> Array:
    """X as float32 or float64. NaN marks a missing cell; the caller's data is never written to."""
    if not on_gpu(X):
        X = check_array(
            X,
            accept_sparse="csr",
            dtype="numeric",
            ensure_all_finite=False,
            ensure_min_samples=least_rows,
            estimator=owner,
        )
    elif X.ndim != 2 or X.shape[0] < least_rows or X.shape[1] < 1:
        raise ValueError(
            f"X has shape {X.shape}, but {owner} needs a 2D array of at least {least_rows} "
            "sample(s) and one column."
        )
    if X.dtype not in (np.float32, np.float64):
        X = X.astype(np.float32 if X.dtype.itemsize <= 2 else np.float64)
    if sp.issparse(X):
        X = sp.csr_array(X)
        if X.shape[1] <= NARROW:
            X = X.toarray()
        elif not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    _refuse_infinity(X, names)
    return X


def _refuse_infinity(X: Array, names: tuple[str, ...] | None) -> None:
    xp = namespace(X)
    values = X.data if sp.issparse(X) else X
    limit = min(LARGEST, float(np.finfo(X.dtype).max))
    if not values.size:
        return
    flat = values.reshape(len(values), -1)
    bad = map_rows(lambda rows: (xp.abs(flat[rows]) > limit).any(axis=1), flat, flat.shape[1])
    if not bad.any():
        return
    row = int(bad.argmax())
    if sp.issparse(X):
        row, column = int(np.searchsorted(X.indptr, row, side="right")) - 1, int(X.indices[row])
    else:
        column = int((xp.abs(X[row]) > limit).argmax())
    raise ValueError(
        f"Column {names[column] if names else column!r} holds infinity, or a value too large to "
        f"square, in row {row} (counting from 0). Replace it with a number, or with NaN to mark "
        "the cell as missing."
    )


def refuse_wide_sparse(X: Array, what: str) -> None:
    """Parts that work in X's own columns would have to make a wide sparse X dense."""
    if sp.issparse(X) and X.shape[1] > MOST_DENSE_COLUMNS:
        raise ValueError(
            f"{what} needs dense rows, and this sparse X has {X.shape[1]} columns, over the limit "
            f"of {MOST_DENSE_COLUMNS}. Use the default, or reduce X with TruncatedSVD first."
        )


def row_lengths(X: Array) -> Array:
    """Euclidean lengths (n, 1) of the rows, missing cells aside; 1 for a row of zeros."""
    xp = namespace(X)
    if sp.issparse(X):
        squares = np.nan_to_num(X.data.astype(np.float64)) ** 2
        squares = sp.csr_array((squares, X.indices, X.indptr), X.shape).sum(axis=1)
    else:
        squares = map_rows(lambda r: xp.nansum(X[r].astype(np.float64) ** 2, axis=1), X, X.shape[1])
    return xp.sqrt(xp.where(squares > 0, squares, 1))[:, None]


def unit_rows(X: Array) -> Array:
    """Rows scaled to length 1, between which Euclidean distance ranks as cosine distance does."""
    lengths = row_lengths(X)
    if sp.issparse(X):
        data = X.data / np.repeat(lengths, np.diff(X.indptr))
        return sp.csr_array((data.astype(X.dtype), X.indices, X.indptr), X.shape)
    return map_rows(lambda rows: (X[rows] / lengths[rows]).astype(X.dtype), X, X.shape[1])


def as_weights(sample_weight: Any, n: int) -> np.ndarray:
    """One finite, non-negative weight for each of n rows."""
    if sample_weight is None:
        return np.ones(n)
    weights = np.array(sample_weight, dtype=np.float64)
    weights = np.full(n, weights) if weights.ndim == 0 else weights
    if weights.shape != (n,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("All sample weights are zero. Give some rows a positive weight.")
    return weights
