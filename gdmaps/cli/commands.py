"""`gdmaps embed` and `gdmaps apply`. Each returns the lines of its summary."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gdmaps
from gdmaps.atomic import replacing
from gdmaps.cli.source import find, in_terms_of, listed, read, row_names
from gdmaps.errors import InputError, blaming
from gdmaps.explain import importances, quality, report
from gdmaps.explain.predictions import predictions
from gdmaps.files import Table, write_csv

PNG = {"format": "png", "dpi": 150}


def embed(options: Namespace) -> list[str]:
    """Fit a picture to a file, and write what was asked for."""
    _check_outputs([options.file], [options.out, options.png, options.report, options.save])
    figures: Any = _plotting() if options.png or options.report else None
    table, adata = read(options, [name for name in (options.id, options.group) if name])
    targets = find(table, options.target, "which --target names")
    group = find(table, [options.group], "which --group names")[0] if options.group else None
    names = row_names(table, adata, options.id)
    if options.id and names.name in targets:
        raise InputError(
            f"{table.path}: column {names.name!r} is both --id and --target.", column=names.name
        )
    X = _features(table, adata, options, [*targets, group, names.name if options.id else "row_id"])
    y = table.frame[targets[0] if len(targets) == 1 else targets]
    with in_terms_of(table, options, y=targets, groups=[group or ""]):
        models = _fit(options, X, y, None if group is None else table.frame[group])
    model = models[0]
    if adata is not None:
        gdmaps.anndata.remember_source(model, adata, options.layer, options.use_rep)

    coordinates = [_coordinates(fitted, fitted.embedding_) for fitted in models]
    result = pd.concat(
        [names, table.frame[targets], *coordinates, pd.DataFrame(predictions(model))], axis=1
    )
    title = f"{table.path.name} by {', '.join(targets)}"
    written = _write_all({
        options.out: lambda path: write_csv(_distinct_headers(result), path),
        options.png: lambda path: figures.overview(model, X).savefig(path, **PNG),
        options.report: lambda path: report(model, X, names=names, title=title).save(path),
        options.save: lambda path: gdmaps.save(model, path),
    })  # fmt: skip
    return [*_what_was_read(table, X), *_what_was_learnt(model, targets), written]


def apply(options: Namespace) -> list[str]:
    """Place a file's rows in a saved model."""
    _check_outputs([options.file, options.model], [options.out, options.png])
    figures: Any = _plotting() if options.png else None
    model = gdmaps.load(options.model).set_params(n_jobs=options.n_jobs)
    schema = model.fitted_.space.schema
    encoding = schema.table
    kinds = dict(zip(encoding.columns, encoding.kinds, strict=True)) if encoding else {}
    labels = [name for name, kind in kinds.items() if kind == "label"]
    table, adata = read(options, labels + [options.id] * bool(options.id))
    if adata is None:
        needed = [name for name in schema.columns if kinds.get(name) != "left out"]
        X = table.frame[find(table, needed, "which the model needs")].set_axis(needed, axis=1)
        X = X.reindex(columns=encoding.columns) if encoding else X.to_numpy()
    with in_terms_of(table, options):
        X = X if adata is None else gdmaps.anndata.query_matrix(adata, model)
        placed, verdicts = model.transform(X), pd.DataFrame(predictions(model, X))
    names = row_names(table, adata, options.id)
    result = pd.concat([names, _coordinates(model, placed), verdicts], axis=1)
    written = _write_all({
        options.out: lambda path: write_csv(_distinct_headers(result), path),
        options.png: lambda path: figures.new_rows(model, X).figure.savefig(path, **PNG),
    })  # fmt: skip
    outside = f"Rows outside the fitted data (outside > 1): {(verdicts['outside'] > 1).sum():,}."
    return [*_what_was_read(table, X), outside, written]


def _plotting() -> Any:
    """gdmaps.plot, asked for early so that a missing extra is known before the fit."""
    plot = gdmaps.plot
    plot.plt.switch_backend("agg")
    return plot


def _features(table: Table, adata: Any, options: Namespace, reserved: list[Any]) -> Any:
    if adata is not None:
        if options.keep or options.drop:
            raise InputError(f"{table.path}: --keep and --drop are for tables; subset genes first.")
        with in_terms_of(table, options):
            return gdmaps.anndata.matrix_of(adata, options.layer, options.use_rep)
    if options.layer or options.use_rep:
        raise InputError(f"{table.path}: --layer and --use-rep are for h5ad files.")
    unwanted = {*reserved, *find(table, options.drop, "which --drop names")}
    wanted = find(table, options.keep, "which --keep names") or table.frame.columns
    if not (columns := [name for name in dict.fromkeys(wanted) if name not in unwanted]):
        raise InputError(f"{table.path}: no column is left to predict the target from.")
    return table.frame[columns]


def _fit(options: Namespace, X: Any, y: Any, groups: Any) -> list[Any]:
    """The models to write: the picture, the diffusion map, or both."""
    names = ("target_type", "metric", "n_neighbors", "supervision", "random_state", "n_jobs")
    parameters = {name: vars(options)[name] for name in names}
    marker = None if options.unlabeled.lower() == "none" else options.unlabeled
    if marker not in (None, "auto") and np.asarray(y[:1]).dtype.kind in "iuf":
        with blaming("unlabeled"):
            marker = pd.to_numeric(marker)
    parameters |= {"unlabeled": marker, "verbose": not options.quiet}
    if options.diffusion is None and not options.no_picture:
        layout = gdmaps.GradientLayout(tightness=options.tightness, **parameters)
        return [layout.fit(X, y, groups=groups)]
    count = "auto" if options.diffusion is None else options.diffusion
    diffusion = gdmaps.GradientDiffusionMap(count, **parameters).fit(X, y, groups=groups)
    if options.no_picture:
        return [diffusion]
    return [gdmaps.GradientLayout.from_map(diffusion, tightness=options.tightness), diffusion]


def _coordinates(model: Any, values: np.ndarray) -> pd.DataFrame:
    stems = {gdmaps.GradientLayout: "picture", gdmaps.GradientDiffusionMap: "diffusion"}
    stem = stems.get(type(model), "component")
    # The cast keeps seven digits, which is more than the coordinates mean and quicker to write.
    names = [f"{stem}_{j + 1}" for j in range(values.shape[1])]
    return pd.DataFrame(values.astype(np.float32), columns=names)


def _distinct_headers(result: pd.DataFrame) -> pd.DataFrame:
    """The file's own columns, which come first, keep their names; ours give way."""
    repeats = zip(result.columns, result.columns.duplicated(), strict=True)
    return result.set_axis([f"gdmaps_{name}" if again else name for name, again in repeats], axis=1)


def _check_outputs(inputs: list[Path], outputs: list[Path | None]) -> None:
    taken = list(inputs)
    for path in filter(None, outputs):
        for other in taken:
            both = path.exists() and other.exists()
            if path.resolve() == other.resolve() or (both and path.samefile(other)):
                role = "an input" if other in inputs else "named for two outputs"
                raise InputError(
                    f"{path} is {role}, and would be overwritten. Choose another name."
                )
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{path} cannot be written: name a file in a folder that exists.")
        taken.append(path)


def _write_all(writers: dict[Path | None, Callable[[Path], object]]) -> str:
    """No file appears until every one has been written."""
    with ExitStack() as stack:
        for path, write in writers.items():
            if path is not None:
                write(stack.enter_context(replacing(path)))
    return f"Wrote {', '.join(str(path) for path in writers if path)}."


def _what_was_read(table: Table, X: Any) -> list[str]:
    return [
        f"Read {X.shape[0]:,} rows and {X.shape[1]:,} feature columns from {table.path}.",
        *table.notes,
    ]


def _what_was_learnt(model: Any, targets: list[str]) -> list[str]:
    left_out = [f"{name!r} ({reason})" for name, reason in model.left_out_.items()]
    more = f" and {len(left_out) - 12} more" * (len(left_out) > 12)
    lines = [f"Left out: {', '.join(left_out[:12])}{more}."] if left_out else []
    if model.target_type_ is None:
        return [*lines, "The target was not used, since --supervision is 0."]
    kind = "numbers" if model.target_type_ == "regression" else "yes-or-no labels"
    if model.target_type_ == "classification":
        kind = f"{len(model.classes_)} classes ({listed(model.classes_.tolist(), 6)})"
    unlabelled = int((~model.fitted_.record.target.labelled).sum())
    without = f"; {unlabelled:,} rows have no label" if unlabelled else ""
    top = (f"{name!r} {share:.0%}" for name, share in importances(model).top(5).items())
    lines += [f"Read the target {listed(targets)} as {kind}{without}.", str(quality(model))]
    return [*lines, f"Top columns: {', '.join(top)}."]
