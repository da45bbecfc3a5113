"""An estimator's parameters, checked, in the form that the stages take them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gdmaps.gradients.cell_field import CellField
from gdmaps.gradients.estimators import GradientEstimator, as_gradient_estimator
from gdmaps.inputs.metric_names import IN_UNITS, OF_SHAPE, PRECOMPUTED, SAME_NEIGHBOURS
from gdmaps.kernels.adaptive import AdaptiveKernel
from gdmaps.kernels.base import Kernel
from gdmaps.kernels.published import PublishedKernel
from gdmaps.model.parameters import check_parameters

KERNELS: dict[str, type[Kernel]] = {
    kernel.NAME: kernel for kernel in (AdaptiveKernel, PublishedKernel)
}


@dataclass(frozen=True)
class LayoutSettings:
    """What only `GradientLayout` has."""

    init: Any
    tightness: float


@dataclass(frozen=True)
class GraphSettings:
    """What the two estimators that embed a graph have. Without `layout`, it is the map."""

    kernel: type[Kernel]
    n_neighbors: int
    supervision: float
    bandwidth: tuple[float, float] | None
    alpha: float
    diffusion_time: float | None
    layout: LayoutSettings | None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> GraphSettings:
        """From parameters that have been checked."""
        kernel, bandwidth = KERNELS[given["kernel"]], given["bandwidth"]
        time = given.get("diffusion_time", "auto")
        return cls(
            kernel,
            int(given["n_neighbors"]),
            float(given["supervision"]),
            None if isinstance(bandwidth, str) else (float(bandwidth[0]), float(bandwidth[1])),
            given["alpha"],
            kernel.DIFFUSION_TIME if isinstance(time, str) else float(time),
            LayoutSettings(given["init"], given["tightness"]) if "tightness" in given else None,
        )


@dataclass(frozen=True)
class Settings:
    """Everything that a fit is told besides the data. Without `graph`, it is the outer product.

    n_components : None for "auto"; estimator : None for the cells
    under_metric : whether the outer product's coordinates are scaled by their eigenvalues' roots
    """

    n_components: int | None
    target_type: str
    unlabeled: Any
    metric: str
    scale: bool | str
    estimator: GradientEstimator | None
    search: str
    device: str
    n_jobs: int | None
    random_state: Any
    verbose: bool
    graph: GraphSettings | None
    under_metric: bool

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Settings:
        """Check the parameters of any of the estimators."""
        check_parameters(given)
        count, estimator = given["n_components"], given["gradient_estimator"]
        metric = SAME_NEIGHBOURS.get(given["metric"], given["metric"])
        cells, scale = isinstance(estimator, CellField | None), given["scale"]
        if metric == PRECOMPUTED or (metric in OF_SHAPE and scale == "auto"):
            scale = False
        return cls(
            n_components=None if isinstance(count, str) else int(count),
            target_type=given["target_type"],
            unlabeled=given["unlabeled"],
            metric=metric,
            scale=True if metric == "seuclidean" else scale,
            estimator=None if cells else as_gradient_estimator(estimator),
            search=given.get("neighbor_search", "auto"),
            device=given["device"],
            n_jobs=given["n_jobs"],
            random_state=given["random_state"],
            verbose=bool(given["verbose"]),
            graph=GraphSettings.of(given) if "kernel" in given else None,
            under_metric=given.get("projection") == "metric",
        )

    @property
    def reads_target(self) -> bool:
        """Whether y matters."""
        return self.graph is None or self.graph.supervision > 0

    def standardises_distance(self, mixed: bool) -> bool:
        """Whether a measured metric is over standardised columns, which may be of mixed kinds."""
        return self.metric in IN_UNITS and (mixed if self.scale == "auto" else bool(self.scale))

    @property
    def as_given(self) -> bool:
        """Whether the graph is over X's own rows and columns, unmerged and unscaled."""
        return self.graph is not None and self.graph.kernel.AS_GIVEN
