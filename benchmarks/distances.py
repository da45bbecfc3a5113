"""Other metrics beside UMAP with the same one, and many fingerprints."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors

from benchmarks.data import Split, from_file
from benchmarks.measure import (
    fit_and_place,
    header,
    in_new_process,
    neighbour_loss,
    peak_gib,
    row,
    timed,
)
from benchmarks.tables import ours, ratio, umap

# The set, its metric, and whether the two methods get the distances in place of the rows.
CASES = (
    ("tables/dna", "jaccard", False),
    ("tables/basehock", "jaccard", False),
    ("cells/paul", "braycurtis", False),
    ("cells/paul", "correlation", False),
    ("tables/mnist", "manhattan", False),
    ("tables/mnist", "manhattan", True),
)
BITS = 2048


def _distances(A: np.ndarray, B: np.ndarray, metric: str) -> np.ndarray:
    if metric != "jaccard":
        return pairwise_distances(A, B, metric=metric, n_jobs=-1).astype(np.float32)
    a, b = (sp.csr_array(rows != 0, dtype=np.float32) for rows in (A, B))  # SciPy's is slow
    both = (a @ b.T).toarray()
    return 1 - both / np.maximum(a.sum(axis=1)[:, None] + b.sum(axis=1) - both, 1)


def kept(distances: np.ndarray, picture: np.ndarray) -> float:
    """The share of a row's 10 nearest by these distances that are among its 30 in the picture."""
    others = distances.copy()
    np.fill_diagonal(others, np.inf)
    before = np.argpartition(others, 10, axis=1)[:, :10]
    after = NearestNeighbors(n_neighbors=30).fit(picture).kneighbors()[1]
    return float((before[:, :, None] == after[:, None]).any(axis=2).mean())


def _methods(metric: str) -> list[Any]:
    task = "classification"
    return [ours("picture", task, metric=metric), umap("picture", task).set_params(metric=metric)]


def _warm_up(data: Split, metric: str) -> None:
    """On as many rows as take the same paths, of which UMAP has others above 4,096."""
    n = 4200 if len(data.y) > 4096 else 1600
    columns = slice(n if metric == "precomputed" else None)
    small = Split("", data.X[:n, columns], data.y[:n], data.X_new[:50, columns], data.y_new[:50])
    for model in _methods(metric):
        fit_and_place(model, small)
    ours("picture", "classification", metric=metric, neighbor_search="cells").fit(small.X)


def against_umap(folder: Path, splits: int) -> None:
    """Means over the splits for each case, then the summary. Each cell is ours, then UMAP's."""
    warnings.simplefilter("ignore")
    names = ("kept", "s", "loss", "optimism", "s with labels")
    header("set", "metric", *names)
    means = []
    for name, metric, precomputed in CASES:
        found, given = [], "precomputed" if precomputed else metric
        for seed in range(splits):
            data = from_file(folder / f"{name}.npz", seed=seed)
            distances = _distances(data.X, data.X, metric)
            if precomputed:
                data = replace(data, X=distances, X_new=_distances(data.X_new, data.X, metric))
            if not seed:
                _warm_up(data, given)
            for plain, supervised in zip(_methods(given), _methods(given), strict=True):
                picture, plain_seconds = timed(plain.fit_transform, data.X)
                (fitted, placed), seconds = timed(fit_and_place, supervised, data)
                loss = neighbour_loss(data, fitted, placed)
                optimism = loss - neighbour_loss(data, fitted, None)
                found.append([kept(distances, picture), plain_seconds, loss, optimism, seconds])
        means.append(np.reshape(found, (splits, 2, -1)).mean(axis=0))
        cells = zip(*means[-1], (3, 1, 3, 3, 1), strict=True)
        row(data.name, given, *(f"{a:.{places}f}, {b:.{places}f}" for a, b, places in cells))
    mine, theirs = np.transpose(means, (1, 2, 0))
    header("least kept ratio", "loss ratio", "optimism", "greatest share of UMAP's time")
    shares = mine[[1, 4]] / theirs[[1, 4]]
    row((mine[0] / theirs[0]).min(), ratio(mine[2], theirs[2]), mine[3].mean(), shares.max())


def molecules(n: int, bits_per_part: int) -> tuple[np.ndarray, np.ndarray]:
    """Bytes of 0 and 1. A row has most of its family's parts and some others; a few are active."""
    rng = np.random.default_rng(0)
    parts = rng.integers(BITS, size=(5000, bits_per_part))
    shares = 1 / np.arange(10, 5010)
    families, own = (rng.choice(5000, (rows, 12), p=shares / shares.sum()) for rows in (2000, n))
    chosen = np.where(rng.random((n, 12)) < 0.6, families[rng.integers(2000, size=n)], own)
    X = np.zeros((n, BITS), np.uint8)
    for column in chosen.T:
        np.put_along_axis(X, parts[column], 1, axis=1)
    return X, (chosen % 20 == 0).any(axis=1)


def _fit_fingerprints(metric: str, bits_per_part: int, labelled: bool) -> list[float]:
    X, y = molecules(200_000, bits_per_part)
    model = ours("picture", "classification", metric=metric)
    model.set_params(neighbor_search="cells").fit(X[:2000], y[:2000])
    _, seconds = timed(model.set_params(neighbor_search="auto").fit, X, y if labelled else None)
    return [X.mean(), seconds, peak_gib()]


def fingerprints() -> None:
    """200,000 rows, each fit in a process of its own. The peak includes the 0.38 GiB of X."""
    header("metric", "labels", "share of bits set", "s", "peak GiB")
    others = [(metric, 4, True) for metric in ("cosine", "correlation", "manhattan")]
    for case in (("jaccard", 4, False), ("jaccard", 4, True), ("jaccard", 80, True), *others):
        row(case[0], "yes" if case[2] else "no", *in_new_process(_fit_fingerprints, *case))
