"""An AnnData as a source of rows. anndata itself is not imported."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import is_sparse
from gdmaps.compute.device import dense
from gdmaps.compute.lazy import is_lazy
from gdmaps.errors import InputError, Parameter
from gdmaps.inputs.tables import is_table

LEAST_SHARED = 0.5  # of the reference's genes that a query must have


def is_annotated(X: Any) -> bool:
    """Whether it is an AnnData."""
    return any(kind.__name__ == "AnnData" for kind in type(X).__mro__)


@dataclass(frozen=True)
class AnnDataSource:
    """Where in an AnnData the matrix was. Neither key means its X.

    colours : those of the classes there, if it had classes
    """

    layer: str | None
    use_rep: str | None
    colours: tuple[str, ...] = ()

    @classmethod
    def of(cls, layer: str | None, use_rep: str | None) -> AnnDataSource:
        """From the caller's keys."""
        if layer is not None and use_rep is not None:
            raise InputError(
                "Give ", Parameter("layer"), " or ", Parameter("use_rep"), ", not both."
            )
        return cls(layer, None if use_rep == "X" else use_rep)

    def matrix(self, adata: Any, genes: np.ndarray | None = None) -> Any:
        """In memory: an array, a sparse matrix or a frame; perhaps of only some genes."""
        if self.use_rep is not None:
            X = entry(adata.obsm, "obsm", self.use_rep, "use_rep")
        elif self.layer is not None:
            X = entry(adata.layers, "layers", self.layer, "layer")
        elif (X := adata.X) is None:
            keys = Parameter("layer"), " or ", Parameter("use_rep")
            raise InputError("This AnnData has no X. Give ", *keys, ".")
        if not (is_lazy(X) or is_sparse(X) or is_table(X)):
            X = X[:]  # it may be on disk
        X = X if genes is None or len(genes) == X.shape[1] else X[:, genes]
        return X.compute() if is_lazy(X) else X

    def matched(self, adata: Any, columns: tuple[str, ...], marked: np.ndarray | None) -> Any:
        """The matrix, with these columns in this order. One that it lacks is missing.

        marked : those that a sparse matrix must then hold a gap for, and not 0; None for all
        """
        if self.use_rep is not None:
            return _in_order(self.matrix(adata), columns, self.use_rep)
        given = adata.var_names
        if (genes := type(given)(columns)).equals(given):
            return self.matrix(adata)
        for names in (genes, given):
            if repeated := list(genes.intersection(names[names.duplicated()])):
                raise InputError(
                    f"The gene name {repeated[0]!r} repeats. Call var_names_make_unique().",
                    column=repeated[0],
                    parameter="query",
                )
        shared = np.flatnonzero(given.isin(genes))
        at = genes.get_indexer(given[shared])
        if len(absent := np.setdiff1d(np.arange(len(genes)), at)):
            _tell_of_absent(len(absent), len(genes), genes[absent[0]])
        X = self.matrix(adata, shared)
        if not is_sparse(X) or marked is None:
            matched = np.full((X.shape[0], len(genes)), np.nan, np.result_type(X.dtype, np.float32))
            matched[:, at] = dense(X)
            return matched
        absent = absent[marked[absent]]
        gaps = sp.csr_array(np.full((X.shape[0], len(absent)), np.nan, np.float32))
        both = sp.hstack([sp.csr_array(X), gaps], format="csr")
        parts = both.data, np.r_[at, absent][both.indices], both.indptr
        return sp.csr_array(parts, (X.shape[0], len(genes)))


def entry(container: Any, name: str, key: Any, parameter: str) -> Any:
    """What a part of an AnnData holds under the caller's key."""
    if not isinstance(key, str | int) or key not in container:
        keys = ", ".join(str(each) for each in container if each is not None)
        raise InputError(
            f"{name} has no {key!r}. It has: {keys or 'nothing'}.", parameter=parameter
        )
    return container[key]


def _in_order(X: Any, columns: tuple[str, ...], key: str) -> Any:
    """A frame goes by its names, unless the fitted columns had none."""
    if not is_table(X):
        return X
    if not set(columns) & set(X.columns):
        return np.asarray(X) if columns[0] == f"{key}_0" else X
    if absent := [name for name in columns if name not in X.columns]:
        raise InputError(f"obsm[{key!r}] has no column {absent[0]!r}.", column=absent[0])
    return X[list(columns)]


def _tell_of_absent(absent: int, count: int, example: str) -> None:
    message = f"The query lacks {absent} of the reference's {count} genes, such as {example!r}."
    if count - absent < LEAST_SHARED * count:
        raise InputError(
            f"{message} Check that both name their genes in the same way.",
            column=example,
            parameter="query",
        )
    warnings.warn(f"{message} Each takes its median in the reference.", stacklevel=6)
