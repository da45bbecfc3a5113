"""`map_query`: new cells on a fitted reference."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from gdmaps.anndata.new_groups import described, new_groups
from gdmaps.anndata.selecting import batch_of, make_writable
from gdmaps.anndata.writing import forget, write_predictions
from gdmaps.compute.device import dense
from gdmaps.errors import InputError
from gdmaps.explain.changes import drift_of
from gdmaps.explain.opening import opened
from gdmaps.explain.predictions import predictions
from gdmaps.model.embeddings import DiffusionMap, Layout, SideBySide
from gdmaps.model.fitted import FittedModel
from gdmaps.model.query import Query
from gdmaps.model.space import InputSpace

EXACTLY = 0.2  # a correlation, in its deviations by chance


def map_query(
    query: AnnData,
    model: Any,
    *,
    batch: str | Sequence[str] | None = None,
    key_added: str = "gdmap",
) -> None:
    """Place and label query cells on a reference that `embed` fitted, in place.

    Genes are matched by name, and one that the query lacks takes its median in the reference.
    The query must be normalised as the reference was, and have the same layer or representation.
    Groups of cells that look new are printed. Without `batch`, so are the genes that differ.

    Parameters
    ----------
    query : AnnData
    model : what `embed` returned, or a saved copy of it
    batch : str or list of str, optional
        Columns of `obs`. A name that the reference has is taken for the same batch. A new one's
        offset is found from its cells, of which it needs 20 or more.
    key_added : str, default="gdmap"
        The stem of the keys that are written, which [Single cells](single-cells.md) lists.

    Examples
    --------
    >>> from gdmaps.anndata import embed
    >>> cells = AnnData(np.random.default_rng(0).normal(size=(200, 10)))
    >>> cells.obs["kind"] = np.where(cells.X[:, 0] > 0, "a", "b")
    >>> map_query(query := cells[150:].copy(), embed(cells[:150].copy(), "kind"))
    >>> set(query.obs.gdmap_label) - {"unknown"} == {"a", "b"}
    True
    """
    batches = batch_of(query, batch)
    with opened(model) as fitted:
        rows, X = read_cells(_with_diffusion(fitted), query, batches)
        placed, columns, codes = rows.coordinates, predictions(model, rows, each_class=True), None
        unknown, width = columns["outside"] > 1, fitted.view.positions.shape[1]
        if model.target_type_ == "classification":
            codes = np.where(unknown, -1, columns["predicted"].codes)
        columns["new_group"], groups = new_groups(model, rows, columns)
        changed = None if batch else drift_of(rows, columns["outside"], X, query)
    make_writable(query)
    forget(query, key_added)
    query.obsm[f"X_{key_added}"] = placed[:, :width].copy()
    if placed.shape[1] > width:
        query.obsm[f"X_{key_added}_diffusion"] = placed[:, width:].copy()
    write_predictions(query, key_added, fitted, columns, codes)
    query.uns[f"{key_added}_new_groups"] = groups
    if len(groups):
        print(described(groups))
    if changed:
        print(changed)


def read_cells(fitted: FittedModel[Any], query: AnnData, batches: Any) -> tuple[Query, Any]:
    """The query's cells as the model reads them, and their values in the reference's columns."""
    if (source := fitted.space.schema.anndata) is None:
        raise InputError(
            "This model was not fitted on an AnnData. Use gdmaps.anndata.embed.", parameter="model"
        )
    rows = Query.read(fitted, X := fitted.matched(query), batches)
    if source.use_rep is not None and _are_their_own_components(rows.matrix, fitted.space):
        warnings.warn(
            f"The query's {source.use_rep!r} holds principal components of the query itself, which "
            "mean something else than the reference's. The two need one basis: project the query "
            "on the reference's components, or embed the reference without use_rep.",
            stacklevel=3,
        )
    return rows, X


def _with_diffusion(fitted: FittedModel[Any]) -> FittedModel[Any]:
    """The model, giving the diffusion coordinates after the picture's if it has them."""
    if not isinstance(view := fitted.view, Layout) or view.diffusion is None:
        return fitted
    return replace(fitted, view=SideBySide.of(view, DiffusionMap.of(view.kernel, view.diffusion)))


def _are_their_own_components(rows: Any, space: InputSpace) -> bool:
    """Only the rows that components were found on are exactly centred and uncorrelated in them."""
    matrix = dense(rows[:, : min(10, space.schema.shown)]).astype(np.float64)
    if len(matrix) < 20 or matrix.shape[1] < 2 or not (np.ptp(matrix, axis=0) > 0).all():
        return False
    matrix = np.c_[matrix, np.ones(len(matrix))]
    matrix /= np.linalg.norm(matrix, axis=0)
    cosines = np.abs(matrix.T @ matrix - np.eye(matrix.shape[1]))
    exact = cosines.max() < EXACTLY / np.sqrt(len(matrix))
    return bool(exact and space.locate(rows[:256]).share.mean() < 0.5)
