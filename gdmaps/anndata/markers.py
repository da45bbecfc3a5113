"""Marker genes, as `scanpy.tl.rank_genes_groups` lays them out."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from gdmaps.compute.arrays import is_sparse
from gdmaps.compute.threads import parallel
from gdmaps.explain.differences import Differences, differences

MOST_INSIDE, MOST_OUTSIDE = 1000, 4000  # cells that are compared
MOST_GROUPS = 200


def against_the_rest(X: Any, inside: np.ndarray) -> Differences:
    """Between some cells and the others, or random samples of them."""
    rng = np.random.default_rng(0)
    own, rest = (rng.permutation(np.flatnonzero(side)) for side in (inside, ~inside))
    rows = np.sort(np.r_[own[:MOST_INSIDE], rest[:MOST_OUTSIDE]])
    matrix = (sp.csr_array(X[rows]) if is_sparse(X) else np.asarray(X[rows])).astype(np.float32)
    return differences(matrix, inside[rows])


def write_markers(
    adata: AnnData, stem: str, groupby: str, X: Any, genes: pd.Index, layer: str | None
) -> None:
    """Of the groups in a column of `obs`; also as the default, unless another tool made that."""
    groups, ours = adata.obs[groupby].cat, f"{stem}_markers"
    codes = groups.codes.to_numpy()
    if adata.uns.get("rank_genes_groups", {}).get("params", {}).get("key") == ours:
        del adata.uns["rank_genes_groups"]
    if not 1 < len(present := np.unique(codes[codes >= 0])) <= MOST_GROUPS:
        return
    X, tables = X.tocsr() if is_sparse(X) else X, []
    unit = np.log(adata.uns.get("log1p", {}).get("base") or np.e)
    for found in parallel(lambda code: against_the_rest(X, codes == code), present.tolist()):
        order, p = np.argsort(-found.z, kind="stable"), 2 * ndtr(-np.abs(found.z))
        with np.errstate(all="ignore"):  # scaled values have no fold change
            inside, outside = (np.expm1(unit * m) + 1e-9 for m in (found.inside, found.outside))
            folds = np.log2(inside / outside).astype(np.float32)
        table = genes.to_numpy(object), found.z.astype(np.float32), folds
        tables.append([each[order] for each in (*table, p, false_discovery_control(p))])
    names = [str(name) for name in groups.categories[present]]
    params = {"groupby": groupby, "reference": "rest", "method": "wilcoxon", "use_raw": False}
    params |= {"layer": layer, "corr_method": "benjamini-hochberg", "key": ours}
    result: dict[str, Any] = {"params": params}
    for at, key in enumerate(("names", "scores", "logfoldchanges", "pvals", "pvals_adj")):
        dtype = [(name, tables[0][at].dtype) for name in names]
        result[key] = np.rec.fromarrays([table[at] for table in tables], dtype)
    adata.uns[ours] = result
    adata.uns.setdefault("rank_genes_groups", result)
