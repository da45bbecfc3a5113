"""Whether pictures claim only what holds, and whether the explanations are right."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.data import Split, from_file, tables
from benchmarks.measure import fit_and_place, header, neighbour_loss, row
from benchmarks.tables import ours, umap
from gdmaps import GradientOuterProduct, explain


def _losses(data: Split, view: str = "features", **options: object) -> tuple[float, float]:
    fitted, placed = fit_and_place(ours(view, data.task, **options), data)
    return neighbour_loss(data, fitted, placed), neighbour_loss(data, fitted, None)


def leaks(folder: Path) -> None:
    """What fitted rows show against what new rows deliver, where that is hardest."""
    header("case", "loss on new rows", "shown")
    for name in ("pbmc", "madelon"):
        splits = [from_file(folder / f"{name}.npz", seed=seed) for seed in range(10)]
        row(f"{name}, ten splits", *np.mean([_losses(data) for data in splits], axis=0))
    data = from_file(folder / "optdigits.npz")
    data = replace(data, y=np.random.default_rng(0).permutation(data.y))
    row("optdigits, shuffled labels", *_losses(data, "picture"))
    fitted, placed = fit_and_place(umap("picture", data.task), data)
    row("the same, UMAP", neighbour_loss(data, fitted, placed), neighbour_loss(data, fitted, None))
    for jitter in (0, 0.01):
        r = np.random.default_rng(0)
        X = r.integers(5, size=(16_000, 3)) + jitter * r.normal(size=(16_000, 3))
        y = 1 * (r.random(16_000) < 1 / (1 + np.exp(0.4 * (2 - X[:, 0]))))
        data = Split("", X[:4000], y[:4000], X[4000:], y[4000:])
        row(f"three 5-level columns, jitter {jitter}", *_losses(data, "picture"))


def robustness(folder: Path) -> None:
    """Wild values, rare classes, and targets whose type is not declared."""
    clean = from_file(folder / "puma32h.npz")
    X, y = clean.X.copy(), clean.y.copy()
    X[0, 14], y[:3] = 9999 * X[:, 14].std(), 100 * y.std()
    header("puma32h", "loss")
    skewed = np.exp(2 * clean.y / clean.y.std())
    cases = {"clean": {}, "one wild cell": {"X": X}, "three wild targets": {"y": y}}
    for name, change in {**cases, "log-normal target": {"y": skewed}}.items():
        row(
            name,
            neighbour_loss(
                clean, *fit_and_place(ours("features", "regression"), replace(clean, **change))
            ),
        )

    data = from_file(folder / "magic.npz", None)
    header("magic, positives", "field's AUC", "logistic regression's")
    for share in (0.01, 0.002):
        rows = np.r_[
            np.flatnonzero(data.y == 0), np.flatnonzero(data.y)[: int(share * (data.y == 0).sum())]
        ]
        model = ours("features", data.task)
        linear = LogisticRegression().fit(
            model.fit_transform(data.X[rows], data.y[rows]), data.y[rows]
        )
        scores = model.predict_proba(data.X_new), linear.predict_proba(model.transform(data.X_new))
        row(f"{share:.1%}", *(roc_auc_score(data.y_new, p[:, 1]) for p in scores))

    header("whole-number target", "read as", "declared")
    whole = [d for d in tables(folder) if d.y.ndim == 1 and (d.y == d.y.round()).all()]
    guesses = [
        GradientOuterProduct(1, random_state=0).fit(d.X, 1.0 * d.y).target_type_ for d in whole
    ]
    for data, guess in zip(whole, guesses, strict=True):
        if guess != data.task:
            row(data.name, guess, data.task)
    row(
        f"{len(whole)} sets",
        f"{sum(g == d.task for d, g in zip(whole, guesses, strict=True))} as declared",
        "",
    )


def explanations(folder: Path) -> None:
    """Classes hidden inside the labels, and flipped labels."""
    header("fitted on odd against even", "ten-class error", "UMAP's")
    for name in ("mnist", "fashion_mnist", "pendigits"):
        data = from_file(folder / f"{name}.npz")
        models, parity = (ours("picture", data.task), umap("picture", data.task)), data.y % 2
        row(
            name,
            *(neighbour_loss(data, *fit_and_place(m, replace(data, y=parity))) for m in models),
        )

    data, r = from_file(folder / "optdigits.npz"), np.random.default_rng(0)
    flipped = r.permutation(len(data.y)) < len(data.y) // 20
    y = (data.y + flipped * r.integers(1, 10, len(data.y))) % 10
    doubts = explain.likely_mislabels(ours("picture", data.task).fit(data.X, y), flipped.sum())
    header("5% of labels flipped", "flipped rows in the top 5%")
    row("optdigits", flipped[doubts.rows].mean())
