"""Every public feature, and the same job through every interface, on a small and a large input."""

import contextlib
import io
import tempfile
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp

import gdmaps
from benchmarks.data import Split, synthetic
from benchmarks.measure import header, row, timed
from gdmaps import GradientDiffusionMap, GradientLayout, GradientOuterProduct, explain, plot
from gdmaps.cli import main
from gdmaps.files import ReadOptions, read_table


def _jobs(data: Split, folder: Path) -> dict[str, Any]:
    X, y, csv = data.X, data.y, folder / "in.csv"
    frame = pd.DataFrame(X).add_prefix("x")
    frame.assign(y=y).to_csv(csv, index=False)

    def fit(given: Any) -> Any:
        return lambda: GradientLayout(random_state=0).fit(given, y)

    def command() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            main(["embed", str(csv), "--target", "y", "--out", str(folder / "out.csv"), "--quiet"])

    model, new = fit(X)(), data.X_new[: len(X) // 4]
    saved, lazy = folder / "model", da.from_array(X, chunks=(20_000, -1))
    return {
        "GradientLayout.fit, array": fit(X),
        "pandas frame": fit(frame),
        "Polars frame": fit(pl.from_pandas(frame)),
        "sparse matrix": fit(sp.csr_array(X)),
        "command line, with reading": command,
        "that reading alone": lambda: _read(csv),
        "gdmaps.dask, with the embedding": lambda: (
            gdmaps.dask.GradientLayout().fit_transform(lazy, y).compute()
        ),
        "GradientDiffusionMap.fit": lambda: GradientDiffusionMap().fit(X, y),
        "the same, published kernel": lambda: GradientDiffusionMap(kernel="published").fit(X, y),
        "GradientOuterProduct.fit": lambda: GradientOuterProduct().fit(X, y),
        "transform, a quarter as many rows": lambda: model.transform(new),
        "predict_proba": lambda: model.predict_proba(new),
        "gradients": lambda: model.gradients(new),
        "outside_score": lambda: model.outside_score(new),
        "drift": lambda: explain.drift(model, new),
        "importances": lambda: explain.importances(model, new),
        "contributions": lambda: explain.contributions(model, new),
        "effects": lambda: explain.effects(model, new, 0),
        "contrast": lambda: explain.contrast(model, new, new[:, 0] > 0),
        "segments": lambda: explain.segments(model, new),
        "local_importances": lambda: explain.local_importances(model, new),
        "class_importances": lambda: explain.class_importances(model, new),
        "column_directions": lambda: explain.column_directions(model, new),
        "likely_mislabels": lambda: explain.likely_mislabels(model),
        "quality": lambda: explain.quality(model),
        "plot.overview, as PNG": lambda: plot.overview(model).savefig(io.BytesIO()),
        "report": lambda: explain.report(model, X),
        "save": lambda: gdmaps.save(model, saved),
        "load": lambda: gdmaps.load(saved),
    }


def run() -> None:
    """Warm seconds for 2,000 rows (the median of three runs) and 50,000, of 50 columns."""
    plot.plt.switch_backend("agg")
    columns = []
    for rows, repeats in ((2000, 3), (50_000, 1)):
        with tempfile.TemporaryDirectory() as folder:
            jobs = _jobs(synthetic(rows, new=rows // 4), Path(folder))
            columns.append([timed(job, repeats=repeats)[1] for job in jobs.values()])
    header("seconds", "2,000 rows", "50,000 rows")
    for cells in zip(jobs, *columns, strict=True):
        row(*cells)


def reading() -> None:
    """Large CSV files, from the disk to typed columns."""
    header("file", "MB", "s")
    rng, n = np.random.default_rng(0), 1_000_000
    numbers = pl.DataFrame(rng.normal(size=(n, 50)).round(5))
    mixed = numbers[:, :35].with_columns(
        *(pl.Series(f"count_{j}", rng.integers(100, size=n)) for j in range(8)),
        *(pl.Series(f"label_{j}", rng.choice(["a", "bb", None], n).tolist()) for j in range(6)),
        pl.Series("when", rng.integers(10**12, 2 * 10**12, n).astype("M8[ms]")),
    )
    files = {
        "1,000,000 x 50 numbers": (numbers, {}),
        "1,000,000 x 50, with counts, labels, gaps and a time": (mixed, {}),
        "200,000 x 50 with decimal commas": (
            numbers[:200_000],
            {"separator": ";", "decimal_comma": True},
        ),
        "200 x 10,000 numbers": (pl.DataFrame(rng.normal(size=(200, 10_000)).round(5)), {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (frame, options) in files.items():
            frame.write_csv(path := Path(folder, "table.csv"), **options)
            row(name, round(path.stat().st_size / 1e6), timed(_read, path, repeats=3)[1])


def _read(path: Path) -> Any:
    return read_table(path, ReadOptions()).typed(ReadOptions())
