"""What a measured metric adds to a file, written and read; and rows that may be sparse."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import Matrix, is_sparse
from gdmaps.errors import InputError
from gdmaps.graph.frame import Frame
from gdmaps.graph.gauge import Gauge
from gdmaps.graph.ruler import Lookup, Ruler
from gdmaps.inputs.metric_names import MEASURED, PRECOMPUTED
from gdmaps.inputs.metrics import Metric
from gdmaps.inputs.precomputed import Landmarks
from gdmaps.persistence.entries import Entries, Saved, part

_MATRIX = ("dense", "values", "columns", "starts")


def matrix_entries(rows: Matrix) -> Entries:
    """Either the first is None, or the three of a sparse matrix are."""
    stored: tuple[Any, ...] = (rows, None, None, None)
    if is_sparse(rows):
        stored = (None, rows.data, rows.indices, rows.indptr)
    return dict(zip(_MATRIX, stored, strict=True))


def matrix_of(saved: Saved, name: str, shape: tuple[int, int]) -> Matrix:
    """The reverse, from the part of this name."""
    rows, *stored = saved.take(name, " ".join(_MATRIX))
    if rows is None:
        rows = sp.csr_array(tuple(stored), shape)
        rows.check_format()
    if rows.shape != shape:
        raise InputError(f"'{name}/dense' has the wrong type or shape")
    return rows


def metric_entries(metric: Metric, landmarks: Landmarks | None) -> Entries:
    """Those of a schema."""
    entries = part("columns", metric=metric.name, sparse=metric.sparse)
    return entries | (part("landmarks", **vars(landmarks)) if landmarks else {})


def metric_of(saved: Saved) -> tuple[Metric, Landmarks | None]:
    """The reverse."""
    metric = Metric(*saved.take("columns", "metric sparse"))
    if metric.name == PRECOMPUTED:
        return metric, Landmarks(*saved.take("landmarks", "rows mix"))
    if metric.name not in ("euclidean", "cosine", *MEASURED):
        raise InputError(f"{metric.name!r} is no metric")
    return metric, None


def gauge_entries(gauge: Gauge | None) -> Entries:
    """Those of a graph."""
    if gauge is None:
        return {}
    entries = part("gauge", stretch=gauge.stretch, exact=gauge.exact, walks=gauge.walks)
    entries["gauge/nearest"] = gauge.nearest
    if isinstance(ruler := gauge.ruler, Lookup):
        return entries | part("landmarks", source=ruler.source)
    steps = {name: value for name, value in vars(ruler.frame).items() if name != "name"}
    return entries | part("ruler", **steps, **matrix_entries(ruler.rows))


def gauge_of(saved: Saved, values: np.ndarray) -> Gauge | None:
    """The reverse, for vertices with these lifted values."""
    if not (metric := metric_of(saved)[0]).measured:
        return None
    ruler: Ruler | Lookup
    if metric.name == PRECOMPUTED:
        ruler = Lookup(saved["landmarks/source"])
    else:
        frame = Frame(metric.name, *saved.take("ruler", "fill factors owners mix"))
        width = frame(saved["geometry/fill"][None]).shape[1]
        ruler = Ruler.of(frame, matrix_of(saved, "ruler", (len(values), width)))
    stretch, exact, walks, nearest = saved.take("gauge", "stretch exact walks nearest")
    return Gauge(ruler, stretch, exact, walks, nearest, np.ascontiguousarray(values))
