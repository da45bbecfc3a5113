"""The types of the arrays that the stages work on.

CuPy follows NumPy and SciPy, so GPU arrays go under the same types.
"""

from typing import Any, TypeIs

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

type Array = NDArray[Any]  # on either device; np.ndarray marks one that is in main memory
type Sparse = sp.csr_array
type Matrix = Array | Sparse


def is_sparse(matrix: object) -> TypeIs[Sparse]:
    """Whether it is one of SciPy's sparse matrices. Those that reach the stages are CSR."""
    return sp.issparse(matrix)


def entries_per_row(matrix: Matrix) -> int:
    """How many a row stores, on average."""
    return 1 + matrix.nnz // matrix.shape[0] if is_sparse(matrix) else matrix.shape[1]


class Namespace:
    """The functions that the stages take from NumPy or CuPy, under NumPy's signatures.

    The type checker refuses any other, so add one only if CuPy has it.
    """

    arange, array, asarray, ascontiguousarray = (
        np.arange,
        np.array,
        np.asarray,
        np.ascontiguousarray,
    )
    empty, empty_like, eye, from_dlpack, full = (
        np.empty, np.empty_like, np.eye, np.from_dlpack, np.full,
    )  # fmt: skip
    ones, ones_like, zeros, zeros_like = np.ones, np.ones_like, np.zeros, np.zeros_like
    broadcast_to, concatenate, diag, repeat = np.broadcast_to, np.concatenate, np.diag, np.repeat
    stack, take_along_axis, tile, where = np.stack, np.take_along_axis, np.tile, np.where
    abs, arcsinh, clip, copysign, divide = np.abs, np.arcsinh, np.clip, np.copysign, np.divide
    exp, isnan, maximum, minimum, negative = np.exp, np.isnan, np.maximum, np.minimum, np.negative
    log1p, nan_to_num, sign, sqrt, tanh = np.log1p, np.nan_to_num, np.sign, np.sqrt, np.tanh
    cos, fmax, packbits, sin = np.cos, np.fmax, np.packbits, np.sin
    bincount, cumsum, diff, einsum, outer = np.bincount, np.cumsum, np.diff, np.einsum, np.outer
    median, nanmax, nanmin, nansum, ptp = np.median, np.nanmax, np.nanmin, np.nansum, np.ptp
    argpartition, argsort, flatnonzero = np.argpartition, np.argsort, np.flatnonzero
    quantile, sort, unique = np.quantile, np.sort, np.unique

    class linalg:
        eigh, norm, pinv = np.linalg.eigh, np.linalg.norm, np.linalg.pinv
        qr, solve, svd = np.linalg.qr, np.linalg.solve, np.linalg.svd
