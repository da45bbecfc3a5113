"""What `embed` and `map_query` write, and what scanpy and the explanations make of it."""

import anndata
import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
import sklearn
from scipy.stats import spearmanr
from scores import assert_same, mixing

import gdmaps
from gdmaps import GradientDiffusionMap, GradientLayout, InputError, explain, plot
from gdmaps.anndata import embed, map_query
from gdmaps.cli import main

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore:Trying to modify", "ignore:Setting element"
)
KINDS = np.array(["T/NK", "B", "Mono", "DC"])


def tissue(seed, batches, kinds=3, n=450):
    """Counts of 120 genes. Kind k is high in genes 10 k to 10 k + 9, and each batch has a bias."""
    rng, batch = np.random.default_rng(seed), np.resize(batches, n)
    y, bias = rng.integers(kinds, size=n), np.random.default_rng(9).normal(0, 0.5, (9, 120))
    rates = np.exp(2 * (np.arange(120) // 10 == y[:, None]) + bias[batch]) / 2
    obs = {"kind": pd.Categorical(KINDS[y], KINDS[:kinds]), "run": batch.astype(str)}
    cells = anndata.AnnData(sp.csr_matrix(np.log1p(rng.poisson(rates)), dtype=np.float32), obs)
    cells.obs_names, cells.var_names = [f"c{i}" for i in range(n)], [f"g{j}" for j in range(120)]
    return cells


@pytest.fixture(scope="module")
def atlas():
    plt.switch_backend("agg")
    cells = tissue(0, [0, 1])
    cells.obs["truth"], cells.var["highly_variable"] = cells.obs.kind, np.arange(120) < 100
    cells.obs.loc[cells.obs_names[::5], "kind"] = np.nan
    cells.uns["kind_colors"] = ["#111111", "#222222", "#333333"]
    yield cells, embed(cells, "kind", batch="run")
    plt.close("all")


def test_each_cell_gets_its_left_out_verdicts(atlas, tmp_path):
    cells, model = atlas
    obs, classes = cells.obs, list(cells.uns["gdmap"]["classes"])
    assert mixing(cells.obsm["X_gdmap"], obs.truth, obs.run)[1] > 0.9
    assert_same(cells.obsm["gdmap_probabilities"], model.predict_proba(cells), 1e-6)
    assert list(obs.gdmap_predicted) == list(model.predict(cells)) and classes == sorted(KINDS[:3])
    assert (obs.gdmap_label.astype(str) == obs.truth.astype(str)).mean() > 0.99
    assert obs.gdmap_doubt.isna().equals(obs.kind.isna())
    assert list(obs.gdmap_segment) == list(explain.segments(model, cells).names)
    assert cells.uns["gdmap"]["target_type"] == "classification"
    cells.write_h5ad(tmp_path / "atlas.h5ad")
    assert anndata.read_h5ad(tmp_path / "atlas.h5ad").uns["gdmap_segments"].rows.sum() == 450


def test_highly_variable_genes_are_used_unless_a_mask_says_otherwise(atlas, tmp_path, capsys):
    cells, model = atlas[0].copy(), atlas[1]
    assert model.n_features_in_ == 100 and not cells.var.gdmap_importance[100:].any()
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    for option, count in (("", 100), ("--mask-var None", 120)):
        line = f"embed {path} --target kind --batch run {option} --out {tmp_path}/out.csv"
        assert main(line.split()) == 0 and f"{count} feature columns" in capsys.readouterr().out
    cells.var["few"] = np.arange(120) >= 90
    for mask, count in ((None, 120), ("few", 30), (np.arange(120) < 7, 7)):
        assert embed(cells, None, mask_var=mask).n_features_in_ == count
    assert "gdmap_predicted" not in cells.obs and "gdmap_importance" not in cells.var
    with pytest.raises(InputError, match="True or False for each of the 120"):
        embed(cells, "kind", mask_var=[1, 2])


def test_markers_are_scanpys_own(atlas):
    cells = atlas[0][:, :100].copy()
    sc.tl.rank_genes_groups(cells, "gdmap_label", method="wilcoxon", key_added="theirs")
    ours, theirs = (
        sc.get.rank_genes_groups_df(cells, "B", key=key).set_index("names").sort_index()
        for key in ("gdmap_markers", "theirs")
    )
    assert_same(ours.to_numpy(float), theirs[ours.columns].to_numpy(float), 1e-4)
    drawn = sc.pl.rank_genes_groups_dotplot(cells, n_genes=2, return_fig=True)
    assert sorted(int(gene[1:]) // 10 for gene in drawn.var_names) == [0, 0, 1, 1, 2, 2]


def test_the_graph_serves_paga_leiden_and_dpt(atlas):
    cells, model = atlas[0].copy(), atlas[1]
    distances, kernel = cells.obsp["gdmap_distances"], model.fitted_.view.kernel
    points, (rows, columns) = kernel.points[kernel.graph.vertices], distances.nonzero()
    assert (distances.indices == cells.obsp["gdmap_connectivities"].indices).all()
    assert_same(distances.data, np.linalg.norm(points[rows] - points[columns], axis=1), 1e-5)
    sc.tl.leiden(cells, resolution=0.3, flavor="igraph", n_iterations=2)
    assert cells.obs.groupby("leiden").truth.nunique().max() <= 2
    for key in (None, "gdmap"):
        sc.tl.paga(cells, "truth", neighbors_key=key)
        assert cells.uns["paga"]["connectivities"].max() < 0.2
    cells.uns["iroot"] = 0
    sc.tl.diffmap(cells)
    sc.tl.dpt(cells)
    same = cells.obs.truth == cells.obs.truth.iloc[0]
    assert cells.obs.dpt_pseudotime[same].median() < cells.obs.dpt_pseudotime[~same].min()


def test_a_query_gets_labels_new_groups_coordinates_and_colours(atlas, tmp_path, capsys):
    gdmaps.save(atlas[1], tmp_path / "model")
    model, query = gdmaps.load(tmp_path / "model"), tissue(1, [2], 4)
    map_query(query, model, batch="run")
    obs, novel = query.obs, query.obs.kind == "DC"
    assert (obs.gdmap_label == "unknown").equals(obs.gdmap_outside > 1)
    assert (obs.gdmap_label[novel] == "unknown").mean() > 0.8
    assert (obs.gdmap_label.astype(str) == obs.kind.astype(str))[~novel].mean() > 0.9
    assert ((obs.gdmap_new_group == "new 1") == novel).mean() > 0.97
    markers = query.uns["gdmap_new_groups"].markers.item().split(", ")
    assert {int(gene[1:]) // 10 for gene in markers} == {3}
    assert f"high in {markers[0]}" in capsys.readouterr().out
    colours = dict(
        zip(obs.gdmap_label.cat.categories, query.uns["gdmap_label_colors"], strict=True)
    )
    assert [colours[kind] for kind in KINDS[:3]] == ["#111111", "#222222", "#333333"]
    query.write_h5ad(tmp_path / "query.h5ad")
    map_query(own := atlas[0][:50].copy(), model)
    assert_same(own.obsm["X_gdmap_diffusion"], atlas[0].obsm["X_gdmap_diffusion"][:50])
    map_query(usual := tissue(2, [3]), model, batch="run")
    assert usual.obs.gdmap_new_group.isna().all() and not len(usual.uns["gdmap_new_groups"])
    usual.write_h5ad(tmp_path / "usual.h5ad")


def test_explanations_and_plots_take_an_anndata(atlas):
    cells, model = atlas
    backwards, X = cells[:, ::-1], cells.X[:, :100]
    for ask in (
        lambda rows: explain.importances(model, rows).values,
        lambda rows: explain.class_importances(model, rows).values,
        lambda rows: explain.local_importances(model, rows[:9]).values,
        lambda rows: explain.sensitivities(model, rows[:9]).values,
        lambda rows: explain.column_directions(model, rows).values,
        lambda rows: explain.contributions(model, rows[:9], "B").values,
        lambda rows: explain.effects(model, rows, "g12").to_numpy(float),
        lambda rows: explain.contrast(model, rows, "B").effect.to_numpy(),
        lambda rows: explain.quality(model, rows, permutations=1).p_value,
        lambda rows: explain.drift(model, rows).outside,
    ):
        assert_same(ask(backwards), ask(X), 1e-5)
    assert list(explain.reasons(model, cells[:3]).index) == ["c0", "c1", "c2"]
    assert '"c449"' in explain.report(model, cells, new=cells[:9]).html
    assert plot.overview(model, cells).axes[1].get_yticklabels()[0].get_text().startswith("g")
    assert plot.embedding(model, "run", X=cells).get_legend().get_title().get_text() == "run"
    assert plot.embedding(model, "g119", X=cells).has_data()
    assert "of 450 new rows" in plot.new_rows(model, tissue(1, [2]), batch="2").get_xlabel()
    new = tissue(1, [0, 2], n=99)
    assert_same(model.transform(new, batch="run"), model.transform(new, batch=new.obs.run))
    with pytest.raises(InputError, match=r"gdmaps\.anndata\.embed"):
        GradientLayout().fit(cells)


@pytest.mark.parametrize("form", ["backed view", "dense backed view", "obsm", "dask", "pandas"])
def test_every_form_of_the_matrix_gives_the_same(form, tmp_path):
    cells, options = tissue(0, [0], n=120), {"scale": False}
    wanted = embed(cells.copy(), "kind", **options).embedding_
    if "backed" in form:
        whole = anndata.concat([cells, tissue(1, [1], n=9)], index_unique="-")
        whole.X = whole.X.toarray() if "dense" in form else whole.X
        whole.write_h5ad(tmp_path / "cells.h5ad")
        cells = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")[:120]
    if form == "obsm":
        cells.obsm["counts"], options["use_rep"] = cells.X, "counts"
    if form == "dask":
        cells.X = da.from_array(cells.X, chunks=(50, -1), asarray=False)
    with sklearn.config_context(transform_output="pandas" if form == "pandas" else "default"):
        map_query(cells, embed(cells, "kind", **options), key_added="again")
    assert isinstance(cells.obsm["X_again"], np.ndarray)
    assert_same(cells.obsm["X_again"], cells.obsm["X_gdmap"])
    assert "dense" in form or np.allclose(cells.obsm["X_gdmap"], wanted)


def test_the_callers_own_columns_outlast_results_of_like_names():
    cells = tissue(0, [0], n=90)
    cells.obs = cells.obs.assign(cell_label=cells.obs.kind.cat.codes / 3, cell_outside="mine")
    before = cells.obs.copy()
    embed(cells, "cell_label", key_added="cell", target_type="regression")
    pd.testing.assert_frame_equal(cells.obs[before.columns], before)
    guesses = cells.obs.cell_predicted.copy()
    embed(cells, "cell_predicted", key_added="cell")
    assert cells.obs.cell_predicted.equals(guesses)


def test_one_wild_value_does_not_move_a_sparse_batch(atlas):
    query, wild = tissue(1, [4], n=150), tissue(1, [4], n=150)
    wild.X.data[wild.X.indptr[7] + 20] = 1e12
    for cells in (query, wild):
        map_query(cells, atlas[1], batch="run")
    assert (wild.obs.gdmap_label.to_numpy() == query.obs.gdmap_label.to_numpy()).mean() > 0.93


def test_a_frame_in_obsm_is_matched_by_name():
    cells, query = tissue(0, [0], n=200), tissue(1, [0], n=99)
    cells.obsm["proteins"] = cells.to_df().iloc[:, :30]
    query.obsm["proteins"] = query.to_df().iloc[:, 40::-1]
    map_query(query, model := embed(cells, "kind", use_rep="proteins"))
    assert (query.obs.gdmap_predicted.astype(str) == query.obs.kind.astype(str)).mean() > 0.95
    del query.obsm["proteins"]["g3"]
    with pytest.raises(InputError, match="has no column 'g3'"):
        map_query(query, model)


@pytest.mark.parametrize("sparse", [True, False])
def test_confidence_falls_with_the_genes_that_a_query_lacks(sparse):
    cells, query = tissue(0, [0]), tissue(1, [0])
    if not sparse:
        cells.X, query.X = cells.X.toarray(), query.X.toarray()
    model, query = (
        embed(cells, "kind"),
        query[:, (np.arange(120) >= 19) & (np.arange(120) < 85)].copy(),
    )
    with pytest.warns(UserWarning, match="lacks 54"):
        map_query(query, model)
    right = (query.obs.gdmap_predicted.astype(str) == query.obs.kind.astype(str)).mean()
    assert query.obs.gdmap_confidence.mean() < min(0.85, right + 0.1)


def test_hours_that_are_read_as_classes_are_told_of():
    cells = tissue(0, [0], 4, 200)
    cells.obs["hours"] = 24 * cells.obs.kind.cat.codes.astype(int)
    with pytest.warns(UserWarning, match="'hours' .*'72'.* were read as classes"):
        embed(cells, "hours")
    assert cells.uns["gdmap"]["target_type"] == "classification"
    assert list(cells.uns["gdmap_markers"]["names"].dtype.names) == ["0", "24", "48", "72"]
    embed(cells, "hours", target_type="regression")
    assert cells.uns["gdmap"]["target_type"] == "regression" and "classes" not in cells.uns["gdmap"]


@pytest.mark.parametrize("estimator", [GradientDiffusionMap, GradientLayout])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_first_coordinate_grows_with_time_and_a_real_fork_shows(estimator, sign):
    rng = np.random.default_rng(0)
    time, arm = rng.random(400), rng.choice([-1, 1], 400)
    X = np.c_[8 * time, 8 * arm * (time - 0.5).clip(0), np.zeros((400, 8))]
    model = estimator(2, scale=False, random_state=0)
    Z = model.fit_transform(X := X + 0.3 * rng.normal(size=X.shape), sign * time)
    assert spearmanr(Z[:, 0], sign * time)[0] > 0.9
    assert spearmanr(model.transform(X + 0.1)[:, 0], sign * time)[0] > 0.9
    assert abs(np.corrcoef(Z[time > 0.7, 1], arm[time > 0.7])[0, 1]) > 0.9


def test_two_early_stages_are_not_drawn_as_a_fork(monkeypatch):
    rng, stage = np.random.default_rng(0), np.arange(600) % 6
    hours = np.array([0.0, 6, 24, 36, 60, 110])[stage]
    X = rng.normal(size=(600, 40)) + 7 * np.eye(40)[stage.clip(0, 4)]

    def gap():
        Z = GradientDiffusionMap(2, target_type="regression", random_state=0).fit_transform(
            X, hours
        )
        first, second = Z[stage == 0, 1], Z[stage == 1, 1]
        return abs(first.mean() - second.mean()) / np.hypot(first.std(), second.std())

    assert gap() < 1
    monkeypatch.setattr("gdmaps.embedding.selection.RESTATED", 2)
    assert gap() > 1.5
