"""Refusing what cannot fit in memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

ALWAYS_FITS = 2**26

# psutil sees the host's memory. A container's limit is that of one of its control groups.
OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller (none in version 2): the limit, the use, and the page cache. The kernel drops its
# active part too before it kills a process. Neither part holds tmpfs or shared memory.
GROUP_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def available_bytes() -> int:
    import psutil

    return min([psutil.virtual_memory().available, *_room_in_groups()])


def _room_in_groups() -> Iterator[int]:
    """Yield what is left under the limit of this process's group, and of each group above it."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller in GROUP_FILES:
            limit, used, caches = GROUP_FILES[controller]
            for group in (Path(path), *Path(path).parents):
                folder = GROUPS / controller / group.relative_to("/")
                with suppress(OSError, ValueError):  # no such group here, or the limit is "max"
                    room = int((folder / limit).read_text()) - int((folder / used).read_text())
                    stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield room + sum(int(stats.get(cache, 0)) for cache in caches)


def fits(size: float) -> bool:
    return size <= ALWAYS_FITS or size <= available_bytes()


def require(size: float, what: str, way_out: str) -> None:
    """Refuse at once what would exhaust the memory."""
    if not fits(size):
        raise _too_large(size, what, way_out)


def empty_matrix(rows: int, columns: int, what: str, way_out: str) -> np.ndarray:
    size, what = 8 * rows * columns, f"{what} of {rows:,} x {columns:,}"
    require(size, what, way_out)
    try:
        return np.empty((rows, columns))
    except MemoryError:
        raise _too_large(size, what, way_out) from None


def _too_large(size: float, what: str, way_out: str) -> MemoryError:
    return MemoryError(
        f"{what} takes {size / 2**30:,.1f} GiB, which is more than this process can have. {way_out}"
    )
