"""What sells now: the home page, and the end of every filled list.

    score(j) = the sum over the baskets that hold j of 0.5^(age / half-life) / sqrt(their size)

The half-life is the one that would have foretold the latest periods best.
"""

from __future__ import annotations

import numpy as np

from .._data.entries import Entries
from .._data.ratings import Ratings
from .baskets import RECENT_SHARE, Baskets

DAY = 86_400  # seconds
HALF_LIVES = (0.5, 1, 2, 4, 7, 14, 30, 90)  # days
PERIODS = 6  # on which a half-life is tried
PERIOD_SHARE = 0.02  # of the data's span
CUTOFF = 10
FEWEST_BASKETS = 30  # in those periods; with fewer, the longest half-life is the safest


def selling_now(liked: Ratings) -> np.ndarray:
    """Return each item's score. Without dates, it is the number of users who like the item."""
    if not liked.history.are_dated:
        return liked.item_counts.astype(np.float64)
    baskets = Baskets.of_all_events(liked)
    start, end = liked.history.usual_period
    # A guest may have ordered after the last known user. A date far beyond both is a mistake.
    baskets = baskets.take(np.flatnonzero(-baskets.ages <= end + max(7 * DAY, (end - start) / 10)))
    baskets = baskets.take(np.argsort(baskets.ages, kind="stable"))
    ages = (baskets.ages - baskets.ages[0]) / DAY
    period = max(PERIOD_SHARE * (end - start) / DAY, 1)
    return _scores(baskets, ages, _best_half_life(baskets, ages, period))


def _scores(baskets: Baskets, ages: np.ndarray, half_life: float) -> np.ndarray:
    contents = baskets.contents
    weights = np.exp2(-ages / half_life) / np.sqrt(contents.counts)
    return np.bincount(contents.indices, contents.spread(weights), contents.n_columns)


def _best_half_life(baskets: Baskets, ages: np.ndarray, period: float) -> float:
    """Return the half-life with the highest NDCG on the latest periods. `ages` ascend, in days."""
    ends = np.searchsorted(ages, period * np.arange(PERIODS + 1))
    if ends[-1] < FEWEST_BASKETS:
        return HALF_LIVES[-1]
    before_all = baskets.take(np.arange(ends[-1], len(baskets)))
    merits = dict.fromkeys(HALF_LIVES[::-1], 0.0)  # a tie goes to the longer
    scores = {one: _scores(before_all, ages[ends[-1] :] - PERIODS * period, one) for one in merits}
    for step in reversed(range(PERIODS)):
        held = baskets.take(np.arange(ends[step], ends[step + 1]))
        own_ages, worth = ages[ends[step] : ends[step + 1]] - step * period, _worth_in_lists(held)
        for half_life, before in scores.items():
            best = np.argsort(-before, kind="stable")[:CUTOFF]
            merits[half_life] += float(worth[best] @ _gains()[: len(best)])
            decayed = before * 0.5 ** (period / half_life)
            scores[half_life] = decayed + _scores(held, own_ages, half_life)
    return max(merits, key=merits.__getitem__)


def _gains() -> np.ndarray:
    return 1 / np.log2(np.arange(CUTOFF) + 2)


def _worth_in_lists(held: Baskets) -> np.ndarray:
    """Return what each item adds to the sum of these baskets' NDCG, where it leads the list."""
    contents = held.contents
    ideal = np.cumsum(_gains())[np.minimum(contents.counts, CUTOFF) - 1]
    return np.bincount(contents.indices, contents.spread(1 / ideal), contents.n_columns)


def recent_counts(events: Entries) -> np.ndarray:
    """Return each item's count in the latest tenth of the events. Equal times stay together."""
    if (times := events.times) is None:
        return events.item_counts
    n_older = len(times) - int(np.ceil(RECENT_SHARE * len(times)))
    is_recent = times >= np.partition(times, n_older)[n_older]
    return np.bincount(events.inner_items[is_recent], minlength=len(events.items))


def by_popularity(ratings: Ratings, lately: Entries | None = None) -> np.ndarray:
    """Return the items by their number of users. If the events `lately` have times, their latest
    tenth decides first."""
    keys = [-ratings.item_counts]
    if lately is not None and len(lately) and lately.times is not None:
        keys.append(-recent_counts(lately))
    return np.lexsort(keys)
