"""The scores by which items are listed. Each finds the best ones, and says what they consist of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .._core.neighbors import Products
from .._core.parallel import Workers, progress_bar, steps
from .._core.rows import Rows, joined_rows, look_up, placed, stack
from .._data.ratings import Ratings
from .._measures.rows import nearest_rows
from .estimates import Terms
from .graph import Neighbors

QUERIES_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Histories:
    """A batch of users, and the ratings from which their scores are computed."""

    ratings: Ratings  # the trainset's, or ratings of its items that the caller brought
    users: np.ndarray  # inner ids in `ratings`; one may stand several times
    are_new: bool = False  # whether the caller brought them

    def __len__(self) -> int:
        return len(self.users)

    def at(self, places: Any) -> Histories:
        return replace(self, users=self.users[places])

    @property
    def new_rows(self) -> Rows | None:
        """The ratings by user if the fit has not seen them, and else None."""
        return self.ratings.ur if self.are_new else None


@dataclass(frozen=True, eq=False)
class Request:
    """Whose lists are wanted, and what may stand in them. Every list is filtered by this."""

    histories: Histories
    allowed: np.ndarray  # a flag for each item
    n: int
    include_seen: bool = False
    listed: Rows | None = None  # for each user, the start of a list that is being filled

    def at(self, places: np.ndarray) -> Request:
        """Return the request for some of the users."""
        listed = self.listed and self.listed.take(places)
        return replace(self, histories=self.histories.at(places), listed=listed)

    def barred(self, first: int, stop: int) -> Rows:
        """Return what these of the users may not get, beyond the items that nobody may."""
        users = self.histories.users[first:stop]
        places = np.flatnonzero((users >= 0) & (not self.include_seen))
        seen = placed(self.histories.ratings.ur.take(users[places]), places, len(users))
        return joined_rows(seen, self.listed.take(np.arange(first, stop))) if self.listed else seen

    def products(self, left: Rows, right: Rows, first: int, stop: int) -> Products:
        return Products(left, right, self.barred(first, stop), self.allowed.view(np.uint8), self.n)


class Scorer(Protocol):
    """What a model supplies for its lists and their explanations."""

    def best(self, request: Request, workers: Workers) -> Rows:
        """Return each user's (item, score), best first. Ties go to the smaller inner id."""

    def terms(self, histories: Histories, items: np.ndarray, workers: Workers) -> Terms:
        """Return what the score of each user for the item in the same place is made of."""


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
    bsl_options: dict[str, Any]  # for the bias of a new user, if the measure needs it

    def best(self, request: Request, workers: Workers) -> Rows:
        histories = request.histories
        if not self.neighbors.user_based:
            graph = self.neighbors.transposed_graph(self.k, workers)
            return best_products(
                histories.ratings.by_user, histories.users, graph, request, workers
            )
        nearest, rows = self._nearest_users(histories, workers), np.arange(len(histories))
        return best_products(nearest, rows, self.neighbors.ratings.ur, request, workers)

    def terms(self, histories: Histories, items: np.ndarray, workers: Workers) -> Terms:
        if self.neighbors.user_based:
            nearest, votes = self._nearest_users(histories, workers), self.neighbors.ratings.by_user
            places = look_up(votes, nearest.indices, nearest.spread(items))
        else:
            nearest, votes = (
                self.neighbors.nearest(items, self.k, workers),
                histories.ratings.by_user,
            )
            places = look_up(votes, nearest.spread(histories.users), nearest.indices)
        voters, ratings = nearest.where(places >= 0), votes.values[places[places >= 0]]
        contributions = voters.with_values(voters.values * ratings)
        return Terms(np.zeros(len(items)), contributions, voters.values, ratings)

    def _nearest_users(self, histories: Histories, workers: Workers) -> Rows:
        if (rows := histories.new_rows) is None:
            return self.neighbors.nearest(histories.users, self.k, workers)
        storage, n_known = self.neighbors.with_new_users(rows, self.bsl_options), self.neighbors.n_x
        is_known = np.arange(storage.shape[0]) < n_known
        nearest = nearest_rows(storage, n_known + np.arange(rows.n_rows), self.k, workers, is_known)
        return nearest.with_width(n_known).take(histories.users)


@dataclass(frozen=True, eq=False)
class EstimateScorer:
    """Lists by any estimate, which is asked for every item that may be listed. NaN leaves one
    out."""

    estimates: Callable[[Histories, np.ndarray, Workers], np.ndarray]
    terms: Callable[[Histories, np.ndarray, Workers], Terms]

    def best(self, request: Request, workers: Workers) -> Rows:
        items = np.flatnonzero(request.allowed)
        place_of = np.cumsum(request.allowed) - 1
        bands = steps(len(request.histories), max(1, QUERIES_AT_ONCE // max(1, len(items))))
        inner = workers.quiet if len(bands) > 1 else workers

        def work(first: int, stop: int) -> Rows:
            wanted, barred = np.ones((stop - first, len(items)), bool), request.barred(first, stop)
            barred = barred.where(request.allowed[barred.indices])
            wanted[barred.owners(), place_of[barred.indices]] = False
            rows, columns = np.nonzero(wanted)
            scores = np.full(wanted.shape, np.nan)
            scores[wanted] = self.estimates(
                request.histories.at(first + rows), items[columns], inner
            )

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
