import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from gdmaps import GradientDiffusionMap, GradientLayout, explain


def test_directions_point_where_columns_grow(case):
    model = GradientLayout(random_state=0).fit(case.X, case.X[:, 2])
    directions = explain.column_directions(model, case.X)
    along = model.embedding_ @ directions["x2"]
    assert np.corrcoef(along, case.X[:, 2])[0, 1] == pytest.approx(
        np.linalg.norm(directions["x2"]), abs=1e-3
    )
    assert np.linalg.norm(directions["x2"]) > 0.9


def test_a_class_never_seen_scores_as_outside():
    X, y = load_digits(return_X_y=True)
    fitted = (np.arange(len(y)) % 2 == 0) & (y != 4)
    model = GradientLayout(random_state=0).fit(X[fitted], y[fitted])
    score = model.outside_score(X)
    assert roc_auc_score(y[~fitted] == 4, score[~fitted]) > 0.97
    assert np.median(score[fitted]) == pytest.approx(np.median(score[~fitted & (y != 4)]), rel=0.15)


def test_quality_of_a_real_signal_and_of_none(make_layout, case):
    good = explain.quality(make_layout().fit(case.X, case.y), case.X, permutations=19)
    assert good.p_value == 0.05 and good.overall.loss < 0.05 and "can be predicted" in str(good)
    assert good.overall.baseline == pytest.approx(min(case.y.mean(), 1 - case.y.mean()))
    none = explain.quality(
        make_layout().fit(case.X, case.r.normal(size=300)), case.X, permutations=19
    )
    assert none.p_value > 0.25 and none.overall.loss > 0.95 and "cannot be predicted" in str(none)
    with pytest.raises(ValueError, match="pass the fitted rows as X"):
        explain.quality(make_layout().fit(case.X, case.y), permutations=5)


def test_quality_goes_by_group(case):
    donor = np.arange(300) // 25
    X, names = (
        3 * case.r.normal(size=(12, 5))[donor] + case.X,
        np.array(list("abcdefghijkl"))[donor],
    )
    model = GradientDiffusionMap(random_state=0).fit(X, donor % 2, groups=names)
    found = explain.quality(model, X, permutations=19)
    assert list(found.by_group) == list("abcdefghijkl") and found.by_group["a"].rows == 25
    assert np.mean([s.loss for s in found.by_group.values()]) == pytest.approx(found.overall.loss)
    assert found.p_value > 0.05 and found.overall.kept > 0.8
    assert "cannot be predicted" in found.verdict and "one group lie together" in found.verdict
