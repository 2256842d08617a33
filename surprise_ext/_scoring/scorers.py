"""The scores by which items are listed. Each finds the best ones, and says what they consist of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._core.neighbors import Products
from .._core.parallel import Workers, steps
from .._core.progress import progress_bar
from .._core.rows import Rows, look_up, stack
from .._weights.neighbors import Neighbors
from .predictor import Terms

QUERIES_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Request:
    """Whose lists are wanted, and what may stand in them. Every list is filtered by this."""

    us: np.ndarray  # rows of `seen`
    seen: Rows
    allowed: np.ndarray  # a flag for each item
    n: int
    include_seen: bool = False

    def barred(self, first: int, stop: int) -> Rows:
        """What these of the users may not get, beyond the items that nobody may."""
        if self.include_seen:
            return Rows(np.zeros(stop - first + 1), [], [], len(self.allowed))
        return self.seen.take(self.us[first:stop])

    def products(self, left: Rows, right: Rows, first: int, stop: int) -> Products:
        return Products(left, right, self.barred(first, stop), self.allowed.view(np.uint8), self.n)


class Scorer(Protocol):
    def best(self, request: Request, workers: Workers) -> Rows:
        """A row of (item, score) for each user, best first. Ties go to the smaller inner id."""

    def terms(self, us: np.ndarray, its: np.ndarray, workers: Workers) -> Terms: ...


def best_products(
    left: Rows, rows: np.ndarray, right: Rows, request: Request, workers: Workers
) -> Rows:
    """The best of left[rows] @ right, where `rows` has one entry for each user of the request."""

    def work(first: int, stop: int) -> Rows:
        return request.products(left.take(rows[first:stop]), right, first, stop).best()

    if len(rows) == 1:
        return work(0, 1)
    costs = 2 * left.sums_by_column(right.counts)[rows] + min(request.n, right.n_columns)
    return stack(workers.run(work, costs, "Recommendations"))


@dataclass(frozen=True, eq=False)
class SumScorer:
    """Similarity times rating, summed over the k nearest neighbours of the user or of the item."""

    neighbors: Neighbors
    k: int
    histories: Rows  # the ratings that vote, by user; each row ascending
    own_neighbors: Rows | None = None  # a new user's, if user-based

    def best(self, request: Request, workers: Workers) -> Rows:
        if not self.neighbors.user_based:
            graph = self.neighbors.transposed_graph(self.k, workers)
            return best_products(self.histories, request.us, graph, request, workers)
        nearest = self.own_neighbors or self.neighbors.nearest(request.us, self.k, workers)
        rows = np.arange(nearest.n_rows)
        return best_products(nearest, rows, self.neighbors.ratings.ur, request, workers)

    def terms(self, us: np.ndarray, its: np.ndarray, workers: Workers) -> Terms:
        user_based = self.neighbors.user_based
        if self.own_neighbors:
            nearest = self.own_neighbors.take(us)
        else:
            nearest = self.neighbors.nearest(us if user_based else its, self.k, workers)
        if user_based:
            places = look_up(self.histories, nearest.indices, nearest.spread(its))
        else:
            places = look_up(self.histories, nearest.spread(us), nearest.indices)
        voters, ratings = nearest.where(places >= 0), self.histories.values[places[places >= 0]]
        contributions = voters.with_values(voters.values * ratings)
        return Terms(np.zeros(len(us)), contributions, voters.values, ratings)


@dataclass(frozen=True, eq=False)
class EstimateScorer:
    """Any estimate of (us, its), asked for every item that may be listed. NaN leaves one out."""

    estimates: Callable[[np.ndarray, np.ndarray, Workers], np.ndarray]
    terms: Callable[[np.ndarray, np.ndarray, Workers], Terms]

    def best(self, request: Request, workers: Workers) -> Rows:
        items = np.flatnonzero(request.allowed)
        place_of = np.cumsum(request.allowed) - 1
        bands = steps(len(request.us), max(1, QUERIES_AT_ONCE // max(1, len(items))))
        inner = workers.quiet if len(bands) > 1 else workers

        def work(first: int, stop: int) -> Rows:
            wanted, barred = np.ones((stop - first, len(items)), bool), request.barred(first, stop)
            barred = barred.where(request.allowed[barred.indices])
            wanted[barred.owners(), place_of[barred.indices]] = False
            rows, columns = np.nonzero(wanted)
            scores = np.full(wanted.shape, np.nan)
            scores[wanted] = self.estimates(request.us[first + rows], items[columns], inner)

            best = np.argsort(-scores, axis=1, kind="stable")[:, : request.n]
            values = np.take_along_axis(scores, best, axis=1).ravel()
            indptr = np.arange(stop - first + 1) * best.shape[1]
            lists = Rows(indptr, items[best.ravel()], values, len(request.allowed))
            return lists.where(~np.isnan(values))

        parts = []
        with progress_bar(
            "Recommendations", len(bands), workers.verbose and len(bands) > 1
        ) as step:
            for band in bands:
                parts.append(work(*band))
                step()
        return stack(parts)
