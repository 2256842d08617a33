"""What a fit's ratings count for in its lists."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import cached_property
from .._core.rows import Rows
from .._data.dates import UnreadableTimes
from .._data.feedback import AUTO, EVENTS, LIKES
from .._data.ratings import Ratings
from .graph import Neighbors
from .popularity import selling_now


@dataclass(frozen=True, eq=False)
class Votes:
    """The ratings of a fit under one threshold. With None, each counts as it stands."""

    ratings: Ratings
    threshold: Any

    @cached_property
    def least_like(self) -> float:
        """A lower value is a dislike."""
        feedback = self.ratings.feedback
        return feedback.least_value(feedback.like_threshold(self.ratings, self.threshold))

    @cached_property
    def usual_like(self) -> float:
        """The value of an item that a visitor names without one."""
        return max(self.ratings.feedback.usual_like(self.ratings), self.least_like)

    @property
    def liked(self) -> Ratings:
        return self.ratings.at_least(self.least_like)

    @cached_property
    def popularity(self) -> np.ndarray:
        """How well each item sells now."""
        liked = self.liked
        try:
            liked.history.times  # noqa: B018 (times that cannot be read must not pass for none)
        except UnreadableTimes as error:
            checks.warn(f"Lists are filled with the items that are popular overall. {error}")
        return selling_now(liked)

    @cached_property
    def popular(self) -> np.ndarray:
        """The items by that, and ties by their numbers of likes."""
        return np.lexsort((-self.liked.item_counts, -self.popularity))

    def weighed(self, rows: Rows) -> Rows:
        """Return these ratings' weights in a sum. Dislikes are left out."""
        feedback = self.ratings.feedback
        # An event's weight was given at loading, and a negative one is meant to count against.
        if self.threshold is None or (feedback is EVENTS and self.threshold == AUTO):
            return rows
        is_like = rows.values >= self.least_like
        likes = rows if is_like.all() else rows.where(is_like)
        return likes.with_values(feedback.weights(likes.values, self.least_like, self.ratings))

    @cached_property
    def _known_weights(self) -> Rows:
        return self.weighed(self.ratings.by_user)

    def weights_of(self, ratings: Ratings) -> Rows:
        """Return each user's (item, weight), for the fit's own ratings or for a visitor's."""
        return self._known_weights if ratings is self.ratings else self.weighed(ratings.by_user)

    def similarities(self, neighbors: Neighbors) -> Neighbors:
        """Return the similarities from which lists are made.

        Where 0 stands for "shown and not liked", an item that is always shown overlaps with every
        other. So two items are weighted by the overlap of their likes.
        """
        if neighbors.user_based or not self._has_dislikes_as_labels:
            return neighbors.for_lists
        return neighbors.among_likes(self.least_like)

    @cached_property
    def _has_dislikes_as_labels(self) -> bool:
        ratings = self.ratings
        has_labels = ratings.feedback is LIKES and ratings.has_opinions
        return has_labels and bool(np.any(ratings.values < self.least_like))
