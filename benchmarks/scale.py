"""Large inputs: speed beside the peers, and how time and memory grow."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import psutil
import scipy.sparse as sp
from sklearn.manifold import SpectralEmbedding

from benchmarks.data import Split, standardised, synthetic
from benchmarks.measure import (
    fit_and_place,
    header,
    in_new_process,
    neighbour_loss,
    peak_gib,
    row,
    stage_seconds,
    timed,
)
from benchmarks.tables import ours, umap, warm_up
from gdmaps import GradientDiffusionMap
from gdmaps.compute.threads import threads
from gdmaps.graph.neighbors import NeighborIndex, descent_neighbors


def against_umap(sets: list[Split], with_umap: bool) -> None:
    """Pictures of large sets, and the placing of one row and of 10,000."""
    if with_umap:
        warm_up("picture")
    header("data", "method", "fit + transform, s", "error", "1 row, ms", "10,000 rows, s", "stages")
    for data in sets:
        methods = {"gdmaps": (ours("picture", data.task), data)}
        if data.name == "fashion_mnist":
            methods["gdmaps, one thread"] = ours("picture", data.task, n_jobs=1), data
        methods["UMAP"] = (
            umap("picture", data.task),
            standardised(data, data.name != "fashion_mnist"),
        )
        if not with_umap:
            del methods["UMAP"]
        for name, (model, given) in methods.items():
            if name == "gdmaps":
                model.fit(given.X[:20_000], given.y[:20_000])  # compiles its large path
            with stage_seconds() as stages:
                results, seconds = timed(fit_and_place, model, given)
            one = timed(model.transform, given.X_new[:1], repeats=21)[1]
            many = timed(model.transform, given.X_new[:10_000])[1]
            profile = ", ".join(f"{stage} {value:.1f}" for stage, value in stages.items())
            row(data.name, name, seconds, neighbour_loss(data, *results), 1e3 * one, many, profile)


@contextmanager
def _knocking() -> Iterator[list[float]]:
    """Send this process Ctrl-C every 50 ms, and collect the times at which Python heard it."""
    heard, done = [time.perf_counter()], threading.Event()

    def knock() -> None:
        while not done.wait(0.05):
            os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, lambda *_: heard.append(time.perf_counter()))
    (knocker := threading.Thread(target=knock)).start()
    try:
        yield heard
    finally:
        done.set()
        knocker.join()


def _grow(rows: int, columns: int, classes: int) -> tuple[float, ...]:
    fit_and_place(ours("picture", "classification"), synthetic(3000, new=10))
    data = synthetic(rows, columns, classes, new=2000)
    with _knocking() as heard:
        results, seconds = timed(fit_and_place, ours("picture", "classification"), data)
    return seconds, peak_gib(), neighbour_loss(data, *results), np.diff(heard).max()


def _sparse() -> tuple[float, float]:
    r, y = np.random.default_rng(0), np.arange(20_000) % 10
    words = (
        r.zipf(1.2, (20_000, 300)) + 97 * y[:, None] * (r.random((20_000, 300)) < 0.1)
    ) % 50_000
    X = sp.csr_array((np.ones(words.size, "f4"), (np.arange(words.size) // 300, words.ravel())))
    before = psutil.Process().memory_info().rss / 2**30
    seconds = timed(ours("picture", "classification", metric="cosine").fit, X, y)[1]
    return seconds, peak_gib() - before


def growth() -> None:
    """GradientLayout fit plus 2,000 new rows. The peak includes the input and Python itself."""
    header("rows", "columns", "classes", "s", "peak GiB", "error", "longest wait for Ctrl-C, s")
    for shape in (
        (100_000, 50, 10), (1_000_000, 50, 10), (10_000, 200, 10), (10_000, 2000, 10),
        (10_000, 20_000, 10), (20_000, 50, 10), (20_000, 50, 100), (20_000, 50, 1000),
    ):  # fmt: skip
        row(*(f"{size:,}" for size in shape), *in_new_process(_grow, *shape))
    header("sparse word counts", "s", "GiB beyond the input")
    row("20,000 x 50,000", *in_new_process(_sparse))


def plain_map() -> None:
    """Ten coordinates without a target."""
    import anndata
    import scanpy

    def with_scanpy(X: np.ndarray) -> None:
        cells = anndata.AnnData(X)
        scanpy.pp.neighbors(cells, use_rep="X")
        scanpy.tl.diffmap(cells, n_comps=11)

    # scanpy 1.11 calls this on what pynndescent 0.8 returns, which lacks it.
    sp.csr_array.getnnz = lambda matrix, axis=None: sp.csr_matrix(matrix).getnnz(axis)
    warnings.simplefilter("ignore")
    mine = GradientDiffusionMap(10, supervision=0).fit
    theirs = SpectralEmbedding(10, n_neighbors=15, n_jobs=-1).fit
    for n in (1000, 13_000):
        mine(synthetic(n).X), with_scanpy(synthetic(n).X)
    header("rows of 50 columns", "gdmaps s", "scanpy s", "SpectralEmbedding s")
    for n in (1000, 5000, 20_000, 100_000):
        X, repeats = synthetic(n).X, 3 if n <= 5000 else 1
        seconds = [timed(method, X, repeats=repeats)[1] for method in (mine, with_scanpy)]
        row(f"{n:,}", *seconds, timed(theirs, X)[1] if n <= 5000 else "not run")


def searches(sets: list[Split]) -> None:
    """The neighbour searches on each set's input geometry. Recall is of 15, on 1,000 rows."""
    seconds = timed(descent_neighbors, synthetic(5000).X, 15, 0, -1)[1]
    header("data", "cells s", "recall", "pynndescent s", "recall", "its start-up s")
    for data in sets:
        points = (
            GradientDiffusionMap(1, supervision=0).fit(data.X).fitted_.space.geometry.index.points
        )

        def by_cells(points: np.ndarray) -> np.ndarray:
            return NeighborIndex.build(points, "cells").tuned(15).own_neighbors(15)[0]

        with threads(-1):
            truth = NeighborIndex.build(points, "exact").own_neighbors(15, np.arange(1000, 2000))[0]
            cells: list[Any] = []
            for found, taken in (
                timed(by_cells, points),
                timed(descent_neighbors, points, 15, 0, -1),
            ):
                cells += [taken, (truth[:, :, None] == found[1000:2000, None]).any(axis=2).mean()]
        row(data.name, *cells, seconds)


def start_up() -> None:
    """A new process imports the package and fits 1,000 rows."""
    header("method", "empty caches, s", "warm caches, s")
    data = "import numpy as np; X = np.random.rand(1000, 20); y = 1 * (X[:, 0] > 0.5)"
    for name, fit in (("gdmaps", "gdmaps.GradientLayout"), ("umap", "umap.UMAP")):
        command = [sys.executable, "-c", f"import {name}; {data}; {fit}().fit(X, y)"]
        with tempfile.TemporaryDirectory() as cache:

            def run(command: list[str] = command, cache: str = cache) -> None:
                subprocess.run(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}, check=True)

            row(name, timed(run)[1], timed(run)[1])
