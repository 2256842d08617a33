"""Bringing short lists to their length: with similar items, then with popular ones."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._core.parallel import Workers
from .._core.rows import Rows, grouped, look_up
from .._core.storage import Storage, nearest_rows
from .._data.ratings import Ratings
from .scorers import Request, best_products

SOURCES = np.array(["model", "similar", "popular"], object)
SIMILAR_ITEMS = 100  # of each item that the user has
RECENT_SHARE = 0.1


def recent_counts(its: np.ndarray, times: np.ndarray, n_items: int) -> np.ndarray:
    """Each item's count in the latest tenth of all events. Equal times stay together."""
    n_older = len(times) - int(np.ceil(RECENT_SHARE * len(times)))
    return np.bincount(its[times >= np.partition(times, n_older)[n_older]], minlength=n_items)


def by_popularity(ratings: Ratings, times: np.ndarray | None = None) -> np.ndarray:
    """The items, most rated first. With times, most rated lately."""
    keys = [-ratings.item_counts]
    if times is not None:
        keys.append(-recent_counts(ratings.its, times, len(ratings.items)))
    return np.lexsort(keys)


def best_in_order(order: np.ndarray, request: Request) -> Rows:
    """For each user, the first n items of `order` that they may get. Scores are 0."""
    order = order[request.allowed[order]]
    barred = request.barred(0, len(request.us)).sorted()
    indptr = np.concatenate([[0], np.cumsum(np.minimum(request.n + barred.counts, len(order)))])
    places = np.arange(indptr[-1]) - np.repeat(indptr[:-1], np.diff(indptr))
    lists = Rows(indptr, order[places], np.zeros(len(places)), len(request.allowed))
    lists = lists.where(look_up(barred, lists.owners(), lists.indices) < 0)
    return lists.where(lists.places() < request.n)


def filled(
    lists: Rows,
    request: Request,
    least: float,
    items: Callable[[], Storage],
    popular: np.ndarray,
    workers: Workers,
) -> tuple[Rows, np.ndarray]:
    """The longer lists, and each entry's place in SOURCES. What is added has the score 0.

    Only a user's ratings that reach `least` lead to similar items.
    """

    def similar(short: np.ndarray, rest: Request) -> Rows:
        own = request.seen.take(request.us[short])
        own = own.where(own.values >= least)
        distinct, places = np.unique(own.indices, return_inverse=True)
        left = Rows(own.indptr, places, np.ones(len(places)), len(distinct))
        right = nearest_rows(items(), distinct, SIMILAR_ITEMS, workers)
        return best_products(left, rest.us, right, rest, workers)

    counts = [lists.counts]
    for find in (similar, lambda _, rest: best_in_order(popular, rest)):
        short = np.flatnonzero(lists.counts < request.n)
        if len(short):
            barred = replace(request, us=request.us[short]).barred(0, len(short))
            barred = _joined(barred, lists.take(short), np.arange(len(short)))
            more = find(short, Request(np.arange(len(short)), barred, request.allowed, request.n))
            more = more.where(more.places() < more.spread(request.n - lists.counts[short]))
            lists = _joined(lists, more.with_values(np.zeros(len(more.values))), short)
        counts.append(lists.counts)
    return lists, np.sum([lists.places() >= lists.spread(count) for count in counts[:2]], axis=0)


def _joined(rows: Rows, more: Rows, to: np.ndarray) -> Rows:
    """`rows`, with row r of `more` added to the end of row to[r]."""
    return grouped(
        np.concatenate([rows.owners(), more.spread(to)]),
        np.concatenate([rows.indices, more.indices]),
        np.concatenate([rows.values, more.values]),
        rows.n_rows,
        rows.n_columns,
    )
