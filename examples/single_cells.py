"""Label blood cells (Zheng et al. 2017, 10x Genomics) from a reference, with genes missing."""

from pathlib import Path

import numpy as np
import scanpy as sc

import gdmaps.anndata

cells, rng = sc.datasets.pbmc68k_reduced(), np.random.default_rng(0)
is_reference = rng.random(cells.n_obs) < 0.7
reference = cells[is_reference].copy()
query = cells[~is_reference, rng.random(cells.n_vars) < 0.8].copy()

model = gdmaps.anndata.embed(reference, "bulk_labels")
gdmaps.anndata.map_query(query, model)

right = query.obs.gdmap_predicted.astype(str) == query.obs.bulk_labels.astype(str)
print(f"{right.mean():.0%} of {query.n_obs} query cells get their own label")
print(f"{right[query.obs.gdmap_confidence > 0.8].mean():.0%} of those with confidence over 0.8")
print("Leading genes:", *reference.var.gdmap_importance.nlargest(5).index)

Path("out").mkdir(exist_ok=True)
ax = sc.pl.embedding(reference, "gdmap", color="bulk_labels", show=False)
ax.scatter(*query.obsm["X_gdmap"].T, s=6, c="black")
ax.figure.savefig("out/single_cells.png", bbox_inches="tight")
