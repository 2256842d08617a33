"""Bringing short lists to their length: with similar items, then with popular ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._core.parallel import Workers
from .._core.rows import Rows, joined_rows, placed, stack
from .._measures.rows import Storage, nearest_rows
from .scorers import Request, best_products

SOURCES = np.array(["model", "similar", "popular"], object)
SIMILAR_ITEMS = 100  # of each item that the user has


def best_in_order(order: np.ndarray, request: Request) -> Rows:
    """For each user, the first n items of `order` that they may get. Scores are 0."""
    return request.lists(0, len(request)).in_order(order)


class SimilarItems:
    """The items most like each item. A row is computed once, however many bands ask for it."""

    def __init__(self, similarities: Callable[[], Storage]) -> None:
        self._similarities = similarities
        self._items = np.empty(0, np.intc)
        self._rows: Rows | None = None  # one for each of those

    def of(self, items: np.ndarray, workers: Workers) -> Rows:
        """Return the rows of these distinct items."""
        if self._rows is None:
            self._items, self._rows = items, self._compute(items, workers)
            return self._rows
        if len(new := np.setdiff1d(items, self._items)):
            self._rows = stack([self._rows, self._compute(new, workers)])
            self._items = np.concatenate([self._items, new])
        order = np.argsort(self._items)
        return self._rows.take(order[np.searchsorted(self._items, items, sorter=order)])

    def _compute(self, items: np.ndarray, workers: Workers) -> Rows:
        return nearest_rows(self._similarities(), items, SIMILAR_ITEMS, workers)


def filled(
    request: Request,
    least_like: float,
    similar_items: SimilarItems,
    popular: np.ndarray,
    workers: Workers,
) -> tuple[Rows, np.ndarray]:
    """Return `request.listed` at full length, and each entry's place in SOURCES.

    What is added has the score 0. Only ratings that reach `least_like` lead to similar items.
    """

    def similar(short: Request) -> Rows:
        own = short.histories.rows()
        own = own.where(own.values >= least_like)
        distinct, places = np.unique(own.indices, return_inverse=True)
        left = Rows(own.indptr, places, np.ones(len(places)), len(distinct))
        right = similar_items.of(distinct, workers)
        return best_products(left, np.arange(len(short)), right, short, workers)

    lists, lengths = request.listed, []
    assert lists is not None
    for find in (similar, partial(best_in_order, popular)):
        lengths.append(lists.counts)
        if len(short := np.flatnonzero(lists.counts < request.n)):
            more = find(replace(request, listed=lists).at(short))
            more = more.with_values(np.zeros(len(more.values)))
            lists = joined_rows(lists, placed(more, short, lists.n_rows))
    return lists, np.sum([lists.places() >= lists.spread(length) for length in lengths], axis=0)
