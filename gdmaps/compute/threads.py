"""One thread pool per call, over tasks whose results do not depend on the thread count."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)
_controller = cache(ThreadpoolController)
_cores = cache(cpu_count)


class _SerialBlas:
    """Holds BLAS at one thread while any call is in progress: the setting is process-wide."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limit: Any = None

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.limit = _controller().limit(limits=1, user_api="blas")
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.limit.restore_original_limits()


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_serial_blas, "lock", threading.Lock()))


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let `parallel` use n_jobs threads, counted as joblib does, inside the block."""
    count = _cores() if n_jobs == -1 else effective_n_jobs(n_jobs)
    pool = ThreadPoolExecutor(count)
    token = _pool.set((pool, count) if count > 1 else None)
    with _serial_blas:
        try:
            yield
        finally:
            _pool.reset(token)
            pool.shutdown(cancel_futures=True)


def thread_count() -> int:
    """The number of threads that `parallel` would use here."""
    active = _pool.get()
    return active[1] if active else 1


def parallel(task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield task(item) in order, holding only a few results at a time.

    A task that calls `parallel` itself runs serially, since workers do not inherit the pool.
    """
    active, items = _pool.get(), list(items)
    if active is None or len(items) < 2:
        yield from map(task, items)
        return
    pool, count = active
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(task, item))
        if len(pending) > 4 * count:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def run_all(task: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Run tasks that write their results in place."""
    deque(parallel(task, items), maxlen=0)


def slices(length: int, most: int) -> list[slice]:
    """Cut range(length) into the fewest near-equal slices of at most `most` items."""
    count = max(1, -(-length // max(1, most)))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
