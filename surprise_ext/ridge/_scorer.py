"""KNNRidge's lists, scores and explanations: the sum of its terms."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from .._core.neighbors import Products, weighted_sums
from .._core.parallel import Workers, one_blas_thread, split, steps
from .._core.rows import Rows, joined_rows, look_up, stack
from .._neighbors.estimates import Terms
from .._neighbors.scorers import Histories, Request, best_products
from ._settings import RidgeSettings
from ._terms import Activity, Links, factors_of, history_of, links_of, sparse_terms

SCORES_AT_ONCE = 2**23  # float32; enough users that the matrix product runs at full speed
TERMS_AT_ONCE = 2**19
NOISE = 2.0**-20  # of a user's largest possible `broad` score; the vectors are float32


class StackedLinks:
    """The right side of the terms' one product. On its left, their histories stand side by side."""

    def __init__(self, by_term: dict[str, Rows]) -> None:
        self.by_term, self.stacked = by_term, stack(list(by_term.values()))
        self.starts = np.cumsum([0, *(rows.n_rows for rows in by_term.values())])

    def terms(self, own: Rows, links: np.ndarray, histories: Histories, items: np.ndarray) -> Terms:
        """Return the terms of a left side. That of `bestsellers` names the item itself."""
        term_of = self.starts.searchsorted(own.indices, "right") - 1
        names = np.array(list(self.by_term), object)[term_of]
        neighbors = np.where(
            names == "bestsellers", own.spread(items), own.indices - self.starts[term_of]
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


def side_by_side(*parts: Rows) -> Rows:
    """Return one matrix with the columns of all."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(part.n_columns for part in parts)])
    shifted = (
        Rows(part.indptr, part.indices + start, part.values, starts[-1], False)
        for part, start in zip(parts, starts, strict=False)
    )
    return joined_rows(*shifted)


class LinearScorer:
    """The sparse terms are one product, of their histories side by side and their links stacked.

    `broad` adds from_item[i] * vectors[i] . targets[j] to the link from i to j.
    """

    def __init__(
        self, activity: Activity, least_like: float, links: Links, settings: RidgeSettings
    ) -> None:
        self.activity, self.settings, self.least_like = activity, settings, least_like
        trends = activity.trends(settings.trend)
        self.links = StackedLinks(
            {
                term: links_of(term, links, activity, settings, factors_of(term, settings, trends))
                for term in sparse_terms(settings)
            }
        )
        self.has_several_terms = len(self.links.by_term) > 1
        self.right, self.known_left = self.links.stacked, self._left(activity)
        self.known_weights = activity.weights(settings.half_life)

        self.rank = min(settings.rank if settings.broad else 0, links.vectors.shape[1])
        self.vectors = np.ascontiguousarray(links.vectors[:, : self.rank])
        self.from_item = activity.counts**-0.5
        to_item = (settings.broad * trends * np.sqrt(activity.counts)).astype(np.float32)
        self.targets = targets = self.vectors * to_item[:, None]
        self.target_size = np.einsum("jr,jr->j", targets, targets, dtype=np.float64).max() ** 0.5

    def _left(self, activity: Activity) -> Rows:
        """Return the terms' histories side by side, in the order of `links`."""
        return side_by_side(
            *(history_of(term, activity, self.settings) for term in self.links.by_term)
        )

    def _sides(self, histories: Histories) -> tuple[Rows, Rows]:
        """Return the left side of the product, and h, by the inner ids of these histories."""
        if not histories.are_new:
            return self.known_left, self.known_weights
        activity = Activity(histories.ratings.at_least(self.least_like))
        return self._left(activity), activity.weights(self.settings.half_life)

    def _user_vectors(self, weights: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return a vector for each row of h, and the largest score that it can give."""
        scaled = weights.with_values(weights.values * self.from_item[weights.indices])
        vectors = weighted_sums(scaled, self.vectors)
        return vectors, np.linalg.norm(vectors, axis=1) * self.target_size

    def best(self, request: Request, workers: Workers) -> Rows:
        (left, weights), users = self._sides(request.histories), request.histories.users
        if not self.rank:
            return best_products(left, users, self.right, request, workers)

        def work(first: int, stop: int) -> Rows:
            vectors, sizes = self._user_vectors(weights.take(users[first:stop]))
            rough = vectors.astype(np.float32) @ self.targets.T
            errors = (self.rank + 2) * 2.0**-24 * sizes + 1e-35  # float32 may also underflow
            products = Products(left.take(users[first:stop]), self.right)
            lists = request.lists(first, stop)
            return products.best_with_factors(
                lists, vectors, self.targets, rough, errors, NOISE * sizes
            )

        bands = steps(len(users), max(1, min(256, SCORES_AT_ONCE // len(self.targets))))
        with one_blas_thread:
            return stack(workers.run_bands(work, bands, "Recommendations"))

    def estimates(self, histories: Histories, items: np.ndarray, workers: Workers) -> np.ndarray:
        """Return the score of each user for the item in the same place."""
        (left, weights), users = self._sides(histories), histories.users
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
        own = self._sides(histories)[0].take(histories.users)
        links, is_together = links_to(self.right, own, items), own.indices < self.links.starts[1]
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
