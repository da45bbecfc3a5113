import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scores import assert_same, held_out
from sklearn.neighbors import kneighbors_graph

from gdmaps import GradientDiffusionMap
from gdmaps.graph.neighbors import NeighborIndex, repair


def true_neighbors(points, k):
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    return distances.argsort(axis=1, kind="stable")[:, :k]


@pytest.mark.parametrize("seed", range(6))
def test_exact_search_is_exact_even_far_from_the_origin(seed):
    r = np.random.default_rng(seed)
    points = (r.normal(size=(r.integers(20, 2500), r.integers(1, 70))) + 300 * (seed % 2)).astype(
        "f4"
    )
    found = NeighborIndex.build(points, "exact").own_neighbors(9)[0]
    assert (found == true_neighbors(points, 9)).all()


def test_cell_search_finds_nearly_all_neighbours():
    points = np.random.default_rng(0).normal(size=(6000, 6)).astype("f4")
    index = NeighborIndex.build(points, "cells").tuned(15)
    found = index.own_neighbors(15)[0]
    assert index.probes < len(index.centres)
    assert (found[:, :, None] == true_neighbors(points, 15)[:, None]).any(axis=2).mean() > 0.93
    assert (index.own_neighbors(4000, np.arange(3))[0] >= 0).all()


def test_gaps_and_the_row_itself_are_repaired():
    points = np.random.default_rng(0).normal(size=(50, 2))
    truth = true_neighbors(points, 4)
    lists = np.c_[truth[:, 0], np.arange(50), truth[:, 0], truth[:, 1], np.full(50, -1)]
    assert (repair(lists, NeighborIndex.build(points), 4) == truth).all()


def test_the_callers_neighbours_are_the_edges(case):
    model = GradientDiffusionMap(n_neighbors=4, random_state=0)
    other = case.r.normal(size=(300, 2))
    graph = kneighbors_graph(other, 4, mode="distance")
    Z = model.fit_transform(case.X, case.y, neighbors=graph)
    assert (model.affinity_matrix_.toarray()[graph.nonzero()] > 0).all()
    assert model.affinity_matrix_.nnz < 8 * 300
    assert_same(model.fit_transform(case.X, case.y, neighbors=true_neighbors(other, 4)), Z)
    with pytest.raises(ValueError, match="row numbers below 300"):
        model.fit(case.X, case.y, neighbors=np.full((300, 4), 300))


def test_the_callers_gradients_weaken_edges_along_them(case):
    def mean_steps(gradients):
        model = GradientDiffusionMap(random_state=0).fit(case.X, gradients=gradients)
        W = model.affinity_matrix_.tocoo()
        return np.average((case.X[W.row] - case.X[W.col]) ** 2, axis=0, weights=W.data)

    assert mean_steps(np.tile([0, 0, 1.0, 0, 0], (300, 1)))[2] < 0.75 * mean_steps(None)[2]
    with pytest.raises(ValueError, match=r"gradients has shape \(300, 4\)"):
        mean_steps(np.ones((300, 4)))


def test_pynndescent_on_request(case):
    assert held_out(GradientDiffusionMap(neighbor_search="pynndescent"), case.X, case.y) > 0.9
