"""Similarities, however they are held. They are read through the Sources that they lend out."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array, issparse

from .neighbors import BlockSource, CallbackSource, MatrixSource, Source, nearest
from .parallel import Workers
from .rows import Rows, stack

Result = TypeVar("Result")


class Storage:
    """Keeps a Source for each thread that reads at once. A Source can be large, so it is reused.

    Its names are private because users meet a subclass as `algo.sim`.
    """

    _finish_cost = 1.0  # the work it takes to read one entry of an open row

    def __init__(self, n_x: int, new_source: Callable[[], Source]) -> None:
        self.shape = (n_x, n_x)
        self._new_source = new_source
        self._idle: list[Source] = []

    def _read(self, reader: Callable[..., Result], *args: Any) -> Result:
        """`reader(source, *args)`, with a source that no other thread is using."""
        try:
            source = self._idle.pop()
        except IndexError:
            source = self._new_source()
        try:
            return reader(source, *args)
        finally:
            self._idle.append(source)

    def _opening_costs(self, xs: np.ndarray) -> np.ndarray:
        """For each x, the work it takes before any of its row can be read."""
        return np.zeros(len(xs))

    def _row_costs(self, xs: np.ndarray) -> np.ndarray:
        """For each x, the work it takes to read all of its non-zero similarities."""
        return np.full(len(xs), float(self.shape[0]))


def storage_of(sim: Any, n_x: int) -> Storage:
    """Whatever stands in `algo.sim`, as a Storage. Nothing is copied."""
    if np.shape(sim) != (n_x, n_x):
        raise ValueError(
            f"The similarity matrix has shape {np.shape(sim)}, but this model needs "
            f"{(n_x, n_x)}, indexed by inner ids."
        )
    if isinstance(sim, Storage):
        return sim
    if issparse(sim):
        rows = csr_array(sim)  # type: ignore[call-overload]
        return Storage(n_x, lambda: CallbackSource(lambda x: rows[[x], :].toarray(), n_x))
    matrix = np.asarray(sim)
    if matrix.dtype == np.float64 and matrix.flags.c_contiguous:
        return Storage(n_x, lambda: MatrixSource(matrix))
    return Storage(n_x, lambda: CallbackSource(matrix.__getitem__, n_x))


def storage_of_rows(rows: Rows) -> Storage:
    return Storage(rows.n_rows, lambda: BlockSource(lambda x: (0, rows), rows.n_rows))


def nearest_rows(
    storage: Storage, xs: np.ndarray, k: int, workers: Workers, allowed: np.ndarray | None = None
) -> Rows:
    """The k most similar others of each x, best first. Only `allowed` ones count."""
    mask = None if allowed is None else allowed.view(np.uint8)
    costs = storage._row_costs(xs) + min(k, storage.shape[0])
    return stack(
        workers.run(lambda a, b: storage._read(nearest, xs[a:b], k, mask), costs, "Neighbours")
    )
