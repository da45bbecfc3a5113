"""The method, stage by stage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import device_of, namespace
from gdmaps.compute.progress import progress, stage
from gdmaps.compute.threads import threads
from gdmaps.embedding.eigenpairs import check_component_count
from gdmaps.errors import InputError
from gdmaps.gradients.evidence import Evidence
from gdmaps.gradients.fitting import Residuals, custom_field
from gdmaps.gradients.nesting import fit_field
from gdmaps.gradients.scales import Local
from gdmaps.graph.geometry import Geometry
from gdmaps.graph.near_copies import kin_of
from gdmaps.inputs.labels import Kin
from gdmaps.inputs.ordering import settle
from gdmaps.inputs.record import Record
from gdmaps.inputs.rows import Rows
from gdmaps.inputs.sample import Sample
from gdmaps.inputs.targets import Target, columns_of, is_auto
from gdmaps.kernels.base import Aims, Kernel
from gdmaps.model.embeddings import DiffusionMap, Embedding, Layout, auto_components, read_start
from gdmaps.model.fitted import FittedModel
from gdmaps.model.importance import Importances
from gdmaps.model.parameters import draw_seed
from gdmaps.model.predictor import Predictor
from gdmaps.model.query import Query
from gdmaps.model.reading import Arguments, Input, read_input, read_request, require_memory
from gdmaps.model.settings import Settings
from gdmaps.model.space import InputSpace
from gdmaps.model.subspace import Subspace
from gdmaps.model.timeline import Timeline
from gdmaps.novelty.calibration import calibrate

type FitCells = Callable[[Residuals, Input], Local]


class Streams(NamedTuple):
    """Each stage has its own random stream, so that none depends on whether another ran."""

    rows: np.random.Generator
    field: np.random.Generator
    graph: np.random.Generator
    embedding: np.random.Generator
    outside: np.random.Generator


def fit_cells(residuals: Residuals, data: Input) -> Local:
    """Cells over the distinct rows. `gdmaps.dask` fits them on more rows than these."""
    return residuals.cells()


def fit_model(
    given: Arguments, settings: Settings, cells: FitCells = fit_cells
) -> FittedModel[Any]:
    """Run the stages in order."""
    graph = settings.graph
    with _running(settings, 5 if graph is None else 7 if graph.layout is None else 8) as rngs:
        data = read_input(given, settings)
        start = _read_start(settings, len(data.weights))
        request = read_request(given, data, settings)

        with stage("input"):
            rows, kin, space, target = _merge_and_scale(data, settings, rngs.rows)
            evidence = Evidence.of(rows, target, data.weights, kin) if target else None
            found = (evidence.wild, evidence.own) if evidence else (np.zeros(0, int), None)
            groups, names = (data.group_names, data.groups), columns_of(given.y, target)
            record = Record(
                rows.distinct, data.weights, target, *groups, *found, names, data.batches
            )

        field = z = predictor = timeline = None
        if target is not None and evidence is not None:
            if settings.estimator is None:
                rescale = settings.scale is not False
                field, z = fit_field(rows, evidence, rescale, lambda r: cells(r, data), rngs.field)
            else:
                with stage("field"):
                    field, z = custom_field(settings.estimator, rows, evidence)
            assert space.sample is not None
            importances = Importances.of(space, field, space.sample)
            predictor = Predictor(space, field, target, importances)
            if settings.estimator is None:
                timeline = Timeline.of(data, rows, record, predictor)
        with stage("outside"):
            outside = calibrate(rows, space.geometry, field, record, kin, rngs.outside)

        view: Embedding | Subspace
        if graph is None or request is None:
            assert predictor is not None
            with stage("outer product"):
                view = Subspace.fit(predictor, rows, data, settings)
        else:
            # The stages "neighbours" and "weights", then "spectrum" and "layout".
            request = replace(request, order=record.in_order() if graph.kernel.AS_GIVEN else None)
            kernel = graph.kernel.fit(data.X, rows, space.geometry, field, z, request, rngs.graph)
            view = _embed(kernel, target, settings, start, rngs.embedding)
        model = FittedModel(space, record, predictor and predictor.lean(), outside, timeline, view)
        return model.embedded(data.home, None if graph is None else _unused(model, data))


def lay_out(fitted: FittedModel[Any], settings: Settings) -> FittedModel[Any]:
    """The last stages again, on a graph that is fitted already."""
    record, kernel = fitted.record, fitted.view.kernel
    if (record.distinct < 0).any():
        raise InputError(
            "A map keeps no rows of weight 0. Fit a GradientLayout to place them.",
            parameter="fitted",
        )
    with _running(settings, 2) as rngs:
        start = _read_start(settings, len(record.distinct))
        check_component_count(settings.n_components or 1, kernel.graph.weights.shape[0])
        view = _embed(kernel, record.target, settings, start, rngs.embedding)
        assert isinstance(view, Layout)
        view = replace(view, diffusion=fitted.view.spectrum)
        model = FittedModel(
            fitted.space, record, fitted.predictor, fitted.outside, fitted.timeline, view
        )
        return model.embedded(device_of(fitted.embedding))


@contextmanager
def _running(settings: Settings, stages: int) -> Iterator[Streams]:
    seed = draw_seed(settings.random_state)
    with threads(settings.n_jobs), progress(stages, settings.verbose):
        yield Streams(*np.random.default_rng(seed).spawn(len(Streams._fields)))


def _unused(model: FittedModel[Any], data: Input) -> Array | None:
    """The positions of the rows of weight 0, which are placed as new rows would be."""
    if not len(rows := np.flatnonzero(model.record.distinct < 0)):
        return None
    at = namespace(data.matrix).asarray(rows)
    query = Query(model, data.matrix[at], None if data.distances is None else data.distances[at])
    batch = None if data.batches is None else data.batches.names[data.batches.codes[rows]]
    return query.in_batches(batch).coordinates


def _read_start(settings: Settings, n: int) -> np.ndarray | None:
    layout = settings.graph.layout if settings.graph else None
    return read_start(layout.init, n, settings.n_components) if layout else None


def _merge_and_scale(
    data: Input, settings: Settings, rng: np.random.Generator
) -> tuple[Rows, Kin, InputSpace, Target | None]:
    """The distinct rows, their kin and geometry, and the target once its type is known."""
    target, roles = data.target, data.schema.roles
    rows = Rows.of(data.X, data.weights > 0, settings.scale, target is None, roles, rng)
    if settings.graph is not None and settings.n_components is not None:
        vertices = int((rows.distinct >= 0).sum()) if settings.as_given else len(rows.points)
        check_component_count(settings.n_components, vertices)
    geometry = Geometry.of(rows, data.X, settings.search)
    if target is not None and target.kind == "whole numbers":
        target = settle(target, rows.source, geometry.near_pairs, is_auto(settings.unlabeled))
        require_memory(data.X, target, settings)
    scaled = rows.scaled and not settings.as_given
    if settings.graph is not None and data.schema.metric.measured:
        scaled = settings.standardises_distance(roles.mixed)
    kin = kin_of(rows, geometry.index, target, data.groups)
    sample = Sample.of(data.matrix, rows, data.weights, kin)
    space = InputSpace(data.schema, geometry, rows.columns.spread, scaled, sample)
    return rows, kin, space, target


def _embed(
    kernel: Kernel,
    target: Target | None,
    settings: Settings,
    start: np.ndarray | None,
    rng: np.random.Generator,
) -> Embedding:
    graph = settings.graph
    assert graph is not None
    k = settings.n_components or auto_components(target, kernel.graph.weights.shape[0])
    aims = Aims.of(target, kernel.graph)
    with stage("spectrum"):
        time = None if graph.layout else graph.diffusion_time
        spectrum = kernel.spectrum(k, graph.alpha, time, aims, rng).rising_with(aims.amounts)
    if graph.layout is None:
        return DiffusionMap.of(kernel, spectrum)
    with stage("layout"):
        return Layout.fit(kernel, spectrum, start, graph.layout.tightness, rng)
