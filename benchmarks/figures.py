"""The manual's figures, all from scikit-learn's 1,797 handwritten digits."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from benchmarks.data import Split
from benchmarks.measure import fit_and_place, neighbour_loss
from benchmarks.tables import ours, umap
from gdmaps.explain.colours import PALETTE


def _panel(ax: Any, Z: np.ndarray, y: np.ndarray, title: str) -> None:
    ax.scatter(*Z.T, c=np.array(PALETTE)[y], s=7, linewidths=0)
    ax.set(xticks=[], yticks=[])
    ax.set_title(title, fontsize=11)
    ax.spines[:].set_color("#CCCCCC")


def run(folder: Path) -> None:
    """Write comparison.png and parameters.png."""
    plt.switch_backend("agg")
    (X, y), rng = load_digits(return_X_y=True), np.random.default_rng(0)
    order = rng.permutation(len(y))
    # Noise makes the task hard enough for a method to be tempted to flatter it.
    noisy = Split.of("", (X + 6 * rng.normal(size=X.shape))[order], y[order])
    shuffled = Split.of("", np.r_[noisy.X, noisy.X_new], rng.permutation(y))
    figure, axes = plt.subplots(2, 3, figsize=(10.5, 6.4), layout="constrained")
    for row, name, method in zip(axes, ("gdmaps", "supervised UMAP"), (ours, umap), strict=True):
        fitted, placed = fit_and_place(method("picture", noisy.task), noisy)
        random = fit_and_place(method("picture", noisy.task), shuffled)[0]
        _panel(
            row[0], fitted, noisy.y, f"fitted rows: {neighbour_loss(noisy, fitted, None):.0%} error"
        )
        _panel(
            row[1],
            placed,
            noisy.y_new,
            f"new rows: {neighbour_loss(noisy, fitted, placed):.0%} error",
        )
        _panel(
            row[2],
            random,
            shuffled.y,
            f"shuffled labels: {neighbour_loss(shuffled, random, None):.0%} error",
        )
        row[0].set_ylabel(name, fontsize=14)
    figure.savefig(folder / "comparison.png", dpi=90)

    settings = {"supervision": (0, 1, 5), "tightness": (0.5, 1, 4), "n_neighbors": (4, 15, 60)}
    figure, axes = plt.subplots(3, 3, figsize=(9.5, 9), layout="constrained")
    for row, (name, values) in zip(axes, settings.items(), strict=True):
        for ax, value in zip(row, values, strict=True):
            Z = ours("picture", noisy.task, **{name: value}).fit_transform(noisy.X, noisy.y)
            _panel(ax, Z, noisy.y, f"{name}={value}")
    figure.savefig(folder / "parameters.png", dpi=85)
