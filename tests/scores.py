"""Scores of an embedding, written without gdmaps."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors


def assert_same(a, b, tolerance=1e-7):
    assert_allclose(a, b, rtol=0, atol=tolerance)


def shown(Z, y):
    """The accuracy that the fitted embedding claims."""
    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_score(KNeighborsClassifier(15), Z, y, cv=folds).mean()


def delivered(model, X, y, X_new, y_new):
    """Accuracy, or R² for a target of floats, of 15 neighbours on new rows."""
    judge = KNeighborsRegressor if np.asarray(y).dtype.kind == "f" else KNeighborsClassifier
    return judge(15).fit(model.fit_transform(X, y), y).score(model.transform(X_new), y_new)


def held_out(model, X, y):
    """`delivered` on a random half of the rows."""
    old, new = np.array_split(np.random.default_rng(1).permutation(len(y)), 2)
    return delivered(model, X[old], y[old], X[new], y[new])


def mixing(picture, y, batch):
    """15 neighbours' accuracy; and their share from other batches, over that in the class."""
    near = NearestNeighbors(n_neighbors=15).fit(picture).kneighbors(return_distance=False)
    y, batch = np.unique(y, return_inverse=True)[1], np.asarray(batch)
    votes = np.array([np.bincount(row).argmax() for row in y[near]])
    expected = np.mean([(batch[y == c] != b).mean() for c, b in zip(y, batch, strict=True)])
    return (votes == y).mean(), (batch[near] != batch[:, None]).mean() / expected
