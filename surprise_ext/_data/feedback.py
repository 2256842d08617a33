"""Feedback: what the values of a data set mean. It is decided once, when the data is read.

The fit, updates, visitors, lists, reference rows and metrics all ask this one answer what a dislike
and a hit are, what a value weighs, and how the rows of a repeated pair merge.
"""

from __future__ import annotations

import math
from typing import Any, Protocol

import numpy as np

from .._core import checks
from .names import names_a_count
from .schema import Schema

AUTO = "auto"
LIKE_STARS = 3  # below this, a rating is a dislike
HIT_STARS = 3.5  # from here on, a held-out rating is a hit
# Whatever a scale is taken for, at most these shares of the ratings fall short of the two limits.
MOST_DISLIKES = 1 / 3
MOST_MISSES = 1 / 2
# Where likes are shifted, the least one weighs this share of the distance to the top.
LEAST_WEIGHT = 0.1


class Values(Protocol):
    """What is asked here of Records and Ratings."""

    @property
    def values(self) -> np.ndarray: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def all_equal(self) -> bool: ...
    @property
    def median(self) -> float: ...
    @property
    def usual_scale(self) -> tuple[float, float]: ...
    @property
    def readable_times(self) -> np.ndarray | None: ...
    def __len__(self) -> int: ...


class Feedback:
    """One meaning of values. `ratings` are always those of the fit, and never a visitor's few."""

    name: str
    adds_up = False  # a pair's rows are summed, so the values have no upper limit
    keeps_every_row = False  # a user's history is each action, and not each pair once

    def like_threshold(self, ratings: Values, threshold: Any = AUTO) -> float | None:
        """Return the least value of a like: the caller's, or else the data's. None is no limit."""
        return self._usual_like_threshold(ratings) if threshold == AUTO else threshold

    def hit_threshold(self, ratings: Values, threshold: Any = AUTO) -> float | None:
        """Return the least value of a hit, likewise. Without one, only lists are judged."""
        return self._usual_hit_threshold(ratings) if threshold == AUTO else threshold

    def _usual_like_threshold(self, ratings: Values) -> float | None:
        return None

    def _usual_hit_threshold(self, ratings: Values) -> float | None:
        return None

    def least_value(self, threshold: float | None) -> float:
        """Return the least value that reaches a threshold, as a number to compare with."""
        return checks.threshold("threshold", threshold)

    def has_opinions(self, ratings: Values) -> bool:
        """Return whether the values tell more than who has what, so that they can be estimated."""
        return not ratings.all_equal

    def weights(self, likes: np.ndarray, least_like: float, ratings: Values) -> np.ndarray:
        """Return what these values, which are no dislikes, weigh in a list's sum."""
        return likes

    def usual_like(self, ratings: Values) -> float:
        """Return the value of an item that a visitor names without one."""
        return 1.0

    def merge_rule(self, rows: Values) -> str:
        """Return how the rows of a pair become one value: "sum", "last" or "mean"."""
        if rows.schema.duplicates is not None:
            return rows.schema.duplicates
        if self.adds_up:
            return "sum"
        # Where it is unclear which column is the time, reading the times will ask.
        has_times = rows.readable_times is not None or bool(rows.schema.time_doubt)
        return "last" if has_times else "mean"


class Events(Feedback):
    """The actions of a log. A pair's value is the sum of its events' values."""

    name = "events"
    adds_up = True
    keeps_every_row = True

    def least_value(self, threshold: float | None) -> float:
        """Events that add up to 0 or less, as after a return, show no interest."""
        return max(super().least_value(threshold), math.ulp(0))

    def has_opinions(self, ratings: Values) -> bool:
        return False


class Counts(Feedback):
    """Plays, hours and the like. Each shows interest, and the tenth tells less than the first."""

    name = "counts"
    adds_up = True

    def weights(self, likes: np.ndarray, least_like: float, ratings: Values) -> np.ndarray:
        return np.log1p(np.maximum(likes, 0))

    def usual_like(self, ratings: Values) -> float:
        return ratings.median if ratings.median > 0 else 1.0


class Likes(Feedback):
    """1 for a like, beside 0 or -1 for a dislike. Data without any values has only likes."""

    name = "likes"

    def _usual_like_threshold(self, ratings: Values) -> float | None:
        return None if ratings.all_equal else _place_of(LIKE_STARS, self._dislike(ratings), 1)

    def _usual_hit_threshold(self, ratings: Values) -> float | None:
        if not self.has_opinions(ratings):
            return None
        return _place_of(HIT_STARS, self._dislike(ratings), 1)

    def _dislike(self, ratings: Values) -> float:
        """Return the value that stands for a dislike."""
        values = ratings.values
        return -1 if np.count_nonzero(values == -1) > np.count_nonzero(values == 0) else 0

    def has_opinions(self, ratings: Values) -> bool:
        return bool(np.count_nonzero(ratings.values != 1) > n_strays(len(ratings)))

    def weights(self, likes: np.ndarray, least_like: float, ratings: Values) -> np.ndarray:
        return (likes > 0).astype(np.float64)


class Stars(Feedback):
    """Opinions on a scale, of any range."""

    name = "stars"

    def _usual_like_threshold(self, ratings: Values) -> float | None:
        return self._limit(ratings, LIKE_STARS, MOST_DISLIKES)

    def _usual_hit_threshold(self, ratings: Values) -> float | None:
        return self._limit(ratings, HIT_STARS, MOST_MISSES)

    def _limit(self, ratings: Values, stars: float, most_below: float) -> float | None:
        """Return the place of these stars on the scale, or less if too many ratings lie below."""
        if not len(ratings) or ratings.all_equal:
            return None
        place = _place_of(stars, *ratings.usual_scale)
        n_allowed = int(most_below * len(ratings))
        if np.count_nonzero(ratings.values < place) <= n_allowed:
            return place
        return float(np.partition(ratings.values, n_allowed)[n_allowed])

    def weights(self, likes: np.ndarray, least_like: float, ratings: Values) -> np.ndarray:
        """A like weighs itself. If one could be 0 or less, all are shifted up."""
        lowest, highest = ratings.usual_scale
        least = least_like if least_like > -math.inf else lowest
        if least > 0:
            return likes
        weight_of_least = LEAST_WEIGHT * (highest - least) if highest > least else 1
        return likes - least + weight_of_least

    def usual_like(self, ratings: Values) -> float:
        return ratings.usual_scale[1]


EVENTS, COUNTS, LIKES, STARS = Events(), Counts(), Likes(), Stars()
FEEDBACKS = {feedback.name: feedback for feedback in (EVENTS, COUNTS, LIKES, STARS)}


def decide_feedback(rows: Values, is_scale_given: bool) -> Feedback:
    """Return what these values mean. A few stray ones change nothing."""
    schema, values = rows.schema, rows.values
    if schema.kind == "events":
        return EVENTS
    n_ones, n_ignored = np.count_nonzero(values == 1), n_strays(len(values))
    n_dislikes = max(np.count_nonzero(values == 0), np.count_nonzero(values == -1))
    # Beside many of both labels, a few other values are mistakes, such as double clicks.
    most_others = max(n_ignored, int(min(n_ones, n_dislikes)) // 20)
    are_labels = n_ones > n_ignored and len(values) - n_ones - n_dislikes <= most_others
    if are_labels and n_dislikes > n_ignored:
        return LIKES
    may_be_counts = not is_scale_given and np.count_nonzero(values < 0) <= n_ignored
    if may_be_counts and (schema.duplicates == "sum" or names_a_count(schema.rating_name)):
        return COUNTS
    if are_labels:
        return LIKES
    return COUNTS if may_be_counts and _look_like_counts(values) else STARS


def _look_like_counts(values: np.ndarray) -> bool:
    """Most counts lie in the lowest fifth of their range, and that is no usual scale of stars."""
    if not len(values):
        return False
    lowest, highest = range_without_strays(values)
    is_unlike_stars = highest > 10 or (lowest == 1 and highest != 5)
    return is_unlike_stars and bool(np.median(values) <= lowest + (highest - lowest) / 5)


def n_strays(n_values: int) -> int:
    """Return how many of so many values may be mistakes: one, or one in a thousand."""
    return 0 if n_values < 20 else max(1, n_values // 1000)


def range_without_strays(values: np.ndarray) -> tuple[float, float]:
    """Return the lowest and the highest value, with the strays at each end left out."""
    n_ignored = n_strays(len(values))
    lowest, highest = values.min(), values.max()
    n_lowest, n_highest = np.count_nonzero(values == lowest), np.count_nonzero(values == highest)
    if n_lowest <= n_ignored or n_highest <= n_ignored:
        places = [n_ignored, len(values) - 1 - n_ignored]
        lowest, highest = np.partition(values, places)[places]
    return float(lowest), float(highest)


def _place_of(stars: float, lowest: float, highest: float) -> float:
    """Return the value that lies on this scale as these stars lie on a scale of 1 to 5."""
    if highest == 5 and lowest >= 0:  # five stars, whether or not the lowest were given
        return stars
    return float(lowest + (stars - 1) / 4 * (highest - lowest))


def check_threshold(threshold: Any) -> None:
    if not isinstance(threshold, str):
        checks.threshold("threshold", threshold)
    elif threshold != AUTO:
        raise checks.invalid("threshold", threshold, "'auto', None or a number")
