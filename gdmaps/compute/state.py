"""Moving fitted state, a tree of frozen dataclasses over arrays, between devices."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse as sp

from gdmaps.compute.arrays import is_sparse
from gdmaps.compute.device import backend_of, namespace_of, on_gpu


def moved[Tree](tree: Tree, device: str) -> Tree:
    """The tree with its arrays on "cpu" or "cuda".

    Arrays already there are not copied, and a part that the tree holds twice stays one part.
    """
    done: dict[int, Any] = {}

    def move(part: Any) -> Any:
        if id(part) not in done:
            done[id(part)] = rebuild(part)
        return done[id(part)]

    def rebuild(part: Any) -> Any:
        if dataclasses.is_dataclass(part) and not isinstance(part, type):
            return type(part)(
                **{f.name: move(vars(part)[f.name]) for f in dataclasses.fields(part)}
            )
        if isinstance(part, tuple):
            return tuple(map(move, part))
        if device == "cpu" and on_gpu(part):
            part = part.get()
            return sp.csr_array(part) if is_sparse(part) else part
        if device == "cuda" and isinstance(part, np.ndarray):
            return namespace_of(device).asarray(part)
        return backend_of(device).csr(part) if device == "cuda" and is_sparse(part) else part

    return move(tree)
