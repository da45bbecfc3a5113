"""What a fit or a query takes from an AnnData: a matrix, and columns of `obs`."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from gdmaps.errors import InputError, Parameter
from gdmaps.explain.colours import PALETTE
from gdmaps.inputs.annotated import AnnDataSource, entry

VARIABLE = "highly_variable"


@dataclass(frozen=True)
class Selection:
    """A source, and the positions of the genes in use; None under `use_rep`."""

    source: AnnDataSource
    genes: np.ndarray | None

    @classmethod
    def of(cls, adata: AnnData, layer: str | None, use_rep: str | None, mask: Any) -> Selection:
        """From the caller's `layer`, `use_rep` and `mask_var`."""
        source, auto = AnnDataSource.of(layer, use_rep), isinstance(mask, str) and mask == "auto"
        if source.use_rep is not None:
            if mask is not None and not auto:
                keys = Parameter("mask_var"), " or ", Parameter("use_rep")
                raise InputError("Give ", *keys, ", not both.")
            return cls(source, None)
        if mask is None or (auto and VARIABLE not in adata.var):
            return cls(source, np.arange(adata.n_vars))
        if isinstance(mask, str):
            mask = entry(adata.var, "var", VARIABLE if auto else mask, "mask_var")
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != (adata.n_vars,) or not mask.any():
            raise InputError(
                Parameter("mask_var"), f", by default {VARIABLE!r}, needs True or False for each "
                f"of the {adata.n_vars} genes, and at least one True.",
            )  # fmt: skip
        return cls(source, np.flatnonzero(mask))

    def matrix(self, adata: AnnData) -> Any:
        """What is fitted."""
        return self.source.matrix(adata, self.genes)

    def scale(self, given: Any, X: Any) -> Any:
        """The `scale` to fit with. The columns of an array in `obsm` share a unit."""
        shared = self.genes is None and not isinstance(X, pd.DataFrame)
        return False if shared and given == "auto" else given

    def remember(self, model: Any, adata: AnnData, target: Any) -> None:
        """Record on a fitted model where its columns came from, so that a query can be matched."""
        schema = model.fitted_.space.schema
        names = [f"{self.source.use_rep}_{j}" for j in range(schema.count)]
        if self.genes is not None or schema.by_name:
            names = schema.columns if self.genes is None else adata.var_names[self.genes]
        source = replace(self.source, colours=_colours(adata, target, model))
        schema = schema.from_anndata(tuple(map(str, names)), source)
        # A gene that a query lacks is missing in all its cells, so makes none of them strange.
        outside = model.fitted_.outside.blind_to_gaps()
        model.fitted_ = replace(model.fitted_.with_schema(schema), outside=outside)


def batch_of(adata: AnnData, keys: str | Sequence[str] | None) -> list[Any] | None:
    """The columns of `obs` that one key or several name."""
    if keys is None:
        return None
    listed = keys if isinstance(keys, list | tuple) else [keys]
    return [entry(adata.obs, "obs", key, "batch") for key in listed]


def make_writable(adata: AnnData) -> None:
    """A view of a file takes no new keys, so its cells are brought into memory."""
    if adata.isbacked and adata.is_view:
        AnnData.__init__(adata, adata.to_memory())


def _colours(adata: AnnData, target: Any, model: Any) -> tuple[str, ...]:
    """Of each class: the one that scanpy has for it, or else a new one."""
    if model.target_type_ != "classification":
        return ()
    column, given = adata.obs[target], adata.uns.get(f"{target}_colors", ())
    names = column.cat.categories if column.dtype == "category" else ()
    known = dict(zip(names, map(str, given), strict=False))
    return tuple(known.get(name) or _colour(at) for at, name in enumerate(model.classes_.tolist()))


def _colour(at: int) -> str:
    if at < len(PALETTE):
        return PALETTE[at]
    shades = colorsys.hls_to_rgb(at * 0.618 % 1, 0.35 + 0.15 * (at % 3), 0.65)
    return "#" + "".join(f"{round(255 * shade):02X}" for shade in shades)
