"""What each column of the matrix stands for, and the columns that the caller never sees.

After the caller's own come a 0/1 *flag* for each column that has gaps, then a *code* for each
column of labels that has more than one-hot columns can hold: the rare label's number, or 0.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.device import blocks, namespace, to_host
from gdmaps.compute.threads import parallel

FEWEST_GAPS = 3  # fewer can say nothing of a target


@dataclass(frozen=True)
class Roles:
    """In main memory.

    owners : (d,) a number that the one-hot columns and the code of one column of labels share
    indicator : (d,) which columns are one-hot or flags
    shown : how many leading columns are the caller's; codes : how many last ones are codes
    mixed : whether the columns are known to be of several kinds, and so share no unit
    """

    owners: np.ndarray
    indicator: np.ndarray
    shown: int
    codes: int = 0
    mixed: bool = False

    @property
    def coded(self) -> np.ndarray:
        """Which columns are codes."""
        return np.arange(len(self.owners)) >= len(self.owners) - self.codes


def columns_with_gaps(X: Matrix) -> tuple[int, ...]:
    """The columns that get a flag."""
    if is_sparse(X):
        gaps = np.bincount(X.indices[np.isnan(X.data)], minlength=X.shape[1])
    else:
        parts = parallel(lambda rows: namespace(X).isnan(X[rows]).sum(axis=0), blocks(X, *X.shape))
        gaps = np.sum([to_host(part) for part in parts], axis=0)
    return tuple(np.flatnonzero((gaps >= FEWEST_GAPS) & (gaps < X.shape[0])).tolist())


def gaps_in(X: Matrix) -> tuple[Array, Array]:
    """The rows and columns of the missing entries."""
    if is_sparse(X):
        at = np.flatnonzero(np.isnan(X.data))
        return np.searchsorted(X.indptr, at, side="right") - 1, X.indices[at]
    at = namespace(X).flatnonzero(namespace(X).isnan(X))
    return at // X.shape[1], at % X.shape[1]


def with_flags(X: Matrix, flagged: tuple[int, ...], shown: int) -> Matrix:
    """X with the flags of these columns put in after the first `shown`."""
    if not flagged:
        return X
    xp = namespace(X)
    if is_sparse(X):
        flags = sp.csr_array(X[:, np.asarray(flagged)])
        flags.data = np.isnan(flags.data).astype(X.dtype)
        flags.eliminate_zeros()
        return sp.csr_array(sp.hstack([X, flags], format="csr"))
    gaps = xp.isnan(X[:, xp.asarray(flagged)]).astype(X.dtype)
    return xp.concatenate([X[:, :shown], gaps, X[:, shown:]], axis=1)


def first_columns(X: Matrix, count: int) -> Matrix:
    """X[:, :count], without a copy if that is all of a sparse X."""
    return X if X.shape[1] == count else X[:, :count]


def widened(values: Array, count: int) -> Array:
    """Values along the first columns, with zeros along the rest of `count`."""
    if (more := count - values.shape[-1]) == 0:
        return values
    xp = namespace(values)
    return xp.concatenate([values, xp.zeros((*values.shape[:-1], more), values.dtype)], axis=-1)
