"""From a file's checked entries to a fitted estimator."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import config_context

from gdmaps.embedding.long_range import LongRange
from gdmaps.embedding.spectrum import Spectrum
from gdmaps.estimators.diffusion_map import GradientDiffusionMap
from gdmaps.estimators.layout import GradientLayout
from gdmaps.estimators.outer_product import GradientOuterProduct
from gdmaps.gradients.cell_field import CellField
from gdmaps.gradients.cells import Cells
from gdmaps.gradients.covariance import Covariance
from gdmaps.gradients.cross_fit import CrossFitted
from gdmaps.gradients.estimators import LocalLinear
from gdmaps.gradients.field import Field, Regressor
from gdmaps.gradients.links import Link
from gdmaps.gradients.outputs import Outputs
from gdmaps.gradients.scales import Scales
from gdmaps.gradients.smooth import Smooth
from gdmaps.gradients.softmax import Softmax
from gdmaps.gradients.trend import Trend
from gdmaps.gradients.verdict import Verdict
from gdmaps.graph.fingerprints import Fingerprints
from gdmaps.graph.geometry import Geometry
from gdmaps.graph.lift import Lift
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.annotated import AnnDataSource
from gdmaps.inputs.column_type import ColumnType
from gdmaps.inputs.projection import Joined, Projection, Verbatim
from gdmaps.inputs.record import Record
from gdmaps.inputs.sample import Sample
from gdmaps.inputs.schema import Schema
from gdmaps.inputs.tables import TableEncoding
from gdmaps.inputs.targets import Target
from gdmaps.inputs.warp import Warp
from gdmaps.kernels.adaptive import AdaptiveKernel, AdaptiveRule
from gdmaps.kernels.base import Graph, Kernel
from gdmaps.kernels.published import PublishedKernel
from gdmaps.model.embeddings import DiffusionMap, Layout
from gdmaps.model.fitted import FittedModel
from gdmaps.model.importance import Importances
from gdmaps.model.predictor import Predictor
from gdmaps.model.space import InputSpace
from gdmaps.model.subspace import Subspace
from gdmaps.model.timeline import Timeline
from gdmaps.novelty.envelope import Discarded, Envelope
from gdmaps.novelty.oddity import Oddity
from gdmaps.novelty.outside import Distant, Outside, Signs
from gdmaps.persistence.batching import batches_of, correction_of
from gdmaps.persistence.entries import FOLDS, Saved, under
from gdmaps.persistence.measuring import gauge_of, matrix_of, metric_of
from gdmaps.persistence.parameters import from_json
from gdmaps.persistence.version_1 import verdict_of

CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (GradientDiffusionMap, GradientLayout, GradientOuterProduct, CellField, LocalLinear)
}


def estimator_of(entries: dict[str, Any]) -> Any:
    """The estimator. An entry that is missing raises KeyError."""
    saved = Saved(entries)
    name, given, init, output, requests = saved.take(
        "estimator", "class parameters init output requests"
    )
    given = {key: from_json(value) for key, value in given.items()}
    model = CLASSES[name](**given, **({} if init is None else {"init": init}))
    if lacking := model.get_params(deep=False).keys() - given.keys() - {"init"}:
        raise KeyError(min(lacking))
    if isinstance(model, CellField):
        model.field_ = _field(saved)
    elif isinstance(model, LocalLinear):
        model = _local_linear(saved)
    else:
        model.set_output(transform=output).fitted_ = _model(saved, type(model))
    if requests:
        with config_context(enable_metadata_routing=True):
            model.set_fit_request(**requests)
    return model


def _model(saved: Saved, kind: type) -> FittedModel[Any]:
    space, target, predictor, timeline = _space(saved), None, None, None
    if (target_type := saved["rows/target"]) is not None:
        classes, codes, outputs = saved.take("target", "classes codes outputs")
        target = Target(target_type, outputs if classes is None else codes, classes)
    distinct, weights, names, groups, wild, own = saved.take(
        "rows", "distinct weights group_names groups wild own"
    )
    columns = {name: _column_type(read) for name, read in saved["rows/target_columns"].items()}
    record = Record(distinct, weights, target, names, groups, wild, own, columns, batches_of(saved))
    if target is not None:
        field = _field(saved)
        if saved["field/verdict"] is None:
            field = replace(field, verdict=verdict_of(field, target, record))
        predictor = Predictor(
            space, field, target, Importances(*saved.take("target", "importances interval"))
        )
    if "timeline" in saved["columns/parts"]:
        timeline = Timeline(*saved.take("timeline", "column rows dates values"))
    model = partial(FittedModel, space, record, predictor, _outside(saved), timeline)
    if kind is GradientOuterProduct:
        return model(Subspace(*saved.take("subspace", "values vectors mean count under_metric")))
    kernel = _kernel(saved)
    rows, positions, eigenvalues = saved.take("embedding", "rows vertices eigenvalues")
    shown, scatter = saved.take("embedding", "shown scatter")
    kept = saved.take("embedding", "diffusion_eigenvalues diffusion")
    if kind is not GradientLayout:
        return model(DiffusionMap.of(kernel, _spectrum(saved, eigenvalues, positions)), rows)
    diffusion = None if kept[1] is None else _spectrum(saved, *kept)
    return model(Layout(kernel, positions, eigenvalues, shown, scatter, diffusion), rows)


def _spectrum(saved: Saved, eigenvalues: np.ndarray, coordinates: np.ndarray) -> Spectrum:
    term = direct = None
    if saved["graph/kernel"] == AdaptiveKernel.NAME and saved["rows/target"] is not None:
        term = LongRange(*saved.take("long_range", "centre linear within mix offset"))
        direct = saved["long_range/direct"]
    gain, density = saved.take("extension", "gain density")
    return Spectrum(eigenvalues, coordinates, gain, density, term, direct)


def _outside(saved: Saved) -> Outside | Distant:
    if not saved["rows/calibrated"]:
        return Distant()
    discarded = oddity = None
    if "discarded" in saved["outside/parts"]:
        discarded = Discarded(*saved.take("discarded", "mean weights gram"))
    if "oddity" in saved["outside/parts"]:
        oddity = Oddity(*saved.take("oddity", "values folds radii heights"))
    ranges = saved.take("envelope", "low high gaps labels owners unseen length")
    low, high, gaps, known, owners, unseen, length = ranges
    envelope = Envelope(low, high, gaps, known, owners, unseen, length, discarded)
    held, reaches, *in_sample = saved.take("outside", "held reaches in_sample sampled")
    signs = Signs(held, reaches, oddity, envelope, *in_sample)
    pooled, threshold, classes, labels = saved.take(
        "outside", "pooled threshold class_shares label_shares"
    )
    return Outside(
        signs, _warp(saved, "outside"), pooled, threshold, labels if classes is None else classes
    )


def _space(saved: Saved) -> InputSpace:
    names, types, one_hot, gaps = saved.take("columns", "names types one_hot gaps")
    count, by_name, source = saved.take("columns", "count by_name anndata")
    table, left_out = None, saved["columns/left_out"]
    if types is not None:
        read = tuple(map(_column_type, types))
        table = TableEncoding(
            tuple(names), read, tuple(map(tuple, one_hot)), gaps and tuple(gaps), left_out
        )
    flagged, coded = map(tuple, saved.take("columns", "flagged coded"))
    (metric, landmarks), names = metric_of(saved), () if table else tuple(names)
    source = source and AnnDataSource(source["layer"], source["use_rep"], tuple(source["colours"]))
    schema = Schema(count, table, metric, by_name, names, source, flagged, coded, landmarks)
    projection, index = _projection(saved, "geometry"), _search(saved, "geometry")
    marks = sample = None
    if "fingerprints" in saved["columns/parts"]:
        marks = Fingerprints(projection.warp.fill, *saved.take("fingerprints", "mix keys slack"))
    if "sample" in saved["columns/parts"]:
        distinct, worth = saved.take("sample", "distinct worth")
        rows = matrix_of(saved, "sample", (len(distinct), len(saved["columns/spread"])))
        sample = Sample(rows, distinct, worth)
    spread, codes = saved.take("geometry", "spread codes")
    geometry = Geometry(projection, index, spread, codes, marks)
    return InputSpace(schema, geometry, saved["columns/spread"], saved["columns/scaled"], sample)


def _column_type(read: dict[str, Any]) -> ColumnType:
    spelling = read["decimal"], read["day_first"], read["unit"]
    return ColumnType(read["kind"], *spelling, tuple(read["missing"]), tuple(read["labels"]))


def _field(saved: Saved) -> Field:
    judged = saved.take("field", "labelled folds held_out responses recall means skill trust noise")
    verdict = saved["field/verdict"]
    judged += (Verdict(*[np.nan] * 4 if verdict is None else verdict.tolist()),)
    whole = _predictions(saved)
    if not saved["field/apart"]:
        return Field(*whole, *judged)
    folds = [Saved(under(fold, saved)) for fold in FOLDS]
    if isinstance(regressor := whole[1], CrossFitted):
        estimators = (*map(_local_linear, folds), *regressor.estimators)
        return Field(whole[0], replace(regressor, estimators=estimators), whole[2], *judged)
    apart = tuple(Field(*_predictions(fold), *judged) for fold in folds)
    return replace(Field(*whole, *judged), apart=apart)


def _predictions(saved: Saved) -> tuple[Joined | Verbatim, Regressor, Link]:
    link: Link
    if saved["field/link"] == "softmax":
        link = Softmax(*saved.take("softmax", "codes log_prior bias sharpness bend knees temper"))
    else:
        source, clip, floor, axis = saved.take("outputs", "source clip floor axis")
        link = Outputs(source, clip, _warp(saved, "outputs"), _warp(saved, "readout"), floor, axis)
    if saved["field/regressor"] == "local_linear" and isinstance(link, Outputs):
        return Verbatim(saved["geometry/fill"]), CrossFitted((_local_linear(saved),), link), link
    names = [name for name in ("metric", "bends", "reading") if name in saved["scales/parts"]]
    return Joined(tuple(_projection(saved, name) for name in names)), _scales(saved), link


def _scales(saved: Saved) -> Scales:
    trend = smooth = None
    if "trend" in saved["scales/parts"]:
        read, at, widths, rare, starts = saved.take("trend", "columns centres widths rare starts")
        trend = Trend(*_expansion(saved, "trend"), read, at, widths, rare, starts)
    if "smooth" in saved["scales/parts"]:
        smooth = Smooth(*_expansion(saved, "smooth"), *saved.take("smooth", "anchors origin unit"))
    covariance = Covariance(*saved.take("cells", "width roughness ridge"))
    points, centres, members = saved.take("cells", "points centres members")
    origins, units, levels, coefs = saved.take("cells", "origins units levels coefficients")
    models = origins[:, None], units[:, None, None], levels, coefs, saved["cells/sparse"]
    cells = Cells(covariance, points, centres, members, *models)
    level, shares = saved.take("scales", "level shares")
    return Scales(points.shape[1], level, shares, trend, smooth, cells)


def _expansion(saved: Saved, part: str) -> tuple[Any, Any]:
    return saved[f"{part}/coefficients"], saved[f"{part}/level"]


def _local_linear(saved: Saved) -> LocalLinear:
    estimator = LocalLinear(*saved.take("local_linear", "n_neighbors ridge"))
    estimator.centre_, estimator.unit_ = saved.take("local_linear", "centre unit")
    rows = saved.take("local_linear", "points targets weights")
    estimator.points_, estimator.targets_, estimator.weights_ = rows
    return estimator


def _kernel(saved: Saved) -> Kernel:
    index, k = _search(saved, "graph"), saved["graph/n_neighbors"]
    values, columns, starts = saved.take("graph", "weights columns starts")
    weights = sp.csr_array((values, columns, starts), (len(index.points), len(index.points)))
    graph = Graph(weights, *saved.take("graph", "vertices of_distinct pieces coarseness"))
    if saved["graph/kernel"] == PublishedKernel.NAME:
        (sigma1, sigma2), centre, jacobians = saved.take("published", "bandwidth centre jacobians")
        return PublishedKernel(graph, (sigma1, sigma2), index, k, centre, jacobians)
    lift = ends = None
    width, correction = index.points.shape[1], correction_of(saved)
    if saved["rows/target"] is not None:
        faded = _projection(saved, "faded") if saved["lift/faded"] else None
        if correction is None:
            ends = saved.take("ends", "coordinates values directions gradients")
        width -= saved["correction/levels" if correction else "ends/values"].shape[1]
        scale, gain, reach, lean, emphasis = saved.take("lift", "scale gain reach lean emphasis")
        lift = Lift(width, scale, gain, reach, lean, emphasis, faded)
    gauge = None if correction else gauge_of(saved, index.points[:, width:])
    return AdaptiveKernel(graph, None, AdaptiveRule(index, k, lift, ends, gauge, correction))


def _warp(saved: Saved, part: str) -> Warp:
    return Warp(*saved.take(part, "knots heights fill"))


def _projection(saved: Saved, part: str) -> Projection:
    return Projection(_warp(saved, part), *saved.take(part, "basis columns"))


def _search(saved: Saved, part: str) -> NeighborIndex:
    return NeighborIndex(*saved.take(part, "points centres members bounds probes"))
