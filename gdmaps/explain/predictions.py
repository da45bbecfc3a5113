"""The per-row verdicts that go beside coordinates in a table."""

from typing import Any

import numpy as np

from gdmaps.explain.opening import opened


def predictions(model: Any, X: Any = None) -> dict[str, Any]:
    """Columns `predicted` and, for classes, `confidence`; for new rows X, `outside` too.

    Without X they are the fitted rows', each made without the row's label.
    """
    import pandas as pd

    columns: dict[str, Any] = {}
    with opened(model) as fitted:
        matrix = None if X is None else fitted.space.read(X)
        if (target := fitted.record.target) is not None:
            rows = np.arange(len(fitted.record.distinct))
            response = fitted.left_out(rows) if matrix is None else fitted.respond(matrix)
            decided = target.named(target.choose(response))
            if target.classes is not None:
                columns["predicted"] = pd.Categorical(decided, target.classes)
                columns["confidence"] = response.max(axis=1)
            elif decided.ndim == 1:
                columns["predicted"] = decided
            else:
                columns |= {f"predicted_{j + 1}": output for j, output in enumerate(decided.T)}
        if matrix is not None:
            columns["outside"] = fitted.outside_score(matrix)
    return columns
