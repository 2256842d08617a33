"""KNNRidge's weights between items: a ridge regression of each item on its neighbours."""

from __future__ import annotations

import math
from functools import cached_property

import joblib
import numpy as np

from .._core import memory
from .._core.parallel import Processes, Workers, job_bands, one_blas_thread, steps
from .._core.rows import Rows, stack
from .._kernels.regression import Regressions
from .._kernels.similarities import WeightedCount
from .._measures.rows import KernelRows, nearest_rows

LARGEST_TABLE = 4096  # items among which G is held whole; 128 MiB
MOST_BANDS = 512  # each sets up arrays as long as the users and the items
BYTES_PER_WEIGHT = 48  # at the peak, with the copies that are sorted and scaled


def require_memory(n_items: int, k: int | None, workers: Workers) -> None:
    width = n_items if k is None else min(k, n_items)
    memory.require(
        BYTES_PER_WEIGHT * n_items * width + (0 if k is None else 8 * workers.n_threads * width**2),
        f"KNNRidge with k={k} on {n_items:,} items",
        "Give a smaller k, such as 100, which is usually as good.",
    )


class Gram:
    """G = X' diag(w) X, where w_u is n_u^-activity scaled to mean 1. It is never built whole.

    What does not depend on the penalties is kept, so that a search can try several.
    """

    def __init__(
        self, users_of: Rows, activity: float, k: int | None, items: np.ndarray | None = None
    ) -> None:
        """`users_of` has a row for each item, ascending. `items` are those to solve for."""
        self.users_of, self.activity, self.k = users_of, activity, k
        self.items = np.arange(users_of.n_rows) if items is None else items
        counts = np.bincount(users_of.indices, minlength=users_of.n_columns)
        weights = np.maximum(counts, 1.0) ** -activity
        self.weights = weights / weights[counts > 0].mean()
        self.diagonal = users_of.sums_by_column(self.weights)
        self._neighbors: Rows | None = None
        self._table: np.ndarray | None = None

    def solve(self, reg: float, reg_scale: float, workers: Workers) -> Rows:
        """Row j holds W_ij for j's neighbours i."""
        # An item that nobody has is in no regression, and must not make one singular.
        diagonal = np.where(self.diagonal, (1 + reg_scale) * self.diagonal + reg, 1)
        with one_blas_thread:
            solve = self._by_inverse if self.k is None else self._by_regressions
            weights = solve(diagonal, workers)
        if not np.isfinite(weights.values).all():
            raise ValueError(
                f"With reg={reg:g} and reg_scale={reg_scale:g} there is no single solution, as "
                "some items are copies of others. Raise either."
            )
        return weights

    def solve_in_jobs(self, reg: float, reg_scale: float, n_jobs: int | None, show: bool) -> Rows:
        """`solve` as joblib tasks, which carry the ratings as arrays and nothing else."""
        bands = job_bands(self._scaled_rows._row_costs(self.items) + (self.k or 0) ** 2, n_jobs)
        same = self.users_of, self.activity, self.k
        tasks = (joblib.delayed(_solve)(*same, self.items[a:b], reg, reg_scale) for a, b in bands)
        return stack(list(Processes(n_jobs, "Regressions", show).run(tasks, len(bands))))

    def _rows(self, users_of: Rows, divisors: np.ndarray | None = None) -> KernelRows:
        ones = np.ones(users_of.n_rows)
        return KernelRows(
            WeightedCount(users_of, self.weights, ones, ones if divisors is None else divisors)
        )

    @property
    def _scaled_rows(self) -> KernelRows:
        return self._rows(self.users_of, np.sqrt(self.diagonal))

    @cached_property
    def _popular(self) -> np.ndarray:
        """The items of the table. Its memory follows the ratings."""
        size = min(LARGEST_TABLE, 4 * math.isqrt(len(self.users_of.values)))
        order = np.argsort(-self.users_of.counts, kind="stable")
        return np.arange(len(order)) if self.k is None else order[:size]

    def _among_popular(self, workers: Workers) -> np.ndarray:
        table = np.empty((len(self._popular),) * 2)
        return self._rows(self.users_of.take(self._popular))._fill(table, workers)

    def _by_regressions(self, diagonal: np.ndarray, workers: Workers) -> Rows:
        assert self.k is not None
        if self._neighbors is None or self._table is None:
            best = nearest_rows(self._scaled_rows, self.items, self.k, workers)
            self._neighbors = best.with_values(best.values * np.sqrt(self.diagonal)[best.indices])
            self._table = self._among_popular(workers)
        neighbors, table, n = self._neighbors, self._table, len(self.items)
        slots = np.full(self.users_of.n_rows, -1, np.intc)
        slots[self._popular] = np.arange(len(self._popular))

        def work(first: int, stop: int) -> np.ndarray:
            regressions = Regressions(self.users_of, self.weights, table, slots)
            return regressions.solve(neighbors.take(np.arange(first, stop)), diagonal)

        size = max(1, n // MOST_BANDS, min(128, 2**28 // self.k**3))
        return neighbors.with_values(
            np.concatenate(workers.run_bands(work, steps(n, size), "Regressions"))
        )

    def _by_inverse(self, diagonal: np.ndarray, workers: Workers) -> Rows:
        """With every other item as a neighbour, W_ij = -P_ij / P_jj for the inverse P (EASE)."""
        from scipy.linalg import lapack

        matrix, n = self._among_popular(workers), len(diagonal)
        np.fill_diagonal(matrix, diagonal)
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        inverse = (
            np.full((n, n), np.nan) if failed else lapack.dpotri(factor, overwrite_c=True)[0].T
        )
        inverse += np.tril(inverse, -1).T
        inverse /= -inverse.diagonal()[:, None]
        np.fill_diagonal(inverse, 0)
        columns = np.tile(np.arange(n, dtype=np.intc), n)
        return Rows(np.arange(n + 1) * n, columns, inverse.ravel(), n, copy=False)


def _solve(
    users_of: Rows, activity: float, k: int, items: np.ndarray, reg: float, reg_scale: float
) -> Rows:
    return Gram(users_of, activity, k, items).solve(reg, reg_scale, Workers())
