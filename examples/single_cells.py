"""Blood cells (Zheng et al. 2017, 10x Genomics) from batches to an atlas, then a labelled query.

The cells were run in channels that hardly differ. To give the correction work to do, each batch
here captures each gene at a rate of its own, as different chemistries would.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc

from gdmaps.anndata import embed, map_query

cells, rng = sc.datasets.pbmc68k_reduced().raw.to_adata(), np.random.default_rng(0)
run = cells.obs_names.str[-1].astype(int) % 3
cells.obs["run"] = np.array(["first", "second", "query"])[run]
cells.X = np.log1p(np.expm1(cells.X.toarray()) * rng.lognormal(0, 0.8, (3, cells.n_vars))[run])

# The reference lacks B cells, which the query should then call unknown.
is_b = cells.obs.bulk_labels == "CD19+ B"
atlas, query = cells[(run < 2) & ~is_b].copy(), cells[run == 2].copy()
embed(atlas, "bulk_labels", key_added="uncorrected")
model = embed(atlas, "bulk_labels", batch="run")
map_query(query, model, batch="run")

known, unknown = ~is_b[query.obs_names], query.obs.gdmap_label == "unknown"
right = query.obs.gdmap_predicted.astype(str) == query.obs.bulk_labels.astype(str)
print(f"{right[known].mean():.0%} of {known.sum()} query cells of known types get their own label")
print(
    f"Unknown: {unknown[~known].mean():.0%} of B cells, {unknown[known].mean():.0%} of the others"
)
print("Leading genes:", *atlas.var.gdmap_importance.nlargest(5).index)

figure, axes = plt.subplots(2, 2, figsize=(15, 9), layout="constrained")
panels = [
    (atlas, "uncorrected", "run", "The atlas without batch="),
    (atlas, "gdmap", "run", "The atlas with it"),
    (atlas, "gdmap", "gdmap_label", "Its cell types"),
    (query, "gdmap", "gdmap_label", "The query, labelled"),
]
for ax, (part, basis, colour, title) in zip(axes.flat, panels, strict=True):
    sc.pl.embedding(part, basis, color=colour, title=title, size=60, ax=ax, show=False)
Path("out").mkdir(exist_ok=True)
figure.savefig("out/single_cells.png")
