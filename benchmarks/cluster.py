"""gdmaps.dask on two local workers, each held to 1.5 GiB."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import gdmaps.dask
from benchmarks.data import Split
from benchmarks.measure import header, neighbour_loss, peak_gib, row, timed

CHUNK = 100_000
# By default a worker hands memory back at every free, and then faults each temporary in again.
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": 2**27, "MALLOC_MMAP_THRESHOLD_": 2**25}


@contextmanager
def _cluster() -> Iterator[Client]:
    dask.config.set({f"distributed.nanny.pre-spawn-environ.{k}": v for k, v in ALLOCATOR.items()})
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "1.5GiB"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def sorted_by_class(data: Split) -> None:
    """A real set whose partitions each hold one or two classes."""
    order = np.argsort(data.y, kind="stable")
    data = replace(data, X=data.X[order], y=data.y[order])
    header("data", "s", "error on new rows")
    with tempfile.TemporaryDirectory() as folder, _cluster():
        for name in ("X", "y", "X_new"):
            da.from_array(getattr(data, name)).rechunk({0: CHUNK // 2}).to_zarr(Path(folder, name))
        X, y, new = (da.from_zarr(Path(folder, name)) for name in ("X", "y", "X_new"))

        def job() -> tuple[np.ndarray, np.ndarray]:
            model = gdmaps.dask.GradientLayout(random_state=0)
            return model.fit_transform(X, y).compute(), model.transform(new).compute()

        results, seconds = timed(job)
    row(data.name, seconds, neighbour_loss(data, *results))


def growth(sizes: list[int]) -> None:
    """Two classes in 50 columns, from Zarr to Zarr."""
    header("rows", "fit s", "embedding s", "skill", "largest worker GiB", "client GiB")
    mix = np.random.default_rng(0).standard_normal((8, 50), np.float32) / 4
    for n in sizes:
        with tempfile.TemporaryDirectory() as folder, _cluster() as client:
            r = da.random.default_rng(0)
            hidden = r.standard_normal((n, 8), chunks=(CHUNK, -1), dtype=np.float32)
            noise = r.standard_normal((n, 50), chunks=(CHUNK, -1), dtype=np.float32)
            (da.tanh(hidden @ mix) + noise / 10).to_zarr(Path(folder, "X"))
            (hidden[:, 0] * hidden[:, 1] > da.sin(hidden[:, 2])).to_zarr(Path(folder, "y"))
            X, y = (da.from_zarr(Path(folder, name)) for name in ("X", "y"))
            model, fitting = timed(gdmaps.dask.GradientLayout(random_state=0).fit, X, y)
            placing = timed(model.embedding_.to_zarr, Path(folder, "Z"))[1]
            row(
                f"{n:,}",
                fitting,
                placing,
                model.skill_,
                max(client.run(peak_gib).values()),
                peak_gib(),
            )
