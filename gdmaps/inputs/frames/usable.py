"""Which typed columns can help. The verdicts do not depend on the order of the rows."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from gdmaps.errors import listed
from gdmaps.inputs.frames.labels import FEW_LABELS
from gdmaps.inputs.frames.stored import as_floats
from gdmaps.inputs.frames.typer import Typed
from gdmaps.inputs.roles import FEWEST_GAPS

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|identifier)($|[\W_])|^(index|idx|key|row|no\.?|#|unnamed: \d+|)$)"
    r"|[a-z]I[Dd]$"
)
_COUNTER_NAME = re.compile(r"(?i)x|\.\.\.1|(.*[\W_])?(sample|record|obs|case|no\.?|nr|num|number)")
COUNTED_ROWS = 20  # in so many, whole numbers do not all differ, or keep rising, by chance


def left_out_reasons(frame: pd.DataFrame, typed: Typed) -> dict[int, str]:
    """Why each column is left out, by position. What may lose or fake a signal gets a warning."""
    # Of many numeric columns, only constants and whole numbers that may all differ need a look.
    plain = np.setdiff1d(np.arange(frame.shape[1]), list(typed.converted))
    glance = frame.iloc[:: max(1, len(frame) // 32)].take(plain, axis=1).to_numpy(np.float64)
    plain = plain[~((_span(glance) > 0) & (np.floor(glance) < glance).any(axis=0))]
    block = frame.take(plain, axis=1).to_numpy(np.float64)
    plain = plain[~(_span(block) > 0) | (_span(block) + 1 >= (block == block).sum(axis=0))]

    reasons, lost, rising = {}, [], []
    for j, values in sorted(({j: frame.iloc[:, j].array for j in plain} | typed.converted).items()):
        name, kind = str(frame.columns[j]), typed.types[j].kind
        judge = _of_labels if kind == "label" else _of_quantity
        if reason := "nested values" if kind == "left out" else judge(values, kind, name):
            reasons[int(j)], gaps = reason, pd.isna(values).any()
            harmless = reason == "empty" or (not gaps and (kind != "label" or "constant" in reason))
            lost += [name] * (not harmless and not _ID_NAME.search(name))
        elif kind == "number" and len(values) >= COUNTED_ROWS:
            steps = np.diff(as_floats(values))
            rising += [name] * bool(((steps >= 1) & (steps == np.floor(steps))).all())
    for names, finding in (
        (lost, "left out, with any signal in it. To use it, make it numbers or shared labels"),
        (rising, "only rises with the row number. If it counts sorted rows, drop it"),
    ):
        if names:
            warnings.warn(f"{listed(names, 3)}: {finding}.", stacklevel=2)
    return reasons


@np.errstate(invalid="ignore")
def _span(block: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(block, axis=0) - np.fmin.reduce(block, axis=0)


def _of_quantity(stored: Any, kind: str, name: str) -> str:
    values, n = as_floats(stored), len(stored)
    if not (values := values[~np.isnan(values)]).size or np.isinf(values).any():
        return "" if values.size else "empty"
    low, span = values.min(), np.ptp(values)
    if kind == "number" and len(values) > 2 and (values == np.floor(values)).all():
        # A short run that starts elsewhere, such as 1990 to 2020, is likelier a measurement.
        counts = span + 1 == n >= (10 if low in (0, 1) else 500) or _ID_NAME.search(name)
        counts = counts or (_COUNTER_NAME.fullmatch(name) and span < 3 * n and n >= COUNTED_ROWS)
        if counts and pd.Series(stored).dropna().is_unique:
            return "an ID"
    return "" if span or n - len(values) >= FEWEST_GAPS else "a constant"


def _of_labels(labels: pd.Categorical, kind: str, name: str) -> str:
    counts = labels.value_counts().loc[lambda counts: counts > 0]
    distinct, rows = len(counts), counts.sum()
    if distinct == 0 or (distinct == 1 and rows == len(labels)):
        return "a constant" if distinct else "empty"
    if distinct == rows > 2 or distinct > FEW_LABELS:
        words = np.mean([len(label.split()) for label in counts.index[:1000]])
        if words >= 6 or (words >= 3 and distinct > rows / 2):
            return "free text"
        if distinct > rows / 2:
            return "an ID" if distinct == rows else "nearly an ID"
    return ""
