"""Explanations against known truths, and beside CatBoost, scanpy and cleanlab."""

from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from scipy.sparse import random_array
from sklearn.metrics import adjusted_rand_score, average_precision_score
from sklearn.model_selection import cross_val_predict

from benchmarks.data import mixed
from benchmarks.measure import header, in_new_process, peak_gib, row, timed
from benchmarks.mixed import for_catboost
from gdmaps import GradientLayout, GradientOuterProduct, explain
from gdmaps.model.importance import Importances

SKILLS, FLIPS, DRAWS = (0.2, 0.5, 0.9), 10, 40


def importances(folder: Path) -> None:
    """On real targets: beside CatBoost's, between seeds, and what they add to a fit."""
    header("set", "overlap with CatBoost's", "with another seed's", "added to the fit")
    found = []
    for data in mixed(folder, None):
        fits = (GradientLayout(target_type=data.task, random_state=seed).fit for seed in (0, 1))
        (model, _), (again, seconds) = (timed(fit, data.X, data.y) for fit in fits)
        own = timed(_importances_again, again, repeats=3)[1]
        theirs = _shuffled(_catboost(data.X, data.y, data.task), data.X_new)
        shares = model.feature_importances_
        overlaps = (np.minimum(shares, each).sum() for each in (theirs, again.feature_importances_))
        found.append([*overlaps, own / (seconds - own)])
        row(data.name, *found[-1])
    row("mean", *np.mean(found, axis=0))


def known_terms(folder: Path) -> None:
    """Real columns, and a target that is a known sum over three quarters of them."""
    found = defaultdict(list)
    for (number, data), skill in product(enumerate(mixed(folder, 4000)), SKILLS):
        rng = np.random.default_rng([number, int(10 * skill), 1])
        terms = _terms(data.X, rng)
        signal, truth = terms.sum(axis=1), terms.var(axis=0) / terms.var(axis=0).sum()
        y = signal + signal.std() * (1 / skill - 1) ** 0.5 * rng.normal(size=len(signal))
        model = GradientOuterProduct(1, random_state=0).fit(data.X, y)
        peer, (X, labels) = _catboost(data.X, y, "regression"), for_catboost(data.X)
        shap = peer.get_feature_importance(Pool(X, cat_features=labels), type="ShapValues")[:, :-1]
        low, high = explain.importances(model).interval.T.to_numpy()
        covered = (low - 0.002 <= truth) & (truth <= high + 0.002)
        shares = model.feature_importances_, _shuffled(peer, data.X_new)
        parts = explain.contributions(model, data.X).to_numpy(), shap
        found[skill].append([
            *(np.minimum(each, truth).sum() for each in shares),
            covered.mean(),
            covered[truth > 0.05].mean(),
            *(((each - terms) ** 2).sum(axis=1).mean() ** 0.5 / y.std() for each in parts),
        ])  # fmt: skip
    header("skill", "importances' overlap with the truth", "CatBoost's", "intervals that cover",
           "of shares above 5%", "contributions off", "CatBoost's SHAP values")  # fmt: skip
    for skill, scores in found.items():
        row(skill, *np.mean(scores, axis=0))


def speed() -> None:
    """Contributions beside CatBoost's SHAP values, and their memory on wide sparse rows."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(10_000, 50))).add_prefix("x")
    y = np.sin(X.x0) + X.x1 * X.x2 + X.iloc[:, 3:10].sum(axis=1) / 3 + rng.normal(size=len(X)) / 3
    header("10,000 x 50", "fitted rows, s", "new rows, s", "CatBoost's SHAP values, s")
    for task, target in (("regression", y), ("classification", y > 0)):
        model, peer = GradientLayout(random_state=0).fit(X, target), _catboost(X, target, task)
        ours = (timed(explain.contributions, model, rows, repeats=3)[1] for rows in (X, X + 0.3))
        row(task, *ours, timed(peer.get_feature_importance, Pool(X), "ShapValues", repeats=3)[1])
    header("5,000 sparse rows", "s", "result, GiB", "the process's peak, GiB")
    for columns in (5000, 10_000, 20_000, 40_000):
        row(f"{columns:,} columns", *in_new_process(_wide, columns))


def segments(folder: Path) -> None:
    """Planted groups, noise, and how well the names of real segments match."""
    header("rows", "five planted groups: adjusted Rand index", "noise that gets segments")
    for n in (40, 200, 1000, 4000):
        scores, cut = [], []
        for draw in range(DRAWS):
            rng = np.random.default_rng([n, draw])
            X = rng.normal(size=(n, (2, 3, 10, 50)[draw % 4]))
            y = rng.permutation(n) % 2 if draw % 8 < 4 else None
            cut.append(bool(explain.segments(GradientLayout(random_state=draw).fit(X, y))))
            if draw < 8:
                group, X = rng.integers(5, size=n), rng.normal(size=(n, 10))
                y = 2 * rng.permutation(5)[group] + rng.normal(size=n)
                model = GradientLayout(random_state=draw).fit(X + 5 * np.eye(10)[group], y)
                scores.append(adjusted_rand_score(group, explain.segments(model).labels))
        row(n, np.mean(scores), np.mean(cut))
    header("set", "groups", "slices", "names' match", "gap to new rows")
    for data in mixed(folder, None):
        model = GradientLayout(target_type=data.task, random_state=0).fit(data.X, data.y)
        found = explain.segments(model, data.X_new)
        table, y = found.table, data.y_new
        y = y if data.task == "regression" else y == model.classes_[1]
        gaps = pd.Series(1.0 * y).groupby(found.labels.to_numpy()).mean() - table.iloc[:, -4]
        kinds = [int((table.kind == kind).sum()) for kind in ("group", "slice")]
        gap = float(((gaps / (table.high - table.low)) ** 2).mean() ** 0.5)
        row(data.name, *kinds, table.match @ table.share, gap)


def markers(folder: Path) -> None:
    """Of each class's ten, how many are among the 30 that scanpy's Wilcoxon test ranks first."""
    import scanpy as sc

    header("set", "contrast: mean", "least", "class_importances: mean", "least")
    for name in ("pbmc3tech", "kang"):
        with np.load(folder / f"{name}.npz") as saved:
            X, y = pd.DataFrame(saved["X"], dtype=np.float32).add_prefix("g"), saved["label"]
        cells = sc.AnnData(
            X.to_numpy(), {"label": pd.Categorical(y)}, pd.DataFrame(index=X.columns)
        )
        sc.tl.rank_genes_groups(cells, "label", method="wilcoxon")
        model, counts = GradientLayout(random_state=0).fit(X, y), []
        shares = explain.class_importances(model, X)
        for label, signed in zip(model.classes_, shares.values * shares.signs, strict=True):
            theirs = set(cells.uns["rank_genes_groups"]["names"][label][:30])
            ours = explain.contrast(model, X, label).query("value == 'high'").index
            counts.append(
                [len(theirs & set(g[:10])) for g in (ours, X.columns[np.argsort(-signed)])]
            )
        row(name, *(f(column) for column in np.transpose(counts) for f in (np.mean, np.min)))


def flipped(folder: Path) -> None:
    """5% of the labels are flipped, in each of several draws."""
    from cleanlab.count import num_label_issues
    from cleanlab.rank import get_label_quality_scores
    from lightgbm import LGBMClassifier

    header("set", "average precision", "cleanlab's", "flipped", "estimate", "cleanlab's", "covered")
    for name in ("adult", "telco"):
        X, scores = pd.read_parquet(folder / f"{name}.parquet"), []
        truth = pd.factorize(X.pop("target"), sort=True)[0]
        coded = X.astype({column: "category" for column in X.select_dtypes(object)})
        for draw in range(FLIPS):
            wrong = np.random.default_rng(draw).permutation(len(X)) < len(X) // 20
            y = truth ^ wrong
            doubts = explain.likely_mislabels(GradientLayout(random_state=draw).fit(X, y))
            p = cross_val_predict(LGBMClassifier(verbose=-1), coded, y, method="predict_proba")
            scores.append([
                average_precision_score(wrong[doubts.rows], doubts.score),
                average_precision_score(wrong, -get_label_quality_scores(y, p)),
                wrong.sum(), doubts.wrong, num_label_issues(y, p),
                doubts.wrong_interval[0] <= wrong.sum() <= doubts.wrong_interval[1],
            ])  # fmt: skip
        means = np.mean(scores, axis=0)
        row(name, *means[:2], *means[2:5].round().astype(int), means[5])


def _importances_again(model: Any) -> None:
    with explain.opening.opened(model) as fitted:
        Importances.of(fitted.space, fitted.predictor.field, fitted.space.sample)


def _catboost(frame: pd.DataFrame, y: np.ndarray, task: str) -> Any:
    X, labels = for_catboost(frame)
    kind = CatBoostRegressor if task == "regression" else CatBoostClassifier
    y = y if task == "regression" else pd.factorize(y, sort=True)[0]
    return kind(cat_features=labels, silent=True, allow_writing_files=False).fit(X, y)


def _shuffled(peer: Any, frame: pd.DataFrame) -> np.ndarray:
    """Each column's share of the squared change in CatBoost's predictions when it is shuffled."""
    X, rng = for_catboost(frame)[0], np.random.default_rng(0)
    predict = peer.predict_proba if isinstance(peer, CatBoostClassifier) else peer.predict
    before, changes = predict(X), np.zeros(X.shape[1])
    for (j, name), _ in product(enumerate(X), range(2)):
        changes[j] += ((predict(X.assign(**{name: rng.permutation(X[name])})) - before) ** 2).sum()
    return changes / changes.sum()


def _terms(X: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """A random level for each label, and a wavy rise along each number's ranks."""
    terms, d = np.zeros(X.shape), X.shape[1]
    for j, name in enumerate(X):
        if X[name].dtype.kind in "biufM":
            ranks = X[name].rank(pct=True).fillna(0.5)
            terms[:, j] = rng.choice([-1, 1]) * (ranks + 0.3 * np.sin(4 * ranks + 6 * rng.random()))
        else:
            codes = pd.factorize(X[name], use_na_sentinel=False)[0]
            terms[:, j] = rng.normal(size=codes.max() + 1)[codes]
    variances = np.arange(1.0, d + 1) ** -rng.uniform(1, 2) * (np.arange(d) < 0.75 * d)
    terms = (terms - terms.mean(axis=0)) / (terms.std(axis=0) + 1e-9)
    return terms * rng.permutation(variances) ** 0.5


def _wide(columns: int) -> tuple[float, float, float]:
    X = random_array((5000, columns), density=40 / columns, rng=0, format="csr")
    model = GradientLayout(random_state=0).fit(X, X[:, : columns // 50].sum(axis=1) > 0.3)
    result, seconds = timed(explain.contributions, model, X)
    return seconds, result.to_numpy().nbytes / 2**30, peak_gib()
