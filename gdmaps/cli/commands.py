"""`gdmaps embed` and `gdmaps apply`. Each returns the lines of its summary."""

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import gdmaps
from gdmaps.cli.outputs import check_outputs, write_all
from gdmaps.cli.scoring import how_it_did
from gdmaps.cli.source import find, in_terms_of, opened, row_names
from gdmaps.cli.summary import (
    how_columns_were_used,
    what_was_found,
    what_was_learnt,
    what_was_read,
    wild_values,
)
from gdmaps.errors import InputError, blaming
from gdmaps.explain import Segments, reasons, report, segments
from gdmaps.explain.changes import drift_of
from gdmaps.explain.opening import opened as opened_model
from gdmaps.explain.predictions import doubt, predictions
from gdmaps.explain.segmenting import Segmentation
from gdmaps.files import ReadOptions, Table, write_csv
from gdmaps.inputs.column_type import ColumnType
from gdmaps.inputs.schema import Schema
from gdmaps.model.query import Query

PNG = {"format": "png", "dpi": 150}
SCALES = {"auto": "auto", "yes": True, "true": True, "no": False, "false": False}


def embed(options: Namespace) -> list[str]:
    """Fit a picture to a file, and write what was asked for."""
    check_outputs([options.file], options)
    figures: Any = _plotting() if options.png or options.report else None
    table, reading, adata = opened(options)
    targets = find(table, options.target, "which --target names")
    group = find(table, [options.group] if options.group else [], "which --group names")
    batch = find(table, options.batch, "which --batch names")
    names = row_names(table, adata, options.id)
    if options.id and names.name in targets:
        raise InputError(
            f"{table.path}: column {names.name!r} is both --id and --target.", column=names.name
        )
    features = _features(
        table, adata, options, [*targets, *group, *batch, names.name if options.id else "row_id"]
    )
    if adata is None:
        reading = replace(reading, text=(*reading.text, *group, *batch))
        classes = targets if options.target_type == "classification" else []
        table = _typed(table, reading, features + targets + group + batch, classes)
    y = table.frame[targets[0] if len(targets) == 1 else targets]
    with in_terms_of(table, options, y=targets, groups=group, batch=batch):
        scale, selection = (
            SCALES[options.scale],
            None if adata is None else _selection(adata, options),
        )
        X = table.frame[features] if selection is None else selection.matrix(adata)
        given = {
            "groups": table.frame[group[0]] if group else None,
            "batch": table.frame[batch] if batch else None,
        }
        models = _fit(options, X, y, selection.scale(scale, X) if selection else scale, given)
    model = models[0]
    if selection is None:
        _remember_spelling(model, table)
    else:
        selection.remember(model, adata, targets[0])

    coordinates = [_coordinates(fitted, fitted.embedding_) for fitted in models]
    verdicts, found = pd.DataFrame(predictions(model, each_class=True)), segments(model)
    if model.target_type_ is not None:
        verdicts["doubt"] = doubt(model)
    why = _explained(model, X, found, options.reasons)
    result = pd.concat([names, table.frame[targets], *coordinates, verdicts, *why], axis=1)
    title = f"{table.path.name} by {', '.join(targets)}"
    written = write_all([
        (options.out, lambda path: write_csv(_distinct_headers(result), path)),
        (options.png, lambda path: figures.overview(model, X).savefig(path, **PNG)),
        (options.report, lambda path: report(model, X, names=names, title=title).save(path)),
        (options.save, lambda path: gdmaps.save(model, path)),
    ])  # fmt: skip
    said = [*what_was_read(table, X), *how_columns_were_used(model, X)]
    said += [*what_was_learnt(model, targets), *wild_values(model, table)]
    return [*said, *what_was_found(found), written]


def apply(options: Namespace) -> list[str]:
    """Place a file's rows in a saved model."""
    check_outputs([options.file, options.model], options)
    draw: Any = _plotting().new_rows if options.png else None
    model = gdmaps.load(options.model).set_params(n_jobs=options.n_jobs)
    table, reading, adata = opened(options)
    names = row_names(table, adata, options.id)
    whole, batch, X = table, find(table, options.batch, "which --batch names"), adata
    batches = table.frame[batch] if batch else None
    if adata is None:
        if batch:
            batches = _typed(table, replace(reading, text=tuple(batch)), batch, []).frame
        table, X = _as_fitted(table, reading, model.fitted_.space.schema)
    with in_terms_of(table, options, batch=batch), opened_model(model) as fitted:
        if adata is None:
            rows = Query.read(fitted, X, batches)
        else:
            rows, X = gdmaps.anndata.mapping.read_cells(fitted, adata, batches)
        placed, verdicts = rows.coordinates, pd.DataFrame(predictions(model, rows, True))
        why = []
        # A linear projection has no graph, and a model saved by 0.1 no rows to explain against.
        if fitted.space.sample is not None:
            found = None
            if fitted.embedding is not None:
                found = Segmentation.of(fitted, fitted.space.sample, explained=False).of_rows(rows)
            why = _explained(model, X, found, options.reasons)
        changed = None if batch else drift_of(rows, verdicts["outside"], X, adata)
        scored = how_it_did(model, whole, reading, rows)
    result = pd.concat([names, _coordinates(model, placed), verdicts, *why], axis=1)
    written = write_all([
        (options.out, lambda path: write_csv(_distinct_headers(result), path)),
        (options.png, lambda path: draw(model, X, batch=batches).figure.savefig(path, **PNG)),
    ])  # fmt: skip
    outside = f"Rows outside the fitted data (outside > 1): {(verdicts['outside'] > 1).sum():,}."
    said = what_was_read(table, X if adata is None else adata)
    return [*said, outside, *[str(changed)] * bool(changed), *scored, written]


def _plotting() -> Any:
    """gdmaps.plot, asked for early so that a missing extra is known before the fit."""
    plot = gdmaps.plot
    plot.plt.switch_backend("agg")
    return plot


def _selection(adata: Any, options: Namespace) -> Any:
    mask = None if options.mask_var.lower() == "none" else options.mask_var
    return gdmaps.anndata.selecting.Selection.of(adata, options.layer, options.use_rep, mask)


def _features(table: Table, adata: Any, options: Namespace, reserved: list[Any]) -> list[str]:
    """The names of the columns to predict from; none for an AnnData, which has its own matrix."""
    if adata is not None:
        if options.keep or options.drop:
            raise InputError(f"{table.path}: --keep and --drop are for tables; subset genes first.")
        return []
    if options.layer or options.use_rep or options.mask_var != "auto":
        raise InputError(f"{table.path}: --layer, --use-rep and --mask-var are for h5ad files.")
    unwanted = {*reserved, *find(table, options.drop, "which --drop names")}
    wanted = find(table, options.keep, "which --keep names") or table.frame.columns
    if not (columns := [name for name in dict.fromkeys(wanted) if name not in unwanted]):
        raise InputError(f"{table.path}: no column is left to predict the target from.")
    return columns


def _typed(table: Table, reading: ReadOptions, names: list[str], classes: list[str]) -> Table:
    """Those columns, typed. Class codes such as 7.1 and 7.10 stay as they were written."""
    typed = replace(table, frame=table.frame[list(dict.fromkeys(names))]).typed(reading)
    for name in classes:
        values = typed.frame[name]
        written = table.frame[name][values.notna()]
        if values.dtype.kind == "f" and (values % 1).any() and written.nunique() > values.nunique():
            typed.frame[name] = written.astype(object)
    return typed


def _remember_spelling(model: Any, table: Table) -> None:
    """The model was fitted on typed columns. Tell it how the file spelt them."""
    schema, record = model.fitted_.space.schema, model.fitted_.record
    spelt = dict(zip(table.frame.columns, table.types, strict=True))

    def as_spelt(name: str, own: ColumnType) -> ColumnType:
        return replace(spelt[name], kind=own.kind, labels=own.labels)

    types = tuple(map(as_spelt, schema.columns, schema.table.types, strict=True))
    targets = {name: as_spelt(name, own) for name, own in record.target_columns.items()}
    fitted = model.fitted_.with_schema(replace(schema, table=replace(schema.table, types=types)))
    model.fitted_ = replace(fitted, record=replace(record, target_columns=targets))


def _as_fitted(table: Table, reading: ReadOptions, schema: Schema) -> tuple[Table, Any]:
    """The table read by the model's own types, and its rows in the model's columns."""
    types = schema.table.types if schema.table else [ColumnType("number")] * schema.count
    needed = {
        name: t for name, t in zip(schema.columns, types, strict=True) if t.kind != "left out"
    }
    found = find(table, list(needed), "which the model needs")
    table = replace(table, frame=table.frame[found]).typed(reading, list(needed.values()))
    X = table.frame.set_axis(list(needed), axis=1).reindex(columns=schema.columns)
    if schema.table is None:
        return table, X.to_numpy(np.float64, na_value=np.nan)
    return table, X if schema.by_name else X.set_axis(range(schema.count), axis=1)


def _fit(options: Namespace, X: Any, y: Any, scale: Any, given: dict[str, Any]) -> list[Any]:
    """The models to write: the picture, the diffusion map, or both."""
    names = ("target_type", "metric", "n_neighbors", "supervision", "random_state", "n_jobs")
    parameters = {name: vars(options)[name] for name in names}
    marker = None if options.unlabeled.lower() == "none" else options.unlabeled
    if marker not in (None, "auto") and np.asarray(y[:1]).dtype.kind in "iuf":
        with blaming("unlabeled"):
            marker = pd.to_numeric(marker)
    parameters |= {"unlabeled": marker, "scale": scale}
    parameters["verbose"] = not options.quiet and sys.stderr.isatty()
    if options.diffusion is None and not options.no_picture:
        layout = gdmaps.GradientLayout(tightness=options.tightness, **parameters)
        return [layout.fit(X, y, **given)]
    count = "auto" if options.diffusion is None else options.diffusion
    diffusion = gdmaps.GradientDiffusionMap(count, **parameters).fit(X, y, **given)
    if options.no_picture:
        return [diffusion]
    return [gdmaps.GradientLayout.from_map(diffusion, tightness=options.tightness), diffusion]


def _coordinates(model: Any, values: np.ndarray) -> pd.DataFrame:
    stems = {gdmaps.GradientLayout: "picture", gdmaps.GradientDiffusionMap: "diffusion"}
    stem = stems.get(type(model), "component")
    # The cast keeps seven digits, which is more than the coordinates mean and quicker to write.
    names = [f"{stem}_{j + 1}" for j in range(values.shape[1])]
    return pd.DataFrame(values.astype(np.float32), columns=names)


def _explained(model: Any, X: Any, found: Segments | None, count: int) -> list[Any]:
    """Each row's segment and reasons, as far as the model has them."""
    parts: list[Any] = [] if found is None else [found.names]
    if model.target_type_ is not None and model.fitted_.space.schema.has_columns:
        parts.append(reasons(model, X, count))
    return [part.reset_index(drop=True) for part in parts]


def _distinct_headers(result: pd.DataFrame) -> pd.DataFrame:
    """The file's own columns, which come first, keep their names; ours give way."""
    repeats = zip(result.columns, result.columns.duplicated(), strict=True)
    return result.set_axis([f"gdmaps_{name}" if again else name for name, again in repeats], axis=1)
