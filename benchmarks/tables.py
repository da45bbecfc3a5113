"""Both views beside supervised UMAP and gradient boosting, on every set in a folder."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import NearestNeighbors

from benchmarks.data import Split, standardised, synthetic, tables
from benchmarks.measure import fit_and_place, header, loss, neighbour_loss, row, timed
from gdmaps import GradientDiffusionMap, GradientLayout

SMOOTHING = 0.005  # added to both losses of a ratio, so that those near 0 do not dominate


def ours(view: str, task: str, **options: Any) -> Any:
    """gdmaps at its defaults, in 2 dimensions for a picture and 10 for features."""
    options = {"target_type": task, "random_state": 0, **options}
    return GradientLayout(**options) if view == "picture" else GradientDiffusionMap(10, **options)


def umap(view: str, task: str) -> Any:
    """Supervised UMAP at its defaults, unseeded: a seed would switch its threads off."""
    from umap import UMAP

    warnings.filterwarnings("ignore", module="umap")
    metric = "categorical" if task == "classification" else "l2"
    return UMAP(n_components=2 if view == "picture" else 10, target_metric=metric)


def warm_up(view: str) -> None:
    """Compile both methods' paths for small and large data."""
    for n in (300, 4500):
        data = synthetic(n, 12, new=50)
        for task in ("classification", "regression"):
            split = Split("", data.X, data.y * 1.0, data.X_new, data.y_new, task)
            fit_and_place(ours(view, task), split)
            fit_and_place(umap(view, task), split)


def boosting_loss(data: Split) -> float:
    """The loss of scikit-learn's histogram gradient boosting."""
    if data.task == "classification":
        model = HistGradientBoostingClassifier(early_stopping=False, l2_regularization=1)
    else:
        model = HistGradientBoostingRegressor()
        model = model if data.y.ndim == 1 else MultiOutputRegressor(model)
    return loss(model.fit(data.X, data.y).predict(data.X_new), data.y_new, data.task)


def kept(data: Split, fitted: np.ndarray) -> float:
    """The share of 10 input neighbours of a row's class, or decile, among its 30 in the map."""
    y = data.y.reshape(len(fitted), -1)[:, 0]
    if data.task == "regression":
        y = np.digitize(y, np.quantile(y, np.linspace(0.1, 0.9, 9)), right=True)
    after, found = NearestNeighbors(n_neighbors=30).fit(fitted).kneighbors()[1], []
    for rows in (np.flatnonzero(y == value) for value in np.unique(y)):
        if len(rows) > 10:
            before = NearestNeighbors(n_neighbors=10).fit(data.X[rows]).kneighbors()[1]
            found += [np.isin(b, a).mean() for b, a in zip(rows[before], after[rows], strict=True)]
    return float(np.mean(found))


def ratio(ours: Any, theirs: Any) -> float:
    """The geometric mean of smoothed ratios of loss."""
    return float(gmean((np.asarray(ours) + SMOOTHING) / (np.asarray(theirs) + SMOOTHING)))


def run(folder: Path, view: str, same_unit: list[str]) -> None:
    """One row for each set, then the summary. UMAP gets standardised columns."""
    warm_up(view)
    scores = []
    header(
        "set",
        *(f"{who} {what}" for who in ("gdmaps", "UMAP") for what in ("loss", "shown", "kept", "s")),
    )
    for data in tables(folder):
        scaled, cells = standardised(data, data.name not in same_unit), []
        for model, given in ((ours(view, data.task), data), (umap(view, data.task), scaled)):
            (fitted, placed), seconds = timed(fit_and_place, model, given)
            cells += [neighbour_loss(data, fitted, placed), neighbour_loss(data, fitted, None)]
            cells += [kept(scaled, fitted), seconds]
        row(data.name, *cells)
        scores.append(cells)
    mine, theirs = np.array(scores).T.reshape(2, 4, -1)
    header("loss ratio", "sets won", "kept ratio", "optimism", "UMAP's optimism", "speed-up")
    row(
        ratio(mine[0], theirs[0]),
        f"{(mine[0] <= theirs[0]).sum()} of {len(scores)}",
        mine[2].mean() / theirs[2].mean(),
        *((part[0] - part[1]).mean() for part in (mine, theirs)),
        gmean(theirs[3] / mine[3]),
    )


def pipelines(folder: Path) -> None:
    """Classifiers with and without the map as a step before them."""
    names = ("logistic", "map + logistic", "boosting", "map + boosting")
    header("set", *names)
    losses = []
    for data in (data for data in tables(folder) if data.task == "classification"):
        fitted, placed = fit_and_place(GradientDiffusionMap(random_state=0), data)
        mapped = Split(data.name, fitted, data.y, placed, data.y_new)
        linear = [
            1 - LogisticRegression(max_iter=500).fit(d.X, d.y).score(d.X_new, d.y_new)
            for d in (standardised(data), mapped)
        ]
        losses.append([*linear, boosting_loss(data), boosting_loss(mapped)])
        row(data.name, *losses[-1])
    row("geometric mean", *(gmean(np.array(losses) + SMOOTHING) - SMOOTHING))
