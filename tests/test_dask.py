import os
import pickle
import signal
from contextlib import nullcontext

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from samples import counts
from scores import assert_same, shown
from sklearn.neighbors import KNeighborsClassifier

import gdmaps
import gdmaps.dask


@pytest.fixture(autouse=True)
def small_regions(monkeypatch):
    monkeypatch.setattr("gdmaps.dask.regions.REGION_ROWS", 1500)


@pytest.fixture
def board():
    """A chequerboard too fine for the landmarks alone, sorted by class, with a rare third."""
    X = np.random.default_rng(0).random((7000, 2)).astype("f4")
    y = np.floor(8 * X).sum(axis=1).astype(int) % 2
    y[:6000:1000] = 2
    order = np.argsort(y[:6000])
    return X[order], y[order], X[6000:], y[6000:]


def lazy(*arrays):
    return [da.from_array(array, chunks=(1000, *[1] * (array.ndim - 1))) for array in arrays]


@pytest.mark.parametrize("kind", [gdmaps.dask.GradientLayout, gdmaps.dask.GradientDiffusionMap])
def test_the_field_uses_every_row(board, kind):
    X, y, Q, truth = board
    model = kind(random_state=0).fit(*lazy(X, y), landmarks=800)
    assert isinstance(model.embedding_, da.Array) and list(model.classes_) == [0, 1, 2]
    assert len(model.landmark_model_.embedding_) < 1000
    Z, placed = model.embedding_.compute(), model.transform(*lazy(Q)).compute()
    assert np.mean(model.predict(*lazy(Q)).compute() == truth) > 0.93
    assert KNeighborsClassifier(10).fit(Z, y).score(placed, truth) > 0.92
    assert_same(pickle.loads(pickle.dumps(model)).transform(Q), placed)
    assert_same(model.transform(X[::50]), Z[::50])


def test_fitted_rows_keep_their_honesty(board):
    X, noise = board[0], np.random.default_rng(1).random(6000)
    y = noise < 0.3 + 0.4 * X[:, 0]
    model = gdmaps.dask.GradientLayout(random_state=0).fit(*lazy(X, y), landmarks=1000)
    assert shown(model.embedding_.compute(), y) < 0.62
    assert np.mean(model.predict(*lazy(X)).compute() == y) < 0.62  # the best possible is 0.60


def skill_by_group(X, y, groups):
    model = gdmaps.dask.GradientOuterProduct(random_state=0)
    return model.fit(*lazy(X, y), groups=groups, landmarks=1000).skill_


def test_groups_are_left_out_together_and_a_shared_signal_survives():
    r, donor = np.random.default_rng(2), np.arange(6000) % 40
    X = r.normal(size=(6000, 8))
    X[:, 1:] += 3 * r.normal(size=(40, 7))[donor]  # which sets each donor's rows apart
    assert skill_by_group(X, X[:, 0] > 0, *lazy(donor)) > 0.85
    assert skill_by_group(X, donor % 2, *lazy(donor)) < 0.1
    assert skill_by_group(X, donor % 2, None) > 0.85


def test_two_groups_get_two_folds_whatever_their_names():
    X, donor = np.random.default_rng(0).normal(size=(6000, 3)), np.arange(6000) % 2
    for names in (["donor0", "donor1"], ["a", "b"], [10, 15]):
        assert skill_by_group(X, X[:, 0] > 0, *lazy(np.array(names)[donor])) > 0.9


def test_a_group_with_regions_to_itself_is_served_by_the_others():
    X = np.random.default_rng(0).normal(size=(6000, 2))
    donor = np.where(X[:, 1] > 0, "north", "south")
    assert skill_by_group(X, X[:, 0] + 0.5 * X[:, 1], donor) > 0.8


def test_g_is_summed_over_every_labelled_row(board):
    X = board[0].astype(float)
    y = np.where(np.arange(6000) % 3, X[:, 0] ** 2 + X[:, 1], np.nan)
    model = gdmaps.dask.GradientOuterProduct(2, random_state=0).fit(*lazy(X, y), landmarks=500)
    J = model.gradients(*lazy(X)).compute()[~np.isnan(y)]
    assert_allclose(model.get_mahalanobis_matrix(), J.T @ J / len(J), rtol=1e-6)
    assert_allclose(model.get_mahalanobis_matrix(), [[4 / 3, 1], [1, 1]], rtol=0.05)
    assert_same(model.transform(*lazy(X)).compute(), model.transform(X))


def test_data_frames_from_parquet(board, tmp_path):
    X, y, _, _ = board
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(
        shade=np.where(X[:, 0] > 0.5, "dark", "light"), kind=np.array(["p", "q", "r"])[y]
    )
    dd.from_pandas(frame, npartitions=5).to_parquet(tmp_path / "table")
    table = dd.read_parquet(tmp_path / "table")
    table = table.map_partitions(lambda part: part[part.index >= 1200])  # empties the first
    model, features = gdmaps.dask.GradientLayout(random_state=0), table.drop(columns="kind")
    Z = model.fit_transform(features, table.kind, landmarks=1500, storage=tmp_path).compute()
    assert Z.index.equals(frame.index[1200:]) and Z.shape == (4800, 2)
    assert np.mean(model.predict(features).compute() == frame.kind[1200:]) > 0.85
    with pytest.raises(ValueError, match="same order"):
        model.transform(features[["b", "a", "shade"]])
    with pytest.raises(ValueError, match="y has 7 rows but X has 4800"):
        model.fit(features, np.arange(7))


@pytest.fixture
def wide(tmp_path):
    """Parquet partitions, of which a fit reads few enough columns for Dask to fuse them."""
    values = np.random.default_rng(0).normal(size=(4000, 20))
    frame = pd.DataFrame(values).add_prefix("c").assign(key=np.arange(4000), y=values[:, 0] > 0)
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path / "wide")
    return dd.read_parquet(tmp_path / "wide")


@pytest.mark.parametrize(
    "prepare",
    [
        lambda table: table,
        lambda table: table.shuffle("key"),
        lambda table: table.sort_values("c9"),
        lambda table: table.drop(columns="y").merge(table[["key", "y"]].repartition(npartitions=3)),
    ],
    ids=["read", "shuffled", "sorted", "merged"],
)
@pytest.mark.parametrize("workers", [0, 2])
def test_x_and_y_from_one_frame_stay_together(wide, prepare, workers):
    options = {"processes": False, "dashboard_address": None, "threads_per_worker": 1}
    with Client(n_workers=workers, **options) if workers else nullcontext():
        table, model = prepare(wide), gdmaps.dask.GradientLayout(random_state=0)
        features = table[["c0", "c1", "c2"]]
        assert model.fit(features, table["y"], landmarks=1000).skill_ > 0.95
        placed = model.transform(features)
        assert placed.npartitions == table.npartitions and placed.compute().shape == (4000, 2)


def test_narrow_reads_line_up_with_any_kind_of_target(wide):
    features, y = wide[["c0", "c1"]], wide.y.compute()
    for target in (y, wide.y.repartition(npartitions=3), wide.y.values):
        model = gdmaps.dask.GradientLayout(random_state=0).fit(features, target, landmarks=500)
        assert (model.predict(features).compute() == y).mean() > 0.98
    local = gdmaps.GradientLayout(random_state=0).fit(features.head(300), y[:300])
    assert_same(local.transform(features).compute(), local.transform(features.compute()))


@pytest.mark.parametrize("name", gdmaps.dask.__all__)
def test_results_stay_lazy_under_set_output_and_store_nothing(wide, tmp_path, name):
    table = wide.set_index(wide.key + 7)
    features, storage = table[["c0", "c1", "c2"]], tmp_path / "storage"
    model = getattr(gdmaps.dask, name)(2).set_output(transform="pandas")
    results = [model.fit_transform(features, table.y, landmarks=500, storage=storage)]
    stored = set(storage.rglob("*"))
    local = (
        getattr(gdmaps, name)(2)
        .set_output(transform="pandas")
        .fit(features.head(200), np.arange(200) % 2)
    )
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        results += [model.transform(features), local.transform(features)]
        model.predict(features)
    for result in results:
        assert isinstance(result, dd.DataFrame) and list(result.compute().index) == [
            *range(7, 4007)
        ]
    assert set(storage.rglob("*")) == stored
    assert isinstance(model.transform(features.head()), pd.DataFrame)
    for unsaved in (model, model.landmark_model_):
        with pytest.raises(gdmaps.InputError, match=r"gdmaps\.dask.*pickle"):
            gdmaps.save(unsaved, tmp_path / "model")


def test_a_one_machine_model_transforms_a_collection(make, case):
    model = make().fit(case.X, case.y)
    placed = model.transform(da.from_array(case.Q, chunks=(7, 2)))
    assert isinstance(placed, da.Array)
    assert_same(placed.compute(), model.transform(case.Q))
    assert_same(model.predict(dd.from_array(case.Q, 9)).compute(), model.predict(case.Q))


def test_a_killed_worker_changes_nothing(board, tmp_path):
    def embed():
        model = gdmaps.dask.GradientLayout(random_state=0)
        return model.fit_transform(*lazy(*board[:2]), landmarks=800).compute()

    def die_after_the_first_region():
        from gdmaps.dask.store import Store

        def put(store, name, value, original=Store.put):
            original(store, name, value)
            if not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

        Store.put = put

    expected = embed()
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        client.run(die_after_the_first_region)
        assert_same(embed(), expected)
    assert (tmp_path / "killed").exists()


def test_gaps_rare_labels_and_a_skewed_target():
    r, n = np.random.default_rng(0), 6000
    town, x = r.integers(100, size=n), r.normal(size=n)
    y = np.exp(0.5 * (np.sin(town) + (x > 1) + 0.2 * r.normal(size=n)))
    frame = pd.DataFrame({"town": [f"t{i}" for i in town], "x": np.where(x > 1, np.nan, x), "y": y})
    parts = dd.from_pandas(frame[:5000], npartitions=4)
    model = gdmaps.dask.GradientOuterProduct(random_state=0)
    model.fit(parts[["town", "x"]], parts.y, landmarks=2000)
    for rows in (frame[:5000], frame[5000:]):
        errors = np.asarray(model.predict(rows[["town", "x"]])) - rows.y
        assert 0.03 < (errors**2).mean() / y.var() < 0.12 and abs(errors.mean()) < 0.02


def test_computed_rows_are_explained_by_the_models_that_left_them_out(case):
    X = case.r.normal(size=(3000, 4))
    y = X[:, 0] * X[:, 1] + X[:, 2] + 0.1 * case.r.normal(size=3000)
    lazy = da.from_array(X, chunks=(1000, -1))
    model = gdmaps.dask.GradientLayout(random_state=0).fit(lazy, y, landmarks=1200)
    parts = gdmaps.explain.contributions(model, X[:200])
    assert_same(parts.sum(axis=1) + parts.baseline, model.predict(X[:200]), 1e-9)
    assert_same(parts["x2"], X[:200, 2], 0.3)
    assert len(gdmaps.explain.segments(model, X[:200]).labels) == 200
    with pytest.raises(gdmaps.InputError, match="computed sample"):
        gdmaps.explain.contributions(model, lazy)


def test_a_metric_by_name_serves_every_block_and_distances_are_refused():
    X, y = counts(1200, 300, 0.1)
    blocks = da.from_array(X, chunks=(400, -1))
    model = gdmaps.dask.GradientLayout(metric="jaccard").fit(blocks, y, landmarks=500)
    picture = model.embedding_.compute()
    assert np.mean(KNeighborsClassifier().fit(picture, y).predict(None) == y) > 0.95
    assert_allclose(model.transform(3 * blocks[:400]).compute(), picture[:400], atol=1e-4)
    with pytest.raises(gdmaps.InputError, match="metric by name"):
        gdmaps.dask.GradientLayout(metric="precomputed").fit(blocks, y)
