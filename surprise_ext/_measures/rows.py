"""Similarities that are read row by row, whether a matrix holds them or a kernel computes them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._core.lazy import is_sparse, sparse
from .._core.memory import empty_matrix
from .._core.neighbors import (
    BlockSource,
    CallbackSource,
    Lists,
    MatrixSource,
    Source,
    WeightedSource,
)
from .._core.parallel import Workers
from .._core.rows import Rows, stack
from .._kernels.similarities import Jaccard, Kernel, PairLoop
from .measure import Profiles
from .options import Options

Read = TypeVar("Read")


class Storage:
    """Keeps a Source for each thread that reads at once. A Source can be large, so it is reused.

    Its names are private because users meet a subclass as `algo.sim`.
    """

    _is_at_hand = False  # so quick to read that no job would repay its start
    _finish_cost = 1.0  # the work it takes to read one entry of an open row

    def __init__(self, n_x: int, new_source: Callable[[], Source]) -> None:
        self.shape = (n_x, n_x)
        self._new_source = new_source
        self._idle: list[Source] = []

    def _read(self, reader: Callable[..., Read], *args: Any) -> Read:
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

    def _for_nearest(self, k: int) -> Storage:
        """Return a storage in which it is quickest to find each row's k largest entries."""
        return self

    def _fill(self, matrix: np.ndarray, workers: Workers) -> np.ndarray:
        """Write all similarities into the matrix, and return it."""

        def work(first: int, stop: int) -> None:
            for x in range(first, stop):
                matrix[x] = self._read(Source.row, x)

        workers.run(work, self._row_costs(np.arange(len(matrix))), "Similarities")
        return matrix


def storage_of(sim: Any, n_x: int) -> Storage:
    """Return whatever stands in `algo.sim`, as a Storage. Nothing is copied."""
    if np.shape(sim) != (n_x, n_x):
        raise ValueError(
            f"The similarity matrix has shape {np.shape(sim)}, but this model needs "
            f"{(n_x, n_x)}, indexed by inner ids. For more users or items, call updated."
        )
    if isinstance(sim, Storage):
        return sim
    if is_sparse(sim):
        rows = sparse.csr_array(sim)
        return Storage(n_x, lambda: CallbackSource(lambda x: rows[[x], :].toarray(), n_x))
    matrix = np.asarray(sim)
    if matrix.dtype == np.float64 and matrix.flags.c_contiguous:
        return Storage(n_x, lambda: MatrixSource(matrix))
    return Storage(n_x, lambda: CallbackSource(matrix.__getitem__, n_x))


def storage_of_rows(rows: Rows) -> Storage:
    storage = Storage(rows.n_rows, lambda: BlockSource(lambda x: (0, rows), rows.n_rows))
    storage._is_at_hand = True
    return storage


def nearest_rows(storage: Storage, xs: np.ndarray, k: int, workers: Workers) -> Rows:
    """Return the k most similar others of each x, best first."""
    storage, n_x = storage._for_nearest(k), storage.shape[0]

    def work(first: int, stop: int) -> Rows:
        return storage._read(Lists(stop - first, n_x, k).nearest, xs[first:stop])

    return stack(workers.run(work, storage._row_costs(xs) + min(k, n_x), "Neighbours"))


class KernelRows(Storage):
    """The similarities that the pair loop computes with one kernel."""

    def __init__(
        self, kernel: Kernel, min_support: float = 1, shrinkage: float = 0, significance: float = 0
    ) -> None:
        super().__init__(
            len(kernel.counts), lambda: PairLoop(kernel, min_support, shrinkage, significance)
        )
        self._symmetric = kernel.symmetric
        self._co_ratings = kernel.co_ratings
        self._needs_overlap = bool(min_support or shrinkage or significance)
        self._add_cost, self._finish_cost = kernel.add_cost, kernel.finish_cost

    def _n_pairs(self, xs: np.ndarray) -> np.ndarray:
        """For each x, at most how many of its similarities are not 0."""
        reached = self._co_ratings[xs] if self._needs_overlap else np.full(len(xs), np.inf)
        return np.minimum(reached, self.shape[0])

    def _opening_costs(self, xs: np.ndarray) -> np.ndarray:
        return self._co_ratings[xs] * self._add_cost

    def _row_costs(self, xs: np.ndarray) -> np.ndarray:
        return self._opening_costs(xs) + self._n_pairs(xs) * self._finish_cost

    def _fill(self, matrix: np.ndarray, workers: Workers) -> np.ndarray:
        n_x = self.shape[0]
        share = np.linspace(1, 0, n_x) if self._symmetric else 1
        costs = (self._opening_costs(np.arange(n_x)) + n_x * self._finish_cost) * share
        workers.run(lambda *band: self._fill_band(matrix, *band), costs, "Similarities")
        return matrix

    def _fill_band(self, matrix: np.ndarray, first: int, stop: int) -> None:
        self._read(PairLoop.fill, matrix, first, stop)


class TimesJaccard(Storage):
    """Some similarities, each times the Jaccard index of its two profiles."""

    def __init__(self, values: Storage, xr: Rows) -> None:
        self._parts = values, weights = values, KernelRows(Jaccard(xr))
        super().__init__(
            xr.n_rows, lambda: WeightedSource(values._new_source(), weights._new_source())
        )

    def _row_costs(self, xs: np.ndarray) -> np.ndarray:
        values, weights = self._parts
        return values._opening_costs(xs) + 2 * weights._row_costs(xs)


def built_in_rows(profiles: Profiles, options: Options) -> KernelRows:
    # On a copy, so that the statistics that the measure caches on it are freed again.
    kernel = options.measure.prepare(replace(profiles), **options.own)
    min_support = max(options.min_support, options.measure.zero_below)
    return KernelRows(kernel, min_support, options.shrinkage, options.significance)


def empty_dense(n_x: int) -> np.ndarray:
    way_out = "Use sim_options={'storage': 'on_demand'}, which predicts the same without one."
    return empty_matrix(n_x, n_x, "A dense similarity matrix", way_out)
