"""Moving fitted state, a tree of frozen dataclasses over arrays, between devices."""

import dataclasses
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.device import backend, on_gpu

Tree = TypeVar("Tree")


def moved(tree: Tree, device: str) -> Tree:
    """The tree with its arrays on "cpu" or "cuda". Arrays already there are not copied."""
    node: Any = tree
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        fields = {f.name: moved(getattr(node, f.name), device) for f in dataclasses.fields(node)}
        node = type(node)(**fields)
    elif isinstance(node, tuple):
        node = tuple(moved(item, device) for item in node)
    elif device == "cpu" and on_gpu(node):
        node = node.get()
        node = sp.csr_array(node) if sp.issparse(node) else node
    elif device == "cuda" and isinstance(node, np.ndarray):
        node = backend("cuda").xp.asarray(node)
    elif device == "cuda" and sp.issparse(node):
        node = backend("cuda").csr(node)
    return node


def device_of(array: Any) -> str:
    """ "cuda" for an array in GPU memory, and otherwise "cpu"."""
    return "cuda" if on_gpu(array) else "cpu"
