"""Passes over sparse rows for which SciPy's and NumPy's own loops are too slow."""

import numpy as np

from gdmaps.compute.arrays import Array, Matrix, is_sparse
from gdmaps.compute.compiling import compiled


def times(rows: Matrix, matrix: Array) -> Array:
    """rows @ matrix, for a matrix of floats."""
    if not is_sparse(rows):
        return rows @ matrix
    out = np.zeros((rows.shape[0], matrix.shape[1]), np.result_type(rows.dtype, matrix.dtype))
    matrix = np.ascontiguousarray(matrix, out.dtype)
    _add_products(rows.indptr, rows.indices, rows.data.astype(out.dtype, copy=False), matrix, out)
    return out


@compiled
def widen(columns: Array, values: Array, low: Array, high: Array, counts: Array) -> None:
    """Stretch each column's range over its stored values, NaN aside, and count those."""
    for e in range(len(values)):
        j, value = columns[e], values[e]
        counts[j] += 1
        if value < low[j]:
            low[j] = value
        if value > high[j]:
            high[j] = value


@compiled
def _add_products(starts: Array, columns: Array, values: Array, matrix: Array, out: Array) -> None:
    for i in range(len(out)):
        total, stop = out[i], starts[i + 1]
        odd = stop - (stop - starts[i]) % 4
        for e in range(starts[i], odd, 4):
            a, b = matrix[columns[e]], matrix[columns[e + 1]]
            c, d = matrix[columns[e + 2]], matrix[columns[e + 3]]
            w, x, y, z = values[e], values[e + 1], values[e + 2], values[e + 3]
            for k in range(len(total)):
                total[k] += w * a[k] + x * b[k] + y * c[k] + z * d[k]
        for e in range(odd, stop):
            a, w = matrix[columns[e]], values[e]
            for k in range(len(total)):
                total[k] += w * a[k]
