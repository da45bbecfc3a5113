"""The verdict is a test, and left-out rows are left out of everything that sees labels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scores import assert_same
from sklearn.metrics import average_precision_score, roc_auc_score

import gdmaps
from gdmaps import GradientLayout, GradientOuterProduct, explain, plot
from gdmaps.explain.predictions import predictions
from gdmaps.gradients.verdict import Units, agreement


def fit(X, y, seed=0, **extras):
    return GradientOuterProduct(1, random_state=seed).fit(X, y, **extras)


def by_donor(r, donors=8, rows=20):
    donor = np.arange(donors * rows) % donors
    X = r.normal(size=(donors, 6))[donor] + r.normal(size=(len(donor), 6))
    return X, donor % 2, {"groups": donor}


@pytest.mark.parametrize(
    "draw",
    [
        lambda r: (r.normal(size=(20, 10)), np.arange(20) % 2, {}),
        lambda r: (r.normal(size=(40, 10)), r.normal(size=40), {}),
        by_donor,
    ],
    ids=["20 rows", "numbers", "8 donors"],
)
def test_noise_is_seldom_called_predictable(draw):
    models = [
        fit(X, y, s, **extras)
        for s in range(20)
        for X, y, extras in [draw(np.random.default_rng(s))]
    ]
    assert sum(explain.quality(model).predictable for model in models) <= 2
    assert np.mean([model.skill_ for model in models]) < 0.06


def test_a_clear_signal_on_few_rows_is_found():
    for seed in range(5):
        y = np.arange(40) % 2
        X = np.random.default_rng(seed).normal(size=(40, 10)) + 2.5 * np.outer(y, np.eye(10)[0])
        assert explain.quality(fit(X, y)).predictable


def test_the_z_score_of_a_left_out_smoother_is_standard_under_noise():
    r = np.random.default_rng(0)
    X, folds = r.normal(size=(200, 40)), np.arange(200) % 5
    smoother, units = X @ X.T * (folds[:, None] != folds), Units(np.arange(200), *np.ones((2, 200)))
    z, p = np.array([agreement(smoother @ y, y, units) for y in r.normal(size=(600, 200, 1))]).T
    assert 0.85 < z.std() < 1.1 and 0.015 < np.mean(p <= 0.05) < 0.065


def test_few_groups_can_show_a_signal_within_them(case):
    found = explain.quality(fit(case.X, case.t, groups=np.arange(300) % 3))
    assert found.predictable and found.skill_interval[0] > 0.5


def test_a_rows_own_label_does_not_reach_its_left_out_prediction(case):
    X, y = case.X[:60], case.t[:60] + case.r.normal(size=60)
    changed = y + 2 * (np.arange(60) == np.argmin(np.abs(y - np.median(y))))
    moves = np.abs(fit(X, changed).predict(X) - fit(X, y).predict(X))
    assert moves[changed != y] < 0.1 * moves.mean()  # only the unit of y is shared


def test_many_rows_of_few_donors_are_judged_by_whole_fits():
    models = [
        fit(X, y, **e)
        for s in range(4)
        for X, y, e in [by_donor(np.random.default_rng(s), 10, 120)]
    ]
    assert all(model.fitted_.predictor.field.responses is not None for model in models)
    assert not any(explain.quality(model).predictable for model in models)


@pytest.mark.parametrize("bits", [10, 14])
@pytest.mark.parametrize("copies", ["all", "half", "one class", "weights"])
def test_copies_of_yes_or_no_rows_are_one_observation(case, bits, copies):
    X, y = case.r.integers(2, size=(600, bits)), 1 * (np.arange(600) % 6 == 0)
    again = {"all": np.r_[:600], "half": np.r_[:300], "one class": np.repeat(np.r_[:600:6], 4)}
    rows = np.r_[:600, again.get(copies, np.zeros(0, int))]
    weights = case.r.integers(500, 2500, 600) if copies == "weights" else None
    model = fit(X[rows], y[rows], sample_weight=weights)
    assert model.skill_ < 0.02 and not explain.quality(model).predictable


def test_survey_weights_on_few_levels_are_no_counts(case):
    X, y = case.r.integers(3, size=(200, 3)), case.r.integers(2, size=200)
    assert not explain.quality(fit(X, y, sample_weight=case.r.integers(500, 2500, 200))).predictable


@pytest.mark.parametrize(("copies", "jitter"), [(2, 1e-5), (2, 0.02), (8, 1e-3)])
def test_near_copies_are_left_out_together(case, copies, jitter):
    X, y = (
        np.repeat(case.r.normal(size=(100, 10)), copies, 0),
        np.arange(100 * copies) // copies % 2,
    )
    model = fit(X + jitter * case.r.normal(size=X.shape), y)
    assert model.skill_ < 0.06
    assert (
        np.ptp(
            model.fitted_.predictor.field.folds[model.fitted_.record.distinct].reshape(100, -1),
            axis=1,
        ).max()
        == 0
    )


def test_tight_classes_are_no_copies(case):
    y = np.arange(200) // 4
    X = case.r.normal(size=(50, 10))[y] + 0.01 * case.r.normal(size=(200, 10))
    assert np.mean(fit(X, y.astype(str)).predict(X) == y.astype(str)) > 0.9


@pytest.mark.parametrize("shares", [[0.2] * 5, [0.6, 0.2, 0.1, 0.05, 0.05]])
@pytest.mark.parametrize("related", [False, True])
def test_a_noisy_look_up_claims_what_it_delivers(case, shares, related):
    X = case.r.choice(5, (8000, 3), p=shares)
    X = np.c_[X, X[:, 0] > 1] if related else X
    y = case.r.integers(2, size=(5, 5, 5))[tuple(X.T[:3])] ^ (case.r.random(8000) < 0.1)
    model = fit(X[:2000], y[:2000])
    delivered = np.mean(model.predict(X[2000:]) != y[2000:])
    assert delivered < 0.14 and explain.quality(model).overall.loss == pytest.approx(
        delivered, abs=0.03
    )


def test_a_tied_row_recalls_only_its_other_copies(case):
    X = case.r.integers(4, size=(400, 3))
    y = case.r.integers(2, size=(4, 4, 4))[tuple(X.T)] ^ (case.r.random(400) < 0.1)
    model = fit(X, y)
    p = model.fitted_.left_out(np.arange(400))[:, 1]
    cells = pd.DataFrame({"cell": X @ [16, 4, 1], "y": y, "p": p}).groupby(["cell", "y"]).p.mean()
    both = cells.unstack().dropna()
    assert len(both) > 10 and (both[1] < both[0]).all()  # a row of class 1 has one fewer to go by


def test_a_weak_signal_on_ten_bits_claims_what_it_delivers(case):
    X = case.r.integers(2, size=(9200, 10))
    y = case.r.random(9200) < 0.38 + 0.24 * X[:, 0]
    model = fit(X[:1200], y[:1200])
    delivered = np.mean(model.predict(X[1200:]) != y[1200:])
    for claimed in (
        explain.quality(model).overall.loss,
        np.mean(model.predict(X[:1200]) != y[:1200]),
    ):
        assert claimed == pytest.approx(delivered, abs=0.035)


def test_the_interval_covers_the_skill_on_new_rows():
    found = []
    for seed in range(30):
        X = np.random.default_rng(seed).normal(size=(3050, 5))
        y = X[:, 0] + 0.7 * X[:, 4]
        model = fit(X[:50, :4], y[:50])
        truth = 1 - np.mean((model.predict(X[50:, :4]) - y[50:]) ** 2) / y[50:].var()
        found.append([truth, model.skill_, *explain.quality(model).skill_interval])
    truth, skill, low, high = np.array(found).T
    assert np.mean((low < truth) & (truth < high)) >= 0.9
    assert np.mean(high - low) < 1.5 * 3.92 * np.sqrt(np.mean((skill - truth) ** 2))


def test_a_rare_class_is_predictable_and_ranked(case):
    y = np.arange(5000) < 50
    X = case.r.normal(size=(5000, 10)) + 1.3 * np.outer(y, np.eye(10)[0])
    model = fit(X, y)
    found, p = explain.quality(model), model.predict_proba(X)[:, 1]
    assert found.predictable and found.auc > 0.7 and "Average precision" in str(found)
    assert_allclose(
        [found.auc, found.average_precision], [roc_auc_score(y, p), average_precision_score(y, p)]
    )
    assert found.chance_precision == pytest.approx(0.01)
    assert explain.quality(fit(case.X, case.t)).auc is None


def test_few_permutations_do_not_hide_a_clear_signal(case):
    assert explain.quality(fit(case.X[:80], case.y[:80]), case.X[:80], permutations=3).predictable


def test_a_date_that_matters_gets_a_skill_forward_in_time(case, tmp_path):
    day = case.r.integers(360, size=1500)
    frame = pd.DataFrame(
        {"x": case.r.normal(size=1500), "day": pd.Timestamp("2024") + pd.to_timedelta(day, "D")}
    )
    weekly = case.r.normal(size=60)[day // 7]
    gdmaps.save(fit(frame, frame.x + 2 * weekly), tmp_path / "model")
    found = explain.quality(gdmaps.load(tmp_path / "model"))
    assert found.skill > 0.8 and found.forward_skill < 0.4 and found.date == "day"
    assert "forward in time" in str(found) and "later dates" in found.verdict
    steady = explain.quality(fit(frame, frame.x + day / 200 + 0.2 * case.r.normal(size=1500)))
    assert steady.forward_skill > 0.85 and "later dates" not in steady.verdict
    assert explain.quality(fit(frame, frame.x)).forward_skill is None


def test_without_skill_nothing_names_drivers_or_doubtful_labels(case):
    model = GradientLayout(random_state=0).fit(case.X, case.r.permutation(case.y))
    assert_allclose(model.feature_importances_, 0.2)
    for ask in (explain.importances, explain.local_importances, explain.class_importances):
        assert ask(model, case.X).top() == {}
    assert not len(explain.likely_mislabels(model).rows)
    assert "No column" in plot.importances(model).texts[0].get_text()
    page = explain.report(model, case.X).html
    assert '"overall":[]' in page and '"doubts":[]' in page and '"reasons":[]' in page
    assert explain.reasons(model, case.X).isna().all(axis=None)
    assert not explain.effects(model, case.X, 0).effect.any()
    assert np.ptp(explain.contributions(model, case.X).to_numpy(), axis=1).max() < 1e-12
    assert len(predictions(model)["predicted"]) == 300


@pytest.mark.parametrize("d", [5, 1500])
def test_a_fitted_row_that_is_changed_is_a_new_row(case, d):
    X = case.r.normal(size=(200, d))
    model = GradientLayout(random_state=0).fit(X, X[:, 0])
    for step in (0.012, 1):
        moved = X + step * np.eye(d)[0]
        assert not model.fitted_.space.locate(moved).share.any()
    assert np.mean(model.predict(moved) - model.predict(X)) == pytest.approx(1, abs=0.1)
    assert_same(model.transform(X.astype(np.float32)), model.embedding_)


def test_row_order_does_not_change_the_picture_of_tied_rows_in_groups(case):
    X, groups = case.r.integers(4, size=(400, 3)), case.r.integers(8, size=400)
    y, order = X[:, 0] + case.r.normal(size=400), case.r.permutation(400)
    for kernel in ("adaptive", "published"):
        model = GradientLayout(kernel=kernel, random_state=0)
        Z = model.fit_transform(X, y, groups=groups)
        assert_same(model.fit_transform(X[order], y[order], groups=groups[order]), Z[order])
