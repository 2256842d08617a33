"""What a search has found, and whether a fit to more of the same data may take it over."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.ratings import Ratings
from ._settings import OF_REGRESSIONS

# These cost most to try. The other settings follow the season, and lists are worse with last
# period's values.
LASTING = (*OF_REGRESSIONS, "rank")
FEWEST_USERS = 200  # who were held out; with fewer, another search may well know better
LEAST_SHARE = 2 / 3  # of the events; with less, the best penalties and rank can differ


@dataclass(frozen=True, eq=False)
class Findings:
    """The result of one search. It holds no ids, and nothing that was given or left untried."""

    settings: Mapping[str, Any]  # those of LASTING and the curves, as arguments of KNNRidge
    trials: Mapping[str, np.ndarray]
    n_users: int  # who were held out to judge the trials
    n_events: int  # in the data that was searched

    def hold_for(self, ratings: Ratings) -> bool:
        """Return whether these ratings, of which the search saw a part, need none of their own."""
        has_seen_most = self.n_events >= LEAST_SHARE * len(ratings.history)
        return has_seen_most and self.n_users >= FEWEST_USERS
