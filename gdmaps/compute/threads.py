"""One thread pool per call, over tasks whose results do not depend on the thread count."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from joblib import cpu_count, effective_n_jobs

from gdmaps.compute.blas import limit_this_thread, serial_blas

_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)
_cores = cache(cpu_count)


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let `parallel` use n_jobs threads, counted as joblib does, inside the block."""
    count = _cores() if n_jobs == -1 else effective_n_jobs(n_jobs)
    pool = ThreadPoolExecutor(count, initializer=limit_this_thread)
    token = _pool.set((pool, count) if count > 1 else None)
    with serial_blas():
        try:
            yield
        finally:
            _pool.reset(token)
            pool.shutdown(cancel_futures=True)


def thread_count() -> int:
    """The number of threads that `parallel` would use here."""
    active = _pool.get()
    return active[1] if active else 1


def parallel[Item, Result](
    task: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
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


def run_all[Item](task: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Run tasks that write their results in place."""
    deque(parallel(task, items), maxlen=0)


def slices(length: int, most: int) -> list[slice]:
    """Cut range(length) into the fewest near-equal slices of at most `most` items."""
    count = max(1, -(-length // max(1, most)))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
