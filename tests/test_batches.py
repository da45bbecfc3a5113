"""Batches are taken out of the picture, and nothing else is."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from samples import in_batches
from scipy.spatial.distance import cdist
from scores import assert_same, mixing
from sklearn.neighbors import KNeighborsClassifier

import gdmaps
from gdmaps import GradientDiffusionMap, GradientLayout, InputError, explain
from gdmaps.cli import main
from gdmaps.graph.aligning import align
from gdmaps.graph.correction import Correction

X, Y, BATCH = in_batches()
OLD, NEW = BATCH < 2, BATCH == 2


def layout(**parameters):
    return GradientLayout(random_state=0, **parameters)


@pytest.fixture(scope="module")
def model():
    return layout().fit(X[OLD], Y[OLD], batch=BATCH[OLD])


@pytest.mark.parametrize("labelled", [1, 0.1, 0, "one batch"])
def test_batches_mix_and_a_class_of_one_batch_stays_apart(labelled):
    known = BATCH == 0 if labelled == "one batch" else np.arange(len(Y)) % 10 < 10 * labelled
    y = np.where(known, Y, np.nan) if known.any() else None
    accuracy, mixed = mixing(layout().fit_transform(X, y, batch=BATCH), Y, BATCH)
    assert accuracy > 0.97 and 0.9 < mixed < 1.1
    assert mixing(layout().fit_transform(X, y), Y, BATCH)[1] < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_the_offsets_are_the_true_ones_whatever_a_batch_is_made_of(seed):
    rng = np.random.default_rng(seed)
    batch = rng.integers(2, size=2000)
    kind = np.where(rng.random(2000) < 0.6, batch, rng.integers(3, size=2000))
    clean = rng.normal(size=(2000, 8)) + 9 * np.eye(8)[kind]
    points = clean + batch[:, None] * 2 * rng.normal(size=8)
    errors = align(points, batch, 2, 8).removed(points, batch) - clean
    assert errors.std(axis=0).max() < 0.35


def test_batches_that_do_not_differ_hardly_move_the_points():
    points = X[BATCH == 0]
    batch = np.random.default_rng(0).integers(12, size=len(points))
    assert (align(points, batch, 12, 12).removed(points, batch) - points).std() < 0.3  # means: 0.45


def test_random_labels_stay_mixed():
    coin = np.random.default_rng(0).integers(2, size=len(Y))
    assert mixing(layout().fit_transform(X, coin, batch=BATCH), coin, BATCH)[0] < 0.55


def test_a_target_that_is_commoner_in_one_batch_does_not_split_them():
    rng = np.random.default_rng(0)
    batch = np.arange(600) % 2
    y, rows = rng.random(600) < 0.15 + 0.7 * batch, rng.normal(size=(600, 6)) + 2 * batch[:, None]
    fitted = layout().fit(rows, y, batch=batch)
    assert mixing(fitted.embedding_, 0 * batch, batch)[1] > 0.85
    # The level that a row loses owes nothing to its own label, but through the common slope.
    field = fitted.fitted_.predictor.field
    codes, x = fitted.fitted_.view.kernel.rule.correction.batches, np.zeros((600, 1))
    before = Correction.fit(x, field, 1.0, codes, 2)[2]
    field.means[0] *= -1
    assert abs(Correction.fit(x, field, 1.0, codes, 2)[2][0] - before[0]) < 1e-3


def test_several_keys_are_their_combinations():
    site, run = np.array(["a", "b", "b"])[BATCH], np.array([1.0, 1.0, 2.0])[BATCH]
    wanted = layout().fit_transform(X, Y, batch=BATCH)
    fitted = layout().fit(X, Y, batch=[site, run])
    assert_same(fitted.embedding_, wanted)
    table, rows = pd.DataFrame({"site": site, "run": run.astype(int)}), X[:5] + 0.5
    with warnings.catch_warnings(action="error"):  # these are no new batches
        assert_same(fitted.transform(rows, batch=table[:5]), fitted.transform(rows))


def test_neither_order_nor_threads_matter(model):
    order = np.random.default_rng(0).permutation(OLD.sum())
    again = layout(n_jobs=1).fit(X[OLD][order], Y[OLD][order], batch=BATCH[OLD][order])
    assert_same(again.embedding_, model.embedding_[order])
    assert_same(
        model.transform(X[NEW][::-1], batch="new")[::-1], model.transform(X[NEW], batch=BATCH[NEW])
    )


def test_new_rows_of_fitted_batches_are_placed_as_well_and_each_alone(model):
    rows, y, batch = (each[in_batches(1)[2] < 2] for each in in_batches(1))
    placed = model.transform(rows, batch=batch)
    assert KNeighborsClassifier(15).fit(model.embedding_, Y[OLD]).score(placed, y) > 0.97
    assert mixing(placed, y, batch)[1] > 0.85
    assert_same(model.transform(rows[:1], batch=batch[:1]), placed[:1])
    assert_same(model.transform(rows[:1]), model.transform(rows)[:1])
    for named in (None, BATCH[OLD], "renamed"):
        assert_same(model.transform(X[OLD], batch=named), model.embedding_)


@pytest.mark.parametrize("reference", ["batches", "plain", "sparse", "unlabelled"])
@pytest.mark.parametrize("far", [1, 4])
def test_a_new_batch_joins_the_picture(model, reference, far):
    kind, known = sp.csr_array if reference == "sparse" else np.asarray, OLD
    if reference != "batches":
        known = BATCH == 0
        model = layout().fit(kind(X[known]), None if reference == "unlabelled" else Y[known])
    rows = kind(X[NEW] + (far - 1) * (X[NEW].mean(axis=0) - X[OLD].mean(axis=0)))
    placed = model.transform(rows, batch="new")
    assert KNeighborsClassifier(15).fit(model.embedding_, Y[known]).score(placed, Y[NEW]) > 0.95
    both = np.r_[model.embedding_, placed], np.r_[Y[known], Y[NEW]]
    assert mixing(*both, np.arange(len(both[1])) < known.sum())[1] > 0.8
    assert (model.outside_score(rows, batch="new") > 1).mean() < 0.1
    assert (model.outside_score(rows) > 1).mean() > 0.5
    if reference != "unlabelled":
        assert (model.predict(rows, batch="new") == Y[NEW]).mean() > 0.97
        assert_same(model.predict_proba(rows, batch="new").sum(axis=1), np.ones(NEW.sum()))


def test_a_new_class_in_a_new_batch_is_outside_and_is_no_offset():
    fitted, rows, y = layout().fit(X[BATCH > 0], Y[BATCH > 0], batch=BATCH[BATCH > 0]), X, Y
    rows, y = rows[BATCH == 0], y[BATCH == 0]
    outside = fitted.outside_score(rows, batch=0) > 1
    assert outside[y == 3].mean() > 0.8 and outside[y < 3].mean() < 0.1
    with pytest.warns(UserWarning, match="kinds that were fitted"):
        assert (fitted.outside_score(rows[y == 3], batch=0) > 1).mean() > 0.8


def test_too_few_rows_cannot_show_an_offset(model):
    with pytest.warns(UserWarning, match="new batch 'late' cannot be told: that takes 20"):
        assert_same(model.transform(X[NEW][:3], batch="late"), model.transform(X[NEW][:3]))


def donors(effect, seed):
    rng, donor = np.random.default_rng(seed), np.arange(600) % 12
    rows = rng.normal(size=(600, 10)) + 0.8 * rng.normal(size=(12, 10))[donor]
    rows[:, 0] += effect * (donor % 2)
    return rows, donor % 2, donor


@pytest.mark.parametrize("grouped", [True, False])
def test_null_donors_show_no_effect_and_a_real_one_stays(grouped):
    for effect, seed in ((0, 0), (0, 1), (7, 0)):
        rows, y, donor = donors(effect, seed)
        outcome = "an effect holds" if effect else "no effect is shown"
        with pytest.warns(UserWarning, match=f"nested in the target.*{outcome}"):
            fitted = layout().fit(rows, y, batch=donor, groups=donor if grouped else None)
        accuracy, mixed = mixing(fitted.embedding_, y, donor)
        assert (accuracy > 0.95 if effect else accuracy < 0.58) and mixed > 0.9
        assert len(explain.quality(fitted).by_group) == 12


def test_nesting_is_found_in_one_key_in_amounts_and_in_the_target_itself():
    rows, y, donor = donors(0, 0)
    for target, batch, groups in (
        (y, [np.arange(600) // 300, donor], 12),
        (donor / 7, donor, 12),
        (y, y, 2),
    ):
        with pytest.warns(UserWarning, match="nested in the target"):
            fitted = GradientDiffusionMap(2, random_state=0).fit(rows, target, batch=batch)
        assert len(fitted.fitted_.record.group_names) == groups


@pytest.mark.parametrize("metric", ["cosine", "manhattan", "precomputed", "frame"])
def test_any_kind_of_data_takes_batches_and_is_saved_whole(metric, tmp_path):
    rows = X + 10
    if metric == "frame":
        rows = pd.DataFrame(rows).rename(columns=str).assign(colour=["red", "blue"] * (len(X) // 2))
        rows.loc[::7, "3"] = np.nan
    rows = cdist(rows, rows[OLD]) if metric == "precomputed" else rows
    fitted = layout(metric="euclidean" if metric == "frame" else metric)
    fitted.fit(rows[OLD], Y[OLD], batch=BATCH[OLD])
    accuracy, mixed = mixing(fitted.embedding_, Y[OLD], BATCH[OLD])
    assert accuracy > 0.95 and mixed > 0.85
    placed = fitted.transform(rows[NEW], batch="new")
    assert KNeighborsClassifier(15).fit(fitted.embedding_, Y[OLD]).score(placed, Y[NEW]) > 0.9
    gdmaps.save(fitted, tmp_path / "model")
    loaded = gdmaps.load(tmp_path / "model")
    for batch in ("new", 1, None):
        assert_same(
            loaded.transform(rows[NEW], batch=batch), fitted.transform(rows[NEW], batch=batch)
        )


def test_a_batch_of_weight_zero_is_a_new_one(model):
    fitted = layout().fit(X, Y, batch=BATCH, sample_weight=1.0 * OLD)
    assert_same(fitted.embedding_[NEW], fitted.transform(X[NEW], batch="new"))
    assert mixing(fitted.embedding_, Y, BATCH)[1] > 0.85


@pytest.mark.parametrize(
    ("parameters", "given", "message"),
    [
        ({}, {"batch": BATCH[:9]}, "batch has 9 rows"),
        ({}, {"batch": np.where(NEW, None, "a")}, "batch is missing in row"),
        ({}, {"batch": "site"}, "a value for each row, not only 'site'"),
        ({}, {"batch": X[:, 0]}, "one row cannot show"),
        ({"kernel": "published"}, {"batch": BATCH}, "kernel='published' does not allow"),
        ({}, {"batch": BATCH, "neighbors": np.zeros((len(X), 15), int)}, "neighbors does not"),
    ],
)
def test_what_is_no_batch_is_refused(parameters, given, message):
    with pytest.raises(InputError, match=message):
        layout(**parameters).fit(X, Y, **given)


def test_a_projection_takes_no_batch():
    with pytest.raises(InputError, match="batch needs a GradientLayout"):
        gdmaps.GradientOuterProduct().fit(X[:99], Y[:99]).transform(X, batch=BATCH)


def test_the_commands_take_batches(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X).add_prefix("x").assign(kind=np.array([*"abcd"])[Y], run=BATCH)
    table[OLD].to_csv("old.csv", index=False)
    table[NEW].to_csv("new.csv", index=False)
    assert (
        main(
            [
                "embed",
                "old.csv",
                "--target",
                "kind",
                "--batch",
                "Run",
                "--out",
                "a.csv",
                "--save",
                "model",
            ]
        )
        == 0
    )
    said = capsys.readouterr().out
    assert "12 feature columns" in said and "Took 2 batches out of the picture: '0', '1'" in said
    assert (
        main(["apply", "model", "new.csv", "--batch", "run", "--out", "b.csv", "--png", "b.png"])
        == 0
    )
    assert "error rate 0.0" in capsys.readouterr().out
    both = pd.concat([pd.read_csv("a.csv"), pd.read_csv("b.csv")])
    picture, order = both[["picture_1", "picture_2"]].to_numpy(), np.argsort(NEW, kind="stable")
    assert mixing(picture, Y[order], BATCH[order])[1] > 0.85 and (both.outside > 1).sum() < 20
