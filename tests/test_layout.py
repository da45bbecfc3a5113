import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from scores import assert_same, held_out
from sklearn.datasets import load_digits, make_swiss_roll
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

from gdmaps import GradientDiffusionMap, GradientLayout


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_ten_classes_in_few_dimensions(dimensions):
    assert (
        held_out(GradientLayout(dimensions, random_state=0), *load_digits(return_X_y=True)) > 0.95
    )


def test_classes_hidden_inside_the_labels_stay_apart():
    X, digit = load_digits(return_X_y=True)
    Z = GradientLayout(random_state=0).fit_transform(X, digit % 2)
    nearest = NearestNeighbors(n_neighbors=1).fit(Z).kneighbors()[1][:, 0]
    assert np.mean(digit[nearest] == digit) > 0.95


@pytest.mark.parametrize("supervised", [False, True])
def test_a_swiss_roll_comes_out_flat_and_whole(supervised):
    X, along = make_swiss_roll(20_000, random_state=0)
    Z = GradientLayout(random_state=0).fit_transform(X, X[:, 1] if supervised else None)
    assert (np.abs(spearmanr(Z, np.c_[along, X[:, 1]]).statistic[:2, 2:]).max(axis=0) > 0.97).all()
    assert connected_components(kneighbors_graph(Z, 40))[0] == 1


def test_a_fitted_map_is_laid_out_as_a_fresh_fit_would_be(case):
    fitted = GradientDiffusionMap(n_neighbors=9, random_state=0).fit(case.X, case.t)
    reused, fresh = GradientLayout.from_map(fitted), GradientLayout(n_neighbors=9, random_state=0)
    assert_same(reused.embedding_, fresh.fit_transform(case.X, case.t))
    assert_same(reused.transform(case.Q), fresh.transform(case.Q))
    assert reused.get_params() == fresh.get_params() and fitted.embedding_.shape[1] == 10
    with pytest.raises(ValueError, match=r"n_neighbors.*change the graph"):
        GradientLayout.from_map(fitted, n_neighbors=5)
    with pytest.raises(ValueError, match="must be a GradientDiffusionMap, not a GradientLayout"):
        GradientLayout.from_map(fresh)


def test_a_given_start_makes_two_runs_comparable():
    X, y = load_digits(return_X_y=True)
    start = GradientLayout(random_state=0).fit_transform(X, y)[:, ::-1] * [1, -1]
    Z = GradientLayout(init=start, random_state=1).fit_transform(X, y)
    assert min(np.corrcoef(Z[:, j], start[:, j])[0, 1] for j in (0, 1)) > 0.9
    with pytest.raises(ValueError, match=r"init must be.*\(1797, 2\)"):
        GradientLayout(init=start[:5]).fit(X, y)


def test_tightness_draws_groups_in():
    X, y = load_digits(return_X_y=True)
    pictures = [GradientLayout(tightness=t, random_state=0).fit_transform(X, y) for t in (1, 4)]
    loose, tight = (np.mean([Z[y == c].std(axis=0) for c in range(10)]) / Z.std() for Z in pictures)
    assert tight < 0.75 * loose


def test_groups_keep_their_places_and_an_island_squeezes_nothing(case):
    centres, y = np.array([[0, 0], [9, 0], [18, 0], [0, 9], [9, 9], [18, 9.0]]), np.arange(900) % 6
    X = np.c_[centres[y], np.zeros((900, 3))] + case.r.normal(size=(900, 5))
    Z = GradientLayout(random_state=0).fit_transform(X, y)
    assert procrustes(centres, [Z[y == c].mean(axis=0) for c in range(6)])[2] < 0.2
    X, y = np.r_[X, 300 + 0.1 * case.X[:20]], np.r_[y, [6] * 20]
    Z = GradientLayout(random_state=0).fit_transform(X, y)
    assert pdist(Z[:900]).max() > 0.6 * pdist(Z).max()
