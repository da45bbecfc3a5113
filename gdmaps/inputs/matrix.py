"""Whatever the caller passes as X, as a checked dense or CSR matrix."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from gdmaps.compute.arrays import Matrix, is_sparse
from gdmaps.compute.device import blocks, map_rows, namespace, on_gpu
from gdmaps.compute.state import moved
from gdmaps.compute.threads import parallel
from gdmaps.errors import Column, InputError, Parameter, Row, blaming

NARROW = 256  # a sparse matrix this narrow is no larger dense than its coordinates will be
MOST_DENSE_COLUMNS = 2048  # of a sparse X, for the parts that work in X's own columns
LARGEST = 1e150  # squares of anything larger overflow


def as_matrix(X: Any, names: tuple[str, ...] | None, least_rows: int, thin: float = 0.0) -> Matrix:
    """X as float32 or float64. NaN marks a missing entry; the caller's data is never written to.

    thin : the share of non-zero entries up to which a wide dense X in main memory is made sparse.
        If it has more, and they are bytes of 0 and 1, they stay so.
    """
    if np.ma.is_masked(X):
        with blaming("X"):
            X = X.astype(np.result_type(X.dtype, np.float32)).filled(np.nan)
    if not on_gpu(X):
        with blaming("X"):
            X = check_array(
                X,
                accept_sparse="csr",
                dtype="numeric",
                ensure_all_finite=False,
                ensure_min_samples=least_rows,
            )
    elif X.ndim != 2 or X.shape[0] < least_rows or X.shape[1] < 1:
        raise InputError(
            Parameter("X"),
            f" has shape {X.shape}, but must be a 2D array of at least {least_rows} sample(s) and "
            "one column.",
        )
    small = X.dtype.itemsize <= 2 or X.dtype == np.float32
    dtype, wide = np.float32 if small else np.float64, X.shape[1] > NARROW
    if thin and wide and isinstance(X, np.ndarray):
        if np.count_nonzero(X) <= thin * X.size:
            parts = parallel(lambda r: sp.csr_array(X[r].astype(dtype)), blocks(X, *X.shape))
            X = sp.vstack(list(parts), format="csr")
        elif X.dtype.itemsize == 1 and are_bits(X):
            return X.view(np.int8)
    X = X.astype(dtype, copy=False)
    if is_sparse(X):
        X = sp.csr_array(X)
        if not wide:
            X = X.toarray()
        elif not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    _refuse_infinity(X, names)
    return X


def _refuse_infinity(X: Matrix, names: tuple[str, ...] | None) -> None:
    xp = namespace(X)
    values = X.data if is_sparse(X) else X
    limit = min(LARGEST, float(np.finfo(X.dtype).max))
    if not values.size:
        return
    flat = values.reshape(len(values), -1)
    bad = map_rows(
        lambda rows: xp.asarray((xp.abs(flat[rows]) > limit).any(axis=1)), flat, flat.shape[1]
    )
    if not bad.any():
        return
    row = int(bad.argmax())
    if is_sparse(X):
        row, column = int(np.searchsorted(X.indptr, row, side="right")) - 1, int(X.indices[row])
    else:
        column = int((xp.abs(X[row]) > limit).argmax())
    raise InputError(
        Column(names[column] if names else column),
        " holds infinity, or a value too large to square, in ",
        Row(row),
        ". Replace it with a number, or with NaN to mark the entry as missing.",
        parameter="X",
    )


def are_bits(X: Matrix) -> bool:
    """Whether every entry is 0 or 1."""
    values = X.data[:, None] if is_sparse(X) else X
    parts = (values[rows] for rows in blocks(values, *values.shape))
    return all(((part == 0) | (part == 1)).all() for part in parts)


def refuse_wide_sparse(X: Matrix, asker: Parameter) -> None:
    """Parts that work in X's own columns would have to make a wide sparse X dense."""
    if is_sparse(X) and X.shape[1] > MOST_DENSE_COLUMNS:
        raise InputError(
            asker,
            f" needs dense rows, and this sparse X has {X.shape[1]} columns, over the limit of "
            f"{MOST_DENSE_COLUMNS}. Use the default, or reduce X with TruncatedSVD first.",
        )


def on_device(X: Matrix, device: str) -> Matrix:
    """X on "cpu" or "cuda"."""
    if device == "cuda" and is_sparse(X):
        raise InputError("The GPU takes dense input. Set ", Parameter("device", "cpu"), ".")
    return moved(X, device)


def as_weights(sample_weight: Any, n: int) -> np.ndarray:
    """One finite, non-negative weight for each of n rows."""
    if sample_weight is None:
        return np.ones(n)
    with blaming("sample_weight"):
        weights = np.array(sample_weight, dtype=np.float64)
    weights = np.full(n, weights) if weights.ndim == 0 else weights
    if weights.shape != (n,):
        raise InputError(
            Parameter("sample_weight"), f" has shape {weights.shape}, but X has {n} rows."
        )
    if not (usable := np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(
            Parameter("sample_weight"), " must be finite and not negative, but is not so in ",
            Row(int(usable.argmin())), ".",
        )  # fmt: skip
    if not weights.any():
        raise InputError(
            "All sample weights are zero. Give some rows a positive weight.",
            parameter="sample_weight",
        )
    return weights
