"""Batches of cells, beside Harmony with UMAP, Symphony and logistic regression."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import header, in_new_process, peak_gib, row, timed
from gdmaps import GradientLayout, explain
from gdmaps.anndata import embed, map_query

SETS = {"cellbench": "batch", "kang": "condition", "pancreas2": "batch", "pbmc3tech": "batch"}


def _cells(folder: Path, name: str, batch: str | None = None) -> AnnData:
    saved = np.load(folder / f"{name}.npz")
    obs = {key: saved[key] for key in saved.files if key not in ("X", "genes")}
    cells = AnnData(saved["X"].astype(np.float32), obs | {"batch": obs[batch or SETS[name]]})
    cells.var_names = saved["genes"]
    return cells


def _near(points: np.ndarray, k: int) -> np.ndarray:
    return NearestNeighbors(n_neighbors=k).fit(points).kneighbors(return_distance=False)


def _mixing(picture: np.ndarray, labels: Any, batches: Any) -> tuple[float, float]:
    """The accuracy of 15 neighbours; and their share of other batches, over that of the class."""
    near, y, batch = _near(picture, 15), pd.factorize(labels)[0], pd.factorize(batches)[0]
    counts = pd.crosstab(y, batch).to_numpy()
    fair = 1 - counts[y, batch] / counts.sum(axis=1)[y]
    right = pd.DataFrame(y[near]).apply(lambda votes: np.bincount(votes).argmax(), axis=1) == y
    return right.mean(), (batch[near] != batch[:, None]).mean() / fair.mean()


def _kept(cells: AnnData, picture: np.ndarray) -> float:
    """Of 10 neighbours in 50 components, within each class of each batch of over 50 cells."""
    points, kept = PCA(50, random_state=0).fit_transform(cells.X), []
    for rows in cells.obs.groupby(["label", "batch"]).indices.values():
        if len(rows) > 50:
            before, after = _near(points[rows], 10), _near(picture[rows], 10)
            kept.append((before[:, :, None] == after[:, None]).any(axis=2).mean(axis=1))
    return float(np.concatenate(kept).mean())


def _with_harmony(cells: AnnData) -> np.ndarray:
    import scanpy as sc
    from anndata.acc import A

    sc.pp.pca(cells, 50)
    cells.obsm["harmony"] = sc.pp.harmony_integrate(cells, A.obs["batch"], out=True, rng=0)
    sc.pp.neighbors(cells, use=A.obsm["harmony"])
    sc.tl.umap(cells)
    return cells.obsm["X_umap"]


def pictures(folder: Path, seeds: int) -> None:
    """With labels, without, and with random ones."""
    names = "accuracy", "mixing", "kept", "unlabelled accuracy", "mixing", "random labels"
    header("set", *names, "Harmony accuracy", "mixing")
    results = []
    for name in SETS:
        cells, found = _cells(folder, name), []
        X, y, batch = cells.X, cells.obs.label.to_numpy(), cells.obs.batch.to_numpy()
        for seed in range(seeds):
            draw = GradientLayout(random_state=seed).fit_transform
            picture, coin = (
                draw(X, y, batch=batch),
                np.random.default_rng(seed).random(len(y)) < 0.5,
            )
            kept = _kept(cells, picture) / _kept(cells, draw(X, y))
            plain, random = draw(X, batch=batch), _mixing(draw(X, coin, batch=batch), coin, batch)
            found.append([*_mixing(picture, y, batch), kept, *_mixing(plain, y, batch), random[0]])
        results.append([*np.mean(found, axis=0), *_mixing(_with_harmony(cells), y, batch)])
        row(name, *(f"{value:.3f}" for value in results[-1]))
    row("mean", *(f"{value:.3f}" for value in np.mean(results, axis=0)))


def _with_symphony(reference: AnnData, query: AnnData) -> np.ndarray:
    import scanpy as sc
    import symphonypy

    reference, query = reference.copy(), query.copy()
    reference.var["highly_variable"] = reference.X.std(axis=0) > 0
    sc.pp.scale(reference, max_value=10)
    sc.pp.pca(reference, 20)
    symphonypy.pp.harmony_integrate(reference, key="batch")
    symphonypy.tl.map_embedding(query, reference, key="batch")
    symphonypy.tl.transfer_labels_kNN(query, reference, "label")
    return query.obs.label.to_numpy()


def transfer(folder: Path, seeds: int) -> None:
    """Each batch in turn is the query. Accuracy is over the types that the reference has."""
    logging.disable(logging.WARNING)
    peers = "Symphony", "logistic", "logistic, standardised"
    header("query", "with `batch`", "without", *peers, "known called unknown", "new ones")
    for name in SETS:
        cells = _cells(folder, name)
        for batch in np.unique(cells.obs.batch):
            held = cells.obs.batch == batch
            reference, query = cells[~held].copy(), cells[held].copy()
            truth, labels = query.obs.label.to_numpy(), reference.obs.label.to_numpy()
            known, found = np.isin(truth, labels), []
            for seed in range(seeds):
                model = embed(reference, "label", batch="batch", random_state=seed)
                map_query(query, model, batch="batch")
                guesses = query.obs.gdmap_predicted.to_numpy(), model.predict(query)
                unknown = (query.obs.gdmap_label == "unknown").to_numpy()
                shares = [
                    unknown[side].mean() if side.any() else np.nan for side in (known, ~known)
                ]
                found.append([*((guess == truth)[known].mean() for guess in guesses), *shares])
            linear = LogisticRegression(max_iter=1000)
            theirs = [_with_symphony(reference, query)] + [
                each.fit(reference.X, labels).predict(query.X)
                for each in (linear, make_pipeline(StandardScaler(), linear))
            ]
            ours, right = np.mean(found, axis=0), [(each == truth)[known].mean() for each in theirs]
            values = *ours[:2], *right, *ours[2:]
            row(f"{name} {batch}", *(f"{v:.3f}" if v == v else "" for v in values))


def null_donors(folder: Path) -> None:
    """A random half of the samples are called cases."""
    header("set", "splits", "called predictable", "the picture's accuracy", "without `batch`")
    for name, samples in (("bcrxl", "sample"), ("guo", "embryo")):
        cells, found = _cells(folder, name, samples), []
        cells = cells[:: 1 + cells.n_obs // 2000]
        codes, names = pd.factorize(cells.obs.batch)
        for seed in range(10):
            y = (np.random.default_rng(seed).permutation(len(names)) % 2)[codes]
            with warnings.catch_warnings(action="ignore"):
                model = GradientLayout(random_state=seed).fit(cells.X, y, batch=codes, groups=codes)
            plain = GradientLayout(random_state=seed).fit_transform(cells.X, y)
            shown = [_mixing(picture, y, codes)[0] for picture in (model.embedding_, plain)]
            found.append([explain.quality(model).predictable, *shown])
        row(name, len(found), int(np.sum(found, axis=0)[0]), *np.mean(found, axis=0)[1:].tolist())


def atlas(n: int, seed: int = 0) -> AnnData:
    """Logarithms of counts: 2,000 genes, 20 types in 5 families, and 20 biased batches."""
    rng, model = np.random.default_rng(seed), np.random.default_rng(99)

    def effects(count: int, share: float, size: float) -> np.ndarray:
        return size * model.normal(size=(count, 2000)) * (model.random((count, 2000)) < share)

    types = model.normal(-2.8, 1.2, 2000) + effects(5, 0.1, 1.2).repeat(4, 0) + effects(20, 0.04, 1)
    biases, states = effects(20, 0.5, 0.4), effects(6, 0.1, 0.3)
    y = rng.choice(20, n, p=model.dirichlet(np.full(20, 2)))
    batch, blocks = rng.integers(20, size=n), []
    for rows in np.array_split(np.arange(n), 1 + n // 2000):
        rates = types[y[rows]] + biases[batch[rows]] + rng.normal(size=(len(rows), 6)) @ states
        blocks.append(sp.csr_matrix(np.log1p(rng.poisson(np.exp(rates)), dtype=np.float32)))
    obs = {"label": y.astype(str), "batch": np.char.add(f"{seed}-", batch.astype(str))}
    return AnnData(
        sp.vstack(blocks, format="csr"), pd.DataFrame(obs, map(str, range(n)), dtype="category")
    )


def _timed_atlas(method: str, n: int) -> list[Any]:
    def run(cells: AnnData) -> Any:
        if method == "scanpy":
            return _with_harmony(cells)
        return embed(cells, "label" if method == "embed" else None, batch="batch")

    run(atlas(9000, 1))
    found, seconds = timed(run, cells := atlas(n))
    peak, some = peak_gib(), slice(20_000)
    picture = found if method == "scanpy" else cells.obsm["X_gdmap"]
    scores = _mixing(picture[some], cells.obs.label[some], cells.obs.batch[some])
    if method != "embed":
        return [seconds, peak, *scores, ""]
    return [
        seconds,
        peak,
        *scores,
        timed(lambda q: map_query(q, found, batch="batch"), atlas(20_000, 2))[1],
    ]


def speed(n: int = 100_000) -> None:
    """Each in a process of its own, once it is warm."""
    header("method", "s", "peak GiB", "accuracy", "mixing", "`map_query` s")
    for method in ("embed", "embed, no labels", "scanpy"):
        row(method, *in_new_process(_timed_atlas, method, n))
