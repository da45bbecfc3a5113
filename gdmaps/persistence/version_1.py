"""From format version 1, which gdmaps 0.1 wrote, to the entries of version 2.

Such a manifest holds one tree. A branch is a plain JSON value or a pair [tag, content], where the
tag is a kind of container or the name of a class of that release, whose attributes follow.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from gdmaps.gradients.evidence import Evidence
from gdmaps.gradients.field import Field, scores_of
from gdmaps.gradients.softmax import Softmax
from gdmaps.gradients.verdict import Verdict
from gdmaps.inputs.labels import Kin, Observations
from gdmaps.inputs.record import Record
from gdmaps.inputs.targets import Target
from gdmaps.persistence.archive import Archive
from gdmaps.persistence.batching import batch_entries
from gdmaps.persistence.entries import Entries, part

CLASS = "__class__"


def upgrade(archive: Archive) -> Entries:
    """The entries that version 2 would hold for the same model."""
    model = _plain(archive.manifest["model"], archive)
    given, init = _parameters(model), None
    if not isinstance(given.get("init", ""), str):
        init = np.asarray(given.pop("init"))
    entries = part(
        "estimator",
        **{"class": model[CLASS]},
        parameters={name: _parameter(value) for name, value in given.items()},
        init=init,
        output=model.get("_sklearn_output_config", {}).get("transform"),
        requests={},
    )
    if model[CLASS] == "CellField":
        return entries | _field(model["field_"])
    if model[CLASS] == "LocalLinear":
        return entries | _local_linear(model)
    entries |= _columns(model) | _rows(model)
    if model[CLASS] != "GradientOuterProduct":
        return entries | _graph(model["_graph"]) | _embedding(model)
    return entries | part(
        "subspace",
        **_pick(model, "values=_values vectors=_vectors mean=_mean count=n_components_"),
        under_metric=model["projection"] == "metric",
    )


def verdict_of(field: Field, target: Target, record: Record) -> Verdict:
    """Version 1 kept no test of the skill, but did keep the left-out values that one needs."""
    rows = record.labelled_rows()
    seen = Observations.of(record.distinct[rows], target.y[rows], record.weights[rows])[0]
    if target.classes is not None and not isinstance(field.link, Softmax):
        seen = replace(seen, y=target.as_response(seen.y))
    kin, ties = Kin.of(record.distinct, None, record.groups), bool(field.recall.any())
    evidence = Evidence(target, seen, kin, ties, record.wild, None)
    return scores_of(field.link, field.held_out, None, field.recall, evidence)[3]


def _plain(branch: Any, archive: Archive) -> Any:
    """The tree as lists, dicts and arrays. An object is a dict with its class's name in CLASS."""
    if not isinstance(branch, list):
        return branch
    tag, content = branch
    if tag == "array":
        return archive.array(f"{content}.npy")
    if tag in ("list", "tuple"):
        return [_plain(item, archive) for item in content]
    if tag == "dict":
        return {key: _plain(item, archive) for key, item in content.items()}
    state = _plain(content, archive)
    if tag in ("RandomState", "Generator"):
        return {tag: state}
    return state if tag in ("objects", "csr") else {CLASS: tag, **state}


def _pick(source: dict[str, Any], names: str) -> Entries:
    """The named values. "new=old" gives one another name."""
    return {name.split("=")[0]: source[name.split("=")[-1]] for name in names.split()}


def _parameters(model: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in model.items() if "_" not in (name[0], name[-1])}


def _parameter(value: Any) -> Any:
    if isinstance(value, dict) and CLASS in value:
        return {value[CLASS]: _parameters(value)}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _columns(model: dict[str, Any]) -> Entries:
    schema, geometry = model["_schema"], model["_geometry"]
    table = schema["table"]
    columns = part(
        "columns",
        count=schema["count"],
        metric="cosine" if schema["cosine"] else "euclidean",
        sparse=False,
        **_pick(model, "scaled=scaled_ spread=_spread left_out=left_out_"),
        names=table["columns"] if table else schema["names"],
        by_name="feature_names_in_" in model,
        types=table and list(map(_column_type, table["kinds"], table["labels"], strict=True)),
        one_hot=table and table["labels"],
        gaps=None,
        flagged=[],
        coded=[],
        parts=[],
        anndata=(source := model.get("anndata_source_")) and source | {"colours": []},
    )
    located = _projection(geometry["projection"]) | _search(geometry["index"])
    codes = np.zeros((len(located["points"]), 0))
    return columns | part("geometry", **located, spread=geometry["spread"], codes=codes)


def _column_type(kind: str, one_hot: list[str]) -> Entries:
    """Version 1 kept no spelling, so new rows show their own; and only the commonest labels."""
    unknown = dict.fromkeys(["decimal", "day_first", "unit"])
    return {"kind": kind, **unknown, "missing": [], "labels": one_hot}


def _rows(model: dict[str, Any]) -> Entries:
    record, target = model["_record"], model["_record"]["target"]
    kept = _pick(record, "distinct=nodes weights groups group_names")
    rows = part("rows", **kept, wild=np.zeros(0, int), target=target and target["kind"])
    rows |= part("rows", own=None, target_columns={}, calibrated=False) | batch_entries(None)
    if target is None:
        return rows
    classes, y = target["classes"], target["y"]
    return rows | _field(model["_field"]) | part(
        "target",
        importances=model["feature_importances_"],
        interval=None,
        classes=classes,
        codes=None if classes is None else y,
        outputs=y if classes is None else None,
    )  # fmt: skip


def _field(field: dict[str, Any]) -> Entries:
    """Its default regressor was the cells alone, and a link for numbers shrank their values."""
    link, regressor, c = field["link"], field["model"], field["held_out"].shape[1]
    shrink = link.get("shrink", np.ones(c))
    if link[CLASS] == "Softmax":
        kept = _pick(link, "codes log_prior bias sharpness temper")
        entries = part("softmax", **kept, bend=0.0, knees=np.ones(len(link["codes"])))
    else:
        entries = part(
            "outputs",
            **_warp(link["warp"]),
            **_pick(link, "clip axis"),
            source=np.arange(c),
            floor=np.full(c, -np.inf),
        )
        entries |= part("readout", **_pick(link["warp"], "knots=heights heights=knots fill"))
    if has_cells := regressor[CLASS] == "Cells":
        shares = np.r_[np.zeros((2, c)), [shrink]]
        entries |= part("scales", parts=["metric", "cells"], level=np.zeros(c), shares=shares)
        entries |= part("metric", **_projection(field["projection"]))
        entries |= part(
            "cells",
            **_pick(regressor["kernel"], "width roughness ridge"),
            **_pick(regressor, "points centres members"),
            origins=regressor["origins"][:, 0],
            units=regressor["units"][:, 0, 0],
            levels=regressor["levels"][:, -1:],
            coefficients=regressor["coefs"][:, :, -1:],
            sparse=None,
        )
    else:
        entries |= _local_linear(regressor["estimators"][-1])
    return entries | part(
        "field",
        **_pick(field, "labelled folds means recall skill trust noise"),
        held_out=field["held_out"] * shrink,
        apart=False,
        responses=None,
        verdict=None,
        regressor="scales" if has_cells else "local_linear",
        link=link[CLASS].lower(),
    )


def _local_linear(estimator: dict[str, Any]) -> Entries:
    fitted = "centre=centre_ unit=unit_ points=points_ targets=targets_ weights=weights_"
    return part("local_linear", **_pick(estimator, f"n_neighbors ridge {fitted}"))


def _graph(graph: dict[str, Any]) -> Entries:
    edges, ((weights, columns, starts), _) = graph["edges"], graph["weights"]
    published = edges[CLASS] == "PublishedEdges"
    entries = part(
        "graph",
        **_pick(graph, "vertices of_distinct=of_node pieces coarseness=roughness"),
        **_search(edges["index"]),
        kernel="published" if published else "adaptive",
        n_neighbors=edges["k"],
        weights=weights,
        columns=columns,
        starts=starts,
    )
    if published:
        return entries | part("published", **_pick(edges, "bandwidth centre jacobians"))
    if edges["lift"] is None:
        return entries
    ends = zip(("coordinates", "values", "directions", "gradients"), edges["ends"], strict=True)
    lift = _pick(edges["lift"], "scale gain reach lean emphasis")
    return entries | part("lift", **lift, faded=False) | part("ends", **dict(ends))


def _embedding(model: dict[str, Any]) -> Entries:
    placed = _pick(model, "rows=embedding_ vertices=_positions eigenvalues=eigenvalues_")
    entries = part("embedding", **placed, shown=None, scatter=0.0)
    entries |= part("embedding", diffusion=None, diffusion_eigenvalues=None)
    if model[CLASS] == "GradientLayout":
        return entries
    spectrum = model["_spectrum"]
    entries |= part("extension", **_pick(spectrum, "gain density"))
    if spectrum["long_range"] is None:
        return entries
    term = _pick(spectrum["long_range"], "centre linear within mix offset")
    return entries | part("long_range", **term, direct=spectrum["direct"])


def _warp(warp: dict[str, Any]) -> Entries:
    return _pick(warp, "knots heights fill")


def _projection(projection: dict[str, Any]) -> Entries:
    return _warp(projection["warp"]) | {"basis": projection["basis"], "columns": None}


def _search(index: dict[str, Any]) -> Entries:
    return _pick(index, "points centres members bounds probes")
