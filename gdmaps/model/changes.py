"""Rows with one of the caller's columns taken from another row, and the field's answers there."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from gdmaps.compute.arrays import Matrix, Sparse, entries_per_row, is_sparse
from gdmaps.compute.device import dense, device_of, to_host
from gdmaps.compute.state import moved
from gdmaps.compute.threads import slices
from gdmaps.gradients.field import Field
from gdmaps.model.space import InputSpace

CHANGED_ENTRIES = 2**22  # in one batch


def responses_when_changed(
    space: InputSpace,
    field: Field,
    own: tuple[Matrix, np.ndarray, np.ndarray],
    donors: tuple[Matrix, np.ndarray],
    columns: np.ndarray,
    dtype: DTypeLike = float,
) -> np.ndarray:
    """The responses (changes, width), each by the model of its row's fold. All is in main memory.

    own : a matrix, its rows' folds, and the row that each change starts from
    donors : a matrix, and the row of it that gives each change its value
    columns : the caller's column that each change is in. Its flag and code go with it.
    """
    (matrix, folds, rows), (others, givers), behind = own, donors, space.schema.behind
    device, parts = device_of(space.spread), []
    for part in slices(len(rows), CHANGED_ENTRIES // max(entries_per_row(matrix), 64)):
        kept, given = matrix[rows[part]], others[givers[part]]
        changed: Matrix
        if is_sparse(kept):
            taken = _only(sp.csr_array(given), behind, columns[part], True)
            changed = _only(kept, behind, columns[part], False) + taken
        else:
            changed = np.where(behind == columns[part, None], dense(given), kept)
        X = space.schema.metric_rows(moved(changed, device))
        parts.append(to_host(field.respond(X, moved(folds[rows[part]], device), dtype)))
    return np.concatenate(parts)


def _only(rows: Sparse, behind: np.ndarray, columns: np.ndarray, inside: bool) -> Sparse:
    """Each row's entries in its own one of the caller's columns, or its entries elsewhere."""
    wanted = (behind[rows.indices] == np.repeat(columns, np.diff(rows.indptr))) == inside
    return sp.csr_array((np.where(wanted, rows.data, 0), rows.indices, rows.indptr), rows.shape)
