"""The compiled passes over sparse rows, against dense formulas."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from gdmaps.compute.sparse_rows import times
from gdmaps.explain.differences import differences
from gdmaps.inputs.columns import extremes


@pytest.fixture(params=[np.float32, np.float64])
def rows(request):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 4, (60, 13)) * (rng.random((60, 13)) < np.linspace(0, 1, 13))
    return np.c_[X, rng.uniform(1, 2, 60), -rng.uniform(1, 2, 60)].astype(request.param)


def test_a_product(rows):
    matrix = np.random.default_rng(1).normal(size=(15, 9))
    assert_allclose(times(sp.csr_array(rows), matrix), rows @ matrix, atol=1e-12)


def test_extremes_count_zeros_and_not_gaps(rows):
    rows[::4, 5:], rows[:, 1] = np.nan, np.nan
    expected = np.nan_to_num([np.fmin.reduce(rows), np.fmax.reduce(rows)])
    assert_array_equal(extremes(sp.csr_array(rows)), expected)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_differences_compare_every_pair(rows, form):
    rows[::7, 5:], inside = np.nan, np.arange(60) % 3 == 0
    found = differences(form(rows), inside)
    assert_allclose(found.effect, np.nanmean(np.sign(rows[inside, None] - rows[~inside]), (0, 1)))
    assert_allclose(found.outside, np.nanmean(rows[~inside], axis=0), atol=1e-6)
