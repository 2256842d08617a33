"""The scores by which items are listed. Each finds the best ones, and says what they consist of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .._core.neighbors import Lists, Products
from .._core.parallel import Workers, progress_bar, split
from .._core.rows import Rows, grouped, joined_rows, look_up, placed, stack
from .._data.ratings import Ratings
from .estimates import Terms
from .graph import Neighbors
from .votes import Votes

QUERIES_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Histories:
    """A batch of users, and the ratings from which their scores are computed."""

    ratings: Ratings  # the trainset's, or ratings of its items that the caller brought
    users: np.ndarray  # inner ids in `ratings`; one may stand several times
    are_new: bool = False  # whether the caller brought them
    # For each, the time in seconds for which an estimate is wanted.
    moments: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.users)

    def at(self, places: Any) -> Histories:
        moments = None if self.moments is None else self.moments[places]
        return Histories(self.ratings, self.users[places], self.are_new, moments)

    def rows(self) -> Rows:
        """Return each user's (item, rating), ascending. A user of -1 has none."""
        known = np.flatnonzero(self.users >= 0)
        return placed(self.ratings.by_user.take(self.users[known]), known, len(self))

    @property
    def new_rows(self) -> Rows | None:
        """The ratings by user if the fit has not seen them, and else None."""
        return self.ratings.ur if self.are_new else None


@dataclass(frozen=True, eq=False)
class Filters:
    """What may stand in a batch of lists. `Lists` applies it, to every kind of list."""

    n_columns: int
    allowed: np.ndarray | None = None  # a flag for each column
    only: Rows | None = None  # for each list, its candidates
    excluded: Rows | None = None  # for each list
    groups: np.ndarray | None = None  # of each column; -1 for none
    max_per_group: int = 0

    def at(self, places: np.ndarray) -> Filters:
        """Return the filters of some of the lists."""
        if self.only is None and self.excluded is None:
            return self
        return replace(
            self,
            only=_take(self.only, places),
            excluded=_take(self.excluded, places),
        )

    def lists(
        self, first: int, stop: int, n: int, seen: Rows | None = None, listed: Rows | None = None
    ) -> Lists:
        """Return room for a band of the lists. `seen` and `listed` have only that band's rows."""
        only, barred = _band(self.only, first, stop), _band(self.excluded, first, stop)
        if seen is not None:
            barred = seen if barred is None else joined_rows(barred, seen)
        return Lists(
            stop - first,
            self.n_columns,
            n,
            self.allowed,
            only,
            barred,
            listed,
            self.groups,
            self.max_per_group,
        )


@dataclass(frozen=True, eq=False)
class Request:
    """Whose lists are wanted, how long they are, and what may stand in them."""

    histories: Histories
    filters: Filters
    n: int
    include_seen: bool = False
    listed: Rows | None = None  # for each user, the start of a list that is being filled

    def __len__(self) -> int:
        return len(self.histories)

    def at(self, places: np.ndarray) -> Request:
        """Return the request for some of the users, at ascending places."""
        if len(places) == len(self):
            return self
        listed = _take(self.listed, places)
        return Request(
            self.histories.at(places), self.filters.at(places), self.n, self.include_seen, listed
        )

    def lists(self, first: int, stop: int) -> Lists:
        """Return room for the lists of a band of the users."""
        seen = None if self.include_seen else self.histories.at(slice(first, stop)).rows()
        return self.filters.lists(first, stop, self.n, seen, _band(self.listed, first, stop))


def _take(rows: Rows | None, places: np.ndarray) -> Rows | None:
    return None if rows is None else rows.take(places)


def _band(rows: Rows | None, first: int, stop: int) -> Rows | None:
    return None if rows is None else rows.band(first, stop)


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
        return Products(left.take(rows[first:stop]), right).best(request.lists(first, stop))

    if len(rows) == 1:
        return work(0, 1)
    if 2 * len(rows) < left.n_rows:  # a band of the users does not pay for all of them
        n_products = left.take(rows).sums_by_column(right.counts)
    else:
        n_products = left.sums_by_column(right.counts)[rows]
    costs = 2 * n_products + min(request.n, right.n_columns)
    return stack(workers.run(work, costs, "Recommendations"))


@dataclass(frozen=True, eq=False)
class SumScorer:
    """Similarity times a rating's weight, summed over the k nearest of the user or of the item."""

    neighbors: Neighbors
    k: int
    votes: Votes
    bsl_options: dict[str, Any]  # for the bias of a new user, if the measure needs it

    def best(self, request: Request, workers: Workers) -> Rows:
        histories = request.histories
        if not self.neighbors.user_based:
            graph = self.neighbors.transposed_graph(self.k, workers)
            weights = self.votes.weights_of(histories.ratings)
            return best_products(weights, histories.users, graph, request, workers)
        nearest, rows = self._nearest_users(histories, workers), np.arange(len(histories))
        weights = self.votes.weights_of(self.votes.ratings)
        return best_products(nearest, rows, weights, request, workers)

    def terms(self, histories: Histories, items: np.ndarray, workers: Workers) -> Terms:
        if self.neighbors.user_based:
            nearest, ratings = self._nearest_users(histories, workers), self.votes.ratings
            voters, voted_items = nearest.indices, nearest.spread(items)
        else:
            nearest, ratings = self.neighbors.nearest(items, self.k, workers), histories.ratings
            voters, voted_items = nearest.spread(histories.users), nearest.indices
        weights = self.votes.weights_of(ratings)
        places = look_up(weights, voters, voted_items)
        has_vote = places >= 0
        similarities = nearest.where(has_vote)
        products = similarities.values * weights.values[places[has_vote]]
        rated = look_up(ratings.by_user, voters[has_vote], voted_items[has_vote])
        return Terms(
            np.zeros(len(items)),
            similarities.with_values(products),
            similarities.values,
            ratings.by_user.values[rated],
        )

    def _nearest_users(self, histories: Histories, workers: Workers) -> Rows:
        """Return the k nearest known users of each history."""
        neighbors, n_known = self.neighbors, self.neighbors.n_x
        if not histories.are_new:
            return neighbors.nearest(histories.users, self.k, workers)
        storage = neighbors.with_new_users(histories.ratings, self.bsl_options)
        n_new, width = len(histories.ratings.users), storage.shape[0]
        # A known user who brings more ratings is not their own neighbour.
        former = neighbors.ratings.users.find(histories.ratings.users.raw)
        places = np.flatnonzero(former >= 0)
        own = grouped(places, former[places], np.zeros(len(places)), n_new, width)
        lists = Lists(n_new, width, self.k, np.arange(width) < n_known, barred=own)
        nearest = storage._read(lists.nearest, n_known + np.arange(n_new))
        return nearest.with_width(n_known).take(histories.users)


@dataclass(frozen=True, eq=False)
class EstimateScorer:
    """Lists by any estimate, which is asked for every item that may be listed. NaN leaves one
    out."""

    estimates: Callable[[Histories, np.ndarray, Workers], np.ndarray]
    terms: Callable[[Histories, np.ndarray, Workers], Terms]

    def best(self, request: Request, workers: Workers) -> Rows:
        filters = request.filters
        width = filters.n_columns if filters.allowed is None else np.count_nonzero(filters.allowed)
        costs = filters.only.counts if filters.only else np.full(len(request), width)
        bands = split(costs + 1, (costs.sum() + 1) / QUERIES_AT_ONCE)
        inner = workers.quiet if len(bands) > 1 else workers

        def work(first: int, stop: int) -> Rows:
            lists = request.lists(first, stop)
            wanted = lists.candidates()
            histories = request.histories.at(first + wanted.owners())
            return lists.best_entries(
                wanted.with_values(self.estimates(histories, wanted.indices, inner))
            )

        parts = []
        with progress_bar(
            "Recommendations", len(bands), workers.verbose and len(bands) > 1
        ) as step:
            for band in bands:
                parts.append(work(*band))
                step()
        return stack(parts)
