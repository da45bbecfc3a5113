"""Taking arrays from whatever device they are on, and handing results back in kind."""

import sys
from typing import Any

import numpy as np

from gdmaps.compute.arrays import Array
from gdmaps.compute.device import namespace_of, on_gpu, to_host
from gdmaps.compute.state import moved


def _is_cuda_tensor(array: Any) -> bool:
    return type(array).__module__.startswith("torch") and bool(getattr(array, "is_cuda", False))


def received(array: Any) -> Any:
    """A PyTorch CUDA tensor as a CuPy array, without a copy; anything else as it is."""
    return namespace_of("cuda").from_dlpack(array.detach()) if _is_cuda_tensor(array) else array


def on_host(array: Any) -> Any:
    """An argument, such as y, that is read in main memory."""
    return to_host(received(array))


def in_kind(result: Array, given: Any) -> Any:
    """The result as the kind of array that the caller gave. Text stays in main memory."""
    if isinstance(result, np.ndarray) and result.dtype.kind not in "biuf":
        return result
    if _is_cuda_tensor(given):
        return sys.modules["torch"].from_dlpack(moved(result, "cuda"))
    return moved(result, "cuda" if on_gpu(given) else "cpu")
