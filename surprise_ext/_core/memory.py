"""Refusing what cannot fit in memory, and building many small objects quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

# psutil sees the host's memory. Inside a container, one of these holds the real limit.
CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
ALWAYS_FITS = 2**26


def available_bytes() -> int:
    available = psutil.virtual_memory().available
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            available = min(available, int(Path(path).read_text()))
    return available


def empty_matrix(rows: int, columns: int, what: str, way_out: str) -> np.ndarray:
    """`np.empty`, but it refuses at once where filling the matrix would exhaust the memory."""
    size = 8 * rows * columns
    if size <= ALWAYS_FITS or size <= available_bytes():
        with suppress(MemoryError):
            return np.empty((rows, columns))
    raise MemoryError(
        f"{what} of {rows:,} x {columns:,} takes {size / 2**30:,.1f} GiB, which is more than this "
        f"process can have. {way_out}"
    )


@contextmanager
def collector_paused() -> Iterator[None]:
    """While many tuples are made, the collector walks every live object again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
