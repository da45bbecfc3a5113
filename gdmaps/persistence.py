"""Saving and loading fitted models, as one zip of JSON and plain arrays. Loading runs no code.

The file mirrors the classes in SAVED, field by field. A change to any of them, or to what a
field means, needs a new FORMAT_VERSION and a step that upgrades the version before it.
"""

import dataclasses
import io
import json
import os
import zipfile
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from gdmaps.atomic import replacing
from gdmaps.compute.state import moved
from gdmaps.embedding.long_range import LongRange
from gdmaps.embedding.spectrum import Spectrum
from gdmaps.estimators.diffusion_map import GradientDiffusionMap
from gdmaps.estimators.layout import GradientLayout
from gdmaps.estimators.outer_product import GradientOuterProduct
from gdmaps.gradients.cell_field import CellField
from gdmaps.gradients.cells import Cells
from gdmaps.gradients.cross_fit import CrossFitted
from gdmaps.gradients.estimators import LocalLinear
from gdmaps.gradients.field import Field
from gdmaps.gradients.kernel_ridge import Kernel
from gdmaps.gradients.links import Outputs, Softmax
from gdmaps.graph.adaptive import AdaptiveEdges, Lift
from gdmaps.graph.building import Graph
from gdmaps.graph.geometry import Geometry
from gdmaps.graph.neighbors import NeighborIndex
from gdmaps.graph.published import PublishedEdges
from gdmaps.inputs.arguments import Record
from gdmaps.inputs.projection import Projection, Verbatim
from gdmaps.inputs.schema import Schema
from gdmaps.inputs.tables import TableEncoding
from gdmaps.inputs.targets import Target
from gdmaps.inputs.warp import Warp

FORMAT_VERSION = 1
MANIFEST = "gdmaps.json"
MODELS = (GradientDiffusionMap, GradientLayout, GradientOuterProduct)
SAVED: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *MODELS, AdaptiveEdges, CellField, Cells, CrossFitted, Field, Geometry, Graph, Kernel,
        Lift, LocalLinear, LongRange, NeighborIndex, Outputs, Projection, PublishedEdges, Record,
        Schema, Softmax, Spectrum, TableEncoding, Target, Verbatim, Warp,
    )
}  # fmt: skip


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which appears whole or not at all.

    The file holds the labels of the fitted rows and coordinates derived from them, from which
    much of the data can be recovered. Guard it as you would the data.

    Raises
    ------
    ValueError
        If the model holds your own code, such as a function or a scikit-learn model.
    """
    check_is_fitted(model)
    arrays: list[np.ndarray] = []
    manifest = {"version": FORMAT_VERSION, "model": _encode(model, arrays)}
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, onto the CPU.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or comes from a newer release.
    """
    with open(path, "rb") as file:
        if MANIFEST.encode() not in file.read(30 + len(MANIFEST)):  # the first entry's header
            raise ValueError(f"{path} is not a gdmaps model. Pass a file that gdmaps.save wrote.")
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(MANIFEST))
                if manifest["version"] <= FORMAT_VERSION:
                    return _decode(manifest["model"], archive, {})
        except (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"{path} is truncated or damaged ({error!r}). Save it again."
            ) from error
    raise ValueError(
        f"{path} has format version {manifest['version']}, newer than the version "
        f"{FORMAT_VERSION} that this release reads. Upgrade gdmaps."
    )


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """A plain JSON value, or a [tag, content] pair."""
    value = value.item() if isinstance(value, np.generic) else value
    name = type(value).__name__
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return ["list" if name == "list" else "tuple", [_encode(item, arrays) for item in value]]
    if isinstance(value, dict):
        return ["dict", {key: _encode(item, arrays) for key, item in value.items()}]
    if SAVED.get(name) is type(value):
        return [name, _encode(vars(value), arrays)]
    if isinstance(value, np.random.RandomState):
        return ["RandomState", _encode(value.get_state(), arrays)]
    if isinstance(value, np.random.Generator) and type(value.bit_generator) is np.random.PCG64:
        return ["Generator", _encode(value.bit_generator.state, arrays)]
    value = moved(value, "cpu")
    if sp.issparse(value):
        return ["csr", _encode(((value.data, value.indices, value.indptr), value.shape), arrays)]
    if not hasattr(value, "__array__"):
        raise ValueError(
            f"The model holds a {name}, which is code that gdmaps.load would have to run. "
            "Save it with pickle or joblib instead."
        )
    array = np.asarray(value)
    if array.dtype == object:
        return ["objects", _encode(array.tolist(), arrays)]
    number = next((i for i, other in enumerate(arrays) if other is array), len(arrays))
    arrays[number : number + 1] = [array]
    return ["array", number]


def _decode(node: Any, archive: zipfile.ZipFile, arrays: dict[int, np.ndarray]) -> Any:
    if not isinstance(node, list):
        return node
    tag, content = node
    if tag == "array":
        if content not in arrays:
            file = io.BytesIO(archive.read(f"{content}.npy"))
            arrays[content] = np.lib.format.read_array(file, allow_pickle=False)
        return arrays[content]
    if tag in ("list", "tuple"):
        items = [_decode(item, archive, arrays) for item in content]
        return items if tag == "list" else tuple(items)
    if tag == "dict":
        return {key: _decode(item, archive, arrays) for key, item in content.items()}
    state = _decode(content, archive, arrays)
    if tag == "objects":
        return np.array(state, dtype=object)
    if tag == "csr":
        return sp.csr_array(*state)
    if tag == "RandomState":
        (legacy := np.random.RandomState()).set_state(state)
        return legacy
    if tag == "Generator":
        (generator := np.random.Generator(np.random.PCG64())).bit_generator.state = state
        return generator
    if dataclasses.is_dataclass(SAVED[tag]):
        return SAVED[tag](**state)
    estimator = SAVED[tag]()
    vars(estimator).update(state)
    return estimator
