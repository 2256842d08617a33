"""The lists that a model must beat, none of which needs a fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.rows import Rows, joined_rows
from .._data.feedback import AUTO
from .._data.ratings import Ratings
from .._neighbors.filling import best_in_order
from .._neighbors.popularity import by_popularity
from .._neighbors.scorers import Request
from .._neighbors.votes import Votes
from .plan import Plan


class Reference:
    """A rule for lists, which stands among the algorithms of a table."""

    _estimates_ratings_ = False

    def __init__(self, rule: Callable[[Ratings, Request], Rows], threshold: Any) -> None:
        self.rule, self.threshold = rule, threshold

    def best(self, train: Ratings, request: Request) -> Rows:
        return self.rule(Votes(train, self.threshold).liked, request)

    def fit(self, trainset: Any) -> None:
        pass


def references_for(train: Ratings, plan: Plan) -> dict[str, Reference]:
    """Return the reference rows that apply, by label. They count likes, unless all are hits."""
    rules = [most_popular]
    if train.rows.readable_times is not None:
        rules.append(lately_popular)
    if plan.include_seen:
        rules.append(bought_before)
    threshold = None if plan.threshold is None else AUTO
    return {rule.__name__: Reference(rule, threshold) for rule in rules}


def most_popular(liked: Ratings, request: Request) -> Rows:
    """Rank by the number of users who like the item."""
    return best_in_order(by_popularity(liked), request)


def lately_popular(liked: Ratings, request: Request) -> Rows:
    """Rank by the number of events in the latest tenth, and ties by the number of users."""
    return best_in_order(_by_recent_events(liked), request)


def bought_before(liked: Ratings, request: Request) -> Rows:
    """Rank by the user's own number of events. Ties, and the rest, go as in `lately_popular`."""
    order = _by_recent_events(liked)
    pasts = liked
    if request.histories.are_new:
        pasts = Votes(request.histories.ratings, AUTO).liked
    own = pasts.rows.actions.rows_by_pair().take(request.histories.users)
    own = own.reordered(np.lexsort((np.argsort(order)[own.indices], -own.values, own.owners())))
    own = own.where(own.places() < request.n)
    return joined_rows(own, best_in_order(order, replace(request, listed=own)))


def _by_recent_events(liked: Ratings) -> np.ndarray:
    events = liked.rows.actions
    return by_popularity(liked, None if events.readable_times is None else events)
