"""Baskets: the items that one user, or one guest, took together."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.lazy import cached_property, pd
from .._core.rows import Rows, grouped, stack
from .._data.feedback import EVENTS
from .._data.ids import Ids
from .._data.merging import Pairs
from .._data.ratings import Ratings
from .._data.records import Records

RECENT_SHARE = 0.1  # of the baskets; the latest say what sells now
SEVERAL_SHARE = 0.05  # of a usual user's entries; with fewer beside another, nothing can be learned
LARGEST_BASKET = 1000  # items; a larger one is a stocktaking, and would cost its square
PRIOR_BASKETS, PRIOR_CHANCES = 4, 20  # so that little evidence gives a small or a usual share
LOYALTY_POWER = 0.25  # how much it counts that an item's other buyers came back for it
GUEST = -1  # as an owner


@dataclass(frozen=True, eq=False)
class Baskets:
    """Who took which items together."""

    contents: Rows  # a row for each basket, with a 1 for each of its items
    owners: np.ndarray  # the inner id of each basket's user, or GUEST
    ages: np.ndarray  # the smaller, the later; with dates, Unix seconds with their sign turned
    users: Ids
    items: Ids
    are_dated: bool

    @classmethod
    def of(cls, liked: Ratings) -> Baskets:
        """Return the orders of a log, without the views and the like that stand beside them."""
        events = liked.rows.actions
        guests = events.guests
        if guests:
            guests = _orders_among(guests)
        baskets = cls._of_rows(_orders_among(events), guests)
        return baskets.take(np.flatnonzero(baskets.contents.counts <= LARGEST_BASKET))

    @classmethod
    def to_learn_from(cls, liked: Ratings) -> Baskets | None:
        """Return the orders of a log in which several items are taken at once, or else None."""
        if liked.feedback is not EVENTS:
            return None
        rows = liked.rows
        if "basket" not in rows.labels and rows.readable_times is None:  # each row stands alone
            return None
        baskets = cls.of(liked)
        return baskets if baskets.have_several_items else None

    @classmethod
    def of_all_events(cls, liked: Ratings) -> Baskets:
        """Return every event in its basket. One that stands alone is a basket of its own."""
        events = liked.rows.actions if liked.feedback.keeps_every_row else Records(**liked.shared())
        return cls._of_rows(events, events.guests)

    @classmethod
    def _of_rows(cls, events: Records, guests: Records | None) -> Baskets:
        contents, owners, ages = _group(events, events.basket_codes(), events.inner_items, events)
        if guests:
            items = events.items.find(guests.items.raw)[guests.inner_items]
            guests = guests.select(np.flatnonzero(items >= 0))
            codes = _codes_of_guests(guests)
            guest_contents, _, guest_ages = _group(guests, codes, items[items >= 0], events)
            contents = stack([contents, guest_contents])
            owners = np.append(owners, np.full(len(guest_ages), GUEST))
            ages = np.append(ages, guest_ages)
        return cls(contents, owners, ages, events.users, events.items, events.are_dated)

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, places: np.ndarray) -> Baskets:
        columns = self.contents.take(places), self.owners[places], self.ages[places]
        return Baskets(*columns, self.users, self.items, self.are_dated)

    @cached_property
    def customers(self) -> np.ndarray:
        """A number for each basket's owner. Each guest's basket is of another customer."""
        return np.where(self.owners == GUEST, len(self.users) + np.arange(len(self)), self.owners)

    @property
    def have_several_items(self) -> bool:
        """Whether enough items stand beside another. Each customer counts once, a bot too."""
        sizes = self.contents.counts
        n_entries = np.bincount(self.customers, sizes)
        n_beside_others = np.bincount(self.customers, np.where(sizes > 1, sizes, 0))
        shares = n_beside_others[n_entries > 0] / n_entries[n_entries > 0]
        return bool(len(shares) and shares.mean() > SEVERAL_SHARE)

    @cached_property
    def as_ratings(self) -> Ratings:
        """The baskets in the place of users."""
        return ratings_of_baskets(self.contents, self.items)

    @cached_property
    def own_shares(self) -> Rows:
        """For each user and item, the share of the user's baskets that hold it.

        It counts for more where the item's other buyers came back for it too.
        """
        known = self.take(np.flatnonzero(self.owners != GUEST))
        contents, shape = known.contents, (len(self.users), len(self.items))
        n_baskets = np.bincount(known.owners, minlength=shape[0])
        own = grouped(
            contents.spread(known.owners), contents.indices, contents.values, *shape
        ).summed()
        repeats = np.bincount(own.indices, own.values - 1, shape[1])
        chances = np.bincount(own.indices, own.spread(n_baskets - 1), shape[1])
        usual = (repeats.sum() + 1) / (chances.sum() + 1)
        loyalty = (repeats / usual + PRIOR_CHANCES) / (chances + PRIOR_CHANCES)
        shares = own.values / own.spread(n_baskets + PRIOR_BASKETS)
        return own.with_values(shares * loyalty[own.indices] ** LOYALTY_POWER)

    @cached_property
    def recent_shares(self) -> np.ndarray:
        """For each item, the share of the latest tenth of the baskets that hold it."""
        is_recent = self.ages <= np.quantile(self.ages, RECENT_SHARE) if len(self) else self.ages
        recent = self.contents.take(np.flatnonzero(is_recent))
        return np.bincount(recent.indices, minlength=len(self.items)) / max(1, recent.n_rows)


def _group(
    events: Records, codes: np.ndarray, items: np.ndarray, known: Records
) -> tuple[Rows, np.ndarray, np.ndarray]:
    """Return the contents, owners and ages of the baskets that these codes make of the events.

    Without dates, a user's last basket counts as the latest.
    """
    pairs = Pairs(events.inner_users, codes, (len(events.users), codes.max(initial=0) + 1))
    owners, times = events.inner_users[pairs.firsts], events.readable_times
    if known.are_dated and events.seconds is not None:
        ages = -events.seconds[pairs.firsts]
    else:
        order = pairs.firsts if times is None else times[pairs.firsts]
        ages = pd.Series(-order).groupby(owners).rank(method="first").to_numpy()
    rows = grouped(pairs.of_entry, items, events.values, len(owners), len(known.items)).summed()
    return rows.with_values(np.ones(len(rows.values))), owners, ages


def _codes_of_guests(guests: Records) -> np.ndarray:
    """Only an order's number shows that two rows are of one guest."""
    alone = np.arange(len(guests))
    if "basket" not in guests.labels:
        return alone
    codes, baskets = guests.labels["basket"]
    return np.where(codes == baskets.inner_of.get(None, -1), len(baskets) + alone, codes)


def _orders_among(events: Records) -> Records:
    """Return the rows that name a basket, and of the others the kinds that come together."""
    is_order, kinds = np.zeros(len(events), bool), np.zeros(len(events), np.intc)
    if "basket" in events.labels:
        codes, baskets = events.labels["basket"]
        is_order = codes != baskets.inner_of.get(None, -1)
    if "kind" in events.labels:
        kinds = events.labels["kind"][0]
    elif not is_order.any():
        return events
    is_unnamed = ~is_order
    # Where orders have numbers, a kind that never has one is no order.
    for kind in np.unique(kinds[is_order] if is_order.any() else kinds):
        of_kind = np.flatnonzero(is_unnamed & (kinds == kind))
        if len(of_kind):
            is_order[of_kind] = Baskets._of_rows(events.select(of_kind), None).have_several_items
    return events.select(np.flatnonzero(is_order)) if 0 < is_order.sum() < len(events) else events


def ratings_of_baskets(rows: Rows, items: Ids) -> Ratings:
    baskets = Ids("basket", np.arange(rows.n_rows))
    return Ratings(rows.owners(), rows.indices, rows.values, baskets, items)
