"""What a fitted model can tell about its picture, in the caller's column names."""

from gdmaps.explain.by_column import ByColumn
from gdmaps.explain.changes import Drift, drift
from gdmaps.explain.columns import (
    class_importances,
    column_directions,
    importances,
    local_importances,
    sensitivities,
)
from gdmaps.explain.contrasts import contrast
from gdmaps.explain.curves import effects
from gdmaps.explain.losses import Scores
from gdmaps.explain.mislabels import Mislabels, likely_mislabels
from gdmaps.explain.page import Report, report
from gdmaps.explain.reasoning import Contributions, contributions, reasons
from gdmaps.explain.segmenting import Segments, segments
from gdmaps.explain.summary import Quality, quality

__all__ = [
    "ByColumn",
    "Contributions",
    "Drift",
    "Mislabels",
    "Quality",
    "Report",
    "Scores",
    "Segments",
    "class_importances",
    "column_directions",
    "contrast",
    "contributions",
    "drift",
    "effects",
    "importances",
    "likely_mislabels",
    "local_importances",
    "quality",
    "reasons",
    "report",
    "segments",
    "sensitivities",
]
