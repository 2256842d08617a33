"""What the users have had, and when: the histories and counts that KNNRidge's terms read."""

from __future__ import annotations

import math

import numpy as np

from .._core.lazy import cached_property
from .._core.rows import Rows, grouped
from .._data.ratings import Ratings
from .._neighbors.popularity import RECENT_SHARE, recent_counts

ORDER_HALF_LIFE = 1.5  # events; that of q
ORDER_REACH = 60  # events; q is under 1e-12 beyond
TREND_PRIOR = 5  # added to both counts of t, so that a rare item has little trend


class Activity:
    """What the users have had, and when: the ratings that count as had, with their events."""

    def __init__(self, liked: Ratings) -> None:
        self.liked = liked
        self._latest_weights: tuple[float, Rows] | None = None  # with their half-life

    @cached_property
    def timeline(self) -> tuple[Rows, np.ndarray]:
        """Each user's (item, value) in the order of time, and each event's number of later ones."""
        events = self.liked.history
        times = np.zeros(len(events), np.int8) if events.times is None else events.times
        by_time = np.argsort(times, kind="stable")
        order = grouped(
            events.inner_users[by_time], by_time, events.values, len(events.users), len(events)
        ).indices
        times, values = times[order], events.values[order]
        # A rating is no weight.
        values = values if events.feedback.keeps_every_row else np.ones(len(order))
        rows = Rows(events.user_starts, events.inner_items[order], values, len(events.items), False)
        starts_visit = np.ones(len(order) + 1, bool)
        starts_visit[1:-1] = times[1:] != times[:-1]
        starts_visit[rows.indptr] = True
        bounds = np.flatnonzero(starts_visit)
        return rows, rows.spread(rows.indptr[1:]) - np.repeat(bounds[1:], np.diff(bounds))

    def timeline_of(self, users: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Return some users' part of the timeline."""
        rows, n_later = self.timeline
        own = rows.take(users)
        return own, n_later[own.spread(rows.indptr[users]) + own.places()]

    def weights(self, half_life: float) -> Rows:
        """Return h: each user's items, ascending. An event halves every `half_life` later ones."""
        latest = self._latest_weights
        if latest is not None and latest[0] == half_life:
            return latest[1]
        if half_life < math.inf:
            rows, n_later = self.timeline
            weights = rows.with_values(rows.values * _halved(n_later, half_life)).summed()
        elif self.liked.feedback.keeps_every_row:
            weights = self.liked.by_user
        else:
            weights = self.liked.by_user.with_values(np.ones(len(self.liked)))
        self._latest_weights = half_life, weights
        return weights

    @cached_property
    def latest(self) -> Rows:
        """q: the weights of each user's last few events."""
        rows, n_later = self.timeline
        weights = rows.with_values(rows.values * _halved(n_later, ORDER_HALF_LIFE))
        return weights.where(n_later <= ORDER_REACH).summed()

    @cached_property
    def counts(self) -> np.ndarray:
        """n_j, with 1 in place of 0."""
        return np.maximum(self.liked.item_counts, 1.0)

    @cached_property
    def recent(self) -> np.ndarray:
        """Each item's count in the latest tenth of the events, or in all if there are no times."""
        events = self.liked.history
        return events.item_counts if events.readable_times is None else recent_counts(events)

    def trends(self, trend: float) -> np.ndarray:
        """Return t."""
        counts = self.liked.item_counts
        if not trend:
            return np.ones(len(counts))
        if self.liked.feedback.keeps_every_row:
            scale = counts.sum() / self.recent.sum()
        else:
            scale = 1 / RECENT_SHARE
        return ((scale * self.recent + TREND_PRIOR) / (counts + TREND_PRIOR)) ** trend


def _halved(n_later: np.ndarray, half_life: float) -> np.ndarray:
    """Return 0.5^(n_later / half_life). There are few distinct powers, so they are looked up."""
    return (0.5 ** (np.arange(n_later.max(initial=0) + 1) / half_life))[n_later]
