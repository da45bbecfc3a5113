"""The estimators as scikit-learn citizens."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scores import assert_same
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from gdmaps import GradientDiffusionMap


@pytest.mark.filterwarnings("ignore")
def test_check_estimator_with_no_exemptions(make):
    results = check_estimator(make(random_state=None), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_pandas_output_keeps_the_index_and_columns_go_by_name(make, case):
    frame = pd.DataFrame(case.X, columns=list("abcde"), index=np.arange(300)[::-1])
    pipeline = make_pipeline(make(2)).set_output(transform="pandas")
    Z = pipeline.fit_transform(frame, case.y)
    assert Z.index.equals(frame.index) and [name[-1] for name in Z.columns] == ["0", "1"]
    assert_same(pipeline.transform(frame), Z)
    with pytest.raises(ValueError, match="same order"):
        pipeline.transform(frame[list("edcba")])


def test_grid_search_in_two_processes_equals_one(case):
    pipeline = make_pipeline(GradientDiffusionMap(random_state=0), LogisticRegression())
    grid = {"gradientdiffusionmap__supervision": [0, 1]}
    one, two = (GridSearchCV(pipeline, grid, cv=2, n_jobs=n).fit(case.X, case.y) for n in (1, 2))
    assert_same(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])
    assert one.best_score_ > 0.93


@pytest.mark.parametrize(
    ("scoring", "target", "least"),
    [
        ("roc_auc", "y", 0.98),
        ("neg_log_loss", "y", -0.15),
        ("accuracy", "y", 0.93),
        ("r2", "t", 0.9),
    ],
)
def test_scorers_take_predictions_and_probabilities(make, case, scoring, target, least):
    y = vars(case)[target]
    assert (
        cross_val_score(make(), case.X, y, scoring=scoring, cv=2, error_score="raise").min() > least
    )


def test_groups_and_weights_are_routed(make, case):
    extras = {"groups": np.arange(300) // 30, "sample_weight": case.r.uniform(0.1, 3, 300)}
    with sklearn.config_context(enable_metadata_routing=True):
        step = make().set_fit_request(groups=True, sample_weight=True)
        last = LogisticRegression().set_fit_request(sample_weight=False)
        routed = make_pipeline(step, last).fit(case.X, case.y, **extras)[0].skill_
    assert (
        routed == make().fit(case.X, case.y, **extras).skill_ != make().fit(case.X, case.y).skill_
    )


def test_rows_of_weight_zero_are_placed_but_not_fitted(make, case):
    used = np.arange(300) % 4 > 0
    Z = make().fit_transform(case.X, np.where(used, case.y, 1 - case.y), sample_weight=used)
    assert_same(Z, make().fit(case.X[used], case.y[used]).transform(case.X))


@pytest.mark.parametrize(
    "bad",
    [{"n_neighbors": 0}, {"supervision": -1}, {"kernel": "rbf"}, {"bandwidth": (1, 2)},
     {"bandwidth": (0, 1), "kernel": "published"}, {"n_components": 2.5}, {"n_jobs": 0}],
)  # fmt: skip
def test_bad_parameters_are_named(case, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        GradientDiffusionMap(**bad).fit(case.X, case.y)


def test_verbose_names_the_stages(case, capsys):
    GradientDiffusionMap(verbose=True).fit(case.X, case.y)
    shown = capsys.readouterr().err
    assert all(stage in shown for stage in ("metric", "field", "neighbours", "spectrum", "7/7"))
