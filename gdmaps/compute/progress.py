"""Stage-by-stage progress, as a bar and as log records."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

logger = logging.getLogger("gdmaps")
_bar: ContextVar[Any] = ContextVar("bar", default=None)


@contextmanager
def progress(stages: int, show: bool) -> Iterator[None]:
    """Show a bar that each `stage` inside the block moves on."""
    if not show:
        yield
        return
    from tqdm.auto import tqdm

    # The bar waits for the first stage to pass, so that an error in the input stands alone.
    shape = "{desc:12} {bar:20} {n}/{total} {elapsed}"
    with tqdm(total=stages, bar_format=shape, delay=1e-6, mininterval=0) as bar:
        token = _bar.set(bar)
        try:
            yield
            bar.update(stages - bar.n)
            bar.set_description_str("done")
        finally:
            _bar.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Name the work in the block. Its seconds go to the "gdmaps" logger at DEBUG level."""
    bar, start = _bar.get(), time.perf_counter()
    if bar is not None:
        bar.set_description_str(name, refresh=bar.n > 0)
    yield
    logger.debug("%s took %.3f s", name, time.perf_counter() - start)
    if bar is not None:
        bar.update(bar.n < bar.total)
