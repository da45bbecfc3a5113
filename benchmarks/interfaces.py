"""Every public feature, and the same job through every interface, on a small and a large input."""

import contextlib
import io
import tempfile
from pathlib import Path
from typing import Any

import anndata
import dask.array as da
import pandas as pd
import polars as pl
import scipy.sparse as sp

import gdmaps
from benchmarks.data import Split, synthetic
from benchmarks.measure import header, row, timed
from gdmaps import GradientDiffusionMap, GradientLayout, GradientOuterProduct, explain, plot
from gdmaps.cli import main
from gdmaps.files import read_table


def _jobs(data: Split, folder: Path) -> dict[str, Any]:
    X, y, csv = data.X, data.y, folder / "in.csv"
    frame = pd.DataFrame(X).add_prefix("x")
    frame.assign(y=y).to_csv(csv, index=False)
    cells = anndata.AnnData(
        X, pd.DataFrame({"y": pd.Categorical(y)}, index=map(str, range(len(y))))
    )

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
        "AnnData, with diffusion coordinates": lambda: gdmaps.anndata.embed(cells, "y"),
        "command line, with reading": command,
        "that reading alone": lambda: read_table(csv),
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
