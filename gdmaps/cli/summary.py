"""What the commands say once they are done."""

from dataclasses import replace
from typing import Any

from gdmaps.errors import listed
from gdmaps.explain import Segments, importances, likely_mislabels, quality
from gdmaps.explain.reasoning import what_is_explained
from gdmaps.files import Table
from gdmaps.gradients.wild import described
from gdmaps.inputs.metric_names import IN_UNITS
from gdmaps.inputs.tables import TableEncoding, is_table

MOST_LISTED = 12


def what_was_read(table: Table, X: Any) -> list[str]:
    """The size of the input, and the reader's notes."""
    size = f"Read {X.shape[0]:,} rows and {X.shape[1]:,} feature columns from {table.path}."
    return [size, *table.notes]


def how_columns_were_used(model: Any, X: Any) -> list[str]:
    """Each column's kind or the reason for leaving it out, and the scaling."""
    encoding = model.fitted_.space.schema.table
    lines = [] if encoding is None else [*_kinds(encoding), *_left_out(encoding, X)]
    if (batches := model.fitted_.record.batches) is not None and len(batches.names) > 1:
        names = listed(batches.labels.tolist(), 6)
        lines.append(f"Took {len(batches.names):,} batches out of the picture: {names}.")
    if (metric := model.fitted_.space.schema.metric).measured and metric.name not in IN_UNITS:
        return [*lines, f"Rows were compared by {metric.name} distance."]
    if model.scaled_:
        return [*lines, "The columns were standardised (--scale no keeps their units)."]
    return [*lines, "The columns kept their own units (--scale yes standardises them)."]


def _kinds(encoding: TableEncoding) -> list[str]:
    named, lines = list(zip(encoding.columns, encoding.types, strict=True)), []
    for kind in ("number", "date", "duration", "label"):
        if names := [name for name, read in named if read.kind == kind]:
            lines.append(f"Read as {kind}s: {listed(names, MOST_LISTED)}.")
    return lines


def _left_out(encoding: TableEncoding, X: Any) -> list[str]:
    """With an entry of each, so that a quantity in a strange spelling is seen for what it is."""
    told = []
    for name, reason in list(encoding.left_out.items())[:MOST_LISTED]:
        entries = X[name].dropna()[:1].tolist() if is_table(X) else []
        told.append(f"{name!r} ({reason}{', such as ' * len(entries)}{listed(entries)})")
    more = len(encoding.left_out) - len(told)
    return [f"Left out: {', '.join(told)}{f' and {more:,} more' * bool(more)}."] if told else []


def what_was_learnt(model: Any, targets: list[str]) -> list[str]:
    """How the target was read, how well it is predicted, and by what."""
    if model.target_type_ is None:
        return ["The target was not used, since --supervision is 0."]
    kind = "numbers" if model.target_type_ == "regression" else "yes-or-no labels"
    if model.target_type_ == "classification":
        kind = f"{len(model.classes_)} classes ({listed(model.classes_.tolist(), 6)})"
    unlabelled = int((~model.fitted_.record.target.labelled).sum())
    without = f"; {unlabelled:,} rows have no label" if unlabelled else ""
    top = [f"{name!r} {share:.0%}" for name, share in importances(model).top(5).items()]
    read = f"Read the target {listed(targets)} as {kind}{without}."
    lines = [read, str(quality(model))]
    if top:
        lines += [f"Top columns: {', '.join(top)}.", likely_mislabels(model, 0).estimate]
        lines.append(f"Reasons tell how far a column moves {what_is_explained(model.fitted_)}.")
    return lines


def what_was_found(found: Segments) -> list[str]:
    """The table of segments, or of the largest."""
    if len(found) <= MOST_LISTED:
        return [*["Segments:"] * bool(found), str(found)]
    largest = replace(found, table=found.table.nlargest(MOST_LISTED, "rows").sort_index())
    return [f"The {MOST_LISTED} largest of {len(found):,} segments:", str(largest)]


def wild_values(model: Any, table: Table) -> list[str]:
    """The target's values that were set aside, by their rows in the file."""
    rows = model.wild_rows_
    if not len(rows):
        return []
    return [f"Note: {described(model.fitted_.record.target, rows, table.word)}"]
