"""The estimators on a GPU. All but the first test skip where there is none."""

import importlib.util
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from samples import in_batches
from scores import assert_same, delivered, mixing
from sklearn.datasets import make_classification

import gdmaps
from gdmaps import GradientDiffusionMap, GradientLayout


@pytest.mark.skipif(importlib.util.find_spec("cupy") is not None, reason="CuPy is installed")
def test_asking_for_a_gpu_without_one_is_a_clear_error(make, case):
    with pytest.raises(ImportError, match=r"needs an NVIDIA GPU.*gdmaps\[gpu\]"):
        make(device="cuda").fit(case.X, case.y)


@pytest.mark.parametrize("n", [300, 14_000])
@pytest.mark.parametrize("task", ["classes", "regression"])
def test_gpu_matches_the_cpu_and_itself(cupy, make, n, task):
    X, y = make_classification(n + 2000, 70, n_informative=6, n_classes=3, random_state=0)
    y = y if task == "classes" else X[:, 0] + np.sin(X[:, 1]) + 0.3 * y
    split = X[:n], y[:n], X[n:], y[n:]
    assert delivered(make(device="cuda"), *split) > delivered(make(), *split) - 0.03

    there, model = cupy.asarray(X), make()
    Z = model.fit_transform(there[:n], cupy.asarray(y[:n]))
    assert isinstance(Z, cupy.ndarray)
    assert_same(model.transform(there[:n]).get(), Z.get())
    assert_same(make().fit_transform(there[:n], y[:n]).get(), Z.get(), 0)
    assert_same(model.transform(X[n : n + 3]), model.transform(there[n:]).get()[:3])
    for method in (model.predict, model.gradients, model.outside_score):
        assert_same(method(there[n : n + 5]).get(), method(X[n : n + 5]))


def test_torch_tensors_come_back_as_tensors(cupy, make, case):
    torch = pytest.importorskip("torch")
    X, model = torch.tensor(case.X, device="cuda", requires_grad=True), make()
    Z = model.fit_transform(X, torch.tensor(case.y, device="cuda"))
    assert Z.is_cuda
    assert_same(model.transform(X).cpu(), Z.cpu())


def test_copies_gaps_groups_and_pieces(cupy, case):
    X = np.repeat(case.X + 100 * (np.arange(300) % 4)[:, None], 2, axis=0)
    X[0, 0], y = np.nan, np.where(np.arange(600) % 7, np.repeat(case.t, 2), np.nan)
    extras = {"groups": np.arange(600) // 20, "sample_weight": np.arange(600) % 3}
    metrics = ({"metric": name} for name in ("cosine", "correlation", "manhattan", "nan_euclidean"))
    for options in ({}, *metrics, {"kernel": "published"}, {"supervision": 0}):
        there, here = (
            GradientDiffusionMap(5, device=d, random_state=0, **options).fit(X, y, **extras)
            for d in ("cuda", "cpu")
        )
        assert_same(there.eigenvalues_, here.eigenvalues_, 1e-5)
    assert np.isfinite(GradientLayout(3, device="cuda").fit_transform(X, y, **extras)).all()


def test_a_gpu_model_works_where_there_is_no_gpu(cupy, make, case, tmp_path):
    model = make().fit(cupy.asarray(case.X), case.y)
    gdmaps.save(model, tmp_path / "model")
    (tmp_path / "pickled").write_bytes(pickle.dumps((model, case.Q, model.transform(case.Q))))
    script = """
import pickle, sys, gdmaps
model, Q, expected = pickle.load(open(sys.argv[1] + "/pickled", "rb"))
for m in (model, gdmaps.load(sys.argv[1] + "/model")):
    assert abs(m.transform(Q) - expected).max() < 1e-6
assert "cupy" not in sys.modules
try:
    model.set_params(device="cuda").fit(Q, Q[:, 0])
except RuntimeError as error:
    print(error)
"""
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], env=environment)
    assert b"finds no GPU" in output


def test_batches_mix_on_the_gpu(cupy):
    X, y, batch = in_batches()
    old = batch < 2
    model = GradientLayout(random_state=0).fit(cupy.asarray(X[old]), y[old], batch=batch[old])
    accuracy, mixed = mixing(model.transform(cupy.asarray(X), batch=batch).get(), y, batch)
    assert accuracy > 0.95 and mixed > 0.8
