"""The per-row verdicts that go beside coordinates in a table."""

from typing import Any

import numpy as np

from gdmaps.explain.fitted import Fitted


def predictions(model: Any, X: Any = None) -> dict[str, Any]:
    """Columns `predicted` and, for classes, `confidence`; for new rows X, `outside` too.

    Without X they are the fitted rows', each made without the row's label.
    """
    import pandas as pd

    fitted = Fitted(model)
    columns: dict[str, Any] = {}
    if (target := fitted.record.target) is not None:
        rows = np.arange(len(fitted.record.nodes))
        response = fitted.held_out(rows) if X is None else fitted.model._apply("_respond", X)
        decided = target.named(target.choose(response))
        if target.classes is not None:
            columns["predicted"] = pd.Categorical(decided, target.classes)
            columns["confidence"] = response.max(axis=1)
        elif decided.ndim == 1:
            columns["predicted"] = decided
        else:
            columns |= {f"predicted_{j + 1}": output for j, output in enumerate(decided.T)}
    if X is not None:
        columns["outside"] = fitted.model.outside_score(X)
    return columns
