"""Records: the rows of a source as they were read. A pair may have many."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from .._core.lazy import cached_property, pd
from .._core.rows import Rows, grouped
from .._core.tuples import read_raw_ratings
from .entries import Entries
from .ids import Coded, Ids
from .schema import Schema
from .times import TimeColumn, Times, packed

_NUMBERED = re.compile(r"\D*(\d{1,30}(?:[-/_.]\d{1,30})*)")


@dataclass(frozen=True, eq=False)
class Records(Entries):
    """The actions of a log, or the lines of a ratings file. `merged` makes Ratings of them."""

    quantities: np.ndarray | None = None  # NaN where a row has none
    labels: Mapping[str, Coded] = field(default_factory=dict)  # "kind" and "basket", if known
    guests: Records | None = None  # the actions of a log that name no user, with ids of their own

    @cached_property
    def are_returns(self) -> np.ndarray:
        """A return is no action of its own. It is kept so that it can cancel a purchase."""
        return np.zeros(len(self), bool) if self.quantities is None else self.quantities <= 0

    @cached_property
    def _without_returns(self) -> Records:
        return self.select(np.flatnonzero(~self.are_returns))

    @property
    def actions(self) -> Records:
        """The rows that are no returns. Inner ids stay."""
        has_returns = self.quantities is not None and self.are_returns.any()
        return self._without_returns if has_returns else self

    def rows_by_pair(self) -> Rows:
        """Return each user's items, ascending, with their numbers of rows."""
        return grouped(self.inner_users, self.inner_items, np.ones(len(self)), *self.shape).summed()

    def basket_codes(self) -> np.ndarray:
        """Return a number that one user's rows share if they name one basket, or else one time."""
        times = self.readable_times
        codes = np.arange(len(self)) if times is None else pd.factorize(times)[0]
        if "basket" not in self.labels:
            return codes
        named, names = self.labels["basket"]
        return np.where(named == names.inner_of.get(None, -1), len(names) + codes, named)

    def count_orders(self) -> tuple[int, int]:
        """Return the number of the guests' baskets, and that of all baskets."""

        def count(rows: Records) -> int:
            return len(pd.unique(rows.inner_users.astype(np.int64) << 32 | rows.basket_codes()))

        n_guests = 0 if self.guests is None else count(self.guests)
        return n_guests, n_guests + count(self.actions)

    @property
    def is_empty(self) -> bool:
        return not len(self) and not self.guests

    def after(self, second: float) -> Records:
        """Return the rows that are later than this, with the guests' that are. Inner ids stay."""
        later = self.select(np.flatnonzero(cast(np.ndarray, self.seconds) > second))
        if not self.guests:
            return later
        return replace(later, guests=self.guests.after(second))

    def without_trace_of(self, is_gone: np.ndarray) -> Records:
        """Return the other rows. No id, label or time of these is left in any array."""
        return self.select(np.flatnonzero(~is_gone)).renumbered().with_own_columns()

    def with_own_columns(self) -> Records:
        """Return the rows with labels and times that are no views of longer columns."""
        labels = {role: ids.renumbered(codes) for role, (codes, ids) in self.labels.items()}
        stamps = None if self.stamps is None else self.stamps.detached()
        return replace(self, labels=labels, stamps=stamps)

    def _order_without_stamps(self) -> np.ndarray | None:
        """Baskets follow each other by their numbers. A row without one counts as the latest."""
        if not self.schema.is_ordered_by_basket:
            return None
        codes, baskets = self.labels["basket"]
        names = baskets.raw.tolist()
        keys = [(numbers_of_basket(name) or (math.inf,), name or "") for name in names]
        ranks = np.empty(len(names), np.int64)
        ranks[sorted(range(len(names)), key=keys.__getitem__)] = np.arange(len(names))
        return ranks[codes]

    def _columns_at(self, places: np.ndarray) -> dict[str, Any]:
        return super()._columns_at(places) | {
            "quantities": None if self.quantities is None else self.quantities[places],
            "labels": {role: (codes[places], ids) for role, (codes, ids) in self.labels.items()},
        }


def numbers_of_basket(name: str | None) -> tuple[int, ...] | None:
    """Return the numbers of a name such as 17, INV-17 or 2024/17; None for a name of no order."""
    found = _NUMBERED.fullmatch(name or "")
    return None if found is None else tuple(map(int, re.findall(r"\d+", found[1])))


def records_of_codes(users: Coded, items: Coded, values: np.ndarray, **others: Any) -> Records:
    return Records(users[0], items[0], values, users[1], items[1], **others)


def records_of_tuples(raw_ratings: Iterable[Any], schema: Schema) -> Records:
    """From (user, item, rating, timestamp)."""
    users: dict[Any, int] = {}
    items: dict[Any, int] = {}
    *columns, given = read_raw_ratings(raw_ratings, users, items)
    stamps = None if given is None else Times(TimeColumn(packed(given), schema.time_format))
    inner_users, inner_items, values = columns
    coded = (inner_users, Ids("user", users)), (inner_items, Ids("item", items))
    return records_of_codes(*coded, np.asarray(values), stamps=stamps, schema=schema)
