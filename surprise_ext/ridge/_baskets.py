"""Baskets: the items that one user took together. Held-out ones become carts to complete."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.lazy import cached_property, pd
from .._core.rows import Rows, grouped
from .._data.ids import Ids
from .._data.merging import Pairs
from .._data.ratings import Ratings
from .._data.times import ticks_per_second
from .._judging.fold import Relevant
from .._judging.metrics import Listed
from .._neighbors.scorers import Filters, Histories, Request
from .._neighbors.votes import RECENT_SHARE

SEVERAL_SHARE = 0.1  # of all entries; if fewer stand beside another, there is nothing to learn
LARGEST_BASKET = 1000  # items; a larger one is a stocktaking, and would cost its square
PRIOR_BASKETS, PRIOR_CHANCES = 4, 20  # so that little evidence gives a small or a usual share
GIVEN = 3  # items of a held-out basket


@dataclass(frozen=True, eq=False)
class Baskets:
    """Who took which items together."""

    contents: Rows  # a row for each basket, with a 1 for each of its items
    owners: np.ndarray  # the inner id of each basket's user
    ages: np.ndarray  # the smaller, the later
    users: Ids
    items: Ids

    @classmethod
    def of(cls, liked: Ratings) -> Baskets:
        """Return the baskets of a log. Without dates, a user's last basket counts as the latest."""
        events = liked.rows.actions
        times = events.readable_times
        codes = events.basket_codes()
        pairs = Pairs(events.inner_users, codes, (len(events.users), codes.max(initial=0) + 1))
        owners = events.inner_users[pairs.firsts]
        ages = -(pairs.firsts if times is None else times[pairs.firsts])
        if times is None or events.stamps is None or not ticks_per_second(events.stamps.moments()):
            ages = pd.Series(ages).groupby(owners).rank(method="first").to_numpy()
        rows = grouped(
            pairs.of_entry, events.inner_items, events.values, len(owners), len(liked.items)
        ).summed()
        contents = rows.with_values(np.ones(len(rows.values)))
        baskets = cls(contents, owners, ages, liked.users, liked.items)
        return baskets.take(np.flatnonzero(contents.counts <= LARGEST_BASKET))

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, places: np.ndarray) -> Baskets:
        columns = self.contents.take(places), self.owners[places], self.ages[places]
        return Baskets(*columns, self.users, self.items)

    @property
    def have_several_items(self) -> bool:
        sizes = self.contents.counts
        return bool(sizes[sizes > 1].sum() > SEVERAL_SHARE * sizes.sum())

    @cached_property
    def as_ratings(self) -> Ratings:
        """The baskets in the place of users."""
        return _ratings_of(self.contents, self.items)

    @cached_property
    def own_shares(self) -> Rows:
        """For each user and item, the share of the user's baskets that hold it.

        It counts for more where the item's other buyers came back for it too.
        """
        contents, shape = self.contents, (len(self.users), len(self.items))
        n_baskets = np.bincount(self.owners, minlength=shape[0])
        own = grouped(
            contents.spread(self.owners), contents.indices, contents.values, *shape
        ).summed()
        repeats = np.bincount(own.indices, own.values - 1, shape[1])
        chances = np.bincount(own.indices, own.spread(n_baskets - 1), shape[1])
        usual = (repeats.sum() + 1) / (chances.sum() + 1)
        loyalty = (repeats / usual + PRIOR_CHANCES) / (chances + PRIOR_CHANCES)
        shares = own.values / own.spread(n_baskets + PRIOR_BASKETS)
        return own.with_values(shares * loyalty[own.indices] ** 0.25)

    @cached_property
    def recent_shares(self) -> np.ndarray:
        """For each item, the share of the latest tenth of the baskets that hold it."""
        is_recent = self.ages <= np.quantile(self.ages, RECENT_SHARE) if len(self) else self.ages
        recent = self.contents.take(np.flatnonzero(is_recent))
        return np.bincount(recent.indices, minlength=len(self.items)) / max(1, recent.n_rows)


def _ratings_of(rows: Rows, items: Ids) -> Ratings:
    baskets = Ids("basket", np.arange(rows.n_rows))
    return Ratings(rows.owners(), rows.indices, rows.values, baskets, items)


@dataclass(frozen=True, eq=False)
class Carts:
    """Held-out baskets. Of each, three random items are given, and the others are sought."""

    given: Ratings  # with a cart in the place of each user
    users: np.ndarray  # the inner id of each cart's user; -1 for a new one
    sought: Relevant

    @classmethod
    def of(cls, held: Baskets, users: Ids, items: Ids, most: int, seed: int) -> Carts | None:
        """Return at most so many carts, by these inner ids; None if no basket is large enough."""
        rng, large = np.random.RandomState(seed), np.flatnonzero(held.contents.counts > GIVEN)
        if not len(large):
            return None
        held = held.take(rng.permutation(large)[:most])
        rows, (codes, with_new) = held.contents, items.extended(held.items.raw.tolist())
        order = np.lexsort((rng.rand(len(rows.values)), rows.owners()))
        rows = Rows(rows.indptr, codes[rows.indices[order]], rows.values, len(with_new))
        is_given = rows.places() < GIVEN
        given, sought = rows.where(is_given & (rows.indices < len(items))), rows.where(~is_given)
        return cls(
            _ratings_of(given.with_width(len(items)), items),
            users.find(held.users.raw[held.owners]),
            Relevant.of(sought.owners(), sought.indices),
        )

    def request(self, n: int) -> Request:
        histories = Histories(self.given, np.arange(len(self.users)), are_new=True)
        return Request(histories, Filters(len(self.given.items)), n)

    def judged(self, lists: Rows, n: int) -> Listed:
        return Listed(lists, n, self.sought, self.given)
