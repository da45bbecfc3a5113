"""Refusing, before it starts, a job that memory cannot hold."""

from collections.abc import Callable
from pathlib import Path

import psutil

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
SMALL = 2**28


def available_bytes() -> int:
    """Free main memory, within the container's limit if there is one."""
    free = psutil.virtual_memory().available
    if CONTAINER_LIMIT.exists() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return int(free)


def require(needs: dict[str, float], free: Callable[[], int]) -> None:
    """Raise MemoryError if the bytes exceed what is free. Each key says how to need fewer."""
    total = sum(needs.values())
    if total > SMALL and total > (room := free()):
        raise MemoryError(
            f"This job needs about {total / 2**30:.1f} GiB of memory, and {room / 2**30:.1f} GiB "
            f"is free. To need less, {max(needs, key=needs.__getitem__)}."
        )
