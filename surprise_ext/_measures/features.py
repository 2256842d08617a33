"""The cosine of features, row by row. It is the measure `features`, and KNNRidge's `content`."""

from __future__ import annotations

from functools import lru_cache, partial

import numpy as np

from .._core import statistics
from .._core.neighbors import CallbackSource, FeatureSource, Source
from .._core.parallel import one_blas_thread
from .._core.rows import Rows, counts_of, grouped, renumbered
from .._data.features import Vectors, feature_vectors
from .._kernels.similarities import One
from .measure import Profiles
from .options import FEATURES, Options
from .rows import KernelRows, Storage, built_in_rows

MOST_HOLDERS = 256  # of a rare feature
ROWS_AT_ONCE = 64  # of dense vectors; a fixed block gives a row the same bits however it is reached


class FeatureRows(Storage):
    """Row i holds cos(f_i, f_j) * boosts[j], and 1 on the diagonal. No matrix is built."""

    def __init__(self, vectors: Vectors, boosts: np.ndarray | None = None) -> None:
        unscaled, self._lengths = vectors
        n_x = len(self._lengths)
        self._boosts = np.ones(n_x) if boosts is None else boosts
        self._categories = unscaled if isinstance(unscaled, Rows) else None
        if isinstance(unscaled, Rows):
            self._scaled = unscaled.with_values(unscaled.values / unscaled.spread(self._lengths))
            super().__init__(n_x, partial(FeatureSource, self._scaled, self._boosts))
        else:
            super().__init__(
                n_x, partial(_dense_source, unscaled / self._lengths[:, None], self._boosts)
            )

    def _for_nearest(self, k: int) -> Storage:
        """Return rows with the same k nearest, which do not visit every holder of a common
        feature."""
        if (rows := self._categories) is None:
            return self
        is_common = counts_of(rows.indices, rows.n_columns)[rows.indices] > MOST_HOLDERS
        common, holders = rows.where(is_common), rows.where(~is_common).transpose()
        # Sums of random numbers tell the sets of common features apart.
        marks = common.sums_by_column(np.random.RandomState(0).rand(rows.n_columns))
        _, firsts, class_of = np.unique(marks, return_index=True, return_inverse=True)
        factors = self._boosts / self._lengths
        order = np.argsort(-factors, kind="stable")
        # Classes are numbered by their best member, so that a tie between them falls as ids do.
        class_of, old_class = renumbered(class_of[order], len(firsts))
        members = grouped(class_of, order, factors[order], len(firsts), rows.n_rows)
        classes = common.take(firsts[old_class]).transpose()
        source = partial(FeatureSource, self._scaled, self._boosts, k, holders, classes, members)
        return _Shortlists(rows.n_rows, source)


class _Shortlists(Storage):
    def _row_costs(self, xs: np.ndarray) -> np.ndarray:
        return np.full(len(xs), 10.0 * MOST_HOLDERS)


def _dense_source(vectors: np.ndarray, boosts: np.ndarray) -> Source:
    """Return the cosines of vectors, computed for a block of rows at a time."""

    @lru_cache(1)
    def block(first: int) -> np.ndarray:
        with one_blas_thread:
            cosines = vectors[first : first + ROWS_AT_ONCE] @ vectors.T
        cosines[np.abs(cosines) < statistics.ROUND_OFF * vectors.shape[1]] = 0
        np.clip(cosines, -1, 1, out=cosines)
        cosines *= boosts
        np.fill_diagonal(cosines[:, first:], 1)
        return cosines

    return CallbackSource(lambda x: block(x - x % ROWS_AT_ONCE)[x % ROWS_AT_ONCE], len(vectors))


def named_rows(profiles: Profiles, options: Options) -> Storage:
    """Return the similarities of a measure that has a name: `features`, or one with a kernel."""
    if options.measure is not FEATURES:
        return built_in_rows(profiles, options)
    ids = profiles.x_ids
    rows = FeatureRows(feature_vectors(options.own["features"], ids))
    if not (options.min_support or options.discounts_small_overlaps):
        return rows
    factors = KernelRows(
        One(profiles.xr), options.min_support, options.shrinkage, options.significance
    )

    def row(x: int) -> np.ndarray:
        return rows._read(Source.row, x) * factors._read(Source.row, x)

    return Storage(len(ids), lambda: CallbackSource(row, len(ids)))
