"""The terms of KNNRidge's score. Each is a user's weighted history times links between items.

score(u, j) = t_j * (together + broad + again + order + content) + bestsellers
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, cast

import numpy as np

from .._core.lazy import cached_property
from .._core.parallel import Workers
from .._core.rows import Rows, grouped, joined_rows, placed
from .._data.features import Vectors
from .._data.ratings import Ratings
from .._measures.features import FeatureRows
from .._measures.rows import nearest_rows
from .._neighbors.votes import recent_counts
from ._settings import RidgeSettings

ORDER_HALF_LIFE = 1.5  # events; that of q
ORDER_REACH = 60  # events; q is under 1e-12 beyond
CONTENT_LINKS = 100  # from each item


class Links(NamedTuple):
    """What a fit has learned. Each has a row for each item i, and a column for each item j."""

    solved: Rows  # W, before `popularity`
    vectors: np.ndarray  # V
    following: Rows | None = None  # O
    alike: Rows | None = None  # the squared cosines of C
    in_baskets: Rows | None = None  # B
    # Only curves read these.
    next: Rows | None = None  # the share of j in what has followed i
    two_steps: Rows | None = None  # along O, in either direction
    flow: Any = None  # factors of `next`: each item's vector as a source, and then as a target

    def moved(self, new_ids: np.ndarray, n_items: int) -> Links:
        """Return the links in another catalogue, in which item i is new_ids[i], or gone at -1.

        A new item has no links.
        """
        stay = np.array_equal(new_ids, np.arange(len(new_ids)))
        is_kept = new_ids >= 0

        def move(links: Any) -> Any:
            if isinstance(links, np.ndarray):
                vectors = np.zeros((n_items, links.shape[1]), np.float32)
                vectors[new_ids[is_kept]] = links[is_kept]
                return vectors
            if stay:
                return links.padded(n_items, n_items)
            rows = links.where(is_kept[links.indices] & links.spread(is_kept))
            by_column = grouped(
                new_ids[rows.indices], rows.spread(new_ids), rows.values, n_items, n_items
            )
            return by_column.transpose()

        if stay and n_items == len(new_ids):
            return self
        return Links._make(None if links is None else move(links) for links in self)


class Activity:
    """What the users have had, and when: the ratings that count as had, with their events."""

    def __init__(self, liked: Ratings) -> None:
        self.liked, self._weights = liked, dict[float, Rows]()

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
        if half_life not in self._weights:
            if half_life < math.inf:
                rows, n_later = self.timeline
                weights = rows.with_values(rows.values * _halved(n_later, half_life)).summed()
            elif self.liked.feedback.keeps_every_row:
                weights = self.liked.by_user
            else:
                weights = self.liked.by_user.with_values(np.ones(len(self.liked)))
            self._weights = {half_life: weights}
        return self._weights[half_life]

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
        scale = counts.sum() / self.recent.sum() if self.liked.feedback.keeps_every_row else 10
        return ((scale * self.recent + 5) / (counts + 5)) ** trend


def _halved(n_later: np.ndarray, half_life: float) -> np.ndarray:
    """Return 0.5^(n_later / half_life). There are few distinct powers, so they are looked up."""
    return (0.5 ** (np.arange(n_later.max(initial=0) + 1) / half_life))[n_later]


def weight_of(term: str, settings: RidgeSettings) -> float:
    return 1 if term == "together" else getattr(settings, term)


def factors_of(term: str, settings: RidgeSettings, trends: np.ndarray) -> np.ndarray:
    """Return what a term's score of each item is multiplied by."""
    return weight_of(term, settings) * (np.ones(len(trends)) if term == "bestsellers" else trends)


def history_of(term: str, activity: Activity, settings: RidgeSettings) -> Rows:
    """Return the left side of a term's product: a row for each user."""
    if term == "order":
        return activity.latest
    weights = activity.weights(settings.half_life)
    if term == "bestsellers":  # one column, with the sum of h
        n_users = weights.n_rows
        return Rows(np.arange(n_users + 1), np.zeros(n_users), weights.sums(weights.values), 1)
    return weights


def links_of(
    term: str, links: Links, activity: Activity, settings: RidgeSettings, factors: np.ndarray
) -> Rows:
    """Return the right side of a term's product, with each item's column times its factor."""
    if term == "together":
        rows, powers = links.solved, activity.counts**settings.popularity
        return rows.with_values(
            rows.values * (factors * powers)[rows.indices] / rows.spread(powers)
        )
    if term == "again":
        return diagonal(factors)
    if term == "bestsellers":
        return one_row(factors * activity.recent / activity.recent.sum())
    if term == "content":
        factors = factors * (activity.liked.item_counts + 1) ** 0.25 / CONTENT_LINKS
    rows = cast(Rows, links.following if term == "order" else links.alike)
    return rows.with_values(rows.values * factors[rows.indices])


def diagonal(values: np.ndarray) -> Rows:
    """Return links from each item to itself."""
    return Rows(np.arange(len(values) + 1), np.arange(len(values)), values, len(values))


def one_row(values: np.ndarray) -> Rows:
    """Return links to each item that depend on no other."""
    items = np.flatnonzero(values)
    return Rows([0, len(items)], items, values[items], len(values))


def sparse_terms(settings: RidgeSettings) -> list[str]:
    """Return the terms that are on, but for `broad`, which is no product of sparse rows."""
    terms = ("together", "again", "order", "content", "bestsellers")
    return [term for term in terms if weight_of(term, settings)]


def content_links(vectors: Vectors, item_counts: np.ndarray, workers: Workers) -> Rows:
    """Return cos(f_i, f_j)^2 for the j with the largest C_ij of each i. Rows are ascending.

    Popular items outrank one that nobody has, so that one is also linked from its own nearest
    items, of which those that somebody has come first.
    """

    def squared_cosines(items: np.ndarray, boosts: np.ndarray) -> Rows:
        nearest = nearest_rows(FeatureRows(vectors, boosts), items, CONTENT_LINKS, workers)
        return nearest.with_values((nearest.values / boosts[nearest.indices]) ** 2)

    n_items, new_items = len(item_counts), np.flatnonzero(item_counts == 0)
    links = squared_cosines(np.arange(n_items), (item_counts + 1) ** 0.125)
    if len(new_items):
        to_new = squared_cosines(new_items, np.where(item_counts, 1, 0.25))
        links = joined_rows(links, placed(to_new, new_items, n_items).transpose())
    links = links.sorted()
    return links.where(links.run_starts())
