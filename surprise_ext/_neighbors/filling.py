"""Bringing short lists to their length: with similar items, then with popular ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._core.parallel import Workers
from .._core.rows import Rows, joined_rows, placed
from .._measures.rows import Storage, nearest_rows
from .scorers import Request, best_products

SOURCES = np.array(["model", "similar", "popular"], object)
SIMILAR_ITEMS = 100  # of each item that the user has


def best_in_order(order: np.ndarray, request: Request) -> Rows:
    """For each user, the first n items of `order` that they may get. Scores are 0."""
    return request.lists(0, len(request)).in_order(order)


def filled(
    request: Request,
    least_like: float,
    similarities: Callable[[], Storage],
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
        right = nearest_rows(similarities(), distinct, SIMILAR_ITEMS, workers)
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
