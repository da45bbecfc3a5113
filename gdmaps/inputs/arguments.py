"""The arguments of `fit` once checked, and the part of them that a fitted model keeps."""

from dataclasses import dataclass

import numpy as np

from gdmaps.compute.device import Array
from gdmaps.inputs.targets import Target


@dataclass(frozen=True)
class Input:
    """The checked arguments. `matrix` is in the caller's units, X in the metric's."""

    matrix: Array
    X: Array
    weights: np.ndarray
    target: Target | None
    group_names: np.ndarray | None
    groups: np.ndarray | None


@dataclass(frozen=True)
class Record:
    """The input rows, on the host: their distinct rows (-1 at weight 0), target and groups."""

    nodes: np.ndarray
    weights: np.ndarray
    target: Target | None
    group_names: np.ndarray | None
    groups: np.ndarray | None
