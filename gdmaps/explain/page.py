"""One self-contained, interactive HTML report."""

import html
import json
import os
from dataclasses import dataclass
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
import pandas as pd

from gdmaps.atomic import replacing
from gdmaps.compute.arrays import Matrix
from gdmaps.compute.clusters import cluster, nearest_centres
from gdmaps.compute.device import dense
from gdmaps.compute.transfer import on_host
from gdmaps.errors import InputError
from gdmaps.explain.colours import UNLABELLED, Colouring, plane
from gdmaps.explain.columns import importances
from gdmaps.explain.contrasts import label_of
from gdmaps.explain.differences import means_of, shifts
from gdmaps.explain.mislabels import likely_mislabels
from gdmaps.explain.opening import on_cpu, rows_of
from gdmaps.explain.reasoning import reasons, what_is_explained
from gdmaps.explain.summary import quality
from gdmaps.explain.values import index_of
from gdmaps.inputs.record import Record
from gdmaps.model.embeddings import Layout
from gdmaps.model.fitted import FittedModel

MOST_ROWS = 20_000
MOST_ENTRIES = 2**26
RANKED_COLUMNS, REGIONS = 128, 24


@dataclass(frozen=True, repr=False)
class Report:
    """A page that needs no network. A notebook shows it; `save` writes it.

    Attributes
    ----------
    html : str
        The whole page.
    """

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file, which appears whole or not at all.

        Parameters
        ----------
        path : str or path
        """
        with replacing(path) as partial:
            partial.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts allow-downloads" style="width:100%;height:820px;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def report(
    model: Any, X: Any, *, names: Any = None, new: Any = None, title: str = "gdmaps report"
) -> Report:
    """An interactive picture: hover for a row's reasons, select rows for what sets them apart.

    Parameters
    ----------
    model : fitted GradientLayout or GradientDiffusionMap
    X : the fitted rows
        Of more than 20,000, or fewer if X is very wide, a random sample is drawn.
    names : sequence of length n_samples, optional
        A name for each row. By default a pandas frame's index, or the row numbers.
    new : rows like X, optional
        Drawn over the fitted ones, with those outside the fitted data marked.
    title : str, default="gdmaps report"

    Returns
    -------
    Report

    Examples
    --------
    >>> from gdmaps import GradientLayout
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = GradientLayout(random_state=0).fit(X, X[:, 2] > 0)
    >>> "<title>Sign</title>" in report(model, X, title="Sign").html
    True
    """
    try:
        from plotly.offline import get_plotlyjs
    except ImportError as error:
        raise ImportError("The report needs plotly: install gdmaps[plot].") from error

    fitted = on_cpu(model)
    schema, supervised = fitted.space.schema, fitted.predictor is not None
    positions, colouring = plane(fitted.picture()), Colouring.by_target(fitted.record)
    names = _names(X) if names is None else np.asarray(names, dtype=object)
    if not len(names) == np.shape(X)[0] == len(positions):
        raise InputError(
            f"X and names must each have the {len(positions)} fitted rows.",
            parameter="X" if len(names) == len(positions) else "names",
        )
    most = int(np.clip(MOST_ENTRIES // schema.count, 2000, MOST_ROWS))
    rows, labels = colouring.drawing_order(most), _labels(fitted.record)
    points = _points(model, X, rows, positions[rows], names[rows], labels[rows])
    data: dict[str, Any] = {
        "total": len(positions),
        "ranked": _ranks(fitted, fitted.read(rows_of(X, rows)), positions[rows])
        if schema.has_columns
        else [],
        "classes": colouring.classes,
        "palette": [*colouring.palette(positions), UNLABELLED],
        "centres": colouring.centres(positions).tolist() if colouring.classes else [],
        "limits": None if colouring.classes is not None else colouring.limits(),
        "equalAxes": isinstance(fitted.view, Layout),
        "fitted": points,
        "colours": [None if v != v else v for v in colouring.values[rows].tolist()],
        "summary": ["No target was given, so this is a plain diffusion map."],
    }
    if supervised:
        doubts = likely_mislabels(model, 10)
        table = zip(names[doubts.rows], doubts.given, doubts.predicted, doubts.score, strict=True)
        data["doubts"] = [[_text(entry) for entry in row[:3]] for row in table if row[3] > 0]
        data["overall"] = list(importances(model).top(12).items()) if schema.has_columns else []
        data["explains"] = what_is_explained(fitted)
        data["summary"] = str(quality(model)).splitlines()
    if not schema.has_columns:
        data["summary"].append("Only distances were given, so no column explains the picture.")
    if new is not None:
        rows = np.random.default_rng(0).permutation(np.shape(new)[0])[:most]
        part = rows_of(new, rows)
        placed = plane(np.asarray(on_host(model.transform(part))))
        predicted = on_host(model.predict(part)) if supervised else [None] * len(rows)
        data["new"] = _points(model, new, rows, placed, _names(new)[rows], predicted)
        data["new"]["outside"] = on_host(model.outside_score(part)).round(2).tolist()

    page, script = (
        files("gdmaps.explain").joinpath(name).read_text("utf-8")
        for name in ("page.html", "page.js")
    )
    # With no "<" left in the JSON, no text can close its script element.
    payload = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    parts = {"title": html.escape(title), "data": payload, "plotly": get_plotlyjs()}
    return Report(Template(page).substitute(parts, script=script))


def _points(
    model: Any, X: Any, rows: np.ndarray, at: np.ndarray, names: Any, labels: Any
) -> dict[str, Any]:
    """What the page holds on each row: its place, name, label and reasons."""
    explained = model.fitted_.predictable and model.fitted_.space.schema.has_columns
    told = reasons(model, rows_of(X, rows)).to_numpy() if explained else ()
    x, y = ([float(f"{value:.5g}") for value in axis] for axis in at.T.tolist())
    texts = {"names": list(map(str, names)), "labels": list(map(_text, labels))}
    why = [[text for text in row if isinstance(text, str)] for row in told]
    return {"x": x, "y": y, "reasons": why, **texts}


def _ranks(fitted: FittedModel[Any], matrix: Matrix, picture: np.ndarray) -> list[dict[str, Any]]:
    """For the columns that differ most across the picture, each row's rank as one character.

    A selection's mean rank gives its `contrast`. The ranks run from "#" to "~", and a gap is " ".
    """
    schema, points = fitted.space.schema, np.ascontiguousarray(picture)
    home = nearest_centres(points, cluster(points, min(REGIONS, len(points))), 1)[0][:, 0]
    home = np.unique(home, return_inverse=True)[1]
    apart = np.abs(shifts(fitted.space, matrix, means_of(home, int(home.max()) + 1)))
    places = np.argsort(np.argsort(-apart, axis=1), axis=1).min(axis=0)
    usable = np.flatnonzero((fitted.space.spread > 0) & ~schema.roles.coded)
    found = []
    for m in usable[np.argsort(places[usable], kind="stable")[:RANKED_COLUMNS]].tolist():
        ranks = pd.Series(dense(matrix[:, [m]])[:, 0]).rank()
        codes = (35 + 91 * (ranks - 0.5) / ranks.count()).round().fillna(32).to_numpy(np.uint8)
        label = label_of(schema, m) if schema.roles.indicator[m] else None
        column = schema.columns[schema.behind[m]]
        found.append({"column": column, "label": label, "ranks": codes.tobytes().decode()})
    return found


def _labels(record: Record) -> np.ndarray:
    """Each fitted row's class, or None if it has none; or its outputs."""
    if (target := record.target) is None:
        return np.full(len(record.distinct), None)
    if target.classes is None:
        return target.y
    return np.array([*target.classes.tolist(), None], dtype=object)[target.y]


def _names(X: Any) -> np.ndarray:
    return np.fromiter(index_of(X), dtype=object)


def _text(label: Any) -> str:
    if isinstance(label, np.ndarray):
        return ", ".join(map(_text, label))
    if label is None or label != label:
        return "no label"
    return f"{label:.5g}" if isinstance(label, float) else str(label)
