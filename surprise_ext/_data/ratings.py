"""Ratings: one value for each (user, item) pair. They are what every model reads."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import cached_property, fill_cache, is_cached
from .._core.rows import Rows, grouped
from .._core.statistics import fit_biases, parse_bsl_options
from .entries import Entries
from .feedback import Feedback
from .ids import Ids
from .records import Records

MOST_OFF_SCALE = 0.1  # the share of ratings that may lie outside their scale


@dataclass(frozen=True, eq=False)
class Ratings(Entries):
    """The sparse forms are built when they are first used, and shared by every model."""

    given_ir: Rows | None = None  # a Trainset's `ir`, whose order its `ur` does not tell
    source: Records | None = None  # the rows that were merged, if they tell more than the ratings
    pair_of: np.ndarray | None = None  # for each of those, the place of its rating

    @cached_property
    def rows(self) -> Records:
        """The rows that these ratings were merged from, with the same inner ids."""
        if self.source is None:
            return Records(**self.shared())
        users, items = self.inner_users[self.pair_of], self.inner_items[self.pair_of]
        rows = replace(self.source, inner_users=users, inner_items=items, scale=self.scale)
        return replace(rows, users=self.users, items=self.items, schema=self.schema)

    @property
    def history(self) -> Entries:
        """What each user did: every action of a log, or else each rating once."""
        return self.rows.actions if self.feedback.keeps_every_row else self

    @cached_property
    def ur(self) -> Rows:
        """Each user's (item, rating), in the order given."""
        return self._group_by_user()

    def _group_by_user(self) -> Rows:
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
        if is_cached(self, "ur"):
            return self.ur.transpose()
        return self._group_by_user().transpose()  # lists need no `ur`, so it is not kept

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
    def mean(self) -> float:
        return np.mean(self.ur.values)

    @cached_property
    def n_repeats(self) -> int:
        rows = self.ur if is_cached(self, "ur") else self.by_item
        return rows.n_repeats()

    def knows(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return whether both the user and the item have a rating."""
        return is_known(users, self.user_counts) & is_known(items, self.item_counts)

    def biases(self, bsl_options: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """bu and bi of Surprise's baselines."""
        return fit_biases(self.ur, self.ir, self.mean, parse_bsl_options(bsl_options))

    def co_ratings(self, user_based: bool) -> float:
        """Return how many terms the similarities of this side add up."""
        return float(np.sum((self.item_counts if user_based else self.user_counts) ** 2.0))

    def _columns_at(self, places: np.ndarray) -> dict[str, Any]:
        columns = super()._columns_at(places) | {"given_ir": None}
        if self.source is None:
            return columns
        new_place = np.full(len(self), -1, np.intc)
        new_place[places] = np.arange(len(places))
        pair_of = new_place[self.pair_of]
        rows = np.flatnonzero(pair_of >= 0)
        return columns | {"source": self.source.select(rows), "pair_of": pair_of[rows]}

    def at_least(self, least: float) -> Ratings:
        """Return the ratings that reach a threshold. Inner ids stay."""
        if not len(self) or least <= self.extremes[0]:
            return self
        return self.select(np.flatnonzero(self.values >= least))

    def with_items(self, items: Ids) -> Ratings:
        """Return the same ratings in another catalogue, which starts with all rated items."""
        if len(items) == len(self.items):
            return self
        ir = self.given_ir
        if ir is not None:
            n_shared = min(len(items), len(self.items))
            ir = ir.band(0, n_shared).padded(len(items), len(self.users))
        return replace(self, items=items, given_ir=ir)


def ratings_of_rows(
    ur: Rows, ir: Rows, users: Ids, items: Ids, scale: Any, feedback: Feedback | None
) -> Ratings:
    scale = checks.scale("rating_scale", scale)
    ratings = Ratings(ur.owners(), ur.indices, ur.values, users, items, scale, given_ir=ir)
    ratings = ratings.with_feedback(feedback)
    fill_cache(ratings, "ur", ur)
    return ratings


def check_scale(values: np.ndarray, scale: tuple[float, float]) -> None:
    """Refuse a scale that misses over a tenth of the ratings. A few outside get a warning."""
    low, high = values.min(), values.max()
    if low < scale[0] or high > scale[1]:
        share = np.mean((values < scale[0]) | (values > scale[1]))
        message = (
            f"The ratings run from {low:g} to {high:g}, and {share:.1%} lie outside the rating "
            f"scale ({scale[0]:g}, {scale[1]:g}), to which estimates are clipped. Give a "
            f"rating_scale that holds them, such as Reader(rating_scale=({low:g}, {high:g}))."
        )
        if low == 0 < scale[0]:
            message += " If 0 stands for no rating, drop those rows instead."
        if share > MOST_OFF_SCALE:
            raise ValueError(message)
        checks.warn(message)


def is_known(inner_ids: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return whether each inner id has a rating. One may be -1, for an unknown id."""
    return (inner_ids >= 0) & (counts[inner_ids] > 0)
