"""gdmaps for AnnData, in scanpy's manner. Needs the ``anndata`` extra."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import is_sparse
from gdmaps.compute.device import dense
from gdmaps.errors import InputError, Parameter
from gdmaps.estimators.diffusion_map import GradientDiffusionMap
from gdmaps.estimators.layout import GradientLayout
from gdmaps.explain.changes import Drift, drift
from gdmaps.explain.opening import on_cpu
from gdmaps.explain.predictions import predictions
from gdmaps.inputs.metric_names import PRECOMPUTED
from gdmaps.inputs.schema import AnnDataSource
from gdmaps.model.space import InputSpace

try:
    import pandas as pd
    from anndata import AnnData
except ImportError as error:
    raise ImportError("gdmaps.anndata needs anndata: install gdmaps[anndata].") from error

LEAST_SHARED = 0.5  # of the reference's genes that a query must have
EXACTLY = 0.2  # a correlation, in its deviations by chance
LAYOUT_ONLY = ("n_components", "init", "tightness")


def embed(
    adata: AnnData,
    target: str | None,
    *,
    groups: str | None = None,
    layer: str | None = None,
    use_rep: str | None = None,
    n_comps: int | str = "auto",
    key_added: str = "gdmap",
    random_state: Any = 0,
    **parameters: Any,
) -> GradientLayout:
    """Embed the cells in the light of a column of `obs`, in place, and return the model.

    Parameters
    ----------
    adata : AnnData
        Normalised expression. A view becomes a copy, as it does under scanpy's tools.
    target, groups : str
        Columns of `obs`. Cells with a missing target are embedded without a label. Name the
        donor or batch as `groups`, so that skill is judged on ones that were left out.
    layer, use_rep : str, optional
        A key of `layers`, or of `obsm`, to use in place of `X`.
    n_comps : int or "auto"
        The number of diffusion coordinates.
    key_added : str, default="gdmap"
        The stem of the keys that are written.
    random_state : int, RandomState, Generator or None, default=0
    **parameters
        Those of `GradientLayout`, and `diffusion_time`.

    Returns
    -------
    GradientLayout
        Fitted, for `map_query` and `gdmaps.explain`.

    Notes
    -----
    With the default key it writes `obsm["X_gdmap"]`, `obsm["X_gdmap_diffusion"]`,
    `obsp["gdmap_connectivities"]`, `uns["gdmap"]` and, unless `use_rep` is given,
    `var["gdmap_importance"]`. If `adata` has no neighbour graph of its own, this one also
    becomes the default that `scanpy.tl.leiden` finds.

    Examples
    --------
    >>> cells = AnnData(np.random.default_rng(0).normal(size=(200, 10)))
    >>> cells.obs["kind"] = np.where(cells.X[:, 0] > 0, "a", "b")
    >>> model = embed(cells, "kind")
    >>> cells.obsm["X_gdmap"].shape
    (200, 2)
    """
    if parameters.get("metric") == PRECOMPUTED:
        raise InputError("Give embed a ", Parameter("metric"), " by name, or use GradientLayout.")
    X = matrix_of(adata, layer, use_rep)
    y, owners = (
        None if key is None else _entry(adata.obs, "obs", key, name)
        for name, key in (("target", target), ("groups", groups))
    )
    for_layout = {name: parameters.pop(name) for name in LAYOUT_ONLY if name in parameters}
    parameters["scale"] = scale_for(use_rep, parameters.get("scale", "auto"))
    diffusion = GradientDiffusionMap(n_comps, random_state=random_state, **parameters)
    model = GradientLayout.from_map(diffusion.fit(X, y, groups=owners), **for_layout)
    remember_source(model, adata, layer, use_rep)

    graph = sp.csr_matrix(model.affinity_matrix_)
    adata.obsm[f"X_{key_added}"] = model.embedding_.copy()
    adata.obsm[f"X_{key_added}_diffusion"] = diffusion.embedding_
    given = {"target": target, "groups": groups, "layer": layer, "use_rep": use_rep}
    settings = {"method": "gdmaps", "n_neighbors": model.n_neighbors}
    settings |= {name: value for name, value in given.items() if value is not None}
    prefixes, default = {key_added: f"{key_added}_"}, adata.uns.get("neighbors")
    if (
        "connectivities" not in adata.obsp
        or (default or {}).get("params", {}).get("method") == "gdmaps"
    ):
        prefixes["neighbors"] = ""
    for key, prefix in prefixes.items():
        adata.obsp[f"{prefix}connectivities"] = graph
        keys = {f"{name}_key": f"{prefix}{name}" for name in ("connectivities", "distances")}
        adata.uns[key] = {**keys, "params": dict(settings)}
    adata.uns[key_added] |= {"skill": model.skill_, "eigenvalues": diffusion.eigenvalues_}
    if use_rep is None and model.target_type_ is not None:
        adata.var[f"{key_added}_importance"] = model.feature_importances_
    elif f"{key_added}_importance" in adata.var:
        genes: Any = adata.var
        del genes[f"{key_added}_importance"]  # an earlier run's, which no longer holds
    return model


def map_query(query: AnnData, model: Any, *, key_added: str = "gdmap") -> None:
    """Place query cells on a reference that `embed` fitted, in place.

    Genes are matched by name, and one that the query lacks takes its median in the reference.
    The query must be normalised as the reference was, and have the same layer or representation.
    If its cells differ from the reference's, `explain.drift`'s account of how is printed.

    Parameters
    ----------
    query : AnnData
    model : what `embed` returned, or a saved copy of it
    key_added : str, default="gdmap"
        The stem of the keys that are written.

    Notes
    -----
    With the default key it writes `obsm["X_gdmap"]`, and in `obs` `gdmap_outside` (above 1, the
    cell is unlike the reference), `gdmap_predicted` and, for classes, `gdmap_confidence`.

    Examples
    --------
    >>> cells = AnnData(np.random.default_rng(0).normal(size=(200, 10)))
    >>> cells.obs["kind"] = np.where(cells.X[:, 0] > 0, "a", "b")
    >>> map_query(query := cells[150:].copy(), embed(cells[:150].copy(), "kind"))
    >>> list(query.obs)
    ['kind', 'gdmap_predicted', 'gdmap_confidence', 'gdmap_outside']
    """
    X = query_matrix(query, model)
    placed, columns = model.transform(X), predictions(model, X)
    query.obsm[f"X_{key_added}"] = placed
    for name, values in columns.items():
        query.obs[f"{key_added}_{name}"] = values
    if changed := query_drift(query, model, X):
        print(changed)


def matrix_of(adata: AnnData, layer: str | None, use_rep: str | None) -> Any:
    """The matrix that the two keys select, in memory."""
    if layer is not None and use_rep is not None:
        raise InputError("Give ", Parameter("layer"), " or ", Parameter("use_rep"), ", not both.")
    if use_rep not in (None, "X"):
        return np.asarray(_entry(adata.obsm, "obsm", use_rep, "use_rep"))
    X = adata.X if layer is None else _entry(adata.layers, "layers", layer, "layer")
    if X is None:
        raise InputError(
            "This AnnData has no X. Give ", Parameter("layer"), " or ", Parameter("use_rep"), "."
        )
    return X[:] if adata.isbacked else X


def scale_for(use_rep: str | None, scale: Any) -> Any:
    """The `scale` to fit with. The columns of an `obsm` entry share a unit, so "auto" keeps it."""
    return False if use_rep not in (None, "X") and scale == "auto" else scale


def remember_source(model: Any, adata: AnnData, layer: str | None, use_rep: str | None) -> None:
    """Record on a fitted model where its columns came from, so that a query can be matched."""
    use_rep = None if use_rep == "X" else use_rep
    names = (
        adata.var_names
        if use_rep is None
        else (f"{use_rep}_{j}" for j in range(model.n_features_in_))
    )
    source = AnnDataSource(layer, use_rep)
    schema = model.fitted_.space.schema.from_anndata(tuple(map(str, names)), source)
    # A gene that a query lacks is missing in all its cells, so makes none of them strange.
    outside = model.fitted_.outside.blind_to_gaps()
    model.fitted_ = replace(model.fitted_.with_schema(schema), outside=outside)


def query_matrix(query: AnnData, model: Any) -> Any:
    """The query's values in the reference's columns."""
    space = on_cpu(model).space
    if (source := space.schema.anndata) is None:
        raise InputError(
            "This model was not fitted on an AnnData. Use gdmaps.anndata.embed.", parameter="model"
        )
    X, genes = matrix_of(query, source.layer, source.use_rep), pd.Index(space.schema.columns)
    if source.use_rep is not None and _has_its_own_components(X, space):
        warnings.warn(
            f"The query's {source.use_rep!r} holds principal components of the query itself, which "
            "mean something else than the reference's. The two need one basis: project the query "
            "on the reference's components, or embed the reference without use_rep.",
            stacklevel=3,
        )
    if source.use_rep is not None or genes.equals(query.var_names):
        return X
    for names in (genes, query.var_names):
        if repeated := list(genes.intersection(names[names.duplicated()])):
            raise InputError(
                f"The gene name {repeated[0]!r} repeats. Call var_names_make_unique().",
                column=repeated[0],
                parameter="query",
            )
    shared = np.flatnonzero(query.var_names.isin(genes))
    at = genes.get_indexer(query.var_names[shared])
    absent = np.setdiff1d(np.arange(len(genes)), at)
    if len(absent):
        counts = f"{len(absent)} of the reference's {len(genes)} genes"
        message = f"The query lacks {counts}, such as {genes[absent[0]]!r}."
        if len(shared) < LEAST_SHARED * len(genes):
            raise InputError(
                f"{message} Check that both name their genes in the same way.",
                column=genes[absent[0]],
                parameter="query",
            )
        warnings.warn(f"{message} Each takes its median in the reference.", stacklevel=3)
    if not is_sparse(X) or space.schema.table is not None:
        matched = np.full((X.shape[0], len(genes)), np.nan, np.result_type(X.dtype, np.float32))
        matched[:, at] = dense(X[:, shared])
        return matched
    # An absent gene whose median is 0 needs no entry, which keeps the matrix sparse.
    marked = absent[space.fill[absent] != 0]
    gaps = sp.csr_array(np.full((X.shape[0], len(marked)), np.nan, np.float32))
    both = sp.hstack([sp.csr_array(X)[:, shared], gaps], format="csr")
    return sp.csr_array(
        (both.data, np.r_[at, marked][both.indices], both.indptr), (X.shape[0], len(genes))
    )


def query_drift(query: AnnData, model: Any, X: Any) -> Drift:
    """How the `query_matrix` X differs. A gene that the query lacks was not measured as lower."""
    found = drift(model, X)
    if model.fitted_.space.schema.anndata.use_rep is not None:
        return found
    return replace(found, changes=tuple(c for c in found.changes if c.column in query.var_names))


def _has_its_own_components(X: Any, space: InputSpace) -> bool:
    """Only the rows that components were found on are exactly centred and uncorrelated in them."""
    matrix = dense(space.read(X))[:, : min(10, space.schema.shown)].astype(np.float64)
    if len(matrix) < 20 or matrix.shape[1] < 2 or not (np.ptp(matrix, axis=0) > 0).all():
        return False
    matrix = np.c_[matrix, np.ones(len(matrix))]
    matrix /= np.linalg.norm(matrix, axis=0)
    cosines = np.abs(matrix.T @ matrix - np.eye(matrix.shape[1]))
    exact = cosines.max() < EXACTLY / np.sqrt(len(matrix))
    return bool(exact and space.locate(space.read(X[:256])).share.mean() < 0.5)


def _entry(container: Any, name: str, key: Any, parameter: str) -> Any:
    if key not in container:
        raise InputError(
            f"{name} has no {key!r}. It has: {', '.join(map(str, container)) or 'nothing'}.",
            parameter=parameter,
        )
    return container[key]
