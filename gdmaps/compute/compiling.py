"""How the CPU's routines are compiled: serial, without the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any

import numba


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """It must call into no other file, because the cache would not notice a change there."""
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    }
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # numba found no writable directory for its cache
        return numba.njit(**options)(function)
