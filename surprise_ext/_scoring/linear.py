"""KNNRidge's score: score(u, j) = t_j * the sum of h_ui * W_ij over u's items i."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from .._core.parallel import Workers, split, steps
from .._core.rows import Rows, grouped, look_up, stack
from .._core.switches import one_blas_thread
from .._data.ratings import Ratings
from .filling import recent_counts
from .predictor import Terms
from .scorers import Request, best_products

SCORES_AT_ONCE = 2**23  # float32; enough users that the matrix product runs at full speed
TERMS_AT_ONCE = 2**19


@dataclass(frozen=True)
class RidgeSettings:
    """The defaults are where a search starts."""

    reg: float = 50
    reg_scale: float = 2
    activity: float = 0.5
    popularity: float = 0.1
    rank: int = 0
    broad: float = 0
    half_life: float = math.inf
    trend: float = 0


def histories(liked: Ratings, half_life: float) -> Rows:
    """h: each user's items, ascending. A weight halves with every `half_life` later events."""
    if half_life == math.inf:
        return liked.by_user.with_values(np.ones(len(liked)))
    times = liked.times_for("half_life")
    order = np.lexsort((times, liked.us))
    us, times = liked.us[order], times[order]
    ends = np.flatnonzero(np.append((us[1:] != us[:-1]) | (times[1:] != times[:-1]), True)) + 1
    n_later = np.cumsum(liked.user_counts)[us] - np.repeat(ends, np.diff(ends, prepend=0))
    weights = 0.5 ** (n_later / half_life)
    return grouped(us, liked.its[order], weights, len(liked.users), len(liked.items)).sorted()


def history_of_newcomer(liked: Rows, half_life: float) -> Rows:
    return liked.with_values(0.5 ** (np.arange(len(liked.values))[::-1] / half_life)).sorted()


@dataclass(frozen=True, eq=False)
class LinearScorer:
    """t_j W_ij is weights[i, j] + from_item[i] * vectors[i] . targets[j]."""

    weights: Rows  # rows are ascending
    vectors: np.ndarray
    from_item: np.ndarray
    targets: np.ndarray
    target_size: float  # the largest norm
    histories: Rows
    ratings: Rows  # of the same users, ascending; only for explanations

    @classmethod
    def of(
        cls,
        ratings: Ratings,
        liked: Ratings,
        solved: Rows,
        vectors: np.ndarray,
        settings: RidgeSettings,
    ) -> LinearScorer:
        """`solved` is the regressions' W, with a row for each i."""
        counts, trends = np.maximum(liked.item_counts, 1.0), np.ones(len(liked.items))
        if settings.trend:
            recent = recent_counts(liked.its, liked.times_for("trend"), len(counts))
            trends = ((10 * recent + 5) / (liked.item_counts + 5)) ** settings.trend
        powers = counts**settings.popularity
        weights = solved.values * (trends * powers)[solved.indices] / solved.spread(powers)
        vectors = vectors[:, : settings.rank if settings.broad else 0]
        targets = vectors * (settings.broad * trends * np.sqrt(counts)).astype(np.float32)[:, None]
        size = math.sqrt(np.einsum("jr,jr->j", targets, targets, dtype=np.float64).max())
        own = histories(liked, settings.half_life)
        return cls(
            solved.with_values(weights), vectors, counts**-0.5, targets, size, own, ratings.by_user
        )

    def for_newcomer(self, row: Rows, least: float, half_life: float) -> LinearScorer:
        own = history_of_newcomer(row.where(row.values >= least), half_life)
        return replace(self, histories=own, ratings=row.sorted())

    @cached_property
    def _rank(self) -> int:
        return self.targets.shape[1]

    def _user_vectors(self, own: Rows) -> np.ndarray:
        items, columns = np.unique(own.indices, return_inverse=True)
        arrays = own.values * self.from_item[own.indices], columns, own.indptr
        return csr_array(arrays, (own.n_rows, len(items))) @ self.vectors[items].astype(np.float64)

    def best(self, request: Request, workers: Workers) -> Rows:
        if not self._rank:
            return best_products(self.histories, request.us, self.weights, request, workers)

        def work(first: int, stop: int) -> Rows:
            own = self.histories.take(request.us[first:stop])
            users = self._user_vectors(own)
            rough = users.astype(np.float32) @ self.targets.T
            sizes = np.linalg.norm(users, axis=1) * self.target_size
            errors = (self._rank + 2) * 2.0**-24 * sizes + 1e-35  # float32 may also underflow
            products = request.products(own, self.weights, first, stop)
            return products.best_with_factors(users, self.targets, rough, errors)

        bands = steps(len(request.us), max(1, min(256, SCORES_AT_ONCE // len(self.targets))))
        with one_blas_thread:
            return stack(workers.run_bands(work, bands, "Recommendations"))

    def _sparse_weights(self, own: Rows, its: np.ndarray) -> np.ndarray:
        places = look_up(self.weights, own.indices, own.spread(its))
        weights = np.zeros(len(places))
        weights[places >= 0] = self.weights.values[places[places >= 0]]
        return weights

    def scores(self, us: np.ndarray, its: np.ndarray, workers: Workers) -> np.ndarray:
        order, scores = np.argsort(us, kind="stable"), np.empty(len(us))

        def work(first: int, stop: int) -> None:
            band = order[first:stop]
            own = self.histories.take(us[band])
            scores[band] = own.sums(own.values * self._sparse_weights(own, its[band]))
            if self._rank:
                distinct, places = np.unique(us[band], return_inverse=True)
                users = self._user_vectors(self.histories.take(distinct))
                scores[band] += (users[places] * self.targets[its[band]]).sum(axis=1)

        starts = self.histories.indptr
        costs = (starts[us + 1] - starts[us])[order] + self._rank + 1
        workers.run_bands(work, split(costs, costs.sum() / TERMS_AT_ONCE), "Scores")
        return scores

    def terms(self, us: np.ndarray, its: np.ndarray, workers: Workers) -> Terms:
        """Largest weight first."""
        own = self.histories.take(us)
        weights = self._sparse_weights(own, its)
        starts = np.flatnonzero(np.diff(us, prepend=-1, append=-1)).tolist() if self._rank else []
        with one_blas_thread:
            for first, stop in pairwise(starts):  # one user's pairs
                items = own.indices[own.indptr[first] : own.indptr[first + 1]]
                sources = self.vectors[items] * self.from_item[items, None]
                broad = self.targets[its[first:stop]] @ sources.T
                weights[own.indptr[first] : own.indptr[stop]] += broad.ravel()
        own, weights = own.where(weights != 0), weights[weights != 0]
        order = np.lexsort((-weights, own.owners()))
        own, weights = own.reordered(order), weights[order]
        ratings = self.ratings.values[look_up(self.ratings, own.spread(us), own.indices)]
        return Terms(np.zeros(len(us)), own.with_values(own.values * weights), weights, ratings)
