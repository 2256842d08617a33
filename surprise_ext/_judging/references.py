"""The lists that a model must beat, none of which needs a fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.rows import Rows, grouped, joined_rows
from .._data.ratings import Ratings
from .._neighbors.filling import best_in_order, by_popularity
from .._neighbors.scorers import Request


class Reference:
    """A rule for lists, which stands among the algorithms of a table."""

    _estimates_ratings_ = False

    def __init__(self, best: Callable[[Request], Rows]) -> None:
        self.best = best

    def fit(self, trainset: Any) -> None:
        pass


def references_for(train: Ratings, include_seen: bool) -> dict[str, Reference]:
    """Return the reference rows that apply, by label."""
    rules = [most_popular]
    if train.rows.readable_times is not None:
        rules.append(lately_popular)
    if include_seen:
        rules.append(bought_before)
    return {rule.__name__: Reference(rule) for rule in rules}


def most_popular(request: Request) -> Rows:
    """Rank by the number of users."""
    return best_in_order(by_popularity(_liked(request)), request)


def lately_popular(request: Request) -> Rows:
    """Rank by the number of events in the latest tenth, and ties by the number of users."""
    return best_in_order(_by_recent_events(_liked(request)), request)


def bought_before(request: Request) -> Rows:
    """Rank by the user's own number of events. Ties, and the rest, go as in `lately_popular`."""
    liked = _liked(request)
    order = _by_recent_events(liked)
    rows = liked.rows.actions
    counts = grouped(rows.inner_users, rows.inner_items, np.ones(len(rows)), *rows.shape)
    own = counts.take(request.histories.users).summed()
    own = own.reordered(np.lexsort((np.argsort(order)[own.indices], -own.values, own.owners())))
    own = own.where(own.places() < request.n)
    return joined_rows(own, best_in_order(order, replace(request, listed=own)))


def _liked(request: Request) -> Ratings:
    train = request.histories.ratings
    return train.at_least(train.least_liked())


def _by_recent_events(liked: Ratings) -> np.ndarray:
    events = liked.rows.actions
    return by_popularity(liked, None if events.readable_times is None else events)
