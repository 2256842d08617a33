"""Ratings as immutable arrays: what every other part reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.parallel import collector_paused
from .._core.rows import Rows, counts_of, grouped
from .._core.statistics import fit_biases, parse_bsl_options
from .._core.tuples import read_raw_ratings
from .ids import Coded, Ids
from .times import TimeColumn, Times, UnreadableTimes, as_numbers, packed

# Within these, a product of four ratings neither overflows nor vanishes.
SMALLEST_RATING, LARGEST_RATING = 1e-50, 1e50

RATING_RULE = (
    f"a rating must be finite, and either 0 or between {SMALLEST_RATING:g} and "
    f"{LARGEST_RATING:g} in size"
)


@dataclass(frozen=True)
class Origin:
    """How some ratings came about."""

    duplicates: str | None = None  # how repeats become one rating, if that waits for the split
    are_events: bool = False
    weights: Mapping[Any, float] | None = None  # the value of each kind of event
    is_unrated: bool = False  # there was no rating column, so each rating is 1
    lost_repeats: bool = False  # they were merged at loading, so a split by time is too late


class Log(NamedTuple):
    """The rows that were merged into one rating for each pair, in the order given."""

    pairs: np.ndarray  # the place of each row's rating
    values: np.ndarray
    stamps: Times | None

    def of_pairs(self, places: np.ndarray, n_pairs: int) -> Log:
        """Return the log of the ratings at these places."""
        new_place = np.full(n_pairs, -1, np.intc)
        new_place[places] = np.arange(len(places))
        pairs = new_place[self.pairs]
        rows = np.flatnonzero(pairs >= 0)
        return Log(pairs[rows], self.values[rows], self.stamps and self.stamps.take(rows))


@dataclass(frozen=True, eq=False)
class Ratings:
    """One entry for each rating, in the order given. Ties and Surprise's bits depend on it.

    The sparse forms are built when they are first used, and shared by every model of these
    ratings.
    """

    inner_users: np.ndarray  # inner ids
    inner_items: np.ndarray
    values: np.ndarray
    users: Ids
    items: Ids
    scale: tuple[float, float]
    stamps: Times | None = None
    given_ir: Rows | None = None  # a Trainset's `ir`, whose order its `ur` does not tell
    origin: Origin = Origin()
    log: Log | None = None

    def __post_init__(self) -> None:
        for array in (self.inner_users, self.inner_items, self.values):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ratings, tuple(getattr(self, field.name) for field in fields(self))

    def __deepcopy__(self, memo: Any) -> Ratings:
        return self

    @cached_property
    def _logged(self) -> Ratings:
        assert self.log is not None
        pairs, values, stamps = self.log
        columns = self.inner_users[pairs], self.inner_items[pairs], values
        return Ratings(*columns, self.users, self.items, self.scale, stamps, origin=self.origin)

    @property
    def unmerged(self) -> Ratings:
        """One entry for each row of the source, as far as those were kept. Inner ids stay."""
        return self if self.log is None else self._logged

    @property
    def events(self) -> Ratings:
        """One entry for each event. In ratings that are no events, a rating counts as one."""
        return self.unmerged if self.origin.are_events else self

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @cached_property
    def ur(self) -> Rows:
        """Each user's (item, rating), in the order given."""
        return grouped(self.inner_users, self.inner_items, self.values, *self.shape)

    @cached_property
    def ir(self) -> Rows:
        """Each item's (user, rating), in the order given."""
        return self.given_ir or grouped(
            self.inner_items, self.inner_users, self.values, *self.shape[::-1]
        )

    @cached_property
    def by_user(self) -> Rows:
        """`ur` with each row in ascending order."""
        if len(self) < len(self.items):  # a visitor's few ratings must not cost the catalogue
            return self.ur.sorted()
        by_user = self.by_item.transpose()
        self.by_item.keep_transpose(by_user)  # which every kernel on the items asks for
        return by_user

    @cached_property
    def by_item(self) -> Rows:
        """`ir` with each row in ascending order."""
        return (self if "ur" in vars(self) else replace(self)).ur.transpose()  # lists need no `ur`

    def xr(self, user_based: bool) -> Rows:
        return self.ur if user_based else self.ir

    def yr(self, user_based: bool) -> Rows:
        return self.ir if user_based else self.ur

    def sorted_xr(self, user_based: bool) -> Rows:
        by_user = self.by_user
        return by_user if user_based else self.by_item

    def ids(self, user_based: bool) -> Ids:
        return self.users if user_based else self.items

    @cached_property
    def user_order(self) -> np.ndarray:
        """The place among the ratings of each entry of `ur`."""
        return np.argsort(self.inner_users, kind="stable")

    @cached_property
    def user_starts(self) -> np.ndarray:
        """Where each user's part of `user_order` starts, and where the last one ends."""
        return np.concatenate([[0], np.cumsum(self.user_counts)])

    @cached_property
    def latest_moment(self) -> np.ndarray | None:
        """The latest time, in an array of one; None without readable times."""
        with suppress(UnreadableTimes):
            return None if self.stamps is None else self.stamps.moments().max(keepdims=True)
        return None

    @cached_property
    def user_counts(self) -> np.ndarray:
        return counts_of(self.inner_users, len(self.users))

    @cached_property
    def item_counts(self) -> np.ndarray:
        return counts_of(self.inner_items, len(self.items))

    @cached_property
    def mean(self) -> float:
        return np.mean(self.ur.values)

    @cached_property
    def extremes(self) -> tuple[float, float]:
        return self.values.min(), self.values.max()

    @property
    def all_equal(self) -> bool:
        return bool(self.extremes[0] == self.extremes[1])

    @cached_property
    def n_repeats(self) -> int:
        return (self.ur if "ur" in vars(self) else self.by_item).n_repeats()

    def knows(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return whether both the user and the item have a rating."""
        return is_known(users, self.user_counts) & is_known(items, self.item_counts)

    def biases(self, bsl_options: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """bu and bi of Surprise's baselines."""
        return fit_biases(self.ur, self.ir, self.mean, parse_bsl_options(bsl_options))

    def co_ratings(self, user_based: bool) -> float:
        """Return how many terms the similarities of this side add up."""
        return float(np.sum((self.item_counts if user_based else self.user_counts) ** 2.0))

    @cached_property
    def times(self) -> np.ndarray | None:
        """Numbers in the order of time. Times that are all equal count as none."""
        times = None if self.stamps is None else as_numbers(self.stamps.moments())
        return None if times is None or (times == times[:1]).all() else times

    @property
    def readable_times(self) -> np.ndarray | None:
        """`times`, or None where they cannot be read."""
        with suppress(UnreadableTimes):
            return self.times
        return None

    def times_for(self, purpose: str) -> np.ndarray:
        """Return `times`, or raise an error that says that this purpose needs them."""
        if self.times is None:
            raise ValueError(
                f"{purpose} needs times, and these ratings have none, or all the same one. Load "
                "them with load_ratings, from a file or frame that has a column named timestamp, "
                "or give columns={'user': ..., 'item': ..., 'rating': ..., 'time': ...} "
                "(--columns user=..,item=..,time=..). A Trainset from Surprise's own Dataset "
                "keeps no times."
            )
        return self.times

    def pair_at(self, place: int) -> tuple[Any, Any]:
        """Return the raw user id and the raw item id of one rating."""
        return self.users.raw[self.inner_users[place]], self.items.raw[self.inner_items[place]]

    def name_of(self, place: int) -> str:
        return "user {}, item {}".format(*map(checks.shown, self.pair_at(place)))

    def check(self) -> None:
        """Refuse ratings that no model can use."""
        if not SMALLEST_RATING <= self.extremes[0] <= self.extremes[1] <= LARGEST_RATING:
            check_values(self.values, self.name_of)

    def on_scale(self, scale: Any) -> Ratings:
        scale = checks.scale("rating_scale", scale)
        return self if scale == self.scale else replace(self, scale=scale)

    def select(self, places: np.ndarray) -> Ratings:
        """Return these ratings, in this order. Inner ids stay, so some may be left without
        ratings."""
        stamps = self.stamps and self.stamps.take(places)
        columns = self.inner_users[places], self.inner_items[places], self.values[places]
        log = self.log and self.log.of_pairs(places, len(self))
        return Ratings(*columns, self.users, self.items, self.scale, stamps, None, self.origin, log)

    def least_liked(self, threshold: float | None = None) -> float:
        """Return the least rating that shows interest. Events that add up to 0 or less never do."""
        least = checks.threshold("threshold", threshold)
        return max(least, SMALLEST_RATING) if self.origin.are_events else least

    def at_least(self, least: float) -> Ratings:
        """Return the ratings that reach a threshold. Inner ids stay."""
        return (
            self
            if not len(self) or least <= self.extremes[0]
            else self.select(np.flatnonzero(self.values >= least))
        )

    def renumbered(self) -> Ratings:
        """Return these ratings with inner ids in order of appearance, as Surprise gives them."""
        users = self.users.renumbered(self.inner_users)
        items = self.items.renumbered(self.inner_items)
        ratings = ratings_of_codes(users, items, self.values, self.scale, self.stamps)
        return replace(ratings, origin=self.origin, log=self.log)

    def with_items(self, items: Ids) -> Ratings:
        """Return the same ratings in another catalogue, which starts with all rated items."""
        if len(items) == len(self.items):
            return self
        ir = self.given_ir and self.given_ir.band(0, min(len(items), len(self.items))).padded(
            len(items), len(self.users)
        )
        return replace(self, items=items, given_ir=ir)

    def take(self, places: np.ndarray) -> Ratings:
        return self.select(places).renumbered()

    def tuples(self, with_stamps: bool) -> list[tuple[Any, ...]]:
        """By raw id, as in a Dataset's `raw_ratings` or, without stamps, a testset."""
        columns = [
            self.users.raw[self.inner_users].tolist(),
            self.items.raw[self.inner_items].tolist(),
        ]
        columns.append(shared_floats(self.values))
        if with_stamps:
            columns.append(self.stamps.as_given() if self.stamps else [None] * len(self))
        with collector_paused:
            return list(zip(*columns, strict=True))


def shared_floats(values: np.ndarray) -> list[float]:
    """`values.tolist()`, in which equal ratings are one object."""
    levels = np.unique(values[:1000])
    codes = np.minimum(np.searchsorted(levels, values), len(levels) - 1)
    return (levels.astype(object)[codes] if (levels[codes] == values).all() else values).tolist()


def ratings_of_tuples(
    raw_ratings: Iterable[Any], scale: Any, time_format: str | None = None
) -> Ratings:
    """From (user, item, rating, timestamp)."""
    users: dict[Any, int] = {}
    items: dict[Any, int] = {}
    user_codes, item_codes, values, stamps = read_raw_ratings(raw_ratings, users, items)
    times = None if stamps is None else Times(TimeColumn(packed(stamps), time_format))
    coded = (user_codes, Ids("user", users)), (item_codes, Ids("item", items))
    return ratings_of_codes(*coded, values, scale, times)


def ratings_of_codes(
    users: Coded, items: Coded, values: np.ndarray, scale: Any, stamps: Times | None = None
) -> Ratings:
    scale = checks.scale("rating_scale", scale)
    return Ratings(users[0], items[0], values, users[1], items[1], scale, stamps)


def ratings_of_rows(ur: Rows, ir: Rows, users: Ids, items: Ids, scale: Any) -> Ratings:
    scale = checks.scale("rating_scale", scale)
    ratings = Ratings(ur.owners(), ur.indices, ur.values, users, items, scale, None, ir)
    vars(ratings)["ur"] = ur
    return ratings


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


def is_known(inner_ids: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return whether each inner id has a rating. One may be -1, for an unknown id."""
    return (inner_ids >= 0) & (counts[inner_ids] > 0)
