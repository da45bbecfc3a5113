"""The three estimators on Dask arrays and data frames. Needs the ``dask`` extra."""

try:
    import dask.dataframe  # noqa: F401
except ImportError as error:
    raise ImportError("gdmaps.dask needs Dask: install gdmaps[dask].") from error

from gdmaps.dask.estimators import GradientDiffusionMap, GradientLayout, GradientOuterProduct

__all__ = ["GradientDiffusionMap", "GradientLayout", "GradientOuterProduct"]
