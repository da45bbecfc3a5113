"""What a fitted model can tell about its picture, in the caller's column names."""

from gdmaps.explain.changes import Drift, drift
from gdmaps.explain.columns import (
    ByColumn,
    class_importances,
    column_directions,
    importances,
    local_importances,
)
from gdmaps.explain.losses import Scores
from gdmaps.explain.mislabels import Mislabels, likely_mislabels
from gdmaps.explain.page import Report, report
from gdmaps.explain.summary import Quality, quality

__all__ = [
    "ByColumn",
    "Drift",
    "Mislabels",
    "Quality",
    "Report",
    "Scores",
    "class_importances",
    "column_directions",
    "drift",
    "importances",
    "likely_mislabels",
    "local_importances",
    "quality",
    "report",
]
