"""Ratings as immutable arrays: what every other part reads."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core import checks
from .._core.baselines import fit_biases, parse_bsl_options
from .._core.rows import Rows, grouped, renumbered
from .._core.switches import collector_paused
from .._core.tuples import read_raw_ratings
from .ids import Ids
from .times import TimeColumn, Times, packed


@dataclass(frozen=True, eq=False)
class Ratings:
    """One entry for each rating, in the order given. Ties and Surprise's bits depend on it.

    The sparse forms are built when they are first used, and shared by every model of these
    ratings.
    """

    us: np.ndarray  # inner ids
    its: np.ndarray
    values: np.ndarray
    users: Ids
    items: Ids
    scale: tuple[float, float]
    stamps: Times | None = None
    given_ir: Rows | None = None  # a Trainset's `ir`, whose order its `ur` does not tell

    def __post_init__(self) -> None:
        for array in (self.us, self.its, self.values):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ratings, tuple(getattr(self, field.name) for field in fields(self))

    def __deepcopy__(self, memo: Any) -> Ratings:
        return self

    @cached_property
    def ur(self) -> Rows:
        return grouped(self.us, self.its, self.values, len(self.users), len(self.items))

    @cached_property
    def ir(self) -> Rows:
        if self.given_ir is not None:
            return self.given_ir
        return grouped(self.its, self.us, self.values, len(self.items), len(self.users))

    @cached_property
    def by_user(self) -> Rows:
        """`ur` with each row in ascending order."""
        return (self.by_item if "by_item" in vars(self) else self.ir).transpose()

    @cached_property
    def by_item(self) -> Rows:
        """`ir` with each row in ascending order."""
        return self.ur.transpose()

    def xr(self, user_based: bool) -> Rows:
        return self.ur if user_based else self.ir

    def yr(self, user_based: bool) -> Rows:
        return self.ir if user_based else self.ur

    def sorted_xr(self, user_based: bool) -> Rows:
        return self.by_user if user_based else self.by_item

    def ids(self, user_based: bool) -> Ids:
        return self.users if user_based else self.items

    @cached_property
    def user_order(self) -> np.ndarray:
        """The place among the ratings of each entry of `ur`."""
        return np.argsort(self.us, kind="stable")

    @cached_property
    def user_counts(self) -> np.ndarray:
        return self.ur.counts

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.bincount(self.its, minlength=len(self.items))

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
        return self.ur.n_repeats()

    def knows(self, us: np.ndarray, its: np.ndarray) -> np.ndarray:
        """Whether both the user and the item have a rating. An inner id may be -1."""
        return (us >= 0) & (its >= 0) & (self.user_counts[us] > 0) & (self.item_counts[its] > 0)

    def biases(self, bsl_options: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """bu and bi of Surprise's baselines."""
        return fit_biases(self.ur, self.ir, self.mean, parse_bsl_options(bsl_options))

    def co_ratings(self, user_based: bool) -> float:
        """How many terms the similarities of this side add up."""
        return float(np.sum((self.item_counts if user_based else self.user_counts) ** 2.0))

    @cached_property
    def times(self) -> np.ndarray | None:
        """Numbers in the order of time. Times that are all equal count as none."""
        times = None if self.stamps is None else self.stamps.numbers()
        return None if times is None or (times == times[:1]).all() else times

    def times_for(self, purpose: str) -> np.ndarray:
        if self.times is None:
            raise ValueError(
                f"{purpose} needs times, and these ratings have none, or all the same one. Load "
                "them with load_ratings, from a file or frame that has a column named timestamp, "
                "or give columns={'user': ..., 'item': ..., 'rating': ..., 'time': ...}. A "
                "Trainset from Surprise's own Dataset keeps no times."
            )
        return self.times

    def name_of(self, place: int) -> str:
        user, item = self.users.raw[self.us[place]], self.items.raw[self.its[place]]
        return f"user {checks.shown(user)}, item {checks.shown(item)}"

    def on_scale(self, scale: Any) -> Ratings:
        scale = checks.scale("rating_scale", scale)
        return self if scale == self.scale else replace(self, scale=scale)

    def select(self, places: np.ndarray) -> Ratings:
        """These ratings, in this order. Inner ids stay, so some may be left without ratings."""
        stamps = self.stamps and self.stamps.take(places)
        us, its, values = self.us[places], self.its[places], self.values[places]
        return Ratings(us, its, values, self.users, self.items, self.scale, stamps)

    def at_least(self, least: float) -> Ratings:
        """The ratings that reach a threshold. Inner ids stay."""
        return (
            self if least <= self.extremes[0] else self.select(np.flatnonzero(self.values >= least))
        )

    def renumbered(self) -> tuple[Ratings, np.ndarray, np.ndarray]:
        """With inner ids in order of appearance, as Surprise gives them; and their old ones."""
        us, old_us = renumbered(self.us, len(self.users))
        its, old_its = renumbered(self.its, len(self.items))
        users, items = self.users.take(old_us), self.items.take(old_its)
        return replace(self, us=us, its=its, users=users, items=items), old_us, old_its

    def take(self, places: np.ndarray) -> Ratings:
        return self.select(places).renumbered()[0]

    def tuples(self, with_stamps: bool) -> list[tuple[Any, ...]]:
        """By raw id, as in a Dataset's `raw_ratings` or, without stamps, a testset."""
        columns = [self.users.raw[self.us].tolist(), self.items.raw[self.its].tolist()]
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
    us, its, values, stamps = read_raw_ratings(raw_ratings, users, items)
    times = None if stamps is None else Times(TimeColumn(packed(stamps), time_format))
    ids = Ids("user", users), Ids("item", items)
    return Ratings(us, its, values, *ids, checks.scale("rating_scale", scale), times)


def ratings_of_rows(ur: Rows, ir: Rows, users: Ids, items: Ids, scale: Any) -> Ratings:
    scale = checks.scale("rating_scale", scale)
    ratings = Ratings(ur.owners(), ur.indices, ur.values, users, items, scale, None, ir)
    vars(ratings)["ur"] = ur
    return ratings
