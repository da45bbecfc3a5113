"""Refusing, before it starts, a job that memory cannot hold."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
# By controller, which is "" under version 2: the file of the limit, and the line of memory.stat
# that counts what cannot be reclaimed. The group's other figures of use include the file cache.
CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
SMALL = 2**28


def available_bytes() -> int:
    """Free main memory, within any limit that a container, Slurm or systemd has set."""
    return max(0, min([psutil.virtual_memory().available, *_room_in_cgroups()]))


def _room_in_cgroups() -> Iterator[int]:
    """What is left under the limit of this process's control group, and of each one above it."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        for controller in CGROUP_FILES.keys() & controllers.split(","):
            (limit_file, in_use), group = CGROUP_FILES[controller], Path(path.lstrip("/"))
            for folder in (CGROUP_ROOT / controller / part for part in (group, *group.parents)):
                # A container sees only the end of the path, and "max" means no limit.
                with contextlib.suppress(OSError, ValueError):
                    limit = int((folder / limit_file).read_text())
                    yield limit - _statistic(folder / "memory.stat", in_use)


def _statistic(path: Path, name: str) -> int:
    words = path.read_text().split() if path.exists() else []
    return (
        int(words[words.index(name) + 1]) if name in words else psutil.Process().memory_info().rss
    )


def require(needs: dict[str, float], free: Callable[[], int] | None = None) -> None:
    """Raise MemoryError if the bytes exceed what is free, by default in main memory.

    Each key says how to need fewer.
    """
    total = sum(needs.values())
    if total > SMALL and total > (room := (free or available_bytes)()):
        raise MemoryError(
            f"This job needs about {total / 2**30:.1f} GiB of memory, and {room / 2**30:.1f} GiB "
            f"is free. To need less, {max(needs, key=needs.__getitem__)}."
        )
