"""The per-row verdicts that go beside coordinates in a table."""

from typing import Any

import numpy as np
import pandas as pd

from gdmaps.explain.mislabels import doubts
from gdmaps.explain.opening import opened
from gdmaps.model.query import Query

PROBABILITY = "probability_"


def predictions(model: Any, rows: Query | None = None, each_class: bool = False) -> dict[str, Any]:
    """Columns `predicted` and, for classes, `confidence`; for new rows, `outside` too.

    Without rows they are the fitted rows', each made without the row's label.
    """
    columns: dict[str, Any] = {}
    with opened(model) as fitted:
        if (target := fitted.record.target) is not None:
            every = np.arange(len(fitted.record.distinct))
            response = fitted.left_out(every) if rows is None else rows.verdicts[0]
            decided = target.named(target.choose(response))
            if target.classes is not None:
                columns["predicted"] = pd.Categorical(decided, target.classes)
                columns["confidence"] = response.max(axis=1)
            elif decided.ndim == 1:
                columns["predicted"] = decided
            else:
                columns |= {f"predicted_{j + 1}": output for j, output in enumerate(decided.T)}
            if each_class and target.kind != "regression":
                names = range(1, target.width + 1) if target.classes is None else target.classes
                pairs = zip(names, response.T.astype(np.float32), strict=True)
                columns |= {f"{PROBABILITY}{name}": values for name, values in pairs}
        if rows is not None:
            columns["outside"] = rows.verdicts[1]
    return columns


def doubt(model: Any) -> np.ndarray:
    """Each fitted row's `Mislabels.score`; NaN without a label, or if nothing can be predicted."""
    with opened(model) as fitted:
        scores = np.full(len(fitted.record.distinct), np.nan, np.float32)
        if fitted.predictable:
            rows = fitted.record.labelled_rows()
            scores[rows] = doubts(fitted, rows)[1]
    return scores
