"""Gradient-based diffusion maps: supervised embeddings that hold on new rows.

Names load on first use, so that importing the package, or asking the command line for help,
does not wait for scikit-learn and numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gdmaps.embedding.eigenpairs import diffusion_eigenpairs as diffusion_eigenpairs
    from gdmaps.embedding.laplacian import normalized_laplacian as normalized_laplacian
    from gdmaps.errors import InputError as InputError
    from gdmaps.estimators.diffusion_map import GradientDiffusionMap as GradientDiffusionMap
    from gdmaps.estimators.layout import GradientLayout as GradientLayout
    from gdmaps.estimators.outer_product import GradientOuterProduct as GradientOuterProduct
    from gdmaps.gradients.cell_field import CellField as CellField
    from gdmaps.gradients.estimators import FiniteDifferences as FiniteDifferences
    from gdmaps.gradients.estimators import GradientEstimator as GradientEstimator
    from gdmaps.gradients.estimators import KnownFunction as KnownFunction
    from gdmaps.gradients.estimators import LocalLinear as LocalLinear
    from gdmaps.graph.weights import affinity_matrix as affinity_matrix
    from gdmaps.persistence import load as load
    from gdmaps.persistence import save as save

__version__ = "0.2.0"

_HOMES = {
    "GradientDiffusionMap": "estimators.diffusion_map",
    "GradientLayout": "estimators.layout",
    "GradientOuterProduct": "estimators.outer_product",
    "CellField": "gradients.cell_field",
    "FiniteDifferences": "gradients.estimators",
    "GradientEstimator": "gradients.estimators",
    "KnownFunction": "gradients.estimators",
    "LocalLinear": "gradients.estimators",
    "affinity_matrix": "graph.weights",
    "normalized_laplacian": "embedding.laplacian",
    "diffusion_eigenpairs": "embedding.eigenpairs",
    "InputError": "errors",
    "save": "persistence",
    "load": "persistence",
}
_MODULES = ("anndata", "dask", "explain", "plot")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"gdmaps.{_HOMES[name]}"), name)
    if name in _MODULES:
        return importlib.import_module(f"gdmaps.{name}")
    raise AttributeError(f"module 'gdmaps' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
