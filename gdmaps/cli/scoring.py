"""How a model did on a file that holds the target."""

from dataclasses import replace
from typing import Any

import numpy as np

from gdmaps.cli.source import find
from gdmaps.errors import InputError, listed
from gdmaps.files import ReadOptions, Table
from gdmaps.inputs.targets import labelled_values
from gdmaps.model.query import Query


def how_it_did(model: Any, table: Table, reading: ReadOptions, query: Query) -> list[str]:
    """The scores of the rows of a table that is not yet typed; nothing if it has no target."""
    columns = model.fitted_.record.target_columns
    try:
        names = find(table, list(columns), "")
    except InputError:
        return []
    if not names:
        return []
    target = model.fitted_.supervised().target
    try:
        typed = replace(table, frame=table.frame[names]).typed(reading, list(columns.values()))
        given = labelled_values(typed.frame, len(typed.frame), model.unlabeled)[0]
        if not given.any():
            return []
        new = target.like(typed.frame, model.unlabeled)
    except InputError as error:
        return [f"The predictions were not scored. {error}"]
    lines, rows = [], np.flatnonzero(new.labelled)
    if unknown := int(given.sum()) - len(rows):
        lines.append(
            f"{unknown:,} row(s) are of a class that the fit never saw, and are not scored."
        )
    if not len(rows):
        return lines
    response = query.verdicts[0][rows]
    truth, scores = target.as_response(new.y[rows]), []
    errors, squares = (
        ((truth - guess) ** 2).sum(axis=0) for guess in (response, truth.mean(axis=0))
    )
    if np.ptp(truth, axis=0).any():
        scores.append(
            f"skill {target.skill(errors, squares):.2f} (the fit's was {model.skill_:.2f})"
        )
    if target.kind == "regression":
        scores.append(f"root-mean-square error {np.sqrt(errors.mean() / len(rows)):.4g}")
    else:
        scores.append(f"error rate {np.mean(target.choose(response) != new.y[rows]):.3f}")
    return [f"Scored against {listed(names)} in {len(rows):,} rows: {', '.join(scores)}.", *lines]
