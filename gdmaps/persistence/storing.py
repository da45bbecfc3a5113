"""From a fitted estimator to the entries of its file."""

from dataclasses import astuple, replace
from typing import Any

import numpy as np

from gdmaps.compute.state import moved
from gdmaps.compute.transfer import on_host
from gdmaps.gradients.cell_field import CellField
from gdmaps.gradients.cells import Cells
from gdmaps.gradients.cross_fit import CrossFitted
from gdmaps.gradients.estimators import LocalLinear
from gdmaps.gradients.expansion import Expansion
from gdmaps.gradients.field import Field
from gdmaps.gradients.links import Link
from gdmaps.gradients.scales import Scales
from gdmaps.gradients.softmax import Softmax
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.inputs.column_type import ColumnType
from gdmaps.inputs.projection import Joined, Projection
from gdmaps.inputs.sample import Sample
from gdmaps.inputs.warp import Warp
from gdmaps.kernels.adaptive import AdaptiveKernel
from gdmaps.kernels.base import Kernel
from gdmaps.kernels.published import PublishedKernel
from gdmaps.model.embeddings import DiffusionMap, Embedding, Layout
from gdmaps.model.fitted import FittedModel
from gdmaps.model.space import InputSpace
from gdmaps.model.timeline import Timeline
from gdmaps.novelty.outside import Distant, Outside
from gdmaps.persistence.batching import batch_entries, correction_entries
from gdmaps.persistence.entries import FOLDS, Entries, part
from gdmaps.persistence.measuring import gauge_entries, matrix_entries, metric_entries
from gdmaps.persistence.parameters import as_json, refusal
from gdmaps.persistence.restoring import CLASSES


def entries_of(model: Any) -> Entries:
    """Everything that `estimator_of` needs to make the estimator again."""
    if type(model) not in CLASSES.values():
        raise refusal(model, "model")
    given, init = model.get_params(deep=False), None
    if not isinstance(given.get("init", ""), str):
        init = np.asarray(on_host(given.pop("init")))
    requests = model.get_metadata_routing().fit.requests
    entries = part(
        "estimator",
        **{"class": type(model).__name__},
        parameters={name: as_json(value, name) for name, value in given.items()},
        init=init,
        output=None,
        requests={name: alias for name, alias in requests.items() if alias is not None},
    )
    if isinstance(model, CellField):
        return entries | _field(model.field_)
    if isinstance(model, LocalLinear):
        return entries | _local_linear(model)
    entries["estimator/output"] = model.output_container()
    return entries | _model(moved(model.fitted_, "cpu"))


def _model(model: FittedModel[Any]) -> Entries:
    record, predictor, view = model.record, model.predictor, model.view
    entries = (
        _space(model.space, model.timeline)
        | _outside(model.outside)
        | batch_entries(record.batches)
        | part(
            "rows",
            distinct=record.distinct,
            weights=record.weights,
            groups=record.groups,
            group_names=record.group_names,
            wild=record.wild,
            own=record.own,
            target_columns={
                name: _column_type(read) for name, read in record.target_columns.items()
            },
            target=None if predictor is None else predictor.target.kind,
        )
    )
    if predictor is not None:
        classes, y = predictor.target.classes, predictor.target.y
        entries |= _field(predictor.field) | part(
            "target",
            classes=classes,
            codes=None if classes is None else y,
            outputs=y if classes is None else None,
            importances=predictor.importances.shares,
            interval=predictor.importances.interval,
        )
    if isinstance(view, Embedding):
        return entries | _kernel(view.kernel) | _embedding(view, model.picture())
    return entries | part(
        "subspace",
        values=view.values,
        vectors=view.vectors,
        mean=view.mean,
        count=view.count,
        under_metric=view.under_metric,
    )


def _space(space: InputSpace, timeline: Timeline | None) -> Entries:
    schema, table, source = space.schema, space.schema.table, space.schema.anndata
    columns = part(
        "columns",
        count=schema.count,
        names=table.columns if table else schema.names,
        by_name=schema.by_name,
        types=table and [_column_type(each) for each in table.types],
        one_hot=table and table.one_hot,
        gaps=table and table.gaps,
        left_out=schema.left_out,
        flagged=schema.flagged,
        coded=schema.coded,
        anndata=source and vars(source),
        scaled=space.scaled,
        spread=space.spread,
    )
    geometry, marks = space.geometry, _fields(space.geometry.fingerprints, "fill")
    parts = {
        "sample": _sample(space.sample),
        "fingerprints": marks,
        "timeline": _fields(timeline),
    }
    columns |= _optional("columns", **parts) | metric_entries(schema.metric, schema.landmarks)
    located = _projection(geometry.projection) | _search(geometry.index)
    return columns | part("geometry", **located, spread=geometry.spread, codes=geometry.codes)


def _sample(sample: Sample | None) -> Entries:
    if sample is None:
        return {}
    return {"distinct": sample.distinct, "worth": sample.worth, **matrix_entries(sample.matrix)}


def _fields(state: object, but: str = "") -> Entries:
    """Those of a part whose entries have the same names; none if there is no such part."""
    return {} if state is None else {k: v for k, v in vars(state).items() if k != but}


def _optional(owner: str, **parts: Entries) -> Entries:
    """The parts that there are, and their names under their owner."""
    present = {name: values for name, values in parts.items() if values}
    entries = part(owner, parts=list(present))
    for name, values in present.items():
        entries |= part(name, **values)
    return entries


def _outside(outside: Outside | Distant) -> Entries:
    if isinstance(outside, Distant):
        return part("rows", calibrated=False)
    signs, prior, envelope = outside.signs, outside.prior, outside.signs.envelope
    entries = part("rows", calibrated=True) | part("envelope", **_fields(envelope, "discarded"))
    entries |= _optional(
        "outside", discarded=_fields(envelope.discarded), oddity=_fields(signs.oddity)
    )
    return entries | part(
        "outside",
        **_warp(outside.surprise),
        pooled=outside.pooled,
        threshold=outside.threshold,
        class_shares=prior if prior is not None and prior.ndim == 1 else None,
        label_shares=prior if prior is not None and prior.ndim == 2 else None,
        held=signs.held,
        reaches=signs.reaches,
        sampled=signs.sampled,
        in_sample=signs.in_sample,
    )


def _column_type(read: ColumnType) -> Entries:
    spelling = {"decimal": read.decimal, "day_first": read.day_first, "unit": read.unit}
    return {"kind": read.kind, **spelling, "missing": read.missing, "labels": read.labels}


def _field(field: Field) -> Entries:
    apart, entries = field.apart, _predictions(field)
    if isinstance(whole := field.regressor, CrossFitted):
        alone = (replace(whole, estimators=(each,)) for each in whole.estimators[:-1])
        apart = tuple(replace(field, regressor=each) for each in alone)
    for fold, own in zip(FOLDS, apart, strict=False):
        entries |= {fold + name: value for name, value in _predictions(own).items()}
    return entries | part(
        "field",
        apart=bool(apart),
        labelled=field.labelled,
        folds=field.folds,
        held_out=field.held_out,
        responses=field.responses,
        means=field.means,
        recall=field.recall,
        skill=field.skill,
        trust=field.trust,
        noise=field.noise,
        verdict=np.array(astuple(field.verdict)),
    )  # fmt: skip


def _predictions(field: Field) -> Entries:
    """The field's own projection, regressor and link."""
    if isinstance(field.regressor, Scales) and isinstance(field.projection, Joined):
        name, regressor = "scales", _scales(field.regressor, field.projection)
    elif isinstance(field.regressor, CrossFitted):
        name, regressor = "local_linear", _local_linear(field.regressor.estimators[-1])
    else:
        raise refusal(field.regressor, "model")
    link = "softmax" if isinstance(field.link, Softmax) else "outputs"
    return regressor | _link(field.link) | part("field", regressor=name, link=link)


def _scales(scales: Scales, projection: Joined) -> Entries:
    of_metric, trend, smooth = projection.parts[0].width, scales.trend, scales.smooth
    names = ["metric", *["bends"] * (scales.width > of_metric), "reading"]
    parts = {name: _projection(each) for name, each in zip(names, projection.parts, strict=False)}
    if trend is not None:
        steps = {"columns": trend.columns, "centres": trend.centres, "widths": trend.widths}
        parts["trend"] = _expansion(trend) | steps | {"rare": trend.rare, "starts": trend.starts}
    if smooth is not None:
        frame = {"anchors": smooth.anchors, "origin": smooth.origin, "unit": smooth.unit}
        parts["smooth"] = _expansion(smooth) | frame
    if not isinstance(scales.cells, Cells):
        raise refusal(scales.cells, "model")
    parts["cells"] = _cells(scales.cells)
    return _optional("scales", **parts) | part("scales", level=scales.level, shares=scales.shares)


def _expansion(term: Expansion) -> Entries:
    return {"coefficients": term.coefs, "level": term.levels}


def _cells(cells: Cells) -> Entries:
    return dict(
        width=cells.covariance.width,
        roughness=cells.covariance.roughness,
        ridge=cells.covariance.ridge,
        points=cells.points,
        centres=cells.centres,
        members=cells.members,
        origins=cells.origins[:, 0],
        units=cells.units[:, 0, 0],
        levels=cells.levels,
        coefficients=cells.coefs,
        sparse=cells.sparse,
    )


def _local_linear(estimator: Any) -> Entries:
    if type(estimator) is not LocalLinear:
        raise refusal(estimator, "gradient_estimator")
    return part(
        "local_linear",
        n_neighbors=estimator.n_neighbors,
        ridge=estimator.ridge,
        centre=estimator.centre_,
        unit=estimator.unit_,
        points=estimator.points_,
        targets=estimator.targets_,
        weights=estimator.weights_,
    )


def _link(link: Link) -> Entries:
    if not isinstance(link, Softmax):
        own = part(
            "outputs",
            source=link.source,
            clip=link.clip,
            **_warp(link.warp),
            floor=link.floor,
            axis=link.axis,
        )
        return own | part("readout", **_warp(link.readout))
    return part(
        "softmax",
        codes=link.codes,
        log_prior=link.log_prior,
        bias=link.bias,
        sharpness=link.sharpness,
        bend=link.bend,
        knees=link.knees,
        temper=link.temper,
    )


def _kernel(kernel: Kernel) -> Entries:
    if isinstance(kernel, PublishedKernel):
        index, k = kernel.index, kernel.k
        own = part(
            "published",
            bandwidth=kernel.bandwidth,
            centre=kernel.centre,
            jacobians=kernel.jacobians,
        )
    else:
        assert isinstance(kernel, AdaptiveKernel)
        index, k, own = kernel.rule.index, kernel.rule.k, _lift(kernel)
        own |= gauge_entries(kernel.rule.gauge) | correction_entries(kernel.rule.correction)
    graph = kernel.graph
    return own | part(
        "graph",
        kernel=kernel.NAME,
        n_neighbors=k,
        weights=graph.weights.data,
        columns=graph.weights.indices,
        starts=graph.weights.indptr,
        vertices=graph.vertices,
        of_distinct=graph.of_distinct,
        pieces=graph.pieces,
        coarseness=graph.coarseness,
        **_search(index),
    )


def _lift(kernel: AdaptiveKernel) -> Entries:
    lift, ends = kernel.rule.lift, kernel.rule.ends
    if lift is None:
        return {}
    faded = part("faded", **_projection(lift.projection)) if lift.projection else {}
    names = "coordinates", "values", "directions", "gradients"
    edges = part("ends", **dict(zip(names, ends, strict=True))) if ends else {}
    return (
        faded
        | edges
        | part(
            "lift",
            faded=bool(faded),
            scale=lift.scale,
            gain=lift.gain,
            reach=lift.reach,
            lean=lift.lean,
            emphasis=lift.emphasis,
        )
    )


def _embedding(view: Embedding, rows: np.ndarray) -> Entries:
    entries = part("embedding", rows=rows, vertices=view.positions, eigenvalues=view.eigenvalues)
    entries["embedding/shown"] = view.shown if isinstance(view, Layout) else None
    entries["embedding/scatter"] = view.scatter if isinstance(view, Layout) else None
    kept = view.diffusion if isinstance(view, Layout) else None
    entries["embedding/diffusion"] = kept and kept.coordinates
    entries["embedding/diffusion_eigenvalues"] = kept and kept.eigenvalues
    if (spectrum := view.spectrum if isinstance(view, DiffusionMap) else kept) is None:
        return entries
    term = spectrum.long_range
    entries |= part("extension", gain=spectrum.gain, density=spectrum.density)
    if term is None:
        return entries
    return entries | part(
        "long_range",
        centre=term.centre,
        linear=term.linear,
        within=term.within,
        mix=term.mix,
        offset=term.offset,
        direct=spectrum.direct,
    )


def _warp(warp: Warp) -> Entries:
    return {"knots": warp.knots, "heights": warp.heights, "fill": warp.fill}


def _projection(projection: Projection) -> Entries:
    return _warp(projection.warp) | {"basis": projection.basis, "columns": projection.columns}


def _search(index: NeighborIndex) -> Entries:
    lists = {"centres": index.centres, "members": index.members, "bounds": index.bounds}
    return {"points": index.points, **lists, "probes": index.probes}
