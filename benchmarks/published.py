"""Table 1 of Wu et al. (2010), and the convergence of the published operator."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.measure import header, row
from gdmaps import GradientDiffusionMap

PAPER = {  # error in %, of the plain and the gradient-based map
    "g241c": (19.96, 18.61),
    "g241d": (14.27, 13.64),
    "digit1": (1.8, 1.8),
    "bci": (48.53, 31.36),
    "usps": (12.85, 10.76),
    "text": (24.71, 23.57),
}


def partial_labels(folder: Path) -> None:
    """The error on unlabelled rows of their 5 nearest labelled rows, over the given splits."""
    errors = []
    for name in PAPER:
        with np.load(folder / f"{name}.npz") as saved:
            y, splits = saved["y"], saved["labelled"]
            if "X" in saved:
                X = saved["X"]
            else:
                parts = tuple(saved[f"X_{part}"] for part in ("data", "indices", "indptr"))
                X = sp.csr_array(parts, tuple(saved["X_shape"]))
        scores = []
        for rows in splits:
            known = np.isin(np.arange(len(y)), rows)
            Z = GradientDiffusionMap(random_state=0).fit_transform(X, np.where(known, y, np.nan))
            scores.append(
                KNeighborsClassifier(5).fit(Z[known], y[known]).score(Z[~known], y[~known])
            )
        errors.append(100 * (1 - np.mean(scores)))
    header("error, %", *PAPER, "mean")
    names = ("paper, plain diffusion map", "paper, gradient-based", "gdmaps")
    for name, values in zip(names, [*np.transpose(list(PAPER.values())), errors], strict=True):
        row(name, *(f"{value:.1f}" for value in (*values, np.mean(values))))


def convergence() -> None:
    """The spectrum on a circle lifted by f = sin 2θ, against that of a curve of its length."""
    fine = np.linspace(0, 2 * np.pi, 100_000, endpoint=False)
    length = 2 * np.pi * np.sqrt(1 + 4 * np.cos(2 * fine) ** 2).mean()
    exact = (2 * np.pi * np.array([1, 1, 2, 2, 3, 3]) / length) ** 2
    header("n", "first six eigenvalues", "largest relative error")
    for n in (250, 1000, 4000, 16_000):
        angle, sigma = np.random.default_rng(0).uniform(0, 2 * np.pi, n), 2 / n**0.5
        X = np.c_[np.cos(angle), np.sin(angle)]
        k = int(1.1 * n * sigma**0.5)  # reaches where the weights have fallen to 1e-5
        model = GradientDiffusionMap(
            6, n_neighbors=k, kernel="published", bandwidth=(sigma, sigma), alpha=1
        )
        model.fit(X, gradients=2 * np.cos(2 * angle)[:, None] * X[:, ::-1] * [-1, 1])
        found = -4 * np.log(model.eigenvalues_) / sigma
        row(n, " ".join(f"{v:.3f}" for v in found), np.abs(found / exact - 1).max())
    row("limit", " ".join(f"{v:.3f}" for v in exact), "")
