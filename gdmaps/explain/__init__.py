"""What a fitted model can tell about its picture, in the caller's column names."""

from gdmaps.explain.columns import (
    ByColumn,
    class_importances,
    column_directions,
    importances,
    local_importances,
)
from gdmaps.explain.mislabels import Mislabels, likely_mislabels
from gdmaps.explain.page import Report, report
from gdmaps.explain.summary import Quality, Scores, quality

__all__ = [
    "ByColumn",
    "Mislabels",
    "Quality",
    "Report",
    "Scores",
    "class_importances",
    "column_directions",
    "importances",
    "likely_mislabels",
    "local_importances",
    "quality",
    "report",
]
