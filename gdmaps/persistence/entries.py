"""Format version 2: every name that a file may hold. docs/saved-format.md is made from this."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdmaps.errors import InputError
from gdmaps.inputs.labels import N_FOLDS

Entries = dict[str, Any]

FOLDS = tuple(f"fold_{k}/" for k in range(N_FOLDS))

SIZES = {
    "n": "input rows",
    "m": "distinct rows",
    "v": "vertices: m under the adaptive kernel, and the rows that have weight under the published",
    "l": "labelled distinct rows",
    "p": "the caller's columns",
    "s": "columns once labels are spread out, and those left out are gone",
    "d": "those, then the flags of gaps and the codes of rare labels",
    "g": "coordinates of the input geometry",
    "r": "coordinates of the metric, with its bends",
    "z": "coordinates of the field: those, then the trend's",
    "c": "codes of the target, which are the field's outputs",
    "f": "lifted values: c for classes, and one for each output",
    "k": "components",
    "e": "components of the diffusion map",
    "w": "coordinates of a vertex's point",
    "models, trends, smooths": "the model that saw every row, after any that left out each fold",
}
_JSON: dict[str, type | tuple[type, ...]] = {
    "text": str, "integer": int, "number": (int, float), "boolean": bool, "list": list,
    "object": dict,
}  # fmt: skip
_DTYPES = {"floats": "f", "integers": "iu", "booleans": "b", "numbers": "iuf", "names": "biufUSMmO"}


@dataclass(frozen=True)
class Entry:
    """A JSON value, or an array whose axes are named in `shape`; one name has one size in a file.

    below : for an array of indices, the size that they stay under
    """

    kind: str
    shape: str
    meaning: str
    optional: bool = False
    below: str = ""


def _value(kind: str, meaning: str, optional: bool = False) -> Entry:
    return Entry(kind, "", meaning, optional)


def _floats(shape: str, meaning: str, optional: bool = False) -> Entry:
    return Entry("floats", shape, meaning, optional)


def _indices(shape: str, below: str, meaning: str, optional: bool = False) -> Entry:
    return Entry("integers", shape, meaning, optional, below)


def _warp(part: str, columns: str) -> dict[str, Entry]:
    shape = f"{columns} {part}_knots"
    return {
        "knots": _floats(shape, "Where each column's piecewise-linear map bends"),
        "heights": _floats(shape, "Its values there"),
        "fill": _floats(columns, "What stands in for a missing entry"),
    }


def _projection(part: str, width: str) -> dict[str, Entry]:
    read = f"{part}_columns"
    return {
        "columns": _indices(read, "d", "The columns that are mapped; null for all", True),
        **_warp(part, read),
        "basis": _floats(f"{read} {width}", "Multiplies them; null for the identity", True),
    }


def _expansion(functions: str, models: str) -> dict[str, Entry]:
    return {
        "coefficients": _floats(f"{functions} {models} c", "Of each function"),
        "level": _floats(f"{models} c", "The constant"),
    }


def _matrix(part: str, rows: str, width: str) -> dict[str, Entry]:
    stored = f"{part}_entries"
    return {
        "dense": Entry("numbers", f"{rows} {width}", "The rows, unless they are sparse", True),
        "values": _floats(stored, "If they are, as CSR: their values", True),
        "columns": _indices(stored, "d", "The columns of those", True),
        "starts": _indices(f"{rows}+1", f"{stored}+1", "Where each row starts, then the end", True),
    }


def _search(part: str, rows: str, width: str) -> dict[str, Entry]:
    return {
        "points": _floats(f"{rows} {width}", "The points among which neighbours are searched"),
        "centres": _floats(f"{part}_lists {width}", "The centre of each list of points"),
        "members": _indices(rows, rows, "The points, list by list"),
        "bounds": _indices(f"{part}_lists+1", f"{rows}+1", "Where each list starts, then the end"),
        "probes": _value("integer", "How many lists a search looks in"),
    }


# Each part, with when a file has it and its entries. An entry's name is "part/entry".
PARTS: dict[str, tuple[str, dict[str, Entry]]] = {
    "estimator": ("Always.", {
        "class": _value("text", "Its name in `gdmaps`"),
        "parameters": _value("object", "As `get_params` gives them, but for `init`"),
        "init": Entry("numbers", "starts dimensions", "The parameter, if it is an array", True),
        "output": _value("text", "What `set_output` was given", True),
        "requests": _value("object", "What `set_fit_request` was given"),
    }),
    "columns": ("For the three estimators.", {
        "count": _value("integer", "p"),
        "names": _value("list", "From a frame or an AnnData; otherwise empty"),
        "by_name": _value("boolean", "Whether a new frame must repeat the names"),
        "types": _value("list", "For a frame: how each column is read; see above", True),
        "one_hot": _value("list", "For a frame: the labels that each column is spread over", True),
        "gaps": _value("list", "For a frame, unless from version 1: each column's gaps", True),
        "left_out": _value("object", "The reason for each column that is not used"),
        "flagged": _value("list", "Those of the s columns whose gaps have a flag"),
        "coded": _value("list", "The caller's columns whose rare labels have a code"),
        "anndata": _value("object", "X's `layer` and `use_rep`; the classes' `colours`", True),
        "metric": _value("text", "Of the names for one metric, the usual one"),
        "sparse": _value("boolean", "Whether a measured metric's rows are held as CSR"),
        "scaled": _value("boolean", "`scaled_`"),
        "spread": _floats("d", "Each column's deviation"),
        "parts": _value("list", "Which of `sample`, `fingerprints` and `timeline` the file has"),
    }),
    "sample": ("If `columns/parts` names it: some of the fitted rows.", {
        "distinct": _indices("kept", "m", "Which they are"),
        "worth": _value("number", "How many independent rows they stand for"),
        **_matrix("sample", "kept", "d"),
    }),
    "landmarks": ("Under precomputed distances.", {
        "rows": _indices("landmarks", "n", "The input rows whose distances are the columns"),
        "mix": _floats("n", "Weighs all of a row's distances, for a last column"),
        "source": _indices("m", "n", "For the map and the layout: each distinct row's input row"),
    }),
    "fingerprints": ("If `columns/parts` names it: what a fitted row is recognised by.", {
        "mix": _floats("d keys", "Multiplies a row less `geometry/fill`"),
        "keys": _floats("m keys", "The result for each distinct row"),
        "slack": _floats("m", "How far from that lie the rows that were merged into it"),
    }),
    "timeline": ("If `columns/parts` names it: rows for the skill forward in time.", {
        "column": _value("integer", "The date, among the caller's columns"),
        "rows": _indices("dated", "n", "The input rows, by date"),
        "dates": _floats("dated", "In seconds"),
        "values": _floats("dated d", "Their columns"),
    }),
    "geometry": ("For the three estimators.", {
        **_projection("geometry", "g"),
        **_search("geometry", "m", "g"),
        "spread": _value("number", "The deviation of one coordinate"),
        "codes": _floats("m coded", "Each distinct row's codes of rare labels"),
    }),
    "rows": ("For the three estimators.", {
        "distinct": _indices("n", "m", "Each input row's distinct row; -1 at weight 0"),
        "weights": _floats("n", "`sample_weight`"),
        "groups": _indices("n", "groups", "Each input row's group", True),
        "group_names": Entry("names", "groups", "The groups, sorted", True),
        "batches": _indices("n", "batches", "Each input row's batch", True),
        "batch_names": Entry("names", "batches batch_keys", "Each batch's keys, as text", True),
        "nested": _value("boolean", "Whether the batches are nested in the target"),
        "wild": _indices("wild", "n", "`wild_rows_`"),
        "own": _floats("n", "A row's share in `field/means`, if it recalls its copies", True),
        "target": _value("text", "`target_type_`", True),
        "target_columns": _value("object", "If y's columns had names, how each is read"),
        "calibrated": _value("boolean", "Whether the outside score is; not from version 1"),
    }),
    "outside": ("If `rows/calibrated` says so.", {
        **_warp("outside", "7"),
        "pooled": _floats("7", "Each sign's weight. The maps above give its surprise."),
        "threshold": _value("number", "The total that scores 1"),
        "class_shares": _floats("classes", "What far rows' probabilities fall back on", True),
        "label_shares": _floats("outputs 2", "The same for yes-or-no labels", True),
        "held": _floats("held 7", "The signs of the first rows, when they were held out"),
        "reaches": _floats("held", "And their distances to their neighbours"),
        "sampled": _value("integer", "How many first rows the components were found on"),
        "in_sample": _floats("7", "Added to the signs of those rows"),
        "parts": _value("list", "Which of `discarded` and `oddity` the file has"),
    }),
    "envelope": ("With `outside`.", {
        "low": _floats("d", "Each column's least value"),
        "high": _floats("d", "And its greatest"),
        "gaps": _floats("d", "The surprise of a gap in it"),
        "labels": _indices("known", "d", "The one-hot columns and the codes"),
        "owners": _floats("known texts", "1 where one shows a column's label to be known"),
        "unseen": _floats("texts", "The surprise of a label that is not"),
        "length": _value("number", "The usual distance from a row of zeros"),
    }),
    "discarded": ("If `outside/parts` names it.", {
        "mean": _floats("d", "Of the mapped columns"),
        "weights": _floats("d", "1 over the variance that the components leave of each"),
        "gram": _floats("g+1 g+1", "Of the basis and the mean, under those weights"),
    }),
    "oddity": ("If `outside/parts` names it.", {
        "values": _floats("compared c", "The left-out values that a row's are compared with"),
        "folds": Entry("integers", "compared", "Their folds"),
        "radii": _floats("kinds", "For each class, the root of their usual distance"),
        "heights": _floats("kinds", "And the usual share of that class"),
    }),
    "target": ("If `rows/target` is not null.", {
        "classes": Entry("names", "classes", "`classes_`", True),
        "codes": _indices("n", "classes", "Each row's class; -1 for no label", True),
        "outputs": _floats("n outputs", "Without classes, y; NaN for no label", True),
        "importances": _floats("p", "`feature_importances_`"),
        "interval": _floats("2 p", "Their 95% intervals; null from version 1", True),
    }),
    "field": ("With a target, and for `CellField`.", {
        "regressor": _value("text", "The part that holds it: scales or local_linear"),
        "link": _value("text", "The part that holds it: softmax or outputs"),
        "apart": _value("boolean", "Whether each fold has a model of its own; see above"),
        "labelled": Entry("booleans", "m", "Which distinct rows have a label"),
        "folds": Entry("integers", "m", "Their folds; 5 for none"),
        "held_out": _floats("m c", "The regressor's values with the row's fold left out"),
        "responses": _floats("m width", "Left-out predictions, if folds had own links", True),
        "means": _floats("m c", "The encoded target, averaged over a row's copies"),
        "recall": _floats("m", "How far that mean is believed over the left-out value"),
        "skill": _value("number", "`skill_`"),
        "trust": _value("number", "How far the graph leans on the field"),
        "noise": _value("number", "The error of a lifted value"),
        "verdict": _floats("4", "z, p and the skill's interval; null from version 1", True),
    }),
    "scales": ("If `field/regressor` names it.", {
        "parts": _value("list", "Which of the next six parts follow"),
        "level": _floats("c", "The constant"),
        "shares": _floats("3 c", "Multiply the trend, the smooth term and the cells"),
    }),
    "metric": ("If `scales/parts` names it.", _projection("metric", "metric_coordinates")),
    "bends": ("If `scales/parts` names it.", _projection("bends", "bends_coordinates")),
    "reading": ("If `scales/parts` names it.", _projection("reading", "reading_coordinates")),
    "trend": ("If `scales/parts` names it.", {
        **_expansion("steps", "trends"),
        "columns": _indices("steps", "reading_columns", "The coordinate that each step is along"),
        "centres": _floats("steps", "Where it stands"),
        "widths": _floats("steps", "How wide it is"),
        "rare": _floats("rare trends c", "The level of each rare label"),
        "starts": _indices("coded+1", "rare+1", "Where each column's levels start, then the end"),
    }),
    "smooth": ("If `scales/parts` names it.", {
        **_expansion("anchors", "smooths"),
        "anchors": _floats("anchors r", "In units from the origin"),
        "origin": _floats("r", "The mean of the rows"),
        "unit": _value("number", "The unit of distance"),
    }),
    "cells": ("If `scales/parts` names it.", {
        "width": _value("number", "Of the covariance"),
        "roughness": _value("number", "Of the covariance"),
        "ridge": _value("number", "The noise added to it"),
        "points": _floats("l r", "The labelled rows under the metric"),
        "centres": _floats("centres r", "Of the cells; a last, broad cell has none"),
        "members": _indices("cells members", "l", "Each cell's points"),
        "origins": _floats("cells r", "The mean of each cell's points"),
        "units": _floats("cells", "Each cell's unit of distance"),
        "levels": _floats("cells models c", "Each cell's constant"),
        "coefficients": _floats("cells members models c", "Of each member's covariance"),
        "sparse": Entry("booleans", "cells models", "With groups, models of too few rows", True),
    }),
    "local_linear": ("If `field/regressor` names it, and for `LocalLinear`.", {
        "n_neighbors": _value("integer", "The parameter, as it was fitted", True),
        "ridge": _value("number", "The parameter, as it was fitted"),
        "centre": Entry("numbers", "d", "The mean of each column"),
        "unit": Entry("numbers", "d", "The deviation of each column"),
        "points": _floats("observations d", "The standardised rows"),
        "targets": Entry("numbers", "observations c", "Their outputs"),
        "weights": Entry("numbers", "observations", "Their weights"),
    }),
    "softmax": ("If `field/link` names it.", {
        "codes": _floats("classes c", "Each class's code"),
        "log_prior": _floats("classes", "The logarithm of each class's share"),
        "bias": _floats("classes", "Added to the logits"),
        "sharpness": _value("number", "Multiplies each class's share"),
        "bend": _value("number", "Multiplies asinh(share / knee)"),
        "knees": _floats("classes", "The knee of each class"),
        "temper": _value("number", "Multiplies the balanced logits"),
    }),
    "outputs": ("If `field/link` names it.", {
        "source": _indices("c", "f", "The output that each code is of"),
        "clip": _floats("2 c", "Bounds on that output"),
        **_warp("outputs", "c"),
        "floor": _floats("f", "The least prediction of each output"),
        "axis": _floats("f", "The main direction of the lifted values"),
    }),
    "readout": ("With `outputs`: each code's part of the prediction.", _warp("readout", "c")),
    "graph": ("For the map and the layout.", {
        "kernel": _value("text", "adaptive or published"),
        "n_neighbors": _value("integer", "The edges of a new row"),
        "weights": _floats("edges", "The symmetric matrix, as CSR: its values"),
        "columns": _indices("edges", "v", "Their columns"),
        "starts": _indices("v+1", "edges+1", "Where each row starts, then the end"),
        "vertices": _indices("n", "v", "Each input row's vertex; -1 at weight 0"),
        "of_distinct": _indices("m", "v", "Each distinct row's vertex"),
        "pieces": _value("integer", "How many pieces were joined"),
        "coarseness": _value("number", "An edge's mean squared length over a random pair's"),
        **_search("graph", "v", "w"),
    }),
    "lift": ("Under the adaptive kernel, with a target.", {
        "scale": _value("number", "Multiplies the input geometry"),
        "gain": _value("number", "Multiplies the field's lifted value"),
        "reach": _value("number", "The radius of a neighbourhood"),
        "lean": _value("number", "How far the target is favoured"),
        "emphasis": _value("number", "What scarce labels multiply the supervision by"),
        "faded": _value("boolean", "Whether the part `faded` stands in for the input geometry"),
    }),
    "ends": ("With `lift`, unless there is a `correction`.", {
        "coordinates": _floats("v z", "Each vertex in the field's coordinates"),
        "values": _floats("v f", "Its lifted value"),
        "directions": _floats("v f", "Its steepest direction among those"),
        "gradients": _floats("v z", "The gradient along that direction"),
    }),
    "faded": ("If `lift/faded` says so.", _projection("faded", "faded_coordinates")),
    "correction": ("If there are several batches. A point here is (x, gain f), unscaled.", {
        "centres": _floats("clusters w", "The points around which batches are compared"),
        "shifts": _floats("batches clusters moved", "Of each batch's x, around each centre"),
        "spreads": _floats("batches clusters", "Its radius there, over the cluster's"),
        "temperature": _value("number", "The squared distance over which membership fades"),
        "gain": _value("number", "Multiplies the field's lifted value"),
        "levels": _floats("batches f", "Taken from that value first"),
        "batches": _indices("m", "batches", "Each distinct row's batch"),
    }),
    "gauge": ("For a graph without `correction`, under any metric but Euclidean and cosine.", {
        "stretch": _value("number", "Multiplies a squared distance"),
        "exact": _value("boolean", "Whether a new row is compared with every vertex"),
        "walks": _value("boolean", "If not, whether it looks beyond the nearest points"),
        "nearest": _indices("probes near", "m", "The first distinct rows' nearest ones"),
    }),
    "ruler": ("With `gauge`, under a metric by name: the distinct rows, as they are compared.", {
        "fill": _floats("read", "What stands in for a missing entry, in the columns that are read"),
        "factors": _floats("read", "Multiply those", True),
        "owners": _indices("read", "d", "Under Hamming's, the column that each then adds to", True),
        "mix": _floats("read compared_columns", "Under Mahalanobis's, whitens them", True),
        **_matrix("ruler", "m", "compared_columns"),
    }),
    "published": ("Under the published kernel.", {
        "bandwidth": _value("list", "`bandwidth_`"),
        "centre": _floats("s", "Taken from each row, and standing in for missing entries"),
        "jacobians": _floats("v jacobian_outputs s", "At each vertex"),
    }),
    "embedding": ("For the map and the layout.", {
        "rows": _floats("n k", "`embedding_`"),
        "vertices": _floats("v k", "The position of each vertex"),
        "eigenvalues": _floats("k", "`eigenvalues_`"),
        "shown": _floats("v f", "In a layout, the mean lifted value around each vertex", True),
        "scatter": _value("number", "In a layout, how far new rows spread; 0 from version 1", True),
        "diffusion": _floats("v e", "In a layout drawn from a map, that map's `vertices`", True),
        "diffusion_eigenvalues": _floats("e", "And its `eigenvalues`", True),
    }),
    "extension": ("For the map, and with `embedding/diffusion`.", {
        "gain": _floats("e", "Multiplies a new row's mean over its neighbours"),
        "density": _floats("v", "Multiplies the edges to each vertex"),
    }),
    "long_range": ("With `extension`, if there is a lift.", {
        "centre": _floats("w", "Taken from a point, to give q"),
        "linear": _floats("w rank", "The factors are q linear + tanh(q within) mix - offset"),
        "within": _floats("w axes", "Axes of the variation that the target leaves"),
        "mix": _floats("axes rank", "Their strengths"),
        "offset": _floats("rank", "The factors' mean"),
        "direct": _floats("rank e", "From a new row's factors to what they add to it"),
    }),
    "subspace": ("For the outer product.", {
        "values": _floats("pairs", "G's eigenvalues"),
        "vectors": _floats("pairs s", "Its eigenvectors"),
        "mean": _floats("s", "The point that goes to the origin"),
        "count": _value("integer", "`n_components_`"),
        "under_metric": _value("boolean", "Whether coordinates are scaled by their values' roots"),
    }),
}  # fmt: skip
ENTRIES = {f"{part}/{name}": e for part, (_, listed) in PARTS.items() for name, e in listed.items()}


class Saved(dict[str, Any]):
    """A file's checked entries."""

    def take(self, part: str, names: str) -> tuple[Any, ...]:
        """Some entries of one part, in the order of their names."""
        return tuple(self[f"{part}/{name}"] for name in names.split())


def checked(entries: dict[str, Any]) -> dict[str, Any]:
    """The entries, if each is what the list says. Compiled routines trust shapes and indices."""
    sizes = {size: int(size) for size in "2347"}
    found = _checked({k: v for k, v in entries.items() if not k.startswith(FOLDS)}, sizes)
    for fold in FOLDS:
        shared = {size: sizes[size] for size in (*"2347dcf", "classes") if size in sizes}
        found |= {fold + k: v for k, v in _checked(under(fold, entries), shared).items()}
    return found


def under(prefix: str, entries: dict[str, Any]) -> dict[str, Any]:
    """The entries whose names start so, without that start."""
    return {k.removeprefix(prefix): v for k, v in entries.items() if k.startswith(prefix)}


def _checked(entries: dict[str, Any], sizes: dict[str, int]) -> dict[str, Any]:
    arrays = {}
    for name, value in entries.items():
        if (entry := ENTRIES.get(name)) is None:
            raise InputError(f"{name!r} is no part of a model")
        if value is None:
            fits = entry.optional
        elif not entry.shape:
            fits = isinstance(value, _JSON[entry.kind])
        else:
            array = arrays[name] = np.array(value, object) if isinstance(value, list) else value
            fits = array.dtype.kind in _DTYPES[entry.kind] and _agrees(array, entry.shape, sizes)
        if not fits:
            raise InputError(f"{name!r} has the wrong type or shape")
    for name, array in arrays.items():
        size, _, more = ENTRIES[name].below.partition("+")
        if size and array.size and not -1 <= array.min() <= array.max() < sizes[size] + bool(more):
            raise InputError(f"{name!r} points outside the model")
    return entries | arrays


def _agrees(array: np.ndarray, shape: str, sizes: dict[str, int]) -> bool:
    """Whether the axes have the sizes known so far, to which theirs are added."""
    axes = [axis.partition("+") for axis in shape.split()]
    return array.ndim == len(axes) and all(
        sizes.setdefault(size, length - bool(more)) == length - bool(more)
        for (size, _, more), length in zip(axes, array.shape, strict=True)
    )


def part(name: str, **values: Any) -> dict[str, Any]:
    """Entries under a part's name."""
    return {f"{name}/{key}": value for key, value in values.items()}
