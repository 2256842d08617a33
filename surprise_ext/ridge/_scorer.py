"""KNNRidge's score: score(u, j) = t_j * the sum of h_ui * W_ij over u's items i."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from .._core.parallel import Workers, one_blas_thread, split, steps
from .._core.rows import Rows, grouped, look_up, stack
from .._data.ratings import Ratings
from .._neighbors.estimates import Terms
from .._neighbors.filling import recent_counts
from .._neighbors.scorers import Histories, Request, best_products
from ._settings import RidgeSettings

SCORES_AT_ONCE = 2**23  # float32; enough users that the matrix product runs at full speed
TERMS_AT_ONCE = 2**19


def history_weights(liked: Ratings, half_life: float) -> Rows:
    """Return h: each user's items, ascending. A weight halves every `half_life` later events."""
    if half_life == math.inf or (times := liked.times) is None:
        return liked.by_user.with_values(np.ones(len(liked)))
    order = np.lexsort((times, liked.inner_users))
    users, times = liked.inner_users[order], times[order]
    changes = (users[1:] != users[:-1]) | (times[1:] != times[:-1])
    ends = np.flatnonzero(np.append(changes, True)) + 1
    n_later = np.cumsum(liked.user_counts)[users] - np.repeat(ends, np.diff(ends, prepend=0))
    items, weights = liked.inner_items[order], 0.5 ** (n_later / half_life)
    return grouped(users, items, weights, *liked.shape).sorted()


class LinearScorer:
    """t_j W_ij is weights[i, j] + from_item[i] * vectors[i] . targets[j]."""

    def __init__(
        self,
        liked: Ratings,
        least: float,
        solved: Rows,
        vectors: np.ndarray,
        settings: RidgeSettings,
    ) -> None:
        """`solved` is the regressions' W, with a row for each i."""
        counts, trends = np.maximum(liked.item_counts, 1.0), np.ones(len(liked.items))
        if settings.trend:
            recent = recent_counts(liked)
            trends = ((10 * recent + 5) / (liked.item_counts + 5)) ** settings.trend
        powers = counts**settings.popularity
        weights = solved.values * (trends * powers)[solved.indices] / solved.spread(powers)
        self.weights, self.from_item = solved.with_values(weights), counts**-0.5
        self._rank = min(settings.rank if settings.broad else 0, vectors.shape[1])
        self.vectors = vectors[:, : self._rank]
        to_item = (settings.broad * trends * np.sqrt(counts)).astype(np.float32)
        self.targets = targets = self.vectors * to_item[:, None]
        self.target_size = np.einsum("jr,jr->j", targets, targets, dtype=np.float64).max() ** 0.5
        self.half_life, self.least_liked = settings.half_life, least
        self.known_histories = history_weights(liked, settings.half_life)

    def _weights_of(self, histories: Histories) -> Rows:
        """Return h, by the inner ids of these histories."""
        if not histories.are_new:
            return self.known_histories
        return history_weights(histories.ratings.at_least(self.least_liked), self.half_life)

    def _user_vectors(self, own: Rows) -> np.ndarray:
        items, columns = np.unique(own.indices, return_inverse=True)
        arrays = own.values * self.from_item[own.indices], columns, own.indptr
        return csr_array(arrays, (own.n_rows, len(items))) @ self.vectors[items].astype(np.float64)

    def best(self, request: Request, workers: Workers) -> Rows:
        histories, users = self._weights_of(request.histories), request.histories.users
        if not self._rank:
            return best_products(histories, users, self.weights, request, workers)

        def work(first: int, stop: int) -> Rows:
            own = histories.take(users[first:stop])
            vectors = self._user_vectors(own)
            rough = vectors.astype(np.float32) @ self.targets.T
            sizes = np.linalg.norm(vectors, axis=1) * self.target_size
            errors = (self._rank + 2) * 2.0**-24 * sizes + 1e-35  # float32 may also underflow
            products = request.products(own, self.weights, first, stop)
            return products.best_with_factors(vectors, self.targets, rough, errors)

        bands = steps(len(users), max(1, min(256, SCORES_AT_ONCE // len(self.targets))))
        with one_blas_thread:
            return stack(workers.run_bands(work, bands, "Recommendations"))

    def _sparse_weights(self, own: Rows, items: np.ndarray) -> np.ndarray:
        places = look_up(self.weights, own.indices, own.spread(items))
        weights = np.zeros(len(places))
        weights[places >= 0] = self.weights.values[places[places >= 0]]
        return weights

    def estimates(self, histories: Histories, items: np.ndarray, workers: Workers) -> np.ndarray:
        weights, users = self._weights_of(histories), histories.users
        order, scores = np.argsort(users, kind="stable"), np.empty(len(users))

        def work(first: int, stop: int) -> None:
            band = order[first:stop]
            own = weights.take(users[band])
            scores[band] = own.sums(own.values * self._sparse_weights(own, items[band]))
            if self._rank:
                distinct, places = np.unique(users[band], return_inverse=True)
                vectors = self._user_vectors(weights.take(distinct))
                scores[band] += (vectors[places] * self.targets[items[band]]).sum(axis=1)

        starts = weights.indptr
        costs = (starts[users + 1] - starts[users])[order] + self._rank + 1
        workers.run_bands(work, split(costs, costs.sum() / TERMS_AT_ONCE), "Scores")
        return scores

    def terms(self, histories: Histories, items: np.ndarray, workers: Workers) -> Terms:
        """Largest weight first."""
        users, rated = histories.users, histories.ratings.by_user
        own = self._weights_of(histories).take(users)
        weights = self._sparse_weights(own, items)
        starts = (
            np.flatnonzero(np.diff(users, prepend=-1, append=-1)).tolist() if self._rank else []
        )
        with one_blas_thread:
            for first, stop in pairwise(starts):  # one user's pairs
                had = own.indices[own.indptr[first] : own.indptr[first + 1]]
                sources = self.vectors[had] * self.from_item[had, None]
                broad = self.targets[items[first:stop]] @ sources.T
                weights[own.indptr[first] : own.indptr[stop]] += broad.ravel()
        own, weights = own.where(weights != 0), weights[weights != 0]
        order = np.lexsort((-weights, own.owners()))
        own, weights = own.reordered(order), weights[order]
        ratings = rated.values[look_up(rated, own.spread(users), own.indices)]
        return Terms(np.zeros(len(users)), own.with_values(own.values * weights), weights, ratings)
