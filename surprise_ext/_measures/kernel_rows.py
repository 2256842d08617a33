"""A kernel's similarities, computed row by row."""

import numpy as np

from .._core.parallel import Workers
from .._core.storage import Storage
from .._kernels.similarities import Kernel, PairLoop
from .options import Options
from .profiles import Profiles


class KernelRows(Storage):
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


def built_in_rows(profiles: Profiles, options: Options) -> KernelRows:
    # On a copy, so that the statistics that the measure caches on it are freed again.
    kernel = options.measure.prepare(profiles.fresh(), **options.own)
    min_support = max(options.min_support, options.measure.zero_below)
    return KernelRows(kernel, min_support, options.shrinkage, options.significance)
