"""Holding BLAS at one thread while gdmaps' own threads run, and leaving it as it was found."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> tuple[Any, Any, Any]:
    """Controllers of the libraries whose limit is the process's, is each thread's, and of none."""
    found = ThreadpoolController().select(user_api="blas")
    by_scope: dict[bool, list[str]] = {False: [], True: []}
    for library in found.info():
        kind = library["internal_api"], library.get("threading_layer")
        by_scope[kind[0] == "mkl" or kind == ("openblas", "openmp")].append(library["filepath"])
    shared, own = (found.select(filepath=paths) for paths in by_scope.values())
    return shared, own, found.select(filepath=[])


class _SharedLimit:
    """The first call to start sets the process's limit, and the last to end restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limit: Any = None

    def __enter__(self) -> None:
        shared, _, none = _libraries()
        # threadpoolctl lets only the thread that changed OpenBLAS change it again, until that
        # thread leaves a `with` block. Another thread may end last, so leave an empty one.
        with self.lock, none.limit():
            if self.users == 0:
                self.limit = shared.limit(limits=1)
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock, _libraries()[2].limit():
            self.users -= 1
            if self.users == 0:
                self.limit.restore_original_limits()

    def unlock(self) -> None:
        """For a forked child, in which no thread is left to release the lock."""
        self.lock = threading.Lock()


_shared_limit = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared_limit.unlock)


def limit_this_thread() -> Any:
    """Limit the libraries that keep a count for each thread. The result can undo it."""
    return _libraries()[1].limit(limits=1)


@contextmanager
def serial_blas() -> Iterator[None]:
    """One BLAS thread for the caller inside the block, whatever other threads start or end."""
    with _shared_limit, limit_this_thread():
        yield
