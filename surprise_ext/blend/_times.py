"""The terms of `KNNBlend(times=True)`: how the user rated at about the same time.

They are fitted to what the other terms leave over. So without a time they are 0, and the estimate
is exactly that of the default model.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from .._core.biases import sums_near_in_time
from .._data.ratings import Ratings
from .._data.times import Times, as_seconds

# In seconds: a rating's weight falls by a factor of e with each such gap in time.
GAPS = {"10 s": 10, "100 s": 100, "1 hour": 3600, "10 days": 864_000, "any time": math.inf}
PRIOR_WEIGHT = 3  # in ratings' worth, by which a few near ratings are shrunk

TIME_LABELS = [
    *(
        f"{term} within {gap}"
        for gap in GAPS
        for term in ("ratings", "the estimate's shift x weight")
    ),
    "has a time",
]


class NearInTime:
    """Each user's training ratings, less their baselines, and their times."""

    def __init__(
        self, ratings: Ratings, baseline: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> None:
        self.times = replace(ratings, values=seconds_of(ratings)).ur
        self.residuals = ratings.ur.values - baseline(ratings.ur.owners(), ratings.ur.indices)

    def columns(
        self, users: np.ndarray, moments: np.ndarray, shifts: np.ndarray
    ) -> list[np.ndarray]:
        """Return the values of TIME_LABELS. `shifts` are the estimates so far, less the baselines.

        A moment of NaN is none. Near ratings tell part of what the shift does, which may then
        count for less.
        """
        has_time = ~np.isnan(moments) & (users >= 0)
        rows, columns = np.where(has_time, users, -1), []
        for gap in GAPS.values():
            weighted, weight = sums_near_in_time(self.times, self.residuals, rows, moments, gap)
            columns += [
                weighted / (weight + PRIOR_WEIGHT),
                shifts * weight / (weight + PRIOR_WEIGHT),
            ]
        return [*columns, has_time.astype(np.float64)]


def seconds_of(ratings: Ratings) -> np.ndarray:
    return as_seconds(cast(Times, ratings.stamps).moments())
