"""Tables with text, dates and gaps: predictions beside CatBoost's, and the picture."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from scipy.stats import gmean
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.data import Split, mixed
from benchmarks.measure import header, row, timed
from gdmaps import GradientLayout

TURNS = 3


def run(folder: Path) -> None:
    """One row for each set, with means over the turns."""
    found = defaultdict(list)
    for turn in range(TURNS):
        for data in mixed(folder, None, turn):
            found[data.name].append(_scores(data))
    means = {name: np.mean(scores, axis=0) for name, scores in found.items()}
    header("set", "skill", "CatBoost's", "the picture's", "total off", "s", "CatBoost's")
    for name, (*skills, off, seconds, theirs) in means.items():
        shown = "" if np.isnan(off) else f"{off:.1%}"
        row(name, *(f"{skill:.3f}" for skill in skills), shown, f"{seconds:.2f}", f"{theirs:.2f}")
    table = np.array(list(means.values()))
    row("mean", *(f"{skill:.3f}" for skill in table[:, :3].mean(axis=0)), "", "", "")
    print(f"\nLoss over CatBoost's: {gmean((1 - table[:, 0]) / (1 - table[:, 1])):.3f}")


def _scores(data: Split) -> list[float]:
    classes = np.unique(data.y) if data.task == "classification" else None
    y, y_new = (v if classes is None else v[:, None] == classes for v in (data.y, data.y_new))

    def skill(predicted: np.ndarray) -> float:
        return float(1 - ((predicted - y_new) ** 2).sum() / ((y.mean(axis=0) - y_new) ** 2).sum())

    def respond(model: Any, X: Any) -> np.ndarray:
        return model.predict(X) if classes is None else model.predict_proba(X)

    ours, seconds = timed(GradientLayout(target_type=data.task, random_state=0).fit, data.X, data.y)
    voters = KNeighborsRegressor(max(10, len(y) // 100)).fit(ours.embedding_, 1.0 * y)
    off = abs(ours.predict(data.X).sum() / y.sum() - 1) if classes is None else np.nan
    (X, labels), new = for_catboost(data.X), for_catboost(data.X_new)[0]
    kind = CatBoostRegressor if classes is None else CatBoostClassifier
    peer = kind(cat_features=labels, silent=True, allow_writing_files=False)
    theirs = timed(peer.fit, X, data.y if classes is None else y.argmax(axis=1))[1]
    skills = (
        respond(ours, data.X_new),
        respond(peer, new),
        voters.predict(ours.transform(data.X_new)),
    )
    return [*map(skill, skills), off, seconds, theirs]


def for_catboost(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """It takes no dates, and no gaps among labels."""
    dates = list(frame.select_dtypes(["datetime", "datetimetz"]))
    labels = [name for name in frame.select_dtypes(exclude=["number", "bool"]) if name not in dates]
    ready = {name: frame[name].astype("int64") for name in dates}
    ready |= {name: frame[name].astype(object).fillna("?").astype(str) for name in labels}
    return frame.assign(**ready), labels
