"""KNNRidge's lists, scores and explanations: the sum of its terms."""

from __future__ import annotations

import threading
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._core.neighbors import Products, weighted_sums
from .._core.parallel import Workers, one_blas_thread, split, steps
from .._core.rows import Rows, joined_rows, look_up, stack
from .._data.ratings import Ratings
from .._neighbors.estimates import Terms
from .._neighbors.scorers import Histories, Request, best_products
from ._activity import Activity
from ._links import Links, as_rows
from ._settings import RidgeSettings
from ._terms import LOW_RANK_TERM, Learned, sparse_terms

SCORES_AT_ONCE = 2**23  # float32; enough users that the matrix product runs at full speed
FEWEST_FOR_FULL_ROWS = 64  # users; each band reads all links once
TERMS_AT_ONCE = 2**19
NOISE = 2.0**-20  # of a user's largest possible `broad` score; the vectors are float32


class StackedLinks:
    """The right side of the terms' one product. On its left, their histories stand side by side."""

    def __init__(self, named_links: list[tuple[str, Rows | np.ndarray]]) -> None:
        """Each term has its name in explanations, and sparse links or a value for each item."""
        self.names = [name for name, _ in named_links]
        self.parts = [as_rows(links) for _, links in named_links]
        self.are_item_values = np.array([not isinstance(links, Rows) for _, links in named_links])
        self.stacked = stack(self.parts)
        self.starts = np.cumsum([0, *(rows.n_rows for rows in self.parts)])

    def terms(self, own: Rows, links: np.ndarray, histories: Histories, items: np.ndarray) -> Terms:
        """Return the terms of a left side. A value for each item names the item itself."""
        term_of = self.starts.searchsorted(own.indices, "right") - 1
        names = np.array(self.names, object)[term_of]
        neighbors = np.where(
            self.are_item_values[term_of], own.spread(items), own.indices - self.starts[term_of]
        )
        contributions = Rows(own.indptr, neighbors, own.values * links, self.stacked.n_columns)
        return _terms(contributions, links, names, histories)


def named_terms(by_term: dict[str, Rows], histories: Histories) -> Terms:
    """Return the terms of these contributions. Each stands for its own link too."""
    contributions = joined_rows(*by_term.values())
    numbers = (
        rows.with_values(np.full(len(rows.values), at)) for at, rows in enumerate(by_term.values())
    )
    names = np.array(list(by_term), object)[joined_rows(*numbers).values.astype(int)]
    return _terms(contributions, contributions.values, names, histories)


def _terms(
    contributions: Rows, links: np.ndarray, names: np.ndarray, histories: Histories
) -> Terms:
    """Return the terms with the users' ratings, largest link first."""
    rated = histories.ratings.by_user
    places = look_up(rated, contributions.spread(histories.users), contributions.indices)
    ratings = np.full(len(places), np.nan)
    ratings[places >= 0] = rated.values[places[places >= 0]]
    terms = Terms(np.zeros(len(histories)), contributions, links, ratings, names).where(links != 0)
    return terms.by_descending(terms.similarities)


def links_to(links: Rows, own: Rows, items: np.ndarray) -> np.ndarray:
    """Return the link from each entry of `own` to the item of its row. `links` is ascending."""
    places = look_up(links, own.indices, own.spread(items))
    values = np.zeros(len(places))
    values[places >= 0] = links.values[places[places >= 0]]
    return values


def join_columns(*parts: Rows) -> Rows:
    """Return one matrix with the columns of all."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(part.n_columns for part in parts)])
    shifted = (
        Rows(part.indptr, part.indices + start, part.values, starts[-1], False)
        for part, start in zip(parts, starts, strict=False)
    )
    return joined_rows(*shifted)


class Inputs(NamedTuple):
    """What the scorers read of some ratings. Each has a row for each of their users."""

    activity: Activity
    left: Rows  # the sparse terms' histories side by side, in the order of their links
    weights: Rows  # the history of the low-rank term


class LinearScorer:
    """The sparse terms are one product, of their histories side by side and their links stacked.

    `broad` adds from_item[i] * vectors[i] . targets[j] to the link from i to j.
    """

    def __init__(
        self, activity: Activity, least_like: float, links: Links, settings: RidgeSettings
    ) -> None:
        self.settings, self.least_like = settings, least_like
        self.learned = Learned(links, activity, settings)
        self.sparse_terms = sparse_terms(settings)
        trends = activity.trends(settings.trend)
        self.links = StackedLinks(
            [
                (term.explained_as, term.links(self.learned, term.factors(settings, trends)))
                for term in self.sparse_terms
            ]
        )
        self.has_several_terms = len(self.sparse_terms) > 1
        self.right = self.links.stacked

        self._known_inputs = self._compute_inputs(activity)
        self._latest_batch: tuple[Ratings, Inputs] | None = None
        self._batch_lock = threading.Lock()

        self.vectors = self.learned.vectors
        self.rank = self.vectors.shape[1]
        self.from_item = activity.counts**-0.5
        factors = LOW_RANK_TERM.factors(settings, trends)
        to_item = (factors * np.sqrt(activity.counts)).astype(np.float32)
        self.targets = targets = self.vectors * to_item[:, None]
        self.target_size = np.einsum("jr,jr->j", targets, targets, dtype=np.float64).max() ** 0.5

    def _compute_inputs(self, activity: Activity) -> Inputs:
        histories = [term.in_sum.history(activity, self.settings) for term in self.sparse_terms]
        weights = LOW_RANK_TERM.in_sum.history(activity, self.settings)
        return Inputs(activity, join_columns(*histories), weights)

    def inputs(self, histories: Histories) -> Inputs:
        """Return the inputs of these histories' ratings.

        Those of the latest batch of new histories are kept, since each of its bands asks for them.
        """
        if not histories.are_new:
            return self._known_inputs
        ratings = histories.ratings
        with self._batch_lock:
            if self._latest_batch is None or self._latest_batch[0] is not ratings:
                activity = Activity(ratings.at_least(self.least_like))
                self._latest_batch = ratings, self._compute_inputs(activity)
            return self._latest_batch[1]

    def _user_vectors(self, weights: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return a vector for each row of h, and the largest score that it can give."""
        scaled = weights.with_values(weights.values * self.from_item[weights.indices])
        vectors = weighted_sums(scaled, self.vectors)
        return vectors, np.linalg.norm(vectors, axis=1) * self.target_size

    def best(self, request: Request, workers: Workers) -> Rows:
        _, left, weights = self.inputs(request.histories)
        users = request.histories.users
        n_items = self.right.n_columns
        # With k=None, `together` links every pair. That pays for a matrix product, if many ask.
        is_full = self.right.indptr[n_items] == n_items**2 and len(users) >= FEWEST_FOR_FULL_ROWS
        if not (self.rank or is_full):
            return best_products(left, users, self.right, request, workers)

        def work(first: int, stop: int) -> Rows:
            products = Products(left.take(users[first:stop]), self.right, n_items if is_full else 0)
            lists = request.lists(first, stop)
            if not self.rank:
                return products.best(lists)
            vectors, sizes = self._user_vectors(weights.take(users[first:stop]))
            rough = vectors.astype(np.float32) @ self.targets.T
            errors = (self.rank + 2) * 2.0**-24 * sizes + 1e-35  # float32 may also underflow
            return products.best_with_factors(
                lists, vectors, self.targets, rough, errors, NOISE * sizes
            )

        most_users = 768 if is_full else 256
        bands = steps(len(users), max(1, min(most_users, SCORES_AT_ONCE // n_items)))
        with one_blas_thread:
            return stack(workers.run_bands(work, bands, "Recommendations"))

    def estimates(self, histories: Histories, items: np.ndarray, workers: Workers) -> np.ndarray:
        """Return the score of each user for the item in the same place."""
        _, left, weights = self.inputs(histories)
        users = histories.users
        order, scores = np.argsort(users, kind="stable"), np.empty(len(users))

        def work(first: int, stop: int) -> None:
            band = order[first:stop]
            own = left.take(users[band])
            linked = scores[band] = own.sums(own.values * links_to(self.right, own, items[band]))
            if self.rank:
                distinct, places = np.unique(users[band], return_inverse=True)
                vectors, sizes = self._user_vectors(weights.take(distinct))
                broad = (vectors[places] * self.targets[items[band]]).sum(axis=1)
                scores[band] += np.where(
                    (linked != 0) | (np.abs(broad) > NOISE * sizes[places]), broad, 0
                )

        costs = (left.indptr[users + 1] - left.indptr[users])[order] + self.rank + 1
        workers.run_bands(work, split(costs, costs.sum() / TERMS_AT_ONCE), "Scores")
        return scores

    def terms(self, histories: Histories, items: np.ndarray, workers: Workers) -> Terms:
        """`together` includes `broad`."""
        own = self.inputs(histories).left.take(histories.users)
        links = links_to(self.right, own, items)
        is_together = own.indices < self.links.starts[1]  # it has the first place in the sum
        if self.rank:
            links[is_together] += self._broad_links(own.where(is_together), histories.users, items)
        return self.links.terms(own, links, histories, items)

    def _broad_links(self, own: Rows, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return the `broad` link from each entry of h to the item of its row."""
        links = np.empty(len(own.indices))
        with one_blas_thread:
            for first, stop in pairwise(
                np.flatnonzero(np.diff(users, prepend=-1, append=-1)).tolist()
            ):
                had = own.indices[own.indptr[first] : own.indptr[first + 1]]  # by this one user
                sources = self.vectors[had] * self.from_item[had, None]
                links[own.indptr[first] : own.indptr[stop]] = (
                    self.targets[items[first:stop]] @ sources.T
                ).ravel()
        return links
