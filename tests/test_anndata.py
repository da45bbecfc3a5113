import warnings

import anndata
import numpy as np
import pytest
import scanpy as sc
import scipy.sparse as sp
from samples import counts
from scores import assert_same
from sklearn.decomposition import PCA

import gdmaps
from gdmaps.anndata import embed, map_query
from gdmaps.cli import main

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore:Trying to modify", "ignore:Setting element"
)


@pytest.fixture(params=["dense", "sparse"])
def cells(request):
    whole = sc.datasets.pbmc68k_reduced()
    X = whole.X if request.param == "dense" else sp.csr_matrix(whole.raw.X)
    return anndata.AnnData(
        X, whole.obs[["bulk_labels", "phase"]], whole.var[[]], obsm={"X_pca": whole.obsm["X_pca"]}
    )


def test_scanpy_works_on_the_result(cells, tmp_path):
    view = cells[:400]
    embed(view, "phase")
    model = embed(view, "bulk_labels", n_comps=6, tightness=2)
    assert "X_gdmap" not in cells.obsm and view.obsm["X_gdmap_diffusion"].shape == (400, 6)
    assert_same(view.obsm["X_gdmap"], model.transform(view.X))
    assert_same(view.obsm["X_pca"], cells.obsm["X_pca"][:400], 0)
    assert view.var["gdmap_importance"].sum() == pytest.approx(1)
    for key, added in ((None, "default"), ("gdmap", "named")):
        sc.tl.leiden(view, neighbors_key=key, key_added=added, flavor="igraph", n_iterations=2)
    assert view.obs["default"].equals(view.obs["named"]) and view.obs["named"].nunique() > 3
    assert sc.pl.embedding(view, "gdmap", color="bulk_labels", show=False).collections
    view.write_h5ad(tmp_path / "cells.h5ad")
    assert anndata.read_h5ad(tmp_path / "cells.h5ad").uns["gdmap"]["skill"] == model.skill_ > 0.5


def test_a_query_is_matched_by_gene_name(cells, tmp_path):
    gdmaps.save(embed(cells[:500].copy(), "bulk_labels"), tmp_path / "model")
    model, order = gdmaps.load(tmp_path / "model"), np.random.default_rng(0).permutation(765)
    whole, shuffled, lacking = (
        cells[500:, genes].copy() for genes in (slice(None), order, order[:612])
    )
    map_query(whole, model)
    map_query(shuffled, model)
    with pytest.warns(UserWarning, match="lacks 153 of the reference's 765"):
        map_query(lacking, model)
    assert_same(shuffled.obsm["X_gdmap"], whole.obsm["X_gdmap"])
    for query in (whole, lacking):
        right = query.obs["gdmap_predicted"].astype(str) == query.obs["bulk_labels"].astype(str)
        assert right.mean() > 0.75 and (query.obs["gdmap_outside"] > 1).mean() < 0.15
        assert (
            query.obs["gdmap_confidence"][right].mean()
            > query.obs["gdmap_confidence"][~right].mean()
        )
    with pytest.raises(ValueError, match="lacks 665"):
        map_query(cells[:9, :100].copy(), model)


def test_a_representation_groups_and_an_existing_graph(cells):
    cells.obsp["connectivities"] = mine = sp.eye(700, format="csr")
    model = embed(cells, "bulk_labels", groups="phase", use_rep="X_pca", key_added="k")
    assert (cells.obsp["connectivities"] != mine).nnz == 0 and "k_importance" not in cells.var
    assert set(gdmaps.explain.quality(model).by_group) == {"G1", "G2M", "S"}
    map_query(query := cells[:20].copy(), model)
    assert_same(query.obsm["X_gdmap"], cells.obsm["X_k"][:20])
    with pytest.raises(ValueError, match=r"obs has no 'label'. It has: bulk_labels"):
        embed(cells, "label")


def test_the_columns_of_a_representation_share_a_unit(case, tmp_path, capsys):
    cells = anndata.AnnData(obs={"kind": np.array(["a", "b"])[case.y]})
    cells.obsm["X_pca"] = case.X * [30, 10, 3, 1, 0.1]
    assert not embed(cells, "kind", use_rep="X_pca").scaled_
    assert embed(cells, "kind", use_rep="X_pca", scale=True).scaled_
    cells.write_h5ad(tmp_path / "cells.h5ad")
    line = f"embed {tmp_path}/cells.h5ad --target kind --use-rep X_pca --out {tmp_path}/out.csv"
    assert main(line.split()) == 0 and "kept their own units" in capsys.readouterr().out


def test_a_query_with_components_of_its_own_is_warned_of(cells):
    reference, query = cells[:400].copy(), cells[400:].copy()
    components = PCA(20, random_state=0)
    reference.obsm["X_pca"] = components.fit_transform(reference.X)
    model = embed(reference, "bulk_labels", use_rep="X_pca")
    query.obsm["X_pca"] = components.transform(query.X)
    with warnings.catch_warnings(action="error", category=UserWarning):
        map_query(query, model)
        map_query(reference, model)
    query.obsm["X_pca"] = components.fit_transform(query.X)
    with pytest.warns(UserWarning, match="need one basis"):
        map_query(query, model)


def test_a_query_that_differs_is_told_of(case, capsys):
    cells = anndata.AnnData(case.X, {"kind": np.array(["a", "b"])[case.y]})
    model = embed(cells[:200].copy(), "kind")
    map_query(query := cells[200:].copy(), model)
    assert capsys.readouterr().out == ""
    query.X = query.X + 3 * np.eye(5)[3]
    map_query(query, model)
    assert "'3' is higher" in capsys.readouterr().out


@pytest.mark.parametrize(("metric", "genes"), [("euclidean", 30), ("hamming", 30), ("dice", 300)])
def test_genes_keep_their_names_and_a_lacking_one_is_not_called_lower(
    metric, genes, tmp_path, capsys
):
    X, y = counts(400, genes, 0.2)[0], np.arange(400) % 2
    X[:, 1], X[:, 2] = 2 * y, 1
    cells = anndata.AnnData(sp.csr_matrix(X % 5), {"kind": y.astype(str)})
    cells.var_names = [f"gene{j}" for j in range(genes)]
    model = embed(cells[:300].copy(), "kind", metric=metric)
    assert "gene1" in gdmaps.explain.importances(model).top(3)
    with pytest.warns(UserWarning, match="lacks 1 of"):
        map_query(query := cells[300:, :0:-1].copy(), model)
    assert "gene0" not in capsys.readouterr().out
    assert np.mean(query.obs.gdmap_predicted.astype(str) == query.obs.kind) > 0.9
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    line = f"embed {path} --target kind --metric {metric} --out {tmp_path / 'out.csv'}"
    assert main(line.split()) == 0
