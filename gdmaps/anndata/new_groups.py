"""Groups of a query's cells that are mostly unknown.

The reference's coordinates have no room for what it lacks, so the query is drawn on its own.
"""

from typing import Any

import numpy as np
import pandas as pd

from gdmaps.anndata.markers import against_the_rest
from gdmaps.estimators.layout import GradientLayout
from gdmaps.explain.segmenting import segments
from gdmaps.inputs.roles import first_columns
from gdmaps.model.query import Query

FEWEST_CELLS, MOST_DRAWN = 10, 2500  # the second is of the unknown cells, and of the others
MOSTLY, MARKERS = 0.5, 5


def new_groups(
    model: Any, rows: Query, verdicts: dict[str, Any]
) -> tuple[pd.Categorical, pd.DataFrame]:
    """Each cell's new group, if it is in one; and a table of those, the largest first."""
    schema, unknown = rows.fitted.space.schema, verdicts["outside"] > 1
    X, codes = first_columns(rows.matrix, schema.shown), np.full(len(unknown), -1)
    genes, found = np.array(schema.expanded, dtype=object)[schema.slots], list[tuple[Any, ...]]()
    for inside in sorted(_mostly_unknown(model, X, unknown), key=np.sum, reverse=True):
        codes[inside], z = len(found), against_the_rest(X, inside).z
        markers = [genes[j] for j in np.argsort(-z, kind="stable")[:MARKERS] if z[j] > 0]
        nearest = ""
        if isinstance(predicted := verdicts.get("predicted"), pd.Categorical):
            nearest = str(predicted[inside].value_counts().idxmax())
        found.append((inside.sum(), unknown[inside].mean(), nearest, ", ".join(markers)))
    names = pd.Index([f"new {at + 1}" for at in range(len(found))], dtype=str)
    kinds = {"cells": int, "unknown": float, "nearest": str, "markers": str}
    table = pd.DataFrame(found, names, list(kinds)).astype(kinds)
    return pd.Categorical.from_codes(codes, names), table


def described(groups: pd.DataFrame) -> str:
    """The table, in words."""
    lines = ["These groups of query cells look new:"]
    for name, group in groups.iterrows():
        parts = [f"{group['cells']:,} cells", f"{group['unknown']:.0%} unknown"]
        parts += [f"nearest to {group['nearest']!r}"] * bool(group["nearest"])
        parts += [f"high in {group['markers']}"] * bool(group["markers"])
        lines.append(f"  {name}: {', '.join(parts)}.")
    return "\n".join(lines)


def _mostly_unknown(model: Any, X: Any, unknown: np.ndarray) -> list[np.ndarray]:
    """Masks of the segments of the query's own picture that are."""
    if unknown.sum() < FEWEST_CELLS:
        return []
    rng = np.random.default_rng(0)
    sides = [rng.permutation(np.flatnonzero(side))[:MOST_DRAWN] for side in (unknown, ~unknown)]
    drawn = X[np.sort(np.concatenate(sides))]
    labels = np.zeros(len(unknown), int)
    if (drawn[1:] != drawn[:-1]).sum() > FEWEST_CELLS:
        alone = GradientLayout(scale=model.scaled_, n_jobs=model.n_jobs, random_state=0).fit(drawn)
        labels = segments(alone, X if drawn.shape != X.shape else None).labels.to_numpy()
    groups = [labels == label for label in np.unique(labels)]
    return [own for own in groups if unknown[own].sum() >= max(FEWEST_CELLS, MOSTLY * own.sum())]
