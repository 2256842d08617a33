"""What ratings must be before a model sees them: usable numbers, one for each pair."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._core import checks
from .._core.rows import Rows
from .ratings import Ratings
from .times import UnreadableTimes

# Within these, a product of four ratings neither overflows nor vanishes.
SMALLEST_RATING, LARGEST_RATING = 1e-50, 1e50
RATING_RULE = (
    f"a rating must be finite, and either 0 or between {SMALLEST_RATING:g} and "
    f"{LARGEST_RATING:g} in size"
)
DUPLICATES = ["mean", "sum", "last"]


def cleaned(ratings: Ratings) -> Ratings:
    """Check the ratings for a fit. The result is another object only if pairs were repeated."""
    if not len(ratings):
        raise ValueError("The trainset has no ratings. Give it at least one.")
    for ids, inner in ((ratings.users, ratings.us), (ratings.items, ratings.its)):
        if ids.first_missing is not None:
            raise ValueError(
                f"The row of {ratings.name_of(int(np.argmax(inner == ids.first_missing)))} has no "
                f"{ids.kind} id. Remove such rows, as frame.dropna() does."
            )
    check_ratings(ratings)
    warn_if_off_scale(ratings.extremes, ratings.scale)
    if not ratings.n_repeats:
        return ratings
    warn_of_repeats(ratings.n_repeats)
    return merged(ratings)


def check_ratings(ratings: Ratings) -> None:
    low, high = ratings.extremes
    if not SMALLEST_RATING <= low <= high <= LARGEST_RATING:
        check_values(ratings.values, ratings.name_of)


def unusable(values: np.ndarray) -> np.ndarray:
    size = np.abs(values)
    return ~(size <= LARGEST_RATING) | ((size < SMALLEST_RATING) & (size != 0))


def check_values(values: np.ndarray, describe: Callable[[int], str]) -> None:
    """Refuse unusable ratings. `describe(place)` says whose they are."""
    if (bad := unusable(values)).any():
        place = int(bad.argmax())
        raise ValueError(
            f"The rating of {describe(place)} is {values[place]}, but {RATING_RULE}. Remove or "
            f"rescale such ratings ({bad.sum():,} in all)."
        )


def warn_if_off_scale(extremes: tuple[float, float], scale: tuple[float, float]) -> None:
    low, high = extremes
    if low < scale[0] or high > scale[1]:
        checks.warn(
            f"The ratings run from {low:g} to {high:g}, outside the rating scale ({scale[0]:g}, "
            f"{scale[1]:g}) to which estimates are clipped. Give a rating_scale that holds them."
        )


def warn_of_repeats(count: int) -> None:
    checks.warn(
        f"{count:,} rating(s) repeated an earlier (user, item) pair. Each such "
        "pair now has one rating, their mean."
    )


def merged(ratings: Ratings, duplicates: str = "mean") -> Ratings:
    """One rating for each pair, in the first one's place and with the latest one's time."""
    repeats = Repeats(ratings.us, ratings.its)
    times = None
    # Unreadable times are an error here only if they decide a rating.
    with suppress(*([] if duplicates == "last" else [UnreadableTimes])):
        times = ratings.times
    latest = repeats.latest(times)
    if duplicates == "last":
        values = ratings.values[latest]
    else:
        values = (repeats.sums if duplicates == "sum" else repeats.means)(ratings.values)
    return replace(
        ratings.select(repeats.firsts),
        values=values,
        stamps=ratings.stamps and ratings.stamps.take(latest),
        given_ir=ratings.given_ir and merged_rows(ratings.given_ir),
    )


def merged_rows(rows: Rows) -> Rows:
    repeats = Repeats(rows.owners(), rows.indices)
    return rows.where(repeats.is_first).with_values(repeats.means(rows.values))


class Repeats:
    """The entries that repeat an earlier pair. Results have one value for each distinct pair."""

    def __init__(self, firsts: np.ndarray, seconds: np.ndarray) -> None:
        keys = firsts.astype(np.int64)
        keys <<= 32
        keys |= seconds
        order = np.argsort(keys, kind="stable")
        keys.sort()
        again = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        self.later, originals = order[again], order[np.searchsorted(keys, keys[again])]
        del keys, order
        self.is_first = np.ones(len(firsts), bool)
        self.is_first[self.later] = False
        self.firsts = np.flatnonzero(self.is_first)
        self.pair_of = np.searchsorted(self.firsts, originals)  # for each later entry

    def sums(self, values: np.ndarray) -> np.ndarray:
        return values[self.firsts] + self._added(values[self.later])

    def means(self, values: np.ndarray) -> np.ndarray:
        # Averaging the distances from the first value leaves equal ratings exactly as they were.
        base = values[self.firsts]
        return base + self._added(values[self.later] - base[self.pair_of]) / (self._added(None) + 1)

    def _added(self, terms: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.pair_of, terms, len(self.firsts))

    def latest(self, times: np.ndarray | None) -> np.ndarray:
        """The place of each pair's latest entry. At equal times, or without, the last one."""
        later, pairs, latest = self.later, self.pair_of, self.firsts.copy()
        if times is not None:
            order = np.lexsort((times[later], pairs))
            order = order[(times[later] >= times[latest[pairs]])[order]]
            later, pairs = later[order], pairs[order]
        ends = np.diff(pairs, append=-1) != 0
        latest[pairs[ends]] = later[ends]
        return latest
