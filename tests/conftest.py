import os
from types import SimpleNamespace

import numpy as np
import pytest

from gdmaps import GradientDiffusionMap, GradientLayout, GradientOuterProduct


def pytest_configure():
    """The workers that pytest starts keep their freed memory: fresh pages slow small fits."""
    for threshold in ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"):
        os.environ.setdefault(threshold, str(2**28))


@pytest.fixture
def case():
    """300 rows of 5 columns, 40 new rows, two classes y and a regression target t."""
    r = np.random.default_rng(0)
    X, Q = r.normal(size=(300, 5)), r.normal(size=(40, 5))
    return SimpleNamespace(r=r, X=X, Q=Q, y=(X[:, 0] > 0).astype(int), t=X[:, 0] + X[:, 1] ** 2)


def _seeded(kind):
    return lambda *args, **options: kind(*args, **{"random_state": 0, **options})


@pytest.fixture(params=[GradientDiffusionMap, GradientLayout, GradientOuterProduct])
def make(request):
    """A seeded constructor of each estimator."""
    return _seeded(request.param)


@pytest.fixture(params=[GradientDiffusionMap, GradientLayout])
def make_embedder(request):
    """A seeded constructor of each estimator that embeds the graph."""
    return _seeded(request.param)


@pytest.fixture
def make_layout():
    """The same of one estimator, for a slow test of the stages that they all share."""
    return _seeded(GradientLayout)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("cupy")
    return request.param


@pytest.fixture
def cupy():
    module = pytest.importorskip("cupy")
    if not module.cuda.is_available():
        pytest.skip("no GPU")
    return module
