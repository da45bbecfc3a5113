"""Results under the keys, and in the forms, that scanpy reads."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from gdmaps.compute.threads import slices
from gdmaps.explain.colours import UNLABELLED
from gdmaps.explain.predictions import PROBABILITY
from gdmaps.graph.weights import edge_squares
from gdmaps.model.fitted import FittedModel

UNKNOWN = "unknown"
_OF_CELLS = "predicted confidence label doubt segment outside new_group"
_UNSTRUCTURED = "markers segments new_groups label_colors predicted_colors segment_colors"


def forget(adata: AnnData, stem: str) -> None:
    """Remove an earlier run's results, which would not hold beside the new ones."""
    if f"X_{stem}" not in adata.obsm:
        return
    parts: list[tuple[Any, str]] = [(adata.obs, _OF_CELLS), (adata.uns, _UNSTRUCTURED)]
    for part, names in [*parts, (adata.obsm, "probabilities")]:
        for key in {f"{stem}_{name}" for name in names.split()} & set(part):
            del part[key]


def write_predictions(
    adata: AnnData, stem: str, fitted: FittedModel[Any], columns: dict[str, Any], codes: Any
) -> None:
    """The `predictions`; for classes also the label of each code, where -1 is unknown."""
    shares = [columns.pop(name) for name in list(columns) if name.startswith(PROBABILITY)]
    for name, values in columns.items():
        adata.obs[f"{stem}_{name}"] = values
    if shares:
        adata.obsm[f"{stem}_probabilities"] = np.stack(shares, axis=1)
    if codes is None:
        return
    names = [str(name) for name in columns["predicted"].categories]
    source = fitted.space.schema.anndata
    colours = list(source.colours if source else ())
    if colours:
        adata.uns[f"{stem}_predicted_colors"] = np.array(colours, dtype=object)
    if (codes < 0).any() and UNKNOWN not in names:
        names, colours = [*names, UNKNOWN], colours and [*colours, UNLABELLED]
    codes = np.where(codes < 0, names.index(UNKNOWN) if UNKNOWN in names else -1, codes)
    adata.obs[f"{stem}_label"] = pd.Categorical.from_codes(codes, pd.Index(names))
    if colours:
        adata.uns[f"{stem}_label_colors"] = np.array(colours, dtype=object)


def write_graph(
    adata: AnnData, stem: str, fitted: FittedModel[Any], params: dict[str, Any]
) -> None:
    """Under the stem; and as the default graph, unless another tool has made that."""
    kernel, default = fitted.view.kernel, adata.uns.get("neighbors") or {}
    weights = sp.csr_matrix(kernel.graph.between_input_rows())
    distances = _lengths(weights, kernel.points, kernel.graph.vertices)
    prefixes = {stem: f"{stem}_"}
    if "connectivities" not in adata.obsp or default.get("params", {}).get("method") == "gdmaps":
        prefixes["neighbors"] = ""
    for key, prefix in prefixes.items():
        graphs = {"connectivities": weights, "distances": distances}
        for name, graph in graphs.items():
            adata.obsp[prefix + name] = graph
        adata.uns[key] = {f"{name}_key": prefix + name for name in graphs} | {
            "params": dict(params)
        }


def _lengths(weights: Any, points: np.ndarray, vertices: np.ndarray) -> sp.csr_matrix:
    """Of every edge, those that join pieces too: without any, PAGA fails. None is quite 0."""
    heads, tails = vertices[weights.tocoo().row], vertices[weights.indices, None].astype(np.int32)
    parts = slices(len(heads), 2**16)
    squares = np.concatenate([edge_squares(points[heads[at]], points, tails[at]) for at in parts])
    lengths = np.sqrt(squares[:, 0]).clip(1e-12)
    return sp.csr_matrix((lengths, weights.indices, weights.indptr), weights.shape, copy=True)
