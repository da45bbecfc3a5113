"""`embed`: a fit to an AnnData, and all that it writes there."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from gdmaps.anndata.markers import write_markers
from gdmaps.anndata.selecting import Selection, batch_of, make_writable
from gdmaps.anndata.writing import forget, write_graph, write_predictions
from gdmaps.errors import InputError, Parameter, listed
from gdmaps.estimators.diffusion_map import GradientDiffusionMap
from gdmaps.estimators.layout import GradientLayout
from gdmaps.explain.opening import background, opened
from gdmaps.explain.predictions import doubt, predictions
from gdmaps.explain.segmenting import Segmentation
from gdmaps.inputs.annotated import entry
from gdmaps.inputs.metric_names import PRECOMPUTED
from gdmaps.model.fitted import FittedModel

LAYOUT_ONLY = ("n_components", "init", "tightness")


def embed(
    adata: AnnData,
    target: str | None,
    *,
    batch: str | Sequence[str] | None = None,
    groups: str | None = None,
    layer: str | None = None,
    use_rep: str | None = None,
    mask_var: Any = "auto",
    n_comps: int | str = "auto",
    key_added: str = "gdmap",
    random_state: Any = 0,
    **parameters: Any,
) -> GradientLayout:
    """Embed the cells in the light of a column of `obs`, in place, and return the model.

    Parameters
    ----------
    adata : AnnData
        Normalised expression. A view becomes a copy in memory, as it does under scanpy's tools.
    target : str or None
        A column of `obs`. Cells with a missing target are embedded without a label.
    batch : str or list of str, optional
        Columns of `obs` whose differences are not to shape the picture.
    groups : str, optional
        A column of `obs`, such as the donor, so that skill is judged on ones that were left out.
    layer, use_rep : str, optional
        A key of `layers`, or of `obsm`, to use in place of `X`.
    mask_var : str, boolean array or None, default="auto"
        The genes to use, or the column of `var` that marks them. "auto" takes
        `var["highly_variable"]` if there is one, and None takes all.
    n_comps : int or "auto"
        The number of diffusion coordinates.
    key_added : str, default="gdmap"
        The stem of the keys that are written, which [Single cells](single-cells.md) lists.
    random_state : int, RandomState, Generator or None, default=0
    **parameters
        Those of `GradientLayout`, and `diffusion_time`.

    Returns
    -------
    GradientLayout
        Fitted, for `map_query`, `gdmaps.explain` and `gdmaps.plot`.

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
    y, owners = (
        None if key is None else entry(adata.obs, "obs", key, name)
        for name, key in (("target", target), ("groups", groups))
    )
    batches, selection = batch_of(adata, batch), Selection.of(adata, layer, use_rep, mask_var)
    X, marked = selection.matrix(adata), selection
    if selection.genes is None and adata.X is not None and adata.n_vars:
        marked = Selection.of(adata, None, None, "auto")
    for_layout = {name: parameters.pop(name) for name in LAYOUT_ONLY if name in parameters}
    parameters["scale"] = selection.scale(parameters.get("scale", "auto"), X)
    diffusion = GradientDiffusionMap(n_comps, random_state=random_state, **parameters)
    diffusion.fit(X, y, groups=owners, batch=batches)
    model = GradientLayout.from_map(diffusion, **for_layout)
    selection.remember(model, adata, target)
    _tell_of_numbered_classes(model, y)

    make_writable(adata)
    read = [column.copy() for column in (y, owners, *(batches or ())) if column is not None]
    forget(adata, key_added)
    adata.obsm[f"X_{key_added}"] = model.embedding_.copy()
    adata.obsm[f"X_{key_added}_diffusion"] = diffusion.embedding_
    given = {"target": target, "batch": batch, "groups": groups, "layer": layer, "use_rep": use_rep}
    params = {"method": "gdmaps", "n_neighbors": model.n_neighbors}
    params |= {k: list(v) if isinstance(v, tuple) else v for k, v in given.items() if v is not None}
    with opened(model) as fitted:
        write_graph(adata, key_added, fitted, params)
        adata.uns[key_added] |= {"eigenvalues": diffusion.eigenvalues_, **_how_it_went(fitted)}
        groupby = _write_cells(adata, key_added, model, fitted)
        _write_importances(adata, f"{key_added}_importance", model, selection)
        if marked.genes is not None:
            X = X if marked is selection else marked.matrix(adata)
            write_markers(adata, key_added, groupby, X, adata.var_names[marked.genes], layer)
    for column in read:  # even if one is named as a result is
        adata.obs[column.name] = column
    if (colours := _of_categories(model, y)) is not None:
        adata.uns.setdefault(f"{target}_colors", colours)
    return model


def _tell_of_numbered_classes(model: Any, y: Any) -> None:
    if model.target_type != "auto" or model.target_type_ != "classification":
        return
    if y.dtype != "category" and y.dtype.kind in "iuf" and len(model.classes_) > 2:
        warnings.warn(
            f"The numbers in {y.name!r} ({listed(model.classes_.tolist(), 6)}) were read as "
            "classes, in no order. If they are amounts, such as hours, pass "
            "target_type='regression'.",
            stacklevel=3,
        )


def _how_it_went(fitted: FittedModel[Any]) -> dict[str, Any]:
    target, batches = fitted.record.target, fitted.record.batches
    said: dict[str, Any] = {"skill": fitted.skill}
    if target is not None:
        said |= {"target_type": target.kind, "predictable": fitted.predictable}
    if target is not None and target.classes is not None:
        said["classes"] = target.classes.astype(str).astype(object)
    return said if batches is None else said | {"batches_nested": batches.nested}


def _write_cells(adata: AnnData, stem: str, model: Any, fitted: FittedModel[Any]) -> str:
    """Each cell's verdicts and segment; and the key of the groups that get markers."""
    found = Segmentation.of(fitted, background(fitted, None), explained=False).of_rows()
    target, codes = fitted.record.target, None
    columns = predictions(model, each_class=True) | {"segment": found.names.array}
    if target is not None:
        columns["doubt"] = doubt(model)
    if target is not None and target.classes is not None:
        codes = np.where(target.labelled, target.y, columns["predicted"].codes)
    write_predictions(adata, stem, fitted, columns, codes)
    table = found.table.astype({"class": str} if "class" in found.table else {})
    adata.uns[f"{stem}_segments"] = table.set_axis(table.index.astype(str))
    return f"{stem}_segment" if codes is None else f"{stem}_label"


def _write_importances(adata: AnnData, key: str, model: Any, selection: Selection) -> None:
    genes: Any = adata.var
    if selection.genes is not None and model.target_type_ is not None:
        genes[key] = np.bincount(selection.genes, model.feature_importances_, adata.n_vars)
    elif key in genes:
        del genes[key]  # an earlier run's, which no longer holds


def _of_categories(model: Any, y: pd.Series | None) -> np.ndarray | None:
    """The classes' colours in the order of the target's categories, if those are the classes."""
    if y is None or y.dtype != "category" or model.target_type_ != "classification":
        return None
    at = pd.Index(model.classes_).get_indexer(y.cat.categories)
    colours = np.array(model.fitted_.space.schema.anndata.colours, dtype=object)
    return colours[at] if (at >= 0).all() else None
