"""Whether the verdict, the interval and the outside score keep their stated rates."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.data import from_file
from benchmarks.measure import header, row
from gdmaps import GradientLayout, GradientOuterProduct, explain

DRAWS = 100
Draw = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray, dict[str, Any]]]
CLASS_SETS = ("fashion_mnist", "isolet", "letter", "mnist", "optdigits", "pendigits", "usps")


def _shifted(n: int, d: int, positives: int, shift: float) -> Draw:
    def draw(r: np.random.Generator) -> Any:
        y = 1 * (np.arange(n) < positives)
        return r.normal(size=(n, d)) + shift * np.outer(y, np.eye(d)[0]), y, {}

    return draw


def _near_copies(r: np.random.Generator) -> Any:
    X, y, _ = _shifted(200, 10, 100, 0)(r)
    return np.r_[X, X + 1e-3 * r.normal(size=X.shape)], np.r_[y, y], {}


def _oversampled(r: np.random.Generator) -> Any:
    rows = np.r_[:400, r.integers(40, size=320)]
    return r.integers(2, size=(400, 12))[rows], 1 * (rows < 40), {}


def _donors(r: np.random.Generator) -> Any:
    donor = np.arange(300) // 30
    return r.normal(size=(10, 8))[donor] + r.normal(size=(300, 8)), donor % 2, {"groups": donor}


def _field(X: np.ndarray, y: np.ndarray, seed: int, **extras: Any) -> GradientOuterProduct:
    return GradientOuterProduct(1, random_state=seed, n_jobs=1).fit(X, y, **extras)


def _each_draw(task: Callable[..., Any], *arguments: Any) -> np.ndarray:
    return np.array(Parallel(-1)(delayed(task)(*arguments, seed) for seed in range(DRAWS)))


def _judged(draw: Draw, seed: int) -> tuple[float, float]:
    X, y, extras = draw(np.random.default_rng(seed))
    model = _field(X, y, seed, **extras)
    return explain.quality(model).predictable, model.skill_


def verdicts() -> None:
    """How often noise, and then weak signals, are called predictable."""
    header("two classes", "called predictable", "mean skill")
    for name, draw in {
        "noise, 20 x 10": _shifted(20, 10, 10, 0),
        "noise, 60 x 200": _shifted(60, 200, 30, 0),
        "noise, 10 positives in 500": _shifted(500, 10, 10, 0),
        "noise, 1,500 x 30": _shifted(1500, 30, 750, 0),
        "noise, each row beside a near copy": _near_copies,
        "noise, 12 bits with one class oversampled": _oversampled,
        "noise, by 10 donors with `groups`": _donors,
        "30 rows, 2.5 deviations apart": _shifted(30, 10, 15, 2.5),
        "300 rows, 0.6 apart": _shifted(300, 10, 150, 0.6),
        "20 positives in 2,000, 1.5 apart": _shifted(2000, 10, 20, 1.5),
    }.items():
        row(name, *_each_draw(_judged, draw).mean(axis=0))


def _interval(target: str, n: int, seed: int) -> tuple[float, ...]:
    r = np.random.default_rng(10_000 + seed)
    X = r.normal(size=(n + 10_000, 6))
    curved = X[:, 0] + np.abs(X[:, 1]) + 0.5 * r.normal(size=len(X))
    y = {"a line": X[:, 0] + r.normal(size=len(X)), "a curve": curved, "classes": curved > 0.8}[
        target
    ]
    model = _field(X[:n], y[:n], seed)
    guess = model.predict_proba(X[n:])[:, 1] if target == "classes" else model.predict(X[n:])
    truth = 1 - np.mean((guess - y[n:]) ** 2) / y[n:].var()
    return truth, model.skill_, *explain.quality(model).skill_interval


def intervals() -> None:
    """Coverage, and the width over the least that would cover as often around `skill_`."""
    header("target", "rows", "skill on new rows", "covered", "width over that needed")
    for target in ("a line", "a curve", "classes"):
        for n in (50, 2000):
            truth, skill, low, high = _each_draw(_interval, target, n).T
            needed = 2 * np.quantile(np.abs(skill - truth), 0.95)
            covered = np.mean((low <= truth) & (truth <= high))
            row(target, n, truth.mean(), covered, np.mean(high - low) / needed)


def _spacing(points: np.ndarray) -> float:
    return float(np.median(NearestNeighbors(n_neighbors=5).fit(points).kneighbors()[0]))


def new_rows(folder: Path) -> None:
    """With each of four classes withheld in turn: which rows are flagged, and how the rest lie."""
    header("set", "known flagged", "withheld flagged", "AUC", "their confidence", "spacing")
    for name in CLASS_SETS:
        data, found = from_file(folder / f"{name}.npz", 3000), []
        for withheld in np.unique(data.y)[:4]:
            fitted, novel = data.y != withheld, data.y_new == withheld
            model = GradientLayout(target_type="classification", random_state=0)
            picture = model.fit_transform(data.X[fitted], data.y[fitted])
            score, placed = model.outside_score(data.X_new), model.transform(data.X_new[~novel])
            found.append([
                np.mean(score[~novel] > 1),
                np.mean(score[novel] > 1),
                roc_auc_score(novel, score),
                model.predict_proba(data.X_new[novel]).max(axis=1).mean(),
                _spacing(placed) / _spacing(picture[: len(placed)]),
            ])  # fmt: skip
        row(name, *np.mean(found, axis=0))


def small_fits() -> None:
    """What a whole fit for each fold costs."""
    header("columns", "100 rows, s", "1,000 rows, s", "1,001 rows, s")
    for d in (10, 100, 500, 2000):
        seconds = []
        for n in (100, 100, 1000, 1001):  # the first warms up
            X, y, _ = _shifted(n, d, n // 2, 3)(np.random.default_rng(0))
            start = time.perf_counter()
            GradientLayout(random_state=0).fit(X, y)
            seconds.append(time.perf_counter() - start)
        row(d, *seconds[1:])
