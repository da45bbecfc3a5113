"""Bad input is one kind of error, which says where the fault is."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gdmaps
from gdmaps import GradientLayout, GradientOuterProduct, InputError, explain
from gdmaps.errors import Column, InPython, Parameter, Row

X = np.random.default_rng(0).normal(size=(60, 3))
FRAME, Y = pd.DataFrame(X, columns=["a", "b", "c"]), X[:, 0]


def spoilt(values, at, value):
    values = np.array(values, dtype=object if isinstance(value, str) else float)
    values[at] = value
    return values


def fit(X=X, y=Y, parameters=(), **arguments):
    return GradientLayout(**dict(parameters)).fit(X, y, **arguments)


@pytest.mark.parametrize(
    ("call", "parameter", "column", "row"),
    [
        (lambda: fit(spoilt(X, (7, 2), np.inf)), "X", 2, 7),
        (lambda: fit(FRAME.assign(b=spoilt(Y, 9, np.inf))), "X", "b", 9),
        (lambda: fit(spoilt(X, (7, 2), "heavy")), "X", None, None),
        (lambda: fit(Y), "X", None, None),
        (lambda: fit(FRAME.set_axis(["a", 1, "c"], axis=1)), "X", None, None),
        (lambda: fit(FRAME).transform(FRAME.assign(c=spoilt(Y, 4, "heavy"))), "X", "c", 4),
        (lambda: fit(FRAME).transform(FRAME[["a", "c", "b"]]), "X", "b", None),
        (lambda: fit().predict(X[:, :2]), "X", None, None),
        (lambda: fit(y=spoilt(Y, 3, np.inf)), "y", None, 3),
        (lambda: fit(y=[[1], [1, 2]] * 30), "y", None, None),
        (lambda: fit(y=np.ones(60)), "y", None, None),
        (lambda: fit(y=None).predict(X), "y", None, None),
        (lambda: fit(groups=spoilt(np.arange(60) % 6, 5, np.nan)), "groups", None, 5),
        (lambda: fit(sample_weight=spoilt(np.ones(60), 8, -1)), "sample_weight", None, 8),
        (lambda: fit(sample_weight=["heavy"] * 60), "sample_weight", None, None),
        (lambda: fit(gradients=spoilt(X, (2, 0), np.nan)), "gradients", None, 2),
        (lambda: fit(neighbors=X), "neighbors", None, None),
        (lambda: fit(parameters={"n_neighbors": 0}), "n_neighbors", None, None),
        (lambda: fit(parameters={"n_components": 17}), "n_components", None, None),
        (lambda: fit(parameters={"random_state": "seed"}), "random_state", None, None),
        (lambda: fit(parameters={"init": [["a"]]}), "init", None, None),
        (lambda: fit(parameters={"bandwidth": [1, [2, 3]]}), "bandwidth", None, None),
        (
            lambda: GradientOuterProduct().fit(X, Y).variation([[1, 0, 0], [0] * 3]),
            "directions",
            None,
            1,
        ),
        (lambda: gdmaps.affinity_matrix(X[:2], X[:2], [[1], [1]]), "neighbors", None, 1),
        (lambda: gdmaps.affinity_matrix(X[:2], X[:2], [[1], [0]], (1, 0)), "bandwidth", None, None),
        (lambda: gdmaps.normalized_laplacian(X), "affinity", None, None),
        (lambda: gdmaps.diffusion_eigenpairs(np.eye(3), [1, 1], 1), "degrees", None, None),
        (lambda: explain.quality(fit(), permutations=19), "X", None, None),
        (lambda: gdmaps.load(__file__), "path", None, None),
    ],
)
def test_the_error_carries_its_place(call, parameter, column, row):
    with pytest.raises(InputError) as raised:
        call()
    error = pickle.loads(pickle.dumps(raised.value))  # as it would come back from a worker
    assert (error.parameter, error.column, error.row) == (parameter, column, row)
    assert isinstance(error, ValueError) and str(error) == str(raised.value)


def test_another_interface_words_the_parts_and_leaves_the_text():
    error = InputError(
        Column("row 3"), " is odd in ", Row(3), ": set ", Parameter("k", 2), InPython("!")
    )
    assert str(error) == "Column 'row 3' is odd in row 3 (counting from 0): set k=2!"
    words = {Row(3): "line 5", Parameter("k", 2): "-k 2", InPython("!"): "."}
    assert (
        error.worded(lambda p: words.get(p, str(p))) == "column 'row 3' is odd in line 5: set -k 2."
    )
