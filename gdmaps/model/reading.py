"""The arguments of `fit`, checked before any long work."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Matrix, is_sparse
from gdmaps.compute.device import backend, backend_of, device_of
from gdmaps.compute.state import moved
from gdmaps.compute.transfer import on_host, received
from gdmaps.errors import InputError, Parameter
from gdmaps.gradients.estimators import KnownFunction
from gdmaps.gradients.softmax import MOST_CODES
from gdmaps.graph.gauge import Measured
from gdmaps.graph.given import read_neighbors
from gdmaps.graph.weights import as_jacobians
from gdmaps.inputs.annotated import is_annotated
from gdmaps.inputs.batches import Batches
from gdmaps.inputs.labels import read_groups
from gdmaps.inputs.matrix import as_weights, on_device, refuse_wide_sparse
from gdmaps.inputs.schema import Schema
from gdmaps.inputs.targets import Target, check_variation, known_outputs, read_target
from gdmaps.kernels.base import Request
from gdmaps.model.settings import Settings


@dataclass(frozen=True)
class Arguments:
    """What the caller passed to `fit`."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    groups: Any = None
    gradients: Any = None
    neighbors: Any = None
    batch: Any = None


@dataclass(frozen=True)
class Input:
    """The checked arguments. `matrix` is in the caller's units, X in the metric's.

    home : the device that the caller's X is on
    distances : under "precomputed", the caller's X
    """

    schema: Schema
    matrix: Matrix
    X: Matrix
    weights: np.ndarray
    target: Target | None
    group_names: np.ndarray | None
    groups: np.ndarray | None
    home: str
    distances: Matrix | None
    batches: Batches | None


def read_input(given: Arguments, settings: Settings) -> Input:
    """Check the rows, and what goes with each."""
    if is_annotated(given.X):
        raise InputError(Parameter("X"), " is an AnnData. Fit it with gdmaps.anndata.embed.")
    X, y = received(given.X), given.y if settings.reads_target else None
    device = device_of(X) if settings.device == "auto" else settings.device
    backend_of(device)  # a missing GPU is known first
    # Only the default field reads flags and codes.
    default = settings.estimator is None
    thin = device == "cpu" and default and given.gradients is None and not settings.as_given
    schema, matrix = Schema.fit(X, settings.metric, y is not None and default, thin)
    if settings.estimator is not None:
        schema.require_columns("A gradient_estimator")
        refuse_wide_sparse(matrix, Parameter("gradient_estimator"))
        if device == "cuda":
            raise InputError(
                "The GPU takes only the default ", Parameter("gradient_estimator"), ". Set ",
                Parameter("device", "cpu"), ".",
            )  # fmt: skip
    if settings.graph is None:
        y = _known_values(X, settings) if y is None else y
        _check_directions(settings.n_components or 1, schema.shown)
    matrix, n, target = on_device(matrix, device), matrix.shape[0], None
    weights = as_weights(on_host(given.sample_weight), n)
    if y is not None:
        target = read_target(on_host(y), n, settings.target_type, settings.unlabeled)
        check_variation(target, weights > 0)
    names, groups = (None, None) if given.groups is None else read_groups(on_host(given.groups), n)
    batches = None if given.batch is None else Batches.read(on_host(given.batch), n)
    if batches is not None:
        batches.refuse_single_rows()
    if batches is not None and target is not None:
        batches, whole = batches.against(target, weights > 0)
        if groups is None and whole is not None:  # or the field would learn each batch's label
            names, groups = whole
    require_memory(matrix, target, settings)
    rows = schema.metric_rows(matrix)
    schema.metric.check_fitted(rows, schema.shown)
    distances = None if schema.has_columns else on_device(schema.distances(X), device)
    home = device_of(X)
    return Input(schema, matrix, rows, weights, target, names, groups, home, distances, batches)


def read_request(given: Arguments, data: Input, settings: Settings) -> Request | None:
    """Check what the caller asks of the graph, if there is one."""
    if (graph := settings.graph) is None:
        return None
    n, device, search = len(data.weights), device_of(data.X), settings.search
    batches = data.batches if data.batches and len(data.batches.names) > 1 else None
    request = Request(graph.n_neighbors, graph.supervision, search, graph.bandwidth)
    if data.batches is not None and (graph.kernel.AS_GIVEN or given.neighbors is not None):
        cause = Parameter("kernel", graph.kernel.NAME) if graph.kernel.AS_GIVEN else "neighbors"
        raise InputError(
            Parameter("batch"), " moves rows before their neighbours are found, which ", cause,
            " does not allow. Give only one of the two.",
        )  # fmt: skip
    if (metric := data.schema.metric).measured and batches is None:
        standardise = settings.standardises_distance(data.schema.roles.mixed)
        request = replace(request, measured=Measured(metric.name, standardise, data.distances))
    if graph.kernel.AS_GIVEN and metric.measured:
        raise InputError(
            "The published kernel is a formula of Euclidean distance, so takes no ",
            Parameter("metric", metric.name), ". Use ", Parameter("kernel", "adaptive"), ".",
        )  # fmt: skip
    if graph.kernel.AS_GIVEN:
        refuse_wide_sparse(data.X, Parameter("kernel", graph.kernel.NAME))
    if given.gradients is not None:
        data.schema.require_columns("The argument gradients")
        refuse_wide_sparse(data.X, Parameter("gradients"))
        jacobians = as_jacobians(on_host(given.gradients), (n, len(data.schema.expanded)))
        jacobians = np.ascontiguousarray(jacobians[:, :, data.schema.slots])
        request = replace(request, gradients=jacobians if graph.supervision else None)
    if given.neighbors is not None:
        request = replace(request, neighbors=read_neighbors(on_host(given.neighbors), n))
    if search == "pynndescent" and device == "cuda":
        raise InputError(
            "pynndescent runs on the CPU. Use ", Parameter("neighbor_search", "auto"), " on a GPU."
        )
    return replace(moved(request, device), batches=batches)


def require_memory(X: Matrix, target: Target | None, settings: Settings) -> None:
    """Refuse a fit whose peak free memory cannot hold, and name the change that would help most."""
    (n, d), outputs = X.shape, known_outputs(target)
    entries = 3 * X.nnz if is_sparse(X) else n * d
    codes = 2 * outputs if target is None or target.classes is None else min(outputs, MOST_CODES)
    per_row = 300.0 + 24 * min(d, 128) + 135 * codes
    needs = {"fit on fewer rows, or use gdmaps.dask": entries * X.dtype.itemsize + n * per_row}
    if settings.graph is not None:
        needs["lower n_neighbors"] = 60.0 * n * min(n, settings.graph.n_neighbors)
        needs["lower n_components"] = 40.0 * n * min(n, settings.n_components or 16)
    if settings.as_given:
        needs["use kernel='adaptive', which keeps no Jacobians"] = 16.0 * n * d * (outputs + 1)
    backend(X).require_memory(needs)


def _known_values(X: Any, settings: Settings) -> np.ndarray:
    if not isinstance(settings.estimator, KnownFunction):
        raise InputError(
            "GradientOuterProduct requires y to be passed, but the target y is None.", parameter="y"
        )
    return settings.estimator.function(np.asarray(X, dtype=np.float64))


def _check_directions(count: int, width: int) -> None:
    if count > width:
        raise InputError(
            Parameter("n_components", count),
            f" exceeds n_features={width}, and a linear projection has no more directions than "
            "columns. Ask for fewer components.",
        )
